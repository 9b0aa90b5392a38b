"""The C++ SFS engine. `cpp/include/driftfit/sfs/` documents each name.

A table of cells is a pair of integer arrays: `derived`, with a row for each cell and a column for
each sample, and `sizes`, the chromosomes called, of the same shape or a single row for all cells.
"""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from driftfit.arrays import Floats

_Lists = Sequence[Sequence[float]]

# These structs are tuples of their fields.
Quantity = tuple[float, list[tuple[int, float]]]
Deme = tuple[str, list[Epoch], Quantity, list[int], list[Quantity]]
Pulse = tuple[list[int], int, Quantity, list[Quantity]]
Migration = tuple[int, int, Quantity, Quantity | None, Quantity | None]
Demography = tuple[list[Deme], list[Pulse], list[Migration], int]

class Epoch:
    def __init__(
        self, end_time: Quantity, start_size: Quantity, end_size: Quantity, linear: bool
    ) -> None: ...

class Sample:
    def __init__(self, deme: int, time: Quantity | None, inbreeding: Quantity) -> None: ...

class Cells:
    def __init__(self, derived: ArrayLike, sizes: ArrayLike) -> None: ...

class Options:
    def __init__(
        self, tolerance: float | None, memory: float | None, threads: int, device: str | None, /
    ) -> None: ...

class Expectation:
    def __init__(
        self, demography: Demography, samples: Sequence[Sample], cells: Cells, options: Options, /
    ) -> None: ...
    def values(self, parameters: ArrayLike, /) -> Floats: ...
    def jacobian(self, parameters: ArrayLike, /) -> Floats: ...  # cells x parameters
    def gradient(self, parameters: ArrayLike, weights: ArrayLike, /) -> Floats: ...
    def plan(self, parameters: ArrayLike, /) -> str: ...

class Evaluation:
    loglik: float
    error_bound: float  # on loglik
    doubt: str  # if that bound is too wide: a warning that names the cells to blame
    widened: int  # cells that needed more than double precision
    total_branch_length: float  # over unmasked cells; with missing calls, S / sum(S_pattern / T)
    expected_sites: float  # the observed number of SNPs when there is no mutation rate
    gradient: Floats  # from "gradient" on
    information: Floats  # from "information" on; parameters x parameters
    probabilities: Floats  # "scores": each cell's share m / T of its pattern of sample sizes
    scores: Floats  # "scores": cells x parameters, the gradient of ln(m / T)
    total_score: Floats  # from "information" on: the gradient of ln(total_branch_length)

class CallChances:
    def __init__(self, calls: _Lists, weak: _Lists) -> None: ...

class Genotyping:
    def __init__(self, by_depth: Sequence[CallChances], pairs: _Lists) -> None: ...

class Observations:
    def __init__(
        self,
        cells: Cells,  # distinct, polymorphic and unmasked; if folded, in dadi's lower half
        counts: ArrayLike,  # may be fractional or 0
        masked: Cells,  # distinct and polymorphic; if folded, in the lower half
        folded: bool,
        misidentification: Quantity,
        mutations_per_generation: float | None,  # mutation rate x sequence length
        genotyping: Sequence[Genotyping],
        depth_shares: _Lists,
        sure_copies: int,
        ascertained_in: Sequence[int],
    ) -> None: ...

def observed_lengths(
    demography: Demography,
    samples: Sequence[Sample],
    observations: Observations,
    parameters: ArrayLike,
    options: Options,
    /,
) -> Floats: ...

class Likelihood:
    def __init__(
        self,
        demography: Demography,
        samples: Sequence[Sample],
        observations: Observations,
        options: Options,
    ) -> None: ...
    def with_counts(self, counts: ArrayLike) -> Likelihood: ...
    def with_model(
        self, demography: Demography, samples: Sequence[Sample], options: Options, wrong: Quantity
    ) -> Likelihood: ...
    def evaluate(
        self,
        parameters: ArrayLike,
        derivatives: Literal["none", "gradient", "information", "scores"] = "none",
        searching: bool = False,  # put a smooth floor under rare cells, where else it would refine
    ) -> Evaluation: ...
    def plan(self, parameters: ArrayLike) -> str: ...

def instruction_set() -> str: ...
