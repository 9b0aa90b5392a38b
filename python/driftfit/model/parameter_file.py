"""Parameter files: the inference options of moments, read strictly, and written."""

import math
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from driftfit.errors import InputError
from driftfit.model.demography import Demography
from driftfit.model.document import Document, Place
from driftfit.model.parameters import Parameter, kind_of
from driftfit.wording import not_among

_PARAMETER_KEYS = ("name", "description", "values", "lower_bound", "upper_bound")


def file_content(
    parameters: Sequence[Parameter], constraints: Sequence[tuple[str, str]], document: Document
) -> Document:
    """What `ParameterFile` would read these from."""

    def nested(place: Place) -> Any:
        keys: list[Any] = list(place)
        if keys[0] == "demes":
            keys[1] = document["demes"][keys[1]]["name"]
        node = keys.pop()
        for key in reversed(keys):
            node = {key: node}
        return node

    entries = []
    for p in parameters:
        entry: Document = {"name": p.name, "values": [nested(place) for place in p.places]}
        if p.lower > 0:
            entry["lower_bound"] = p.lower
        if p.upper < (1 if p.reaches_zero else math.inf):
            entry["upper_bound"] = p.upper
        entries.append(entry)
    relations = [{"params": list(pair), "constraint": "greater_than"} for pair in constraints]
    return {"parameters": entries, "constraints": relations}


class ParameterFile:
    """Turns the content of a parameter file into parameters and (larger, smaller) name pairs."""

    def __init__(self, options: Mapping[str, Any], document: Document, label: str) -> None:
        self._document = document
        self._demography = Demography(document, {})
        self._where = label
        self._mapping(options, ("parameters", "constraints", "description", "uL"), ("parameters",))
        if "uL" in options:
            warnings.warn(
                f"{label}: uL is not read from this file, as in moments; to set it, give a "
                "mutation rate and a sequence length",
                stacklevel=3,
            )
        self.parameters: list[Parameter] = []
        for position, entry in enumerate(self._list(options["parameters"], "parameters")):
            name = entry.get("name") if isinstance(entry, Mapping) else None
            self._where = f"{label}: parameter {position if name is None else name}"
            self.parameters.append(self._parameter(entry))
        self.constraints: list[tuple[str, str]] = []
        for position, entry in enumerate(self._list(options.get("constraints"), "constraints")):
            self._where = f"{label}: constraint {position}"
            self.constraints.append(self._constraint(entry))

    def _parameter(self, entry: Any) -> Parameter:
        self._mapping(entry, _PARAMETER_KEYS, ("name", "values"))
        name = str(entry["name"])
        items = self._list(entry["values"], "values")
        places = tuple(dict.fromkeys(place for item in items for place in self._places(item)))
        if not places:
            raise self._error("'values' names no place in the model")
        for other in self.parameters:
            if other.name == name:
                raise self._error("the name is used twice")
            if set(other.places) & set(places):
                raise self._error(f"it sets a value that belongs to {other.name} already")
        kinds = sorted({kind_of(place) for place in places})
        if len(kinds) > 1:
            raise self._error(f"it is both a {kinds[0]} and a {kinds[1]}")
        starts = [self._start(place) for place in places]
        if not math.isclose(min(starts), max(starts), rel_tol=1e-9):
            raise self._error(f"its values differ in the model: {min(starts)} and {max(starts)}")
        lower = max(self._bound(entry, "lower_bound", 0.0), 0.0)
        upper = self._bound(entry, "upper_bound", math.inf)
        parameter = Parameter(name, kinds[0], starts[0], places, lower, upper)
        if math.isinf(starts[0]) or (starts[0] == 0 and not parameter.reaches_zero):
            raise self._error(f"a {kinds[0]} of {starts[0]:g} cannot be fitted")
        if not lower <= starts[0] <= upper:
            raise self._error(
                f"the model's value {starts[0]:g} is outside the bounds {lower:g} to {upper:g}"
            )
        return parameter

    def _constraint(self, entry: Any) -> tuple[str, str]:
        self._mapping(entry, ("params", "constraint", "description"), ("params", "constraint"))
        names = [str(name) for name in self._list(entry["params"], "params")]
        if len(names) != 2 or names[0] == names[1]:
            raise self._error("'params' must name two parameters")
        known = {parameter.name: parameter for parameter in self.parameters}
        first, second = (known[self._choice(name, known, "parameter")] for name in names)
        relation = self._choice(entry["constraint"], ("greater_than", "less_than"), "constraint")
        larger, smaller = (first, second) if relation == "greater_than" else (second, first)
        if larger.kind != smaller.kind and (larger.reaches_zero or smaller.reaches_zero):
            raise self._error(f"a {larger.kind} cannot be compared with a {smaller.kind}")
        if larger.initial < smaller.initial:
            raise self._error(
                f"the model breaks it: {larger.name} is {larger.initial:g}, "
                f"below {smaller.name} at {smaller.initial:g}"
            )
        return larger.name, smaller.name

    def _places(self, item: Any) -> Iterator[Place]:
        for section, targets in self._mapping(item, ("demes", "migrations", "pulses")).items():
            entries = self._document[section]
            for key, field in self._mapping(targets).items():
                if section == "demes":
                    names = [deme["name"] for deme in entries]
                    position = names.index(self._choice(key, names, "deme"))
                    yield from self._deme_places(position, field)
                    continue
                i = self._index(key, len(entries), section)
                if section == "migrations":
                    yield section, i, self._choice(field, ("rate", "start_time", "end_time"), "key")
                elif isinstance(field, Mapping):
                    k = self._mapping(field, ("proportions",), ("proportions",))["proportions"]
                    count = len(entries[i]["proportions"])
                    yield section, i, "proportions", self._index(k, count, "proportions")
                else:
                    yield section, i, self._choice(field, ("time",), "key")

    def _deme_places(self, i: int, field: Any) -> Iterator[Place]:
        deme = self._document["demes"][i]
        if not isinstance(field, Mapping):
            yield "demes", i, self._choice(field, ("start_time",), "key")
            return
        self._mapping(field, ("epochs", "proportions"))
        for j, key in self._mapping(field.get("epochs", {})).items():
            j = self._index(j, len(deme["epochs"]), f"epochs of {deme['name']}")
            key = self._choice(key, ("start_size", "end_size", "end_time"), "fittable key")
            yield "demes", i, "epochs", j, key
        if "proportions" in field:
            count = len(deme.get("ancestors", ()))
            k = self._index(field["proportions"], count, f"ancestors of {deme['name']}")
            if k == count - 1:
                raise self._error("the last proportion is the remainder, and cannot be fitted")
            yield "demes", i, "proportions", k

    def _start(self, place: Place) -> float:
        if place[0] == "demes":
            return self._demography.number(place).constant
        node: Any = self._document[str(place[0])][place[1]]
        if place[2] not in node:
            raise self._error(f"migration {place[1]} has no {place[2]}; write one in the model")
        return float(node[place[2]][place[3]] if len(place) > 3 else node[place[2]])

    def _bound(self, entry: Mapping[str, Any], key: str, default: float) -> float:
        bound = entry.get(key, default)
        with suppress(ValueError):  # through text, as PyYAML writes 1e-4 in quotes
            if not math.isnan(number := float(str(bound))):
                return number
        raise self._error(f"{key} must be a number, not {bound!r}")

    def _index(self, key: Any, count: int, what: str) -> int:
        if not str(key).isdecimal() or int(key) >= count:
            raise self._error(f"the model has {count} {what}, counted from 0, so no {key!r}")
        return int(key)

    def _choice(self, word: Any, choices: Collection[str], what: str) -> str:
        if not isinstance(word, str) or word not in choices:
            raise self._error(not_among(word, choices, what))
        return word

    def _list(self, node: Any, key: str) -> list[Any]:
        if not isinstance(node, list | tuple | None):
            raise self._error(f"'{key}' must be a list")
        return list(node or ())

    def _mapping(
        self, node: Any, allowed: Collection[str] = (), required: Collection[str] = ()
    ) -> Mapping[Any, Any]:
        if not isinstance(node, Mapping):
            raise self._error(f"expected 'key: value' pairs, not {node!r}")
        for key in node if allowed else ():
            self._choice(key, allowed, "key")
        for key in required:
            if key not in node:
                raise self._error(f"'{key}' is missing")
        return node

    def _error(self, message: str) -> InputError:
        return InputError(f"{self._where}: {message}")
