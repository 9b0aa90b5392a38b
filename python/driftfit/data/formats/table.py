"""The sparse table: a header like `YRI:20  CEU:20  count`, then a row for each observed cell."""

import csv
import re
from typing import TextIO

import numpy as np

from driftfit.data.formats import notes
from driftfit.data.formats.dense import format_numbers
from driftfit.data.genotypes.treemix import refuse_other_columns
from driftfit.data.spectrum import MAX_COUNT, Spectrum
from driftfit.data.tables import open_table
from driftfit.errors import InputError
from driftfit.files import PathLike, as_text, from_text

_AXIS = re.compile(r"(.*\S)\s*:[\s_]*(\d{1,15})")
_COUNT_KEYS = ("count", "counts", "branch_length")


def _is_header(keys: list[str]) -> bool:
    return any(key in _COUNT_KEYS for key in keys) and any(map(_AXIS.fullmatch, keys))


def read(path: PathLike) -> Spectrum:
    refuse_other_columns(path)
    with open_table(path, _is_header, "columns like YRI:20, CEU:20 and count") as table:
        axes = {c: m for c, name in enumerate(table.names) if (m := _AXIS.fullmatch(name))}
        count = table.require(*_COUNT_KEYS)
        rows = table.read(numbers=[*axes, count])
    sizes = [int(match[2]) for match in axes.values()]
    derived = [rows.integers(column) for column in axes]
    for column, values, size in zip(axes, derived, sizes, strict=True):
        rows.check(column, values <= size, f"at most {size}")
    names = [from_text(match[1]) for match in axes.values()]
    if len(set(names)) < len(names) or 0 in sizes:
        raise table.error(table.header_line, "each axis needs its own name, and a size above 0")
    counts = rows.numbers(count, minimum=0)
    rows.check(count, counts <= MAX_COUNT, f"at most {MAX_COUNT:g}")
    spectrum = Spectrum(names, sizes, np.column_stack(derived), counts)
    return notes.apply(path, spectrum)


def write(spectrum: Spectrum, stream: TextIO, separator: str) -> None:
    if spectrum.called is not None or len(spectrum.masked.derived):
        raise InputError("a sparse table holds neither missing calls nor a mask: write .npz")
    stream.write(notes.comments(spectrum, folding=True))
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
    axes = zip(spectrum.populations, spectrum.sizes, strict=True)
    writer.writerow([*(f"{as_text(name)}:{size}" for name, size in axes), "count"])
    counts = format_numbers(spectrum.counts).split()
    writer.writerows(zip(*spectrum.configs.T.tolist(), counts, strict=True))
