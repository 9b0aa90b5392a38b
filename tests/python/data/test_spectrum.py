"""Spectrum's operations against dense arrays and plain sums."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import hypergeom

from driftfit import Spectrum
from driftfit.data import projection
from driftfit.data.cells import distinct_rows
from driftfit.errors import InputError, LimitError


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def random_array(rng, axes=3):
    shape = rng.integers(3, 8, axes)
    return rng.random(shape) * (rng.random(shape) < 0.6)


def with_missing_calls(rng, sites=60):
    called = rng.integers(2, [7, 9], (sites, 2))
    blocks = csr_array(rng.integers(3, size=(4, sites)).astype(float))
    derived, counts = rng.integers(called + 1), blocks.sum(axis=0)
    return Spectrum(["A", "B"], [6, 8], derived, counts, called=called, blocks=blocks)


def dense_fold(array):
    side = np.sign(2 * sum(np.indices(array.shape)) - (sum(array.shape) - array.ndim))
    return (array + np.flip(array)) * (1 - side) / 2


def plain_projection(spectrum, counts, sizes):
    total = np.zeros([size + 1 for size in sizes])
    for derived, called, count in zip(spectrum.configs, spectrum.cells.called, counts, strict=True):
        if np.all(called >= sizes):
            axes = zip(called, derived, sizes, strict=True)
            total += count * np.outer(*(hypergeom.pmf(range(m + 1), n, d, m) for n, d, m in axes))
    return total


def test_fold_and_subset(rng):
    array = random_array(rng)
    spectrum = Spectrum.from_numpy(array, ["A", "B", "C"])
    np.testing.assert_array_equal(spectrum.to_numpy().data, array)
    np.testing.assert_allclose(spectrum.fold().to_numpy().data, dense_fold(array))
    np.testing.assert_allclose(spectrum.subset(["C", "A"]).to_numpy().data, array.sum(axis=1).T)
    folded_marginal = spectrum.fold().marginalize("A").to_numpy().data
    np.testing.assert_allclose(folded_marginal, dense_fold(array.sum(axis=0)))


@pytest.mark.parametrize("sparse", [False, True])
def test_projection(rng, sparse, monkeypatch):
    monkeypatch.setattr(projection, "_FLOPS_PER_SPARSE_ENTRY", 0 if sparse else math.inf)
    spectrum, sizes = with_missing_calls(rng, 25), rng.integers(1, 5, 2)
    projected = spectrum.project(sizes)
    expected = plain_projection(spectrum, spectrum.counts, sizes)
    np.testing.assert_allclose(projected.to_numpy().data, expected, atol=1e-12)
    folded = spectrum.fold().project(sizes).to_numpy().data
    np.testing.assert_allclose(folded, dense_fold(expected), atol=1e-12)
    block = plain_projection(spectrum, spectrum.blocks.toarray()[2], sizes)
    np.testing.assert_allclose(projected.blocks.toarray()[2], block[tuple(projected.configs.T)])


def test_projection_of_a_huge_sample():
    spectrum = Spectrum(["A"], [1_000_000], [1, 400_000], [1.0, 1.0]).project([10])
    expected = hypergeom.pmf(np.arange(11)[:, None], 1_000_000, [1, 400_000], 10).sum(axis=1)
    np.testing.assert_allclose(spectrum.to_numpy().data, expected, rtol=1e-7)


def test_the_recommended_projection_keeps_the_most_snps(rng):
    spectrum = with_missing_calls(rng)
    sizes, kept = spectrum.recommend_projection()
    assert spectrum.project(sizes).segregating_sites == pytest.approx(kept)
    choices = itertools.product(range(2, 6), range(2, 7))
    assert kept >= 0.98 * max(spectrum.project(choice).segregating_sites for choice in choices)


@pytest.mark.parametrize(
    ("rule", "test"),
    [
        ("singletons", lambda derived, called: np.minimum(derived, called - derived) <= 1),
        ("minor:3", lambda derived, called: np.minimum(derived, called - derived) <= 3),
        ("derived:2", lambda derived, called: derived <= 2),
    ],
)
def test_masks(rule, test, rng, assert_same):
    spectrum = with_missing_calls(rng)
    cells, counts, _ = spectrum.observations()
    masked = spectrum.mask(rule)
    left = ~test(cells.derived.sum(axis=1), cells.called.sum(axis=1))
    assert masked.segregating_sites == counts[left].sum()
    # The function sees every cell, observed or not, which is what the model needs.
    assert_same(masked, spectrum.mask(lambda d, n: test(d.sum(axis=1), n.sum(axis=1))))


def test_a_mask_follows_its_cells():
    spectrum = Spectrum.from_numpy(np.ones((5, 4)), ["A", "B"]).mask(lambda d, _: d[:, 0] == 3)
    assert spectrum.subset(["A"]).masked.derived.tolist() == [[3]]
    assert set(spectrum.project([3, 3]).masked.derived[:, 0]) == {2, 3}
    assert spectrum.fold().to_numpy().mask[1].all()


def test_statistics_match_tskit():
    import msprime

    from driftfit import read_trees

    islands = msprime.Demography.island_model([1000] * 4, 1e-4)
    ts = msprime.sim_ancestry({0: 2, 1: 3, 2: 4, 3: 1}, demography=islands, random_seed=1)
    ts = msprime.sim_mutations(ts, 5e-3, discrete_genome=False, random_seed=1)
    sets, unfolded = [ts.samples(deme) for deme in range(4)], read_trees(ts, sequence_length=1e6)
    for spectrum in (unfolded, unfolded.fold()):
        a, b, c, d = spectrum.populations
        assert spectrum.diversity(b, per_site=True) == pytest.approx(ts.diversity(sets[1]) / 1e6)
        assert spectrum.divergence(a, b) == pytest.approx(ts.divergence(sets[:2]))
        assert spectrum.f2(a, b) == pytest.approx(ts.f2(sets[:2]))
        assert spectrum.f3(a, b, c) == pytest.approx(ts.f3(sets[:3]))
        assert spectrum.f4(a, b, c, d) == pytest.approx(ts.f4(sets))
        assert spectrum.fst(a, b) == pytest.approx(ts.f2(sets[:2]) / ts.divergence(sets[:2]))


def test_a_spectrum_of_dadi_keeps_its_folding():
    array = np.ma.MaskedArray([0, 5, 3, 7, 0], [1, 0, 0, 1, 1])
    array.folded, array.pop_ids = True, ["A"]
    spectrum = Spectrum.from_numpy(array)
    assert (spectrum.populations, spectrum.folded) == (("A",), True)
    assert spectrum.to_numpy().tolist() == [None, 5, 3, None, None]


def test_rows_too_wide_for_one_integer(rng):
    rows = rng.choice([0, 1, 10**7], (300, 5)).repeat(4, axis=1)
    member, group = distinct_rows(list(rows.T))
    np.testing.assert_array_equal(rows[member], np.unique(rows, axis=0))
    np.testing.assert_array_equal(rows[member][group], rows)


def test_it_pickles_and_leaves_its_arguments_alone(rng, assert_same):
    spectrum = with_missing_calls(rng).mask("singletons")
    assert_same(pickle.loads(pickle.dumps(spectrum)), spectrum)
    arguments = np.array([4]), np.array([[1], [2]]), np.ones(2)
    Spectrum(["A"], *arguments)
    assert all(array.flags.writeable for array in arguments)


@pytest.mark.parametrize(
    "change",
    [
        *({"counts": [value]} for value in (math.nan, math.inf, -1, 1e308)),
        *({"configs": [[value]]} for value in (math.nan, math.inf, -1, 5, 1.5, 1e30)),
        *({"sequence_length": value} for value in (math.nan, math.inf, 0)),
        {"sizes": [0]},
        {"called": [[5]]},
        {"counts": [1, 2]},
        {"populations": ["A", "B"]},
        {"time_units": "days"},
    ],
    ids=str,
)
def test_bad_parts_are_refused(change):
    with pytest.raises(InputError):
        Spectrum(**{"populations": ["A"], "sizes": [4], "configs": [[1]], "counts": [1]} | change)


def test_limits():
    wide = Spectrum(list("ABCDEFGHIJ"), [100] * 10, [[50] * 10], [1])
    for request in (
        wide.to_numpy,
        lambda: wide.project([50] * 10),
        lambda: wide.mask("minor:300"),
        lambda: wide.mask(lambda derived, _: derived[:, 0] == 1),
        lambda: Spectrum(["A"], [10**9], [1], [1]),
    ):
        with pytest.raises(LimitError, match=r"limit|over"):
            request()
    with pytest.raises(InputError, match="chromosomes, not individuals"):
        wide.project({"A": 101})


def test_one_name_is_a_subset_and_renaming_keeps_sample_times():
    spectrum = Spectrum(["AB", "CD", "CD_sampled_50_0"], [2, 2, 2], [[1, 1, 0]], [3])
    assert spectrum.subset("AB").populations == ("AB",)
    assert spectrum.rename({"CD": "E"}).populations == ("AB", "E", "E_sampled_50_0")
    with pytest.raises(InputError, match="no population"):
        spectrum.marginalize(["AB"])
