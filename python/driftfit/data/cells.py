"""Lists of cells of a spectrum, and the rules that relate them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def distinct_rows(columns: Sequence[NDArray[Any]]) -> tuple[Integers, Integers]:
    """Group the equal rows of integer columns, in lexical order.

    Returns one row of each group, and each row's group.
    """
    # Sorting one packed integer a row is many times faster than comparing rows.
    key = np.zeros(len(columns[0]), dtype=np.int64)
    bound = 1
    for column in columns:
        lowest, highest = (int(column.min()), int(column.max())) if len(key) else (0, 0)
        radix = highest - lowest + 1
        if radix == 1:
            continue
        if bound * radix >= 2**63:
            values, key = np.unique(key, return_inverse=True)
            bound = len(values)
        key = key * radix + (column - lowest)
        bound *= radix
    values, group = np.unique(key, return_inverse=True)
    member = np.empty(len(values), dtype=np.int64)
    member[group] = np.arange(len(key))
    return member, group


class Cells(NamedTuple):
    """Derived counts, cells x axes, and the chromosomes called: the same shape, or one row."""

    derived: Integers
    sizes: Integers

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        derived = np.concatenate([part.derived for part in parts])
        sizes = parts[0].sizes
        if not all(part.sizes.ndim == 1 and np.array_equal(part.sizes, sizes) for part in parts):
            sizes = np.concatenate([part.called for part in parts])
        return cls(derived, sizes)

    @classmethod
    def grid(cls, sizes: Sequence[int]) -> "Cells":
        """Every cell, in C order."""
        shape = [size + 1 for size in sizes]
        derived = np.indices(shape, dtype=np.int64).reshape(len(shape), math.prod(shape)).T
        return cls(derived, np.array(sizes, dtype=np.int64))

    @property
    def called(self) -> Integers:
        """`sizes`, with a row for every cell."""
        return np.broadcast_to(self.sizes, self.derived.shape)

    @property
    def polymorphic(self) -> Flags:
        total = self.derived.sum(axis=1)
        return np.asarray((total > 0) & (total < self.sizes.sum(axis=-1)))

    @property
    def fold_side(self) -> Integers:
        """-1 where the derived allele is the minor one over all axes, 0 on a tie, else 1."""
        return np.asarray(np.sign(2 * self.derived.sum(axis=1) - self.sizes.sum(axis=-1)))

    def take(self, rows: Integers | Flags) -> "Cells":
        return Cells(self.derived[rows], self.sizes if self.sizes.ndim == 1 else self.sizes[rows])

    def on_axes(self, axes: Sequence[int]) -> "Cells":
        return Cells(self.derived[:, axes], self.sizes[..., axes])

    def mirrored(self) -> "Cells":
        return Cells(self.sizes - self.derived, self.sizes)

    def distinct(self) -> tuple["Cells", Integers]:
        """The distinct cells, sorted, and where each of these cells is among them."""
        sizes = self.sizes.T if self.sizes.ndim == 2 else ()
        member, group = distinct_rows([*sizes, *self.derived.T])
        return self.take(member), group

    def locate(self, wanted: "Cells") -> Integers:
        """The row of each wanted cell, or -1."""
        own = len(self.derived)
        if own == 0:
            return np.full(len(wanted.derived), -1)
        union, group = Cells.join([self, wanted]).distinct()
        row = np.full(len(union.derived), -1)
        row[group[:own]] = np.arange(own)
        return row[group[own:]]

    def folding(self) -> tuple["Cells", Integers, Floats]:
        """Folding as a linear map: target cells, the row each comes from, and its share.

        As in dadi, a cell above the fold moves to its mirror image, and a cell on the fold shares
        equally with its mirror image. Folding twice changes nothing.
        """
        side = self.fold_side
        stay, move = np.flatnonzero(side <= 0), np.flatnonzero(side >= 0)
        source = np.concatenate([stay, move])
        targets = Cells.join([self.take(stay), self.take(move).mirrored()])
        return targets, source, np.where(side[source] == 0, 0.5, 1.0)
