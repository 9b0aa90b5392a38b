"""The CUDA tier against the CPU: on a GPU if DRIFTFIT_DEVICE is cuda, else in the emulator."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import driftfit
from bench._cases import CASES
from bench.gpu import difference, solve_case
from driftfit import selection
from driftfit.cli.main import main
from driftfit.errors import DeviceError, InputError
from reference.graphs import random_graph

DEVICE = "cuda" if os.environ.get("DRIFTFIT_DEVICE") == "cuda" else "emulated"
RATES = selection.generator(selection.grid("quadratic", states=40, Ne=500), gamma=12)


# `python -m bench gpu` has these too, which take the emulator several seconds or more.
LARGE = {"archaic5_mig_n304", "archaic5_n304", "graph10_n8", "ooa5_mig_n5"}


@pytest.mark.parametrize("name", sorted(CASES.keys() - LARGE))
def test_case(name):
    expected, found = (solve_case(CASES[name], device)[0] for device in ("cpu", DEVICE))
    assert np.max([*map(difference, found, expected)]) < 1e-10


@pytest.mark.parametrize("seed", range(20))
def test_random_graph(seed):
    graph, axes = random_graph(seed, migration=seed % 2 == 1, max_demes=4)
    samples = {(axis.deme, axis.time): axis.size for axis in axes}
    model = driftfit.Model(graph)
    expected, found = (
        driftfit.Expectation(model, samples, device=device) for device in ("cpu", DEVICE)
    )
    assert difference(found.values(), expected.values()) < 1e-10
    scale = expected.values().max()
    for (name, slopes), ours in zip(
        expected.jacobian().items(), found.jacobian().values(), strict=True
    ):
        assert np.abs(ours - slopes).max() * model.initial[name] < 1e-10 * scale


def test_a_fit_whose_starts_share_the_device(capsys):
    case = CASES["split4_n5"]
    command = ["fit", str(case.model), str(case.data), "--params", str(case.params), "--json"]
    fits = []
    for device in ("cpu", DEVICE):
        assert main([*command, "--starts", "3", "--threads", "3", "--device", device]) == 0
        fits.append(json.loads(capsys.readouterr().out))
    assert fits[1]["loglik"] == pytest.approx(fits[0]["loglik"], abs=1e-6)
    assert fits[1]["params"] == pytest.approx(fits[0]["params"], rel=1e-5)


def test_scan():
    rng = np.random.default_rng(3)
    n = rng.integers(5, 30, (150, 4))
    series = selection.Series.from_rows(
        locus=np.repeat(np.arange(150), 4),
        generations_ago=np.tile([60, 40, 15, 0], 150),
        n=n.ravel(),
        derived=rng.binomial(n, np.linspace(0.1, 0.9, 150)[:, None]).ravel(),
    )
    expected, found = (selection.scan(series, Ne=300, device=name) for name in ("cpu", DEVICE))
    for column in ("s", "loglik", "loglik_neutral", "s_low", "s_high", "p"):
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-10, atol=1e-10)
    assert (found.loglik != expected.loglik).any()  # the sums are ordered differently


def test_spectral_exponential():
    expected, found = (
        driftfit.spectral.expm(*RATES, [0, 0.01, 0.3], device=name) for name in ("cpu", DEVICE)
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def test_an_unknown_device_is_named():
    with pytest.raises(InputError, match="device is 'gpu', but must be cpu or cuda"):
        driftfit.spectral.expm(*RATES, 1, device="gpu")


def test_a_missing_gpu_is_a_clear_error():
    assert issubclass(DeviceError, RuntimeError)
    arguments = ["expected", CASES["split2_n200"].model, "--samples", "A=2", "--device", "cuda"]
    done = subprocess.run(
        [sys.executable, "-m", "driftfit", *arguments],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert re.fullmatch(
        "driftfit: error: (no GPU can be used|CUDA failed to find a GPU).*\n", done.stderr
    )
