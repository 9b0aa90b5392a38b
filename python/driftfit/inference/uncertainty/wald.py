"""Intervals from the curvature at the maximum, and the check of whether each end can be trusted.

Were the likelihood quadratic, with covariance V, the best point with parameter i moved by d would
be x + d V[:, i] / V[i, i]. One gradient g there shows how far it is from that. The others could
still gain g' V g / 2 - (V g)[i]^2 / (2 V[i, i]) by a Newton step, which leaves the profile's fall.
An end is trusted if that gain is small, and the fall is the one that the curvature foretold.
"""

import math
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import LimitError, ModelError
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.results.fit_result import FitResult

_LOOSE = 1.0  # a standard error of one large change: the likelihood is far from quadratic
# How far an end may fall short or overshoot, as shares of its distance. Each moves a tail's 2.5% by
# under 2 points.
_MOST_SHORT, _MOST_OVER = 0.1, 0.25
_MOST_GAIN = 2.0  # as a share of the drop
_DAMPING = 0.25  # added to the information, so that no step runs far along a flat direction
_STEEPEST = 10.0


class Side(NamedTuple):
    """One end of a parameter's interval."""

    column: int  # among the free parameters
    sign: int
    distance: float  # from the estimate, if the likelihood is quadratic
    drop: float  # in log-likelihood, at the end


def sides_of(curvature: Curvature, level: float) -> list[Side]:
    """The drop is the chi-squared threshold, scaled for linkage."""
    quantile = curvature.quantile(level)
    return [
        Side(column, sign, quantile * error, quantile**2 * curvature.inflation(name) / 2)
        for column, (name, error) in enumerate(curvature.standard_errors().items())
        for sign in (-1, 1)
    ]


def wald_end(fit: FitResult, side: Side) -> float:
    """Symmetric in the logarithm for a size or time."""
    parameter = fit.space.parameters[side.column]
    value, change = fit.params[parameter.name], side.sign * side.distance
    end = value + change if parameter.reaches_zero else _scaled(value, change)
    return min(max(end, parameter.lower), parameter.upper)


class WaldCheck:
    def __init__(self, fit: FitResult, curvature: Curvature) -> None:
        self._fit, self._curvature = fit, curvature
        self._errors = np.array([*curvature.standard_errors().values()]) / curvature.scales
        self._linear = np.array([p.reaches_zero for p in fit.space.parameters])
        self._inner = ~np.isin(curvature.names, [*fit.on_bound])
        inner = np.ix_(self._inner, self._inner)
        self._covariance = np.zeros_like(curvature.information)
        damped = curvature.information + _DAMPING * np.eye(len(self._inner))
        self._covariance[inner] = np.linalg.inv(damped[inner])

    def ridge(self, column: int) -> Floats:
        """How the coordinates of the search move with one of them, near the maximum."""
        space, own = self._fit.space, self._covariance[column, column]
        if not own:
            return np.asarray(np.eye(len(self._inner))[column])
        slope = space.slope(space.to_u(self._fit.x))
        moves = self._covariance[:, column] * self._curvature.scales / slope
        return np.asarray(np.clip(moves / moves[column], -_STEEPEST, _STEEPEST))

    def holds(self, side: Side) -> bool:
        fit, space, i = self._fit, self._fit.space, side.column
        if not self._inner[i] or self._errors[i] > _LOOSE:
            return False
        best, scales, covariance = fit.x[space.free], self._curvature.scales, self._covariance
        end = wald_end(fit, side)
        moved = end - best[i] if self._linear[i] else best[i] * math.log(end / best[i])
        changes = scales * covariance[:, i] / covariance[i, i] * moved / scales[i]
        x = fit.x
        x[space.free] = [
            value + change if linear else _scaled(value, change)
            for value, change, linear in zip(best, changes, self._linear, strict=True)
        ]
        u = space.constraints.nearest(space.to_u(x))
        if u is None:
            return False
        x = space.to_x(u)
        try:
            there = fit.likelihood.native.evaluate(x, "gradient", True)
        except (LimitError, ModelError):
            return False
        gradient = there.gradient[space.free] * np.where(self._linear, scales, x[space.free])
        step = covariance @ gradient
        gain = (gradient @ step - step[i] ** 2 / covariance[i, i]) / 2
        miss = math.sqrt(max(fit.loglik - there.loglik - gain, 0) / side.drop) - 1
        on_bound = abs(moved) < side.distance * (1 - 1e-9)  # then the fall may well be less
        close = miss < _MOST_OVER and (on_bound or miss > -_MOST_SHORT)
        return bool(close and gain < _MOST_GAIN * side.drop)


def _scaled(value: float, change: float) -> float:
    return value * math.exp(min(max(change / value, -100), 100))
