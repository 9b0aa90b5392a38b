"""Writing results so that a failure never leaves half a file."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from driftfit.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if path.is_dir():
        raise InputError(f"{path}: is a folder")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists already; choose another name, or pass --force")


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` if the block succeeds."""
    check_output(path, overwrite=True)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    with tempfile.TemporaryDirectory(prefix=".driftfit-", dir=target.parent) as folder:
        scratch = Path(folder, target.name)
        yield scratch
        scratch.replace(target)


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """As tab-separated text."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
