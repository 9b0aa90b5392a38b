"""Counting sites by cell and by genomic block, in one pass and in bounded memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats, Integers
from driftfit.data.cells import distinct_rows
from driftfit.data.genotypes.sites import runs
from driftfit.data.spectrum import Spectrum
from driftfit.errors import LimitError

MAX_BLOCKS = 200
MIN_BLOCKS = 25
MAX_FIXED_BLOCKS = 1_000_000
_WINDOW = 1000  # base pairs; a RAD locus fits in one, and so is never cut
_LINKED_LENGTH = 1_000_000  # base pairs; shorter pieces of a contig may not be independent
_BATCH_ROWS = 1 << 15


class _Part(NamedTuple):
    blocks: Integers
    cells: NDArray[Any]  # a row for each axis's calls, then for its derived alleles; narrow type
    counts: Floats


class Tally:
    """Adds up sites as they stream past.

    The genome is cut into windows, each contig starting a new one, and the windows are numbered
    from end to end. A block is 2^k consecutive windows, where k grows until no more than
    `MAX_BLOCKS` hold a site. So chromosomes are cut and short contigs are pooled, and the length
    of the genome need not be known. Where contigs are cut into pieces under a megabase, k grows on
    for as long as `MIN_BLOCKS` are left. With `block_size`, each window is a block.
    """

    def __init__(self, block_size: int | None = None) -> None:
        self._fixed = block_size is not None
        self._window = block_size or _WINDOW
        self._first_window: dict[str, int] = {}  # of each contig
        self._windows = 0
        self._doublings = 0
        self._parts: list[_Part] = []  # the first has no repeats
        self._waiting = 0

    def add(
        self,
        chromosomes: NDArray[np.object_],
        positions: NDArray[np.int64],
        derived: NDArray[Any],
        called: NDArray[Any],
        counts: Floats | None = None,
    ) -> None:
        windows = np.maximum(positions - 1, 0) // self._window
        names, lengths = runs(chromosomes)
        lasts = np.maximum.reduceat(windows, np.cumsum(lengths) - lengths).tolist()
        firsts = []
        for name, last in zip(names, lasts, strict=True):
            firsts.append(self._first_window.setdefault(name, self._windows))
            self._windows = max(self._windows, firsts[-1] + last + 1)
        windows += np.repeat(firsts, lengths)
        narrow = np.min_scalar_type(int(called.max()))
        cells = np.concatenate([called.T, derived.T]).astype(narrow, order="C")
        counts = np.ones(len(windows)) if counts is None else counts
        self._parts.append(_Part(windows >> self._doublings, cells, counts))
        self._waiting += len(windows)
        if self._waiting > max(_BATCH_ROWS, len(self._parts[0].counts)):
            self._merge()

    def describe(self) -> str:
        self._merge(last=True)
        count = 1 + np.count_nonzero(np.diff(self._parts[0].blocks))
        return f"Blocks: {count:,}, of up to {self._window << self._doublings:,} base pairs."

    def spectrum(self, populations: Sequence[str], sizes: Sequence[int], **more: Any) -> Spectrum:
        """`more` goes to `Spectrum`."""
        from scipy.sparse import csr_array

        self._merge(last=True)
        numbers, columns, counts = self._parts[0]
        block = np.cumsum(np.diff(numbers, prepend=numbers[0]) > 0)
        member, cell = distinct_rows(list(columns))
        called, derived = (half.T for half in np.split(columns.take(member, axis=1), 2))
        blocks: csr_array | None = csr_array((counts, (block, cell))) if block[-1] > 0 else None
        totals = np.bincount(cell, counts).astype(float)
        return Spectrum(populations, sizes, derived, totals, called=called, blocks=blocks, **more)

    def _merge(self, *, last: bool = False) -> None:
        blocks, cells, counts = (np.concatenate(p, axis=-1) for p in zip(*self._parts, strict=True))
        self._parts, self._waiting = [], 0
        used = np.unique(blocks[np.diff(blocks, prepend=-1) != 0])
        if self._fixed and len(used) > MAX_FIXED_BLOCKS:
            raise LimitError(f"there are over {MAX_FIXED_BLOCKS:,} blocks: raise --block-size")
        while not self._fixed and (len(used) > MAX_BLOCKS or (last and self._too_short(used))):
            used = np.unique(used >> 1)
            blocks >>= 1
            self._doublings += 1
        member, group = distinct_rows([blocks, *cells])
        counts = np.bincount(group, counts).astype(float)
        self._parts = [_Part(blocks[member], cells.take(member, axis=1), counts)]

    def _too_short(self, used: Integers) -> bool:
        long_contigs = self._windows > 2 * len(self._first_window)
        short = self._window << self._doublings < _LINKED_LENGTH
        return long_contigs and short and len(np.unique(used >> 1)) >= MIN_BLOCKS
