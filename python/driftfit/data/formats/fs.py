"""dadi's and moments' `.fs`: a header, a row of values in C order, and a row of mask flags."""

import math
import re
from typing import TextIO

import numpy as np

from driftfit.arrays import Floats
from driftfit.data import truncation
from driftfit.data.cells import Cells
from driftfit.data.formats import notes
from driftfit.data.formats.dense import Line, content_lines, format_numbers, parse_numbers
from driftfit.data.spectrum import MAX_COUNT, Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike

HEADER = re.compile(r"((?:\d+(?:\s+|$))+)(?:((?:un)?folded)(?:\s+|$))?(.*)", re.IGNORECASE)


def read(path: PathLike) -> Spectrum:
    (number, text), *rows = content_lines(path)
    header = HEADER.fullmatch(text)
    if header is None:
        raise InputError(f'{path}, line {number}: expected a header like 21 21 folded "A" "B"')
    shape = [int(word) for word in header[1].split()]
    folded = (header[2] or "").lower() == "folded"
    names = [a or b for a, b in re.findall(r'"([^"]*)"|(\S+)', header[3])] or None
    if min(shape) < 2 or (names and len(names) != len(shape)):
        raise InputError(
            f"{path}, line {number}: the header needs the cells on each axis (2 or more), then "
            f"folded or unfolded, then a name for each axis or none; it is {text[:80]!r}"
        )
    if not rows:
        hint = "" if header[2] else "; if it is realSFS output, give --sizes, as in A=20,B=16"
        raise InputError(f"{path}: has no values after its header on line {number}{hint}")
    values, mask = _values_and_mask(path, rows, shape)
    if header[2] and not mask.any() and truncation.open_line(path) == rows[-1][0]:
        truncation.warn_of_open_line(path, rows[-1][0])  # the mask may be lost
    invalid = (mask == 0) & ~((values >= 0) & (values <= MAX_COUNT))
    invalid[[0, -1]] = False
    if invalid.any():
        index = int(np.argmax(invalid))
        raise InputError(
            f"{path}, line {rows[0][0]}: value {index + 1} is {values[index]}, which is no count"
        )
    values, mask = values.reshape(shape), mask.reshape(shape)
    seen = Cells(np.argwhere((values > 0) & (mask == 0)), np.array(shape) - 1)
    if folded and np.any(seen.polymorphic & (seen.fold_side > 0)):
        raise InputError(f"{path}, line {number}: says folded, but has counts above the fold")
    spectrum = Spectrum.from_numpy(np.ma.MaskedArray(values, mask != 0), names, folded=folded)
    spectrum = notes.apply(path, spectrum)
    return spectrum if header[2] else notes.infer_folding(path, spectrum)


def write(spectrum: Spectrum, stream: TextIO) -> None:
    array = spectrum.to_numpy()
    shape = " ".join(map(str, array.shape))
    folding = "folded" if spectrum.folded else "unfolded"
    stream.write(notes.comments(spectrum))
    print(f"{shape} {folding} {notes.quoted_names(spectrum)}".strip(), file=stream)
    print(format_numbers(array.data), file=stream)
    print(" ".join(np.where(np.ma.getmaskarray(array), b"1", b"0").tobytes().decode()), file=stream)


def _values_and_mask(path: PathLike, rows: list[Line], shape: list[int]) -> tuple[Floats, Floats]:
    """Either may be wrapped over several lines, but the mask starts on a line of its own."""
    cells = math.prod(shape)
    parts = [parse_numbers(path, [row]) for row in rows]
    ends = np.cumsum([len(part) for part in parts])
    numbers = np.concatenate(parts)
    if cells not in ends:
        found = len(parts[0]) if len(parts) <= 2 else len(numbers)
        hint = "is the file truncated?" if found < cells else "do the two belong together?"
        if math.prod(n + 1 for n in shape) in ends:
            hint = "the header must give cells (n + 1), not chromosomes (n)"
        raise InputError(
            f"{path}, line {rows[0][0]}: has {found} values, but the header calls for "
            f"{' x '.join(map(str, shape))} = {cells}; {hint}"
        )
    values, mask = numbers[:cells], numbers[cells:]
    if len(mask) not in (0, cells) or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"{path}, line {rows[-1][0]}: the mask must be {cells} flags, each 0 or 1; "
            f"{len(mask)} numbers follow the values"
        )
    return values, mask if len(mask) else np.zeros(cells)
