"""Diversity, FST and f-statistics, for observed and expected spectra and for blocks alike.

Each statistic is a sum over sites. The functions named after them give one site's term in each
cell: an unbiased estimate, or NaN where too few chromosomes were called. `total` sums the terms
under any weights. No term depends on which allele is counted, so folding changes nothing.
"""

from typing import Any

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.cells import Cells


def total(terms: Floats, weights: Any) -> Floats:
    """Sum `terms` under `weights`: one for each cell, or a (sparse) matrix, blocks x cells.

    Sites with no term are taken to be like the rest.
    """
    known = ~np.isnan(terms)
    counts = np.asarray(weights.sum(axis=0)) if weights.ndim == 2 else weights
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = 1.0 if known.all() else counts.sum() / counts[known].sum()
        return np.asarray(weights @ np.where(known, terms, 0.0) * scale)


def _product(cells: Cells, a: int, b: int) -> Floats:
    """The chance that distinct chromosomes from axes `a` and `b` are derived and ancestral."""
    called = cells.called
    pairs = called[:, a] * (called[:, b] - (a == b))
    ways = cells.derived[:, a] * (called[:, b] - cells.derived[:, b])
    return np.asarray(np.where(pairs > 0, ways, np.nan) / np.maximum(pairs, 1))


def divergence(cells: Cells, a: int, b: int) -> Floats:
    """The chance that a chromosome from `a` differs from another from `b`."""
    return _product(cells, a, b) + _product(cells, b, a)


def diversity(cells: Cells, a: int) -> Floats:
    return divergence(cells, a, a)


def f4(cells: Cells, a: int, b: int, c: int, d: int) -> Floats:
    """(p_a - p_b)(p_c - p_d). Axes may repeat."""
    across = divergence(cells, a, d) + divergence(cells, b, c)
    return (across - divergence(cells, a, c) - divergence(cells, b, d)) / 2


def f3(cells: Cells, target: int, a: int, b: int) -> Floats:
    return f4(cells, target, a, target, b)


def f2(cells: Cells, a: int, b: int) -> Floats:
    return f4(cells, a, b, a, b)


def fst_terms(cells: Cells, a: int, b: int) -> tuple[Floats, Floats]:
    """Hudson's FST is the total of the first over the total of the second."""
    between = f2(cells, a, b)
    return between, np.where(np.isnan(between), np.nan, divergence(cells, a, b))
