"""A fit in words and tables."""

import math
from collections.abc import Collection

from driftfit.data import account, overlap
from driftfit.data.ledger import Finding
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import OVERLAPS
from driftfit.inference.maximum.held import SCALE, held_parameters
from driftfit.inference.results.estimates import AGREEMENT, Estimates
from driftfit.model.demography import Quantity
from driftfit.model.parameters import unit_of
from driftfit.wording import aligned, number

_FEW_REPLICATES = 20
_METHODS = {
    "fisher": "Fisher information, assuming unlinked sites (too narrow if they are linked)",
    "godambe": "Godambe information, {basis}",
    "profile": "profile likelihood, {adjustment}",
    "block bootstrap": "refits to resampled blocks",
    "given bootstraps": "refits to the {count} bootstrap spectra",
    "site bootstrap": "refits to resampled sites, assuming that they are unlinked",
    "parametric bootstrap": "refits to spectra drawn from the fit, assuming unlinked sites",
    "simulated genomes": "refits to genomes simulated from the fit",
}


def parameter_table(like: Likelihood, fixed: Collection[str]) -> str:
    """What a fit would start from, and what it would hold."""
    held = held_parameters(like, fixed)
    rows = [["parameter", "initial", "bounds", "unit", "held"]]
    for p in like.parameters:
        bounds = f"{number(p.lower)} to {number(p.upper)}"
        unit = unit_of(p.kind, like.model.time_units)
        rows.append([p.name, number(p.initial), bounds, unit, held.get(p.name, "")])
    return aligned(rows)


def estimate_rows(fit: Estimates) -> list[list[str]]:
    """A header, and a row for each parameter."""
    rows = [
        ["parameter", "estimate", "std. error", f"{fit.level * 100:g}% interval", "unit", "note"]
    ]
    on_bound, units, limits = fit.on_bound, fit.units, _open_limits(fit)
    for name, value in fit.params.items():
        error = None if name in limits else fit.standard_errors.get(name)
        note = f"held: {fit.held[name]}" if name in fit.held else on_bound.get(name, "")
        note = note or _direction(fit, name)
        rows.append(
            [
                name,
                limits.get(name, number(value)),
                "" if error is None else number(error, 3),
                " to ".join(number(end, 4) for end in fit.intervals.get(name, ())),
                units[name],
                note,
            ]
        )
    shown = [i for i in range(len(rows[0])) if i < 2 or any(row[i] for row in rows[1:])]
    return [[row[i] for i in shown] for row in rows]


def verdict(fit: Estimates) -> list[str]:
    """Sentences on how far to trust a fit."""
    total, agreeing = len(fit.starts), fit.agreeing_starts
    lines = ["Converged." if fit.converged else f"NOT CONVERGED: {fit.best.message}."]
    if total > 1:
        lines[0] += f" {agreeing} of {total} starts ended within {AGREEMENT:g} of the best."
    if fit.converged:
        lines += str(fit.adequacy).splitlines()
    if total > 1 and agreeing == 1:
        lines.append("No second start confirms this maximum; run more starts.")
    if fit.unfinished:
        lines.insert(0, f"UNFINISHED: {fit.unfinished}.")
    failed = [start for start in fit.starts if math.isinf(start.loglik)]
    if failed:
        lines.append(f"{len(failed)} of the starts failed; the first because {failed[0].message}.")
    if fit.best.doubt:
        lines.append(f"Inexact: {fit.best.doubt}.")
    if fit.normalised_loglik != fit.loglik:
        lines.append(
            "Saved by an earlier release: a new fit, and compare, give this log-likelihood as "
            f"{fit.normalised_loglik:.4f}."
        )
    if fit.on_bound:
        lines.append(f"On a bound: {', '.join(fit.on_bound)}.")
    if alone := [group[0] for group in fit.flat if len(group) == 1]:
        lines.append(
            f"Flat: near the estimate, the data says almost nothing about {', '.join(alone)}."
        )
    for group in (group for group in fit.flat if len(group) > 1):
        lines.append(f"Flat: {', '.join(group)} can change together at almost no cost.")
    for name in (name for name, reason in fit.held.items() if reason == SCALE):
        lines.append(
            f"With no mutation rate the data tells only ratios, so {name} is held at "
            f"{number(fit.params[name])}; sizes and times scale with it, and rates inversely."
        )
    if fit.likelihood.mutation_rate is None:
        if SCALE not in fit.held.values():
            lines.append(
                "With no mutation rate, the scale of all sizes, times and rates rests on those "
                "that are fixed, the ages of samples included."
            )
        lines.append(f"The best theta (4 N mu L, for the root's size) is {number(fit.theta)}.")
    return lines + _interval_notes(fit)


def heading(fit: Estimates) -> str:
    data = fit.likelihood.data
    sites = overlap.in_words(data) + number(overlap.fullest(data, fit.likelihood.observations)[0])
    samples = ", ".join(f"{p}:{n}" for p, n in zip(data.populations, data.sizes, strict=True))
    folding = "folded" if data.folded else "unfolded"
    return f"Log-likelihood {fit.loglik:.4f} on {sites} SNPs ({samples}; {folding})"


def data_lines(like: Likelihood) -> list[str]:
    """What the data has been through, and the sequence length if the fit used it."""
    data, given = like.data, like.observation_model.inbreeding
    axes = zip(like.inbreeding, data.genotyping.axes, strict=True)
    if given or any(f != Quantity() and axis.inbreeding is None for f, axis in axes):
        values = [
            f"{'fitted' if f.terms else format(f.constant, '.3g')} in {name}"
            for name, f in zip(data.populations, like.inbreeding, strict=True)
        ]
        source = "" if given else ", from the model's selfing"
        text = f"Inbreeding: F is {', '.join(values)}{source} (--inbreeding)."
        data = data.noting(Finding("inbreeding", text))
    return account.lines(data, like.mutation_rate and like.sequence_length)


def summary(fit: Estimates) -> str:
    table = [aligned(estimate_rows(fit))] if fit.params else []
    return "\n\n".join(
        ["\n".join([heading(fit), *data_lines(fit.likelihood)]), *table, "\n".join(verdict(fit))]
    )


def _open_limits(fit: Estimates) -> dict[str, str]:
    """All that is known of the sizes and times whose intervals reach 0 or infinity."""
    limits = {}
    for name in (p.name for p in fit.space.parameters if not p.reaches_zero):
        low, high = fit.intervals.get(name, (1, 1))
        if math.isinf(high):
            limits[name] = f"> {number(low, 4)}" if low else "unknown"
        elif not low:
            limits[name] = f"< {number(high, 4)}"
    return limits


def _direction(fit: Estimates, name: str) -> str:
    """What a one-way rate means, since tools differ on that."""
    rate = Quantity.parameter(fit.likelihood.names.index(name))
    flows = {(m.dest, m.source) for m in fit.model.demography.migrations if m.rate == rate}
    return "share of {} from {}".format(*flows.pop()) if len(flows) == 1 else ""


def _interval_notes(fit: Estimates) -> list[str]:
    if fit.curvature is None:
        return []
    source, count = fit.curvature.source, fit.curvature.replicates
    basis = "assuming unlinked sites" if source == "sites" else f"from {count} {source}"
    adjustment = basis if source == "sites" else "adjusted for linkage"
    if source != "sites" and "godambe" not in fit.interval_methods.values():
        adjustment += f" {basis}"
    notes = []
    for method in (method for method in _METHODS if method in fit.interval_methods.values()):
        names = [name for name, used in fit.interval_methods.items() if used == method]
        some = (
            f" of {', '.join(names)}" if method == "profile" and names != [*fit.intervals] else ""
        )
        about = _METHODS[method].format(basis=basis, count=count, adjustment=adjustment)
        notes.append(f"Intervals{some}: {about}.")
    if notes and fit.curvature.overlap:
        notes.append(OVERLAPS[fit.curvature.overlap])
    if limits := _open_limits(fit):
        notes.append(f"The data only bounds {', '.join(limits)}; the graph has values that fit.")
    if notes and source != "sites" and count < _FEW_REPLICATES:
        notes.append(f"With only {count} {source}, the errors are themselves rough.")
    return notes
