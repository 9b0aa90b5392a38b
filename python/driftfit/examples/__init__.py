"""A small example: two populations that split and went on exchanging migrants.

The data is simulated, by

    driftfit simulate truth.yaml --samples North=16,South=16 --mutation-rate 1.25e-8 \\
        --sequence-length 1e7 --chromosomes 50 --seed 1 -o data.npz
"""

import shutil
from pathlib import Path

from driftfit.errors import InputError
from driftfit.files import PathLike

_FOLDER = Path(__file__).parent

TRUTH = _FOLDER / "truth.yaml"
MODEL = _FOLDER / "model.yaml"  # the same history, with guesses for its numbers
PARAMS = _FOLDER / "params.yaml"
DATA = _FOLDER / "data.npz"  # with its genomic blocks and its sequence length
MUTATION_RATE = 1.25e-8


def copy_to(folder: PathLike) -> list[Path]:
    """Copy the example's files, without overwriting any."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    copies = {source: Path(folder, source.name) for source in (TRUTH, MODEL, PARAMS, DATA)}
    for source, target in copies.items():
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise InputError(f"{target}: exists already; choose another folder")
    return [Path(shutil.copyfile(source, target)) for source, target in copies.items()]
