"""The likelihood ratio's distribution, from simulations of the same design.

The likelihood assumes a uniform starting frequency, which real alleles do not have, and so the
ratio is not chi-squared for rare ones. But given the number of copies in all samples together, it
hardly depends on the starting frequency. Loci are therefore compared with simulated loci of about
the same pooled count: neutral ones for a p-value, and for an interval also ones under each of a
few values of s.
"""

import itertools
import math
from dataclasses import replace
from functools import cache
from statistics import NormalDist

import numpy as np

from driftfit.arrays import Floats, Integers, SampleCounts
from driftfit.errors import InputError
from driftfit.selection.data.series import ABSENT
from driftfit.selection.model.scanner import ScanModel

MONOMORPHIC = -1  # the bin of a locus with one allele in all its samples
_KNOTS = np.array([-13, -6, -2.5, 0, 2.5, 6, 13])  # the simulated s, times the study's length
_NEUTRAL = len(_KNOTS) // 2
_NEUTRAL_LOCI, _SELECTED_LOCI = 4000, 800  # in each bin, at each knot
_FEWEST_NEUTRAL, _FEWEST_SELECTED = 200, 25  # else another knot or chi-squared stands in
_BATCH, _MOST_TRIES = 5000, 25  # the tries are for each locus that a bin wants
_MOST_TIMES = 24  # in a replicate; more are pooled, which the distribution hardly feels
_TAIL = 0.01  # beyond this, a scaled chi-squared takes over from the simulations
_TIE = 0.02  # the error of a simulated ratio


def check_level(level: float) -> None:
    if not 0.5 <= level <= 0.9999:
        raise InputError(f"level is {level}, but must be from 0.5 to 0.9999")


def chi_squared_quantile(level: float) -> float:
    """With one degree of freedom."""
    return NormalDist().inv_cdf((1 + level) / 2) ** 2


def chi_squared_tail(values: Floats) -> Floats:
    return np.array([math.erfc(math.sqrt(max(value, 0) / 2)) for value in values.tolist()])


class Calibration:
    """Each bin is simulated when it is first needed, and depends only on the arguments here.

    `sizes` are the sample sizes of real loci, which the simulated ones copy.
    """

    def __init__(
        self, model: ScanModel, sizes: SampleCounts, *, seed: int = 0, threads: int = 0
    ) -> None:
        self._model, self._sizes = _with_fewer_times(model, sizes)
        if seed < 0:
            raise InputError(f"seed is {seed}, but must not be negative")
        self._seed, self._threads = seed, threads
        self._mirrored = model.h == 0.5 and model.start is None  # swapping alleles negates s
        self._batch, self._ratios = cache(self._simulate_batch), cache(self._simulate_bin)
        half = max(2.0, float(np.median(sizes.clip(0).sum(axis=1))) / 2)
        count = min(9, round(math.log2(half)))
        self._edges = np.unique(np.floor(np.geomspace(1, half, count + 1)[:-1] + 1e-9))
        self.knots = _KNOTS * min(1 / model.span, model.s_max / _KNOTS[-1] / 1.5)

    def bins(self, sizes: SampleCounts, derived: SampleCounts) -> Integers:
        """Even where the counted allele is the rarer one; the next odd bin is its mirror image."""
        if self._model.start is not None:  # then the pooled count is evidence, and no nuisance
            return np.zeros(len(sizes), dtype=np.intp)
        copies = derived.sum(axis=1, dtype=np.int64)
        others = sizes.clip(0).sum(axis=1, dtype=np.int64) - copies
        minor = np.minimum(copies, others)
        bins = 2 * np.searchsorted(self._edges, minor) + (copies > others)
        return np.where(minor == 0, MONOMORPHIC, bins)

    def drops(self, bins: Integers, level: float) -> Floats:
        """Loci x knots: how far the log-likelihood may fall within the interval, at each s."""
        nominal = chi_squared_quantile(level)
        found, bin_of = np.unique(bins, return_inverse=True)
        critical = np.full((len(found), len(self.knots)), nominal)
        for row, index in zip(critical, found.tolist(), strict=True):
            known = {}
            for knot, s in enumerate(self.knots):
                if (ratios := self._simulated(knot, index)) is not None:
                    known[s] = max(_critical_ratio(ratios, level), nominal / 4)
            if known:
                row[:] = np.interp(self.knots, list(known), list(known.values()))
        critical[found == MONOMORPHIC] = 0  # these get no interval, so the walk can be short
        return np.asarray((critical[bin_of] + _TIE) / 2)

    def p_values(self, bins: Integers, observed: Floats) -> Floats:
        p = np.ones(len(bins))
        for index in set(bins.tolist()) - {MONOMORPHIC}:
            own = observed[bins == index]
            if (ratios := self._simulated(_NEUTRAL, index)) is None:
                p[bins == index] = chi_squared_tail(own)
                continue
            share = 1 - np.searchsorted(ratios, own - np.minimum(_TIE, own / 20)) / len(ratios)
            anchor, scale = _quantile(ratios, 1 - _TAIL) + _TIE, _tail_scale(ratios)
            far = own > anchor
            tails = chi_squared_tail(np.append(own[far], anchor) / scale)
            share[far] = _TAIL * tails[:-1] / tails[-1]
            p[bins == index] = share
        return np.where(np.isnan(observed), np.nan, p)

    def _simulated(self, knot: int, index: int) -> Floats | None:
        """The sorted ratios against the true s, if enough loci fall in the bin."""
        if index == MONOMORPHIC:
            return None
        if self._mirrored and (knot < _NEUTRAL or (knot == _NEUTRAL and index % 2)):
            knot, index = 2 * _NEUTRAL - knot, index ^ 1
        ratios = self._ratios(knot, index)
        fewest = _FEWEST_NEUTRAL if knot == _NEUTRAL else _FEWEST_SELECTED
        return ratios if len(ratios) >= fewest else None

    def _simulate_bin(self, knot: int, index: int) -> Floats:
        wanted = _NEUTRAL_LOCI if knot == _NEUTRAL else _SELECTED_LOCI
        chosen = []
        for batch in range(wanted * _MOST_TRIES // _BATCH):
            bins, rows, derived = self._batch(knot, batch)
            inside = (bins & ~1 if self._mirrored and knot == _NEUTRAL else bins) == index
            chosen.append(np.hstack([self._sizes[rows[inside]], derived[inside]]))
            if sum(map(len, chosen)) >= wanted:
                break
        sizes, derived = np.hsplit(np.vstack(chosen)[:wanted], 2)
        scanner = self._model.scanner()
        ratios = scanner.likelihood_ratios(
            sizes, derived, self.knots[knot], self._threads, self._model.device
        )
        reached = ratios[~np.isnan(ratios)]  # if many are not, the rest are no fair sample
        return np.sort(reached.clip(0)) if len(reached) > 0.9 * len(ratios) else np.empty(0)

    def _simulate_batch(self, knot: int, batch: int) -> tuple[Integers, Integers, SampleCounts]:
        model, rng = self._model, np.random.default_rng([self._seed, knot, batch])
        rows = rng.integers(len(self._sizes), size=_BATCH)
        sizes = self._sizes[rows]
        # Between uniform and 1/x, and rich in the rare alleles that most bins need.
        first = rng.beta(0.3, 0.3, _BATCH) if model.start is None else np.full(_BATCH, model.start)
        derived = np.zeros_like(sizes)
        for times, columns in zip(model.times, model.replicate_columns(), strict=True):
            x, begun = first, np.zeros(_BATCH, dtype=bool)
            for column, older, time in zip(columns, (times[0], *times), times, strict=False):
                x = np.where(begun, _evolve(x, older, time, self.knots[knot], model, rng), x)
                derived[:, column] = rng.binomial(sizes[:, column].clip(0), x)
                begun |= sizes[:, column] != ABSENT
        return self.bins(sizes, derived), rows, derived


def _quantile(ordered: Floats, level: float) -> float:
    return float(ordered[math.ceil(level * (len(ordered) - 1))])


def _critical_ratio(ratios: Floats, level: float) -> float:
    if level > 1 - _TAIL:
        return chi_squared_quantile(level) * _tail_scale(ratios)
    return _quantile(ratios, level)


def _tail_scale(ratios: Floats) -> float:
    """Never below 1, so that a tail which cannot be simulated errs on the safe side."""
    return max(1.0, _quantile(ratios, 1 - _TAIL) / chi_squared_quantile(1 - _TAIL))


def _evolve(
    x: Floats, older: float, younger: float, s: float, model: ScanModel, rng: np.random.Generator
) -> Floats:
    """The diffusion between two times, as drift between half steps of selection."""
    steps = math.ceil(abs(s) * (older - younger) * (1 + abs(1 - 2 * model.h))) or 1

    def select(x: Floats) -> Floats:
        if s == 0:
            return x
        effect = s * (older - younger) / steps / 2 * (x + model.h * (1 - 2 * x))
        return np.asarray(x / (x + (1 - x) * np.exp(-effect)))

    for start, end in itertools.pairwise(np.linspace(older, younger, steps + 1)):
        x = select(_drift(select(x), model.history.drift(start, end), rng))
    return x


def _drift(x: Floats, time: float, rng: np.random.Generator) -> Floats:
    """The neutral diffusion over `time` x 2N generations, in a few long steps.

    The population descends from a few of its ancestors, whose number is near normal (Griffiths
    1984), and their shares of it are Dirichlet.
    """
    steps = math.ceil(min(time, 10) / 0.15) if time > 1e-12 else 0
    for _ in range(steps):
        step = min(time, 10) / steps
        spread = math.sqrt(2 / 3 / step) * rng.standard_normal(len(x))
        ancestors = np.rint(-1 / math.expm1(-step / 2) + spread).clip(1).astype(np.int64)
        carriers = rng.binomial(ancestors, x)
        theirs = rng.standard_gamma(carriers)
        x = theirs / (theirs + rng.standard_gamma(ancestors - carriers))
    return x


def _with_fewer_times(model: ScanModel, sizes: SampleCounts) -> tuple[ScanModel, SampleCounts]:
    if max(map(len, model.times)) <= _MOST_TIMES:
        return model, sizes
    all_times, pooled = [], []
    for times, columns in zip(model.times, model.replicate_columns(), strict=True):
        slots = np.rint((times[0] - np.array(times)) * (_MOST_TIMES - 1) / (np.ptp(times) or 1))
        starts = np.unique(slots, return_index=True)[1]
        groups = list(itertools.pairwise([*starts, len(times)]))
        all_times.append(tuple(float(np.mean(times[first:end])) for first, end in groups))
        for first, end in groups:
            group = sizes[:, columns[first:end]]
            pooled.append(
                np.where((group == ABSENT).all(axis=1), ABSENT, group.clip(0).sum(axis=1))
            )
    sizes = np.column_stack(pooled).astype(np.int32)
    typical = tuple(sizes.clip(0).mean(axis=0).tolist())
    return replace(model, times=tuple(all_times), typical_sizes=typical), sizes
