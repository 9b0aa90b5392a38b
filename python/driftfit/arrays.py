"""Names for the kinds of array, and indexing that NumPy lacks."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
SampleCounts = NDArray[np.int32]  # loci x samples


def ranges(starts: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """Ranges laid end to end: the range that each item is in, and the item."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner]
