"""The fit of one locus, and what can be read from it."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.files import PathLike, as_text, write_rows
from driftfit.selection.locus.space import Axis
from driftfit.selection.model.likelihood import Likelihood, Trajectory
from driftfit.wording import aligned, finite, number

_SURFACE_DEPTH = 4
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
    loglik_neutral: float | None  # None unless s is fitted and this is within reach
    p: float | None
    basis: str  # of p and the intervals: "simulations", "an F test" or "chi-squared"
    notes: list[str]
    likelihood: Likelihood = field(repr=False)
    values: dict[str, Any] = field(repr=False)  # the arguments of `likelihood` at the maximum
    axes: list[Axis] = field(repr=False)

    def trajectory(self, **options: Any) -> Trajectory:
        """The posterior frequency at the estimates; see `Likelihood.trajectory`."""
        return self.likelihood.trajectory(**options, **self.values)

    def surface(self, *names: str, points: int = 25) -> list[Floats]:
        """The values of each named parameter around its estimate, then the log-likelihood on their
        grid. The other parameters stay at their estimates. It is NaN where it is out of reach."""
        grids = [self._around(name, points) for name in names]
        corners = (dict(zip(names, corner, strict=True)) for corner in itertools.product(*grids))
        return [*grids, np.reshape(list(map(self._moved, corners)), [points] * len(names))]

    def write_trajectory(self, path: PathLike) -> None:
        """Write each replicate's posterior frequency as tab-separated text."""
        design = self.likelihood.series.design
        rows = [["replicate", design.time_key, "mean", "low", "median", "high"]]
        for name in self.likelihood.samples:
            ago, *band = vars(self.trajectory(replicate=name, level=self.level)).values()
            table = np.transpose([design.from_generations_ago(ago), *band])
            rows += [[as_text(name), *(f"{value:.6g}" for value in row)] for row in table]
        first = 0 if any(self.likelihood.samples) else 1  # no column for unnamed replicates
        write_rows(path, (row[first:] for row in rows))

    def to_dict(self) -> dict[str, Any]:
        """For JSON, where an infinite end of an interval is null."""
        plain = ("loglik", "params", "status", "level", "loglik_neutral", "p", "basis", "notes")
        intervals = {name: [*map(finite, ends)] for name, ends in self.intervals.items()}
        return {name: getattr(self, name) for name in plain} | {"intervals": intervals}

    def __str__(self) -> str:
        rows = [("parameter", "estimate", f"{100 * self.level:g}% interval", "")]
        for name, value in self.params.items():
            interval = "fixed" if name not in (axis.name for axis in self.axes) else ""
            interval = "2 Ne s" if name.startswith("gamma") else interval
            if name in self.intervals:
                interval = " to ".join(number(end, 4) for end in self.intervals[name])
            status = self.status.get(name, "ok")
            remarks = [_UNITS.get(name), self._period(name), _REMARKS.get(status)]
            rows.append((name, number(value, 4), interval, "; ".join(filter(None, remarks))))
        lines = [aligned(rows), "", f"log-likelihood {self.loglik:.4f}"]
        if self.p is not None:
            lines.append(
                f"with s = 0     {self.loglik_neutral:.4f}; p = {self.p:.3g}, from {self.basis}"
            )
        return "\n".join([*lines, "", *self.notes]).rstrip()

    def _period(self, name: str) -> str | None:
        like, design = self.likelihood, self.likelihood.series.design
        if not like.s_changes or name not in like.s_names:
            return None
        times, index = design.from_generations_ago(like.s_changes), like.s_names.index(name)
        words = [f"from {times[index - 1]:g}"] if index else []
        words += [f"until {times[index]:g}"] if index < len(times) else []
        return f"{' '.join(words)} ({design.time_key.replace('_', ' ')})"

    def _around(self, name: str, points: int) -> Floats:
        """Values on each side of the estimate, until the likelihood has fallen well away."""
        axis = next((axis for axis in self.axes if axis.name == name), None)
        if axis is None:
            fitted = ", ".join(axis.name for axis in self.axes)
            raise InputError(f"{name} was not fitted; these were: {fitted}")
        centre, ends = axis.position(self.values[name]), []
        for side in (-1, 1):
            for distance in np.geomspace(0.01, 16, 34):
                end = float(np.clip(centre + side * distance, *axis.limits))
                fall = self.loglik - self._moved({name: axis.value(end)})
                if end in axis.limits or not fall < _SURFACE_DEPTH:
                    break
            ends.append(end)
        return np.array([axis.value(u) for u in np.linspace(ends[0], ends[1], points)])

    def _moved(self, values: dict[str, float]) -> float:
        try:
            return self.likelihood.value(**self.values | values)
        except (LimitError, ModelError):
            return math.nan
