"""Telling coordinates from the placeholders that stand where a SNP's position is unknown.

A placeholder becomes position 0, which repeats no other and is put in a block by its order.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator

import numpy as np

from driftfit.arrays import Flags
from driftfit.data.genotypes.sites import Fate, Sites, runs

_NO_CHROMOSOME = re.compile(
    r"(chr|chrom|chromosome)?_?(0+|-1|-9|99|999|[.*?-]|na|n/a|nan|none|null"
    r"|u|un|unk|unkn|unknown|unplaced|unmapped|unassigned|unanchored)",
    re.IGNORECASE,
)
_MOST_SNPS_AT_A_SITE = 8  # three ALTs, on a row each and given twice, are fewer
# Coordinates run further than a tag is long, are further apart than row numbers, and seldom repeat.
_LONGEST_TAG = 1000
_LEAST_MEAN_GAP = 2
_MOST_REPEATS = 0.1
_LEAST_CLASHES = 5


def without_placeholders(chunks: Iterable[Sites], *, on_reference: bool) -> Iterator[Sites]:
    """The same records. `on_reference` vouches for chromosomes, whatever they are named."""
    unplaced: dict[str, bool] = {}  # the chromosomes that were in doubt, judged where first met
    pile: tuple[str, int] | None = None  # the one that the last chunk ended in
    for sites in filter(len, chunks):
        names, lengths = runs(sites.chromosomes)
        starts = np.cumsum(lengths) - lengths
        repeats = np.append(False, np.diff(sites.positions) == 0)
        repeats[starts] = False
        unknown = _in_piles(sites, repeats, pile)
        pile = (names[-1], int(sites.positions[-1])) if unknown[-1] else None
        clashes = np.add.reduceat(_clashes(sites, repeats & ~unknown), starts, dtype=int)
        crowded = clashes >= np.maximum(_LEAST_CLASHES, _MOST_REPEATS * lengths)
        doubtful = crowded | [name in unplaced or names_no_chromosome(name) for name in names]
        for run in () if on_reference else np.flatnonzero(doubtful):
            rows = slice(starts[run], starts[run] + lengths[run])
            if names[run] not in unplaced:
                unplaced[names[run]] = crowded[run] or not _like_coordinates(sites[rows])
            unknown[rows] |= unplaced[names[run]]
        yield _with_unknown(sites, unknown & (sites.positions > 0))


def names_no_chromosome(name: str) -> bool:
    """Some assemblies do have a contig 0, or join their unplaced contigs into a chrUn."""
    return bool(_NO_CHROMOSOME.fullmatch(name))


def _like_coordinates(sites: Sites) -> bool:
    gaps = np.diff(sites.positions)
    if np.any(gaps < 0) or np.count_nonzero(gaps == 0) > _MOST_REPEATS * len(gaps):
        return False
    if np.any(sites.fates == Fate.INVARIANT):  # every site is listed
        return True
    return bool(sites.positions[-1] > _LONGEST_TAG and gaps.sum() >= _LEAST_MEAN_GAP * len(gaps))


def _clashes(sites: Sites, repeats: Flags) -> Flags:
    """The SNPs that have the position of the one before them, but another reference."""
    rows = np.flatnonzero(repeats)
    snps = (sites.fates[rows] == Fate.KEPT) & (sites.fates[rows - 1] == Fate.KEPT)
    clashes = np.zeros(len(sites), dtype=bool)
    clashes[rows] = snps & (sites.alleles[rows, 0] != sites.alleles[rows - 1, 0])
    return clashes


def _in_piles(sites: Sites, repeats: Flags, pile: tuple[str, int] | None) -> Flags:
    """The records at positions that have more SNPs than one site can."""
    site = np.cumsum(~repeats) - 1
    piled = np.bincount(site, sites.fates == Fate.KEPT) > _MOST_SNPS_AT_A_SITE
    piled[0] |= pile == (sites.chromosomes[0], sites.positions[0])
    return np.asarray(piled[site])


def _with_unknown(sites: Sites, unknown: Flags) -> Sites:
    """A SNP with no name keeps the label that its placeholder gave it."""
    if not unknown.any():
        return sites
    names, rows = sites.names.copy(), unknown & (sites.names == ".")
    names[rows] = sites.chromosomes[rows] + ":" + sites.positions[rows].astype(str).astype(object)
    return dataclasses.replace(sites, positions=np.where(unknown, 0, sites.positions), names=names)
