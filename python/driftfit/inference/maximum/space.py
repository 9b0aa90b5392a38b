"""The coordinates in which a fit searches, where every rule on the parameters is linear.

Sizes and times are logarithms. A rate is log(rate + shift), so that it can reach 0. A proportion
is itself, stretched.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Flags, Floats
from driftfit.data.overlap import fullest
from driftfit.inference.likelihood import Likelihood
from driftfit.model.demography import Quantity
from driftfit.model.ordering import Inequality, rules_of
from driftfit.model.parameters import Parameter
from driftfit.model.watterson import watterson_size
from driftfit.optimize.constraints import MARGIN, Constraints, Halfspaces

_STRETCH = 4.0  # a step of 1 moves a proportion by 0.25
_SHIFT = 0.01  # in migrants a generation, 2Nm
_RANGE = 1e5  # how far a size or time without bounds may stray from the model's own scale
_MOST_MIGRANTS = 1000.0
_ON_BOUND = 1e-5


class SearchSpace:
    """Maps between u, the coordinates of the free parameters, and x, the values of all of them."""

    def __init__(
        self, like: Likelihood, held: Collection[str], values: ArrayLike | None = None
    ) -> None:
        """The parameters in `held` stay at `values`, which are the initial ones by default."""
        demography, initial = like.model.demography, like.vector()
        self.values = np.array(initial if values is None else values, dtype=float)
        self.free = np.array([i for i, name in enumerate(like.names) if name not in held], int)
        self.parameters = [like.parameters[i] for i in self.free]
        self.names = [parameter.name for parameter in self.parameters]
        self.kinds = np.array([parameter.kind for parameter in self.parameters], dtype=str)
        self.typical_size = _typical_size(like)
        self._linear = self.kinds == "proportion"
        self._rate_shift = _SHIFT / (2 * self.typical_size)
        self._shift = np.where(self.kinds == "rate", self._rate_shift, 0.0)
        limits = [self._limits(p, demography.generation_time) for p in self.parameters]
        self.lower, self.upper = np.reshape(limits, (-1, 2)).T
        self._lowest, self._highest = self._coordinates(self.lower), self._coordinates(self.upper)

        rules = rules_of(demography, like.samples, initial)
        chosen = [
            Inequality(*(Quantity.parameter(like.names.index(name)) for name in pair))
            for pair in like.model.constraints
        ]
        self._all = like.parameters
        self._column = {int(index): column for column, index in enumerate(self.free)}
        self._inequalities = [*rules.inequalities, *chosen]
        relations = [self._difference(inequality) for inequality in self._inequalities]
        relations += [self._remainder(rest) for rest in rules.remainders]
        rows, offsets = self._stacked(relations)
        unmoved = np.where(offsets > 0, math.inf, -1.0)  # held values break a rule, or obey it
        self._relations = Halfspaces(rows, np.where(rows.any(axis=1), offsets + MARGIN, unmoved))
        kinks = self._stacked([self._difference(inequality) for inequality in rules.kinks])
        self.constraints = Constraints(self._lowest, self._highest, self._relations, kinks)
        times = [time for inequality in rules.inequalities + rules.kinks for time in inequality]
        self._fixed_times = sorted(
            {t(self.values) for t in times if not any(i in self._column for i, _ in t.terms)}
        )

    def to_u(self, x: ArrayLike) -> Floats:
        return self._coordinates(np.clip(np.asarray(x)[self.free], self.lower, self.upper))

    def to_x(self, u: Floats) -> Floats:
        inside = np.where(self._linear, u / _STRETCH, np.exp(u) - self._shift)
        inside = np.where(u <= self._lowest + 1e-12, self.lower, inside)
        x = self.values.copy()
        x[self.free] = np.where(u >= self._highest - 1e-12, self.upper, inside)
        return x

    def slope(self, u: Floats) -> Floats:
        """dx/du for the free parameters."""
        return np.where(self._linear, 1 / _STRETCH, np.exp(u))

    def scales(self, x: Floats) -> Floats:
        """A large change in each free parameter: a factor of e, one migrant, or everything."""
        return np.where(self._linear, 1.0, x[self.free] + self._shift / _SHIFT)

    def past_limits(self, u: Floats) -> Flags:
        """Which parameters lie past a limit that the search has set, where the user set none."""
        low = (u < self._lowest) & (self.lower != [p.lower for p in self.parameters])
        high = (u > self._highest) & (self.upper != [p.upper for p in self.parameters])
        return np.asarray(low | high)

    def draw(self, center: Floats, spread: float, rng: np.random.Generator) -> Floats:
        """Values up to `spread` times off `center`, with events in the same order."""
        values = center[self.free]
        factors = spread ** rng.uniform(-1, 1, len(values))
        drawn = np.maximum(values, 10 * self._shift) * factors
        shares = np.clip(values[self._linear], 0.01, 0.99)
        odds = shares / (1 - shares) * factors[self._linear]
        drawn[self._linear] = odds / (1 + odds)
        times = self.kinds == "time"
        drawn[times] = _warped(values[times], self._fixed_times, spread, rng)
        x = center.copy()
        x[self.free] = drawn
        return x

    def bounds_reached(self, x: Floats) -> dict[str, str]:
        """The free parameters that sit on a bound or against another number, and on which."""
        u, reached = self.to_u(x), {}
        for row in np.flatnonzero(self._relations.slack(u) < _ON_BOUND):
            for column in np.flatnonzero(self._relations.rows[row]):
                if row >= len(self._inequalities):
                    reached[self.names[column]] = "proportions add up to 1"
                    continue
                larger, smaller = self._inequalities[row]
                other = smaller if self._relations.rows[row, column] > 0 else larger
                label = self._all[other.terms[0][0]].name if other.terms else f"{other.constant:g}"
                reached[self.names[column]] = f"cannot pass {label}"
        for side, gaps in (("lower", u - self._lowest), ("upper", self._highest - u)):
            for i in np.flatnonzero(gaps < _ON_BOUND):
                is_own = getattr(self, side)[i] == getattr(self.parameters[i], side)
                reached[self.names[i]] = f"{side} {'bound' if is_own else 'limit of the search'}"
        return {name: reached[name] for name in self.names if name in reached}

    def _coordinates(self, values: Floats) -> Floats:
        logs = np.log(np.where(self._linear, 1.0, values + self._shift))
        return np.where(self._linear, values * _STRETCH, logs)

    def _limits(self, parameter: Parameter, generation_time: float) -> tuple[float, float]:
        lower, upper, initial = parameter.lower, parameter.upper, parameter.initial
        if parameter.kind == "rate" and upper == 1:
            upper = min(1.0, max(_MOST_MIGRANTS / (2 * self.typical_size), 10 * initial))
        elif not parameter.reaches_zero:
            scale = self.typical_size * (generation_time if parameter.kind == "time" else 1)
            lower = lower or min(scale / _RANGE, initial / 100)
            upper = upper if upper < math.inf else max(scale * _RANGE, initial * 100)
        return lower, upper

    def _difference(self, inequality: Inequality) -> tuple[Floats, float]:
        """The inequality as row @ u >= offset."""
        row, offset = np.zeros(len(self.free)), 0.0
        for sign, number in ((1, inequality.larger), (-1, inequality.smaller)):
            index = number.terms[0][0] if number.terms else -1
            kind = self._all[index].kind if number.terms else "time"
            if index in self._column:
                row[self._column[index]] += sign
            elif kind == "proportion":
                offset -= sign * number(self.values) * _STRETCH
            else:
                offset -= sign * math.log(number(self.values) + (kind == "rate") * self._rate_shift)
        return row, offset

    def _remainder(self, rest: Quantity) -> tuple[Floats, float]:
        row, constant = np.zeros(len(self.free)), rest.constant
        for index, weight in rest.terms:
            if index in self._column:
                row[self._column[index]] = weight
            else:
                constant += weight * self.values[index]
        return row, -constant * _STRETCH

    def _stacked(self, relations: Sequence[tuple[Floats, float]]) -> Halfspaces:
        rows = np.array([row for row, _ in relations]).reshape(len(relations), len(self.free))
        return Halfspaces(rows, np.array([offset for _, offset in relations]))


def _typical_size(like: Likelihood) -> float:
    """From the data if it can tell, as the model's sizes may be poor guesses."""
    if (mutations := like.mutations_per_generation) is not None:
        return watterson_size(*fullest(like.data, like.observations), mutations)
    demes, initial = like.model.demography.demes.values(), like.vector()
    return float(np.median([epoch.start_size(initial) for deme in demes for epoch in deme.epochs]))


def _warped(
    times: Floats, fixed: Sequence[float], spread: float, rng: np.random.Generator
) -> Floats:
    """Stretch each gap between events at random, but leave the `fixed` times where they are."""
    knots = np.unique([0.0, *times, *fixed])
    gaps = np.diff(knots) * spread ** rng.uniform(-1, 1, len(knots) - 1)
    stretched = np.append(0.0, np.cumsum(gaps))
    anchors = np.array([0.0, *fixed])
    moved = np.interp(anchors, knots, stretched)
    drawn = np.interp(times, knots, stretched)
    return np.asarray(np.interp(drawn, moved, anchors) + np.maximum(drawn - moved[-1], 0))
