"""The log-likelihood of a spectrum, on dense arrays and straight from its definition."""

import numpy as np
from scipy.special import gammaln, xlogy


def fold(spectrum):
    """As dadi folds: the upper half moves to the lower, and mirror cells on the line average."""
    derived, chromosomes = (
        np.indices(spectrum.shape).sum(axis=0),
        sum(spectrum.shape) - spectrum.ndim,
    )
    share = np.select([2 * derived < chromosomes, 2 * derived == chromosomes], [1, 0.5], 0)
    return (spectrum + np.flip(spectrum)) * share


def as_observed(expected, *, mask=False, folded=False, misidentification=0.0):
    """Branch lengths as the data see them, with 0 in each cell that is left out."""
    seen = (1 - misidentification) * expected + misidentification * np.flip(expected)
    seen = np.where(mask, 0, fold(seen) if folded else seen)
    seen.flat[[0, -1]] = 0
    return seen


def loglik(expected, counts, *, mutations=None, **observation):
    """What dadi prints. `mutations` is the rate times the length; None fits that scale."""
    seen = as_observed(expected, **observation)
    seen, counts = seen[seen != 0], counts[seen != 0]
    mean = seen * (counts.sum() / seen.sum() if mutations is None else mutations)
    return float(np.sum(xlogy(counts, mean) - mean - gammaln(counts + 1)))


def loglik_with_missing_calls(patterns, *, mutations=None, **observation):
    """`patterns` holds a pair (expected, counts) for each pattern of sample sizes.

    A site adds ln(m / T), where T is the total of its pattern. The number of sites S is Poisson,
    with mean `mutations` x S / sum(S_pattern / T), or S. Each pattern expects its observed share
    of those, and the counts are Poisson.
    """
    value = sites = exposure = 0.0
    snps = sum(c[as_observed(e, **observation) != 0].sum() for e, c in patterns)
    for expected, counts in patterns:
        seen = as_observed(expected, **observation)
        seen, counts = seen[seen != 0], counts[seen != 0]
        shares = seen / seen.sum() * counts.sum() / snps
        value += np.sum(xlogy(counts, shares) - gammaln(counts + 1))
        sites += counts.sum()
        exposure += counts.sum() / seen.sum()
    mean = sites if mutations is None else mutations * sites / exposure
    return float(value + sites * np.log(mean) - mean)
