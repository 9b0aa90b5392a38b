"""The likelihood ratio's distribution under neutrality, from simulations of the same design.

The likelihood assumes a uniform starting frequency, which real alleles do not have, and so the
ratio is not chi-squared for rare ones. But given the number of copies in all samples together, it
hardly depends on the starting frequency. Loci are therefore compared with simulated loci of about
the same pooled count.
"""

import itertools
import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from driftfit.errors import InputError
from driftfit.selection.scanner import ScanModel, likelihood_ratios
from driftfit.selection.series import ABSENT

_Doubles = NDArray[np.float64]
_Counts = NDArray[np.int32]

MONOMORPHIC = -1  # the bin of a locus with one allele in all its samples
_LOCI_PER_BIN = 4000
_FEWEST_PER_BIN = 400  # with fewer, chi-squared is the better guess
_BATCH, _MOST_BATCHES = 20_000, 20
_MOST_TIMES = 24  # in a replicate; more are pooled, which the distribution hardly feels
_TAIL = 0.01  # beyond this, a scaled chi-squared takes over from the simulations
_TIE = 1e-6


def chi_squared_quantile(level: float) -> float:
    """With one degree of freedom."""
    if not 0.5 <= level <= 0.9999:
        raise InputError(f"level is {level}, but must be from 0.5 to 0.9999")
    return NormalDist().inv_cdf((1 + level) / 2) ** 2


def chi_squared_tail(values: _Doubles) -> _Doubles:
    return np.array([math.erfc(math.sqrt(max(value, 0) / 2)) for value in values.tolist()])


class NullDistribution:
    """Each bin is simulated when it is first needed, and depends only on the arguments here.

    `sizes` are the sample sizes of real loci, which the simulated ones copy.
    """

    def __init__(
        self, model: ScanModel, sizes: _Counts, *, seed: int = 0, threads: int = 0
    ) -> None:
        self._model, self._sizes = _with_fewer_times(model, sizes)
        self._threads = threads
        self._rng = np.random.default_rng(seed)
        self._batches: list[tuple[NDArray[np.intp], NDArray[np.intp], _Counts]] = []
        self._ratios: dict[int, _Doubles] = {}
        half = max(2.0, float(np.median(sizes.clip(0).sum(axis=1))) / 2)
        count = min(9, round(math.log2(half)))
        self._edges = np.unique(np.floor(np.geomspace(1, half, count + 1)[:-1] + 1e-9))

    def bins(self, sizes: _Counts, derived: _Counts) -> NDArray[np.intp]:
        copies = derived.sum(axis=1, dtype=np.int64)
        others = sizes.clip(0).sum(axis=1, dtype=np.int64) - copies
        if self._model.start is not None:  # then the pooled count is evidence, and no nuisance
            return np.zeros(len(copies), dtype=np.intp)
        minor = np.minimum(copies, others)
        bins = 2 * np.searchsorted(self._edges, minor)
        if self._model.h != 0.5:  # else the two alleles mirror each other
            bins += copies > others
        return np.where(minor == 0, MONOMORPHIC, bins)

    def drops(self, bins: NDArray[np.intp], level: float) -> _Doubles:
        """How far each locus's log-likelihood may fall within its interval."""
        nominal = chi_squared_quantile(level)
        critical = np.full(len(bins), nominal)
        for index, ratios in self._simulated(bins):
            simulated = float(np.quantile(ratios, min(level, 1 - _TAIL), method="higher"))
            if level > 1 - _TAIL:
                simulated = nominal * _tail_scale(ratios)
            critical[bins == index] = max(simulated, nominal / 4)
        return np.asarray(critical / 2 + 1e-3)

    def p_values(self, bins: NDArray[np.intp], observed: _Doubles) -> _Doubles:
        p = np.where(bins == MONOMORPHIC, 1.0, chi_squared_tail(observed))
        for index, ratios in self._simulated(bins):
            own = observed[bins == index]
            share = 1 - np.searchsorted(ratios, own - _TIE) / len(ratios)
            anchor, scale = np.quantile(ratios, 1 - _TAIL), _tail_scale(ratios)
            far = own > anchor + _TIE
            tails = chi_squared_tail(np.append(own[far], anchor) / scale)
            share[far] = _TAIL * tails[:-1] / tails[-1]
            p[bins == index] = share
        return np.where(np.isnan(observed), np.nan, p)

    def _simulated(self, bins: NDArray[np.intp]) -> list[tuple[int, _Doubles]]:
        wanted = [index for index in np.unique(bins).tolist() if index != MONOMORPHIC]
        for index in wanted:
            if index not in self._ratios:
                self._ratios[index] = self._simulate_bin(index)
        return [(i, self._ratios[i]) for i in wanted if len(self._ratios[i]) >= _FEWEST_PER_BIN]

    def _simulate_bin(self, index: int) -> _Doubles:
        chosen = []
        for batch in range(_MOST_BATCHES):
            if batch == len(self._batches):
                self._batches.append(self._simulate_batch())
            bins, rows, derived = self._batches[batch]
            chosen.append(np.hstack([self._sizes[rows[bins == index]], derived[bins == index]]))
            if sum(map(len, chosen)) >= _LOCI_PER_BIN:
                break
        loci, repeats = np.unique(np.vstack(chosen)[:_LOCI_PER_BIN], axis=0, return_counts=True)
        sizes, derived = np.hsplit(loci, 2)
        estimates = self._model.scanner().scan(sizes, derived, np.ones(len(loci)), self._threads)
        ratios = np.repeat(likelihood_ratios(estimates), repeats)
        return np.sort(ratios[~np.isnan(ratios)])

    def _simulate_batch(self) -> tuple[NDArray[np.intp], NDArray[np.intp], _Counts]:
        model, rng = self._model, self._rng
        rows = rng.integers(len(self._sizes), size=_BATCH)
        sizes = self._sizes[rows]
        # Between uniform and 1/x, and rich in the rare alleles that most bins need.
        first = rng.beta(0.4, 0.4, _BATCH) if model.start is None else np.full(_BATCH, model.start)
        derived = np.zeros_like(sizes)
        for times, columns in zip(model.times, model.replicate_columns(), strict=True):
            x, begun = first, np.zeros(_BATCH, dtype=bool)
            for column, older, time in zip(columns, (times[0], *times), times, strict=False):
                x = np.where(begun, _drift(x, model.history.drift(older, time), rng), x)
                derived[:, column] = rng.binomial(sizes[:, column].clip(0), x)
                begun |= sizes[:, column] != ABSENT
        return self.bins(sizes, derived), rows, derived


def _tail_scale(ratios: _Doubles) -> float:
    """Never below 1, so that a tail which cannot be simulated errs on the safe side."""
    return max(1.0, float(np.quantile(ratios, 1 - _TAIL)) / chi_squared_quantile(1 - _TAIL))


def _drift(x: _Doubles, time: float, rng: np.random.Generator) -> _Doubles:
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


def _with_fewer_times(model: ScanModel, sizes: _Counts) -> tuple[ScanModel, _Counts]:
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
