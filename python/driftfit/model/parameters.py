"""Free parameters, and the choice of them when the user makes none."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from driftfit.model.document import Document, Place

Kind = Literal["size", "time", "rate", "proportion"]


@dataclass(frozen=True)
class Parameter:
    """One number, in the model's own units, that stands at each of `places`."""

    name: str
    kind: Kind
    initial: float
    places: tuple[Place, ...] = ()
    lower: float = 0.0
    upper: float = math.inf

    def __post_init__(self) -> None:
        if self.reaches_zero:
            object.__setattr__(self, "upper", min(self.upper, 1.0))

    @property
    def reaches_zero(self) -> bool:
        return self.kind in ("rate", "proportion")


def kind_of(place: Place) -> Kind:
    if "proportions" in place:
        return "proportion"
    key = str(place[-1])
    return "rate" if key == "rate" else "size" if key.endswith("size") else "time"


def unit_of(kind: Kind, time_units: str) -> str:
    units = {"size": "diploids", "rate": "per generation", "proportion": "fraction"}
    return units.get(kind, f"{time_units} ago")


def every_parameter(document: Document) -> list[Parameter]:
    """A parameter for each written number. Equal times are one parameter."""
    found = [*_sizes(document), *_times(document), *_flows(document)]
    totals = Counter(parameter.name for parameter in found)
    taken = {name for name, total in totals.items() if total == 1}
    named = []
    for parameter in found:
        if totals[parameter.name] > 1:
            numbered = (f"{parameter.name}_{k}" for k in range(len(found) + 1))
            parameter = replace(parameter, name=next(n for n in numbered if n not in taken))
            taken.add(parameter.name)
        named.append(parameter)
    return named


def _sizes(document: Document) -> Iterator[Parameter]:
    for i, deme in enumerate(document["demes"]):
        for j, epoch in enumerate(deme["epochs"]):
            name = f"N_{deme['name']}" + (f"_{j}" if len(deme["epochs"]) > 1 else "")
            places: dict[str, Place] = {
                side: ("demes", i, "epochs", j, f"{side}_size")
                for side in ("start", "end")
                if f"{side}_size" in epoch
            }
            sizes = [float(epoch[f"{side}_size"]) for side in places]
            changes = (len(places) == 2 or (j > 0 and "end" in places)) and (i, j) != (0, 0)
            if len(places) == 2 and sizes[0] == sizes[1] and "size_function" not in epoch:
                changes = False  # demes reads this as a constant epoch
            if changes:
                for (side, place), size in zip(places.items(), sizes, strict=True):
                    yield Parameter(f"{name}_{side}", "size", size, (place,))
            elif places:
                yield Parameter(name, "size", sizes[0], tuple(places.values()))


def _times(document: Document) -> Iterator[Parameter]:
    """Each time at which something happens, named after the first such thing."""
    events: dict[float, str] = {}
    places: dict[float, list[Place]] = {}
    end_times = {deme["name"]: deme["epochs"][-1]["end_time"] for deme in document["demes"]}

    def written(time: float, place: Place, name: str | None = None) -> None:
        places.setdefault(time, []).append(place)
        if name:
            events.setdefault(time, name)

    for i, deme in enumerate(document["demes"]):
        if "start_time" in deme:
            written(deme["start_time"], ("demes", i, "start_time"), f"T_{deme['name']}")
        elif deme.get("ancestors"):
            ancestor = deme["ancestors"][0]
            events.setdefault(end_times[ancestor], f"T_{ancestor}_split")
    for i, pulse in enumerate(document["pulses"]):
        written(pulse["time"], ("pulses", i, "time"), f"T_{pulse['sources'][0]}_to_{pulse['dest']}")
    for i, deme in enumerate(document["demes"]):
        for j, epoch in enumerate(deme["epochs"]):
            name = f"T_{deme['name']}_{j + 1}" if j + 1 < len(deme["epochs"]) else None
            written(epoch["end_time"], ("demes", i, "epochs", j, "end_time"), name)
    for i, migration in enumerate(document["migrations"]):
        for side in ("start", "end"):
            if (key := f"{side}_time") in migration:
                written(migration[key], ("migrations", i, key), f"T_{_rate_name(migration)}_{side}")
    for time in sorted(events, reverse=True):
        if 0 < time < math.inf:
            yield Parameter(events[time], "time", float(time), tuple(places[time]))


def _flows(document: Document) -> Iterator[Parameter]:
    for i, deme in enumerate(document["demes"]):
        for k, share in enumerate(deme.get("proportions", [])[:-1]):
            name = f"p_{deme['ancestors'][k]}_to_{deme['name']}"
            yield Parameter(name, "proportion", float(share), (("demes", i, "proportions", k),))
    for i, pulse in enumerate(document["pulses"]):
        for k, share in enumerate(pulse["proportions"]):
            name = f"p_{pulse['sources'][k]}_to_{pulse['dest']}"
            yield Parameter(name, "proportion", float(share), (("pulses", i, "proportions", k),))
    for i, migration in enumerate(document["migrations"]):
        place = ("migrations", i, "rate")
        yield Parameter(_rate_name(migration), "rate", float(migration["rate"]), (place,))


def _rate_name(migration: Document) -> str:
    if "demes" in migration:
        return "m_" + "_".join(migration["demes"])
    return f"m_{migration['source']}_to_{migration['dest']}"
