"""The free parameters of a fit, each on a scale where one unit is a large step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from driftfit.errors import InputError
from driftfit.selection.model.likelihood import Likelihood


@dataclass(frozen=True)
class Axis:
    """A value is origin + unit x sinh(u): linear near the origin, logarithmic far from it."""

    name: str
    low: float
    high: float
    origin: float
    unit: float

    def value(self, u: float) -> float:
        if not self.limits[0] < u < self.limits[1]:  # exactly, whatever the rounding
            return self.low if u <= self.limits[0] else self.high
        return min(max(self.origin + self.unit * math.sinh(u), self.low), self.high)

    def slope(self, u: float) -> float:
        return self.unit * math.cosh(u)

    def position(self, value: float) -> float:
        return math.asinh((min(max(value, self.low), self.high) - self.origin) / self.unit)

    @property
    def limits(self) -> tuple[float, float]:
        return self.position(self.low), self.position(self.high)


def youngest_age(like: Likelihood) -> float:
    """The allele is at least as old as its oldest copy."""
    rows = [row for rows in like.samples.values() for row in rows]
    last = max(rows[-1][0] for rows in like.samples.values())
    return max([time for time, _, derived in rows if derived] + [last + 1])


def make_axes(
    like: Likelihood, free: list[str], bounds: Mapping[str, tuple[float, float]]
) -> list[Axis]:
    bounds = {  # a name comes after any pattern, and so overrides it
        name: bounds[key]
        for key in sorted(bounds, key=lambda key: key.lower() in map(str.lower, free))
        for name in [each for each in free if fnmatchcase(each.lower(), key.lower())] or [key]
    }
    unknown = set(bounds) - {*free, *(["s"] if set(free) & set(like.s_names) else [])}
    if unknown:
        raise InputError(f"bounds are given for {', '.join(sorted(unknown))}, which is not fitted")
    span, youngest = max(like.oldest - like.youngest, 1.0), youngest_age(like)
    axes = []
    for name in free:
        if name == "Ne":
            axis = Axis(name, 10, 1e6, 0, 1)
        elif name == "h":
            axis = Axis(name, -1, 2, 0.5, 1)
        elif name == "age":
            axis = Axis(name, youngest, youngest + 20 * max(span, like.oldest), youngest, span / 50)
        else:
            s_max = min(1, 500 / span)
            axis = Axis(name, *bounds.get("s", (-s_max, s_max)), 0, min(3 / span, 0.3))
        low, high = bounds.get(name, (axis.low, axis.high))
        low = max(low, {"age": youngest, "Ne": 1}.get(name, -math.inf))
        if not -math.inf < low < high < math.inf:
            raise InputError(f"{name} is bounded by {low:g} and {high:g}, which leaves no range")
        axes.append(Axis(name, low, high, axis.origin, axis.unit))
    return axes
