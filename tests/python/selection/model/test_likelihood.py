import csv
import math

import demes
import numpy as np
import pytest

from driftfit import selection
from driftfit.errors import InputError, LimitError, ModelError
from driftfit.selection import Likelihood, loglik
from reference import time_series as oracle

GRIDS = ["uniform", "quadratic", "exponential"]
GROWING = """
time_units: generations
demes:
- {name: old, epochs: [{start_size: 3000, end_time: 150}]}
- name: new
  ancestors: [old]
  epochs:
  - {start_size: 200, end_size: 4000, end_time: 70}
  - {start_size: 900, end_size: 300, size_function: linear}
"""


def growing_size(time):
    if time > 70:
        return 3000 if time > 150 else 4000 * 0.05 ** ((time - 70) / 80)
    return 300 + 600 * time / 70


@pytest.fixture(scope="module")
def growing():
    return selection.deme_history(demes.loads(GROWING), "new")


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_the_authors_values(test_data):
    series = selection.read_series(test_data / "series/horse_asip.tsv")
    rows = rows_of(test_data / "series/asip_authors_loglik.tsv")
    assert len(rows) == 800
    for row in rows:
        t0, gamma, size, h, states, expected = map(float, row.values())
        values = {"Ne": size, "s": gamma / 2 / size, "h": h, "age": -t0}
        found = loglik(series, **values, grid="quadratic", states=int(states))
        assert found == pytest.approx(expected, abs=1e-6), row


def test_the_diffusions_values(test_data):
    rows = rows_of(test_data / "series/diffusion_loglik.tsv")
    assert len(rows) == 22
    for row in rows:
        columns = {key: [0, *map(int, row[key].split(","))] for key in ("times", "n", "derived")}
        series = selection.Series.from_rows(generation=columns.pop("times"), **columns)
        start = row["x0"] if row["x0"] == "uniform" else float(row["x0"])
        found = loglik(series, start=start, **{key: float(row[key]) for key in ("Ne", "s", "h")})
        assert found == pytest.approx(float(row["loglik"]), abs=1e-3), row


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("conditioned", [True, False])
@pytest.mark.parametrize(("s", "h", "age"), [(0.004, 0.3, 2600), (-0.003, 1.2, 5000)])
def test_a_grid_gives_the_papers_chain(series_of, asip, grid, conditioned, s, h, age):
    values = {"Ne": 900, "s": s, "h": h, "age": age, "conditioned": conditioned}
    expected = oracle.paper_loglik(asip, selection.grid(grid, states=80, Ne=900), **values)
    found = loglik(series_of(asip), grid=grid, states=80, **values)
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("grid", GRIDS)
def test_the_neutral_chain_converges_to_kimura(series_of, grid):
    samples, values = [(200, 4, 1), (0, 4, 3)], {"Ne": 1000, "age": 500}
    exact = oracle.kimura_loglik(samples, **values)
    errors = [
        abs(loglik(series_of(samples), s=0, grid=grid, states=states, **values) - exact)
        for states in (1600, 6400, 25_600)
    ]
    assert all(np.divide(errors[:-1], errors[1:]) > 2)
    assert errors[-1] < 2e-4


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
@pytest.mark.parametrize(("size", "age"), [(100, 260), (1000, 500), (5000, 9000)])
def test_the_default_is_kimuras(series_of, size, age, tolerance):
    samples = [(200, 14, 1), (90, 9, 0), (0, 30, 3)]
    found = loglik(series_of(samples), Ne=size, s=0, age=age, tolerance=tolerance)
    assert found == pytest.approx(oracle.kimura_loglik(samples, Ne=size, age=age), abs=tolerance)


@pytest.mark.parametrize("seed", range(30))
def test_random_series_against_collocation(seed):
    rng = np.random.default_rng(seed)
    size = round(10 ** rng.uniform(1.5, 4))
    times = rng.choice(min(2 * size, 400), rng.integers(2, 8), replace=False)
    s, h = np.clip(rng.normal() * 10 / size, -0.1, 0.1), rng.uniform(-0.5, 1.5)
    start = "uniform" if seed % 2 else rng.uniform(0.01, 0.99)
    design = {"generations_ago": times, "n": rng.integers(0, 30, len(times))}
    series = selection.simulate(**design, Ne=size, s=s, h=h, start=start, seed=seed)
    model = {"size": lambda _: size, "s": lambda _: s, "h": h, "start": start}
    expected = oracle.diffusion_loglik(series.samples()[""], **model, degree=100)
    assert loglik(series, Ne=size, s=s, h=h, start=start) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_extremes_keep_the_tolerance_and_the_symmetry(seed):
    """Swapping the alleles turns (s, h) into (-s, 1 - h)."""
    rng = np.random.default_rng(seed)
    size, span = round(10 ** rng.uniform(0.5, 6)), round(10 ** rng.uniform(1, 3))
    times = rng.choice(span, rng.integers(2, 6), replace=False)
    n = np.rint(10 ** rng.uniform(-0.5, 3.3, len(times)))
    s, h = rng.uniform(-1, 1) * min(0.6, 20 / span), rng.uniform(-0.5, 1.5)
    series = selection.simulate(generations_ago=times, n=n, Ne=size, s=s, h=h, seed=seed)
    swapped = selection.Series.from_rows(
        generations_ago=series.design.generations_ago,
        n=series.n[0],
        derived=(series.n - series.derived)[0],
    )
    exact = loglik(swapped, Ne=size, s=-s, h=1 - h, tolerance=1e-5)
    assert loglik(series, Ne=size, s=s, h=h) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("values", [{}, {"start": 0.2}, {"age": 130}])
def test_the_outcomes_sum_to_one(series_of, values):
    logliks = [
        loglik(series_of([(100, 2, a), (0, 3, b)]), Ne=80, s=0.03, h=0.1, tolerance=1e-6, **values)
        for a, b in np.ndindex(3, 4)
    ]
    assert np.exp(logliks).sum() == pytest.approx(1, abs=1e-6)


def test_size_and_selection_through_time(series_of, rising, growing):
    model = {"size": growing_size, "s": lambda t: 0.01 if t > 95 else 0.06, "h": 0.3}
    expected = oracle.diffusion_loglik(rising, **model, breaks=[150, 95, 70])
    found = loglik(series_of(rising), Ne=growing, s=[0.01, 0.06], h=0.3, s_changes=[95])
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_new_mutation_starts_at_the_size_of_its_time(series_of, growing):
    samples = [(60, 20, 3), (0, 30, 9)]
    model = {"size": growing_size, "s": lambda _: 0.04, "h": 0.5, "breaks": [70]}
    start = 0.5 / growing_size(140)
    expected = oracle.diffusion_loglik([(140, 0, 0), *samples], **model, start=start)
    found = loglik(series_of(samples), Ne=growing, s=0.04, age=140, conditioned=False)
    assert found == pytest.approx(expected, abs=1e-3)


def test_replicates_multiply(series_of, rising):
    both = series_of(rising + rising[2:6], replicate=["a"] * 10 + ["b"] * 4)
    apart = sum(loglik(series_of(rows), Ne=500, s=0.03) for rows in (rising, rising[2:6]))
    assert loglik(both, Ne=500, s=0.03) == pytest.approx(apart, abs=2e-3)


def test_single_chromosomes_keep_their_own_coefficients(series_of):
    singles = [(90, 1, 0), (90, 1, 1), (90, 1, 0), (41.5, 1, 1), (0, 1, 1), (0, 1, 0)]
    expected = oracle.diffusion_loglik(singles, size=lambda _: 300, s=lambda _: 0.02, h=0.5)
    assert loglik(series_of(singles), Ne=300, s=0.02) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("grid", [None, *GRIDS])
@pytest.mark.parametrize(
    ("origin", "conditioned"),
    [({}, True), ({"start": 0.13}, True), ({"age": 330.0}, True), ({"age": 330.0}, False)],
)
@pytest.mark.parametrize("changing", [False, True])
def test_gradients(series_of, rising, growing, grid, conditioned, origin, changing):
    options = {"grid": grid, "states": 100} if grid else {"tolerance": 1e-4 if changing else 1e-7}
    values = {"s": 0.008, "h": 0.3, "Ne": 700.0} | origin
    samples = rising[::3]
    if changing:
        options |= {"sizes": growing, "s_changes": [50]}
        values = {"s1": 0.003, "s2": -0.002, "h": 0.3} | origin
        if "age" in values:
            values["age"], samples = 141.0, samples[1:]
    like = Likelihood(series_of(samples), conditioned=conditioned, **options)
    value, gradient = like.value_and_grad(**values)
    assert value == like.value(**values)
    assert gradient.keys() == values.keys()
    for name, x in values.items():
        above, below = (like.value(**values | {name: x * (1 + d)}) for d in (2e-4, -2e-4))
        assert gradient[name] * x == pytest.approx((above - below) / 4e-4, rel=1e-4, abs=1e-4), name


@pytest.mark.parametrize("age", [None, 400])
def test_a_floor_changes_only_what_lies_below_it(series_of, rising, age):
    like = Likelihood(series_of(rising * 2, replicate=["a"] * 10 + ["b"] * 10))
    values = {"Ne": 1e4, "s": -0.01, "age": age}
    exact = like.value(**values)
    assert like.value(floor=exact - 1, **values) == pytest.approx(exact, abs=1e-3)
    assert like.value(floor=exact + 20, **values) == pytest.approx(exact, abs=10)


def test_an_allele_cannot_be_younger_than_its_copies(series_of, asip):
    assert loglik(series_of(asip), Ne=1000, s=0, age=2515) == -math.inf
    assert math.isfinite(loglik(series_of(asip), Ne=1000, s=0, age=2516))


@pytest.mark.parametrize("values", [{}, {"start": 0.1}, {"age": 260}])
def test_the_posterior_mean_predicts_one_more_chromosome(series_of, rising, values):
    values = values | {"Ne": 400, "s": 0.03, "h": 0.8}
    times = [180, 133, 60, 0]
    path = Likelihood(series_of(rising)).trajectory(generations_ago=times, **values)
    given = loglik(series_of(rising), **values)
    more = [loglik(series_of([*rising, (time, 1, 1)]), **values) for time in times]
    assert path.mean == pytest.approx(np.exp(np.array(more) - given), abs=1e-3)
    assert (path.low <= path.median).all()
    assert (path.median <= path.high).all()


def test_the_band_after_one_sample_is_a_beta(series_of):
    from scipy.stats import beta

    path = Likelihood(series_of([(10, 30, 4), (0, 0, 0)])).trajectory(Ne=100, s=0, level=0.9)
    found = [path.low[0], path.median[0], path.high[0]]
    assert found == pytest.approx(beta.ppf([0.05, 0.5, 0.95], 5, 27), abs=1e-3)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"Ne": 0}, ModelError, "Ne is 0"),
        ({"s": math.nan}, ModelError, "s is nan"),
        ({"start": 1}, ModelError, "between 0 and 1"),
        ({"start": "flat"}, InputError, "'uniform' or a frequency"),
        ({"start": 0.1, "age": 500}, ModelError, "leave start out"),
        ({"s": [0, 0.1]}, InputError, "makes 1 period"),
        ({"grid": "cubic"}, InputError, "one of uniform"),
        ({"states": 50}, InputError, "needs a grid"),
        ({"grid": "uniform", "states": 20, "s": 0.1}, ModelError, "not positive"),
        ({"s": 1e6}, LimitError, "too strong"),
    ],
)
def test_bad_values(series_of, rising, values, error, message):
    with pytest.raises(error, match=message):
        loglik(series_of(rising), **{"Ne": 1000, "s": 0} | values)


@pytest.mark.parametrize(
    ("inflow", "message"),
    [
        ("migrations: [{source: b, dest: a, rate: 1e-4, end_time: 100}]", "migrants from b"),
        ("pulses: [{sources: [b], dest: a, proportions: [0.1], time: 100}]", "pulse from b"),
    ],
)
def test_migrants_need_an_option(series_of, rising, inflow, message):
    text = "time_units: generations\ndefaults: {epoch: {start_size: 800}}\n"
    graph = demes.loads(text + "demes: [{name: a}, {name: b}]\n" + inflow)
    series, closed = series_of(rising), loglik(series_of(rising), Ne=800, s=0.02)
    with pytest.raises(ModelError, match=message):
        loglik(series, Ne=selection.deme_history(graph, "a"), s=0.02)
    for history in (
        selection.deme_history(graph, "a", ignore_migration=True),
        selection.deme_history(graph, "b"),
    ):
        assert loglik(series, Ne=history, s=0.02) == pytest.approx(closed)
    loglik(series_of(rising[5:]), Ne=selection.deme_history(graph, "a"), s=0.02)


def test_the_gradient_survives_when_segregating_is_all_but_impossible(series_of):
    like = selection.Likelihood(series_of([(100, 20, 20), (0, 20, 19)]), tolerance=1e-6)
    at = {"Ne": 20, "s": 0.8, "age": 3000}
    _, gradient = like.value_and_grad(**at)
    for name, value in at.items():
        up, down = (like.value(**at | {name: value * factor}) for factor in (1.01, 0.99))
        assert gradient[name] * value == pytest.approx((up - down) / 0.02, abs=1e-3)
