"""Samples that were called in batches, whose files list only the sites where a batch has ALT.

Once such files are merged, a batch has no calls wherever it has only REF. Taken as missing, those
would hide every private allele. True missing calls leave the batch with sites of REF alone.
"""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from driftfit.arrays import Flags, Integers
from driftfit.data.genotypes.sites import Fate, Layout, Names, Sites, Source
from driftfit.data.ledger import Finding
from driftfit.data.popmap import Popmap
from driftfit.errors import InputError
from driftfit.wording import listed

_TOPIC = "absent calls"
_RECORDS, _CALLS = 1500, 2_000_000  # that are examined, at most
_RECORDS_FOR_DOUBT = 100  # if these show no batch, no more are
_LEAST_ABSENT, _LEAST_CALLED = 10, 20  # records, for a batch that no file names
_STRAY = 0.05  # records of REF alone, over those called; and twice that over those absent
_CORRELATIONS = (0.9, 0.7, 0.5)  # of missing calls, each of which may join the samples of a batch
_MOST_CORRELATED = 4000  # samples, as memory grows with their square
# A batch that is absent from this many records in a row, and this share of all, was not called.
_LONGEST_ABSENCE, _LONGEST_SHARE = 500, 0.05


def filled(
    sources: Sequence[Source], popmap: Popmap, absent_calls: str
) -> tuple[Sequence[Source], list[Finding]]:
    """The sources with REF for absent calls, if those stand for it; and a line that says so."""
    first = sources[0]
    if not first.variants_only:
        if absent_calls != "auto":
            raise InputError(
                f"{first.path}: has no calls of individuals, so --absent-calls does not apply"
            )
        return sources, []
    homes = np.array(
        [m.group.population if (m := popmap.members.get(s)) else "" for s in first.samples]
    )
    populations = {str(name): homes == name for name in dict.fromkeys(homes) if name}
    batches = [] if absent_calls == "missing" else _find(first, list(populations.values()))
    if absent_calls == "reference":
        batches = list(first.batches) or batches or list(populations.values())
    option = "(--absent-calls auto|reference|missing)"
    if not batches:
        text = f"Absent calls: a site that one file lacks is missing in its samples {option}."
        return sources, [Finding(_TOPIC, text)] * bool(first.batches)
    members = [np.array(first.samples)[batch] for batch in batches]
    names = [
        next((name for name, flags in populations.items() if np.array_equal(flags, batch)), None)
        or samples[0] + f" with {len(samples) - 1} more" * (len(samples) > 1)
        for batch, samples in zip(batches, members, strict=True)
    ]
    if absent_calls == "auto" and not first.keeps_reference:
        raise InputError(
            f"{first.path}: {listed(names, 4)} have no calls wherever they lack the other allele, "
            "as when files of variants alone are merged, which hides every private SNP. Give the "
            "VCFs, or --absent-calls reference if the alleles were kept in their order; "
            "--absent-calls missing if those SNPs were never typed in these samples"
        )
    text = (
        f"Absent calls: {listed(names, 4)} came from files of variants alone, so REF is filled in "
        f"where one has no call; only sites callable in all should be given {option}."
    )
    return [_Filled(source, members) for source in sources], [Finding(_TOPIC, text)]


def _find(source: Source, populations: Sequence[Flags]) -> list[Flags]:
    """The batches whose absence stands for REF, each as flags for the samples."""
    if source.batches:
        missing, alt = _first_calls(source, _RECORDS)
        return [batch for batch in source.batches if _lacks_reference(missing, alt, batch, 0)]
    if not _among(*_first_calls(source, _RECORDS_FOR_DOUBT), populations, 1):
        return []
    missing, alt = _first_calls(source, _RECORDS)
    return _among(missing, alt, populations, max(_LEAST_ABSENT, len(alt) // 100))


def _among(missing: Flags, alt: Flags, populations: Sequence[Flags], least: int) -> list[Flags]:
    """The smallest sets of samples that behave as batches."""
    taken = np.count_nonzero(missing[alt.any(axis=1)], axis=0) < least
    if taken.all():
        return []
    never_reference = np.count_nonzero(~missing & ~alt, axis=0) <= _STRAY * len(alt)
    singles = [np.arange(len(taken)) == sample for sample in np.flatnonzero(never_reference)]
    batches = []
    for batch in sorted([*singles, *populations, *_missing_together(missing)], key=np.sum):
        if (
            batch.any()
            and not np.any(batch & taken)
            and _lacks_reference(missing, alt, batch, least)
        ):
            batches.append(batch)
            taken = taken | batch
    return batches


def _lacks_reference(missing: Flags, alt: Flags, batch: Flags, least: int) -> bool:
    """Whether it is absent from `least` of the others' SNPs, and has ALT wherever it is not."""
    absent, has_alt = missing[:, batch].all(axis=1), alt[:, batch].any(axis=1)
    lost, called = alt[absent].any(axis=1).sum(), np.count_nonzero(~absent)
    stray = np.count_nonzero(~absent & ~has_alt)
    enough = lost >= least and called >= min(2 * least, _LEAST_CALLED)
    return bool(enough and stray <= _STRAY * min(called, 2 * lost))


def _first_calls(source: Source, records: int) -> tuple[Flags, Flags]:
    """Whether each call is missing, and whether it has ALT: records x samples."""
    count = len(source.samples)
    records = min(records, _CALLS // count)
    layout = Layout(np.arange(count), np.zeros(count, dtype=bool), count, brief=True)
    missing, alt = [np.zeros((0, count), dtype=bool)], [np.zeros((0, count), dtype=bool)]
    for sites in source.read(layout):
        usable = np.flatnonzero((sites.fates >= Fate.INVARIANT) & ~sites.filtered)
        counts = sites.counts[usable[: records - sum(map(len, alt))]]
        called = np.einsum("rgs->rg", counts)
        missing.append(called == 0)
        alt.append(called > counts[:, :, 0])
        if sum(map(len, alt)) >= records:
            break
    return np.concatenate(missing), np.concatenate(alt)


def _missing_together(missing: Flags) -> Iterator[Flags]:
    if missing.shape[1] > _MOST_CORRELATED:
        return
    centred = missing.astype(np.float32) - missing.mean(axis=0, dtype=np.float32)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    correlation = centred.T @ centred
    for least in _CORRELATIONS:
        near = correlation > least
        free = near.sum(axis=1) > 1
        while free.any():
            batch = near[near[free.argmax()]].any(axis=0)
            free &= ~batch
            yield batch


class _Filled(Source):
    """A source in which these batches have REF wherever they have no call at all."""

    def __init__(self, source: Source, batches: Sequence[Names]) -> None:
        self._source, self._batches = source, [np.isin(source.samples, b) for b in batches]
        self.path, self.samples, self.contigs = source.path, source.samples, source.contigs
        self.may_have_readings, self.parts = True, source.parts or [source]

    def read(self, layout: Layout) -> Iterator[Sites]:
        # Count by batch within each group. Batch 0 is that of all other samples.
        batch = np.arange(1, len(self._batches) + 1) @ np.array(self._batches)
        needed = (layout.groups >= 0) | np.isin(batch, batch[(layout.groups >= 0) & (batch > 0)])
        parts, part = np.unique([layout.groups[needed], batch[needed]], axis=1, return_inverse=True)
        groups = np.full(len(batch), -1)
        groups[needed] = part.ravel()
        finer = dataclasses.replace(layout, groups=groups, group_count=parts.shape[1])
        by_group, by_batch = (
            Layout(row, np.zeros(len(row), dtype=bool), count)
            for row, count in zip(parts, (layout.group_count, len(self._batches) + 1), strict=True)
        )
        absences = _Absences(len(self._batches) + 1)
        for sites in self._source.read(finer):
            assert sites.diploids is not None
            sizes, counts = np.array(sites.sizes, dtype=np.int32), sites.counts.copy()
            called = by_batch.sum_by_group(np.einsum("rgs->rg", counts)[:, by_batch.columns])
            absent = (called == 0) & np.isin(np.arange(called.shape[1]), parts[1][parts[1] > 0])
            absences.add(sites, absent)
            counts[:, :, 0] += absent[:, parts[1]] * sizes
            diploids, members = sites.diploids.copy(), np.array(finer.members)
            pairs = np.maximum(sizes - members, 0) * (sizes <= 2 * members)  # the rest are haploid
            diploids[:, :, 0] += absent[:, parts[1]] * pairs
            yield dataclasses.replace(
                sites,
                counts=by_group.sum_by_group(counts[:, by_group.columns]),
                diploids=by_group.sum_by_group(diploids[:, by_group.columns]),
                sizes=tuple(by_group.sum_by_group(sizes[None, by_group.columns])[0].tolist()),
            )
        longest = int(absences.longest.argmax())
        if absences.longest[longest] > max(_LONGEST_ABSENCE, _LONGEST_SHARE * absences.records):
            raise InputError(
                f"{self.path}: {listed(np.array(self.samples)[batch == longest], 3)} have no "
                f"record among {absences.longest[longest]:,} of the others' in a row, up to "
                f"{absences.ends[longest]}, so they were not called there: cut the files to the "
                "regions that all samples have (bcftools view -T), or call them together"
            )


class _Absences:
    """Each batch's longest run of records with no call."""

    def __init__(self, batches: int) -> None:
        self.records = 0
        self.longest: Integers = np.zeros(batches, dtype=np.int64)
        self.ends = np.full(batches, "", dtype=object)
        self._last_called = np.full(batches, -1)

    def add(self, sites: Sites, absent: Flags) -> None:
        if not len(sites):
            return
        rows = self.records + np.arange(len(sites))[:, None]
        last_called = np.maximum.accumulate(np.where(absent, self._last_called, rows))
        lengths = rows - last_called
        for batch in np.flatnonzero(lengths.max(axis=0) > self.longest):
            row = lengths[:, batch].argmax()
            self.longest[batch] = lengths[row, batch]
            self.ends[batch] = f"{sites.chromosomes[row]}:{sites.positions[row]}"
        self._last_called, self.records = last_called[-1], self.records + len(sites)
