"""Loci set aside on disk, so that a genome is read once and never held in memory."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from driftfit.errors import InputError, LimitError
from driftfit.selection.data.reading import Paths, read_parts
from driftfit.selection.data.series import Series
from driftfit.selection.data.tables import ScatteredLoci
from driftfit.wording import listed

_MOST_COLUMNS = 5000
_SAMPLE_LOCI = 40_000
_SAMPLE_CELLS = 4_000_000


class Spool:
    """`sample` holds evenly spaced loci, and has the design of them all."""

    def __init__(self, parts: Iterable[Series], file: IO[bytes]) -> None:
        self._file = file
        self._parts = self.loci = 0
        file.seek(0)
        stride = 1
        sampled: list[Series] = []
        for part in parts:
            pickle.dump(part, file)
            sampled.append(part[-self.loci % stride :: stride])
            self._parts, self.loci = self._parts + 1, self.loci + len(part)
            sample = Series.concatenate(sampled)
            columns = len(sample.design.columns)
            if columns > _MOST_COLUMNS:
                raise LimitError(
                    f"a scan takes at most {_MOST_COLUMNS} sampling times; see --round-dates"
                )
            while len(sample) > min(_SAMPLE_LOCI, _SAMPLE_CELLS // columns):
                sample, stride = sample[np.arange(0, len(sample), 2)], 2 * stride
            sampled = [sample]
        if not self.loci:
            raise InputError("there are no loci to scan")
        self.sample = sampled[0]

    def chunks(self, size: int) -> Iterator[Series]:
        """The loci in order, `size` at a time."""
        self._file.seek(0)
        rest = self.sample[:0]
        for _ in range(self._parts):
            part = pickle.load(self._file)
            for first in range(0, len(part), size):
                rest = Series.concatenate([rest, part[first : first + size]])
                if len(rest) >= size:
                    yield rest[:size]
                    rest = rest[size:]
        if len(rest):
            yield rest


@contextmanager
def spooled(source: Series | Paths, reading: dict[str, Any], progress: bool) -> Iterator[Spool]:
    """`reading` holds the options of `read_series`."""
    with tempfile.TemporaryFile() as file:
        if isinstance(source, Series):
            if reading:
                raise InputError(f"a Series is read already, and takes no {listed(reading)}")
            spool = Spool([source], file)
        else:
            try:
                spool = Spool(read_parts(source, progress=progress, **reading), file)
            except ScatteredLoci:
                spool = Spool(read_parts(source, whole=True, **reading), file)
        yield spool
