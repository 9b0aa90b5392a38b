"""Which population each sample belongs to, and optionally its ploidy and age."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from driftfit.data import foreign, sheet_columns, truncation
from driftfit.data.axes import axis_name
from driftfit.data.tables import Rows, open_table
from driftfit.errors import InputError
from driftfit.files import PathLike

SOLE_POPULATION = "all"  # in a table of dates that names none

_NUMBER = re.compile(r"\d[\d.,]*(e\+?\d+)?", re.IGNORECASE)
_POINT_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_YEARS_OR_MILLENNIA = 100  # below this, an age in years with a fraction is in doubt


class Group(NamedTuple):
    """Samples whose alleles are counted together."""

    population: str
    age: float = 0.0

    @property
    def name(self) -> str:
        return axis_name(self.population, self.age or None)


@dataclass(frozen=True)
class Member:
    group: Group
    ploidy: int | None = None  # 1 counts each call once; otherwise calls count as written
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Popmap:
    origin: str  # the file, for messages
    members: dict[str, Member]  # by sample
    time_key: str | None = None  # "generations_ago", "years_ago" or "generation"
    rows: list[Member] = field(default_factory=list, compare=False)  # in order, with any repeats

    def where(self, sample: str) -> str:
        line = self.members[sample].line
        return self.origin if line is None else f"{self.origin}, line {line}"

    def groups(self) -> list[Group]:
        """By population, in order of first appearance, and then by age."""
        ages: dict[str, set[float]] = {}
        for member in self.members.values():
            ages.setdefault(member.group.population, set()).add(member.group.age)
        return [Group(population, age) for population in ages for age in sorted(ages[population])]


# A file, {sample: population} or {population: samples}.
PopmapLike = PathLike | Popmap | Mapping[str, str] | Mapping[str, Iterable[str]]


def as_popmap(popmap: PopmapLike) -> Popmap:
    if isinstance(popmap, Popmap):
        return popmap
    if isinstance(popmap, str | os.PathLike):
        return read_popmap(popmap)
    result = Popmap("the popmap", {})
    for key, value in popmap.items():
        if isinstance(value, str) or not isinstance(value, Iterable):
            _add(result, str(key), Member(Group(str(value))))
        else:
            for sample in value:
                _add(result, str(sample), Member(Group(str(key))))
    if not result.members:
        raise InputError("the popmap is empty")
    return result


def read_popmap(path: PathLike, *, dated: bool = False) -> Popmap:
    """Read `sample population`, or a table with a header. With `dated`, every row needs a time."""
    foreign.refuse_binary(path)
    with open_table(
        path,
        sheet_columns.is_header,
        "columns sample and one of generations_ago, years_ago or generation",
        default_names=None if dated else ("sample", "population"),
    ) as table:
        rows = sheet_columns.without_header(table.read())
    time_column, time_key = sheet_columns.time(rows, dated)
    population_column = sheet_columns.population(table, required=not dated)
    ploidy_column = table.find("ploidy")

    def column(index: int | None) -> list[str]:
        return [""] * len(rows) if index is None else rows.text(index)

    populations = [SOLE_POPULATION] * len(rows)
    if population_column is not None:
        populations = rows.names(population_column)
    popmap = Popmap(str(path), {}, time_key)
    for line, sample, population, ploidy, time in zip(
        rows.lines.tolist(),
        rows.text(sheet_columns.sample(table)),
        populations,
        column(ploidy_column),
        column(time_column),
        strict=True,
    ):
        if not sample or not population:
            raise table.error(line, "needs both a sample and its population")
        age = 0.0
        if time_column is not None and (time or dated):
            age = table.number(time, time_column, line)
            if not math.isfinite(age) or (age < 0 and time_key != "generation"):
                raise table.error(line, f"{table.names[time_column]} cannot be {time}")
        copies = None
        if ploidy_column is not None and ploidy:
            value = table.number(ploidy, ploidy_column, line)
            if not (value >= 1 and value.is_integer()):
                raise table.error(line, f"ploidy is {ploidy}, but must be a whole number from 1")
            copies = int(value)
        _add(popmap, sample, Member(Group(population, age), copies, line))
    if (
        not table.header_line
        and len(table.names) > 2
        and _NUMBER.fullmatch(max(rows.text(2), key=len))
    ):
        raise table.error(
            int(rows.lines[0]),
            "the third column holds numbers, which may be ploidies or ages: "
            "add a header, such as 'sample population ploidy'",
        )
    if time_column is not None:
        # A series knows its generation time, which may make a fraction of a year likely.
        _refuse_thousands(rows, time_column, in_years=time_key == "years_ago" and not dated)
    if table.open_line and population_column == len(table.names) - 1:
        truncation.refuse_cut_name(path, table.open_line, populations)
    if table.open_line and time_column == len(table.names) - 1:
        truncation.warn_of_open_line(path, table.open_line)
    return popmap


def _refuse_thousands(rows: Rows, column: int, *, in_years: bool) -> None:
    """8.050 is 8050 in much of the world, and a spreadsheet elsewhere saves it again as 8.05."""
    times, name = rows.text(column), rows.table.names[column]
    pointed = [time for time in times if "." in time]
    if pointed and all(map(_POINT_OR_THOUSANDS.fullmatch, pointed)):
        time = pointed[0]
        raise rows.error(
            times.index(time),
            f"{name} is {time}, which is ambiguous: if the point marks thousands, write "
            f"{time.replace('.', '')}; if it is a decimal point, write {time}0",
        )
    for time in pointed if in_years else ():
        if float(time) < _YEARS_OR_MILLENNIA and float(time) % 1:
            raise rows.error(
                times.index(time),
                f"{name} is {time}, which is ambiguous: if that is in thousands, write it in "
                "full; if not, give the ages as generations_ago",
            )


def _add(popmap: Popmap, sample: str, member: Member) -> None:
    popmap.rows.append(member)
    earlier = popmap.members.setdefault(sample, member)
    if earlier == member:
        return
    where = popmap.origin + (f", lines {earlier.line} and {member.line}" if member.line else "")
    first, second = earlier.group.population, member.group.population
    conflict = f"is in both {first} and {second}" if first != second else "has two ages or ploidies"
    if first != second and {earlier.line, member.line} == {1, 2}:
        conflict += "; if populations are in the first column, add the header 'population sample'"
    raise InputError(f"{where}: the sample {sample} {conflict}")
