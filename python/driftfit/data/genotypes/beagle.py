"""ANGSD's Beagle files: three genotype likelihoods for each individual, and no calls."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from driftfit import _data
from driftfit.arrays import Floats
from driftfit.data.genotypes.sites import (
    Fate,
    Layout,
    Sites,
    Source,
    allele_letters,
    check_samples,
)
from driftfit.data.text import open_text, share_read
from driftfit.errors import InputError
from driftfit.files import PathLike

HEADER = re.compile(r"marker\s+allele[1A]\s+allele[2B]\s", re.IGNORECASE)
_MARKER = re.compile(r"(.+)[_:](\d{1,12})")
_BASES = dict(zip("0123", "ACGT", strict=True))
_UNLABELLED = "", "X", "Y"  # stand for a marker and its alleles
_LEAST_LIKELIHOOD = 1e-30
_INDIVIDUALS_CHECKED = 100


def label_columns(row: str) -> int | None:
    """For a file whose header was cut off: 3 if it has its markers and alleles, 0 if it has not.

    None unless the rest are the likelihoods of several individuals, each three summing to 1.
    """
    words = row.split()
    for labels in (0, 3):
        numbers = words[labels : labels + 3 * _INDIVIDUALS_CHECKED]
        try:
            triples = np.array(numbers, dtype=float).reshape(-1, 3)
        except ValueError:
            continue
        if len(triples) > 1 and "." in "".join(numbers) and np.allclose(triples.sum(1), 1, 0.01):
            return labels
    return None


class Beagle(Source):
    may_have_readings = True
    most_support = 21  # with six decimals
    individuals = False  # with no calls, none can be seen to be pseudo-haploid
    has_reference = False  # the first allele is usually the major one

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with open_text(path) as stream:
            first = next(_rows(stream))[1]
        self._has_header = bool(HEADER.match(first))
        self._labels = 3 if self._has_header else label_columns(first) or 0
        names = first.split()[self._labels :]
        if len(names) % 3:
            raise InputError(f"{path}: its first line must have three columns for each individual")
        numbers = [f"Ind{number}" for number in range(len(names) // 3)]  # as ANGSD names them
        self.samples = names[::3] if self._has_header else numbers
        check_samples(path, self.samples)
        self.numbered = self.samples == numbers
        self.distinct_sites = not self._labels

    def read(self, layout: Layout) -> Iterator[Sites]:
        step = layout.chunk_records(30 * len(self.samples))
        with open_text(self.path) as stream:
            # Files that were joined end to end repeat the header.
            rows = (row for row in _rows(stream) if not HEADER.match(row[1]))
            while chunk := list(itertools.islice(rows, step)):
                yield self._sites(chunk, layout, share_read(stream))

    def _sites(self, rows: list[tuple[int, str]], layout: Layout, progress: float) -> Sites:
        fields = [line.split(None, 3) if self._labels else [*_UNLABELLED, line] for _, line in rows]
        try:
            likelihoods = self._likelihoods(fields)
        except ValueError:
            raise self._fault(rows, fields) from None
        phred = -10 * np.log10(np.maximum(likelihoods[:, layout.columns], _LEAST_LIKELIHOOD))
        markers = [_MARKER.fullmatch(row[0]) for row in fields]
        alleles, fates = allele_letters(
            [(_BASES.get(row[1], row[1]), _BASES.get(row[2], row[2])) for row in fields]
        )
        return Sites.of(
            [marker[1] if marker else "0" for marker in markers],
            [int(marker[2]) if marker else 0 for marker in markers],
            alleles=alleles,
            fates=fates if layout.readings else np.minimum(fates, np.uint8(Fate.NO_GENOTYPES)),
            counts=np.zeros((len(rows), layout.group_count, 2), dtype=np.int32),
            readings=_data.likelihood_readings(*np.moveaxis(phred, 2, 0)),
            has_readings=fates == Fate.KEPT,
            members=layout.members,
            sizes=(0,) * layout.group_count,
            progress=progress,
        )

    def _likelihoods(self, fields: list[list[str]]) -> Floats:
        if min(map(len, fields)) < 4:
            raise ValueError
        table = np.loadtxt([row[3] for row in fields], ndmin=2, comments=None)
        if not np.all(np.isfinite(table) & (table >= 0)):
            raise ValueError
        return table.reshape(len(fields), len(self.samples), 3)

    def _fault(self, rows: list[tuple[int, str]], fields: list[list[str]]) -> InputError:
        labels = "a marker, two alleles and " * bool(self._labels)
        for (number, _), row in zip(rows, fields, strict=True):
            try:
                self._likelihoods([row])
            except ValueError:
                return InputError(
                    f"{self.path}, line {number}: expected {labels}"
                    f"{3 * len(self.samples)} likelihoods, none negative; is it cut short?"
                )
        raise AssertionError


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """With their numbers, and without comments and blank lines."""
    numbered = enumerate(map(str.lstrip, lines), 1)
    return (row for row in numbered if row[1] and not row[1].startswith("#"))
