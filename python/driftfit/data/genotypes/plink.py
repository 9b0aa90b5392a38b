"""PLINK 1: `.bed`, `.bim` and `.fam`, or `.ped` and `.map`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from driftfit.data.genotypes.matrices import (
    BYTES,
    MISSING,
    Bytes,
    Encoded,
    Matrix,
    companion,
    first_row,
    from_memory,
    split_rows,
)
from driftfit.data.genotypes.sites import Layout, check_samples
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import Rows
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

MAGIC = b"\x6c\x1b"
SUFFIXES = (".bed", ".ped")

# The first allele of a .bim is in slot 1, and the first sample in the low bits.
_FROM_BED = np.array([2, MISSING, 1, 0], dtype=np.uint8)[BYTES >> [0, 2, 4, 6] & 3]
_FROM_CONVERTF_BED = np.array([0, MISSING, 1, 2], dtype=np.uint8)[BYTES >> [0, 2, 4, 6] & 3]
# EIGENSOFT's convertf lists the reference first, in padded columns; PLINK second, between tabs.
_CONVERTF_ROW = re.compile(r" *\S+ +\S+  +-?\d+\.\d{6} +\d+ \S \S\s*")


def snp_columns(width: int, *, alleles: bool) -> tuple[str, ...]:
    """Those of a .bim or .map with `width` fields. The genetic position may be left out."""
    names = ("chromosome", "name", "centimorgans", "position") + ("allele 1", "allele 2") * alleles
    return names[:2] + names[3:] if width == len(names) - 1 else names


def read_families(path: Path) -> tuple[list[str], Popmap | None]:
    """The samples of a .fam or .ped, and their populations."""
    rows = {line: fields[:2] for line, fields in split_rows(path, 6)}
    families = [family for family, _ in rows.values()]
    samples = sample_names(path, families, [name for _, name in rows.values()])
    return samples, by_family(path, samples, families, list(rows))


def by_family(
    path: Path, samples: Sequence[str], families: Sequence[str], lines: Sequence[int]
) -> Popmap | None:
    """Families stand for populations, unless each sample has its own."""
    if len(set(families)) == len(samples):
        return None
    rows = zip(samples, families, lines, strict=True)
    return Popmap(str(path), {name: Member(Group(family), line=n) for name, family, n in rows})


def sample_names(path: Path, families: Sequence[str], individuals: Sequence[str]) -> list[str]:
    """A name that is used twice takes its family's before it."""
    uses = Counter(individuals)
    pairs = zip(families, individuals, strict=True)
    samples = [name if uses[name] == 1 else f"{family}_{name}" for family, name in pairs]
    check_samples(path, samples)
    return samples


class Plink(Matrix):
    """`.bed`, or `.ped`, which is held in memory. Families stand for populations."""

    allele_columns = ("allele 2", "allele 1")
    _dosages = _FROM_BED

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with open_binary(path) as stream:
            magic = stream.read(3)
        self._text = not magic.startswith(MAGIC)
        self.has_reference = not self._text
        if self._text:
            self.snp_path, self.sample_path = companion(path, ".map", ".pedsnp"), Path(path)
        elif magic[2:] != b"\x01":
            raise InputError(f"{path}: is not SNP by SNP; rewrite it with plink --make-bed")
        else:
            self.snp_path = companion(path, ".bim", ".pedsnp")
            self.sample_path = companion(path, ".fam", ".pedind")
        self.samples, self.popmap = read_families(self.sample_path)
        row = first_row(self.snp_path)
        width = len(row.split())
        self.snp_columns = snp_columns(width, alleles=not self._text and width > 4)
        pedsnp = ".pedsnp" in self.snp_path.suffixes
        if pedsnp and "\t" in row:  # convertf's, saved again, or PLINK's, renamed
            self.has_reference = False
        elif pedsnp or _CONVERTF_ROW.fullmatch(row):
            self.allele_columns, self._dosages = ("allele 1", "allele 2"), _FROM_CONVERTF_BED

    def _encoded(self, layout: Layout) -> Encoded:
        if self._text:
            return from_memory(self._ped[0], layout)
        encoded = self._packed(layout, 3, -(-len(self.samples) // 4), self._dosages)
        return encoded._replace(chunks=self._with_plain_padding(encoded.chunks))

    def _with_plain_padding(self, chunks: Iterator[Bytes]) -> Iterator[Bytes]:
        """Only the bits that fill each SNP's last byte show that a .fam has lost a line or two."""
        used = 2 * (len(self.samples) % 4)
        for chunk in chunks:
            if used and np.ptp(chunk[:, -1] >> used):
                raise self._mismatch(f"has genotypes for more than {len(self.samples)} samples")
            yield chunk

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
        for sample, (number, fields) in zip(dosages, split_rows(self.path, 6), strict=True):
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
