"""ANGSD's realSFS: rows of expected counts in C order. winsfs adds a header with their shape."""

import math
import re

from driftfit.data.formats import bare
from driftfit.data.formats.dense import Line, check_last_line, content_lines, parse_counts
from driftfit.data.options import ReadOptions
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

SHAPE_HEADER = re.compile(r'[\s"]*#\s*SHAPE\s*=(.*)', re.IGNORECASE)
_SHAPE = re.compile(r'\s*<(\d{1,9}(?:/\d{1,9})*)>[\s",;]*')


def read(path: PathLike, options: ReadOptions) -> list[Spectrum]:
    """A spectrum for each row."""
    lines = content_lines(path)
    stated = _stated_shape(path)
    rows = lines
    if all(len(text.split(None, 1)) == 1 for _, text in lines):  # saved as a column
        rows = [(lines[0][0], " ".join(text for _, text in lines))]
    if stated:
        shape, source = stated, f"the header says {bare.dimensions(stated)}"
    else:
        shape = _given_shape(path, rows[0], options)
        source = f"{bare.dimensions(shape)}; sizes count chromosomes, two for each diploid"
    cells = math.prod(shape)
    arrays = [parse_counts(path, row, cells, source, nan=bool(stated)) for row in rows]
    check_last_line(path, lines[-1])
    return [bare.spectrum(path, values.reshape(shape), options) for values in arrays]


def _stated_shape(path: PathLike) -> tuple[int, ...] | None:
    shape = None
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if header := SHAPE_HEADER.match(line):
                if not (lengths := _SHAPE.fullmatch(header[1])):
                    raise InputError(f"{path}, line {number}: expected a header like #SHAPE=<11/9>")
                above, shape = shape, tuple(map(int, lengths[1].split("/")))
                if above not in (None, shape):
                    raise InputError(f"{path}, line {number}: the shape differs from that above")
    return shape


def _given_shape(path: PathLike, row: Line, options: ReadOptions) -> tuple[int, ...]:
    cells = len(row[1].split())
    if not options.sizes:
        raise InputError(
            f"{path}: starts with {cells} numbers and no header, like realSFS "
            "output: give the chromosomes on each axis, as in --sizes A=20,B=16"
        )
    return (cells,) if bare.is_minor_half(path, cells, options) else bare.shape_of(options.sizes)
