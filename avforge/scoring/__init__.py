"""Parsers, metrics and intervals. They know no category: each category is made of them."""
