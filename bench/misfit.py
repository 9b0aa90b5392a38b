"""How often the verdict of misfit is raised on msprime genomes with linkage.

The genomes are those of the `coverage` section, from seeds of their own.
"""

import argparse
import time
from collections import defaultdict

import numpy as np

import driftfit
from bench._fits import Targets
from bench._report import print_table
from bench.coverage import MISSING, NO_MIGRATION, SHORT_BLOCKS, fit, genome, spectrum
from driftfit import examples

MOST_FALSE = 0.07


def cases(truth, seed):
    """For each, whether the model is true, its data, and the options of its fit."""
    chromosomes = genome(truth.graph(), seed)
    data, patchy = spectrum(chromosomes), spectrum(chromosomes, missing=MISSING, seed=seed)
    short = spectrum(chromosomes, block_size=SHORT_BLOCKS)
    return {
        "default": (True, data, {}),
        "every parameter fixed at the truth": (True, data, {"fixed": truth.initial}),
        f"{MISSING:.0%} of calls missing": (True, patchy, {}),
        "folded, singletons masked": (True, data.fold().mask("singletons"), {}),
        f"blocks of {SHORT_BLOCKS // 1000} kb": (True, short, {}),
        "no blocks": (True, data.replace(blocks=None), {}),
        "migration left out": (False, data, {"fixed": NO_MIGRATION}),
        "migration left out, no blocks": (
            False,
            data.replace(blocks=None),
            {"fixed": NO_MIGRATION},
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genomes", type=int, default=200, help="default: 200")
    parser.add_argument("--first-seed", type=int, default=10_000, help="default: 10000")
    args = parser.parse_args()
    truth, found, targets = (
        driftfit.Model(examples.TRUTH, examples.PARAMS),
        defaultdict(list),
        Targets(),
    )
    for seed in range(args.first_seed, args.first_seed + args.genomes):
        for name, (is_true, data, options) in cases(truth, seed).items():
            result = fit(data, intervals="none", **options)
            start = time.process_time()
            fits = result.adequacy.fits
            found[name, is_true].append([fits is False, fits is None, time.process_time() - start])
    rows = []
    for (name, is_true), runs in found.items():
        raised, unchecked, seconds = np.mean(runs, axis=0)
        model = "true" if is_true else "wrong"
        rows.append([name, model, f"{raised:.1%}", f"{unchecked:.1%}", f"{seconds * 1000:.0f} ms"])
        if is_true:
            false = raised + unchecked
            targets.add(f"raised: {name}", f"{false:.1%}", f"{MOST_FALSE:.0%}", false <= MOST_FALSE)
    print_table("The verdict of misfit", ["", "model", "raised", "not checked", "time"], rows)
    return targets.report(f"{args.genomes} genomes")
