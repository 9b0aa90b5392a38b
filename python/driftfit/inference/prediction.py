"""What a fitted model expects in the cells of its data, or of fewer samples."""

from collections.abc import Sequence

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.cells import Cells, distinct_rows
from driftfit.inference.results.fit_result import FitResult
from driftfit.model.engine import native_expectation


def branch_lengths(fit: FitResult, cells: Cells, axes: Sequence[int] | None = None) -> Floats:
    """For polymorphic cells on some of the data's axes, observed as the data is."""
    like, x = fit.likelihood, fit.x[: len(fit.model.parameters)]
    if not len(cells.derived):
        return np.zeros(0)
    samples = like.samples if axes is None else [like.samples[axis] for axis in axes]
    return fit.observation_model.predict(
        cells, lambda true: native_expectation(fit.model, samples, true, like.options).values(x)
    )


class Prediction:
    """Turns branch lengths into counts, for each pattern of called chromosomes in the data."""

    def __init__(self, fit: FitResult) -> None:
        self._fit = fit
        cells, counts, _ = fit.likelihood.observations
        member, pattern = distinct_rows(list(cells.called.T))
        self.called = cells.called[member]  # patterns x axes
        result = fit.likelihood.native.evaluate(fit.x, "none" if len(member) == 1 else "scores")
        self.sites = np.bincount(pattern, counts) * result.expected_sites / counts.sum()
        if len(member) == 1:
            totals = np.array([result.total_branch_length])
        else:  # a cell's length over its share is its pattern's total
            order = np.lexsort((-result.probabilities, pattern))
            likeliest = order[np.unique(pattern[order], return_index=True)[1]]
            totals = branch_lengths(fit, cells.take(likeliest)) / result.probabilities[likeliest]
        self.sites_per_length = self.sites / totals

    def counts(self, cells: Cells) -> Floats:
        """The expected count in polymorphic cells; 0 where no SNP has their pattern of calls."""
        nothing = np.zeros_like
        pattern = Cells(nothing(self.called), self.called).locate(
            Cells(nothing(cells.derived), cells.called)
        )
        rates: Floats = np.append(self.sites_per_length, 0)[pattern]
        return rates * branch_lengths(self._fit, cells)
