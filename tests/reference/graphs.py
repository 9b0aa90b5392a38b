"""Seeded random demes graphs, small enough for the oracle and as awkward as the format allows.

Event times come from a short list, so that they often tie.
"""

import math
import random
import warnings
from itertools import accumulate, permutations

import demes

from .coalescent import Sample


def random_graph(seed, *, migration=False, linear=True, max_demes=5, chromosomes=7):
    """A graph and a list of `Sample`. msprime cannot simulate it unless `linear` is off."""
    rng = random.Random(seed)
    generation_time = rng.choice([1, 1, 25])
    times = [0, *sorted(generation_time * time for time in rng.sample(range(40, 6000, 20), 7))]
    builder = demes.Builder(
        time_units="generations" if generation_time == 1 else "years",
        generation_time=generation_time,
    )
    lives = {}  # deme -> (start, end)
    for name in "ABCDEFGHIJ"[: rng.randint(2, max_demes)]:
        _add_deme(builder, rng, name, lives, times, linear)
    for _ in range(rng.choice([0, 1, 1, 2])):
        _add_pulses(builder, rng, lives, times)
    if migration:
        _add_migrations(builder, rng, lives, times)
    with warnings.catch_warnings(action="ignore"):  # about chained pulses
        graph = builder.resolve()
    if migration and not graph.migrations:
        options = {"linear": linear, "max_demes": max_demes, "chromosomes": chromosomes}
        return random_graph(rng.getrandbits(64), migration=True, **options)
    return graph, _samples(rng, lives, times, chromosomes)


def isolation_graph(time, *, sizes=(10_000, 3_000), epoch=None, rates=()):
    """Demes A, B, ... that split from ANC at `time`.

    `epoch` replaces A's sizes. Each of `rates` leads from a deme to the next, in a ring.
    """
    builder = demes.Builder()
    builder.add_deme("ANC", epochs=[{"start_size": 10_000, "end_time": time}])
    names = "ABCDEFGHIJKLMNOP"[: len(sizes)]
    for name, size in zip(names, sizes, strict=True):
        own = epoch if epoch and name == "A" else {"start_size": size}
        builder.add_deme(name, ancestors=["ANC"], epochs=[dict(own)])
    for source, dest, rate in zip(names, names[1:] + "A", rates, strict=False):
        builder.add_migration(source=source, dest=dest, rate=rate)
    return builder.resolve()


def _shares(rng, count):
    """Proportions that sum to exactly 1."""
    cuts = [0, *sorted(rng.sample(range(1, 64), count - 1)), 64]
    return [(cuts[i + 1] - cuts[i]) / 64 for i in range(count)]


def _add_deme(builder, rng, name, lives, times, linear):
    def parents_at(time):
        return [deme for deme, (start, end) in lives.items() if start > time >= end]

    origin, start = {}, math.inf
    if lives:
        start = rng.choice([time for time in times[1:] if parents_at(time)])
        parents = parents_at(start)
        parents = rng.sample(parents, min(len(parents), rng.choice([1, 1, 2, 3])))
        origin = {"ancestors": parents, "proportions": _shares(rng, len(parents))}
    later = [time for time in times if time < start]
    end = rng.choice(later) if rng.random() < 0.35 else 0
    changes = [time for time in later if time > end and rng.random() < 0.2]

    epochs = []
    for end_time in [*reversed(changes), end]:
        first, last = (round(10 ** rng.uniform(2.7, 4.3)) for _ in range(2))
        epoch = {"end_time": end_time, "start_size": first}
        if (epochs or origin) and rng.random() < 0.5:
            function = rng.choice(["exponential", "linear"]) if linear else "exponential"
            epoch |= {"end_size": last, "size_function": function}
        epochs.append(epoch)
    builder.add_deme(name, start_time=start, epochs=epochs, **origin)
    lives[name] = (start, end)


def _add_pulses(builder, rng, lives, times):
    """One to three pulses at one time. A later one often draws on the last one's destination."""
    time = rng.choice(times[1:])
    givers = [deme for deme, (start, end) in lives.items() if start > time >= end]
    takers = [deme for deme, (start, end) in lives.items() if start >= time > end]
    for _ in range(rng.choice([1, 1, 2, 3]) if takers else 0):
        dest = rng.choice(takers)
        sources = [deme for deme in givers if deme != dest]
        if sources:
            sources = rng.sample(sources, min(len(sources), rng.choice([1, 1, 2])))
            partial, whole = _shares(rng, len(sources) + 1)[1:], _shares(rng, len(sources))
            shares = rng.choice([partial, partial, partial, whole])
            builder.add_pulse(sources=sources, dest=dest, time=time, proportions=shares)


def _add_migrations(builder, rng, lives, times):
    for source, dest in permutations(lives, 2):
        start, end = min(lives[source][0], lives[dest][0]), max(lives[source][1], lives[dest][1])
        if start <= end or rng.random() < 0.45:
            continue
        rate = 0 if rng.random() < 0.08 else 10 ** rng.uniform(-5.5, -3)
        if rng.random() < 0.5:
            end, start = sorted(rng.sample([time for time in times if end <= time <= start], 2))
        builder.add_migration(source=source, dest=dest, rate=rate, start_time=start, end_time=end)


def _samples(rng, lives, times, chromosomes):
    places = []
    for _ in range(rng.choice([1, 2, 3, 3, 4])):
        deme = rng.choice(list(lives))
        start, end = lives[deme]
        tied = [time for time in times if end < time < start]
        time = rng.choice([None, None, None, end + 7, *rng.sample(tied, min(len(tied), 1))])
        if (deme, time) not in places:
            places.append((deme, time))
    sizes = [1] * len(places)
    for _ in range(chromosomes - len(places)):
        sizes[rng.randrange(len(places))] += 1
    return [Sample(deme, size, time) for (deme, time), size in zip(places, sizes, strict=True)]


def extreme_graph(seed, **options):
    """A `random_graph` with sizes from 1 to 1e9, and from 1e-6 to 1e6 generations between times."""
    graph, samples = random_graph(seed, **options)
    rng, data = random.Random(seed), graph.asdict()
    events = [*data["demes"], *data["pulses"], *data["migrations"]]
    events += [epoch for deme in data["demes"] for epoch in deme["epochs"]]
    keys = ("start_time", "end_time", "time")
    times = {event[key] for event in events for key in keys if key in event}
    times = sorted((times | {sample.time for sample in samples}) - {0, None, math.inf})
    gaps = (10 ** rng.uniform(-6, 6) for _ in times)
    moved = dict(zip(times, accumulate(gaps), strict=True)) | {0: 0, None: None, math.inf: math.inf}
    for event in events:
        event |= {key: moved[event[key]] for key in keys if key in event}
        if "rate" in event:
            event["rate"] = 10 ** rng.uniform(-10, -1)
        if "start_size" in event:
            event["start_size"] = event["end_size"] = 10 ** rng.uniform(0, 9)
            if event["size_function"] != "constant":
                event["end_size"] = 10 ** rng.uniform(0, 9)
    data |= {"time_units": "generations", "generation_time": 1}
    with warnings.catch_warnings(action="ignore"):  # about chained pulses
        graph = demes.Graph.fromdict(data)
    return graph, [sample._replace(time=moved[sample.time]) for sample in samples]
