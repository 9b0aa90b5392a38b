"""Opening text files, and naming them in messages."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, TextIO, cast

from isal import igzip, igzip_lib

from driftfit.errors import InputError, LimitError
from driftfit.files import PathLike

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_binary(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that may be gzipped, whatever its name. Damage becomes an InputError."""
    with open(path, "rb") as raw:
        try:
            zipped = raw.peek(2).startswith(_GZIP_MAGIC)
            yield cast(BinaryIO, igzip.IGzipFile(fileobj=raw)) if zipped else raw
        except (EOFError, igzip.BadGzipFile, igzip_lib.IsalError) as error:  # type: ignore[misc]
            raise InputError(f"{path}: the gzip data is truncated or damaged ({error})") from None


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open UTF-8 text, gzipped or not, with any line endings."""
    with open_binary(path) as raw, io.TextIOWrapper(raw, encoding="utf-8-sig") as text:
        try:
            yield text
        except UnicodeDecodeError:
            raise InputError(f"{path}: is not UTF-8 text; save it with that encoding") from None


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put `path` before any message that does not start with it."""
    try:
        yield
    except (InputError, LimitError) as error:
        if str(error).startswith(str(path)):
            raise
        raise type(error)(f"{path}: {error}") from None


def share_read(stream: IO[Any]) -> float:
    """How far into its file, compressed or not, `stream` has got."""
    descriptor = stream.fileno()
    return os.lseek(descriptor, 0, os.SEEK_CUR) / max(os.fstat(descriptor).st_size, 1)
