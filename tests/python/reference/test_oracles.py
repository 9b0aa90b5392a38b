"""The oracles are right, so that a disagreement with the engine is the engine's fault."""

import math
from collections import Counter

import demes
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench._cases import CASES
from reference import coalescent, poisson, simulation
from reference.graphs import isolation_graph, random_graph


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("split4_n5", 1e-12), ("ooa3_exact_n4", 1e-9), ("island3_strong_n6", 1e-7)],
)
def test_oracles_reproduce_the_cases(name, tolerance):
    case = CASES[name]
    spectrum = coalescent.expected_sfs(demes.load(case.model), case.expected.samples)
    assert_allclose(spectrum[tuple(case.expected.configs.T)], case.expected.values, rtol=tolerance)
    if case.data.exists():
        counts = np.zeros(spectrum.shape)
        counts[tuple(case.observed.configs.T)] = case.observed.values
        assert poisson.loglik(spectrum, counts) == pytest.approx(case.facts["loglik"], abs=1e-4)


@pytest.mark.parametrize("migration", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 9])
def test_oracle_agrees_with_msprime(seed, migration):
    graph, samples = random_graph(seed, migration=migration, linear=False)
    spectrum = coalescent.expected_sfs(graph, samples)
    batches = simulation.simulate_graph(graph, samples, trees=2000, seed=1)
    assert simulation.compare(spectrum, batches).holds
    assert not simulation.compare(1.15 * spectrum, batches).holds


@pytest.mark.filterwarnings("ignore:Multiple pulses")
@pytest.mark.parametrize("seed", range(8))
def test_integration_agrees_with_the_closed_forms(seed):
    graph, samples = random_graph(seed, migration=True)
    document = graph.asdict()
    vanishing = [migration | {"rate": 1e-200} for migration in document["migrations"]]
    integrated, closed = (
        coalescent.expected_sfs(demes.Graph.fromdict(document | {"migrations": given}), samples)
        for given in (vanishing, [])
    )
    assert_allclose(integrated, closed, rtol=1e-9)


def test_rare_entries_keep_their_digits():
    graph = isolation_graph(1, sizes=(10_000, 10_000))
    large = coalescent.expected_sfs(graph, {"A": 20, "B": 20})
    # Without drift, A holds all 20 derived copies by the luck of the draw alone.
    by_luck = 4 * 10_000 / 20 / math.comb(40, 20)
    assert by_luck < large[20, 0] < 1.1 * by_luck
    small = coalescent.expected_sfs(graph, {"A": 19, "B": 12})
    assert_allclose(coalescent.subsample(large, [19, 12]), small, rtol=1e-13)


@pytest.mark.parametrize("mutations", [None, 0.01])
def test_one_pattern_of_calls_gives_the_usual_likelihood(mutations):
    spectrum = coalescent.expected_sfs(isolation_graph(2000), {"A": 3, "B": 3})
    counts = poisson.fold(np.random.default_rng(1).poisson(spectrum / 90))
    options = {"mutations": mutations, "folded": True}
    assert poisson.loglik_with_missing_calls([(spectrum, counts)], **options) == pytest.approx(
        poisson.loglik(spectrum, counts, **options)
    )


def features(graph, samples):
    sampled = Counter(sample.deme for sample in samples)
    pulses = [(a, b) for i, a in enumerate(graph.pulses) for b in graph.pulses[i + 1 :]]
    return {
        "admixture of three": any(len(deme.ancestors) == 3 for deme in graph.demes),
        "ancient sample": any(sample.time for sample in samples),
        "chained pulses": any(a.time == b.time and a.dest in b.sources for a, b in pulses),
        "extinct deme": any(deme.end_time for deme in graph.demes[1:]),
        "ghost": any(not deme.end_time and deme.name not in sampled for deme in graph.demes),
        "linear": any(e.size_function == "linear" for deme in graph.demes for e in deme.epochs),
        "pulse at a birth": any(p.time == graph[p.dest].start_time for p in graph.pulses),
        "pulse of 1": any(pulse.proportions == [1] for pulse in graph.pulses),
        "pulse of two sources": any(len(pulse.sources) == 2 for pulse in graph.pulses),
        "sample at a pulse": any(s.time == p.time for s in samples for p in graph.pulses),
        "samples of one deme": max(sampled.values()) > 1,
        "years": graph.time_units == "years",
    }


@pytest.mark.parametrize("migration", [False, True])
def test_random_graphs_cover_every_feature(migration):
    found = [features(*random_graph(seed, migration=migration)) for seed in range(60)]
    assert [name for name in found[0] if not any(graph[name] for graph in found)] == []
