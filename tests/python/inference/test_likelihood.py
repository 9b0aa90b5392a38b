import pickle

import numpy as np
import pytest
from scipy.stats import poisson

from driftfit import Likelihood, Model, Spectrum, examples, read_sfs, ready_made
from driftfit.errors import InputError


@pytest.fixture(scope="module")
def parts():
    return Model(examples.TRUTH, examples.PARAMS), read_sfs(examples.DATA)


def test_values_that_are_left_out_keep_their_initial_ones(parts):
    like = Likelihood(*parts)
    value, gradient = like.value_and_grad({"T_split": 4000})
    assert value == pytest.approx(like.value(like.initial | {"T_split": 4000.0}), abs=1e-3)
    assert tuple(gradient) == like.names
    assert like.value() == like.value({}) != value


def test_it_survives_pickling(parts):
    like = Likelihood(*parts, 1e-8, misidentification=0.1, fit_misidentification=True)
    assert pickle.loads(pickle.dumps(like)).value_and_grad() == like.value_and_grad()


def test_sample_times_are_converted_to_the_models_units(parts):
    model, data = parts
    years = model.as_document({"T_split": 50_000}) | {"time_units": "years", "generation_time": 10}
    dated = data.replace(populations=["North", "South_sampled_300_0"], time_units="generations")
    assert Likelihood(Model(years), dated).value() == pytest.approx(
        Likelihood(model, dated).value()
    )
    with pytest.raises(InputError, match="dated in years"):
        Likelihood(model, dated.replace(time_units="years"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"T_spilt": 1}, "did you mean T_split"),
        ({"T_split": float("nan")}, "finite"),
        ({"T_split": "1"}, "finite"),
    ],
)
def test_bad_values_are_refused(parts, values, message):
    with pytest.raises(InputError, match=message):
        Likelihood(*parts).value(values)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"sequence_length": None}, {"mutation_rate": 1e-8}, "needs a sequence length"),
        ({"populations": None}, {}, "does not name its axes"),
        ({"populations": ["North", "East"]}, {}, "no deme 'East'"),
        ({"folded": True}, {"fit_misidentification": True}, "folded"),
        ({}, {"tolerance": 2}, "tolerance"),
    ],
)
def test_bad_settings_are_refused(parts, changes, options, message):
    with pytest.raises(InputError, match=message):
        Likelihood(parts[0], parts[1].replace(**changes), **options)


@pytest.mark.parametrize(
    ("folder", "model", "misidentification", "exact"),
    [
        ("human_yri_ceu", "model", 0, -1066.6985),
        ("human_1kg_syn", "model", 0.020524, -1359.6665),
        ("frog_2pop", "model", 0, -591.3008),
        ("frog_2pop", "model_no_mig", 0, -646.9110),
        ("frog_3pop", "model", 0, -1560.5262),
        ("frog_3pop", "model_no_mig", 0, -2447.9127),
    ],
)
def test_published_fits_have_their_known_values(test_data, folder, model, misidentification, exact):
    folder = test_data / "spectra" / folder
    data = read_sfs(folder / "fit.fs")
    like = Likelihood(Model(folder / f"{model}.yaml"), data, misidentification=misidentification)
    assert like.value() == pytest.approx(exact, abs=0.01)


def test_a_variant_that_shares_prepared_cells_equals_one_built_afresh():
    data = read_sfs(examples.DATA)
    like = Likelihood(ready_made("isolation", data), data, misidentification=0.02)
    other = ready_made("admixture+growth", data)
    counts = np.random.default_rng(0).poisson(like.observations.counts / 20).astype(float)
    assert (counts == 0).any()
    shared = like.variant(model=other, counts=counts)
    cells = like.observations.cells
    replicate = Spectrum(data.populations, data.sizes, cells.derived, counts)
    fresh = Likelihood(other, replicate, misidentification=0.02)
    (value, gradient), (wanted, wanted_gradient) = shared.value_and_grad(), fresh.value_and_grad()
    assert value == pytest.approx(wanted, abs=1e-6)
    assert gradient == pytest.approx(wanted_gradient, rel=1e-6)
    assert pickle.loads(pickle.dumps(shared)).value() == value


def test_missing_calls_give_the_log_probability_of_poisson_counts():
    """Two chromosomes are called at 30 SNPs and three at 60, which a constant size splits 2 : 1."""
    model = Model(
        {"time_units": "generations", "demes": [{"name": "A", "epochs": [{"start_size": 1}]}]}
    )
    data = Spectrum(["A"], [3], [1, 1, 2], [30, 45, 15], called=[[2], [3], [3]])
    like = Likelihood(model, data)
    assert like.value() == pytest.approx(poisson.logpmf([30, 45, 15], [30, 40, 20]).sum())
    other = like.variant(counts=np.array([0.0, 7, 2]))
    assert other.value_and_grad()[0] == pytest.approx(poisson.logpmf([7, 2], [6, 3]).sum())
