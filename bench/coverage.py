"""Check intervals, the ratio test and missing calls on msprime genomes with linkage.

Half of the genomes come from the bundled example's history, and half from the same history with
no migration. Each is fitted from the example's guesses, with the default intervals.
"""

import argparse
from collections import defaultdict

import numpy as np

import driftfit
from bench._fits import Targets
from bench._report import print_table
from driftfit import examples
from driftfit.data.blocks import Tally

SAMPLES = {"North": 12, "South": 12}
GENOME = {"mutation_rate": examples.MUTATION_RATE, "sequence_length": 1e7, "chromosomes": 25}
SHORT_BLOCKS = 100_000
MISSING = 0.2
PROJECTIONS = (6, 8, 10)
NO_MIGRATION = {"m_North_to_South": 0, "m_South_to_North": 0}


def genome(graph, seed):
    """For each chromosome, its positions and its calls: sites x samples x diploids x 2."""
    return [
        (
            trees.sites_position.astype(int) + 1,
            trees.genotype_matrix().reshape(trees.num_sites, len(SAMPLES), -1, 2),
        )
        for trees in driftfit.Simulation(graph, SAMPLES, **GENOME, seed=seed).tree_sequences()
    ]


def spectrum(chromosomes, *, missing=0.0, seed=0, block_size=None):
    """With the blocks that the genotype readers make."""
    tally, rng = Tally(block_size), np.random.default_rng(seed)
    for number, (positions, calls) in enumerate(chromosomes):
        called = rng.random(calls.shape[:3]) >= missing
        names = np.full(len(calls), str(number), dtype=object)
        tally.add(
            names, positions, (calls.sum(axis=3) * called).sum(axis=2), 2 * called.sum(axis=2)
        )
    length = GENOME["sequence_length"]
    return tally.spectrum(list(SAMPLES), list(SAMPLES.values()), sequence_length=length)


def fit(data, **options):
    model = driftfit.Model(examples.MODEL, examples.PARAMS)
    return driftfit.fit(model, data, examples.MUTATION_RATE, starts=1, threads=1, **options)


def summary(result, truth):
    """Each parameter's relative error, relative standard error, and whether its interval holds."""
    rows = []
    for name in result.standard_errors or truth:
        low, high = result.intervals.get(name, (np.nan, np.nan))
        error = result.standard_errors.get(name, np.nan)
        rows.append(
            [result.params[name] / truth[name] - 1, error / truth[name], low <= truth[name] <= high]
        )
    return np.transpose(rows)


def with_migration(truth, seed):
    chromosomes = genome(truth.graph(), seed)
    complete, patchy = fit(spectrum(chromosomes)), spectrum(chromosomes, missing=MISSING, seed=seed)
    fits = {"complete": complete, "Fisher": driftfit.with_intervals(complete, "fisher")}
    fits["short"] = fit(spectrum(chromosomes, block_size=SHORT_BLOCKS))
    fits["missing"] = fit(patchy)
    fits |= {f"projected to {n}": fit(patchy.project([n, n])) for n in PROJECTIONS}
    return {name: summary(result, truth.initial) for name, result in fits.items()}


def without_migration(truth, seed):
    data = spectrum(genome(truth.graph(NO_MIGRATION), seed))
    fits = {"null": fit(data, fixed=NO_MIGRATION), "full": fit(data, intervals="none")}
    (test,) = driftfit.compare(fits).tests
    return summary(fits["null"], truth.initial)[2], test


def percentages(values, form=".1%"):
    return [format(value, form) for value in values]


def report_coverage(targets, names, found, null_covered):
    coverage = {name: np.mean(runs, axis=0)[2] for name, runs in found.items()}
    shown = {
        "default": coverage["complete"],
        f"default, {MISSING:.0%} of calls missing": coverage["missing"],
        "default, history without migration": np.mean(null_covered, axis=0),
    }
    rows = [[name, *percentages(values)] for name, values in shown.items()]
    rows.append([f"blocks of {SHORT_BLOCKS // 1000} kb", *percentages(coverage["short"])])
    rows.append(["Fisher, which ignores linkage", *percentages(coverage["Fisher"])])
    print_table("Coverage of 95% intervals", ["", *names], rows)
    for name, values in shown.items():
        low, high = values.min(), values.max()
        targets.add(
            f"coverage: {name}",
            f"{low:.1%} to {high:.1%}",
            "90% to 98%",
            0.9 <= low <= high <= 0.98,
        )


def report_missing(targets, names, found):
    errors, claimed, _ = ({k: np.array(runs)[:, i] for k, runs in found.items()} for i in range(3))
    kinds = [kind for kind in found if kind not in ("Fisher", "short")]
    rows = [
        [kind, what, *percentages(values, form)]
        for what, form, measure in (
            ("bias", "+.2%", lambda kind: errors[kind].mean(axis=0)),
            ("spread", ".2%", lambda kind: errors[kind].std(axis=0, ddof=1)),
            ("mean standard error", ".2%", lambda kind: claimed[kind].mean(axis=0)),
        )
        for kind in kinds
        for values in [measure(kind)]
    ]
    print_table(
        f"With {MISSING:.0%} of calls missing, relative to the truth", ["", "", *names], rows
    )
    own, projected = errors["missing"], [kind for kind in kinds if kind.startswith("projected")]
    z = np.abs(own.mean(axis=0) / own.std(axis=0, ddof=1)).max() * np.sqrt(len(own))
    targets.add("missing calls: largest bias, in its standard errors", f"{z:.1f}", "3", z < 3)
    best = np.min([claimed[kind].mean(axis=0) for kind in projected], axis=0)
    ratios = claimed["missing"].mean(axis=0) / best
    span = f"{ratios.min():.3f} to {ratios.max():.3f}"
    targets.add("missing calls: errors over the best projection's", span, "1", ratios.max() < 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genomes", type=int, default=200, help="of each history (default: 200)")
    count = parser.parse_args().genomes
    truth, targets, found = (
        driftfit.Model(examples.TRUTH, examples.PARAMS),
        Targets(),
        defaultdict(list),
    )
    for seed in range(count):
        for name, values in with_migration(truth, seed).items():
            found[name].append(values)
    covered, tests = zip(*(without_migration(truth, count + k) for k in range(count)), strict=True)
    report_coverage(targets, truth.names, found, covered)
    report_missing(targets, truth.names, found)
    rejected = np.mean([test.p is None or test.p < 0.05 for test in tests])
    targets.add(
        "adjusted test rejects a true null at 5%",
        f"{rejected:.1%}",
        "2% to 8%",
        0.02 <= rejected <= 0.08,
    )
    return targets.report(f"{count} genomes of each history")
