"""Selection, dominance, allele age and Ne from allele counts sampled through time.

Fitnesses are 1, 1 + h s and 1 + s. Ne counts diploids, and sample sizes count chromosomes.
"""

from driftfit.selection.fitting import fit
from driftfit.selection.history import SizeHistory, deme_history
from driftfit.selection.likelihood import Likelihood, Trajectory, loglik
from driftfit.selection.process import generator, grid
from driftfit.selection.reading import read_series
from driftfit.selection.result import SelectionFit
from driftfit.selection.scanning import estimate_ne, scan, scan_chunks, write_scan
from driftfit.selection.series import Series
from driftfit.selection.simulation import simulate

__all__ = [
    "Likelihood",
    "SelectionFit",
    "Series",
    "SizeHistory",
    "Trajectory",
    "deme_history",
    "estimate_ne",
    "fit",
    "generator",
    "grid",
    "loglik",
    "read_series",
    "scan",
    "scan_chunks",
    "simulate",
    "write_scan",
]
