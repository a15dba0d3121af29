"""The part of a recording that the user asks for, whatever its format."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .options import Options
from .recording import Recording, index_of


def select(recording: Recording, options: Options) -> Recording:
    """Apply `rate`, `iq` and `channel`. A lone channel gives plain samples."""
    if options.rate:
        # Without a rate, the start counts samples.
        start = recording.start / (1 if recording.rate else options.rate)
        recording = dataclasses.replace(recording, rate=options.rate, start=start)
    if options.iq:
        recording = _joined(recording)
    count = recording.shape[0] if recording.shape else 1
    column = 0 if recording.shape == (1,) else None
    if options.channel is not None and not recording.picked:
        column = index_of(options.channel, recording.channels or [*map(str, range(count))])
    if column is None or not recording.shape:
        return recording
    return _mapped(
        recording,
        lambda piece: piece[:, column],
        shape=recording.shape[1:],
        channels=recording.channels[column : column + 1],
        units=recording.units[column : column + 1],
    )


def _joined(recording: Recording) -> Recording:
    if recording.shape != (2,) or recording.dtype.kind == "c":
        raise BlockError("needs a file with two real channels.", parameter="iq")
    part = np.dtype(np.float32 if recording.dtype.char in "ef" else np.float64)
    dtype = np.result_type(part, 1j)
    return _mapped(
        recording,
        lambda piece: np.ascontiguousarray(piece, part).view(dtype),
        dtype=dtype,
        shape=(1,),
        channels=(),
        units=recording.units[:1],
    )


def _mapped(
    recording: Recording, change: Callable[[NDArray[Any]], NDArray[Any]], **fields: Any
) -> Recording:
    return dataclasses.replace(
        recording,
        read=lambda first, stop: (change(p) for p in recording.read(first, stop)),
        **fields,
    )
