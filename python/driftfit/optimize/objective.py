"""All that the optimiser knows of a problem."""

from typing import NamedTuple, Protocol

from driftfit.arrays import Floats
from driftfit.optimize.constraints import Constraints


class Derivatives(NamedTuple):
    loglik: float
    gradient: Floats
    curvature: Floats | None = None  # positive semidefinite, and near minus the Hessian


class Objective(Protocol):
    """A log-likelihood in coordinates u, in which a step of 1 is a large change.

    Where it cannot be computed, a method raises `LimitError` or `ModelError`.
    """

    constraints: Constraints

    def value(self, u: Floats) -> float: ...

    def derivatives(self, u: Floats) -> Derivatives: ...
