"""A demes graph as msprime's events, in the order in which the engine meets them.

msprime's own `from_demes` orders tied events differently, and has no linear change of size.
"""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any

import demes
import numpy as np

from driftfit.extras import require
from driftfit.model.epoch import Epoch

_STEP = 0.1  # in log size, of the pieces of a linear epoch; the size is then right to 0.1%


def msprime_demography(graph: demes.Graph, sample_times: Collection[float]) -> Any:
    """Going into the past, ties are samples, then pulses from the last, then foundings.

    `sample_times` are in generations. See also `list_marks` in cpp/src/model/timeline.cpp.
    """
    graph = graph.in_generations()
    demography = require("msprime", "simulate").Demography()

    def draw(time: float, dest: str, sources: list[str], shares: list[float], rest: float) -> None:
        """`rest` is the share that stays. msprime would move lineages before it takes a sample."""
        time = math.nextafter(time, math.inf) if time in sample_times else time
        for k, source in enumerate(sources):
            if shares[k]:
                share = shares[k] / (sum(shares[k:]) + rest)
                demography.add_mass_migration(time, source=dest, dest=source, proportion=share)

    for deme in graph.demes:
        population = demography.add_population(
            name=deme.name, description=deme.description, initial_size=deme.epochs[-1].end_size
        )
        for time, size, rate in _growth(deme):
            if time == 0:
                population.initial_size, population.growth_rate = size, rate
            else:
                demography.add_population_parameters_change(
                    time, initial_size=size, growth_rate=rate, population=deme.name
                )
    for pulse in reversed(graph.pulses):
        rest = max(1 - sum(pulse.proportions), 0)
        draw(pulse.time, pulse.dest, pulse.sources, pulse.proportions, rest)
    for deme in graph.demes:  # an ancestor is always founded earlier, so any order will do
        draw(deme.start_time, deme.name, deme.ancestors, deme.proportions, 0)
    changes = [(m.start_time, 0.0, m) for m in graph.migrations if m.start_time < math.inf]
    for time, rate, m in changes + [(m.end_time, m.rate, m) for m in graph.migrations]:
        if time == 0:
            demography.set_migration_rate(source=m.dest, dest=m.source, rate=rate)
        else:
            demography.add_migration_rate_change(time, rate=rate, source=m.dest, dest=m.source)
    demography.sort_events()  # stable
    return demography


def _growth(deme: demes.Deme) -> Iterator[tuple[float, float, float]]:
    """Each time from which, going into the past, the deme has a new size and rate of growth."""
    for written in deme.epochs:
        numbers = written.start_time, written.end_time, written.start_size, written.end_size
        epoch = Epoch(*numbers, written.size_function == "linear")
        for piece in _exponential_pieces(epoch):
            rate = math.log(piece.end_size / piece.start_size) / (piece.start_time - piece.end_time)
            yield piece.end_time, piece.end_size, rate


def _exponential_pieces(epoch: Epoch[float]) -> Iterator[Epoch[float]]:
    """Each piece of a linear epoch has exactly the drift of the stretch that it stands for."""
    start, end, first, last, linear = epoch
    if not linear or math.isclose(first, last):
        yield epoch
        return
    sizes = np.geomspace(first, last, math.ceil(abs(math.log(last / first)) / _STEP) + 1)
    times = [start, *(end + (start - end) * (sizes[1:-1] - last) / (first - last)).tolist(), end]
    for (older, a), (younger, b) in itertools.pairwise(zip(times, sizes.tolist(), strict=True)):
        if older > younger:
            piece = Epoch(older, younger, a, b)
            scale = piece.drift(older, younger) / piece._replace(linear=True).drift(older, younger)
            yield Epoch(older, younger, a * scale, b * scale)
