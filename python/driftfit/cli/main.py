"""The `driftfit` program."""

import argparse
import importlib
import importlib.util
import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import driftfit
from driftfit.cli import commands
from driftfit.cli.streams import lasting_streams
from driftfit.errors import DriftfitError

BAD_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


class _PrintCMakeFolder(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        extension = importlib.util.find_spec("driftfit._sfs")
        assert extension is not None
        print(Path(str(extension.origin)).parent / "lib" / "cmake" / "driftfit")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="driftfit", description=driftfit.__doc__)
    parser.add_argument("--version", action="version", version=driftfit.__version__)
    parser.add_argument(
        "--cmake-dir",
        action=_PrintCMakeFolder,
        nargs=0,
        help="print the folder where CMake's find_package finds the C++ library, and exit",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = module.__doc__ or ""
        command = subparsers.add_parser(found.name, help=about.split("\n")[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words, argparse.Namespace(words=words))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with lasting_streams(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return int(args.run(args))
    except DriftfitError as error:
        _say(f"error: {error}")
    except BrokenPipeError:  # as after `| head`
        return BROKEN_PIPE
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt:
        _say("interrupted")
        return INTERRUPTED
    return BAD_INPUT


def _say(message: str) -> None:
    print(f"driftfit: {message}", file=sys.stderr)
