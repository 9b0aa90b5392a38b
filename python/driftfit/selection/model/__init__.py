"""The Wright-Fisher model of a series: sizes, likelihoods and simulation."""
