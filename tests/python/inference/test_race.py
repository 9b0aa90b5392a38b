"""The race of the starts, and the cheap likelihoods that it runs on."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driftfit
from driftfit import Likelihood, Model, examples
from driftfit.inference.maximum import race, stand_ins

SAMPLES = {"North": 24, "South": 24}


@pytest.fixture(scope="module")
def data():
    expected = np.nan_to_num(driftfit.expected_sfs(examples.TRUTH, SAMPLES))
    expected[0, 0] = expected[-1, -1] = 0
    counts = np.random.default_rng(0).poisson(expected * 5e4 / expected.sum())
    return driftfit.Spectrum.from_numpy(counts, list(SAMPLES))


@pytest.fixture
def like(data):
    return Likelihood(Model(examples.MODEL, examples.PARAMS), data)


@pytest.fixture
def dear(monkeypatch):
    """Every likelihood counts as dear, and every stand-in as worth using."""
    monkeypatch.setattr(stand_ins, "_DEAR", 0)
    monkeypatch.setattr(stand_ins, "_GUIDE_COST", 1)
    monkeypatch.setattr(stand_ins, "_GUIDE_CELLS", 10)


class Shipping(ThreadPoolExecutor):
    """Runs copies of its work, as a cluster does."""

    def submit(self, *work):
        return super().submit(*pickle.loads(pickle.dumps(work)))


def fitted(like, **options):
    return driftfit.fit(like.model, like.data, intervals="none", **options)


def ends(fit):
    return [(start.x.tolist(), start.loglik, start.message) for start in fit.starts]


def test_the_cost_is_read_from_the_plan(like):
    assert stand_ins.cost(like) > 1e6


def test_stand_ins_lead_to_the_same_maximum_and_exact_ends(like, request, monkeypatch):
    monkeypatch.setattr(stand_ins, "_DEAR", np.inf)
    plain = fitted(like)
    request.getfixturevalue("dear")
    assert stand_ins.projections(like)
    raced = fitted(like)
    assert raced.converged
    assert raced.loglik == pytest.approx(plain.loglik, abs=1e-3)
    for start in raced.starts:
        assert start.loglik == pytest.approx(like.native.evaluate(start.x).loglik, abs=1e-6)


@pytest.mark.usefixtures("dear")
def test_the_guide_has_nearly_the_same_information_in_every_direction(like):
    guide = stand_ins.guide(like)
    assert len(guide.observations.counts) <= 200 < len(like.observations.counts) / 2
    own, guessed = (
        each.native.evaluate(like.vector(), "information").information[1:, 1:]
        for each in (like, guide)
    )
    assert np.linalg.eigvals(np.linalg.solve(own, guessed)).real == pytest.approx(1, abs=0.3)


@pytest.mark.usefixtures("dear")
def test_the_race_is_the_same_wherever_it_runs_and_when_resumed(like, tmp_path):
    alone = ends(fitted(like, threads=1, checkpoint=tmp_path))
    assert ends(fitted(like, threads=3)) == alone
    with Shipping(2) as executor:
        assert ends(fitted(like, executor=executor)) == alone
    pieces = sorted(tmp_path.glob("*/*.npz"))
    for piece in pieces[::2]:
        piece.unlink()
    assert ends(fitted(like, checkpoint=tmp_path)) == alone
    assert sorted(tmp_path.glob("*/*.npz")) == pieces


@pytest.mark.usefixtures("dear")
def test_a_lost_start_is_given_up(like, monkeypatch):
    monkeypatch.setattr(stand_ins, "projections", lambda _: [])  # which would rescue them all
    fit = fitted(like, starts=8, spread=300)
    assert fit.converged
    assert any(start.message == race.GIVEN_UP and not start.converged for start in fit.starts)


def test_a_projection_that_the_mask_would_empty_is_not_used(like):
    masked = Likelihood(like.model, like.data.mask("minor:20"))
    assert stand_ins.projections(masked) == []


def test_the_frogs_reach_the_narrow_maximum(test_data):
    data = driftfit.read_data(test_data / "spectra" / "frog_3pop" / "snps.txt")
    data = data.project({"CVLS": 14, "CVLN": 30, "Cross": 18})
    assert driftfit.fit("migration+symmetric", data, intervals="none").loglik >= -1418.22
