"""Infer demography and selection from allele counts."""

import ast
import importlib
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# The names in the stub load on first use, so that importing driftfit costs nothing.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
_HOMES = {line.names[0].name: line.module for line in _STUB if isinstance(line, ast.ImportFrom)}
_SUBMODULES = ("data", "errors", "examples", "jax", "jobs", "plot", "selection", "spectral")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
