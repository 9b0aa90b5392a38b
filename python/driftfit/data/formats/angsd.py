"""ANGSD's realSFS: rows of expected counts in C order, with no header."""

import math
from collections.abc import Mapping

from driftfit.data.formats import notes
from driftfit.data.formats.dense import content_lines, parse_counts
from driftfit.data.options import Sizes
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike


def read(path: PathLike, sizes: Sizes | None) -> list[Spectrum]:
    """A spectrum for each row."""
    lines = content_lines(path)
    if not sizes:
        raise InputError(
            f"{path}: starts with {len(lines[0][1].split())} numbers and no header, like realSFS "
            "output: give the chromosomes on each axis, as in --sizes A=20,B=16"
        )
    names = list(sizes) if isinstance(sizes, Mapping) else None
    shape = [size + 1 for size in (sizes.values() if isinstance(sizes, Mapping) else sizes)]
    source = f"{' x '.join(map(str, shape))}; sizes count chromosomes, two for each diploid"
    spectra = []
    for line in lines:
        values = parse_counts(path, line, math.prod(shape), source)
        # Unless SNP filters were on, most sites are invariant and the total is the length.
        length = values.sum() if 2 * values[[0, -1]].sum() > values.sum() else None
        spectrum = Spectrum.from_numpy(values.reshape(shape), names, sequence_length=length)
        spectra.append(notes.infer_folding(path, spectrum))
    return spectra
