"""The global maximum of one locus's likelihood, and its profiles."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import DriftfitError, LimitError, ModelError
from driftfit.optimize.climb import maximise
from driftfit.optimize.constraints import Constraints
from driftfit.optimize.objective import Derivatives
from driftfit.optimize.profile import End, Point, Profile
from driftfit.selection.locus.space import Axis
from driftfit.selection.model.likelihood import Likelihood

# The gains that are not worth a step: from each start, from the best of them, and in a profile.
_ROUGHLY, _CLOSELY, _IN_PROFILE = 1e-4, 1e-7, 1e-5
_FIRST_STEP, _LONGEST_STEP = 0.25, 1.0  # of a profile; far from the data, values are slow
_PRECISION = 1e-4  # of an interval's end
_CLEARLY_INSIDE = 0.02  # in log-likelihood
_DEPTH = 25  # below the end of any interval
_FEW_SEGMENTS = 8
_STARTS = 4
_SURVEYED = {"Ne": [1e2, 1e3, 1e4], "h": [0.0, 0.5, 1.0]}
_LINGERING = 100  # s x the time before the oldest sample: many times the length of a sweep
_PATIENCE = 1.5e6  # time steps x the square root of gamma, at about 4 microseconds each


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
        self._curvatures: dict[tuple[bool, ...], Floats] = {}  # of the last refit, by its free axes
        self._surveyed: list[tuple[float, Floats]] = []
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

    def maxima(self) -> list[Point]:
        """Local maxima, best first, from the most promising points of a coarse survey."""
        self._surveyed = survey = sorted(self._survey(), key=lambda point: -point[0])
        if survey[0][0] == -math.inf:
            raise self._failure or ModelError("a sample older than the allele holds a copy of it")
        starts = survey[:_STARTS]
        for index in range(len(self.axes)):  # and the best for each value of each other parameter
            if self._names[index] not in self._like.s_names:
                starts += {point[1][index]: point for point in reversed(survey)}.values()
        distinct = {tuple(u): u for loglik, u in starts if loglik > survey[0][0] - 4}
        found = [self.climb(u, gain=_ROUGHLY) for u in distinct.values()]
        best, *others = sorted(found, key=lambda point: -point.loglik)
        return [self.climb(best.u), *others]

    def climb(self, u: Floats, held: int | None = None, gain: float = _CLOSELY) -> Point:
        """The maximum near `u`, with the parameter of index `held` fixed."""
        u, box = np.clip(u, *self._limits.T), self._limits.copy()
        if held is not None:
            box[held] = u[held]
        if self._age in (None, held):
            return self._climb_within(u, box, gain)
        if len(self._edges) > _FEW_SEGMENTS:  # then the jumps are many and small
            u = self._climb_within(u, box, gain).u
        best, tried = None, set()
        segment = int(np.searchsorted(self._edges[:-1], u[self._age], "right"))
        while segment not in tried and 0 < segment < len(self._edges):
            tried.add(segment)
            low, high = self._edges[segment - 1 : segment + 1]
            box[self._age] = (low + (1e-9 if segment > 1 else 0), high - 1e-9)
            point = self._climb_within(u, box, gain)
            if best is not None and point.loglik <= best.loglik:
                break
            best, u = point, point.u
            segment += int(u[self._age] > high - 1e-6) - int(u[self._age] < low + 1e-6)
        assert best is not None
        return best

    def profile(self, index: int, top: float, drop: Callable[[Floats], float]) -> Profile:
        def refit(u: Floats) -> Point:
            skipped = self.skipped
            point = self.climb(u, index, _IN_PROFILE)
            cut_short = self.skipped > skipped and point.loglik < top - drop(point.u)
            return Point(-math.inf, u) if cut_short else point  # which excludes nothing

        limits = Constraints(*self._limits.T)
        return Profile(index, top, limits, refit, drop, _PRECISION, _LONGEST_STEP, rugged=True)

    def profile_end(self, profile: Profile, start: Point, side: int) -> End:
        """An end must also hold against a refit from the survey.

        Drift can stand in for selection, and dominance for age, so a profile may have a second
        ridge that the walk along the first never meets.
        """
        end = profile.end(start, side, _FIRST_STEP)
        if math.isinf(end.position) or (len(self.axes) < 3 and "Ne" not in self._names):
            return end
        held = np.arange(len(self.axes)) == profile.column
        starts = {tuple(np.where(held, end.position, u)) for _, u in self._surveyed}
        self._curvatures.clear()
        other = profile.refit(max(map(np.array, starts), key=self._rough_value))
        if other.loglik < profile.top - profile.drop(other.u) + _CLEARLY_INSIDE:
            return end
        further = self.profile_end(profile, other, side)
        return further._replace(highest=max(end.highest, further.highest, key=lambda p: p.loglik))

    def _evaluate(self, u: Floats, with_gradient: bool) -> Derivatives:
        values = self.values(u)
        self._spend_patience(values)
        if not with_gradient:
            return Derivatives(self._like.value(floor=self._floor, **values), np.zeros(len(u)))
        loglik, gradient = self._like.value_and_grad(floor=self._floor, **values)
        slopes = [gradient[a.name] * a.slope(x) for a, x in zip(self.axes, u, strict=True)]
        return Derivatives(loglik, np.array(slopes))

    def _spend_patience(self, values: Mapping[str, Any]) -> None:
        s = abs(values[self._like.s_names[0]])
        if self._age is None or s * (values["age"] - self._like.oldest) < _LINGERING:
            return
        if self._patience <= 0:
            self.skipped += 1
            raise LimitError("the allele lingers for too long")
        gamma = 2 * values.get("Ne", 1e3) * s  # a guess, under a size history
        self._patience -= s * values["age"] * math.sqrt(1 + gamma)

    def _climb_within(self, u: Floats, box: Floats, gain: float) -> Point:
        objective = _InBox(self._evaluate, u, box)
        start, free = objective.start[objective.free], tuple(objective.free)
        guess = None if all(free) else self._curvatures.get(free)
        try:
            summit = maximise(objective, start, negligible=lambda *_: gain, curvature=guess)
        except (LimitError, ModelError):  # such as negative rates on a paper's grid
            return Point(-math.inf, objective.start)
        self._curvatures[free] = summit.curvature
        return Point(summit.loglik, objective.whole(summit.u))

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


class _InBox:
    """The objective over those coordinates that a box leaves room to move."""

    def __init__(self, evaluate: Callable[..., Derivatives], u: Floats, box: Floats) -> None:
        self.start, self.free = np.clip(u, *box.T), box[:, 0] < box[:, 1]
        self.constraints = Constraints(*box[self.free].T)
        self._evaluate = cache(lambda key: evaluate(self.whole(np.array(key)), bool(key)))

    def whole(self, u: Floats) -> Floats:
        whole = self.start.copy()
        whole[self.free] = u
        return whole

    def value(self, u: Floats) -> float:
        """With its gradient, since most steps that are tried are taken."""
        return self.derivatives(u).loglik

    def derivatives(self, u: Floats) -> Derivatives:
        loglik, gradient, _ = self._evaluate(tuple(u))
        return Derivatives(loglik, gradient[self.free])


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
