"""Time whole fits from perturbed starts, and hold the fits of real data to published results.

The real data is in the folder that DRIFTFIT_TEST_DATA names. Without it, those rows are left out.
"""

import argparse
import json
import os
import statistics
from pathlib import Path

import numpy as np

import driftfit
from bench._cases import CASES
from bench._fits import Targets, load_case, perturbed, timed_command
from bench._report import duration, print_table, timed
from driftfit.inference.maximum.curvature import replicates_of

SEEDS = range(5)
ONE_START = {"starts": 1, "threads": 1}

# dadi's example, in its units: sizes over N, times over 2N, and the rate times 2N.
DADI_SIZE = 7226
DADI_ERRORS = {
    "N_YRI": 0.238,
    "N_CEU0": 0.0116,
    "N_CEU": 0.576,
    "m": 0.232,
    "T_grow - T_split": 0.261,
    "T_split": 0.0173,
}
DADI_RATIO = 4.187


def simulated_case(targets, name, limit):
    model, data = load_case(name)
    runs = [timed(driftfit.fit, perturbed(model, data, 2, s), data, **ONE_START) for s in SEEDS]
    goal, seconds = CASES[name].facts["loglik"], [seconds for _, seconds in runs]
    reached = sum(fit.converged and fit.loglik >= goal for fit, _ in runs)
    what = f"{name}, one start up to 2x off"
    targets.add(
        f"{what}: reach the truth's loglik",
        f"{reached} of {len(runs)}",
        "all",
        reached == len(runs),
    )
    spread = f"{duration(statistics.median(seconds))}, at most {duration(max(seconds))}"
    targets.add(f"{what}: CPU", spread, f"{limit} s", max(seconds) < limit)


def frog(targets, folder):
    files = folder / "model_no_mig.yaml", folder / "fit.fs"
    output, seconds = timed_command(
        "fit", *files, "--params", folder / "options_no_mig.yaml", "--json"
    )
    loglik = json.loads(output)["loglik"]
    targets.add("frog_2pop, no migration: loglik", f"{loglik:.3f}", "-607.8", loglik >= -607.8)
    targets.add("frog_2pop, no migration: whole command", duration(seconds), "2 s", seconds < 2)


def human(targets, folder):
    model = driftfit.Model(folder / "model.yaml", folder / "options.yaml")
    data = driftfit.read_sfs(folder / "fit.fs")
    runs = [timed(driftfit.fit, perturbed(model, data, 4, s), data, **ONE_START) for s in range(20)]
    reached = sum(fit.loglik >= -1066.42 for fit, _ in runs)
    seconds = statistics.mean(seconds for _, seconds in runs)
    what = "human_yri_ceu, starts up to 4x off"
    targets.add(f"{what}: reach -1066.42", f"{reached} of 20", "19", reached >= 19)
    targets.add(f"{what}: CPU a start", duration(seconds), "400 ms", seconds < 0.4)

    paths = sorted(folder.glob("bootstraps/*.fs"))
    files = folder / "model.yaml", folder / "fit.fs", "--params", folder / "options.yaml"
    _, seconds = timed_command("fit", *files, "--bootstraps", *paths)
    targets.add(
        "human_yri_ceu, 100 bootstraps: whole command", duration(seconds), "5 s", seconds < 5
    )
    bootstraps = [driftfit.read_sfs(path) for path in paths]
    fit = driftfit.fit(model, data, bootstraps=bootstraps)
    errors = errors_in_dadis_units(fit)
    rows = [[name, f"{errors[name]:.3g}", published] for name, published in DADI_ERRORS.items()]
    print_table("Godambe errors on human_yri_ceu", ["", "driftfit", "dadi"], rows)
    worst = max(abs(errors[name] / published - 1) for name, published in DADI_ERRORS.items())
    targets.add("human_yri_ceu: Godambe errors off dadi's by", f"{worst:.1%}", "10%", worst < 0.1)
    ratios(driftfit.fit(model, data, fixed={"m": 0}, bootstraps=bootstraps), fit)


def errors_in_dadis_units(fit):
    size, curvature = DADI_SIZE, fit.curvature
    weights = np.diag([1 / size] * 3 + [2 * size] + [1 / (2 * size)] * 2)
    weights[4, 5] = -weights[4, 4]
    weights *= curvature.scales
    errors = np.sqrt(np.diag(weights @ curvature.godambe @ weights.T))
    return dict(zip(DADI_ERRORS, errors, strict=True))


def ratios(null, full):
    """dadi divides by the mean square of the score at the null, which is mostly the signal."""
    (test,) = driftfit.compare({"null": null, "full": full}).tests
    like, m = null.likelihood, null.likelihood.names.index("m")
    _, observations, counts = replicates_of(like, null.bootstraps)
    scores = (
        counts
        @ like.variant(observations=observations).native.evaluate(null.x, "scores").scores[:, m]
    )
    slopes = [like.value_and_grad(null.params | {"m": rate})[1]["m"] for rate in (0, 1e-8)]
    by_dadis_rule = test.ratio * (slopes[0] - slopes[1]) / 1e-8 / np.mean(scores**2)
    rows = [
        ["unadjusted", f"{test.ratio:.1f}"],
        ["adjusted by driftfit", f"{test.adjusted:.1f}"],
        ["Wald statistic from dadi's estimate and error", f"{(0.930 / DADI_ERRORS['m']) ** 2:.1f}"],
        ["adjusted by dadi's rule, on driftfit's derivatives", f"{by_dadis_rule:.2f}"],
        ["published by dadi", DADI_RATIO],
        [
            "share of that rule's divisor that is the squared mean",
            f"{1 - scores.var() / np.mean(scores**2):.0%}",
        ],
    ]
    print_table("The likelihood ratio for migration", ["", "value"], rows)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    targets = Targets()
    _, seconds = timed_command("--help")
    targets.add("driftfit --help", duration(seconds), "300 ms", seconds < 0.3)
    simulated_case(targets, "archaic5_n304", 10)
    simulated_case(targets, "ooa3_mig_n20", 15)
    if root := os.environ.get("DRIFTFIT_TEST_DATA"):
        frog(targets, Path(root, "spectra", "frog_2pop"))
        human(targets, Path(root, "spectra", "human_yri_ceu"))
    return targets.report("Fits")
