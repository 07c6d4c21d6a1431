"""Looking at releases: the review page, its summary, `explain` and `diff`."""
