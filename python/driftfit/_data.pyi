"""Counting alleles in C++. The headers in `cpp/include/driftfit/data` document each name."""

from collections.abc import Mapping, Sequence

import numpy as np
import tskit
from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Integers

class CallCounter:
    def __init__(
        self,
        samples: Sequence[tuple[str, int, bool]],  # name, group, haploid
        group_count: int,
        /,
    ) -> None: ...
    def count_matrix(
        self, matrix: ArrayLike, positions: ArrayLike, dosages: ArrayLike, /
    ) -> NDArray[np.int32]: ...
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

class ScanOptions:
    def __init__(self, keep_half_calls: bool, keep_filtered: bool, /) -> None: ...

class RecordScanner:
    counter: CallCounter
    def scan(self, data: bytes | memoryview, /) -> VcfRecords: ...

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
