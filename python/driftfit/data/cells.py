"""Lists of cells of a spectrum, and the rules that relate them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags, Floats, Integers


def distinct_rows(columns: Sequence[NDArray[Any]]) -> tuple[Integers, Integers]:
    """Group the equal rows of integer columns, in lexical order.

    Returns one row of each group, and each row's group.
    """
    # Sorting one packed integer a row is many times faster than comparing rows.
    key = np.zeros(len(columns[0]), dtype=np.int64)
    bound = 1
    for column in map(np.ascontiguousarray, columns):
        lowest, highest = (int(column.min()), int(column.max())) if len(key) else (0, 0)
        radix = highest - lowest + 1
        if radix == 1:
            continue
        if bound * radix >= 2**63:
            values, key = np.unique(key, return_inverse=True)
            bound = len(values)
        key *= radix
        key += column - lowest if lowest else column
        bound *= radix
    if np.all(key[1:] > key[:-1]):
        return np.arange(len(key)), np.arange(len(key))
    values, group = np.unique(key, return_inverse=True)
    member = np.empty(len(values), dtype=np.int64)
    member[group] = np.arange(len(key))
    return member, group


def _row_sums(values: Integers) -> Integers:
    return np.asarray(np.einsum("...a->...", values))  # far faster than `sum` along a short axis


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
        total = _row_sums(self.derived)
        return np.asarray((total > 0) & (total < _row_sums(self.sizes)))

    @property
    def fold_side(self) -> Integers:
        """-1 where the derived allele is the minor one over all axes, 0 on a tie, else 1."""
        return np.asarray(np.sign(2 * _row_sums(self.derived) - _row_sums(self.sizes)))

    def take(self, rows: Integers | Flags) -> "Cells":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        sizes = self.sizes if self.sizes.ndim == 1 else self.sizes.take(rows, axis=0)
        return Cells(self.derived.take(rows, axis=0), sizes)

    def with_sizes(self, sizes: Sequence[int]) -> Integers:
        """The rows that have just these chromosomes called."""
        return np.flatnonzero(np.all(self.called == sizes, axis=1))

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
