"""The observed and the expected spectrum of each sample and of each pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftfit.arrays import Floats, Integers
from driftfit.data.cells import Cells
from driftfit.data.spectrum import Spectrum
from driftfit.inference.prediction import Prediction, usual_size
from driftfit.inference.results.fit_result import FitResult

_MOST_IN_A_PAIR = 64  # chromosomes on an axis; more would leave most cells empty


@dataclass(frozen=True)
class Marginal:
    """Dense spectra, with NaN in the corners, above the fold, and where all is masked."""

    populations: tuple[str, ...]
    observed: Floats
    expected: Floats
    folded: bool

    @property
    def residuals(self) -> Floats:
        """Poisson deviance residuals: positive where the data has more than the model."""
        excess = self.observed - self.expected
        ratio = np.where(self.observed > 0, self.observed / np.maximum(self.expected, 1e-300), 1)
        deviance = 2 * (self.observed * np.log(ratio) - excess)
        return np.asarray(np.sign(excess) * np.sqrt(np.maximum(deviance, 0)))


def marginal(
    fit: FitResult, prediction: Prediction, hidden_cells: tuple[Cells, Floats], axes: Sequence[int]
) -> Marginal:
    """The model's side is computed on these axes alone, less what its hidden cells add to it."""
    data = fit.likelihood.data
    (cells, counts, _), (masked, masked_counts) = fit.likelihood.observations, hidden_cells
    sizes = np.array([usual_size(cells.called[:, axis], counts) for axis in axes])
    if len(axes) > 1:
        sizes = np.minimum(sizes, _MOST_IN_A_PAIR)
    grid = Cells.grid(sizes.tolist())
    shown = fit.observation_model.can_show(grid)
    unmasked = np.zeros(len(shown))
    unmasked[shown] = prediction.projected(grid.take(shown), axes)
    gained, lost = (
        _projected(masked.on_axes(axes), sign * masked_counts, sizes, data.folded)
        for sign in (-1, 1)
    )
    hidden = lost - gained
    shown &= unmasked - hidden >= 1e-4 * (lost + gained)
    observed = _projected(cells.on_axes(axes), counts, sizes, data.folded)
    return Marginal(
        tuple(data.populations[axis] for axis in axes),
        np.where(shown, observed, np.nan).reshape(sizes + 1),
        np.where(shown, unmasked - hidden, np.nan).reshape(sizes + 1),
        data.folded,
    )


def _projected(cells: Cells, counts: Floats, sizes: Integers, folded: bool) -> Floats:
    """The flattened dense spectrum at `sizes`, of the cells that have enough calls."""
    enough = np.all(cells.called >= sizes, axis=1) & (counts > 0)
    if not enough.any():
        return np.zeros((sizes + 1).prod())
    cells = cells.take(enough)
    spectrum = Spectrum(
        None,
        cells.called.max(axis=0).tolist(),
        cells.derived,
        counts[enough],
        called=cells.called,
        folded=folded,
    )
    return np.asarray(spectrum.project(sizes.tolist()).to_numpy().data.ravel())
