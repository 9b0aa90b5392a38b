"""One climb up the likelihood of a spectrum, whose curvature is its Fisher information."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.maximum.stand_ins import guide
from driftfit.jobs import Arrays
from driftfit.optimize.climb import MAX_ITERATIONS, Negligible, Summit, maximise
from driftfit.optimize.objective import Derivatives

_SHARE_OF_GAP = 0.02  # to a threshold, which is not worth a step
_SEARCHING_MATTERS = 0.01  # a change in log-likelihood
NO_VALUES = "no values obey all bounds and constraints"

Watch = Callable[[Floats], None]  # is told each x that is the highest so far


class Threshold(NamedTuple):
    """For a climb that is only asked how its top compares with `loglik`."""

    loglik: float
    precision: float  # the gain that matters next to it
    hopeless: float  # below this no exact value is computed, as it can be very slow

    def negligible_gain(self, loglik: float, _: Floats) -> float:
        return max(self.precision, _SHARE_OF_GAP * abs(loglik - self.loglik))


@dataclass(frozen=True)
class Climb:
    """Where one start ended. A failed one has a log-likelihood of -inf."""

    x: Floats
    loglik: float
    converged: bool
    iterations: int
    message: str = ""  # what kept it from converging
    doubt: str = ""  # why the log-likelihood may be inexact

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Climb":
        return cls(arrays["x"], **{k: value.item() for k, value in arrays.items() if k != "x"})


def climb(
    like: Likelihood,
    space: SearchSpace,
    start: Floats,
    *,
    max_iterations: int = MAX_ITERATIONS,
    threshold: Threshold | None = None,
    spent: int = 0,
    watch: Watch | None = None,
) -> Climb:
    """Climb with the engine `searching`, and go on without that if the answer rests on it."""
    u = space.constraints.nearest(space.to_u(start))
    if u is None:
        return Climb(start, -math.inf, False, 0, NO_VALUES)
    negligible, iterations = threshold.negligible_gain if threshold else None, spent
    try:
        for searching in (True, False):
            loglik, u, _, iterations, problem = ascend(
                SpectrumObjective(like, space, searching, watch),
                u,
                negligible,
                max_iterations,
                iterations,
            )
            if searching and threshold and loglik < threshold.hopeless:
                return Climb(space.to_x(u), loglik, False, iterations, "hopeless")
            end = like.native.evaluate(space.to_x(u))
            if problem or abs(end.loglik - loglik) <= _SEARCHING_MATTERS:
                break
    except (LimitError, ModelError) as error:
        return Climb(space.to_x(u), -math.inf, False, iterations, str(error))
    return Climb(space.to_x(u), end.loglik, not problem, iterations, problem, end.doubt)


class SpectrumObjective:
    """When `searching`, the engine smooths rare cells where it would else compute them slowly."""

    def __init__(
        self, like: Likelihood, space: SearchSpace, searching: bool, watch: Watch | None = None
    ) -> None:
        self.constraints = space.constraints
        self.guide = guide(like) if searching else None  # which gives the information
        self._native, self._space, self._searching = like.native, space, searching
        self._watch, self._highest = watch, -math.inf
        self._last: tuple[Floats, Derivatives] | None = None  # a bend often ends where it began

    def value(self, u: Floats) -> float:
        x = self._space.to_x(u)
        loglik = self._native.evaluate(x, "none", self._searching).loglik
        if self._watch and loglik > self._highest:
            self._highest = loglik
            self._watch(x)
        return loglik

    def derivatives(self, u: Floats) -> Derivatives:
        if self._last is None or not np.array_equal(self._last[0], u):
            x, free, slope = self._space.to_x(u), self._space.free, self._space.slope(u)
            if self.guide:
                result = self._native.evaluate(x, "gradient", self._searching)
                information = self.guide.native.evaluate(x, "information", True).information
            else:
                result = self._native.evaluate(x, "information", self._searching)
                information = result.information
            information = information[np.ix_(free, free)] * np.outer(slope, slope)
            self._last = u, Derivatives(result.loglik, result.gradient[free] * slope, information)
        return self._last[1]

    def drop_guide(self) -> None:
        self.guide = self._last = None


def ascend(
    objective: SpectrumObjective,
    u: Floats,
    negligible: Negligible | None,
    max_iterations: int,
    spent: int,
) -> Summit:
    """Maximise. Where the guide has led it to a standstill, go on with the true information."""
    while True:
        summit = maximise(
            objective, u, negligible=negligible, max_iterations=max_iterations, spent=spent
        )
        if not (summit.problem and objective.guide and summit.iterations < max_iterations):
            return summit
        objective.drop_guide()
        u, spent = summit.u, summit.iterations
