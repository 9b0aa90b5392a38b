"""What a fitted model expects in the cells of its data, or of fewer samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from driftfit import _sfs
from driftfit.arrays import Floats, Integers
from driftfit.data import masks
from driftfit.data.cells import Cells
from driftfit.data.genotyping import Genotyping
from driftfit.data.spectrum import Observations
from driftfit.inference.likelihood import Likelihood
from driftfit.model.engine import native_model
from driftfit.observation.native import native_observations

_SITES_DROPPED = 0.1  # at most, by each axis's projection when calls are missing


class Fitted(Protocol):
    @property
    def likelihood(self) -> Likelihood: ...

    @property
    def x(self) -> Floats: ...


def usual_size(called: Integers, counts: Floats) -> int:
    """The chromosomes that most SNPs reach on one axis."""
    sites = np.cumsum(np.bincount(called, counts * (called > 0)))
    return max(int(np.searchsorted(sites, _SITES_DROPPED * sites[-1])), 1)


class Prediction:
    """Turns branch lengths into counts, for each pattern of called chromosomes in the data."""

    def __init__(self, fit: Fitted) -> None:
        self._like, self._x = fit.likelihood, fit.x
        self._genotyping = self._like.data.genotyping
        self._unselected = replace(self._genotyping.without_doubt(), ascertained_in=())
        cells, counts, masked = self._like.observations
        pattern = self._like.patterns
        member = np.unique(pattern, return_index=True)[1]
        self.called = cells.called[member]  # patterns x axes
        expected = self._like.native.evaluate(fit.x).expected_sites
        self.sites = np.bincount(pattern, counts) * expected / counts.sum()
        masked = masked.take(self._pattern_of(masked) >= 0)
        totals = self._lengths(cells.take(member), self._genotyping, masked=masked)[len(member) :]
        self.sites_per_length = self.sites / totals

    def counts(self, cells: Cells, genotyping: Genotyping | None = None) -> Floats:
        """The expected count in cells that could be observed; 0 where no SNP has their calls."""
        rates: Floats = np.append(self.sites_per_length, 0)[self._pattern_of(cells)]
        return rates * self._lengths(cells, genotyping or self._genotyping)[: len(rates)]

    def hidden(self, *, unascertained: bool = True) -> tuple[Cells, Floats]:
        """The cells that have lost SNPs to a mask, to doubt or to ascertainment, and how many."""
        data, copies = self._like.data, self._genotyping.sure_copies
        parts = [data.masked]
        if copies:
            parts.append(masks.cells_under(f"minor:{copies - 1}", self.called, data.populations))
        if unascertained and (panel := self._genotyping.ascertained_in):
            parts.append(masks.unascertained(self.called, panel))
        cells = Cells.join(parts).distinct()[0]
        cells = cells.take(self._like.observation_model.can_show(cells))
        counts = self.counts(cells, replace(self._genotyping, sure_copies=0, ascertained_in=()))
        partly = self._genotyping.can_keep(cells) & (data.masked.locate(cells) < 0)
        counts[partly] -= self.counts(cells.take(partly))
        return cells, counts

    def on_axis(self, cells: Cells, axis: int) -> Floats:
        """The counts in cells of one axis, each at its own calls, if no site were hidden."""
        rates = np.bincount(self.called[:, axis], self.sites_per_length)[cells.called[:, 0]]
        return rates * self._marginal_lengths(cells, self._unselected.on_axes([axis]), [axis])

    def projected(self, cells: Cells, axes: Sequence[int]) -> Floats:
        """The counts in a projection onto some axes, if no site were hidden."""
        enough = np.all(self.called[:, axes] >= cells.sizes, axis=1)
        return float(self.sites_per_length[enough].sum()) * self.branch_lengths(cells, axes)

    def branch_lengths(self, cells: Cells, axes: Sequence[int]) -> Floats:
        """For a projection onto some axes, if no site were hidden. With errors, some may be < 0."""
        called, sizes = self.called[:, axes], cells.sizes.tolist()
        enough = np.all(called >= sizes, axis=1)
        genotyping = self._unselected.on_axes(axes)
        genotyping = genotyping.projected(called[enough], self.sites_per_length[enough], sizes)
        return self._marginal_lengths(cells, genotyping, axes)

    def _marginal_lengths(
        self, cells: Cells, genotyping: Genotyping, axes: Sequence[int]
    ) -> Floats:
        if not self._unselected.certain:
            # Errors show sites that are fixed, whose length depends on which demes are sampled.
            others = [axis for axis in range(self.called.shape[1]) if axis not in axes]
            genotyping = Genotyping(genotyping.axes + Genotyping.plain(len(others)).axes)
            padded = (np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, len(others))]) for a in cells)
            cells, axes = Cells(*padded), [*axes, *others]
        return self._lengths(cells, genotyping, axes)[: len(cells.derived)]

    def _pattern_of(self, cells: Cells) -> Integers:
        patterns = Cells(0 * self.called, self.called)
        return patterns.locate(Cells(0 * cells.derived, cells.called))

    def _lengths(
        self,
        cells: Cells,
        genotyping: Genotyping,
        axes: Sequence[int] | None = None,
        masked: Cells | None = None,
    ) -> Floats:
        """Of each cell, then of each pattern's total."""
        if not len(cells.derived):
            return np.zeros(0)
        like = self._like
        chosen = range(len(like.samples)) if axes is None else axes
        samples, inbreeding = (
            [like.samples[i] for i in chosen],
            [like.inbreeding[i] for i in chosen],
        )
        none = np.zeros(0, dtype=np.int64)
        listed = Observations(cells, none.astype(float), masked or cells.take(none))
        return _sfs.observed_lengths(
            *native_model(like.model, samples, len(like.parameters), inbreeding),
            native_observations(listed, genotyping, like.data.folded, like.misidentification),
            self._x,
            like.options.native(),
        )
