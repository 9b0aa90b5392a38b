"""The options of every command that runs many independent pieces."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftfit.jobs import Jobs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where the work runs")
    group.add_argument("--threads", type=int, default=0, metavar="N", help="default: all cores")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    group.add_argument(
        "--checkpoint", metavar="FOLDER", help="record finished pieces here, and resume from them"
    )
    group.add_argument("--quiet", action="store_true", help="show no progress bar")


@contextmanager
def connect(args: argparse.Namespace) -> Iterator["Jobs"]:
    from driftfit.jobs import Jobs, dask_executor

    if args.scheduler is not None:  # Dask logs a traceback for each failure that we then explain
        logging.disable(logging.ERROR)
    try:
        with dask_executor(args.scheduler) as executor:
            yield Jobs(executor, args.checkpoint, not args.quiet, args.threads)
    finally:
        logging.disable(logging.NOTSET)
