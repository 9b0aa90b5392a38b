"""Write a saved fit as one self-contained HTML page."""

import argparse

import driftfit
from driftfit.cli.outputs import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT", help="written by 'driftfit fit --save'")
    parser.add_argument("-o", "--output", required=True, metavar="FILE.html")
    parser.add_argument("--force", action="store_true", help="overwrite an existing file")


def run(args: argparse.Namespace) -> int:
    check_outputs(args, args.output)
    driftfit.write_report(driftfit.load_fit(args.fit), args.output)
    return 0
