"""Opening a data file of any supported format."""

from collections.abc import Sequence

from driftfit.data.formats import fs, table
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import open_text
from driftfit.files import PathLike


def read_sfs(path: PathLike, populations: Sequence[str] | None = None) -> Spectrum:
    """Read a spectrum. `populations` names the axes if the file does not, else selects them."""
    with open_text(path) as stream:
        first = next((line for line in map(str.strip, stream) if line and line[0] != "#"), "")
    spectrum = fs.read(path) if fs.HEADER.fullmatch(first) else table.read(path)
    if populations is None:
        return spectrum
    if spectrum.named:
        return spectrum.subset(populations)
    return spectrum.replace(populations=populations)
