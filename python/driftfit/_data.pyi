"""Counting alleles in C++. The headers in `cpp/include/driftfit/data` document each name."""

from collections.abc import Mapping, Sequence

import numpy as np
import tskit
from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Floats, Integers

FREQUENCY_CLASSES: int
LIKELIHOOD_READINGS: int
MOST_SUPPORT: int

def likelihood_readings(ref: Floats, both: Floats, alt: Floats, /) -> NDArray[np.uint16]: ...
def supports() -> NDArray[np.int32]: ...
def recall(
    readings: NDArray[np.uint16], members: Sequence[int], /
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def count_readings(
    readings: NDArray[np.uint16], members: Sequence[int], counts: Floats, /
) -> None: ...

class CallCounter:
    def __init__(
        self,
        samples: Sequence[tuple[str, int, bool]],  # name, group, haploid
        group_count: int,
        /,
    ) -> None: ...
    def draw_keys(self, positions: ArrayLike, /) -> Integers: ...
    def count_matrix(
        self, matrix: ArrayLike, draw_keys: ArrayLike, dosages: ArrayLike, /
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
    def group_sizes(self) -> list[int]: ...

class VcfRecords:
    chromosomes: list[str]
    names: list[str]
    half_calls: NDArray[np.int32]
    bytes: int
    run_lengths: Integers
    positions: Integers
    offsets: Integers
    spans: Integers
    kinds: NDArray[np.uint8]
    filtered: NDArray[np.uint8]
    alleles: NDArray[np.uint8]
    ancestral: NDArray[np.uint8]
    counts: NDArray[np.int32]
    diploids: NDArray[np.int32]
    has_readings: NDArray[np.uint8]
    readings: NDArray[np.uint16]

class ScanOptions:
    def __init__(self, keep_half_calls: bool, keep_filtered: bool, /) -> None: ...

class RecordScanner:
    counter: CallCounter
    def scan(self, data: bytes | memoryview, readings: bool, /) -> VcfRecords: ...

class VcfScanner(RecordScanner):
    def __init__(self, counter: CallCounter, options: ScanOptions, first_line: int, /) -> None: ...

class BcfScanner(RecordScanner):
    def __init__(
        self,
        counter: CallCounter,
        options: ScanOptions,
        contigs: Mapping[int, str],
        keys: Mapping[str, int],
        /,
    ) -> None: ...

class TreeCounter:
    def __init__(
        self, trees: tskit.TreeSequence, groups: ArrayLike, group_count: int, /
    ) -> None: ...
    def count(
        self, positions: ArrayLike, nodes: ArrayLike, /
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]: ...
