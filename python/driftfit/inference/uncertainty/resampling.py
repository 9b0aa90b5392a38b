"""Bootstraps: refits to resampled or simulated data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import demes
import numpy as np

from driftfit.arrays import Flags, Floats
from driftfit.data.cells import Cells
from driftfit.data.overlap import is_dealt
from driftfit.data.spectrum import Observations, Spectrum
from driftfit.errors import InputError, LimitError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Replicates, replicates_of
from driftfit.inference.maximum.objective import Climb, climb
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.prediction import Prediction
from driftfit.inference.results.fit_result import FitResult
from driftfit.jobs import Arrays, Jobs
from driftfit.model.demography import Quantity
from driftfit.model.simulation import simulate
from driftfit.observation.model import ObservationModel

_MAX_DRAWN_CELLS = 5_000_000
_CHROMOSOME = 0.05  # Morgans; simulation time grows with the square of this

# Makes the likelihood of one replicate, given its number and its random generator.
_Sampler = Callable[[Likelihood, int, np.random.Generator], Likelihood]


@dataclass(frozen=True)
class Refits:
    """The estimates from each replicate of a bootstrap."""

    method: str
    estimates: dict[str, Floats]  # NaN where a refit failed
    logliks: Floats
    converged: Flags

    def standard_errors(self) -> dict[str, float]:
        return {name: float(np.nanstd(values, ddof=1)) for name, values in self.estimates.items()}

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Percentile intervals."""
        tails = (1 - level) / 2, (1 + level) / 2
        return {
            name: tuple(np.nanquantile(values, tails, method="weibull").tolist())
            for name, values in self.estimates.items()
        }


def bootstrap(
    fit: FitResult,
    replicates: int = 100,
    *,
    parametric: bool = False,
    recombination_rate: float | None = None,
    seed: int | None = None,
    jobs: Jobs | None = None,
) -> Refits:
    """Fit again, from the estimates, to each replicate of the data.

    Replicates are the fit's own bootstrap spectra (all of them), or else resampled blocks, or
    else resampled sites. With `parametric` they come from the fitted model: unlinked sites, or
    with a `recombination_rate` genomes from msprime, in unlinked pieces of 5 cM.
    `seed` is the fit's by default.
    """
    if replicates < 2:
        raise InputError(f"a bootstrap needs at least 2 replicates, not {replicates}")
    like = fit.likelihood
    if parametric:
        check_parametric(like, recombination_rate)
        method, sampler, source = _from_model(fit, recombination_rate)
    else:
        data = replicates_of(like, fit.bootstraps)
        like = like.variant(observations=data.observations) if fit.bootstraps else like
        method, sampler, source = _from_data(data, fit.likelihood.data)
        replicates = len(fit.bootstraps) or replicates
    jobs, seed = jobs or Jobs(), fit.seed if seed is None else seed
    like = like.variant(threads=jobs.threads_per_piece(replicates))
    found = jobs.run(
        partial(_refit, like, fit.space, fit.x, sampler, seed),
        range(replicates),
        name="bootstrap",
        identity=[like.identity(), fit.held, fit.x, method, source, seed],
    )
    refits = [Climb.from_arrays(arrays) for arrays in found]
    logliks = np.array([refit.loglik for refit in refits])
    failed = np.isinf(logliks)
    if np.count_nonzero(~failed) < 2:
        raise LimitError(f"the refits failed: {refits[int(failed.argmax())].message}")
    estimates = np.where(failed, np.nan, np.array([refit.x[fit.space.free] for refit in refits]).T)
    converged = np.array([refit.converged for refit in refits])
    return Refits(method, dict(zip(fit.space.names, estimates, strict=True)), logliks, converged)


def check_parametric(like: Likelihood, recombination_rate: float | None) -> None:
    like.data.require_joint("a parametric bootstrap")
    if like.data.called is not None:
        raise InputError("a parametric bootstrap needs data with no missing calls; project it")
    if recombination_rate is not None:
        if not 0 <= recombination_rate < math.inf:
            raise InputError(f"the recombination rate cannot be {recombination_rate}")
        if like.mutation_rate is None:
            raise InputError("simulating genomes needs a mutation rate and a sequence length")
        if like.data.genotyping.matters or any(f != Quantity() for f in like.inbreeding):
            raise InputError(
                "simulated genomes have no inbreeding, uncertain calls or ascertainment, "
                "so they cannot stand for this data; resample its blocks instead"
            )
    elif (cells := math.prod(size + 1 for size in like.data.sizes)) > _MAX_DRAWN_CELLS:
        raise LimitError(
            f"drawing sites needs all {cells:,} cells of the spectrum, over the limit of "
            f"{_MAX_DRAWN_CELLS:,}; give a recombination rate, to simulate genomes"
        )


def _refit(
    like: Likelihood, space: SearchSpace, best: Floats, sampler: _Sampler, seed: int, number: int
) -> Arrays:
    replicate = sampler(like, number, np.random.default_rng([seed, 1, number]))
    if not replicate.observations.counts.any():
        return Climb(best, -math.inf, False, 0, "a replicate has no SNPs").to_arrays()
    return climb(replicate, space, best).to_arrays()


def _from_data(data: Replicates, spectrum: Spectrum) -> tuple[str, _Sampler, Any]:
    """The method's name, its sampler, and what the sampler draws from."""
    source, _, counts = data
    if source == "bootstraps":
        return "given bootstraps", partial(_given, counts), counts
    if source == "blocks":
        shares = spectrum.block_shares
        parts = counts.indptr, counts.indices, counts.data, shares
        method = "site bootstrap" if is_dealt(spectrum) else "block bootstrap"
        return method, partial(_resampled_blocks, counts, shares), parts
    spectrum.require_joint("a bootstrap without blocks")
    return "site bootstrap", _resampled_sites, None


def _from_model(fit: FitResult, recombination_rate: float | None) -> tuple[str, _Sampler, Any]:
    like = fit.likelihood
    if recombination_rate is not None:
        sampler = partial(_simulated_genome, fit.graph, recombination_rate, fit.observation_model)
        return "simulated genomes", sampler, (recombination_rate, like.sequence_length)
    cells, masked = Cells.grid(like.data.sizes), like.data.masked
    possible = fit.observation_model.can_show(cells) & like.data.genotyping.can_keep(cells)
    cells = cells.take(possible & (masked.locate(cells) < 0))
    expected = Observations(cells, np.maximum(Prediction(fit).counts(cells), 0), masked)
    return "parametric bootstrap", partial(_drawn_sites, expected), None


def _given(counts: Floats, like: Likelihood, number: int, _: np.random.Generator) -> Likelihood:
    return like.variant(counts=counts[number])


def _resampled_sites(like: Likelihood, _: int, rng: np.random.Generator) -> Likelihood:
    return like.variant(counts=rng.poisson(like.observations.counts).astype(float))


def _resampled_blocks(
    blocks: Any, shares: Floats, like: Likelihood, _: int, rng: np.random.Generator
) -> Likelihood:
    count = blocks.shape[0]
    copies = np.bincount(rng.integers(count, size=count), minlength=count)
    length = max(float(copies @ shares), 1e-300)  # as a share of the data's
    return like.variant(counts=blocks.T @ (copies / length))


def _drawn_sites(
    means: Observations, like: Likelihood, _: int, rng: np.random.Generator
) -> Likelihood:
    counts = rng.poisson(means.counts).astype(float)
    seen = means._replace(cells=means.cells.take(counts > 0), counts=counts[counts > 0])
    return like.variant(observations=seen)


def _simulated_genome(
    graph: demes.Graph,
    recombination_rate: float,
    observation_model: ObservationModel,
    like: Likelihood,
    _: int,
    rng: np.random.Generator,
) -> Likelihood:
    length = like.sequence_length or 0
    spectrum = simulate(
        graph,
        {(sample.deme, sample.time): sample.size for sample in like.samples},
        mutation_rate=like.mutation_rate or 0,
        sequence_length=length,
        chromosomes=max(1, math.ceil(length * recombination_rate / _CHROMOSOME)),
        recombination_rate=recombination_rate,
        seed=int(rng.integers(2**31)),
    )
    data = observation_model.draw(spectrum, rng).replace(masked=like.data.masked)
    return like.variant(observations=data.observations())
