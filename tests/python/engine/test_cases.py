"""The benchmark cases and the demes corpus, against their reference values."""

import demes
import numpy as np
import pytest

import driftfit
from driftfit.errors import ModelError
from reference import coalescent
from reference.differences import scale_of, scaled


def likelihood_of(case):
    model = driftfit.Model(case.model, case.params)
    return driftfit.Likelihood(model, driftfit.read_sfs(case.data))


def test_entries_meet_the_bars(case):
    values = driftfit.expected_sfs(case.model, case.expected.samples, case.expected.configs)
    errors = case.errors(values)
    assert errors.within_bars, errors


def test_loglik_matches_the_reference(observed_case):
    like, facts = likelihood_of(observed_case), observed_case.facts
    assert like.value() == pytest.approx(facts["loglik"], abs=0.01)
    assert like.value_and_grad()[0] == pytest.approx(facts["loglik"], abs=0.01)
    total = like.native.evaluate(like.vector()).total_branch_length
    assert total == pytest.approx(facts["total_branch_length"], rel=2e-6)


def test_gradient_matches_differences_along_a_random_direction(observed_case):
    like, rng = likelihood_of(observed_case), np.random.default_rng(1)
    parameters = like.model.parameters
    # At the truth the gradient is all but 0, and so is no measure of its own error.
    values = {
        p.name: p.initial * (1 if p.kind == "time" else rng.uniform(0.7, 1.4)) for p in parameters
    }
    direction = rng.normal(size=len(parameters))
    direction /= np.linalg.norm(direction)

    def at(distance):
        moves = zip(parameters, distance * direction, strict=True)
        return like.value(
            {p.name: values[p.name] + move * scale_of(p, values[p.name]) for p, move in moves}
        )

    step = 5e-4
    slope = (8 * (at(step) - at(-step)) - (at(2 * step) - at(-2 * step))) / (12 * step)
    gradient = scaled(like.value_and_grad(values)[1], parameters, values)
    assert gradient @ direction == pytest.approx(slope, abs=1e-5 * np.linalg.norm(gradient))


def test_demes_specification_corpus_is_computed_or_refused_by_name(test_data, assert_within_bars):
    computed = 0
    for path in sorted((test_data / "formats" / "demes_spec").rglob("*.yaml")):
        graph = demes.load(path)
        samples = {graph.demes[len(graph.demes) // 2].name: 1} | {graph.demes[-1].name: 3}
        epochs = [epoch for deme in graph.demes for epoch in deme.epochs]
        unsupported = {
            "cloning": any(epoch.cloning_rate for epoch in epochs),
            "roots": sum(not deme.ancestors for deme in graph.demes) > 1,
        }
        if names := [name for name, present in unsupported.items() if present]:
            with pytest.raises(ModelError, match="|".join(names)):
                driftfit.expected_sfs(path, samples)
        elif any(epoch.selfing_rate for epoch in epochs):  # which the reference lacks
            assert driftfit.expected_sfs(path, samples).sum() > 0
        else:
            reference = coalescent.expected_sfs(graph, samples)
            assert_within_bars(driftfit.expected_sfs(path, samples), reference, graph)
            computed += 1
    assert computed > 50
