"""A demes model as it was written, before demes fills in what was left out.

Parameter files point into the written document, where a symmetric migration is one entry and a
size that is left out follows the one before it. Resolving the graph would lose both facts.
"""

import copy
import io
import itertools
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import demes
import numpy as np
import ruamel.yaml

from driftfit.data import foreign
from driftfit.data.spectrum import TIME_UNITS
from driftfit.errors import InputError, ModelError
from driftfit.files import PathLike
from driftfit.model.yaml_limits import MAX_DEPTH, check_limits

Document = dict[str, Any]
Place = tuple[str | int, ...]  # the keys that lead to one number of a Document
GraphLike = demes.Graph | PathLike | Mapping[str, Any]


def read_yaml(path: PathLike) -> Document:
    text = Path(path).read_bytes()
    try:
        check_limits(ruamel.yaml.YAML(typ="safe").parse(text), str(path))
        content = ruamel.yaml.YAML(typ="safe").load(text)
    except InputError:
        raise
    except (ruamel.yaml.error.YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        foreign.refuse(path)
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(f"{path}{line}: not valid YAML: {cause}") from None
    if not isinstance(content, dict):
        foreign.refuse(path)
        raise InputError(f"{path}: expected YAML with lines of the form 'key: value'")
    return content


def as_yaml(document: Document) -> str:
    writer = ruamel.yaml.YAML(typ="safe", pure=True)
    writer.default_flow_style = None
    writer.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    writer.dump({key: value for key, value in document.items() if value not in ([], {}, "")}, text)
    return text.getvalue()


def load_document(source: GraphLike) -> Document:
    """A private copy of a model whose spectrum driftfit can compute."""
    document, graph = parse_document(source)
    _refuse_unsupported(graph, _label(source))
    return document


def parse_document(source: GraphLike) -> tuple[Document, demes.Graph]:
    """A private copy of any valid model, with its `defaults` written out; and its graph."""
    if isinstance(source, demes.Graph):
        return _copy_tree(_simplest_document(source)), source
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"a model is a demes.Graph, a path or a dictionary, not {source!r}")
    written = _copy_tree(source if isinstance(source, Mapping) else read_yaml(source))
    units = str(written.get("time_units")).strip(" .").lower().removesuffix("s") + "s"
    if units in TIME_UNITS:  # to demes, "Generations" would be some other unit
        written["time_units"] = units
    graph = resolve_graph(written, _label(source))
    return _without_defaults(written), graph


def resolve_graph(document: Document, label: str) -> demes.Graph:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Multiple pulses")  # they happen in list order
            return demes.Graph.fromdict(document)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        causes = [str(cause.args[0]) for cause in (error, error.__cause__) if cause and cause.args]
        raise ModelError(f"{label}: not a valid demes model: {': '.join(causes)}") from None


def with_numbers(document: Document, numbers: Mapping[Place, Any]) -> Document:
    """A copy of the document with something else at each of the given places."""
    document = copy.deepcopy(document)
    for place, number in numbers.items():
        parent: Any = document
        for key in place[:-1]:
            parent = parent[key]
        parent[place[-1]] = number
    return document


def directions(migration: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The (source, dest) pairs of one written migration."""
    if "demes" in migration:
        return list(itertools.permutations(migration["demes"], 2))
    return [(migration["source"], migration["dest"])]


def with_one_way_migrations(document: Document) -> Document:
    """The same model with each direction of each migration as an entry of its own."""
    one_way = [
        {"source": source, "dest": dest} | {k: v for k, v in entry.items() if k != "demes"}
        for entry in document["migrations"]
        for source, dest in directions(entry)
    ]
    return document | {"migrations": one_way}


def _label(source: GraphLike) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the model"


def _copy_tree(node: Any, key: Any = None, depth: int = 0) -> Any:
    """Copy so that YAML aliases stop sharing their target, and read JSON's spelling of infinity."""
    if depth > MAX_DEPTH:
        raise InputError(f"the model holds itself, or is nested more than {MAX_DEPTH} levels deep")
    if isinstance(node, Mapping):
        return {key: _copy_tree(value, key, depth + 1) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_copy_tree(item, None, depth + 1) for item in node]
    if isinstance(node, np.generic):
        return node.item()
    return math.inf if key == "start_time" and node == "Infinity" else node


def _without_defaults(document: Document) -> Document:
    defaults = document.pop("defaults", {})

    def filled(entry: Document, *fallbacks: Document) -> Document:
        for fallback in fallbacks:
            entry |= {key: _copy_tree(value) for key, value in fallback.items() if key not in entry}
        return {key: value for key, value in entry.items() if value is not None}

    document["demes"] = [filled(deme, defaults.get("deme", {})) for deme in document["demes"]]
    for deme in document["demes"]:
        own = deme.pop("defaults", {}).get("epoch", {})
        deme["epochs"] = [
            filled(epoch, own, defaults.get("epoch", {}), {"end_time": 0})
            for epoch in deme.get("epochs", [{}])
        ]
        for epoch in deme["epochs"]:
            if epoch.get("size_function") == "constant":  # implied, and wrong once a size moves
                del epoch["size_function"]
                if "end_size" in epoch:
                    epoch["start_size"] = epoch.pop("end_size")
    for section, kind in (("migrations", "migration"), ("pulses", "pulse")):
        document[section] = [filled(e, defaults.get(kind, {})) for e in document.get(section, [])]
    return document


def _simplest_document(graph: demes.Graph) -> Document:
    """The document that a person would have written for a graph, in the graph's order."""
    document = dict(graph.asdict())
    if graph.time_units == "generations":
        document.pop("generation_time", None)
    document["demes"] = [_simplest_deme(graph, deme) for deme in graph.demes]
    return document | {"migrations": _simplest_migrations(graph)}


def _simplest_deme(graph: demes.Graph, deme: demes.Deme) -> Document:
    entry: Document = {"name": deme.name, "description": deme.description}
    if deme.ancestors:
        entry |= {"ancestors": list(deme.ancestors), "proportions": list(deme.proportions)}
        if len(deme.ancestors) > 1 or deme.start_time != graph[deme.ancestors[0]].end_time:
            entry["start_time"] = deme.start_time
    entry["epochs"] = []
    previous_size = None
    for epoch in deme.epochs:
        written: Document = {"end_time": epoch.end_time, "start_size": epoch.start_size}
        if epoch.size_function != "constant":
            written |= {"end_size": epoch.end_size, "size_function": epoch.size_function}
            if epoch.start_size == previous_size:
                del written["start_size"]
        if epoch.selfing_rate:
            written["selfing_rate"] = epoch.selfing_rate
        entry["epochs"].append(written)
        previous_size = epoch.end_size
    return entry


def _simplest_migrations(graph: demes.Graph) -> list[Document]:
    one_way = []
    for migration in graph.migrations:
        pair = graph[migration.source], graph[migration.dest]
        shared = {"rate": migration.rate}
        if migration.start_time != min(deme.start_time for deme in pair):
            shared["start_time"] = migration.start_time
        if migration.end_time != max(deme.end_time for deme in pair):
            shared["end_time"] = migration.end_time
        one_way.append((shared, (migration.source, migration.dest)))
    entries = []
    for shared, run in itertools.groupby(one_way, key=lambda item: item[0]):
        pairs = [pair for _, pair in run]
        while pairs:
            entry = _leading_entry(pairs)
            entries.append(entry | shared)
            del pairs[: len(directions(entry))]
    return entries


def _leading_entry(pairs: Sequence[tuple[str, str]]) -> Document:
    """The symmetric migration that demes would expand into the first pairs, if there is one."""
    source, dest = pairs[0]
    names = [source, *(pair[1] for pair in itertools.takewhile(lambda p: p[0] == source, pairs))]
    expanded = directions({"demes": names})
    if list(pairs[: len(expanded)]) == expanded:
        return {"demes": names}
    return {"source": source, "dest": dest}


def _refuse_unsupported(graph: demes.Graph, label: str) -> None:
    for deme in graph.demes:
        if any(epoch.cloning_rate for epoch in deme.epochs):
            raise ModelError(
                f"{label}: deme {deme.name} has a cloning_rate, which driftfit cannot model"
            )
    roots = [deme.name for deme in graph.demes if not deme.ancestors]
    if len(roots) > 1:
        raise ModelError(
            f"{label}: has several roots ({', '.join(roots)}); "
            "driftfit needs every deme to descend from one ancestor"
        )
