"""The likelihood along one or two parameters: slices, profiles and surfaces."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Floats
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.objective import Climb, Threshold, climb
from driftfit.inference.maximum.space import SearchSpace
from driftfit.inference.results.fit_result import FitResult
from driftfit.jobs import Arrays, Jobs, stop_if_cancelled
from driftfit.wording import not_among

_REACH = 3.0  # standard errors to each side, in a grid that the user did not choose


@dataclass(frozen=True)
class Surface:
    """Log-likelihoods on a grid, with an axis for each name. NaN where the model is invalid."""

    names: tuple[str, ...]
    grids: tuple[Floats, ...]
    loglik: Floats
    profiled: bool


def surface(
    fit: FitResult,
    *names: str,
    grids: Sequence[ArrayLike] | None = None,
    points: int = 21,
    profile: bool = False,
    jobs: Jobs | None = None,
) -> Surface:
    """The log-likelihood along one parameter, or over two.

    The other parameters stay at their estimates, or with `profile` are fitted again at each point.
    Without `grids`, each axis has `points` values within three standard errors of the estimate.
    """
    for name in set(names) - set(fit.space.names):
        raise InputError(not_among(name, fit.space.names, "fitted parameter"))
    if len(set(names)) != len(names) or len(names) not in (1, 2):
        raise InputError("name one parameter, or two")
    if points < 2 or (grids is not None and len(grids) != len(names)):
        raise InputError("each parameter needs a grid of at least 2 points")
    axes = tuple(
        _grid(fit, name, points) if grids is None else np.array(grids[i], dtype=float).ravel()
        for i, name in enumerate(names)
    )
    jobs = jobs or Jobs()
    lines = [list(itertools.product([first], *axes[1:])) for first in axes[0].tolist()]
    like = fit.likelihood.variant(threads=jobs.threads_per_piece(len(lines)))
    found = jobs.run(
        partial(_line, like, fit.held, fit.x, names, profile),
        lines,
        name="surface",
        identity=[like.identity(), fit.held, fit.x, names, axes, profile],
    )
    loglik = np.reshape([line["loglik"] for line in found], [len(axis) for axis in axes])
    return Surface(names, axes, loglik, profile)


def refit(
    like: Likelihood, held: Sequence[str], x: Floats, threshold: Threshold | None = None
) -> Climb:
    return climb(like, SearchSpace(like, held, x), x, threshold=threshold)


def _line(
    like: Likelihood,
    held: dict[str, str],
    best: Floats,
    names: Sequence[str],
    profile: bool,
    points: Sequence[Sequence[float]],
) -> Arrays:
    logliks = []
    for point in points:
        stop_if_cancelled()
        x = like.vector(dict(zip([*like.names, *names], [*best, *point], strict=True)))
        try:
            found = (
                refit(like, [*held, *names], np.array(x)) if profile else like.native.evaluate(x)
            )
            loglik = found.loglik
        except (LimitError, ModelError):
            loglik = math.nan
        logliks.append(loglik if math.isfinite(loglik) else math.nan)
    return {"loglik": np.array(logliks)}


def _grid(fit: FitResult, name: str, points: int) -> Floats:
    column = fit.space.names.index(name)
    value, scale = fit.params[name], fit.space.scales(fit.x)[column]
    error = fit.curvature.standard_errors()[name] if fit.curvature else scale
    reach = min(_REACH * error, 2 * scale)
    limits = fit.space.lower[column], fit.space.upper[column]
    if fit.space.parameters[column].reaches_zero:
        low, high = np.clip([value - reach, value + reach], *limits)
        return np.linspace(low, high, points)
    low, high = np.clip(value * np.exp([-reach / value, reach / value]), *limits)
    return np.geomspace(low, high, points)
