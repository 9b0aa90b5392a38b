"""The variability of a sum over overlapping spectra, if sites are unlinked.

A SNP in the joint cell c adds s_k(c) to the gradient of part k: the score of the cell that it falls
in there, or 0 if it does not count there. The joint counts are Poisson, with means m(c), so

    J = sum over c of m(c) g(c) g(c)',  where g(c) = sum over k of s_k(c),
    H = sum over c and k of m(c) s_k(c) s_k(c)'.

By Cauchy and Schwarz, J is at most K H for K parts. The fit's information I is H with the data's
counts in place of the model's, so J is carried over as I^1/2 H^-1/2 J H^-1/2 I^1/2. That keeps the
bound, whatever the misfit. Parts that were projected from larger samples vary less than this.
"""

import math
from dataclasses import replace

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.cells import Cells
from driftfit.data.overlap import shares_of
from driftfit.errors import LimitError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.maximum.stand_ins import planned_flops
from driftfit.model.demography import Quantity
from driftfit.model.engine import native_expectation

_MOST_CELLS = 300_000
_MOST_FLOPS = 2e10
_TOLERANCE = 1e-3
_SAME_LENGTH = 0.99


def modelled_variability(
    like: Likelihood, space: SearchSpace, x: Floats, information: Floats
) -> Floats | None:
    """Scaled as `information` is. None if the parts imply no joint spectrum, or a dear one."""
    data, shares = like.data, shares_of(like.data)
    patterns = np.array([*shares])
    same_samples = np.all((patterns == 0) | (patterns == data.sizes))
    plain = data.genotyping.certain and all(f == Quantity() for f in like.inbreeding)
    if not (same_samples and plain and min(shares.values()) > _SAME_LENGTH):
        return None
    try:
        if (joint := _joint(like, x)) is None:
            return None
        cells, means = joint
        views = [Cells(cells.derived * (sizes > 0), sizes) for sizes in patterns]
        if data.folded:
            views = [_below_fold(view) for view in views]
        every = Cells.join([view.distinct()[0] for view in views])
        every = every.take(every.polymorphic & (data.masked.locate(every) < 0))
        observations = like.observations._replace(cells=every, counts=data.counts_on(every))
        scores = like.variant(observations=observations).native.evaluate(x, "scores", True).scores
    except LimitError:
        return None
    scores = np.pad(scores[:, space.free] * space.scales(x), [(0, 1), (0, 0)])
    total, expected = np.zeros((len(means), len(space.free))), np.zeros_like(information)
    for view in views:
        own = scores[every.locate(view)] * np.sqrt(means)[:, None]
        total += own
        expected += own.T @ own
    carried = total @ _power(expected, -0.5) @ _power(information, 0.5)
    return np.asarray(carried.T @ carried)


def _joint(like: Likelihood, x: Floats) -> tuple[Cells, Floats] | None:
    """The joint cells, which may repeat, and numbers in proportion to their means."""
    if math.prod(size + 1 for size in like.data.sizes) > _MOST_CELLS:
        return None
    cells, own = Cells.grid(like.data.sizes), x[: len(like.model.names)]
    cells = cells.take(cells.polymorphic)
    options = replace(like.options, tolerance=_TOLERANCE)
    expectation = native_expectation(like.model, like.samples, cells, options)
    if planned_flops(expectation.plan(own)) > _MOST_FLOPS:
        return None
    observed = like.observation_model.at(dict(zip(like.names, x.tolist(), strict=True)))
    return observed.apply(cells, np.maximum(expectation.values(own), 0))


def _below_fold(cells: Cells) -> Cells:
    above = (cells.fold_side > 0)[:, None]
    return Cells(np.where(above, cells.mirrored().derived, cells.derived), cells.sizes)


def _power(matrix: Floats, exponent: float) -> Floats:
    """Leaving out the directions that rounding alone determines."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-13 * values.max(initial=0)
    return np.asarray(vectors[:, kept] * values[kept] ** exponent @ vectors[:, kept].T)
