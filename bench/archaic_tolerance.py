"""Time and bias against `tolerance` on `archaic3_n272`: the momi3 paper's Table 3 and Figure 2.

Bias is the relative change in an estimate from its value at the tightest tolerance, over the same
bootstrap replicates.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import driftfit
from bench._fits import load_case
from bench._report import CACHE, duration, median_seconds, print_table, timed
from driftfit.jobs import Jobs

TOLERANCES = (1e-8, None, 1e-3, 1e-2, 0.05, 0.5)
REPLICATES = 50


def measure(model, data, tolerance):
    fit = driftfit.fit(model, data, starts=1, threads=1, tolerance=tolerance)
    points = (dict(zip(model.names, fit.x * (1 + k * 1e-6), strict=True)) for k in range(1000))
    gradient = median_seconds(lambda: fit.likelihood.value_and_grad(next(points)))
    refits, seconds = timed(driftfit.bootstrap, fit, REPLICATES, jobs=Jobs(threads=1))
    times = [duration(gradient), duration(seconds / REPLICATES)]
    return times, np.array(list(refits.estimates.values())), refits.converged.all()


def draw(path, names, labels, biases):
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, name, bias in zip(figure.subplots(1, len(names)), names, biases, strict=True):
        axes.boxplot(100 * bias.T, tick_labels=labels)
        axes.set(title=name, xlabel="tolerance", ylabel="bias (%)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=CACHE / "archaic_tolerance.png")
    path = parser.parse_args().figure
    model, data = load_case("archaic3_n272")
    times, estimates, converged = zip(*(measure(model, data, t) for t in TOLERANCES), strict=True)
    biases = np.array(estimates) / estimates[0] - 1  # tolerances x parameters x replicates
    labels = [f"{tolerance:g}" if tolerance else "default" for tolerance in TOLERANCES]
    rows = [
        [label, *seconds, *(f"{mean:+.0e}" for mean in bias.mean(axis=1))]
        for label, seconds, bias in zip(labels, times, biases, strict=True)
    ]
    header = ["tolerance", "gradient", "refit", *(f"bias of {name}" for name in model.names)]
    print_table(f"archaic3_n272, {REPLICATES} replicates", header, rows)
    draw(path, model.names, labels[1:], biases[1:].swapaxes(0, 1))
    return not all(converged)
