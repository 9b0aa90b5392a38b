"""From a stream of SNPs to a spectrum, with its blocks, its sequence length and its filters."""

import dataclasses
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data import filtering
from driftfit.data.blocks import Tally
from driftfit.data.floors import Floor
from driftfit.data.genotypes.allele_order import refuse_major_as_reference
from driftfit.data.genotypes.census import Census, look_ahead, with_the_rest
from driftfit.data.genotypes.judge import Judged
from driftfit.data.genotypes.length import surveyed_length
from driftfit.data.genotypes.pools import Sync
from driftfit.data.genotypes.recaller import genotyper_for
from driftfit.data.genotypes.sites import Fate, Layout, Source
from driftfit.data.genotypes.stream import CountStream
from driftfit.data.genotypes.totals import Totals
from driftfit.data.ledger import Finding
from driftfit.data.options import ReadOptions
from driftfit.data.projection import check_sizes
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import naming
from driftfit.errors import InputError, LimitError
from driftfit.wording import listed

MAX_AXES = 64
_TIME_UNITS = {"generations_ago": "generations", "years_ago": "years"}
_REST = "the other samples"


def build_spectrum(
    sources: Sequence[Source], options: ReadOptions, unwanted: Collection[str] | None = None
) -> tuple[Spectrum, list[Floor]]:
    """The spectrum of the sites with enough calls, and the filters that it is yet to allow for.

    `unwanted` are the chromosomes to leave out as no autosomes, if an earlier pass settled that.
    """
    stream = _open_stream(sources, options)
    stream.chromosomes.unwanted = () if options.keep_non_autosomes else unwanted
    names = [group.name for group in stream.groups]
    target = np.zeros(len(names), dtype=np.int64)
    if options.project is not None and not isinstance(options.project, str):
        target = stream.per_group(options.project)
        stream.min_called = np.maximum(stream.min_called, target)
    layouts = stream.layouts(diploid=True)
    genotyper = genotyper_for(stream.sources, layouts, len(names), options.genotypes)
    layouts = layouts if genotyper.wants_readings else stream.layouts()
    tally = Tally(options.block_size)
    census = Census([*names, options.outgroup] if options.outgroup else names)
    with_readings = [dataclasses.replace(x, readings=genotyper.wants_readings) for x in layouts]
    for judged in stream.judged(with_readings, genotyper.called):
        _add(tally, judged, with_sites=stream.totals.invariant > 0)
        usable = np.maximum(judged.verdicts.fates, judged.scarce) > Fate.MULTIALLELIC
        census.add(judged.sites, usable)
        genotyper.add(judged.sites, usable)

    # The start of the files may have misled, about the chromosomes or the ancestral alleles.
    chromosomes, totals = stream.chromosomes, stream.totals
    others = chromosomes.non_autosomes() if chromosomes.has_autosomes() else set()
    if others != chromosomes.left_out and not options.keep_non_autosomes:
        return build_spectrum(sources, options, others)
    if options.polarize == "auto" and not options.fold and stream.polarization in ("aa", "none"):
        annotated = 2 * totals.annotated > totals.snps[Fate.TRANSITION :].sum()
        if annotated != (stream.polarization == "aa"):
            settled = dataclasses.replace(options, polarize="aa" if annotated else "none")
            return build_spectrum(sources, settled, others)

    if (
        options.genotypes == "calls"
        and totals.records[Fate.NO_GENOTYPES] == totals.records.sum() > 0
    ):
        raise InputError(f"{stream.origin}: has no calls, so --genotypes calls does not apply")
    _check_counts(stream, target)
    _warn_of_bias(sources[0], totals, options)
    min_minor = "auto" if options.min_minor is None else options.min_minor
    everyone = _census_of_everyone(stream, layouts, census, min_minor)
    sizes = stream.sizes.tolist()
    with naming(stream.origin):
        filters = _filters(everyone, census, min_minor, dict(zip(names, sizes, strict=True)))
    filters = genotyper.floors(filters, sum(sizes))
    least = filtering.least_copies(filters, sizes, names)
    genotyping, measured = genotyper.result(names, sizes, least)
    if genotyper.wants_readings and any(m.ploidy == 1 for m in stream.popmap.members.values()):
        text = (
            "Ploidy: the reads are called as diploids, whatever the popmap says, so sizes count "
            "two chromosomes a sample; a haploid shows as fully inbred (--genotypes calls)."
        )
        measured.append(Finding("ploidy", text))
    length = surveyed_length(sources, stream, options.sequence_length)
    dated = any(group.age for group in stream.groups)
    spectrum = tally.spectrum(
        names,
        sizes,
        all_sites=totals.all_sites,
        overlap=stream.regions.overlap if stream.regions else None,
        surveyed=length.sites,
        least=max(least, genotyping.sure_copies),
        kept=_share_kept(totals, everyone.sites_per_uncalled_record(len(names))),
        folded=stream.polarization == "none",
        time_units=_TIME_UNITS.get(stream.time_key or "") if dated else None,
        ledger=stream.ledger(length.describe(), tally.describe()),
        findings=[*_chromosome_findings(stream), *stream.findings, *measured],
        genotyping=genotyping,
    )
    if stream.min_called.any():
        spectrum = spectrum.with_calls(stream.min_called)
    if genotyper.masks_singletons:
        spectrum = spectrum.mask("singletons")
    return filtering.noted(spectrum, filters, min_minor), filters


def _add(tally: Tally, judged: Judged, *, with_sites: bool) -> None:
    """SNPs with too few calls are added too, as they show how many sites have too few."""
    sites, verdicts, scarce, surveyed = judged
    snps = np.maximum(verdicts.fates, scarce) == Fate.KEPT
    rows = np.flatnonzero(snps | (surveyed > 0) if with_sites else snps)

    def taken(array: NDArray[Any]) -> NDArray[Any]:
        return array if len(rows) == len(sites) else array.take(rows, axis=0)

    if len(rows):
        tally.add(
            taken(sites.chromosomes),
            taken(sites.positions),
            taken(verdicts.derived * snps[:, None] if with_sites else verdicts.derived),
            taken(verdicts.called),
            taken(snps).astype(float),
            taken(surveyed).astype(float),
        )


def _check_counts(stream: CountStream, target: Integers) -> None:
    names = [group.name for group in stream.groups]
    if not stream.totals.records.any():
        raise InputError(f"{stream.origin}: has no records")
    if stream.sizes.all():
        check_sizes(names, np.where(target == 0, stream.sizes, target), stream.sizes)
    if not stream.totals.snps[Fate.KEPT]:
        raise InputError(f"{stream.origin}: no site is kept that is polymorphic\n{stream.ledger()}")
    if not stream.sizes.all():
        name = names[stream.sizes.argmin()]
        raise InputError(f"{stream.origin}: no sample of {name} has any call")


def _census_of_everyone(
    stream: CountStream, layouts: list[Layout], chosen: Census, min_minor: str | int
) -> Census:
    """A filter saw the samples that are left out here, and both alleles of those counted once."""
    rest = any(np.any(layout.groups < 0) for layout in layouts)
    haploids = any(layout.haploid.any() for layout in layouts)
    if not (rest or haploids):
        return chosen
    whole = stream.totals.uncalled_odds > 0
    if rest:
        layouts = list(map(with_the_rest, layouts))
    names = chosen.names + [_REST] * rest
    census = look_ahead(stream.sources, layouts, names, whole=whole) if rest else chosen
    if haploids and min_minor == "auto" and not census.floors():
        written = [dataclasses.replace(x, haploid=np.zeros_like(x.haploid)) for x in layouts]
        as_written = look_ahead(stream.sources, written, names, whole=whole)
        natural = 2 * as_written.is_inbred()  # inbred lines lack singletons with no filter
        if any(floor.least(int(as_written.sizes.sum())) > natural for floor in as_written.floors()):
            return as_written
    return census


def _filters(
    everyone: Census, chosen: Census, min_minor: str | int, sizes: dict[str, int]
) -> list[Floor]:
    census = everyone
    if min_minor != "auto":
        found = filtering.named(min_minor)
    elif not (found := everyone.floors()) and chosen is not everyone:
        found, census = chosen.floors(), chosen
    seen = dict(zip(census.names, census.sizes.tolist(), strict=True))
    return filtering.among(found, seen, sizes)


def _share_kept(totals: Totals, sites_per_uncalled_record: float) -> float:
    """A SNP that cannot be used takes its share of the sites with it, as one with no calls does.

    A record that fails FILTER takes none: it counts as a deleted line would.
    """
    share = totals.snps[Fate.KEPT] / totals.snps[Fate.INVARIANT :].sum()
    return float(share / (1 + sites_per_uncalled_record * totals.uncalled_odds))


def _chromosome_findings(stream: CountStream) -> list[Finding]:
    chromosomes = stream.chromosomes
    if chromosomes.left_out:
        text = (
            f"Sex chromosomes and organelles: {chromosomes.listed(chromosomes.left_out)} left out; "
            "a sequence length should not count them (--keep-non-autosomes)."
        )
        return [Finding("chromosomes", text)]
    if kept := chromosomes.non_autosomes():
        if not chromosomes.has_autosomes():
            warnings.warn(
                f"{stream.origin}: includes {listed(sorted(map(str.upper, kept)))}; with no "
                "autosome, the sizes are those of sex chromosomes or organelles",
                stacklevel=2,
            )
        text = f"Sex chromosomes and organelles: {chromosomes.listed(kept)} kept"
        return [Finding("chromosomes", f"{text} (--exclude-chromosomes).")]
    text = "Chromosome 23 is kept as an autosome; if it is X, use --exclude-chromosomes 23."
    return [Finding("chromosomes", text)] * chromosomes.may_be_x()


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
    if stream.polarization == "ref":
        refuse_major_as_reference(sources[0])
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


def _warn_of_bias(source: Source, totals: Totals, options: ReadOptions) -> None:
    if source.ascertained and not options.ascertained_in:
        warnings.warn(
            f"{source.path}: if these SNPs were chosen for an array or a capture panel, they are "
            "no random sample of sites, and a model fitted to their spectrum will be biased; "
            "--ascertained-in names the populations in which they were found",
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
