"""The composite likelihood of a spectrum under a model."""

import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from driftfit import _sfs
from driftfit.arrays import Floats, Integers
from driftfit.data.cells import Cells, distinct_rows
from driftfit.data.filtering import for_likelihood
from driftfit.data.genotyping import MOST_INBREEDING
from driftfit.data.overlap import Sizes, axes_of, shares_of
from driftfit.data.spectrum import Observations, Spectrum
from driftfit.errors import InputError
from driftfit.inference.normalisation import Normalised, pattern_term
from driftfit.inference.summation import Summed, Term
from driftfit.model.demography import Quantity
from driftfit.model.engine import EngineOptions, native_model, native_quantity
from driftfit.model.model import Model, Values, to_vector
from driftfit.model.samples import samples_of
from driftfit.observation.model import (
    MISIDENTIFICATION,
    Inbreeding,
    ObservationModel,
    inbreeding_by_name,
)
from driftfit.observation.native import native_observations


class Likelihood:
    """The Poisson log-likelihood that dadi and moments print.

    Without a `mutation_rate` the model is scaled to the observed number of SNPs. With one,
    `sequence_length` is needed too, unless the data carries it: the sites surveyed, of which the
    share that the spectrum kept is used. `misidentification` is the share of SNPs whose ancestral
    allele is wrong; `fit_misidentification` makes it the last parameter.

    `inbreeding` is F or "fit", for all populations or by name; a fitted one is `F_<population>`.
    By default it is what the data's genotypes show, or else what the model's selfing gives.
    `ascertained_in` names the populations in which the SNPs were found, if only some.

    For `overlapping` spectra it is the sum of their log-likelihoods.
    """

    normalised = True  # False in a fit of 0.1.0, whose values lack `pattern_term`

    def __init__(
        self,
        model: Model,
        data: Spectrum,
        mutation_rate: float | None = None,
        sequence_length: float | None = None,
        *,
        misidentification: float = 0.0,
        fit_misidentification: bool = False,
        inbreeding: Inbreeding = "auto",
        ascertained_in: Sequence[str] = (),
        tolerance: float | None = None,
        memory: float | None = None,
        threads: int = 0,
        device: str | None = None,
    ) -> None:
        if not isinstance(model, Model) or not isinstance(data, Spectrum):
            raise InputError("a likelihood needs a driftfit.Model, then a Spectrum (see read_sfs)")
        data = for_likelihood(data)
        self.data = data = data.ascertained_in(ascertained_in) if ascertained_in else data
        self.mutation_rate = mutation_rate
        self.surveyed_length = sequence_length
        self.sequence_length = data.usable_length(sequence_length)
        self.observation_model = ObservationModel(
            data.folded,
            misidentification,
            fit_misidentification,
            inbreeding_by_name(inbreeding, data),
        )
        self.options = EngineOptions(tolerance, memory, threads, device)
        self._check_settings()
        self._set_model(model)
        self._relatives: dict[Sizes, _sfs.Likelihood] = {}  # whose prepared cells it shares
        self.observations = data.observations()
        self.patterns = _patterns(self.observations.cells)
        if not self.observations.counts.any():
            raise InputError("the spectrum has no SNPs outside its mask")
        _ = self.native  # so that what the engine refuses is refused here

    @property
    def mutations_per_generation(self) -> float | None:
        if self.mutation_rate is None or self.sequence_length is None:
            return None
        return self.mutation_rate * self.sequence_length

    @property
    def pattern_term(self) -> float:
        """The part of the log-likelihood that only says which calls are missing."""
        if self.observations.cells.sizes.ndim == 1 or self.data.overlapping:
            return 0.0
        return pattern_term(self.patterns, self.observations.counts)

    def value(self, values: Values | None = None) -> float:
        """The log-likelihood. A parameter that is left out keeps its initial value."""
        return _warned(self.native.evaluate(self.vector(values))).loglik

    def value_and_grad(self, values: Values | None = None) -> tuple[float, dict[str, float]]:
        """The log-likelihood, and its derivative by each parameter in the model's units."""
        result = _warned(self.native.evaluate(self.vector(values), "gradient"))
        return result.loglik, dict(zip(self.names, result.gradient.tolist(), strict=False))

    def plan(self, values: Values | None = None) -> str:
        """What an evaluation will do: the modes kept at each event, flops and memory."""
        return self.native.plan(self.vector(values))

    def vector(self, values: Values | None = None) -> list[float]:
        """The values in the order of `names`."""
        if values is None:
            return [*self.initial.values()]
        merged = [*{**self.initial, **values}.values()]
        try:
            if len(merged) == len(self.names) and math.isfinite(sum(merged)):
                return merged
        except TypeError:
            pass
        return to_vector(self.parameters, values)  # slower, but says what is wrong

    def variant(
        self,
        *,
        model: Model | None = None,
        observations: Observations | None = None,
        counts: Floats | None = None,
        threads: int | None = None,
        tolerance: float | None = None,
        normalised: bool | None = None,
    ) -> "Likelihood":
        """A copy with changes. But for new `observations`, it shares the cell index and plans."""
        other = copy.copy(self)
        other._relatives = {} if observations else self.native.cores
        if observations:
            other.observations, other.patterns = observations, _patterns(observations.cells)
        if normalised is not None:
            other.normalised = normalised
        if model is not None:
            other._set_model(model)
        if counts is not None:
            other.observations = other.observations._replace(counts=counts)
        if threads is not None:
            other.options = replace(other.options, threads=threads)
        if tolerance is not None:
            other.options = replace(other.options, tolerance=tolerance)
        return other

    def identity(self) -> list[Any]:
        """All that determines this function, for `jobs.fingerprint`."""
        model = repr((self.model.document, self.parameters, self.model.constraints, self.samples))
        settings = self.observation_model, self.data.genotyping, self.mutations_per_generation
        engine = self.options.tolerance, self.options.memory, self.native.offset
        parts = [repr(shares_of(self.data))] if self.data.overlapping else []
        return [model, self.observations, settings, *engine, *parts]

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "native"} | {"_relatives": {}}

    @cached_property
    def native(self) -> Normalised | Summed:
        """The engine's object, which takes a vector in the order of `names`."""
        if not self.data.overlapping:
            offset = self.pattern_term if self.normalised else 0.0
            return Normalised(self._core(self.observations), offset)
        (cells, counts, masked), terms = self.observations, {}
        for sizes, share in shares_of(self.data).items():
            axes, rows = axes_of(sizes), cells.with_sizes(sizes)
            if counts[rows].any():  # a mask, a sample of cells or a replicate may leave it none
                own, hidden = (
                    Cells(c.derived[c.with_sizes(sizes)], np.array(sizes)).on_axes(axes)
                    for c in (cells, masked)
                )
                core = self._core(Observations(own, counts[rows], hidden), sizes, share)
                label = " and ".join(self.data.populations[axis] for axis in axes)
                terms[sizes] = Term(core, label, rows, share)
        return Summed(terms, len(counts), self.mutation_rate is not None)

    def _core(
        self, observations: Observations, part: Sizes = (), share: float = 1.0
    ) -> _sfs.Likelihood:
        """Of all samples, or of a part's own on its share of the sequence."""
        axes = axes_of(part or self.data.sizes)
        samples, inbreeding = [self.samples[i] for i in axes], [self.inbreeding[i] for i in axes]
        model = native_model(self.model, samples, len(self.parameters), inbreeding)
        options, wrong = self.options.native(), self.misidentification
        if part in self._relatives:
            shared = self._relatives[part].with_model(*model, options, native_quantity(wrong))
            return shared.with_counts(observations.counts)
        mutations = self.mutations_per_generation and self.mutations_per_generation * share
        how = self.data.genotyping.on_axes(axes), self.data.folded, wrong, mutations
        return _sfs.Likelihood(*model, native_observations(observations, *how), options)

    @property
    def misidentification(self) -> Quantity:
        """As far as it shows: folding hides it."""
        return Quantity() if self.data.folded else self.observation_quantities[MISIDENTIFICATION]

    def _set_model(self, model: Model) -> None:
        self.model, self.samples = model, samples_of(model, self.data)
        for name in {p.name for p in self.observation_model.parameters} & set(model.names):
            raise InputError(f"the model has a parameter named {name} already")
        self.parameters = model.parameters + self.observation_model.parameters
        self.observation_quantities = self.observation_model.quantities(len(model.parameters))
        self.inbreeding = [self._inbreeding_on(axis) for axis in range(len(self.samples))]
        self.names = tuple(parameter.name for parameter in self.parameters)
        self.initial = {parameter.name: parameter.initial for parameter in self.parameters}

    def _inbreeding_on(self, axis: int) -> Quantity:
        for name in self.data.populations[axis], self.data.demes[axis]:
            if f"F_{name}" in self.observation_quantities:
                return self.observation_quantities[f"F_{name}"]
        measured = self.data.genotyping.axes[axis].inbreeding
        implied = min(self.samples[axis].inbreeding(self.model), MOST_INBREEDING)
        return Quantity(implied if measured is None else measured)

    def _check_settings(self) -> None:
        if self.mutation_rate is not None:
            if not 0 < self.mutation_rate < math.inf:
                raise InputError(f"the mutation rate must be positive, not {self.mutation_rate}")
            if self.sequence_length is None:
                raise InputError(
                    "a mutation rate needs a sequence length: the number of sites, "
                    "variable or not, at which a SNP could have been called"
                )
        if self.sequence_length is not None and not 0 < self.sequence_length < math.inf:
            raise InputError(f"the sequence length must be positive, not {self.sequence_length}")


def _patterns(cells: Cells) -> Integers:
    """The number of each cell's pattern of calls."""
    if cells.sizes.ndim == 1:
        return np.zeros(len(cells.derived), dtype=np.int64)
    return distinct_rows(list(cells.sizes.T))[1]


def _warned(result: _sfs.Evaluation) -> _sfs.Evaluation:
    if result.doubt:
        warnings.warn(result.doubt, stacklevel=3)
    return result
