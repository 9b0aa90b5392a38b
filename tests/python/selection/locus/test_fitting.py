import itertools
import json
import math

import demes
import numpy as np
import pytest

from driftfit import selection
from driftfit.errors import InputError, ModelError
from driftfit.selection import fit, loglik

DROP = 1.9207


@pytest.mark.parametrize("options", [{}, {"grid": "quadratic", "intervals": False}])
def test_the_horse_asip_maximum(series_of, asip, options):
    found = fit(series_of(asip), h=0, age="fit", **options)
    assert found.loglik == pytest.approx(-13.1198, abs=1e-3)
    assert found.params["age"] == pytest.approx(2577, abs=2)
    assert found.params["gamma"] == pytest.approx(-1.30, abs=0.02)
    assert found.params["Ne"] == pytest.approx(652, abs=4)


def test_interval_ends_lie_on_the_profile(series_of, rising):
    series = series_of(rising)
    found = fit(series, Ne=2000, age="fit")
    for name in ("s", "age"):
        for end in found.intervals[name]:
            held = fit(series, **{"Ne": 2000, "age": "fit", name: end}, intervals=False)
            assert held.loglik == pytest.approx(found.loglik - DROP, abs=0.01)
    neutral = fit(series, Ne=2000, age="fit", s=0, intervals=False)
    assert found.loglik_neutral == pytest.approx(neutral.loglik)
    assert found.p == pytest.approx(math.erfc(math.sqrt(found.loglik - neutral.loglik)))


def test_an_interval_holds_a_second_ridge(series_of):
    """The top lies where there is no drift, but a small population allows a larger s."""
    copies = [14, 9, 12, 16, 15, 17, 16, 19, 19, 19, 19]
    series = series_of([(300 - 30 * i, 20, derived) for i, derived in enumerate(copies)])
    low, high = (fit(series, s=end, intervals=False) for end in fit(series).intervals["s"])
    assert low.loglik == pytest.approx(high.loglik, abs=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_no_point_of_a_grid_beats_the_maximum(seed):
    """Samples older than the first copy cut the likelihood in age into pieces."""
    design = {"generations_ago": [400, 300, 200, 150, 100, 50, 0], "n": 20}
    series = selection.simulate(**design, Ne=300, s=0.02 * (seed % 3), age=230, seed=seed)
    found = fit(series, Ne=300, age="fit", intervals=False)
    points = itertools.product(np.linspace(-0.06, 0.1, 9), [*range(10, 420, 20), 600])
    assert max(loglik(series, Ne=300, s=s, age=age) for s, age in points) < found.loglik + 2e-3


def test_dominance_and_a_change_of_s_are_recovered():
    design = {"generation": range(0, 101, 10), "n": 400, "replicates": 3, "start": 0.2, "seed": 1}
    series = selection.simulate(**design, Ne=20_000, s=0.06, h=0.1)
    found = fit(series, Ne=20_000, h="fit", intervals=False)
    assert found.params["s"] == pytest.approx(0.06, abs=0.008)  # three standard errors
    assert found.params["h"] == pytest.approx(0.1, abs=0.2)

    series = selection.simulate(**design, Ne=20_000, s=[0.05, -0.03], s_changes=[40])
    found = fit(series, Ne=20_000, s_changes=[40], intervals=False)
    assert [found.params["s1"], found.params["s2"]] == pytest.approx([0.05, -0.03], abs=0.008)
    assert "until 40 (generation)" in str(found)


def test_an_interval_does_not_end_where_the_rates_turn_negative(series_of, rising):
    found = fit(series_of(rising), Ne=1000, grid="uniform", states=47, calibrate=False)
    assert 0.02 < found.intervals["s"][0] < found.params["s"] < 0.045
    assert found.intervals["s"][1] == math.inf


def test_a_sweep_between_two_samples_is_unbounded(series_of):
    found = fit(series_of([(20, 30, 5), (10, 30, 30), (0, 30, 30)]), Ne=500)
    assert found.status == {"s": "unbounded"}
    assert found.intervals["s"][0] > 0.1
    assert found.intervals["s"][1] == math.inf
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["intervals"]["s"][1] is None


@pytest.mark.parametrize("size", [500, "fit"])
@pytest.mark.parametrize("derived", [0, 30])
def test_a_fixed_allele_is_flat(series_of, size, derived):
    found = fit(series_of([(time, 30, derived) for time in (100, 50, 0)]), Ne=size)
    assert (found.status["s"], found.intervals["s"], found.p) == ("flat", (-math.inf, math.inf), 1)
    assert "the same allele" in str(found)


def test_a_search_that_is_cut_short_says_so_and_narrows_no_interval(series_of, monkeypatch):
    series = series_of([(100, 20, 1), (50, 20, 0), (0, 20, 1)])
    whole = fit(series, Ne=100, age="fit", bounds={"age": (100, 500)})
    monkeypatch.setattr(selection.locus.search, "_PATIENCE", 1)
    monkeypatch.setattr(selection.locus.search, "_LINGERING", 10)
    short = fit(series, Ne=100, age="fit", bounds={"age": (100, 500)})
    assert "cut short" in str(short)
    assert "cut short" not in str(whole)
    for name, (low, high) in whole.intervals.items():
        assert short.intervals[name][0] <= max(0.99 * low, 1.01 * low)
        assert short.intervals[name][1] >= min(0.99 * high, 1.01 * high)


def test_two_samples_cannot_tell_selection_from_drift(series_of):
    found = fit(series_of([(50, 100, 20), (0, 100, 70)]))
    assert (found.status["s"], found.p) == ("flat", 1)
    assert "give --ne" in str(found)


def test_a_fitted_size_makes_the_test_stricter(series_of, rising):
    plain, strict = (fit(series_of(rising[::3]), calibrate=each) for each in (False, True))
    assert (plain.basis, strict.basis) == ("chi-squared", "an F test")
    assert strict.p > 3 * plain.p
    assert strict.intervals["s"][0] < plain.intervals["s"][0]


def test_one_locus_gets_what_a_scan_gives_it(series_of, rising):
    series = series_of(rising[:6])
    alone, (row,) = fit(series, Ne=800), selection.scan(series, Ne=800)
    assert alone.basis == "simulations"
    assert [alone.params["s"], *alone.intervals["s"], alone.p] == pytest.approx(
        [row.s, row.s_low, row.s_high, row.p], rel=0.02
    )


def test_migrants_matter_as_far_back_as_the_age_may_reach(series_of, rising):
    def history(time):
        graph = demes.Builder(defaults={"epoch": {"start_size": 2000}})
        graph.add_deme("a")
        graph.add_deme("b")
        graph.add_pulse(sources=["b"], dest="a", proportions=[0.1], time=time)
        return selection.deme_history(graph.resolve(), "a")

    assert fit(series_of(rising), Ne=history(2000), age="fit").intervals["age"][1] < 2000
    with pytest.raises(ModelError, match="pulse from b"):
        fit(series_of(rising), Ne=history(300), age="fit")


def test_the_surface_surrounds_the_maximum(series_of, rising):
    found = fit(series_of(rising), Ne=2000, h="fit", intervals=False)
    s, h, logliks = found.surface("s", "h", points=7)
    assert logliks[2, 5] == loglik(series_of(rising), Ne=2000, s=s[2], h=h[5])
    assert s[0] < found.params["s"] < s[-1]
    assert found.loglik - 1 < logliks.max() < found.loglik + 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"h": "free"}, "a number or 'fit'"),
        ({"s_changes": [2500]}, "generations_ago runs from 180 to 0"),
        ({"level": 95}, "level is 95"),
        ({"seed": -1}, "seed is -1"),
        ({"bounds": {"h": (0, 1)}}, "h, which is not fitted"),
        ({"bounds": {"s": (1, 0)}}, "leaves no range"),
    ],
)
def test_bad_options(series_of, rising, options, message):
    with pytest.raises(InputError, match=message):
        fit(series_of(rising), Ne=1000, **options)


def test_an_age_below_the_oldest_copy(series_of, asip):
    with pytest.raises(ModelError, match="older than the allele"):
        fit(series_of(asip), Ne=1000, age=100)


def test_lactase_persistence_was_selected_in_britain(test_data):
    series = selection.read_series(test_data / "series/human_lct_uk_aadr.tsv", generation_time=28)
    found = fit(series, Ne=10_000, calibrate=False)
    assert 0.04 < found.intervals["s"][0] < found.intervals["s"][1] < 0.12
    assert found.p < 1e-12


def test_bounds_take_patterns(series_of, rising):
    options = {"Ne": 1000, "s_changes": [90], "intervals": False}
    found = fit(series_of(rising), bounds={"s2": (0.2, 0.3), "s*": (-0.1, 0)}, **options)
    assert found.params["s1"] <= 0 < 0.2 <= found.params["s2"]
