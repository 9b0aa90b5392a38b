"""Expected spectra against theory, the oracle, msprime and one another."""

import demes
import numpy as np
import pytest
from numpy.testing import assert_allclose

import driftfit
from reference import coalescent, simulation
from reference.coalescent import as_axes
from reference.graphs import random_graph

with_and_without_migration = pytest.mark.parametrize(
    "migration", [False, True], ids=["isolated", "migration"]
)


@pytest.mark.parametrize("n", [2, 3, 17, 10_000])
@pytest.mark.parametrize("end_times", [[0], [3000, 0]], ids=["one epoch", "two equal epochs"])
def test_constant_size_gives_4n_over_i(n, end_times):
    builder = demes.Builder()
    builder.add_deme("A", epochs=[{"start_size": 7300, "end_time": time} for time in end_times])
    spectrum = driftfit.expected_sfs(builder.resolve(), {"A": n})
    assert_allclose(spectrum, [0, *(4 * 7300 / np.arange(1, n)), 0], rtol=1e-9)


@with_and_without_migration
@pytest.mark.parametrize("seed", range(60))
def test_random_graph_agrees_with_the_oracle(seed, migration, assert_within_bars):
    graph, samples = random_graph(seed, migration=migration)
    spectrum = driftfit.expected_sfs(graph, as_axes(samples))
    assert_within_bars(spectrum, coalescent.expected_sfs(graph, samples), graph)


@pytest.mark.parametrize("seed", range(100, 110))
def test_graph_of_many_demes_agrees_with_the_oracle(seed, assert_within_bars):
    graph, samples = random_graph(seed, max_demes=10, chromosomes=9)
    spectrum = driftfit.expected_sfs(graph, as_axes(samples))
    assert_within_bars(spectrum, coalescent.expected_sfs(graph, samples), graph)


@with_and_without_migration
@pytest.mark.parametrize("seed", range(200, 208))
def test_subsampling_gives_the_smaller_spectrum(seed, migration, assert_within_bars):
    graph, samples = random_graph(seed, migration=migration, max_demes=3, chromosomes=36)
    fewer = [sample._replace(size=(sample.size + 2) // 3) for sample in samples]
    large = driftfit.expected_sfs(graph, as_axes(samples))
    reduced = coalescent.subsample(large, [sample.size for sample in fewer])
    assert_within_bars(driftfit.expected_sfs(graph, as_axes(fewer)), reduced, graph)


@with_and_without_migration
@pytest.mark.parametrize("seed", range(300, 304))
def test_listed_cells_and_reordered_axes_match_the_dense_spectrum(seed, migration):
    graph, samples = random_graph(seed, migration=migration, max_demes=3, chromosomes=12)
    dense = driftfit.expected_sfs(graph, as_axes(samples))
    configs = np.random.default_rng(seed).integers(dense.shape, size=(15, dense.ndim))
    configs = np.vstack([configs, configs[:2], np.zeros((1, dense.ndim), int)])
    listed = driftfit.expected_sfs(graph, as_axes(samples[::-1]), configs[:, ::-1])
    slack = 2e-6 * dense.sum() if migration else 0
    assert_allclose(listed, dense[tuple(configs.T)], rtol=2e-6, atol=slack)


@with_and_without_migration
def test_spectrum_agrees_with_msprime(migration):
    graph, samples = random_graph(9, migration=migration, linear=False, chromosomes=16)
    batches = simulation.simulate_graph(graph, samples, trees=20_000, seed=1)
    agreement = simulation.compare(driftfit.expected_sfs(graph, as_axes(samples)), batches)
    assert agreement.holds, agreement
