"""Users' data: spectra, genotypes and tables, in the formats they come in."""

from driftfit.data.reading import read_sfs
from driftfit.data.spectrum import Spectrum

__all__ = ["Spectrum", "read_sfs"]
