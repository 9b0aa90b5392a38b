"""Numbers, tables and lists of choices, as users read them."""

import difflib
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any


def listed(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    words = [str(name) for name in names]
    more = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def suggestion(name: str, choices: Iterable[str]) -> str:
    """` (did you mean X?)` if one of `choices` is near `name`, else nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" (did you mean {by_lower_case[near[0]]}?)" if near else ""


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
