"""The observed and the expected count of each class of SNPs.

The joint spectrum is too large to list, so the model is evaluated on one or two axes at a time.
What masks, doubt and ascertainment hide is then taken away.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.cells import Cells
from driftfit.inference.adequacy import classes
from driftfit.inference.adequacy.classes import SnpClass
from driftfit.inference.maximum.curvature import Replicates
from driftfit.inference.prediction import Fitted, Prediction, usual_size

_MOST_IN_A_PAIR = 10  # chromosomes on an axis
_MOST_PAIRS = 45
_MOST_CELLS = 20_000  # of one axis; the rarest numbers of calls are left out
_MOST_UNASCERTAINED = 200_000  # cells; past that only the panel is looked at, which hides none

_Weigh = Callable[[Cells], dict[SnpClass, Floats]]


class Count(NamedTuple):
    """The model's side is scaled to the observed number of SNPs."""

    of: SnpClass
    observed: float
    expected: float
    observed_members: float  # the same with no signs, so these differ only for a contrast
    expected_members: float
    hidden: float  # members that the model expects and the data could not show
    by_replicate: Floats  # empty if there are no blocks or bootstraps


class ClassCounter:
    def __init__(self, fit: Fitted, replicates: Replicates) -> None:
        self._data, self._replicates = fit.likelihood.data, replicates
        self._can_show = fit.likelihood.observation_model.can_show
        self._prediction = prediction = Prediction(fit)
        self.expected_snps = float(prediction.sites.sum())
        self._scale = replicates.observations.counts.sum() / self.expected_snps
        self._axes = np.flatnonzero(prediction.called.max(axis=0)).tolist()
        panel = self._data.genotyping.ascertained_in
        outside = np.delete(prediction.called + 1, panel, axis=1).prod(axis=1, dtype=float).sum()
        self._panel_only = bool(panel) and outside > _MOST_UNASCERTAINED
        if self._panel_only:
            self._axes = [axis for axis in self._axes if axis in panel]
        self._hidden = prediction.hidden(unascertained=not self._panel_only)

    def counts(self) -> Iterator[Count]:
        for axis in self._axes:
            yield from self._within(axis)
        neighbours_first = sorted(combinations(self._axes, 2), key=lambda pair: pair[1] - pair[0])
        for pair in neighbours_first[:_MOST_PAIRS]:
            yield from self._between(list(pair))

    def _within(self, axis: int) -> Iterator[Count]:
        """Nothing is projected, as that would blur singletons and even counts."""
        prediction, names = self._prediction, self._data.populations
        snps = np.bincount(prediction.called[:, axis], prediction.sites)
        sizes = np.array([n for n in np.argsort(-snps, kind="stable") if n > 1 and snps[n]], int)
        if not len(sizes):
            return
        sizes = sizes[np.cumsum(sizes) <= max(_MOST_CELLS, sizes[0])]
        cells = Cells.join([Cells.grid([size]) for size in sizes.tolist()])
        cells = cells.take(self._can_show(cells))

        def weigh(cells: Cells) -> dict[SnpClass, Floats]:
            place = f" in {names[axis]}" if len(names) > 1 else ""
            listed = np.isin(cells.called[:, 0], sizes)
            found = classes.within(cells, place, self._data.folded)
            return {kind: weights * listed for kind, weights in found.items()}

        yield from self._counted([axis], weigh, cells, prediction.on_axis(cells, axis))

    def _between(self, axes: list[int]) -> Iterator[Count]:
        cells, counts, _ = self._replicates.observations
        sizes = [min(usual_size(cells.called[:, axis], counts), _MOST_IN_A_PAIR) for axis in axes]
        if not np.all(self._prediction.called[:, axes] >= sizes, axis=1).any():
            return
        grid = Cells.grid(sizes)
        grid = grid.take(self._can_show(grid))
        names = [self._data.populations[axis] for axis in axes]
        weigh = partial(classes.between, names=names, sizes=sizes)
        yield from self._counted(axes, weigh, grid, self._prediction.projected(grid, axes))

    def _counted(
        self, axes: list[int], weigh: _Weigh, cells: Cells, expected: Floats
    ) -> Iterator[Count]:
        """`expected` is for `cells`, on these axes, if nothing were hidden."""
        _, observations, replicates = self._replicates
        hidden_cells, hidden = self._hidden
        parts = [observations.cells.on_axes(axes), cells, hidden_cells.on_axes(axes)]
        kinds, kind = Cells.join(parts).distinct()
        ends = np.cumsum([len(part.derived) for part in parts[:2]])
        own, *others = np.split(kind, ends)
        amounts = observations.counts, self._scale * expected, self._scale * hidden
        seen, whole, lost = (
            np.bincount(rows, amount, len(kinds.derived))
            for rows, amount in zip([own, *others], amounts, strict=True)
        )
        for snp_class, weights in weigh(kinds).items():
            members = np.abs(weights)
            if members @ (seen + np.abs(whole)) > 0:
                yield Count(
                    snp_class,
                    float(weights @ seen),
                    float(weights @ (whole - lost)),
                    float(members @ seen),
                    max(float(members @ (whole - lost)), 0.0),
                    float(members @ np.abs(lost)),
                    np.zeros(0) if replicates is None else replicates @ weights[own],
                )
