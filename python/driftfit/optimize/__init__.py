"""Maximising and profiling a log-likelihood, whatever its model and its data."""
