"""Counting sites by cell and by genomic block, in one pass and in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats, Integers, ranges
from driftfit.data import survey
from driftfit.data.cells import Cells, distinct_rows
from driftfit.data.genotypes.sites import Names, runs
from driftfit.data.spectrum import Spectrum
from driftfit.errors import LimitError

MAX_BLOCKS = 200
MIN_BLOCKS = 25
MAX_FIXED_BLOCKS = 1_000_000
_WINDOW = 1000  # base pairs; a RAD locus fits in one, and so is never cut
_LINKED_LENGTH = 1_000_000  # base pairs; shorter pieces of a contig may not be independent
_UNPLACED_IN_WINDOW = 4  # SNPs with no position, as if they were 250 base pairs apart
_BATCH_ROWS = 1 << 15
_WHOLLY_SURVEYED = 0.9  # of the contigs' extents

# How many sites were surveyed in each stretch, given its chromosome, first position and span.
Overlap = Callable[[Names, Integers, Integers], Integers]


class _Part(NamedTuple):
    blocks: Integers
    cells: NDArray[Any]  # a row for each axis's calls, then for its derived alleles; narrow type
    counts: Floats
    sites: Floats  # that the records cover, if invariant sites are listed


class Tally:
    """Adds up sites as they stream past.

    The genome is cut into windows, each contig starting a new one, and the windows are numbered
    from end to end. A block is 2^k consecutive windows, where k grows until no more than
    `MAX_BLOCKS` hold a site. So chromosomes are cut and short contigs are pooled, and the length
    of the genome need not be known. Where contigs are cut into pieces under a megabase, k grows on
    for as long as `MIN_BLOCKS` are left. With `block_size`, each window is a block.
    SNPs at position 0 have none, and fill windows in their order; `block_size` then counts them.
    """

    def __init__(self, block_size: int | None = None) -> None:
        self._fixed = block_size is not None
        self._window = block_size or _WINDOW
        self._unplaced_in_window = block_size or _UNPLACED_IN_WINDOW
        self._spacing = self._window // self._unplaced_in_window
        self._first_window: dict[str, int] = {}  # of each contig
        self._extents: dict[str, tuple[int, int]] = {}  # its first and last positions
        self._windows = 0
        self._doublings = 0
        self._parts: list[_Part] = []  # the first has no repeats
        self._waiting = 0
        self._unplaced: dict[str, int] = {}  # SNPs so far, on each contig that has some
        self._placed = 0  # records

    def add(
        self,
        chromosomes: NDArray[np.object_],
        positions: NDArray[np.int64],
        derived: NDArray[Any],
        called: NDArray[Any],
        counts: Floats | None = None,
        sites: Floats | None = None,
    ) -> None:
        positions = self._placed_by_order(chromosomes, positions)
        windows = (positions - 1) // self._window
        names, lengths = runs(chromosomes)
        lasts = np.maximum.reduceat(windows, np.cumsum(lengths) - lengths).tolist()
        firsts = []
        for name, last in zip(names, lasts, strict=True):
            firsts.append(self._first_window.setdefault(name, self._windows))
            self._windows = max(self._windows, firsts[-1] + last + 1)
        windows += np.repeat(firsts, lengths)
        self._extend(names, np.cumsum(lengths) - lengths, positions)
        narrow = np.min_scalar_type(int(called.max()))
        cells = np.concatenate([called.T, derived.T]).astype(narrow, order="C")
        counts = np.ones(len(windows)) if counts is None else counts
        sites = np.zeros(len(windows)) if sites is None else sites
        self._parts.append(_Part(windows >> self._doublings, cells, counts, sites))
        self._waiting += len(windows)
        if self._waiting > max(_BATCH_ROWS, len(self._parts[0].counts)):
            self._merge()

    def describe(self) -> str:
        self._merge(last=True)
        count = 1 + np.count_nonzero(np.diff(self._parts[0].blocks))
        spans = [f"{self._window << self._doublings:,} base pairs"] * bool(self._placed)
        if self._unplaced:
            spans.append(f"{self._unplaced_in_window << self._doublings:,} SNPs with no position")
        return f"Blocks: {count:,}, of up to {' or '.join(spans)}."

    def spectrum(
        self,
        populations: Sequence[str],
        sizes: Sequence[int],
        *,
        all_sites: bool = False,
        overlap: Overlap | None = None,
        surveyed: float | None = None,
        kept: float = 1.0,
        least: int = 1,
        **more: Any,
    ) -> Spectrum:
        """`more` goes to `Spectrum`, and the rest makes its survey.

        That has the `sites` that were added, if those are `all_sites`. Otherwise the SNPs, whose
        alleles have `least` copies, give the patterns. The blocks then have their `overlap`; or
        their extents, as far as the number of sites `surveyed` and the SNPs bear those out.
        Of those sites, the share `kept` makes the sequence length.
        """
        from scipy.sparse import csr_array

        self._merge(last=True)
        numbers, columns, counts, sites = self._parts[0]
        first = np.diff(numbers, prepend=-1) > 0
        used, block = numbers[first], np.cumsum(first) - 1
        member, cell = distinct_rows(list(columns))
        called, derived = np.split(columns.take(member, axis=1).T.astype(np.int64), 2, axis=1)
        cells, totals = Cells(derived, called), np.bincount(cell, counts).astype(float)
        blocks = csr_array((counts, (block, cell))) if len(used) > 1 else None
        if all_sites:
            by_block = None if blocks is None else csr_array((sites, (block, cell)))
            found = survey.Survey.of(called, np.bincount(cell, sites).astype(float), by_block)
        elif blocks is None:
            found = survey.estimate(cells, totals, least=least)
        else:
            lengths = self._block_lengths(used, overlap)
            if not lengths.all():
                lengths = survey.block_sites(cells, blocks, np.ones(len(used)))
            elif self._unplaced or not (
                overlap or (surveyed or 0) >= _WHOLLY_SURVEYED * lengths.sum()
            ):
                lengths = survey.block_sites(cells, blocks, lengths)
            found = survey.estimate(cells, totals, blocks, lengths, least)
        found = replace(found, kept=kept)
        more.setdefault("sequence_length", surveyed and surveyed * kept)
        return Spectrum(
            populations, sizes, derived, totals, called=called, blocks=blocks, survey=found, **more
        )

    def _extend(self, names: list[str], starts: Integers, positions: Integers) -> None:
        lows, highs = (f.reduceat(positions, starts).tolist() for f in (np.minimum, np.maximum))
        for name, low, high in zip(names, lows, highs, strict=True):
            first, last = self._extents.get(name, (low, high))
            self._extents[name] = min(first, low), max(last, high)

    def _block_lengths(self, used: Integers, overlap: Overlap | None) -> Floats:
        """Cut each contig, from its first record to its last, where the blocks meet."""
        origins = np.array([self._first_window[name] for name in self._extents])
        firsts, lasts = np.maximum(np.array(list(self._extents.values())).T - 1, 0)
        low, high = (
            np.searchsorted(used, (origins + ends // self._window) >> self._doublings)
            for ends in (firsts, lasts)
        )
        pieces = np.minimum(high, len(used) - 1) - low + 1
        contig, block = ranges(low, pieces)
        starts = ((used[block] << self._doublings) - origins[contig]) * self._window
        ends = starts + (self._window << self._doublings)
        if overlap:  # the first and the last piece take the rest of their contig
            starts = np.where(block == low[contig], 0, starts)
            ends = np.where(block == high[contig], 1 << 62, ends)
            names = np.array(list(self._extents), dtype=object)[contig]
            lengths = overlap(names, starts + 1, ends - starts)
        else:
            starts = np.maximum(starts, (firsts // _WINDOW * _WINDOW)[contig])
            lengths = np.minimum(ends, ((lasts // _WINDOW + 1) * _WINDOW)[contig]) - starts
        unplaced = np.array([self._unplaced.get(name, 0) for name in self._extents])
        made_up = (lasts < unplaced * self._spacing)[contig]
        if made_up.any() and self._placed:  # each such SNP stands for as many sites as the others
            per_snp = lengths[~made_up].sum() / self._placed
            lengths = np.where(made_up, lengths * per_snp / self._spacing, lengths)
        return np.bincount(block, np.maximum(lengths, 0), len(used)).astype(float)

    def _placed_by_order(self, chromosomes: Names, positions: Integers) -> Integers:
        """The positions, with evenly spaced ones for SNPs that have none."""
        rows = np.flatnonzero(positions <= 0)
        self._placed += len(positions) - len(rows)
        if not len(rows):
            return positions
        names, lengths = runs(chromosomes[rows])
        earlier = []
        for name, length in zip(names, lengths.tolist(), strict=True):
            earlier.append(self._unplaced.get(name, 0))
            self._unplaced[name] = earlier[-1] + length
        _, order = ranges(np.array(earlier), lengths)
        positions = positions.copy()
        positions[rows] = 1 + order * self._spacing
        return positions

    def _merge(self, *, last: bool = False) -> None:
        blocks, cells, *weights = (np.concatenate(p, -1) for p in zip(*self._parts, strict=True))
        self._parts, self._waiting = [], 0
        used = np.unique(blocks[np.diff(blocks, prepend=-1) != 0])
        if self._fixed and len(used) > MAX_FIXED_BLOCKS:
            raise LimitError(f"there are over {MAX_FIXED_BLOCKS:,} blocks: raise --block-size")
        while not self._fixed and (len(used) > MAX_BLOCKS or (last and self._too_short(used))):
            used = np.unique(used >> 1)
            blocks >>= 1
            self._doublings += 1
        member, group = distinct_rows([blocks, *cells])
        counts, sites = (np.bincount(group, part).astype(float) for part in weights)
        self._parts = [_Part(blocks[member], cells.take(member, axis=1), counts, sites)]

    def _too_short(self, used: Integers) -> bool:
        long_contigs = self._windows > 2 * len(self._first_window)
        short = self._window << self._doublings < _LINKED_LENGTH
        return long_contigs and short and len(np.unique(used >> 1)) >= MIN_BLOCKS
