"""Fisher and Godambe (sandwich) errors, from exact derivatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.overlap import is_dealt, shares_of
from driftfit.data.spectrum import Observations, Spectrum
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.shared_sites import modelled_variability
from driftfit.inference.maximum.space import SearchSpace

Source = Literal["sites", "blocks", "bootstraps"]
# How overlapping spectra are allowed for, where no genomic blocks or bootstraps do that.
OVERLAPS = {
    "model": "The overlap of the spectra is allowed for by the model's joint spectrum.",
    "dealt": "The overlap of the spectra is measured by dealing the SNPs into random blocks.",
    "bound": "The overlap of the spectra is allowed for by a bound, which overstates errors.",
}

_FLAT = 0.1  # information at which a large change costs only 0.05 in log-likelihood
_UNDETERMINED = 100.0  # a standard error of so many large changes is called infinite


@dataclass(frozen=True)
class Curvature:
    """The shape of the likelihood at its maximum, over the free parameters.

    Both matrices are for the parameters divided by `scales`. `variability` is the covariance of
    the gradient over repeats of the data. It equals `information` if sites are unlinked,
    and each is counted once.
    """

    names: tuple[str, ...]
    scales: Floats
    information: Floats
    variability: Floats
    source: Source  # of `variability`
    replicates: int  # blocks or bootstrap spectra
    overlap: str = ""  # one of `OVERLAPS`, or none

    @property
    def is_plain(self) -> bool:
        """Whether `variability` is just the information."""
        return self.source == "sites" and not self.overlap

    def bounded(self, data: Spectrum) -> "Curvature":
        """With the most variability that the overlap of its parts can give unlinked sites."""
        return replace(self, variability=len(shares_of(data)) * self.information, overlap="bound")

    @cached_property
    def fisher(self) -> Floats:
        """The covariance of the scaled parameters if sites are unlinked."""
        inverse, unresolved = self._inverse
        return inverse + unresolved

    @cached_property
    def godambe(self) -> Floats:
        """The covariance of the scaled parameters."""
        inverse, unresolved = self._inverse
        return inverse @ self.variability @ inverse + unresolved

    @property
    def effective_parameters(self) -> float:
        """The penalty of the composite-likelihood AIC, over 2."""
        return float(np.trace(self.variability @ self._inverse[0]))

    def standard_errors(self) -> dict[str, float]:
        errors = np.sqrt(np.maximum(self.godambe.diagonal(), 0))
        errors = np.where(errors < _UNDETERMINED, errors * self.scales, math.inf)
        return dict(zip(self.names, errors.tolist(), strict=True))

    def inflation(self, name: str) -> float:
        """How many times linkage widens a parameter's variance."""
        i = self.names.index(name)
        if self.fisher[i, i] * _FLAT < 1:
            return float(self.godambe[i, i] / self.fisher[i, i])
        return max(1.0, self.effective_parameters / len(self.names))  # its own ratio is noise

    def quantile(self, level: float) -> float:
        """Standard errors to each side of an interval, allowing for few replicates."""
        if self.source == "sites":
            return NormalDist().inv_cdf((1 + level) / 2)
        from scipy.special import stdtrit

        return float(stdtrit(self.replicates - 1, (1 + level) / 2))

    def flat_directions(self) -> list[tuple[str, ...]]:
        """The groups of parameters that can change together at almost no cost."""
        values, vectors = np.linalg.eigh(self.information)
        flat = vectors[:, values < _FLAT]
        linked = np.abs(flat @ flat.T) > 0.02
        groups: list[set[int]] = []
        for i in np.flatnonzero(linked.diagonal()):
            group = set(np.flatnonzero(linked[i] & linked.diagonal()).tolist())
            group = group.union(*(other for other in groups if other & group))
            groups = [*(other for other in groups if not other & group), group]
        return [tuple(self.names[i] for i in sorted(group)) for group in groups]

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats]:
        """The inverse information, apart for the directions that rounding alone determines."""
        values, vectors = np.linalg.eigh(self.information)
        floor = max(1e-13 * values.max(initial=0), 1e-8)
        kept, lost = vectors[:, values > floor], vectors[:, values <= floor]
        return kept / values[values > floor] @ kept.T, lost @ lost.T / 1e-8


class Replicates(NamedTuple):
    """What measures linkage: the counts of each block or bootstrap spectrum, if there are any."""

    source: Source
    observations: Observations
    counts: Any  # replicates x cells, perhaps sparse; None for "sites"


def replicates_of(like: Likelihood, bootstraps: Sequence[Spectrum]) -> Replicates:
    """`bootstraps` if there are any, else the data's blocks."""
    data, observations = like.data, like.observations
    if bootstraps:
        observations = data.observations(also=bootstraps)
        rows = [replicate.counts_on(observations.cells) for replicate in bootstraps]
        return Replicates("bootstraps", observations, np.array(rows))
    if data.blocks is not None and data.blocks.shape[0] > 1 and data.block_shares.max() < 0.99:
        counts = data.block_counts_on(observations.cells).sorted_indices()  # one order, one sum
        return Replicates("blocks", observations, counts)
    return Replicates("sites", observations, None)


def curvature_at(
    like: Likelihood, space: SearchSpace, x: Floats, bootstraps: Sequence[Spectrum] = ()
) -> Curvature:
    free, scales = space.free, space.scales(x)
    source, observations, counts = replicates_of(like, bootstraps)
    if bootstraps:
        like = like.variant(observations=observations)
    result = like.native.evaluate(x, "information" if counts is None else "scores")
    information = result.information[np.ix_(free, free)] * np.outer(scales, scales)
    if counts is None:
        plain = Curvature(tuple(space.names), scales, information, information, source, 0)
        if not like.data.overlapping:
            return plain
        if (modelled := modelled_variability(like, space, x, information)) is None:
            return plain.bounded(like.data)
        return replace(plain, variability=modelled, overlap="model")
    scores = result.scores
    if like.mutation_rate is not None:  # then the number of SNPs is informative too
        scores = scores + result.total_score
    scores = scores[:, free] * scales
    gradients, count = counts @ scores, counts.shape[0]
    if source == "blocks":
        gradients -= np.outer(shares := like.data.block_shares, gradients.sum(axis=0))
        # Centring takes this share of the variance: 1 / count, unless a survey says otherwise.
        taken = shares @ shares if like.data.survey else 1 / count
        variability = gradients.T @ gradients / (1 - taken)
    else:  # about the data, as in dadi: replicates that are offset from it widen the errors
        gradients -= observations.counts @ scores
        variability = gradients.T @ gradients / count
    curvature = Curvature(tuple(space.names), scales, information, variability, source, count)
    if source == "blocks" and is_dealt(like.data):
        return replace(curvature, source="sites", replicates=0, overlap="dealt")
    return curvature
