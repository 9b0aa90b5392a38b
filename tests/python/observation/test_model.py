import numpy as np
import pytest

import driftfit
from driftfit import examples
from driftfit.data.cells import Cells
from driftfit.observation.model import ObservationModel

GRID = Cells.grid([3, 5])


@pytest.fixture(params=[(False, 0), (False, 0.2), (True, 0), (True, 0.2)], ids=str)
def observation(request):
    return ObservationModel(*request.param)


def predict(observation, cells, true_amounts):
    sources = observation.sources(cells)
    seen, amounts = observation.apply(sources, true_amounts(sources))
    return np.array([amounts[np.all(seen.derived == cell, axis=1)].sum() for cell in cells.derived])


def test_the_map_is_that_of_dense_arrays(observation):
    true = np.random.default_rng(0).random((4, 6))
    wrong = observation.misidentification
    seen = (1 - wrong) * true + wrong * true[::-1, ::-1]
    if observation.folded:
        copies = np.add.outer(range(4), range(6))
        seen = (seen + seen[::-1, ::-1]) * np.select([copies < 4, copies == 4], [1, 0.5])
    some = GRID.take(np.flatnonzero(observation.can_show(GRID))[[5, 0, 5, 9, 8]])
    found = predict(observation, some, lambda cells: true[*cells.derived.T])
    assert found == pytest.approx(seen[*some.derived.T], rel=1e-14)


def test_the_engine_applies_the_same_map(observation):
    data = driftfit.read_sfs(examples.DATA).project([3, 5])
    data, model = data.fold() if observation.folded else data, driftfit.Model(examples.TRUTH)
    like = driftfit.Likelihood(model, data, misidentification=observation.misidentification)
    true = driftfit.expected_sfs(model, {"North": 3, "South": 5})
    lengths = predict(observation, like.observations.cells, lambda cells: true[*cells.derived.T])
    shares = like.variant().native.evaluate(like.vector(), "scores").probabilities
    assert shares == pytest.approx(lengths / true.sum(), rel=1e-4)


def test_drawn_snps_follow_the_map(observation):
    counts = 1e6 * np.arange(1, 25)
    true = driftfit.Spectrum(None, [3, 5], GRID.derived, counts)
    drawn = observation.draw(true, np.random.default_rng(0))
    cells = GRID.take(observation.can_show(GRID))
    expected = predict(observation, cells, true.counts_on)
    assert np.all(abs(drawn.counts_on(cells) - expected) < 5 * np.sqrt(expected))


def test_a_fitted_share_follows_the_demography():
    observation = ObservationModel(False, 0.01, fit_misidentification=True)
    assert observation.quantities(2)["misidentification"]([7, 8, 0.3]) == 0.3
    assert observation.at({"misidentification": 0.3}).misidentification == 0.3
