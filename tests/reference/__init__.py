"""Slow, plain oracles that share no code or method with the fast paths that they check."""
