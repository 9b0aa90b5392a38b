"""A fitted model's numbers, as affine functions of its free parameters, under names that do not
depend on the order of the axes or on what the ancestors are called."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.inference.maximum.held import UNSEEN
from driftfit.inference.results.fit_result import FitResult
from driftfit.model.demography import Quantity

Key = tuple[str | int, ...]  # its kind comes first
# Weights on the scaled free parameters, then a constant; None if infinite, or of no effect.
Row = Floats | None

_POWERS = {"size": 1, "time": 1, "rate": -1, "proportion": 0}  # of the unit of time


class EpochRows(NamedTuple):
    start_time: Row
    end_time: Row
    start_size: Row
    end_size: Row
    curve: str  # "constant", "linear" or "exponential"
    inbreeding: float


class Numbers:
    """Times are in generations. Sizes and times are multiplied by `stretch`, and rates divided."""

    def __init__(self, fit: FitResult, stretch: float = 1.0, *, as_named: bool = True) -> None:
        self._fit, self._x, self._stretch = fit, fit.x, stretch
        self._scales = fit.space.scales(self._x)
        demes = fit.model.demography.demes
        self._labels = {name: name for name in demes} if as_named else _labels(fit)
        self.ancestors = {
            self._labels[name]: {self._labels[parent] for parent in deme.ancestors}
            for name, deme in demes.items()
        }
        self.epochs = {
            self._labels[name]: [
                EpochRows(
                    self.row("time", e.start_time),
                    self.row("time", e.end_time),
                    self.row("size", e.start_size),
                    self.row("size", e.end_size),
                    "constant"
                    if e.start_size == e.end_size
                    else ("linear" if e.linear else "exponential"),
                    inbreeding,
                )
                for e, inbreeding in zip(deme.epochs, deme.inbreeding, strict=True)
            ]
            for name, deme in demes.items()
        }
        rows = {key: self.row(str(key[0]), number) for key, number in self._others().items()}
        self.others = {key: row for key, row in rows.items() if row is not None}

    def row(self, kind: str, number: Quantity) -> Row:
        fit, free = self._fit, self._fit.space.free
        names = [fit.likelihood.names[index] for index, _ in number.terms]
        if math.isinf(number.constant) or any(fit.held.get(name) == UNSEEN for name in names):
            return None
        weights = np.zeros(len(self._x))
        for index, weight in number.terms:
            weights[index] = weight
        constant = number.constant + np.delete(weights * self._x, free).sum()
        unit = fit.model.demography.generation_time if kind == "time" else 1
        factor: float = self._stretch ** _POWERS[kind] / unit
        return np.asarray(np.append(weights[free] * self._scales, constant) * factor)

    def _others(self) -> dict[Key, Quantity]:
        """Those of the samples and of gene flow."""
        like, held, x = self._fit.likelihood, self._fit.held, self._x
        demography = like.model.demography
        found: dict[Key, Quantity] = {("proportion", "misidentification"): like.misidentification}
        for name, sample, f in zip(
            like.data.populations, like.samples, like.inbreeding, strict=True
        ):
            found["proportion", "F", name] = f
            found["time", "sample", name] = sample.when(demography)
        repeats: Counter[Key] = Counter()
        for flow in sorted(demography.flows(x), key=lambda flow: -flow.start_time(x)):
            kind = "rate" if flow.kind == "migration" else "proportion"
            for source, share in zip(flow.sources, flow.shares, strict=True):
                repeats[pair := (flow.kind, self._labels[source], self._labels[flow.dest])] += 1
                if share(x) or any(like.names[index] not in held for index, _ in share.terms):
                    found[kind, *pair, repeats[pair]] = share
                    found["time", *pair, repeats[pair], "start"] = flow.start_time
                    found["time", *pair, repeats[pair], "end"] = flow.end_time
        return found


def _labels(fit: FitResult) -> dict[str, str]:
    """An unsampled deme goes by the samples that descend from it, and its rank among its like."""
    demes, sampled = fit.model.demography.demes, set(fit.likelihood.data.demes)
    below = {name: {name} & sampled for name in demes}
    for name in reversed(demes):  # ancestors are listed first
        for parent in demes[name].ancestors:
            below[parent] |= below[name]
    seen: Counter[str] = Counter()
    labels = {}
    for name in demes:
        seen[group := str(sorted(below[name]))] += 1
        labels[name] = name if name in sampled else f"{group} {seen[group]}"
    return labels
