"""A finished fit: its numbers, its words and its file."""
