"""Allele counts through time, at one locus or many."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Flags, Floats, Integers, SampleCounts
from driftfit.errors import InputError, LimitError
from driftfit.wording import listed, suggestion

ABSENT = -1  # the size of a sample that a locus has no row for
MOST_CHROMOSOMES = 10**9
LABELS = {"chromosome": str, "position": np.int64, "allele": str}  # the last is the one counted
_MOST_CELLS = 300_000_000


class Column(NamedTuple):
    replicate: str
    time: float  # in the table's own unit and direction


@dataclass(frozen=True)
class Design:
    """When each replicate was sampled. Its columns are grouped by replicate, oldest first."""

    columns: tuple[Column, ...]
    time_key: str  # "generations_ago", "years_ago" or "generation"
    generation_time: float | None = None

    def __post_init__(self) -> None:
        years = self.generation_time
        if self.time_key == "years_ago" and years is None:
            raise InputError(
                "the times are in years, so the years per generation are needed: "
                "--generation-time, or generation_time= in Python"
            )
        if years is not None and not 0 < years < math.inf:
            raise InputError(f"the generation time is {years:g}, but must be positive")
        if self.time_key == "years_ago" and years is not None and years >= 1:
            for _, time in self.columns:
                if 0 < time < 100 and time % 1:
                    raise InputError(
                        f"a sample is {time:g} years old; if that is in thousands, write it in full"
                    )
        sign = 1 if self.runs_forward else -1
        ordered = sorted(set(self.columns), key=lambda c: (c.replicate, sign * c.time))
        object.__setattr__(self, "columns", tuple(ordered))

    @property
    def runs_forward(self) -> bool:
        return self.time_key == "generation"

    def to_generations_ago(self, times: ArrayLike) -> Floats:
        """Convert the table's times. If they run forward, its last sample is the present."""
        return np.asarray((np.asarray(times, dtype=float) - self._present) / self._generation)

    def from_generations_ago(self, times: ArrayLike) -> Floats:
        return np.asarray(np.asarray(times, dtype=float) * self._generation + self._present)

    @cached_property
    def generations_ago(self) -> Floats:
        return self.to_generations_ago([column.time for column in self.columns]) + 0.0

    @cached_property
    def replicates(self) -> dict[str, slice]:
        """Each replicate's columns."""
        slices, first = {}, 0
        for name, columns in itertools.groupby(self.columns, key=lambda c: c.replicate):
            end = first + len(list(columns))
            slices[name], first = slice(first, end), end
        return slices

    def indices(self, columns: Sequence[Column]) -> Integers:
        index_of = {column: index for index, column in enumerate(self.columns)}
        return np.array([index_of[column] for column in columns], dtype=np.intp)

    @property
    def _present(self) -> float:
        return max(column.time for column in self.columns) if self.runs_forward else 0.0

    @property
    def _generation(self) -> float:
        if self.runs_forward:
            return -1.0
        return (self.generation_time or 1.0) if self.time_key == "years_ago" else 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """Counts as arrays of loci x columns. `series[name]` or `series[index]` is one locus.

    Build one with `read_series`, `simulate` or `Series.from_rows`.
    """

    design: Design
    loci: NDArray[np.str_]
    n: SampleCounts  # ABSENT where the locus has no such sample
    derived: SampleCounts
    # Samples of one date are pooled. This restores their separate binomial coefficients.
    loglik_offset: Floats
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # those of LABELS it has

    @classmethod
    def from_rows(
        cls,
        *,
        n: ArrayLike,
        derived: ArrayLike,
        generations_ago: ArrayLike | None = None,
        years_ago: ArrayLike | None = None,
        generation: ArrayLike | None = None,
        generation_time: float | None = None,
        locus: ArrayLike = "locus",
        replicate: ArrayLike = "",
        **labels: ArrayLike,
    ) -> "Series":
        """From the columns of a table with one row for each sample, in any order.

        The `labels` may be chromosome, position and allele.
        """
        time_key, times = one_time_axis(generations_ago, years_ago, generation)
        try:
            times, n, derived, locus, replicate = np.broadcast_arrays(
                np.atleast_1d(times), n, derived, np.asarray(locus, str), np.asarray(replicate, str)
            )
        except ValueError:
            raise InputError(
                "the times, n, derived, locus and replicate differ in length"
            ) from None
        if times.ndim != 1 or not len(times):
            raise InputError("a series needs a flat list of one or more samples")
        valid = (n % 1 == 0) & (derived % 1 == 0) & (derived >= 0) & (derived <= n)
        if not valid.all():
            row = np.argmin(valid)
            raise InputError(
                f"sample {row + 1} has {derived[row]} of {n[row]} derived, "
                "but needs whole numbers with 0 <= derived <= n"
            )

        _, first_row, locus_of = np.unique(locus, return_index=True, return_inverse=True)
        locus_of = np.argsort(np.argsort(first_row))[locus_of]  # in order of appearance
        first_row.sort()
        names, replicate_of = np.unique(replicate, return_inverse=True)
        dates, date_of = np.unique(times, return_inverse=True)
        pairs, pair_of = np.unique(replicate_of * len(dates) + date_of, return_inverse=True)
        columns = [Column(str(names[p // len(dates)]), float(dates[p % len(dates)])) for p in pairs]
        design = Design(tuple(columns), time_key, generation_time)

        shape = _checked_shape(len(first_row), design)
        cell = locus_of * shape[1] + design.indices(columns)[pair_of]
        rows, sizes, copies = (
            np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape)
            for weights in (None, n, derived)
        )
        if sizes.max() > MOST_CHROMOSOMES:
            raise LimitError(f"a sample has {sizes.max():g} chromosomes, and the limit is 1e9")
        offset = np.zeros(shape[0])
        if rows.max() > 1:
            offset += np.bincount(locus_of, _log_binomial(n, derived))
            offset -= _log_binomial(sizes, copies).sum(axis=1)
            offset[rows.max(axis=1) == 1] = 0
        return cls(
            design,
            locus[first_row],
            np.where(rows > 0, sizes, ABSENT).astype(np.int32),
            copies.astype(np.int32),
            offset,
            {name: each[first_row] for name, each in _typed(labels, len(times)).items()},
        )

    @classmethod
    def from_columns(
        cls,
        columns: Sequence[Column],
        design: Design,
        loci: ArrayLike,
        n: NDArray[Any],
        derived: NDArray[Any],
        **labels: ArrayLike,
    ) -> "Series":
        """From arrays of loci x `columns`, which are distinct and among those of `design`."""
        shape, indices = _checked_shape(len(n), design), design.indices(columns)
        sizes, copies = np.full(shape, ABSENT, np.int32), np.zeros(shape, np.int32)
        sizes[:, indices], copies[:, indices] = n, derived
        offsets = np.zeros(len(n))
        return cls(design, np.asarray(loci, str), sizes, copies, offsets, _typed(labels, len(n)))

    @classmethod
    def concatenate(cls, parts: Sequence["Series"]) -> "Series":
        """The loci of all the parts, which measure time in the same way."""
        columns = {column for part in parts for column in part.design.columns}
        design = replace(parts[0].design, columns=tuple(columns))
        _checked_shape(sum(map(len, parts)), design)
        arrays = zip(*(part.on(design)._arrays() for part in parts), strict=True)
        return parts[0]._holding(design, [np.concatenate(each) for each in arrays])

    def on(self, design: Design) -> "Series":
        """The same counts in a design that has further columns."""
        if design == self.design:
            return self
        wider = Series.from_columns(self.design.columns, design, self.loci, self.n, self.derived)
        return replace(self, design=design, n=wider.n, derived=wider.derived)

    def matching(self, locus: str) -> Flags:
        """Which loci have this name, or lie at this CHROMOSOME:POSITION."""
        found: Flags = self.loci == locus
        chromosome, _, position = locus.rpartition(":")
        if position.isdecimal() and {"chromosome", "position"} <= self.labels.keys():
            on_it = self.labels["chromosome"] == chromosome
            found |= on_it & (self.labels["position"] == int(position[:18]))
        return found

    def __len__(self) -> int:
        return len(self.loci)

    def __getitem__(self, which: str | int | slice | NDArray[Any]) -> "Series":
        if isinstance(which, str):
            found = np.flatnonzero(self.matching(which))
            if len(found) > 1:
                raise InputError(f"{len(found)} loci are named {which!r}")
            if len(found) == 0:
                hint = suggestion(which, self.loci[:5000].tolist())
                raise InputError(f"no locus is named {which!r}{hint}")
            which = found
        index = [which] if isinstance(which, int | np.integer) else which
        return self._holding(self.design, [array[index] for array in self._arrays()])

    def __repr__(self) -> str:
        replicates, times = len(self.design.replicates), len(set(self.design.generations_ago))
        return f"<Series: {len(self)} loci, {replicates} replicates, {times} sampling times>"

    def samples(self) -> dict[str, list[tuple[float, int, int]]]:
        """A single locus's (generations ago, n, derived) in each replicate, oldest first."""
        if len(self) == 0:
            raise InputError("there are no loci")
        if len(self) > 1:
            raise InputError(
                f"there are {len(self)} loci ({self.loci[0]} is the first); name one with "
                "--locus, or series[name] in Python, or scan them all"
            )
        times, n, derived = self.design.generations_ago.tolist(), self.n[0], self.derived[0]
        rows = list(zip(times, n.tolist(), derived.tolist(), strict=True))
        present = {
            name: [row for row in rows[columns] if row[1] != ABSENT]
            for name, columns in self.design.replicates.items()
        }
        return {name: rows for name, rows in present.items() if rows}

    def _arrays(self) -> list[NDArray[Any]]:
        return [self.loci, self.n, self.derived, self.loglik_offset, *self.labels.values()]

    def _holding(self, design: Design, arrays: list[NDArray[Any]]) -> "Series":
        loci, n, derived, offsets, *labels = arrays
        return Series(
            design, loci, n, derived, offsets, dict(zip(self.labels, labels, strict=True))
        )


def one_time_axis(
    generations_ago: ArrayLike | None, years_ago: ArrayLike | None, generation: ArrayLike | None
) -> tuple[str, Floats]:
    axes = {"generations_ago": generations_ago, "years_ago": years_ago, "generation": generation}
    given = [(key, np.asarray(axis, float)) for key, axis in axes.items() if axis is not None]
    if len(given) != 1:
        raise InputError(f"give the times as exactly one of {', '.join(axes)}")
    if not np.isfinite(given[0][1]).all():
        raise InputError(f"{given[0][0]} must be finite")
    return given[0]


def rounded(times: ArrayLike, step: float | None) -> Floats:
    times = np.asarray(times, dtype=float)
    if step is not None and not 0 < step < math.inf:
        raise InputError(f"dates are to be rounded to {step:g}, which must be positive")
    return times if step is None else np.floor(times / step + 0.5) * step


def _typed(labels: Mapping[str, ArrayLike], length: int) -> dict[str, NDArray[Any]]:
    if unknown := labels.keys() - LABELS:
        raise InputError(f"a series has no column {listed(sorted(unknown))}")
    return {
        name: np.broadcast_to(np.asarray(labels[name], kind), length)
        for name, kind in LABELS.items()
        if name in labels
    }


def _checked_shape(loci: int, design: Design) -> tuple[int, int]:
    if loci * len(design.columns) > _MOST_CELLS:
        raise LimitError(
            f"{loci} loci at {len(design.columns)} sampling times are too many to hold at once; "
            "give scan the file itself, or round the dates so that loci share them"
        )
    return loci, len(design.columns)


def _log_binomial(n: NDArray[Any], k: NDArray[Any]) -> Floats:
    values, index = np.unique([n, k, n - k], return_inverse=True)
    logs = np.array([math.lgamma(value + 1) for value in values])[index].reshape(3, *n.shape)
    return np.asarray(logs[0] - logs[1] - logs[2])
