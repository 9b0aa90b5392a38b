"""The spectrum that a model predicts."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftfit.arrays import Floats
from driftfit.data.cells import Cells
from driftfit.data.spectrum import MAX_DENSE_CELLS
from driftfit.errors import InputError, LimitError
from driftfit.model.document import GraphLike
from driftfit.model.engine import EngineOptions, native_expectation
from driftfit.model.model import Model, Values, to_vector
from driftfit.model.samples import SampleSizes, parse_samples


class Expectation:
    """Expected branch lengths as a function of a model's parameters. See `expected_sfs`.

    `native` computes the polymorphic cells alone, which are `rows` of the flattened result.
    """

    def __init__(
        self,
        model: Model | GraphLike,
        samples: SampleSizes,
        configs: ArrayLike | None = None,
        *,
        tolerance: float | None = None,
        memory: float | None = None,
        threads: int = 0,
        device: str | None = None,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model, {"parameters": []})
        self.samples = parse_samples(self.model, samples)
        sizes = [sample.size for sample in self.samples]
        cells = _all_cells(sizes) if configs is None else _listed_cells(configs, sizes)
        self.shape = tuple(n + 1 for n in sizes) if configs is None else (len(cells.derived),)
        self.rows = np.flatnonzero(cells.polymorphic)
        axes = [axis for axis, size in enumerate(sizes) if size]
        taken, wanted = [self.samples[a] for a in axes], cells.take(self.rows).on_axes(axes)
        options = EngineOptions(tolerance, memory, threads, device)
        self.native = native_expectation(self.model, taken, wanted, options)

    def values(self, values: Values | None = None) -> Floats:
        return self._spread(self.native.values(to_vector(self.model.parameters, values)))

    def jacobian(self, values: Values | None = None) -> dict[str, Floats]:
        """The derivative of every entry by each parameter."""
        columns = self.native.jacobian(to_vector(self.model.parameters, values)).T
        return dict(zip(self.model.names, map(self._spread, columns), strict=True))

    def plan(self, values: Values | None = None) -> str:
        """What an evaluation will do: the modes kept at each event, flops and memory."""
        return self.native.plan(to_vector(self.model.parameters, values))

    def _spread(self, polymorphic: Floats) -> Floats:
        result = np.zeros(self.shape)
        result.reshape(-1)[self.rows] = polymorphic
        return result


def expected_sfs(
    graph: GraphLike | Model, samples: SampleSizes, configs: ArrayLike | None = None, **options: Any
) -> Floats:
    """Expected branch lengths in generations; times mutation rate and length, expected counts.

    `samples` gives the chromosomes on each axis: `{"YRI": 20, ("CEU", 500): 4}` takes 20 at YRI's
    end time and 4 from CEU at time 500. The result has a value for each row of derived counts in
    `configs`, or else is the dense array. Monomorphic cells are 0. The options are those of
    `Expectation`: tolerance, memory, threads and device.
    """
    return Expectation(graph, samples, configs, **options).values()


def _all_cells(sizes: list[int]) -> Cells:
    count = math.prod(size + 1 for size in sizes)
    if count > MAX_DENSE_CELLS:
        raise LimitError(
            f"the dense spectrum would have {count:,} cells ({count * 8 / 10**9:,.1f} GB), over "
            f"the limit of {MAX_DENSE_CELLS:,}; list the configs that you need"
        )
    return Cells.grid(sizes)


def _listed_cells(configs: ArrayLike, sizes: list[int]) -> Cells:
    shape_rule = f"configs must be a table of whole numbers with {len(sizes)} columns"
    try:
        derived = np.asarray(configs)
    except ValueError:
        raise InputError(shape_rule) from None
    if derived.size == 0 or (derived.ndim == 1 and len(sizes) == 1):
        derived = derived.reshape(-1, len(sizes))
    if derived.dtype.kind not in "iuf" or derived.shape[1:] != (len(sizes),):
        raise InputError(shape_rule)
    valid = (derived >= 0) & (derived <= sizes)
    if derived.dtype.kind == "f":
        valid &= derived == np.rint(derived)
    if not valid.all():
        row = int(np.argmin(valid.all(axis=1)))
        raise InputError(
            f"configs row {row} is {derived[row].tolist()}, but derived counts are whole numbers "
            f"from 0 to the sample sizes {sizes}"
        )
    return Cells(derived.astype(np.int64, copy=False), np.array(sizes))
