"""Sound files, through libsndfile."""

import contextlib
import errno
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.packing import narrow, quantize
from .options import Options
from .recording import PIECE, Recording, Target, Write, spans, truncated

_SUBTYPES = {"int16": "PCM_16", "int24": "PCM_24", "float32": "FLOAT", "float64": "DOUBLE"}
_SET_ADD_PEAK_CHUNK, _UPDATE_HEADER, _RF64_AUTO_DOWNGRADE = 0x1050, 0x1060, 0x1210  # sndfile.h
_UNKNOWN_SIZE = 2**31 - 2**16  # recorders that write to a pipe declare this much or more


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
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
        with source(path) as stored, _Sequential(stored) as file:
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

    return Recording(
        length,
        np.dtype(dtype),
        (info.channels,),
        read,
        float(info.samplerate),
        warnings=warnings,
        details={"stored as": info.subtype_info},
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
    with contextlib.suppress(soundfile.LibsndfileError), _Sequential(path) as file:
        file.seek(file.frames - 1)
        return len(file.read(1)) == 1
    return False


def _count(path: Path) -> int:
    count = 0
    with contextlib.suppress(soundfile.LibsndfileError), _Sequential(path) as file:
        # A read that meets the damage gives nothing, so keep within one block of the codec.
        while read := len(file.read(64 if file.format == "FLAC" else PIECE, "float32")):
            count += read
    return count


def _is_flac(target: Target) -> bool:
    return target.path.suffix.lower() == ".flac"


def check(target: Target) -> None:
    signal, kind = target.signal, target.path.suffix[1:].upper()
    most = 8 if _is_flac(target) else 1024
    if signal.dtype.kind == "c":
        raise BlockError(f"a {kind} file cannot hold {signal}. Use .sigmf-meta, .npy or .csv.")
    if signal.is_events or len(signal.shape) > 1 or len(signal.channel_names) > most:
        raise BlockError(f"a {kind} file cannot hold {signal}. Use .npy, .mat or .csv.")
    fastest = 655_350 if _is_flac(target) else 2**31 - 1
    rate = signal.rate or 0
    if not 1 <= rate <= fastest or abs(rate - round(rate)) > 1e-9 * rate:
        raise BlockError(
            f"a {kind} file needs a rate in whole hertz, up to {fastest:,}, and this is {signal}. "
            "Give the source a rate, resample, or use .npy."
        )
    if _is_flac(target) and target.sample_type.startswith("float"):
        raise BlockError("FLAC holds int16 or int24 samples.", parameter="sample_type")


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    signal, name = target.signal, target.sample_type
    if name == "auto":
        name = "int24" if _is_flac(target) else "float32"
    bits, channels = int(name[-2:]), len(signal.channel_names)
    fits = signal.length is not None and bits // 8 * channels * signal.length < 2**32 - 2**16
    kind = "FLAC" if _is_flac(target) else "WAV" if fits else "RF64"

    def write(items: NDArray[Any]) -> int:
        if name.startswith("float"):
            values, clipped = narrow(items, np.dtype(name))
        else:
            values, clipped = quantize(items, bits)
            values <<= 32 - bits
        with _writing(target.path):
            file.write(values)
        return clipped

    def command(code: int, on: bool) -> None:
        soundfile._snd.sf_command(file._file, code, soundfile._ffi.NULL, on)

    rate = round(signal.rate or 0)
    with (
        _writing(target.path),
        _Sequential(target.draft(), "w", rate, channels, _SUBTYPES[name], format=kind) as file,
    ):
        if kind == "WAV":
            command(_SET_ADD_PEAK_CHUNK, False)  # it holds the time of day
        command(_RF64_AUTO_DOWNGRADE, True)  # to plain WAV, if it stays under 4 GiB
        if kind == "FLAC":
            command(_UPDATE_HEADER, False)  # or a file with no samples would have no header
        yield write
        last = file.frames - 1
        file.close()
        if kind == "FLAC" and last >= 0:  # libsndfile does not tell if its last frame failed
            soundfile.read(target.draft(), start=last)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise OSError(errno.EIO, "Cannot write; the disk may be full", str(path)) from error
