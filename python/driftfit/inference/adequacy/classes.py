"""The classes of SNPs whose counts are held against the model's.

A class gives each cell of one sample, or of a pair, a weight from -1 to 1. Unless the data is
unfolded, no weight depends on which allele is counted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats, Integers
from driftfit.data.cells import Cells

_RARE, _COMMON, _NEARLY_FIXED = 0.1, 0.25, 0.75  # frequencies


class SnpClass(NamedTuple):
    name: str
    place: str = ""  # words that follow what is said of it
    is_parity: bool = False  # even counts less odd ones


def within(cells: Cells, place: str, folded: bool) -> dict[SnpClass, Floats]:
    """For the cells of one axis, each at its own number of calls."""
    derived, called = cells.derived[:, 0], cells.called[:, 0]
    minor = np.minimum(derived, called - derived)
    copies = (minor if folded else derived) * (minor > 0)
    frequency = np.where(copies > 2, copies / np.maximum(called, 1), 0)
    members = {
        "singletons": copies == 1,
        "doubletons": copies == 2,
        "rare alleles past doubletons": (frequency > 0) & (frequency <= _RARE),
        "alleles at 10 to 25%": (frequency > _RARE) & (frequency <= _COMMON),
        "alleles at middle frequencies": (frequency > _COMMON) & (frequency < _NEARLY_FIXED),
        "derived alleles at high frequencies": frequency >= _NEARLY_FIXED,
    }
    # Signs that alternate, with ends of 1/4 and 3/4, sum to 0 against any straight line. So a
    # smooth misfit leaves this contrast alone. An odd sample has no parity that survives folding.
    taper = np.clip(minor / 2 - 0.25, 0, 1) * (called % 2 == 0) * (called >= 4)
    parity = {SnpClass("even counts", place, is_parity=True): taper * (1 - 2 * (minor % 2))}
    return {SnpClass(name, place): rows.astype(float) for name, rows in members.items()} | parity


def between(cells: Cells, names: Sequence[str], sizes: Sequence[int]) -> dict[SnpClass, Floats]:
    """For the cells of two axes: the chance of each class in subsamples of these sizes."""
    enough = np.all(cells.called >= sizes, axis=1)
    absent, fixed = (
        [enough * _all_among(copies[:, i], cells.called[:, i], sizes[i]) for i in (0, 1)]
        for copies in (cells.called - cells.derived, cells.derived)
    )
    varies = [(enough - absent[i] - fixed[i]) * (sizes[i] > 1) for i in (0, 1)]
    a, b = names
    chances = {
        f"SNPs shared by {a} and {b}": varies[0] * varies[1],
        f"SNPs that vary in {a} but not in {b}": varies[0] * (absent[1] + fixed[1]),
        f"SNPs that vary in {b} but not in {a}": varies[1] * (absent[0] + fixed[0]),
        f"fixed differences between {a} and {b}": absent[0] * fixed[1] + fixed[0] * absent[1],
    }
    return {SnpClass(name): chance for name, chance in chances.items()}


def _all_among(copies: Integers, called: Integers, drawn: int) -> Floats:
    """The chance that all the chromosomes drawn are among these copies."""
    steps = np.arange(drawn)[:, None]
    return np.asarray((np.maximum(copies - steps, 0) / np.maximum(called - steps, 1)).prod(axis=0))
