"""Sets of sites, as half-open intervals on one line along which the contigs lie."""

import tempfile
import weakref

import numpy as np
from isal import isal_zlib

from driftfit.arrays import Integers

_BYTES_IN_MEMORY = 1 << 14


class Intervals:
    """The union of intervals, which may overlap and come in any order."""

    def __init__(self, starts: Integers, ends: Integers) -> None:
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        first = np.append(True, starts[1:] > ends[:-1])
        self.starts, self.ends = starts[first], ends[np.append(first[1:], True)]
        self._lengths = self.ends - self.starts
        self._earlier = np.cumsum(self._lengths) - self._lengths

    def sites_before(self, points: Integers) -> Integers:
        interval = np.maximum(np.searchsorted(self.starts, points) - 1, 0)
        within = np.clip(points - self.starts[interval], 0, self._lengths[interval])
        return np.asarray(self._earlier[interval] + within)


class Coverage:
    """The sites met so far. They wait in a scratch file, which sorted input never reads."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._batches: list[tuple[int, int, int, int]] = []  # start, end, offset, bytes
        self._end = 0

    def add(self, starts: Integers, ends: Integers) -> Intervals | None:
        """Returns the earlier sites that may lie among these, if there are any."""
        if not len(starts):
            return None
        low, high = int(starts.min()), int(ends.max())
        near = []
        if low < self._end:
            near = [self._load(*b[2:]) for b in self._batches if b[0] < high and b[1] > low]
        packed = isal_zlib.compress(np.diff([starts, ends], prepend=0).tobytes(), 0)
        self._batches.append((low, high, self._file.seek(0, 2), self._file.write(packed)))
        self._end = max(self._end, high)
        return Intervals(*np.concatenate(near, axis=1)) if near else None

    def _load(self, offset: int, size: int) -> Integers:
        self._file.seek(offset)
        steps = np.frombuffer(isal_zlib.decompress(self._file.read(size)), dtype=np.int64)
        return np.cumsum(steps.reshape(2, -1), axis=1)


def disjoint(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The same intervals, each without what those that start before it cover."""
    if np.all(starts[1:] >= ends[:-1]):
        return starts, ends
    order = np.argsort(starts, kind="stable")
    reached = np.empty_like(ends)
    reached[order] = np.append(0, np.maximum.accumulate(ends[order])[:-1])
    starts = np.maximum(starts, reached)
    return starts, np.maximum(ends, starts)
