"""Coverage of the default intervals where the likelihood is far from quadratic."""

import argparse
import warnings

import numpy as np

import driftfit
from bench._fits import Targets
from bench._report import duration, print_table, timed

MUTATION_RATE = 1e-8
COVERAGE = (0.93, 0.98)


def graph(demes, **more):
    return {"time_units": "generations", "demes": demes, **more}


def deme(name, size, *, end=0, **more):
    return {"name": name, "epochs": [{"start_size": size, "end_time": end}], **more}


ROOT = deme("root", 10_000, end=8000)
A, B = deme("A", 12_000, ancestors=["root"]), deme("B", 5000, ancestors=["root"])
EPOCHS = [(10_000, 6000), (3000, 1500), (20_000, 0)]
GHOST = deme("ghost", 10_000, ancestors=["root"], start_time=30_000)
# A model, its samples, and the SNPs to expect.
DESIGNS = {
    "three epochs": (
        graph([{"name": "A", "epochs": [{"start_size": n, "end_time": t} for n, t in EPOCHS]}]),
        {"A": 20},
        20_000,
    ),
    "ghost admixture": (
        graph(
            [ROOT, GHOST, A, B],
            pulses=[{"sources": ["ghost"], "dest": "B", "time": 2000, "proportions": [0.15]}],
        ),
        {"A": 10, "B": 10},
        5000,
    ),
    "secondary contact": (
        graph([ROOT, A, B], migrations=[{"demes": ["A", "B"], "rate": 1e-4, "start_time": 1500}]),
        {"A": 8, "B": 8},
        20_000,
    ),
    "isolation": (graph([ROOT, A, B]), {"A": 10, "B": 10}, 50_000),
}


def trial(model, samples, snps, seed):
    """Whether each interval holds the truth, and its width over that from the curvature alone."""
    lengths = driftfit.expected_sfs(model, samples)
    counts = np.random.default_rng(seed).poisson(lengths * snps / lengths.sum())
    data = driftfit.Spectrum.from_numpy(counts, list(samples))
    result = driftfit.fit(
        model, data, MUTATION_RATE, snps / lengths.sum() / MUTATION_RATE, threads=1
    )
    held, widths = [], []
    for name, truth in driftfit.Model(model).initial.items():
        if name not in result.held:
            low, high = result.intervals.get(name, (np.nan, np.nan))
            held.append(low <= truth <= high)
            widths.append((high - low) / (2 * 1.96 * result.standard_errors.get(name, np.nan)))
    return held, widths


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--fits", type=int, default=200, help="of each design")
    parser.add_argument("--seed", type=int, default=1000, help="of the first")
    args = parser.parse_args()
    rows, targets = [], Targets()
    for name in args.designs:
        with warnings.catch_warnings(action="ignore"):
            trials = [timed(trial, *DESIGNS[name], args.seed + i) for i in range(args.fits)]
        held, widths = np.moveaxis([found for found, _ in trials], 1, 0)
        each, coverage = held.mean(axis=0), held.mean()
        seconds = duration(np.mean([seconds for _, seconds in trials]))
        rows.append([name, f"{coverage:.1%}", f"{each.min():.0%} to {each.max():.0%}", seconds])
        targets.add(name, f"{coverage:.1%}", "93-98%", COVERAGE[0] <= coverage <= COVERAGE[1])
        if name == "isolation":
            width = widths.mean(axis=0).max()
            targets.add("its widths over Wald's", f"{width:.3f}", "1.1", width <= 1.1)
    print_table("95% intervals", ["model", "coverage", "by parameter", "a fit"], rows)
    return targets.report("Targets")
