"""Calling genotypes again from the reads, where those are too few to believe the file's calls."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from driftfit import _data
from driftfit.arrays import Flags, Floats, Integers
from driftfit.data.floors import Floor
from driftfit.data.genotypes import depth, doubt
from driftfit.data.genotypes.doubt import Carriers
from driftfit.data.genotypes.genotyper import STRIDE, Genotyper, has_third_allele, plain_snps
from driftfit.data.genotypes.inbreeding import Inbreeding, PairTally
from driftfit.data.genotypes.sites import Fate, Layout, Sites, Source
from driftfit.data.genotyping import AxisCalls, Table, as_chances
from driftfit.data.ledger import Finding
from driftfit.errors import InputError

_OPTION = "(--genotypes auto|calls|reads)"
_LEAST_SNPS, _LEAST_READINGS = 200, 1000  # from which the chances of calls can be measured
_SHALLOW = 0.03  # the dropout of a Poisson depth of 8, past which calls must not be believed
# The limits of doubt are set from so many SNPs, or calls. After twice that, few more are measured.
_PILOT_SNPS, _PILOT_CALLS = 50_000, 2_000_000
_COMMON = 8  # copies
_BORROWED_SITES = 3


def genotyper_for(
    sources: Sequence[Source], layouts: Sequence[Layout], groups: int, mode: str
) -> "Genotyper":
    """`groups` are those of the spectrum, which come before any outgroup."""
    source, layout = sources[0], layouts[0]
    if mode == "calls" or not source.may_have_readings:
        if mode == "reads":
            raise InputError(f"{source.path}: has no reads, so --genotypes reads does not apply")
        return Genotyper(groups)
    for part in source.parts:
        everyone = np.zeros(len(part.samples), dtype=np.int64)
        seen = depth.glance(part, Layout(everyone, everyone > 0, 1))
        if mode == "reads" or (seen.snps >= _LEAST_SNPS and seen.dropout > _SHALLOW):
            raise _refusal(part, "its samples were called in batches; call them together")
    seen = depth.glance(source, layout)
    if mode == "reads" and not seen.snps:
        raise InputError(f"{source.path}: has no AD, PL or GL, which --genotypes reads needs")
    if not seen.snps or source.parts or (mode == "auto" and seen.called and seen.deep):
        return Genotyper(groups)
    if mode == "auto" and seen.called and (seen.snps < _LEAST_SNPS or seen.ploidy > 2):
        if seen.ploidy > 2 and seen.snps >= _LEAST_SNPS and seen.dropout > _SHALLOW:
            raise _refusal(source, "its samples are polyploid")
        text = f"Depth: low, but the calls are believed, as too few SNPs show its effect {_OPTION}."
        return Genotyper(groups, [Finding("depth", text)] * (seen.dropout > _SHALLOW))
    if mode == "auto" and seen.called and len(layout.columns) < 2 and seen.dropout < _SHALLOW:
        return Genotyper(groups)
    return Recaller(groups, source, layout, seen)


def _refusal(source: Source, cause: str) -> InputError:
    return InputError(
        f"{source.path}: its depth is too low for its calls to be believed, and that cannot be "
        f"allowed for because {cause} (--genotypes calls believes them)"
    )


class Recaller(Genotyper):
    """Calls each individual again from its own reads, as a diploid."""

    wants_readings = True

    def __init__(self, groups: int, source: Source, layout: Layout, seen: depth.Glance) -> None:
        super().__init__(groups)
        self._source, self._seen, self._members = source, seen, layout.members
        self._counted = 0  # chunks that the pilot has put in the tally, and that are yet to come
        self._calls = 0
        self._agrees = False  # whether our counts of rare alleles are no higher than the file's

    def add(self, sites: Sites, usable: Flags) -> None:
        if self._counted > 0:
            self._counted -= 1
        else:
            rows = np.flatnonzero(usable & plain_snps(sites))
            self._count(sites, rows if self._calls < 2 * _PILOT_CALLS else rows[::STRIDE])
        super().add(sites, usable)

    def floors(self, found: Sequence[Floor], chromosomes: int) -> list[Floor]:
        return [floor if self._agrees else _widened(floor, chromosomes) for floor in found]

    def _recalled(self, sites: Sites) -> Sites:
        assert sites.readings is not None
        assert sites.has_readings is not None
        # With a third allele the site will be dropped, and the file's calls show that.
        usable = sites.has_readings & ~has_third_allele(sites)
        found, support = _data.recall(sites.readings, sites.members)
        shape = len(sites), len(sites.members), -1
        diploids, counts = found.reshape(shape), np.zeros_like(sites.counts)
        counts[:, :, 0] = 2 * diploids[:, :, 0] + diploids[:, :, 1]
        counts[:, :, 1] = 2 * diploids[:, :, 2] + diploids[:, :, 1]
        invariant = sites.fates == Fate.INVARIANT
        counts[invariant, :, 0] += counts[invariant, :, 1]
        counts[invariant, :, 1] = 0
        counts[~usable] = sites.counts[~usable] * (2 if self._seen.ploidy == 1 else 1)
        return dataclasses.replace(
            sites,
            counts=counts,
            written=sites.counts if self._seen.called else counts,
            diploids=diploids,
            support=support.reshape(shape),
            has_readings=usable,
            sizes=tuple(2 * count for count in sites.members),
        )

    def _is_enough(self, snps: int, sites: Sites) -> bool:
        return snps >= _PILOT_SNPS or snps * sum(sites.members) >= _PILOT_CALLS

    def _count(self, sites: Sites, rows: Integers) -> Integers:
        """Tally the readings of these SNPs, and return each one's class of depth."""
        assert sites.readings is not None
        readings = sites.readings.take(rows, 0)
        classes = self._tally.class_of(readings)
        self._tally.add(readings, classes, sites.members)
        self._calls += readings.size
        # How often a common SNP is seen does not depend on its depth, given its calls.
        copies = _copies(sites, rows, self._groups)
        common, called = np.minimum(*copies.T) >= _COMMON, np.add(*copies.T)
        np.add.at(self._sites, (called.clip(max=len(self._sites) - 1), classes), 1e-6 + common)
        return classes

    def _calibrate(self, pilot: list[Sites]) -> None:
        chunks = [(sites, np.flatnonzero(plain_snps(sites))) for sites in pilot]
        parts = [self._carriers(*chunk) for chunk in chunks]
        carriers = Carriers(*map(np.concatenate, zip(*parts, strict=True)))
        common = [
            sites.readings[rows[own.copies >= _COMMON]]
            for (sites, rows), own in zip(chunks, parts, strict=True)
            if sites.readings is not None and sites.members == self._members
        ]
        members = np.array(self._members[: self._groups])
        self._tally = depth.ReadingTally(self._members, depth.class_edges(np.concatenate(common)))
        self._sites = np.zeros((2 * members.sum() + 1, self._tally.classes))
        classes = np.concatenate([self._count(*chunk) for chunk in chunks])
        self._counted, self._calls_measured = len(pilot), self._calls
        if self._tally.counts.sum() < (_LEAST_READINGS if self._seen.called else 1):
            raise _refusal(self._source, "it has too few individuals or common SNPs to measure it")
        self._chances = self._tally.chances()
        self._limits = doubt.limits_for(self._chances, members, carriers, classes)
        if most := self._source.most_support:
            # Unless some singleton shows otherwise, the caller's own limit may lie beyond that,
            # among odds that the file does not tell apart.
            lone = carriers.support[carriers.copies == 1]
            self.masks_singletons = not np.any((lone >= self._limits.support) & (lone < most))
        written = [
            s.written[rows, : self._groups, :2] for s, rows in chunks if s.written is not None
        ]
        higher = carriers.copies > np.minimum(*np.einsum("rgs->sr", np.concatenate(written)))
        self._agrees = self._seen.called and higher.mean() < 0.02

    def _carriers(self, sites: Sites, rows: Integers) -> Carriers:
        assert sites.diploids is not None
        assert sites.support is not None
        return Carriers.of(
            *(part.take(rows, 0)[:, : self._groups] for part in (sites.diploids, sites.support))
        )

    def _add_pairs(self, pairs: PairTally, sites: Sites, rows: Integers, stride: int) -> None:
        assert sites.diploids is not None
        pairs.add(
            sites.diploids.take(rows, 0)[:, : self._groups],
            _copies(sites, rows, self._groups),
            stride,
        )

    def _measured(self) -> depth.ReadingChances:
        if self._calls_measured < self._calls:
            self._chances, self._calls_measured = self._tally.chances(), self._calls
        return self._chances

    def _mean(self, by_class: Floats, power: int) -> Floats:
        """Over the classes of depth, weighted by calls (a power of 1) or by pairs of calls (2)."""
        weights = np.arange(len(self._sites)) ** power @ self._sites
        return np.asarray(np.average(by_class, axis=0, weights=weights))

    def _depths(self) -> Table:
        """A number of calls that few sites have borrows from its neighbours."""
        if self._tally.classes == 1:
            return ()
        calls = np.arange(len(self._sites))
        near = (
            1 + (calls[:, None] - calls) ** 2 / max(1, len(calls) / 50) ** 2
        ) ** -3.0 @ self._sites
        sites = self._sites + near / near.sum(axis=1, keepdims=True) * _BORROWED_SITES
        return tuple(map(tuple, (sites / sites.sum()).tolist()))

    def _axis(self, group: int, least: int) -> tuple[AxisCalls, Inbreeding]:
        calls = self._measured().calls()[:, group]
        weak = np.minimum(self._measured().calls(self._limits.support)[:, group], calls)
        weak[..., 0] = calls[..., 0]
        axis = AxisCalls(calls=as_chances(calls), weak=as_chances(weak))
        sure = max(least, self._limits.copies)
        return axis, self._pairs.inbreeding(group, sure, self._mean(calls, 2))

    def _describe(self) -> list[Finding]:
        calls = self._mean(self._measured().calls(), 1)[: self._groups].mean(axis=0)
        reads = float(self._mean(self._measured().depths(), 1))
        source = "AD" if self._seen.from_depths else "their likelihoods"
        doubled = " as diploids" * (self._seen.called and self._seen.ploidy <= 1)
        mean = "15 or more" if reads > 15 else f"about {reads:.2g}"
        text = (
            f"Depth: {mean} reads a call, so genotypes are called again{doubled} from {source}; "
            f"{1 - calls[1, 1]:.1%} of heterozygotes and {1 - calls[0, 0]:.2%} of homozygotes come "
            f"out wrong. {self._doubted:,} SNPs with under {self._limits.copies} copies and no "
            f"carrier at odds of 2^{self._limits.support} are left out. The model allows for both "
            f"{_OPTION}."
        )
        masked = (
            "Singletons are masked: the caller may have left some out, and the likelihoods are "
            "rounded too far to tell which. A VCF with AD or PL would keep them."
        )
        return [Finding("depth", text)] + [Finding("singletons", masked)] * self.masks_singletons


def _copies(sites: Sites, rows: Integers, groups: int) -> NDArray[np.int32]:
    """Of REF and of ALT, as they were called again."""
    assert sites.diploids is not None
    calls = np.einsum("rgc->rc", sites.diploids.take(rows, 0)[:, :groups])
    return np.asarray(2 * calls[:, ::2] + calls[:, 1:2])


def _widened(floor: Floor, chromosomes: int) -> Floor:
    """A caller with a prior counts rare alleles lower than we do, by up to a half."""
    factor = 1 + min(1.0, 3 / math.sqrt(floor.least(chromosomes)))
    count = math.ceil(floor.count * factor) if floor.count > 1 else 1
    return dataclasses.replace(floor, count=count, frequency=min(floor.frequency * factor, 0.5))
