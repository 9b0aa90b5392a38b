"""Opening text files, and words for the messages about them."""

import difflib
import io
import os
from collections.abc import Iterable, Iterator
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


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    words = [str(name) for name in names]
    more = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def suggestion(name: str, choices: Iterable[str]) -> str:
    """` (did you mean X?)` if one of `choices` is near `name`, else nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" (did you mean {by_lower_case[near[0]]}?)" if near else ""
