"""The top of a concave quadratic within linear rules, by changing one wall at a time.

It is slow with many walls, but sure where they are dependent or the curvature is nearly singular.
"""

import numpy as np

from driftfit.arrays import Floats


def active_set(
    gradient: Floats, curvature: Floats, rows: Floats, slack: Floats
) -> tuple[Floats, list[int]]:
    """The primal active-set method: the step and the walls that hold it. Iterates are allowed."""
    step, active = np.zeros(len(gradient)), list[int]()
    for _ in range(4 * len(gradient) + 10):
        move, forces = solve_along(curvature, rows[active], gradient - curvature @ step)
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


def solve_along(curvature: Floats, walls: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The move that balances `pull` along the walls, and how hard each pushes back."""
    if not len(walls):
        return np.asarray(np.linalg.solve(curvature, pull), float), np.zeros(0)
    basis, triangle = np.linalg.qr(walls.T, mode="complete")
    across, along = basis[:, : len(walls)], basis[:, len(walls) :]
    move = along @ np.linalg.solve(along.T @ curvature @ along, along.T @ pull)
    forces = np.linalg.solve(triangle[: len(walls)], across.T @ (curvature @ move - pull))
    return move, forces
