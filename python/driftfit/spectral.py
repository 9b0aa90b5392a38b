"""The exponential of a birth-death generator.

`birth[i]` is the rate from state i to i + 1, and `death[i]` from i to i - 1, so `death[0]` and
`birth[-1]` are 0. An end with no way out is absorbing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftfit import _selection
from driftfit.arrays import Floats
from driftfit.errors import InputError

__all__ = ["Decomposition", "Symmetrised", "expm", "symmetrise"]


def expm(
    birth: ArrayLike,
    death: ArrayLike,
    t: ArrayLike,
    method: str = "auto",
    *,
    device: str | None = None,
) -> Floats:
    """exp(Q t), each entry within 1e-10. For an array of times, a matrix for each.

    `method` is "spectral" (in as many digits as it needs), "multiprecision" (the same, never in
    double), "pade", or "auto": spectral where double precision is enough, else Pade.
    With `device="cuda"`, the spectral products in double run on a GPU.
    """
    methods = _selection.Method.__members__
    if method not in methods:
        raise InputError(f"method is {method!r}, but must be one of {', '.join(methods)}")
    birth, death = _rates(birth, death)
    matrices = _selection.expm(birth, death, t, methods[method], device)
    return matrices.reshape(*np.shape(t), len(birth), len(birth))


class Symmetrised(NamedTuple):
    """The tridiagonal d^-1 q d, where q is Q without its absorbing ends and d is diagonal."""

    first: int  # the state of Q that is row 0
    diagonal: Floats
    off_diagonal: Floats
    log_scale: Floats  # ln d, since d itself can overflow


def symmetrise(birth: ArrayLike, death: ArrayLike) -> Symmetrised:
    return Symmetrised(*_selection.symmetrise(*_rates(birth, death)))


class Decomposition(_selection.Decomposition):
    """A generator diagonalised once, for its exponential at any time.

    By default the precision is chosen, and raised if a result fails its check. `digits` fixes it
    at the first of 16, 31, 128 and 512 that is enough, and turns the check off.

    - `eigenvalues`: those of Q without its absorbing ends, largest first.
    - `instability`: eq. 23 of Malaspinas et al. (2012), who distrust a value above 1e-5.
    - `digits`: the precision in use.
    """

    def __init__(self, birth: ArrayLike, death: ArrayLike, *, digits: int | None = None) -> None:
        birth, death = _rates(birth, death)
        super().__init__(birth, death, digits or 0)
        self._states = len(birth)

    def expm(self, t: ArrayLike) -> Floats:
        return super().expm(t).reshape(*np.shape(t), self._states, self._states)

    @property
    def eigenvectors(self) -> Floats:
        """The right eigenvectors of Q that match `eigenvalues`, as columns."""
        return self._eigenvectors().reshape(self._states, -1)


def _rates(birth: ArrayLike, death: ArrayLike) -> tuple[Floats, Floats]:
    if np.ndim(birth) != 1 or np.ndim(death) != 1:
        raise InputError("birth and death must each be a list of rates, one for each state")
    return np.asarray(birth, dtype=float), np.asarray(death, dtype=float)
