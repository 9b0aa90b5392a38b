"""Simulating time series from the discrete Wright-Fisher model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Floats, Integers
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.selection.data.series import Column, Design, Series, one_time_axis
from driftfit.selection.model.likelihood import changes_ago, per_period
from driftfit.selection.model.sizes import SizeHistory

_MOST_GENERATIONS = 10_000_000
_MOST_MUTATIONS = 200_000_000


def simulate(
    *,
    n: ArrayLike,
    Ne: float | SizeHistory,
    s: float | Sequence[float] = 0.0,
    h: float = 0.5,
    start: ArrayLike = "uniform",
    age: float | None = None,
    generations_ago: ArrayLike | None = None,
    generation: ArrayLike | None = None,
    s_changes: Sequence[float] = (),
    loci: int = 1,
    replicates: int = 1,
    seed: int | None = None,
) -> Series:
    """Independent loci, sampled at `generations_ago` or at `generation` (whole numbers).

    `n` is one size, one for each time, or an array of loci x replicates x times. `start` is
    "uniform", "neutral" (density 1/x), a frequency, or one for each locus; replicates share it.
    With `age`, each allele arises then as one copy, and segregates at the last sample.
    """
    time_key, times = one_time_axis(generations_ago, None, generation)
    if times.ndim != 1 or not 0 < len(times) == len(set(times)) or (times % 1).any():
        raise InputError("the sampling times must be a list of distinct whole generations")
    if loci < 1 or replicates < 1:
        raise InputError("loci and replicates must each be at least 1")
    names = [f"R{number + 1}" for number in range(replicates)] if replicates > 1 else [""]
    columns = [Column(name, time) for name in names for time in times.tolist()]
    design = Design(tuple(columns), time_key)
    ago = design.to_generations_ago(times)
    sizes = _sample_sizes(n, (loci, replicates, len(times)))

    changes = changes_ago(s_changes, design)
    history = SizeHistory.of(Ne).aligned_with(design)
    rng = np.random.default_rng(seed)
    population = _Population(history, per_period(s, len(changes) + 1), changes, h, rng)
    begin = ago.max() if age is None else age
    if not ago.min() <= begin <= ago.min() + _MOST_GENERATIONS:
        raise InputError(f"the start must be 0 to {_MOST_GENERATIONS} generations before the end")
    history.check(begin, ago.min())
    if age is None:
        first = _starting_frequencies(start, loci, population.copies(begin), rng)
        frequencies = population.follow(np.repeat(first, replicates), round(begin), ago)
    elif not isinstance(start, str) or start != "uniform":
        raise ModelError("an allele with an age starts as one copy: leave start out")
    else:
        frequencies = population.surviving_mutations(loci * replicates, round(begin), ago)

    derived = rng.binomial(sizes, frequencies.reshape(sizes.shape)).reshape(loci, -1)
    labels = [f"locus{number + 1}" for number in range(loci)]
    return Series.from_columns(columns, design, labels, sizes.reshape(loci, -1), derived)


@dataclass(frozen=True)
class _Population:
    history: SizeHistory
    s: list[float]
    s_changes: list[float]
    h: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        if not all(-1 < value < np.inf for s in self.s for value in (s, self.h * s)):
            raise ModelError("the fitnesses 1 + h s and 1 + s must be positive")

    def copies(self, time: float) -> int:
        return max(2, round(2 * self.history.size(time)))

    def breed(self, x: Floats, time: int) -> Floats:
        """The frequencies one generation after `time`."""
        s = self.s[sum(change >= time for change in self.s_changes)]
        if s:
            hs = self.h * s
            x = np.minimum(x * (1 + hs + (s - hs) * x) / (1 + x * (2 * hs + (s - 2 * hs) * x)), 1)
        copies = self.copies(time - 0.5)
        return self.rng.binomial(copies, x) / copies

    def follow(self, x: Floats, begin: int, times: Floats, *, prune: bool = False) -> Floats:
        """Each allele's frequency at `times`. With `prune`, only of those that still segregate."""
        column_of = {round(time): column for column, time in enumerate(times)}
        alive = np.arange(len(x))
        seen = []
        for time in range(begin, min(column_of) - 1, -1):
            x = x if time == begin else self.breed(x, time + 1)
            if prune:
                segregating = (x > 0) & (x < 1)
                x, alive = x[segregating], alive[segregating]
            if time in column_of:
                seen.append((column_of[time], alive, x))
        frequencies = np.zeros((len(alive), len(times)))
        for column, alleles, values in seen:
            frequencies[:, column] = values[np.searchsorted(alleles, alive)]
        return frequencies

    def surviving_mutations(self, count: int, age: int, times: Floats) -> Floats:
        found: list[Floats] = []
        tried, batch = 0, 10_000
        while sum(map(len, found)) < count:
            if tried > _MOST_MUTATIONS or (tried > 2e7 and not any(map(len, found))):
                raise LimitError(f"too few of {tried} new mutations segregated at the last sample")
            found.append(self.follow(np.full(batch, 1 / self.copies(age)), age, times, prune=True))
            tried, batch = tried + batch, min(4 * batch, 2_000_000)
        return np.concatenate(found)[:count]


def _sample_sizes(n: ArrayLike, shape: tuple[int, int, int]) -> Integers:
    try:
        sizes = np.broadcast_to(n, shape)
    except ValueError:
        raise InputError(f"n has the shape {np.shape(n)}, which does not fit {shape}") from None
    if not ((sizes >= 0) & (sizes < 2**31) & (sizes % 1 == 0)).all():
        raise InputError("n must be whole numbers of chromosomes")
    return sizes.astype(np.int64)


def _starting_frequencies(start: Any, loci: int, copies: int, rng: np.random.Generator) -> Floats:
    if isinstance(start, str):
        if start not in ("uniform", "neutral"):
            raise InputError(f"start is {start!r}, but must be 'uniform', 'neutral' or frequencies")
        uniform = rng.random(loci)
        return uniform if start == "uniform" else np.asarray(float(copies) ** -uniform)
    frequencies = np.asarray(start, dtype=float)
    if frequencies.shape not in ((), (loci,)) or not (abs(frequencies - 0.5) <= 0.5).all():
        raise InputError("start must be one frequency from 0 to 1, or one for each locus")
    return np.broadcast_to(frequencies, loci)
