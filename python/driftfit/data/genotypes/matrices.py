"""PLINK and EIGENSTRAT: a matrix of genotypes, with a file of SNPs and a file of samples."""

import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.genotypes.sites import Layout, Sites, Source, allele_letters, check_samples
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import Rows, open_table
from driftfit.data.text import open_binary, open_text
from driftfit.errors import InputError, LimitError
from driftfit.files import PathLike

MAX_GENOTYPES_IN_MEMORY = 2_000_000_000
PLINK_MAGIC = b"\x6c\x1b"
PLINK_SUFFIXES = (".bed", ".ped")
EIGENSTRAT_SUFFIXES = (
    *(".geno", ".tgeno", ".eigenstratgeno"),
    *(".packedancestrymapgeno", ".ancestrymapgeno"),
)

Bytes = NDArray[np.uint8]

# A dosage is the copies of the allele in slot 1, or _MISSING. These give each byte's dosages.
_MISSING = 3
_BYTES = np.arange(256, dtype=np.uint8)[:, None]
_FROM_DOSAGE = _BYTES
# PLINK's first allele is in slot 1, and its first sample in the low bits. EIGENSTRAT's are not.
_FROM_BED = np.array([2, _MISSING, 1, 0], dtype=np.uint8)[_BYTES >> [0, 2, 4, 6] & 3]
_FROM_PACKED = np.array([2, 1, 0, _MISSING], dtype=np.uint8)[_BYTES >> [6, 4, 2, 0] & 3]
_FROM_DIGIT = np.full((256, 1), _MISSING, dtype=np.uint8)
_FROM_DIGIT[list(b"0129"), 0] = 2, 1, 0, _MISSING
_PACKED_HEADER_BYTES = 48


class _Encoded(NamedTuple):
    chunks: Iterator[Bytes]  # SNPs x bytes
    dosages: Bytes  # of each byte
    step: int  # SNPs in every chunk but the last
    columns: Integers | None = None  # the samples that a chunk holds, if not all


def _rows(path: PathLike, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its first `width` fields, with any rest as one more."""
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = line.split(None, width)
            if not fields or fields[0].startswith("#"):
                continue
            if len(fields) < width:
                raise InputError(f"{path}, line {number}: has {len(fields)} fields, not {width}")
            yield number, fields


def _companion(path: PathLike, *suffixes: str) -> Path:
    stem = Path(os.fspath(path).removesuffix(".gz"))
    for suffix in suffixes:
        for candidate in (stem.with_suffix(suffix), stem.with_suffix(suffix + ".gz")):
            if candidate.is_file():
                return candidate
    raise InputError(f"{path}: needs {stem.with_suffix(suffixes[0])} beside it")


class _Matrix(Source):
    ascertained = True
    snp_path: Path
    sample_path: Path
    snp_columns: tuple[str, ...]
    allele_columns: tuple[int, int]  # for slots 0 and 1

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
            done += len(snps)
            counts = counter.count_matrix(chunk, snps.positions, dosages).reshape(len(snps), -1, 2)
            yield dataclasses.replace(snps, counts=counts, sizes=tuple(counter.group_sizes()))

    def _encoded(self, layout: Layout) -> _Encoded:
        raise NotImplementedError

    def _allele_pairs(self, rows: Rows, first: int) -> list[tuple[str, str]]:
        """`first` is the number of SNPs before these."""
        if len(rows.columns) < 6:
            return [("0", "1")] * len(rows)
        reference, other = self.allele_columns
        return list(zip(rows.text(reference), rows.text(other), strict=True))

    def _snp_rows(self) -> Iterator[Rows]:
        with open_table(
            self.snp_path,
            lambda _: False,
            "",
            default_names=self.snp_columns,
            default_separators=" ",
        ) as table:
            yield from table.chunks(numbers=[3])

    @cached_property
    def _snp_count(self) -> int:
        return sum(map(len, self._snp_rows()))

    def _snps(self, step: int) -> Iterator[Sites]:
        """The SNP file, `step` rows at a time, with no counts yet."""
        held, done = None, 0
        for rows in self._snp_rows():
            alleles, fates = allele_letters(self._allele_pairs(rows, done))
            done += len(rows)
            snps = Sites.of(
                rows.text(self.snp_columns.index("chromosome")),
                rows.integers(3),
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

    def _packed(self, layout: Layout, offset: int, width: int, dosages: Bytes) -> _Encoded:
        """Binary records of `width` bytes, one for each SNP."""
        step = layout.chunk_records(width)

        def chunks() -> Iterator[Bytes]:
            with open_binary(self.path) as stream:
                stream.read(offset)
                while data := stream.read(width * step):
                    if len(data) % width:
                        raise self._mismatch(f"its size does not fit {len(self.samples)} samples")
                    yield np.frombuffer(data, dtype=np.uint8).reshape(-1, width)

        return _Encoded(chunks(), dosages, step)

    def _empty_matrix(self) -> Bytes:
        """Samples x SNPs, for the formats that are not stored SNP by SNP."""
        shape = len(self.samples), self._snp_count
        if shape[0] * shape[1] > MAX_GENOTYPES_IN_MEMORY:
            raise LimitError(
                f"{self.path}: this format is held in memory, and so may have up to "
                f"{MAX_GENOTYPES_IN_MEMORY:,} genotypes: convert it to .bed or packed .geno"
            )
        return np.full(shape, _MISSING, dtype=np.uint8)


def _from_memory(matrix: Bytes, layout: Layout) -> _Encoded:
    columns = layout.columns
    step = layout.chunk_records(len(columns))
    chunks = (matrix[columns, start : start + step].T for start in range(0, matrix.shape[1], step))
    return _Encoded(chunks, _FROM_DOSAGE, step, columns)


class Plink(_Matrix):
    """`.bed`, or `.ped`, which is held in memory. Families stand for populations."""

    snp_columns = ("chromosome", "name", "centimorgans", "position")
    allele_columns = (5, 4)

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with open_binary(path) as stream:
            magic = stream.read(3)
        self._text = not magic.startswith(PLINK_MAGIC)
        self.has_reference = not self._text
        if self._text:
            self.snp_path, self.sample_path = _companion(path, ".map", ".pedsnp"), Path(path)
        elif magic[2:] != b"\x01":
            raise InputError(f"{path}: is not SNP by SNP; rewrite it with plink --make-bed")
        else:
            self.snp_path = _companion(path, ".bim", ".pedsnp")
            self.sample_path = _companion(path, ".fam", ".pedind")
        rows = [(line, fields[0], fields[1]) for line, fields in _rows(self.sample_path, 6)]
        uses = Counter(name for _, _, name in rows)
        self.samples = [name if uses[name] == 1 else f"{family}_{name}" for _, family, name in rows]
        check_samples(self.sample_path, self.samples)
        if len({family for _, family, _ in rows}) < len(rows):
            members = (Member(Group(family), line=line) for line, family, _ in rows)
            self.popmap = Popmap(
                str(self.sample_path), dict(zip(self.samples, members, strict=True))
            )

    def _encoded(self, layout: Layout) -> _Encoded:
        if self._text:
            return _from_memory(self._ped[0], layout)
        return self._packed(layout, 3, -(-len(self.samples) // 4), _FROM_BED)

    def _allele_pairs(self, rows: Rows, first: int) -> list[tuple[str, str]]:
        if not self._text:
            return super()._allele_pairs(rows, first)
        letters = self._ped[1][:, first : first + len(rows)]
        return list(zip(*(row.tobytes().decode() for row in letters), strict=True))

    @cached_property
    def _ped(self) -> tuple[Bytes, Bytes]:
        """The dosages, and 2 x SNPs alleles in order of first appearance."""
        dosages, unknown = self._empty_matrix(), ord("0")
        first, second = alleles = np.full((2, self._snp_count), unknown, dtype=np.uint8)
        for sample, (number, fields) in zip(dosages, _rows(self.path, 6), strict=True):
            text = "".join(fields[6:]).encode("ascii", "replace")
            letters = text.translate(None, b" \t\n")
            if len(letters) > alleles.size:  # longer alleles belong to indels
                letters = b"".join(word if len(word) == 1 else b"I" for word in text.split())
            if len(letters) != alleles.size:
                raise self._mismatch(f"line {number} lacks two alleles for {len(first)} SNPs")
            calls = np.ascontiguousarray(np.frombuffer(letters, np.uint8).reshape(-1, 2).T)
            for copy in calls:
                np.copyto(first, copy, where=first == unknown)
                np.copyto(second, copy, where=(second == unknown) & (copy != first))
            missing, other = calls == unknown, calls != first
            if np.any(third := other & ~missing & (calls != second)):
                snp = third.any(axis=0).argmax() + 1
                raise InputError(f"{self.path}, line {number}: SNP {snp} has a third allele")
            np.copyto(sample, other.sum(axis=0, dtype=np.uint8), where=~missing.any(axis=0))
        return dosages, alleles


class Eigenstrat(_Matrix):
    """Text, packed, transposed, or a line for each genotype, which is held in memory."""

    snp_columns = ("name", "chromosome", "Morgans", "position")
    allele_columns = (4, 5)

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.snp_path, self.sample_path = _companion(path, ".snp"), _companion(path, ".ind")
        rows = list(_rows(self.sample_path, 3))
        self.samples = [fields[0] for _, fields in rows]
        check_samples(self.sample_path, self.samples)
        members = {f[0]: Member(Group(f[2]), line=line) for line, f in rows if f[2] != "Ignore"}
        self.popmap = Popmap(str(self.sample_path), members)

    def _encoded(self, layout: Layout) -> _Encoded:
        with open_binary(self.path) as stream:
            start = stream.readline(1000)
        words = start.partition(b"\0")[0].split()
        if words[:1] not in ([b"GENO"], [b"TGENO"]):
            if len(words) == 3:
                return _from_memory(self._triples, layout)
            step = layout.chunk_records(len(self.samples))
            return _Encoded(self._digits(step), _FROM_DIGIT, step)
        if len(words) < 3 or words[1] != b"%d" % len(self.samples) or not words[2].isdigit():
            raise self._mismatch(f"its header does not give {len(self.samples)} samples")
        if words[0] == b"TGENO":
            return self._transposed(layout, int(words[2]))
        width = max(_PACKED_HEADER_BYTES, -(-len(self.samples) // 4))
        return self._packed(layout, width, width, _FROM_PACKED)

    def _transposed(self, layout: Layout, snps: int) -> _Encoded:
        shape = len(self.samples), max(_PACKED_HEADER_BYTES, -(-snps // 4))
        if os.path.getsize(self.path) != _PACKED_HEADER_BYTES + shape[0] * shape[1]:
            raise self._mismatch(f"its size does not fit {shape[0]} samples and {snps} SNPs")
        columns = layout.columns
        step = -(-layout.chunk_records(len(columns)) // 4) * 4

        def chunks() -> Iterator[Bytes]:
            for start in range(0, snps, step):
                packed = np.memmap(self.path, np.uint8, "r", _PACKED_HEADER_BYTES, shape)
                part = packed[columns, start // 4 : (start + step) // 4]
                dosages = np.take(_FROM_PACKED, part, axis=0).reshape(len(columns), -1)
                yield dosages[:, : snps - start].T

        return _Encoded(chunks(), _FROM_DOSAGE, step, columns)

    def _digits(self, step: int) -> Iterator[Bytes]:
        with open_binary(self.path) as stream:
            numbered = ((n, row) for n, row in enumerate(map(bytes.strip, stream), 1) if row)
            while rows := list(itertools.islice(numbered, step)):
                for number, row in rows:
                    if len(row) != len(self.samples):
                        raise self._mismatch(
                            f"line {number} has {len(row)} genotypes, not {len(self.samples)}"
                        )
                digits = np.frombuffer(b"".join(row for _, row in rows), dtype=np.uint8)
                invalid = (digits - np.uint8(ord("0")) > 2) & (digits != ord("9"))
                if invalid.any():
                    number = rows[invalid.argmax() // len(self.samples)][0]
                    raise InputError(f"{self.path}, line {number}: a genotype is not 0, 1, 2 or 9")
                yield digits.reshape(len(rows), -1)

    @cached_property
    def _triples(self) -> Bytes:
        dosages = self._empty_matrix()
        names = (name for rows in self._snp_rows() for name in rows.text(0))
        snps = {name: row for row, name in enumerate(names)}
        samples = {name: column for column, name in enumerate(self.samples)}
        codes = {"0": 2, "1": 1, "2": 0, "-1": _MISSING, "9": _MISSING}
        for number, fields in _rows(self.path, 3):
            try:
                dosages[samples[fields[1]], snps[fields[0]]] = codes[fields[2]]
            except KeyError as unknown:
                raise InputError(
                    f"{self.path}, line {number}: {unknown} is no known SNP, sample or genotype"
                ) from None
        return dosages
