"""Fitting one locus: estimates, profile intervals and a test against neutrality."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftfit.errors import InputError
from driftfit.selection.calibration import NullDistribution, chi_squared_quantile
from driftfit.selection.history import SizeHistory
from driftfit.selection.likelihood import Likelihood, per_period, start_frequency
from driftfit.selection.result import SelectionFit
from driftfit.selection.scanner import ScanModel
from driftfit.selection.search import LEVEL, Point, Search
from driftfit.selection.series import Series
from driftfit.selection.space import make_axes, youngest_age

FIT = "fit"


def fit(
    series: Series,
    *,
    Ne: float | SizeHistory | str | None = FIT,
    s: float | str | Sequence[float | str] = FIT,
    h: float | str = 0.5,
    age: float | str | None = None,
    start: float | str = "uniform",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    level: float = 0.95,
    calibrate: bool = True,
    seed: int = 0,
    **options: Any,
) -> SelectionFit:
    """Maximise the likelihood over those of Ne, s, h and age that are given as "fit".

    When s alone is fitted, with no age, simulations calibrate its interval and p-value as in
    `scan`, unless `calibrate` is false. The other options are those of `Likelihood`.
    """
    sizes = Ne if isinstance(Ne, SizeHistory) else None
    like = Likelihood(series, sizes=sizes, **options)
    given: dict[str, Any] = dict(zip(like.s_names, per_period(s, len(like.s_names)), strict=True))
    given |= {"h": h} | ({} if age is None else {"age": age})
    given |= {} if sizes else {"Ne": FIT if Ne is None else Ne}
    free = _free_names(given)
    fixed = {name: value for name, value in given.items() if name not in free}
    fixed["start"] = start
    if like.oldest == like.youngest and age is None:
        raise InputError("there is only one sampling time, which says nothing about change")

    # Migrants matter only as far back as the allele may reach, which the fit has yet to tell.
    _check_period(like, youngest_age(like) if "age" in free else given.get("age", like.oldest))
    options["sizes"] = sizes and replace(sizes, inflows=())
    exact = Likelihood(series, **options)
    options["tolerance"] = 0.3
    rough = Likelihood(series, **options)
    search = Search(exact, rough, make_axes(like, free, bounds or {}), fixed)
    maxima = search.maxima()

    tested = [name for name in like.s_names if name in free]
    neutral = None
    if tested:
        axes = [axis for axis in search.axes if axis.name not in (*tested, "h")]
        held = fixed | dict.fromkeys(tested, 0.0)
        neutral = Search(exact, rough, axes, held).maxima()[0].loglik

    null = None
    drop = chi_squared_quantile(level) / 2
    if calibrate and free == ["s"] and age is None and not bounds:
        model = ScanModel.for_loci(series, sizes or fixed["Ne"], fixed["h"], start_frequency(start))
        null = _null_distribution(model, tuple(series.n[0].tolist()), seed)
        drop = float(null.drops(null.bins(series.n, series.derived), level)[0])
    best, intervals, status = _profiles(search, maxima, drop)
    values = search.values(best.u)
    if "age" in free:
        oldest = intervals["age"][1]
        _check_period(like, oldest if oldest < math.inf else values["age"])

    p = None
    if neutral is not None:
        ratio = max(2 * (best.loglik - neutral), 0)
        if null is not None:
            p = float(null.p_values(null.bins(series.n, series.derived), np.array([ratio]))[0])
        else:
            from scipy.special import chdtrc

            p = float(chdtrc(len(tested) + ("h" in free), ratio))
    params = {name: float(values[name]) for name in given}
    if "Ne" in params:
        params |= {f"gamma{name[1:]}": 2 * params["Ne"] * params[name] for name in like.s_names}
    summary = (best.loglik, params, intervals, status, level, neutral, p, null is not None)
    return SelectionFit(*summary, like, values, search.axes)


def _free_names(given: Mapping[str, Any]) -> list[str]:
    words = {name: value for name, value in given.items() if isinstance(value, str)}
    for name, word in words.items():
        if word != FIT:
            raise InputError(f"{name} is {word!r}, but must be a number or {FIT!r}")
    return list(words)


def _check_period(like: Likelihood, oldest: float) -> None:
    if like.sizes is not None:
        like.sizes.check(oldest, like.youngest)


@functools.lru_cache(maxsize=2)
def _null_distribution(model: ScanModel, sizes: tuple[int, ...], seed: int) -> NullDistribution:
    return NullDistribution(model, np.array([sizes], dtype=np.int32), seed=seed)


def _profiles(
    search: Search, maxima: list[Point], drop: float
) -> tuple[Point, dict[str, tuple[float, float]], dict[str, str]]:
    """The best point, and each parameter's interval and status."""
    best = maxima[0]
    floor = best.loglik - drop
    inside = [point for point in maxima if point.loglik > floor]
    intervals, status = {}, {}
    for index, axis in enumerate(search.axes):
        ends, unbounded = [], False
        for side, limit in zip((-1, 1), axis.limits, strict=True):
            outermost = max(inside, key=lambda point: side * point.u[index])
            end, top = search.profile_end(outermost, index, side, floor)
            if top.loglik > best.loglik + LEVEL:  # the profile has found a higher peak
                return _profiles(search, [search.climb(top.u), *maxima], drop)
            inside += [top, end] if end.loglik > floor + LEVEL else [top]
            at_oldest_copy = axis.name == "age" and side < 0  # a fact, and no limit of the search
            if end.u[index] == limit and not at_oldest_copy:
                ends.append(0.0 if axis.name == "Ne" and side < 0 else side * math.inf)
                unbounded |= end.loglik > best.loglik - LEVEL
            else:
                ends.append(axis.value(end.u[index]))
        intervals[axis.name] = (ends[0], ends[1])
        flat = ends[1] == math.inf and ends[0] == (0 if axis.name == "Ne" else -math.inf)
        status[axis.name] = "flat" if flat else "unbounded" if unbounded else "ok"
    return best, intervals, status
