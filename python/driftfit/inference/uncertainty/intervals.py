"""Confidence intervals for a fit, by the method that the user chooses."""

import warnings
from dataclasses import replace

import numpy as np

from driftfit.errors import InputError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature, curvature_at
from driftfit.inference.maximum.objective import climb
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.inference.uncertainty.ends import interval_ends
from driftfit.inference.uncertainty.resampling import bootstrap, check_parametric
from driftfit.jobs import Jobs
from driftfit.wording import not_among

METHODS = ("auto", "fisher", "profile", "bootstrap", "parametric", "none")


def with_intervals(
    fit: FitResult,
    method: str = "auto",
    *,
    level: float = 0.95,
    replicates: int = 100,
    recombination_rate: float | None = None,
    jobs: Jobs | None = None,
) -> FitResult:
    """A copy of the fit with standard errors and intervals by another method, or at another level.

    "auto" gives Godambe errors if the data has blocks or bootstraps, else Fisher errors, and a
    profile's end wherever the likelihood is not as quadratic as those assume. `bootstrap`
    describes the replicates of "bootstrap" and "parametric". If a profile finds a higher maximum,
    the fit moves there, and counts it as one more start.
    """
    check_request(fit.likelihood, method, level, replicates, recombination_rate)
    if method == "none" or fit.curvature is None or not fit.space.names:
        return replace(fit, standard_errors={}, intervals={}, interval_methods={})
    if method not in ("bootstrap", "parametric"):
        return _from_curvature(replace(fit, level=level), fit.curvature, method, jobs or Jobs())
    refits = bootstrap(
        fit,
        replicates,
        parametric=method == "parametric",
        recombination_rate=recombination_rate,
        jobs=jobs,
    )
    if count := np.count_nonzero(~refits.converged):
        warnings.warn(f"{count} of {len(refits.converged)} refits did not converge", stacklevel=2)
    return replace(
        fit,
        standard_errors=refits.standard_errors(),
        intervals=refits.intervals(level),
        interval_methods=dict.fromkeys(refits.estimates, refits.method),
        level=level,
    )


def _from_curvature(fit: FitResult, curvature: Curvature, method: str, jobs: Jobs) -> FitResult:
    if method == "fisher":
        curvature = replace(curvature, variability=curvature.information, source="sites")
    like = fit.likelihood
    intervals, profiled, higher = interval_ends(
        fit, curvature, jobs, profile_all=method == "profile"
    )
    if higher is not None:
        better = replace(fit, starts=(*fit.starts, climb(like, fit.space, higher)))
        if better.converged and better.loglik > fit.loglik + AGREEMENT / 2:
            curvature = curvature_at(like, fit.space, better.x, fit.bootstraps)
            return _from_curvature(replace(better, curvature=curvature), curvature, method, jobs)
        warnings.warn("a profile rose above the fit's maximum; run more starts", stacklevel=3)
    wald = "fisher" if curvature.is_plain else "godambe"
    methods = {name: "profile" if name in profiled else wald for name in intervals}
    errors = curvature.standard_errors()
    return replace(fit, standard_errors=errors, intervals=intervals, interval_methods=methods)


def check_request(
    like: Likelihood,
    method: str,
    level: float,
    replicates: int,
    recombination_rate: float | None,
) -> None:
    """Refuse, before a long fit, intervals that could not be computed after it."""
    if method not in METHODS:
        raise InputError(not_among(method, METHODS, "interval method"))
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, as 0.95 does; not {level}")
    if replicates < 2:
        raise InputError(f"a bootstrap needs at least 2 replicates, not {replicates}")
    if method == "fisher":
        like.data.require_joint("--intervals fisher")
    if method == "parametric":
        check_parametric(like, recombination_rate)
    elif recombination_rate is not None:
        raise InputError("a recombination rate is used only by parametric intervals")
