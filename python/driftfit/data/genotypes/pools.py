"""Formats whose columns are already counts: PoPoolation's sync, and dadi's SNP data."""

import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import NDArray

from driftfit.data.genotypes.sites import (
    UNKNOWN,
    Fate,
    Layout,
    Sites,
    Source,
    allele_letters,
)
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import Rows, Table, open_table
from driftfit.data.text import open_text, share_read
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed

SYNC_ROW = re.compile(r"\S+\s+\d{1,14}\s+\S(?:\s+(?:\d{1,8}(?::\d{1,8}){5}|\.(?::\.){5}))+\s*")
_SYNC_BASES = np.frombuffer(b"ATCG", dtype=np.uint8)
_SYNC_FIELDS = 6  # those four, N and deletions
_NUMBERED = re.compile(r"\.\.\.\d+$")  # as readr numbers both columns of one name
_MAX_ERROR_SHARE = 0.05  # of reads; beyond it, a third base is an allele and not an error


class Sync(Source):
    """Read counts. Pools are named by a `#chr pos ref NAME...` header, else 1, 2, 3..."""

    individuals = False

    def __init__(self, path: PathLike) -> None:
        self.path = path
        header: list[str] = []
        with open_text(path) as stream:
            for line in filter(str.strip, stream):
                if not line.startswith("#"):
                    break
                header = line.lstrip("# ").split()
        pools = len(line.split()) - 3
        self.named = len(header) == pools + 3
        self.samples = header[3:] if self.named else [str(pool + 1) for pool in range(pools)]

    def read(self, layout: Layout) -> Iterator[Sites]:
        step = layout.chunk_records(8 * _SYNC_FIELDS * len(self.samples))
        with open_text(self.path) as stream:
            numbered = (row for row in enumerate(stream, 1) if row[1].strip() and row[1][0] != "#")
            while rows := list(itertools.islice(numbered, step)):
                yield self._sites(rows, layout, share_read(stream))

    def _sites(self, rows: list[tuple[int, str]], layout: Layout, progress: float) -> Sites:
        try:
            chromosomes, coordinates, bases, pools = zip(
                *(line.split(None, 3) for _, line in rows), strict=True
            )
            positions = np.array(coordinates, dtype=np.int64)
            table = np.loadtxt(
                [row.replace(".:.:.:.:.:.", "0:0:0:0:0:0").replace(":", " ") for row in pools],
                dtype=np.int32,
                ndmin=2,
            ).reshape(len(rows), len(self.samples), _SYNC_FIELDS)
            reference = np.frombuffer("".join(bases).upper().encode(), np.uint8).reshape(len(rows))
            if table.min() < 0 or positions.min() < 0:
                raise ValueError
        except (ValueError, OverflowError):
            raise self._malformed(rows) from None
        counts = layout.sum_by_group(table[:, layout.columns, :4])
        totals = counts.sum(axis=1)
        is_reference = reference[:, None] == _SYNC_BASES
        # The two commonest bases: the reference first if it is one of them, else the commoner.
        slots = np.argsort(-(2 * totals + is_reference), axis=1, kind="stable")[:, :2]
        swap = np.take_along_axis(is_reference, slots, axis=1)[:, 1]
        slots[swap] = slots[swap, ::-1]
        both = np.take_along_axis(totals, slots, axis=1)
        fates = np.where(both[:, 1] > 0, Fate.KEPT, Fate.INVARIANT).astype(np.uint8)
        fates[both.sum(axis=1) < (1 - _MAX_ERROR_SHARE) * totals.sum(axis=1)] = Fate.MULTIALLELIC
        return Sites.of(
            chromosomes,
            positions,
            alleles=_SYNC_BASES[slots],
            counts=np.take_along_axis(counts, slots[:, None, :], axis=2),
            fates=fates,
            sizes=_deepest(counts),
            progress=progress,
        )

    def _malformed(self, rows: list[tuple[int, str]]) -> InputError:
        width = 3 + len(self.samples)
        bad = (n for n, line in rows if not SYNC_ROW.fullmatch(line) or len(line.split()) != width)
        return InputError(
            f"{self.path}, line {next(bad, rows[0][0])}: expected a chromosome, a position, a "
            f"base, and {len(self.samples)} pools like 0:7:0:12:0:0"
        )


class SnpData(Source):
    """Two triplets, each allele followed by its counts in the populations, and labels."""

    takes_popmap = False
    individuals = False
    distinct_sites = True
    has_reference = False

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with self._open() as table:
            self._second = table.require("allele2")
        self.samples = [_NUMBERED.sub("", name) for name in table.names[3 : self._second]]
        again = table.names[self._second + 1 :][: len(self.samples)]
        alike = len(again) == len(self.samples) and all(map(_repeats_name, again, self.samples))
        if not self.samples or not alike or len(set(self.samples)) < len(self.samples):
            raise table.error(
                table.header_line,
                "the same distinct populations must follow both alleles, in the same order; "
                f"they are {listed(self.samples)} and {listed(again)}",
            )
        self.popmap = Popmap(str(path), {name: Member(Group(name)) for name in self.samples})

    def _open(self) -> AbstractContextManager[Table]:
        return open_table(self.path, lambda keys: "allele2" in keys, "the column Allele2")

    def read(self, layout: Layout) -> Iterator[Sites]:
        first = range(3, self._second)
        second = range(self._second + 1, self._second + 1 + len(first))
        with self._open() as table:
            for rows in table.chunks(numbers=[*first, *second]):
                for column in (*first, *second):
                    rows.check(column, rows.integers(column) < 10**7, "under ten million")
                values = np.array([[rows.integers(c) for c in half] for half in (first, second)]).T
                counts = layout.sum_by_group(values[:, layout.columns])
                pairs = zip(rows.text(2), rows.text(self._second), strict=True)
                alleles, fates = allele_letters(list(pairs))
                middles = [triplet[len(triplet) // 2 :][:1].upper() for triplet in rows.text(1)]
                ancestral = [ord(b) if b in ("A", "C", "G", "T") else UNKNOWN for b in middles]
                yield Sites.of(
                    *self._places(rows, range(second.stop, len(table.names))),
                    alleles=alleles,
                    counts=counts,
                    fates=fates,
                    ancestral=np.array(ancestral, dtype=np.uint8),
                    sizes=_deepest(counts),
                    progress=table.progress,
                )

    def _places(self, rows: Rows, labels: range) -> tuple[list[str], list[int]]:
        """Each SNP's locus and position: its labels, split at the last."""
        names = list(map("_".join, zip(*map(rows.text, labels), strict=True)))
        if repeats := len(names) - len(set(names)):
            message = f"{self.path}: {repeats} SNPs repeat the label of another; all are kept"
            warnings.warn(message, stacklevel=2)
        coordinates = []
        for name in names or [f"line {line}" for line in rows.lines]:
            locus, _, position = name.rpartition("_")
            numeric = position.isdecimal() and len(position) < 15
            coordinates.append((locus, int(position)) if numeric else (name, 1))
        return [locus for locus, _ in coordinates], [position for _, position in coordinates]


def _repeats_name(again: str, name: str) -> bool:
    """R and spreadsheets make a repeated name distinct, as in N.1, N_2 or N2."""
    again, name = again.casefold(), name.casefold()
    return again.startswith(name) and bool(re.fullmatch(r"\d*|[\W_].*", again[len(name) :]))


def _deepest(counts: NDArray[np.int32]) -> tuple[int, ...]:
    return tuple(counts.sum(axis=2).max(axis=0).tolist())
