"""Reading time series from tables, and from genotype files with a table of dates."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from driftfit.data import is_genotype_file, stream_counts
from driftfit.data.popmap import Group
from driftfit.data.text import naming
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.selection.data.series import Column, Design, Series, rounded
from driftfit.selection.data.tables import read_table
from driftfit.wording import listed

Paths = PathLike | Sequence[PathLike]


def read_series(path: Paths, *, locus: str | None = None, **options: Any) -> Series:
    """Read a table of counts, or VCF, PLINK, EIGENSTRAT or sync files with a table of `dates`.

    - `locus`: keep only this one, by name or as "CHROMOSOME:POSITION".
    - `generation_time`: needed for times in years.
    - `round_dates`: round times to multiples of this, in their own unit.
    - `dates`: a table of each sample, its time and optionally its population. Populations are
      replicates, unless `pool` counts them as one. `populations` chooses among them.
    - The other options choose sites from genotypes, as in `read_vcf`. Unless they polarise, the
      allele that is not the reference is counted.
    """
    parts = read_parts(path, whole=True, **options)
    if locus is None:
        return Series.concatenate(list(parts))
    first = next(parts)  # kept whole, for its names to be suggested
    series = Series.concatenate([first, *(part[part.matching(locus)] for part in parts)])
    with naming(listed(_as_list(path))):
        return series[locus]


def read_parts(
    path: Paths,
    *,
    whole: bool = False,
    generation_time: float | None = None,
    round_dates: float | None = None,
    dates: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Iterator[Series]:
    """The loci, a few thousand at a time. Unless `whole`, it may end in ScatteredLoci."""
    paths = _as_list(path)
    if dates is not None:
        return _read_genotypes(
            paths, dates, generation_time, round_dates, progress=progress, **options
        )
    if paths and is_genotype_file(paths[0]):
        raise InputError(
            f"{paths[0]}: holds genotypes, so it needs a table of each sample and its date: "
            "--dates, or dates= in Python"
        )
    if len(paths) != 1:
        raise InputError(f"give one table of counts, not {len(paths)}")
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"{paths[0]}: is a table of counts, which takes no {listed(given)}")
    return read_table(paths[0], generation_time, round_dates, whole=whole)


def _as_list(path: Paths) -> list[PathLike]:
    return [path] if isinstance(path, str | os.PathLike) else list(path)


def _read_genotypes(
    paths: list[PathLike],
    dates: PathLike,
    generation_time: float | None,
    round_dates: float | None,
    *,
    pool: bool = False,
    **options: Any,
) -> Iterator[Series]:
    stream = stream_counts(paths, dates, **options)
    apart = not pool and len({group.population for group in stream.groups}) > 1
    replicates = [group.population if apart else "" for group in stream.groups]
    times = rounded([group.age for group in stream.groups], round_dates)
    columns = list(map(Column, replicates, times.tolist()))
    with naming(dates):
        design = Design(tuple(columns), str(stream.time_key), generation_time)
        if apart:
            _check_overlap(stream.groups)
    indices = design.indices(columns)
    order = np.argsort(indices)
    firsts = np.unique(indices[order], return_index=True)[1]
    empty = True
    for counts in stream:
        empty = False
        by_group = counts.called, counts.derived
        yield Series.from_columns(
            design.columns,
            design,
            counts.labels(),
            *(np.add.reduceat(a[:, order], firsts, axis=1) for a in by_group),
            chromosome=counts.chromosomes.tolist(),
            position=counts.positions,
            allele=counts.alleles[:, 1].astype(np.uint32).view("U1"),
        )
    if empty:
        raise InputError(f"{listed(paths)}: no SNP is left.\n{stream.ledger()}")


def _check_overlap(groups: list[Group]) -> None:
    """Ancient samples are often grouped by culture. As replicates, those would lose most of the
    change through time."""
    times: dict[str, list[float]] = {}
    for group in groups:
        times.setdefault(group.population, []).append(group.age)
    one = min(times, key=lambda name: max(times[name]))
    other = max(reversed(times), key=lambda name: min(times[name]))
    if max(times[one]) <= min(times[other]):
        raise InputError(
            f"the populations {listed(times, 4)} would be replicates, but were not all sampled "
            f"over a common period (see {listed(dict.fromkeys([one, other]))}); count them as one "
            "with --pool, or choose with --populations (pool=, populations= in Python)"
        )
