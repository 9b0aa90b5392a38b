"""What a model pays for its parameters in the composite-likelihood AIC."""

from dataclasses import replace

from driftfit.inference.linkage import snp_inflation
from driftfit.inference.maximum.curvature import Curvature, replicates_of
from driftfit.inference.results.fit_result import FitResult


def penalty(fit: FitResult, curvature: Curvature, *, theta: bool) -> tuple[int, float]:
    """The parameters, perhaps with theta, and tr(J H^-1): their number, if sites are unlinked.

    Where H is singular, each lost direction costs what the others do on average: else a model would
    pay nothing for a parameter that it has made flat. Theta is orthogonal to the rest.
    """
    like, count = fit.likelihood, len(curvature.names)
    effective = float(count)
    resolved = round(replace(curvature, variability=curvature.information).effective_parameters)
    if resolved and not curvature.is_plain:
        effective *= curvature.effective_parameters / resolved
    if theta:
        effective += snp_inflation(replicates_of(like, fit.bootstraps), like.data)
    return count + theta, effective
