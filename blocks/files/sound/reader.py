"""Sound files, through libsndfile."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..options import Options
from ..recording import PIECE, Recording, joined, spans, truncated
from .parts import Part, Window, is_placeholder, mp3_parts, ogg_parts, sample_chunk, true_size
from .tags import description

# The sample type that holds each libsndfile subtype exactly. Lossy codecs decode to float32.
_SAMPLE_TYPES = {
    "PCM_S8": "int8", "PCM_U8": "int8", "PCM_16": "int16", "PCM_24": "int24", "PCM_32": "int32",
    "DOUBLE": "float64", "ULAW": "mu-law", "ALAW": "a-law",
    "ALAC_16": "int16", "ALAC_20": "int24", "ALAC_24": "int24", "ALAC_32": "int32",
    "IMA_ADPCM": "int16", "MS_ADPCM": "int16", "GSM610": "int16",
}  # fmt: skip
_SAMPLE_BYTES = {
    "PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4,
    "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip
_UNKNOWN_LENGTH = 2**62  # libsndfile gives more than this where a file states none
_FINE_STEP = 64  # samples; every codec's blocks are a multiple of this
_UNREAD_BYTES = 2**12  # a decoder that stops further from the end has met damage, and not a tag


class Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which garbles MP3 and fails in a truncated FLAC file."""

    def seekable(self) -> bool:
        return False


@dataclasses.dataclass(frozen=True)
class _Stream:
    """A file, or a part of one, and what libsndfile must be told about it."""

    path: Path
    part: Part | None = None
    layout: dict[str, Any] = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            source = stack.enter_context(Window(self.path, self.part)) if self.part else self.path
            yield stack.enter_context(Sequential(source, **self.layout))


def describe(path: Path, options: Options) -> Recording:
    try:
        with Sequential(path) as file:
            kind, tags = file.format, file.copy_metadata()
    except soundfile.LibsndfileError as error:
        hint = " Integer samples may have up to 32 bits." * ("unimplemented" in error.error_string)
        raise BlockError(f"cannot read {path.name}: {error.error_string}{hint}") from error
    if kind == "RAW":  # libsndfile takes any .au file without a header for µ-law samples
        raise BlockError(f"{path.name} does not start with the header of a sound file.")
    if kind in ("FLAC", "OGG") and (text := description(path)):
        tags.setdefault("comment", text)
    if kind in ("MP3", "OGG"):
        recording = _chained(path, kind)
    else:
        recording = _flac(path) if kind == "FLAC" else _uncompressed(path)
    return dataclasses.replace(recording, tags=tags)


def _recording(stream: _Stream) -> Recording:
    """As long as the header says."""
    with stream.open() as file:
        length, rate, channels = file.frames, file.samplerate, file.channels
        subtype, stored_as = file.subtype, file.subtype_info
        can_seek = file.format not in ("MP3", "OGG") and soundfile.SoundFile.seekable(file)
    dtype = "float64" if subtype in ("DOUBLE", "PCM_32", "ALAC_32") else "float32"

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        with stream.open() as file:
            if not can_seek:  # lossy decoders give the same samples only from the start
                for span in spans(0, first, ()):
                    file.read(span.stop - span.start, dtype)
            elif first:
                file.seek(first)
            for span in spans(first, stop, (channels,)):
                if subtype == "PCM_16":  # NumPy scales these faster than libsndfile does
                    codes = file.read(span.stop - span.start, "int16", always_2d=True)
                    yield codes * np.float32(2**-15)
                else:
                    yield file.read(span.stop - span.start, dtype, always_2d=True)

    return Recording(
        length,
        np.dtype(dtype),
        (channels,),
        read,
        float(rate),
        details={"stored as": stored_as},
        sample_type=_SAMPLE_TYPES.get(subtype, "float32"),
    )


def _uncompressed(path: Path) -> Recording:
    """WAV and its kin, whose declared size may be too large or too small."""
    recording, info = _recording(_Stream(path)), soundfile.info(path)
    with path.open("rb") as file:
        chunk, is_big_endian = sample_chunk(file), info.endian == "BIG"
        size = true_size(file, chunk) if chunk else 0
    if not chunk:  # libsndfile tells of a short file only in its log
        sizes = re.findall(r"(\d+) \(should be (\d+)\)", info.extra_info)
        is_cut = any(int(found) < int(declared) < _UNKNOWN_LENGTH for declared, found in sizes)
        return dataclasses.replace(recording, warnings=[_cut(path, recording.length)] * is_cut)
    frame_bytes = _SAMPLE_BYTES.get(info.subtype, 0) * info.channels
    if size <= chunk.size and not (is_placeholder(chunk.size) and frame_bytes):
        declared = chunk.size / (frame_bytes or size / max(recording.length, 1) or 1)
        is_cut = size < chunk.size and not is_placeholder(chunk.size)
        warnings = truncated(path, recording.length, int(declared)) if is_cut else []
        return dataclasses.replace(recording, warnings=warnings)
    if not frame_bytes:
        raise BlockError(
            f"{path.name} declares {chunk.size:,} bytes of {info.subtype_info} and holds {size:,}. "
            "Repair its header."
        )
    is_big_endian |= info.format == "AIFF" and info.endian != "LITTLE"
    layout = {"format": "RAW", "subtype": info.subtype, "channels": info.channels}
    layout |= {"samplerate": info.samplerate, "endian": "BIG" if is_big_endian else "LITTLE"}
    recording = _recording(_Stream(path, Part(chunk.offset, chunk.offset + size), layout))
    stale = (
        f"the header of {path.name} is out of date: it declares {chunk.size // frame_bytes:,} "
        f"samples, and holds {recording.length:,}."
    )
    return dataclasses.replace(recording, warnings=[] if is_placeholder(chunk.size) else [stale])


def _cut(path: Path, length: int) -> str:
    return f"{path.name} is truncated after {length:,} samples."


def _flac(path: Path) -> Recording:
    recording = _recording(stream := _Stream(path))
    with contextlib.suppress(soundfile.LibsndfileError), stream.open() as file:
        file.seek(file.frames - 1)
        if len(file.read(1)) == 1:
            return recording
    return _counted(stream, recording)


def _chained(path: Path, kind: str) -> Recording:
    """MP3 and Ogg files, which may be several recordings end to end."""
    with path.open("rb") as file:
        parts = (mp3_parts if kind == "MP3" else ogg_parts)(file)
    recordings = []
    for part in parts:
        is_whole_file = len(parts) == 1 and part.states_length  # which libsndfile reads faster
        recording = _recording(stream := _Stream(path, None if is_whole_file else part))
        if kind == "MP3" or recording.length > _UNKNOWN_LENGTH:
            recording = _counted(stream, recording)
        if part.is_cut and part is parts[-1]:
            recording = dataclasses.replace(recording, warnings=[_cut(path, recording.length)])
        recordings.append(recording)
    if len({(recording.rate, recording.shape) for recording in recordings}) > 1:
        raise BlockError(
            f"{path.name} is {len(parts)} recordings end to end, which differ in rate or in their "
            "channels. Split it."
        )
    return joined(recordings)


def _counted(stream: _Stream, recording: Recording) -> Recording:
    """As long as it turns out to be when it is decoded."""
    length, path, part = 0, stream.path, stream.part
    # A read that meets damage gives nothing, so a second pass goes up to it in small steps.
    for step in PIECE, _FINE_STEP:
        with stream.open() as file:
            try:
                for span in spans(0, length, ()):
                    file.read(span.stop - span.start, "float32")
                while count := len(file.read(step, "float32")):
                    length += count
                break
            except soundfile.LibsndfileError:
                continue
            finally:
                unread = part.stop - part.start - file.name.tell() if part else 0
    if recording.length < _UNKNOWN_LENGTH and (not part or part.states_length):
        warnings = truncated(path, length, recording.length)
    else:
        damage = f"{path.name} cannot be decoded past sample {length:,}; {unread:,} bytes are left."
        warnings = [damage] * (unread > _UNREAD_BYTES)
    return dataclasses.replace(recording, length=length, warnings=warnings)
