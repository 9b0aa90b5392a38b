"""Fit a bundled example: two populations that exchange migrants."""

import argparse
import time

import driftfit
from driftfit.cli.model_options import NOT_CONVERGED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", metavar="FOLDER", help="only copy the example's files here")


def run(args: argparse.Namespace) -> int:
    from driftfit import examples

    if args.copy:
        print(*examples.copy_to(args.copy), sep="\n")
        return 0
    data = driftfit.read_sfs(examples.DATA)
    print(f"Fitting isolation with migration to a simulated genome:\n{data}\n")
    began = time.perf_counter()
    fit = driftfit.fit(
        driftfit.Model(examples.MODEL, examples.PARAMS), data, examples.MUTATION_RATE, progress=True
    )
    seconds = time.perf_counter() - began
    truth = driftfit.Model(examples.TRUTH, examples.PARAMS).initial
    print(fit)
    print(f"\nThe true values: {', '.join(f'{name} {value:g}' for name, value in truth.items())}.")
    print(f"That took {seconds:.2f} s. 'driftfit demo --copy FOLDER' gives you the files.")
    return 0 if fit.converged else NOT_CONVERGED
