"""Sound files, through libsndfile."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal

from .recording import PIECE, Recording, Write


def describe(path: Path) -> Recording:
    info = soundfile.info(path)
    dtype = "float64" if info.subtype in ("DOUBLE", "PCM_32") else "float32"

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        yield from soundfile.blocks(
            path, PIECE, start=first, stop=stop, dtype=dtype, always_2d=True
        )

    return Recording(info.frames, np.dtype(dtype), (info.channels,), read, float(info.samplerate))


def check(signal: Signal) -> None:
    if signal.is_events or signal.dtype.kind == "c" or len(signal.shape) > 1:
        raise BlockError(f"a WAV file cannot hold {signal}. Use .npy or .csv.")
    if not signal.rate or abs(signal.rate - round(signal.rate)) > 1e-9 * signal.rate:
        raise BlockError(
            f"a WAV file needs a rate in whole hertz, and this is {signal}. Give the source one."
        )


@contextlib.contextmanager
def writer(path: Path, signal: Signal) -> Iterator[Write]:
    """Floating-point samples, so that nothing clips."""
    channels = len(signal.channel_names)
    fits = signal.length is not None and 4 * channels * signal.length < 2**32 - 2**16
    rate = round(signal.rate or 0)
    with soundfile.SoundFile(
        path, "w", rate, channels, "FLOAT", format="WAV" if fits else "RF64"
    ) as file:
        yield lambda items: file.write(items.astype(np.float32, copy=False))
