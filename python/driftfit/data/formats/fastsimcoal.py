"""fastsimcoal's `.obs` files, whose names say what they hold.

Only the leading number of the first line matters to fastsimcoal, so driftfit keeps the names of
the populations on the rest of it.
"""

import math
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.formats import notes
from driftfit.data.formats.dense import (
    Line,
    check_last_line,
    content_lines,
    format_numbers,
    parse_counts,
)
from driftfit.data.spectrum import TIME_UNITS, Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike

FIRST_LINE = re.compile(r"(\d{1,9})\s+observation.*", re.IGNORECASE)
_ENDING = re.compile(r"(?:([DM])SFS|(?:joint)?([DM])AFpop(\d+)(?:_(\d+))?)\.obs(?:\.gz)?$")
_LABEL = re.compile(r"d\d*_(\d{1,9})")


def read(path: PathLike) -> list[Spectrum]:
    """A spectrum for each observation."""
    (number, title), *lines = content_lines(path)
    first = FIRST_LINE.fullmatch(title)
    if first is None or len(lines) < 2:
        raise InputError(f"{path}: needs a line like '1 observations', a header, and then counts")
    arrays = _arrays(path, lines[0], lines[1:], int(first[1]))
    if len(arrays) != int(first[1]):
        raise InputError(
            f"{path}, line {number}: announces {first[1]} observations, but {len(arrays)} follow"
        )
    check_last_line(path, lines[-1])
    names = re.findall(r'"([^"]+)"', title)
    units = next((unit for unit in TIME_UNITS if f"; times in {unit}" in title), None)
    ending = _ENDING.search(Path(path).name)
    minor = ending is not None and "M" in ending.groups()
    spectra = []
    for array in arrays:
        spectrum = Spectrum.from_numpy(array, names if len(names) == array.ndim else None)
        spectrum = spectrum.replace(time_units=units)
        if minor and np.any(spectrum.observations().cells.fold_side > 0):
            warnings.warn(
                f"{path}: is named for minor alleles, but has SNPs above the fold, as when the "
                "minor allele was chosen over more populations; it is folded again",
                stacklevel=2,
            )
        spectra.append(spectrum.fold() if minor else notes.infer_folding(path, spectrum))
    return spectra


def by_populations(paths: Sequence[PathLike]) -> dict[tuple[str, ...], list[PathLike]]:
    """The files of each set of populations, which are parts of a genome.

    Several sets overlap. Then each must have a file for each stem, and those come in one order.
    """
    groups: dict[frozenset[str], dict[str, PathLike]] = {}
    for path in paths:
        stems = groups.setdefault(frozenset(populations_of(path)), {})
        if (other := stems.setdefault(_ENDING.sub("", os.fspath(path)), path)) != path:
            raise InputError(f"{other} and {path} are two spectra of the same sites; give one")
    first, *others = groups.values()
    for stems in others:
        if stems.keys() != first.keys() or frozenset() in groups:
            one, other = (next(iter(files.values())) for files in (first, stems))
            held = [" and ".join(populations_of(p)) or "all populations" for p in (one, other)]
            raise InputError(
                f"{one} holds {held[0]}, but {other} holds {held[1]}: spectra of different "
                "populations or pairs cannot be added up; to fit them as views of the same sites, "
                "give names that differ only in endings like _jointDAFpop2_0.obs"
            )
    files = [[stems[stem] for stem in first] for stems in groups.values()]
    return {populations_of(own[0]): own for own in files}


def populations_of(path: PathLike) -> tuple[str, ...]:
    """On each axis: by the names that driftfit wrote, the file's name, or its labels."""
    (_, title), (_, header), (_, row), *_ = content_lines(path)
    if names := re.findall(r'"([^"]+)"', title):
        return tuple(names)
    if ending := _ENDING.search(Path(path).name):
        numbers = [number for number in (ending[4], ending[3]) if number]
    else:
        numbers = re.findall(r"(?m)^d(\d+)_", f"{header}\n{row}")
    return tuple(f"pop{int(number)}" for number in numbers)


def _arrays(path: PathLike, header: Line, lines: list[Line], observations: int) -> list[Floats]:
    words = header[1].split()
    source = f"from line {header[0]}"
    if not all(map(_LABEL.fullmatch, words)):
        if not (all(map(str.isdecimal, words)) and int(words[0]) == len(words) - 1 > 0):
            raise InputError(
                f"{path}, line {header[0]}: expected labels like d0_0 d0_1, or the number of "
                "demes and then each one's sample size"
            )
        shape = [int(word) + 1 for word in words[1:]]
        return [parse_counts(path, line, math.prod(shape), source).reshape(shape) for line in lines]
    labels = [_LABEL.match(text) for _, text in lines]
    rows = [
        parse_counts(path, (number, text[label.end() if label else 0 :]), len(words), source)
        for (number, text), label in zip(lines, labels, strict=True)
    ]
    if not any(labels):
        return rows
    height = len(rows) // max(observations, 1)
    if [label and int(label[1]) for label in labels] != [*range(height)] * observations:
        raise InputError(
            f"{path}, line {lines[-1][0]}: the {len(rows)} rows are not {observations} equal "
            "tables, each labelled from 0 upwards; is the file truncated?"
        )
    # In a pair, the columns belong to the first population.
    return [table.T for table in np.split(np.array(rows), observations)]


def write(spectrum: Spectrum, stream: TextIO, name: str) -> None:
    """In the layout that the file's `name` calls for. It may pick one or two of the axes."""
    ending = _ENDING.search(name)
    letter = "M" if spectrum.folded else "D"
    if ending is None:
        usual = {1: f"_{letter}AFpop0", 2: f"_joint{letter}AFpop1_0"}
        suffix = usual.get(len(spectrum.sizes), f"_{letter}SFS")
        warnings.warn(f"fastsimcoal needs {name} to end in {suffix}.obs", stacklevel=2)
        indices = list(range(len(spectrum.sizes))) if len(spectrum.sizes) in usual else []
    else:
        if "M" in ending.groups():
            spectrum = spectrum.fold()
        elif spectrum.folded:
            raise InputError(f"{name} is a name for derived alleles, but the spectrum is folded")
        indices = [int(index) for index in (ending[4], ending[3]) if index is not None]
    if indices and len(indices) != len(spectrum.sizes):
        if max(indices) >= len(spectrum.sizes):
            raise InputError(f"{name}: the spectrum has no population number {max(indices)}")
        spectrum = spectrum.subset([spectrum.populations[index] for index in indices])
    if len(spectrum.masked.derived):
        raise InputError("an .obs file has no mask: write the spectrum unmasked, or as .fs")

    values = _with_invariant_sites(spectrum)
    names = notes.quoted_names(spectrum)
    title = "1 observations" + (f"; populations {names}" if names else "")
    print(title + (f"; times in {spectrum.time_units}" if spectrum.time_units else ""), file=stream)
    if not indices:
        print(len(spectrum.sizes), *spectrum.sizes, sep="\t", file=stream)
        print(format_numbers(values, "\t"), file=stream)
        return
    labels = "\t".join(f"d{indices[0]}_{count}" for count in range(len(values)))
    if len(indices) == 1:
        print(labels, format_numbers(values, "\t"), sep="\n", file=stream)
        return
    print("", labels, sep="\t", file=stream)
    for count, row in enumerate(values.T):
        print(f"d{indices[1]}_{count}", format_numbers(row, "\t"), sep="\t", file=stream)


def _with_invariant_sites(spectrum: Spectrum) -> Floats:
    values: Floats = spectrum.to_numpy().data
    if spectrum.sequence_length is None:
        warnings.warn(
            "with no sequence length, the first cell is not the number of invariant sites: "
            "run fastsimcoal with -0, or give --sequence-length",
            stacklevel=2,
        )
        return values
    values.flat[[0, -1]] = 0
    if values.sum() > spectrum.sequence_length:
        raise InputError("the sequence length is less than the number of SNPs")
    values.flat[0] = spectrum.sequence_length - values.sum()
    return values
