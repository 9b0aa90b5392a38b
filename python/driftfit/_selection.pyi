"""The C++ time-series engine. `cpp/include/driftfit/` documents each name."""

from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Floats

# These structs are tuples of their fields.
Sample = tuple[float, int, int]
SizeHistory = Sequence[tuple[float, float, float, float, bool]]
Parameters = tuple[float, list[float], float, float | None, float | None]
Options = tuple[SizeHistory, list[float], bool, Grid | None, int, float]
ScanDesign = tuple[
    Sequence[Sequence[float]], Sequence[float], float, SizeHistory, float, float | None, float
]

class Method:
    __members__: ClassVar[dict[str, Method]]

class Grid:
    __members__: ClassVar[dict[str, Grid]]

def expm(
    birth: ArrayLike, death: ArrayLike, times: ArrayLike, method: Method, device: str | None, /
) -> Floats: ...
def symmetrise(birth: ArrayLike, death: ArrayLike, /) -> tuple[int, Floats, Floats, Floats]: ...
def make_grid(grid: Grid, states: int, ne: float, /) -> Floats: ...
def make_generator(frequencies: ArrayLike, gamma: float, h: float, /) -> tuple[Floats, Floats]: ...

class Decomposition:
    eigenvalues: Floats
    instability: float
    digits: int
    def __init__(self, birth: ArrayLike, death: ArrayLike, digits: int, /) -> None: ...
    def expm(self, times: ArrayLike, /) -> Floats: ...
    def _eigenvectors(self) -> Floats: ...

class Likelihood:
    def __init__(self, replicates: Sequence[Sequence[Sample]], options: Options, /) -> None: ...
    def value(self, parameters: Parameters, floor: float, /) -> float: ...
    def value_and_gradient(
        self, parameters: Parameters, floor: float, /
    ) -> tuple[float, *Parameters]: ...  # the value, then the gradient
    def trajectory(
        self, parameters: Parameters, replicate: int, times: ArrayLike, levels: ArrayLike, /
    ) -> tuple[Floats, Floats]: ...

class Scanner:
    def __init__(self, design: ScanDesign, /) -> None: ...
    def scan(
        self,
        sizes: ArrayLike,
        derived: ArrayLike,
        knots: ArrayLike,
        drops: ArrayLike,
        threads: int,
        device: str | None,
        /,
    ) -> NDArray[Any]: ...
    def likelihood_ratios(
        self, sizes: ArrayLike, derived: ArrayLike, s: float, threads: int, device: str | None, /
    ) -> Floats: ...
    def neutral_logliks(self, sizes: ArrayLike, derived: ArrayLike, threads: int, /) -> Floats: ...
