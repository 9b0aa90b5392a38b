"""Branch-mode spectra from msprime, and a test of agreement scaled by their Monte Carlo error."""

from dataclasses import dataclass

import msprime
import numpy as np
import scipy.stats

from .coalescent import as_samples

BATCHES = 100
FALSE_ALARMS = 1e-4  # the chance that a right spectrum fails, were batch means normal


def simulate(demography, samples, *, trees, seed):
    """The mean spectrum in each of `BATCHES` batches. Samples are (deme, size, generations)."""
    sets = [msprime.SampleSet(size, deme, time, ploidy=1) for deme, size, time in samples]
    sizes = [sample.num_samples for sample in sets]
    nodes = np.split(np.arange(sum(sizes), dtype=np.int32), np.cumsum(sizes)[:-1])
    per_batch = trees // BATCHES
    replicates = msprime.sim_ancestry(
        sets,
        demography=demography,
        num_replicates=per_batch * BATCHES,
        random_seed=seed,
        record_provenance=False,
    )
    batches = np.zeros((BATCHES, *(size + 1 for size in sizes)))
    for index, tree in enumerate(replicates):
        batches[index // per_batch] += tree.allele_frequency_spectrum(
            nodes, mode="branch", polarised=True
        )
    return batches / per_batch


def simulate_graph(graph, samples, *, trees, seed):
    demography = msprime.Demography.from_demes(graph)
    return simulate(demography, as_samples(graph, samples), trees=trees, seed=seed)


@dataclass(frozen=True)
class Agreement:
    statistics: int
    worst: float  # in standard errors
    threshold: float
    total_error: float  # the relative standard error of the total branch length

    @property
    def holds(self):
        return self.worst < self.threshold


def compare(spectrum, batches):
    """Test the total, the entries, each sample's own spectrum, and the rare entries as one sum.

    A statistic counts only if hardly any batch lacks it; else its mean is far from normal.
    """
    spectra = np.concatenate([spectrum[None], batches])
    cells = spectra.reshape(len(spectra), -1)[:, 1:-1]
    axes = set(range(1, spectra.ndim))

    def is_common(columns):
        return (columns[1:] > 0).mean(axis=0) >= 0.98

    rare = cells[:, ~is_common(cells)].sum(axis=1)
    margins = [spectra.sum(axis=tuple(axes - {axis}))[:, 1:-1] for axis in axes]
    columns = np.column_stack([cells.sum(axis=1), cells, rare, *margins])
    columns = columns[:, is_common(columns)]
    means, errors = columns[1:].mean(axis=0), scipy.stats.sem(columns[1:])
    return Agreement(
        statistics=len(means),
        worst=float(np.max(np.abs(columns[0] - means) / errors)),
        threshold=float(scipy.stats.t.isf(FALSE_ALARMS / 2 / len(means), len(batches) - 1)),
        total_error=float(errors[0] / means[0]),
    )
