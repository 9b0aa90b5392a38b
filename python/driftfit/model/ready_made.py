"""The usual models of one to three populations, by name."""

import itertools
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.model.document import Document, GraphLike
from driftfit.model.model import Model
from driftfit.model.watterson import watterson_size
from driftfit.wording import not_among

SCENARIOS = ("isolation", "migration", "secondary-contact", "ancient-migration", "admixture")
VARIANTS = ("growth", "size-change", "ancestral-change", "symmetric")
_ALIASES = {"im": "migration", "isolation-with-migration": "migration"}
_SIZE = 10_000.0  # where only ratios can be told


def ready_made(
    name: str,
    data: Spectrum,
    *,
    mutation_rate: float | None = None,
    sequence_length: float | None = None,
    generation_time: float | None = None,
) -> Model:
    """A model such as "secondary-contact+growth" for the data's populations, with all of it free.

    Three populations A, B, C are related as (A, (B, C)); under "admixture", C descends from both A
    and B. A mutation rate only sets the initial sizes. With `generation_time`, times are in years.
    """
    scenario, *variants = _words(name)
    if scenario not in SCENARIOS:
        raise InputError(not_among(scenario, SCENARIOS, "ready-made model"))
    for variant in set(variants) - set(VARIANTS):
        raise InputError(f"{name}: {not_among(variant, VARIANTS, 'variant')}")
    leaves = list(dict.fromkeys(data.demes))
    if len(leaves) > 3 or (len(leaves) == 1 and scenario != "isolation"):
        raise InputError(
            f"{scenario} is ready-made for two or three populations, and the data has {len(leaves)}"
        )
    if "symmetric" in variants and scenario in ("isolation", "admixture"):
        raise InputError(f"{name}: {scenario} has no migration to make symmetric")
    for leaf in (leaf for leaf in leaves if not leaf.isidentifier()):
        raise InputError(
            f"the population {leaf!r} cannot name a deme: give it a name of letters, digits and _ "
            "that starts with a letter, as with --rename OLD=NEW"
        )
    units = _time_units(data, generation_time)
    size = _SIZE
    length = data.usable_length(sequence_length)
    if (
        mutation_rate
        and length
        and 0 < mutation_rate * length < math.inf
        and data.segregating_sites
    ):
        size = watterson_size(data.segregating_sites, sum(data.sizes), mutation_rate * length)
        size = float(f"{size:.2g}")
    oldest_sample = max(time or 0 for time in data.sample_times)
    generation = generation_time or 1
    if data.time_units == "generations":
        oldest_sample *= generation
    builder = _Builder(leaves, size, max(generation * size / 10, 2 * oldest_sample), variants)
    return Model({"description": name} | units | builder.build(scenario))


def open_model(
    source: GraphLike,
    data: Spectrum,
    params: PathLike | Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """The model in a file or graph; or, with no such file, the ready-made one of that name.

    The options are those of `ready_made`.
    """
    if is_ready_made(source):
        model = ready_made(str(source), data, **options)
        return model if params is None else Model(model.document, params)
    if isinstance(source, str):
        check_source(source)
    model = Model(source, params)
    if options.get("generation_time") not in (None, model.document.get("generation_time")):
        raise InputError(
            f"{source}: only a ready-made model takes a generation time; "
            "in a file, write time_units: years and generation_time"
        )
    return model


def check_source(source: str) -> None:
    """Refuse what is neither a ready-made model nor a file that can be read."""
    path = Path(source)
    if is_ready_made(source) or path.is_fifo():
        return
    if not (path.is_file() or {".", "/"} & set(source)):
        raise InputError(f"no such file, and {not_among(source, SCENARIOS, 'ready-made model')}")
    path.open("rb").close()


def is_ready_made(source: GraphLike) -> bool:
    """Whether this names a ready-made model, and no file."""
    return isinstance(source, str) and _words(source)[0] in SCENARIOS and not Path(source).is_file()


def _time_units(data: Spectrum, generation_time: float | None) -> Document:
    if generation_time is not None:
        if not 0 < generation_time < math.inf:
            raise InputError(f"the generation time must be positive, not {generation_time}")
        return {"time_units": "years", "generation_time": generation_time}
    if data.time_units == "years" and any(data.sample_times):
        raise InputError(
            "the samples are dated in years, so the years per generation are needed: "
            "--generation-time, or ready_made(..., generation_time=) in Python"
        )
    return {"time_units": "generations"}


def _words(name: str) -> list[str]:
    first, *rest = ("-".join(word.split()) for word in name.lower().replace("_", "-").split("+"))
    return [_ALIASES.get(first, first), *rest]


class _Builder:
    """Times are distinct multiples of `unit`, as equal ones would be one parameter."""

    def __init__(
        self, leaves: list[str], size: float, unit: float, variants: Collection[str]
    ) -> None:
        self._leaves, self._size, self._unit, self._variants = leaves, size, unit, variants

    def build(self, scenario: str) -> Document:
        if len(self._leaves) == 1:
            return {"demes": [self._root(self._leaves[0], self._recent_epochs(is_root=True))]}
        first, *others = self._leaves
        root = self._unused("ancestral")
        parent = self._unused("_".join(others)) if len(others) > 1 else root
        demes = [
            self._root(root, [self._epoch(8 if len(others) > 1 else 4)]),
            self._leaf(first, root),
        ]
        if scenario == "admixture" and len(others) > 1:
            mixed = {"ancestors": [first, others[0]], "proportions": [0.5, 0.5]}
            mixed_leaf = self._leaf(others[1], root) | mixed | {"start_time": 4 * self._unit}
            return {"demes": [*demes, self._leaf(others[0], root), mixed_leaf]}
        if parent != root:
            demes.append({"name": parent, "ancestors": [root], "epochs": [self._epoch(4)]})
        document: Document = {"demes": demes + [self._leaf(name, parent) for name in others]}
        pairs = list(itertools.combinations(self._leaves, 2))
        older = [(first, parent)] if parent != root else []
        if scenario == "admixture":
            pulse = {"sources": [first], "dest": others[0], "proportions": [0.1]}
            document["pulses"] = [pulse | {"time": 2 * self._unit}]
        elif scenario == "migration":
            document["migrations"] = self._migrations(older + pairs)
        elif scenario == "secondary-contact":
            document["migrations"] = self._migrations(pairs, start_time=2 * self._unit)
        elif scenario == "ancient-migration":
            recent = self._migrations(pairs, end_time=2 * self._unit)
            document["migrations"] = self._migrations(older) + recent
        return document

    def _root(self, name: str, epochs: list[Document]) -> Document:
        changes = "ancestral-change" in self._variants
        return {"name": name, "epochs": [self._epoch(16), *epochs] if changes else epochs}

    def _leaf(self, name: str, ancestor: str) -> Document:
        return {"name": name, "ancestors": [ancestor], "epochs": self._recent_epochs()}

    def _recent_epochs(self, *, is_root: bool = False) -> list[Document]:
        last, grows = self._epoch(0), "growth" in self._variants
        if grows:
            last |= {"end_size": self._size, "size_function": "exponential"}
        if "size-change" in self._variants:
            return [self._epoch(1), last]
        if grows and is_root:  # growth needs a beginning, and goes on from the size before it
            del last["start_size"]
            return [self._epoch(1), last]
        return [last]

    def _epoch(self, end: float) -> Document:
        return {"start_size": self._size, "end_time": end * self._unit}

    def _migrations(self, pairs: list[tuple[str, str]], **window: float) -> list[Document]:
        flow = {"rate": min(0.25 / self._size, 0.01), **window}
        if "symmetric" in self._variants:
            return [{"demes": list(pair)} | flow for pair in pairs]
        return [{"source": a, "dest": b} | flow for pair in pairs for a, b in (pair, pair[::-1])]

    def _unused(self, name: str) -> str:
        return self._unused(name + "_") if name in self._leaves else name
