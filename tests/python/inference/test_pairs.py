"""The pairs of populations that are fitted where no projection is within the budget."""

import math

import numpy as np
import pytest

import driftfit
from driftfit import Spectrum
from driftfit.data import parts_of
from driftfit.errors import LimitError
from driftfit.inference import reduction
from driftfit.inference.pairs import PairChoice, dealt

RATE, LENGTH = 1e-8, 1e7


def line(count, rate=5e-5):
    names = [f"P{i}" for i in range(count)]
    demes = [{"name": "P0", "epochs": [{"start_size": 10000}]}]
    for i, name in enumerate(names[1:]):
        start = {"ancestors": [names[i]], "start_time": 8000 - 1000 * i}
        demes.append({"name": name, **start, "epochs": [{"start_size": 5000}]})
    flows = [{"demes": names[i : i + 2], "rate": rate} for i in range(count - 1) if rate]
    return driftfit.Model({"time_units": "generations", "demes": demes, "migrations": flows})


def noise(count, size=6):
    configs = np.random.default_rng(0).integers(size + 1, size=(2000, count))
    return Spectrum([f"P{i}" for i in range(count)], [size] * count, configs, np.ones(2000))


def drawn(model, seed):
    samples = dict.fromkeys(model.demography.demes, 4)
    means = np.ma.filled(driftfit.expected_sfs(model, samples), 0) * RATE * LENGTH
    counts = np.random.default_rng(seed).poisson(means)
    return Spectrum.from_numpy(counts, list(samples), sequence_length=LENGTH)


@pytest.fixture
def no_joint_spectrum(monkeypatch):
    """As if three samples at once were past the budget."""
    plan = driftfit.Likelihood.plan

    def limited(like, values=None):
        if len(like.samples) > 2 and not like.data.overlapping:
            raise LimitError("too large")
        return plan(like, values)

    monkeypatch.setattr(driftfit.Likelihood, "plan", limited)


def test_a_line_of_eight_demes_gets_its_neighbours():
    [like] = reduction.within_budget([line(8)], noise(8))
    found = {part.populations for part in parts_of(like.data)}
    assert found >= {(f"P{i}", f"P{i + 1}") for i in range(7)}
    assert min(like.data.sizes) > 2
    assert reduction._work([like]) <= reduction._MOST_WORK_ON_PAIRS
    assert "sum over P0+P1, " in like.data.findings[-1].text


def test_it_refuses_only_if_no_pairs_are_within_the_budget():
    with pytest.raises(LimitError, match="no set of pairs"):
        reduction.within_budget([line(8)], noise(8), memory=1000)


def test_the_nearest_pairs_come_first_and_cover_all():
    choice = PairChoice([line(4)], noise(4))
    neighbours = [(0, 1), (1, 2), (2, 3)]
    assert choice.within(lambda _: 1, 4, least=False) == [*neighbours, (0, 2)]
    assert choice.within(lambda _: 1, 2, least=False) == []
    assert choice.within(lambda _: 1, 2, least=True) == neighbours
    assert (1, 3) in choice.within(lambda p: math.inf if p == (2, 3) else 1, 3, least=True)
    assert choice.within(lambda p: math.inf if 3 in p else 1, 9, least=True) == []


@pytest.mark.parametrize("folded", [False, True])
def test_dealing_keeps_every_snp_whole(folded):
    data = noise(2).fold() if folded else noise(2)
    shuffled = dealt(data)
    np.testing.assert_allclose(shuffled.observations().counts, data.observations().counts)
    assert not (shuffled.blocks.sum(axis=1) % 1).any()
    assert dealt(data.project([5, 5])) is None


@pytest.mark.usefixtures("no_joint_spectrum")
def test_dealt_blocks_measure_the_overlap_and_not_linkage():
    model = line(3, rate=0)
    fit = driftfit.fit(model, drawn(model, 0), RATE, starts=1)
    assert "assuming unlinked sites" in str(fit)
    assert "dealing the SNPs" in str(fit)
    assert driftfit.bootstrap(fit, 2).method == "site bootstrap"
    modelled = driftfit.fit(model, fit.likelihood.data.replace(blocks=None), RATE, starts=1)
    assert modelled.curvature.overlap == "model"
    assert fit.standard_errors == pytest.approx(modelled.standard_errors, rel=3 / 800**0.5)


@pytest.mark.usefixtures("no_joint_spectrum")
def test_joint_bootstraps_are_split_as_the_data_is():
    model = line(3, rate=0)
    data, *others = (drawn(model, seed) for seed in range(4))
    fit = driftfit.fit(model, data, RATE, starts=1, bootstraps=others, intervals="none")
    assert fit.curvature.source == "bootstraps"
    assert all(len(parts_of(replicate)) == 3 for replicate in fit.bootstraps)
