"""Whether a benchmark can be solved without looking or listening."""
