"""The CUDA tier against the CPU: on a GPU if DRIFTFIT_DEVICE is cuda, else in the emulator."""

import os
import subprocess
import sys

import numpy as np
import pytest

import driftfit
from driftfit import selection
from driftfit.errors import DeviceError, InputError

DEVICE = "cuda" if os.environ.get("DRIFTFIT_DEVICE") == "cuda" else "emulated"
RATES = selection.generator(selection.grid("quadratic", states=40, Ne=500), gamma=12)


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


def test_a_missing_gpu_is_a_runtime_error():
    assert issubclass(DeviceError, RuntimeError)
    code = "import driftfit; driftfit.spectral.expm([1, 0], [0, 1], 1, device='cuda')"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True)
    last = done.stderr.splitlines()[-1]
    assert last.startswith("driftfit.errors.DeviceError")
    assert "GPU" in last
