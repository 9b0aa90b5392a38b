"""Which of a model's numbers can leave a trace in given samples."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftfit.model.demography import Deme, Demography, Flow, Quantity
from driftfit.model.samples import Sample


class Visible(NamedTuple):
    scaled: list[Quantity]  # sizes, times and rates, which change with the unit of time
    proportions: list[Quantity]


def visible_numbers(
    demography: Demography, samples: Sequence[Sample], values: Sequence[float]
) -> Visible:
    """A size counts where two lineages can meet, and an event where one can pass."""
    flows = list(demography.flows(values))
    arrivals = [_arrivals(demography, sample, flows, values) for sample in samples]
    visible = Visible([sample.when(demography) for sample in samples], [])
    for kind, _, dest, shares, start, end in flows:
        reached = any(times.get(dest, math.inf) <= start(values) for times in arrivals)
        if reached and any(share != Quantity(0.0) for share in shares):
            visible.scaled.extend([start, end])
            (visible.scaled if kind == "migration" else visible.proportions).extend(shares)
    for deme in demography.demes.values():
        lineages = sorted(
            times.get(deme.name, math.inf)
            for sample, times in zip(samples, arrivals, strict=True)
            for _ in range(min(sample.size, 2))
        )
        visible.scaled.extend(_sizes_older_than([*lineages, math.inf][1], deme, values))
    return visible


def _sizes_older_than(time: float, deme: Deme, values: Sequence[float]) -> Iterator[Quantity]:
    for epoch in deme.epochs:
        if epoch.start_time(values) > time:
            yield from (epoch.start_time, epoch.start_size, epoch.end_size)
            if epoch.start_size != epoch.end_size and not epoch.end_size.terms:
                yield epoch.end_time  # it sets the rate of growth


def _arrivals(
    demography: Demography, sample: Sample, flows: list[Flow], values: Sequence[float]
) -> dict[str, float]:
    """The most recent time at which the sample's ancestors can be in each deme."""
    times = {sample.deme: sample.when(demography)(values)}
    spans = [
        (dest, source, start(values), end(values))
        for _, sources, dest, shares, start, end in flows
        for source, share in zip(sources, shares, strict=True)
        if share != Quantity(0.0)
    ]
    changed = True
    while changed:
        changed = False
        for origin, target, start, end in spans:
            time = max(times.get(origin, math.inf), end)
            if time <= start and time < times.get(target, math.inf):
                times[target], changed = time, True
    return times
