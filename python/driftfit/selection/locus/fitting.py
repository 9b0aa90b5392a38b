"""Fitting one locus: estimates, profile intervals and a test against neutrality."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from driftfit.arrays import Floats
from driftfit.errors import InputError, LimitError
from driftfit.optimize.profile import Point
from driftfit.selection.data.series import Series
from driftfit.selection.locus.result import SelectionFit
from driftfit.selection.locus.search import Search
from driftfit.selection.locus.space import make_axes, youngest_age
from driftfit.selection.model.likelihood import Likelihood, per_period, start_frequency
from driftfit.selection.model.scanner import ScanModel
from driftfit.selection.model.sizes import SizeHistory
from driftfit.selection.significance import nulls
from driftfit.selection.significance.calibration import check_level

FIT = "fit"
_LEVEL = 5e-3  # log-likelihoods this close count as equal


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
    intervals: bool = True,
    calibrate: bool = True,
    seed: int = 0,
    **options: Any,
) -> SelectionFit:
    """Maximise the likelihood over those of Ne, s, h and age that are given as "fit".

    With no age, the intervals and the p-value are calibrated: by simulations as in `scan` if s
    alone is fitted, and as an F test if Ne is too. Otherwise, or without `calibrate`, they are
    chi-squared. Without `intervals` a fit is several times faster. The other options are those of
    `Likelihood`.
    """
    check_level(level)
    sizes = Ne if isinstance(Ne, SizeHistory) else None
    like = Likelihood(series, sizes=sizes, **options)
    given: dict[str, Any] = dict(zip(like.s_names, per_period(s, len(like.s_names)), strict=True))
    given |= {"h": h} | ({} if age is None else {"age": age})
    given |= {} if sizes else {"Ne": FIT if Ne is None else Ne}
    free = _free_names(given)
    fixed = {name: value for name, value in given.items() if name not in free}
    fixed["start"] = start
    _check_design(like, has_age=age is not None)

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
        with suppress(LimitError):
            neutral = Search(exact, rough, axes, held).maxima()[0].loglik

    changes = sum(max(sum(n > 0 for _, n, _ in rows) - 1, 0) for rows in like.samples.values())
    changes += 0 if start == "uniform" else len(like.samples)
    null: nulls.NullDistribution = nulls.ChiSquared(level)
    obstacle = None if age is not None else _obstacle(series, free, start, changes)
    if calibrate and age is None and obstacle is None:
        if free == ["s"]:
            size, first = sizes or fixed["Ne"], start_frequency(start)
            model = ScanModel.for_loci(series, size, fixed["h"], first)
            null = nulls.Simulated(series, model, level, seed)
        elif "Ne" in free and tested:
            null = nulls.UnknownDrift(level, changes, changes - len(free) + 1)

    best, ranges, status = maxima[0], {}, {}
    if intervals and obstacle:
        ranges, status = {name: _open_range(name) for name in free}, dict.fromkeys(free, "flat")
    elif intervals:
        best, ranges, status = _profiles(search, maxima, null)
    values = search.values(best.u)
    if "age" in free:
        oldest = ranges["age"][1] if intervals else math.inf
        _check_period(like, oldest if oldest < math.inf else values["age"])

    p = None
    if neutral is not None:
        ratio = 0 if obstacle else max(2 * (best.loglik - neutral), 0)
        p = null.p(ratio, len(tested) + ("h" in free))
    params = {name: float(values[name]) for name in given}
    if "Ne" in params:
        params |= {f"gamma{name[1:]}": 2 * params["Ne"] * params[name] for name in like.s_names}
    summary = (best.loglik, params, ranges, status, level, neutral, p, null.basis)
    notes = [obstacle] if obstacle else _advice(like, values, free)
    if tested and neutral is None:
        notes.append("With s = 0 the data are too unlikely to compute.")
    if search.skipped:
        notes.append(
            "The search was cut short among very old alleles under strong selection, so the "
            "estimates are rough and the intervals may be too wide. Fix or bound age or s."
        )
    return SelectionFit(*summary, notes, like, values, search.axes)


def _obstacle(series: Series, free: list[str], start: float | str, changes: int) -> str | None:
    """Why nothing can be learnt about an allele with no age, though the likelihood may not be
    level: a uniform start makes it lean towards whatever s removes a missing allele."""
    if start == "uniform" and series.derived.sum() in (0, series.n.clip(0).sum()):
        return "Every sample holds the same allele, so the data say nothing about selection."
    if "Ne" in free and len(free) > max(changes, 1):
        return "There are too few sampling times to tell selection from drift; give --ne."
    return None


def _advice(like: Likelihood, values: Mapping[str, Any], free: list[str]) -> list[str]:
    notes = []
    if "Ne" in free and len(free) > 1:
        notes.append("Ne rests on this locus alone. If you know it, give --ne.")
    if "age" not in values and values["start"] == "uniform" and len(like.samples) == 1:
        counts = [derived for rows in like.samples.values() for _, n, derived in rows if n]
        if not counts[0]:
            notes.append("The oldest sample lacks the allele. If it may be younger, add --age fit.")
    return notes


def _free_names(given: Mapping[str, Any]) -> list[str]:
    words = {name: value for name, value in given.items() if isinstance(value, str)}
    for name, word in words.items():
        if word != FIT:
            raise InputError(f"{name} is {word!r}, but must be a number or {FIT!r}")
    return list(words)


def _check_design(like: Likelihood, *, has_age: bool) -> None:
    if like.series.n.max() <= 0:
        raise InputError("every sample is empty")
    if like.oldest == like.youngest and not has_age:
        raise InputError("there is only one sampling time, which says nothing about change")
    for time in like.s_changes:
        if not like.youngest < time < (math.inf if has_age else like.oldest):
            design = like.series.design
            shown, first, last = design.from_generations_ago([time, like.oldest, like.youngest])
            raise InputError(
                f"s cannot change at {shown:g}: {design.time_key} runs from {first:g} to {last:g}"
            )


def _open_range(name: str) -> tuple[float, float]:
    return 0.0 if name == "Ne" else -math.inf, math.inf


def _check_period(like: Likelihood, oldest: float) -> None:
    if like.sizes is not None:
        like.sizes.check(oldest, like.youngest)


def _profiles(
    search: Search, maxima: list[Point], null: nulls.NullDistribution
) -> tuple[Point, dict[str, tuple[float, float]], dict[str, str]]:
    """The best point, and each parameter's interval and status."""
    best = maxima[0]

    def drop(u: Floats) -> float:
        return null.drop(search.values(u).get("s", 0))

    inside = [point for point in maxima if point.loglik > best.loglik - drop(point.u)]
    intervals, status = {}, {}
    for index, axis in enumerate(search.axes):
        profile, ends, unbounded = search.profile(index, best.loglik, drop), [], False
        for side, limit in zip((-1, 1), axis.limits, strict=True):
            start = max(inside, key=lambda point: side * point.u[index])
            position, outermost, top = search.profile_end(profile, start, side)
            if top.loglik > best.loglik + _LEVEL:  # the profile has found a higher peak
                peak = max(search.climb(top.u), top, key=lambda point: point.loglik)
                return _profiles(search, [peak, *maxima], null)
            at_limit = abs(outermost.u[index] - limit) < 1e-6
            inside += [top, outermost] if at_limit else [top]
            at_oldest_copy = axis.name == "age" and side < 0  # a fact, and no limit of the search
            if math.isinf(position) and not at_oldest_copy:
                ends.append(_open_range(axis.name)[side > 0])
                unbounded |= at_limit and outermost.loglik > best.loglik - _LEVEL
            else:
                ends.append(axis.value(position))
        intervals[axis.name] = (ends[0], ends[1])
        flat = intervals[axis.name] == _open_range(axis.name)
        status[axis.name] = "flat" if flat else "unbounded" if unbounded else "ok"
    return best, intervals, status
