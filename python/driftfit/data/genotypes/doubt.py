"""Which SNPs with few carriers can be believed, and can be trusted to have been reported.

Nobody knows a caller's rule, and errors make rare alleles that do not exist. So we apply a stricter
rule of our own, whose chance the likelihood can compute: a SNP needs one carrier with enough
support, or else enough copies. Both limits start where errors all but never pass them, and rise
until the data shows that nothing is missing just above them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftfit import _data
from driftfit.arrays import Flags, Floats, Integers
from driftfit.data.genotypes.depth import LEAST_SURE_SUPPORT, ReadingChances

# The chance allowed that a site with no mutation passes as a SNP. At a diversity of 0.001, and if
# a third of the true singletons pass, that adds 0.1% to them.
_FALSE_SNP = 3e-7
_LEAST_SURE_COPIES = 5  # three carriers, as a lone read is called as two copies
_MOST_SURE_SUPPORT = 40
_WINDOWS = 3, 8  # bits above the limit; a read adds 8
_CLASSES_TESTED = 12
_TOLERATED = 0.005  # the share of a class of SNPs that may be missing
_NOISE = 2.5  # standard errors


class Carriers(NamedTuple):
    """The individuals that carry each site's minor allele."""

    heterozygous: NDArray[np.int32]  # sites x groups
    homozygous: NDArray[np.int32]
    support: Integers  # sites: the most that any has; 0 if the alleles are equally common
    allele: Integers  # sites: 0 for REF, 1 for ALT

    @classmethod
    def of(cls, diploids: NDArray[np.int32], support: NDArray[np.int32]) -> "Carriers":
        """From sites x groups x 3 calls, and sites x groups x 2 supports."""
        excess = np.einsum("sg->s", diploids[:, :, 0] - diploids[:, :, 2])
        alt = excess > 0
        homozygous = np.where(alt[:, None], diploids[:, :, 2], diploids[:, :, 0])
        own = np.where(alt[:, None], support[:, :, 1], support[:, :, 0])
        best = np.ascontiguousarray(own.T).max(axis=0)
        return cls(diploids[:, :, 1], homozygous, best * (excess != 0), alt.astype(np.int64))

    @property
    def copies(self) -> Integers:
        return np.asarray(np.einsum("sg->s", self.heterozygous + 2 * self.homozygous))


class Limits(NamedTuple):
    """A SNP is believed if it reaches either."""

    support: int  # in bits, of its best carrier
    copies: int  # of its minor allele

    def doubts(self, carriers: Carriers) -> Flags:
        copies = carriers.copies
        return np.asarray((copies > 0) & (copies < self.copies) & (carriers.support < self.support))


def limits_for(
    chances: ReadingChances, members: Integers, pilot: Carriers, classes: Integers
) -> Limits:
    """`members` counts each group's individuals, and `classes` are the pilot's, of depth."""
    groups, copies = len(members), pilot.copies
    weak = np.array([chances.calls(bits)[:, :groups] for bits in range(_data.MOST_SUPPORT + 2)])
    strong = weak[-1] - weak  # by the least support, then classes x groups x truth x call
    single = np.flatnonzero(copies == 1)
    of_carrier = strong[:, classes[single], pilot.heterozygous[single].argmax(axis=1), 1, 1]
    support = LEAST_SURE_SUPPORT
    while support < _MOST_SURE_SUPPORT and (
        strong[support, :, :, 0].sum(axis=-1).mean(axis=0) @ members > _FALSE_SNP
        or not all(
            _singletons_are_whole(pilot.support[single], of_carrier, support, w) for w in _WINDOWS
        )
    ):
        support += 1
    errors = weak[-1, :, :, 0].mean(axis=0)
    least = max(sure_copies(errors, members), _LEAST_SURE_COPIES)
    # For a carrier that is called with one copy, and with two.
    weakly, at_all = (weak[bits, ..., 1:, 1:].sum(axis=-2) for bits in (support, -1))
    logs = np.log(np.maximum(weakly / np.maximum(at_all, 1e-300), 1e-9))
    for tested in reversed(range(least, least + _CLASSES_TESTED)):
        rows = np.flatnonzero(copies == tested)
        calls = np.stack([pilot.heterozygous[rows], pilot.homozygous[rows]], axis=-1)
        all_weak = np.exp(np.sum(calls * logs[classes[rows]], axis=(1, 2)))
        if not _weak_sites_are_whole(pilot.support[rows] < support, all_weak):
            return Limits(support, tested + 1)
    return Limits(support, least)


def sure_copies(errors: Floats, members: Integers) -> int:
    """The fewest that errors all but never give. `errors` is groups x a homozygote's calls."""
    chances = np.ones(1)
    for own, count in zip(errors, members.tolist(), strict=True):
        for _ in range(count):
            chances = np.convolve(chances, own)[:1000]
    return int(np.count_nonzero(np.cumsum(chances[::-1]) > _FALSE_SNP))


def _singletons_are_whole(supports: Integers, strong: Floats, least: int, window: int) -> bool:
    """Whether as many lie just above the limit as do of the heterozygotes at common SNPs."""
    kept, beyond = supports >= least, min(least + window, _data.MOST_SUPPORT)
    near = 1 - strong[beyond, kept] / np.maximum(strong[least, kept], 1e-300)
    miss = abs(np.count_nonzero(supports[kept] < beyond) - near.sum())
    return bool(miss <= max(_NOISE * np.sqrt(near @ (1 - near)), _TOLERATED * len(near)))


def _weak_sites_are_whole(is_weak: Flags, chances: Floats) -> bool:
    """If a site's carriers are all weak with chance w, a strong one stands for w / (1 - w) weak."""
    odds = 1 / (1 - np.minimum(chances[~is_weak], 0.98)) - 1
    missing = odds.sum() - np.count_nonzero(is_weak)
    return bool(missing <= max(_NOISE * np.sqrt(odds @ (1 + odds)), _TOLERATED * len(is_weak)))
