"""Infer demography and selection from allele counts."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from driftfit.data import Spectrum as Spectrum
    from driftfit.data import read_data as read_data
    from driftfit.data import read_sfs as read_sfs
    from driftfit.data import read_trees as read_trees
    from driftfit.data import read_vcf as read_vcf
    from driftfit.data import write_sfs as write_sfs
    from driftfit.inference.checks.comparison import compare as compare
    from driftfit.inference.checks.goodness import goodness_of_fit as goodness_of_fit
    from driftfit.inference.fitting import fit as fit
    from driftfit.inference.likelihood import Likelihood as Likelihood
    from driftfit.inference.results.fit_result import FitResult as FitResult
    from driftfit.inference.results.fit_result import load_fit as load_fit
    from driftfit.inference.uncertainty.intervals import with_intervals as with_intervals
    from driftfit.inference.uncertainty.profiles import surface as surface
    from driftfit.inference.uncertainty.resampling import bootstrap as bootstrap
    from driftfit.model.expected import Expectation as Expectation
    from driftfit.model.expected import expected_sfs as expected_sfs
    from driftfit.model.model import Model as Model
    from driftfit.model.ready_made import ready_made as ready_made
    from driftfit.model.simulation import Simulation as Simulation
    from driftfit.model.simulation import simulate as simulate
    from driftfit.plot.report import write_report as write_report

# Names load on first use, so that importing driftfit costs nothing.
_HOMES = {
    "Expectation": "model.expected",
    "FitResult": "inference.results.fit_result",
    "Likelihood": "inference.likelihood",
    "Model": "model.model",
    "Simulation": "model.simulation",
    "Spectrum": "data",
    "bootstrap": "inference.uncertainty.resampling",
    "compare": "inference.checks.comparison",
    "expected_sfs": "model.expected",
    "fit": "inference.fitting",
    "goodness_of_fit": "inference.checks.goodness",
    "load_fit": "inference.results.fit_result",
    "read_data": "data",
    "read_sfs": "data",
    "read_trees": "data",
    "read_vcf": "data",
    "ready_made": "model.ready_made",
    "simulate": "model.simulation",
    "surface": "inference.uncertainty.profiles",
    "with_intervals": "inference.uncertainty.intervals",
    "write_report": "plot.report",
    "write_sfs": "data",
}
_SUBMODULES = ("data", "errors", "examples", "jax", "jobs", "plot", "selection", "spectral")

__all__ = list(_HOMES)

if not TYPE_CHECKING:  # or a type checker would accept every misspelt name

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
