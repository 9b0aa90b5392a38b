"""Infer demography and selection from allele counts."""

__version__ = "0.1.0"
