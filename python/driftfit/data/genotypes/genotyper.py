"""From a file's calls, or from its reads where those are few, to calls with known chances."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from driftfit import _data
from driftfit.arrays import Flags, Integers
from driftfit.data.floors import Floor
from driftfit.data.genotypes import depth, doubt
from driftfit.data.genotypes.doubt import Carriers, Limits
from driftfit.data.genotypes.inbreeding import INBRED, Inbreeding, PairTally
from driftfit.data.genotypes.sites import Fate, Layout, Sites, Source
from driftfit.data.genotyping import AxisCalls, Genotyping, as_chances
from driftfit.data.ledger import Finding
from driftfit.errors import InputError

_OPTION = "(--genotypes auto|calls|reads)"
_LEAST_SNPS = 200  # from which the chances of calls can be measured
_LEAST_READINGS = 1000
_SHALLOW = 0.03  # the dropout of a Poisson depth of 8, past which calls must not be believed
# The limits of doubt are set from so many SNPs, or calls. After twice that, few more are measured.
_PILOT_SNPS, _PILOT_CALLS, _PILOT_RECORDS = 50_000, 2_000_000, 2_000_000
_CALLED_PILOT_SNPS = 5000
_STRIDE = 16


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


class Genotyper:
    """Believes the file's calls, but for stray heterozygotes in inbred lines."""

    wants_readings = False

    def __init__(self, groups: int, findings: Sequence[Finding] = ()) -> None:
        self._groups, self._findings = groups, list(findings)
        self._pairs = PairTally(groups)
        self._limits = Limits(0, 0)
        self._inbred = np.zeros(groups, dtype=bool)
        self._snps = self._doubted = 0
        self._chromosomes = np.zeros((2, groups))  # called in diploids, and in all

    def called(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """The chunks with the counts to use. A doubtful SNP has lost its minor allele."""
        chunks, pilot, snps, records = iter(chunks), [], 0, 0
        for sites in chunks:
            pilot.append(sites := self._recalled(sites))
            snps, records = snps + np.count_nonzero(_usable(sites)), records + len(sites)
            if self._is_enough(snps, sites) or records > _PILOT_RECORDS:
                break
        self._calibrate(pilot)
        while pilot:
            yield self._without_doubt(pilot.pop(0))
        for sites in chunks:
            yield self._without_doubt(self._recalled(sites))

    def add(self, sites: Sites, usable: Flags) -> None:
        """Measure the SNPs that passed every other rule."""
        rows = self._sampled(usable & _usable(sites))
        if sites.diploids is not None and len(rows):
            self._add_pairs(self._pairs, sites, rows)
            self._chromosomes[0] += 2 * sites.diploids[rows, : self._groups].sum(axis=(0, 2))
            self._chromosomes[1] += sites.counts[rows, : self._groups].sum(axis=(0, 2))

    def widened(self, floor: Floor, chromosomes: int) -> Floor:
        """The floor in our calls, of a filter that saw the file's."""
        return floor

    def result(
        self, names: Sequence[str], sizes: Sequence[int], least: int
    ) -> tuple[Genotyping, list[Finding]]:
        """No filter removed an allele with `least` copies."""
        least = max(least, self._limits.copies)
        axes, found = [], []
        for group, size in enumerate(sizes):
            axis, inbreeding = self._axis(group, least)
            diploid, called = self._chromosomes[:, group]
            haploids = size - 2 * round(size * diploid / called / 2) if called else 0
            mixed = {"haploids": haploids, "sampled": size} if haploids > 0 else {}
            axes.append(dataclasses.replace(axis, inbreeding=inbreeding.coefficient, **mixed))
            if inbreeding.coefficient:
                strays = f" ({inbreeding.stray:.2%} stray heterozygotes)" * bool(inbreeding.stray)
                found.append(f"{inbreeding.coefficient:.3f} in {names[group]}{strays}")
        findings = self._findings + self._describe()
        if found:
            text = f"Inbreeding: F is {', '.join(found)}, from the heterozygotes (--inbreeding)."
            findings.append(Finding("inbreeding", text))
        return Genotyping(tuple(axes), self._limits.copies), findings

    def _recalled(self, sites: Sites) -> Sites:
        return sites

    def _is_enough(self, snps: int, sites: Sites) -> bool:
        return snps >= _CALLED_PILOT_SNPS or sites.diploids is None

    def _calibrate(self, pilot: list[Sites]) -> None:
        pairs = PairTally(self._groups)
        for sites in (sites for sites in pilot if sites.diploids is not None):
            self._add_pairs(pairs, sites, np.flatnonzero(_usable(sites))[:_CALLED_PILOT_SNPS])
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
        counts[rows, chosen, 1 - minor] += counts[rows, chosen, minor]
        counts[rows, chosen, minor] = 0
        self._doubted += int(np.count_nonzero(~sites.filtered[rows]))
        written = sites.counts if sites.written is None else sites.written
        return dataclasses.replace(sites, counts=counts, written=written)

    def _sampled(self, usable: Flags) -> Integers:
        rows = np.flatnonzero(usable)
        self._snps += len(rows)
        return rows if self._snps - len(rows) < 4 * _PILOT_SNPS else rows[::_STRIDE]

    def _add_pairs(self, pairs: PairTally, sites: Sites, rows: Integers) -> None:
        assert sites.diploids is not None
        counts = sites.counts if sites.written is None else sites.written
        copies = np.einsum("rgs->rs", counts[rows, : self._groups, :2])
        pairs.add(sites.diploids[rows, : self._groups], copies)

    def _axis(self, group: int, least: int) -> tuple[AxisCalls, Inbreeding]:
        found = self._pairs.inbreeding(group, least)
        if not self._inbred[group]:  # then no rule keeps strays from making SNPs
            return AxisCalls(), self._pairs.inbreeding(group, least, np.eye(3))
        stray = found.stray
        calls = np.array([[1 - stray, stray, 0], [0, 1, 0], [0, stray, 1 - stray]])
        return AxisCalls(calls=as_chances(calls), weak=as_chances(calls * [1, 1, 0])), found

    def _describe(self) -> list[Finding]:
        text = (
            f"Inbred lines: {self._doubted:,} SNPs that only a few heterozygotes show are left "
            "out, in the model too."
        )
        return [Finding("heterozygotes", text)] * bool(self._limits.copies)


class Recaller(Genotyper):
    """Calls each individual again from its own reads, as a diploid."""

    wants_readings = True

    def __init__(self, groups: int, source: Source, layout: Layout, seen: depth.Glance) -> None:
        super().__init__(groups)
        self._source, self._seen = source, seen
        self._tally = depth.ReadingTally(layout.group_count)
        self._chances: depth.ReadingChances | None = None
        self._counted = 0  # chunks that the pilot has put in the tally, and that are yet to come
        self._calls = 0
        self._agrees = False  # with the file's calls

    def add(self, sites: Sites, usable: Flags) -> None:
        if sites.readings is not None:
            usable = usable & sites.has_readings
            if self._counted > 0:
                self._counted -= 1
            else:
                self._count(sites, np.flatnonzero(usable & _usable(sites)))
            super().add(sites, usable)

    def widened(self, floor: Floor, chromosomes: int) -> Floor:
        """A caller with a prior counts rare alleles lower than we do, by up to a half."""
        if self._agrees:
            return floor
        factor = 1 + min(1.0, 3 / math.sqrt(floor.least(chromosomes)))
        count = math.ceil(floor.count * factor) if floor.count > 1 else 1
        return dataclasses.replace(floor, count=count, frequency=min(floor.frequency * factor, 0.5))

    def _recalled(self, sites: Sites) -> Sites:
        if sites.readings is None:
            return sites
        # With a third allele the site will be dropped, and the file's calls show that.
        usable = sites.has_readings & ~sites.counts[:, :, 2:].any(axis=(1, 2))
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

    def _count(self, sites: Sites, rows: Integers) -> None:
        assert sites.readings is not None
        rows = rows if self._calls < 2 * _PILOT_CALLS else rows[::_STRIDE]
        self._calls += len(rows) * sum(sites.members)
        self._tally.add(sites.readings[rows], sites.members)
        self._chances = None if len(rows) else self._chances

    def _calibrate(self, pilot: list[Sites]) -> None:
        parts, higher = [], 0
        for sites in (sites for sites in pilot if sites.readings is not None):
            assert sites.written is not None
            rows = np.flatnonzero(_usable(sites) & sites.has_readings)
            self._count(sites, rows)
            self._counted += 1
            parts.append(self._carriers(sites, rows))
            written = np.einsum("rgs->rs", sites.written[rows, : self._groups, :2])
            higher += np.count_nonzero(parts[-1].copies > np.minimum(*written.T))
            members = np.array(sites.members[: self._groups])
        if self._tally.counts.sum() < (_LEAST_READINGS if self._seen.called else 1):
            raise _refusal(self._source, "it has too few individuals or common SNPs to measure it")
        carriers = Carriers(*map(np.concatenate, zip(*parts, strict=True)))
        self._agrees = self._seen.called and higher < 0.02 * len(carriers.support)
        self._chances = self._tally.chances()
        self._limits = doubt.limits_for(self._chances, members, carriers)

    def _carriers(self, sites: Sites, rows: Integers) -> Carriers:
        assert sites.diploids is not None
        assert sites.support is not None
        return Carriers.of(
            sites.diploids[rows, : self._groups], sites.support[rows, : self._groups]
        )

    def _add_pairs(self, pairs: PairTally, sites: Sites, rows: Integers) -> None:
        assert sites.diploids is not None
        diploids = sites.diploids[rows, : self._groups]
        calls = np.einsum("rgc->rc", diploids)
        pairs.add(diploids, 2 * calls[:, ::2] + calls[:, 1:2])

    def _measured(self) -> depth.ReadingChances:
        self._chances = self._chances or self._tally.chances()
        return self._chances

    def _axis(self, group: int, least: int) -> tuple[AxisCalls, Inbreeding]:
        calls, weak = self._measured().calls()[group], self._measured().calls(self._limits.support)
        weak = np.column_stack([calls[:, 0], np.minimum(weak[group], calls)[:, 1:]])
        axis = AxisCalls(calls=as_chances(calls), weak=as_chances(weak))
        return axis, self._pairs.inbreeding(group, least, calls)

    def _describe(self) -> list[Finding]:
        calls = self._measured().calls()[: self._groups].mean(axis=0)
        source = "AD" if self._seen.from_depths else "their likelihoods"
        doubled = " as diploids" * (self._seen.called and self._seen.ploidy <= 1)
        text = (
            f"Depth: about {self._measured().depth():.2g} reads a call, so genotypes are called "
            f"again{doubled} from {source}; {1 - calls[1, 1]:.1%} of heterozygotes and "
            f"{1 - calls[0, 0]:.2%} of homozygotes come out wrong. {self._doubted:,} SNPs with "
            f"under {self._limits.copies} copies and no sure carrier are left out. The model "
            f"allows for both {_OPTION}."
        )
        return [Finding("depth", text)]


def _biallelic(sites: Sites) -> Flags:
    """The SNPs that have only REF and the first ALT."""
    plain = sites.fates == Fate.KEPT
    if sites.counts.shape[2] > 2:
        plain &= np.einsum("rgs->r", sites.counts[:, :, 2:]) == 0
    return plain if sites.support is None else plain & sites.has_readings


def _usable(sites: Sites) -> Flags:
    return _biallelic(sites) & ~sites.filtered
