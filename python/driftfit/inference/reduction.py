"""The projection, or else the pairs, fitted where the whole spectrum is past the budget.

Little is lost: on five demes in a line, a projection from 20 chromosomes each to 4 leaves the
rates' errors near those at 6, and smaller than a sum over all pairs of demes does.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from driftfit.data.ledger import Finding
from driftfit.data.overlap import DEALT, overlapping, parts_of
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError, LimitError
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import replicates_of
from driftfit.inference.maximum.stand_ins import cost
from driftfit.inference.pairs import Pair, PairChoice, dealt
from driftfit.model.model import Model

_TOPIC = "budget"

# The flops of a value times the parameters, for a fit of a few minutes. Pairs need more.
_MOST_WORK, _MOST_WORK_ON_PAIRS = 6e9, 1.5e10
_HEADROOM = 4  # for values of the parameters that need more modes than the first
_CAPS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30, 40, 60, 100, 200, 400, 1000)  # chromosomes


def within_budget(
    models: Sequence[Model], data: Spectrum, *arguments: Any, **options: Any
) -> list[Likelihood]:
    """Each model's likelihood of `data`, or else of the largest projection that suits them all.

    If there is no such projection, it is of a set of pairs of populations.
    """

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
            if paired := _pairs(whole):
                return likelihoods(paired)
            none = "No projection of the data, and no set of pairs, is within the budget"
            raise LimitError(f"{error}. {none}") from None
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
    if data.overlapping:
        named = replicate if replicate.named else replicate.replace(populations=data.populations)
        sources = {frozenset(part.populations): part for part in parts_of(named)}
        parts = [
            sources.get(frozenset(part.populations), named).project(_by_name(part))
            for part in parts_of(data)
        ]
        return overlapping(parts, data.populations)
    return replicate.project(_by_name(data) if data.named and replicate.named else data.sizes)


def _by_name(data: Spectrum) -> dict[str, int]:
    return dict(zip(data.populations, data.sizes, strict=True))


def _work(likelihoods: Sequence[Likelihood]) -> float:
    return max(cost(like) * max(len(like.names), 1) for like in likelihoods)


def _capped(data: Spectrum, most: Sequence[int], cap: int) -> Spectrum:
    if data.overlapping:
        parts = [_capped(part, part.sizes, cap) for part in parts_of(data)]
        return overlapping(parts, data.populations)
    return data.project([min(cap, size) for size in most])


def _most_sizes(data: Spectrum) -> list[int]:
    return [*(data.sizes if data.overlapping else data.recommend_projection()[0].values())]


def _projection(
    data: Spectrum, likelihoods: Callable[[Spectrum], list[Likelihood]]
) -> Spectrum | None:
    """That with two chromosomes is taken however slow it is. One tells too little of a size."""
    most, found = _most_sizes(data), None
    for cap in _CAPS:
        try:
            projected = _capped(data, most, cap)
            work = _work(likelihoods(projected))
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


def _bare(like: Likelihood, data: Spectrum) -> Likelihood:
    """For its cost on fewer populations, which the other settings may name."""
    return Likelihood(like.model, data, **vars(like.options))


def _pairs(whole: Sequence[Likelihood]) -> Spectrum | None:
    """At the largest size that the pairs which matter most can have."""
    data = whole[0].data
    if data.overlapping or len(data.sizes) < 3 or data.genotyping.ascertained_in:
        return None
    if replicates_of(whole[0], ()).source == "sites" and (shuffled := dealt(data)):
        text = "Blocks: the SNPs are dealt into them at random, so they do not measure linkage."
        data = shuffled.noting(Finding(DEALT, text))

    @cache
    def part(cap: int, pair: Pair) -> Spectrum:
        both = data.subset([data.populations[axis] for axis in pair])
        return _capped(both, _most_sizes(both), cap)

    @cache
    def work(cap: int, pair: Pair) -> float:
        try:
            return _work([_bare(like, part(cap, pair)) for like in whole])
        except (InputError, LimitError):  # or too few chromosomes are left for a mask
            return math.inf

    choice, found = PairChoice([like.model for like in whole], data), list[Spectrum]()
    for cap in _CAPS:
        if pairs := choice.within(partial(work, cap), _MOST_WORK_ON_PAIRS, least=not found):
            found = [part(cap, pair) for pair in sorted(pairs)]
        if (found and not pairs) or cap >= max(data.sizes):
            break
    if not found:
        return None
    names = ", ".join("+".join(one.populations) for one in found)
    text = (
        "Pairs: no projection of the whole spectrum is within the budget for this model, so the "
        f"likelihood is a sum over {names}, with up to {max(max(one.sizes) for one in found)} "
        "chromosomes from each population (--memory)."
    )
    return overlapping(found, data.populations).noting(Finding(_TOPIC, text))
