import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.sparse import csr_array

import driftfit
from driftfit import examples
from driftfit.errors import InputError


def single(counts, **options):
    """Two chromosomes from one deme: the count is Poisson with mean 4 N mu L."""
    return driftfit.Spectrum(["A"], [2], [[1]], [counts], sequence_length=1e6, **options)


def test_fisher_and_profile_intervals_of_a_poisson_mean():
    fit = driftfit.fit("isolation", single(16), 1e-8, starts=1)
    assert fit.params["N_A"] == pytest.approx(400, rel=5e-3)
    assert fit.standard_errors["N_A"] == pytest.approx(100, rel=5e-3)
    assert "assuming unlinked sites" in str(fit)

    def excess(mean):
        return 16 * math.log(16 / mean) + mean - 16 - 3.8415 / 2

    exact = [25 * brentq(excess, *bracket) for bracket in ((1, 16), (16, 99))]
    assert driftfit.with_intervals(fit, "profile").intervals["N_A"] == pytest.approx(
        exact, rel=5e-3
    )


def test_a_profile_that_finds_a_higher_maximum_moves_the_fit():
    fit = driftfit.fit("isolation", single(16), 1e-8, starts=1)
    short = replace(fit.best, x=np.array([100.0]), loglik=fit.likelihood.value({"N_A": 100}))
    moved = driftfit.with_intervals(replace(fit, starts=(short,)), "profile")
    assert moved.params == pytest.approx(fit.params, rel=5e-3)
    expected = driftfit.with_intervals(fit, "profile").intervals["N_A"]
    assert moved.intervals["N_A"] == pytest.approx(expected, rel=5e-3)


def test_godambe_errors_follow_the_spread_of_the_bootstraps():
    counts = np.random.default_rng(1).normal(10_000, 500, 40)
    counts += 10_000 - counts.mean()
    replicates = [single(count) for count in counts]
    fit = driftfit.fit("isolation", single(10_000), 1e-8, starts=1, bootstraps=replicates)
    expected = 25 * counts.std()
    assert fit.interval_methods == {"N_A": "godambe"}
    assert fit.standard_errors["N_A"] == pytest.approx(expected, rel=2e-3)
    assert driftfit.bootstrap(fit).standard_errors()["N_A"] == pytest.approx(
        25 * counts.std(ddof=1), rel=1e-2
    )
    profiled = driftfit.with_intervals(fit, "profile").intervals["N_A"]
    assert profiled == pytest.approx(fit.intervals["N_A"], rel=5e-3)


def test_a_short_last_block_is_no_sign_of_variance():
    sites = np.append(np.random.default_rng(1).normal(1000, 30, 40), 50)
    data = single(sites.sum(), blocks=csr_array(sites[:, None]))
    fit = driftfit.fit("isolation", data, 1e-8, starts=1)
    expected = 25 * sites[:-1].std(ddof=1) * np.sqrt(40)
    assert fit.standard_errors["N_A"] == pytest.approx(expected, rel=1e-2)
    assert driftfit.bootstrap(fit).standard_errors()["N_A"] == pytest.approx(expected, rel=0.2)


def test_bootstraps_of_other_data_are_refused():
    with pytest.raises(InputError, match="not resampled from it"):
        driftfit.fit("isolation", single(1000), 1e-8, bootstraps=[single(10), single(12)])


def test_copying_every_site_does_not_shrink_the_errors_from_blocks(split_fit):
    data = split_fit.likelihood.data
    copied = data.replace(counts=9 * data.counts, blocks=9 * data.blocks)
    fit = driftfit.fit("isolation", copied, 9 * examples.MUTATION_RATE, starts=1)
    assert fit.standard_errors == pytest.approx(split_fit.standard_errors, rel=1e-2)
    assert "Godambe information, from 50 blocks" in str(fit)


def test_the_block_bootstrap_agrees_with_godambe(example_fit):
    refitted = driftfit.with_intervals(example_fit, "bootstrap", replicates=40)
    assert set(refitted.interval_methods.values()) == {"block bootstrap"}
    assert refitted.standard_errors == pytest.approx(example_fit.standard_errors, rel=0.4)


@pytest.mark.parametrize(("folded", "parametric"), [(False, False), (False, True), (True, True)])
def test_drawn_sites_agree_with_fisher(split_fit, noiseless, folded, parametric):
    data = noiseless(split_fit.graph, {"North": 4, "South": 4})
    fit = driftfit.fit("isolation", data.fold() if folded else data, 1e-8, starts=1)
    refits = driftfit.bootstrap(fit, 60, parametric=parametric)
    assert refits.method == ("parametric bootstrap" if parametric else "site bootstrap")
    assert refits.standard_errors() == pytest.approx(fit.standard_errors, rel=0.3)
    for name, (low, high) in refits.intervals().items():
        assert low < fit.params[name] < high


def test_simulated_genomes_vary_more_than_unlinked_sites():
    fit = driftfit.fit("isolation", single(400), 1e-8, starts=1)
    refits = driftfit.bootstrap(fit, 30, parametric=True, recombination_rate=1e-9)
    assert refits.standard_errors()["N_A"] > 2 * fit.standard_errors["N_A"]


def test_slices_profiles_and_surfaces(split_fit):
    fit, name = split_fit, "T_ancestral_split"
    line, profile = (driftfit.surface(fit, name, points=3, profile=p) for p in (False, True))
    assert line.loglik[0] == pytest.approx(
        fit.likelihood.value(fit.params | {name: line.grids[0][0]})
    )
    assert line.loglik[0] < profile.loglik[0] < profile.loglik[1] == pytest.approx(fit.loglik)
    grid = driftfit.surface(fit, name, "N_North", grids=[[-1, 900], [100, 200, 300]])
    assert np.isnan(grid.loglik[0]).all()
    assert grid.loglik[1, 2] == fit.likelihood.value(fit.params | {name: 900, "N_North": 300})


def test_godambe_errors_match_those_published_by_dadi(test_data):
    folder = test_data / "spectra" / "human_yri_ceu"
    fit = driftfit.fit(
        driftfit.Model(folder / "model.yaml", folder / "options.yaml"),
        driftfit.read_sfs(folder / "fit.fs"),
        bootstraps=[driftfit.read_sfs(path) for path in sorted(folder.glob("bootstraps/*.fs"))],
        starts=1,
    )
    size = 7226
    published = {"N_YRI": 0.238 * size, "N_CEU0": 0.0116 * size, "N_CEU": 0.576 * size}
    published |= {"m": 0.232 / (2 * size), "T_split": 0.0173 * 2 * size}
    assert {name: fit.standard_errors[name] for name in published} == pytest.approx(
        published, rel=0.1
    )


def test_the_ends_of_profile_intervals_lie_on_the_fully_refitted_profile():
    data = driftfit.read_sfs(examples.DATA).project([4, 4])
    data = data.replace(counts=data.counts / 20, blocks=None)
    fit = driftfit.fit("migration+symmetric", data, starts=1, intervals="profile")
    for name in ("N_North", "N_South"):
        ends = [end for end in fit.intervals[name] if 0 < end < math.inf]
        profile = driftfit.surface(fit, name, grids=[ends], profile=True)
        assert ends
        assert fit.loglik - profile.loglik == pytest.approx(3.8415 / 2, abs=0.05)
        assert fit.intervals[name][1] == math.inf  # on the ridge that the split's profile finds


def test_a_ridge_that_leaves_the_search_gives_open_intervals(noiseless):
    leaves = [{"name": name, "ancestors": ["R"], "epochs": [{"start_size": 1e4}]} for name in "AB"]
    root = {"name": "R", "epochs": [{"start_size": 1e3, "end_time": 2e5}]}
    model = {"time_units": "generations", "demes": [root, *leaves]}
    fit = driftfit.fit(model, noiseless(model, {"A": 4, "B": 4}, 1e-3), starts=1)
    assert [high for _, high in fit.intervals.values()] == [math.inf] * 3
    assert all(low > 100 for low, _ in fit.intervals.values())


def three_epochs(seed):
    epochs = [(10_000, 6000), (3000, 1500), (20_000, 0)]
    deme = {"name": "A", "epochs": [{"start_size": n, "end_time": t} for n, t in epochs]}
    graph = {"time_units": "generations", "demes": [deme]}
    counts = np.random.default_rng(seed).poisson(driftfit.expected_sfs(graph, {"A": 20}) / 5)
    return driftfit.fit(graph, driftfit.Spectrum.from_numpy(counts, ["A"]), 1e-8, 2e7)


@pytest.mark.parametrize("seed", range(6))
def test_no_start_within_the_threshold_lies_outside_an_interval(seed):
    fit = three_epochs(seed)
    for start in (start for start in fit.starts if start.loglik > fit.loglik - 1.92):
        for value, (low, high) in zip(start.x, fit.intervals.values(), strict=True):
            assert low <= value <= high


@pytest.mark.parametrize("seed", range(3))
def test_no_refit_just_past_an_end_is_within_the_threshold(seed):
    fit = three_epochs(seed)
    for name, ends in fit.intervals.items():
        for end in (end for end in ends if 0 < end < np.inf):
            past = fit.params[name] * (end / fit.params[name]) ** 1.3
            line = driftfit.surface(fit, name, grids=[[past]], profile=True)
            assert not line.loglik[0] > fit.loglik - 1.92, name


def test_a_second_ridge_widens_an_interval_and_open_ones_are_shown_as_bounds(test_data):
    data = driftfit.read_sfs(test_data / "search" / "size_history" / "stairway_example.fs")
    fit = driftfit.fit("isolation+size-change+ancestral-change", data, 1.2e-8, 1e7)
    assert fit.intervals["N_P_1"][0] < 25_000 < fit.intervals["N_P_1"][1]
    assert re.search(r"N_P_0 +unknown +0 to inf", str(fit))
    assert re.search(r"T_P_2 +< (\d+) +0 to \1 ", str(fit))
