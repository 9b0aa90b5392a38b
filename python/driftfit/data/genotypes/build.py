"""From a stream of SNPs to a spectrum, with its blocks and its sequence length."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from driftfit.data.blocks import Tally
from driftfit.data.genotypes.pools import Sync
from driftfit.data.genotypes.reference import Regions
from driftfit.data.genotypes.sites import Fate, Source
from driftfit.data.genotypes.stream import CountStream, Totals
from driftfit.data.options import ReadOptions
from driftfit.data.projection import check_sizes
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import listed
from driftfit.errors import InputError, LimitError

MAX_AXES = 64
_TIME_UNITS = {"generations_ago": "generations", "years_ago": "years"}
_NOT_AUTOSOMES = {"x", "y", "z", "w", "xy", "m", "mt"}
_HUMAN_NOT_AUTOSOMES = {"23", "24", "25", "26", "90", "91"}  # in PLINK and EIGENSTRAT
# A callable chromosome with no record was left out of the data, if it should have had this many.
_SNPS_EXPECTED_ON_ABSENT_CHROMOSOME = 50


def build_spectrum(sources: Sequence[Source], options: ReadOptions) -> Spectrum:
    """The spectrum, projected if `options` give sizes. Each site keeps its own sizes if not."""
    stream = _open_stream(sources, options)
    names = [group.name for group in stream.groups]
    target = np.zeros(len(names), dtype=np.int64)
    if options.project is not None and not isinstance(options.project, str):
        # Dropping sites as they are read puts invariant ones under the same rule.
        target = stream.per_group(options.project)
        stream.min_called = np.maximum(stream.min_called, target)
    tally = Tally(options.block_size)
    for counts in stream:
        tally.add(counts.chromosomes, counts.positions, counts.derived, counts.called)
    if options.polarize == "auto" and not options.fold and stream.polarization in ("aa", "none"):
        annotated = 2 * stream.totals.annotated > stream.totals.snps[Fate.TRANSITION :].sum()
        if annotated != (stream.polarization == "aa"):  # the start of the file was misleading
            settled = dataclasses.replace(options, polarize="aa" if annotated else "none")
            return build_spectrum(sources, settled)

    origin = listed((source.path for source in sources), 3)
    if not stream.totals.records.any():
        raise InputError(f"{origin}: has no records")
    if stream.sizes.all():
        check_sizes(names, np.where(target == 0, stream.sizes, target), stream.sizes)
    if not stream.totals.snps[Fate.KEPT]:
        raise InputError(f"{origin}: no site is kept that is polymorphic\n{stream.ledger()}")
    if not stream.sizes.all():
        raise InputError(f"{origin}: no sample of {names[stream.sizes.argmin()]} has any call")
    _warn_of_bias(sources[0], stream.totals)

    length, length_note = _sequence_length(sources, stream, options)
    dated = any(group.age for group in stream.groups)
    return tally.spectrum(
        names,
        stream.sizes.tolist(),
        folded=stream.polarization == "none",
        time_units=_TIME_UNITS.get(stream.time_key or "") if dated else None,
        sequence_length=length,
        ledger=stream.ledger(length_note, tally.describe()),
    )


def _open_stream(sources: Sequence[Source], options: ReadOptions) -> CountStream:
    path = sources[0].path
    if isinstance(sources[0], Sync):
        raise InputError(
            f"{path}: a sync file counts reads, not chromosomes, so it gives no spectrum; "
            "it is for driftfit scan and select"
        )
    for name in ("sizes", "rows"):
        if getattr(options, name) is not None:
            raise InputError(f"{path}: holds genotypes, so --{name} does not apply")
    if options.sequence_length == "total":
        raise InputError(f"{path}: holds genotypes, so the sequence length must be a number")
    populations = options.populations
    if populations is None and isinstance(options.project, Mapping):
        populations = list(options.project)
    stream = CountStream(sources, options, populations=populations, progress=options.progress)
    if options.fold:  # then no site need be lost for want of an ancestral allele
        stream.polarization = "none"
    if stream.time_key == "generation":
        raise InputError(
            f"{stream.popmap.origin}: a spectrum needs times before the present: "
            "name the column generations_ago or years_ago"
        )
    if len(stream.groups) > MAX_AXES:
        raise LimitError(
            f"{stream.popmap.origin}: has {len(stream.groups)} populations and ages, and a "
            f"spectrum may have {MAX_AXES}: choose some with --populations, or round the ages"
        )
    return stream


def _warn_of_bias(source: Source, totals: Totals) -> None:
    if source.ascertained:
        warnings.warn(
            f"{source.path}: if these SNPs were chosen for an array or a capture panel, they are "
            "no random sample of sites, and a model fitted to their spectrum will be biased",
            stacklevel=2,
        )
    kept, found = totals.snps[Fate.KEPT], totals.snps[Fate.FEW_CALLS :].sum()
    unpolarized = totals.snps[Fate.NO_ANCESTRAL : Fate.KEPT].sum()
    if unpolarized > kept:
        warnings.warn(
            f"{source.path}: {unpolarized:,} of {found:,} SNPs are dropped for want of a usable "
            "ancestral allele; --fold would keep them",
            stacklevel=2,
        )
    others = totals.chromosomes & _NOT_AUTOSOMES
    if source.ascertained and "27" not in totals.chromosomes:
        others |= totals.chromosomes & _HUMAN_NOT_AUTOSOMES
    if others:
        warnings.warn(
            f"{source.path}: includes {listed(sorted(map(str.upper, others)))}; sex chromosomes "
            "and organelles have histories of their own: see --exclude-chromosomes",
            stacklevel=2,
        )


def _sequence_length(
    sources: Sequence[Source], stream: CountStream, options: ReadOptions
) -> tuple[float | None, str]:
    """The sites surveyed, times the share of their SNPs that was kept; and that sum in words."""
    totals = stream.totals
    first_loss = Fate.FEW_CALLS  # from this fate on, a dropped SNP takes its share of the length
    invariant = totals.records[Fate.INVARIANT]
    if isinstance(options.sequence_length, int | float | np.number):
        sites, origin = float(options.sequence_length), "as given"
    elif invariant and 2 * totals.adjacent >= totals.records.sum() - 1:
        # An all-sites file. Rules that invariant sites met too are already in their number.
        first_loss = Fate.INVARIANT if totals.filtered_invariant else Fate.FILTERED
        sites, origin = float(totals.sites[first_loss:].sum()), "called"
    elif stream.regions:
        sites, origin = _callable_length(stream.regions, totals, stream.excluded), "callable"
    elif all(source.sequence_length for source in sources):
        sites, origin = sum(source.sequence_length or 0 for source in sources), "in the file"
    else:
        return None, "Sequence length: unknown; see --sequence-length and --callable."
    kept, found = int(totals.snps[Fate.KEPT]), int(totals.snps[first_loss:].sum())
    if sites < found:
        raise InputError(f"the sequence length, {sites:g}, is less than the {found:,} SNPs in it")
    length = sites * kept / found
    return length, (
        f"Sequence length: {sites:,.0f} sites {origin} x {kept:,} / {found:,} SNPs kept "
        f"= {length:,.0f}."
    )


def _callable_length(regions: Regions, totals: Totals, excluded: set[str]) -> float:
    """Short contigs may have no SNP by chance, but a long one with none was not in the data."""
    lengths = {key: size for key, size in regions.lengths.items() if key not in excluded}
    covered = sum(size for key, size in lengths.items() if key in totals.chromosomes)
    density = totals.snps[Fate.FEW_CALLS :].sum() / covered
    absent = {
        key: size
        for key, size in lengths.items()
        if key not in totals.chromosomes and size * density > _SNPS_EXPECTED_ON_ABSENT_CHROMOSOME
    }
    if absent:
        warnings.warn(
            f"{regions.path}: the data have no site on {listed(absent, 4)}, "
            "which the sequence length therefore leaves out",
            stacklevel=2,
        )
    return float(sum(lengths.values()) - sum(absent.values()))
