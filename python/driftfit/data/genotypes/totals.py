"""Running totals over the records of genotype files."""

import numpy as np

from driftfit.arrays import Flags
from driftfit.data.genotypes.judge import Judged
from driftfit.data.genotypes.sites import UNKNOWN, Fate, Letters

_RARE = 0.01
# So many SNPs, at this share of the sites, were numbered in their order, and fill no genome.
_SNPS_THAT_SHOW_ROW_NUMBERS, _MOSTLY_SNPS = 100, 0.75


class Totals:
    """The arrays have an entry for each `Fate`."""

    def __init__(self) -> None:
        self.records = np.zeros(len(Fate), dtype=np.int64)
        self.snps = np.zeros(len(Fate), dtype=np.int64)  # polymorphic in the chosen samples
        self.sites = 0  # of the genome, each once, at which a SNP could have been found
        self.unpacked = 0  # rows beyond a record's first
        self.adjacent = 0  # records that start inside the one before, or where it ends
        self.invariant = 0  # records that list no SNP, and have calls
        self.uncalled = 0  # records that list a SNP, but have under two calls in the chosen samples
        self.listing = 0  # the other records that list one
        self.annotated = 0  # usable SNPs to which the file gives an ancestral allele
        self.low_confidence = 0
        self.half_calls = 0
        self._last = (0, 0)  # the start and the span of the latest row

    def add(self, judged: Judged, ancestral: Letters | None) -> None:
        sites, verdicts, scarce, _ = judged
        fates = verdicts.fates
        self.records += np.bincount(fates, minlength=len(Fate))
        self.snps += np.bincount(fates[verdicts.polymorphic], minlength=len(Fate))
        self.sites += int(judged.surveyed.sum())
        self.unpacked += _count(sites.spans == 0)
        starts = np.append(self._last[0], sites.positions - sites.offsets)
        steps, spans = np.diff(starts), np.append(self._last[1], sites.spans)
        self.adjacent += _count((steps > 0) & (steps <= spans[:-1]))
        self._last = starts[-1], spans[-1]
        lists_snp, called = sites.fates == Fate.KEPT, (fates > Fate.FEW_CALLS) | (scarce > 0)
        self.invariant += _count(called & ~lists_snp)
        self.listing += _count(called & lists_snp)
        self.uncalled += _count((fates == Fate.FEW_CALLS) & ~called & lists_snp)
        usable = verdicts.polymorphic & (fates >= Fate.TRANSITION)
        self.annotated += _count(usable & (sites.ancestral > UNKNOWN))
        if ancestral is not None:
            self.low_confidence += _count((fates == Fate.KEPT) & (ancestral >= ord("a")))
        self.half_calls += int(sites.half_calls.sum())

    @property
    def uncalled_odds(self) -> float:
        """Among records that list a SNP; 0 if they are low, or invariant records tell them."""
        odds = self.uncalled / max(self.listing, 1)
        return 0.0 if self.all_sites or odds < _RARE else odds

    @property
    def all_sites(self) -> bool:
        """Whether the files list invariant sites too, one by one or in blocks."""
        records = int(self.records.sum()) - self.unpacked
        if self.listing >= _SNPS_THAT_SHOW_ROW_NUMBERS and self.listing > _MOSTLY_SNPS * self.sites:
            return False
        return self.invariant > 0 and 2 * self.adjacent >= records - 1


def _count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))
