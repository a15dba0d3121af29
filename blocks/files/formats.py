"""Which module reads or writes a file, by its ending. A module is imported only when used.

Each has `describe(path) -> Recording`. One that writes also has `check(signal)`, which raises
`BlockError` for what the format cannot hold, and the context manager `writer(path, signal)`. One
that holds events has `read_events(path)`.
"""

import importlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.errors import explain

from .recording import Recording

_MODULES = {
    ".wav": "audio",
    ".npy": "npy",
    ".csv": "table",
    ".hea": "wfdb_record",
    ".atr": "wfdb_record",
}
READABLE = (".wav", ".npy", ".csv", ".hea")
WRITABLE = (".wav", ".npy", ".csv")
WITH_EVENTS = (".csv", ".atr")
MAX_ARRAY_VALUES = 2**26


def format_of(path: Path, allowed: Collection[str]) -> Any:
    if path.suffix.lower() not in allowed:
        raise BlockError(f"'{path.name}' must end in one of: {', '.join(allowed)}.")
    return importlib.import_module(f".{_MODULES[path.suffix.lower()]}", __package__)


def describe(path: Path) -> Recording:
    try:
        recording: Recording = format_of(path, READABLE).describe(path)
    except BlockError:
        raise
    except Exception as error:  # each library has its own ways to refuse a file
        raise BlockError(f"cannot read {path.name}: {explain(error)}") from error
    return recording


def read_array(path: Path) -> NDArray[Any]:
    """A whole file, for a parameter such as a template. One channel gives one dimension."""
    recording = describe(path)
    if recording.length * np.prod(recording.shape) > MAX_ARRAY_VALUES:
        raise BlockError(f"{path.name} has more than {MAX_ARRAY_VALUES:,} values.")
    empty = np.empty((0, *recording.shape), recording.dtype)
    array = np.concatenate([empty, *recording.read(0, recording.length)])
    return array.reshape(-1) if array.ndim == 2 and 1 in array.shape else array
