"""Samples as bytes, in files, pipes and sockets. Integers span −1 to 1."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

SampleType = Literal[
    "float32", "float64", "int8", "uint8", "int16", "int32",
    "complex64", "complex128", "complex_int8", "complex_uint8", "complex_int16",
]  # fmt: skip


@dataclass(frozen=True)
class Packing:
    """How samples are stored as bytes: the number type, and the parts and channels of an item."""

    part: np.dtype[Any]
    """The type of one stored number. A complex sample is two of them, I first."""
    is_complex: bool
    channels: int = 1
    is_rtl: bool = False
    """The zero of unsigned bytes lies at 127.5, as an RTL-SDR has it, and not at 128."""

    @classmethod
    def named(cls, sample_type: str, channels: int = 1) -> Self:
        part = np.empty(0, sample_type.removeprefix("complex_")).real.dtype
        is_complex = sample_type.startswith("complex")
        return cls(
            part.newbyteorder("<"), is_complex, channels, is_rtl=sample_type == "complex_uint8"
        )

    @property
    def item_bytes(self) -> int:
        return self.part.itemsize * (1 + self.is_complex) * self.channels

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.channels,) if self.channels > 1 else ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest floating type that holds the samples exactly."""
        return np.result_type(self.part, np.complex64 if self.is_complex else np.float32)

    def unpack(self, data: bytes | memoryview) -> NDArray[Any]:
        """The whole items in `data`."""
        count = len(data) // self.item_bytes
        parts = np.frombuffer(data[: count * self.item_bytes], self.part)
        values = parts.astype(np.finfo(self.dtype).dtype, copy=False)
        if self.part.kind in "iu":
            half = 2.0 ** (8 * self.part.itemsize - 1) - self.is_rtl / 2
            if self.part.kind == "u":
                values -= half
            values *= 1 / half
        return values.view(self.dtype).reshape(count, *self.shape)

    def pack(self, items: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """The stored numbers, and how many of them did not fit."""
        if self.is_complex:
            items = np.ascontiguousarray(items, np.result_type(items, np.complex64))
            items = items.view(items.real.dtype)
        if self.part.kind == "f":
            return narrow(items, self.part)
        bits = 8 * self.part.itemsize
        if self.is_rtl:
            items = (items * 127.5 - 0.5) / 128
        codes, clipped = quantize(items, bits)
        return (codes + 2 ** (bits - 1) if self.part.kind == "u" else codes).astype(
            self.part
        ), clipped


def quantize(values: NDArray[Any], bits: int) -> tuple[NDArray[np.int32], int]:
    """Signed codes, and how many values lay beyond ±1 or were NaN. +1 takes the top code."""
    full = 2.0 ** (bits - 1)
    codes = np.rint(np.multiply(values, full, dtype=float))
    clipped = codes.size - np.count_nonzero(np.abs(codes) <= full)
    if clipped:
        codes[np.isnan(codes)] = 0
    return np.clip(codes, -full, full - 1).astype(np.int32), int(clipped)


def narrow(values: NDArray[Any], dtype: DTypeLike) -> tuple[NDArray[Any], int]:
    """The values in another floating type, and how many were too large for it."""
    with np.errstate(over="ignore"):
        result = np.ascontiguousarray(values, dtype)
    if values.dtype.itemsize <= result.itemsize or np.isfinite(result).all():
        return result, 0
    over = np.isinf(result) & np.isfinite(values)
    result[over] = np.copysign(np.finfo(result.dtype).max, result[over])
    return result, int(over.sum())
