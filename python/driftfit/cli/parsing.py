"""Numbers, lists and pairs, as the command line spells them."""

import argparse
import re
from collections.abc import Callable
from typing import Any

from driftfit.errors import InputError


class BadValue(InputError, argparse.ArgumentTypeError):
    """Shown as it is, whether argparse or a command did the parsing."""


def number(word: str, problem: str = "{!r} is not a number") -> float:
    try:
        return float(word)
    except ValueError:
        raise BadValue(problem.format(word)) from None


def number_or(keyword: str) -> Callable[[str], float | str]:
    problem = f"expected a number or {keyword!r}, not {{!r}}"
    return lambda word: keyword if word.lower() == keyword else number(word, problem)


def list_of(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [parse(word.strip()) for word in text.split(",")]


def pairs(text: str, value: str = ".*", rule: str = "", signs: str = "=") -> dict[str, str]:
    """`A=1,B=2,C` as {"A": "1", "B": "2", "C": ""}.

    Each value must match the pattern `value`. `rule` says so, of that {name} or the whole {text}.
    """
    found: dict[str, str] = {}
    for item in filter(None, list_of(str)(text)):
        split = re.fullmatch(rf"(.*\S)\s*[{signs}]\s*(.*)", item)
        name, given = split.groups() if split else (item, "")
        if name in found:
            raise BadValue(f"{name} is given twice")
        if not re.fullmatch(value, given):
            raise BadValue(rule.format(name=name, text=text))
        found[name] = given
    if rule and not found:
        raise BadValue(rule.format(name="DEME", text=text))
    return found


def add_bounds(add_argument: Callable[..., Any], about: str) -> None:
    words = ("NAME", "LOW", "HIGH")
    add_argument("--bounds", nargs=3, action="append", default=[], metavar=words, help=about)


def bounds(args: argparse.Namespace) -> dict[str, tuple[float, float]]:
    problem = "--bounds: {!r} is not a number"
    return {name: (number(low, problem), number(high, problem)) for name, low, high in args.bounds}


def chosen(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options of these names, as keyword arguments."""
    return {name: getattr(args, name) for name in names}
