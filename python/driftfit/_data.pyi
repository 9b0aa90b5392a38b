"""The C++ VCF scanner. `cpp/include/driftfit/data/vcf.hpp` documents each name."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class VcfRecords:
    chromosomes: list[str]
    names: list[str]
    half_calls: int
    run_lengths: NDArray[np.int64]
    positions: NDArray[np.int64]
    spans: NDArray[np.int64]
    kinds: NDArray[np.uint8]
    filtered: NDArray[np.uint8]
    alleles: NDArray[np.uint8]
    ancestral: NDArray[np.uint8]
    counts: NDArray[np.int32]

class VcfScanner:
    def __init__(
        self,
        samples: Sequence[tuple[str, int, bool]],  # name, group, haploid
        group_count: int,
        keep_half_calls: bool,
        first_line: int,
    ) -> None: ...
    def scan(self, text: bytes | memoryview) -> VcfRecords: ...
    def group_sizes(self) -> NDArray[np.int64]: ...
