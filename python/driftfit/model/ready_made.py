"""The usual models of any number of populations, by name."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driftfit.data.overlap import fullest
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.model.document import Document, GraphLike
from driftfit.model.model import Model
from driftfit.model.scenarios import Builder
from driftfit.model.tree import read_tree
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
    tree: PathLike | None = None,
) -> Model:
    """A model such as "secondary-contact+growth" for the data's populations, with all of it free.

    `tree` is Newick, as text or a file. Under "admixture", a population that it names twice
    descends from both places. With no tree, three populations A, B, C are related as (A, (B, C));
    under "admixture", C descends from both A and B.

    A mutation rate only sets the initial sizes. With `generation_time`, times are in years.
    """
    scenario, *variants = _words(name)
    if scenario not in SCENARIOS:
        raise InputError(not_among(scenario, SCENARIOS, "ready-made model"))
    for variant in set(variants) - set(VARIANTS):
        raise InputError(f"{name}: {not_among(variant, VARIANTS, 'variant')}")
    leaves = list(dict.fromkeys(data.demes))
    if len(leaves) == 1 and scenario != "isolation":
        raise InputError(f"{scenario} needs two or more populations, and the data has 1")
    if len(leaves) > 3 and tree is None:
        raise InputError(
            f"more than three populations need a tree, and the data has {len(leaves)}: give it in "
            "Newick, as in --tree '((A,B),(C,D))', or ready_made(..., tree=) in Python"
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
    if mutation_rate and length and 0 < mutation_rate * length < math.inf and fullest(data)[0]:
        size = watterson_size(*fullest(data), mutation_rate * length)
        size = float(f"{size:.2g}")
    oldest_sample = max(time or 0 for time in data.sample_times)
    generation = generation_time or 1
    if data.time_units == "generations":
        oldest_sample *= generation
    builder = Builder(leaves, size, max(generation * size / 10, 2 * oldest_sample), variants)
    history = builder.build(scenario, None if tree is None else read_tree(tree, leaves))
    return Model({"description": name} | units | history)


def open_model(
    source: GraphLike,
    data: Spectrum | None,
    params: PathLike | Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """The model in a file or graph; or, with no such file, the ready-made one of that name.

    The options are those of `ready_made`.
    """
    if is_ready_made(source):
        if data is None:
            raise InputError(f"{source} is made for the populations of some data; give that too")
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
