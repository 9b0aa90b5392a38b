"""Selection at every locus of a genome."""

import itertools
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats, Integers, SampleCounts
from driftfit.errors import LimitError
from driftfit.files import PathLike, as_text, write_rows
from driftfit.jobs import Arrays, Jobs
from driftfit.selection.data.reading import Paths
from driftfit.selection.data.series import ABSENT, Series
from driftfit.selection.data.spool import spooled
from driftfit.selection.genome.ne import genome_wide_ne
from driftfit.selection.locus.fitting import fit
from driftfit.selection.model.likelihood import start_frequency
from driftfit.selection.model.scanner import ScanModel, likelihood_ratios
from driftfit.selection.model.sizes import SizeHistory
from driftfit.selection.significance.calibration import MONOMORPHIC, Calibration, check_level

ScanTable = np.recarray[Any, np.dtype[np.record]]
_Piece = tuple[SampleCounts, SampleCounts, Floats]  # sizes, derived copies and drops

_PIECE_LOCI, _PIECE_CELLS = 2048, 400_000
_MANY_TIMES, _MANY_CELLS = 150, 10**7
_LOCAL_PIECES, _REMOTE_PIECES = 16, 256  # in memory at once


def scan(
    series: Series | Paths, *, Ne: float | SizeHistory | None = None, **options: Any
) -> ScanTable:
    """Estimate s at every locus. Returns a NumPy record array with one row for each.

    Its columns are locus, s, loglik, loglik_neutral, p, likelihood_ratio, s_low, s_high and
    status, then chromosome, position, allele and Ne where they apply. The options are those of
    `scan_chunks`.
    """
    return np.concatenate(list(scan_chunks(series, Ne=Ne, **options))).view(np.recarray)


def scan_chunks(
    series: Series | Paths,
    *,
    Ne: float | SizeHistory | None = None,
    h: float = 0.5,
    start: float | str = "uniform",
    s_max: float | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int = 0,
    device: str | None = None,
    executor: Executor | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = False,
    **reading: Any,
) -> Iterator[ScanTable]:
    """The rows of `scan`, a few thousand at a time. Given a file, it takes constant memory.

    - `Ne`: estimated from all the loci if it is None.
    - `s_max`: the search runs from -s_max to s_max. By default it follows from the sampling times.
    - `level`, `seed`: the intervals' confidence, and the seed of the neutral simulations.
    - `threads`, `executor`: where the work runs, which changes no result.
    - `device`: "cpu", or "cuda" to compute the likelihoods on a GPU.
    - `checkpoint`: a folder that records finished work, so that a repeated call resumes.
    - For a file, the other options are those of `read_series`.
    """
    from tqdm import tqdm

    check_level(level)
    jobs = Jobs(executor, checkpoint, False, threads)
    with spooled(series, reading, progress) as spool:
        sample = spool.sample
        times = len(set(sample.design.generations_ago))
        if times > _MANY_TIMES and times * spool.loci > _MANY_CELLS:
            warnings.warn(
                f"each of the {times} distinct dates adds to the time of the scan; --round-dates "
                "(round_dates= in Python) merges those that are close",
                stacklevel=2,
            )
        Ne = genome_wide_ne(sample, threads) if Ne is None else Ne
        model = ScanModel.for_loci(sample, Ne, h, start_frequency(start), s_max)
        model = replace(model, device=device)
        model.scanner()  # it checks the options, and the threads then share it
        calibration = Calibration(model, sample.n, seed=seed, threads=threads)
        chunks = spool.chunks(min(_PIECE_LOCI, _PIECE_CELLS // sample.n.shape[1] + 64))
        at_once = _LOCAL_PIECES if executor is None else _REMOTE_PIECES
        hidden = None if progress else True
        with tqdm(desc="scan", total=spool.loci, unit=" loci", leave=False, disable=hidden) as bar:
            while batch := list(itertools.islice(chunks, at_once)):
                bins = [calibration.bins(chunk.n, chunk.derived) for chunk in batch]
                drops = [calibration.drops(own, level) for own in bins]
                pieces = [(c.n, c.derived, d) for c, d in zip(batch, drops, strict=True)]
                shared = model, calibration.knots, level
                run = partial(_run, *shared, jobs.threads_per_piece(len(batch)))
                results = jobs.run(run, pieces, name="scan", identity=[shared, pieces])
                for chunk, own, result in zip(batch, bins, results, strict=True):
                    p = calibration.p_values(own, likelihood_ratios(result["estimates"]))
                    yield _table(chunk, result["estimates"], p, own, model.s_max, Ne)
                    bar.update(len(chunk))


def estimate_ne(series: Series | Paths, *, threads: int = 0, **reading: Any) -> float:
    """The Ne that `scan` uses when it is given none."""
    jobs = Jobs(threads=threads)
    with spooled(series, reading, progress=False) as spool:
        return genome_wide_ne(spool.sample, jobs.threads)


def write_scan(tables: ScanTable | Iterable[ScanTable], path: PathLike) -> None:
    """Write the result of `scan` or `scan_chunks` as tab-separated text."""
    write_rows(path, _rows([tables] if isinstance(tables, np.ndarray) else tables))


def _rows(tables: Iterable[NDArray[Any]]) -> Iterator[Iterable[Any]]:
    for index, table in enumerate(tables):
        names = table.dtype.names or ()
        if index == 0:
            yield names
        yield from zip(*(_formatted(name, table[name]) for name in names), strict=True)


def _run(model: ScanModel, knots: Floats, level: float, threads: int, piece: _Piece) -> Arrays:
    sizes, derived, drops = piece
    estimates = model.scanner().scan(sizes, derived, knots, drops, threads, model.device)
    for index in np.flatnonzero(np.isnan(estimates["loglik"])):
        with suppress(LimitError):
            estimates[index] = _alone(model, sizes[index], derived[index], level)
    return {"estimates": estimates}


def _alone(
    model: ScanModel, sizes: SampleCounts, derived: SampleCounts, level: float
) -> tuple[float, ...]:
    """A scan sets out from s = 0, where the strongest sweeps are too unlikely to compute."""
    present = sizes != ABSENT
    series = Series.from_rows(
        generations_ago=np.concatenate(model.times)[present],
        replicate=np.repeat(range(len(model.times)), list(map(len, model.times)))[present],
        n=sizes[present],
        derived=derived[present],
    )
    found = fit(
        series,
        Ne=model.history,
        h=model.h,
        start=model.start or "uniform",
        bounds={"s": (-model.s_max, model.s_max)},
        level=level,
        calibrate=False,
    )
    neutral = -np.inf if found.loglik_neutral is None else found.loglik_neutral
    return found.params["s"], found.loglik, neutral, *found.intervals["s"]


def _table(
    chunk: Series,
    estimates: NDArray[np.void],
    p: Floats,
    bins: Integers,
    s_max: float,
    Ne: float | SizeHistory,
) -> ScanTable:
    states = {
        "failed": np.isnan(estimates["loglik"]),
        "monomorphic": bins == MONOMORPHIC,
        "flat": np.isinf(estimates["s_low"]) & np.isinf(estimates["s_high"]),
        "unbounded": np.abs(estimates["s"]) == s_max,
    }
    columns = {
        "locus": chunk.loci,
        "s": estimates["s"],
        "loglik": estimates["loglik"] + chunk.loglik_offset,
        "loglik_neutral": estimates["loglik_neutral"] + chunk.loglik_offset,
        "p": p,
        "likelihood_ratio": likelihood_ratios(estimates),
        "s_low": np.where(states["monomorphic"], -np.inf, estimates["s_low"]),
        "s_high": np.where(states["monomorphic"], np.inf, estimates["s_high"]),
        "status": np.select(list(states.values()), list(states), "ok"),
        **chunk.labels,
    }
    if not isinstance(Ne, SizeHistory):
        columns["Ne"] = np.full(len(chunk), float(Ne))
    fields = [(name, values.dtype) for name, values in columns.items()]
    return np.rec.fromarrays(list(columns.values()), fields)


def _formatted(name: str, values: NDArray[Any]) -> Iterable[Any]:
    if values.dtype.kind in "UO":
        return map(as_text, map(str, values.tolist()))
    if values.dtype.kind != "f":
        return list(values.tolist())
    spec = "{:.4f}" if name.startswith(("loglik", "likelihood")) else "{:.6g}"
    return map(spec.format, values.tolist())
