"""Whether one fitted model is a special case of another, and how."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.inference.maximum.held import UNSEEN
from driftfit.inference.results.fit_result import FitResult
from driftfit.model.demography import Quantity

_Key = tuple[str | int, ...]  # names one number, alike in all models; its kind comes first
_ROOT_SIZE: _Key = ("size", "root")
_POWERS = {"size": 1, "time": 1, "rate": -1, "proportion": 0, "shape": 0}  # of the unit of time


class Nesting(NamedTuple):
    """The smaller model is the larger one with `restrictions @ scaled parameters` held constant.

    The first `one_sided` restrictions put the larger model on a bound: it can only raise them.
    """

    restrictions: Floats
    one_sided: int
    vanishing: tuple[str, ...]  # parameters that mean nothing in the smaller model


def nesting(small: FitResult, large: FitResult) -> Nesting | None:
    """Each number of a model is affine in its parameters, so this is a question of linear algebra.

    Demes and epochs must match by name and position. A missing migration or pulse counts as 0.
    """
    simple, full = _numbers(small), _numbers(large)
    if len(small.space.names) >= len(large.space.names):
        return None
    if small.likelihood.mutation_rate is None and not any(
        numbers[_ROOT_SIZE][:-1].any() for numbers in (simple, full)
    ):  # only ratios matter, so the two may have chosen different scales
        ratio = full[_ROOT_SIZE][-1] / simple[_ROOT_SIZE][-1]
        simple = {key: row * ratio ** _POWERS[str(key[0])] for key, row in simple.items()}
    for key in full.keys() - simple.keys():
        if key[0] in ("rate", "proportion"):
            simple[key] = np.zeros(len(small.space.names) + 1)
    if _outline(small) != _outline(large) or simple.keys() - full.keys():
        return None
    left, right = (np.array([numbers[key] for key in simple]) for numbers in (full, simple))
    right[:, -1] -= left[:, -1]
    norms = np.maximum(
        np.abs(left).max(axis=1, keepdims=True), np.abs(right).max(axis=1, keepdims=True)
    )
    left, right = left[:, :-1] / np.maximum(norms, 1e-300), right / np.maximum(norms, 1e-300)
    lengths = np.maximum(np.linalg.norm(left, axis=0), 1e-300)
    embedding = np.linalg.lstsq(left / lengths, right, rcond=None)[0] / lengths[:, None]
    if not np.allclose(left @ embedding, right, rtol=0, atol=1e-9):
        return None
    vanishing = tuple(
        n for n, used in zip(large.space.names, left.any(axis=0), strict=True) if not used
    )
    return _restrictions(small, large, embedding, vanishing)


def _restrictions(
    small: FitResult, large: FitResult, embedding: Floats, vanishing: tuple[str, ...]
) -> Nesting | None:
    from scipy.linalg import null_space

    space, scales = large.space, large.space.scales(large.x)
    tangents = embedding[:, :-1]
    tangents = tangents / np.maximum(np.linalg.norm(tangents, axis=0), 1e-300)
    across = null_space(tangents.T, rcond=1e-9).T if tangents.size else np.eye(len(scales))
    if not len(across):
        return None
    null = large.x
    estimates = small.x[small.space.free] / small.space.scales(small.x)
    null[space.free] = embedding @ np.append(estimates, 1) * scales
    u = space.to_u(null)
    allowed = space.constraints.allowed
    walls = allowed.rows[allowed.slack(u) < 1e-5] * scales / space.slope(u)
    walls /= np.maximum(np.linalg.norm(walls, axis=1, keepdims=True), 1e-300)
    rows = np.zeros((0, len(scales)))
    for wall in walls[np.abs(walls @ tangents).max(axis=1, initial=0) < 1e-6]:
        if np.linalg.matrix_rank(np.vstack([rows, wall]), tol=1e-6) > len(rows):
            rows = np.vstack([rows, wall])
    two_sided = null_space(rows @ across.T).T @ across if len(rows) else across
    return Nesting(np.vstack([rows, two_sided]), len(rows), vanishing)


def _outline(fit: FitResult) -> set[tuple[str, int, frozenset[str]]]:
    return {
        (d.name, len(d.epochs), frozenset(d.ancestors)) for d in fit.model.demography.demes.values()
    }


def _numbers(fit: FitResult) -> dict[_Key, Floats]:
    """Each number that matters, as weights on the scaled free parameters, and a constant last."""
    demography, x, names = fit.model.demography, fit.x, fit.likelihood.names
    found: dict[_Key, Quantity] = {_ROOT_SIZE: demography.root_size}
    found["proportion", "misidentification"] = fit.likelihood.misidentification
    found |= {("proportion", "F", axis): f for axis, f in enumerate(fit.likelihood.inbreeding)}
    for axis, sample in enumerate(fit.likelihood.samples):
        found["time", "sample", axis] = sample.when(demography)
    for deme in demography.demes.values():
        for j, epoch in enumerate(deme.epochs):
            found["shape", deme.name, j, "selfing"] = Quantity(deme.inbreeding[j])
            found["time", deme.name, j] = epoch.start_time
            found["size", deme.name, j, "start"] = epoch.start_size
            found["size", deme.name, j, "end"] = epoch.end_size
            if epoch.start_size != epoch.end_size:
                found["shape", deme.name, j] = Quantity(float(epoch.linear))
    repeats: Counter[_Key] = Counter()
    for flow in sorted(demography.flows(x), key=lambda flow: -flow.start_time(x)):
        kind = "rate" if flow.kind == "migration" else "proportion"
        for source, share in zip(flow.sources, flow.shares, strict=True):
            repeats[pair := (flow.kind, source, flow.dest)] += 1
            if share(x) or any(names[index] not in fit.held for index, _ in share.terms):
                found[kind, *pair, repeats[pair]] = share
                found["time", *pair, repeats[pair], "start"] = flow.start_time
                found["time", *pair, repeats[pair], "end"] = flow.end_time

    free, scales = fit.space.free, fit.space.scales(x)
    rows = {}
    for key, number in found.items():
        if math.isinf(number.constant) or any(
            fit.held.get(names[i]) == UNSEEN for i, _ in number.terms
        ):
            continue
        weights = np.zeros(len(x))
        for index, weight in number.terms:
            weights[index] = weight
        constant = number.constant + np.delete(weights * x, free).sum()
        unit = demography.generation_time if key[0] == "time" else 1
        rows[key] = np.append(weights[free] * scales, constant) / unit
    return rows
