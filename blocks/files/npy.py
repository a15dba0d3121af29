"""NumPy's own format, time first."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal

from .recording import PIECE, Recording, Write


def describe(path: Path) -> Recording:
    array = npy.open_memmap(path, "r")
    if array.dtype.kind not in "biufc" or array.ndim == 0:
        raise BlockError(f"{path.name} holds no array of numbers.")
    step = max(PIECE // max(math.prod(array.shape[1:]), 1), 1)

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for n in range(first, stop, step):
            yield npy.open_memmap(path, "r")[
                n : min(n + step, stop)
            ]  # one map would keep its pages

    return Recording(len(array), array.dtype, array.shape[1:], read)


def check(signal: Signal) -> None:
    """It holds anything."""


@contextlib.contextmanager
def writer(path: Path, signal: Signal) -> Iterator[Write]:
    count = 0

    def write_header() -> None:
        # NumPy pads the header so that the first axis can grow.
        header = {"descr": npy.dtype_to_descr(signal.dtype), "fortran_order": False}
        npy.write_array_header_1_0(file, header | {"shape": (count, *signal.shape)})

    def write(items: NDArray[Any]) -> None:
        nonlocal count
        file.write(items.reshape(-1).view(np.uint8).data)
        count += len(items)

    with path.open("wb") as file:
        write_header()
        yield write
        file.seek(0)
        write_header()
