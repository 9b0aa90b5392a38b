"""Counting sites by cell and by genomic block, in one pass and in bounded memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftfit.data.cells import Cells, Floats, distinct_rows
from driftfit.data.genotypes.sites import runs
from driftfit.data.spectrum import Spectrum
from driftfit.errors import LimitError

MAX_BLOCKS = 200
MAX_FIXED_BLOCKS = 1_000_000
_WINDOW = 1000  # base pairs; a RAD locus fits in one, and so is never cut
_BATCH_ROWS = 1 << 15


class Tally:
    """Adds up sites as they stream past.

    The genome is cut into windows, each contig starting a new one, and the windows are numbered
    from end to end. A block is 2^k consecutive windows, where k grows until no more than
    `MAX_BLOCKS` hold a site. So chromosomes are cut and short contigs are pooled, and the length
    of the genome need not be known. With `block_size`, each window is a block.
    """

    def __init__(self, block_size: int | None = None) -> None:
        self._fixed = block_size is not None
        self._window = block_size or _WINDOW
        self._first_window: dict[str, int] = {}  # of each contig
        self._windows = 0
        self._doublings = 0
        # Rows of block, chromosomes called and derived alleles. The first part has no repeats.
        self._rows: list[NDArray[np.int64]] = []
        self._counts: list[Floats] = []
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
        self._rows.append(np.column_stack([windows >> self._doublings, called, derived]))
        self._counts.append(np.ones(len(windows)) if counts is None else counts)
        self._waiting += len(windows)
        if self._waiting > max(_BATCH_ROWS, len(self._rows[0])):
            self._merge()

    def describe(self) -> str:
        self._merge()
        count = len(np.unique(self._rows[0][:, 0]))
        return f"Blocks: {count:,}, of up to {self._window << self._doublings:,} base pairs."

    def spectrum(self, populations: Sequence[str], sizes: Sequence[int], **more: Any) -> Spectrum:
        """`more` goes to `Spectrum`."""
        from scipy.sparse import csr_array

        self._merge()
        rows, counts = self._rows[0], self._counts[0]
        block = np.unique(rows[:, 0], return_inverse=True)[1]
        called, derived = np.hsplit(rows[:, 1:], 2)
        cells, cell = Cells(derived, called).distinct()
        blocks = csr_array((counts, (block, cell))) if block.max() > 0 else None
        counts = np.bincount(cell, counts).astype(float)
        return Spectrum(
            populations, sizes, cells.derived, counts, called=cells.sizes, blocks=blocks, **more
        )

    def _merge(self) -> None:
        if not self._waiting:
            return
        rows, counts = np.concatenate(self._rows), np.concatenate(self._counts)
        self._rows, self._counts, self._waiting = [], [], 0
        blocks = np.unique(rows[:, 0])
        if self._fixed and len(blocks) > MAX_FIXED_BLOCKS:
            raise LimitError(f"there are over {MAX_FIXED_BLOCKS:,} blocks: raise --block-size")
        while not self._fixed and len(blocks) > MAX_BLOCKS:
            blocks = np.unique(blocks >> 1)
            rows[:, 0] >>= 1
            self._doublings += 1
        member, group = distinct_rows(list(rows.T))
        self._rows, self._counts = [rows[member]], [np.bincount(group, counts).astype(float)]
