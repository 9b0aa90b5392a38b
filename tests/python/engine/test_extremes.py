"""Sizes, times and rates at the ends of their ranges, where fits do wander."""

import numpy as np
import pytest

import driftfit
from bench._corners import samples_of, tree
from bench.errors import many_demes
from driftfit.errors import ModelError
from reference import coalescent, poisson
from reference.graphs import extreme_graph, isolation_graph

SAMPLES = {"A": 4, "B": 3}
COALESCENT_UNIT = 2 * 10_000


@pytest.fixture
def check(assert_within_bars):
    def against_oracle(graph, samples=SAMPLES):
        reference = coalescent.expected_sfs(graph, samples)
        assert_within_bars(driftfit.expected_sfs(graph, samples), reference, graph)

    return against_oracle


@pytest.mark.parametrize("function", ["exponential", "linear"])
@pytest.mark.parametrize("sizes", [(2, 1e9), (1e9, 2), (1000, 1000.000001)], ids=str)
@pytest.mark.parametrize("time", [10, 5000])
@pytest.mark.parametrize("rates", [(), (1e-4, 2e-5)], ids=["isolated", "migration"])
def test_steep_and_shallow_size_changes(check, function, sizes, time, rates):
    epoch = {"start_size": sizes[0], "end_size": sizes[1], "size_function": function}
    check(isolation_graph(time, epoch=epoch, rates=rates))


def test_steep_growth_with_a_large_sample(check):
    check(isolation_graph(1000, epoch={"start_size": 2, "end_size": 1e9}), {"A": 60})


@pytest.mark.parametrize("time", [1e-6, 1, 1e3, 1e6])
@pytest.mark.parametrize("sizes", [(1e4, 1e4), (1e12, 3e3), (5e3, 1e9)], ids=str)
def test_very_short_and_very_long_isolation(check, time, sizes):
    check(isolation_graph(time, sizes=sizes))


@pytest.mark.parametrize("time", [0.5, 100])
def test_deme_of_one_individual(check, time):
    check(isolation_graph(time, sizes=(1, 1)))


@pytest.mark.parametrize("time", [1, 200, 200_000])
def test_rare_entries_of_a_larger_sample(check, time):
    check(isolation_graph(time), {"A": 24, "B": 20})


@pytest.mark.parametrize("migrants", [0, 1e-6, 1, 20, 100, 1000])
@pytest.mark.parametrize("units", [0.01, 1, 20])
@pytest.mark.parametrize(
    "sizes", [(10_000, 3000), (10_000, 3000, 20_000)], ids=["two demes", "three demes"]
)
def test_any_strength_and_length_of_migration(check, migrants, units, sizes):
    rates = np.array([1, 0.4, 0.7]) * migrants / COALESCENT_UNIT
    graph = isolation_graph(units * COALESCENT_UNIT, sizes=sizes, rates=rates.tolist())
    check(graph, SAMPLES if len(sizes) == 2 else {"A": 3, "B": 2, "C": 2})


@pytest.mark.parametrize("migrants", [20, 1000])
def test_strong_migration_into_a_growing_deme(check, migrants):
    epoch = {"start_size": 500, "end_size": 50_000}
    check(isolation_graph(4000, epoch=epoch, rates=[0, migrants / COALESCENT_UNIT]))


@pytest.mark.parametrize("migrants", [1e-6, 20, 1000])
def test_large_sample_under_migration_is_never_negative(assert_within_bars, migrants):
    graph = isolation_graph(3000, rates=[migrants / COALESCENT_UNIT] * 2)
    spectrum = driftfit.expected_sfs(graph, {"A": 50, "B": 40})
    assert (spectrum >= 0).all()
    reduced = coalescent.subsample(spectrum, SAMPLES.values())
    assert_within_bars(reduced, coalescent.expected_sfs(graph, SAMPLES), graph)


def likelihood_at_its_truth(samples, **options):
    graph = isolation_graph(5000, **options)
    counts = np.random.default_rng(1).poisson(5 * driftfit.expected_sfs(graph, samples))
    data = driftfit.Spectrum.from_numpy(counts, list(samples))
    return driftfit.Likelihood(driftfit.Model(graph), data), counts


@pytest.mark.parametrize("values", [{"T_ANC_split": 2}, {"N_A": 30, "N_B": 40}], ids=str)
def test_loglik_is_exact_where_the_data_are_all_but_impossible(values):
    samples = {"A": 22, "B": 22}
    like, counts = likelihood_at_its_truth(samples)
    exact = poisson.loglik(coalescent.expected_sfs(like.model.graph(values), samples), counts)
    assert like.value(values) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("rates", [(), (1e-4, 2e-5)], ids=["isolated", "migration"])
def test_search_never_prefers_a_wild_model_to_the_truth(rates):
    like, _ = likelihood_at_its_truth({"A": 20, "B": 16}, rates=rates)
    best, rng = like.value(), np.random.default_rng(2)
    for _ in range(20):
        wild = like.vector() * 100 ** rng.uniform(-1, 1, len(like.names))
        result = like.native.evaluate(wild, "information", searching=True)
        assert -np.inf < result.loglik < best
        assert np.isfinite(result.gradient).all()
        assert np.isfinite(result.information).all()


@pytest.mark.parametrize(
    "values",
    [{"N_A": 0}, {"N_B": -5}, {"T_ANC_split": -1}, {"m_A_to_B": -1e-5}, {"m_A_to_B": 2}],
    ids=str,
)
def test_invalid_values_are_refused_and_do_no_harm(values):
    like, _ = likelihood_at_its_truth(SAMPLES, rates=(1e-4, 2e-5))
    before = like.value()
    with pytest.raises(ModelError):
        like.value(values)
    assert like.value() == before


def test_rare_cells_of_many_demes_need_no_wider_precision_and_no_floor():
    graph, rng = tree(20, pulses=1), np.random.default_rng(3)
    samples = samples_of(graph, 6)
    configs = np.unique(rng.binomial(6, rng.uniform(0.2, 0.8, (300, 1)), (300, 20)), axis=0)
    data = driftfit.Spectrum(list(samples), [6] * 20, configs, np.full(len(configs), 1000))
    like = driftfit.Likelihood(driftfit.Model(graph), data)
    exact, searched = (like.native.evaluate(like.vector(), "scores", each) for each in (0, 1))
    assert exact.probabilities.min() < 1e-16
    assert exact.widened == 0
    assert searched.loglik == pytest.approx(exact.loglik, abs=0.01)
    wanted = driftfit.expected_sfs(graph, samples, data.configs, tolerance=1e-13)
    assert exact.probabilities * exact.total_branch_length == pytest.approx(wanted, rel=1e-8, abs=0)


# Each has a rare cell whose terms cancel on two axes at once, which noise in the tables misses.
@pytest.mark.parametrize(("seed", "tolerance"), [(74, 1e-9), (99, 1e-11), (266, 1e-10)])
def test_rounding_in_products_counts_against_the_tolerance(seed, tolerance):
    graph, samples = many_demes(seed)
    sizes = coalescent.as_axes(samples)
    found = driftfit.expected_sfs(graph, sizes, tolerance=tolerance)
    wanted = driftfit.expected_sfs(graph, sizes, tolerance=1e-14)
    assert found == pytest.approx(wanted, rel=tolerance, abs=0)


# 27, 58 and 102 have cells that drift all but rules out, behind a mode that the first pass drops.
@pytest.mark.parametrize(
    ("seed", "migration"),
    [*((seed, False) for seed in (*range(30), 58, 102)), *((seed, True) for seed in range(1, 7))],
)
def test_extreme_random_graph_agrees_with_the_oracle(seed, migration, assert_within_bars):
    size = {"max_demes": 3, "chromosomes": 4} if migration else {"chromosomes": 5}
    graph, samples = extreme_graph(seed, migration=migration, **size)
    spectrum = driftfit.expected_sfs(graph, coalescent.as_axes(samples))
    assert_within_bars(spectrum, coalescent.expected_sfs(graph, samples), graph)


@pytest.mark.parametrize("migration", [False, True], ids=["isolated", "migration"])
@pytest.mark.parametrize("seed", range(2, 14))
def test_extreme_random_graph_agrees_with_its_subsample(seed, migration, assert_within_bars):
    size = {"max_demes": 3, "chromosomes": 24} if migration else {"chromosomes": 40}
    graph, samples = extreme_graph(seed, migration=migration, **size)
    fewer = [sample._replace(size=(sample.size + 2) // 3) for sample in samples]
    large, small = (driftfit.expected_sfs(graph, coalescent.as_axes(s)) for s in (samples, fewer))
    assert_within_bars(coalescent.subsample(large, [s.size for s in fewer]), small, graph)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_numbers_that_are_not_finite_are_refused_by_the_engine(value):
    like, _ = likelihood_at_its_truth(SAMPLES, rates=(1e-4, 2e-5))
    for index in range(len(like.names)):
        vector = like.vector()
        vector[index] = value
        with pytest.raises(ModelError):
            like.native.evaluate(vector, "gradient")


def test_time_past_the_limit_is_refused():
    graph = isolation_graph(1e300, sizes=(1e-20, 1), rates=(1e-4, 1e-4))
    with pytest.raises(ModelError, match="times must be at most"):
        driftfit.expected_sfs(graph, SAMPLES)
