"""The grids and rates of the one-step process (Malaspinas et al. 2012)."""

from numpy.typing import ArrayLike

from driftfit import _selection
from driftfit.arrays import Floats
from driftfit.errors import InputError


def grid(kind: str, *, states: int, Ne: float) -> Floats:
    """The "uniform", "quadratic" or "exponential" grid, from 0 to 1 through 1 / (2 Ne)."""
    return _selection.make_grid(grid_named(kind), states, Ne)


def generator(frequencies: ArrayLike, *, gamma: float, h: float = 0.5) -> tuple[Floats, Floats]:
    """The birth and death rates on a grid, per 2 Ne generations, for gamma = 2 Ne s."""
    return _selection.make_generator(frequencies, gamma, h)


def grid_named(kind: str) -> _selection.Grid:
    kinds = _selection.Grid.__members__
    if kind not in kinds:
        raise InputError(f"grid is {kind!r}, but must be one of {', '.join(kinds)}")
    return kinds[kind]
