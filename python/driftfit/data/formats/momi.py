"""momi2's JSON: a saved SFS, or saved allele counts. Missing calls are kept."""

import json
import warnings
from typing import Any

import numpy as np

from driftfit.data.blocks import Tally
from driftfit.data.canonical import MAX_CHROMOSOMES, whole_numbers
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

_SFS_ROWS = "(locus,config_id,count)"
_SNP_ROWS = "(chrom_id,position,config_id)"


def read(path: PathLike) -> Spectrum:
    with open_text(path) as stream:
        text = stream.read()
    try:
        spectrum = _spectrum(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: is not JSON: {error.msg}") from None
    except KeyError as error:
        raise InputError(f"{path}: is not momi2's JSON: it has no key {error}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path}: cannot be read as momi2's JSON: {error}") from None
    if spectrum.sequence_length and spectrum.sequence_length < 2 * spectrum.segregating_sites:
        message = f"{path}: its length is ignored, being little more than the number of SNPs"
        warnings.warn(message, stacklevel=2)
        return spectrum.replace(sequence_length=None)
    return spectrum


def _spectrum(saved: dict[str, Any]) -> Spectrum:
    length = saved.get("length")
    if _SNP_ROWS in saved:
        names, folded = saved["populations"], saved.get("use_folded_sfs", False)
        loci, positions, ids = zip(*saved[_SNP_ROWS], strict=True)
        counts = np.ones(len(ids))
        if length and (excluded := saved.get("n_excluded_snps")):
            length *= 1 - excluded / (excluded + saved.get("n_read_snps", len(ids)))
    else:
        names, folded = saved["sampled_pops"], saved["folded"]
        loci, ids, weights = zip(*saved[_SFS_ROWS], strict=True)
        positions, counts = (1,) * len(ids), np.array(weights, dtype=float)
    configs = whole_numbers(saved["configs"], "configs")
    if configs.shape[1:] != (len(names), 2):
        raise ValueError("each config needs an [ancestral, derived] pair for each population")
    if configs.min() < 0 or configs.max() > MAX_CHROMOSOMES:
        raise ValueError(f"a config has a count that is not from 0 to {MAX_CHROMOSOMES:,}")
    rows = whole_numbers(ids, "config ids")
    if rows.min() < 0 or rows.max() >= len(configs):
        raise ValueError(f"a config id is not among the {len(configs)} configs")
    called = configs[rows].sum(axis=2)
    tally = Tally()
    coordinates = np.array(positions, dtype=float).astype(np.int64)
    tally.add(np.array(loci, dtype=object), coordinates, configs[rows, :, 1], called, counts)
    spectrum = tally.spectrum(names, called.max(axis=0), folded=folded, sequence_length=length)
    others = saved.get("non_ascertained_pops") or ()
    for name in others:
        spectrum.axis(name)
    return spectrum.ascertained_in([n for n in names if n not in others]) if others else spectrum
