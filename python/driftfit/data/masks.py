"""Rules that name cells to leave out of data and model alike."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from driftfit.arrays import Flags, Integers
from driftfit.data.cells import Cells
from driftfit.data.floors import Floor
from driftfit.errors import InputError, LimitError

# "singletons", "minor:K", "derived:K", a filter, or a test of (derived, called), each cells x axes.
Rule = str | Floor | Callable[[Integers, Integers], Flags]

MAX_CELLS = 10_000_000


def parse_rule(rule: str) -> tuple[str, int]:
    """The allele, "minor" or "derived", and the most copies of it that are masked."""
    parts = re.fullmatch(r"(minor|derived):(\d{1,8})", "minor:1" if rule == "singletons" else rule)
    if parts is None:
        raise InputError(f"{rule!r} is no rule for a mask: use singletons, minor:K or derived:K")
    if not int(parts[2]):
        raise InputError(f"the mask {rule} matches no SNP: K is the most copies to leave out")
    return parts[1], int(parts[2])


def cells_under(rule: Rule, patterns: Integers, names: Sequence[str]) -> Cells:
    """The cells that `rule` names, for each row of sample sizes in `patterns`."""
    if isinstance(rule, Floor):
        return _below(rule, patterns, names)
    if not isinstance(rule, str):
        _check_size(sum(math.prod(row) for row in (patterns + 1).tolist()))
        cells = Cells.join([Cells.grid(row) for row in patterns.tolist()])
        return cells.take(np.asarray(rule(cells.derived, cells.called), dtype=bool))
    allele, most = parse_rule(rule)
    if allele == "minor":
        return _below(Floor(most + 1), patterns, names)
    return _listed(patterns, patterns, np.full(len(patterns), most))


def unascertained(patterns: Integers, panel: Sequence[int]) -> Cells:
    """The cells of each pattern that do not vary on the `panel` axes."""
    free = patterns.copy()
    free[:, list(panel)] = 0
    absent = _listed(patterns, free, patterns.sum(axis=1))
    return Cells.join([absent, absent.mirrored()])


def hides_all(masked: Cells, patterns: Integers, folded: bool) -> Flags:
    """Whether a mask, in its canonical form, leaves each pattern no polymorphic cell."""
    row = Cells(0 * patterns, patterns).locate(Cells(0 * masked.derived, masked.called))
    weights = 1 + folded * (masked.fold_side < 0)
    hidden = np.bincount(row + 1, weights, len(patterns) + 1)[1:]
    return np.asarray(hidden >= (patterns + 1).prod(axis=1, dtype=float) - 2)


def _below(floor: Floor, patterns: Integers, names: Sequence[str]) -> Cells:
    most = floor.least(floor.counted(patterns, names)) - 1
    if floor.any_axis:  # each axis has few copies of one allele or of the other
        cells = _listed(patterns, np.minimum(patterns, 2 * most + 1), patterns.sum(axis=1))
        least = floor.least(cells.called)
        skipped = np.maximum(cells.called + 1 - 2 * least, 0)
        return Cells(cells.derived + skipped * (cells.derived >= least), cells.called)
    if floor.population is None:
        rare = _listed(patterns, patterns, most[:, 0])
    else:
        judged = np.array(names) == floor.population
        limits = np.where(judged, np.minimum(patterns, most), patterns)
        rare = _listed(patterns, limits, patterns.sum(axis=1))
    return Cells.join([rare, rare.mirrored()])


def _listed(patterns: Integers, on_axis: Integers, in_all: Integers) -> Cells:
    """The cells of each pattern with at most so many derived alleles on each axis, and in all."""
    pattern = np.arange(len(patterns))
    derived = np.zeros((len(patterns), 0), dtype=np.int64)
    for most in on_axis.T:
        choices = np.minimum(in_all[pattern] - derived.sum(axis=1), most[pattern]) + 1
        _check_size(int(choices.sum()))
        parent = np.repeat(np.arange(len(pattern)), choices)
        count = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        pattern, derived = pattern[parent], np.column_stack([derived[parent], count])
    return Cells(derived, patterns[pattern])


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(f"the mask needs a list of over {MAX_CELLS:,} cells; project first")
