"""Stored arrays as recordings: which of their axes is time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .options import Options
from .recording import PIECE, OnlyEvents, Recording, spans


def along_time(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    take: Callable[[tuple[slice, ...]], NDArray[Any]],
    options: Options,
) -> Recording:
    """`take` indexes the array. Rows are samples, but a lone row is a signal too."""
    if "time" in (dtype.names or ()):
        raise OnlyEvents(path)
    if dtype.kind not in "biufc" or not 1 <= len(shape) <= 3:
        raise BlockError(f"{path.name} holds no array of numbers with one to three axes.")
    shape = shape if any(shape) else (0,)  # MATLAB's empty array is 0×0
    undecided = options.time_axis == "auto" and len(shape) == 2
    across = options.time_axis == "columns" or (undecided and shape[0] == 1)
    if undecided and not across and shape[1] > max(shape[0], 64) * 4:
        raise BlockError(
            f"{path.name} has {shape[0]:,} rows of {shape[1]:,} values. If each row is a channel, "
            "choose `columns`; if each is one sample, `rows`.",
            parameter="time_axis",
        )
    axis = len(shape) - 1 if across else 0
    item = shape[:axis] + shape[axis + 1 :]

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first, stop, item, 4 * PIECE):
            yield np.moveaxis(take((slice(None),) * axis + (span,)), axis, 0)

    return Recording(shape[axis], dtype, item, read, details={"stored as": dtype.name})
