"""The rules that decide which records are usable SNPs, and which allele is counted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Flags, Integers
from driftfit.data.genotypes.sites import UNKNOWN, Fate, Letters, Sites

_UPPER = np.frombuffer(bytes(range(256)).upper(), dtype=np.uint8)
_IS_ALLELE = np.zeros(256, dtype=bool)
_IS_ALLELE[list(b"ACGTacgt0123456789")] = True
_CHEMISTRY = np.zeros(256, dtype=np.int8)  # a transversion joins a purine and a pyrimidine
_CHEMISTRY[list(b"AG")], _CHEMISTRY[list(b"CT")] = 1, -1


@dataclass(frozen=True)
class Rules:
    group_count: int  # groups after these, if any, are the outgroup
    min_called: Integers  # for each group
    keep_filtered: bool
    keep_low_confidence: bool
    transversions: bool
    merge_positions: bool


class Verdicts(NamedTuple):
    fates: NDArray[np.uint8]
    polymorphic: Flags  # in the chosen samples
    derived: NDArray[np.int32]  # records x groups
    called: NDArray[np.int32]
    alleles: Letters  # records x 2: the other allele, then the one counted


def whole_positions(chunks: Iterable[Sites]) -> Iterator[Sites]:
    """The same records, cut so that those at one position share a chunk."""
    held = None
    for sites in chunks:
        if held is not None:
            sites = sites.after(held)
        last = len(sites) - 1 - int(np.argmin(repeats_position(sites)[::-1]))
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


def judge(sites: Sites, rules: Rules, inside: Flags, ancestral: Letters | None) -> Verdicts:
    """Count the derived allele; or, with no `ancestral`, the one that is not the reference."""
    rows = np.arange(len(sites))
    counts = sites.counts[:, : rules.group_count]
    called = np.einsum("rgs->rg", counts)  # far faster than `sum` along a short axis
    seen = np.einsum("rgs->rs", counts) > 0
    alleles_seen = seen.sum(axis=1)
    fates = sites.fates.copy()

    def drop(where: Flags, fate: Fate) -> None:
        fates[where & (fates > fate)] = fate

    drop(~inside, Fate.OUTSIDE)
    drop(np.any(called < rules.min_called, axis=1) | (called.sum(axis=1) < 2), Fate.FEW_CALLS)
    if not rules.keep_filtered:
        drop(sites.filtered, Fate.FILTERED)
    drop(alleles_seen > 2, Fate.MULTIALLELIC)
    if rules.merge_positions:
        repeated, conflicting = _repeats(sites, fates, seen[:, 1:].any(axis=1))
        drop(repeated, Fate.REPEATED)
        drop(conflicting, Fate.MULTIALLELIC)

    if ancestral is None:
        base = np.where(alleles_seen > 1, seen.argmax(axis=1), 0)
    else:
        upper = _UPPER[ancestral]
        matches = (sites.alleles == upper[:, None]) & (sites.alleles > 0)
        base, is_listed = matches.argmax(axis=1), matches.any(axis=1)
        drop(~is_listed & ~_IS_ALLELE[ancestral], Fate.NO_ANCESTRAL)
        drop(~is_listed | ((alleles_seen > 1) & ~seen[rows, base]), Fate.THIRD_ANCESTRAL)
        if not rules.keep_low_confidence:
            drop(ancestral != upper, Fate.LOW_CONFIDENCE)

    seen[rows, base] = False
    counted = np.where(seen.any(axis=1), seen.argmax(axis=1), base == 0)
    alleles = np.column_stack([sites.alleles[rows, base], sites.alleles[rows, counted]])
    if rules.transversions:
        drop(_CHEMISTRY[alleles].prod(axis=1) >= 0, Fate.TRANSITION)
    return Verdicts(fates, alleles_seen > 1, called - counts[rows, :, base], called, alleles)


def _repeats(sites: Sites, fates: NDArray[np.uint8], carries_alt: Flags) -> tuple[Flags, Flags]:
    """Let one record speak for each position.

    Returns the other records, and those speakers whose site is multiallelic but split over rows.
    """
    same = repeats_position(sites)
    if not same.any():
        return same, same
    position = np.cumsum(~same) - 1
    variant = carries_alt & (fates >= Fate.MULTIALLELIC)
    speakers = np.lexsort((-fates.astype(int), ~variant, position))[~same]
    speaker = speakers[position]
    differs = variant & np.any(sites.alleles != sites.alleles[speaker], axis=1)
    conflicting = np.zeros(len(sites), dtype=bool)
    conflicting[speaker[differs]] = True
    return speaker != np.arange(len(sites)), conflicting
