"""Starts that climb side by side, in heats of a few iterations, so that the lost can be given up.

A dear likelihood adds a stage at each end: the starts first climb projections of the data, then
race on a rough likelihood, and only the winner is polished on the exact one.

Every decision is taken between heats, from all of their results. So none depends on which piece
finished first, or where.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum import stand_ins
from driftfit.inference.maximum.objective import (
    NO_VALUES,
    Climb,
    SpectrumObjective,
    Watch,
    ascend,
    climb,
)
from driftfit.inference.maximum.space import SearchSpace
from driftfit.jobs import Arrays, Jobs
from driftfit.optimize.climb import Negligible

GIVEN_UP = "it was given up, as other starts were ahead"
STOPPED = "it was stopped"

_SCOUTING = 8  # iterations on a projection, at most
_SCOUTING_GAIN = 0.3  # worth a step there; a smaller one would chase flat parameters to extremes
_FIRST_HEAT = 3  # iterations; each later heat is half as long again
_FIRST_CHEAP_HEAT = 50
_FINALISTS = 2
_RACING_GAIN = 0.005  # worth a step on the rough likelihood
_SHARE_OF_GAP = 0.05  # to the leader, which is not worth a step
_IN_REACH = 2.0  # behind the leader, within which no start is given up
_HOPE = 2.0  # what a start may yet gain, over its gain in the last heat
_NEAR = 0.2  # in every coordinate, for two starts that have met
_LEVEL = 2.0  # and in log-likelihood
_ROUGHNESS = 0.05  # the error of the rough log-likelihood at which its summit is in doubt


class Race:
    """Each `run` adds starts to the field."""

    def __init__(
        self, like: Likelihood, space: SearchSpace, jobs: Jobs, max_iterations: int
    ) -> None:
        self._like, self._space, self._jobs = like, space, jobs
        self._max_iterations = max_iterations
        self._is_dear = bool(space.names) and stand_ins.is_dear(like)
        self._field: list[Climb] = []
        self._follows: dict[int, int] = {}  # a start that met another shares its fate
        self._courses: dict[int, _Course] = {}  # by the threads of a piece
        self._settled = 0  # the starts of the runs that have finished
        self._latest: dict[int, Floats] = {}  # within a heat, of the pieces in this process

    def run(self, points: Sequence[Floats]) -> tuple[Climb, ...]:
        """Where all starts ended, the earlier ones too."""
        entered = list(range(len(self._field), len(self._field) + len(points)))
        self._field += [Climb(x, -math.inf, False, 0) for x in points]
        if self._is_dear:
            # The model's own values stay clear of the projection, and of any bias in it.
            self._stage("scouting", _Course.scout, [i for i in entered if i])
        self._heats(self._seeded(entered) if self._is_dear and self._settled else entered)
        if self._is_dear:
            self._finish([i for i in entered if i not in self._follows])
        self._settled = len(self._field)
        return tuple(self._field[self._leader_of(i)] for i in range(self._settled))

    def so_far(self) -> tuple[Climb, ...]:
        """Where the starts that had set off were, when a `run` was cut short."""
        course, latest = self._course(1), dict(self._latest)
        field = self._field or [Climb(self._space.values, -math.inf, False, 0)]
        found = [field[self._leader_of(i)] for i in range(self._settled)]
        for i, start in enumerate(field[self._settled :], self._settled):
            if start.converged and not self._is_dear:
                found.append(start)
            elif i not in self._follows and (i == 0 or i in latest or math.isfinite(start.loglik)):
                found.append(course.stopped(start, latest.get(i)))
        best = max(range(len(found)), key=lambda i: found[i].loglik)
        found[best] = course.measured(course.exact, found[best], searching=False)
        return tuple(found)

    def _seeded(self, entered: list[int]) -> list[int]:
        """Latecomers have a summit to beat, so only the higher half of them go on from scouting."""
        ranked = sorted(entered, key=lambda i: -self._field[i].loglik)
        places = max(len(ranked) // 2, _FINALISTS)
        for i in ranked[places:]:
            if math.isfinite(self._field[i].loglik):
                self._field[i] = replace(self._field[i], message=GIVEN_UP)
        return ranked[:places]

    def _heats(self, running: list[int]) -> None:
        field, length = self._field, _FIRST_HEAT if self._is_dear else _FIRST_CHEAP_HEAT
        places = len(running)
        while running := self._apart(running):
            if len(field) == 1:
                length = self._max_iterations
            before = list(field)
            if self._is_dear:
                self._stage("starts", _Course.stride, running, length, self._top)
                places = max(places // 2, _FINALISTS)
            else:
                self._stage("starts", _Course.climb, running, length)
            running = self._qualified(running, before, length, places)
            length += length // 2

    def _qualified(
        self, ran: list[int], before: list[Climb], length: int, places: int
    ) -> list[int]:
        """The highest of those that used up their heat, and at its pace could yet catch up."""
        field, running = self._field, list[int]()
        for i in sorted(ran, key=lambda i: -field[i].loglik):
            now, then = field[i], before[i]
            used_up = then.iterations + length <= now.iterations < self._max_iterations
            if now.converged or now.message == GIVEN_UP or not used_up or math.isinf(now.loglik):
                continue
            hope = now.loglik + _HOPE * (now.loglik - then.loglik)
            if hope > self._top - _IN_REACH and len(running) < places:
                running.append(i)
            else:
                field[i] = replace(now, message=GIVEN_UP)
        return running

    @property
    def _top(self) -> float:
        return max(start.loglik for start in self._field)

    def _apart(self, running: list[int]) -> list[int]:
        """Without those that have met a higher start, which is running too or has converged."""
        field = self._field
        ahead: list[int] = []
        for i in sorted(range(len(field)), key=lambda i: -field[i].loglik):
            if i in running:
                met = next((j for j in ahead if self._have_met(field[i], field[j])), None)
                if met is not None:
                    self._follows[i] = met
            if i not in self._follows and (i in running or field[i].converged):
                ahead.append(i)
        return [i for i in running if i not in self._follows]

    def _have_met(self, lower: Climb, higher: Climb) -> bool:
        if not higher.loglik - lower.loglik < _LEVEL:
            return False
        one, other = self._space.to_u(lower.x), self._space.to_u(higher.x)
        kinks = self._space.constraints.kinks
        same_order = np.all(kinks.slack(one) * kinks.slack(other) >= 0)
        return bool(same_order and np.abs(one - other).max() < _NEAR)

    def _finish(self, entered: list[int]) -> None:
        """Give each end its exact log-likelihood, and polish the best until that is a summit."""
        field = self._field
        waiting = [i for i in entered if math.isfinite(field[i].loglik)]
        self._stage("ends", _Course.settle, waiting, self._top)
        while (best := max(range(len(field)), key=self._standing)) in waiting:
            self._stage("polish", _Course.climb, [best], self._max_iterations)
            waiting.remove(best)

    def _standing(self, i: int) -> float:
        return -math.inf if i in self._follows else self._field[i].loglik

    def _leader_of(self, i: int) -> int:
        while i in self._follows:
            i = self._follows[i]
        return i

    def _stage(
        self, name: str, task: Callable[..., Climb], chosen: list[int], *settings: float
    ) -> None:
        if not chosen:
            return
        course = self._course(len(chosen))
        if task is _Course.scout:
            course = replace(course, projections=stand_ins.projections(course.rough))
        starts = [self._field[i] for i in chosen]
        inputs = self._space.names, [vars(start) for start in starts], self._max_iterations
        found = self._jobs.run(
            partial(_piece, task, course, settings, self._latest),
            list(zip(chosen, starts, strict=True)),
            name=name,
            identity=[self._like.identity(), inputs, settings],
        )
        for i, arrays in zip(chosen, found, strict=True):
            self._field[i] = Climb.from_arrays(arrays)

    def _course(self, pieces: int) -> "_Course":
        threads = self._jobs.threads_per_piece(pieces)
        if threads not in self._courses:
            exact = self._like.variant(threads=threads)
            rough = stand_ins.rough(exact) if self._is_dear else exact
            self._courses[threads] = _Course(exact, rough, (), self._space, self._max_iterations)
        return self._courses[threads]


@dataclass(frozen=True)
class _Course:
    """What a start can be asked to do, wherever it runs."""

    exact: Likelihood
    rough: Likelihood
    projections: Sequence[Likelihood]
    space: SearchSpace
    max_iterations: int
    watch: Watch | None = None

    def scout(self, start: Climb) -> Climb:
        """Climb the projections. The log-likelihood is the rough one, of all the data."""
        for few in self.projections:
            length = min(_SCOUTING, self.max_iterations // 4)
            moved = self._ascend(few, start, length, lambda *_: _SCOUTING_GAIN)
            start = moved if math.isfinite(moved.loglik) else start
        return replace(self.measured(self.rough, start, searching=True), converged=False)

    def stride(self, start: Climb, length: int, top: float) -> Climb:
        def negligible(loglik: float, _: Floats) -> float:
            return max(_RACING_GAIN, _SHARE_OF_GAP * (top - loglik - _IN_REACH))

        end = self._ascend(self.rough, start, length, negligible)
        if end.converged and negligible(end.loglik, end.x) > _RACING_GAIN:
            return replace(end, converged=False, message=GIVEN_UP)
        return end

    def settle(self, start: Climb, top: float) -> Climb:
        """Far behind, rare cells stay smoothed, as their exact values can be very slow."""
        end = self.measured(self.exact, start, searching=not start.converged)
        in_doubt = start.converged and abs(end.loglik - start.loglik) > _ROUGHNESS
        if in_doubt and max(end.loglik, start.loglik) > top - _IN_REACH:
            return self.climb(start, self.max_iterations)
        return end

    def stopped(self, start: Climb, latest: Floats | None) -> Climb:
        """The better of where it began its heat, and where it was last seen."""
        u = self.space.constraints.nearest(self.space.to_u(start.x))
        if u is None:
            return _failed(start, NO_VALUES)
        points = [self.space.to_x(u), *([] if latest is None else [latest])]
        ends = [Climb(x, -math.inf, False, start.iterations, STOPPED) for x in points]
        ends = [self.measured(self.rough, end, searching=True) for end in ends]
        return max(ends, key=lambda end: end.loglik)

    def climb(self, start: Climb, length: int) -> Climb:
        limit = min(start.iterations + length, self.max_iterations)
        return climb(
            self.exact,
            self.space,
            start.x,
            max_iterations=limit,
            spent=start.iterations,
            watch=self.watch,
        )

    def _ascend(self, like: Likelihood, start: Climb, length: int, negligible: Negligible) -> Climb:
        space, limit = self.space, min(start.iterations + length, self.max_iterations)
        u = space.constraints.nearest(space.to_u(start.x))
        if u is None:
            return _failed(start, NO_VALUES)
        try:
            end = ascend(
                SpectrumObjective(like, space, True, self.watch),
                u,
                negligible,
                limit,
                start.iterations,
            )
        except (LimitError, ModelError) as error:
            return _failed(start, str(error))
        return Climb(space.to_x(end.u), end.loglik, not end.problem, end.iterations, end.problem)

    def measured(self, like: Likelihood, start: Climb, *, searching: bool) -> Climb:
        try:
            found = like.native.evaluate(start.x, "none", searching)
        except (LimitError, ModelError) as error:
            return _failed(start, str(error))
        return replace(start, loglik=found.loglik, doubt=found.doubt)


def _failed(start: Climb, reason: str) -> Climb:
    return Climb(start.x, -math.inf, False, start.iterations, reason)


def _piece(
    task: Callable[..., Climb],
    course: _Course,
    settings: Sequence[float],
    latest: dict[int, Floats],
    entry: tuple[int, Climb],
) -> Arrays:
    number, start = entry
    watched = replace(course, watch=partial(latest.__setitem__, number))
    return task(watched, start, *settings).to_arrays()
