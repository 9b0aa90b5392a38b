"""What other files say about the genome: callable regions, and the ancestral sequence."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from driftfit.data.cells import Integers
from driftfit.data.genotypes.sites import UNKNOWN, Letters, Names
from driftfit.data.text import listed, open_binary, open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

_ENSEMBL_NAME = re.compile(r"ANCESTOR_for_\w+:[^:]*:([^:]+):.*")


def chromosome_key(name: str) -> str:
    """`chr1` and `1` are one chromosome."""
    return name.lower().removeprefix("chr")


def runs(chromosomes: Names) -> Iterator[tuple[str, slice]]:
    """Each stretch of records on one chromosome."""
    changes = np.flatnonzero(chromosomes[1:] != chromosomes[:-1]) + 1
    starts = [0, *changes.tolist()] if len(chromosomes) else []
    for start, stop in zip(starts, [*starts[1:], len(chromosomes)], strict=False):
        yield chromosomes[start], slice(start, stop)


class Regions:
    """The callable sites of a BED file: 0-based and half-open, with overlaps merged."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        intervals = defaultdict(list)
        with open_text(path) as stream:
            for number, fields in enumerate(map(str.split, stream), 1):
                if not fields or fields[0].startswith("#") or fields[0] in ("track", "browser"):
                    continue
                if len(fields) > 2 and all(f.isdecimal() and len(f) < 15 for f in fields[1:3]):
                    start, end = int(fields[1]), int(fields[2])
                    if end < start:
                        raise InputError(f"{path}, line {number}: the region ends before it starts")
                    intervals[chromosome_key(fields[0])].append((start, end))
                elif intervals or "start" not in " ".join(fields).lower():  # else a header
                    raise InputError(f"{path}, line {number}: expected chromosome, start and end")
        if not intervals:
            raise InputError(f"{path}: lists no regions")
        self._regions = {key: _merged(np.array(pairs)) for key, pairs in intervals.items()}
        self.lengths = {key: int(self._sites_up_to(key, np.array(2**60))) for key in intervals}

    def overlap(self, chromosomes: Names, positions: Integers, spans: Integers) -> Integers:
        """How many of each record's sites are callable."""
        inside = np.zeros(len(positions), dtype=np.int64)
        for name, rows in runs(chromosomes):
            if (key := chromosome_key(name)) in self._regions:
                before = positions[rows] - 1
                last = before + spans[rows]
                inside[rows] = self._sites_up_to(key, last) - self._sites_up_to(key, before)
        return inside

    def _sites_up_to(self, key: str, positions: Integers) -> Integers:
        starts, lengths, earlier = self._regions[key]
        region = np.maximum(np.searchsorted(starts, positions) - 1, 0)
        return np.asarray(earlier[region] + np.clip(positions - starts[region], 0, lengths[region]))


def _merged(intervals: Integers) -> tuple[Integers, Integers, Integers]:
    """Disjoint regions: their starts, their lengths, and the length of those before."""
    starts, ends = intervals[np.argsort(intervals[:, 0])].T
    ends = np.maximum.accumulate(ends)
    first = np.append(True, starts[1:] > ends[:-1])
    lengths = ends[np.append(first[1:], True)] - starts[first]
    return starts[first], lengths, np.cumsum(lengths) - lengths


class Fasta:
    """Sequences, read from disk one at a time. It needs no index."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._extents: dict[str, list[int]] = {}  # the first and last byte of each sequence
        self._key: str | None = None
        self._bases: Letters = np.empty(0, dtype=np.uint8)
        extent, offset = [0, 0], 0
        with open_binary(path) as stream:
            while text := stream.read(1 << 22) + stream.readline():
                for header in re.finditer(rb">[ \t]*(\S*).*\n?", text):
                    name = header[1].decode(errors="replace")
                    ensembl = _ENSEMBL_NAME.fullmatch(name)
                    key = chromosome_key(ensembl[1] if ensembl else name)
                    if key in self._extents:
                        raise InputError(f"{path}: has two sequences named {name}")
                    extent[1] = offset + header.start()
                    extent = self._extents[key] = [offset + header.end(), 0]
                offset += len(text)
        extent[1] = offset
        if not self._extents:
            raise InputError(f"{path}: is not a FASTA file: no line starts with >")

    def letters(self, chromosomes: Names, positions: Integers) -> Letters:
        letters = np.full(len(positions), UNKNOWN, dtype=np.uint8)
        for name, rows in runs(chromosomes):
            key, places = chromosome_key(name), positions[rows]
            if key not in self._extents:
                continue
            bases = self._sequence(key)
            if places.max() > len(bases):
                raise InputError(
                    f"{self.path}: {name} has {len(bases):,} bases, but there is a site at "
                    f"{places.max():,}; is the file truncated, or of another assembly?"
                )
            letters[rows] = np.where(places > 0, bases[places - 1], UNKNOWN)
        return letters

    def describe(self) -> str:
        return f"{self.path}, which has {listed(self._extents, 3)}"

    def _sequence(self, key: str) -> Letters:
        if key != self._key:
            start, end = self._extents[key]
            with open_binary(self.path) as stream:
                stream.seek(start)
                bases = stream.read(end - start).translate(None, b" \t\r\n")
            self._key, self._bases = key, np.frombuffer(bases, dtype=np.uint8)
        return self._bases
