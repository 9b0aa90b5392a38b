from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from driftfit import _selection, _sfs
from driftfit.arrays import Floats

STATE: Any
HANDLER: dict[str, Any]

class Arguments:
    def __init__(
        self, defaults: Sequence[float], slots: Sequence[int], threads: int, raises: bool
    ) -> None: ...

class Function:
    number: int
    def __call__(self, inputs: ArrayLike, rows: int) -> Floats: ...

def sfs_loglik(arguments: Arguments, likelihood: _sfs.Likelihood) -> tuple[Function, Function]: ...
def series_loglik(
    arguments: Arguments, likelihood: _selection.Likelihood, offset: float, oldest_age: float
) -> tuple[Function, Function]: ...
def expected_sfs(
    arguments: Arguments, expectation: _sfs.Expectation
) -> tuple[Function, Function]: ...
