"""How much a sum over the SNPs would vary between repeats of the genome."""

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.spectrum import Spectrum
from driftfit.inference.maximum.curvature import Replicates


def variance(replicates: Replicates, sums: Floats, totals: Floats, shares: Floats) -> Floats:
    """Of `totals`, from the `sums`, replicates x totals. Blocks have these `shares`."""
    if replicates.source == "bootstraps":
        return np.asarray(np.mean((sums - totals) ** 2, axis=0))
    centred = sums - np.outer(shares, totals)
    return np.asarray((centred**2).sum(axis=0) / (1 - shares @ shares))


def snp_inflation(replicates: Replicates, data: Spectrum) -> float:
    """The variance of the number of SNPs, over that of a Poisson count."""
    if replicates.source == "sites":
        return 1.0
    snps, total = replicates.counts.sum(axis=1), replicates.observations.counts.sum(keepdims=True)
    shares = data.block_shares if replicates.source == "blocks" else np.zeros(0)
    return float(variance(replicates, snps[:, None], total, shares)[0] / total[0])
