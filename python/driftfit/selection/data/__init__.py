"""Allele counts through time, and the files that they come in."""
