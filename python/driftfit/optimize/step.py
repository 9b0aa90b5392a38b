"""The best step under a quadratic model, within linear rules and a trust radius.

Along the eigenvectors of the curvature B, a damping d that shortens the step makes H = (B + d)^-1
diagonal, so one factorisation serves every d and every radius. Walls W push back with forces f:

    s = H (g + W'f),    (W H W') f = -slack - W H g,    f >= 0.

The forces are found as in Lawson and Hanson's non-negative least squares, but in blocks: all walls
that the step breaks join at once, and all new ones that would pull leave at once. The forces stay
positive and the dual objective falls, so it cannot cycle. Where rounding defeats it, `active_set`
takes over.

SciPy has solvers for this, but importing them takes longer than most fits.
"""

import math
from collections.abc import Callable

import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.optimize.active_set import active_set, solve_along

_BREACH = 1e-13  # of a rule, which is put down to rounding
_TOUCHING = 1e-9  # walls this near are the first guess
_ROUNDS = 20  # and one for each wall

# From the damped eigenvalues: the step, and how fast half its square falls with the damping.
Solve = Callable[[Floats], tuple[Floats, float]]


def best_step(
    gradient: Floats, curvature: Floats, rows: Floats, slack: Floats, radius: float
) -> Floats:
    """Maximise gradient @ s - s @ curvature @ s / 2 with rows @ s >= -slack and |s| <~ radius."""
    return Quadratic(gradient, curvature).best_step(rows, slack, radius)


class Quadratic:
    """For several steps from one point."""

    def __init__(self, gradient: Floats, curvature: Floats) -> None:
        self.gradient, self.curvature = gradient, curvature
        values, self._axes = np.linalg.eigh(curvature)
        self._values, self._pull = np.maximum(values, 0), gradient @ self._axes
        self._least = 1e-13 * float(curvature.trace()) + 1e-9  # damping

    def best_step(self, rows: Floats, slack: Floats, radius: float) -> Floats:
        """The damping is found as by More and Sorensen: with no walls, and from there with them."""
        step, damping = self._within(radius, self._least, self._free)
        slack = np.maximum(slack, 0)
        if (rows @ (self._axes @ step) < -slack).any():
            near = slack < 2 * radius
            walls = _Walls(self._pull, rows[near] @ self._axes, slack[near])
            step, _ = self._within(radius, damping, walls.solve)
        return np.asarray(self._axes @ step)

    def _free(self, stiffness: Floats) -> tuple[Floats, float]:
        step = self._pull / stiffness
        return step, float(step @ (step / stiffness))

    def _within(self, radius: float, damping: float, solve: Solve) -> tuple[Floats, float]:
        least = self._least
        low, high = 0.0, max(math.sqrt(self._pull @ self._pull) / radius, 2 * least)
        for _ in range(30):
            step, shrinkage = solve(self._values + damping)
            length = math.sqrt(step @ step)
            if length <= 1.1 * radius and (damping == least or length >= 0.8 * radius):
                break
            low, high = (damping, high) if length > radius else (low, damping)
            newton = damping + (length / radius - 1) * length**2 / max(shrinkage, 1e-100)
            if not low:  # by degrees, so that each set of walls is a good guess at the next
                damping = max(newton, damping / 100, least) if length else least
            else:  # Newton's step is poor where the walls change
                damping = newton if low < newton < high else math.sqrt(low * high)
        return step * min(1.0, 1.1 * radius / max(length, 1e-300)), damping


class _Walls:
    """Rules along the eigenvectors. Each solve starts from the walls that held the last."""

    def __init__(self, pull: Floats, rows: Floats, slack: Floats) -> None:
        self._pull, self._rows, self._slack = pull, rows, slack
        self._active = slack < _TOUCHING

    def solve(self, stiffness: Floats) -> tuple[Floats, float]:
        try:
            found = self._pivot(stiffness)
        except np.linalg.LinAlgError:
            found = None
        step, self._active, shrinkage = found or self._one_by_one(stiffness)
        return step, shrinkage

    def _pivot(self, stiffness: Floats) -> tuple[Floats, Flags, float] | None:
        rows, slack, free = self._rows, self._slack, self._pull / stiffness
        active, forces = self._active.copy(), np.zeros(len(rows))
        for _ in range(_ROUNDS + len(rows)):
            walls = rows[active]
            yielding = walls / stiffness
            coupling = yielding @ walls.T
            coupling.flat[:: len(walls) + 1] *= 1 + 1e-14  # walls may be dependent
            wanted = np.linalg.solve(coupling, -slack[active] - walls @ free)
            if (pulling := wanted < 0).any():
                now = forces[active]
                shares = now[pulling] / (now - wanted)[pulling]
                forces[active] = np.maximum(now + shares.min() * (wanted - now), 0)
                dropped = np.flatnonzero(active)[pulling][shares == shares.min()]
                active[dropped], forces[dropped] = False, 0
                continue
            forces[active], step = wanted, free + wanted @ yielding
            broken = ~active & (rows @ step + slack < -_BREACH)
            if not broken.any():
                break
            active |= broken
        else:
            return None
        for _ in range(3):  # the forces cancel a free step that can be far longer than this one
            misses = np.column_stack([walls @ step + slack[active], yielding @ step])
            mend, held = np.linalg.solve(coupling, misses).T
            step = step - mend @ yielding
            gaps = rows @ step + slack
            if np.where(active, np.abs(gaps), -gaps).max(initial=0) <= _BREACH:
                return step, active, float(step @ (step / stiffness - held @ yielding))
        return None

    def _one_by_one(self, stiffness: Floats) -> tuple[Floats, Flags, float]:
        damped, rows = np.diag(stiffness), self._rows
        step, held = active_set(self._pull, damped, rows, self._slack)
        shrinkage = float(step @ solve_along(damped, rows[held], step)[0])
        return step, np.isin(np.arange(len(rows)), held), shrinkage
