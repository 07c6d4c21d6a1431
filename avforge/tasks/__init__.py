"""The steps of a build, as plain functions that do not know how they are scheduled."""
