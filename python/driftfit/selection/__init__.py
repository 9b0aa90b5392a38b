"""Selection, dominance, allele age and Ne from allele counts sampled through time.

Fitnesses are 1, 1 + h s and 1 + s. Ne counts diploids, and sample sizes count chromosomes.
"""

from driftfit.selection.data.reading import read_series
from driftfit.selection.data.series import Series
from driftfit.selection.genome.scanning import estimate_ne, scan, scan_chunks, write_scan
from driftfit.selection.locus.fitting import fit
from driftfit.selection.locus.result import SelectionFit
from driftfit.selection.model.likelihood import Likelihood, Trajectory, loglik
from driftfit.selection.model.process import generator, grid
from driftfit.selection.model.simulation import simulate
from driftfit.selection.model.sizes import SizeHistory, deme_history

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
