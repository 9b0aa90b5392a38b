"""Stairway Plot's blueprint: lines of `key: value`, one of which is a population's SFS."""

import re

import numpy as np

from driftfit.arrays import Floats
from driftfit.data.canonical import MAX_CHROMOSOMES
from driftfit.data.formats import notes
from driftfit.data.formats.dense import Line, check_last_line, content_lines, parse_numbers
from driftfit.data.spectrum import MAX_COUNT, Spectrum
from driftfit.errors import InputError
from driftfit.files import PathLike

OWN_KEY = re.compile(r"(popid|nseq|whether_folded)\s*[:=]", re.IGNORECASE)
_SETTING = re.compile(r"(\w+)\s*[:=]\s*(.*)")
_SMALLEST = "smallest_size_of_SFS_bin_used_for_estimation"
_LARGEST = "largest_size_of_SFS_bin_used_for_estimation"
_NUMERIC_KEYS = ("nseq", "L", "SFS", _SMALLEST, _LARGEST)
_KEYS = {key.lower(): key for key in ("popid", "whether_folded", *_NUMERIC_KEYS)}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def read(path: PathLike) -> Spectrum:
    settings = _settings(path)
    for key in ("nseq", "whether_folded", "SFS"):
        if key not in settings:
            raise InputError(
                f"{path}: is a Stairway Plot blueprint with no {key}; is it truncated?"
            )

    def error(key: str, rule: str) -> InputError:
        number, text = settings[key]
        return InputError(f"{path}, line {number}: {key} is {text[:40]!r}, but must be {rule}")

    def value(key: str, default: float, least: float, most: float, rule: str) -> float:
        if key not in settings:
            return default
        text = settings[key][1]
        try:
            found = float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
        except ValueError:
            raise error(key, "a number like 1234.5") from None
        if not least <= found <= most or (key != "L" and not found.is_integer()):
            raise error(key, rule)
        return found

    size = int(value("nseq", 0, 2, MAX_CHROMOSOMES, "a whole number from 2 to ten million"))
    folded = {"true": True, "false": False}.get(settings["whether_folded"][1].lower())
    if folded is None:
        raise error("whether_folded", "true or false")
    counts = _counts(path, settings["SFS"], size, folded)
    snps, last = counts.sum(), size // 2 if folded else size - 1
    length = value("L", 0, snps, MAX_COUNT, f"at least the {snps:,.0f} SNPs")
    smallest = value(_SMALLEST, 1, 0, last, f"a whole number up to {last}")
    largest = value(_LARGEST, last, smallest, np.inf, f"a whole number from {smallest:g}")

    copies = np.arange(size + 1)
    spectrum = Spectrum.from_numpy(
        np.ma.MaskedArray(counts, (copies < smallest) | (copies > largest)),
        [settings["popid"][1]] if "popid" in settings else None,
        folded=folded,
        sequence_length=length or None,
    )
    return spectrum if folded else notes.infer_folding(path, spectrum)


def _settings(path: PathLike) -> dict[str, Line]:
    """The settings that describe the data. Rows of numbers continue the SFS above them."""
    settings: dict[str, Line] = {}
    key = None
    lines = content_lines(path)
    for number, line in lines:
        text = line.partition("#")[0].strip()
        if setting := _SETTING.fullmatch(text):
            key, value = _KEYS.get(setting[1].lower()), setting[2].strip("\"'")
            if key and value and settings.setdefault(key, (number, value))[1] != value:
                raise InputError(f"{path}, lines {settings[key][0]} and {number}: give {key} once")
        elif key == "SFS" and text[0].isdigit():
            settings[key] = number, f"{settings.get(key, (0, ''))[1]} {text}".strip()
        elif (word := text.split()[0].lower()) in _KEYS:
            raise InputError(f"{path}, line {number}: expected {_KEYS[word]}: and its value")
    last = lines[-1][1]
    word = re.split(r"\W", last.lower())[0]
    if "#" not in last and (key == "SFS" or any(k.lower().startswith(word) for k in _NUMERIC_KEYS)):
        check_last_line(path, lines[-1])
    return settings


def _counts(path: PathLike, line: Line, size: int, folded: bool) -> Floats:
    """Every cell. The file starts at singletons, and zeros may follow its last count."""
    number, text = line
    if not re.search(r"\d\s+\d|\d;", text):  # beside other separators, a comma is part of a number
        text = text.replace(",", " ")
    values = parse_numbers(path, [(number, text.replace(";", " "))])
    if not np.all((values >= 0) & (values <= MAX_COUNT)):
        raise InputError(f"{path}, line {number}: a value is negative, huge or not a number")
    expected = size // 2 if folded else size - 1
    if not expected <= len(values) <= size or values[expected:].any():
        hint = "is it truncated?" if len(values) < expected else "leave out the invariant sites"
        raise InputError(
            f"{path}, line {number}: the SFS has {len(values)} values, but {size} sequences, "
            f"{'folded' if folded else 'unfolded'}, call for {expected}; {hint}"
        )
    return np.pad(values, (1, size - len(values)))
