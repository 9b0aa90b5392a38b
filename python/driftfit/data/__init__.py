"""Users' data: spectra, genotypes and tables, in the formats they come in."""

from driftfit.data.overlap import overlapping, parts_of
from driftfit.data.reading import (
    is_genotype_file,
    read_data,
    read_replicates,
    read_sfs,
    read_trees,
    read_vcf,
    stream_counts,
)
from driftfit.data.spectrum import Spectrum
from driftfit.data.writing import write_sfs

__all__ = [
    "Spectrum",
    "is_genotype_file",
    "overlapping",
    "parts_of",
    "read_data",
    "read_replicates",
    "read_sfs",
    "read_trees",
    "read_vcf",
    "stream_counts",
    "write_sfs",
]
