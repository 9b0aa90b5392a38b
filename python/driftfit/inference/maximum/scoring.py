"""One climb to a maximum of the likelihood, by Fisher scoring in a trust region."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.space import MARGIN, Halfspaces, SearchSpace
from driftfit.jobs import Arrays, stop_if_cancelled
from driftfit.optimize.step import best_step

if TYPE_CHECKING:
    from driftfit import _sfs

MAX_ITERATIONS = 300
_DONE = 1e-4  # the gain in log-likelihood that is not worth a step
_NEARLY_DONE = 0.02  # the promised gain that may be left when no step delivers it
_SHARE_OF_GAP = 0.02  # to a threshold, which is not worth a step either
_FLOOR_MATTERS = 0.01
_MAX_RADIUS = 3.0
_GOOD_SHARE = 0.6  # of the expected gain, which earns a step a wider radius
_BENDS = 2
_SHORT_STEP = 0.3  # over which the curvature is taken to be constant


class Threshold(NamedTuple):
    """For a climb that is only asked how its top compares with `loglik`."""

    loglik: float
    precision: float  # the gain that matters next to it
    hopeless: float  # below this a value keeps its floor, as an exact one can be very slow

    def negligible_gain(self, loglik: float) -> float:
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
) -> Climb:
    """Search with a floor under rare cells, and go on without it if the answer rests on it."""
    u = space.nearest_allowed(space.to_u(start))
    if u is None:
        return Climb(start, -math.inf, False, 0, "no values obey all bounds and constraints")
    search = _Search(like, space, u, threshold)
    try:
        problem = search.run(max_iterations, searching=True)
        if threshold and search.loglik < threshold.hopeless:
            return Climb(space.to_x(search.u), search.loglik, False, search.iterations, "hopeless")
        end = like.native.evaluate(space.to_x(search.u))
        if not problem and abs(end.loglik - search.loglik) > _FLOOR_MATTERS:
            problem = search.run(max_iterations, searching=False)
            end = like.native.evaluate(space.to_x(search.u))
    except (LimitError, ModelError) as error:
        return Climb(space.to_x(search.u), -math.inf, False, search.iterations, str(error))
    x = space.to_x(search.u)
    return Climb(x, end.loglik, not problem, search.iterations, problem, end.doubt)


class _Search:
    def __init__(
        self, like: Likelihood, space: SearchSpace, u: Floats, threshold: Threshold | None
    ) -> None:
        self._native, self._space, self._threshold = like.native, space, threshold
        self.u = u
        self.iterations = 0

    def run(self, max_iterations: int, *, searching: bool) -> str:
        """Climb, and return what kept it from converging, if anything."""
        self._searching, self._radius = searching, 1.0
        self._last: tuple[Floats, _sfs.Evaluation] | None = None  # a bend often ends where it began
        self.loglik, self._gradient, self._information = self._derivatives(self.u)
        # The information misses the part of the curvature that comes from a model's misfit.
        # Secants estimate that part, and it is used for as long as it predicts the gains better.
        self._misfit = np.zeros_like(self._information)
        self._use_misfit = False
        self._hopped_at = -math.inf
        history = []
        while len(self.u):
            history.append(self.loglik)
            promised = self._promised_gain(self._space.allowed)
            crawling = len(history) > 10 and self.loglik - history[-11] < 10 * _DONE
            done = self._threshold.negligible_gain(self.loglik) if self._threshold else _DONE
            if promised < done or (crawling and promised < _NEARLY_DONE):
                break
            if self.iterations >= max_iterations:
                return f"it was still climbing after {max_iterations} iterations"
            self.iterations += 1
            left = self._advance(promised)
            if left is not None:
                return "" if left < _NEARLY_DONE else "no step improved on it, yet it is no maximum"
        return ""

    def _advance(self, promised: float) -> float | None:
        """Move uphill. If no step does, return the gain that the derivatives still promise."""
        allowed = self._space.allowed
        curvature = self._curvature()
        while self._radius > 1e-8:
            step = self._step(curvature, allowed, self._radius)
            expected = self._gain(step, curvature)
            if expected < _DONE / 1000:
                break
            loglik = self._value(self.u + step)
            walls = self._kinks_crossed(step)
            if loglik <= self.loglik and len(walls.rows):
                allowed = allowed.joined(walls)
                if (promised := self._promised_gain(allowed)) >= _DONE:
                    continue  # slide along the kink
                if self.loglik - self._hopped_at < 10 * _DONE:
                    return promised  # both sides slope up to it
                if self._hop(step, walls):
                    return None
                allowed = self._space.allowed
                promised = self._promised_gain(allowed)
            else:
                tried, loglik = self._bent(step, loglik, expected, allowed)
                if loglik > self.loglik:
                    self._resize(step, (loglik - self.loglik) / expected)
                    if tried is step:
                        tried, loglik = self._extended(step, loglik, allowed)
                    if self._move(tried, loglik):
                        return None
            self._radius = float(np.linalg.norm(step)) / 4
            self._use_misfit, curvature = False, self._information
        return promised

    def _resize(self, step: Floats, delivered: float) -> None:
        length = float(np.linalg.norm(step))
        if delivered < 0.25:
            self._radius = length / 2
        elif delivered > _GOOD_SHARE:
            self._radius = min(max(self._radius, 2 * length), _MAX_RADIUS)

    def _bent(
        self, step: Floats, loglik: float, expected: float, allowed: Halfspaces
    ) -> tuple[Floats, float]:
        """A long, straight step falls off a curved ridge. Short ones from there lead back up."""
        length = float(np.linalg.norm(step))
        if length < 0.75 * self._radius or math.isinf(loglik):
            return step, loglik
        for _ in range(_BENDS):
            if loglik - self.loglik > _GOOD_SHARE * expected:
                break
            u = self.u + step
            try:
                _, gradient, information = self._derivatives(u)
            except (LimitError, ModelError):
                break
            bend = best_step(gradient, information, allowed.rows, allowed.slack(u), length / 4)
            if (other := self._value(u + bend)) <= loglik:
                break
            step, loglik = step + bend, other
        return step, loglik

    def _extended(self, step: Floats, loglik: float, allowed: Halfspaces) -> tuple[Floats, float]:
        """A value costs far less than an iteration, so try the top of the parabola along a step."""
        slope = self._gradient @ step
        bend = max(slope - (loglik - self.loglik), slope / 8)
        approach = -(allowed.rows @ step)
        closing = approach > 1e-12
        room = (allowed.slack(self.u)[closing] / approach[closing]).min(initial=math.inf)
        factor = min(slope / (2 * bend), room, self._radius / np.linalg.norm(step))
        if factor > 1.4 or 0 < factor < 0.7:
            other = self._value(self.u + factor * step)
            if other > loglik:
                return factor * step, other
        return step, loglik

    def _kinks_crossed(self, step: Floats) -> Halfspaces:
        """The pairs of events that a step would swap, as rules that forbid it."""
        kinks = self._space.kinks
        before = kinks.slack(self.u)
        crossed = before * kinks.slack(self.u + step) < 0
        side = np.sign(before[crossed])
        margin = np.minimum(np.abs(before[crossed]), MARGIN)
        return Halfspaces(
            kinks.rows[crossed] * side[:, None], kinks.offsets[crossed] * side + margin
        )

    def _hop(self, step: Floats, walls: Halfspaces) -> bool:
        """Step just across the nearest kink, to read the slope on its other side."""
        share = ((walls.slack(self.u) + 2 * MARGIN) / -(walls.rows @ step)).min()
        hop = min(share, 1) * step
        before, loglik = self.loglik, self._value(self.u + hop)
        if loglik < before - 100 * _DONE or not self._move(hop, loglik):
            return False
        self._hopped_at = max(before, loglik)
        self._misfit[:] = 0
        return True

    def _move(self, step: Floats, loglik: float) -> bool:
        try:
            _, gradient, information = self._derivatives(self.u + step)
        except (LimitError, ModelError):
            return False
        plain = self._gain(step, self._information) - (loglik - self.loglik)
        self._use_misfit = abs(plain - float(step @ self._misfit @ step) / 2) < abs(plain)
        if np.linalg.norm(step) > _SHORT_STEP:
            self._misfit[:] = 0
        else:
            average = (self._information + information) / 2
            missing = self._gradient - gradient - (average + self._misfit) @ step
            weight = average @ step
            if (norm := weight @ step) > 0:  # the smallest symmetric change that fits the secant
                change = np.outer(missing - (missing @ step) / (2 * norm) * weight, weight / norm)
                self._misfit += change + change.T
        self.u, self.loglik = self.u + step, loglik
        self._gradient, self._information = gradient, information
        return True

    def _curvature(self) -> Floats:
        if not self._use_misfit:
            return self._information
        values, vectors = np.linalg.eigh(self._information + self._misfit)
        return np.asarray(vectors * np.abs(values) @ vectors.T)

    def _promised_gain(self, allowed: Halfspaces) -> float:
        return self._gain(self._step(self._information, allowed, 1.0), self._information)

    def _step(self, curvature: Floats, allowed: Halfspaces, radius: float) -> Floats:
        return best_step(self._gradient, curvature, allowed.rows, allowed.slack(self.u), radius)

    def _gain(self, step: Floats, curvature: Floats) -> float:
        return float(self._gradient @ step - step @ curvature @ step / 2)

    def _value(self, u: Floats) -> float:
        stop_if_cancelled()
        try:
            return self._native.evaluate(self._space.to_x(u), "none", self._searching).loglik
        except (LimitError, ModelError):
            return -math.inf

    def _derivatives(self, u: Floats) -> tuple[float, Floats, Floats]:
        stop_if_cancelled()
        if self._last is None or not np.array_equal(self._last[0], u):
            self._last = (
                u,
                self._native.evaluate(self._space.to_x(u), "information", self._searching),
            )
        result = self._last[1]
        free, slope = self._space.free, self._space.slope(u)
        gradient = result.gradient[free] * slope
        information = result.information[np.ix_(free, free)] * np.outer(slope, slope)
        if not (np.isfinite(gradient).all() and np.isfinite(information).all()):
            raise LimitError("the derivatives of the likelihood overflow")
        return result.loglik, gradient, information
