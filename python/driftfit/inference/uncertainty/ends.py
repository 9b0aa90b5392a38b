"""The ends of intervals, from profiles that share the points they find.

A profile follows one ridge. But every start, and every refit of any profile, is a point whose
likelihood is known. If one within the threshold lies past an end, that end's profile goes on from
it. So a ridge that one search found widens all the intervals that it should.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.maximum.objective import Threshold
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.inference.uncertainty.profiles import refit
from driftfit.inference.uncertainty.wald import Side, WaldCheck, sides_of, wald_end
from driftfit.jobs import Arrays, Jobs
from driftfit.optimize.profile import Point, Profile

_PRECISION = 0.002  # of a refit, as a share of the drop at an interval's end
_ROUGHEST = 1e-4  # the engine's tolerance in the refits of a small data set
_FIRST_STEP = 1.0
_FAR = math.log(100)  # from the estimate: along a ridge that has no end
_ROUNDS = 5
_SLIGHT = 0.03  # of an end's distance: a point no further past it just moves it


class Ends(NamedTuple):
    intervals: dict[str, tuple[float, float]]
    profiled: set[str]
    higher: Floats | None  # a point clearly above the fit's maximum, if one was met


class _Search(NamedTuple):
    side: Side
    loglik: float  # of the point that it starts from
    x: Floats
    ridge: Floats | None


def interval_ends(fit: FitResult, curvature: Curvature, jobs: Jobs, *, profile_all: bool) -> Ends:
    """An end is Wald's if that passes its check, and no point is found past it."""
    sides, check = sides_of(curvature, fit.level), WaldCheck(fit, curvature)
    doubted = {side for side in sides if profile_all or not check.holds(side)}
    ends, profiled = {side: wald_end(fit, side) for side in sides}, set(doubted)
    logliks = np.array([start.loglik for start in fit.starts])
    points = np.array([start.x for start in fit.starts])

    def outermost(side: Side) -> _Search:
        within = np.flatnonzero(logliks > fit.loglik - side.drop)
        row = within[np.argmax(side.sign * points[within, fit.space.free[side.column]])]
        near = np.allclose(points[row], fit.x, rtol=0.05, atol=0)
        ridge = check.ridge(side.column) if near else None
        return _Search(side, float(logliks[row]), points[row], ridge)

    def is_past(search: _Search) -> bool:
        side = search.side
        best, end, seen = (
            fit.space.to_u(np.full(len(fit.x), value))[side.column]
            for value in (fit.x[index(side)], ends[side], search.x[index(side)])
        )
        return bool(side.sign * (seen - end) > _SLIGHT * abs(end - best) + 1e-9)

    def index(side: Side) -> int:
        return int(fit.space.free[side.column])

    for number in range(_ROUNDS):
        searches = [
            search
            for search in map(outermost, sides)
            if is_past(search) or (number == 0 and search.side in doubted)
        ]
        for search, found in zip(searches, _run(fit, searches, jobs), strict=True):
            ends[search.side] = float(found["end"])
            logliks = np.append(logliks, found["logliks"])
            points = np.vstack([points, found["points"]])
        profiled |= {search.side for search in searches}
        if not searches or logliks.max() > fit.loglik + AGREEMENT:
            break
    for side in sides:
        seen = float(outermost(side).x[index(side)])
        ends[side] = max(ends[side], seen) if side.sign > 0 else min(ends[side], seen)
    higher = points[logliks.argmax()] if logliks.max() > fit.loglik + AGREEMENT else None
    pairs = zip(curvature.names, sides[::2], sides[1::2], strict=True)
    intervals = {name: (ends[low], ends[high]) for name, low, high in pairs}
    return Ends(intervals, {curvature.names[side.column] for side in profiled}, higher)


def _run(fit: FitResult, searches: Sequence[_Search], jobs: Jobs) -> list[Arrays]:
    if not searches:
        return []
    like = fit.likelihood.variant(
        threads=jobs.threads_per_piece(len(searches)), tolerance=_refit_tolerance(fit.likelihood)
    )
    return jobs.run(
        partial(_profile_end, like, fit.held, fit.x, fit.loglik),
        searches,
        name="profiles",
        identity=[like.identity(), fit.held, fit.x, fit.loglik, searches],
    )


def _refit_tolerance(like: Likelihood) -> float | None:
    """An error in the spectrum moves the log-likelihood in proportion to the number of SNPs."""
    rough = min(_ROUGHEST, 0.5 / float(like.observations.counts.sum()))
    return rough if like.options.tolerance is None and rough > _ROUGHEST / 10 else None


def _profile_end(
    like: Likelihood, held: dict[str, str], best: Floats, top: float, search: _Search
) -> Arrays:
    """The end, and the points that were refitted on the way."""
    space, (column, sign, distance, drop) = SearchSpace(like, held), search.side
    parameter = space.parameters[column]
    start, seen = Point(search.loglik, space.to_u(search.x)), []
    threshold = Threshold(top - drop, _PRECISION * drop, top - 10 * drop)

    def refit_at(u: Floats) -> Point:
        seen.append(found := refit(like, [*held, parameter.name], space.to_x(u), threshold))
        return Point(found.loglik, space.to_u(found.x))

    profile = Profile(
        column,
        top,
        space.constraints,
        refit_at,
        lambda _: drop,
        past_limits=space.past_limits,
        ridge=search.ridge,
    )
    left = max(1 - math.sqrt(max(top - search.loglik, 0) / drop), 0.1)  # of the way to the end
    first_step = min(max(left * distance / space.slope(start.u)[column], 1e-6), _FIRST_STEP)
    position, outermost, _ = profile.end(start, sign, first_step)
    # The search's own limits are not the user's bounds, and say nothing about the data.
    at_limit = space.past_limits(outermost.u - 1e-6) | space.past_limits(outermost.u + 1e-6)
    far = abs(position - space.to_u(best)[column]) > _FAR
    if math.isinf(position) or (far and at_limit.any() and not parameter.reaches_zero):
        end = parameter.upper if sign > 0 else parameter.lower
    else:
        end = space.to_x(np.full(len(start.u), position))[space.free[column]]
    return {
        "end": np.array(end),
        "logliks": np.array([found.loglik for found in seen]),
        "points": np.reshape([found.x for found in seen], (-1, len(search.x))),
    }
