"""What text formats have no field for: driftfit writes it in comments, or infers it."""

import itertools
import json
import re
import warnings
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote, unquote

from driftfit.data import filtering
from driftfit.data.genotyping import Genotyping
from driftfit.data.ledger import Finding
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import open_text
from driftfit.errors import InputError
from driftfit.files import PathLike

_NOTE = re.compile(
    r'"?#\s*driftfit\s+(sequence_length|share_kept|time_units|folded|genotyping|min_minor)'
    r"\s*=\s*([\w.+%-]+)"
)
_LINES_SEARCHED = 20
# With this many SNPs, an unfolded spectrum would all but surely have some above the fold.
_SNPS_THAT_SHOW_FOLDING = 100


def comments(spectrum: Spectrum, *, folding: bool = False) -> str:
    facts = {
        "folded": "yes" if folding and spectrum.folded else None,
        "sequence_length": spectrum.sequence_length,
        "share_kept": spectrum.survey and spectrum.survey.kept < 1 and spectrum.survey.kept,
        "time_units": spectrum.time_units,
        "genotyping": spectrum.genotyping.matters and _encoded(spectrum.genotyping),
        "min_minor": filtering.deferred_count(spectrum),
    }
    return "".join(f"# driftfit {key} = {value}\n" for key, value in facts.items() if value)


def _encoded(genotyping: Genotyping) -> str:
    """As one word, which no spreadsheet will split."""
    return quote(json.dumps(asdict(genotyping), separators=(",", ":")), safe="")


def apply(path: PathLike, spectrum: Spectrum) -> Spectrum:
    """`spectrum`, with what the comments at the top of its file add."""
    with open_text(path) as stream:
        found = [_NOTE.match(line) for line in itertools.islice(stream, _LINES_SEARCHED)]
    facts: dict[str, Any] = {note[1]: note[2] for note in found if note}
    try:
        if "sequence_length" in facts:
            facts["sequence_length"] = float(facts["sequence_length"])
        if "share_kept" in facts:
            facts["survey"] = replace(spectrum.surveyed(), kept=float(facts.pop("share_kept")))
        if "genotyping" in facts:
            facts["genotyping"] = Genotyping.from_dict(json.loads(unquote(facts["genotyping"])))
            text = "Genotypes: inbreeding, errors or ascertainment are as the file's comment says."
            facts["findings"] = [*spectrum.findings, Finding("genotyping", text)]
        if "min_minor" in facts:
            spectrum = filtering.deferred(spectrum, int(facts.pop("min_minor")))
        if "folded" in facts:
            facts["folded"] = spectrum.folded or facts["folded"] == "yes"
        return spectrum.replace(**facts) if facts else spectrum
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: in the comments at the top: {error}") from None


def quoted_names(spectrum: Spectrum) -> str:
    for name in spectrum.populations:
        if '"' in name or not name.isprintable():
            raise InputError(f"the name {name!r} cannot be written between quotes")
    return " ".join(f'"{name}"' for name in spectrum.populations) if spectrum.named else ""


def infer_folding(path: PathLike, spectrum: Spectrum) -> Spectrum:
    """For a file that does not say whether it is folded, or cannot be trusted to."""
    cells, counts, _ = spectrum.observations()
    if sum(spectrum.sizes) < 3 or not len(counts) or cells.fold_side.max() > 0:
        return spectrum
    sure = counts.sum() >= _SNPS_THAT_SHOW_FOLDING
    outcome = "so it is read as folded" if sure else "so it may be folded; if so, pass --fold"
    warnings.warn(f"{path}: has no SNP above the fold, {outcome}", stacklevel=2)
    return spectrum.fold() if sure else spectrum
