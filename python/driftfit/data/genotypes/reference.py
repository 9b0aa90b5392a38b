"""What other files say about the genome: callable regions, and the ancestral sequence."""

import re
import tempfile
import weakref

import numpy as np

from driftfit.arrays import Integers
from driftfit.data.genotypes.sites import UNKNOWN, Letters, Names, runs
from driftfit.data.tables import open_table
from driftfit.data.text import listed, open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

_ENSEMBL_NAME = re.compile(r"ANCESTOR_for_\w+:[^:]*:([^:]+):.*")
_FASTA_HEADER = re.compile(rb">[ \t]*(\S*).*")
_CHUNK_BYTES = 1 << 22
_MAX_POSITION = 2**40


def chromosome_key(name: str) -> str:
    """`chr1` and `1` are one chromosome."""
    return name.lower().removeprefix("chr")


def _contigs(chromosomes: Names, numbers: dict[str, int]) -> Integers:
    """Each record's entry in `numbers`, or -1."""
    names, lengths = runs(chromosomes)
    return np.repeat([numbers.get(chromosome_key(name), -1) for name in names], lengths)


def _is_bed_header(keys: list[str]) -> bool:
    return len(keys) > 2 and "start" in keys[1]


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
        self._offsets = np.cumsum(self._extents) - self._extents
        starts, ends = starts + self._offsets[contigs], ends + self._offsets[contigs]
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        first = np.append(True, starts[1:] > ends[:-1])
        self._starts = starts[first]
        self._lengths = ends[np.append(first[1:], True)] - self._starts
        self._earlier = np.cumsum(self._lengths) - self._lengths
        lengths = np.diff(self._sites_up_to(self._offsets)).tolist()
        self.lengths: dict[str, int] = dict(zip(self._numbers, lengths, strict=True))

    def overlap(self, chromosomes: Names, positions: Integers, spans: Integers) -> Integers:
        """How many of each record's sites are callable."""
        contigs = _contigs(chromosomes, self._numbers)
        edges = np.clip([positions - 1, positions - 1 + spans], 0, self._extents[contigs])
        before, through = self._sites_up_to(edges + self._offsets[contigs])
        return np.asarray(through - before)

    def _read(self) -> Integers:
        parts = []
        names = ("chromosome", "start", "end")
        with open_table(
            self.path, _is_bed_header, "", default_names=names, skip=("track", "browser")
        ) as table:
            for rows in table.chunks(numbers=[1, 2]):
                starts, ends = rows.integers(1), rows.integers(2)
                rows.check(2, (starts <= ends) & (ends < _MAX_POSITION), "from start to 1e12")
                chromosomes = np.array(rows.text(0), dtype=object)
                for name in runs(chromosomes)[0]:
                    self._numbers.setdefault(chromosome_key(name), len(self._numbers))
                parts.append([_contigs(chromosomes, self._numbers), starts, ends])
        return np.concatenate(parts, axis=1)

    def _sites_up_to(self, offsets: Integers) -> Integers:
        region = np.maximum(np.searchsorted(self._starts, offsets) - 1, 0)
        within = np.clip(offsets - self._starts[region], 0, self._lengths[region])
        return np.asarray(self._earlier[region] + within)


class Fasta:
    """Sequences, copied end to end into a scratch file: they need no index, order or memory."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._numbers: dict[str, int] = {}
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
