"""Figures of a demographic fit."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from driftfit.extras import require
from driftfit.inference.checks.goodness import SHOWN, GoodnessOfFit, goodness_of_fit
from driftfit.inference.checks.marginals import Marginal
from driftfit.inference.results.estimates import AGREEMENT
from driftfit.inference.results.fit_result import FitResult
from driftfit.inference.uncertainty.profiles import Surface
from driftfit.model.document import GraphLike
from driftfit.model.model import Model
from driftfit.plot.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY = "#2166ac", "#d6604d", "#777777"
_PLAIN: dict[str, Any] = {"parse_math": False}  # names are the user's text
_COLUMNS = 3
_SIZES = ("start_size", "end_size")
_WIDEST = 20  # times the median size, so that one runaway size does not flatten the rest


def model(source: FitResult | Model | GraphLike, *, log_time: bool | None = None) -> "Figure":
    """The demes as tubes through time, as wide as their sizes. Arrows carry migrants."""
    demesdraw = require("demesdraw", "plot")
    if isinstance(source, FitResult):
        graph = source.graph
    else:
        graph = (source if isinstance(source, Model) else Model(source)).graph()
    drawn = graph.asdict()
    drawn["migrations"] = [entry for entry in drawn["migrations"] if entry["rate"] > 0]
    epochs = [epoch for deme in drawn["demes"] for epoch in deme["epochs"]]
    sizes = [epoch[key] for epoch in epochs for key in _SIZES]
    widest = _WIDEST * float(np.median(sizes))
    for epoch in epochs:
        epoch.update({key: min(epoch[key], widest) for key in _SIZES})
    times = [epoch["end_time"] for epoch in epochs] + [deme.start_time for deme in graph.demes]
    times = [t for t in times + [pulse.time for pulse in graph.pulses] if 0 < t < math.inf] or [1]
    if log_time is None:
        log_time = max(times) > 10 * min(times) > 100
    figure = new_figure(min(5 + 0.5 * len(graph.demes), 12), 4.5)
    axes = figure.subplots()
    demesdraw.tubes(
        type(graph).fromdict(drawn),
        ax=axes,
        log_time=log_time,
        max_time=max(times) * (2 if log_time else 1.25),
        seed=1,
    )
    if log_time:
        axes.set_ylim(bottom=min(times) / 4)
    if max(sizes) > widest:
        axes.set_title(f"Sizes over {widest:,.0f} are drawn at that width.", fontsize="small")
    axes.set_ylabel(f"{graph.time_units} ago", **_PLAIN)
    return figure


def starts(fit: FitResult) -> "Figure":
    """How far below the best log-likelihood each start ended."""
    figure = new_figure(6, 3)
    axes = figure.subplots()
    ranked = sorted((s for s in fit.starts if math.isfinite(s.loglik)), key=lambda s: -s.loglik)
    gaps = np.array([ranked[0].loglik - start.loglik for start in ranked])
    converged = np.array([start.converged for start in ranked])
    axes.axhspan(0, AGREEMENT, color=_BLUE, alpha=0.12, linewidth=0, label="agrees with the best")
    for chosen, style, color, label in (
        (converged, "o", _BLUE, "converged"),
        (~converged, "x", _ORANGE, "not converged"),
    ):
        if chosen.any():
            ranks = np.flatnonzero(chosen) + 1
            axes.plot(ranks, gaps[chosen], style, color=color, label=label, clip_on=False)
    axes.set_yscale("symlog", linthresh=AGREEMENT, linscale=0.5)
    axes.set(ylim=(0, max(10, 3 * gaps.max())), xlim=(0.5, len(ranked) + 0.5))
    axes.set(xlabel="start, best first", ylabel="log-likelihood below the best")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend(frameon=False, loc="upper left")
    return figure


def residuals(fit: FitResult | GoodnessOfFit) -> "Figure":
    """Each sample's spectrum against the model's, then the residuals of each pair."""
    goodness = goodness_of_fit(fit) if isinstance(fit, FitResult) else fit
    singles = [marginal for marginal in goodness.marginals if len(marginal.populations) == 1]
    pairs = [marginal for marginal in goodness.marginals if len(marginal.populations) == 2]
    columns = min(_COLUMNS, len(goodness.marginals))
    panels = [*singles, *pairs]
    rows = math.ceil(len(panels) / columns)
    figure = new_figure(max(3.7 * columns, 5), 3.3 * rows)
    grid = figure.add_gridspec(rows, columns)
    largest = max((np.nanmax(np.abs(pair.residuals)) for pair in pairs), default=0)
    for position, marginal in enumerate(panels):
        if position < len(singles):
            cell: Any = grid[position].subgridspec(2, 1, height_ratios=[2, 1], hspace=0)
            _spectrum(marginal, *cell.subplots(sharex=True), legend=position == 0)
        else:
            _pair(marginal, figure.add_subplot(grid[position]), min(max(largest, 3), 10))
    return figure


def statistics(fit: FitResult | GoodnessOfFit, *, most: int = SHOWN) -> "Figure":
    """The Z scores of the statistics that the model fits worst."""
    goodness = goodness_of_fit(fit) if isinstance(fit, FitResult) else fit
    shown = goodness.worst(most)[::-1]
    figure = new_figure(6, 1 + 0.24 * len(shown))
    axes = figure.subplots()
    scores = np.array([statistic.z for statistic in shown])
    axes.axvspan(-3, 3, color=_GREY, alpha=0.12, linewidth=0)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.scatter(scores, range(len(shown)), color=np.where(np.abs(scores) > 3, _ORANGE, _BLUE))
    axes.set_yticks(range(len(shown)), [statistic.label for statistic in shown], **_PLAIN)
    axes.set(xlabel="Z: observed less expected, in standard errors", ylim=(-0.7, len(shown) - 0.3))
    return figure


def surface(fit: FitResult, values: Surface) -> "Figure":
    """What `driftfit.surface` computed, as the fall in log-likelihood from the fit's."""
    figure = new_figure(5.5, 4)
    axes = figure.subplots()
    fall = np.maximum(fit.loglik - values.loglik, 0)
    label = ("profile " if values.profiled else "") + "log-likelihood below the best"
    best = [fit.params[name] for name in values.names]
    labels = [f"{name} ({fit.units[name]})" for name in values.names]
    if len(values.names) == 1:
        axes.plot(values.grids[0], fall, color=_BLUE, marker=".")
        axes.axvline(best[0], color=_GREY, linestyle="--", linewidth=0.8)
        axes.set_ylabel(label)
    else:
        steps = (step * 10**power for power in range(12) for step in (1, 3))
        levels = [0, *(step for step in steps if step < 3.4 * np.nanmax(fall, initial=1))]
        blues = require("matplotlib", "plot").colormaps["Blues_r"]
        colors = blues(np.linspace(0.1, 1, len(levels)))
        filled = axes.contourf(*values.grids, fall.T, levels, colors=colors)
        figure.colorbar(filled, label=label, format="%g")
        axes.plot(*best, "+", color=_ORANGE, markersize=12, markeredgewidth=2)
        axes.set_ylabel(labels[1], **_PLAIN)
    axes.set_xlabel(labels[0], **_PLAIN)
    axes.ticklabel_format(scilimits=(-3, 6), useOffset=False)
    axes.locator_params(nbins=6)
    return figure


def _spectrum(marginal: Marginal, top: Any, bottom: Any, *, legend: bool) -> None:
    counts = np.arange(len(marginal.observed))
    size = 4 if len(counts) < 60 else 2
    top.plot(counts, marginal.observed, "o", color=_BLUE, markersize=size, label="observed")
    top.plot(
        counts,
        marginal.expected,
        "_" if len(counts) < 5 else "-",
        color=_ORANGE,
        markersize=16,
        label="expected",
    )
    span = np.nanmax(marginal.expected) / max(np.nanmin(marginal.expected), 1e-300)
    if span > 10:
        top.set_yscale("log", nonpositive="mask")
        top.tick_params("y", which="minor", labelleft=False)
        top.yaxis.get_major_locator().set_params(subs=(1, 3) if span < 300 else (1,))
        top.yaxis.set_major_formatter("{x:g}")
    else:
        top.set_ylim(0, 1.3 * np.nanmax([marginal.observed, marginal.expected], initial=1))
    top.set_ylabel("SNPs")
    top.set_title(marginal.populations[0], **_PLAIN)
    if legend:
        top.legend(frameon=False)
    bottom.bar(counts, marginal.residuals, color=_GREY, width=0.8)
    bottom.axhline(0, color="black", linewidth=0.6)
    reach = 1.1 * np.nanmax(np.abs(marginal.residuals), initial=3)
    last = counts[-1] // 2 + 1 if marginal.folded else counts[-1]
    bottom.set(xlabel=_allele(marginal), ylabel="residual", ylim=(-reach, reach), xlim=(0, last))
    bottom.xaxis.get_major_locator().set_params(integer=True)


def _pair(marginal: Marginal, axes: Any, reach: float) -> None:
    image = axes.imshow(
        marginal.residuals,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap="RdBu_r",
        vmin=-reach,
        vmax=reach,
    )
    axes.set_facecolor("#cccccc")
    for axis, name in zip((axes.yaxis, axes.xaxis), marginal.populations, strict=True):
        axis.set_label_text(f"{_allele(marginal)} in {name}", **_PLAIN)
        axis.get_major_locator().set_params(integer=True, nbins=6)
    axes.figure.colorbar(image, ax=axes, label="residual (red: more than expected)", pad=0.02)


def _allele(marginal: Marginal) -> str:
    return "minor alleles" if marginal.folded else "derived alleles"
