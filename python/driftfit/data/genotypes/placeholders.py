"""Telling coordinates from the placeholders that stand where a SNP's position is unknown.

A placeholder becomes position 0, which repeats no other and is put in a block by its order.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator

import numpy as np

from driftfit.arrays import Flags, Integers
from driftfit.data.genotypes.sites import Fate, Sites, runs

# Some assemblies do have a contig 0, or join their unplaced contigs into a chrUn.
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
        piled, clashes = _shared_positions(sites, np.repeat(starts, lengths), pile)
        origins = sites.positions - sites.offsets
        pile = (names[-1], int(origins[-1])) if piled[-1] else None
        unknown = piled | (origins == 0)
        crowded = np.add.reduceat(clashes, starts, dtype=int) >= np.maximum(
            _LEAST_CLASHES, _MOST_REPEATS * lengths
        )
        doubtful = crowded | [
            name in unplaced or bool(_NO_CHROMOSOME.fullmatch(name)) for name in names
        ]
        for run in () if on_reference else np.flatnonzero(doubtful):
            rows = slice(starts[run], starts[run] + lengths[run])
            if names[run] not in unplaced:
                unplaced[names[run]] = crowded[run] or not _like_coordinates(sites[rows])
            unknown[rows] |= unplaced[names[run]]
        yield _with_unknown(sites, unknown & (sites.positions > 0))


def _like_coordinates(sites: Sites) -> bool:
    gaps = np.diff((sites.positions - sites.offsets)[sites.spans > 0])
    if np.any(gaps < 0) or np.count_nonzero(gaps == 0) > _MOST_REPEATS * len(gaps):
        return False
    if np.any(sites.fates == Fate.INVARIANT):  # every site is listed
        return True
    return bool(sites.positions[-1] > _LONGEST_TAG and gaps.sum() >= _LEAST_MEAN_GAP * len(gaps))


def _shared_positions(
    sites: Sites, run: Integers, pile: tuple[str, int] | None
) -> tuple[Flags, Flags]:
    """The rows at positions that have more SNPs than one site can; and those that clash.

    A SNP clashes if it shares its position with another reference. `run` numbers the chromosomes.
    """
    origins = sites.positions - sites.offsets
    piled, clashes = np.zeros((2, len(sites)), dtype=bool)
    if pile is None and np.all((np.diff(origins) > 0) | (np.diff(run) > 0)):
        return piled, clashes
    order = np.lexsort((origins, run))
    repeats = np.append(False, (np.diff(origins[order]) == 0) & (np.diff(run[order]) == 0))
    site = np.empty_like(order)
    site[order] = np.cumsum(~repeats) - 1
    snps = (sites.fates == Fate.KEPT) & (sites.spans > 0)
    piles = np.bincount(site, snps) > _MOST_SNPS_AT_A_SITE
    piles[site[0]] |= pile == (sites.chromosomes[0], origins[0])
    piled = piles[site]
    plain = snps & (sites.offsets == 0) & ~piled & (origins > 0)
    rows, before = order[repeats], order[np.flatnonzero(repeats) - 1]
    clashes[rows] = (
        plain[rows] & plain[before] & (sites.alleles[rows, 0] != sites.alleles[before, 0])
    )
    return piled, clashes


def _with_unknown(sites: Sites, unknown: Flags) -> Sites:
    """A SNP with no name keeps the label that its placeholder gave it."""
    if not unknown.any():
        return sites
    names, rows = sites.names.copy(), unknown & (sites.names == ".")
    names[rows] = sites.chromosomes[rows] + ":" + sites.positions[rows].astype(str).astype(object)
    return dataclasses.replace(sites, positions=np.where(unknown, 0, sites.positions), names=names)
