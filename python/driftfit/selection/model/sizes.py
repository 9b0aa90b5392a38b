"""Population size through time, from a deme and its ancestors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from driftfit.data.text import listed, suggestion
from driftfit.errors import InputError, ModelError
from driftfit.selection.data.series import Design

if TYPE_CHECKING:
    from driftfit.model.document import GraphLike


class Epoch(NamedTuple):
    """Times are generations ago, so start_time > end_time."""

    start_time: float
    end_time: float
    start_size: float
    end_size: float
    linear: bool = False  # else exponential

    def size(self, time: float) -> float:
        if self.start_size == self.end_size:
            return self.end_size
        back = (time - self.end_time) / (self.start_time - self.end_time)
        if self.linear:
            return self.end_size + back * (self.start_size - self.end_size)
        return float(self.end_size * (self.start_size / self.end_size) ** back)

    def drift(self, older: float, younger: float) -> float:
        """The integral of 1 / (2 N) over the part of the epoch between these times."""
        older, younger = min(older, self.start_time), max(younger, self.end_time)
        if older <= younger:
            return 0.0
        first, last = self.size(older), self.size(younger)
        change = math.log(first / last)
        mean = last * (math.expm1(change) / change if change else 1)  # the logarithmic mean
        return (older - younger) / 2 * (1 / mean if self.linear else mean / first / last)


class Inflow(NamedTuple):
    start_time: float
    end_time: float
    description: str


@dataclass(frozen=True)
class SizeHistory:
    """Adjoining epochs, oldest first. Pass one as `Ne`."""

    epochs: tuple[Epoch, ...]
    inflows: tuple[Inflow, ...] = ()  # of migrants, which the model leaves out
    generation_time: float | None = None  # in years, if the demes model is

    @classmethod
    def of(cls, Ne: "float | SizeHistory") -> "SizeHistory":
        if isinstance(Ne, SizeHistory):
            return Ne
        if isinstance(Ne, str) or not 1 <= Ne < math.inf:
            raise ModelError(f"Ne is {Ne!r}, but must be a size history or a number of at least 1")
        return cls((Epoch(math.inf, -math.inf, float(Ne), float(Ne)),))

    def size(self, time: float) -> float:
        """The size just after `time`."""
        return next((e for e in self.epochs if e.end_time < time), self.epochs[-1]).size(time)

    def drift(self, older: float, younger: float) -> float:
        """The time between, in units of 2 N generations."""
        return sum(epoch.drift(older, younger) for epoch in self.epochs)

    def aligned_with(self, design: Design) -> "SizeHistory":
        """Times that run forward have no date, so their last sample is put at the deme's end."""
        shift = self.epochs[-1].end_time
        if not design.runs_forward or not math.isfinite(shift):
            return self
        epochs = (Epoch(e[0] - shift, e[1] - shift, *e[2:]) for e in self.epochs)
        inflows = (Inflow(i[0] - shift, i[1] - shift, i[2]) for i in self.inflows)
        return replace(self, epochs=tuple(epochs), inflows=tuple(inflows))

    def check(self, older: float, younger: float) -> None:
        """Refuse a period in which the population has ended, or is not closed."""
        if younger < self.epochs[-1].end_time:
            raise ModelError(
                f"a sample is {younger:g} generations old, "
                f"but the deme ended {self.epochs[-1].end_time:g} generations ago"
            )
        found = [i.description for i in self.inflows if i[1] < older and i[0] > younger]
        if found:
            raise ModelError(
                f"between {older:g} and {younger:g} generations ago, {listed(found, 3)}. The model "
                "has no migration, and could mistake it for selection; to go on all the same, "
                "pass --ignore-migration, or ignore_migration=True to deme_history"
            )


def deme_history(
    graph: "GraphLike", deme: str | None = None, *, ignore_migration: bool = False
) -> SizeHistory:
    """The sizes of a deme and, before it, of its ancestors. `graph` is a demes.Graph or a path.

    Using it for a period in which that line receives migrants is an error, unless
    `ignore_migration`. An admixed deme is then followed into its largest ancestor.
    """
    import demes

    from driftfit.model.document import read_yaml, resolve_graph

    if isinstance(graph, demes.Graph):
        written = graph
    elif isinstance(graph, Mapping):
        written = resolve_graph(dict(graph), "the model")
    else:
        written = resolve_graph(read_yaml(graph), str(graph))
    model = written.in_generations()
    names = [each.name for each in model.demes]
    if deme is None and len(names) > 1:
        raise InputError(f"the model has the demes {listed(names)}; name the one that was sampled")
    if deme is not None and deme not in names:
        raise InputError(f"no deme is named {deme!r}{suggestion(deme, names)}: {listed(names)}")

    epochs: list[Epoch] = []
    inflows: list[Inflow] = []
    current = model[deme or names[0]]
    until = current.end_time
    while True:
        name = current.name
        for each in reversed(current.epochs):
            linear = each.size_function == "linear"
            epoch = Epoch(each.start_time, each.end_time, each.start_size, each.end_size, linear)
            if epoch.start_time > until:
                if each.selfing_rate or each.cloning_rate:
                    raise ModelError(
                        f"deme {name} has selfing or cloning, which driftfit cannot model"
                    )
                end = max(until, epoch.end_time)
                epochs.append(epoch._replace(end_time=end, end_size=epoch.size(end)))
        inflows += [
            Inflow(m.start_time, max(m.end_time, until), f"{name} gets migrants from {m.source}")
            for m in model.migrations
            if m.dest == name and m.rate > 0 and m.start_time > until
        ]
        inflows += [
            Inflow(p.time, p.time, f"{name} gets a pulse from {' and '.join(p.sources)}")
            for p in model.pulses
            if p.dest == name and p.time > until
        ]
        if not current.ancestors:
            break
        until = current.start_time
        if len(current.ancestors) > 1:
            sources = " and ".join(current.ancestors)
            inflows.append(Inflow(until, until, f"{name} is founded by admixture of {sources}"))
        current = model[max(zip(current.proportions, current.ancestors, strict=True))[1]]

    years = written.generation_time if written.time_units == "years" else None
    return SizeHistory(tuple(reversed(epochs)), () if ignore_migration else tuple(inflows), years)
