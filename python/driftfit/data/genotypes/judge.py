"""The rules that decide which records are usable SNPs, and which allele is counted."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags, Integers
from driftfit.data.genotypes.sites import UNKNOWN, Fate, Letters, Sites

_LONGEST_TAIL = 32  # rows
_UPPER = np.frombuffer(bytes(range(256)).upper(), dtype=np.uint8)
_IS_ALLELE = np.zeros(256, dtype=bool)
_IS_ALLELE[list(b"ACGTacgt0123456789")] = True
_CHEMISTRY = np.zeros(256, dtype=np.int8)  # a transversion joins a purine and a pyrimidine
_CHEMISTRY[list(b"AG")], _CHEMISTRY[list(b"CT")] = 1, -1


@dataclass(frozen=True)
class Rules:
    group_count: int  # groups after these, if any, are the outgroup
    keep_filtered: bool
    keep_low_confidence: bool
    transversions: bool


class Verdicts(NamedTuple):
    fates: NDArray[np.uint8]
    polymorphic: Flags  # in the chosen samples
    derived: NDArray[np.int32]  # records x groups
    called: NDArray[np.int32]
    alleles: Letters  # records x 2: the other allele, then the one counted


class Judged(NamedTuple):
    sites: Sites
    verdicts: Verdicts
    scarce: NDArray[np.uint8]  # the fate that `min_called` took from each record, or 0
    surveyed: Integers  # sites that each is the first to cover, whatever `min_called` is


def whole_positions(chunks: Iterable[Sites]) -> Iterator[Sites]:
    """The same records, cut so that those at one position share a chunk."""
    held = None
    for sites in chunks:
        if held is not None:
            sites = sites.after(held)
        last = len(sites) - 1 - int(np.argmin(repeats_position(sites)[::-1]))
        tail = sites[-_LONGEST_TAIL:]
        if tail.offsets.any():  # a long record's SNPs may lie at or past the last one's start
            start = tail.positions[-1] - tail.offsets[-1]
            reaching = (tail.positions >= start) & (tail.chromosomes == tail.chromosomes[-1])
            last = min(last, len(sites) - len(tail) + int(reaching.argmax()))
        held = sites[last:]
        yield sites[:last]
    if held is not None:
        yield held


def repeats_position(sites: Sites) -> Flags:
    """Position 0 means unknown, and repeats nothing."""
    same = np.zeros(len(sites), dtype=bool)
    rows = np.flatnonzero((np.diff(sites.positions) == 0) & (sites.positions[1:] > 0)) + 1
    same[rows] = sites.chromosomes[rows] == sites.chromosomes[rows - 1]
    return same


def outgroup_alleles(sites: Sites) -> Letters:
    """The allele of the last group, where it has exactly one."""
    seen = sites.counts[:, -1] > 0
    letters = sites.alleles[np.arange(len(sites)), seen.argmax(axis=1)]
    return np.where(seen.sum(axis=1) == 1, letters, UNKNOWN).astype(np.uint8)


def judge(
    sites: Sites,
    rules: Rules,
    fates: NDArray[np.uint8],
    coordinates: Integers,
    ancestral: Letters | None,
) -> Verdicts:
    """Count the derived allele; or, with no `ancestral`, the one that is not the reference.

    `fates` are those known already. Records with one coordinate are one site, unless it is -1.
    """
    fates = np.minimum(fates, sites.fates)
    if not rules.keep_filtered:
        fates[sites.filtered & (fates > Fate.FILTERED)] = Fate.FILTERED
    repeats = _repeats(sites, fates, coordinates)
    counts = _with_split_snps_pooled(sites, *repeats)[:, : rules.group_count]
    called = np.einsum("rgs->rg", counts)  # far faster than `sum` along a short axis
    seen = np.einsum("rgs->rs", counts) > 0
    alleles_seen = np.einsum("rs->r", seen.view(np.uint8))

    def drop(where: Flags, fate: Fate) -> None:
        fates[where & (fates > fate)] = fate

    drop(np.einsum("rg->r", called) < 2, Fate.FEW_CALLS)
    drop(alleles_seen > 2, Fate.MULTIALLELIC)
    if len(repeats[0]):
        repeated, conflicting = _silenced(sites, fates, seen[:, 1:].any(axis=1), *repeats)
        drop(repeated, Fate.REPEATED)
        drop(conflicting, Fate.MULTIALLELIC)

    if ancestral is None:
        base = np.where(alleles_seen > 1, _first(seen), 0)
    else:
        upper = _UPPER[ancestral]
        matches = (sites.alleles == upper[:, None]) & (sites.alleles > 0)
        base, is_listed = _first(matches), _any(matches)
        drop(~is_listed & ~_IS_ALLELE[ancestral], Fate.NO_ANCESTRAL)
        drop(~is_listed | ((alleles_seen > 1) & ~_in_slot(seen, base)), Fate.THIRD_ANCESTRAL)
        if not rules.keep_low_confidence:
            drop(ancestral != upper, Fate.LOW_CONFIDENCE)

    seen &= np.arange(seen.shape[1], dtype=np.uint8) != base[:, None]
    counted = np.where(_any(seen), _first(seen), base == 0)
    alleles = np.column_stack([_in_slot(sites.alleles, slot) for slot in (base, counted)])
    if rules.transversions:
        drop(_CHEMISTRY[alleles].prod(axis=1) >= 0, Fate.TRANSITION)
    derived = called - counts[:, :, 0]
    rows = np.flatnonzero(base)
    derived[rows] = called[rows] - counts[rows, :, base[rows]]
    return Verdicts(fates, alleles_seen > 1, derived, called, alleles)


def _in_slot(values: NDArray[Any], slots: NDArray[np.uint8]) -> NDArray[Any]:
    return values.ravel().take(np.arange(0, values.size, values.shape[1]) + slots)


def _any(slots: Flags) -> Flags:
    """Like `_first`, this is far faster than NumPy's own along so short an axis."""
    return np.asarray(functools.reduce(np.logical_or, slots.T))


def _first(slots: Flags) -> NDArray[np.uint8]:
    """The first slot that is set in each row, or 0."""
    first = np.zeros(len(slots), dtype=np.uint8)
    for slot in range(slots.shape[1] - 1, -1, -1):
        first += (np.uint8(slot) - first) * slots[:, slot]
    return first


def _repeats(
    sites: Sites, fates: NDArray[np.uint8], coordinates: Integers
) -> tuple[Integers, Integers]:
    """The rows that share their position, in order of it; and the first of these at each's."""
    if np.all(coordinates[1:] > coordinates[:-1]):
        return coordinates[:0], coordinates[:0]
    block = (sites.fates == Fate.INVARIANT) & (sites.spans > 1)
    rows = np.flatnonzero((coordinates >= 0) & (fates > Fate.REPEATED) & ~block)
    rows = rows[np.argsort(coordinates[rows], kind="stable")]
    sorted_coordinates = coordinates[rows]
    shared = np.diff(sorted_coordinates, prepend=-1) == 0
    shared[:-1] |= shared[1:]
    firsts = rows[np.searchsorted(sorted_coordinates, sorted_coordinates[shared])]
    return rows[shared], firsts


def _with_split_snps_pooled(sites: Sites, rows: Integers, firsts: Integers) -> NDArray[np.int32]:
    """Two long ALTs may share a SNP. If each has its own line, their carriers must be added."""
    counts = sites.counts
    if not len(rows):
        return counts
    split = (
        ((sites.spans[rows] != 1) | (sites.spans[firsts] != 1))
        & np.all(sites.alleles[rows] == sites.alleles[firsts], axis=1)
        & np.any(counts[rows] != counts[firsts], axis=(1, 2))
        & np.all(counts[rows, :, 1] <= counts[firsts, :, 0], axis=1)
    )
    if not split.any():
        return counts
    counts, carriers = counts.copy(), np.zeros_like(counts[:, :, 1])
    np.add.at(carriers, firsts[split], counts[rows[split], :, 1])
    carriers = np.minimum(carriers, counts[:, :, 0])
    counts[:, :, 0] -= carriers
    counts[:, :, 1] += carriers
    return counts


def _silenced(
    sites: Sites, fates: NDArray[np.uint8], carries_alt: Flags, rows: Integers, firsts: Integers
) -> tuple[Flags, Flags]:
    """Let one record speak for each position.

    Returns the other records, and those speakers whose site is multiallelic but split over rows.
    """
    position = np.cumsum(rows == firsts) - 1
    variant = (carries_alt & (fates >= Fate.MULTIALLELIC))[rows]
    order = np.lexsort((-fates[rows].astype(int), ~variant, position))
    speaker = rows[order[rows == firsts]][position]
    differs = variant & np.any(sites.alleles[rows] != sites.alleles[speaker], axis=1)
    repeated, conflicting = np.zeros((2, len(sites)), dtype=bool)
    repeated[rows], conflicting[speaker[differs]] = speaker != rows, True
    return repeated, conflicting
