"""The sites that were surveyed, variable or not, by pattern of calls and by genomic block.

Sites with few calls show fewer SNPs, so a pattern's share of the SNPs is not its share of the
sites. But two chromosomes differ as often however many others were called. With h the chance that
two of a SNP's called chromosomes differ, the sum of h over the SNPs of a pattern p has the mean

    L_p H_p,    H_p = the mean of D_ab over the pairs of chromosomes that p calls,

where L_p is its sites, and D_ab the divergence per site between the axes a and b. That gives L
from D; and D_ab is the differences between a and b over the sites that call both, which gives D
from L. The two are iterated. No model is needed, nor any site with every sample called.

Where alleles with under k copies were filtered out, h is the chance that 2k chromosomes split
evenly, to which those alleles add nothing. H_p then allows only roughly for the axes' shares.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driftfit.arrays import Flags, Floats, Integers
from driftfit.data.canonical import moved
from driftfit.data.cells import Cells, distinct_rows
from driftfit.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ITERATIONS = 6
_MOST_COPIES = 8  # for k: rarer alleles than a higher floor's add next to nothing to h
_EVEN_ENOUGH = 2  # times the variance that linkage explains, in the blocks' numbers of SNPs


@dataclass(frozen=True, eq=False)
class Survey:
    """Shares, so that they hold whether or not the sequence length is known."""

    patterns: Integers  # patterns x axes: chromosomes called
    shares: Floats  # of the spectrum's sequence length, in each pattern
    blocks: csr_array | None = None  # blocks x patterns; for errors only, so it may be rougher
    kept: float = 1.0  # the spectrum's sequence length over all the sites that were surveyed

    def __post_init__(self) -> None:
        parts = [self.shares] + ([] if self.blocks is None else [self.blocks.data])
        if not (
            self.patterns.ndim == 2
            and self.shares.shape == self.patterns.shape[:1]
            and (self.blocks is None or self.blocks.shape[1] == len(self.shares))
            and all(np.all(np.isfinite(part) & (part >= 0)) for part in parts)
            and 0 < self.kept <= 1
        ):
            raise InputError("a survey needs a share of the sites for each of its patterns")

    def __eq__(self, other: object) -> bool:
        def parts(survey: Survey) -> list[Any]:
            blocks = [] if survey.blocks is None else survey.blocks.toarray()
            return [survey.patterns, survey.shares, blocks, survey.kept]

        return isinstance(other, Survey) and all(map(np.array_equal, parts(self), parts(other)))

    @classmethod
    def of(cls, patterns: Integers, sites: Floats, blocks: csr_array | None = None) -> Survey:
        """From numbers of sites, in patterns that may repeat."""
        member, pattern = distinct_rows(list(patterns.T))
        sums = np.bincount(pattern, sites)
        if blocks is not None:
            rows = np.arange(len(pattern))
            blocks = moved(blocks, rows, pattern, np.full(len(rows), 1 / blocks.sum()), len(sums))
        return cls(patterns[member].astype(np.int64), sums / sums.sum(), blocks)

    def fitted_to(self, sizes: Integers, blocks: csr_array | None) -> Survey | None:
        """As a spectrum with these sizes and blocks holds it; None if it has nothing to tell."""
        if self.patterns.shape[1] != len(sizes) or np.any(self.patterns > sizes):
            raise InputError("the survey's patterns of calls must lie within the sample sizes")
        if self.blocks is not None and (blocks is None or blocks.shape[0] != self.blocks.shape[0]):
            return replace(self, blocks=None).fitted_to(sizes, blocks)
        plain = self.blocks is None and self.kept == 1 and np.all(self.patterns == sizes)
        return None if plain else self

    def locate(self, cells: Cells) -> Integers:
        """The row of each cell's pattern, or -1."""
        return Cells(0 * self.patterns, self.patterns).locate(
            Cells(0 * cells.derived, cells.called)
        )

    def take(self, wanted: Flags) -> Survey:
        """Without the sites of the other patterns. If no site would be left, nothing changes."""
        share = min(float(self.shares[wanted].sum()), 1.0)
        if wanted.all() or share == 0:
            return self
        blocks = None if self.blocks is None else self.blocks[:, np.flatnonzero(wanted)] / share
        return Survey(self.patterns[wanted], self.shares[wanted] / share, blocks, self.kept * share)

    def recalled(self, patterns: Integers) -> Survey:
        """With another pattern in place of each."""
        return replace(Survey.of(patterns, self.shares, self.blocks), kept=self.kept)

    def block_shares(self) -> Floats | None:
        """The share of the SNPs that each block should hold."""
        if self.blocks is None:
            return None
        expected = self.blocks @ _chance_of_snp(self.patterns)
        return np.asarray(expected / expected.sum())


def estimate(
    cells: Cells,
    counts: Floats,
    blocks: csr_array | None = None,
    block_sites: Floats | None = None,
    least: int = 1,
) -> Survey:
    """From the SNPs alone, of which none has an allele with under `least` copies."""
    from scipy.sparse import csr_array

    if not (counts * cells.polymorphic).any():
        return Survey(cells.called.max(axis=0, initial=0)[None], np.ones(1))
    if np.all(cells.called == cells.called[0]):
        column = None if block_sites is None else csr_array(block_sites[:, None])
        return Survey.of(cells.called[:1], np.ones(1), column)
    each = sites_per_snp(cells, counts, least)
    by_block = None
    if blocks is not None and block_sites is not None:
        usable = cells.called.sum(axis=1) > 1
        within = each + 1e-9 * each.max() * usable  # for a block with no SNP
        scales = block_sites / np.maximum(blocks @ within, 1e-300)
        by_block = csr_array(blocks.multiply(within).multiply(scales[:, None]))
    return Survey.of(cells.called, each * counts, by_block)


def joined(parts: Sequence[Survey], lengths: Floats, rows: Sequence[int]) -> Survey:
    """For parts of a genome with these sequence lengths, and these numbers of blocks."""
    from scipy.sparse import block_diag, csr_array

    blocks = [
        csr_array(np.tile(part.shares / count, (count, 1))) if part.blocks is None else part.blocks
        for part, count in zip(parts, rows, strict=True)
    ]
    whole = Survey.of(
        np.concatenate([part.patterns for part in parts]),
        np.concatenate([part.shares * n for part, n in zip(parts, lengths, strict=True)]),
        csr_array(block_diag([b * n for b, n in zip(blocks, lengths, strict=True)])),
    )
    surveyed = np.sum(lengths / [part.kept for part in parts])
    return replace(whole, kept=min(float(lengths.sum() / surveyed), 1.0))


def sites_per_snp(cells: Cells, counts: Floats, least: int = 1) -> Floats:
    """In proportion to the sites that a SNP in each cell stands for."""
    member, pattern = distinct_rows(list(cells.called.T))
    called = cells.called[member].astype(float)
    total = called.sum(axis=1)
    split = _even_split(cells, counts, min(least, _MOST_COPIES))
    sums = np.bincount(pattern, counts * split)

    # A pair of two axes needs a call on each, and a pair on one axis two calls.
    derived, sizes = cells.derived.astype(float), np.maximum(cells.called, 1)
    ancestral = cells.called - derived
    differences = (derived / sizes * counts[:, None]).T @ (ancestral / sizes)
    own = counts @ (derived * ancestral / sizes / np.maximum(sizes - 1, 1))
    np.fill_diagonal(differences, own)
    differences = differences + differences.T
    some, two = (called > 0).astype(float), called > 1

    heterozygosity = np.ones(len(called))
    for _ in range(_ITERATIONS):
        sites = sums / heterozygosity
        calling = (some * sites[:, None]).T @ some
        np.fill_diagonal(calling, sites @ two)
        divergence = differences / np.where(calling > 0, calling, np.inf)
        pairs = np.einsum("pa,pa->p", called @ divergence, called) - called @ divergence.diagonal()
        heterozygosity = np.where(sums > 0, pairs / np.maximum(total * (total - 1), 1), 1)
    return np.asarray(split / heterozygosity[pattern])


def _even_split(cells: Cells, counts: Floats, half: int) -> Floats:
    """h, up to a factor. A site with under 2k calls uses all that it has, scaled to match."""
    derived, called = cells.derived.sum(axis=1), cells.called.sum(axis=1)
    half = min(half, int(called[cells.polymorphic].max()) // 2)
    chances = [np.ones(len(called))]
    for k in range(half):
        ways = np.maximum(derived - k, 0) * np.maximum(called - derived - k, 0)
        chances.append(chances[-1] * ways / np.maximum((called - 2 * k) * (called - 2 * k - 1), 1))
    split = chances[half].copy()
    if not (reference := counts @ split):
        return np.asarray(chances[1])
    for k in range(1, half):
        few = called // 2 == k
        split[few] = chances[k][few] * reference / (counts @ (chances[k] * (called >= 2 * half)))
    return split


def _chance_of_snp(patterns: Integers) -> Floats:
    """Watterson's sum, near enough."""
    others = patterns.sum(axis=1) - 1
    return np.asarray(np.where(others > 0, np.log(np.abs(others) + 0.5) + np.euler_gamma, 0))


def block_sites(cells: Cells, blocks: csr_array, extents: Floats) -> Floats:
    """In proportion to each block's sites, where an unknown part of its extent was surveyed.

    The blocks' SNPs vary about their extents both by chance and with the part surveyed. Only the
    first is error, and linkage widens it about as much as it does that of the SNPs' frequencies.
    So the sites follow the SNPs, but for a share of each deviation that leaves just that variance.
    """
    snps = blocks @ cells.polymorphic.astype(float)
    if not (total := snps.sum()):
        return extents
    levelled = blocks @ (cells.polymorphic / np.maximum(_chance_of_snp(cells.called), 1))
    levelled *= total / levelled.sum()
    deviations = levelled - extents * total / extents.sum()
    variance, linked = deviations @ deviations / total, _linkage(cells, blocks, snps)
    if variance <= _EVEN_ENOUGH * linked:
        return extents
    return np.asarray(levelled - np.sqrt(linked / variance) * deviations)


def _linkage(cells: Cells, blocks: csr_array, snps: Floats) -> float:
    """The variance of heterozygosity among blocks, over that of unlinked SNPs."""
    frequency = cells.derived.sum(axis=1) / np.maximum(cells.called.sum(axis=1), 1)
    counts = blocks.sum(axis=0) * cells.polymorphic
    # About the mean of SNPs with as many calls, as blocks may differ in those.
    terms, calls = frequency * (1 - frequency), cells.called.sum(axis=1)
    means = np.bincount(calls, counts * terms) / np.maximum(np.bincount(calls, counts), 1e-300)
    deviations = (terms - means[calls]) * cells.polymorphic
    sums, unlinked = blocks @ deviations, counts @ deviations**2
    return max(float(sums @ sums / unlinked), 1.0) if unlinked > 1e-12 * snps.sum() else 1.0
