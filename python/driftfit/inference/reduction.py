"""The projection that is fitted where the whole spectrum is past the engine's budget.

Little is lost: on five demes in a line, a projection from 20 chromosomes each to 4 leaves the
rates' errors near those at 6, and smaller than a sum over all pairs of demes does.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from driftfit.data.ledger import Finding
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError, LimitError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.stand_ins import cost
from driftfit.model.model import Model

_TOPIC = "budget"

_MOST_WORK = 6e9  # flops of a value times the parameters, for a fit of a few minutes
_HEADROOM = 4  # for values of the parameters that need more modes than the first
_CAPS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30, 40, 60, 100, 200, 400, 1000)  # chromosomes


def within_budget(
    models: Sequence[Model], data: Spectrum, *arguments: Any, **options: Any
) -> list[Likelihood]:
    """Each model's likelihood of `data`, or else of the largest projection that suits them all."""

    def likelihoods(spectrum: Spectrum, **changes: Any) -> list[Likelihood]:
        return [Likelihood(model, spectrum, *arguments, **options | changes) for model in models]

    whole = likelihoods(data)
    try:
        for like in whole:
            like.plan()
    except LimitError as error:
        memory = options.get("memory")  # the default is far more than `_MOST_WORK` needs
        tighter = partial(likelihoods, memory=memory and memory / _HEADROOM)
        if (projected := _projection(whole[0].data, tighter)) is None:
            raise LimitError(f"{error}. No projection of the data is within the budget") from None
        sizes = ",".join(map("{}={}".format, projected.populations, projected.sizes))
        text = (
            f"Projection: the whole spectrum is past the budget for this model, so it is projected "
            f"to {sizes}. Larger sizes take longer, and narrow the intervals (--project, --memory)."
        )
        return likelihoods(projected.noting(Finding(_TOPIC, text)))
    return whole


def reduced_like(data: Spectrum, replicate: Spectrum) -> Spectrum:
    """A replicate of the whole spectrum, projected as `data` was, if it was."""
    if all(finding.topic != _TOPIC for finding in data.findings):
        return replicate
    by_name = dict(zip(data.populations, data.sizes, strict=True))
    return replicate.project(by_name if data.named and replicate.named else data.sizes)


def _projection(
    data: Spectrum, likelihoods: Callable[[Spectrum], list[Likelihood]]
) -> Spectrum | None:
    """That with two chromosomes is taken however slow it is. One tells too little of a size."""
    most, found = [*data.recommend_projection()[0].values()], None
    for cap in _CAPS:
        try:
            projected = data.project([min(cap, size) for size in most])
            work = max(cost(like) * max(len(like.names), 1) for like in likelihoods(projected))
        except LimitError:
            break
        except InputError:  # too few chromosomes are left for a mask
            continue
        if found and work > _MOST_WORK:
            break
        found = projected
        if cap >= max(most):
            break
    return found
