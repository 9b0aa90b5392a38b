"""What a model's numbers must obey for its graph to be valid and to tell the same story."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from driftfit.model.demography import Affine, History, Migration, remainder
from driftfit.model.samples import Sample


class Order(NamedTuple):
    larger: Affine
    smaller: Affine


class Rules(NamedTuple):
    orders: list[Order]  # pairs of times that must keep their order
    kinks: list[Order]  # pairs of times that may cross, where the likelihood has a kink
    remainders: list[Affine]  # proportions that must not become negative


class _Event(NamedTuple):
    """Something that changes a deme's alleles, copies them, or changes a rate."""

    time: Affine
    action: Literal["changes", "copies", "rate"]


def rules_of(history: History, samples: Sequence[Sample], values: Sequence[float]) -> Rules:
    """Events that do not commute keep the order that they have at `values`.

    Those are a pulse into a deme and any other pulse, branch or sample of that deme. Were they to
    swap, the likelihood would jump, and the model would no longer be the user's.
    """
    orders = [*_lifetimes(history, samples), *_windows(history, values)]
    kinks = []
    for events in _events_by_deme(history, samples).values():
        events.sort(key=lambda event: -event.time(values))  # stable, so ties keep demes' order
        for older, younger in itertools.combinations(events, 2):
            actions = {older.action, younger.action}
            if "changes" in actions and "rate" not in actions:
                orders.append(Order(older.time, younger.time))
            elif actions != {"rate"}:
                kinks.append(Order(older.time, younger.time))
    shares = [deme.proportions[:-1] for deme in history.demes.values()]
    shares += [pulse.proportions for pulse in history.pulses]
    remainders = [remainder(group) for group in shares if len(group) > 1]
    return Rules(_movable(orders), _movable(kinks), [rest for rest in remainders if rest.terms])


def _movable(orders: list[Order]) -> list[Order]:
    return [
        order
        for order in dict.fromkeys(orders)
        if order.larger.terms != order.smaller.terms
        and all(time.terms or 0 < time.constant < math.inf for time in order)
    ]


def _lifetimes(history: History, samples: Sequence[Sample]) -> Iterator[Order]:
    for deme in history.demes.values():
        yield from (Order(epoch.start_time, epoch.end_time) for epoch in deme.epochs)
    for name, events in _events_by_deme(history, samples).items():
        for event in events:
            yield Order(history.demes[name].start_time, event.time)
            yield Order(event.time, history.demes[name].end_time)


def _windows(history: History, values: Sequence[float]) -> Iterator[Order]:
    by_pair: dict[tuple[str, str], list[Migration]] = defaultdict(list)
    for migration in history.migrations:
        pair = history.demes[migration.source], history.demes[migration.dest]
        starts = [migration.start_time] if migration.start_time else [d.start_time for d in pair]
        ends = [migration.end_time] if migration.end_time else [d.end_time for d in pair]
        yield from itertools.starmap(Order, itertools.product(starts, ends))
        by_pair[migration.source, migration.dest].append(migration)
    for migrations in by_pair.values():
        windows = sorted(
            (history.window(migration, values) for migration in migrations),
            key=lambda window: -window[0](values),
        )
        yield from (Order(older[1], younger[0]) for older, younger in itertools.pairwise(windows))


def _events_by_deme(history: History, samples: Sequence[Sample]) -> dict[str, list[_Event]]:
    events: dict[str, list[_Event]] = defaultdict(list)
    for pulse in history.pulses:
        events[pulse.dest].append(_Event(pulse.time, "changes"))
        for source in pulse.sources:
            events[source].append(_Event(pulse.time, "copies"))
    for deme in history.demes.values():
        for ancestor in deme.ancestors:
            events[ancestor].append(_Event(deme.start_time, "copies"))
        events[deme.name] += [_Event(epoch.end_time, "rate") for epoch in deme.epochs[:-1]]
    for sample in samples:
        events[sample.deme].append(_Event(sample.when(history), "copies"))
    for migration in history.migrations:
        for name in (migration.source, migration.dest):
            times = migration.start_time, migration.end_time
            events[name] += [_Event(time, "rate") for time in times if time]
    return {name: list(dict.fromkeys(found)) for name, found in events.items()}
