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
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from driftfit import _data
from driftfit.arrays import Floats, Integers
from driftfit.data.genotypes.sites import Fate, Layout, Source

# Three good reads, which is the least that callers are taken to need for a lone carrier.
LEAST_SURE_SUPPORT = 17

_BITS_PER_READ = 8
_GLANCE_SNPS, _GLANCE_CALLS, _GLANCE_RECORDS = 3000, 300_000, 2_000_000
# Deep data. A Poisson depth of 17 loses so many heterozygotes, and 1% of singletons.
_MOST_DROPOUT, _MOST_DOUBTFUL_SNPS = 5e-4, 0.004
_PRIOR_ERRORS = 2.0  # which hold the factor near 1 where nothing tells it
_MOST_CYCLES = 100


class Readings(NamedTuple):
    """What each possible reading means."""

    support: Integers  # readings x 2: for REF and for ALT, in bits
    call: Integers  # copies of ALT, or -1
    against: Integers  # readings x 2: the reads that contradict 1/1, and 0/0


@functools.cache
def readings() -> Readings:
    support = _data.supports().reshape(-1, 2).astype(np.int64)
    shown, codes = support > 0, np.arange(len(support))
    call = np.where(shown.any(axis=1), 1 + shown[:, 1].astype(int) - shown[:, 0], -1)
    counted = np.column_stack([codes % 64, codes // 64])
    guessed = shown * np.maximum(np.rint(support / _BITS_PER_READ).astype(int), 1)
    against = np.where(codes[:, None] < _data.LIKELIHOOD_READINGS, counted, guessed)
    return Readings(support, call, against)


class Glance(NamedTuple):
    """At the start of a file."""

    snps: int  # with readings
    dropout: float  # roughly, the share of heterozygotes whose reads are all of one allele
    doubtful: float  # the share of the SNPs that no individual shows beyond doubt
    called: bool  # whether the file has calls of its own
    from_depths: bool  # and not from likelihoods
    ploidy: float

    @property
    def deep(self) -> bool:
        return self.dropout < _MOST_DROPOUT and self.doubtful < _MOST_DOUBTFUL_SNPS


def glance(source: Source, layout: Layout) -> Glance:
    table, seen = readings(), np.zeros(len(readings().call))
    snps = doubtful = records = called = chromosomes = 0
    for sites in source.read(dataclasses.replace(layout, brief=True, readings=True)):
        records += len(sites)
        usable = (sites.fates == Fate.KEPT) & (layout.keep_filtered | ~sites.filtered)
        if sites.readings is None and usable.any():
            break
        if (
            sites.readings is not None
            and (rows := np.flatnonzero(usable & sites.has_readings)).size
        ):
            own, written = sites.readings[rows], sites.counts[rows].sum(axis=1)
            seen += np.bincount(own.ravel(), minlength=len(seen))
            support = _data.recall(own, [own.shape[1]])[1].reshape(-1, 2)
            varies = np.all(written[:, :2] > 0, axis=1)
            doubtful += np.count_nonzero(varies & (support.min(axis=1) < LEAST_SURE_SUPPORT))
            snps, called, chromosomes = snps + len(rows), called + written.sum(), sum(sites.sizes)
        if snps >= _GLANCE_SNPS or seen.sum() >= _GLANCE_CALLS or records >= _GLANCE_RECORDS:
            break
    homozygous = seen * (table.call % 2 == 0)
    lost = homozygous @ np.minimum(2.0 ** (1 + np.minimum(table.support.min(axis=1), 0)), 1)
    return Glance(
        snps,
        float(lost / max(homozygous.sum(), 1)),
        doubtful / max(snps, 1),
        bool(called),
        seen[1 : _data.LIKELIHOOD_READINGS].sum() > seen[_data.LIKELIHOOD_READINGS :].sum(),
        chromosomes / max(len(layout.columns), 1),
    )


class ReadingTally:
    """Counts the readings of individuals at sites that the others show to vary."""

    def __init__(self, groups: int) -> None:
        self.counts = np.zeros((groups, _data.FREQUENCY_CLASSES, len(readings().call)))

    def add(self, rows: Integers, members: Sequence[int]) -> None:
        _data.count_readings(rows, members, self.counts)  # type: ignore[arg-type]

    def chances(self) -> "ReadingChances":
        seen = np.flatnonzero(self.counts.any(axis=(0, 1)))
        counts = self.counts[:, :, seen]
        # A group that the others never vouch for, or that has no homozygote, is like all together.
        counts = counts + 1e-3 * counts.sum(axis=0) / counts.sum()
        table = Readings(*(part[seen] for part in readings()))
        by_genotype = _by_genotype(counts, table)
        return ReadingChances(table, by_genotype / by_genotype.sum(axis=2, keepdims=True))


class ReadingChances(NamedTuple):
    table: Readings
    chances: Floats  # groups x true copies of ALT x readings

    def calls(self, under: int = _data.MOST_SUPPORT + 1) -> Floats:
        """Groups x truth x call: the chance of that call, with the allele's support `under` this.

        It is the mean for the two alleles.
        """
        is_call = self.table.call[:, None] == np.arange(3)
        weak = np.minimum(self.table.support, _data.MOST_SUPPORT) < under
        for_ref, for_alt = (self.chances @ (is_call & weak[:, [allele]]) for allele in (0, 1))
        return np.asarray((for_alt + for_ref[:, ::-1, ::-1]) / 2)

    def depth(self) -> float:
        """The mean number of reads behind a homozygote's call, up to about 16 from likelihoods."""
        depths = np.maximum(-self.table.support[:, 1], 0) * (self.table.call == 0)
        return float(np.mean(self.chances[:, 0] @ depths))


def _by_genotype(counts: Floats, table: Readings) -> Floats:
    """From groups x classes x readings, to the individuals in groups x genotypes x readings."""
    support, _, against = table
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
        return np.log(np.append(np.maximum(improved, 1e-12), factor))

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
        length = np.sqrt(weights @ first**2 / max(weights @ second**2, 1e-300))
        length, longest = np.clip(length, 1, longest), longest * (2 if length > longest else 1)
        logs = step(logs + np.clip(2 * length * first + length**2 * second, -2, 2))
    return logs
