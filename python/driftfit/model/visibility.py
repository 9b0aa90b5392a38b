"""Which of a model's numbers can leave a trace in given samples."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftfit.model.demography import Deme, Demography, Quantity
from driftfit.model.samples import Sample


class Visible(NamedTuple):
    scaled: list[Quantity]  # sizes, times and rates, which change with the unit of time
    proportions: list[Quantity]


class _Path(NamedTuple):
    """A way for lineages to move, backwards in time, during `end` to `start`."""

    origin: str
    target: str
    start: Quantity
    end: Quantity
    flow: Quantity
    is_rate: bool = False


def visible_numbers(
    demography: Demography, samples: Sequence[Sample], values: Sequence[float]
) -> Visible:
    """A size counts where two lineages can meet, and an event where one can pass."""
    paths = [path for path in _paths(demography, values) if path.flow != Quantity(0.0)]
    arrivals = [_arrivals(demography, sample, paths, values) for sample in samples]
    visible = Visible([sample.when(demography) for sample in samples], [])
    for path in paths:
        if any(times.get(path.origin, math.inf) <= path.start(values) for times in arrivals):
            visible.scaled.extend([path.start, path.end])
            (visible.scaled if path.is_rate else visible.proportions).append(path.flow)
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


def _paths(demography: Demography, values: Sequence[float]) -> Iterator[_Path]:
    for deme in demography.demes.values():
        for ancestor, share in zip(deme.ancestors, deme.proportions, strict=True):
            yield _Path(deme.name, ancestor, deme.start_time, deme.start_time, share)
    for pulse in demography.pulses:
        for source, share in zip(pulse.sources, pulse.proportions, strict=True):
            yield _Path(pulse.dest, source, pulse.time, pulse.time, share)
    for migration in demography.migrations:
        start, end = demography.window(migration, values)
        yield _Path(migration.dest, migration.source, start, end, migration.rate, is_rate=True)


def _arrivals(
    demography: Demography, sample: Sample, paths: list[_Path], values: Sequence[float]
) -> dict[str, float]:
    """The most recent time at which the sample's ancestors can be in each deme."""
    times = {sample.deme: sample.when(demography)(values)}
    spans = [(path.origin, path.target, path.start(values), path.end(values)) for path in paths]
    changed = True
    while changed:
        changed = False
        for origin, target, start, end in spans:
            time = max(times.get(origin, math.inf), end)
            if time <= start and time < times.get(target, math.inf):
                times[target], changed = time, True
    return times
