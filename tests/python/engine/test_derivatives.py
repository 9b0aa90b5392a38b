"""Jacobians and gradients against differences of the oracle."""

import numpy as np
import pytest

import driftfit
from reference import coalescent, poisson
from reference.coalescent import Sample, as_axes
from reference.differences import differences, scaled
from reference.graphs import random_graph


def assert_derivatives_match(model, samples, values):
    """Check the Jacobian, a weighted sum's gradient, and the gradient of a likelihood."""
    parameters, values = model.parameters, model.initial | values

    def oracle(point):
        return coalescent.expected_sfs(model.graph(point), samples)

    def assert_close(found, wanted):
        errors = (found - wanted).reshape(len(parameters), -1)
        shares = np.linalg.norm(errors, axis=1) / np.linalg.norm(wanted)
        assert np.linalg.norm(shares) < 1e-5, dict(zip(model.names, shares, strict=True))

    spectrum = oracle(values)
    jacobian = scaled(differences(oracle, parameters, values), parameters, values)
    expectation = driftfit.Expectation(model, as_axes(samples))
    assert_close(scaled(expectation.jacobian(values), parameters, values), jacobian)

    rng = np.random.default_rng(1)
    by_cell, lengths = jacobian.reshape(len(parameters), -1)[:, 1:-1], spectrum.ravel()[1:-1]
    weights = rng.normal(size=len(lengths))
    gradient = expectation.native.gradient(list(values.values()), weights)
    gradient = dict(zip(model.names, gradient, strict=True))
    assert_close(scaled(gradient, parameters, values), by_cell @ weights)

    counts = rng.poisson(spectrum * rng.uniform(0.5, 2, spectrum.shape))
    names = [sample.name for sample in expectation.samples]
    like = driftfit.Likelihood(model, driftfit.Spectrum.from_numpy(counts, names), 1e-8, 1e8)
    value, gradient = like.value_and_grad(values)
    assert value == pytest.approx(poisson.loglik(spectrum, counts, mutations=1), abs=0.01)
    residuals = counts.ravel()[1:-1] / lengths - 1
    assert_close(scaled(gradient, parameters, values), by_cell @ residuals)


@pytest.mark.parametrize(
    ("seed", "migration"),
    [*((seed, False) for seed in range(12)), *((seed, True) for seed in range(6))],
)
def test_every_parameter_of_a_random_graph(seed, migration):
    graph, samples = random_graph(seed, migration=migration, max_demes=4, chromosomes=4)
    # A sample at the very time of an event would put a kink in the derivative by that time.
    samples = [s if s.time is None else s._replace(time=s.time + 3) for s in samples]
    assert_derivatives_match(driftfit.Model(graph), samples, {})


def three_demes(**events):
    growth = {"start_size": 900, "end_size": 7000}
    decline = {"start_size": 6000, "end_size": 2000, "size_function": "linear"}
    admixed = {"ancestors": ["A", "B"], "proportions": [0.3, 0.7], "start_time": 700}
    demes = [
        {"name": "A", "epochs": [{"start_size": 5000}]},
        {"name": "B", "ancestors": ["A"], "start_time": 3000, "epochs": [growth]},
        {"name": "C", **admixed, "epochs": [decline]},
    ]
    return driftfit.Model({"time_units": "generations", "demes": demes, **events})


SAMPLES = [Sample("A", 1), Sample("B", 2, 100), Sample("C", 2)]


@pytest.mark.parametrize("admixture", [0, 1])
@pytest.mark.parametrize("pulse", [0, 1])
def test_proportions_at_0_and_1(admixture, pulse):
    model = three_demes(
        pulses=[{"sources": ["A"], "dest": "B", "time": 1500, "proportions": [0.1]}]
    )
    assert_derivatives_match(model, SAMPLES, {"p_A_to_C": admixture, "p_A_to_B": pulse})


@pytest.mark.parametrize(
    "values",
    [{}, {"m_A_to_B": 0}, {"m_A_to_B": 0, "m_B_C": 0}, {"m_A_to_B": 5e-3, "m_B_C": 2e-3}],
    ids=str,
)
def test_migration_rates_and_their_times(values):
    window = {"source": "A", "dest": "B", "rate": 2e-4, "start_time": 2200, "end_time": 400}
    model = three_demes(migrations=[window, {"demes": ["B", "C"], "rate": 1e-4}])
    assert {"T_m_A_to_B_start", "T_m_A_to_B_end"} < set(model.names)
    assert_derivatives_match(model, SAMPLES, values)


@pytest.mark.parametrize("end_size", [900, 900.0001])
def test_growth_at_a_rate_of_0(end_size):
    assert_derivatives_match(three_demes(), SAMPLES, {"N_B_end": end_size, "N_C_end": 6000})
