"""Writing results so that a failure never leaves half a file."""

import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftfit.errors import InputError

PathLike = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def check_output(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if not os.fspath(path):
        raise InputError("the name of an output is empty")
    if os.path.isdir(path) or os.fspath(path).endswith(os.sep):
        raise InputError(f"{path}: is a folder")
    target = Path(os.path.realpath(path))
    with _writing(path):
        if (descriptor := _descriptor(path)) is not None:
            os.write(descriptor, b"")
            return
        if not target.parent.is_dir():
            folder = target.parent if Path(path).is_symlink() else Path(path).parent
            raise InputError(f"{path}: the folder {folder} does not exist")
        with suppress(FileNotFoundError):
            os.stat(path)  # fails for a name that is too long, or a circle of links
            if not (overwrite or target.is_fifo() or target.is_char_device()):
                raise InputError(f"{path}: exists already; choose another name, or pass --force")
            if not os.access(path, os.W_OK) or target.is_socket():
                raise InputError(f"{path}: cannot be written: it is read-only")
            if not target.is_file():
                return
        with _scratch(target.name, target.parent) as scratch:
            scratch.write_bytes(b"\n")


def check_folder(path: PathLike) -> None:
    """Refuse a folder that cannot be written in or, if it is missing, made."""
    nearest = next(p for p in (Path(path), *Path(path).absolute().parents) if os.path.lexists(p))
    with _writing(path), _scratch("probe", nearest):
        pass


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` if the block succeeds.

    A stream such as /dev/stdout is added to, even if a file lies behind it.
    """
    check_output(path, overwrite=True)
    target, descriptor = Path(path).resolve(), _descriptor(path)
    if descriptor is not None and sys.stdout:
        sys.stdout.flush()
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        yield Path(path)
    elif descriptor is not None:
        with _scratch(Path(path).name, None) as scratch:
            yield scratch
            with scratch.open("rb") as source, open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(source, stream)
    else:
        with _scratch(target.name, target.parent) as scratch:
            yield scratch
            scratch.replace(target)


def write_text(path: PathLike, text: str) -> None:
    with atomic_output(path) as scratch:
        scratch.write_text(text, "utf-8")


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """As tab-separated text. Names that come from the data go through `as_text` first."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


def as_text(name: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take the name for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _descriptor(path: PathLike) -> int | None:
    """The open stream of this process that `path` names, if any."""
    if numbered := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", os.path.abspath(path)):
        return int(numbered[1])
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _scratch(name: str, parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".driftfit-", dir=parent) as folder:
        yield Path(folder, name)


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
