"""Sound files, through libsndfile."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..options import Options
from ..recording import PIECE, Recording, spans, truncated

# The sample type that holds each libsndfile subtype exactly. Lossy codecs decode to float32.
_SAMPLE_TYPES = {
    "PCM_S8": "int8", "PCM_U8": "int8", "PCM_16": "int16", "PCM_24": "int24", "PCM_32": "int32",
    "DOUBLE": "float64", "ULAW": "mu-law", "ALAW": "a-law",
    "ALAC_16": "int16", "ALAC_20": "int24", "ALAC_24": "int24", "ALAC_32": "int32",
    "IMA_ADPCM": "int16", "MS_ADPCM": "int16", "GSM610": "int16",
}  # fmt: skip
_UNKNOWN_SIZE = 2**31 - 2**16  # recorders that write to a pipe declare this much or more


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which garbles MP3 and fails in a truncated FLAC file."""

    def seekable(self) -> bool:
        return False


class _Unclosed(io.FileIO):
    """A WAV file whose sizes were never filled in. libsndfile reads it if the first one is 8."""

    def readinto(self, buffer: Any) -> int:
        first, count = self.tell(), super().readinto(buffer) or 0
        for place in range(max(first, 4), min(first + count, 8)):
            buffer[place - first] = bytes([8 * (place == 4)])
        return count


def describe(path: Path, options: Options) -> Recording:
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        hint = " Integer samples may have up to 32 bits." * ("unimplemented" in error.error_string)
        raise BlockError(f"cannot read {path.name}: {error.error_string}{hint}") from error
    if info.format == "RAW":  # libsndfile takes any .au file without a header for µ-law samples
        raise BlockError(f"{path.name} does not start with the header of a sound file.")
    dtype = "float64" if info.subtype in ("DOUBLE", "PCM_32") else "float32"
    length, warnings = _length(path, info)
    riff = re.search(r"^RIFF : (\d+)", info.extra_info, re.MULTILINE)
    source: Any = contextlib.nullcontext
    if not length and riff and max(int(riff[1]) + 8, 44) < path.stat().st_size:
        source = _Unclosed
        with source(path) as stored:
            length = soundfile.info(stored).frames
        warnings = [f"{path.name} was never closed: it declares 0 samples, and holds {length:,}."]

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        with source(path) as stored, Sequential(stored) as file:
            # Lossy decoders give the same samples only from the start.
            if info.format in ("MP3", "OGG"):
                for span in spans(0, first, ()):
                    file.read(span.stop - span.start, dtype)
            elif first:
                file.seek(first)
            for span in spans(first, stop, (info.channels,)):
                if info.subtype == "PCM_16":  # NumPy scales these faster than libsndfile does
                    codes = file.read(span.stop - span.start, "int16", always_2d=True)
                    yield codes * np.float32(2**-15)
                else:
                    yield file.read(span.stop - span.start, dtype, always_2d=True)

    with Sequential(path) as file:
        tags = file.copy_metadata()
    return Recording(
        length,
        np.dtype(dtype),
        (info.channels,),
        read,
        float(info.samplerate),
        warnings=warnings,
        details={"stored as": info.subtype_info},
        sample_type=_SAMPLE_TYPES.get(info.subtype, "float32"),
        tags=tags,
    )


def _length(path: Path, info: Any) -> tuple[int, list[str]]:
    """The samples that are really there. libsndfile tells of a short file only in its log."""
    length, log = info.frames, info.extra_info
    if info.format == "MP3" or (info.format == "FLAC" and not _reaches_end(path)):
        length = _count(path)
        # Without this tag, the length of an MP3 file is only an estimate.
        with path.open("rb") as file:
            stated = info.format == "FLAC" or re.search(b"Xing|Info", file.read(2**20))
        return length, truncated(
            path, length, info.frames
        ) if stated and info.frames < 2**62 else []
    if "lacks an end-of-stream bit" in log:
        return length, [
            f"{path.name} is truncated after {length:,} samples; it declares no length."
        ]
    if cut := re.search(r"^ *data : (\d+) \(should be (\d+)\)", log, re.MULTILINE):
        declared, found = map(int, cut.groups())
        align = re.search(r"Block Align +: (\d+)", log)
        if align and found // int(align[1]) == length:
            declared //= int(align[1])
        else:
            declared = declared * length // max(found, 1)
        return length, truncated(path, length, declared) * (int(cut[1]) < _UNKNOWN_SIZE)
    stated = re.search(r"^ *Frames +: (\d+)", log, re.MULTILINE)
    riff = re.search(r"Riff size : (\d+) \(should be (\d+)\)", log)
    is_short = info.format == "AIFF" or (riff and int(riff[1]) > int(riff[2]))
    return length, truncated(path, length, int(stated[1])) if stated and is_short else []


def _reaches_end(path: Path) -> bool:
    with contextlib.suppress(soundfile.LibsndfileError), Sequential(path) as file:
        file.seek(file.frames - 1)
        return len(file.read(1)) == 1
    return False


def _count(path: Path) -> int:
    count = 0
    with contextlib.suppress(soundfile.LibsndfileError), Sequential(path) as file:
        # A read that meets the damage gives nothing, so keep within one block of the codec.
        while read := len(file.read(64 if file.format == "FLAC" else PIECE, "float32")):
            count += read
    return count
