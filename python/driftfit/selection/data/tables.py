"""Tables of counts through time, with a row for each sample or for each locus."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Integers
from driftfit.data.tables import Rows, Table, open_table
from driftfit.data.text import naming
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.selection.data.series import LABELS, MOST_CHROMOSOMES, Column, Design, Series, rounded

_TIME_KEYS = {
    "generations_ago": ("generations_ago", "generation_ago", "generations_bp"),
    "years_ago": ("years_ago", "years_bp"),
    "generation": ("generation",),
}
_WIDE_KEY = re.compile(r"(d|derived|n)_(?:f|g|gen|generation)_?(\d+)(?:_(.+))?")
_EXPECTED = (
    "columns n, derived and one of generations_ago, years_ago or generation "
    "(or pairs like d_F15_R1 and n_F15_R1)"
)
_Fields = dict[str, NDArray[Any]]  # arguments of Series.from_rows


class ScatteredLoci(Exception):
    """A table's rows are not grouped by locus, so it cannot be read a piece at a time."""


def read_table(
    path: PathLike, generation_time: float | None, round_dates: float | None, *, whole: bool
) -> Iterator[Series]:
    """The loci, a few thousand at a time. Unless `whole`, it may end in ScatteredLoci."""
    with open_table(path, _is_header, _EXPECTED) as table:
        if "derived" in table.keys:
            yield from _read_long(table, generation_time, round_dates, whole)
        elif round_dates is None:
            yield from _read_wide(table)
        else:
            raise InputError(f"{path}: has a column for each sample, whose dates cannot be rounded")


def _is_header(keys: list[str]) -> bool:
    return ("n" in keys and "derived" in keys) or sum(map(bool, map(_WIDE_KEY.fullmatch, keys))) > 1


class _Labels:
    """The columns that say which locus a row is about."""

    def __init__(self, table: Table) -> None:
        self._locus = table.find("locus", "snp", "snp_id", "rsid", "marker", "variant")
        self._chromosome = table.find("chromosome", "chrom", "chr", "contig")
        self._position = table.find("position", "pos")
        self._allele = table.find("counted_allele", "derived_allele", "allele")
        self.numbers = [] if self._position is None else [self._position]

    def read(self, rows: Rows) -> _Fields:
        fields: _Fields = {}
        if self._position is not None:
            positions = rows.integers(self._position)
            fields["locus"] = positions.astype(str)
            if self._chromosome is not None:
                chromosomes = np.array(rows.text(self._chromosome))
                fields = {"chromosome": chromosomes, "position": positions}
                fields["locus"] = _site_names(chromosomes, positions)
        if self._locus is not None:
            names = np.array(rows.names(self._locus))
            if "locus" in fields:
                names = np.where(np.isin(names, ["", "."]), fields["locus"], names)
            rows.check(self._locus, names != "", "a name")
            fields["locus"] = names
        if self._allele is not None:
            fields["allele"] = np.array(rows.text(self._allele))
        return fields


def _site_names(chromosomes: NDArray[np.str_], positions: Integers) -> NDArray[np.str_]:
    sites = zip(chromosomes.tolist(), positions.tolist(), strict=True)
    return np.array([f"{chromosome}:{position}" for chromosome, position in sites], dtype=str)


def _counts(rows: Rows, n: int, derived: int) -> tuple[Integers, Integers]:
    sizes, copies = rows.integers(n), rows.integers(derived)
    rows.check(n, sizes <= MOST_CHROMOSOMES, "at most 1e9")
    rule = f"at most {rows.table.names[n]}, which counts chromosomes and not individuals"
    rows.check(derived, copies <= sizes, rule)
    return sizes, copies


def _time_column(table: Table) -> tuple[str, int]:
    found = {key: table.find(*names) for key, names in _TIME_KEYS.items()}
    present = [(key, column) for key, column in found.items() if column is not None]
    if len(present) != 1:
        raise table.error(
            table.header_line,
            "exactly one column must give the time, with a name that says its unit and direction: "
            f"generations_ago, years_ago or generation; the header has {', '.join(table.names)}",
        )
    return present[0]


def _read_long(
    table: Table, generation_time: float | None, round_dates: float | None, whole: bool
) -> Iterator[Series]:
    """One row for each sample."""
    time_key, time = _time_column(table)
    n, derived = table.require("n"), table.require("derived")
    replicate, labels = table.find("replicate", "rep"), _Labels(table)
    held: list[_Fields] = []
    digests = []  # of the loci so far: 8 bytes each, where their names would take 100

    def release(fields: _Fields) -> Series:
        with naming(table.path):
            series = Series.from_rows(**fields, generation_time=generation_time)
        digests.append(np.fromiter(map(hash, series.loci.tolist()), np.int64, len(series)))
        return series

    def joined() -> _Fields:
        return {key: np.concatenate([fields[key] for fields in held]) for key in held[0]}

    for rows in table.chunks(numbers=[time, n, derived, *labels.numbers]):
        fields = labels.read(rows) | {time_key: rounded(rows.numbers(time), round_dates)}
        fields["n"], fields["derived"] = _counts(rows, n, derived)
        if replicate is not None:
            fields["replicate"] = np.array(rows.names(replicate))
            rows.check(replicate, fields["replicate"] != "", "a name")
        if not held:
            _refuse_hidden_groups(rows, fields, time_key, [time, n, derived, *labels.numbers])
        held.append(fields)
        if not whole and "locus" in fields and (fields["locus"] != fields["locus"][-1]).any():
            fields = joined()
            last = fields["locus"] == fields["locus"][-1]  # it may go on in the next rows
            held = [{key: values[last] for key, values in fields.items()}]
            yield release({key: values[~last] for key, values in fields.items()})
    yield release(joined())
    seen = np.concatenate(digests)
    seen.sort()
    if (seen[1:] == seen[:-1]).any():
        raise ScatteredLoci


def _refuse_hidden_groups(rows: Rows, fields: _Fields, time_key: str, numbers: list[int]) -> None:
    """Samples of one date are pooled. That would be wrong if a column of another name, such as
    `gene`, holds the loci or the replicates: a few labels, each at most once for each date."""
    keys = [fields[key].tolist() for key in (time_key, "locus", "replicate") if key in fields]
    if len(set(zip(*keys, strict=True))) == len(rows):
        return
    for column, name in enumerate(rows.table.names):
        if column in numbers:
            continue
        labels = rows.text(column)
        dates = set(zip(labels, keys[0], strict=True))
        separates = len(set(zip(labels, *keys, strict=True))) == len(rows)
        if separates and len(dates) >= 2 * len(set(labels)):
            raise rows.table.error(
                rows.table.header_line,
                f"the column {name} tells apart rows that would be pooled; "
                "name it locus or replicate, or remove it to pool them",
            )


def _read_wide(table: Table) -> Iterator[Series]:
    """One row for each locus, with a pair of columns for each generation of each replicate."""
    found: dict[Column, dict[bool, int]] = {}
    for index, key in enumerate(table.keys):
        if match := _WIDE_KEY.fullmatch(key):
            pair = found.setdefault(Column((match[3] or "").upper(), float(match[2])), {})
            if pair.setdefault(match[1] == "n", index) != index:
                raise table.error(table.header_line, f"{table.names[index]} repeats a sample")
    for pair in found.values():
        if len(pair) == 1:
            name, partner = table.names[min(pair.values())], "d" if True in pair else "n"
            raise table.error(table.header_line, f"{name} has no matching {partner}_ column")
    design, labels = Design(tuple(found), "generation"), _Labels(table)
    numbers = [index for pair in found.values() for index in pair.values()]
    done = 0
    for rows in table.chunks(numbers=numbers + labels.numbers):
        fields = labels.read(rows)
        counts = np.array([_counts(rows, pair[True], pair[False]) for pair in found.values()])
        yield Series.from_columns(
            list(found),
            design,
            fields.get("locus", done + 1 + np.arange(len(rows))),
            counts[:, 0].T,
            counts[:, 1].T,
            **{name: fields[name] for name in LABELS if name in fields},
        )
        done += len(rows)
