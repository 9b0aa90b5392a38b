"""What PLINK and EIGENSTRAT share: a matrix of genotypes, a file of SNPs and one of samples."""

import itertools
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.genotypes.sites import Fate, Layout, Sites, Source, allele_letters, with_calls
from driftfit.data.tables import Rows, holds_data, open_table
from driftfit.data.text import open_binary, open_text
from driftfit.errors import InputError, LimitError
from driftfit.files import PathLike

MAX_GENOTYPES_IN_MEMORY = 2_000_000_000
NO_POSITION = ("na", "nan", ".", "?")

Bytes = NDArray[np.uint8]

# A dosage is the copies of the allele in slot 1, or MISSING. Each encoding has a table of the
# dosages in each of BYTES.
MISSING = 3
BYTES = np.arange(256, dtype=np.uint8)[:, None]
FROM_DOSAGE = BYTES


class Encoded(NamedTuple):
    chunks: Iterator[Bytes]  # SNPs x bytes
    dosages: Bytes  # of each byte
    step: int  # SNPs in every chunk but the last
    columns: Integers | None = None  # the samples that a chunk holds, if not all


def split_rows(path: PathLike, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its first `width` fields, with any rest as one more."""
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = line.split(None, width)
            if not fields or fields[0].startswith("#"):
                continue
            if len(fields) < width:
                raise InputError(f"{path}, line {number}: has {len(fields)} fields, not {width}")
            yield number, fields


def first_row(path: PathLike) -> str:
    with open_text(path) as stream:
        return next(filter(holds_data, stream), "")


def companion(path: PathLike, *suffixes: str) -> Path:
    stem = Path(os.fspath(path).removesuffix(".gz"))
    for suffix in suffixes:
        for candidate in (stem.with_suffix(suffix), stem.with_suffix(suffix + ".gz")):
            if candidate.is_file():
                return candidate
    raise InputError(f"{path}: needs {stem.with_suffix(suffixes[0])} beside it")


class Matrix(Source):
    ascertained = True
    variants_only = True
    snp_path: Path
    sample_path: Path
    snp_columns: tuple[str, ...]
    allele_columns: tuple[str, str] = ("allele 1", "allele 2")  # for slots 0 and 1

    def read(self, layout: Layout) -> Iterator[Sites]:
        chunks, dosages, step, columns = self._encoded(layout)
        samples = self.samples
        if columns is not None:
            samples = [samples[column] for column in columns]
            layout = Layout(layout.groups[columns], layout.haploid[columns], layout.group_count)
        counter = layout.counter(samples)
        done = 0
        for snps, chunk in itertools.zip_longest(self._snps(step), chunks, fillvalue=()):
            if len(chunk) > len(snps):
                raise self._mismatch(f"has more than the {done + len(snps)} SNPs that are listed")
            if len(chunk) < len(snps):
                raise self._mismatch(f"ends after {done + len(chunk)} of {self._snp_count} SNPs")
            assert isinstance(snps, Sites)
            assert isinstance(chunk, np.ndarray)
            yield with_calls(snps, counter, chunk, counter.draw_keys(snps.positions), dosages)
            done += len(snps)

    def _encoded(self, layout: Layout) -> Encoded:
        raise NotImplementedError

    def _allele_pairs(self, rows: Rows, first: int) -> list[tuple[str, str]]:
        """`first` is the number of SNPs before these."""
        if self.allele_columns[0] not in self.snp_columns:
            return [("0", "1")] * len(rows)
        reference, other = map(self.snp_columns.index, self.allele_columns)
        rows.check(max(reference, other), rows.columns[max(reference, other)] != "", "an allele")
        return list(zip(rows.text(reference), rows.text(other), strict=True))

    def _snp_rows(self) -> Iterator[Rows]:
        with open_table(
            self.snp_path,
            None,
            "",
            default_names=self.snp_columns,
            default_separators=" ",
        ) as table:
            yield from table.chunks(
                numbers=[self.snp_columns.index("position")], unknown=NO_POSITION
            )

    @cached_property
    def _snp_count(self) -> int:
        return sum(map(len, self._snp_rows()))

    def _snps(self, step: int) -> Iterator[Sites]:
        """The SNP file, `step` rows at a time, with no counts yet."""
        held, done = None, 0
        for rows in self._snp_rows():
            alleles, fates = allele_letters(self._allele_pairs(rows, done))
            done += len(rows)
            positions = rows.integers(self.snp_columns.index("position"), minimum=None)
            fates[positions < 0] = Fate.OUTSIDE  # as both programs have it
            snps = Sites.of(
                rows.text(self.snp_columns.index("chromosome")),
                np.maximum(positions, 0),
                names=np.array(rows.text(self.snp_columns.index("name")), dtype=object),
                alleles=alleles,
                counts=np.empty((len(rows), 0, 0), dtype=np.int32),
                fates=fates,
                sizes=(),
                progress=rows.table.progress,
            )
            held = snps if held is None else snps.after(held)
            while len(held) > step:
                yield held[:step]
                held = held[step:]
        if held is not None:
            yield held

    def _mismatch(self, what: str) -> InputError:
        return InputError(
            f"{self.path}: {what}; it is truncated, or does not belong with "
            f"{self.snp_path.name} and {self.sample_path.name}"
        )

    def _packed(self, layout: Layout, offset: int, width: int, dosages: Bytes) -> Encoded:
        """Binary records of `width` bytes, one for each SNP."""
        step = layout.chunk_records(width)

        def chunks() -> Iterator[Bytes]:
            with open_binary(self.path) as stream:
                stream.read(offset)
                while data := stream.read(width * step):
                    if len(data) % width:
                        raise self._mismatch(f"its size does not fit {len(self.samples)} samples")
                    yield np.frombuffer(data, dtype=np.uint8).reshape(-1, width)

        return Encoded(chunks(), dosages, step)

    def _empty_matrix(self) -> Bytes:
        """Samples x SNPs, for the formats that are not stored SNP by SNP."""
        shape = len(self.samples), self._snp_count
        if shape[0] * shape[1] > MAX_GENOTYPES_IN_MEMORY:
            raise LimitError(
                f"{self.path}: this format is held in memory, and so may have up to "
                f"{MAX_GENOTYPES_IN_MEMORY:,} genotypes: convert it to .bed or packed .geno"
            )
        return np.full(shape, MISSING, dtype=np.uint8)


def from_memory(matrix: Bytes, layout: Layout) -> Encoded:
    columns = layout.columns
    step = layout.chunk_records(len(columns))
    chunks = (matrix[columns, start : start + step].T for start in range(0, matrix.shape[1], step))
    return Encoded(chunks, FROM_DOSAGE, step, columns)
