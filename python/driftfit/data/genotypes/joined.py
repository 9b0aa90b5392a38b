"""VCFs of different samples, such as one for each population, read side by side as one."""

import dataclasses
import graphlib
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from driftfit.arrays import Integers
from driftfit.data.genotypes.chromosomes import POSITION_BITS, chromosome_key
from driftfit.data.genotypes.judge import repeats_position
from driftfit.data.genotypes.placeholders import without_placeholders
from driftfit.data.genotypes.sites import SLOTS, UNKNOWN, Fate, Layout, Sites, Source, runs
from driftfit.errors import InputError
from driftfit.wording import listed

_END = 1 << 62
_LEAST_UNMATCHED = 5  # SNPs; fewer may be the split lines of multiallelic sites
_SORT = "files of different samples must be sorted alike (bcftools sort)"


def side_by_side(sources: Sequence[Source]) -> Sequence[Source]:
    """One source, if the files hold different samples. Otherwise they are parts of one genome."""
    batches: dict[frozenset[str], list[Source]] = {}
    for source in sources:
        batches.setdefault(frozenset(source.samples), []).append(source)
    if len(batches) == 1 or sum(map(len, batches)) > len(frozenset().union(*batches)):
        return sources
    return [Joined(list(batches.values()))]


class Joined(Source):
    """Samples have no call at a site that their file lacks. `batches.filled` may give one."""

    variants_only = may_have_readings = keeps_reference = True

    def __init__(self, batches: list[list[Source]]) -> None:
        sources = [source for batch in batches for source in batch]
        self.parts = [batch[0] for batch in batches]
        self.path = listed((source.path for source in sources), 3)
        self.samples = [name for batch in batches for name in batch[0].samples]
        self.contigs = {name: size for source in sources for name, size in source.contigs.items()}
        owner = np.repeat(np.arange(len(batches)), [len(batch[0].samples) for batch in batches])
        self.batches = [owner == number for number in range(len(batches))]
        outlines = {source: _outline(source) for source in sources}
        names = {chromosome_key(n): n for order, _ in reversed(outlines.values()) for n in order}
        self._ranks = self._rank([order for order, _ in outlines.values()])
        self._names = np.array([names[key] for key in self._ranks], dtype=object)

        def start(source: Source) -> tuple[int, int]:
            order, position = outlines[source]
            return self._ranks[chromosome_key(order[0])] if order else 0, position

        self._files = [sorted(batch, key=start) for batch in batches]

    def _rank(self, orders: list[list[str]]) -> dict[str, int]:
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for order in orders:
            keys = list(map(chromosome_key, order))
            for index, key in enumerate(keys):
                sorter.add(key, *keys[max(index - 1, 0) : index])
        try:
            return {key: rank for rank, key in enumerate(sorter.static_order())}
        except graphlib.CycleError as error:
            among = listed(dict.fromkeys(error.args[1]), 4)
            raise InputError(f"{self.path}: {among} come in different orders; {_SORT}") from None

    def read(self, layout: Layout) -> Iterator[Sites]:
        column = {name: column for column, name in enumerate(self.samples)}

        def chunks(files: list[Source]) -> Iterator[tuple[Source, Sites]]:
            for source in files:
                columns = [column[name] for name in source.samples]
                groups, haploid = layout.groups[columns], layout.haploid[columns]
                own = dataclasses.replace(layout, groups=groups, haploid=haploid)
                yield from zip(itertools.repeat(source), source.read(own))

        readers = [_Reader(chunks(files), self._ranks, layout) for files in self._files]
        done = 0
        while done < _END:
            unusable = min(readers, key=lambda reader: reader.reached).advance()
            sizes = tuple(np.sum([reader.sizes for reader in readers], axis=0).tolist())
            progress = min(reader.progress for reader in readers)
            if unusable:
                yield dataclasses.replace(unusable, sizes=sizes, progress=progress)
            reached = min(reader.reached for reader in readers)
            parts = [part for reader in readers if (part := reader.take(done, reached))]
            if parts:
                yield dataclasses.replace(self._join(parts), sizes=sizes, progress=progress)
            done = reached

    def _join(self, parts: list["_Part"]) -> Sites:
        """Cut the line wherever any record starts or ends, and add up what covers each piece."""
        edges = np.unique(np.concatenate([[part.starts, part.ends] for part in parts], axis=1))
        covers = [part.covering(edges[:-1]) for part in parts]
        used = np.flatnonzero(np.max(covers, axis=0) >= 0)
        starts, count = edges[used], len(used)
        sites = Sites.of(
            self._names[starts >> POSITION_BITS],
            starts & ((1 << POSITION_BITS) - 1),
            spans=np.diff(edges)[used],
            fates=np.full(count, Fate.INVARIANT, dtype=np.uint8),
            alleles=np.zeros((count, SLOTS), dtype=np.uint8),
            counts=np.zeros((count, *parts[0].sites.counts.shape[1:]), dtype=np.int32),
            diploids=np.zeros((count, parts[0].sites.counts.shape[1], 3), dtype=np.int32),
            sizes=(),
            progress=0.0,
        )
        for part, cover in zip(parts, covers, strict=True):
            rows = np.flatnonzero(cover[used] >= 0)
            own = part.sites[cover[used][rows]]
            sites.counts[rows, :, 0] += own.counts[:, :, 0]
            sites.diploids[rows] += own.diploids  # type: ignore[index, operator]
            sites.half_calls[rows] += own.half_calls
            snp = own.fates == Fate.KEPT
            self._add_snps(sites, rows[snp], own[np.flatnonzero(snp)])
        return sites

    def _add_snps(self, sites: Sites, rows: Integers, own: Sites) -> None:
        known = sites.alleles[rows, 0]
        if np.any(differs := (known > 0) & (known != own.alleles[:, 0])):
            row = rows[differs.argmax()]
            raise InputError(
                f"{self.path}: they differ in REF at {sites.chromosomes[row]}:"
                f"{sites.positions[row]}; were they called against one reference?"
            )
        sites.alleles[rows, 0], sites.fates[rows] = own.alleles[:, 0], Fate.KEPT
        sites.names[rows] = np.where(sites.names[rows] == ".", own.names, sites.names[rows])
        ancestral = sites.ancestral[rows]
        sites.ancestral[rows] = np.where(ancestral > UNKNOWN, ancestral, own.ancestral)
        for slot in range(1, SLOTS):
            has = np.flatnonzero(own.alleles[:, slot])
            letters, slots = own.alleles[has, slot], sites.alleles[rows[has]]
            target = np.argmax((slots == letters[:, None]) | (slots == 0), axis=1)
            sites.alleles[rows[has], target] = letters
            sites.counts[rows[has], :, target] += own.counts[has, :, slot]


def _refuse_placeholders(source: Source, sites: Sites) -> None:
    """Positions within a tag serve, if they tell its SNPs apart."""
    (placed,) = without_placeholders([sites], on_reference=False)
    repeated = repeats_position(sites) | (sites.positions == 0)
    lost = (placed.positions == 0) & repeated & (sites.fates == Fate.KEPT)
    if lost.sum() >= _LEAST_UNMATCHED or np.any(lost & (sites.positions == 0)):
        row = lost.argmax()
        raise InputError(
            f"{source.path}: {sites.chromosomes[row]}:{sites.positions[row]} is a placeholder for "
            "a position, so its SNPs cannot be matched with those of the other samples' files: "
            "give one VCF of all samples, or remove such SNPs"
        )


def _outline(source: Source) -> tuple[list[str], int]:
    """A file's chromosomes in their order, and its first position."""
    count = len(source.samples)
    order: list[str] = []
    first = 0
    for sites in source.read(Layout(np.full(count, -1), np.zeros(count, dtype=bool), 1)):
        first = first if order else int(sites.positions[0])
        order += runs(sites.chromosomes)[0]
    return [name for name, _ in itertools.groupby(order)], first


@dataclasses.dataclass(frozen=True)
class _Part:
    """One batch's usable records, as intervals of the line along which the chromosomes lie."""

    sites: Sites
    starts: Integers
    ends: Integers

    def covering(self, points: Integers) -> Integers:
        """The row that covers each point, or -1. A SNP comes before a block."""
        cover = np.full(len(points), -1)
        for fate in (Fate.INVARIANT, Fate.KEPT):
            rows = np.flatnonzero(self.sites.fates == fate)
            if len(rows):
                carries_alt = self.sites.counts[rows, :, 1:].any(axis=(1, 2))
                rows = rows[np.lexsort((carries_alt, self.starts[rows]))]
                ends = self.ends[rows]  # of those that have started, take the last to end
                longest = ends == np.maximum.accumulate(ends)
                rows = rows[np.maximum.accumulate(np.arange(len(rows)) * longest)]
                row = rows[np.searchsorted(self.starts[rows], points, side="right") - 1]
                cover = np.where(
                    (self.starts[row] <= points) & (points < self.ends[row]), row, cover
                )
        return cover


class _Reader:
    """Holds a batch's records until the other batches have been read as far."""

    def __init__(
        self, chunks: Iterator[tuple[Source, Sites]], ranks: dict[str, int], layout: Layout
    ) -> None:
        self._chunks, self._ranks, self._keep_filtered = chunks, ranks, layout.keep_filtered
        self._held: Sites | None = None
        self.reached = 0  # no record that is yet to come starts before this
        self.sizes = np.zeros(layout.group_count, dtype=np.int64)
        self.progress = 0.0

    def advance(self) -> Sites | None:
        """Read a chunk, and return those of its records that have no part in the join."""
        source, sites = next(self._chunks, (None, None))
        if source is None or sites is None:
            self.reached = _END
            return None
        _refuse_placeholders(source, sites)
        starts = self._coordinates(sites) - sites.offsets
        if np.any(backwards := np.diff(starts, prepend=self.reached) < 0):
            row = backwards.argmax()
            where = f"{sites.chromosomes[row]}:{sites.positions[row]}"
            raise InputError(f"{source.path}: {where} is out of order; {_SORT}")
        self.reached, self.progress = int(starts[-1]), sites.progress
        self.sizes = np.maximum(self.sizes, sites.sizes)
        usable = (sites.fates >= Fate.INVARIANT) & (self._keep_filtered | ~sites.filtered)
        fresh = sites[np.flatnonzero(usable)]
        self._held = fresh.after(self._held) if self._held else fresh
        return sites[np.flatnonzero(~usable)]

    def take(self, low: int, high: int) -> _Part | None:
        """What the records cover from `low` up to `high`."""
        if not self._held or low == high:
            return None
        sites, starts = self._held, self._coordinates(self._held)
        ends = starts + np.where(sites.fates == Fate.INVARIANT, sites.spans, 1)
        self._held, rows = sites[np.flatnonzero(ends > high)], np.flatnonzero(starts < high)
        if not len(rows):
            return None
        return _Part(sites[rows], np.maximum(starts[rows], low), np.minimum(ends[rows], high))

    def _coordinates(self, sites: Sites) -> Integers:
        names, lengths = runs(sites.chromosomes)
        ranks = [self._ranks[chromosome_key(name)] << POSITION_BITS for name in names]
        return np.asarray(np.repeat(ranks, lengths) + sites.positions)
