"""Whether a file's first allele is a reference, or only the commoner of the two."""

import numpy as np

from driftfit.data.genotypes.sites import Fate, Layout, Source
from driftfit.errors import InputError

_SNPS_SEARCHED = 200_000
# Under neutrality, as many ALT alleles lie above a half as between a quarter and a half.
_COMMON_SNPS_NEEDED = 30
_MOST_ABOVE_PER_COMMON = 0.02  # not 0, as PLINK orders alleles by the founders alone
_DISTINCT_COUNTS_NEEDED = 3


def refuse_major_as_reference(source: Source) -> None:
    """PLINK 1 and callers with no genome put first the major allele of the whole file."""
    everyone = np.zeros(len(source.samples), dtype=np.int64)
    snps = common = above = 0
    distinct: set[int] = set()
    for sites in source.read(Layout(everyone, everyone.astype(bool), 1)):
        reference, other = sites.counts[:, 0, 0], sites.counts[:, 0, 1]
        snp = (sites.fates == Fate.KEPT) & (other > 0)
        snps += int(snp.sum())
        above += int(np.sum(snp & (other > reference)))
        common += int(np.sum(snp & (other < reference) & (3 * other >= reference)))
        distinct.update(np.unique(other[snp]).tolist())
        if snps >= _SNPS_SEARCHED or above >= _COMMON_SNPS_NEEDED:
            break
    telling = common >= _COMMON_SNPS_NEEDED and len(distinct) >= _DISTINCT_COUNTS_NEEDED
    if telling and above <= _MOST_ABOVE_PER_COMMON * common:
        raise InputError(
            f"{source.path}: its reference is the major allele at {snps - above:,} of {snps:,} "
            "SNPs, as when PLINK or a caller orders alleles by frequency, so it cannot polarise "
            "them: use --fold, --ancestral-fasta or --outgroup in place of --polarize ref"
        )
