"""Each group's inbreeding, from pairs of its individuals.

Two chromosomes of one individual differ with chance H, and two of different individuals with
chance D. Then F = 1 - H / D. Which sites were kept depends on their counts, which would bias both.
So a pair counts only where the *other* individuals hold enough of each allele to keep the site.

Stray heterozygotes add a chance e that does not depend on the frequency: H = e + (1 - F) D. So in
inbred lines, where they matter, e is the intercept over classes of the others' minor count. Most is
learnt where the pair's own group lacks an allele that another group has, as D is nearly 0 there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats
from driftfit.data.genotyping import MOST_INBREEDING

# The others' minor counts that start each class.
_EDGES = np.unique(np.rint(np.append(np.arange(9), 8 * 1.4 ** np.arange(26)))).astype(np.int64)
_RUNS = 64  # of consecutive SNPs, at most, for the jackknife
_FIRST_RUN = 16
_LEAST_RUNS = 12
# Less moves no estimate by 1%. Runs are not quite independent, hence the wide margin.
_LEAST_INBREEDING, _EVIDENCE = 0.02, 4.0
_STRAY_EVIDENCE = 2.0  # less, as strays that are ignored pass for migration
INBRED = 0.7  # from here on, stray heterozygotes are allowed for

# What else the others show: no homozygote of some allele; or both homozygotes, and both alleles
# within the pair's group; or both homozygotes, but that group has one allele, bar a lone stray.
_KINDS = 3

# The pairs of calls, and for each kind the number of pairs, their H and their D.
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
_MOMENTS = np.array([[1, 0, 0], [1, 0.5, 0.5], [1, 0, 1], [1, 1, 0.5], [1, 0.5, 0.5], [1, 0, 0]])


class Inbreeding(NamedTuple):
    coefficient: float | None  # None if it cannot be told, and 0 unless it is plain
    heterozygosity: float = 0.0  # H as it is called, where the allele is rare
    stray: float = 0.0  # e


class PairTally:
    def __init__(self, groups: int) -> None:
        self._sums = np.zeros((len(_PAIRS), _RUNS, len(_EDGES), _KINDS, groups))
        self._sites, self._run = 0, _FIRST_RUN

    def add(self, diploids: NDArray[np.int32], copies: NDArray[np.int32], stride: int) -> None:
        """Sites x groups x 3 calls, and both alleles' copies in all, at one site in `stride`."""
        first, self._sites = self._sites, self._sites + stride * len(diploids)
        while self._sites > _RUNS * self._run:
            halved = self._sums[:, ::2] + self._sums[:, 1::2]
            self._sums, self._run = np.concatenate([halved, 0 * halved], axis=1), 2 * self._run
        runs = np.arange(first, self._sites, stride) // self._run * len(_EDGES)
        calls = np.ascontiguousarray(diploids.transpose(2, 1, 0), dtype=float)
        class_of = np.searchsorted(_EDGES, np.arange(copies.max(initial=0) + 1), "right") - 1
        own_ref, own_alt = 2 * calls[0] + calls[1], 2 * calls[2] + calls[1]
        everyone = calls.sum(axis=1)
        for sums, (a, b) in zip(self._sums, _PAIRS, strict=True):
            others = np.minimum(copies[:, 0] - (4 - a - b), copies[:, 1] - (a + b))
            both = (everyone[0] > (a, b).count(0)) & (everyone[2] > (a, b).count(2))
            cells = (runs + class_of[np.maximum(others, 0)]) * _KINDS + both
            fixed = both & ((own_ref <= 5 - a - b) | (own_alt <= 1 + a + b))
            pairs = calls[a] * (calls[a] - 1) / 2 if a == b else calls[a] * calls[b]
            for group, own in enumerate(pairs):
                total = sums[..., group]
                found = np.bincount(cells + fixed[group], own, total.size)
                total += stride * found.reshape(total.shape)

    def inbreeding(
        self, group: int, least: int, calls: Floats | None = None, *, if_homozygous: int = 0
    ) -> Inbreeding:
        """Without `calls`, which are the chances of each call for each genotype, e is fitted.

        An allele was sure to be kept if it had `least` copies or, where a homozygote carries it,
        `if_homozygous` copies.
        """
        kept = _EDGES[:, None] >= [least, if_homozygous or least, if_homozygous or least]
        sums = np.tensordot(_MOMENTS.T, self._sums[..., group][:, :, kept], 1)
        sums = sums[:, sums[2].any(axis=1)]
        if sums.shape[1] < _LEAST_RUNS:
            return Inbreeding(None)
        whole = sums.sum(axis=1, keepdims=True)
        sums = np.concatenate([whole, whole - sums], axis=1)  # then without each run in turn
        pairs, within, between = sums.sum(axis=2)
        stray = np.zeros(len(pairs))
        if calls is None and within[0] < (1 - INBRED) * between[0]:
            stray = _intercepts(*sums)
            stray *= _is_plain(stray, _STRAY_EVIDENCE)
        false, lost = (stray, 0.0) if calls is None else (calls[0, 1], 1 - calls[1, 1])
        flip = false / 2 + (0.0 if calls is None else calls[0, 2])
        true_within = (within / pairs - false) / (1 - lost - false)
        true_between = (between / pairs - 2 * flip * (1 - flip)) / (1 - 2 * flip) ** 2
        coefficients = 1 - true_within / true_between
        plain = coefficients[0] > _LEAST_INBREEDING and _is_plain(coefficients)
        found = min(float(coefficients[0]), MOST_INBREEDING) if plain else 0.0
        return Inbreeding(found, float(within[0] / pairs[0]), float(stray[0]))


def _intercepts(pairs: Floats, within: Floats, between: Floats) -> Floats:
    """Of H against D over the classes, for each row. Rare alleles say most, as H is least there."""
    weights = pairs / np.maximum(between[0] / np.maximum(pairs[0], 1), 0.01)
    h, d = (part / np.maximum(pairs, 1) for part in (within, between))
    mean_h, mean_d = (np.average(part, axis=1, weights=weights) for part in (h, d))
    apart = d - mean_d[:, None]
    spread = np.sum(weights * apart**2, axis=1)
    slopes = np.sum(weights * apart * h, axis=1) / np.maximum(spread, 1e-300)
    return np.asarray(np.clip(mean_h - slopes * mean_d, 0, mean_h) * (spread > 1e-9))


def _is_plain(estimates: Floats, errors: float = _EVIDENCE) -> bool:
    """Whether the first estimate is so many standard errors over 0. The rest are the jackknife."""
    runs = len(estimates) - 1
    return bool(estimates[0] > errors * np.sqrt((runs - 1) * estimates[1:].var()))
