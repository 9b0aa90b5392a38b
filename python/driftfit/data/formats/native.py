"""driftfit's own file, which keeps everything: a NumPy `.npz` with a JSON entry `driftfit`."""

import dataclasses
import json
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from driftfit.data.cells import Cells
from driftfit.data.genotyping import Genotyping
from driftfit.data.ledger import Finding, Ledger
from driftfit.data.spectrum import Spectrum
from driftfit.data.survey import Survey
from driftfit.errors import InputError
from driftfit.files import PathLike

if TYPE_CHECKING:
    from scipy.sparse import csr_array

VERSION = 2


def write(spectrum: Spectrum, stream: BinaryIO) -> None:
    facts = {
        "version": VERSION,
        "populations": spectrum.populations if spectrum.named else None,
        "sizes": spectrum.sizes,
        "folded": spectrum.folded,
        "time_units": spectrum.time_units,
        "sequence_length": spectrum.sequence_length,
        "ledger": spectrum.ledger and dataclasses.asdict(spectrum.ledger),
        "findings": [dataclasses.asdict(finding) for finding in spectrum.findings],
        "genotyping": dataclasses.asdict(spectrum.genotyping),
    }
    if spectrum.overlapping:
        facts["overlapping"] = True
    arrays: dict[str, Any] = {
        "configs": spectrum.configs,
        "masked_configs": spectrum.masked.derived,
        "masked_called": spectrum.masked.called,
    }
    if spectrum.called is not None:
        arrays["called"] = spectrum.called
    if survey := spectrum.survey:
        arrays["survey_patterns"] = survey.patterns
    narrow = np.min_scalar_type(max(spectrum.sizes))
    arrays = {name: array.astype(narrow) for name, array in arrays.items()}
    arrays |= _sparse_parts("block", spectrum.blocks)
    if survey:
        arrays |= {"survey_shares": survey.shares, "survey_kept": survey.kept}
        arrays |= _sparse_parts("survey_block", survey.blocks)
    np.savez_compressed(stream, driftfit=json.dumps(facts), counts=spectrum.counts, **arrays)


def read(path: PathLike) -> Spectrum:
    try:
        with open(path, "rb") as stream, np.load(stream) as arrays:
            facts = json.loads(arrays["driftfit"].item())
            version = facts.pop("version")
            if version <= VERSION:
                return _spectrum(facts, arrays)
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds
        raise InputError(f"{path}: is truncated, damaged, or not driftfit's ({error})") from None
    raise InputError(
        f"{path}: has format version {version}, and this driftfit reads up to {VERSION}: upgrade it"
    )


def version_of(path: PathLike) -> int:
    """For a file that `read` has read."""
    with np.load(path) as arrays:
        return int(json.loads(arrays["driftfit"].item())["version"])


def _spectrum(facts: dict[str, Any], arrays: Any) -> Spectrum:
    counts = arrays["counts"]
    if "survey_patterns" in arrays:
        patterns, shares = arrays["survey_patterns"].astype(np.int64), arrays["survey_shares"]
        by_block = _sparse(arrays, "survey_block", len(shares))
        facts["survey"] = Survey(patterns, shares, by_block, float(arrays["survey_kept"]))
    facts["findings"] = [Finding(**finding) for finding in facts.get("findings", ())]
    if "genotyping" in facts:
        facts["genotyping"] = Genotyping.from_dict(facts["genotyping"])
    if ledger := facts["ledger"]:
        facts["ledger"] = Ledger(**(ledger | {"notes": tuple(ledger["notes"])}))
    return Spectrum(
        configs=arrays["configs"],
        counts=counts,
        called=arrays.get("called"),
        masked=Cells(arrays["masked_configs"], arrays["masked_called"]),
        blocks=_sparse(arrays, "block", len(counts)),
        **facts,
    )


def _sparse_parts(name: str, array: "csr_array | None") -> dict[str, Any]:
    if array is None:
        return {}
    return {
        f"{name}_counts": array.data,
        f"{name}_cells": array.indices,
        f"{name}_starts": array.indptr,
    }


def _sparse(arrays: Any, name: str, columns: int) -> "csr_array | None":
    if f"{name}_counts" not in arrays:
        return None
    from scipy.sparse import csr_array

    data, indices, starts = (arrays[f"{name}_{part}"] for part in ("counts", "cells", "starts"))
    array = csr_array((data, indices, starts), shape=(len(starts) - 1, columns))
    array.check_format()
    return array
