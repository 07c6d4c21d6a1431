"""Which candidates become items, and in which split."""
