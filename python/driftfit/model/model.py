"""A demes model together with its free parameters."""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import demes

from driftfit.errors import InputError
from driftfit.files import PathLike, write_text
from driftfit.model.demography import Demography, Quantity
from driftfit.model.document import (
    Document,
    GraphLike,
    Place,
    as_yaml,
    load_document,
    read_yaml,
    resolve_graph,
    with_numbers,
    with_one_way_migrations,
)
from driftfit.model.parameter_file import ParameterFile, file_content
from driftfit.model.parameters import Parameter, every_parameter
from driftfit.wording import not_among

Values = Mapping[str, float]

_SMALLEST_SHARE = 1e-14  # demes has no proportion of 0


class Model:
    """A demes model, and the numbers in it that are free.

    `graph` is a `demes.Graph`, a path or a demes dictionary. `params` is a parameter file, its
    content, or None to free every size, time, proportion and rate that the model writes.
    """

    def __init__(
        self, graph: GraphLike, params: PathLike | Mapping[str, Any] | None = None
    ) -> None:
        self.document = load_document(graph)
        self.automatic = params is None
        self.constraints: Sequence[tuple[str, str]] = ()  # (larger, smaller)
        if params is None:
            self._set_parameters(every_parameter(self.document))
            return
        options = params if isinstance(params, Mapping) else read_yaml(params)
        label = "params" if isinstance(params, Mapping) else str(params)
        try:
            reader = ParameterFile(options, self.document, label)
        except InputError as error:
            if not isinstance(graph, demes.Graph):
                raise
            reader = self._read_with_one_way_migrations(options, label, error)
        self.constraints = tuple(reader.constraints)
        self._set_parameters(reader.parameters)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Model":
        """The inverse of `to_dict`."""
        model = cls(content["document"], {"parameters": []})
        model.automatic = content["automatic"]
        model.constraints = tuple(map(tuple, content["constraints"]))
        model._set_parameters(
            [
                Parameter(**(entry | {"places": tuple(map(tuple, entry["places"]))}))
                for entry in content["parameters"]
            ]
        )
        return model

    def to_dict(self) -> dict[str, Any]:
        return {
            "document": self.document,
            "parameters": [asdict(parameter) for parameter in self.parameters],
            "constraints": self.constraints,
            "automatic": self.automatic,
        }

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def initial(self) -> dict[str, float]:
        """The value that the model gives each free parameter."""
        return {parameter.name: parameter.initial for parameter in self.parameters}

    @property
    def time_units(self) -> str:
        return str(self.document["time_units"])

    def graph(self, values: Values | None = None) -> demes.Graph:
        """The demes graph at the given values; the others keep their initial ones."""
        return resolve_graph(self.as_document(values), "the model")

    def as_document(self, values: Values | None = None) -> Document:
        """The model at the given values, laid out as written, so its parameter file still fits."""
        vector = to_vector(self.parameters, values)
        numbers: dict[Place, Any] = {
            place: max(value, _SMALLEST_SHARE) if parameter.kind == "proportion" else value
            for parameter, value in zip(self.parameters, vector, strict=True)
            for place in parameter.places
        }
        for i, deme in enumerate(self.demography.demes.values()):
            if any(share.terms for share in deme.proportions):
                shares = [max(share(vector), _SMALLEST_SHARE) for share in deme.proportions]
                numbers |= {("demes", i, "proportions", k): s for k, s in enumerate(shares)}
        document = with_numbers(self.document, numbers)
        for key in document["demes"][0]["epochs"][0].keys() & {"start_size", "end_size"}:
            document["demes"][0]["epochs"][0][key] = self.demography.root_size(vector)
        return document

    def with_initial(self, values: Values) -> "Model":
        """The same model with other initial values."""
        vector = to_vector(self.parameters, values)
        for parameter, value in zip(self.parameters, vector, strict=True):
            if not parameter.lower <= value <= parameter.upper:
                raise InputError(
                    f"{parameter.name} = {value:g} is outside its bounds, "
                    f"{parameter.lower:g} to {parameter.upper:g}"
                )
        self.graph(values)  # refuses an invalid one
        return self.with_parameters(
            [replace(p, initial=value) for p, value in zip(self.parameters, vector, strict=True)]
        )

    def with_parameters(
        self, parameters: Sequence[Parameter], constraints: Sequence[tuple[str, str]] | None = None
    ) -> "Model":
        """The same document with other parameters, which the caller has checked."""
        model = copy.copy(self)
        model.constraints = self.constraints if constraints is None else tuple(constraints)
        model._set_parameters(parameters)
        return model

    def without(self, names: Collection[str]) -> "Model":
        """With these parameters as plain numbers. A constraint against one becomes a bound."""
        values = self.initial
        kept = {p.name: p for p in self.parameters if p.name not in names}
        for larger, smaller in self.constraints:
            if larger in kept and smaller not in kept:
                kept[larger] = replace(kept[larger], lower=max(kept[larger].lower, values[smaller]))
            elif smaller in kept and larger not in kept:
                kept[smaller] = replace(
                    kept[smaller], upper=min(kept[smaller].upper, values[larger])
                )
        model = copy.copy(self)
        model.document = self.as_document()
        constraints = [pair for pair in self.constraints if set(pair) <= kept.keys()]
        return model.with_parameters(list(kept.values()), constraints)

    def params_yaml(self) -> str:
        """The parameter file that gives these parameters to `as_document()`."""
        content = file_content(self.parameters, self.constraints, self.document)
        return as_yaml(content) if self.parameters else "parameters: []\n"

    def write_params(self, path: PathLike, model_path: PathLike | None = None) -> None:
        """Write the parameter file and, to `model_path`, the demes YAML that it goes with."""
        write_text(path, self.params_yaml())
        if model_path is not None:
            write_text(model_path, as_yaml(self.as_document()))

    def __repr__(self) -> str:
        return f"Model(demes={list(self.demography.demes)}, parameters={list(self.names)})"

    def _set_parameters(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        free = {
            place: Quantity.parameter(index)
            for index, parameter in enumerate(parameters)
            for place in parameter.places
        }
        self.demography = Demography(self.document, free)

    def _read_with_one_way_migrations(
        self, options: Mapping[str, Any], label: str, error: InputError
    ) -> ParameterFile:
        """A graph forgets whether two equal rates were one entry. Naming every direction tells."""
        document = with_one_way_migrations(self.document)
        reader = ParameterFile(options, document, label)
        named = {p[1] for item in reader.parameters for p in item.places if p[0] == "migrations"}
        if len(named) < len(document["migrations"]):
            raise InputError(
                f"{error} (a Graph does not say how its migrations were written; pass the file)"
            )
        self.document = document
        return reader


def to_vector(parameters: Sequence[Parameter], values: Values | None) -> list[float]:
    """The given values in the parameters' order, with initial values for those left out."""
    merged = {parameter.name: parameter.initial for parameter in parameters}
    for name, value in (values or {}).items():
        if name not in merged:
            raise InputError(not_among(name, merged, "parameter"))
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{name} must be a finite number, not {value!r}")
        merged[name] = float(value)
    return list(merged.values())
