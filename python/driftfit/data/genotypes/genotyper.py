"""What a file's own calls show of inbreeding, and of stray heterozygotes in inbred lines."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from driftfit.arrays import Flags, Integers
from driftfit.data.floors import Floor
from driftfit.data.genotypes import doubt
from driftfit.data.genotypes.doubt import Carriers, Limits
from driftfit.data.genotypes.inbreeding import INBRED, Inbreeding, PairTally
from driftfit.data.genotypes.sites import Fate, Sites
from driftfit.data.genotyping import AxisCalls, Genotyping, Table, as_chances
from driftfit.data.ledger import Finding

_PILOT_SNPS, _PILOT_RECORDS = 5000, 2_000_000  # from which the limits of doubt are set
# After so many SNPs, F is measured at one in four, and then at one in STRIDE. Strays need more.
_FULLY_MEASURED, _CLOSELY_MEASURED = 8000, 200_000
STRIDE = 16


class Genotyper:
    """Believes the file's calls, but for stray heterozygotes in inbred lines."""

    wants_readings = False
    masks_singletons = False  # known once the first chunk has been called

    def __init__(self, groups: int, findings: Sequence[Finding] = ()) -> None:
        self._groups, self._findings = groups, list(findings)
        self._pairs = PairTally(groups)
        self._limits = Limits(0, 0)
        self._inbred = np.zeros(groups, dtype=bool)
        self._snps = self._doubted = 0
        self._called = np.zeros((2, groups))  # diploids, and chromosomes, at a share of the SNPs

    def called(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """The chunks with the counts to use. A doubtful SNP has lost its minor allele."""
        chunks, pilot, snps, records = iter(chunks), [], 0, 0
        for sites in chunks:
            pilot.append(sites := self._recalled(sites))
            snps, records = snps + int(plain_snps(sites).sum()), records + len(sites)
            if self._is_enough(snps, sites) or records > _PILOT_RECORDS:
                break
        self._calibrate(pilot)
        while pilot:
            yield self._without_doubt(pilot.pop(0))
        for sites in chunks:
            yield self._without_doubt(self._recalled(sites))

    def add(self, sites: Sites, usable: Flags) -> None:
        """Measure the SNPs that passed every other rule."""
        rows = np.flatnonzero(usable & plain_snps(sites))
        stride = 1 if self._snps < _FULLY_MEASURED or self._inbred.any() else 4
        stride = stride if self._snps < _CLOSELY_MEASURED else STRIDE
        self._snps += len(rows)
        if sites.diploids is not None and len(rows):
            self._add_pairs(self._pairs, sites, rows[::stride], stride)
            for total, calls in zip(self._called, (sites.diploids, sites.counts), strict=True):
                total += calls[rows[::STRIDE], : self._groups].sum(axis=(0, 2))

    def floors(self, found: Sequence[Floor], chromosomes: int) -> list[Floor]:
        """The filters to condition on, given those that were found in the file's own calls.

        Inbred lines lack singletons by nature, so there that is no sign of a filter.
        """
        return [f for f in found if not (self._inbred.all() and f.least(chromosomes) <= 2)]

    def result(
        self, names: Sequence[str], sizes: Sequence[int], least: int
    ) -> tuple[Genotyping, list[Finding]]:
        """What was measured, if no filter removed any allele with `least` copies or more."""
        axes, found = [], []
        for group, size in enumerate(sizes):
            axis, inbreeding = self._axis(group, least)
            diploids, called = self._called[:, group]
            haploids = size - 2 * round(size * diploids / called) if called else 0
            if haploids > 0:
                axis = dataclasses.replace(axis, haploids=haploids, sampled=size)
            axes.append(dataclasses.replace(axis, inbreeding=inbreeding.coefficient))
            if inbreeding.coefficient:
                strays = f" ({inbreeding.stray:.2%} stray heterozygotes)" * bool(inbreeding.stray)
                found.append(f"{inbreeding.coefficient:.3f} in {names[group]}{strays}")
        findings = self._findings + self._describe()
        if found:
            text = f"Inbreeding: F is {', '.join(found)}, from the heterozygotes (--inbreeding)."
            findings.append(Finding("inbreeding", text))
        return Genotyping(tuple(axes), self._limits.copies, depths=self._depths()), findings

    def _recalled(self, sites: Sites) -> Sites:
        return sites

    def _is_enough(self, snps: int, sites: Sites) -> bool:
        return snps >= _PILOT_SNPS or sites.diploids is None

    def _calibrate(self, pilot: list[Sites]) -> None:
        pairs = PairTally(self._groups)
        for sites in (sites for sites in pilot if sites.diploids is not None):
            self._add_pairs(pairs, sites, np.flatnonzero(plain_snps(sites))[:_PILOT_SNPS], 1)
        found = [pairs.inbreeding(group, 1) for group in range(self._groups)]
        self._inbred = np.array([(own.coefficient or 0) > INBRED for own in found])
        if self._inbred.any():  # as if every heterozygote there were stray
            strays = np.array([own.heterozygosity for own in found]) * self._inbred
            errors = np.column_stack([1 - strays, strays])
            members = np.array(pilot[-1].sizes[: self._groups]) // 2
            self._limits = Limits(1, doubt.sure_copies(errors, members))

    def _carriers(self, sites: Sites, rows: Integers) -> Carriers:
        """Any carrier is beyond doubt, but for a heterozygote in an inbred group."""
        assert sites.diploids is not None
        counts = sites.counts[rows, : self._groups, :2]
        strays = (sites.diploids[rows, : self._groups, 1] * self._inbred)[:, :, None]
        total = np.einsum("rga->ra", counts)
        alt = total[:, 0] > total[:, 1]
        copies, sure = (
            np.where(alt[:, None], a[:, :, 1], a[:, :, 0]) for a in (counts, counts - strays)
        )
        support = sure.any(axis=1) & (total[:, 0] != total[:, 1])
        return Carriers(copies, 0 * copies, support.astype(np.int64), alt.astype(np.int64))

    def _without_doubt(self, sites: Sites) -> Sites:
        if not self._limits.copies or sites.diploids is None:
            return sites
        rows = np.flatnonzero(_biallelic(sites))
        carriers = self._carriers(sites, rows)
        doubted = self._limits.doubts(carriers)
        rows, minor = rows[doubted], carriers.allele[doubted]
        counts, chosen = sites.counts.copy(), slice(self._groups)
        for allele in (0, 1):
            lost = np.zeros((len(sites), 1), dtype=counts.dtype)
            lost[rows[minor == allele]] = 1
            moved = counts[:, chosen, allele] * lost
            counts[:, chosen, allele] -= moved
            counts[:, chosen, 1 - allele] += moved
        self._doubted += int(np.count_nonzero(~sites.filtered[rows]))
        written = sites.counts if sites.written is None else sites.written
        return dataclasses.replace(sites, counts=counts, written=written)

    def _add_pairs(self, pairs: PairTally, sites: Sites, rows: Integers, stride: int) -> None:
        assert sites.diploids is not None
        counts = sites.counts if sites.written is None else sites.written
        copies = np.einsum("rgs->rs", counts.take(rows, 0)[:, : self._groups, :2])
        pairs.add(sites.diploids.take(rows, 0)[:, : self._groups], copies, stride)

    def _axis(self, group: int, least: int) -> tuple[AxisCalls, Inbreeding]:
        sure = max(least, self._limits.copies)
        if not self._inbred[group]:  # then no rule keeps strays from making SNPs
            return AxisCalls(), self._pairs.inbreeding(group, sure, np.eye(3))
        found = self._pairs.inbreeding(group, sure, if_homozygous=least)
        stray = found.stray
        calls = np.array([[1 - stray, stray, 0], [0, 1, 0], [0, stray, 1 - stray]])
        return AxisCalls(calls=as_chances(calls), weak=as_chances(calls * [1, 1, 0])), found

    def _depths(self) -> Table:
        return ()

    def _describe(self) -> list[Finding]:
        text = (
            f"Inbred lines: {self._doubted:,} SNPs that only a few heterozygotes show are left "
            "out, in the model too."
        )
        return [Finding("heterozygotes", text)] * bool(self._limits.copies)


def has_third_allele(sites: Sites) -> Flags:
    third = np.zeros(len(sites), dtype=bool)
    if sites.counts.shape[2] > 2:
        rows = np.flatnonzero(sites.alleles[:, 2])
        third[rows] = sites.counts[rows, :, 2:].any(axis=(1, 2))
    return third


def _biallelic(sites: Sites) -> Flags:
    """The SNPs that have only REF and the first ALT."""
    plain = (sites.fates == Fate.KEPT) & ~has_third_allele(sites)
    if sites.support is not None and sites.has_readings is not None:
        plain &= sites.has_readings
    return np.asarray(plain)


def plain_snps(sites: Sites) -> Flags:
    """The biallelic SNPs that pass FILTER, from which calls and inbreeding are measured."""
    return _biallelic(sites) & ~sites.filtered
