"""The options that `select` and `scan` share."""

import argparse
import re
from typing import TYPE_CHECKING, Any

from driftfit.cli import data_options
from driftfit.cli.parsing import chosen, list_of, number_or
from driftfit.errors import InputError

if TYPE_CHECKING:
    from driftfit.selection import SizeHistory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes a value like -1e-3 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "table",
        nargs="+",
        metavar="TABLE",
        help="counts with the columns n, derived and generations_ago, years_ago or generation; "
        "or VCF, PLINK, EIGENSTRAT or sync files, with --dates",
    )
    data = parser.add_argument_group("data")
    data.add_argument("--generation-time", type=float, metavar="YEARS", help="for times in years")
    data.add_argument(
        "--round-dates",
        type=float,
        metavar="STEP",
        help="in their own unit; fewer dates scan faster",
    )
    data.add_argument("--dates", metavar="FILE", help="a table of each sample and its date")
    data.add_argument(
        "--populations",
        type=list_of(str),
        metavar="A,B",
        help="those of the dates table to use (default: all, each as a replicate)",
    )
    data.add_argument("--pool", action="store_true", help="count those populations as one")
    data_options.add_site_arguments(parser)
    size = parser.add_argument_group("population size")
    either = size.add_mutually_exclusive_group()
    either.add_argument(
        "--ne",
        "--Ne",
        type=number_or("fit"),
        metavar="N",
        help="in diploids (default: estimate it)",
    )
    either.add_argument("--demes", metavar="FILE", help="take Ne through time from a demes model")
    size.add_argument("--deme", metavar="NAME", help="the deme that was sampled")
    size.add_argument(
        "--ignore-migration", action="store_true", help="go on even if that deme gets migrants"
    )
    parser.add_argument(
        "--start",
        type=number_or("uniform"),
        default="uniform",
        metavar="FREQUENCY",
        help="at the oldest sample (default: uniform)",
    )
    parser.add_argument("--level", type=float, default=0.95, help="of intervals (default: 0.95)")
    parser.add_argument("--seed", type=int, default=0, help="of the simulations behind p-values")
    parser.add_argument("--force", action="store_true", help="overwrite existing files")


def population_size(args: argparse.Namespace) -> "float | SizeHistory | None":
    """None if it is to be estimated."""
    from driftfit.selection import deme_history

    if args.demes is not None:
        return deme_history(args.demes, args.deme, ignore_migration=args.ignore_migration)
    if args.deme is not None or args.ignore_migration:
        raise InputError("--deme and --ignore-migration need --demes")
    return None if args.ne in (None, "fit") else float(args.ne)


def reading_options(args: argparse.Namespace, size: "float | SizeHistory | None") -> dict[str, Any]:
    """A demes model in years brings its own generation time."""
    years = getattr(size, "generation_time", None)
    if None not in (years, args.generation_time) and years != args.generation_time:
        raise InputError(
            f"--generation-time is {args.generation_time:g}, but {args.demes} has {years:g}"
        )
    options = data_options.site_options(args) | {"generation_time": years or args.generation_time}
    return options | chosen(args, "dates", "round_dates", "populations", "pool")
