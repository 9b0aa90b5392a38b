"""Fitting a model to a spectrum from several seeded starts."""

import math
import platform
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import demes
import numpy as np

from driftfit import __version__
from driftfit.data.overlap import fullest
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError, LimitError
from driftfit.files import PathLike
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import curvature_at, replicates_of
from driftfit.inference.maximum.held import held_parameters
from driftfit.inference.maximum.objective import Climb
from driftfit.inference.maximum.race import Race
from driftfit.inference.reduction import reduced_like, within_budget
from driftfit.inference.results.fit_result import FitResult
from driftfit.inference.uncertainty.intervals import check_request, with_intervals
from driftfit.jobs import Jobs, OutOfTimeError, stopping_after
from driftfit.model.control import Bounds, Control, Fixed, Ties
from driftfit.model.document import GraphLike
from driftfit.model.model import Model
from driftfit.model.ready_made import open_model
from driftfit.model.watterson import watterson_size
from driftfit.optimize.climb import MAX_ITERATIONS

_ROUND = 8  # starts, by default
_MAX_ROUNDS = 4
_IMPLAUSIBLE_SIZE = 0.1  # diploids


class InterruptedFit(KeyboardInterrupt):
    """Ctrl-C during a fit. It still ends a loop of fits, but `fit` holds the best so far."""

    def __init__(self, fit: FitResult) -> None:
        super().__init__("the best so far is this exception's .fit")
        self.fit = fit


def fit(
    model: Model | GraphLike,
    data: Spectrum,
    mutation_rate: float | None = None,
    sequence_length: float | None = None,
    *,
    fixed: Fixed = (),
    bounds: Bounds | None = None,
    tied: Ties = (),
    starts: int | None = None,
    spread: float = 4.0,
    seed: int = 0,
    max_iterations: int = MAX_ITERATIONS,
    time_limit: float | None = None,
    bootstraps: Sequence[Spectrum] | None = None,
    intervals: str = "auto",
    level: float = 0.95,
    replicates: int = 100,
    recombination_rate: float | None = None,
    threads: int = 0,
    executor: Executor | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> FitResult:
    """Maximise the likelihood of `data`, and estimate the errors.

    `model` is a `Model`, anything that `Model` takes, or the name of a ready-made one. `fixed`
    names parameters to hold, or maps them to the values to hold them at. `bounds` and `tied` are
    as in `constrain`. All three take patterns such as "T_*".

    The first start is the model's own values; the others are up to `spread` times off. By default
    there are 8, and up to 24 more until two agree on the best. `with_intervals` describes its
    options, and `driftfit.jobs.Jobs` the last four. Any others are those of `Likelihood`.

    After `time_limit` seconds it returns the best so far, as `unfinished`. Ctrl-C raises an
    `InterruptedFit`, which holds the same.
    """
    if not isinstance(data, Spectrum):
        raise InputError("the data must be a Spectrum; see read_sfs and read_data")
    _check_search(starts, spread, seed, max_iterations, time_limit)
    if not isinstance(model, Model):
        model = open_model(
            model, data, mutation_rate=mutation_rate, sequence_length=sequence_length
        )
    [(model, fixed)] = Control(tied, bounds, fixed).apply([model], data)
    [like] = within_budget(
        [model], data, mutation_rate, sequence_length, threads=threads, **options
    )
    _check_mutations(like)
    given = _checked_bootstraps(like.data, bootstraps)
    check_request(like, intervals, level, replicates, recombination_rate)
    if intervals == "bootstrap" and replicates_of(like, given).source == "sites":
        like.data.require_joint("a bootstrap without blocks")
    jobs = Jobs(executor, checkpoint, progress, threads)
    result = FitResult(
        like, (), held_parameters(like, fixed), given, seed=seed, provenance=_versions()
    )
    race, is_searching = Race(like, result.space, jobs, max_iterations), True
    try:
        with stopping_after(time_limit or math.inf):
            result, is_searching = _search(result, race, starts, spread), False
            result = replace(result, curvature=curvature_at(like, result.space, result.x, given))
            if result.converged:
                result = with_intervals(
                    result,
                    intervals,
                    level=level,
                    replicates=replicates,
                    recombination_rate=recombination_rate,
                    jobs=jobs,
                )
    except LimitError as error:
        if is_searching:
            raise
        warnings.warn(f"there are no intervals, because {error}", stacklevel=2)
    except (KeyboardInterrupt, OutOfTimeError) as stop:
        result = _unfinished(result, race if is_searching else None, stop)
        if isinstance(stop, KeyboardInterrupt):
            raise InterruptedFit(result) from None
        warnings.warn(f"the fit is unfinished: {result.unfinished}", stacklevel=2)
    if result.best.doubt:
        warnings.warn(result.best.doubt, stacklevel=2)
    return result


def _search(result: FitResult, race: Race, starts: int | None, spread: float) -> FitResult:
    space = result.space
    rng = np.random.default_rng(result.seed)
    count = (starts or _ROUND) if space.names else 1
    for _ in range(_MAX_ROUNDS if starts is None else 1):
        if not result.starts:
            others = [space.draw(space.values, spread, rng) for _ in range(count - 1)]
            points = [space.values, *others]
        else:  # half look around the best so far, and half further afield
            centers = [(result.x, spread), (space.values, spread**2)] * (count // 2)
            points = [space.draw(center, width, rng) for center, width in centers]
        result = _with_starts(result, race.run(points))
        if count == 1 or result.agreeing_starts > 1:
            break
    return result


def _with_starts(result: FitResult, starts: tuple[Climb, ...]) -> FitResult:
    if all(math.isinf(start.loglik) for start in starts):
        raise LimitError(f"every start failed; the first because {starts[0].message}")
    return replace(result, starts=starts)


def _unfinished(result: FitResult, race: Race | None, stop: BaseException) -> FitResult:
    """`race` is None if the search was over."""
    cause = "it was interrupted" if isinstance(stop, KeyboardInterrupt) else "its time ran out"
    if race is None:
        return replace(result, unfinished=f"{cause} after the search, so there are no intervals")
    loss = "these are only the best values so far, and there are no intervals"
    result = _with_starts(result, race.so_far())
    return replace(result, unfinished=f"{cause} during the search, so {loss}")


def _check_search(
    starts: int | None, spread: float, seed: int, max_iterations: int, time_limit: float | None
) -> None:
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"the time limit is a positive number of seconds, not {time_limit}")
    if starts is not None and starts < 1:
        raise InputError(f"starts must be at least 1, not {starts}")
    if not 1 <= spread <= 1000:
        raise InputError(f"spread is a factor from 1 to 1000, not {spread}")
    if seed < 0 or max_iterations < 0:
        raise InputError("the seed and the number of iterations must not be negative")


def _check_mutations(like: Likelihood) -> None:
    """Catch a rate or length in the wrong unit. A length of 1 makes the rate that of the genome."""
    mutations, length = like.mutations_per_generation, like.sequence_length
    if mutations is None or length is None:
        return
    sites, chromosomes = fullest(like.data, like.observations)
    if 1 < length < sites:
        raise InputError(
            f"the data has {sites:,.0f} SNPs, more than its sequence length of {length:,.0f}; "
            "the length counts base pairs, variable or not"
        )
    if watterson_size(sites, chromosomes, mutations) < _IMPLAUSIBLE_SIZE:
        raise InputError(
            f"a mutation rate of {like.mutation_rate:g} on {length:g} sites would give far more "
            f"than the data's {sites:,.0f} SNPs even in a population of one; check both numbers"
        )


def _checked_bootstraps(data: Spectrum, given: Sequence[Spectrum] | None) -> tuple[Spectrum, ...]:
    spectra = () if given is None else tuple(given)
    if len(spectra) == 1 or not all(isinstance(spectrum, Spectrum) for spectrum in spectra):
        raise InputError("bootstraps must be two or more spectra")
    spectra = tuple(data.conform(reduced_like(data, spectrum)) for spectrum in spectra)
    if spectra:
        cells, counts, _ = data.observations()
        rows = np.array([spectrum.counts_on(cells) for spectrum in spectra])
        if np.all(rows == rows[0]):
            raise InputError("the bootstrap spectra are all the same, so they measure nothing")
        ratio = rows.sum(axis=1).mean() / counts.sum()
        if not 2 / 3 < ratio < 3 / 2:
            raise InputError(
                f"the bootstrap spectra hold {ratio:.2g} times the data's SNPs, "
                "so they are not resampled from it"
            )
    return spectra


def _versions() -> dict[str, str]:
    return {
        "driftfit": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "demes": demes.__version__,
    }
