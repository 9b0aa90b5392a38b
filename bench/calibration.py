"""Wright-Fisher simulations: the scan's coverage and p-values, and the bias of one-locus fits."""

import argparse
import itertools

import numpy as np

from bench._report import print_table
from driftfit import selection

COVERAGE, FALSE_POSITIVES = (0.93, 0.97), (0.005, 0.015)
SIZE, AGE = 500, 700
BOUNDS = {"s": (-0.1, 0.1), "age": (0, 3000)}


def designs(loci):
    depths = np.random.default_rng(1).poisson(60, (loci, 3, 4))
    even = {"Ne": 10_000, "generation": range(0, 181, 20), "n": 40}
    flies = {"Ne": 250, "generation": [0, 15, 37, 59], "n": depths, "replicates": 3}
    return [("scan", even, [0, -0.02, 0.02, 0.05]), ("flies", flies, [0, -0.05, 0.05, 0.1])]


def scans(loci):
    rows, met = [], True
    for (name, design, values), start in itertools.product(designs(loci), ["uniform", "neutral"]):
        coverages = []
        for seed, s in enumerate(values):
            series = selection.simulate(**design, s=s, start=start, loci=loci, seed=seed)
            table = selection.scan(series, Ne=design["Ne"], threads=1)
            table = table[table.status != "monomorphic"]
            coverages.append(np.mean((table.s_low <= s) & (s <= table.s_high)))
            if s == 0:
                polymorphic, rejected = len(table) / loci, np.mean(table.p < 0.01)
        met &= COVERAGE[0] <= min(coverages) <= max(coverages) <= COVERAGE[1]
        met &= FALSE_POSITIVES[0] <= rejected <= FALSE_POSITIVES[1]
        shown = ", ".join(f"{c:.1%} at {s}" for c, s in zip(coverages, values, strict=True))
        density = "1/x" if start == "neutral" else start
        rows.append([name, density, f"{polymorphic:.0%}", f"{rejected:.2%}", shown])
    header = ["design", "start", "polymorphic", "neutral p < 0.01", "95% intervals cover"]
    print_table("Polymorphic loci (targets: 0.5-1.5% and 93-97%)", header, rows)
    return met


def errors_of_fits(gamma, times, fits):
    """Fits x (gamma, age, log2 Ne, gamma if Ne is known), less their true values."""
    design = {"generations_ago": np.linspace(550, 0, times), "n": 360 // times, "loci": fits}
    series = selection.simulate(**design, Ne=SIZE, s=gamma / 2 / SIZE, age=AGE, seed=times)
    options, estimates = {"age": "fit", "intervals": False}, []
    for index in range(fits):
        free = selection.fit(series[index], bounds=BOUNDS | {"Ne": (100, 2500)}, **options).params
        known = selection.fit(series[index], Ne=SIZE, bounds=BOUNDS, **options).params
        estimates.append([free["gamma"], free["age"], np.log2(free["Ne"]), known["gamma"]])
    return np.subtract(estimates, [gamma, AGE, np.log2(SIZE), gamma])


def biases(fits):
    rows = []
    for gamma, times in itertools.product([-5, 0, 5, 10, 20], [6, 12]):
        errors = errors_of_fits(gamma, times, fits)
        figures = np.array([errors.mean(axis=0), np.sqrt((errors**2).mean(axis=0))]).T
        formats = ["{:+.1f} / {:.1f}", "{:+.0f} / {:.0f}", "{:+.2f} / {:.2f}", "{:+.1f} / {:.1f}"]
        rows.append([gamma, times, *map(str.format, formats, *figures.T)])
    header = ["true gamma", "times", "gamma", "age", "log2 Ne", "gamma, Ne known"]
    print_table(f"Bias / RMSE over {fits} fits (Ne = {SIZE}, age = {AGE})", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loci", type=int, default=20_000, help="in each scan; 0 skips them")
    parser.add_argument("--fits", type=int, default=50, help="in each row; 0 skips them")
    args = parser.parse_args()
    met = not args.loci or scans(args.loci)
    if args.fits:
        biases(args.fits)
    return not met
