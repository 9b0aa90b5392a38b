"""Each group's inbreeding, from pairs of its individuals.

Two chromosomes of one individual differ with chance H, and two of different individuals with
chance D. Then F = 1 - H / D. Which sites were kept depends on their counts, which would bias both.
So a pair counts only where the *other* individuals hold enough of each allele to keep the site.

Stray heterozygotes add a chance e that does not depend on the frequency: H = e + (1 - F) D. So in
inbred lines, where they matter, e is the intercept over classes of the others' minor count.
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
INBRED = 0.7  # from here on, stray heterozygotes are allowed for

# The pairs of calls, and for each kind the number of pairs, their H and their D.
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
_MOMENTS = np.array([[1, 0, 0], [1, 0.5, 0.5], [1, 0, 1], [1, 1, 0.5], [1, 0.5, 0.5], [1, 0, 0]])


class Inbreeding(NamedTuple):
    coefficient: float | None  # None if it cannot be told, and 0 unless it is plain
    heterozygosity: float = 0.0  # H as it is called, where the allele is rare
    stray: float = 0.0  # e


class PairTally:
    def __init__(self, groups: int) -> None:
        self._sums = np.zeros((len(_PAIRS), _RUNS, len(_EDGES), groups))
        self._sites, self._run = 0, _FIRST_RUN

    def add(self, diploids: NDArray[np.int32], copies: NDArray[np.int32]) -> None:
        """Sites x groups x 3 calls, and each site's copies of the two alleles in all groups."""
        first, self._sites = self._sites, self._sites + len(diploids)
        while self._sites > _RUNS * self._run:
            halved = self._sums[:, ::2] + self._sums[:, 1::2]
            self._sums, self._run = np.concatenate([halved, 0 * halved], axis=1), 2 * self._run
        runs = np.arange(first, self._sites) // self._run * len(_EDGES)
        calls = np.ascontiguousarray(diploids.transpose(2, 1, 0), dtype=float)
        class_of = np.searchsorted(_EDGES, np.arange(copies.max(initial=0) + 1), "right") - 1
        for sums, (a, b) in zip(self._sums, _PAIRS, strict=True):
            others = np.minimum(copies[:, 0] - (4 - a - b), copies[:, 1] - (a + b))
            cells = runs + class_of[np.maximum(others, 0)]
            pairs = calls[a] * (calls[a] - 1) / 2 if a == b else calls[a] * calls[b]
            for group, own in enumerate(pairs):
                sums[:, :, group] += np.bincount(cells, own, _RUNS * len(_EDGES)).reshape(_RUNS, -1)

    def inbreeding(self, group: int, least: int, calls: Floats | None = None) -> Inbreeding:
        """Alleles with `least` copies were sure to be kept. Without `calls`, e is fitted."""
        sums = np.tensordot(_MOMENTS.T, self._sums[:, :, least <= _EDGES, group], 1)
        sums = sums[:, sums[2].any(axis=1)]
        if sums.shape[1] < _LEAST_RUNS:
            return Inbreeding(None)
        whole = sums.sum(axis=1, keepdims=True)
        sums = np.concatenate([whole, whole - sums], axis=1)  # then without each run in turn
        pairs, within, between = sums.sum(axis=2)
        stray = np.zeros(len(pairs))
        if calls is None and within[0] < (1 - INBRED) * between[0]:
            stray = _intercepts(*sums)
            stray *= _is_plain(stray)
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


def _is_plain(estimates: Floats) -> bool:
    """The whole data's estimate, then the jackknife's."""
    runs = len(estimates) - 1
    return bool(estimates[0] > _EVIDENCE * np.sqrt((runs - 1) * estimates[1:].var()))
