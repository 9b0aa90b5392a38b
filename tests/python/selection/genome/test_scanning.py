import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from driftfit import selection
from driftfit.errors import InputError
from driftfit.model.epoch import Epoch
from driftfit.selection import Series, loglik, scan, simulate
from driftfit.selection.genome import scanning
from driftfit.selection.model.scanner import ScanModel
from driftfit.selection.model.sizes import SizeHistory

SMALL = {"generation": [0, 15, 37, 59], "n": 30, "Ne": 250}
GROWING = SizeHistory((Epoch(np.inf, 90, 2000, 2000), Epoch(90, 0, 100, 3000)))


@pytest.fixture(scope="module")
def genome():
    return simulate(**SMALL, loci=5000, start="neutral", seed=1)


@pytest.fixture(scope="module")
def table(genome):
    return scan(genome, Ne=250, threads=1)


def estimates_of(series, size, **options):
    """The scan without its simulations."""
    scanner = ScanModel.for_loci(series, size, **options).scanner()
    return scanner.scan(series.n, series.derived, [0], np.full(len(series), 2), 1, None).view(
        np.recarray
    )


@pytest.mark.parametrize("seed", range(16))
def test_random_designs_against_the_single_locus_function(seed):
    rng = np.random.default_rng(seed)
    span, replicates = round(10 ** rng.uniform(1.3, 2.7)), rng.integers(1, 4)
    times = rng.choice(span, rng.integers(2, 9), replace=False)
    size = GROWING if seed % 8 == 0 else round(10 ** rng.uniform(1.5, 4.5))
    h, start = (0.5, None) if seed % 2 else (rng.uniform(-0.3, 1.3), [None, 0.1][seed % 4 // 2])
    shape = (12, replicates, len(times))
    n = rng.poisson(10 ** rng.uniform(0.3, 2.3), shape) * (rng.random(shape) > 0.15)
    design = {"generations_ago": times, "n": n, "loci": 12, "replicates": replicates}
    first = start or rng.beta(0.4, 0.4, 12)
    series = simulate(**design, Ne=size, s=rng.uniform(-4, 6) / span, h=h, start=first, seed=seed)
    for index, row in enumerate(estimates_of(series, size, h=h, start=start)):
        values = {"Ne": size, "h": h, "start": start or "uniform"}
        assert row.loglik == pytest.approx(loglik(series[index], s=row.s, **values), abs=0.01)
        assert row.loglik_neutral == pytest.approx(loglik(series[index], s=0, **values), abs=0.01)
        for end in filter(np.isfinite, (row.s_low, row.s_high)):
            assert loglik(series[index], s=end, **values) == pytest.approx(row.loglik - 2, abs=0.05)


def test_the_estimate_is_the_maximum(genome, table):
    for index in np.flatnonzero(table.status == "ok")[:15]:
        best = selection.fit(genome[index], Ne=250, intervals=False, calibrate=False)
        assert table.loglik[index] == pytest.approx(best.loglik, abs=0.01)


def test_a_chain_starts_at_its_own_oldest_row():
    rows = {"generation": [0, 20, 50, 20, 50], "n": 30, "derived": [3, 9, 20, 9, 20]}
    series = Series.from_rows(**rows, locus=list("aaabb"))
    expected = [loglik(series[name], Ne=100, s=0) for name in "ab"]
    assert estimates_of(series, 100).loglik_neutral == pytest.approx(expected, abs=0.01)


def test_a_sweep_that_drift_could_never_make():
    derived = np.rint(1000 / (1 + np.exp(-np.linspace(-3, 3, 11))))
    series = Series.from_rows(generation=range(0, 101, 10), n=1000, derived=derived)
    (row,) = scan(series, Ne=1e6, threads=1)
    assert row.s_low < 0.12 < row.s_high < row.s_low + 0.01
    assert (row.loglik_neutral, row.p, row.status) == (-np.inf, 0, "ok")


def test_neutral_p_values_are_calibrated(genome, table):
    """Four copies of an allele can be spread over the samples in too few ways to reach 0.01."""
    enough = abs(genome.derived.sum(axis=1) - 60) < 56
    assert np.mean(table.p[~enough] < 0.01) < 0.015
    p = table.p[enough]
    assert 0.005 < np.mean(p < 0.01) < 0.015
    assert 0.035 < np.mean(p < 0.05) < 0.065


@pytest.mark.parametrize("start", ["uniform", "neutral"])
@pytest.mark.parametrize("s", [-0.04, 0.06])
def test_intervals_cover(start, s):
    found = scan(simulate(**SMALL, s=s, loci=3000, start=start, seed=2), Ne=250, threads=1)
    found = found[found.status != "monomorphic"]
    assert 0.93 < np.mean((found.s_low <= s) & (s <= found.s_high)) < 0.97


def test_a_monomorphic_locus_says_nothing(genome, table):
    silent = table[genome.derived.sum(axis=1) == 0]
    assert len(silent) > 100
    assert set(silent[["status", "p", "s_low", "s_high"]].tolist()) == {
        ("monomorphic", 1, -np.inf, np.inf)
    }


def test_no_result_depends_on_where_it_ran(genome, table):
    assert scan(genome, Ne=250, threads=3).tolist() == table.tolist()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert scan(genome, Ne=250, executor=executor).tolist() == table.tolist()


def test_a_scan_resumes(genome, table, tmp_path, monkeypatch):
    run, done = scanning._run, []

    def counted(*arguments):
        if len(done) == 2:
            done.append("killed")
            raise KeyboardInterrupt
        done.append(len(arguments[-1][0]))
        return run(*arguments)

    monkeypatch.setattr(scanning, "_run", counted)
    options = {"Ne": 250, "threads": 1, "checkpoint": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        scan(genome, **options)
    assert scan(genome, **options).tolist() == table.tolist()
    assert done == [2048, 2048, "killed", 904]
    scan(genome[:10], **options | {"Ne": 300})
    assert done[4:] == [10]


@pytest.mark.parametrize("start", ["uniform", "neutral"])
def test_ne_is_estimated_in_spite_of_some_selection(start):
    design = SMALL | {"n": 60, "replicates": 2, "start": start}
    neutral, selected = (
        simulate(**design, loci=3000, seed=3),
        simulate(**design, s=0.2, loci=90, seed=4),
    )
    estimate = selection.estimate_ne(Series.concatenate([neutral, selected]), threads=1)
    assert estimate == pytest.approx(250, rel=0.1)


def test_what_cannot_be_scanned(genome):
    with pytest.raises(InputError, match="give it with --ne"):
        scan(genome[:5])
    with pytest.raises(InputError, match="only one sampling time"):
        scan(Series.from_rows(generation=0, n=10, derived=3), Ne=100)
    with pytest.raises(InputError, match="s_max is 0"):
        scan(genome, Ne=100, s_max=0)
    with pytest.raises(InputError, match="takes no dates"):
        scan(genome, Ne=100, dates="dates.tsv")
