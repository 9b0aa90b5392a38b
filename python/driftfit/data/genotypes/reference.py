"""What other files say about the genome: callable regions, and the ancestral sequence."""

import re
import tempfile
import weakref
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Integers
from driftfit.data.genotypes.chromosomes import POSITION_BITS, chromosome_key
from driftfit.data.genotypes.intervals import Intervals
from driftfit.data.genotypes.sites import UNKNOWN, Letters, Names, runs
from driftfit.data.tables import open_table
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed

_ENSEMBL_NAME = re.compile(r"ANCESTOR_for_\w+:[^:]*:([^:]+):.*")
_FASTA_HEADER = re.compile(rb">[ \t]*(\S*).*")
_CHUNK_BYTES = 1 << 22
_PIECES = 4096  # into which the callable sites are cut, besides at the ends of regions


def _contigs(chromosomes: Names, numbers: dict[str, int]) -> Integers:
    """Each record's entry in `numbers`, or -1."""
    names, lengths = runs(chromosomes)
    found = [numbers.get(chromosome_key(name), -1) for name in names]
    return np.repeat(np.array(found, dtype=np.int64), lengths)


def _is_bed_header(keys: list[str]) -> bool:
    return len(keys) > 2 and "start" in keys[1]


class Pieces(NamedTuple):
    """Consecutive stretches of callable sites."""

    contigs: Integers
    regions: Integers
    sites: Integers
    records: Integers  # that the data have had there so far


class Regions:
    """The callable sites of a BED file: 0-based and half-open, with overlaps merged.

    The contigs are laid end to end, so that one search serves records on any number of them.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._numbers: dict[str, int] = {}
        contigs, starts, ends = self._read()
        self._extents = np.zeros(len(self._numbers) + 1, dtype=np.int64)  # the last is for -1
        np.maximum.at(self._extents, contigs, ends)
        self._offsets = np.cumsum(self._extents + 1) - self._extents - 1
        self._line = Intervals(starts + self._offsets[contigs], ends + self._offsets[contigs])
        before = self._line.sites_before(self._offsets)
        self.lengths = dict(zip(self._numbers, np.diff(before).tolist(), strict=True))
        self._region_starts = self._line.sites_before(self._line.starts)
        evenly = np.linspace(0, before[-1], _PIECES + 1).astype(np.int64)
        self._cuts = np.union1d(self._region_starts, evenly)
        firsts, sites = self._cuts[:-1], np.diff(self._cuts)
        owners = (
            np.searchsorted(s, firsts, side="right") - 1 for s in (before, self._region_starts)
        )
        self.pieces = Pieces(next(owners), next(owners), sites, np.zeros_like(sites))

    def note_records(self, chromosomes: Names, positions: Integers) -> None:
        """Each must be at a callable site."""
        points = self._offsets[_contigs(chromosomes, self._numbers)] + positions - 1
        piece = np.searchsorted(self._cuts[:-1], self._line.sites_before(points), side="right") - 1
        np.add.at(self.pieces.records, piece, 1)

    def start_of(self, piece: int) -> str:
        contig, region = self.pieces.contigs[piece], self.pieces.regions[piece]
        point = self._line.starts[region] + self._cuts[piece] - self._region_starts[region]
        return f"{list(self._numbers)[contig]}:{point - self._offsets[contig] + 1}"

    def overlap(self, chromosomes: Names, positions: Integers, spans: Integers) -> Integers:
        """How many of each record's sites are callable."""
        contigs = _contigs(chromosomes, self._numbers)
        edges = np.clip([positions - 1, positions - 1 + spans], 0, self._extents[contigs])
        before, through = self._line.sites_before(edges + self._offsets[contigs])
        return np.asarray(through - before)

    def _read(self) -> Integers:
        parts = []
        names = ("chromosome", "start", "end")
        with open_table(
            self.path, _is_bed_header, "", default_names=names, skip=("track", "browser")
        ) as table:
            for rows in table.chunks(numbers=[1, 2]):
                starts, ends = rows.integers(1), rows.integers(2)
                rows.check(2, (starts <= ends) & (ends < 1 << POSITION_BITS), "from start to 1e12")
                chromosomes = np.array(rows.text(0), dtype=object)
                for name in runs(chromosomes)[0]:
                    self._numbers.setdefault(chromosome_key(name), len(self._numbers))
                parts.append([_contigs(chromosomes, self._numbers), starts, ends])
        return np.concatenate(parts, axis=1)


class Fasta:
    """Sequences, copied end to end into a scratch file: they need no index, order or memory."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._numbers: dict[str, int] = {}
        self.matched = False  # whether any record has been on one of its sequences
        self._bases = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._bases.close)
        starts = []
        with open_binary(path) as stream:
            while text := stream.read(_CHUNK_BYTES) + stream.readline():
                parts = iter(_FASTA_HEADER.split(text))  # bases, name, bases...
                for bases in parts:
                    self._bases.write(bases.translate(None, b" \t\r\n"))
                    if (name := next(parts, None)) is not None:
                        self._add(name.decode(errors="replace"))
                        starts.append(self._bases.tell())
        if not starts:
            raise InputError(f"{path}: is not a FASTA file: no line starts with >")
        self._bases.flush()
        self._starts = np.array([*starts, self._bases.tell()])

    def letters(self, chromosomes: Names, positions: Integers) -> Letters:
        contigs = _contigs(chromosomes, self._numbers)
        self.matched |= bool(np.any(contigs >= 0))
        known = np.flatnonzero((contigs >= 0) & (positions > 0))
        starts, ends = self._starts[contigs[known]], self._starts[contigs[known] + 1]
        offsets = starts + positions[known] - 1
        if np.any(beyond := offsets >= ends):
            row = known[beyond][0]
            raise InputError(
                f"{self.path}: {chromosomes[row]} has {(ends - starts)[beyond][0]:,} bases, but "
                f"there is a site at {positions[row]:,}; is the file truncated, or of another "
                "assembly?"
            )
        letters = np.full(len(positions), UNKNOWN, dtype=np.uint8)
        if len(known):  # mapped afresh, so that the pages read do not pile up
            letters[known] = np.memmap(self._bases, np.uint8, "r")[offsets]
        return letters

    def describe(self) -> str:
        return f"{self.path}, which has {listed(self._numbers, 3)}"

    def _add(self, name: str) -> None:
        ensembl = _ENSEMBL_NAME.fullmatch(name)
        key = chromosome_key(ensembl[1] if ensembl else name)
        if key in self._numbers:
            raise InputError(f"{self.path}: has two sequences named {name}")
        self._numbers[key] = len(self._numbers)
