"""Rules that name cells to leave out of data and model alike."""

import math
import re
from collections.abc import Callable

import numpy as np

from driftfit.arrays import Flags, Integers
from driftfit.data.cells import Cells
from driftfit.errors import InputError, LimitError

# "singletons", "minor:K", "derived:K", or a test of (derived, called), each cells x axes.
Rule = str | Callable[[Integers, Integers], Flags]

MAX_CELLS = 10_000_000


def parse_rule(rule: str) -> tuple[str, int]:
    """The allele, "minor" or "derived", and the most copies of it that are masked."""
    parts = re.fullmatch(r"(minor|derived):(\d{1,8})", "minor:1" if rule == "singletons" else rule)
    if parts is None:
        raise InputError(f"{rule!r} is no rule for a mask: use singletons, minor:K or derived:K")
    return parts[1], int(parts[2])


def cells_under(rule: Rule, patterns: Integers) -> Cells:
    """The cells that `rule` names, for each row of sample sizes in `patterns`."""
    if not isinstance(rule, str):
        _check_size(sum(math.prod(row) for row in (patterns + 1).tolist()))
        cells = Cells.join([Cells.grid(row) for row in patterns.tolist()])
        return cells.take(np.asarray(rule(cells.derived, cells.called), dtype=bool))
    allele, most = parse_rule(rule)
    rare = _up_to(most, patterns)
    rare = rare.take(rare.polymorphic)
    return Cells.join([rare, rare.mirrored()]) if allele == "minor" else rare


def _up_to(most: int, patterns: Integers) -> Cells:
    """The cells with `most` derived alleles or fewer in all."""
    pattern = np.arange(len(patterns))
    derived = np.zeros((len(patterns), 0), dtype=np.int64)
    for sizes in patterns.T:
        choices = np.minimum(most - derived.sum(axis=1), sizes[pattern]) + 1
        _check_size(int(choices.sum()))
        parent = np.repeat(np.arange(len(pattern)), choices)
        count = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        pattern, derived = pattern[parent], np.column_stack([derived[parent], count])
    return Cells(derived, patterns[pattern])


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(f"the mask needs a list of over {MAX_CELLS:,} cells; project first")
