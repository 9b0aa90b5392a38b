"""A demes model in which every number is an affine function of the parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from driftfit.model.document import Document, Place, directions, with_numbers
from driftfit.model.epoch import Epoch


@dataclass(frozen=True)
class Quantity:
    """constant + the sum of weight * parameters[index], in the model's own units."""

    constant: float = 0.0
    terms: tuple[tuple[int, float], ...] = ()

    @staticmethod
    def of(number: "float | Quantity") -> "Quantity":
        return number if isinstance(number, Quantity) else Quantity(float(number))

    @staticmethod
    def parameter(index: int) -> "Quantity":
        return Quantity(0.0, ((index, 1.0),))

    def __call__(self, values: Any) -> float:
        return float(self.constant + sum(weight * values[index] for index, weight in self.terms))

    def __sub__(self, other: "Quantity") -> "Quantity":
        weights = dict(self.terms)
        for index, weight in other.terms:
            weights[index] = weights.get(index, 0.0) - weight
        terms = tuple(sorted(term for term in weights.items() if term[1]))
        return Quantity(self.constant - other.constant, terms)


def remainder(shares: Sequence[Quantity]) -> Quantity:
    rest = Quantity(1.0)
    for share in shares:
        rest -= share
    return rest


class Deme(NamedTuple):
    name: str
    epochs: tuple[Epoch[Quantity], ...]
    ancestors: tuple[str, ...]
    proportions: tuple[Quantity, ...]
    inbreeding: tuple[float, ...]  # F in each epoch: r / (2 - r) for selfing at the rate r

    @property
    def start_time(self) -> Quantity:
        return self.epochs[0].start_time

    @property
    def end_time(self) -> Quantity:
        return self.epochs[-1].end_time


class Pulse(NamedTuple):
    sources: tuple[str, ...]
    dest: str
    time: Quantity
    proportions: tuple[Quantity, ...]


class Migration(NamedTuple):
    """One direction. A time of None is the limit of the period in which both demes exist."""

    source: str
    dest: str
    rate: Quantity
    start_time: Quantity | None
    end_time: Quantity | None


class Flow(NamedTuple):
    """Any way in which ancestry enters `dest`, from `start_time` to `end_time`."""

    kind: Literal["migration", "pulse", "founding"]
    sources: tuple[str, ...]
    dest: str
    shares: tuple[Quantity, ...]  # in each generation, for a migration
    start_time: Quantity
    end_time: Quantity


class Demography:
    """Applies demes' rules of inheritance to a document whose `free` places hold parameters."""

    def __init__(self, document: Document, free: Mapping[Place, Quantity]) -> None:
        document = with_numbers(document, free)
        self.generation_time = float(document.get("generation_time") or 1)
        self.demes: dict[str, Deme] = {}
        for entry in document["demes"]:
            self.demes[entry["name"]] = self._deme(entry)
        self.pulses = [
            Pulse(
                tuple(entry["sources"]),
                entry["dest"],
                Quantity.of(entry["time"]),
                tuple(map(Quantity.of, entry["proportions"])),
            )
            for entry in document["pulses"]
        ]
        self.migrations = [
            Migration(
                source,
                dest,
                Quantity.of(entry["rate"]),
                Quantity.of(entry["start_time"]) if "start_time" in entry else None,
                Quantity.of(entry["end_time"]) if "end_time" in entry else None,
            )
            for entry in document["migrations"]
            for source, dest in directions(entry)
        ]

    @property
    def root_size(self) -> Quantity:
        return next(iter(self.demes.values())).epochs[0].start_size

    def window(self, migration: Migration, values: Any) -> tuple[Quantity, Quantity]:
        """The times at which a migration starts and ends, with the parameters at `values`."""
        pair = self.demes[migration.source], self.demes[migration.dest]
        start = min((deme.start_time for deme in pair), key=lambda time: time(values))
        end = max((deme.end_time for deme in pair), key=lambda time: time(values))
        return migration.start_time or start, migration.end_time or end

    def flows(self, values: Any) -> Iterator[Flow]:
        for m in self.migrations:
            yield Flow("migration", (m.source,), m.dest, (m.rate,), *self.window(m, values))
        for p in self.pulses:
            yield Flow("pulse", p.sources, p.dest, p.proportions, p.time, p.time)
        for d in self.demes.values():
            yield Flow("founding", d.ancestors, d.name, d.proportions, d.start_time, d.start_time)

    def _deme(self, entry: Document) -> Deme:
        ancestors = tuple(entry.get("ancestors", ()))
        inherited = self.demes[ancestors[0]].end_time if ancestors else math.inf
        time = Quantity.of(entry.get("start_time", inherited))
        epochs: list[Epoch[Quantity]] = []
        for epoch in entry["epochs"]:
            previous = epochs[-1].end_size if epochs else epoch.get("end_size")
            start_size = Quantity.of(epoch.get("start_size", previous))
            end_size = Quantity.of(epoch.get("end_size", start_size))
            if math.isinf(time.constant):  # the root's first epoch has one size, however written
                start_size = end_size = end_size if end_size.terms else start_size
            end_time = Quantity.of(epoch["end_time"])
            linear = epoch.get("size_function") == "linear"
            epochs.append(Epoch(time, end_time, start_size, end_size, linear))
            time = end_time
        shares = [Quantity.of(share) for share in entry.get("proportions", [])[:-1]]
        proportions = (*shares, remainder(shares)) if ancestors else ()
        selfing = [epoch.get("selfing_rate", 0) for epoch in entry["epochs"]]
        inbreeding = tuple(rate / (2 - rate) for rate in selfing)
        return Deme(entry["name"], tuple(epochs), ancestors, proportions, inbreeding)

    def number(self, place: Place) -> Quantity:
        """What stands at a deme's place, whether it was written there or inherited."""
        deme = list(self.demes.values())[int(place[1])]
        if place[2] == "start_time":
            return deme.start_time
        if place[2] == "proportions":
            return deme.proportions[int(place[3])]
        found: Quantity = getattr(deme.epochs[int(place[3])], str(place[4]))
        return found
