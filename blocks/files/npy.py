"""NumPy's own format."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .arrays import along_time
from .options import EventOptions, Options
from .recording import Annotations, Recording, Target, Write, truncated


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)


def describe(path: Path, options: Options) -> Recording:
    with path.open("rb") as file:
        declared, by_column, dtype = read_header(file)
        offset = file.tell()
    shape, warnings = declared, []
    found, needed = (path.stat().st_size - offset) // max(dtype.itemsize, 1), math.prod(declared)
    if found < needed and declared and not dtype.hasobject:
        slowest = -1 if by_column else 0
        whole = found // (needed // declared[slowest])
        shape = (*declared[:-1], whole) if by_column else (whole, *declared[1:])
        warnings = truncated(path, whole, declared[slowest], "columns" if by_column else "rows")

    def take(index: tuple[slice, ...]) -> NDArray[Any]:
        """Without a memory map, which kills the process if the file is then cut short."""
        index += (slice(None),) * (len(shape) - len(index))
        stored, index = (shape[::-1], index[::-1]) if by_column else (shape, index)
        axis = next(axis for axis, part in enumerate(index) if part != slice(None))
        span, step = range(stored[axis])[index[axis]], math.prod(stored[axis + 1 :])
        values = np.empty((*stored[:axis], len(span), *stored[axis + 1 :]), dtype)
        with path.open("rb") as file:
            for number, run in enumerate(values.reshape(math.prod(stored[:axis]), -1)):
                file.seek(offset + (number * stored[axis] + span.start) * step * dtype.itemsize)
                if file.readinto(run.view(np.uint8).data) < run.nbytes:
                    raise BlockError(f"{path.name} holds fewer samples than it declares.")
        return values.T if by_column else values

    return dataclasses.replace(along_time(path, shape, dtype, take, options), warnings=warnings)


def read_events(path: Path, options: EventOptions) -> Annotations:
    """Records as a file sink writes them, or a plain list of times."""
    array = np.load(path, allow_pickle=False)
    columns = {name: array[name] for name in array.dtype.names or ()} or {"time": array}
    if "time" not in columns or array.ndim != 1:
        raise BlockError(f"{path.name} must hold a list of times, or records with a 'time'.")
    labels = columns["label"].astype(str).tolist() if "label" in columns else [""] * len(array)
    return Annotations(columns["time"].astype(float), labels, columns.get("duration", 0.0))


def check(target: Target) -> None:
    """It holds anything."""


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    signal, count = target.signal, 0

    def write_header() -> None:
        # NumPy pads the header so that the first axis can grow.
        header = {"descr": npy.dtype_to_descr(signal.dtype), "fortran_order": False}
        npy.write_array_header_1_0(file, header | {"shape": (count, *signal.shape)})

    def write(items: NDArray[Any]) -> None:
        nonlocal count
        file.write(items.reshape(-1).view(np.uint8).data)
        count += len(items)

    with target.draft().open("wb") as file:
        write_header()
        yield write
        file.seek(0)
        write_header()
