"""One locus: the exponential against mpmath, and the horse ASIP likelihood and fit."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench._report import cpu_seconds, duration, median_seconds, print_table
from driftfit import selection, spectral
from tests.reference.time_series import mpmath_row, paper_loglik

# Ludwig et al. (2009), dated as in Malaspinas et al. (2012): generations ago, n, derived.
ASIP = [(3893, 10, 0), (2516, 22, 1), (638, 20, 15), (448, 20, 12), (116, 36, 15), (0, 38, 18)]
MAXIMUM = {"Ne": 652, "s": -0.001, "h": 0, "age": 2577}
EXPM_ERROR, SPEED_UP, COMMAND_SECONDS = 1e-10, 50, 3


def exponentials():
    rows, worst = [], 0
    for gamma in (-500, -100, -20, 0, 5, 40, 200, 500):
        rates = selection.generator(np.linspace(0, 1, 260), gamma=gamma)
        error = abs(spectral.expm(*rates, 0.01)[130] - mpmath_row(*rates, 0.01, 130)).max()
        seconds = median_seconds(lambda rates=rates: spectral.expm(*rates, 0.01), budget=0.1)
        rows.append([gamma, f"{error:.1e}", duration(seconds)])
        worst = max(worst, error)
    print_table(f"expm on 260 states (target: {EXPM_ERROR})", ["gamma", "error", "time"], rows)
    return worst <= EXPM_ERROR


def likelihoods():
    times, n, derived = zip(*ASIP, strict=True)
    series = selection.Series.from_rows(generations_ago=times, n=n, derived=derived)
    z = selection.grid("quadratic", states=400, Ne=MAXIMUM["Ne"])
    like = selection.Likelihood(series)
    calls = {
        "the paper's method in SciPy": lambda: paper_loglik(ASIP, z, **MAXIMUM),
        "the paper's chain": lambda: selection.loglik(series, **MAXIMUM, grid="quadratic"),
        "the diffusion (default)": lambda: selection.loglik(series, **MAXIMUM),
        "the diffusion, with gradient": lambda: like.value_and_grad(**MAXIMUM)[0],
    }
    seconds = np.array([median_seconds(call) for call in calls.values()])
    rows = [
        [name, f"{call():.6f}", duration(own), f"{seconds[0] / own:,.0f}"]
        for (name, call), own in zip(calls.items(), seconds, strict=True)
    ]
    header = ["method", "log-likelihood", "time", "speed-up"]
    print_table(f"One ASIP likelihood (target: {SPEED_UP} times faster)", header, rows)
    import scipy.special  # noqa: F401  (or the fit would pay for it)

    fit = cpu_seconds(lambda: selection.fit(series, h=0, age="fit"))
    print(f"\nThe fit of s, age and Ne, with intervals: {duration(fit)}")
    return seconds[0] / seconds[1:3].max() >= SPEED_UP


def command():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "asip.tsv")
        np.savetxt(path, ASIP, "%d", header="generations_ago n derived", comments="")
        words = ["select", path, "--h", "0", "--age", "fit"]
        subprocess.run([sys.executable, "-m", "driftfit", *words], check=True, capture_output=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"The whole command: {duration(seconds)} (target: {COMMAND_SECONDS} s)")
    return seconds < COMMAND_SECONDS


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    return not all([exponentials(), likelihoods(), command()])
