"""A fit as one self-contained HTML page."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from driftfit.files import PathLike, atomic_output
from driftfit.inference.checks.goodness import goodness_of_fit
from driftfit.inference.results.fit_result import FitResult
from driftfit.inference.results.summary import data_lines, estimate_rows, heading, verdict
from driftfit.model.document import as_yaml
from driftfit.plot import demography

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 160
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
img { max-width: 100%; height: auto; display: block }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #eee;
         white-space: nowrap }
td:last-child { white-space: normal }
pre { background: #f6f6f6; padding: .8rem; white-space: pre-wrap; font-size: 14px }
.wide { overflow-x: auto }
.verdict { border-left: 4px solid #2166ac; background: #f2f6fb; padding: .1rem 1rem }
.verdict.failed { border-color: #b2182b; background: #fcf0ee }
"""


def write_report(fit: FitResult, path: PathLike) -> None:
    """The model, estimates, convergence and residuals of a fit, and what made it."""
    graph, data = fit.graph, fit.likelihood.data
    style = "verdict" if fit.converged and not fit.adequacy.departures else "verdict failed"
    body = [
        "<h1>Demographic fit</h1>",
        _paragraphs([graph.description] if graph.description else []),
        _paragraphs([heading(fit), *data_lines(fit.likelihood)]),
        f'<div class="{style}">{_paragraphs(verdict(fit))}</div>',
        "<h2>Estimates</h2>",
        _table(estimate_rows(fit)),
        "<h2>Model</h2>",
        _image(demography.model(fit), "The fitted demes through time"),
        "<details><summary>As demes YAML</summary>",
        f"<pre>{escape(as_yaml(fit.model.as_document(fit.model_params)))}</pre></details>",
        "<h2>Convergence</h2>",
        _image(demography.starts(fit), "The final log-likelihood of each start"),
        "<h2>Residuals</h2>",
        *_residuals(fit),
        "<h2>Provenance</h2>",
        _provenance(fit),
    ]
    head = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>driftfit: {escape(', '.join(data.populations))}</title>",
        f"<style>{_STYLE}</style></head><body>",
    ]
    with atomic_output(path) as scratch:
        scratch.write_text("\n".join([*head, *body, "</body></html>\n"]), "utf-8")


_RESIDUALS = (
    "Residuals are Poisson deviance residuals. With unlinked sites and a right model they are "
    "near standard normal; linkage widens them, and projection narrows them."
)


def _residuals(fit: FitResult) -> list[str]:
    if fit.likelihood.data.overlapping:
        return [_paragraphs(["They were not checked: the data is several overlapping spectra."])]
    goodness = goodness_of_fit(fit)
    return [
        _paragraphs([_RESIDUALS]),
        _image(demography.residuals(goodness), "Observed against expected spectra"),
        "<h2>Statistics</h2>",
        _paragraphs([goodness.caption()]),
        _table(goodness.rows()),
    ]


def _provenance(fit: FitResult) -> str:
    like, facts = fit.likelihood, dict(fit.provenance)
    command = facts.pop("command", None)
    settings = {
        "seed": fit.seed,
        "mutation rate": like.mutation_rate,
        "sequence length": like.sequence_length,
        **{name: number(fit.x) or None for name, number in like.observation_quantities.items()},
        "tolerance": like.options.tolerance,
    }
    facts |= {name: f"{value:.12g}" for name, value in settings.items() if value is not None}
    table = _table([["item", "value"], *facts.items()])
    return table + (f"<pre>{escape(command)}</pre>" if command else "")


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    ]
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def _image(figure: "Figure", description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<img src="{source}" alt="{description}" width="{figure.get_figwidth() * 96:.0f}">'
