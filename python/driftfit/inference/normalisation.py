"""The constant that makes a log-likelihood with missing calls that of Poisson counts.

The engine scores each SNP by p, its cell's share of its own pattern of calls. Those shares add up
to 1 in every pattern, so `mean` x p is no expected count, and the value can be positive. A pattern
with S_j of the S SNPs should expect `mean` x p x S_j / S, which adds the sum of S_j ln(S_j / S).
That depends on the data alone, and is 0 for a single pattern.
"""

from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from driftfit import _sfs
from driftfit.arrays import Floats, Integers


def pattern_term(patterns: Integers, counts: Floats) -> float:
    """For the cells' counts, and the number of each cell's pattern."""
    sites = np.bincount(patterns, counts)
    sites = sites[sites > 0]
    return float(sites @ np.log(sites / sites.sum()))


class Normalised:
    """The engine's likelihood, `core`, plus `offset`."""

    def __init__(self, core: _sfs.Likelihood, offset: float) -> None:
        self.core, self.offset, self.plan = core, offset, core.plan
        self.cores: dict[tuple[int, ...], _sfs.Likelihood] = {(): core}  # as in `Summed`

    def evaluate(
        self,
        x: Sequence[float] | Floats,
        derivatives: Literal["none", "gradient", "information", "scores"] = "none",
        searching: bool = False,
    ) -> _sfs.Evaluation:
        result = self.core.evaluate(x, derivatives, searching)
        return cast(_sfs.Evaluation, _Shifted(result, self.offset)) if self.offset else result


class _Shifted:
    def __init__(self, result: _sfs.Evaluation, offset: float) -> None:
        self._result, self.loglik = result, result.loglik + offset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._result, name)
