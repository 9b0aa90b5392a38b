"""How often calls made from few reads are wrong, measured from the reads themselves.

A reading is what one individual's reads say about a site (see readings.hpp). It has a likelihood
L_g for each genotype g. Among the individuals whose group's other members have one class of allele
frequency, the genotypes have some shares w_g, which EM finds. Then a reading that is seen n times
stands for n w_g L_g / (the sum of w L) individuals of genotype g. Summed over the classes, that
gives the chance of every reading for each genotype, whatever the depths, and with no depth model.

The reads' error rate is the one doubtful part of L. Each read against a homozygote multiplies its
likelihood by a factor, which is fitted too. Errors show as weak heterozygotes where the others lack
the allele; true ones, weak or strong, follow the others' frequency. So the factor is set to make
the split of each reading among the classes come out as it is observed.

At a shallow site all individuals are shallow together, which hides rare alleles more often than
independent depths would. So where sites differ in depth, all of this is done for classes of them.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit import _data
from driftfit.arrays import Floats, Integers
from driftfit.data.genotypes.sites import Fate, Layout, Source

# Three good reads, which is the least that callers are taken to need for a lone carrier.
LEAST_SURE_SUPPORT = 17

_BITS_PER_READ, _DEEP = 8, 16
# Each of these coefficients of variation in the sites' depth takes two more classes, and those
# start at these quantiles. The shallowest are the narrowest, as calls change fastest there.
_SPREADS = (0.12, 0.25, 0.4)
_QUANTILES = ((), (0.25, 0.65), (0.08, 0.25, 0.5, 0.75), (0.03, 0.08, 0.16, 0.28, 0.45, 0.7))
_GLANCE_SNPS, _GLANCE_CALLS, _GLANCE_RECORDS = 3000, 300_000, 2_000_000
# Under both limits the calls are believed. A Poisson depth of 17 loses this share of the
# heterozygotes, and 1% of the singletons.
_MOST_DROPOUT, _MOST_DOUBTFUL_SNPS = 5e-4, 0.004
_LEAST_READINGS_A_CLASS = 5000
_PRIOR_ERRORS = 2.0  # pseudo-counts, which hold the error factor near 1 if the data cannot tell it
_MOST_CYCLES = 100


class Readings(NamedTuple):
    """What each possible reading means."""

    support: Integers  # readings x 2: for REF and for ALT, in bits
    call: Integers  # copies of ALT, or -1
    against: Integers  # readings x 2: the reads that contradict 1/1, and 0/0
    depth: NDArray[np.uint8]  # about, and up to the 16 that likelihoods can show


@functools.cache
def readings() -> Readings:
    support = _data.supports().reshape(-1, 2).astype(np.int64)
    shown, codes = support > 0, np.arange(len(support))
    call = np.where(shown.any(axis=1), 1 + shown[:, 1].astype(int) - shown[:, 0], -1)
    counted = np.column_stack([codes % 64, codes // 64])
    guessed = shown * np.maximum(np.rint(support / _BITS_PER_READ).astype(int), 1)
    against = np.where(codes[:, None] < _data.LIKELIHOOD_READINGS, counted, guessed)
    depth = np.where(call == 1, np.maximum(support.sum(axis=1) // 7, 2), -support.min(axis=1))
    return Readings(support, call, against, np.clip(depth, call >= 0, _DEEP).astype(np.uint8))


class Glance(NamedTuple):
    """What the first SNPs of a file show of its depth, which decides whether to call again."""

    snps: int  # with readings
    dropout: float  # roughly, the share of heterozygotes whose reads are all of one allele
    doubtful: float  # the share of the SNPs that no individual shows beyond doubt
    called: bool  # whether the file has calls of its own
    from_depths: bool  # whether the readings come from AD, and not from PL or GL
    ploidy: float  # the mean, of the file's own calls

    @property
    def deep(self) -> bool:
        return self.dropout < _MOST_DROPOUT and self.doubtful < _MOST_DOUBTFUL_SNPS


def glance(source: Source, layout: Layout) -> Glance:
    seen = np.zeros(len(readings().call))
    examined = snps = doubtful = records = called = chromosomes = 0
    for sites in source.read(dataclasses.replace(layout, brief=True, readings=True)):
        records += len(sites)
        usable = (sites.fates == Fate.KEPT) & (layout.keep_filtered | ~sites.filtered)
        examined += int(np.count_nonzero(usable))
        if sites.readings is not None and len(rows := np.flatnonzero(usable & sites.has_readings)):
            own, written = sites.readings[rows], sites.counts[rows].sum(axis=1)
            seen += np.bincount(own.ravel(), minlength=len(seen))
            support = _data.recall(own, [own.shape[1]])[1].reshape(-1, 2)
            varies = np.all(written[:, :2] > 0, axis=1)
            doubtful += int(np.sum(varies & (support.min(axis=1) < LEAST_SURE_SUPPORT)))
            snps, called, chromosomes = snps + len(rows), called + written.sum(), sum(sites.sizes)
        if examined >= _GLANCE_SNPS or seen.sum() >= _GLANCE_CALLS or records >= _GLANCE_RECORDS:
            break
        if snps >= _GLANCE_SNPS / 6 and _dropout(seen) > 20 * _MOST_DROPOUT:
            break  # it is plainly not deep
    return Glance(
        snps,
        _dropout(seen),
        doubtful / max(snps, 1),
        bool(called),
        seen[1 : _data.LIKELIHOOD_READINGS].sum() > seen[_data.LIKELIHOOD_READINGS :].sum(),
        chromosomes / max(len(layout.columns), 1),
    )


def _dropout(seen: Floats) -> float:
    """A heterozygote would give n reads of one allele with chance 2^(1 - n)."""
    homozygous = np.flatnonzero((seen > 0) & (readings().call % 2 == 0))
    chances = 2.0 ** np.minimum(1 + readings().support[homozygous].min(axis=1), 0)
    return float(seen[homozygous] @ chances / max(seen[homozygous].sum(), 1))


def site_depths(rows: NDArray[np.uint16]) -> Floats:
    reads = np.einsum("si->s", readings().depth.take(rows), dtype=np.int64)
    return np.asarray(reads / rows.shape[1])


def class_edges(rows: NDArray[np.uint16]) -> Floats:
    """The depths that part the classes of sites, from the readings of common SNPs."""
    if len(rows) < _LEAST_READINGS_A_CLASS / 10 or rows.shape[1] < 2:
        return np.zeros(0)
    depths, individuals = site_depths(rows), rows.shape[1]
    apart = readings().depth.take(rows[:2000]).var(axis=0).mean()
    shared = (individuals * depths.var() - apart) / (individuals - 1)  # the mean covariance
    wanted = np.searchsorted(_SPREADS, np.sqrt(max(shared, 0)) / depths.mean())
    afforded = (rows.size // _LEAST_READINGS_A_CLASS - 1) // 2
    edges = np.unique(np.quantile(depths, _QUANTILES[min(wanted, max(afforded, 0))]))
    return np.asarray(edges[edges < depths.max()])


class ReadingTally:
    """Counts the readings of individuals at sites that the others show to vary."""

    def __init__(self, members: Sequence[int], edges: Floats) -> None:
        self._edges, self.classes = edges, len(edges) + 1
        shape = self.classes, len(members), _data.FREQUENCY_CLASSES, len(readings().call)
        self.counts = np.zeros(shape)

    def class_of(self, rows: NDArray[np.uint16]) -> Integers:
        if self.classes == 1:
            return np.zeros(len(rows), dtype=np.int64)
        return np.searchsorted(self._edges, site_depths(rows))

    def add(self, rows: NDArray[np.uint16], classes: Integers, members: Sequence[int]) -> None:
        for number, counts in enumerate(self.counts):
            own = rows if self.classes == 1 else rows.compress(classes == number, axis=0)
            _data.count_readings(own, members, counts)

    def chances(self) -> "ReadingChances":
        seen = np.flatnonzero(self.counts.reshape(-1, self.counts.shape[-1]).any(axis=0))
        counts = self.counts[..., seen].reshape(-1, _data.FREQUENCY_CLASSES, len(seen))
        # A group that the others never vouch for, or that has no homozygote, is like all together.
        counts = counts + 1e-3 * counts.sum(axis=0) / counts.sum()
        table = Readings._make(part[seen] for part in readings())
        by_genotype = _by_genotype(counts, table).reshape(self.classes, -1, 3, len(seen))
        return ReadingChances(table, by_genotype / by_genotype.sum(axis=-1, keepdims=True))


class ReadingChances(NamedTuple):
    table: Readings
    chances: Floats  # classes of depth x groups x true copies of ALT x readings

    def calls(self, under: int = _data.MOST_SUPPORT + 1) -> Floats:
        """Classes x groups x true copies x called copies: the chance of each call.

        Only readings whose support for the allele is `under` so many bits are counted. REF and
        ALT are averaged, as either may be the derived allele.
        """
        is_call = self.table.call[:, None] == np.arange(3)
        weak = np.minimum(self.table.support, _data.MOST_SUPPORT) < under
        for_ref, for_alt = (self.chances @ (is_call & weak[:, [allele]]) for allele in (0, 1))
        return np.asarray((for_alt + for_ref[..., ::-1, ::-1]) / 2)

    def depths(self) -> Floats:
        """For each class, the mean number of reads behind a call, up to 16."""
        return np.asarray(np.mean(self.chances[:, :, 0] @ self.table.depth, axis=1))


def _by_genotype(counts: Floats, table: Readings) -> Floats:
    """From groups x classes x readings, to the individuals in groups x genotypes x readings."""
    support, against = table.support, table.against
    none = np.zeros(len(support))
    nominal = np.maximum(2.0 ** -np.stack([support[:, 1], none, support[:, 0]]), 1e-200)
    errors = np.stack([against[:, 1], none, against[:, 0]])
    individuals = counts.sum(axis=2, keepdims=True)

    def model(logs: Floats) -> tuple[Floats, Floats]:
        shares = np.exp(np.clip(logs[:-1], -30, 5)).reshape(*counts.shape[:2], 3)
        return shares, nominal * np.exp(np.clip(logs[-1], -5, 3) * errors)

    def step(logs: Floats) -> Floats:
        shares, likelihoods = model(logs)
        mixed = shares @ likelihoods
        ratios = counts / mixed
        improved = shares * (ratios @ likelihoods.T) / np.maximum(individuals, 1e-300)
        base = counts.sum(axis=1) / (individuals * mixed).sum(axis=1)
        wrong = (likelihoods * errors).T
        found = np.sum(shares * (ratios @ wrong))
        expected = np.sum((individuals * shares).sum(axis=1) * (base @ wrong))
        factor = np.exp(np.clip(logs[-1], -5, 3))
        factor = (found + _PRIOR_ERRORS) / (expected / factor + _PRIOR_ERRORS)
        return np.asarray(np.log(np.append(np.maximum(improved, 1e-12), factor)))

    start = np.append(np.full(3 * individuals.size, np.log(1 / 3)), 0.0)
    shares, likelihoods = model(_fixed_point(step, start, np.repeat(individuals, 3)))
    by_class = counts / (shares @ likelihoods)
    return np.asarray(shares.transpose(0, 2, 1) @ by_class * likelihoods)


def _fixed_point(step: Callable[[Floats], Floats], logs: Floats, individuals: Floats) -> Floats:
    """EM, with the squared extrapolation of Varadhan and Roland (2008)."""
    longest = 1.0
    for _ in range(_MOST_CYCLES):
        once = step(logs)
        first, second = once - logs, step(once) - 2 * once + logs
        # A share matters by the individuals that it stands for.
        weights = np.append(individuals * np.exp(once[:-1]), 1e-3 * individuals.sum())
        if weights @ first**2 < 1e-4:
            return once
        length = np.sqrt(weights @ first**2 / max(float(weights @ second**2), 1e-300))
        length, longest = np.clip(length, 1, longest), longest * (2 if length > longest else 1)
        logs = step(logs + np.clip(2 * length * first + length**2 * second, -2, 2))
    return logs
