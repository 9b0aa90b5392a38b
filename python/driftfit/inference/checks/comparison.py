"""Choosing between models of one data set, when sites may be linked."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from driftfit.arrays import Floats
from driftfit.errors import InputError
from driftfit.inference.checks.nesting import Nesting, nesting
from driftfit.inference.checks.penalty import penalty
from driftfit.inference.checks.sameness import difference
from driftfit.inference.maximum.curvature import OVERLAPS, Curvature
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.wording import aligned

_DRAWS = 4000  # for the weights of a mixture of chi-squared laws


@dataclass(frozen=True)
class Ranking:
    name: str
    loglik: float
    parameters: int
    effective_parameters: float
    claic: float  # the composite-likelihood AIC; lower is better
    converged: bool


@dataclass(frozen=True)
class RatioTest:
    """A likelihood-ratio test of the model `null` against `alternative`, which contains it."""

    null: str
    alternative: str
    ratio: float  # twice the gain in log-likelihood
    degrees_of_freedom: int
    on_boundary: int  # of the degrees of freedom
    adjusted: float | None = None  # the ratio, corrected for linkage
    p: float | None = None
    problem: str = ""  # why there is no p-value


@dataclass(frozen=True)
class Comparison:
    models: tuple[Ranking, ...]  # best first
    tests: tuple[RatioTest, ...]
    source: str  # of the correction for linkage: "blocks", "bootstraps", or "sites" for none
    overlap: str = ""  # how overlapping spectra are allowed for, with "sites"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rows = [["model", "log-likelihood", "parameters", "effective", "CLAIC", "delta", ""]]
        rows += [
            [
                model.name,
                f"{model.loglik:.3f}",
                str(model.parameters),
                f"{model.effective_parameters:.1f}",
                f"{model.claic:.1f}",
                f"{model.claic - self.models[0].claic:.1f}",
                "" if model.converged else "NOT CONVERGED",
            ]
            for model in self.models
        ]
        tests = [["null", "alternative", "df", "on boundary", "ratio", "adjusted", "p"]]
        tests += [
            [
                test.null,
                test.alternative,
                str(test.degrees_of_freedom),
                str(test.on_boundary),
                f"{test.ratio:.3f}",
                "" if test.adjusted is None else f"{test.adjusted:.3f}",
                f"none: {test.problem}" if test.p is None else _p_value(test.p),
            ]
            for test in self.tests
        ]
        note = f"Linkage is measured from the {self.source}."
        if self.overlap:
            note = f"This assumes unlinked sites. {OVERLAPS[self.overlap]}"
        elif self.source == "sites":
            note = (
                "With no blocks or bootstraps this assumes unlinked sites: CLAIC is plain AIC, "
                "and linkage would make larger models look better than they are."
            )
        nested = aligned(tests) if self.tests else "No model is a special case of another."
        return "\n\n".join([aligned(rows), nested, note])


def compare(fits: Mapping[str, FitResult]) -> Comparison:
    """Rank named fits of one data set, and test each pair in which one model contains the other."""
    named = isinstance(fits, Mapping) and all(isinstance(f, FitResult) for f in fits.values())
    if not named or len(fits) < 2:
        raise InputError("compare needs two or more fits, by name")
    first, *others = fits
    for name in others:
        if what := _difference(fits[first], fits[name]):
            raise InputError(f"{first} and {name} cannot be compared: they differ in {what}")
    if len({_curvature(fit).overlap for fit in fits.values()}) > 1:  # so that all pay alike
        fits = {
            name: replace(fit, curvature=_curvature(fit).bounded(fit.likelihood.data))
            for name, fit in fits.items()
        }
    models = []
    has_rate = {name: fit.likelihood.mutation_rate is not None for name, fit in fits.items()}
    for name, fit in fits.items():
        theta = any(has_rate.values()) and not has_rate[name]  # it cancels if all models fit it
        count, effective = penalty(fit, _curvature(fit), theta=theta)
        loglik = fit.normalised_loglik
        claic = 2 * (effective - loglik)
        models.append(Ranking(name, loglik, count, effective, claic, fit.converged))
    tests = [
        _ratio_test(null, alternative, fits, relation)
        for null, alternative in permutations(fits, 2)
        if (relation := nesting(fits[null], fits[alternative])) is not None
    ]
    models.sort(key=lambda model: model.claic)
    curvature = _curvature(fits[first])
    return Comparison(tuple(models), tuple(tests), curvature.source, curvature.overlap)


def _p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-6 else "<1e-6"  # further out, the law is only a guide


def _curvature(fit: FitResult) -> Curvature:
    if fit.curvature is None:
        raise InputError("a fit has no information matrix, so it cannot be compared")
    return fit.curvature


def _difference(first: FitResult, second: FitResult) -> str:
    linkage = {(c.source, c.replicates) for c in map(_curvature, (first, second))}
    return difference(first.likelihood, second.likelihood) or (
        "their blocks or bootstraps" if len(linkage) > 1 else ""
    )


def _ratio_test(
    null: str, alternative: str, fits: Mapping[str, FitResult], relation: Nesting
) -> RatioTest:
    gain = fits[alternative].normalised_loglik - fits[null].normalised_loglik
    rows, one_sided = relation.restrictions, relation.one_sided
    problem = ""
    if relation.vanishing:
        problem = f"the null leaves {', '.join(relation.vanishing)} undefined"
    elif gain < -AGREEMENT or not (fits[null].converged and fits[alternative].converged):
        problem = "a fit has not reached its maximum"
    if problem:
        return RatioTest(null, alternative, 2 * gain, len(rows), one_sided, problem=problem)
    curvature = _curvature(fits[alternative])
    naive, robust = rows @ curvature.fisher @ rows.T, rows @ curvature.godambe @ rows.T
    inflations = np.linalg.eigvals(np.linalg.solve(naive, robust)).real
    adjusted = max(2 * gain, 0) / float(inflations.mean())
    weights = _mixture_weights(naive[:one_sided, :one_sided], robust[:one_sided, :one_sided])
    p = _tail(adjusted, weights, inflations) if gain > AGREEMENT / 100 else 1.0
    return RatioTest(null, alternative, 2 * gain, len(rows), one_sided, adjusted, p)


def _mixture_weights(naive: Floats, robust: Floats) -> Floats:
    """The chance under the null that 0, 1, ... of the one-sided estimates stay on their bound."""
    count = len(naive)
    if count < 2:
        return np.full(count + 1, 1 / (count + 1))
    from scipy.optimize import nnls

    scales = np.sqrt(np.outer(naive.diagonal(), naive.diagonal()))
    whiten = np.linalg.inv(np.linalg.cholesky(naive / scales))
    rng = np.random.default_rng(0)
    draws = rng.multivariate_normal(np.zeros(count), robust / scales, _DRAWS, check_valid="ignore")
    on_bound = [np.count_nonzero(nnls(whiten, whiten @ draw)[0] == 0) for draw in draws]
    return np.bincount(on_bound, minlength=count + 1) / _DRAWS


def _tail(adjusted: float, weights: Floats, inflations: Floats) -> float:
    """Each part of the mixture is a weighted sum of squares; Satterthwaite's rule gives its law."""
    from scipy.special import chdtrc

    most = len(inflations)
    degrees = most - np.arange(len(weights))
    weights, degrees = weights[degrees > 0], degrees[degrees > 0]
    spread = 1 + inflations.var() / inflations.mean() ** 2 * (degrees - 1) / max(most - 1, 1)
    return float(weights @ chdtrc(degrees / spread, adjusted / spread))
