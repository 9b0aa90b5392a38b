"""The fit of one locus, and what can be read from it."""

import csv
import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftfit.errors import InputError, LimitError, ModelError
from driftfit.files import PathLike, atomic_output
from driftfit.selection.likelihood import Likelihood, Trajectory
from driftfit.selection.space import Axis

_UNITS = {"age": "generations ago", "Ne": "diploids"}
_REMARKS = {
    "unbounded": "unbounded: the likelihood is highest at the limit of the search",
    "flat": "flat: the data do not bound it on either side",
}


@dataclass(frozen=True)
class SelectionFit:
    """`intervals` and `status` have an entry for each fitted parameter.

    An interval that reaches the limit of the search is open there: infinite, or 0 for Ne. A status
    is "ok", "unbounded" (the likelihood is as high at a limit as anywhere, so the value in `params`
    is no estimate) or "flat" (the interval is open at both ends).
    """

    loglik: float
    params: dict[str, float]  # the fixed ones too, and gamma = 2 Ne s
    intervals: dict[str, tuple[float, float]]
    status: dict[str, str]
    level: float
    loglik_neutral: float | None  # None unless s is fitted
    p: float | None
    calibrated: bool  # whether p and the interval rest on simulations, or on chi-squared
    likelihood: Likelihood = field(repr=False)
    values: dict[str, Any] = field(repr=False)  # the arguments of `likelihood` at the maximum
    axes: list[Axis] = field(repr=False)

    def trajectory(self, **options: Any) -> Trajectory:
        """The posterior frequency at the estimates; see `Likelihood.trajectory`."""
        return self.likelihood.trajectory(**options, **self.values)

    def surface(self, *names: str, points: int = 25) -> list[NDArray[np.float64]]:
        """The values of each named parameter around its estimate, then the log-likelihood on their
        grid. The other parameters stay at their estimates. It is NaN where it is out of reach."""
        grids = [self._around(name, points) for name in names]
        logliks = np.full(points ** len(names), np.nan)
        for index, corner in enumerate(itertools.product(*grids)):
            with suppress(LimitError, ModelError):
                moved = dict(zip(names, corner, strict=True))
                logliks[index] = self.likelihood.value(**self.values | moved)
        return [*grids, logliks.reshape([points] * len(names))]

    def write_trajectory(self, path: PathLike) -> None:
        """Write each replicate's posterior frequency as tab-separated text."""
        design = self.likelihood.series.design
        with (
            atomic_output(path) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            first = 0 if any(self.likelihood.samples) else 1  # no column for unnamed replicates
            writer.writerow(["replicate", design.time_key, "mean", "low", "median", "high"][first:])
            for name in self.likelihood.samples:
                path_of = self.trajectory(replicate=name, level=self.level)
                times = design.from_generations_ago(path_of.generations_ago)
                columns = [times, path_of.mean, path_of.low, path_of.median, path_of.high]
                for row in np.transpose(columns):
                    writer.writerow([name, *(f"{value:.6g}" for value in row)][first:])

    def to_dict(self) -> dict[str, Any]:
        """For JSON, where an infinite end of an interval is null."""
        plain = ("loglik", "params", "status", "level", "loglik_neutral", "p", "calibrated")
        intervals = {
            name: [end if math.isfinite(end) else None for end in ends]
            for name, ends in self.intervals.items()
        }
        return {name: getattr(self, name) for name in plain} | {"intervals": intervals}

    def __str__(self) -> str:
        rows = [("parameter", "estimate", f"{100 * self.level:g}% interval", "")]
        for name, value in self.params.items():
            interval = "2 Ne s" if name.startswith("gamma") else "fixed"
            if name in self.intervals:
                interval = " to ".join(map(_shown, self.intervals[name]))
            status = self.status.get(name, "ok")
            remarks = [_UNITS.get(name), self._period(name), _REMARKS.get(status)]
            rows.append((name, _shown(value), interval, "; ".join(filter(None, remarks))))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += ["", f"log-likelihood {self.loglik:.4f}"]
        if self.p is not None:
            basis = "neutral simulations" if self.calibrated else "chi-squared"
            lines.append(
                f"with s = 0     {self.loglik_neutral:.4f}; p = {self.p:.3g}, from {basis}"
            )
        return "\n".join(lines + self._advice())

    def _period(self, name: str) -> str | None:
        like, design = self.likelihood, self.likelihood.series.design
        if not like.s_changes or name not in like.s_names:
            return None
        times, index = design.from_generations_ago(like.s_changes), like.s_names.index(name)
        words = [f"from {times[index - 1]:g}"] if index else []
        words += [f"until {times[index]:g}"] if index < len(times) else []
        return f"{' '.join(words)} ({design.time_key.replace('_', ' ')})"

    def _advice(self) -> list[str]:
        like = self.likelihood
        if "age" in self.params or len(like.samples) > 1 or self.values["start"] != "uniform":
            return []
        counts = [derived for _, n, derived in next(iter(like.samples.values())) if n]
        if not any(counts) or counts[0]:
            return []
        return ["", "The oldest sample lacks the allele. If it may be younger, add --age fit."]

    def _around(self, name: str, points: int) -> NDArray[np.float64]:
        axis = next((axis for axis in self.axes if axis.name == name), None)
        if axis is None:
            raise InputError(f"{name} was not fitted; these were: {', '.join(self.intervals)}")
        centre = axis.position(self.values[name])
        ends = centre + 1.4 * (np.array([axis.position(x) for x in self.intervals[name]]) - centre)
        ends = ends.clip(centre - 3, centre + 3).clip(*axis.limits)
        return np.array([axis.value(u) for u in np.linspace(ends[0], ends[1], points)])


def _shown(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
