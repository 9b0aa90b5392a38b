"""Counting each site once, though blocks, records or whole files overlap."""

import numpy as np

from driftfit.arrays import Flags, Integers, ranges
from driftfit.data.genotypes.chromosomes import POSITION_BITS
from driftfit.data.genotypes.intervals import Coverage, disjoint
from driftfit.data.genotypes.judge import Verdicts
from driftfit.data.genotypes.reference import Regions
from driftfit.data.genotypes.sites import Fate, Sites

_REPEATS_IN_A_ROW = 3  # fewer may be chance, between sequences that only share a name


class Repeats:
    """Remembers earlier chunks. `judge` has dealt with SNPs that repeat within one."""

    def __init__(self, regions: Regions | None) -> None:
        self._regions = regions
        self._snps, self._sites = Coverage(), Coverage()
        self._any_invariant = False

    def drop(self, sites: Sites, coordinates: Integers, verdicts: Verdicts) -> Integers:
        """Give repeats their fate, and return the sites that each record is the first to cover."""
        fates, placed = verdicts.fates, coordinates >= 0
        snps = np.flatnonzero(placed & (fates > Fate.INVARIANT))
        at = coordinates[snps]
        if earlier := self._snps.add(at, at + 1):
            again = earlier.sites_before(at + 1) > earlier.sites_before(at)
            among = np.ptp(earlier.sites_before(np.array([at.min(), at.max() + 1])))
            if again.sum() < max(_REPEATS_IN_A_ROW, among / 2):  # else those were a subset of these
                again = _in_stretches(again, at >> POSITION_BITS)
            fates[snps[again]] = Fate.REPEATED

        counted = fates >= Fate.INVARIANT
        surveyed = sites.spans * counted
        self._any_invariant |= bool(np.any(fates == Fate.INVARIANT))
        if self._any_invariant:
            rows = np.flatnonzero(counted & placed & (sites.spans > 0))
            surveyed[rows] = self._first_covered(sites, rows, coordinates[rows])
            fates[(fates == Fate.INVARIANT) & (surveyed == 0)] = Fate.REPEATED
        return np.asarray(surveyed)

    def _first_covered(self, sites: Sites, rows: Integers, coordinates: Integers) -> Integers:
        starts = coordinates - sites.offsets[rows]
        starts, ends = disjoint(starts, starts + sites.spans[rows])
        origins = coordinates - sites.positions[rows]
        earlier = self._sites.add(starts, ends)

        def surveyed(part: Integers, low: Integers, high: Integers) -> Integers:
            if not self._regions:
                return high - low
            return self._regions.overlap(
                sites.chromosomes[rows[part]], low - origins[part], high - low
            )

        covered = surveyed(np.arange(len(rows)), starts, ends)
        if earlier:  # take off each piece that an earlier interval shares with a row
            first = np.searchsorted(earlier.ends, starts, side="right")
            pieces = np.maximum(np.searchsorted(earlier.starts, ends) - first, 0)
            row, other = ranges(first, pieces)
            low = np.maximum(starts[row], earlier.starts[other])
            high = np.minimum(ends[row], earlier.ends[other])
            np.subtract.at(covered, row, surveyed(row, low, high))
        return covered


def _in_stretches(again: Flags, chromosomes: Integers) -> Flags:
    """Those of `again` that come several in a row, or at an end of their chromosome's records."""
    edges = np.diff(chromosomes, prepend=-1, append=-1) != 0
    stretch = np.cumsum(edges[:-1] | np.diff(again, prepend=False))
    weights = np.where(edges[:-1] | edges[1:], _REPEATS_IN_A_ROW, 1)
    return np.asarray(again & (np.bincount(stretch, weights)[stretch] >= _REPEATS_IN_A_ROW))
