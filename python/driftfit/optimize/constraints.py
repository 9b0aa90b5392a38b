"""Where a search may go. In its coordinates u, every rule is linear."""

from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats

MARGIN = 1e-7  # kept between two ordered numbers, so that they never tie


class Halfspaces(NamedTuple):
    """rows @ u >= offsets"""

    rows: Floats
    offsets: Floats

    def slack(self, u: Floats) -> Floats:
        return self.rows @ u - self.offsets

    def joined(self, other: "Halfspaces") -> "Halfspaces":
        return Halfspaces(
            np.vstack([self.rows, other.rows]), np.append(self.offsets, other.offsets)
        )


class Constraints:
    """A box and further `relations`, which together are `allowed`.

    `kinks` are planes that a search may cross, but at which the objective's gradient jumps.
    """

    def __init__(
        self,
        lower: Floats,
        upper: Floats,
        relations: Halfspaces | None = None,
        kinks: Halfspaces | None = None,
    ) -> None:
        identity = np.eye(len(lower))
        box = Halfspaces(np.vstack([identity, -identity]), np.append(lower, -upper))
        self.lower, self.upper = lower, upper
        self.allowed = box.joined(relations) if relations else box
        self.kinks = kinks or Halfspaces(identity[:0], lower[:0])

    def nearest(self, u: Floats) -> Floats | None:
        """An allowed point near u, by repeated projection; None if there is none."""
        for _ in range(200 * (len(u) + 1)):
            slack = self.allowed.slack(u)
            if slack.min(initial=0) >= -1e-13:
                return u
            worst = int(np.argmin(slack))
            if not (row := self.allowed.rows[worst]).any():
                break
            spare = MARGIN if worst >= 2 * len(u) else 0  # ends the search in a finite time
            u = u + (spare - slack[worst]) * row / (row @ row)
        return None
