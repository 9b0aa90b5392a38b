"""The likelihood along one or two parameters: slices, profiles, surfaces and profile intervals."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from driftfit.data.cells import Floats
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.inference.curvature import Curvature
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.result import AGREEMENT, FitResult
from driftfit.inference.scoring import climb
from driftfit.inference.space import SearchSpace
from driftfit.jobs import Arrays, Jobs, stop_if_cancelled
from driftfit.model.options import not_among

_REACH = 3.0  # standard errors to each side, in a grid that the user did not choose
_PRECISION = 0.01  # of an interval's end, in standard errors


@dataclass(frozen=True)
class Surface:
    """Log-likelihoods on a grid, with an axis for each name. NaN where the model is invalid."""

    names: tuple[str, ...]
    grids: tuple[Floats, ...]
    loglik: Floats
    profiled: bool


def surface(
    fit: FitResult,
    *names: str,
    grids: Sequence[ArrayLike] | None = None,
    points: int = 21,
    profile: bool = False,
    jobs: Jobs | None = None,
) -> Surface:
    """The log-likelihood along one parameter, or over two.

    The other parameters stay at their estimates, or with `profile` are fitted again at each point.
    Without `grids`, each axis has `points` values within three standard errors of the estimate.
    """
    for name in set(names) - set(fit.space.names):
        raise InputError(not_among(name, fit.space.names, "fitted parameter"))
    if len(set(names)) != len(names) or len(names) not in (1, 2):
        raise InputError("name one parameter, or two")
    if points < 2 or (grids is not None and len(grids) != len(names)):
        raise InputError("each parameter needs a grid of at least 2 points")
    axes = tuple(
        _grid(fit, name, points) if grids is None else np.array(grids[i], dtype=float).ravel()
        for i, name in enumerate(names)
    )
    jobs = jobs or Jobs()
    lines = [list(itertools.product([first], *axes[1:])) for first in axes[0].tolist()]
    like = fit.likelihood.variant(threads=jobs.threads_per_piece(len(lines)))
    found = jobs.run(
        partial(_line, like, fit.held, fit.x, names, profile),
        lines,
        name="surface",
        identity=[like.identity(), fit.held, fit.x, names, axes, profile],
    )
    loglik = np.reshape([line["loglik"] for line in found], [len(axis) for axis in axes])
    return Surface(names, axes, loglik, profile)


def profile_intervals(
    fit: FitResult, curvature: Curvature, names: Sequence[str], level: float, jobs: Jobs
) -> dict[str, tuple[float, float]]:
    """Where the profile falls by the chi-squared threshold, scaled for linkage."""
    if not names:
        return {}
    errors, quantile = curvature.standard_errors(), curvature.quantile(level)
    sides = [
        _Side(name, sign, quantile * errors[name], quantile**2 * curvature.inflation(name) / 2)
        for name in names
        for sign in (-1, 1)
    ]
    like = fit.likelihood.variant(threads=jobs.threads_per_piece(len(sides)))
    found = jobs.run(
        partial(_interval_end, like, fit.held, fit.x, fit.loglik),
        sides,
        name="profiles",
        identity=[like.identity(), fit.held, fit.x, sides],
    )
    highest = max(float(end["highest"]) for end in found)
    if highest > fit.loglik + AGREEMENT:
        warnings.warn(
            f"a profile reached a log-likelihood of {highest:.2f}, above the fit's; "
            "run more starts",
            stacklevel=2,
        )
    ends = [float(end["value"]) for end in found]
    return {name: (ends[2 * i], ends[2 * i + 1]) for i, name in enumerate(names)}


@dataclass(frozen=True)
class _Side:
    name: str
    sign: int
    guess: float  # the distance to the end if the likelihood were quadratic
    drop: float  # in log-likelihood, at the end


def _interval_end(
    like: Likelihood, held: dict[str, str], best: Floats, top: float, side: _Side
) -> Arrays:
    """Walk outwards until the profile has dropped enough, then close in by false position."""
    space = SearchSpace(like, held)
    column, index = space.names.index(side.name), like.names.index(side.name)
    center = space.to_u(best)
    limit = (space.upper if side.sign > 0 else space.lower)[column]
    room = abs(space.to_u(np.where(np.arange(len(best)) == index, limit, best)) - center)[column]
    inside, outside = (0.0, -1.0), None  # a distance, and sqrt(drop / side.drop) - 1 there
    distance = min(max(side.guess / space.slope(center)[column], 1e-6), 2.0, room)
    start, highest, value = best, top, best[index]
    for _ in range(30 if room > 0 else 0):
        u = center.copy()
        u[column] += side.sign * distance
        value = space.to_x(u)[index]
        loglik, x = _refit(like, held, start, {side.name: value})
        highest = max(highest, loglik)
        miss = math.sqrt(max(top - loglik, 0) / side.drop) - 1
        if miss < 0:
            inside, start = (distance, miss), x
        else:
            outside = (distance, miss)
        if abs(miss) < _PRECISION / 2 or (outside is None and distance >= room):
            break
        if outside is None:
            distance = min(distance * min(1.02 / max(miss + 1, 1e-9), 3), room)
        elif outside[0] - inside[0] < 1e-3 * outside[0]:
            break
        else:
            share = inside[1] / (inside[1] - outside[1]) if math.isfinite(outside[1]) else 0.5
            distance = inside[0] + min(max(share, 0.1), 0.9) * (outside[0] - inside[0])
    if value == limit and outside is None:  # the search's own limits are not the user's bounds
        value = like.parameters[index].upper if side.sign > 0 else like.parameters[index].lower
    return {"value": np.array(value), "highest": np.array(highest)}


def _refit(
    like: Likelihood, held: dict[str, str], start: Floats, pinned: dict[str, float]
) -> tuple[float, Floats]:
    x = start.copy()
    x[[like.names.index(name) for name in pinned]] = list(pinned.values())
    result = climb(like, SearchSpace(like, [*held, *pinned], x), x)
    return result.loglik, result.x


def _line(
    like: Likelihood,
    held: dict[str, str],
    best: Floats,
    names: Sequence[str],
    profile: bool,
    points: Sequence[Sequence[float]],
) -> Arrays:
    logliks = []
    estimates = dict(zip(like.names, best.tolist(), strict=True))
    for point in points:
        stop_if_cancelled()
        pinned = dict(zip(names, point, strict=True))
        try:
            loglik = (
                _refit(like, held, best, pinned)[0]
                if profile
                else like.native.evaluate(like.vector(estimates | pinned)).loglik
            )
        except (LimitError, ModelError):
            loglik = math.nan
        logliks.append(loglik if math.isfinite(loglik) else math.nan)
    return {"loglik": np.array(logliks)}


def _grid(fit: FitResult, name: str, points: int) -> Floats:
    column = fit.space.names.index(name)
    value, scale = fit.params[name], fit.space.scales(fit.x)[column]
    error = fit.curvature.standard_errors()[name] if fit.curvature else scale
    reach = min(_REACH * error, 2 * scale)
    limits = fit.space.lower[column], fit.space.upper[column]
    if fit.space.parameters[column].reaches_zero:
        low, high = np.clip([value - reach, value + reach], *limits)
        return np.linspace(low, high, points)
    low, high = np.clip(value * np.exp([-reach / value, reach / value]), *limits)
    return np.geomspace(low, high, points)
