"""Optional dependencies."""

import importlib
from types import ModuleType

from driftfit.errors import InputError


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra of driftfit installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}: pip install 'driftfit[{extra}]'") from None
