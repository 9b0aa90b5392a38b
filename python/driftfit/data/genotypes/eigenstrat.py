"""EIGENSOFT's formats: a matrix in one of four encodings, with a `.snp` and an `.ind`."""

import itertools
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from driftfit.data import truncation
from driftfit.data.genotypes.matrices import (
    BYTES,
    FROM_DOSAGE,
    MISSING,
    Bytes,
    Encoded,
    Matrix,
    companion,
    first_row,
    from_memory,
    split_rows,
)
from driftfit.data.genotypes.sites import Layout, Sites, check_samples
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

SUFFIXES = (".geno", ".tgeno", ".eigenstratgeno", ".packedancestrymapgeno", ".ancestrymapgeno")

# The first allele of a .snp is in slot 0, and the first sample in the high bits.
_FROM_PACKED = np.array([2, 1, 0, MISSING], dtype=np.uint8)[BYTES >> [6, 4, 2, 0] & 3]
_FROM_DIGIT = np.full((256, 1), MISSING, dtype=np.uint8)
_FROM_DIGIT[list(b"0129"), 0] = 2, 1, 0, MISSING
_PACKED_HEADER_BYTES = 48
_HASHES = re.compile(rb"T?GENO +\d+ +\d+ +([0-9a-f]{1,8}) +([0-9a-f]{1,8})\b", re.IGNORECASE)


def hash_names(names: Sequence[str], earlier: int = 0) -> int:
    """What a packed header records of the names and their order. It goes on from `earlier`."""
    encoded = np.array([name.encode() for name in names], dtype=bytes)
    hashes = np.zeros(len(names), dtype=np.uint32)
    for letters in encoded.view(np.int8).reshape(len(names), -1).T:
        hashes = np.where(letters != 0, hashes * np.uint32(23) + letters.astype(np.uint32), hashes)
    for each in hashes.tolist():
        earlier = (earlier * 17 & 0xFFFFFFFF) ^ each
    return earlier


class Eigenstrat(Matrix):
    """Text, packed, transposed, or a line for each genotype, which is held in memory."""

    hashcheck = True

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.snp_path, self.sample_path = companion(path, ".snp"), companion(path, ".ind")
        rows = list(split_rows(self.sample_path, 3))
        self.samples = [fields[0] for _, fields in rows]
        check_samples(self.sample_path, self.samples)
        if truncation.open_line(self.sample_path) == rows[-1][0]:
            truncation.refuse_cut_name(self.sample_path, rows[-1][0], [f[2] for _, f in rows])
        alleles = self.allele_columns * (len(first_row(self.snp_path).split()) > 4)
        self.snp_columns = ("name", "chromosome", "Morgans", "position", *alleles)
        members = {f[0]: Member(Group(f[2]), line=line) for line, f in rows if f[2] != "Ignore"}
        self.popmap = Popmap(str(self.sample_path), members)

    def read(self, layout: Layout) -> Iterator[Sites]:
        with open_binary(self.path) as stream:
            header = _HASHES.match(stream.read(_PACKED_HEADER_BYTES)) if self.hashcheck else None
        # Some programs write 0 for no hash.
        of_samples, of_snps = (int(word, 16) for word in header.groups()) if header else (0, 0)
        found = 0
        for number, sites in enumerate(super().read(layout)):
            # By now the number of samples has been checked, which is the plainer fault.
            if number == 0 and of_samples not in (0, hash_names(self.samples)):
                raise self._changed(self.sample_path, "samples", "; --popmap regroups them")
            if of_snps:
                found = hash_names(sites.names.tolist(), found)
            yield sites
        if found != of_snps:
            raise self._changed(self.snp_path, "SNPs")

    def _changed(self, path: PathLike, what: str, advice: str = "") -> InputError:
        return InputError(
            f"{path}: does not match the hash in the header of {self.path}, so its {what} have "
            f"been sorted, replaced or renamed. Use the file that came with the genotypes{advice}. "
            "If they were only renamed, and are in the same order, pass --no-hashcheck"
        )

    def _encoded(self, layout: Layout) -> Encoded:
        with open_binary(self.path) as stream:
            start = stream.readline(1000)
        words = start.partition(b"\0")[0].split()
        if words[:1] not in ([b"GENO"], [b"TGENO"]):
            if len(words) == 3:
                return from_memory(self._triples, layout)
            step = layout.chunk_records(len(self.samples))
            return Encoded(self._digits(step), _FROM_DIGIT, step)
        if len(words) < 3 or words[1] != b"%d" % len(self.samples) or not words[2].isdigit():
            raise self._mismatch(f"its header does not give {len(self.samples)} samples")
        if words[0] == b"TGENO":
            return self._transposed(layout, int(words[2]))
        width = max(_PACKED_HEADER_BYTES, -(-len(self.samples) // 4))
        return self._packed(layout, width, width, _FROM_PACKED)

    def _transposed(self, layout: Layout, snps: int) -> Encoded:
        width, rest = divmod(os.path.getsize(self.path) - _PACKED_HEADER_BYTES, len(self.samples))
        shape, least = (len(self.samples), width), -(-snps // 4)
        if rest or width not in (least, max(least, _PACKED_HEADER_BYTES)):  # rows may be padded
            raise self._mismatch(f"its size does not fit {shape[0]} samples and {snps} SNPs")
        columns = layout.columns
        step = -(-layout.chunk_records(len(columns)) // 4) * 4

        def chunks() -> Iterator[Bytes]:
            for start in range(0, snps, step):
                packed = np.memmap(self.path, np.uint8, "r", _PACKED_HEADER_BYTES, shape)
                part = packed[columns, start // 4 : (start + step) // 4]
                dosages = np.take(_FROM_PACKED, part, axis=0).reshape(len(columns), -1)
                yield dosages[:, : snps - start].T

        return Encoded(chunks(), FROM_DOSAGE, step, columns)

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
        codes = {"0": 2, "1": 1, "2": 0, "-1": MISSING, "9": MISSING}
        cell = (0, 0)
        for number, fields in split_rows(self.path, 3):
            try:
                cell = samples[fields[1]], snps[fields[0]]
                dosages[cell] = codes[fields[2]]
            except KeyError as unknown:
                raise InputError(
                    f"{self.path}, line {number}: {unknown} is no known SNP, sample or genotype"
                ) from None
        # Missing genotypes may be left out, so this is no proof.
        if cell[1] < len(snps) - 1 and np.all(dosages[:, -1] == MISSING):
            message = f"{self.path}: has no genotype for the last SNP; is it truncated?"
            warnings.warn(message, stacklevel=1)
        return dosages
