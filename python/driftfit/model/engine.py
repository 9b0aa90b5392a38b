"""The settings of the C++ engine."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from driftfit.errors import InputError

if TYPE_CHECKING:
    from driftfit import _sfs


@dataclass(frozen=True)
class EngineOptions:
    tolerance: float | None = None  # larger is faster and less exact
    memory: float | None = None  # bytes
    threads: int = 0  # 0 for all allowed cores
    device: str | None = None  # "cpu" or "cuda"

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 < self.tolerance < 1:
            raise InputError(f"tolerance must lie between 0 and 1, not {self.tolerance}")
        if self.memory is not None and not 0 < self.memory < math.inf:
            raise InputError(f"memory must be a positive number of bytes, not {self.memory}")
        if self.threads < 0:
            raise InputError(f"threads must not be negative, not {self.threads}")

    def native(self) -> "_sfs.Options":
        from driftfit import _sfs

        return _sfs.Options(
            tolerance=self.tolerance, memory=self.memory, threads=self.threads, device=self.device
        )
