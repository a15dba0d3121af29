"""What every file format is read into, and written from."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal

PIECE = 2**16
"""Items that a reader gives at a time."""


@dataclass(frozen=True)
class Recording:
    """A file's description, and the way to its samples. Making one reads little."""

    length: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Callable[[int, int], Iterator[NDArray[Any]]]
    """Yields the items from a first to a stop index, in pieces."""
    rate: float | None = None
    start: float = 0.0
    channels: Sequence[str] = ()
    units: Sequence[str] = ()
    warnings: Sequence[str] = ()


Write = Callable[[NDArray[Any]], None]
Writer = Callable[[Path, Signal], AbstractContextManager[Write]]


def pieces_of(array: NDArray[Any]) -> Callable[[int, int], Iterator[NDArray[Any]]]:
    return lambda first, stop: (array[n : min(n + PIECE, stop)] for n in range(first, stop, PIECE))


def require(module: str, extra: str) -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise BlockError(
            f'needs {module}. In corrflow\'s folder, run: pip install ".[{extra}]"'
        ) from None
