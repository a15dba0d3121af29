"""The block library. Each family's `__init__.pyi` lists its blocks, which are imported on use."""

import importlib
from pathlib import Path
from typing import Any

_families = [
    importlib.import_module(f".{index.parent.name}", __name__)
    for index in sorted(Path(__file__).parent.glob("*/__init__.pyi"))
]
_family_of = {name: family for family in _families for name in family.__all__}
__all__ = sorted(_family_of)


def __getattr__(name: str) -> Any:
    if name not in _family_of:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_family_of[name], name)


def __dir__() -> list[str]:
    return __all__
