"""The global maximum of one locus's likelihood, and its profiles."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import DriftfitError, LimitError, ModelError
from driftfit.selection.locus.space import Axis
from driftfit.selection.model.likelihood import Likelihood

_REACH = 1.0  # of one round of climbing; far from the data, a likelihood is slow to compute
_FIRST_STEP = 0.2
_DEPTH = 25  # below the end of any interval
_FEW_SEGMENTS = 8
_STARTS = 4
_SURVEYED = {"Ne": [1e2, 1e3, 1e4], "h": [0.0, 0.5, 1.0]}
_LINGERING = 100  # s x the time before the oldest sample: many times the length of a sweep
_PATIENCE = 1.5e6  # time steps x the square root of gamma, at about 4 microseconds each
LEVEL = 5e-3  # log-likelihoods this close count as equal


class Point(NamedTuple):
    loglik: float
    u: Floats
    gradient: Floats


def _out_of_reach(u: Floats) -> Point:
    return Point(-math.inf, u, np.zeros(len(u)))


class Search:
    """`rough` is the same likelihood at a loose tolerance, for choosing where to start.

    An allele that lingers for ages under strong selection is slow to follow, and only data that
    say little lead there. Once such points have had their share of work, they are `skipped`.
    """

    def __init__(
        self, like: Likelihood, rough: Likelihood, axes: list[Axis], fixed: Mapping[str, Any]
    ) -> None:
        self.axes = axes
        self.skipped = 0
        self._patience = _PATIENCE
        self._like, self._rough, self._fixed = like, rough, dict(fixed)
        self._names = [axis.name for axis in axes]
        self._limits = np.array([axis.limits for axis in axes]).reshape(-1, 2)
        self._floor = -math.inf  # far below the best value so far
        self._failure: DriftfitError | None = None
        # The likelihood jumps wherever the age passes a sample, so it is smooth only in segments.
        self._age = self._names.index("age") if "age" in self._names else None
        self._edges = np.empty(0)
        if self._age is not None:
            axis = axes[self._age]
            times = [row[0] for rows in like.samples.values() for row in rows if row[1]]
            self._edges = np.unique([axis.position(t) for t in (axis.low, axis.high, *times)])

    def values(self, u: Floats) -> dict[str, Any]:
        return self._fixed | {
            a.name: a.value(x) for a, x in zip(self.axes, u.tolist(), strict=True)
        }

    def evaluate(self, u: Floats) -> Point:
        values = self.values(u)
        if not self._affords(values):
            return _out_of_reach(u)
        try:
            loglik, gradient = self._like.value_and_grad(floor=self._floor, **values)
        except (LimitError, ModelError) as error:  # such as negative rates on a paper's grid
            self._failure = error
            return _out_of_reach(u)
        slopes = [gradient[a.name] * a.slope(x) for a, x in zip(self.axes, u, strict=True)]
        return Point(loglik, u.copy(), np.array(slopes))

    def maxima(self) -> list[Point]:
        """Local maxima, best first, from the most promising points of a coarse survey."""
        survey = sorted(self._survey(), key=lambda point: -point[0])
        if survey[0][0] == -math.inf:
            raise self._failure or ModelError("a sample older than the allele holds a copy of it")
        starts = survey[:_STARTS]
        for index in range(len(self.axes)):  # and the best for each value of each other parameter
            if self._names[index] not in self._like.s_names:
                starts += {point[1][index]: point for point in reversed(survey)}.values()
        distinct = {tuple(u): u for loglik, u in starts if loglik > survey[0][0] - 4}
        return sorted(map(self.climb, distinct.values()), key=lambda point: -point.loglik)

    def climb(self, u: Floats, held: int | None = None) -> Point:
        """The maximum near `u`, with the parameter of index `held` fixed."""
        box = self._limits.copy()
        if held is not None:
            box[held] = u[held]
        if self._age in (None, held):
            return self._climb_within(u, box)
        if len(self._edges) > _FEW_SEGMENTS:  # then the jumps are many and small
            u = self._climb_within(u, box).u
        best, tried = None, set()
        segment = min(
            int(np.searchsorted(self._edges, u[self._age], "right")), len(self._edges) - 1
        )
        while segment not in tried and 0 < segment < len(self._edges):
            tried.add(segment)
            low, high = self._edges[segment - 1 : segment + 1]
            box[self._age] = (low + (1e-9 if segment > 1 else 0), high - 1e-9)
            point = self._climb_within(u, box)
            if best is not None and point.loglik <= best.loglik:
                break
            best, u = point, point.u
            segment += int(u[self._age] > high - 1e-6) - int(u[self._age] < low + 1e-6)
        assert best is not None
        return best

    def profile_end(
        self, start: Point, index: int, side: int, floor: Callable[[Point], float]
    ) -> tuple[Point, Point]:
        """Follow a parameter's profile from `start` until it falls to `floor`, or to its limit.

        Returns that point, and the highest on the way.
        """
        limit = self._limits[index, int(side > 0)]
        inner = top = start
        outer: Point | None = None
        step = 0.25
        for _ in range(60):
            if inner.u[index] == limit:
                break
            u = inner.u.copy()
            if outer is None:
                u[index] = np.clip(u[index] + side * step, *self._limits[index])
                step = min(2 * step, _REACH)
            else:
                near, far = (
                    math.sqrt(max(top.loglik - p.loglik, 0)) - math.sqrt(top.loglik - floor(p))
                    for p in (inner, outer)
                )  # these are linear in u if the profile is quadratic
                share = min(max(near / (near - far), 0.03), 0.97) if math.isfinite(far) else 0.5
                u += share * (outer.u - u)
            skipped = self.skipped
            point = self.climb(u, index)
            if self.skipped > skipped and point.loglik < floor(point):
                point = _out_of_reach(u)  # a climb that was cut short excludes nothing
            top = max(top, point, key=lambda each: each.loglik)
            inner, outer = (point, outer) if point.loglik > floor(point) else (inner, point)
            if abs(point.loglik - floor(point)) < LEVEL / 2:
                return point, top
            gap = math.inf if outer is None else abs(outer.u[index] - inner.u[index])
            if outer is not None and outer.loglik == -math.inf and gap < 0.01:
                outer.u[index] = limit  # out of reach is not excluded, so the interval stays open
                return outer, top
            if gap < 1e-5:
                break
        return inner, top

    def _affords(self, values: Mapping[str, Any]) -> bool:
        s = abs(values[self._like.s_names[0]])
        if self._age is None or s * (values["age"] - self._like.oldest) < _LINGERING:
            return True
        if self._patience <= 0:
            self.skipped += 1
            return False
        gamma = 2 * values.get("Ne", 1e3) * s  # a guess, under a size history
        self._patience -= s * values["age"] * math.sqrt(1 + gamma)
        return True

    def _climb_within(self, u: Floats, box: Floats) -> Point:
        from scipy.optimize import minimize

        best = self.evaluate(np.clip(u, *box.T))
        moving = box[:, 0] < box[:, 1]

        def descend(x: Floats) -> tuple[float, Floats]:
            nonlocal best
            u = best.u.copy()
            u[moving] = x
            point = best if (u == best.u).all() else self.evaluate(u)
            best = max(best, point, key=lambda each: each.loglik)
            # Measured from the start, so that the relative tolerance is an absolute one.
            return min(origin - point.loglik, 1e3) / scale, -point.gradient[moving] / scale

        gain = 1e-7 if moving.all() else 1e-5  # the least worth a step; a profile needs less
        while moving.any() and best.loglik > -math.inf:
            origin, centre = best.loglik, best.u[moving]
            near: Any = np.clip(
                centre[:, None] + [-_REACH, _REACH], box[moving, :1], box[moving, 1:]
            )
            # The method's first step is the gradient itself.
            scale = max(1.0, float(np.linalg.norm(best.gradient[moving])) / _FIRST_STEP)
            options: Any = {"ftol": gain / scale, "gtol": 1e-3 / scale, "maxls": 8, "maxfun": 150}
            minimize(descend, centre, jac=True, method="L-BFGS-B", bounds=near, options=options)
            if np.abs(best.u[moving] - centre).max() < _REACH * 0.999:
                break
        return best

    def _survey(self) -> Iterator[tuple[float, Floats]]:
        """The best s, the same in all periods, for each of a few values of the other parameters."""
        selection = [i for i, name in enumerate(self._names) if name in self._like.s_names]
        for corner in itertools.product(*map(self._first_positions, self.axes)):
            u = np.array(corner)
            best = (self._rough_value(u), u)
            for side in (1, -1) if selection else ():
                last = u
                for distance in itertools.count(0.5, 0.5):
                    trial = u.copy()
                    trial[selection] += side * distance
                    trial = np.clip(trial, *self._limits.T)
                    if (trial == last).all():
                        break
                    loglik, last = self._rough_value(trial), trial
                    if loglik > best[0]:
                        best = (loglik, trial)
                    elif loglik < best[0] - 6:  # never while all have been out of reach
                        break
            yield best

    def _first_positions(self, axis: Axis) -> list[float]:
        if axis.name == "age":
            low, high = axis.limits
            middles = (self._edges[1:] + self._edges[:-1]) / 2
            spread = np.linspace(low, high, 11)[1:-2:2].tolist()
            return sorted({*spread, *(middles[:-1] if len(middles) < _FEW_SEGMENTS else [])})
        values = _SURVEYED.get(axis.name) or [_regression_estimate(self._like)]
        return sorted({axis.position(value) for value in values})

    def _rough_value(self, u: Floats) -> float:
        try:
            loglik = self._rough.value(floor=self._floor, **self.values(u))
        except (LimitError, ModelError) as error:
            self._failure = error
            return -math.inf
        self._floor = max(self._floor, loglik - _DEPTH)
        return loglik


def _regression_estimate(like: Likelihood) -> float:
    """The additive s that the slope of the samples' log-odds suggests."""
    covariance = variance = 0.0
    for rows in like.samples.values():
        ago, n, derived = np.array(rows).T
        copies, others = derived + 0.5, n - derived + 0.5
        weights = copies * others * n / (n + 1) ** 2
        if weights.any():
            time = np.average(ago, weights=weights) - ago
            covariance += weights @ (time * np.log(copies / others))
            variance += weights @ time**2
    return 2 * covariance / variance if variance > 1e-9 else 0.0
