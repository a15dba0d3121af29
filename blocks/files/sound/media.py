"""M4A, the other sound formats that libsndfile lacks, and the sound of a video, through PyAV."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ...common.extras import require
from ..options import Options
from ..recording import Recording, truncated

# Others, such as playlists, would make FFmpeg open further files or addresses.
_CONTAINERS = "mov,aac,asf,amr,wv,ape,ac3,eac3,mp3,matroska,ogg,wav,flac"
_LOSSLESS = ("alac", "flac", "wavpack", "ape", "wmalossless")
_TAGS = {name: name for name in ("title", "artist", "album", "date", "genre", "comment")}
_TAGS |= {"copyright": "copyright", "track": "tracknumber"}
_CODEC_PADDING = 8192  # samples by which a container's duration may exceed what it holds


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its first sound track."""
    av = require("av", "media")
    with (
        path.open("rb") as file,
        av.open(file, options={"format_whitelist": _CONTAINERS}) as container,
    ):
        if not container.streams.audio:
            raise BlockError(f"{path.name} has no sound track.")
        yield container, container.streams.audio[0]


def _samples(frame: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Time comes first, and integers span −1 to 1."""
    stored = frame.to_ndarray()
    values = stored.T if frame.format.is_planar else stored.reshape(frame.samples, -1)
    if stored.dtype.kind == "f":
        return np.asarray(values, dtype)
    scaled = values.astype(dtype) * 2.0 ** (1 - 8 * stored.itemsize)
    return np.asarray(scaled - 1 if stored.dtype.kind == "u" else scaled)


def describe(path: Path, options: Options) -> Recording:
    """Containers state their length only roughly, so the track is decoded to count its samples."""
    length, layouts, warnings = 0, set(), []
    with _opened(path) as (container, track):
        try:
            for frame in container.decode(track):
                length += frame.samples
                layouts.add((frame.sample_rate, len(frame.layout.channels), frame.format.name))
        except require("av", "media").InvalidDataError:
            warnings.append(f"{path.name} cannot be decoded past sample {length:,}.")
        if len(layouts) != 1:
            fault = "changes its rate or its channels on the way" if layouts else "has no samples"
            raise BlockError(f"the sound of {path.name} {fault}.")
        ((rate, channels, number_type),) = layouts
        if "mov" in container.format.name and track.duration:
            declared = round(track.duration * track.time_base * rate)
            warnings += truncated(path, length, declared) * (declared > length + _CODEC_PADDING)
        if (tracks := len(container.streams.audio)) > 1:
            warnings.append(f"only the first of the {tracks} sound tracks of {path.name} is read.")
        codec, stated = (
            track.codec_context.codec,
            {k.lower(): v for k, v in container.metadata.items()},
        )
        stored_as, is_lossless = codec.long_name, codec.name in _LOSSLESS
    is_wide = number_type.startswith(("s32", "dbl"))
    dtype = np.dtype(np.float64 if is_wide else np.float32)

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        done = 0
        with _opened(path) as (container, track):
            for frame in container.decode(track) if first < stop else ():
                if done + frame.samples > first:
                    yield _samples(frame, dtype)[max(first - done, 0) : stop - done]
                if (done := done + frame.samples) >= stop:
                    return

    exact_types = {"s16": "int16", "s32": "int32"} if is_lossless else {}
    return Recording(
        length,
        dtype,
        (channels,),
        read,
        float(rate),
        warnings=warnings,
        details={"stored as": stored_as},
        sample_type=exact_types.get(number_type[:3], dtype.name),
        tags={ours: stated[theirs] for theirs, ours in _TAGS.items() if theirs in stated},
    )
