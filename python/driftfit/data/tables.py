"""The one reader of delimited text, as people and spreadsheets save it.

    with open_table(path, lambda keys: "n" in keys, "a column n") as table:
        n, locus = table.require("n"), table.find("locus", "snp")
        for rows in table.chunks(numbers=[n]):
            sizes, names = rows.integers(n), rows.text(locus)

Fields may be separated by tabs, commas, semicolons, bars or spaces, and quoted. Blank rows,
`#` comments and titles above the header are skipped. Every error names the file and the line.
"""

import csv
import itertools
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats
from driftfit.data import truncation
from driftfit.data.text import open_text, share_read
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed

_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINES_SEARCHED = 1000  # for the header...
_ROWS_SEARCHED = 50  # ...of which this many may be neither blank nor comments
_CHUNK_CHARACTERS = 1 << 21
_COMMENT_MARKS = ("#", "```")
_MARK = re.compile(r'^ *("?)[# ]*')  # before a header
_WORD_OR_QUOTED = re.compile(r'"([^"]*)"|(\S+)')
_OPEN_QUOTE = re.compile(r'(^|[\s,;|])"[^"]*$')
_TOTALS = re.compile(r'[\s,;|"]*(grand )?totals?:?"?[\s,;|]', re.IGNORECASE)


def column_key(name: str) -> str:
    """A column's name without the differences that do not matter: `Years ago` is `years_ago`."""
    return re.sub(r"[\s_.\-]+", "_", name.strip().lower()).strip("_#")


def _spelling_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".\0")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or word for quoted, word in _WORD_OR_QUOTED.findall(line)]
    if '"' in line:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        fields = line.split(separator)
    return [field.strip() for field in fields]


def _without_empty_tail(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields.pop()
    return fields


def holds_data(line: str) -> bool:
    return not (_is_blank(line) or _is_comment(line))


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(_COMMENT_MARKS)


def _is_blank(line: str) -> bool:
    return not line.strip().strip('\t;,| "')


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a table. Columns are given by index."""

    table: "Table"
    lines: NDArray[np.int64]  # each row's line in the file, from 1
    columns: Sequence[NDArray[Any]]

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, column: int) -> list[str]:
        """A column that was not asked for as numbers."""
        return list(map(str.strip, self.columns[column].tolist()))

    def names(self, column: int) -> list[str]:
        """A column of labels that repeat. One that is spelt in two ways is refused."""
        names = [unicodedata.normalize("NFC", name) for name in self.text(column)]
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(names):
            if (other := spellings.setdefault(_spelling_key(name), name)) != name:
                message = f"the {self.table.names[column]} {name!r} is spelt {other!r} further up"
                raise self.error(names.index(name), message)
        return names

    def numbers(self, column: int, *, minimum: float | None = None) -> Floats:
        """A column that was asked for as numbers. All are finite."""
        values = np.ascontiguousarray(self.columns[column])
        self.check(column, np.isfinite(values), "a finite number")
        if minimum is not None:
            self.check(column, values >= minimum, f"at least {minimum:g}")
        return values

    def integers(self, column: int, *, minimum: int | None = 0) -> NDArray[np.int64]:
        values = self.numbers(column, minimum=minimum)
        self.check(column, values == np.rint(values), "a whole number")
        self.check(column, np.abs(values) < 2.0**53, "under 9e15")
        return values.astype(np.int64)

    def check(self, column: int, valid: NDArray[np.bool_], rule: str) -> None:
        """Refuse the first row that is not `valid`: `NAME is VALUE, but must be RULE`."""
        if not valid.all():
            row = int(np.argmin(valid))
            value = self.columns[column][row]
            shown = repr(value) if isinstance(value, str) else f"{value:.12g}"
            raise self.error(row, f"{self.table.names[column]} is {shown}, but must be {rule}")

    def error(self, row: int, message: str) -> InputError:
        return self.table.error(int(self.lines[row]), message)


class Table:
    """An open table whose header has been read. Its rows can be read once."""

    def __init__(self, path: PathLike, stream: TextIO, head: list[str], header: "_Header") -> None:
        self.path = path
        self.names = header.names  # as written
        self.keys = [column_key(name) for name in header.names]
        self.header_line = header.line  # 0 if the file has none
        self.preamble = [line.strip() for line in head[: max(header.line - 1, 0)]]
        self.open_line: int | None = None  # the last row's, once read, if that line has no end
        self._separator = header.separator
        self._delimiter = None if header.separator == " " else header.separator
        self._stream = stream
        self._unread = head[header.line :]

    @property
    def progress(self) -> float:
        return share_read(self._stream)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def find(self, *keys: str) -> int | None:
        """The column under the first of these keys that the header has, if any."""
        for key in keys:
            if self.keys.count(key) > 1:
                raise self.error(self.header_line, f"the column {key} appears twice")
            if key in self.keys:
                return self.keys.index(key)
        return None

    def require(self, *keys: str) -> int:
        column = self.find(*keys)
        if column is None:
            message = f"no column is named {keys[0]}; the header has {listed(self.names)}"
            raise self.error(self.header_line, message)
        return column

    def chunks(
        self, *, numbers: Collection[int] = (), unknown: Collection[str] = ()
    ) -> Iterator[Rows]:
        """The rows, a few megabytes at a time.

        Columns in `numbers` are parsed, with 0 for the lower-case words in `unknown`. Others are
        text.
        """
        kinds = [float if column in numbers else object for column in range(len(self.names))]
        first_line = self.header_line + 1
        lines = self._unread + self._stream.readlines(_CHUNK_CHARACTERS)
        above: list[str] = []
        empty = True
        while lines:
            rows = self._parse_clean(lines, first_line, kinds)
            if rows is None:
                rows = self._parse_line_by_line(lines, first_line, kinds, unknown)
            if len(rows):
                if _TOTALS.match(lines[rows.lines[-1] - first_line]):
                    raise rows.error(-1, "is a row of totals; remove it")
                empty = False
                above = (above + lines[-_ROWS_SEARCHED:])[-_ROWS_SEARCHED:]
                if not lines[-1].endswith("\n") and rows.lines[-1] == first_line + len(lines) - 1:
                    self._check_open_line(int(rows.lines[-1]), above, kinds)
                yield rows
            first_line += len(lines)
            lines = self._stream.readlines(_CHUNK_CHARACTERS)
        if empty:
            raise InputError(f"{self.path}: has a header but no rows")

    def read(self, *, numbers: Collection[int] = ()) -> Rows:
        """All the rows at once."""
        chunks = list(self.chunks(numbers=numbers))
        columns = zip(*(rows.columns for rows in chunks), strict=True)
        lines = np.concatenate([rows.lines for rows in chunks])
        return Rows(self, lines, [np.concatenate(parts) for parts in columns])

    def _check_open_line(self, number: int, lines: list[str], kinds: Sequence[type]) -> None:
        """`lines` end with line `number`, which has no end."""
        self.open_line = number
        *others, last = (_split(line, self._separator) for line in filter(holds_data, lines))
        filled = min((sum(map(bool, fields)) for fields in others), default=0)
        if len(last) < min(len(self.names), filled):
            raise truncation.truncated(self.path, number, "fewer fields than those above it")
        if kinds[: len(last)][-1] is float:
            truncation.warn_of_open_line(self.path, number)

    def _parse_clean(self, lines: list[str], first_line: int, kinds: Sequence[type]) -> Rows | None:
        """NumPy's parser, for lines that are all complete rows. None if any is not."""
        if float not in kinds:  # only a number shows that a row is not blank
            return None
        text = "".join(lines)
        if any(mark in text for mark in _COMMENT_MARKS) and any(map(_is_comment, lines)):
            return None
        # Whole numbers are parsed five times as fast, so the first row's kinds are tried first.
        guess = list(kinds)
        for column, field in enumerate(lines[0].split(self._delimiter)[: len(kinds)]):
            if kinds[column] is float and field.strip().isdecimal():
                guess[column] = np.int64
        for attempt in dict.fromkeys([tuple(guess), tuple(kinds)]):
            columns = self._load(lines, attempt)
            if columns is not None:
                columns = [
                    c.astype(kind, copy=False) for c, kind in zip(columns, kinds, strict=True)
                ]
                return Rows(self, first_line + np.arange(len(lines)), columns)
        return None

    def _load(self, lines: list[str], kinds: Sequence[type]) -> list[NDArray[Any]] | None:
        fields = [(f"f{column}", kind) for column, kind in enumerate(kinds)]
        try:
            with warnings.catch_warnings(action="error"):  # older NumPy warns as it cuts 1.5 to 1
                records = np.loadtxt(
                    lines, fields, comments=None, delimiter=self._delimiter, quotechar='"', ndmin=1
                )
        except (ValueError, Warning):
            return None
        return [records[name] for name, _ in fields] if len(records) == len(lines) else None

    def _parse_line_by_line(
        self, lines: list[str], first_line: int, kinds: Sequence[type], unknown: Collection[str]
    ) -> Rows:
        kept = {
            number: self._fields(line, number)
            for number, line in enumerate(lines, first_line)
            if holds_data(line)
        }
        columns: list[NDArray[Any]] = []
        for column, kind in enumerate(kinds):
            values: list[Any] = [fields[column] for fields in kept.values()]
            if kind is float:
                values = [
                    0 if value.lower() in unknown else self.number(value, column, number)
                    for number, value in zip(kept, values, strict=True)
                ]
            columns.append(np.array(values, dtype=kind))
        return Rows(self, np.array(list(kept), dtype=np.int64), columns)

    def _fields(self, line: str, number: int) -> list[str]:
        width = len(self.names)
        if line.count('"') % 2 and _OPEN_QUOTE.search(line):
            raise self.error(number, "a quote is not closed; no cell may hold a line break")
        try:
            fields = _split(line, self._separator)
        except csv.Error as error:
            raise self.error(number, str(error)) from None
        if self._separator == "\t" and len(fields) != width:  # doubled tabs, or spaces for one
            words = _split(line, " ")
            if len(words) == width:
                return words
        if any(fields[width:]):
            found = len(_without_empty_tail(fields))
            raise self.error(number, f"has {found} fields, but the table has {width} columns")
        return fields[:width] + [""] * (width - len(fields))

    def number(self, field: str, column: int, line: int) -> float:
        """Parse one field of a column that was read as text."""
        try:
            return float(field)
        except ValueError:
            name = self.names[column]
        if not field:
            raise self.error(line, f"{name} is empty, but must be a number")
        advice = "; write it like 1234.5" if re.fullmatch(r"-?\d[\d\s,.']+", field) else ""
        raise self.error(line, f"{name} is {field!r}, which is not a number{advice}")


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def _readings(line: str) -> Iterator[tuple[str, list[str]]]:
    """The line's fields under each separator that it holds."""
    for separator in _SEPARATORS:
        if separator in line or separator == " ":
            try:
                yield separator, _without_empty_tail(_split(line, separator))
            except csv.Error:
                continue


def split_into(line: str, width: int) -> list[str] | None:
    """The line's fields under the first separator that gives `width` of them, if any does."""
    return next((fields for _, fields in _readings(line) if len(fields) == width), None)


def _find_header(head: list[str], is_header: Callable[[list[str]], bool]) -> _Header | None:
    """The first line that passes, else the last comment that does and is no wider than the rows."""

    def as_header(number: int, line: str) -> _Header | None:
        for separator, names in _readings(line):
            if is_header([column_key(name) for name in names]):
                return _Header(number, separator, names)
        return None

    rows = [(number, line) for number, line in enumerate(head, 1) if holds_data(line)]
    rows = rows[:_ROWS_SEARCHED]
    headers = itertools.starmap(as_header, rows)
    if header := next(filter(None, headers), None):
        return next(headers, None) or header  # a title may read like the header beneath it
    for number, line in reversed(list(enumerate(head, 1))):
        if _is_comment(line) and (header := as_header(number, _MARK.sub(r"\1", line))):
            widths = (len(fields) for _, row in rows for _, fields in _readings(row))
            if not rows or any(width >= len(header.names) for width in widths):
                return header
    return None


def _assume_header(rows: list[str], names: Sequence[str], separators: Sequence[str]) -> _Header:
    """For a file with no header: the first separator that splits the most rows."""
    readings = [dict(_readings(line)) for line in rows]

    def widths(separator: str) -> list[int]:
        return [len(reading.get(separator, ())) for reading in readings]

    def rows_filled(separator: str) -> int:
        firsts = (reading.get(separator, [])[: len(names)] for reading in readings)
        return sum(len(fields) == len(names) and all(fields) for fields in firsts)

    separator = max(separators, key=rows_filled)
    width = max(set(widths(separator)), key=widths(separator).count)
    extra = [f"column {column + 1}" for column in range(len(names), width)]
    return _Header(0, separator, [*names, *extra])


@contextmanager
def open_table(
    path: PathLike,
    is_header: Callable[[list[str]], bool] | None,
    expected: str,
    *,
    default_names: Sequence[str] | None = None,
    default_separators: Sequence[str] = _SEPARATORS,
    skip: tuple[str, ...] = (),
) -> Iterator[Table]:
    """Open a table at the first line whose column keys (see `column_key`) pass `is_header`.

    `expected` describes that line, as in "columns n and derived". A file without one is refused,
    unless `default_names` names its first columns. Lines at the top that start with one of `skip`
    are passed over. `is_header` is None for a format that never has one.
    """
    with open_text(path) as stream:
        head: list[str] = []
        searched = 0
        while searched < _LINES_SEARCHED and (line := stream.readline()):
            searched += not line.startswith(skip)
            head.append("\n" if line.startswith(skip) else line)
        header = _find_header(head, is_header) if is_header else None
        if header is None:
            rows = [line for line in head if holds_data(line)]
            if not rows:
                raise InputError(f"{path}: is empty")
            if default_names is None:
                start = rows[0].strip()[:80]
                raise InputError(f"{path}: found no header with {expected}; it starts {start!r}")
            header = _assume_header(rows[:_ROWS_SEARCHED], default_names, default_separators)
        yield Table(path, stream, head, header)
