import math

import demes
import numpy as np
import pytest

import driftfit
from driftfit import Likelihood, Model, examples
from driftfit.errors import InputError
from driftfit.inference.maximum import held
from driftfit.inference.maximum.space import SearchSpace
from reference.coalescent import as_axes
from reference.graphs import random_graph

SAMPLES = {"North": 6, "South": 5}
MU = 1e-8  # noiseless data has a length of 1e8


def history(*, change=1500, branch=2000, pulse=None, ghost=False):
    builder = demes.Builder()
    builder.add_deme(
        "North", epochs=[{"start_size": 3000, "end_time": change}, {"start_size": 12000}]
    )
    builder.add_deme("South", ancestors=["North"], start_time=branch, epochs=[{"start_size": 2000}])
    if pulse is not None:
        builder.add_pulse(sources=["North"], dest="South", time=400, proportions=[pulse])
    if ghost:
        builder.add_deme("Ghost", ancestors=["North"], start_time=700, epochs=[{"start_size": 50}])
    return builder.resolve()


def test_the_truth_is_found_from_a_poor_guess(noiseless):
    truth = Model(examples.TRUTH, examples.PARAMS).initial
    model = Model(examples.MODEL, examples.PARAMS).with_initial({"m_North_to_South": 0})
    fit = driftfit.fit(model, noiseless(examples.TRUTH, SAMPLES, 100), 100 * MU, starts=1)
    assert fit.converged
    assert fit.params == pytest.approx(truth, rel=2e-3)
    assert fit.loglik == pytest.approx(fit.likelihood.value(fit.params), abs=1e-9)
    assert fit.graph["North"].start_time == fit.params["T_split"]


@pytest.mark.parametrize("change", [1200, 2000, 3000])
def test_events_that_commute_may_swap_or_meet(noiseless, change):
    data = noiseless(history(change=change), SAMPLES, 100)
    fit = driftfit.fit(history(change=1900, branch=1800), data, 100 * MU, starts=1)
    assert fit.converged
    assert [fit.params["T_North_1"], fit.params["T_South"]] == pytest.approx(
        [change, 2000], rel=5e-3
    )


def test_a_maximum_on_a_kink_counts_as_converged(noiseless):
    spectra = [driftfit.expected_sfs(history(change=time), SAMPLES) for time in (1000, 3500)]
    for weight in np.linspace(0.3, 0.7, 9):
        mixed = 100 * (weight * spectra[0] + (1 - weight) * spectra[1])
        fit = driftfit.fit(history(), driftfit.Spectrum.from_numpy(mixed, list(SAMPLES)), starts=3)
        assert all(start.converged for start in fit.starts)


def test_without_a_mutation_rate_the_root_size_is_held(noiseless):
    model = Model(history(change=300, branch=400)).with_initial({"N_North_0": 300})
    fit = driftfit.fit(model, noiseless(history(), SAMPLES, 100), starts=2)
    assert fit.held == {"N_North_0": held.SCALE}
    assert fit.params["T_South"] == pytest.approx(200, rel=2e-3)
    assert "N_North_0 is held at 300" in str(fit)


def test_a_fixed_time_sets_the_scale_instead(noiseless):
    data = noiseless(history(), SAMPLES, 100)
    fit = driftfit.fit(history(), data, fixed={"T_South": 4000}, starts=3)
    assert fit.held == {"T_South": held.ASKED}
    assert fit.params["N_North_0"] == pytest.approx(6000, rel=2e-3)


def test_what_leaves_no_trace_is_held_and_sets_no_scale(noiseless):
    like = Likelihood(Model(history(ghost=True)), noiseless(history(), {"North": 4, "South": 1}))
    unseen = dict.fromkeys(["N_South", "N_Ghost", "T_Ghost"], held.UNSEEN)
    assert held.held_parameters(like) == unseen | {"N_North_0": held.SCALE}


def test_a_proportion_reaches_zero_and_its_time_is_flat(noiseless):
    spectra = [driftfit.expected_sfs(graph, SAMPLES) for graph in (history(), history(pulse=0.001))]
    data = driftfit.Spectrum.from_numpy(2 * spectra[0] - spectra[1], list(SAMPLES))
    fit = driftfit.fit(history(pulse=0.2), data, MU, 1e8, starts=2, fixed=["T_North_to_South"])
    assert fit.params["p_North_to_South"] == 0
    assert fit.on_bound == {"p_North_to_South": "lower bound"}
    assert fit.interval_methods["p_North_to_South"] == "profile"
    low, high = fit.intervals["p_North_to_South"]
    assert 0 == low < high < 0.1
    free = driftfit.fit(fit.model.with_initial(fit.params), data, starts=1, intervals="none")
    assert ("T_North_to_South",) in free.flat


def test_bounds_and_constraints_hold(noiseless):
    def size(name, deme, epoch, **bounds):
        return {
            "name": name,
            "values": [{"demes": {deme: {"epochs": {epoch: "start_size"}}}}],
        } | bounds

    params = {
        "parameters": [
            size("a", "North", 0),
            size("b", "North", 1, upper_bound=9000),
            size("c", "South", 0),
        ],
        "constraints": [{"params": ["a", "c"], "constraint": "less_than"}],
    }
    guess = Model(history()).graph({"N_North_1": 5000, "N_South": 8000})
    fit = driftfit.fit(Model(guess, params), noiseless(history(), SAMPLES), MU, starts=3)
    assert fit.agreeing_starts == 3
    assert fit.params["b"] == fit.intervals["b"][1] == 9000
    assert 0 < fit.params["c"] - fit.params["a"] < 0.01
    assert fit.on_bound == {"a": "cannot pass c", "b": "upper bound", "c": "cannot pass a"}


def test_parameters_that_cannot_be_told_apart_are_named(noiseless):
    fit = driftfit.fit("isolation+growth", noiseless(history(), {"North": 3}), MU, starts=1)
    assert fit.converged
    assert len(fit.flat) == 1
    assert math.isinf(max(fit.standard_errors.values()))
    assert "can change together" in str(fit)


def test_misidentification_is_recovered():
    true = driftfit.expected_sfs(history(), SAMPLES) * 100
    data = driftfit.Spectrum.from_numpy(0.97 * true + 0.03 * true[::-1, ::-1], list(SAMPLES))
    fit = driftfit.fit(history(branch=1700), data, fit_misidentification=True, starts=1)
    assert fit.params["misidentification"] == pytest.approx(0.03, rel=1e-3)
    assert fit.graph["South"].start_time == pytest.approx(2000, rel=1e-2)


def test_a_model_with_nothing_to_fit(noiseless):
    fit = driftfit.fit("isolation", noiseless(history(), {"North": 5}))
    assert fit.converged
    assert fit.loglik == fit.likelihood.value()
    assert "Converged" in str(fit)


def test_an_unconverged_fit_says_so_and_has_no_intervals(noiseless):
    fit = driftfit.fit("isolation", noiseless(history(), SAMPLES), starts=2, max_iterations=1)
    assert not fit.converged
    assert not fit.intervals
    assert "NOT CONVERGED" in str(fit)


def test_the_result_depends_on_the_seed_but_not_on_the_threads(noiseless):
    data = noiseless(history(), SAMPLES)
    one, two, other = (
        [start.x.tolist() for start in driftfit.fit("isolation", data, starts=3, **options).starts]
        for options in ({"threads": 1}, {"threads": 2}, {"seed": 1})
    )
    assert one == two != other


@pytest.mark.parametrize("seed", range(25))
def test_every_allowed_point_is_a_valid_graph_with_the_same_likelihood(seed):
    graph, samples = random_graph(seed, migration=seed % 2)
    sizes = {driftfit.data.axes.axis_name(*key): n for key, n in as_axes(samples).items()}
    data = driftfit.Spectrum(list(sizes), list(sizes.values()), [[1] + [0] * (len(sizes) - 1)], [9])
    like = Likelihood(Model(graph), data)
    space, rng = SearchSpace(like, held.held_parameters(like)), np.random.default_rng(seed)
    dated = [sample for sample in like.samples if sample.time is not None]
    for _ in range(5):
        wild = space.to_u(space.draw(space.values, 4, rng)) + rng.normal(size=len(space.names))
        x = space.to_x(space.constraints.nearest(wild))
        moved = like.model.graph(dict(zip(like.names, x, strict=True)))
        assert all(moved[s.deme].end_time <= s.time < moved[s.deme].start_time for s in dated)
    near = space.to_x(space.constraints.nearest(space.to_u(space.draw(space.values, 1.5, rng))))
    values = dict(zip(like.names, near, strict=True))
    rebuilt = Likelihood(Model(like.model.graph(values)), data)
    assert like.value(values) == pytest.approx(rebuilt.value(), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"starts": 0}, "at least 1"),
        ({"fixed": ["N_Nort"]}, "did you mean N_North"),
        ({"intervals": "wald"}, "no interval method"),
        ({"level": 95}, "between 0 and 1"),
        ({"intervals": "parametric", "recombination_rate": 1e-8}, "needs a mutation rate"),
    ],
)
def test_bad_options_are_refused(noiseless, options, message):
    with pytest.raises(InputError, match=message):
        driftfit.fit("isolation", noiseless(history(), SAMPLES), **options)


@pytest.mark.parametrize(
    ("folder", "suffix", "best"),
    [("frog_2pop", "_no_mig", -607.8), ("frog_2pop", "", -591.48), ("human_yri_ceu", "", -1066.42)],
)
def test_real_data_reaches_the_best_known_fit(test_data, folder, suffix, best):
    folder = test_data / "spectra" / folder
    model = Model(folder / f"model{suffix}.yaml", folder / f"options{suffix}.yaml")
    fit = driftfit.fit(model, driftfit.read_sfs(folder / "fit.fs"), starts=2)
    assert fit.converged
    assert fit.loglik >= best


@pytest.mark.parametrize("factor", [1e-2, 1e3])
def test_guesses_on_the_wrong_scale_change_nothing(example_fit, factor):
    data, rate = example_fit.likelihood.data, examples.MUTATION_RATE / factor
    fit = driftfit.fit(examples.MODEL, data, rate, starts=2)
    assert fit.loglik == pytest.approx(example_fit.loglik, abs=1e-3)
    assert [*fit.interval_methods.values()] == [*example_fit.interval_methods.values()]
    assert not fit.flat


def test_an_inexact_likelihood_reaches_the_user_as_a_warning():
    graph = Model(examples.TRUTH).graph({"T_ancestral_split": 1})
    data = driftfit.Spectrum(["North", "South"], [40, 40], [[1, 0], [40, 0]], [100, 1])
    model = Model(graph, {"parameters": []})
    with pytest.warns(UserWarning, match="may be off by"):
        Likelihood(model, data).value()
    with pytest.warns(UserWarning, match="may be off by"):
        fit = driftfit.fit(model, data)
    assert fit.to_dict()["doubt"] in str(fit)
