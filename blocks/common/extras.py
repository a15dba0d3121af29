"""The optional libraries that some blocks need."""

import importlib
from typing import Any

from corrflow.runtime import BlockError


def require(module: str, extra: str) -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise BlockError(
            f'needs {module}. In corrflow\'s folder, run: pip install ".[{extra}]"'
        ) from None
