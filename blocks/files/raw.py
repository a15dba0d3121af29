"""Bare samples, as GNU Radio, rtl_sdr and hackrf_transfer write them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.packing import Packing
from .options import Options
from .recording import Recording, spans

_ENDINGS = {
    "complex64": ".cf32 .fc32 .cfile",
    "complex128": ".cf64",
    "complex_int16": ".cs16 .ci16 .sc16",
    "complex_int8": ".cs8 .ci8 .sc8",
    "complex_uint8": ".cu8",
    "float32": ".f32",
    "float64": ".f64",
    "int16": ".s16",
}
SAMPLE_TYPES = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}


def describe(path: Path, options: Options) -> Recording:
    name = SAMPLE_TYPES.get(path.suffix.lower()) if options.sample_type == "auto" else None
    if (name := name or options.sample_type) == "auto":
        raise BlockError(
            f"{path.name} does not say what its samples are. Choose a type: GNU Radio writes "
            "complex64 or float32, and rtl_sdr complex_uint8.",
            parameter="sample_type",
        )
    return stretch(path, Packing.named(name, options.interleaved), 0, path.stat().st_size)


def stretch(path: Path, packing: Packing, offset: int, size: int) -> Recording:
    """The samples in `size` bytes of a file."""
    item = packing.item_bytes
    length, left = divmod(max(size, 0), item)

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        with path.open("rb") as file:
            file.seek(offset + first * item)
            for span in spans(first, stop, packing.shape):
                yield packing.unpack(file.read((span.stop - span.start) * item))

    cut = (
        f"{path.name} ends within a sample: {length:,} whole samples take {length * item:,} of "
        f"its {size:,} bytes. It is truncated, or its samples are of another type."
    )
    stored = {"stored as": "pairs of " * packing.is_complex + packing.part.name}
    return Recording(
        length,
        packing.dtype,
        packing.shape,
        read,
        warnings=[cut] * bool(left),
        details=stored,
        sample_type=packing.part.name,
    )
