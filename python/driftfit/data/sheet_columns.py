"""Which column of a popmap or a sample sheet holds what, going by its header."""

import dataclasses
import re
import warnings

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.tables import Rows, Table, column_key
from driftfit.wording import listed


def _names(words: str) -> re.Pattern[str]:
    """The keys of a column of names: `pop`, `pops`, `pop_id`, `popname`..."""
    return re.compile(rf"({words})s?(_?(id|name|code|label)s?)?")


# In order of precedence.
_SAMPLES = (
    *map(_names, ("sample|samp", "individual|indiv|indv|ind", "iid", "genetic", "pool")),
    *map(re.compile, ("ids?", "names?")),
    _names("specimen|accession|animal|isolate|strain|taxon|taxa"),
)
_REPLICATES = tuple(map(_names, ("population", "pop", "deme", "group", "replicate")))
_POPULATIONS = (
    *_REPLICATES,
    *map(_names, ("strata|stratum", "cluster")),
    _names(
        "subpop|subpopulation|site|locality|location|region|country|origin|colony|species"
        "|subspecies|breed|lineage|clade|ecotype"
    ),
    _names("fid|family"),
)
# The name of the column gives the unit and direction of time.
_TIME_KEYS = {
    "generations_ago": "generations_ago",
    "years_ago": "years_ago",
    "years_bp": "years_ago",
    "generation": "generation",
}
_UNITLESS_KEYS = ("age", "time")
_LIKE_A_TIME = re.compile(r"(^|_)(age|ago|bp|date|time|years?|generations?)($|_)")
# Ages that reach the first, or run from the present to the second, are hardly those of animals.
_ANCIENT, _ANCIENT_BESIDE_PRESENT = 1000, 100


def _matches(kinds: tuple[re.Pattern[str], ...], key: str) -> bool:
    return any(kind.fullmatch(key) for kind in kinds)


def is_header(keys: list[str]) -> bool:
    return any(_matches(_SAMPLES, key) for key in keys) and any(
        _matches(_POPULATIONS, key) or key in _TIME_KEYS or key in _UNITLESS_KEYS for key in keys
    )


def without_header(rows: Rows) -> Rows:
    """Drop a header of two columns, only one of which has a name that is known."""
    if rows.table.header_line or len(rows) < 3:
        return rows
    first, (second, *populations) = rows.text(0)[0], rows.text(1)
    known = _matches(_SAMPLES, column_key(first)) or _matches(_POPULATIONS, column_key(second))
    if not known or column_key(second) in map(column_key, populations):
        return rows
    if len(rows.columns) > 2:
        raise rows.error(0, "looks like a header: name two of its columns sample and population")
    return dataclasses.replace(rows, lines=rows.lines[1:], columns=[c[1:] for c in rows.columns])


def _find(table: Table, kinds: tuple[re.Pattern[str], ...], usual: str) -> int | None:
    for kind in kinds:
        # Of `sample` and `sample_id`, the plainest.
        keys = sorted(filter(kind.fullmatch, table.keys), key=len)
        if len({kind.sub(r"\1", key) if kind.groups else "" for key in keys}) > 1:
            message = f"any of {listed(keys)} may be the {usual}: name one column {usual}"
            raise table.error(table.header_line, message)
        if keys:
            return table.find(keys[0])
    return None


def sample(table: Table) -> int:
    column = _find(table, _SAMPLES, "sample")
    return table.require("sample") if column is None else column


def population(table: Table, *, required: bool) -> int | None:
    """Where there need be none, a column of sites or families does not split the samples."""
    column = _find(table, _POPULATIONS if required else _REPLICATES, "population")
    return table.require("population") if column is None and required else column


def time(rows: Rows, dated: bool) -> tuple[int | None, str | None]:
    """The column of sampling times, and what its name says of them."""
    table = rows.table
    found = [key for key in _TIME_KEYS if key in table.keys]
    if "generation" in found and not dated and _numbers(rows, "generation").max() <= 0:
        found.remove("generation")  # F1, F2...
    if len(found) > 1:
        raise table.error(table.header_line, f"has both {' and '.join(found)}; keep one")
    if found:
        return table.find(found[0]), _TIME_KEYS[found[0]]
    if dated:
        raise table.error(
            table.header_line,
            "needs a column of times whose name gives their unit and direction: "
            "generations_ago, years_ago or generation",
        )
    advice = "for the times of sampling, name it generations_ago or years_ago"
    for name, key in zip(table.names, table.keys, strict=True):
        if key in _UNITLESS_KEYS:
            ages = _numbers(rows, key)
            if ages.max() >= (_ANCIENT_BESIDE_PRESENT if 0 in ages else _ANCIENT):
                message = f"{name} is {ages.max():g}, with no unit: {advice}; otherwise remove it"
                raise rows.error(int(ages.argmax()), message)
        if _LIKE_A_TIME.search(key):
            warnings.warn(f"{table.path}: the column {name} is not used; {advice}", stacklevel=2)
    return None, None


def _numbers(rows: Rows, key: str) -> Floats:
    """A column's numbers, with 0 for an empty cell and -1 for a word."""
    cells = rows.text(rows.table.require(key))
    return np.array([float(c or 0) if re.fullmatch(r"(\d+\.?\d*)?", c) else -1.0 for c in cells])
