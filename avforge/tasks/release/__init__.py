"""Writing a release, reading it back and checking it."""
