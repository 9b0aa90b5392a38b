"""Population size through time, from a deme and its ancestors."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from driftfit.errors import InputError, LimitError, ModelError
from driftfit.model.epoch import Epoch
from driftfit.selection.data.series import Design
from driftfit.wording import listed, suggestion

if TYPE_CHECKING:
    from driftfit.model.document import GraphLike


MOST_DRIFT = 2000  # in 2 N generations; the work grows with it
_INFLOWS = {
    "migration": "gets migrants from",
    "pulse": "gets a pulse from",
    "founding": "is founded by admixture of",
}


class Inflow(NamedTuple):
    start_time: float
    end_time: float
    description: str


@dataclass(frozen=True)
class SizeHistory:
    """Adjoining epochs, oldest first. Pass one as `Ne`."""

    epochs: tuple[Epoch[float], ...]  # in generations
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
        """Refuse a period that is too long, or in which the population has ended or is open."""
        if (drift := self.drift(older, younger)) > MOST_DRIFT:
            raise LimitError(
                f"from {older:g} to {younger:g} generations ago is {drift:,.0f} times 2 Ne "
                f"generations, and the limit is {MOST_DRIFT:,}; drift fixes or loses an allele "
                "within a few. Check the times, their unit, and Ne"
            )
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
    from driftfit.model.demography import Demography, Quantity
    from driftfit.model.document import parse_document

    document, resolved = parse_document(graph)
    model = Demography(document, {})
    names = list(model.demes)
    if deme is None and len(names) > 1:
        raise InputError(f"the model has the demes {listed(names)}; name the one that was sampled")
    if deme is not None and deme not in names:
        raise InputError(f"no deme is named {deme!r}{suggestion(deme, names)}: {listed(names)}")

    def ago(time: Quantity) -> float:
        return time.constant / model.generation_time

    epochs: list[Epoch[float]] = []
    inflows: list[Inflow] = []
    current = model.demes[deme or names[0]]
    until = ago(current.end_time)
    while True:
        name = current.name
        for each, written in zip(current.epochs[::-1], resolved[name].epochs[::-1], strict=True):
            if ago(each.start_time) <= until:
                continue
            if written.selfing_rate or written.cloning_rate:
                raise ModelError(f"deme {name} has selfing or cloning, which driftfit cannot model")
            sizes = each.start_size.constant, each.end_size.constant
            epoch = Epoch(ago(each.start_time), ago(each.end_time), *sizes, each.linear)
            end = max(until, epoch.end_time)
            epochs.append(epoch._replace(end_time=end, end_size=epoch.size(end)))
        for kind, sources, dest, shares, start, stop in model.flows(()):
            mixes = len(sources) > 1 if kind == "founding" else shares[0].constant > 0
            if dest == name and ago(start) > until and mixes:
                description = f"{name} {_INFLOWS[kind]} {' and '.join(sources)}"
                inflows.append(Inflow(ago(start), max(ago(stop), until), description))
        if not current.ancestors:
            break
        parts = [round(share.constant, 12) for share in current.proportions]  # ties are ties
        until = ago(current.start_time)
        current = model.demes[max(zip(parts, current.ancestors, strict=True))[1]]

    years = model.generation_time if document["time_units"] == "years" else None
    return SizeHistory(tuple(reversed(epochs)), () if ignore_migration else tuple(inflows), years)
