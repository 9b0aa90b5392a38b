"""Spectra that are only their cells, with no names, folding or length: realSFS, winsfs, NumPy."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.cells import Cells
from driftfit.data.formats import notes
from driftfit.data.options import ReadOptions, Sizes
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike

# No genome has more SNPs for its sites: such cells lack the invariant sites.
MAX_SNP_SHARE = 0.25
_ROUNDING = 1e-3  # of a sum of proportions


def shape_of(sizes: Sizes) -> tuple[int, ...]:
    return tuple(size + 1 for size in (sizes.values() if isinstance(sizes, Mapping) else sizes))


def dimensions(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def is_minor_half(path: PathLike, cells: int, options: ReadOptions) -> bool:
    """Whether there are cells for the minor counts alone, as in one population's folded SFS."""
    shape = shape_of(options.sizes or ())
    if cells == math.prod(shape) or cells != math.prod((length + 1) // 2 for length in shape):
        return False
    advice = "--sizes counts chromosomes, one for each haploid and two for each diploid"
    if len(shape) > 1:
        raise InputError(
            f"{path}: has {cells} values, not {dimensions(shape)}; {advice}. If each population "
            "was folded on its own, that is no joint spectrum: estimate it again, unfolded"
        )
    if not options.fold:
        raise InputError(
            f"{path}: has {cells} values, not {shape[0]}: pass --fold if they are the minor "
            f"counts from 0 to {cells - 1}; {advice}"
        )
    return True


def snp_share(spectrum: Spectrum) -> float:
    """Of the sum of all cells, masked ones too."""
    total = spectrum.counts.sum()
    return float(spectrum.counts[spectrum.cells.polymorphic].sum() / total) if total else 1.0


def spectrum(
    path: PathLike, values: Floats, options: ReadOptions, max_snp_share: float = MAX_SNP_SHARE
) -> Spectrum:
    """`values` has the shape that the file states, which `options.sizes` must agree with.

    NaN masks a cell. The total is the length, if the share of SNPs shows that it can be.
    """
    shape = shape_of(options.sizes) if options.sizes else values.shape
    folded = values.ndim == 1 and is_minor_half(path, len(values), options)
    if folded:
        values = np.pad(values, (0, shape[0] - len(values)))
    if values.shape != shape:
        raise InputError(
            f"{path}: says that it has {dimensions(values.shape)} cells, which is "
            f"{dimensions([length - 1 for length in values.shape])} chromosomes in that order, "
            f"but --sizes calls for {dimensions(shape)}; name its axes with --populations"
        )
    if min(shape, default=0) < 2:
        raise InputError(f"{path}: has the shape {shape}, but each axis needs two cells or more")
    unknown = np.isnan(values)
    if abs(np.nansum(values) - 1) < _ROUNDING and np.any(values % 1 > 0):
        raise InputError(
            f"{path}: sums to 1, so it holds proportions; a likelihood needs the counts of sites"
        )
    if unknown.any() and not folded:  # some programs fill the half above the fold with NaN
        above = (Cells.grid([length - 1 for length in shape]).fold_side > 0).reshape(shape)
        folded = above.sum() > 1 and bool(unknown[above].all())
    names = list(options.sizes) if isinstance(options.sizes, Mapping) else None
    result = Spectrum.from_numpy(np.ma.MaskedArray(values, unknown), names, folded=folded)
    if snp_share(result) < max_snp_share and not len(result.masked.derived):
        result = result.replace(sequence_length=np.nansum(values))
    return result if folded else notes.infer_folding(path, result)
