"""The numbers of a fit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import demes
import numpy as np

from driftfit.arrays import Floats
from driftfit.data.spectrum import Spectrum
from driftfit.inference.adequacy.verdict import Adequacy, adequacy_of
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.maximum.objective import Climb
from driftfit.inference.maximum.space import SearchSpace
from driftfit.model.model import Model
from driftfit.model.parameters import unit_of
from driftfit.observation.model import ObservationModel
from driftfit.wording import finite

AGREEMENT = 0.1  # starts that end this close to the best log-likelihood agree with it


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """Estimates, in the model's own units, and what is known of their reliability."""

    likelihood: Likelihood
    starts: tuple[Climb, ...]
    held: dict[str, str]  # the parameters that were not fitted, and why
    bootstraps: tuple[Spectrum, ...] = ()
    curvature: Curvature | None = None
    standard_errors: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    interval_methods: dict[str, str] = field(default_factory=dict)
    level: float = 0.95
    seed: int = 0
    provenance: dict[str, str] = field(default_factory=dict)  # versions, and the command if any
    unfinished: str = ""  # what cut it short, if anything

    @cached_property
    def best(self) -> Climb:
        """The highest start; of several that are level, one that converged."""
        top = max(start.loglik for start in self.starts)
        level = [start for start in self.starts if start.loglik >= top - AGREEMENT / 10]
        return max(level, key=lambda start: (start.converged, start.loglik))

    @property
    def loglik(self) -> float:
        return self.best.loglik

    @property
    def normalised_loglik(self) -> float:
        """`loglik`, but on today's scale for a fit that 0.1.0 saved with missing calls."""
        return self.loglik + (0 if self.likelihood.normalised else self.likelihood.pattern_term)

    @property
    def converged(self) -> bool:
        return self.best.converged

    @property
    def x(self) -> Floats:
        """The estimates in the order of `likelihood.names`."""
        return np.array(self.best.x)

    @property
    def params(self) -> dict[str, float]:
        """Every parameter's value, those in `held` included."""
        return dict(zip(self.likelihood.names, self.x.tolist(), strict=True))

    @property
    def units(self) -> dict[str, str]:
        return {p.name: unit_of(p.kind, self.model.time_units) for p in self.likelihood.parameters}

    @property
    def model(self) -> Model:
        return self.likelihood.model

    @property
    def model_params(self) -> dict[str, float]:
        """`params` without those of the observation model, which are no part of the graph."""
        return dict(zip(self.model.names, self.x.tolist(), strict=False))

    @property
    def observation_model(self) -> ObservationModel:
        return self.likelihood.observation_model.at(self.params)

    @cached_property
    def graph(self) -> demes.Graph:
        return self.model.graph(self.model_params)

    @cached_property
    def theta(self) -> float:
        """4 N mu L for the root's size N: without a mutation rate, the best one, as in dadi."""
        result = self.likelihood.native.evaluate(self.x)
        mutations = result.expected_sites / result.total_branch_length
        return 4 * self.model.demography.root_size(self.x) * mutations

    @property
    def agreeing_starts(self) -> int:
        return sum(start.loglik > self.loglik - AGREEMENT for start in self.starts)

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.likelihood, self.held)

    @property
    def on_bound(self) -> dict[str, str]:
        """The parameters that ended on a bound or a constraint, and on which."""
        return self.space.bounds_reached(self.x)

    @property
    def flat(self) -> list[tuple[str, ...]]:
        """The groups of parameters that the data cannot tell apart."""
        return self.curvature.flat_directions() if self.curvature else []

    @cached_property
    def adequacy(self) -> Adequacy:
        """Whether the model fits the data at all, and how it fails."""
        if not self.converged:
            return Adequacy(None, note="the fit is at no maximum")
        return adequacy_of(self, self.bootstraps)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values, with None for an infinite number."""
        return {
            "loglik": self.loglik,
            "params": self.params,
            "converged": self.converged,
            "unfinished": self.unfinished or None,
            "standard_errors": {name: finite(se) for name, se in self.standard_errors.items()},
            "intervals": {name: [*map(finite, ends)] for name, ends in self.intervals.items()},
            "interval_methods": self.interval_methods,
            "level": self.level,
            "units": self.units,
            "theta": self.theta,
            "sequence_length": self.likelihood.sequence_length,
            "findings": {f.topic: f.text for f in self.likelihood.data.findings},
            "held": self.held,
            "on_bound": self.on_bound,
            "flat": self.flat,
            "adequacy": self.adequacy.to_dict(),
            "doubt": self.best.doubt or None,
            "agreeing_starts": self.agreeing_starts,
            "starts": [
                {
                    "loglik": finite(start.loglik),
                    "converged": start.converged,
                    "iterations": start.iterations,
                    "message": start.message,
                }
                for start in self.starts
            ],
            "seed": self.seed,
        }
