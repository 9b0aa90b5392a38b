"""ANGSD's Beagle files: three genotype likelihoods for each individual, and no calls."""

import itertools
import re
from collections.abc import Iterator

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
_LEAST_LIKELIHOOD = 1e-30


class Beagle(Source):
    may_have_readings = True
    individuals = False  # with no calls, none can be seen to be pseudo-haploid
    has_reference = False  # the first allele is usually the major one

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with open_text(path) as stream:
            names = next(filter(HEADER.match, map(str.lstrip, stream)), "").split()[3:]
        if len(names) % 3:
            raise InputError(f"{path}: the header must name each individual three times")
        self.samples = names[::3]
        check_samples(path, self.samples)

    def read(self, layout: Layout) -> Iterator[Sites]:
        step = layout.chunk_records(30 * len(self.samples))
        with open_text(self.path) as stream:
            rows = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
            next(row for row in rows if HEADER.match(row[1].lstrip()))
            while chunk := list(itertools.islice(rows, step)):
                yield self._sites(chunk, layout, share_read(stream))

    def _sites(self, rows: list[tuple[int, str]], layout: Layout, progress: float) -> Sites:
        fields = [line.split(None, 3) for _, line in rows]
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
        for (number, _), row in zip(rows, fields, strict=True):
            try:
                self._likelihoods([row])
            except ValueError:
                return InputError(
                    f"{self.path}, line {number}: expected a marker, two alleles and "
                    f"{3 * len(self.samples)} likelihoods, none negative; is it cut short?"
                )
        raise AssertionError
