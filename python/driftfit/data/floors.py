"""Finding a filter on rare alleles from the floor that it leaves in their counts.

In one population of any history, alleles with i copies are at least as common as those with more.
So the classes from i + 2 to 2i + 1 show the least that class i should hold. Only those of its own
parity are used, as inbreeding empties the odd ones, and differences that are fixed between
populations are not. The floor is the count or frequency below which most is missing.

Leaving out the cells below a floor is sound whether or not a filter made it: a false alarm costs
only precision.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Flags, Floats, Integers
from driftfit.data.cells import Cells
from driftfit.errors import InputError

# What is left below a floor, over the least expected there. Calls that are dropped after the
# filter, and a filter on ALT alone, leave some.
_HARD, _LEAKY = 0.02, 0.25
# A class is below the floor if it holds under this share of the least expected.
_EMPTY, _DEPLETED = 0.5, 0.9
_EVIDENCE = 16  # twice the log-likelihood ratio
_HIGHEST_FREQUENCY = 0.26  # of a floor, but for a count of 2 or 3
_MOST_CANDIDATES = 2000
# The classes just above a floor hold at least this share of the least expected. Above a leaky
# one they must fall, as a spectrum that only rises slowly is no sign of a filter.
_LEVEL, _FALLING = 0.6, 1.15
_MOST_SNPS = 1e12  # more are not counts


@dataclass(frozen=True)
class Floor:
    """A site passed if its minor allele had both this count and this frequency among the calls."""

    count: int = 1
    frequency: float = 0.0
    population: str | None = None  # the calls of this axis alone, and not those of all
    any_axis: bool = False  # the calls of each axis alone, of which one had to pass
    unseen: int = 0  # chromosomes that the filter may have counted, besides the spectrum's
    leaky: bool = False  # calls or samples seem to have been dropped after it

    @classmethod
    def parse(cls, text: str | int) -> "Floor":
        """From `3` or `5%`."""
        try:
            if str(text).endswith("%") and 0 <= (percent := float(str(text)[:-1])) <= 50:
                return cls(frequency=percent / 100)
            if str(text).isdecimal() and int(text) < 10**8:
                return cls(count=max(int(text), 1))
        except ValueError:
            pass
        raise InputError(
            f"--min-minor must be auto, none, a count like 3, or a frequency like 5%, not {text!r}"
        )

    def least(self, called: Integers | int) -> Integers:
        """The fewest copies, among so many calls, that surely passed."""
        copies = np.ceil(self.frequency * (np.asarray(called) + self.unseen) - 1e-9)
        return np.asarray(np.maximum(copies.astype(np.int64), self.count))

    def counted(self, called: Integers, names: Sequence[str]) -> Integers:
        """The calls that the filter judged: a column for each axis that could pass it."""
        if self.population is not None:
            return called[:, [names.index(self.population)]]
        return called if self.any_axis else called.sum(axis=1, keepdims=True)

    def hides(self, cells: Cells, names: Sequence[str]) -> Flags:
        derived, called = (self.counted(part, names) for part in (cells.derived, cells.called))
        return np.asarray(
            np.all(np.minimum(derived, called - derived) < self.least(called), axis=1)
        )

    def as_count(self, called: Integers, names: Sequence[str]) -> "Floor":
        """The floor that holds for any subsample of sites with these calls."""
        count = int(self.least(self.counted(called, names)).max())
        return replace(self, count=count, frequency=0.0, unseen=0)

    def __str__(self) -> str:
        limits = [f"count of {self.count}"] * (self.count > 1 or not self.frequency)
        limits += [f"frequency of {100 * self.frequency:.3g}%"] * bool(self.frequency)
        where = " in some population" if self.any_axis else ""
        where = f" in {self.population}" if self.population else where
        return f"a minor {' and '.join(limits)} or more{where}"


def find(cells: Cells, counts: Floats, names: Sequence[str]) -> list[Floor]:
    """The filters that these SNPs went through. `derived` should be ALT, where there is one."""
    snps = cells.polymorphic & (counts > 0)
    cells, counts = cells.take(snps), counts[snps]
    if not 0 < counts.sum() < _MOST_SNPS:
        return []
    called, minor = cells.called, np.minimum(cells.derived, cells.called - cells.derived)
    varies = minor > 0
    usual = varies.any(axis=1) | (called.max() < 3)  # not a fixed difference
    derived, total = cells.derived.sum(axis=1), called.sum(axis=1)
    pooled = _best(
        _Classes(total, copies, counts, usual).floor(_LEAKY)
        for copies in (np.minimum(derived, total - derived), derived)
    )
    floors = [pooled] if pooled else []
    if len(names) == 1:
        return floors

    # A floor over all axes is also one for private SNPs, so only shared ones tell the two apart.
    shared, each = varies.sum(axis=1) > 1, []
    for axis, name in enumerate(names):
        rows = shared & varies[:, axis]
        if found := _Classes(called[rows, axis], minor[rows, axis], counts[rows]).floor(_HARD):
            floor = replace(found.floor, population=name)
            if counts @ (varies[:, axis] & floor.hides(cells, names)) <= _HARD * found.expected:
                each.append(floor)
    if each:
        implied = each[0].as_count(called, names).count
        return each + [floor for floor in floors if floor.least(total.max()) > implied]

    rows = np.arange(len(counts))
    in_any = pooled and _best(
        _Classes(called[rows, axis], minor[rows, axis], counts).floor(_HARD)
        for axis in (minor.argmax(axis=1), (minor / np.maximum(called, 1)).argmax(axis=1))
    )
    if pooled and in_any and in_any.least(called.max()) >= pooled.least(total.max()):
        in_any = replace(in_any, any_axis=True)
        if counts @ in_any.hides(cells, names) <= 1e-4 * counts.sum():
            return [in_any]
    return floors


class _Found(NamedTuple):
    floor: Floor
    left: float  # SNPs below it
    expected: float


def _best(candidates: Iterable[_Found | None]) -> Floor | None:
    """The hardest floor, or of those that are hard the one that explains the most."""
    found = [candidate for candidate in candidates if candidate]
    best = min(found, key=lambda f: (max(f.left / f.expected, _HARD), -f.expected), default=None)
    return best.floor if best else None


class _Classes:
    """SNPs by their calls (a row for each number) and their copies of an allele (columns)."""

    def __init__(
        self, called: Integers, copies: Integers, counts: Floats, usual: Flags | None = None
    ) -> None:
        lower = 2 * copies <= called
        below = np.cumsum(np.bincount(copies[lower], counts[lower], minlength=1))
        width = 2 * int(np.searchsorted(below, below[-1] / 2)) + 6  # no floor is over the median
        lower &= copies < width
        self._called, row = np.unique(called[lower], return_inverse=True)

        def table(weights: Floats) -> Floats:
            flat = np.bincount(
                row * width + copies[lower], weights[lower], len(self._called) * width
            )
            return flat.reshape(-1, width).astype(float)

        self._seen = table(counts)
        sums = table(counts if usual is None else counts * usual)
        for parity in (0, 1):
            sums[:, parity::2] = np.cumsum(sums[:, parity::2], axis=1)
        own = np.arange(width)
        last = np.minimum(np.minimum(2 * own + 1, width - 1), self._called[:, None] // 2)
        above = np.maximum(last - own, 0) // 2
        self._expected = np.take_along_axis(sums, own + 2 * above, axis=1) - sums
        self._expected /= np.maximum(above, 1)

    def floor(self, leak: float) -> _Found | None:
        # A floor hides the singletons of all rows from some row on, which most data rules out.
        classes = np.cumsum(self._seen[::-1], axis=0)
        most = classes.max(axis=1, initial=0)
        if not np.any((classes[:, 1] <= 2 * leak * most) & (most >= _EVIDENCE / 4)):
            return None
        found = self._search(_EMPTY)
        if not (_is_significant(found, leak) and self._lacks_singletons(found.floor, leak)):
            return None
        leaky = found.left > _HARD * found.expected
        if leaky:  # the classes next above may have lost some too, and the filter saw more calls
            count = int(self._search(_DEPLETED).floor.least(self._called[-1]))
            found = found._replace(floor=Floor(count, leaky=True))
        return found if self._is_an_edge(found.floor, leaky=leaky) else None

    def _search(self, share: float) -> _Found:
        """The count and the frequency that leave the most missing; of equals, the highest."""
        rows, columns = np.nonzero(self._seen)
        highest = max(3, _HIGHEST_FREQUENCY * self._called[-1])
        counts = np.unique(columns[(columns > 1) & (columns <= highest)])
        frequencies = np.unique(columns / np.maximum(self._called[rows], 1))
        frequencies = frequencies[frequencies <= _HIGHEST_FREQUENCY][:_MOST_CANDIDATES]
        limits = np.concatenate(
            [
                np.repeat(counts[:, None], len(self._called), axis=1),
                np.ceil(np.outer(frequencies, self._called) - 1e-9).astype(np.int64),
            ]
        )
        is_count = np.arange(len(limits)) < len(counts)
        missing = share * self._expected - self._seen

        def choose(allowed: Flags, beside: Floor) -> _Found:
            """`beside` and the best of the allowed floors, with the SNPs that the latter adds."""
            base = beside.least(self._called)
            joint = np.maximum(limits, base)
            gains = np.where(allowed, self._below(missing, joint), -np.inf)
            if not allowed.any():
                return _Found(beside, 0.0, 0.0)
            tied = np.flatnonzero(gains >= gains.max() - 1e-6)
            best = tied[is_count[tied]][-1] if is_count[tied].any() else tied[-1]
            if is_count[best]:
                floor = replace(beside, count=int(counts[best]))
            else:
                floor = replace(beside, frequency=float(frequencies[best - len(counts)]))
            left, expected = (
                float(self._below(part, joint[best]) - self._below(part, base))
                for part in (self._seen, self._expected)
            )
            return _Found(floor, left, expected)

        first = choose(np.ones(len(limits), dtype=bool), Floor())
        second = choose(is_count == bool(first.floor.frequency), first.floor)
        if _is_significant(second, _LEAKY):
            first = _Found(second.floor, first.left + second.left, first.expected + second.expected)
        return first._replace(floor=self._rounded(first.floor))

    def _below(self, table: Floats, limits: Integers) -> Floats:
        """The sum of `table` left of a limit in each row, for each set of limits."""
        sums = np.pad(np.cumsum(table, axis=1), [(0, 0), (1, 0)])
        columns = np.minimum(limits, table.shape[1])
        return np.asarray(sums[np.arange(len(table)), columns].sum(axis=-1))

    def _above(self, table: Floats, floor: Floor, classes: int) -> Floats:
        """The sums of `table` in the first classes above a floor, where that hides any."""
        limits = floor.least(self._called)
        steps = np.arange(classes + 1)[:, None]
        return np.diff(self._below(table[limits > 1], limits[limits > 1] + steps))

    def _lacks_singletons(self, floor: Floor, leak: float) -> bool:
        """Linkage can heap SNPs in a few classes, so singletons must be few beside all of them."""
        singletons = self._seen[floor.least(self._called) > 1, 1].sum()
        pairs = self._above(self._seen, floor, 4).reshape(2, 2).sum(axis=1)
        return bool(pairs.any() and singletons <= leak * pairs[pairs > 0].min())

    def _is_an_edge(self, floor: Floor, *, leaky: bool) -> bool:
        seen, expected = self._above(self._seen, floor, 8), self._above(self._expected, floor, 2)
        if leaky:
            return bool(expected.all() and seen[:2].sum() >= _FALLING * expected.sum())
        return bool(np.count_nonzero(seen) > 1 and seen[:2].sum() >= _LEVEL * expected.sum())

    def _rounded(self, floor: Floor) -> Floor:
        """With the frequency as a person would have chosen it, if that parts the same classes."""
        for step in (0.05, 0.01, 0.005, 0.001):
            plain = replace(floor, frequency=math.floor(floor.frequency / step + 1e-9) * step)
            if np.array_equal(plain.least(self._called), floor.least(self._called)):
                return plain
        return floor


def _is_significant(found: _Found, leak: float) -> bool:
    left, expected = found.left, found.expected
    if not expected > 0 or left > leak * expected:
        return False
    mean = (left + expected) / 2
    return 2 * sum(n * math.log(n / mean) for n in (left, expected) if n > 0) >= _EVIDENCE
