"""Time the search for the maximum: default fits with no intervals, and very many epochs.

The real data is in the folder that DRIFTFIT_TEST_DATA names. Without it, that row is left out.
"""

import argparse
import os
from pathlib import Path

import driftfit
from bench._corners import drawn, many_epochs
from bench._fits import load_case, perturbed
from bench._report import duration, print_table, timed

ITERATIONS = 10


def row(name, model, data, **options):
    fit, seconds = timed(driftfit.fit, model, data, intervals="none", threads=1, **options)
    return [
        name,
        f"{fit.loglik:.3f}",
        f"{fit.agreeing_starts} of {len(fit.starts)}",
        duration(seconds),
    ]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    for name in "archaic5_n304", "ooa3_mig_n20":
        model, data = load_case(name)
        rows.append(row(name, perturbed(model, data, 2, 0), data))
    if root := os.environ.get("DRIFTFIT_TEST_DATA"):
        data = driftfit.read_data(Path(root, "spectra", "frog_3pop", "snps.txt"))
        data = data.project({"CVLS": 14, "CVLN": 30, "Cross": 18})
        rows.append(row("frog_3pop, migration+symmetric", "migration+symmetric", data))
    graph = many_epochs(200)
    name, data = f"200 epochs, {ITERATIONS} iterations", drawn(graph, 40, 1e6)
    rows.append(row(name, graph, data, starts=1, max_iterations=ITERATIONS))
    print_table("The search", ["fit", "log-likelihood", "starts that agree", "CPU"], rows)
