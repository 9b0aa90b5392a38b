"""Numbers, tables and lists of choices, as users read them."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from driftfit.data.text import listed, suggestion


def not_among(word: Any, choices: Collection[Any], what: str) -> str:
    """The message for a name that should have been one of `choices`."""
    names = [str(choice) for choice in choices]
    hint = suggestion(str(word), names) or f" (there are: {listed(names, 30) or 'none'})"
    return f"no {what} {word!r}{hint}"


def number(value: float, digits: int = 5) -> str:
    """Whole numbers in full, as sizes and times are read that way."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value:.{digits}g}"


def finite(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
