"""NumPy's `.npy`: one dense array, as winsfs and Python scripts save it."""

import io
from tokenize import TokenError

import numpy as np

from driftfit.data.formats import bare
from driftfit.data.options import ReadOptions
from driftfit.data.spectrum import MAX_COUNT, Spectrum
from driftfit.data.text import open_binary
from driftfit.errors import InputError
from driftfit.files import PathLike

MAGIC = b"\x93NUMPY"
# Stricter than for realSFS: the corners of a script's array may hold what a projection left there.
_MAX_SNP_SHARE = 0.02


def read(path: PathLike, options: ReadOptions) -> Spectrum:
    with open_binary(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        array = np.load(content)
    except (ValueError, EOFError, SyntaxError, TypeError, TokenError, MemoryError) as error:
        raise InputError(f"{path}: is truncated, damaged, or no plain array ({error})") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"{path}: holds values of the type {array.dtype}, which are no counts")
    values = array.astype(float)
    if np.any(invalid := (values < 0) | (values > MAX_COUNT)):
        cell = np.argwhere(invalid)[0].tolist()
        raise InputError(f"{path}: the cell {cell} is {values[tuple(cell)]}, which is no count")
    return bare.spectrum(path, values, options, _MAX_SNP_SHARE)
