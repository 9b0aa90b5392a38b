"""Hypergeometric subsampling of cells to smaller, fixed sample sizes."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from driftfit.arrays import Floats, Integers
from driftfit.data.cells import Cells
from driftfit.errors import InputError, LimitError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_ENTRIES = 30_000_000  # blocks x cells of the result
_MIN_BLOCKS = 10
_CHUNK_ENTRIES = 1 << 21
_FLOPS_PER_SPARSE_ENTRY = 1000  # a matrix product does this many in the time that one is sorted
_SIZES_TRIED = 48  # for each axis


def check_sizes(names: Sequence[str], target: Integers, sizes: Integers) -> None:
    for name, wanted, size in zip(names, target, sizes, strict=True):
        if wanted != int(wanted) or not 1 <= wanted <= size:
            raise InputError(
                f"cannot project {name} to {wanted} chromosomes: it has {size}, and the size must "
                "be a whole number from 1 to that (sizes count chromosomes, not individuals)"
            )


def _hypergeometric(derived: Integers, called: Integers, size: Integers, drawn: Integers) -> Floats:
    """The chance of `drawn` derived alleles in `size` chromosomes. The arguments broadcast."""
    log_factorial = np.fromiter(map(math.lgamma, range(1, called.max(initial=0) + 2)), float)

    def log_choose(n: Integers, k: Integers) -> Floats:
        value = log_factorial[n] - log_factorial[np.clip(k, 0, n)]
        return np.where((k < 0) | (k > n), -np.inf, value - log_factorial[np.clip(n - k, 0, n)])

    ways = log_choose(derived, drawn) + log_choose(called - derived, size - drawn)
    return np.asarray(np.exp(ways - log_choose(called, np.minimum(size, called))))


def _axis_table(cells: Cells, axis: int, size: int) -> tuple[Floats, Integers]:
    """The chance of each derived count, for each kind of cell on one axis; and each cell's kind."""
    kinds, kind = cells.on_axes([axis]).distinct()
    table = _hypergeometric(kinds.derived, kinds.called, np.array(size), np.arange(size + 1))
    return table / table.sum(axis=1, keepdims=True), kind


def project(cells: Cells, weights: csr_array, target: Integers) -> tuple[Integers, csr_array]:
    """Spread each row of `weights` (blocks x cells) over the cells of smaller samples.

    Every cell must have `target` calls or more. Returns the new cells and their weights.
    Neighbouring rows are added together, if the result would otherwise be too large.
    """
    from scipy.sparse import csr_array

    lowest = np.maximum(target - (cells.called - cells.derived), 0)
    widths = np.minimum(cells.derived, target) - lowest + 1
    spread = widths.prod(axis=1, dtype=float)  # new cells that each cell reaches
    grid = math.prod((target + 1).tolist())
    if min(grid, spread.sum()) > MAX_ENTRIES:
        raise LimitError(
            f"the projection would have up to {min(grid, spread.sum()):.2g} cells, over the limit "
            f"of {MAX_ENTRIES:,}: choose smaller sizes or fewer populations, or do not project"
        )
    weights = _coarsened(weights, grid, spread)
    tables = [_axis_table(cells, axis, size) for axis, size in enumerate(target.tolist())]
    sparse_entries = spread[weights.indices].sum()
    if grid * weights.shape[0] <= MAX_ENTRIES and (
        sparse_entries > MAX_ENTRIES
        or grid * weights.nnz < _FLOPS_PER_SPARSE_ENTRY * sparse_entries
    ):
        result = csr_array(_by_matrix_products(weights, tables))
        used, column = np.unique(result.indices, return_inverse=True)
        derived = np.column_stack(np.unravel_index(used, tuple(target + 1)))
        return derived, csr_array(
            (result.data, column, result.indptr), (result.shape[0], len(used))
        )
    derived, spreading = _cell_by_cell(tables, lowest, widths, target)
    return derived, csr_array(weights @ spreading)


def pooled(blocks: csr_array) -> csr_array:
    """With neighbouring rows added in pairs; or all in one, if too few would be left."""
    from scipy.sparse import csr_array

    rows = np.arange(count := blocks.shape[0])
    together = 2 if count >= 2 * _MIN_BLOCKS else count
    return csr_array(csr_array((np.ones(count), (rows // together, rows))) @ blocks)


def _coarsened(weights: csr_array, grid: int, spread: Floats) -> csr_array:
    blocks = before = weights.shape[0]
    while min(grid * blocks, spread[weights.indices].sum()) > MAX_ENTRIES:
        weights = pooled(weights)
        blocks = weights.shape[0]
    if blocks < before:
        message = f"to fit in memory, the projection pools the {before} blocks into {blocks}"
        warnings.warn(message, stacklevel=2)
    return weights


def _by_matrix_products(weights: csr_array, tables: list[tuple[Floats, Integers]]) -> Floats:
    """A cell becomes the outer product of its axes' rows, so a sum of cells is a matrix product."""
    lengths = np.cumprod([1] + [table.shape[1] for table, _ in tables])
    cut = int(np.argmin(lengths + lengths[-1] // lengths))
    step = max(1, _CHUNK_ENTRIES // int(lengths[cut] + lengths[-1] // lengths[cut]))

    def outer(start: Floats, part: list[tuple[Floats, Integers]], rows: Integers) -> Floats:
        product = start[:, None]
        for table, kind in part:
            product = (product[:, :, None] * table[kind[rows], None, :]).reshape(len(rows), -1)
        return product

    result = np.zeros((weights.shape[0], lengths[-1]))
    for block, total in enumerate(result):
        first, last = weights.indptr[block : block + 2]
        for start in range(first, last, step):
            entries = slice(start, min(start + step, last))
            rows, counts = weights.indices[entries].astype(np.int64), weights.data[entries]
            left = outer(counts, tables[:cut], rows)
            total += np.matmul(left.T, outer(np.ones(len(rows)), tables[cut:], rows)).ravel()
    return result


def _cell_by_cell(
    tables: list[tuple[Floats, Integers]], lowest: Integers, widths: Integers, target: Integers
) -> tuple[Integers, csr_array]:
    """The new cells that are reached, and the sparse map from old cells to them."""
    from scipy.sparse import csr_array

    source, share = np.arange(len(lowest)), np.ones(len(lowest))
    columns: list[Integers] = []
    for axis, (table, kind) in enumerate(tables):
        width = widths[source, axis]
        parent = np.repeat(np.arange(len(source)), width)
        source = source[parent]
        drawn = lowest[source, axis] + np.arange(len(parent)) - (np.cumsum(width) - width)[parent]
        share = share[parent] * table[kind[source], drawn]
        columns = [*(column[parent] for column in columns), drawn.astype(np.int32)]
    cells, column = Cells(np.column_stack(columns), target).distinct()
    return cells.derived, csr_array((share, (source, column)))


def _least_sizes(cells: Cells, counts: Floats) -> Integers:
    """Tiny samples keep the most sites, but say little about their population.

    So an axis keeps half of its usual calls, and a quarter of its most if enough sites have that.
    If rare alleles are masked, the sizes must also leave room for others.
    """
    below = [np.cumsum(np.bincount(called, counts * (called > 0))) for called in cells.called.T]
    median, often, most = np.array(
        [np.searchsorted(b, b[-1] * np.array([0.5, 0.75, 1])) for b in below]
    ).T
    derived = cells.derived.sum(axis=1)
    rarest = np.minimum(derived, cells.called.sum(axis=1) - derived).min()
    room = np.minimum(np.ceil(4 * (rarest - 1) * median / median.sum()), median).astype(np.int64)
    return np.asarray(np.maximum.reduce([median // 2, np.minimum(most // 4, often), room]))


def best_sizes(cells: Cells, counts: Floats) -> tuple[Integers, float]:
    """The sizes that keep the most SNPs polymorphic over all axes jointly, and how many.

    No axis is cut below `_least_sizes`. The search changes one axis at a time, from three starts.
    """
    least = _least_sizes(cells, counts)
    # More chromosomes show more SNPs, so the best size is one that some site has exactly.
    axes = []
    for axis in range(cells.derived.shape[1]):
        kinds, kind = cells.on_axes([axis]).distinct()
        sizes = np.unique(np.maximum(kinds.called, 1))
        if len(sizes) > _SIZES_TRIED:
            levels = np.linspace(0, 1, _SIZES_TRIED)
            quantiles = np.quantile(cells.called[:, axis], levels, method="lower")
            sizes = np.unique(np.maximum(quantiles, 1))
        sizes = np.unique(np.maximum(sizes, least[axis]))
        enough = kinds.called >= sizes
        # For each kind and size: is it kept, and kept with no derived allele, or with only those.
        none = enough * _hypergeometric(kinds.derived, kinds.called, sizes, 0 * sizes)
        only = enough * _hypergeometric(kinds.derived, kinds.called, sizes, sizes)
        axes.append((sizes, kind, np.stack([enough, none, only])))

    def climb(level: float) -> tuple[float, list[int]]:
        choice = [int(level * (len(sizes) - 1)) for sizes, _, _ in axes]
        best = -1.0
        while True:
            before = best
            for axis, (_, kind, chances) in enumerate(axes):
                others = np.outer([1, -1, -1], counts)
                for other, (_, other_kind, other_chances) in enumerate(axes):
                    if other != axis:
                        others *= np.take(other_chances[:, :, choice[other]], other_kind, axis=1)
                by_kind = np.array([np.bincount(kind, row) for row in others])
                kept = np.einsum("ck,cks->s", by_kind, chances)
                choice[axis], best = int(kept.argmax()), float(kept.max())
            if best <= before * (1 + 1e-12):
                return best, choice

    kept, choice = max(map(climb, (0.0, 0.5, 0.8)))
    return np.array([sizes[i] for (sizes, _, _), i in zip(axes, choice, strict=True)]), kept
