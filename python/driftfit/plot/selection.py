"""Figures of selection through time. Each function returns a matplotlib `Figure`."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from driftfit.arrays import Floats
from driftfit.errors import InputError
from driftfit.plot.figures import new_figure
from driftfit.selection.locus.result import SelectionFit
from driftfit.selection.significance.calibration import chi_squared_quantile

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELS = {"age": "age (generations ago)"}
_MOST_DOTS = 20  # more samples than this are pooled for display
_MOST_LABELS = 30


def trajectory(fit: SelectionFit) -> "Figure":
    """Each replicate's posterior frequency, with its band, over the samples."""
    figure = new_figure(6.5, 4)
    _draw_trajectory(figure.subplots(), fit)
    return figure


def surface(fit: SelectionFit, names: Sequence[str] | None = None) -> "Figure":
    """The log-likelihood in one or two fitted parameters, with the others at their estimates."""
    figure = new_figure(5.5, 4)
    _draw_surface(figure.subplots(), fit, names or _default_names(fit))
    return figure


def summary(fit: SelectionFit) -> "Figure":
    """The trajectory beside the surface."""
    if not fit.axes:
        return trajectory(fit)
    figure = new_figure(11, 4)
    left, right = figure.subplots(1, 2)
    _draw_trajectory(left, fit)
    _draw_surface(right, fit, _default_names(fit))
    return figure


def manhattan(table: NDArray[Any]) -> "Figure":
    """The p-values of a scan along the genome, or in the table's order if it has no positions."""
    figure = new_figure(10, 3.6)
    axes = figure.subplots()
    height = -np.log10(table["p"].clip(1e-300))
    dots: dict[str, Any] = {"marker": ".", "markersize": 4, "linestyle": "", "rasterized": True}
    if "position" in (table.dtype.names or ()):
        names, index = np.unique(table["chromosome"], return_inverse=True)
        order = sorted(range(len(names)), key=lambda i: _natural_key(names[i]))
        positions = table["position"]
        first, last = np.full(len(names), positions.max()), np.zeros(len(names), dtype=np.int64)
        np.minimum.at(first, index, positions)
        np.maximum.at(last, index, positions)
        lengths = (last - first + 1)[order]
        rank = np.argsort(order)[index]
        starts = np.cumsum([0, *(lengths[:-1] + lengths.sum() / 100 / len(names) ** 0.5)])
        along = positions + (starts[rank] - first[index] if len(names) > 1 else 0)
        for parity, colour in enumerate(("#2166ac", "#92b8dc")):
            axes.plot(along[rank % 2 == parity], height[rank % 2 == parity], color=colour, **dots)
        if len(names) > 1:
            shown = np.sort(np.argsort(lengths)[-_MOST_LABELS:])
            axes.set_xticks((starts + lengths / 2)[shown], names[order][shown], parse_math=False)
        axes.set_xlabel(
            "chromosome" if len(names) > 1 else f"position on {names[0]}", parse_math=False
        )
    else:
        axes.plot(1 + np.arange(len(table)), height, color="#2166ac", **dots)
        axes.set_xlabel("locus")
    threshold = -np.log10(0.05 / len(table))
    axes.axhline(threshold, color="#d6604d", linewidth=1, label="0.05 / number of loci")
    axes.set(ylabel=r"$-\log_{10} p$", ylim=(0, None), xmargin=0.01)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    return figure


def _natural_key(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _default_names(fit: SelectionFit) -> list[str]:
    return sorted((axis.name for axis in fit.axes), key=lambda name: "saNh".index(name[0]))[:2]


def _draw_trajectory(axes: "Axes", fit: SelectionFit) -> None:
    design = fit.likelihood.series.design
    lines = []
    for number, (name, rows) in enumerate(fit.likelihood.samples.items()):
        colour, path = f"C{number}", fit.trajectory(replicate=name, level=fit.level)
        times = design.from_generations_ago(path.generations_ago)
        axes.fill_between(times, path.low, path.high, color=colour, alpha=0.18, linewidth=0)
        lines += axes.plot(times, path.mean, color=colour)
        ago, n, derived = _dots(np.array(rows))
        areas = 10 + 50 * n / n.max(initial=1)
        times = design.from_generations_ago(ago)
        axes.scatter(times, derived / n, areas, color=colour, edgecolors="white", zorder=3)
    if 1 < len(lines) <= 12:
        for text in axes.legend(lines, fit.likelihood.samples, frameon=False).get_texts():
            text.set_parse_math(False)
    axes.set(xlabel=design.time_key.replace("_", " "), ylabel="frequency", ylim=(-0.03, 1.03))
    axes.set_title(f"Posterior mean and {100 * fit.level:g}% band; dots are samples", fontsize=10)
    axes.xaxis.set_inverted(not design.runs_forward)


def _dots(rows: Floats) -> Floats:
    """The time, n and derived of at most _MOST_DOTS groups of consecutive samples."""
    rows = rows[rows[:, 1] > 0]
    groups = np.array_split(rows, min(len(rows), _MOST_DOTS)) if len(rows) else []
    dots = [(np.average(g[:, 0], weights=g[:, 1]), *g[:, 1:].sum(axis=0)) for g in groups]
    return np.array(dots).reshape(-1, 3).T


def _draw_surface(axes: "Axes", fit: SelectionFit, names: Sequence[str]) -> None:
    if len(names) not in (1, 2):
        raise InputError("a surface needs one or two fitted parameters")
    *grids, logliks = fit.surface(*names, points=41 if len(names) == 1 else 21)
    best = [fit.values[name] for name in names]
    if len(names) == 1:
        axes.plot(grids[0], logliks)
        axes.plot(best[0], fit.loglik, "o", color="C3")
        axes.set_ylabel("log-likelihood")
        if fit.intervals:
            low, high = np.clip(fit.intervals[names[0]], grids[0][0], grids[0][-1])
            axes.axvspan(low, high, alpha=0.12, linewidth=0)
            axes.set_title(f"Shaded: the {100 * fit.level:g}% interval", fontsize=10)
    else:
        fall = np.minimum(logliks.T - fit.loglik, 0)
        levels = np.linspace(-6, 0, 13)
        filled = axes.contourf(*grids, fall.clip(-99), levels, cmap="viridis", extend="min")
        drop = chi_squared_quantile(fit.level) / 2
        axes.contour(*grids, fall.clip(-99), [-drop], colors="white", linestyles="solid")
        axes.plot(*best, "o", color="C3", clip_on=False)
        axes.figure.colorbar(filled, ax=axes, label="log-likelihood, less its maximum")
        axes.set_ylabel(_LABELS.get(names[1], names[1]))
        axes.set_yscale("log" if names[1] == "Ne" else "linear")
        held = [axis.name for axis in fit.axes if axis.name not in names]
        note = f"; {', '.join(held)} at the estimate" if held else ""
        axes.set_title(f"White: {drop:.2f} below the maximum{note}", fontsize=10)
    axes.set_xlabel(_LABELS.get(names[0], names[0]))
    if names[0] == "Ne":
        axes.set_xscale("log")
    else:
        axes.locator_params("x", nbins=6)
