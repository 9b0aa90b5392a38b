"""Benchmarks and slow statistical checks. Run `python -m bench --help` in the repository's root."""
