"""Signs that a text file was cut short.

Programs end their last line, but people often do not, so a last line with no end is refused only
if something else shows that it is not whole.
"""

import warnings
from collections import deque
from collections.abc import Sequence

from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike


def open_line(path: PathLike) -> int | None:
    """The number of the file's last line, if that line has no end."""
    with open_text(path) as stream:
        last = deque(enumerate(stream, 1), maxlen=1)
    return next((number for number, line in last if not line.endswith("\n")), None)


def truncated(path: PathLike, line: int, sign: str) -> InputError:
    return InputError(
        f"{path}, line {line}: looks truncated, as the line has no end and {sign}; "
        "if it is whole, end it with a line break"
    )


def warn_of_open_line(path: PathLike, line: int | None = None) -> None:
    """For a line that would be valid whether or not its last number had been cut."""
    where = f"{path}, line {line}" if line else path
    warnings.warn(f"{where}: the last line has no end; is it truncated?", stacklevel=1)


def refuse_cut_name(path: PathLike, line: int, populations: Sequence[str]) -> None:
    """For a line with no end, whose last field is the last of `populations`."""
    *earlier, last = populations
    if last not in earlier:
        for name in earlier:
            if name.startswith(last):
                raise truncated(path, line, f"its population {last!r} is the start of {name!r}")
