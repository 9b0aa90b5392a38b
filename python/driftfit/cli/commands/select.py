"""Estimate selection, dominance, allele age and Ne at one locus from samples through time.

Fitnesses are 1, 1 + h s and 1 + s. Each of --s, --h, --age and --ne takes a number or 'fit'.
"""

import argparse
import json

from driftfit.cli import selection_options
from driftfit.cli.outputs import check_outputs
from driftfit.cli.parsing import add_bounds, bounds, chosen, list_of, number, number_or


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection_options.add_arguments(parser)
    parser.add_argument("--locus", metavar="NAME", help="a name, or CHROMOSOME:POSITION")
    model = parser.add_argument_group("model")
    model.add_argument("--s", type=list_of(number_or("fit")), default=["fit"], help="default: fit")
    model.add_argument("--h", type=number_or("fit"), default=0.5, help="default: 0.5")
    model.add_argument(
        "--age",
        type=number_or("fit"),
        metavar="GENERATIONS",
        help="the allele arose then as one copy (default: it was there at the oldest sample)",
    )
    model.add_argument(
        "--s-changes",
        type=list_of(number),
        default=[],
        metavar="T1,T2",
        help="when s changes, in the table's own unit; --s may then list a value for each period",
    )
    model.add_argument(
        "--unconditioned",
        action="store_true",
        help="with an age, do not assume that the allele segregates at the last sample",
    )
    add_bounds(model.add_argument, "where to search for s, h, age or Ne")
    model.add_argument(
        "--grid",
        choices=["uniform", "quadratic", "exponential"],
        help="use the chain of Malaspinas et al. (2012) in place of the diffusion",
    )
    model.add_argument("--states", type=int, metavar="H", help="of that chain (default: 400)")
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON instead of a table")
    output.add_argument("--trajectory", metavar="FILE", help="write the posterior frequency")
    output.add_argument("--plot", metavar="FILE", help="draw it, and the likelihood surface")


def run(args: argparse.Namespace) -> int:
    from driftfit import selection

    check_outputs(args, args.trajectory, args.plot)
    if args.plot:
        from driftfit.plot import figures
        from driftfit.plot import selection as plots

        figures.check_format(args.plot)
    size = selection_options.population_size(args)
    reading = selection_options.reading_options(args, size)
    fit = selection.fit(
        selection.read_series(args.table, locus=args.locus, **reading),
        Ne=size,
        s=args.s[0] if len(args.s) == 1 else args.s,
        bounds={name.lower(): ends for name, ends in bounds(args).items()},
        conditioned=not args.unconditioned,
        **chosen(args, "h", "age", "start", "s_changes", "grid", "states", "level", "seed"),
    )
    print(json.dumps(fit.to_dict(), indent=2) if args.json else fit)
    if args.trajectory:
        fit.write_trajectory(args.trajectory)
    if args.plot:
        figures.save(plots.summary(fit), args.plot)
    return 0
