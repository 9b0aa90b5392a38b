"""Whether one fitted model is a special case of another, and how."""

from typing import NamedTuple

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.inference.checks.embedding import embeddings
from driftfit.inference.checks.numbers import Numbers
from driftfit.inference.checks.sameness import same_names
from driftfit.inference.maximum.held import SCALE
from driftfit.inference.results.fit_result import FitResult


class Nesting(NamedTuple):
    """The smaller model is the larger one with `restrictions @ scaled parameters` held constant.

    The first `one_sided` restrictions put the larger model on a bound: it can only raise them.
    """

    restrictions: Floats
    one_sided: int
    vanishing: tuple[str, ...]  # parameters that mean nothing in the smaller model


def nesting(small: FitResult, large: FitResult) -> Nesting | None:
    """The demes must have the same ancestry. A missing migration or pulse counts as 0."""
    counts = len(small.space.names), len(large.space.names)
    if counts[0] >= counts[1] or (stretch := _stretch(small, large)) is None:
        return None
    if not same_names(small.likelihood, large.likelihood):
        return None
    estimates = np.append(small.x[small.space.free] / small.space.scales(small.x), 1)
    for as_named in (True, False):
        full = Numbers(large, as_named=as_named)
        for left, right in embeddings(Numbers(small, stretch, as_named=as_named), full, counts):
            embedding, undefined = left.T @ right, (left**2).sum(axis=0) < 1 - 1e-9
            if _in_order(full, null := embedding @ estimates, undefined):
                undefined |= _lost_scale(small, large)
                return _restrictions(large, embedding[:, :-1], null, undefined)
    return None


def _stretch(small: FitResult, large: FitResult) -> float | None:
    """What takes the smaller model's sizes to the larger's scale; None if only one has a rate."""
    own, other = (fit.likelihood.mutations_per_generation for fit in (small, large))
    if own is not None or other is not None:
        return own / other if own and other else None
    roots = []
    for fit in (small, large):  # only ratios matter, so the two may have chosen different scales
        size = fit.model.demography.root_size
        if any(index in fit.space.free for index, _ in size.terms):
            return 1.0
        roots.append(size(fit.x))
    return roots[1] / roots[0]


def _lost_scale(small: FitResult, large: FitResult) -> Flags:
    """The root's size, if a fixed number gives the larger model a scale that the smaller lacks."""
    roots = [index for index, _ in large.model.demography.root_size.terms]
    return np.isin(large.space.free, roots) & (SCALE in small.held.values())


def _in_order(full: Numbers, null: Floats, undefined: Flags) -> bool:
    """Whether the larger model's epochs follow each other, as far as the null sets their times."""
    for epochs in full.epochs.values():
        rows = [epoch.start_time for epoch in epochs] + [epochs[-1].end_time]
        known = [row for row in rows if row is not None and not row[:-1][undefined].any()]
        times = np.array([row @ np.append(null, 1) for row in known])
        if np.any(np.diff(times) > 1e-9 * times.max(initial=0)):
            return False
    return True


def _restrictions(
    large: FitResult, tangents: Floats, null: Floats, undefined: Flags
) -> Nesting | None:
    from scipy.linalg import null_space

    space, scales = large.space, large.space.scales(large.x)
    tangents = tangents / np.maximum(np.linalg.norm(tangents, axis=0), 1e-300)
    across = null_space(tangents.T, rcond=1e-9).T if tangents.size else np.eye(len(scales))
    if not len(across):
        return None
    x = large.x
    x[space.free] = np.where(undefined, x[space.free], null * scales)
    u = space.to_u(x)
    allowed = space.constraints.allowed
    reached = (allowed.slack(u) < 1e-5) & ~allowed.rows[:, undefined].any(axis=1)
    walls = allowed.rows[reached] * scales / space.slope(u)
    walls /= np.maximum(np.linalg.norm(walls, axis=1, keepdims=True), 1e-300)
    rows = np.zeros((0, len(scales)))
    for wall in walls[np.abs(walls @ tangents).max(axis=1, initial=0) < 1e-6]:
        if np.linalg.matrix_rank(np.vstack([rows, wall]), tol=1e-6) > len(rows):
            rows = np.vstack([rows, wall])
    two_sided = null_space(rows @ across.T).T @ across if len(rows) else across
    vanishing = tuple(name for name, lost in zip(space.names, undefined, strict=True) if lost)
    return Nesting(np.vstack([rows, two_sided]), len(rows), vanishing)
