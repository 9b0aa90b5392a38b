"""How well a fitted model describes its data: residuals, and summary statistics with Z scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.data import statistics
from driftfit.data.cells import Cells
from driftfit.inference.checks.marginals import Marginal, marginal
from driftfit.inference.maximum.curvature import Replicates, Source, replicates_of
from driftfit.inference.prediction import Prediction
from driftfit.inference.results.fit_result import FitResult
from driftfit.wording import aligned

SHOWN = 25  # statistics, in a table or a figure
_ERRORS = {
    "blocks": "come from a block jackknife",
    "bootstraps": "come from the bootstrap spectra",
    "sites": "assume unlinked sites, so linkage inflates Z",
}

_Pair = tuple[int, int]
_Sum = Sequence[tuple[float, _Pair]]  # a weighted sum of divergences between axes


@dataclass(frozen=True)
class Statistic:
    label: str
    observed: float
    expected: float
    standard_error: float

    @property
    def z(self) -> float:
        return (self.observed - self.expected) / self.standard_error


@dataclass(frozen=True)
class GoodnessOfFit:
    marginals: tuple[Marginal, ...]  # each sample, then each pair
    statistics: tuple[Statistic, ...]
    source: Source  # of the standard errors
    per_site: bool  # else the statistics, apart from FST, are per SNP

    def worst(self, count: int = SHOWN) -> list[Statistic]:
        return sorted(self.statistics, key=lambda statistic: -abs(statistic.z))[:count]

    def rows(self) -> list[list[str]]:
        """A header, and a row for each of the worst statistics."""
        return [["statistic", "observed", "expected", "std. error", "Z"]] + [
            [
                s.label,
                f"{s.observed:.4g}",
                f"{s.expected:.4g}",
                f"{s.standard_error:.2g}",
                f"{s.z:+.2f}",
            ]
            for s in self.worst()
        ]

    def caption(self) -> str:
        total, far = len(self.statistics), sum(abs(s.z) > 3 for s in self.statistics)
        return (
            f"{far} of {total} statistics have |Z| over 3"
            + (f"; these are the {SHOWN} worst. " if total > SHOWN else ". ")
            + f"All but FST are per {'site' if self.per_site else 'SNP'}, over the unmasked SNPs. "
            + f"Standard errors {_ERRORS[self.source]}."
        )

    def __str__(self) -> str:
        return f"{aligned(self.rows())}\n\n{self.caption()}"


def goodness_of_fit(fit: FitResult) -> GoodnessOfFit:
    """Hold the fitted model against its data, under the same folding, mask and missing calls."""
    data = fit.likelihood.data
    data.require_joint("goodness of fit")
    prediction = Prediction(fit)
    hidden = prediction.hidden()
    called = [axis for axis, size in enumerate(prediction.called.max(axis=0)) if size]
    groups = [[axis] for axis in called] + [list(pair) for pair in combinations(called, 2)]
    marginals = [marginal(fit, prediction, hidden, axes) for axes in groups]
    replicates = replicates_of(fit.likelihood, fit.bootstraps)
    judge = _Judge(fit, prediction, hidden, replicates)
    found = [judge.statistic(definition) for definition in _definitions(data.populations)]
    return GoodnessOfFit(
        tuple(m for m in marginals if not np.isnan(m.expected).all()),
        tuple(statistic for statistic in found if statistic),
        replicates.source,
        fit.likelihood.sequence_length is not None,
    )


class _Definition(NamedTuple):
    label: str
    numerator: _Sum
    denominator: _Sum = ()  # if there is none, the number of SNPs


def _definitions(names: Sequence[str]) -> Iterator[_Definition]:
    def f4(a: int, b: int, c: int, d: int) -> _Sum:
        return [(0.5, (a, d)), (0.5, (b, c)), (-0.5, (a, c)), (-0.5, (b, d))]

    axes = range(len(names))
    for a in axes:
        yield _Definition(f"diversity({names[a]})", [(1, (a, a))])
    for a, b in combinations(axes, 2):
        pair = f"{names[a]}, {names[b]}"
        yield _Definition(f"divergence({pair})", [(1, (a, b))])
        yield _Definition(f"FST({pair})", f4(a, b, a, b), [(1, (a, b))])
        yield _Definition(f"f2({pair})", f4(a, b, a, b))
        for c in (c for c in axes if c not in (a, b)):
            yield _Definition(f"f3({names[c]}; {pair})", f4(c, a, c, b))
        for c, d in combinations([c for c in axes[a + 1 :] if c != b], 2):
            yield _Definition(f"f4({pair}; {names[c]}, {names[d]})", f4(a, b, c, d))


class _Divergence(NamedTuple):
    """NaN wherever too few chromosomes were called."""

    observed: Floats  # for one site of each cell
    by_pattern: Floats  # the model's sum over all sites of each pattern of calls
    masked: Floats  # the part of that in each masked cell


class _Judge:
    """Every statistic is a ratio of sums over the SNPs at which all its terms are known."""

    def __init__(
        self,
        fit: FitResult,
        prediction: Prediction,
        hidden: tuple[Cells, Floats],
        replicates: Replicates,
    ) -> None:
        self._prediction, (self._masked, self._masked_counts) = prediction, hidden
        self._replicates = replicates
        self._divergence = cache(self._computed_divergence)
        length = fit.likelihood.sequence_length
        self._snps_per_site = replicates.observations.counts.sum() / length if length else 1.0

    def statistic(self, definition: _Definition) -> Statistic | None:
        """None if the samples are too small for it, or it cannot vary."""
        top = self._sum(definition.numerator)
        if definition.denominator:
            bottom, unit = self._sum(definition.denominator), 1.0
        else:
            ones = np.ones(len(top.observed))
            bottom = _Divergence(ones, self._prediction.sites, np.zeros(len(top.masked)))
            unit = self._snps_per_site
        terms = np.where(np.isnan(top.observed), 0, [top.observed, bottom.observed])
        totals = terms @ self._replicates.observations.counts
        if totals[1] <= 0:
            return None
        expected = [
            part.by_pattern[~np.isnan(top.by_pattern)].sum()
            - part.masked[~np.isnan(top.masked)].sum()
            for part in (top, bottom)
        ]
        error = self._standard_error(terms, totals)
        if not error > 1e-12:
            return None
        values = totals[0] / totals[1], expected[0] / expected[1], error
        return Statistic(definition.label, *(float(unit * value) for value in values))

    def _standard_error(self, terms: Floats, totals: Floats) -> float:
        source, observations, counts = self._replicates
        if source == "sites":
            deviations = terms[0] - totals[0] / totals[1] * terms[1]
            return math.sqrt(observations.counts @ deviations**2) / float(totals[1])
        sums = counts @ terms.T
        if source == "blocks":
            sums = totals - sums
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = sums[:, 0] / sums[:, 1]
            spread = np.mean((ratios - totals[0] / totals[1]) ** 2)
        return math.sqrt(spread * (len(ratios) - 1) if source == "blocks" else spread)

    def _sum(self, terms: _Sum) -> _Divergence:
        weights = [weight for weight, _ in terms]
        parts = zip(*(self._divergence(*sorted(pair)) for _, pair in terms), strict=True)
        return _Divergence(*(np.dot(weights, part) for part in parts))

    def _computed_divergence(self, a: int, b: int) -> _Divergence:
        cells, masked = self._replicates.observations.cells, self._masked
        called = self._prediction.called
        known = ~np.isnan(statistics.divergence(Cells(0 * called, called), a, b))
        two = Cells.grid([2] if a == b else [1, 1])
        length = 0.0
        if known.any():
            length = self._prediction.branch_lengths(
                two.take(two.polymorphic), sorted({a, b})
            ).sum()
        return _Divergence(
            statistics.divergence(cells, a, b),
            np.where(known, length * self._prediction.sites_per_length, np.nan),
            statistics.divergence(masked, a, b) * self._masked_counts,
        )
