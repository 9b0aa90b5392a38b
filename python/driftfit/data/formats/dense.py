"""What the formats that list every cell have in common."""

import re
from collections.abc import Iterable

import numpy as np

from driftfit.arrays import Floats
from driftfit.data import truncation
from driftfit.data.spectrum import MAX_COUNT
from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

Line = tuple[int, str]  # its number, from 1, and its text
_FIXED_DECIMALS = 4  # no one types this many in every number


def content_lines(path: PathLike) -> list[Line]:
    """The lines that are neither blank nor comments."""
    with open_text(path) as stream:
        stripped = enumerate(map(str.strip, stream), 1)
        lines = [(number, text) for number, text in stripped if text and text[0] != "#"]
    if not lines:
        raise InputError(f"{path}: is empty")
    return lines


def check_last_line(path: PathLike, line: Line) -> None:
    """Refuse, or warn of, a last line with no end, unless its decimals show that it is whole."""
    number, text = line
    if truncation.open_line(path) != number:
        return
    *others, last = (len(digits) for digits in re.findall(r"(?<!\S)\d+\.?(\d*)", text) or [""])
    if len(set(others)) != 1 or others[0] < _FIXED_DECIMALS:
        truncation.warn_of_open_line(path, number)
    elif last < others[0]:
        raise truncation.truncated(path, number, "its last number has fewer digits than the rest")


def parse_numbers(path: PathLike, lines: Iterable[Line]) -> Floats:
    """All the blank-separated numbers on these lines."""
    parts = [np.empty(0)]
    for number, text in lines:
        try:
            parts.append(np.array(text.split(), dtype=float))
        except ValueError as error:
            word = str(error).partition(": ")[2][:40]
            raise InputError(f"{path}, line {number}: {word} is not a number") from None
    return np.concatenate(parts)


def parse_counts(
    path: PathLike, line: Line, cells: int, source: str, *, nan: bool = False
) -> Floats:
    """A line of `cells` counts, or with `nan` NaNs. `source` says where that number comes from."""
    values = parse_numbers(path, [line])
    if len(values) != cells:
        raise InputError(
            f"{path}, line {line[0]}: has {len(values)} values, not {cells} ({source})"
        )
    if not np.all(((values >= 0) & (values <= MAX_COUNT)) | (nan & np.isnan(values))):
        raise InputError(
            f"{path}, line {line[0]}: a value is negative, huge or not a number; these must be "
            "counts, not the logarithms that old versions of realSFS wrote"
        )
    return values


def format_numbers(values: Floats, separator: str = " ") -> str:
    """Every digit is kept."""
    text = separator.join(map(repr, values.ravel().tolist())) + separator
    return text.replace(".0" + separator, separator).removesuffix(separator)
