"""The likelihood along one or two parameters: slices, profiles, surfaces and profile intervals."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Floats
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.maximum.objective import Climb, Threshold, climb
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.jobs import Arrays, Jobs, stop_if_cancelled
from driftfit.optimize.profile import Point, Profile
from driftfit.wording import not_among

_REACH = 3.0  # standard errors to each side, in a grid that the user did not choose
_PRECISION = 0.002  # of a refit, as a share of the drop at an interval's end
_ROUGHEST = 1e-4  # the engine's tolerance in the refits of a small data set
_FIRST_STEP = 1.0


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
) -> tuple[dict[str, tuple[float, float]], Floats | None]:
    """Where the profile falls by the chi-squared threshold, scaled for linkage.

    Also returns the highest point that the profiles met, if it is clearly above the fit.
    """
    if not names:
        return {}, None
    errors, quantile = curvature.standard_errors(), curvature.quantile(level)
    sides = [
        _Side(name, sign, quantile * errors[name], quantile**2 * curvature.inflation(name) / 2)
        for name in names
        for sign in (-1, 1)
    ]
    like = fit.likelihood.variant(
        threads=jobs.threads_per_piece(len(sides)), tolerance=_refit_tolerance(fit.likelihood)
    )
    found = jobs.run(
        partial(_interval_end, like, fit.held, fit.x, fit.loglik),
        sides,
        name="profiles",
        identity=[like.identity(), fit.held, fit.x, sides],
    )
    ends = [float(end["value"]) for end in found]
    intervals = {name: (ends[2 * i], ends[2 * i + 1]) for i, name in enumerate(names)}
    peak = max(found, key=lambda end: float(end["top"]))
    return intervals, peak["at"] if peak["top"] > fit.loglik + AGREEMENT else None


def _refit_tolerance(like: Likelihood) -> float | None:
    """An error in the spectrum moves the log-likelihood in proportion to the number of SNPs."""
    rough = min(_ROUGHEST, 0.5 / float(like.observations.counts.sum()))
    return rough if like.options.tolerance is None and rough > _ROUGHEST / 10 else None


@dataclass(frozen=True)
class _Side:
    name: str
    sign: int
    guess: float  # the distance to the end if the likelihood were quadratic
    drop: float  # in log-likelihood, at the end


def _interval_end(
    like: Likelihood, held: dict[str, str], best: Floats, top: float, side: _Side
) -> Arrays:
    space = SearchSpace(like, held)
    column, center = space.names.index(side.name), space.to_u(best)
    threshold = Threshold(top - side.drop, _PRECISION * side.drop, top - 10 * side.drop)

    def refit(u: Floats) -> Point:
        found = _refit(like, [*held, side.name], space.to_x(u), threshold)
        return Point(found.loglik, space.to_u(found.x))

    profile = Profile(
        column, top, space.constraints, refit, lambda _: side.drop, past_limits=space.past_limits
    )
    first_step = min(max(side.guess / space.slope(center)[column], 1e-6), _FIRST_STEP)
    position, _, highest = profile.end(Point(top, center), side.sign, first_step)
    if math.isinf(position):  # the search's own limits are not the user's bounds
        value = getattr(space.parameters[column], "upper" if side.sign > 0 else "lower")
    else:
        value = space.to_x(np.full(len(center), position))[space.free[column]]
    return {"value": np.array(value), "top": np.array(highest.loglik), "at": space.to_x(highest.u)}


def _refit(
    like: Likelihood, held: Sequence[str], x: Floats, threshold: Threshold | None = None
) -> Climb:
    return climb(like, SearchSpace(like, held, x), x, threshold=threshold)


def _line(
    like: Likelihood,
    held: dict[str, str],
    best: Floats,
    names: Sequence[str],
    profile: bool,
    points: Sequence[Sequence[float]],
) -> Arrays:
    logliks = []
    for point in points:
        stop_if_cancelled()
        x = like.vector(dict(zip([*like.names, *names], [*best, *point], strict=True)))
        try:
            found = (
                _refit(like, [*held, *names], np.array(x)) if profile else like.native.evaluate(x)
            )
            loglik = found.loglik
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
