"""PLINK and EIGENSTRAT: a matrix of genotypes, with a file of SNPs and a file of samples."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driftfit.data.cells import Integers
from driftfit.data.genotypes.sites import Layout, Sites, Source, allele_letters, share_read
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.text import open_binary, open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

PLINK_MAGIC = b"\x6c\x1b"
PLINK_SUFFIXES = (".bed", ".ped")
EIGENSTRAT_SUFFIXES = (
    *(".geno", ".tgeno", ".eigenstratgeno"),
    *(".packedancestrymapgeno", ".ancestrymapgeno"),
)

# SNPs x samples: copies of the allele in slot 1, or _MISSING.
Dosages = NDArray[np.uint8]
Chunk = tuple[Dosages, float]  # with the share of the file read
Snp = tuple[str, str, int, tuple[str, str]]  # name, chromosome, position, alleles by slot

_MISSING = 3
_INVALID = 4
_PACKED_HEADER_BYTES = 48
_FROM_BED = np.array([2, _MISSING, 1, 0], dtype=np.uint8)  # PLINK's first allele is in slot 1
_FROM_PACKED = np.array([2, 1, 0, _MISSING], dtype=np.uint8)  # EIGENSTRAT's is in slot 0
_FROM_DIGIT = np.full(256, _INVALID, dtype=np.uint8)
_FROM_DIGIT[list(b"0129")] = _FROM_PACKED


def _rows(path: PathLike, width: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and blank-separated fields of each row, which must have `width` or more."""
    with open_text(path) as stream:
        for number, fields in enumerate(map(str.split, stream), 1):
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


def _unpack(packed: NDArray[np.uint8], places: Integers, *, high_first: bool) -> Dosages:
    """The two-bit values at `places` along each row."""
    shifts = (2 * (3 - places % 4 if high_first else places % 4)).astype(np.uint8)
    return (np.take(packed, places // 4, axis=1) >> shifts) & np.uint8(3)


def _draw(positions: Integers, columns: Integers) -> NDArray[np.uint64]:
    """Which allele of a heterozygote a haploid sample gives: the VCF scanner's choice."""
    key = ((positions << 20) + columns).astype(np.uint64)
    return (((key ^ (key >> np.uint64(23))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)) % 2


class _Matrix(Source):
    ascertained = True
    snp_path: Path
    sample_path: Path

    def _dosages(self, columns: Integers, step: int) -> Iterator[Chunk]:
        raise NotImplementedError

    def _snp(self, fields: list[str], index: int) -> Snp:
        raise NotImplementedError

    def _snps(self) -> Iterator[Snp]:
        for index, (number, fields) in enumerate(_rows(self.snp_path, 4)):
            if not (fields[3].isdecimal() and len(fields[3]) < 15):
                raise InputError(f"{self.snp_path}, line {number}: {fields[3]!r} is no position")
            yield self._snp(fields, index)

    def _mismatch(self, what: str) -> InputError:
        return InputError(
            f"{self.path}: {what}; it is truncated, or does not belong with "
            f"{self.snp_path.name} and {self.sample_path.name}"
        )

    def read(self, layout: Layout) -> Iterator[Sites]:
        columns = layout.columns
        haploid = layout.haploid[columns]
        ploidy = np.where(haploid, 1, 2).astype(np.uint8)
        ever_called = np.zeros(len(columns), dtype=bool)
        snps, done = self._snps(), 0
        step = layout.chunk_records(len(self.samples) // 4)
        for dosages, progress in self._dosages(columns, step):
            rows = list(itertools.islice(snps, len(dosages)))
            done += len(rows)
            if len(rows) < len(dosages):
                raise self._mismatch(f"has more than the {done} SNPs that are listed")
            names, chromosomes, places, pairs = zip(*rows, strict=True)
            positions = np.array(places)
            is_called = dosages != _MISSING
            ever_called |= is_called.any(axis=0)
            if haploid.any():
                site, column = np.nonzero((dosages == 1) & haploid)
                dosages[site, column] = 2 * _draw(positions[site], columns[column])
                dosages >>= haploid.astype(np.uint8)
            second = layout.sum_by_group(dosages * is_called)
            called = layout.sum_by_group(is_called * ploidy)
            alleles, fates = allele_letters(pairs)
            yield Sites.of(
                chromosomes,
                positions,
                names=np.array(names, dtype=object),
                alleles=alleles,
                counts=np.stack([called - second, second], axis=2),
                fates=fates,
                sizes=tuple(layout.sum_by_group((ever_called * ploidy)[None])[0].tolist()),
                progress=progress,
            )
        if left := sum(1 for _ in snps):
            raise self._mismatch(f"ends after {done} of {done + left} SNPs")

    def _records(self, offset: int, width: int, step: int) -> Iterator[Chunk]:
        """Binary records of `width` bytes, one for each SNP."""
        with open_binary(self.path) as stream:
            stream.read(offset)
            while data := stream.read(width * step):
                if len(data) % width:
                    raise self._mismatch(f"its size does not fit {len(self.samples)} samples")
                yield np.frombuffer(data, dtype=np.uint8).reshape(-1, width), share_read(stream)


def _in_steps(matrix: Dosages, columns: Integers, step: int) -> Iterator[Chunk]:
    for start in range(0, len(matrix), step):
        yield matrix[start : start + step, columns], start / len(matrix)


class Plink(_Matrix):
    """`.bed`, or `.ped`, which is held in memory. Families stand for populations."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with open_binary(path) as stream:
            magic = stream.read(3)
        self._text = not magic.startswith(PLINK_MAGIC)
        self._alleles: list[tuple[str, str]] = []
        if self._text:
            self.snp_path, self.sample_path = _companion(path, ".map", ".pedsnp"), Path(path)
        elif magic[2:] != b"\x01":
            raise InputError(f"{path}: is not SNP by SNP; rewrite it with plink --make-bed")
        else:
            self.snp_path = _companion(path, ".bim", ".pedsnp")
            self.sample_path = _companion(path, ".fam", ".pedind")
        rows = [(line, fields[0], fields[1]) for line, fields in _rows(self.sample_path, 6)]
        if not rows:
            raise InputError(f"{self.sample_path}: is empty")
        uses = Counter(name for _, _, name in rows)
        self.samples = [name if uses[name] == 1 else f"{family}_{name}" for _, family, name in rows]
        if len({family for _, family, _ in rows}) < len(rows):
            members = (Member(Group(family), line=line) for line, family, _ in rows)
            self.popmap = Popmap(
                str(self.sample_path), dict(zip(self.samples, members, strict=True))
            )

    def _snp(self, fields: list[str], index: int) -> Snp:
        alleles = (fields[5], fields[4]) if len(fields) > 5 else ("0", "1")
        return fields[1], fields[0], int(fields[3]), self._alleles[index] if self._text else alleles

    def _dosages(self, columns: Integers, step: int) -> Iterator[Chunk]:
        if self._text:
            yield from _in_steps(self._read_ped(), columns, step)
            return
        for packed, progress in self._records(3, -(-len(self.samples) // 4), step):
            yield _FROM_BED[_unpack(packed, columns, high_first=False)], progress

    def _read_ped(self) -> Dosages:
        snps = sum(1 for _ in _rows(self.snp_path, 4))
        dosages = np.empty((snps, len(self.samples)), dtype=np.uint8)
        alleles = np.full((snps, 2), "0", dtype=object)  # in order of first appearance
        for sample, (number, fields) in enumerate(_rows(self.path, 6)):
            if len(fields) != 6 + 2 * snps:
                raise self._mismatch(f"line {number} does not have two alleles for {snps} SNPs")
            calls = np.array(fields[6:], dtype=object).reshape(snps, 2)
            for copy in calls.T:
                alleles[:, 0] = np.where(alleles[:, 0] == "0", copy, alleles[:, 0])
                new = (alleles[:, 1] == "0") & (copy != alleles[:, 0])
                alleles[new, 1] = copy[new]
            missing, second = calls == "0", calls != alleles[:, :1]
            if np.any(third := second & ~missing & (calls != alleles[:, 1:])):
                snp = np.argwhere(third)[0, 0] + 1
                raise InputError(f"{self.path}, line {number}: SNP {snp} has a third allele")
            dosages[:, sample] = np.where(missing.any(axis=1), _MISSING, second.sum(axis=1))
        self._alleles = list(map(tuple, alleles.tolist()))
        return dosages


class Eigenstrat(_Matrix):
    """Text, packed, transposed, or a line for each genotype, which is held in memory."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.snp_path, self.sample_path = _companion(path, ".snp"), _companion(path, ".ind")
        rows = list(_rows(self.sample_path, 3))
        if not rows:
            raise InputError(f"{self.sample_path}: is empty")
        self.samples = [fields[0] for _, fields in rows]
        members = {f[0]: Member(Group(f[2]), line=line) for line, f in rows if f[2] != "Ignore"}
        self.popmap = Popmap(str(self.sample_path), members)
        name, count = Counter(self.samples).most_common(1)[0]
        if count > 1:
            raise InputError(f"{self.sample_path}: lists the sample {name} {count} times")

    def _snp(self, fields: list[str], index: int) -> Snp:
        alleles = (fields[4], fields[5]) if len(fields) > 5 else ("0", "1")
        return fields[0], fields[1], int(fields[3]), alleles

    def _dosages(self, columns: Integers, step: int) -> Iterator[Chunk]:
        with open_binary(self.path) as stream:
            start = stream.readline(1000)
        words = start.partition(b"\0")[0].split()
        if words[:1] not in ([b"GENO"], [b"TGENO"]):
            if len(words) == 3:
                return _in_steps(self._read_triples(), columns, step)
            return self._digits(columns, step)
        if len(words) < 3 or words[1] != b"%d" % len(self.samples) or not words[2].isdigit():
            raise self._mismatch(f"its header does not give {len(self.samples)} samples")
        if words[0] == b"TGENO":
            return self._transposed(columns, step, int(words[2]))
        width = max(_PACKED_HEADER_BYTES, -(-len(self.samples) // 4))
        return (
            (_FROM_PACKED[_unpack(packed, columns, high_first=True)], progress)
            for packed, progress in self._records(width, width, step)
        )

    def _transposed(self, columns: Integers, step: int, snps: int) -> Iterator[Chunk]:
        shape = len(self.samples), max(_PACKED_HEADER_BYTES, -(-snps // 4))
        if os.path.getsize(self.path) != _PACKED_HEADER_BYTES + shape[0] * shape[1]:
            raise self._mismatch(f"its size does not fit {shape[0]} samples and {snps} SNPs")
        packed = np.memmap(self.path, np.uint8, "r", _PACKED_HEADER_BYTES, shape)
        for start in range(0, snps, step):
            places = np.arange(start, min(start + step, snps))
            part = packed[columns, start // 4 : places[-1] // 4 + 1]
            codes = _unpack(part, places - start // 4 * 4, high_first=True)
            yield _FROM_PACKED[codes.T], start / snps

    def _digits(self, columns: Integers, step: int) -> Iterator[Chunk]:
        with open_binary(self.path) as stream:
            numbered = ((n, row) for n, row in enumerate(map(bytes.strip, stream), 1) if row)
            while rows := list(itertools.islice(numbered, step)):
                for number, row in rows:
                    if len(row) != len(self.samples):
                        raise self._mismatch(
                            f"line {number} has {len(row)} genotypes, not {len(self.samples)}"
                        )
                digits = np.frombuffer(b"".join(row for _, row in rows), dtype=np.uint8)
                dosages = _FROM_DIGIT[np.take(digits.reshape(len(rows), -1), columns, axis=1)]
                if dosages.max() == _INVALID:
                    number = rows[dosages.max(axis=1).argmax()][0]
                    raise InputError(f"{self.path}, line {number}: a genotype is not 0, 1, 2 or 9")
                yield dosages, share_read(stream)

    def _read_triples(self) -> Dosages:
        snps = {snp[0]: row for row, snp in enumerate(self._snps())}
        samples = {name: column for column, name in enumerate(self.samples)}
        codes = {"0": 2, "1": 1, "2": 0, "-1": _MISSING, "9": _MISSING}
        dosages = np.full((len(snps), len(samples)), _MISSING, dtype=np.uint8)
        for number, fields in _rows(self.path, 3):
            try:
                dosages[snps[fields[0]], samples[fields[1]]] = codes[fields[2]]
            except KeyError as unknown:
                raise InputError(
                    f"{self.path}, line {number}: {unknown} is no known SNP, sample or genotype"
                ) from None
        return dosages
