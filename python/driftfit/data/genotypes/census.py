"""The first SNPs of the data as their filters saw them: by REF and ALT, and in every sample."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from driftfit.arrays import Flags, Floats, Integers
from driftfit.data import floors, survey
from driftfit.data.cells import Cells
from driftfit.data.floors import Floor
from driftfit.data.genotypes.inbreeding import INBRED
from driftfit.data.genotypes.sites import Fate, Layout, Sites, Source

_SNPS = 20_000
_BATCH_ROWS = 1000
# With so many SNPs, or records, a look ahead that has found nothing ends.
_SNPS_FOR_DOUBT, _RECORDS_FOR_DOUBT = 3000, 500_000


class Census:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)  # of the groups
        self.sizes = np.zeros(len(names), dtype=np.int64)
        self.snps = 0
        self._cells = Cells(*np.zeros((2, 0, len(names)), dtype=np.int64))
        self._counts: Floats = np.zeros(0)
        self._waiting: list[Cells] = []
        self._heterozygotes = np.zeros(2)  # seen, and expected of random pairing

    def add(self, sites: Sites, usable: Flags) -> None:
        self.sizes = np.maximum(self.sizes, sites.sizes)
        if self.snps >= _SNPS or not usable.any():
            return
        written = sites.counts if sites.written is None else sites.written
        rows = np.flatnonzero(usable)[: _SNPS - self.snps]
        counts = written[rows]
        if sites.diploids is not None:
            ref, both, alt = sites.diploids[rows].T.astype(float)
            others = np.maximum(2 * (ref + both + alt) - 1, 1)
            self._heterozygotes += both.sum(), np.sum((2 * ref + both) * (2 * alt + both) / others)
        called = np.einsum("rgs->rg", counts, dtype=np.int64)
        cells = Cells(called - counts[:, :, 0], called)
        # With three alleles, or no REF, a filter may have counted otherwise.
        plain = np.count_nonzero(np.einsum("rgs->rs", counts), axis=1) == 2
        cells = cells.take(plain & cells.polymorphic)
        self._waiting.append(cells)
        self.snps += len(cells.derived)
        if self.snps - self._counts.sum() > max(len(self._counts), _BATCH_ROWS):
            self._merge()

    def _merge(self) -> None:
        ones = np.ones(self.snps - int(self._counts.sum()))
        self._cells, cell = Cells.join([self._cells, *self._waiting]).distinct()
        self._counts, self._waiting = (
            np.bincount(cell, np.append(self._counts, ones)).astype(float),
            [],
        )

    def floors(self) -> list[Floor]:
        self._merge()
        return floors.find(self._cells, self._counts, self.names)

    def is_inbred(self) -> bool:
        seen, expected = self._heterozygotes
        return bool(seen < (1 - INBRED) * expected)

    def sites_per_uncalled_record(self, chosen: int) -> float:
        """The sites behind a SNP with no pair of calls in the first groups, over another's."""
        self._merge()
        uncalled, counts = self._cells.called[:, :chosen].sum(axis=1) < 2, self._counts
        if uncalled.all() or not uncalled.any():
            return 1.0
        each = survey.sites_per_snp(self._cells, counts)
        means = [np.average(each[rows], weights=counts[rows]) for rows in (uncalled, ~uncalled)]
        return float(means[0] / means[1])


def look_ahead(
    sources: Sequence[Source], layouts: Sequence[Layout], names: Sequence[str], *, whole: bool
) -> Census:
    """Unless `whole`, it ends early if no filter shows."""
    census, records, decided = Census(names), 0, whole

    def chunks() -> Iterator[Sites]:
        for source, layout in zip(sources, layouts, strict=True):
            yield from source.read(dataclasses.replace(layout, brief=True))

    for sites in chunks():
        census.add(sites, (sites.fates == Fate.KEPT) & (layouts[0].keep_filtered | ~sites.filtered))
        records += len(sites)
        if not decided and (census.snps >= _SNPS_FOR_DOUBT or records >= _RECORDS_FOR_DOUBT):
            decided = True
            if not census.floors():
                break
        if census.snps >= _SNPS:
            break
    return census


def with_the_rest(layout: Layout) -> Layout:
    """With the samples that it skips as one more group."""
    groups: Integers = np.where(layout.groups < 0, layout.group_count, layout.groups)
    return dataclasses.replace(layout, groups=groups, group_count=layout.group_count + 1)
