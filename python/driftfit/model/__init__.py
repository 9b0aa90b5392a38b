"""Demes models, their free parameters, and the spectra that they predict."""
