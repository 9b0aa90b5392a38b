"""Observed cells, and how they were observed, as the C++ engine takes them."""

import numpy as np

from driftfit import _sfs
from driftfit.data.genotyping import AxisCalls, Genotyping, weak_part
from driftfit.data.spectrum import Observations
from driftfit.model.demography import Quantity
from driftfit.model.engine import native_quantity

_MOST_PAIRED = 2000  # chromosomes; past that the engine takes only outbred, certain calls


def native_observations(
    observations: Observations,
    genotyping: Genotyping,
    folded: bool,
    misidentification: Quantity,
    mutations_per_generation: float | None = None,
) -> _sfs.Observations:
    cells, counts, masked = observations
    axes = []
    for axis, calls in enumerate(genotyping.axes):
        unpaired = calls.drawn_from or calls.haploids > 0
        sizes = (
            np.union1d(cells.called[:, axis], masked.called[:, axis]).tolist() if unpaired else []
        )
        by_depth = [*map(_sfs.CallChances, calls.calls, weak_part(calls))]
        axes.append(_sfs.Genotyping(by_depth, _pairs(calls, sizes)))
    return _sfs.Observations(
        _sfs.Cells(*cells),
        counts,
        _sfs.Cells(*masked),
        folded,
        native_quantity(misidentification),
        mutations_per_generation,
        axes,
        genotyping.depth_shares().tolist(),
        genotyping.sure_copies,
        genotyping.ascertained_in,
    )


def _pairs(calls: AxisCalls, sizes: list[int]) -> list[list[float]]:
    wanted = {size for size in sizes if size <= _MOST_PAIRED}
    return [
        calls.pairs(n).tolist() if n in wanted else [] for n in range(max(wanted, default=0) + 1)
    ]
