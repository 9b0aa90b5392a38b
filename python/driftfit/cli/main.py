"""The `driftfit` program."""

import argparse
import importlib
import pkgutil
import sys
import warnings
from collections.abc import Sequence

import driftfit
from driftfit.cli import commands
from driftfit.errors import DriftfitError

BAD_INPUT = 2
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="driftfit", description=driftfit.__doc__)
    parser.add_argument("--version", action="version", version=driftfit.__version__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = module.__doc__ or ""
        command = subparsers.add_parser(found.name, help=about.split("\n")[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return int(args.run(args))
    except DriftfitError as error:
        _say(f"error: {error}")
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt:
        _say("interrupted")
        return INTERRUPTED
    return BAD_INPUT


def _say(message: str) -> None:
    print(f"driftfit: {message}", file=sys.stderr)
