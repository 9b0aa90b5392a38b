"""How large one locus's likelihood ratio must be to count, for its intervals and its p-value.

Each null distribution names its `basis`. `drop(s)` is how far below its maximum the log-likelihood
is at an interval's end, and `p(ratio, tested)` is for a hypothesis that fixes `tested` parameters.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from driftfit.selection.data.series import Series
from driftfit.selection.model.scanner import ScanModel
from driftfit.selection.significance.calibration import Calibration, chi_squared_quantile


@dataclass(frozen=True)
class ChiSquared:
    level: float
    basis = "chi-squared"

    def drop(self, _: float) -> float:
        return chi_squared_quantile(self.level) / 2

    def p(self, ratio: float, tested: int) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(tested, ratio))


@dataclass(frozen=True)
class UnknownDrift:
    """Ne comes from the same few changes in frequency as s, as the variance does in an F test."""

    level: float
    changes: int
    freedom: int  # the changes, less the parameters other than Ne
    basis = "an F test"

    def drop(self, _: float) -> float:
        from scipy.special import betaincinv

        return -self.changes / 2 * math.log(betaincinv(self.freedom / 2, 0.5, 1 - self.level))

    def p(self, ratio: float, tested: int) -> float:
        from scipy.special import betainc

        return float(betainc(self.freedom / 2, tested / 2, math.exp(-ratio / self.changes)))


class Simulated:
    """What a scan would use for this locus."""

    basis = "simulations"

    def __init__(self, series: Series, model: ScanModel, level: float, seed: int) -> None:
        self._calibration = _calibration(model, tuple(series.n[0].tolist()), seed)
        self._bins, self._level = self._calibration.bins(series.n, series.derived), level

    def drop(self, s: float) -> float:
        drops = self._calibration.drops(self._bins, self._level)[0]
        return float(np.interp(s, self._calibration.knots, drops))

    def p(self, ratio: float, _: int) -> float:
        return float(self._calibration.p_values(self._bins, np.array([ratio]))[0])


NullDistribution = ChiSquared | UnknownDrift | Simulated


@functools.lru_cache(maxsize=2)
def _calibration(model: ScanModel, sizes: tuple[int, ...], seed: int) -> Calibration:
    return Calibration(model, np.array([sizes], dtype=np.int32), seed=seed)
