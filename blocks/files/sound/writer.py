"""Writes sound files without loss, through libsndfile."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ...common.packing import narrow, quantize
from ..recording import Target, Write
from .reader import Sequential
from .tags import copy_tags, family_of

_CONTAINERS = {
    ".wav": "WAV", ".rf64": "RF64", ".w64": "W64", ".flac": "FLAC",
    ".aif": "AIFF", ".aiff": "AIFF", ".caf": "CAF", ".au": "AU",
}  # fmt: skip
# The libsndfile subtypes of each sample type. A container has at most one of them.
_SUBTYPES = {
    "int8": ("PCM_S8", "PCM_U8"),
    "int16": ("PCM_16",),
    "int24": ("PCM_24",),
    "int32": ("PCM_32",),
    "float32": ("FLOAT",),
    "float64": ("DOUBLE",),
    "mu-law": ("ULAW",),
    "a-law": ("ALAW",),
}
_TEXT_TAGS = (
    "title", "artist", "album", "date", "genre", "tracknumber", "comment", "copyright", "license",
)  # fmt: skip
_SET_ADD_PEAK_CHUNK, _UPDATE_HEADER, _RF64_AUTO_DOWNGRADE = 0x1050, 0x1060, 0x1210  # sndfile.h
_LARGEST_RIFF = 2**32 - 2**24  # bytes of samples, leaving room for tags
_FASTEST_FLAC, _FASTEST_EXACT_FLAC = 655_350, 65_535  # between them, it counts in tens of hertz


def _container(target: Target) -> str:
    return _CONTAINERS[target.path.suffix.lower()]


def _subtype(container: str, sample_type: str) -> str | None:
    known = _SUBTYPES.get(sample_type, ())
    return next((name for name in known if soundfile.check_format(container, name)), None)


def _sample_type(target: Target) -> str:
    """The user's choice, or else that of the original, or else the container's finest."""
    container = _container(target)
    if target.sample_type != "auto":
        return target.sample_type
    if target.original and _subtype(container, target.original.sample_type):
        return target.original.sample_type
    return "int24" if container == "FLAC" else "float32"


def _bits(sample_type: str) -> int:
    """The companded types are made from 16-bit samples."""
    return 16 if sample_type.endswith("law") else int(sample_type.lstrip("intfloa"))


def _fits_32_bit_sizes(target: Target) -> bool:
    signal = target.signal
    item_bytes = _bits(_sample_type(target)) // 8 * len(signal.channel_names)
    return signal.length is not None and signal.length * item_bytes < _LARGEST_RIFF


def check(target: Target) -> None:
    signal, kind = target.signal, _container(target)
    most = 8 if kind == "FLAC" else 1024
    if signal.dtype.kind == "c":
        raise BlockError(f"a {kind} file cannot hold {signal}. Use .sigmf-meta, .npy or .csv.")
    if signal.is_events or len(signal.shape) > 1 or len(signal.channel_names) > most:
        raise BlockError(f"a {kind} file cannot hold {signal}. Use .npy, .mat or .csv.")
    fastest = _FASTEST_FLAC if kind == "FLAC" else 2**31 - 1
    rate = signal.rate or 0
    if not 1 <= rate <= fastest or abs(rate - round(rate)) > 1e-9 * rate:
        raise BlockError(
            f"a {kind} file needs a rate in whole hertz, up to {fastest:,}, and this is {signal}. "
            "Give the source a rate, resample, or use .npy."
        )
    if kind == "FLAC" and rate > _FASTEST_EXACT_FLAC and round(rate) % 10:
        raise BlockError(
            f"above {_FASTEST_EXACT_FLAC:,} Hz, a FLAC file needs a rate in tens of hertz, and "
            f"this is {signal}. Use .wav."
        )
    if not _subtype(kind, _sample_type(target)):
        held = [name for name in _SUBTYPES if _subtype(kind, name)]
        raise BlockError(f"{kind} holds {', '.join(held)} samples.", parameter="sample_type")
    if kind == "AIFF" and (signal.endless or (signal.length and not _fits_32_bit_sizes(target))):
        raise BlockError("an AIFF file holds at most 4 GiB. Use .wav.")


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    signal, sample_type, kind = target.signal, _sample_type(target), _container(target)
    original, bits = target.original, _bits(sample_type)
    family = "WAV" if kind == "RF64" else kind
    copies_tags = original is not None and target.like and family_of(target.like) == family
    grows = kind == "WAV" and not _fits_32_bit_sizes(target)

    def write(items: NDArray[Any]) -> int:
        if sample_type.startswith("float"):
            values, clipped = narrow(items, sample_type)
        else:
            values, clipped = quantize(items, bits)
            values = values.astype("int16") if bits == 16 else values << (32 - bits)
        with _writing(target.path):
            file.write(values)
        return clipped

    def command(code: int, on: bool) -> None:
        soundfile._snd.sf_command(file._file, code, soundfile._ffi.NULL, on)

    layout = round(signal.rate or 0), len(signal.channel_names), _subtype(kind, sample_type)
    with (
        _writing(target.path),
        Sequential(target.draft(), "w", *layout, format="RF64" if grows else kind) as file,
    ):
        if file.format != "RF64":
            command(_SET_ADD_PEAK_CHUNK, False)  # it holds the time of day
        command(_RF64_AUTO_DOWNGRADE, grows)  # to plain WAV, if it stays under 4 GiB
        if original and not copies_tags and kind not in ("W64", "AU"):  # these two have no tags
            for name in _TEXT_TAGS:
                if text := original.tags.get(name):
                    setattr(file, name, text)
        if kind == "FLAC":
            command(_UPDATE_HEADER, False)  # or a file with no samples would have no header
        yield write
        length = file.frames
        file.close()
        if kind == "FLAC" and length:  # libsndfile does not tell if its last frame failed
            soundfile.read(target.draft(), start=length - 1)
    if copies_tags and original and target.like:
        aligned = (signal.rate, signal.start, length) == (original.rate, 0, original.length)
        copy_tags(target.like, target.draft(), aligned=aligned)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise OSError(errno.EIO, "Cannot write; the disk may be full", str(path)) from error
