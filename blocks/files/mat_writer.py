"""MAT files of version 5, which MATLAB, Octave and SciPy all load."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .recording import Target, Write

_MAX_BYTES = 2**31 - 2**10
_TOO_LARGE = "a MAT file holds at most 2 GiB. Use .npy."
_TITLE = b"MATLAB 5.0 MAT-file, written by corrflow".ljust(116)  # SciPy's has the time of day


def check(target: Target) -> None:
    signal = target.signal
    if signal.endless and not signal.is_events:
        raise BlockError(f"the signal is endless, and {_TOO_LARGE}")
    if (signal.length or 0) * np.empty(signal.shape, signal.dtype).nbytes > _MAX_BYTES:
        raise BlockError(_TOO_LARGE)


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    """Samples go in `y`, a row each, beside `fs`. Events give a variable for each field."""
    import scipy.io

    signal, held, draft = target.signal, bytearray(), target.draft()

    def write(items: NDArray[Any]) -> None:
        if len(held) + items.nbytes > _MAX_BYTES:
            raise BlockError(_TOO_LARGE)
        held.extend(items.reshape(-1).view(np.uint8).data)

    yield write
    array = np.frombuffer(held, signal.dtype).reshape(-1, *signal.shape)
    variables: dict[str, Any] = {
        name: array[name].astype(object) if array[name].dtype.kind == "U" else array[name]
        for name in signal.dtype.names or ()
    }
    if not signal.is_events:
        labels = {"fs": signal.rate, "start_time": signal.start, "unit": signal.unit}
        variables = {"y": array} | {name: value for name, value in labels.items() if value}
        if len(signal.shape) == 1 and signal.axes:
            variables["channels"] = np.array(signal.channel_names, object)
    with draft.open("wb") as file:
        scipy.io.savemat(file, variables, oned_as="column")
        file.seek(0)
        file.write(_TITLE)
