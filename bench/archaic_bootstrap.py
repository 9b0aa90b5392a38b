"""Fit `archaic5_n304` and bootstrap it, as in Table 4 of the momi3 paper."""

import argparse

import driftfit
from bench._fits import Targets, load_case, perturbed
from bench._report import duration, timed

REPLICATES = 100
MAX_SECONDS = 300


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    model, data = load_case("archaic5_n304")
    options = {"starts": 1, "threads": 1, "intervals": "bootstrap", "replicates": REPLICATES}
    fit, seconds = timed(driftfit.fit, perturbed(model, data, 2, 0), data, **options)
    print(fit)
    targets = Targets()
    met = fit.converged and seconds < MAX_SECONDS
    targets.add(
        f"the fit and {REPLICATES} bootstraps: CPU", duration(seconds), f"{MAX_SECONDS} s", met
    )
    return targets.report("archaic5_n304")
