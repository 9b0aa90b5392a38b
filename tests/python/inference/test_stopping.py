"""A fit that is cut short gives the best so far, and says so."""

import itertools
import json
from types import SimpleNamespace

import pytest

import driftfit
from driftfit import examples, jobs
from driftfit.cli.main import main
from driftfit.errors import InputError
from driftfit.inference import fitting
from driftfit.inference.maximum import stand_ins
from driftfit.inference.maximum.objective import SpectrumObjective


@pytest.fixture
def data(noiseless):
    return noiseless(examples.TRUTH, {"North": 12, "South": 12})


@pytest.fixture
def ticking(monkeypatch):
    """A clock on which a second passes whenever it is read."""
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=itertools.count().__next__))


def press_ctrl_c(monkeypatch, after):
    calls, value = itertools.count(), SpectrumObjective.value

    def interrupted(*arguments):
        if next(calls) == after:
            raise KeyboardInterrupt
        return value(*arguments)

    monkeypatch.setattr(SpectrumObjective, "value", interrupted)


@pytest.mark.usefixtures("ticking")
@pytest.mark.parametrize("dear", [False, True])
@pytest.mark.parametrize(("threads", "seconds"), [(1, 0.5), (1, 6), (1, 40), (2, 0.5), (2, 4)])
def test_a_time_limit_spoils_no_checkpoint(data, tmp_path, monkeypatch, dear, threads, seconds):
    monkeypatch.setattr(stand_ins, "_DEAR", 0 if dear else 1e99)
    options = {"threads": threads, "intervals": "none", "checkpoint": tmp_path}
    with pytest.warns(UserWarning, match="unfinished: its time ran out during the search"):
        fit = driftfit.fit("migration", data, time_limit=seconds, **options)
    assert fit.loglik == fit.likelihood.value(fit.params) >= fit.likelihood.value() - 1e-6
    assert "UNFINISHED" in str(fit)
    resumed = driftfit.fit("migration", data, **options)
    assert resumed.to_dict() == driftfit.fit("migration", data, intervals="none").to_dict()


def test_ctrl_c_keeps_the_progress_within_a_heat(data, monkeypatch):
    press_ctrl_c(monkeypatch, after=3)
    with pytest.raises(KeyboardInterrupt) as caught:
        driftfit.fit("migration", data, starts=1)
    fit = caught.value.fit
    assert fit.loglik > fit.likelihood.value() + 1
    assert not fit.converged


def test_ctrl_c_during_the_intervals_keeps_the_maximum(data, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "with_intervals", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        driftfit.fit("isolation", data, starts=2)
    assert caught.value.fit.converged
    assert "after the search, so there are no intervals" in str(caught.value.fit)


@pytest.mark.filterwarnings("ignore:the fit is unfinished")
@pytest.mark.parametrize(("words", "status"), [([], 130), (["--time-limit", "1e-9"], 1)])
def test_the_command_prints_and_writes(data, tmp_path, monkeypatch, capsys, words, status):
    monkeypatch.chdir(tmp_path)
    driftfit.write_sfs(data, "data.npz")
    press_ctrl_c(monkeypatch, after=3)
    outputs = ["--json", "--save", "so-far.fit", "-o", "so-far.yaml", "--threads", "1"]
    assert main(["fit", "isolation", "data.npz", *outputs, *words]) == status
    printed = json.loads(capsys.readouterr().out)
    assert "best values so far" in printed["unfinished"]
    assert driftfit.load_fit("so-far.fit").to_dict() == printed
    assert (tmp_path / "so-far.yaml").exists()


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_time_limit_is_positive(data, seconds):
    with pytest.raises(InputError, match="positive number of seconds"):
        driftfit.fit("isolation", data, time_limit=seconds)
