from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from driftfit.arrays import Floats

_Epochs = Sequence[tuple[float, float, float, float, bool]]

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
    def __init__(self, birth: ArrayLike, death: ArrayLike, digits: int, /) -> None: ...
    def expm(self, times: ArrayLike, /) -> Floats: ...
    def eigenvalues(self) -> Floats: ...
    def eigenvectors(self) -> Floats: ...
    def instability(self) -> float: ...
    def digits(self) -> int: ...

class Parameters:
    ne: float
    s: list[float]
    h: float
    age: float | None
    start: float | None
    def __init__(
        self, ne: float, s: Sequence[float], h: float, age: float | None, start: float | None, /
    ) -> None: ...

class Likelihood:
    def __init__(
        self,
        replicates: Sequence[Sequence[tuple[float, int, int]]],
        sizes: _Epochs,
        s_changes: Sequence[float],
        conditioned: bool,
        grid: Grid | None,
        states: int,
        tolerance: float,
    ) -> None: ...
    def value(self, parameters: Parameters, floor: float, /) -> float: ...
    def value_and_gradient(
        self, parameters: Parameters, floor: float, /
    ) -> tuple[float, Parameters]: ...
    def trajectory(
        self, parameters: Parameters, replicate: int, times: ArrayLike, levels: ArrayLike, /
    ) -> tuple[Floats, Floats]: ...

class Scanner:
    def __init__(
        self,
        times: Sequence[Sequence[float]],
        typical_sizes: Sequence[float],
        ne: float,
        sizes: _Epochs,
        h: float,
        start: float | None,
        s_max: float,
    ) -> None: ...
    def scan(
        self,
        sizes: ArrayLike,
        derived: ArrayLike,
        knots: ArrayLike,
        drops: ArrayLike,
        threads: int,
        device: str | None = None,
    ) -> NDArray[Any]: ...
    def likelihood_ratios(
        self,
        sizes: ArrayLike,
        derived: ArrayLike,
        s: float,
        threads: int,
        device: str | None = None,
    ) -> Floats: ...
    def neutral_logliks(self, sizes: ArrayLike, derived: ArrayLike, threads: int, /) -> Floats: ...
