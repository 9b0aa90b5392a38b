"""One Ne for a whole genome, from how far its alleles drift."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from driftfit.arrays import Flags, Floats, SampleCounts
from driftfit.errors import InputError
from driftfit.optimize.climb import maximise
from driftfit.optimize.constraints import Constraints
from driftfit.optimize.objective import Derivatives
from driftfit.selection.data.series import ABSENT, Series
from driftfit.selection.model.scanner import ScanModel
from driftfit.selection.model.sizes import MOST_DRIFT, SizeHistory

_Loci = tuple[SampleCounts, SampleCounts, Flags]  # sizes, derived copies, and which are early
_EARLY_CHROMOSOMES = 20
_LEAST_FREQUENCY = 0.15
_OUTLYING_RATIO = 12.0  # one neutral locus in 2,000
_SMALLEST, _LARGEST = 4.0, 1e7
_FEWEST_LOCI = 20
_SPACING = math.log(1.1)  # of differences; wide, as each locus's value is only within 0.01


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
    ne = _maximise(model, (sizes, derived, early), threads, 1000.0)
    for _ in range(6):
        scanner = replace(model, history=SizeHistory.of(ne)).scanner()
        ratios = scanner.likelihood_ratios(sizes, derived, 0, threads, None)
        before, kept = kept, ratios < _OUTLYING_RATIO
        if abs(before.sum() - kept.sum()) <= len(kept) / 2000 or kept.mean() < 0.5:
            break
        ne = _maximise(model, (sizes[kept], derived[kept], early[kept]), threads, ne)
    if ne > _LARGEST / 2:
        warnings.warn(
            f"the loci show no drift beyond sampling noise; Ne is taken as {ne:g}", stacklevel=2
        )
    return ne


class _LaterSamples:
    """Their neutral log-likelihood, given the early samples, as an objective in ln Ne.

    A locus whose value is out of reach counts for neither of two sizes that are compared. So
    values are summed as changes from the last point of the climb.
    """

    def __init__(self, logliks: Callable[[float], Floats], start: Floats, least: float) -> None:
        self.constraints = Constraints(np.log([least]), np.log([_LARGEST]))
        self._logliks = cache(logliks)
        self._last = 0.0, self._logliks(start[0])

    def value(self, u: Floats) -> float:
        return self._last[0] + float(np.nansum(self._logliks(u[0]) - self._last[1]))

    def parabola(self, u: Floats) -> tuple[float, float]:
        """The slope, and minus the second derivative."""
        self._last = loglik, _ = self.value(u), self._logliks(u[0])
        below, above = (self.value(u + side * _SPACING) - loglik for side in (-1, 1))
        return (above - below) / (2 * _SPACING), abs(above + below) / _SPACING**2

    def derivatives(self, u: Floats) -> Derivatives:
        """Weak drift gives -(t - top)^2 in t = 1 / Ne, whose information is bend - slope."""
        slope, bend = self.parabola(u)
        information = np.clip([[bend - slope]], bend / 8, bend)
        return Derivatives(self.value(u), np.array([slope]), information)


def _maximise(model: ScanModel, loci: _Loci, threads: int, guess: float) -> float:
    """Climb until the top is near, then take that of the parabola."""
    sizes, derived, early = loci
    early_sizes, early_derived = np.where(early, sizes, ABSENT), np.where(early, derived, 0)

    def logliks(log_ne: float) -> Floats:
        scanner = replace(model, history=SizeHistory.of(math.exp(log_ne))).scanner()
        given = scanner.neutral_logliks(early_sizes, early_derived, threads)
        return scanner.neutral_logliks(sizes, derived, threads) - given

    least = min(max(_SMALLEST, model.span / MOST_DRIFT), _LARGEST / 2)  # for half that drift
    objective = _LaterSamples(logliks, start := np.log([max(guess, least)]), least)
    u = maximise(objective, start, negligible=lambda _, bend: bend[0, 0] * _SPACING**2 / 4).u
    slope, bend = objective.parabola(u)
    if abs(slope) >= bend * 2 * _SPACING:  # it is still rising, towards a limit
        return _LARGEST if u[0] > math.log(max(1000, 1.5 * least)) else least
    return float(f"{min(math.exp(u[0] + slope / bend), _LARGEST):.4g}")
