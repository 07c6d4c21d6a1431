"""The cache of rendered clips: filling it, and trimming it."""
