"""One climb to a local maximum, by steps on a quadratic model within a trust region.

With gradient g and curvature B, a step s is expected to gain g's - s'Bs / 2. The climb ends when
no allowed step of length 1 promises a gain that matters. After a step, y = g(before) - g(after)
shows the true curvature along it: a secant.

If the objective has a curvature, such as the Fisher information, this is Fisher scoring. The
information misses the part of the curvature that comes from a model's misfit. Secants estimate
that part, and it is used for as long as it predicts the gains better. If the objective has none,
secants estimate all of B.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import LimitError, ModelError
from driftfit.jobs import stop_if_cancelled
from driftfit.optimize.constraints import MARGIN, Halfspaces
from driftfit.optimize.objective import Derivatives, Objective
from driftfit.optimize.step import Quadratic, best_step

MAX_ITERATIONS = 300
_DONE = 1e-4  # the gain in log-likelihood that is not worth a step
_NEARLY_DONE = 0.02  # the promised gain that may be left when no step delivers it
_MAX_RADIUS = 3.0
_MAX_SECANT_RADIUS = 1.0
_FIRST_SECANT_STEP = 0.2
_GOOD_SHARE = 0.6  # of the expected gain, which earns a step a wider radius
_BENDS = 2
_SHORT_STEP = 0.3  # over which the curvature is taken to be constant

# The gain that is not worth a step, given the log-likelihood and the curvature.
Negligible = Callable[[float, Floats], float]


class Summit(NamedTuple):
    loglik: float
    u: Floats
    curvature: Floats  # the objective's, or what the secants made of it
    iterations: int
    problem: str  # what kept it from converging, if anything


def maximise(
    objective: Objective,
    start: Floats,
    *,
    negligible: Negligible | None = None,
    max_iterations: int = MAX_ITERATIONS,
    spent: int = 0,
    curvature: Floats | None = None,
) -> Summit:
    """Climb from an allowed `start`. Only a failure at `start` itself raises an error.

    `spent` counts the iterations that led to it. `curvature` is a first guess for secants to
    improve, such as that of a summit nearby.
    """
    climber = _Climber(objective, start, spent, curvature)
    problem = climber.run(negligible or (lambda *_: _DONE), max_iterations)
    return Summit(climber.loglik, climber.u, climber.curvature, climber.iterations, problem)


class _Climber:
    def __init__(self, objective: Objective, u: Floats, spent: int, guess: Floats | None) -> None:
        self._objective, self._constraints = objective, objective.constraints
        self.u, self.iterations = u, spent
        self.loglik, self._gradient, own = self._derivatives(u)
        self._by_secants = own is None
        if own is None and guess is None:
            guess = np.eye(len(u)) * np.linalg.norm(self._gradient) / _FIRST_SECANT_STEP
        self.curvature = np.asarray(guess if own is None else own)
        self._misfit, self._use_misfit = np.zeros_like(self.curvature), False
        self._radius, self._hopped_at = 1.0, -math.inf
        self._model: Quadratic | None = None  # the last one, factorised

    def run(self, negligible: Negligible, max_iterations: int) -> str:
        """Climb, and return what kept it from converging, if anything."""
        logliks, allowed = [], self._constraints.allowed
        while len(self.u):
            logliks.append(self.loglik)
            done = negligible(self.loglik, self.curvature)
            curvature = self._with_misfit()
            step = self._step(curvature, allowed, self._radius)
            # The best step of length 1 promises at least as much as this one, cut to that length.
            promised = self._gain(step / max(math.sqrt(step @ step), 1), self.curvature)
            if promised < max(done, _NEARLY_DONE):
                promised = self._promised_gain(allowed)
            crawling = len(logliks) > 10 and self.loglik - logliks[-11] < 10 * _DONE
            if promised < done or (crawling and promised < _NEARLY_DONE):
                break
            if self.iterations >= max_iterations:
                return f"it was still climbing after {max_iterations} iterations"
            self.iterations += 1
            left = self._advance(step, curvature, promised)
            if left is not None:
                return "" if left < _NEARLY_DONE else "no step improved on it, yet it is no maximum"
        return ""

    def _advance(self, first: Floats, curvature: Floats, promised: float) -> float | None:
        """Move uphill. If no step does, return the gain that the derivatives still promise."""
        allowed, ready = self._constraints.allowed, [first]
        while self._radius > 1e-8:
            step = ready.pop() if ready else self._step(curvature, allowed, self._radius)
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
                allowed = self._constraints.allowed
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
            self._use_misfit, curvature = False, self.curvature
        return promised

    def _resize(self, step: Floats, delivered: float) -> None:
        length = float(np.linalg.norm(step))
        if delivered < 0.25:
            self._radius = length / 2
        elif delivered > _GOOD_SHARE:
            widest = _MAX_SECANT_RADIUS if self._by_secants else _MAX_RADIUS
            self._radius = min(max(self._radius, 2 * length), widest)

    def _bent(
        self, step: Floats, loglik: float, expected: float, allowed: Halfspaces
    ) -> tuple[Floats, float]:
        """A long, straight step falls off a curved ridge. Short ones from there lead back up."""
        length = float(np.linalg.norm(step))
        if length < 0.75 * self._radius or math.isinf(loglik) or self._by_secants:
            return step, loglik
        for _ in range(_BENDS):
            if loglik - self.loglik > _GOOD_SHARE * expected:
                break
            u = self.u + step
            try:
                _, gradient, curvature = self._derivatives(u)
            except (LimitError, ModelError):
                break
            assert curvature is not None
            bend = best_step(gradient, curvature, allowed.rows, allowed.slack(u), length / 4)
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
        kinks = self._constraints.kinks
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
            _, gradient, curvature = self._derivatives(self.u + step)
        except (LimitError, ModelError):
            return False
        if curvature is None:
            curvature = _with_secant(self.curvature, step, self._gradient - gradient)
        else:
            self._learn_misfit(step, loglik - self.loglik, self._gradient - gradient, curvature)
        self.u, self.loglik = self.u + step, loglik
        self._gradient, self.curvature = gradient, curvature
        return True

    def _learn_misfit(self, step: Floats, gain: float, secant: Floats, curvature: Floats) -> None:
        plain = self._gain(step, self.curvature) - gain
        self._use_misfit = abs(plain - float(step @ self._misfit @ step) / 2) < abs(plain)
        if np.linalg.norm(step) > _SHORT_STEP:
            self._misfit[:] = 0
            return
        average = (self.curvature + curvature) / 2
        missing, weight = secant - (average + self._misfit) @ step, average @ step
        if (norm := weight @ step) > 0:  # the smallest symmetric change that fits the secant
            change = np.outer(missing - (missing @ step) / (2 * norm) * weight, weight / norm)
            self._misfit += change + change.T

    def _with_misfit(self) -> Floats:
        return _positive(self.curvature + self._misfit) if self._use_misfit else self.curvature

    def _promised_gain(self, allowed: Halfspaces) -> float:
        return self._gain(self._step(self.curvature, allowed, 1.0), self.curvature)

    def _step(self, curvature: Floats, allowed: Halfspaces, radius: float) -> Floats:
        model = self._model
        if not model or model.curvature is not curvature or model.gradient is not self._gradient:
            model = self._model = Quadratic(self._gradient, curvature)
        return model.best_step(allowed.rows, allowed.slack(self.u), radius)

    def _gain(self, step: Floats, curvature: Floats) -> float:
        return float(self._gradient @ step - step @ curvature @ step / 2)

    def _value(self, u: Floats) -> float:
        stop_if_cancelled()
        try:
            return self._objective.value(u)
        except (LimitError, ModelError):
            return -math.inf

    def _derivatives(self, u: Floats) -> Derivatives:
        stop_if_cancelled()
        found = self._objective.derivatives(u)
        if not all(part is None or np.isfinite(part).all() for part in found[1:]):
            raise LimitError("the derivatives of the likelihood overflow")
        return found


def _with_secant(curvature: Floats, step: Floats, secant: Floats) -> Floats:
    """B + r r' / r's, with r = y - B s: the one symmetric change of rank 1 that makes B s = y.

    Where the objective is not concave that has a negative eigenvalue, whose sign is dropped.
    """
    missing = secant - curvature @ step
    if abs(norm := missing @ step) <= 1e-8 * np.linalg.norm(missing) * np.linalg.norm(step):
        return curvature
    return _positive(curvature + np.outer(missing, missing) / norm)


def _positive(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.abs(values) @ vectors.T)
