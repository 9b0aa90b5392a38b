"""The ways to set a larger model's parameters so that it becomes a smaller one.

Each number of a model is affine in its parameters, so to equate two numbers is a linear equation:
`left @ larger's parameters = right @ (smaller's parameters, 1)`. Which numbers to equate depends on
how the epochs line up. An epoch of the larger model either copies one of the smaller, or goes on
with a constant one, so that a size change vanishes, or shrinks to no length. A depth-first search
tries those in that order, and leaves a branch as soon as its equations contradict each other.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.inference.checks.numbers import EpochRows, Numbers, Row

_MOST_STEPS = 5000  # of the search
_ROUNDING = 1e-9

_Equation = tuple[Row, Row]  # the larger model's number, and the smaller's


class Equations(NamedTuple):
    """Independent and consistent. The rows of `left` are orthonormal."""

    left: Floats
    right: Floats

    def with_(self, equations: Sequence[_Equation]) -> "Equations | None":
        """None if these contradict them. A number with no effect in the smaller model is free."""
        left, right = self
        for full, simple in equations:
            if simple is None:
                continue
            if full is None:
                return None
            size = max(np.abs(full).max(), np.abs(simple).max(), 1e-300)
            own, other = full[:-1] / size, np.append(simple[:-1], simple[-1] - full[-1]) / size
            length, known = np.linalg.norm(own), left @ own
            own, other = own - known @ left, other - known @ right
            if (rest := np.linalg.norm(own)) > _ROUNDING * length:
                left, right = np.vstack([left, own / rest]), np.vstack([right, other / rest])
            elif np.abs(other).max() > _ROUNDING:
                return None
        return Equations(left, right)


def embeddings(simple: Numbers, full: Numbers, counts: tuple[int, int]) -> Iterator[Equations]:
    """`counts` are the numbers of free parameters, in the same order."""
    if simple.ancestors != full.ancestors or simple.others.keys() - full.others.keys():
        return
    zero = np.zeros(counts[0] + 1)
    start = Equations(np.zeros((0, counts[1])), np.zeros((0, len(zero)))).with_(
        [
            (row, simple.others.get(key, None if key[0] == "time" else zero))
            for key, row in full.others.items()
        ]
    )
    demes = [(simple.epochs[name], epochs) for name, epochs in full.epochs.items()]
    # The deme, how many epochs of the smaller and of the larger model are placed, and the result.
    stack = [(0, 0, 0, start)]
    for _ in range(_MOST_STEPS):
        if not stack:
            return
        deme, few, many, equations = stack.pop()
        if equations is None:
            continue
        if deme == len(demes):
            yield equations
            continue
        small, large = demes[deme]
        if len(small) - few > len(large) - many:
            continue
        if many == len(large):
            stack.append((deme + 1, 0, 0, equations))
            continue
        for placed, more in reversed([*_choices(small, few, large[many], zero)]):
            stack.append((deme, placed, many + 1, equations.with_(more)))


def _choices(
    small: Sequence[EpochRows], placed: int, epoch: EpochRows, zero: Floats
) -> Iterator[tuple[int, list[_Equation]]]:
    """What the larger model's next epoch can be, and how many of `small` are placed then."""

    def like(other: EpochRows) -> bool:
        return other.inbreeding == epoch.inbreeding and other.curve in ("constant", epoch.curve)

    def sizes(other: EpochRows) -> list[_Equation]:
        return [(epoch.start_size, other.start_size), (epoch.end_size, other.end_size)]

    if placed < len(small) and like(own := small[placed]):
        yield placed + 1, [(epoch.start_time, own.start_time), *sizes(own)]
    if placed and like(last := small[placed - 1]) and last.curve == "constant":
        yield placed, sizes(last)
    if epoch.start_time is not None and epoch.end_time is not None:
        yield placed, [(epoch.start_time - epoch.end_time, zero)]
