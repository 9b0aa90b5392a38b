"""The true error of each cell over the engine's estimate of it, on seeded random models."""

import argparse
import warnings
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import demes
import numpy as np

import driftfit
from bench._report import CACHE, print_table
from tests.probe import Probe
from tests.reference.coalescent import as_axes
from tests.reference.graphs import isolation_graph, random_graph

COVERED = 0.9  # the least share of models whose mean error is within the estimate
WORST_CELL = 200  # kWorstCell, which a spectrum without migration relies on
WORST_WITH_MIGRATION = 10  # what a spectrum with migration relies on, short of the last rung


def isolated(seed):
    return random_graph(seed, max_demes=4, chromosomes=40)


def small(seed):
    return random_graph(seed, max_demes=4, chromosomes=8)


def large(seed):
    """One or two samples of up to 1,000 chromosomes, soon after a split."""
    rng = np.random.default_rng(seed)
    graph = isolation_graph(10 ** rng.uniform(0, 2), sizes=10 ** rng.uniform(3, 4.3, 2))
    return graph, [("A", int(rng.integers(300, 1000)), None), ("B", 4, None)][: 1 + seed % 2]


def many_demes(seed):
    """A tree of seven demes, with two chromosomes from each."""
    rng, builder = np.random.default_rng(seed), demes.Builder()
    builder.add_deme("D0", epochs=[{"start_size": 10_000}])
    for i, time in enumerate(np.sort(10 ** rng.uniform(2, 4.5, 6))[::-1], 1):
        origin = {"ancestors": [f"D{rng.integers(i)}"], "start_time": time}
        builder.add_deme(f"D{i}", epochs=[{"start_size": 10 ** rng.uniform(2.7, 4.3)}], **origin)
    return builder.resolve(), [(f"D{i}", 2, None) for i in range(7)]


def migrating(seed):
    return random_graph(seed, migration=True, max_demes=3, chromosomes=24)


def strongly_migrating(seed):
    graph, samples = random_graph(seed, migration=True, max_demes=3, chromosomes=10)
    document = graph.asdict()
    for migration in document["migrations"]:
        migration["rate"] *= 100
    with warnings.catch_warnings(action="ignore"):  # about chained pulses
        return demes.Graph.fromdict(document), samples


class Family(NamedTuple):
    name: str
    make: Callable  # a graph and its samples, from a seed
    cutoff: float
    tighter: float  # the reference's cutoff
    worst: float = np.inf
    tolerances: tuple = ()  # at which the reference is exact enough to judge `expected_sfs`


# Each cutoff makes one term of the estimate the largest, or is one that a spectrum starts from.
FAMILIES = [
    Family("isolated", isolated, 1e-8, 1e-24, WORST_CELL),
    Family("isolated", isolated, 1e-12, 1e-28, WORST_CELL),
    Family("isolated", isolated, 1e-15, 1e-30, WORST_CELL),
    Family("small", small, 1e-20, 1e-30, WORST_CELL),
    Family("large", large, 1e-15, 1e-30, WORST_CELL),
    Family("many demes", many_demes, 1e-15, 1e-60, WORST_CELL, (1e-6, 1e-9, 1e-12)),
    Family("migration", migrating, 1e-8, 1e-16, WORST_WITH_MIGRATION),
    Family("migration", migrating, 1e-11, 1e-17, WORST_WITH_MIGRATION, (1e-6,)),
    Family("strong migration", strongly_migrating, 1e-11, 1e-17, WORST_WITH_MIGRATION, (1e-6,)),
    Family("strong migration", strongly_migrating, 1e-15, 1e-17),
]


def solutions(probe, family):
    """Passes over the seeds whose migrations no lineage can use."""
    for graph, samples in map(family.make, count()):
        solved = probe(graph, samples, family.cutoff, family.tighter)
        if bool(solved["migrations"]) == bool(graph.migrations):
            yield solved | {"graph": graph, "samples": samples}


def ratios(solved, stage):
    """Error over estimate. Noise is judged on the cells whose estimates it has lowered."""
    *_, before, _ = solved["stages"].values()
    values, errors = (np.array(solved["stages"][stage][key]) for key in ("values", "errors"))
    judged = errors < before["errors"] if stage == "measured" else slice(None)
    return (np.abs(values - solved["reference"]) / errors)[judged]


def rounded(number):
    return f"{float(f'{number:.2g}'):g}"


def rows_of(family, models):
    sizes = [np.median([solved[key] for solved in models]) for key in ("modes", "migrations")]
    for stage in models[0]["stages"]:
        found = [own for solved in models if (own := ratios(solved, stage)).size]
        if not found:
            continue
        means, worst = np.array([own.mean() for own in found]), max(map(np.max, found))
        covered = np.mean(means <= 1)
        missed = {"mean": covered < COVERED, "worst": worst > family.worst}
        yield [
            *(family.name, f"{family.cutoff:.0e}", *map(rounded, sizes), stage, len(found)),
            *map(rounded, np.quantile(means, [0.5, 0.9])),
            *(f"{covered:.0%}", rounded(worst), ", ".join(filter(missed.get, missed))),
        ]


def over_promise(solved, tolerance):
    """The error of a finished spectrum, over what docs/method.md allows it."""
    found = driftfit.expected_sfs(solved["graph"], as_axes(solved["samples"]), tolerance=tolerance)
    reference = np.array(solved["reference"])
    errors, total = np.abs(found.ravel()[1:-1] - reference), reference.sum()
    if not solved["migrations"]:
        return np.max(errors / reference) / tolerance
    worst = np.max(errors / np.maximum(reference, 1e-9 * total))
    return max(errors.sum() / total, worst / 1000) / tolerance


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100, help="of each family")
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the probe is built")
    args = parser.parse_args()
    probe, estimates, spectra = Probe("errors", args.cache / "probe"), [], []
    for family in FAMILIES:
        models = list(islice(solutions(probe, family), args.models))
        estimates += rows_of(family, models)
        for tolerance in family.tolerances:
            found = np.array([over_promise(solved, tolerance) for solved in models])
            spectra.append([family.name, tolerance, rounded(found.max()), np.sum(found > 1)])

    header = ["family", "cutoff", "K", "M", "estimate", "models", "median", "9 in 10", "covered"]
    title = (
        f"Error over estimate (targets: {COVERED:.0%} covered; no cell past {WORST_CELL}, "
        f"or {WORST_WITH_MIGRATION} with migration)"
    )
    print_table(title, [*header, "worst cell", "missed"], estimates)
    header = ["family", "tolerance", "worst", "models past 1"]
    print_table("Error of a spectrum over what is promised (target: 1)", header, spectra)
    return any(row[-1] for row in estimates + spectra)
