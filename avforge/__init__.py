"""Build benchmarks of temporal reasoning over video and audio."""

__version__ = "0.1.0"
