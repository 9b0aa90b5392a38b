"""What the loci of a scan share, in a form that can be sent to another process."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftfit import _selection
from driftfit.arrays import Floats, Integers
from driftfit.errors import InputError
from driftfit.selection.data.series import Series
from driftfit.selection.model.sizes import SizeHistory


@dataclass(frozen=True)
class ScanModel:
    times: tuple[tuple[float, ...], ...]  # generations ago: for each replicate, oldest first
    typical_sizes: tuple[float, ...]
    history: SizeHistory
    h: float
    start: float | None  # uniform if None
    s_max: float
    device: str | None = None

    @classmethod
    def for_loci(
        cls,
        series: Series,
        Ne: float | SizeHistory,
        h: float = 0.5,
        start: float | None = None,
        s_max: float | None = None,
    ) -> "ScanModel":
        design = series.design
        times = [design.generations_ago[columns] for columns in design.replicates.values()]
        gaps = np.concatenate([-np.diff(each) for each in times])
        if not len(gaps):
            raise InputError("there is only one sampling time, which says nothing about change")
        history = SizeHistory.of(Ne).aligned_with(design)
        history.check(design.generations_ago.max(), design.generations_ago.min())
        if s_max is None:  # enough for a sweep within half the study, or within a few samples
            span = max(np.ptp(each) for each in times)
            s_max = min(1.0, max(40 / span, 4 / max(np.median(gaps), span / 25)))
            s_max = round(s_max, 1 - math.floor(math.log10(s_max)))
        typical = tuple(series.n.clip(0).mean(axis=0).tolist())
        return cls(tuple(tuple(t.tolist()) for t in times), typical, history, h, start, s_max)

    @property
    def span(self) -> float:
        return max(times[0] - times[-1] for times in self.times)

    def replicate_columns(self) -> list[Integers]:
        ends = np.cumsum([len(times) for times in self.times])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def scanner(self) -> _selection.Scanner:
        """One for all the pieces that this process runs, since it keeps its matrices."""
        return _scanner(self)


@functools.lru_cache(maxsize=2)
def _scanner(model: ScanModel) -> _selection.Scanner:
    ne, sizes = 1, model.history.epochs  # the sizes are multiples of ne
    design = model.times, model.typical_sizes, ne, sizes, model.h, model.start, model.s_max
    return _selection.Scanner(design)


def likelihood_ratios(estimates: NDArray[np.void]) -> Floats:
    return np.asarray(2 * (estimates["loglik"] - estimates["loglik_neutral"]), dtype=float)
