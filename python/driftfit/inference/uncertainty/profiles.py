"""The likelihood along one or two parameters: slices, profiles, surfaces and profile intervals."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Floats
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.maximum.scoring import Threshold, climb
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.jobs import Arrays, Jobs, stop_if_cancelled
from driftfit.wording import not_among

_REACH = 3.0  # standard errors to each side, in a grid that the user did not choose
_NEAR_THE_END = 0.03  # a miss from which one more secant finds an interval's end
_PRECISION = 0.002  # of a refit, as a share of the drop at an interval's end
_ROUGHEST = 1e-4  # the engine's tolerance in the refits of a small data set
_FIRST_STEP = 1.0
_LONGEST_STEP = 4.0
_MOST_REFITS = 30
_RETRIES = 3
_LEVEL = 0.05  # the change, as a share of the drop, below which a stretch of profile is level
_IN_STEP = 0.5  # how fast a parameter moves along a ridge that it belongs to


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
    peak = max(found, key=lambda end: float(end["highest"]))
    return intervals, peak["at"] if peak["highest"] > fit.loglik + AGREEMENT else None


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


class _Point(NamedTuple):
    distance: float  # from the estimate, in the search's coordinates
    miss: float  # sqrt(drop / the drop at the end) - 1, which is nearly linear in the distance
    x: Floats


def _interval_end(
    like: Likelihood, held: dict[str, str], best: Floats, top: float, side: _Side
) -> Arrays:
    """Walk outwards until the profile has dropped enough, then close in by secants."""
    space = SearchSpace(like, held)
    column, index = space.names.index(side.name), like.names.index(side.name)
    center, axis = space.to_u(best), side.sign * np.eye(len(space.names))[column]
    room = abs(space.to_u(np.full(len(best), side.sign * math.inf)) - center)[column]
    distance = min(max(side.guess / space.slope(center)[column], 1e-6), _FIRST_STEP, room)
    inside, outside, highest = [_Point(0.0, -1.0, best)], None, (top, best)
    last, retries, is_open = inside[0], 0, room <= 0
    threshold = Threshold(top - side.drop, _PRECISION * side.drop, top - 10 * side.drop)
    for _ in range(0 if is_open else _MOST_REFITS):
        pinned = {side.name: space.to_x(center + distance * axis)[index]}
        loglik, x = _refit(like, held, _start(space, inside, distance), pinned, threshold)
        highest = (loglik, x) if loglik > highest[0] else highest
        before, last = last, _Point(distance, math.sqrt(max(top - loglik, 0) / side.drop) - 1, x)
        is_open = (
            distance >= room if last.miss < 0 else _leaves_search(space, inside, distance, column)
        )
        if is_open:
            break
        if last.miss >= 0:
            outside = last
        else:
            inside.append(last)
        if outside and before.miss < 0 and last.miss < -0.3 and retries < _RETRIES:
            # The refit out there began far away, and may have ended on a lesser maximum.
            distance, outside, retries = outside.distance, None, retries + 1
            continue
        low = inside[-1].distance
        high = outside.distance if outside else min(3 * low, low + _LONGEST_STEP, room)
        distance = _next_distance(before, last, low, high, bracketed=outside is not None)
        if abs(last.miss) < _NEAR_THE_END or high - low < 1e-3 * min(high, 1):
            break
    value = space.to_x(center + distance * axis)[index]
    if is_open:  # the search's own limits are not the user's bounds
        value = like.parameters[index].upper if side.sign > 0 else like.parameters[index].lower
    return {"value": np.array(value), "highest": np.array(highest[0]), "at": highest[1]}


def _next_distance(
    before: _Point, last: _Point, low: float, high: float, *, bracketed: bool
) -> float:
    rise, run = last.miss - before.miss, last.distance - before.distance
    root = last.distance - last.miss * run / rise if 0 < rise * run < math.inf else math.nan
    if abs(last.miss) < _NEAR_THE_END:
        return root if low <= root <= high else last.distance
    margin = (high - low) / 10 if bracketed else 0  # secants creep along a plateau
    if low + margin <= root <= high - margin:
        return root
    return (low + high) / 2 if bracketed else high


def _leaves_search(space: SearchSpace, inside: list[_Point], distance: float, column: int) -> bool:
    """Whether a level ridge would take another parameter past a limit of the search by `distance`.

    A fall of the profile out there comes from that limit, and says nothing about the data.
    """
    if len(inside) < 3 or abs((inside[-1].miss + 1) ** 2 - (inside[-2].miss + 1) ** 2) > _LEVEL:
        return False
    path = np.array([space.to_u(point.x) for point in inside[-3:]])
    earlier, slope = np.diff(path, axis=0) / np.diff([[p.distance] for p in inside[-3:]], axis=0)
    on_ridge = (earlier * slope > 0) & (np.minimum(abs(earlier), abs(slope)) > _IN_STEP)
    on_ridge[column] = False
    ahead = path[-1] + (distance - inside[-1].distance) * slope
    return bool(np.any(on_ridge & space.past_limits(ahead)))


def _start(space: SearchSpace, inside: list[_Point], distance: float) -> Floats:
    """The outermost refit so far, carried on along the ridge that led to it."""
    if len(inside) < 2:
        return inside[0].x
    near, far = (space.to_u(point.x) for point in inside[-2:])
    share = (distance - inside[-1].distance) / (inside[-1].distance - inside[-2].distance)
    u = space.nearest_allowed(far + min(share, 2) * (far - near))
    return inside[-1].x if u is None else space.to_x(u)


def _refit(
    like: Likelihood,
    held: dict[str, str],
    start: Floats,
    pinned: dict[str, float],
    threshold: Threshold | None = None,
) -> tuple[float, Floats]:
    x = start.copy()
    x[[like.names.index(name) for name in pinned]] = list(pinned.values())
    result = climb(like, SearchSpace(like, [*held, *pinned], x), x, threshold=threshold)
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
