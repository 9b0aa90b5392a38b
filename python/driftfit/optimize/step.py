"""The best step under a quadratic model, within linear rules and a trust radius.

SciPy has solvers for this, but importing them takes longer than most fits.
"""

import numpy as np

from driftfit.arrays import Floats


def best_step(
    gradient: Floats, curvature: Floats, rows: Floats, slack: Floats, radius: float
) -> Floats:
    """Maximise gradient @ s - s @ curvature @ s / 2 with rows @ s >= -slack and |s| <~ radius.

    The damping that gives the step its length is found by the iteration of More and Sorensen.
    """
    near = slack < 2 * radius
    rows, slack = rows[near], np.maximum(slack[near], 0)
    identity = np.eye(len(gradient))
    damping = low = least = 1e-13 * float(curvature.trace()) + 1e-9
    high = max(float(np.sqrt(gradient @ gradient)) / radius, 2 * least)
    on_walls: tuple[Floats, list[int]] = np.zeros(len(gradient)), []
    for _ in range(30):
        damped = curvature + damping * identity
        step = _solve_along(damped, rows[:0], gradient)[0]
        active: list[int] = []
        if np.any(rows @ step < -slack):
            step, active = on_walls = _active_set(gradient, damped, rows, slack, *on_walls)
        length = float(np.sqrt(step @ step))
        if length <= 1.1 * radius and (damping == least or length >= 0.8 * radius):
            break
        low, high = (damping, high) if length > radius else (low, damping)
        shrinkage = float(step @ _solve_along(damped, rows[active], step)[0])
        damping += (length / radius - 1) * length**2 / max(shrinkage, 1e-100)
        if not low < damping < high:  # Newton's step is poor where the active rules change
            damping = np.sqrt(low * high)
    return step * min(1.0, 1.1 * radius / max(length, 1e-300))


def _active_set(
    gradient: Floats,
    curvature: Floats,
    rows: Floats,
    slack: Floats,
    step: Floats,
    active: list[int],
) -> tuple[Floats, list[int]]:
    """The primal active-set method, from a step on its active walls. Iterates obey the rules."""
    active = active.copy()
    for _ in range(4 * len(gradient) + 10):
        move, forces = _solve_along(curvature, rows[active], gradient - curvature @ step)
        approach = -(rows @ move)
        blocking = np.flatnonzero(approach > 1e-10 * np.abs(move).max())
        shares = np.maximum(slack + rows @ step, 0)[blocking] / approach[blocking]
        if len(blocking) and shares.min() < 1:
            step = step + shares.min() * move
            active.append(int(blocking[shares.argmin()]))
            continue
        step = step + move
        if forces.min(initial=0) >= 0:
            break
        del active[int(forces.argmin())]
    return step, active


def _solve_along(curvature: Floats, walls: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The move that balances `pull` along the walls, and how hard each pushes back."""
    if not len(walls):
        return np.asarray(np.linalg.solve(curvature, pull), float), np.zeros(0)
    basis, triangle = np.linalg.qr(walls.T, mode="complete")
    across, along = basis[:, : len(walls)], basis[:, len(walls) :]
    move = along @ np.linalg.solve(along.T @ curvature @ along, along.T @ pull)
    forces = np.linalg.solve(triangle[: len(walls)], across.T @ (curvature @ move - pull))
    return move, forces
