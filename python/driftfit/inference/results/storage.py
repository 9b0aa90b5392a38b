"""The saved fit: a ZIP file with `fit.json`, the data, and any bootstrap spectra."""

import json
import tempfile
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from driftfit.data import Spectrum, write_sfs
from driftfit.data.formats import native
from driftfit.errors import DriftfitError, InputError
from driftfit.files import PathLike, atomic_output
from driftfit.inference.likelihood import Likelihood
from driftfit.inference.maximum.curvature import Curvature
from driftfit.inference.maximum.objective import Climb
from driftfit.inference.results.estimates import Estimates
from driftfit.model.model import Model

VERSION = 2
_FORMAT = "driftfit fit"
_INDEX = "fit.json"
_NOT_SAVED = ("folded", "threads", "device")  # the data has the first; the others change no result
_PLAIN_FIELDS = ("held", "standard_errors", "interval_methods", "level", "seed", "provenance")


def write_fit(fit: Estimates, path: PathLike) -> None:
    like = fit.likelihood
    settings = {"mutation_rate": like.mutation_rate, "sequence_length": like.surveyed_length}
    settings |= vars(like.observation_model) | vars(like.options)
    index = {
        "format": _FORMAT,
        "version": VERSION,
        "model": fit.model.to_dict(),
        "likelihood": {k: v for k, v in settings.items() if k not in _NOT_SAVED},
        "normalised": like.normalised,
        "starts": [asdict(start) for start in fit.starts],
        "curvature": fit.curvature
        and {k: v for k, v in asdict(fit.curvature).items() if k != "overlap" or v},
        "intervals": fit.intervals,
        "bootstraps": len(fit.bootstraps),
        **{name: getattr(fit, name) for name in _PLAIN_FIELDS},
        **({"unfinished": fit.unfinished} if fit.unfinished else {}),
    }
    with (
        atomic_output(path) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        archive.writestr(_INDEX, json.dumps(index, indent=1, default=_plain), zipfile.ZIP_DEFLATED)
        for name, spectrum in zip(
            _members(len(fit.bootstraps)), (like.data, *fit.bootstraps), strict=True
        ):
            write_sfs(spectrum, Path(folder, name))
            archive.write(Path(folder, name), name)


def read_fit(path: PathLike) -> Estimates:
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            index = json.loads(archive.read(_INDEX))
            if index["version"] > VERSION:
                raise InputError(
                    f"a saved fit of version {index['version']}, and this driftfit reads up to "
                    f"{VERSION}; upgrade it"
                )
            members = _members(min(index["bootstraps"], len(archive.namelist())))
            return _restored(
                index, [native.read(archive.extract(name, folder)) for name in members]
            )
    except DriftfitError as error:
        raise type(error)(f"{path}: {error}") from None
    except (zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path}: not a fit saved by 'driftfit fit --save', or damaged") from None


def is_saved_fit(path: PathLike) -> bool:
    """Also if it is cut short, so that reading it says so."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _restored(index: dict[str, Any], spectra: list[Spectrum]) -> Estimates:
    curvature = index["curvature"]
    if curvature:
        count = len(curvature["names"])
        curvature |= {"names": tuple(curvature["names"]), "scales": np.array(curvature["scales"])}
        for name in ("information", "variability"):
            curvature[name] = np.reshape(curvature[name], (count, count))
    like = Likelihood(Model.from_dict(index["model"]), spectra[0], **index["likelihood"])
    return Estimates(
        like if index.get("normalised") else like.variant(normalised=False),
        tuple(Climb(**(start | {"x": np.array(start["x"])})) for start in index["starts"]),
        unfinished=index.get("unfinished", ""),
        bootstraps=tuple(spectra[1:]),
        curvature=Curvature(**curvature) if curvature else None,
        intervals={name: (low, high) for name, (low, high) in index["intervals"].items()},
        **{name: index[name] for name in _PLAIN_FIELDS},
    )


def _members(bootstraps: int) -> list[str]:
    return ["data.npz", *(f"bootstrap-{number}.npz" for number in range(bootstraps))]


def _plain(value: Any) -> Any:
    """Arrays, and the dates that a model's metadata may hold."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
