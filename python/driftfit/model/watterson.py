"""A first guess at a population's size, from its number of SNPs."""

import math


def watterson_size(sites: float, chromosomes: int, mutations_per_generation: float) -> float:
    """The constant size at which one deme would give so many SNPs."""
    return sites / (4 * mutations_per_generation * (math.log(chromosomes) + 0.577))
