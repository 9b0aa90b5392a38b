"""The ends of a profile interval.

The profile of a coordinate is the highest log-likelihood with that coordinate held. An interval
ends where it has fallen from the top by a given drop. If the likelihood is quadratic, then

    miss = sqrt(fall / drop) - 1

is linear in the coordinate, and 0 at the end. So the search walks outwards until the miss is
positive, and closes in by secants on it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.optimize.constraints import Constraints

_NEAR_THE_END = 30  # times the precision: a miss from which one more secant finds the end
_MOST_REFITS = 30
_RETRIES = 3
_AT_THE_BRINK = 0.01  # the distance from a point that cannot be computed
_LEVEL = 0.05  # the change, as a share of the drop, below which a stretch of profile is level
_IN_STEP = 0.5  # how fast a coordinate moves along a ridge that it belongs to


class Point(NamedTuple):
    loglik: float
    u: Floats


class End(NamedTuple):
    position: float  # of the held coordinate; infinite if the interval is open
    outermost: Point  # of the refits within the interval
    highest: Point


class _Refit(NamedTuple):
    distance: float  # from the start, along the held coordinate
    miss: float
    point: Point


@dataclass(frozen=True)
class Profile:
    """Of the coordinate `column`, in an objective whose maximum is `top`.

    A `rugged` objective has jumps, and regions that are out of reach. No refit of it starts from
    an extrapolation, and where refits begin to give -inf, the interval is open.
    """

    column: int
    top: float
    constraints: Constraints
    refit: Callable[[Floats], Point]  # the maximum near u, with u[column] held
    drop: Callable[[Floats], float]  # at an end that lies at u
    precision: float = 1e-3  # of an end, as a share of its distance
    longest_step: float = 4.0
    rugged: bool = False
    past_limits: Callable[[Floats], Flags] | None = None  # limits of the search, not of the model
    ridge: Floats | None = None  # how far each coordinate should move with the held one, at first

    def end(self, start: Point, sign: int, first_step: float) -> End:
        """The end below (`sign` -1) or above (+1) a point of the profile within the interval."""
        origin = start.u[self.column]
        limits = self.constraints.upper if sign > 0 else self.constraints.lower
        room = abs(limits[self.column] - origin)
        distance, highest, retries, is_open = min(first_step, room), start, 0, room <= 0
        last = self._measured(0.0, start)
        inside, outside = [last], None
        for _ in range(0 if is_open else _MOST_REFITS):
            u = self._guess(inside, sign, distance).copy()
            u[self.column] = origin + sign * distance
            before, last = last, self._measured(distance, self.refit(u))
            highest = max(highest, last.point, key=lambda point: point.loglik)
            if last.miss < 0:
                inside.append(last)
                is_open = distance >= room
            else:
                outside, is_open = last, self._leaves_search(inside, distance)
            low = inside[-1].distance
            high = outside.distance if outside else min(3 * low, low + self.longest_step, room)
            failed = outside and outside.miss == math.inf and self.rugged
            if is_open := is_open or bool(failed and high - low < _AT_THE_BRINK):
                break
            if outside and before.miss < 0 and last.miss < -0.3 and retries < _RETRIES:
                # The refit out there began far away, and may have ended on a lesser maximum.
                distance, outside, retries = outside.distance, None, retries + 1
                continue
            is_near = abs(last.miss) < _NEAR_THE_END * self.precision
            distance = _next_distance(before, last, low, high, is_near, outside is not None)
            if is_near or high - low < self.precision * min(high, 1):
                break
        return End(origin + sign * (math.inf if is_open else distance), inside[-1].point, highest)

    def _measured(self, distance: float, point: Point) -> _Refit:
        fall = max(self.top - point.loglik, 0)
        return _Refit(distance, math.sqrt(fall / self.drop(point.u)) - 1, point)

    def _guess(self, inside: list[_Refit], sign: int, distance: float) -> Floats:
        """The outermost refit so far, carried on along the ridge that led to it."""
        far = inside[-1]
        if len(inside) > 1 and not self.rugged:
            near = inside[-2]
            share = min((distance - far.distance) / (far.distance - near.distance), 2)
            step = share * (far.point.u - near.point.u)
        elif self.ridge is not None:
            step = sign * distance * self.ridge
        else:
            return far.point.u
        u = self.constraints.nearest(far.point.u + step)
        return far.point.u if u is None else u

    def _leaves_search(self, inside: list[_Refit], distance: float) -> bool:
        """Whether a level ridge takes another coordinate past a limit of the search by `distance`.

        A fall of the profile out there comes from that limit, and says nothing about the data.
        """
        if self.past_limits is None or len(inside) < 3:
            return False
        distances, misses, points = zip(*inside[-3:], strict=True)
        if abs((misses[2] + 1) ** 2 - (misses[1] + 1) ** 2) > _LEVEL:
            return False
        earlier, slope = (
            np.diff([point.u for point in points], axis=0) / np.diff(distances)[:, None]
        )
        on_ridge = (earlier * slope > 0) & (np.minimum(abs(earlier), abs(slope)) > _IN_STEP)
        on_ridge[self.column] = False
        ahead = points[2].u + (distance - distances[2]) * slope
        return bool(np.any(on_ridge & self.past_limits(ahead)))


def _next_distance(
    before: _Refit, last: _Refit, low: float, high: float, is_near: bool, bracketed: bool
) -> float:
    rise, run = last.miss - before.miss, last.distance - before.distance
    root = last.distance - last.miss * run / rise if 0 < rise * run < math.inf else math.nan
    if is_near:
        return root if low <= root <= high else last.distance
    margin = (high - low) / 10 if bracketed else 0  # secants creep along a plateau
    if low + margin <= root <= high - margin:
        return root
    return (low + high) / 2 if bracketed else high
