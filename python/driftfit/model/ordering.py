"""What a model's numbers must obey for its graph to be valid and to tell the same story."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from driftfit.model.demography import Demography, Migration, Quantity, remainder
from driftfit.model.samples import Sample


class Inequality(NamedTuple):
    larger: Quantity
    smaller: Quantity


class Rules(NamedTuple):
    inequalities: list[Inequality]  # pairs of times that must keep their order
    kinks: list[Inequality]  # pairs of times that may cross, where the likelihood has a kink
    remainders: list[Quantity]  # proportions that must not become negative


class _Event(NamedTuple):
    """Something that changes a deme's alleles, copies them, or changes a rate."""

    time: Quantity
    action: Literal["changes", "copies", "rate"]


def rules_of(demography: Demography, samples: Sequence[Sample], values: Sequence[float]) -> Rules:
    """Events that do not commute keep the order that they have at `values`.

    Those are a pulse into a deme and any other pulse, branch or sample of that deme. Were they to
    swap, the likelihood would jump, and the model would no longer be the user's.
    """
    inequalities = [*_lifetimes(demography, samples), *_windows(demography, values)]
    kinks = []
    for events in _events_by_deme(demography, samples).values():
        events.sort(key=lambda event: -event.time(values))  # stable, so ties keep demes' order
        for older, younger in itertools.combinations(events, 2):
            actions = {older.action, younger.action}
            if "changes" in actions and "rate" not in actions:
                inequalities.append(Inequality(older.time, younger.time))
            elif actions != {"rate"}:
                kinks.append(Inequality(older.time, younger.time))
    shares = [deme.proportions[:-1] for deme in demography.demes.values()]
    shares += [pulse.proportions for pulse in demography.pulses]
    remainders = [remainder(group) for group in shares if len(group) > 1]
    return Rules(
        _movable(inequalities), _movable(kinks), [rest for rest in remainders if rest.terms]
    )


def _movable(inequalities: list[Inequality]) -> list[Inequality]:
    return [
        inequality
        for inequality in dict.fromkeys(inequalities)
        if inequality.larger.terms != inequality.smaller.terms
        and all(time.terms or 0 < time.constant < math.inf for time in inequality)
    ]


def _lifetimes(demography: Demography, samples: Sequence[Sample]) -> Iterator[Inequality]:
    for deme in demography.demes.values():
        yield from (Inequality(epoch.start_time, epoch.end_time) for epoch in deme.epochs)
    for name, events in _events_by_deme(demography, samples).items():
        for event in events:
            yield Inequality(demography.demes[name].start_time, event.time)
            yield Inequality(event.time, demography.demes[name].end_time)


def _windows(demography: Demography, values: Sequence[float]) -> Iterator[Inequality]:
    by_pair: dict[tuple[str, str], list[Migration]] = defaultdict(list)
    for migration in demography.migrations:
        pair = demography.demes[migration.source], demography.demes[migration.dest]
        starts = [migration.start_time] if migration.start_time else [d.start_time for d in pair]
        ends = [migration.end_time] if migration.end_time else [d.end_time for d in pair]
        yield from itertools.starmap(Inequality, itertools.product(starts, ends))
        by_pair[migration.source, migration.dest].append(migration)
    for migrations in by_pair.values():
        windows = sorted(
            (demography.window(migration, values) for migration in migrations),
            key=lambda window: -window[0](values),
        )
        yield from (
            Inequality(older[1], younger[0]) for older, younger in itertools.pairwise(windows)
        )


def _events_by_deme(demography: Demography, samples: Sequence[Sample]) -> dict[str, list[_Event]]:
    events: dict[str, list[_Event]] = defaultdict(list)
    for pulse in demography.pulses:
        events[pulse.dest].append(_Event(pulse.time, "changes"))
        for source in pulse.sources:
            events[source].append(_Event(pulse.time, "copies"))
    for deme in demography.demes.values():
        for ancestor in deme.ancestors:
            events[ancestor].append(_Event(deme.start_time, "copies"))
        events[deme.name] += [_Event(epoch.end_time, "rate") for epoch in deme.epochs[:-1]]
    for sample in samples:
        events[sample.deme].append(_Event(sample.when(demography), "copies"))
    for migration in demography.migrations:
        for name in (migration.source, migration.dest):
            times = migration.start_time, migration.end_time
            events[name] += [_Event(time, "rate") for time in times if time]
    return {name: list(dict.fromkeys(found)) for name, found in events.items()}
