"""Cheaper likelihoods that stand in for a dear one during a search.

Which are used depends on counts of operations, never on a clock, so that a seed fixes the result.
"""

import math
import re
from weakref import WeakKeyDictionary

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.data.spectrum import Observations
from driftfit.errors import DriftfitError
from driftfit.inference.likelihood import Likelihood

_DEAR = 1e8  # flops of an information, below which the optimiser's own time matters as much
_FLOPS_PER_CELL = 500  # outside the plan: its logarithm, and its share of the information
_GUIDE_COST = 0.6  # as a share of the likelihood's, at most
_PROJECTED_COST = 0.35

_RACE_TOLERANCE = 1e-4
_PROJECTION_TOLERANCE = 1e-3
_GUIDE_TOLERANCE = 1e-2
_GUIDE_CELLS = 50  # for each parameter
_PROJECTED_CELLS = 5  # for each parameter, at least
_MOST_PROJECTED_CELLS = 20_000
_LEAST_SNPS_KEPT = 0.25

_guides: WeakKeyDictionary[Likelihood, Likelihood | None] = WeakKeyDictionary()


def cost(like: Likelihood) -> float:
    """Roughly the flops of one value, at the initial parameters."""
    return planned_flops(like.plan()) + _FLOPS_PER_CELL * len(like.observations.counts)


def planned_flops(plan: str) -> float:
    return sum(map(float, re.findall(r"cells: (\S+) flops", plan)))


def is_dear(like: Likelihood) -> bool:
    return cost(like) * len(like.names) > _DEAR


def rough(like: Likelihood) -> Likelihood:
    """Exact enough to rank starts."""
    return like.variant(tolerance=_at_least(like, _RACE_TOLERANCE))


def guide(like: Likelihood) -> Likelihood | None:
    """One with nearly the same information, if that is much cheaper.

    The information only shapes the steps: the gradient decides where they end. It is a sum over
    cells, so a weighted sample of them estimates it, with the same flat directions.
    """
    if like not in _guides:
        found = None
        if is_dear(like):
            cells, counts, masked = like.observations
            kept, weights = _sample(counts, _GUIDE_CELLS * max(len(like.names), 20))
            found = like.variant(
                observations=Observations(cells.take(kept), weights, masked),
                tolerance=_at_least(like, _GUIDE_TOLERANCE),
            )
        _guides[like] = found if found and cost(found) < _GUIDE_COST * cost(like) else None
    return _guides[like]


def projections(like: Likelihood) -> list[Likelihood]:
    """Those of a few chromosomes from each sample, then of twice as many, while they are cheap."""
    sizes, found = like.data.sizes, list[Likelihood]()

    def cells(most: int) -> int:
        return math.prod(min(most, size) + 1 for size in sizes)

    most = 4 if cells(4) <= _MOST_PROJECTED_CELLS else 2
    while most < max(sizes) and cells(most) <= _MOST_PROJECTED_CELLS and len(found) < 2:
        if cells(most) >= _PROJECTED_CELLS * len(like.names) and (few := _projected(like, most)):
            if cost(few) > _PROJECTED_COST * cost(like):
                break
            found.append(few)
        most *= 2
    return found


def _projected(like: Likelihood, most: int) -> Likelihood | None:
    """None if it would tell too little."""
    data = like.data
    settings = vars(like.observation_model) | vars(like.options)
    settings["tolerance"] = _at_least(like, _PROJECTION_TOLERANCE)
    del settings["folded"]
    try:
        bare = data.replace(blocks=None, sequence_length=like.sequence_length)
        few = bare.project([min(most, size) for size in data.sizes])
        found = Likelihood(like.model, few, like.mutation_rate, **settings)
    except DriftfitError:  # as when a mask spreads over all of it
        return None
    kept = found.observations.counts.sum() / like.observations.counts.sum()
    return found if kept > _LEAST_SNPS_KEPT and found.names == like.names else None


def _at_least(like: Likelihood, tolerance: float) -> float:
    return max(like.options.tolerance or 0, tolerance)


def _sample(counts: Floats, size: int) -> tuple[Flags, Floats]:
    """At most `size` cells, and counts for them that stand for all.

    The cells are laid end to end, each as long as the root of its count, and those under evenly
    spaced marks are taken. Each count is divided by the chance of that.
    """
    if len(counts) <= size:
        return np.ones(len(counts), bool), counts
    lengths = np.sqrt(counts) * size / np.sqrt(counts).sum()
    kept = np.diff(np.floor(np.cumsum(lengths) + 0.5), prepend=0) > 0
    return kept, counts[kept] / np.minimum(lengths[kept], 1)
