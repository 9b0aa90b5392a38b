"""The sparse table: a header like `YRI:20  CEU:20  count`, then a row for each observed cell."""

import re
from collections.abc import Sequence

import numpy as np

from driftfit.data.spectrum import Spectrum
from driftfit.data.tables import open_table
from driftfit.files import PathLike

_AXIS = re.compile(r"(.*\S)\s*:[\s_]*(\d+)")
_COUNT_KEYS = ("count", "counts", "branch_length")


def _is_header(keys: list[str]) -> bool:
    return any(key in _COUNT_KEYS for key in keys) and any(map(_AXIS.fullmatch, keys))


def read(path: PathLike) -> Spectrum:
    with open_table(path, _is_header, "columns like YRI:20, CEU:20 and count") as table:
        axes = {c: m for c, name in enumerate(table.names) if (m := _AXIS.fullmatch(name))}
        count = table.require(*_COUNT_KEYS)
        rows = table.read(numbers=[*axes, count])
    sizes = [int(match[2]) for match in axes.values()]
    derived = [rows.integers(column) for column in axes]
    for column, values, size in zip(axes, derived, sizes, strict=True):
        rows.check(column, values <= size, f"at most {size}")
    names: Sequence[str] = [match[1] for match in axes.values()]
    return Spectrum(names, sizes, np.column_stack(derived), rows.numbers(count, minimum=0))
