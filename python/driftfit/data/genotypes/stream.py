"""One stream of SNPs, with allele counts for each group, from any genotype format."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.genotypes import batches, samples
from driftfit.data.genotypes.chromosomes import Chromosomes
from driftfit.data.genotypes.judge import Judged, Rules, judge, outgroup_alleles, whole_positions
from driftfit.data.genotypes.placeholders import without_placeholders
from driftfit.data.genotypes.reference import Fasta, Regions
from driftfit.data.genotypes.repeats import Repeats
from driftfit.data.genotypes.sites import (
    REASONS,
    UNKNOWN,
    Fate,
    Layout,
    Letters,
    Names,
    Sites,
    Source,
)
from driftfit.data.genotypes.totals import Totals
from driftfit.data.ledger import Ledger
from driftfit.data.options import SiteOptions, Sizes
from driftfit.data.popmap import Group
from driftfit.errors import InputError
from driftfit.wording import listed, suggestion

_RECORDS_COMPARED = 10
_SECONDS_BEFORE_PROGRESS = 1


@dataclass(frozen=True)
class Counts:
    """Consecutive SNPs. Some may be monomorphic in the chosen samples."""

    chromosomes: Names
    positions: Integers
    names: Names  # "." where the file has none
    alleles: Letters  # SNPs x 2, as ASCII: the other allele, then the one counted
    derived: NDArray[np.int32]  # SNPs x groups: copies of the counted allele
    called: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.positions)

    def labels(self) -> list[str]:
        """Each SNP's name, or else `chromosome:position`."""
        loci = zip(self.names, self.chromosomes, self.positions.tolist(), strict=True)
        return [name if name != "." else f"{where}:{position}" for name, where, position in loci]


def _refuse_a_copy(source: Source, first: Sites, openings: dict[object, Source]) -> None:
    """A pattern like *.vcf* easily names one file both plain and compressed."""
    first = first[:_RECORDS_COMPARED]
    unplaced = first.counts[first.positions == 0].tobytes()  # only their calls tell these apart
    other = openings.setdefault((*first.chromosomes, *first.positions.tolist(), unplaced), source)
    if other is not source:
        raise InputError(f"{source.path}: starts with the same sites as {other.path}; give one")


@contextmanager
def _progress_bar(total: int, wanted: bool) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the bytes and the records read so far."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, records: None
        return
    from tqdm import tqdm

    layout = "reading {percentage:3.0f}% |{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=total, bar_format=layout, leave=False, delay=_SECONDS_BEFORE_PROGRESS) as bar:

        def show(done: int, records: int) -> None:
            bar.set_postfix_str(f"{records:,} records", refresh=False)
            bar.update(done - bar.n)

        yield show


class CountStream:
    """Iterate, once, for chunks of `Counts`. Memory does not grow with the files."""

    def __init__(
        self,
        sources: Sequence[Source],
        options: SiteOptions,
        *,
        populations: Sequence[str] | None = None,
        progress: bool = False,
    ) -> None:
        self._options, self._progress = options, progress
        if options.polarize == "ref" and not sources[0].has_reference:
            raise InputError(f"{sources[0].path}: names no reference allele to polarise by")
        self.popmap = samples.popmap_for(sources[0], options.popmap)
        self.time_key = self.popmap.time_key
        self._outgroup = []
        if options.outgroup:
            self._outgroup = samples.choose_groups(self.popmap, [options.outgroup])
        wanted = samples.choose_groups(self.popmap, populations)
        wanted = [group for group in wanted if group not in self._outgroup]
        if not wanted:
            raise InputError(f"{self.popmap.origin}: leaves no population to count")
        index = self._index(wanted)
        found = {g for source in sources for g in samples.match_samples(source, self.popmap, index)}
        self.groups: list[Group] = [group for group in wanted if group in found]
        self.sources, self.findings = batches.filled(sources, self.popmap, options.absent_calls)
        self.regions = Regions(options.callable_bed) if options.callable_bed else None
        self._fasta = Fasta(options.ancestral_fasta) if options.ancestral_fasta else None
        self.chromosomes = Chromosomes(sources, options.exclude_chromosomes)
        self.min_called = self.per_group(options.min_called)
        # "auto" becomes "aa" or "none" once the first chunk has been read.
        self.polarization: str = options.polarize
        if self._fasta or self._outgroup:
            self.polarization = "fasta" if self._fasta else "outgroup"
        # Complete once the last has been:
        self.sizes = np.zeros(len(self.groups), dtype=np.int64)
        self.totals = Totals()

    def per_group(self, sizes: Sizes | int) -> Integers:
        """A number for each group, from one for all, a list, or names; 0 where none is given."""
        names = [group.name for group in self.groups]
        if isinstance(sizes, Mapping):
            for name in sizes.keys() - names - {group.population for group in self.groups}:
                hint = suggestion(name, names)
                raise InputError(f"no population is named {name}{hint}; there are {listed(names)}")
            sizes = [sizes.get(g.name, sizes.get(g.population, 0)) for g in self.groups]
        if np.ndim(sizes) and np.shape(sizes) != (len(names),):
            raise InputError(f"give one sample size for each of {listed(names)}")
        return np.broadcast_to(sizes, len(names))

    def __iter__(self) -> Iterator[Counts]:
        """Each SNP is a test of its own, so sex chromosomes and organelles are kept."""
        for finding in self.findings:
            warnings.warn(finding.text, stacklevel=2)
        for sites, verdicts, *_ in self.judged([replace(x, names=True) for x in self.layouts()]):
            kept = verdicts.fates == Fate.KEPT
            if kept.any():
                loci = (sites.chromosomes, sites.positions, sites.names)
                counts = (verdicts.alleles, verdicts.derived, verdicts.called)
                yield Counts(*(array[kept] for array in (*loci, *counts)))
        if (others := self.chromosomes.non_autosomes()) and self.chromosomes.has_autosomes():
            warnings.warn(
                f"{self.origin}: includes {self.chromosomes.listed(others)}; sex chromosomes and "
                "organelles drift faster than autosomes, so test them apart, with an Ne of their "
                "own: see --exclude-chromosomes",
                stacklevel=2,
            )

    @property
    def origin(self) -> str:
        return listed((source.path for source in self.sources), 3)

    def layouts(self, *, diploid: bool = False) -> list[Layout]:
        """For each source. The outgroup, if there is one, follows `groups`."""
        haploid, index = set() if diploid else self._haploid_samples(), self._index(self.groups)
        return [
            samples.lay_out(s, self.popmap, index, haploid, self._options) for s in self.sources
        ]

    def judged(
        self, layouts: list[Layout], called: Callable[[Iterator[Sites]], Iterator[Sites]] = iter
    ) -> Iterator[Judged]:
        """Every record, with its fate. `called` may change the calls first."""
        options = self._options
        rules = Rules(
            group_count=len(self.groups),
            keep_filtered=options.keep_filtered,
            keep_low_confidence=options.low_confidence == "keep",
            transversions=options.transversions,
        )
        repeats = Repeats(self.regions)
        for sites in called(self._chunks(layouts)):
            self.sizes = np.maximum(self.sizes, sites.sizes[: len(self.groups)])
            coordinates, fates = self.chromosomes.locate(sites)
            if self.sources[0].distinct_sites:
                coordinates[:] = -1
            if self.regions:
                spans = np.where(sites.fates == Fate.INVARIANT, sites.spans, 1)
                fates[self.regions.overlap(sites.chromosomes, sites.positions, spans) == 0] = (
                    Fate.OUTSIDE
                )
            ancestral = self._ancestral(sites)
            verdicts = judge(sites, rules, fates, coordinates, ancestral)
            surveyed, fates = repeats.drop(sites, coordinates, verdicts), verdicts.fates
            if self.regions:
                rows = (fates >= Fate.REPEATED) & (spans == 1)
                self.regions.note_records(sites.chromosomes[rows], sites.positions[rows])
            scarce = np.zeros_like(fates)
            if self.min_called.any():
                few = np.any(verdicts.called < self.min_called, axis=1) & (fates > Fate.FEW_CALLS)
                scarce[few], fates[few] = fates[few], Fate.FEW_CALLS
            judged = Judged(sites, verdicts, scarce, surveyed)
            self.totals.add(judged, ancestral)
            yield judged
        if self.totals.records.any():
            self._check_names()

    def _check_names(self) -> None:
        """Refuse an option whose chromosomes are not those of the data."""
        chromosomes, regions = self.chromosomes, self.regions
        chromosomes.check_excluded(self.origin, regions.lengths if regions else ())
        theirs = f"{self.origin}, which has {listed(chromosomes.names.values(), 3)}"
        if regions and not regions.lengths.keys() & chromosomes.names.keys():
            raise InputError(
                f"{regions.path}, which has {listed(regions.lengths, 3)}, shares no chromosome "
                f"with {theirs}"
            )
        if self._fasta and self.polarization == "fasta" and not self._fasta.matched:
            raise InputError(f"{self._fasta.describe()}, shares no chromosome with {theirs}")

    def ledger(self, *more_notes: str) -> Ledger:
        totals, options = self.totals, self._options
        ancestor = {
            "fasta": f"Ancestral alleles: from {self._fasta and self._fasta.describe()}.",
            "outgroup": f"Ancestral alleles: from the outgroup {options.outgroup}.",
            "aa": "Ancestral alleles: from the file.",
            "ref": "Ancestral alleles: taken to be the reference.",
        }
        notes = [ancestor.get(self.polarization, "Ancestral alleles: none.")]
        if fixed := totals.records[Fate.KEPT] - totals.snps[Fate.KEPT]:
            notes.insert(0, f"Of those kept, {fixed:,} are monomorphic in the chosen samples.")
        if self.polarization == "none" and totals.annotated:
            notes.append(f"The file has one for {totals.annotated:,} SNPs; see --polarize aa.")
        if totals.low_confidence:
            notes.append(f"Of these, {totals.low_confidence:,} are of low confidence.")
        if totals.half_calls:
            fate = "count as one allele" if options.half_calls == "keep" else "count as missing"
            notes.append(f"Half calls, like ./1: {totals.half_calls:,}; they {fate}.")
        listed_samples = self.popmap.members
        if unlisted := [name for name in self.sources[0].samples if name not in listed_samples]:
            notes.append(f"Samples not in the popmap, and so left out: {listed(unlisted, 3)}.")
        counts = totals.records.tolist()
        dropped = {reason: counts[fate] for fate, reason in REASONS.items() if counts[fate]}
        read = sum(counts) - totals.unpacked
        return Ledger(read, counts[Fate.KEPT], dropped, (*notes, *more_notes), totals.unpacked)

    def _index(self, groups: list[Group]) -> dict[Group, int]:
        """Each group's column of the counts. The outgroup, of whatever ages, has the last."""
        index = {group: column for column, group in enumerate(groups)}
        return index | dict.fromkeys(self._outgroup, len(groups))

    def _haploid_samples(self) -> set[str]:
        members = self.popmap.members
        declared = {name for name, member in members.items() if member.ploidy == 1}
        if not self.sources[0].individuals:
            return declared
        groups = set(self.groups)
        undeclared = [name for name, m in members.items() if m.ploidy is None and m.group in groups]
        found = samples.find_pseudo_haploids(self.sources, undeclared)
        if found:
            warnings.warn(
                f"never heterozygous, so counted as pseudo-haploid: {listed(found, 4)}; "
                "a ploidy column in the popmap overrides this",
                stacklevel=2,
            )
        return declared | set(found)

    def _chunks(self, layouts: list[Layout]) -> Iterator[Sites]:
        weights = [os.path.getsize(s.path) if os.path.isfile(s.path) else 1 for s in self.sources]
        with _progress_bar(sum(weights), self._progress) as show:
            records = 0
            openings: dict[object, Source] = {}
            for done, (source, layout) in enumerate(zip(self.sources, layouts, strict=True)):
                chunks = source.read(layout)
                if not source.exact_positions:
                    on_reference = bool(self.regions or self._fasta)
                    chunks = without_placeholders(chunks, on_reference=on_reference)
                if not source.distinct_sites:
                    chunks = whole_positions(chunks)
                for number, sites in enumerate(filter(len, chunks)):
                    if number == 0:
                        _refuse_a_copy(source, sites, openings)
                    records += len(sites)
                    show(sum(weights[:done]) + int(sites.progress * weights[done]), records)
                    yield sites

    def _ancestral(self, sites: Sites) -> Letters | None:
        if self.polarization == "auto":
            known = sites.ancestral[sites.fates == Fate.KEPT] > UNKNOWN
            self.polarization = "aa" if 2 * known.sum() > len(known) else "none"
        if self._fasta and self.polarization == "fasta":
            return self._fasta.letters(sites.chromosomes, sites.positions)
        if self.polarization == "outgroup":
            return outgroup_alleles(sites)
        return {"aa": sites.ancestral, "ref": sites.alleles[:, 0]}.get(self.polarization)
