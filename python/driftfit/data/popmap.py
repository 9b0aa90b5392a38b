"""Which population each sample belongs to, and optionally its ploidy and age."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from driftfit.data.axes import axis_name
from driftfit.data.tables import Table, open_table
from driftfit.errors import InputError
from driftfit.files import PathLike

SOLE_POPULATION = "all"  # in a table of dates that names none

_NUMBER = re.compile(r"\d[\d.,]*(e\+?\d+)?", re.IGNORECASE)
_SAMPLE_KEYS = (
    *("sample", "samples", "sample_id", "sampleid", "sample_name", "individual", "ind", "indiv"),
    *("iid", "genetic_id", "pool", "id", "name"),
)
_POPULATION_KEYS = (
    *("population", "pop", "populations", "population_id", "pop_id", "popid"),
    *("deme", "group", "group_id", "replicate"),
)
# The name of the column gives the unit and direction of time. "age" is in the model's units.
_TIME_KEYS = {
    "generations_ago": "generations_ago",
    "years_ago": "years_ago",
    "years_bp": "years_ago",
    "generation": "generation",
    "age": "age",
    "time": "age",
}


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
    time_key: str | None = None  # "generations_ago", "years_ago", "generation" or "age"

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
    with open_table(
        path,
        _is_header,
        "columns sample and one of generations_ago, years_ago or generation",
        default_names=None if dated else ("sample", "population"),
    ) as table:
        rows = table.read()
    time_column, time_key = _time_column(table, dated)
    population_column = table.find(*_POPULATION_KEYS) if dated else table.require(*_POPULATION_KEYS)
    ploidy_column = table.find("ploidy")

    def column(index: int | None) -> list[str]:
        return [""] * len(rows) if index is None else rows.text(index)

    popmap = Popmap(str(path), {}, time_key)
    for line, sample, population, ploidy, time in zip(
        rows.lines.tolist(),
        rows.text(table.require(*_SAMPLE_KEYS)),
        [SOLE_POPULATION] * len(rows)
        if population_column is None
        else rows.names(population_column),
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
    return popmap


def _is_header(keys: list[str]) -> bool:
    return any(key in _SAMPLE_KEYS for key in keys) and any(
        key in _POPULATION_KEYS or key in _TIME_KEYS for key in keys
    )


def _time_column(table: Table, dated: bool) -> tuple[int | None, str | None]:
    found = [key for key in _TIME_KEYS if key in table.keys]
    with_unit = [key for key in found if _TIME_KEYS[key] != "age"]
    if len(with_unit) > 1:
        raise table.error(table.header_line, f"has both {' and '.join(with_unit)}; keep one")
    if dated and not with_unit:
        raise table.error(
            table.header_line,
            "needs a column of times whose name gives their unit and direction: "
            "generations_ago, years_ago or generation",
        )
    if found:
        return table.find(found[0]), _TIME_KEYS[found[0]]
    for name, key in zip(table.names, table.keys, strict=True):
        if re.search(r"(^|_)(age|ago|bp|date|years?|generations?)($|_)", key):
            warnings.warn(
                f"{table.path}: the column {name} is not used; "
                "for the ages of samples, name it generations_ago or years_ago",
                stacklevel=2,
            )
    return None, None


def _add(popmap: Popmap, sample: str, member: Member) -> None:
    earlier = popmap.members.setdefault(sample, member)
    if earlier == member:
        return
    where = popmap.origin + (f", lines {earlier.line} and {member.line}" if member.line else "")
    first, second = earlier.group.population, member.group.population
    conflict = f"is in both {first} and {second}" if first != second else "has two ages or ploidies"
    if first != second and {earlier.line, member.line} == {1, 2}:
        conflict += "; if populations are in the first column, add the header 'population sample'"
    raise InputError(f"{where}: the sample {sample} {conflict}")
