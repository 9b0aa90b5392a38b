import numpy as np
import pytest
from scipy import stats

from driftfit.errors import InputError, ModelError
from driftfit.model.epoch import Epoch
from driftfit.selection import Series, loglik, simulate
from driftfit.selection.model.sizes import SizeHistory

SHRINKING = SizeHistory((Epoch(np.inf, 60, 900, 900), Epoch(60, 0, 900, 80)))


@pytest.mark.parametrize(
    "model",
    [
        {"Ne": 200, "s": 0.02, "h": 0.2, "start": 0.3},
        {"Ne": SHRINKING, "s": [0.02, -0.02], "s_changes": [30]},
        {"Ne": 200, "s": 0.02, "age": 100},
    ],
)
def test_outcomes_are_as_frequent_as_the_likelihood_says(model):
    design = {"generations_ago": [70, 0], "n": [2, 3]}
    drawn = simulate(**design, **model, loci=5000, seed=1).derived
    outcomes = (Series.from_rows(**design, derived=each) for each in np.ndindex(3, 4))
    expected = np.exp([loglik(series, **model) for series in outcomes])
    observed = np.bincount(drawn @ [4, 1], minlength=12)
    assert stats.chisquare(observed, 5000 * expected / expected.sum()).pvalue > 1e-3


def test_neutral_starts_have_the_density_one_over_x():
    drawn = simulate(generation=[0], n=6, Ne=1e5, start="neutral", loci=40_000, seed=1).derived
    observed, expected = np.bincount(drawn[:, 0])[1:], 1 / np.arange(1, 7)
    assert stats.chisquare(observed, expected * observed.sum() / expected.sum()).pvalue > 1e-3


def test_replicates_share_their_start_and_a_seed_repeats():
    design = {"generation": [0, 5], "n": 10**6, "Ne": 50, "loci": 20, "replicates": 2, "seed": 4}
    drawn = simulate(**design).derived
    assert abs(drawn[:, 0] - drawn[:, 2]).max() < 3000 < abs(drawn[:, 1] - drawn[:, 3]).max()
    assert (simulate(**design).derived == drawn).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"generation": [0, 1.5]}, InputError, "whole generations"),
        ({"n": [1, 2, 3]}, InputError, "does not fit"),
        ({"start": 2}, InputError, "from 0 to 1"),
        ({"s": -1}, ModelError, "must be positive"),
        ({"age": 20, "start": 0.5}, ModelError, "leave start out"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        simulate(**{"generation": [0, 10], "n": 5, "Ne": 100} | options)
