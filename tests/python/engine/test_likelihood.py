"""The sparse likelihood against the dense definition, in every way that data are observed."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import driftfit
from reference import coalescent, poisson
from reference.differences import differences, scaled
from reference.graphs import isolation_graph

NAMES = ["A", "B"]
MODELS = {
    "isolated": driftfit.Model(isolation_graph(4000)),
    "migration": driftfit.Model(isolation_graph(4000, rates=(1e-4, 3e-5))),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
with_and_without_rate = pytest.mark.parametrize("mutations", [None, 0.004])
each_polarisation = pytest.mark.parametrize(
    ("folded", "misidentification"),
    [(False, None), (False, 0.0), (False, 0.05), (True, None)],
    ids=["unfolded", "misidentified at 0", "misidentified", "folded"],
)


@cache
def _oracle(model, sizes, vector):
    graph = model.graph(dict(zip(model.names, vector, strict=True)))
    return coalescent.expected_sfs(graph, dict(zip(NAMES, sizes, strict=True)))


def oracle(model, sizes, values):
    return _oracle(model, sizes, tuple(values[name] for name in model.names))


def sparse_counts(model, sizes):
    """So few SNPs that many cells are empty, and not quite from the model."""
    rng, spectrum = np.random.default_rng(sizes), oracle(model, sizes, model.initial)
    return rng.poisson(spectrum * rng.uniform(0.001, 0.004, spectrum.shape)).astype(float)


def likelihood(model, data, mutations, misidentification):
    return driftfit.Likelihood(
        model,
        data,
        *([mutations / 1e5, 1e5] if mutations else []),
        misidentification=misidentification or 0,
        fit_misidentification=misidentification is not None,
    )


def assert_matches(like, reference):
    values = like.initial
    value, gradient = like.value_and_grad()
    assert value == pytest.approx(reference(values), abs=0.01)
    assert like.value() == pytest.approx(value, abs=1e-3)
    wanted = differences(reference, like.parameters, values)
    found, wanted = (scaled(each, like.parameters, values) for each in (gradient, wanted))
    assert_allclose(found, wanted, rtol=0, atol=1e-5 * np.linalg.norm(wanted))


@each_model
@with_and_without_rate
@each_polarisation
@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@pytest.mark.parametrize("sizes", [(4, 4), (4, 3)], ids=["even", "odd"])
def test_complete_data(model, mutations, folded, misidentification, masked, sizes):
    counts = sparse_counts(model, sizes)
    mask = np.zeros(counts.shape, bool)
    mask[[1, 0, 1], [0, 1, 3]] = masked
    data = driftfit.Spectrum.from_numpy(np.ma.array(counts, mask=mask), NAMES)
    if folded:
        data, counts, mask = data.fold(), poisson.fold(counts), mask | np.flip(mask)

    def reference(values):
        return poisson.loglik(
            oracle(model, sizes, values),
            counts,
            mutations=mutations,
            mask=mask,
            folded=folded,
            misidentification=values.get("misidentification", 0),
        )

    assert_matches(likelihood(model, data, mutations, misidentification), reference)


@each_model
@with_and_without_rate
@each_polarisation
def test_missing_calls(model, mutations, folded, misidentification):
    tables = {sizes: sparse_counts(model, sizes) for sizes in [(4, 4), (4, 3), (1, 2), (3, 0)]}
    rows = [
        (config, sizes, counts[config])
        for sizes, counts in tables.items()
        for config in np.ndindex(counts.shape)
    ]
    configs, called, counts = zip(*rows, strict=True)
    data = driftfit.Spectrum(NAMES, (4, 4), configs, counts, called=called, folded=folded)

    def reference(values):
        return poisson.loglik_with_missing_calls(
            [
                (oracle(model, sizes, values), poisson.fold(counts) if folded else counts)
                for sizes, counts in tables.items()
            ],
            mutations=mutations,
            folded=folded,
            misidentification=values.get("misidentification", 0),
        )

    assert_matches(likelihood(model, data, mutations, misidentification), reference)


@each_model
@with_and_without_rate
def test_scores_and_information(model, mutations):
    sizes, values, parameters = (4, 4), model.initial, model.parameters
    data = driftfit.Spectrum.from_numpy(sparse_counts(model, sizes), NAMES)
    like = likelihood(model, data, mutations, None)
    cells, counts, _ = like.observations

    def log_shares_and_total(point):
        spectrum = oracle(model, sizes, point)
        return np.log([*spectrum[tuple(cells.derived.T)] / spectrum.sum(), spectrum.sum()])

    slopes = scaled(differences(log_shares_and_total, parameters, values), parameters, values)
    scores, total_score = slopes[:, :-1], slopes[:, -1]
    *shares, total = np.exp(log_shares_and_total(values))
    information = (scores * counts) @ scores.T
    information += (mutations or 0) * total * np.outer(total_score, total_score)

    result = like.native.evaluate(like.vector(), "scores")
    scales = scaled(dict.fromkeys(values, 1), parameters, values)
    assert_allclose(result.probabilities, shares, rtol=1e-4)
    assert_allclose(result.scores * scales, scores.T, atol=1e-4)
    assert_allclose(result.total_score * scales, total_score, atol=1e-5)
    assert result.expected_sites == pytest.approx(mutations * total if mutations else counts.sum())
    for found in (result, like.native.evaluate(like.vector(), "information")):
        in_scale = found.information * np.outer(scales, scales)
        assert_allclose(in_scale, information, atol=1e-4 * np.linalg.norm(information))


def test_pattern_of_calls_that_is_wholly_masked_counts_for_nothing():
    def evaluated(configs, counts, called):
        data = driftfit.Spectrum(NAMES, (4, 4), configs, counts, called=called).mask("singletons")
        return driftfit.Likelihood(MODELS["isolated"], data).value_and_grad()

    value, gradient = evaluated([[2, 1], [1, 2], [1, 0]], [5, 7, 3], [[4, 4], [4, 4], [1, 1]])
    wanted_value, wanted_gradient = evaluated([[2, 1], [1, 2]], [5, 7], None)
    assert value == pytest.approx(wanted_value)
    assert gradient == pytest.approx(wanted_gradient)


def test_loglik_is_exact_when_the_mask_hides_nearly_all_branch_length():
    graph = isolation_graph(300, epoch={"start_size": 10, "end_size": 1e12})
    spectrum = coalescent.expected_sfs(graph, {"A": 60})
    mask = np.isin(np.arange(61), [1, 2, 3, 4, 5])
    counts = np.round(1e8 * spectrum * ~mask / spectrum[~mask].sum())
    data = driftfit.Spectrum.from_numpy(np.ma.array(counts, mask=mask), ["A"])
    like = driftfit.Likelihood(driftfit.Model(graph), data)
    assert like.value() == pytest.approx(poisson.loglik(spectrum, counts, mask=mask), abs=1e-3)
