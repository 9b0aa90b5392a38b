"""driftfit's own file, which keeps everything: a NumPy `.npz` with a JSON entry `driftfit`."""

import dataclasses
import json
from typing import Any, BinaryIO

import numpy as np

from driftfit.data.cells import Cells
from driftfit.data.ledger import Ledger
from driftfit.data.spectrum import Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike

VERSION = 1


def write(spectrum: Spectrum, stream: BinaryIO) -> None:
    facts = {
        "version": VERSION,
        "populations": spectrum.populations if spectrum.named else None,
        "sizes": spectrum.sizes,
        "folded": spectrum.folded,
        "time_units": spectrum.time_units,
        "sequence_length": spectrum.sequence_length,
        "ledger": spectrum.ledger and dataclasses.asdict(spectrum.ledger),
    }
    arrays: dict[str, Any] = {
        "configs": spectrum.configs,
        "masked_configs": spectrum.masked.derived,
        "masked_called": spectrum.masked.called,
    }
    if spectrum.called is not None:
        arrays["called"] = spectrum.called
    narrow = np.min_scalar_type(max(spectrum.sizes))
    arrays = {name: array.astype(narrow) for name, array in arrays.items()}
    if (blocks := spectrum.blocks) is not None:
        arrays.update(
            block_counts=blocks.data, block_cells=blocks.indices, block_starts=blocks.indptr
        )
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


def _spectrum(facts: dict[str, Any], arrays: Any) -> Spectrum:
    counts, blocks = arrays["counts"], None
    if "block_counts" in arrays:
        from scipy.sparse import csr_array

        parts = arrays["block_counts"], arrays["block_cells"], arrays["block_starts"]
        blocks = csr_array(parts, shape=(len(parts[2]) - 1, len(counts)))
        blocks.check_format()
    if ledger := facts["ledger"]:
        facts["ledger"] = Ledger(**(ledger | {"notes": tuple(ledger["notes"])}))
    return Spectrum(
        configs=arrays["configs"],
        counts=counts,
        called=arrays.get("called"),
        masked=Cells(arrays["masked_configs"], arrays["masked_called"]),
        blocks=blocks,
        **facts,
    )
