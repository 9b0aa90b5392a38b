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

from driftfit.arrays import Integers, ranges
from driftfit.data import truncation
from driftfit.data.genotypes import plink
from driftfit.data.genotypes.matrices import (
    BYTES,
    MISSING,
    NO_POSITION,
    Bytes,
    companion,
    first_row,
)
from driftfit.data.genotypes.sites import SLOTS, Fate, Layout, Sites, Source
from driftfit.data.genotypes.vcf import scan_records
from driftfit.data.popmap import Group, Member, Popmap
from driftfit.data.tables import Rows, open_table
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    from driftfit._data import CallCounter

SUFFIX = ".pgen"
MAGICS = [plink.MAGIC + bytes([mode]) for mode in (0x02, 0x03, 0x04, 0x10, 0x11)]

Slots = NDArray[np.int8]  # rows x alleles: the slot of each, or -1 if it has no base there

_FROM_INT8 = np.minimum(BYTES, MISSING)  # the library's -9 is missing
_VCF_NAMES = {
    "chromosome": "chrom",
    "name": "id",
    "position": "pos",
    "allele 1": "alt",
    "allele 2": "ref",
}
_PLINK_ALLELES = {"0": ".", "B": "9"}  # as a VCF may have them: none, and an array's second
_NO_ALLELE = (".", "<NON_REF>", "<*>", "<X>")
_NO_POPULATION = ("NA", "NONE", "")
_ANCESTRAL = re.compile(r"(?:^|;)(AA(?:_ensembl|_chimp)?=[^;|\s]*)")


class Pgen(Source):
    """Hard calls are counted, and dosages are not. A `.bim` or `.fam` may stand in."""

    ascertained = True
    variants_only = True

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
                every, slots = _variants(rows)
                variants = done + np.cumsum(every.spans > 0) - 1
                done += len(rows)
                for start in range(0, len(every), step):
                    part = slice(start, start + step)
                    sites = every[part]
                    counts, diploids = self._count(
                        reader, counter, sites, slots[part], variants[part]
                    )
                    unlisted = (sites.fates == Fate.INVARIANT) & counts[:, :, 0].any(axis=1)
                    yield dataclasses.replace(
                        sites,
                        counts=counts[:, :, 1:],
                        diploids=diploids,
                        fates=np.where(unlisted, Fate.NOT_SNP, sites.fates).astype(np.uint8),
                        sizes=tuple(counter.group_sizes()),
                    )

    def _count(
        self, reader: Any, counter: "CallCounter", sites: Sites, slots: Slots, variants: Integers
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The counts, with one more slot in front for alleles with no base; and the diploids."""
        keys = counter.draw_keys(sites.positions)

        def count(dosages: NDArray[Any], keys: Integers) -> list[NDArray[np.int32]]:
            found = counter.count_matrix(dosages.view(np.uint8), keys, _FROM_INT8)
            return [part.reshape(len(keys), len(counter.group_sizes()), -1) for part in found]

        dosages = np.empty((len(sites), len(self.samples)), dtype=np.int8)
        reader.read_list(variants.astype(np.uint32), dosages)
        pairs, diploids = count(dosages, keys)
        counts = np.pad(pairs * [1, 0], [(0, 0), (0, 0), (1, SLOTS - 2)]).astype(np.int32)
        counts[np.arange(len(sites)), :, slots[:, 1] + 1] += pairs[:, :, 1]
        rows = np.flatnonzero(self._allele_counts[variants] > 2)
        if len(rows):
            alleles = np.empty((len(rows), 2 * len(self.samples)), dtype=np.int32)
            reader.read_alleles_list(variants[rows].astype(np.uint32), alleles)
            carried = np.take_along_axis(slots[rows], np.maximum(alleles, 0), axis=1)
            missing = np.uint8(MISSING) * (alleles[:, ::2] < 0)
            # Counting the copies from each slot upwards lets a haploid draw one allele of any two.
            upwards = []
            for slot in range(-1, SLOTS):
                copies = (carried >= slot).view(np.uint8)
                found, calls = count(copies[:, ::2] + copies[:, 1::2] | missing, keys[rows])
                upwards.append(found[..., 1])
                if slot == 1:
                    diploids[rows] = calls
            counts[rows] = -np.diff(np.stack(upwards, axis=2), append=0)
        return counts, diploids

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


def _variants(rows: Rows) -> tuple[Sites, Slots]:
    """A row for each SNP in these variants, with no counts yet; and the slots of its alleles."""
    table = rows.table
    tags = [""] * len(rows)
    if (column := table.find("info")) is not None:
        tags = [tag[1] if tag else "" for tag in map(_ANCESTRAL.search, rows.text(column))]
    written = list(
        zip(*(rows.text(table.require(key)) for key in ("ref", "alt")), tags, strict=True)
    )
    codes = {alleles: code for code, alleles in enumerate(dict.fromkeys(written))}
    kinds = np.fromiter(map(codes.__getitem__, written), np.intp, len(written))
    snps, slots = _as_in_a_vcf(list(codes))
    starts = np.flatnonzero(snps.spans > 0)
    variant, taken = ranges(starts[kinds], np.diff(starts, append=len(snps))[kinds])
    sites = snps[taken]

    positions = rows.integers(table.require("pos"), minimum=None)[variant]
    fields: dict[str, Any] = {}
    if (column := table.find("id")) is not None:
        names = np.array(rows.text(column), dtype=object)[variant]
        fields["names"] = np.where(sites.spans > 0, names, ".")
    if (column := table.find("filter")) is not None:
        filters = rows.columns[column][variant]
        fields["filtered"] = (filters != "PASS") & (filters != ".")
    return dataclasses.replace(
        sites,
        chromosomes=np.array(rows.text(table.require("chrom")), dtype=object)[variant],
        positions=np.maximum(positions, 0) + sites.offsets,
        fates=np.where(positions < 0, Fate.OUTSIDE, sites.fates).astype(np.uint8),
        progress=table.progress,
        **fields,
    ), slots[taken]


def _as_in_a_vcf(written: list[tuple[str, str, str]]) -> tuple[Sites, Slots]:
    """The rows of each REF, ALT and ancestral tag, from a record with a sample for each allele."""
    width = 2 + max(alts.count(",") for _, alts, _ in written)
    lines = []
    for ref, alts, tag in written:
        ref, alts = (_PLINK_ALLELES.get(allele, allele) or "." for allele in (ref, alts))
        calls = [*map(str, range(2 + alts.count(",")))] if alts not in _NO_ALLELE else ["0"]
        calls += "." * (width - len(calls))
        lines.append("\t".join([".", "1", ".", ref, alts, ".", ".", tag, "GT", *calls]) + "\n")
    sites = scan_records("".join(lines), width)
    slots = np.where(sites.counts.any(axis=2), sites.counts.argmax(axis=2), -1).astype(np.int8)
    letters = np.where(sites.alleles == ord(_PLINK_ALLELES["B"]), np.uint8(ord("B")), sites.alleles)
    return dataclasses.replace(sites, alleles=letters, counts=sites.counts[:, :0]), slots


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
