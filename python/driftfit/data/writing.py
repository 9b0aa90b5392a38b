"""Saving a spectrum in the format that the file's name calls for."""

import warnings
from pathlib import Path

from driftfit.data.formats import fastsimcoal, fs, native, table
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike, atomic_output

NATIVE_SUFFIX = ".npz"
_SEPARATORS = {".tsv": "\t", ".csv": ","}
_SUFFIXES = (NATIVE_SUFFIX, ".fs", ".sfs", ".obs", *_SEPARATORS)


def output_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    return suffix


def write_sfs(spectrum: Spectrum, path: PathLike) -> None:
    """Write `.fs`, `.obs`, a sparse `.tsv` or `.csv`, or `.npz`, which alone keeps everything."""
    suffix = output_suffix(path)
    if suffix != NATIVE_SUFFIX:
        spectrum.require_joint(f"{path}: any format but {NATIVE_SUFFIX}")
    with atomic_output(path) as scratch:
        if suffix == NATIVE_SUFFIX:
            with open(scratch, "wb") as binary:
                native.write(spectrum, binary)
            return
        if spectrum.genotyping.matters:
            who = "no program" if suffix == ".obs" else "only driftfit"
            warnings.warn(
                f"{path}: {who} will allow for the inbreeding, uncertain calls or ascertainment "
                f"behind this spectrum; {NATIVE_SUFFIX} keeps them",
                stacklevel=2,
            )
        with open(scratch, "w", encoding="utf-8") as stream:
            if suffix == ".obs":
                fastsimcoal.write(spectrum, stream, Path(path).name)
            elif suffix in _SEPARATORS:
                table.write(spectrum, stream, _SEPARATORS[suffix])
            else:
                fs.write(spectrum, stream)
