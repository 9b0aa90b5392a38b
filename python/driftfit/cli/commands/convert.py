"""Write a spectrum in another format; fold, project, mask or subset it on the way.

The input's format is told by its content, and the output's by its name: .fs for dadi and moments,
.obs for fastsimcoal, .tsv or .csv for a sparse table, .npz to keep everything.
"""

import argparse

from driftfit.cli import data_options
from driftfit.cli.commands.sfs import run

__all__ = ["add_arguments", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="one file, or parts to add up")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the new file")
    parser.add_argument("--force", action="store_true", help="overwrite the output")
    data_options.add_arguments(parser)
