"""What the formats that list every cell have in common."""

import warnings
from collections.abc import Iterable

import numpy as np

from driftfit.data.cells import Floats
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

Line = tuple[int, str]  # its number, from 1, and its text


def content_lines(path: PathLike) -> list[Line]:
    """The lines that are neither blank nor comments."""
    with open_text(path) as stream:
        stripped = enumerate(map(str.strip, stream), 1)
        lines = [(number, text) for number, text in stripped if text and text[0] != "#"]
    if not lines:
        raise InputError(f"{path}: is empty")
    return lines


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


def looks_folded(spectrum: Spectrum) -> bool:
    """Whether there are SNPs, and none above the fold, where some could be."""
    cells = spectrum.observations().cells
    return sum(spectrum.sizes) > 2 and cells.derived.size > 0 and cells.fold_side.max() <= 0


def warn_if_folded(path: PathLike, spectrum: Spectrum) -> None:
    if looks_folded(spectrum):
        warnings.warn(
            f"{path}: is read as unfolded, but has no SNP above the fold; "
            "if it counts minor alleles, pass --fold",
            stacklevel=2,
        )
