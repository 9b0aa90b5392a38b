"""PLINK 2: `.pgen`, which its makers' library decodes, with a `.pvar` and a `.psam`."""

import dataclasses
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data import truncation
from driftfit.data.genotypes import plink
from driftfit.data.genotypes.matrices import (
    BYTES,
    MISSING,
    NO_POSITION,
    Bytes,
    companion,
    draw_keys,
    first_row,
)
from driftfit.data.genotypes.sites import SLOTS, UNKNOWN, Fate, Layout, Letters, Sites, Source
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import Rows, open_table
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    from driftfit._data import CallCounter

SUFFIX = ".pgen"
MAGICS = [plink.MAGIC + bytes([mode]) for mode in (0x02, 0x03, 0x04, 0x10, 0x11)]

_FROM_INT8 = np.minimum(BYTES, MISSING)  # the library's -9 is missing
_VCF_NAMES = {
    "chromosome": "chrom",
    "name": "id",
    "position": "pos",
    "allele 1": "alt",
    "allele 2": "ref",
}
_NO_ALLELE = (".", "0", "<NON_REF>", "<*>")
_NO_POPULATION = ("NA", "NONE", "")
_ANCESTRAL = re.compile(r"(?:^|;)AA(?:_ensembl|_chimp)?=([^;|]*)")


class Pgen(Source):
    """Hard calls are counted, and dosages are not. A `.bim` or `.fam` may stand in."""

    ascertained = True

    def __init__(self, path: PathLike) -> None:
        self.path = path
        packed = Path(path).with_suffix(".pvar.zst")
        if packed.is_file() and not packed.with_suffix("").is_file():
            raise InputError(f"{packed}: unpack it first, with plink2 --zst-decompress or zstd -d")
        self._variant_path = companion(path, ".pvar", ".bim")
        self._sample_path = companion(path, ".psam", ".fam")
        self.samples, self.popmap = _read_samples(self._sample_path)

    def read(self, layout: Layout) -> Iterator[Sites]:
        counter = layout.counter(self.samples)
        step, done = layout.chunk_records(len(self.samples)), 0
        with self._reader() as reader:
            for rows in self._variant_rows():
                variants, slots = _variants(rows)
                for start in range(0, len(rows), step):
                    sites = variants[start : start + step]
                    counts = self._count(reader, counter, sites, slots[start : start + step], done)
                    done += len(sites)
                    fates = np.where(counts[:, :, SLOTS].any(axis=1), Fate.NOT_SNP, sites.fates)
                    yield dataclasses.replace(
                        sites,
                        counts=counts[:, :, :SLOTS],
                        fates=fates.astype(np.uint8),
                        sizes=tuple(counter.group_sizes()),
                    )

    def _count(
        self, reader: Any, counter: "CallCounter", sites: Sites, slots: Bytes, first: int
    ) -> NDArray[np.int32]:
        """Records x groups x slots, with one more slot for the alleles that are no SNP."""
        keys = draw_keys(sites, first)

        def count(dosages: NDArray[Any], keys: Integers) -> NDArray[np.int32]:
            found = counter.count_matrix(dosages.view(np.uint8), keys, _FROM_INT8)
            return found.reshape(len(keys), -1, 2)

        dosages = np.empty((len(sites), len(self.samples)), dtype=np.int8)
        reader.read_range(first, first + len(sites), dosages)
        counts = np.pad(count(dosages, keys), [(0, 0), (0, 0), (0, SLOTS - 1)])
        rows = np.flatnonzero(self._allele_counts[first : first + len(sites)] > 2)
        if len(rows):
            alleles = np.empty((len(rows), 2 * len(self.samples)), dtype=np.int32)
            reader.read_alleles_list((first + rows).astype(np.uint32), alleles)
            carried = np.take_along_axis(slots[rows], np.maximum(alleles, 0), axis=1)
            missing = np.uint8(MISSING) * (alleles[:, ::2] < 0)
            # Counting the copies from each slot upwards lets a haploid draw one allele of any two.
            upwards = []
            for slot in range(SLOTS + 1):
                copies = (carried >= slot).view(np.uint8)
                upwards.append(
                    count(copies[:, ::2] + copies[:, 1::2] | missing, keys[rows])[..., 1]
                )
            counts[rows] = -np.diff(np.stack(upwards, axis=2), append=0)
        return counts

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        import pgenlib

        alleles, offsets = self._allele_counts, None
        if alleles.max() > 2:
            offsets = np.append(np.uintp(0), np.cumsum(alleles, dtype=np.uintp))
        try:
            with pgenlib.PgenReader(
                os.fsencode(self.path), len(self.samples), len(alleles), allele_idx_offsets=offsets
            ) as reader:
                yield reader
        except (RuntimeError, AssertionError) as error:
            cause = error.args[0] if error.args else "no samples"
            cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
            raise InputError(
                f"{self.path}: is truncated or damaged, or does not belong with the "
                f"{len(alleles):,} variants of {self._variant_path.name} and the "
                f"{len(self.samples):,} samples of {self._sample_path.name} ({cause.strip()})"
            ) from None

    @cached_property
    def _allele_counts(self) -> Bytes:
        """The library must be told these before it reads any variant."""
        parts = []
        for rows in self._variant_rows():
            column = rows.table.require("alt")
            commas = np.array([alt.count(",") for alt in rows.columns[column].tolist()])
            rows.check(column, (rows.columns[column] != "") & (commas < 254), "1 to 254 alleles")
            parts.append((commas + 2).astype(np.uint8))
        return np.concatenate(parts)

    def _variant_rows(self) -> Iterator[Rows]:
        bim = plink.snp_columns(len(first_row(self._variant_path).split()), alleles=True)
        with open_table(
            self._variant_path,
            lambda keys: keys[:1] == ["chrom"],
            "",
            default_names=[_VCF_NAMES.get(name, name) for name in bim],
            default_separators=" ",
            skip=("##",),
        ) as table:
            yield from table.chunks(numbers=[table.require("pos")], unknown=NO_POSITION)
            if table.open_line:
                truncation.warn_of_open_line(table.path, table.open_line)


def _variants(rows: Rows) -> tuple[Sites, Bytes]:
    """The records, with no counts yet, and the slot of each of their alleles."""
    table = rows.table
    pairs = list(zip(*(rows.text(table.require(key)) for key in ("ref", "alt")), strict=True))
    codes = {pair: code for code, pair in enumerate(set(pairs))}
    kinds = np.fromiter(map(codes.__getitem__, pairs), np.intp, len(pairs))
    letters, slots, fates = zip(*(_slots(*pair) for pair in codes), strict=True)
    width = max(map(len, slots))
    positions = rows.integers(table.require("pos"), minimum=None)
    fields: dict[str, Any] = {}
    if (column := table.find("id")) is not None:
        fields["names"] = np.array(rows.text(column), dtype=object)
    if (column := table.find("filter")) is not None:
        fields["filtered"] = (rows.columns[column] != "PASS") & (rows.columns[column] != ".")
    if (column := table.find("info")) is not None:
        fields["ancestral"] = _ancestral(rows.text(column))
    sites = Sites.of(
        rows.text(table.require("chrom")),
        np.maximum(positions, 0),
        alleles=np.array(letters, dtype=f"S{SLOTS}").view(np.uint8).reshape(-1, SLOTS)[kinds],
        counts=np.empty((len(rows), 0, 0), dtype=np.int32),
        fates=np.where(positions < 0, Fate.OUTSIDE, np.array(fates)[kinds]).astype(np.uint8),
        sizes=(),
        progress=table.progress,
        **fields,
    )
    return sites, np.array([row + [0] * (width - len(row)) for row in slots], np.uint8)[kinds]


def _slots(reference: str, alternatives: str) -> tuple[bytes, list[int], Fate]:
    """The letters in the slots, each allele's slot (`SLOTS` if it is no SNP), and the fate."""
    reference, others = reference.upper(), alternatives.upper().split(",")
    letters, slots = reference[:1], [0]
    for allele in others:
        is_snp = allele[1:] == reference[1:] and allele[:1] in set("ACGT1234B")
        if is_snp and allele[0] not in letters and len(letters) < SLOTS:
            letters += allele[0]
        slots.append(letters.index(allele[0]) if is_snp and allele[0] in letters else SLOTS)
    fate = Fate.INVARIANT if set(others) <= set(_NO_ALLELE) else Fate.NOT_SNP
    return letters.encode("ascii", "replace"), slots, Fate.KEPT if len(letters) > 1 else fate


def _ancestral(infos: list[str]) -> Letters:
    tags = [tag[1] if tag else None for tag in map(_ANCESTRAL.search, infos)]
    letters = {None: 0} | {base: ord(base) for base in "ACGTacgt"}
    return np.array([letters.get(tag, UNKNOWN) for tag in tags], dtype=np.uint8)


def _read_samples(path: Path) -> tuple[list[str], Popmap | None]:
    """A column of populations comes before the families."""
    names = ("FID", "IID")
    with open_table(path, lambda keys: "iid" in keys, "", default_names=names) as table:
        if not table.header_line:
            return plink.read_families(path)
        rows = table.read()
    family = table.find("fid")
    families = ["0"] * len(rows) if family is None else rows.text(family)
    samples = plink.sample_names(path, families, rows.text(table.require("iid")))
    if (column := table.find("population", "pop")) is not None:
        populations = rows.names(column)
        if table.open_line and column == len(table.names) - 1:
            truncation.refuse_cut_name(path, table.open_line, populations)
        rows_by_sample = zip(samples, populations, rows.lines.tolist(), strict=True)
        members = {
            sample: Member(Group(population), line=line)
            for sample, population, line in rows_by_sample
            if population not in _NO_POPULATION
        }
        return samples, Popmap(str(path), members)
    if set(families) == {"0"}:
        return samples, None
    return samples, plink.by_family(path, samples, families, rows.lines.tolist())
