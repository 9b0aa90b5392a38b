"""Fit `archaic5_mig_n304` and draw the surface of its two rates: the momi3 paper's Figure 5."""

import argparse
from pathlib import Path

import driftfit
from bench._fits import load_case, perturbed
from bench._report import CACHE, duration, print_table, timed
from driftfit.jobs import Jobs

RATES = ("m_Neanderthal_AMH", "m_AMH_Neanderthal")
POINTS = 21


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=CACHE / "archaic_migration.png")
    path = parser.parse_args().figure
    model, data = load_case("archaic5_mig_n304")
    fit, fitting = timed(driftfit.fit, perturbed(model, data, 2, 0), data, starts=1, threads=1)
    print(fit)
    surface, drawing = timed(driftfit.surface, fit, *RATES, points=POINTS, jobs=Jobs(threads=1))
    path.parent.mkdir(parents=True, exist_ok=True)
    driftfit.plot.surface(fit, surface).savefig(path, dpi=150)
    rows = [
        ["the fit from a start up to 2x off, with intervals", duration(fitting)],
        [f"the surface, {POINTS} x {POINTS}, in {path.name}", duration(drawing)],
    ]
    print_table("archaic5_mig_n304", ["", "CPU"], rows)
    return not fit.converged
