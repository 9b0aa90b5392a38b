import numpy as np
import pytest

from driftfit import Expectation, Model, examples, expected_sfs
from driftfit.errors import InputError, LimitError

SAMPLES = {"North": 3, "South": 2}


def constant(size, **units):
    units = units or {"time_units": "generations"}
    return {"demes": [{"name": "A", "epochs": [{"start_size": size}]}], **units}


def test_one_deme_gives_the_neutral_spectrum_with_zero_corners():
    assert expected_sfs(constant(100), {"A": 4}) == pytest.approx([0, 400, 200, 400 / 3, 0])


def test_configs_pick_rows_of_the_dense_array():
    dense = expected_sfs(examples.TRUTH, SAMPLES)
    rows = [[1, 0], [0, 0], [3, 1], [1, 0], [3, 2]]
    assert expected_sfs(examples.TRUTH, SAMPLES, rows) == pytest.approx(dense[*np.transpose(rows)])


@pytest.mark.parametrize("old", [("A", 500), "A@500", "A_sampled_500_0"])
def test_sample_times_are_in_the_models_units(old):
    model = constant(100, time_units="years", generation_time=10)
    spectrum = expected_sfs(model, {"A": 1, old: 1})
    assert [spectrum[1, 0], spectrum[0, 1]] == pytest.approx([250, 200])


def test_an_axis_with_no_chromosomes_changes_nothing():
    alone = expected_sfs(examples.TRUTH, {"North": 3})
    assert expected_sfs(examples.TRUTH, {"North": 3, "South": 0})[:, 0] == pytest.approx(alone)


def test_the_jacobian_is_by_name_in_the_models_units():
    expectation = Expectation(Model(examples.TRUTH, examples.PARAMS), SAMPLES)
    high, low = (expectation.values({"T_split": time}) for time in (5010, 4990))
    assert expectation.jacobian()["T_split"] == pytest.approx((high - low) / 20, rel=1e-3)
    assert "North" in expectation.plan()


def test_a_dense_array_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(LimitError, match=r"10,000,200,001 cells \(80.0 GB\)"):
        expected_sfs(examples.TRUTH, {"North": 100_000, "South": 100_000})


@pytest.mark.parametrize(
    ("samples", "configs", "message"),
    [
        ({"north": 2}, None, "did you mean North"),
        ({"North": 2.5}, None, "not a number of chromosomes"),
        ({"North": 1}, None, "at least two"),
        ({"North@6000": 2}, None, "cannot be sampled at time 6000"),
        (SAMPLES, [[1, 2, 3]], "2 columns"),
        (SAMPLES, [[1, 1], [4, 0]], "row 1"),
        (SAMPLES, [[0.5, 0]], "row 0"),
    ],
)
def test_bad_requests_are_refused(samples, configs, message):
    with pytest.raises(InputError, match=message):
        expected_sfs(examples.TRUTH, samples, configs)
