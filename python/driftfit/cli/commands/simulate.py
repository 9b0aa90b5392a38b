"""Simulate a spectrum, a VCF or a tree sequence from a demes model, with msprime.

The output's name gives its kind: .vcf or .vcf.gz (with a .popmap beside it), .trees, or any
spectrum format. A .npz spectrum keeps its genomic blocks.
"""

import argparse
import secrets
import sys

import driftfit
from driftfit.cli import model_options
from driftfit.cli.outputs import check_outputs
from driftfit.cli.parsing import chosen
from driftfit.errors import InputError
from driftfit.files import atomic_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a demes YAML file, or a saved fit")
    model_options.add_samples(parser, required=True)
    parser.add_argument("--mutation-rate", type=float, required=True, metavar="MU")
    parser.add_argument("--sequence-length", type=float, required=True, metavar="L", help="in all")
    parser.add_argument(
        "--recombination-rate", type=float, default=1e-8, metavar="R", help="default: 1e-8"
    )
    parser.add_argument(
        "--chromosomes",
        type=int,
        default=1,
        metavar="N",
        help="cut the length into unlinked pieces, which is much faster",
    )
    parser.add_argument("--seed", type=int, help="default: a random one, which is printed")
    parser.add_argument("-o", "--output", required=True, metavar="FILE")
    parser.add_argument("--force", action="store_true", help="overwrite existing files")


def run(args: argparse.Namespace) -> int:
    from driftfit.data.writing import output_suffix

    name = args.output.lower().removesuffix(".gz")
    popmap = args.output[: len(name) - len(".vcf")] + ".popmap" if name.endswith(".vcf") else None
    check_outputs(args, args.output, popmap)
    is_trees = args.output.lower().endswith(".trees")
    if is_trees and args.chromosomes != 1:
        raise InputError("a tree sequence holds one chromosome")
    if not (popmap or is_trees):
        output_suffix(args.output)
    simulation = driftfit.Simulation(
        model_options.graph(args.model),
        model_options.sample_sizes(args),
        **chosen(args, "mutation_rate", "sequence_length", "recombination_rate", "chromosomes"),
        seed=secrets.randbelow(2**31) if args.seed is None else args.seed,
    )
    if args.seed is None:
        print(f"driftfit: the seed is {simulation.seed}", file=sys.stderr)
    if popmap:
        simulation.write_vcf(args.output, popmap)
    elif is_trees:
        with atomic_output(args.output) as scratch:
            next(simulation.tree_sequences()).dump(scratch)
    else:
        driftfit.write_sfs(simulation.spectrum(), args.output)
    return 0
