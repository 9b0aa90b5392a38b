"""Whether any class of SNPs is further from the model than linkage can explain.

A class with the count O, where the model expects E, has Z = (O - E) / its standard error. Replicate
b, with S_b of the S SNPs, gives the residual O_b - E S_b / S, and the spread of those is the
variance of O - E whatever the linkage. A scarce class shows too little spread, so that is scaled up
to E, and is never under a Poisson count's. Bonferroni's rule allows for the number of classes.
Fitting draws E towards O, so all this errs towards silence.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from driftfit.data.spectrum import Spectrum
from driftfit.errors import LimitError
from driftfit.inference import linkage
from driftfit.inference.adequacy.classes import SnpClass
from driftfit.inference.adequacy.counting import ClassCounter, Count
from driftfit.inference.maximum.curvature import Replicates, Source, replicates_of
from driftfit.inference.prediction import Fitted

_LEVEL = 0.05
_FEWEST_REPLICATES = 10  # with fewer, even gross misfit would pass
_LEAST_EXCESS = 0.02  # that is worth a word
_GROSS_EXCESS = 0.1
_FEWEST_LOCI = 200  # unlinked ones, assumed where linkage is not measured
_MOST_INFLATION = 50.0  # of a variance, assumed there too
_HIDDEN_ERROR = 0.01  # relative, in what is taken away for masks and doubt
_NAMED = 3


@dataclass(frozen=True)
class Departure:
    pattern: str  # in words
    excess: float  # observed over expected, less 1; for parity, about that of even over odd counts
    z: float

    def __str__(self) -> str:
        size = f"{self.excess:+.0%}" if self.excess < 9 else "over tenfold"
        return f"{self.pattern} ({size}, Z = {self.z:.1f})"


@dataclass(frozen=True)
class Adequacy:
    fits: bool | None  # None if it was not checked
    departures: tuple[Departure, ...] = ()  # those that the model fails by, worst first
    classes: int = 0  # that were checked
    source: Source = "sites"  # of the variances
    note: str = ""  # how linkage was allowed for, or why nothing was checked

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"departures": [*map(asdict, self.departures)]}

    def __str__(self) -> str:
        if self.fits is None:
            return f"Misfit was not checked: {self.note}."
        if self.fits:
            gross = "gross " if self.source == "sites" else ""
            return f"No {gross}misfit in {self.classes} classes of SNPs, {self.note}."
        patterns = "; ".join(map(str, self.departures[:_NAMED]))
        return f"MISFIT: the model does not fit the data, {self.note}.\nWorst: {patterns}."


class _Scored(NamedTuple):
    of: SnpClass
    excess: float
    z: float


def adequacy_of(fit: Fitted, bootstraps: Sequence[Spectrum] = ()) -> Adequacy:
    like = fit.likelihood
    if like.data.overlapping:
        return Adequacy(None, note="the data is several overlapping spectra")
    replicates = replicates_of(like, bootstraps)
    count = 0 if replicates.counts is None else replicates.counts.shape[0]
    snps = float(like.observations.counts.sum())
    if count >= _FEWEST_REPLICATES:
        inflation, least = 1.0, _LEAST_EXCESS
        note = f"allowing for linkage by {count} {replicates.source}"
    else:
        replicates = Replicates("sites", like.observations, None)
        inflation, least = min(max(snps / _FEWEST_LOCI, 1), _MOST_INFLATION), _GROSS_EXCESS
        note = (
            f"if linkage inflates variances at most {inflation:.2g}-fold "
            f"({'too few' if count else 'no'} blocks measure it)"
        )
    try:
        counter = ClassCounter(fit, replicates)
        counts = list(counter.counts())
    except LimitError as error:
        return Adequacy(None, note=str(error))
    by_replicate = np.zeros(0) if replicates.counts is None else replicates.counts.sum(axis=1)
    scored = [_score(c, replicates, by_replicate, inflation) for c in counts]
    if like.mutation_rate is not None:
        expected = counter.expected_snps
        spread = max(linkage.snp_inflation(replicates, like.data), inflation) * max(snps, expected)
        z = (snps - expected) / math.sqrt(spread)
        scored.append(_Scored(SnpClass("SNPs as a whole"), snps / expected - 1, z))
    if not scored:
        return Adequacy(None, note="the samples are too small")
    limit = _critical(_LEVEL / 2 / len(scored), count if len(by_replicate) else None)
    failed = [s for s in scored if abs(s.z) > limit and abs(s.excess) >= least]
    # Parity leads if it comes close, as singletons and doubletons then only repeat it.
    failed.sort(key=lambda s: -abs(s.z) * (2 if s.of.is_parity and s.z > 0 else 1))
    return Adequacy(not failed, tuple(map(_worded, failed)), len(scored), replicates.source, note)


def _score(count: Count, replicates: Replicates, snps: Any, inflation: float) -> _Scored:
    residual = count.observed - count.expected
    variance = inflation * max(count.expected_members, count.observed_members, 1)
    if len(snps):
        total = replicates.observations.counts.sum()
        residuals = count.by_replicate - count.expected * snps / total
        measured = linkage.variance(
            replicates, residuals[:, None], np.array([residual]), snps / total
        )[0]
        scarcity = max(count.expected_members / max(count.observed_members, 1), 1)
        variance = max(variance, measured * scarcity)
    z = residual / math.sqrt(variance + (_HIDDEN_ERROR * count.hidden) ** 2)
    base = count.expected_members / (2 if count.of.is_parity else 1)
    return _Scored(count.of, residual / max(base, 1), z)


def _critical(tail: float, replicates: int | None) -> float:
    if replicates is None:
        return -NormalDist().inv_cdf(tail)
    from scipy.special import stdtrit

    return -float(stdtrit(replicates - 1, tail))


def _worded(scored: _Scored) -> Departure:
    words = f"{scored.of.name} are {'in excess' if scored.z > 0 else 'scarce'}{scored.of.place}"
    if scored.of.is_parity and scored.z > 0:
        words += ", as under inbreeding"
    return Departure(words, scored.excess, scored.z)
