"""Making and saving figures, without pyplot and its global state."""

from pathlib import Path
from typing import TYPE_CHECKING

from driftfit.errors import InputError
from driftfit.extras import require
from driftfit.files import PathLike, atomic_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_format(path: PathLike) -> None:
    """Refuse, before any work is done, a name that `save` could not write."""
    formats = new_figure(1, 1).canvas.get_supported_filetypes()
    if Path(path).suffix[1:].lower() not in formats:
        raise InputError(f"{path}: a figure's name must end in its format, such as .png or .pdf")


def save(figure: "Figure", path: PathLike) -> None:
    check_format(path)
    with atomic_output(path) as scratch:
        figure.savefig(scratch, dpi=150)


def new_figure(width: float, height: float) -> "Figure":
    module = require("matplotlib.figure", "plot")
    figure: Figure = module.Figure(figsize=(width, height), layout="constrained")
    return figure
