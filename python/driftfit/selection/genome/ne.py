"""One Ne for a whole genome, from how far its alleles drift."""

import math
import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags, Floats
from driftfit.errors import InputError
from driftfit.selection.data.series import ABSENT, Series
from driftfit.selection.model.scanner import ScanModel
from driftfit.selection.model.sizes import SizeHistory

_Counts = NDArray[np.int32]
_EARLY_CHROMOSOMES = 20
_LEAST_FREQUENCY = 0.15
_OUTLYING_RATIO = 12.0  # one neutral locus in 2,000
_SMALLEST, _LARGEST = 2.0, 1e7
_FEWEST_LOCI = 20


def genome_wide_ne(sample: Series, threads: int) -> float:
    """Maximise the neutral likelihood of the later samples, given the early ones.

    Only alleles that were common in the early samples count. For them it does not matter how
    starting frequencies are distributed, and a choice by those samples alone adds no bias.
    """
    model = ScanModel.for_loci(sample, _LARGEST)
    sizes, early = sample.n.copy(), np.zeros(sample.n.shape, dtype=bool)
    for columns in model.replicate_columns():
        counted = sizes[:, columns].clip(0)
        before = counted.cumsum(axis=1) - counted
        enough = np.minimum(_EARLY_CHROMOSOMES, counted.sum(axis=1, keepdims=True) / 3)
        early[:, columns] = first = before < enough
        total, copies = ((a * first).sum(axis=1) for a in (counted, sample.derived[:, columns]))
        rare = np.minimum(copies, total - copies) < np.maximum(_LEAST_FREQUENCY * total, 1)
        sizes[np.ix_(rare, columns)] = ABSENT
    useful = ((sizes > 0) & ~early).any(axis=1)
    if useful.sum() < _FEWEST_LOCI:
        raise InputError(
            f"only {useful.sum()} loci start at a middling frequency, and estimating Ne takes "
            f"{_FEWEST_LOCI}; give it with --ne, or Ne= in Python"
        )
    sizes, early = sizes[useful], early[useful]
    derived = np.where(sizes > 0, sample.derived[useful], 0)

    # Selected loci look like drift. Dropping them raises Ne, which can expose more of them.
    kept = np.ones(len(sizes), dtype=bool)
    ne = _maximise(model, sizes, derived, early, threads, 1000.0)
    for _ in range(6):
        scanner = replace(model, history=SizeHistory.of(ne)).scanner()
        before, kept = kept, scanner.likelihood_ratios(sizes, derived, 0, threads) < _OUTLYING_RATIO
        if abs(before.sum() - kept.sum()) <= len(kept) / 2000 or kept.mean() < 0.5:
            break
        ne = _maximise(model, sizes[kept], derived[kept], early[kept], threads, ne)
    if ne > _LARGEST / 2:
        warnings.warn(
            f"the loci show no drift beyond sampling noise; Ne is taken as {ne:g}", stacklevel=2
        )
    return ne


def _maximise(
    model: ScanModel,
    sizes: _Counts,
    derived: _Counts,
    early: Flags,
    threads: int,
    guess: float,
) -> float:
    """Climb by factors of two, then take the top of the parabola in ln Ne."""
    early_sizes, early_derived = np.where(early, sizes, ABSENT), np.where(early, derived, 0)

    def logliks(ne: float) -> Floats:
        scanner = replace(model, history=SizeHistory.of(ne)).scanner()
        given = scanner.neutral_logliks(early_sizes, early_derived, threads)
        return scanner.neutral_logliks(sizes, derived, threads) - given

    for factor in (2.0, 1.1):
        low, middle, high = (logliks(guess * factor**power) for power in (-1, 0, 1))
        while True:
            rise, fall = np.nansum(middle - low), np.nansum(middle - high)
            if fall < 0 and guess * factor <= _LARGEST:
                guess *= factor
                low, middle, high = middle, high, logliks(guess * factor)
            elif rise < 0 and guess / factor >= _SMALLEST * 2:
                guess /= factor
                low, middle, high = logliks(guess / factor), low, middle
            else:
                break
        if min(rise, fall) < 0 or rise + fall == 0:
            return _LARGEST if guess > 1000 else guess
        guess *= factor ** ((rise - fall) / (rise + fall) / 2)
    return float(round(guess, 3 - math.floor(math.log10(guess))))
