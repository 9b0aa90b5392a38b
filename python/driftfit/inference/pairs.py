"""Which pairs of populations stand for a joint spectrum that is too dear."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from driftfit.data.spectrum import Spectrum
from driftfit.model.model import Model
from driftfit.model.samples import samples_of

Pair = tuple[int, int]  # of axes

_DEALT_BLOCKS = 400
_MOST_DEALT = 20_000_000  # SNPs


class PairChoice:
    """Ranks pairs by the fewest migrations, pulses and foundings between their demes."""

    def __init__(self, models: Sequence[Model], data: Spectrum) -> None:
        from scipy.sparse.csgraph import shortest_path

        self._axes = count = len(data.sizes)
        distances, self._linked = np.full((count, count), np.inf), np.zeros((count, count), bool)
        for model in models:
            demes = list(model.demography.demes)
            edges, mixes = np.zeros((2, len(demes), len(demes)), bool)
            for flow in model.demography.flows([*model.initial.values()]):
                place = [*map(demes.index, flow.sources)], demes.index(flow.dest)
                edges[place] = True
                mixes[place] |= flow.kind != "founding"
            sampled = [demes.index(sample.deme) for sample in samples_of(model, data)]
            among = np.ix_(sampled, sampled)
            distances = np.minimum(distances, shortest_path(edges, directed=False)[among])
            self._linked |= (mixes | mixes.T)[among]
        pairs = combinations(range(count), 2)
        self._ranked = sorted(pairs, key=lambda pair: (not self._linked[pair], distances[pair]))

    def within(self, work: Callable[[Pair], float], most: float, *, least: bool) -> list[Pair]:
        """Those that join all populations, those that gene flow links, then more while they fit.

        With `least`, the first are taken whatever their work, and the second only while they fit.
        There are none if that cannot be done. A pair that cannot be fitted has infinite work.
        """
        group, chosen = np.arange(self._axes), []
        for pair in self._ranked:
            if group[pair[0]] != group[pair[1]] and math.isfinite(work(pair)):
                group[group == group[pair[0]]] = group[pair[1]]
                chosen.append(pair)
        total = sum(map(work, chosen))
        if len({axis for pair in chosen for axis in pair}) < self._axes:
            return []
        if total > most:
            return chosen if least else []
        for pair in self._ranked:
            if pair not in chosen and math.isfinite(work(pair)):
                if (total := total + work(pair)) > most:
                    return chosen if least or not self._linked[pair] else []
                chosen.append(pair)
        return chosen


def dealt(data: Spectrum) -> Spectrum | None:
    """With its SNPs at random in blocks, which are then repeats of a genome of unlinked sites.

    None if its counts are not whole, as after a projection.
    """
    from scipy.sparse import csr_array

    counts = data.counts * data.cells.polymorphic
    if (2 * counts % 1).any() or counts.sum() > _MOST_DEALT:
        return None
    cells = data.cells
    if data.folded:  # a SNP on the fold is half in each of two cells, and must stay together
        mirror = cells.locate(cells.mirrored())
        counts = np.where(mirror < 0, counts, 2 * counts * (mirror >= np.arange(len(counts))))
        counts[mirror == np.arange(len(counts))] /= 2
    if (counts % 1).any():
        return None
    cell = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
    block = np.random.default_rng(0).integers(_DEALT_BLOCKS, size=len(cell))
    blocks = csr_array((np.ones(len(cell)), (block, cell)), (_DEALT_BLOCKS, len(counts)))
    return data.replace(counts=counts, blocks=blocks)
