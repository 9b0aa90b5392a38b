"""Checking the parts of a spectrum, and putting them in its one canonical form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Floats, Integers
from driftfit.data.cells import Cells
from driftfit.errors import InputError, LimitError
from driftfit.wording import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CHROMOSOMES = 10_000_000


def whole_numbers(values: ArrayLike, name: str) -> Integers:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and not (
        array.dtype.kind == "f" and np.all((array == np.rint(array)) & (np.abs(array) < 2.0**53))
    ):
        raise InputError(f"{name} must be whole numbers")
    return array.astype(np.int64, order="C", copy=False)


def checked_names(populations: Sequence[str] | None, sizes: Integers) -> tuple[str, ...]:
    if sizes.ndim != 1 or sizes.size == 0 or sizes.min() < 1:
        raise InputError(f"each axis needs at least one chromosome; the sizes are {sizes.tolist()}")
    if sizes.max() > MAX_CHROMOSOMES:
        raise LimitError(f"{sizes.max():,} chromosomes is over the limit of {MAX_CHROMOSOMES:,}")
    if populations is None:
        return tuple(f"pop{axis}" for axis in range(len(sizes)))
    names = (populations,) if isinstance(populations, str) else tuple(map(str, populations))
    if len(names) != len(sizes):
        raise InputError(f"there are {len(sizes)} axes but {len(names)} names: {listed(names)}")
    if len(set(names)) < len(names) or not all(names):
        raise InputError(f"each axis needs a name of its own; the names are {listed(names)}")
    return names


def checked_cells(configs: ArrayLike, called: ArrayLike | None, full: Integers) -> Cells:
    derived = whole_numbers(configs, "configs")
    if derived.size == 0 or (derived.ndim == 1 and len(full) == 1):
        derived = derived.reshape(-1, len(full))
    if derived.ndim != 2 or derived.shape[1] != len(full):
        raise InputError(f"configs need a column for each of the {len(full)} axes")
    sizes: NDArray[np.int64] = full
    if called is not None:
        sizes = whole_numbers(called, "called")
        if sizes.shape != derived.shape or np.any(sizes > full):
            raise InputError("called must have the shape of configs, and not exceed the sizes")
        if np.all(sizes == full):
            sizes = full
    if np.any(derived < 0) or np.any(derived > sizes):
        raise InputError("a derived count must lie between 0 and the chromosomes called")
    return Cells(derived, sizes)


def merged(
    cells: Cells, counts: Floats, blocks: csr_array | None, folded: bool
) -> tuple[Cells, Floats, csr_array | None]:
    """Drop empty cells, fold if asked, and add up repeats."""
    source = np.flatnonzero(counts)
    cells, share = cells.take(source), np.ones(len(source))
    if folded:
        cells, origin, share = cells.folding()
        source = source[origin]
    cells, target = cells.distinct()
    width = len(cells.derived)
    if blocks is not None:
        blocks = moved(blocks, source, target, share, width)
    return cells, np.bincount(target, counts[source] * share, width).astype(float), blocks


def moved(
    blocks: csr_array, source: Integers, target: Integers, share: Floats, width: int
) -> csr_array:
    """`blocks` with a share of each source column added to its target column."""
    from scipy.sparse import csr_array

    return csr_array(blocks @ csr_array((share, (source, target)), shape=(blocks.shape[1], width)))
