"""Hold every demographic model of the stdpopsim catalog against msprime's branch-mode spectrum.

Each model has 6 chromosomes from each of up to four demes, and must take under 10 CPU seconds.
msprime simulates the catalog's own model, and driftfit reads its export to demes.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import stdpopsim

import driftfit
from bench._report import CACHE, duration, print_table
from driftfit.errors import LimitError
from tests.reference.coalescent import Sample, as_axes, as_samples
from tests.reference.simulation import compare, simulate

SEED = 1
TREES = 50_000
SLOW_TO_SIMULATE = {"EarlyWolfAdmixture_6F14": 8_000}
TIME_LIMIT = 10
MAY_BE_REFUSED = {"EarlyWolfAdmixture_6F14", "PapuansOutOfAfrica_10J19"}
REFUSAL_TIME_LIMIT = 1


def catalog():
    """Yield each model, its demes graph, and its samples. Demes that live longest come first."""
    for model in stdpopsim.all_demographic_models():
        with warnings.catch_warnings(action="ignore"):  # about pulses that tie
            graph = model.model.to_demes()
        samples = []
        for population in model.populations:
            if population.allow_samples:
                when = population.default_sampling_time or 0
                is_ancient = when > graph[population.name].end_time
                samples.append(Sample(population.name, 6, when if is_ancient else None))
        samples.sort(key=lambda sample: graph[sample.deme].end_time)
        yield model, graph, samples[:4]


def simulated_batches(model, graph, samples, cache):
    trees = SLOW_TO_SIMULATE.get(model.id, TREES)
    path = cache / "stdpopsim" / f"{model.id}-{stdpopsim.__version__}-{trees}-{SEED}.npz"
    if not path.exists():
        batches = simulate(model.model, as_samples(graph, samples), trees=trees, seed=SEED)
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(".part.npz")
        np.savez_compressed(scratch, batches=batches)
        scratch.replace(path)
    with np.load(path) as file:
        return file["batches"]


def check(model, graph, samples, cache):
    """Whether the model passes, and its row of the table."""
    start = time.process_time()
    try:
        spectrum = driftfit.expected_sfs(graph, as_axes(samples), threads=1)
    except LimitError as error:
        seconds = time.process_time() - start
        print(f"{model.id} is refused: {error}")
        passed = model.id in MAY_BE_REFUSED and seconds < REFUSAL_TIME_LIMIT
        return passed, [duration(seconds), "refused", "", "", ""]
    seconds = time.process_time() - start
    result = compare(spectrum, simulated_batches(model, graph, samples, cache))
    figures = [f"{result.worst:.2f}", f"{result.threshold:.2f}", f"{result.total_error:.2%}"]
    passed = result.holds and seconds < TIME_LIMIT
    return passed, [duration(seconds), result.statistics, *figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="parts of model names; default: all models")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where simulations are kept")
    args = parser.parse_args()
    chosen = [item for item in catalog() if any(part in item[0].id for part in args.models or [""])]
    if not chosen:
        parser.error("no model of the catalog has such a name")

    rows, failures = [], 0
    for model, graph, samples in chosen:
        passed, figures = check(model, graph, samples, args.cache)
        failures += not passed
        rows.append([model.id, len(graph.demes), *figures, "ok" if passed else "MISSED"])
    header = ["model", "demes", "time", "statistics", "worst z", "limit", "s.e. of total", ""]
    print_table(f"stdpopsim {stdpopsim.__version__} against msprime", header, rows)
    return bool(failures)
