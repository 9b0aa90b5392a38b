"""How many sites a set of genotype files surveyed, and where they lie."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Flags
from driftfit.data.genotypes.reference import Regions
from driftfit.data.genotypes.sites import Fate, Source
from driftfit.data.genotypes.stream import CountStream
from driftfit.errors import InputError
from driftfit.wording import listed

# Callable sites with no record were left out of the data, if they should have had this many: on
# a whole chromosome, and in a stretch of one, which linkage can also leave bare.
_RECORDS_ON_ABSENT_CHROMOSOME, _RECORDS_IN_ABSENT_STRETCH = 50, 100
_RECORDS_IN_ABSENT_REGION = 10
_ABSENT_SHARE = 0.03  # of the callable sites, past which they are refused


class Length(NamedTuple):
    sites: float | None
    origin: str = ""

    def describe(self) -> str:
        if self.sites is None:
            return "Sites surveyed: unknown; see --sequence-length and --callable."
        return f"Sites surveyed: {self.sites:,.0f}, {self.origin}."


def surveyed_length(sources: Sequence[Source], stream: CountStream, given: object) -> Length:
    if isinstance(given, int | float | np.number):
        length = _given_length(float(given), stream)
    elif stream.totals.all_sites:
        length = Length(float(stream.totals.sites), "called")
    elif stream.regions:
        length = Length(_callable_length(stream.regions, stream), "callable")
    elif all(source.sequence_length for source in sources):
        length = Length(sum(source.sequence_length or 0 for source in sources), "in the file")
    else:
        return Length(None)
    found = int(stream.totals.snps[Fate.FEW_CALLS :].sum())
    if (length.sites or 0) < found:
        raise InputError(
            f"the sequence length, {length.sites:g}, is less than the {found:,} SNPs in it"
        )
    return length


def _given_length(sites: float, stream: CountStream) -> Length:
    """It is that of the chromosomes kept, unless only those left out by default can hold it."""
    chromosomes = stream.chromosomes
    kept = sum(end for key, end in chromosomes.extents.items() if not chromosomes.is_left_out(key))
    others = sum(chromosomes.extents[key] for key in chromosomes.left_out)
    if others and abs(sites - kept - others) < min(others / 2, 0.05 * sites):
        return Length(sites * kept / (kept + others), f"the autosomes' share of {sites:,.0f}")
    return Length(sites, "as given")


def _callable_length(regions: Regions, stream: CountStream) -> float:
    """Short contigs may have no SNP by chance, but a long one with none was not in the data."""
    keys = list(regions.lengths)
    sites, records = (
        np.bincount(regions.pieces.contigs, part, len(keys))
        for part in (regions.pieces.sites, regions.pieces.records)
    )
    wanted = ~np.array([stream.chromosomes.is_left_out(key) for key in keys])
    density = records.sum() / sites[records > 0].sum()
    absent = wanted & (records == 0) & (sites * density > _RECORDS_ON_ABSENT_CHROMOSOME)
    if absent.any():
        warnings.warn(
            f"{regions.path}: the data have no site on {listed(np.array(keys)[absent], 4)}, "
            "which the sequence length therefore leaves out",
            stacklevel=2,
        )
    _refuse_absent_stretches(regions, wanted & ~absent)
    return float(sites[wanted & ~absent].sum())


def _refuse_absent_stretches(regions: Regions, wanted: Flags) -> None:
    rows = np.flatnonzero(wanted[regions.pieces.contigs])
    _, region, sites, records = (part[rows] for part in regions.pieces)
    density = records.sum() / sites.sum()
    stretch = np.cumsum(records > 0)
    bare = np.bincount(stretch, sites * (records == 0))[stretch] * density
    in_stretches = (records == 0) & (bare > _RECORDS_IN_ABSENT_STRETCH)
    # With no recombination and two chromosomes, a region that should have m records has none
    # with the chance 1 / (1 + m). More of either makes that rarer.
    expected = np.bincount(region, sites)[region] * density
    long = expected > _RECORDS_IN_ABSENT_REGION
    in_regions = long & (np.bincount(region, records)[region] == 0)
    by_chance = sites[long] @ (2 / (1 + expected[long]))
    for absent, allowed in ((in_stretches, 0), (in_regions, by_chance)):
        if sites[absent].sum() > allowed + _ABSENT_SHARE * sites.sum():
            raise InputError(
                f"{regions.path}: {sites[absent].sum() / sites.sum():.0%} of its sites lie in "
                f"regions where the data have no record, the first from about "
                f"{regions.start_of(int(rows[absent.argmax()]))}; is a file missing or cut short? "
                "Give the regions that were called, or their --sequence-length"
            )
