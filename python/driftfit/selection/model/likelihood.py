"""The likelihood of one locus's counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftfit import _selection
from driftfit.arrays import Floats
from driftfit.errors import InputError, ModelError
from driftfit.selection.data.series import Design, Series
from driftfit.selection.model.process import grid_named
from driftfit.selection.model.sizes import SizeHistory


@dataclass(frozen=True)
class Trajectory:
    """The posterior frequency of the allele in one replicate, with a central band."""

    generations_ago: Floats
    mean: Floats
    low: Floats
    median: Floats
    high: Floats


class Likelihood:
    """The log-likelihood of one locus as a function of Ne, s, h and age or start.

    - `sizes`: a history from `deme_history`, which takes the place of Ne.
    - `s_changes`: the times at which s changes, in the unit and direction of the series' own
      times. The parameters are then s1, s2, ..., oldest first, in place of s.
    - `conditioned`: with an age, whether the allele is known to segregate at the last sample.
    - `grid`, `states`: use the paper's chain on that grid (400 states by default). Otherwise the
      value is the diffusion's, within `tolerance`.
    """

    def __init__(
        self,
        series: Series,
        *,
        sizes: SizeHistory | None = None,
        s_changes: Sequence[float] = (),
        conditioned: bool = True,
        grid: str | None = None,
        states: int | None = None,
        tolerance: float = 1e-3,
    ) -> None:
        if states is not None and grid is None:
            raise InputError("states needs a grid: uniform, quadratic or exponential")
        self.series = series
        self.samples = series.samples()
        self.sizes = None if sizes is None else sizes.aligned_with(series.design)
        self.s_changes = changes_ago(s_changes, series.design)
        periods = range(1, len(self.s_changes) + 2)
        self.s_names = [f"s{period}" for period in periods] if self.s_changes else ["s"]
        epochs = () if self.sizes is None else self.sizes.epochs
        chain = None if grid is None else grid_named(grid), 400 if states is None else states
        options = epochs, self.s_changes, conditioned, *chain, tolerance
        self.native = _selection.Likelihood(list(self.samples.values()), options)
        self.oldest = max(rows[0][0] for rows in self.samples.values())
        self.youngest = min(rows[-1][0] for rows in self.samples.values())
        self.offset = float(series.loglik_offset[0])  # to add to the native value

    def value(self, *, floor: float = -math.inf, **values: Any) -> float:
        """Takes Ne, s, h=0.5, and `age` (generations ago) or `start` ("uniform" or a frequency).

        A value below `floor` is only rough, which makes hopeless points cheap.
        """
        return self.native.value(self._parameters(**values), floor - self.offset) + self.offset

    def value_and_grad(
        self, *, floor: float = -math.inf, **values: Any
    ) -> tuple[float, dict[str, float]]:
        """The value, and its exact derivative in each number, by name."""
        parameters, floor = self._parameters(**values), floor - self.offset
        value, ne, s, h, age, start = self.native.value_and_gradient(parameters, floor)
        gradient: dict[str, float | None] = dict(zip(self.s_names, s, strict=True))
        gradient |= {"h": h, "age": age, "start": start, "Ne": ne if self.sizes is None else None}
        return value + self.offset, {name: d for name, d in gradient.items() if d is not None}

    def trajectory(
        self,
        *,
        generations_ago: ArrayLike | None = None,
        replicate: str | None = None,
        level: float = 0.95,
        **values: Any,
    ) -> Trajectory:
        """The frequency given all the samples, by default from the start to the last sample."""
        names = list(self.samples)
        if replicate is None and len(names) == 1:
            replicate = names[0]
        if replicate not in self.samples:
            raise InputError(f"replicate is {replicate!r}, but must be one of {', '.join(names)}")
        parameters, rows = self._parameters(**values), self.samples[replicate]
        if generations_ago is None:
            start = rows[0][0] if values.get("age") is None else values["age"]
            generations_ago = np.linspace(start, rows[-1][0], 201)
        times = np.atleast_1d(np.asarray(generations_ago, dtype=float))
        levels = [(1 - level) / 2, 0.5, (1 + level) / 2]
        mean, quantiles = self.native.trajectory(parameters, names.index(replicate), times, levels)
        return Trajectory(times, mean, *quantiles.reshape(-1, 3).T)

    def _parameters(
        self,
        *,
        Ne: float | None = None,
        h: float = 0.5,
        age: float | None = None,
        start: float | str = "uniform",
        **selection: Any,
    ) -> "_selection.Parameters":
        if (Ne is None) == (self.sizes is None):
            raise ModelError("give either Ne or a size history")
        sizes = self.sizes if Ne is None else SizeHistory.of(Ne)
        assert sizes is not None
        sizes.check(self.oldest if age is None else age, self.youngest)
        if set(selection) == {"s"}:
            s = per_period(selection["s"], len(self.s_names))
        elif set(selection) == set(self.s_names):
            s = [selection[name] for name in self.s_names]
        else:
            wanted, given = ", ".join(self.s_names), ", ".join(selection) or "none"
            raise InputError(f"expected {wanted} beside Ne, h, age and start, but found {given}")
        return 1 if Ne is None else Ne, s, h, age, start_frequency(start)


def loglik(
    series: Series,
    *,
    Ne: float | SizeHistory,
    s: float | Sequence[float],
    h: float = 0.5,
    start: float | str = "uniform",
    age: float | None = None,
    **options: Any,
) -> float:
    """The log-likelihood of one locus, binomial coefficients included.

    With `age`, the allele arose that many generations ago as one copy. Otherwise the chain starts
    at the oldest sample, from `start`. The options are those of `Likelihood`.
    """
    if isinstance(Ne, SizeHistory):
        return Likelihood(series, sizes=Ne, **options).value(s=s, h=h, start=start, age=age)
    return Likelihood(series, **options).value(Ne=Ne, s=s, h=h, start=start, age=age)


def start_frequency(start: float | str) -> float | None:
    if not isinstance(start, str):
        return float(start)
    if start != "uniform":
        raise InputError(f"start is {start!r}, but must be 'uniform' or a frequency")
    return None


def changes_ago(s_changes: Sequence[float], design: Design) -> list[float]:
    return sorted(np.atleast_1d(design.to_generations_ago(s_changes)).tolist(), reverse=True)


def per_period(s: Any, periods: int) -> list[Any]:
    """One value of s for each period, from one for all or from a list."""
    values = [s] * periods if isinstance(s, str) or np.ndim(s) == 0 else list(s)
    if len(values) != periods:
        raise InputError(f"s has {len(values)} values, but s_changes makes {periods} period(s)")
    return values
