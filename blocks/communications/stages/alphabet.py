"""A constellation as kernels need it: one record with its points and all that follows from them."""

import cmath
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2

from ..constellations import MAX_POINTS, Decider, nearest, slicer_for
from .records import record_type

_HIGHEST_POWER = 64  # 64-PSK needs it
_CLEAR_MEAN = 0.1  # a mean power below this share of the mean magnitude gives no usable phase


def _alphabet_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return record_type(
        # The first `count` of these are the points, as `nearest` takes them with its grid.
        points=(dtype, MAX_POINTS),
        count="i8",
        grid=(np.finfo(dtype).dtype, 3),
        # The points' mean and variance, and Godard's E|s|⁴ / E|s|² about that mean.
        centre=dtype,
        variance="f8",
        modulus="f8",
        # Whether real points are received in complex samples, as BPSK is.
        on_a_line="?",
        # The largest magnitude, and the least distance between two points.
        largest="f8",
        spacing="f8",
        # The mean squared error of outputs that fall anywhere between the points.
        saturated="f8",
        # How many rotations map the points onto themselves.
        rotations="i8",
        # The least m for which the points' m-th powers have a clear mean: 2 for BPSK, 4 for QAM,
        # and 0 if there is none. Then that mean, for points scaled to a largest magnitude of 1.
        symmetry="i8",
        upright="c16",
        # The rotation that takes the points farthest from themselves: 45° for QAM.
        half_turn=np.promote_types(dtype, "F"),
    )


def measure_alphabet(points: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return an array with one record, which describes the points for signals of a type."""
    return _measured(points.astype(complex).tobytes(), np.dtype(dtype)).copy()


@functools.lru_cache(16)
def _measured(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    points, records = np.frombuffer(data, complex), np.zeros(1, _alphabet_type(dtype))
    alphabet, is_complex = records[0], dtype.kind == "c"
    alphabet.points[: len(points)], alphabet.grid, _ = slicer_for(points, dtype)
    alphabet.count, alphabet.on_a_line = len(points), is_complex and not points.imag.any()
    alphabet.centre, alphabet.variance = alphabet.points[: len(points)].mean(), points.var()
    alphabet.modulus = np.mean(abs(points - points.mean()) ** 4) / points.var()
    gaps = abs(np.subtract.outer(points, points))
    alphabet.largest, alphabet.spacing = abs(points).max(), gaps[gaps > 0].min()
    # An output anywhere between points d apart has a variance of d² / 12 on each axis.
    alphabet.saturated = alphabet.spacing**2 / 12 * (2 if is_complex else 1)
    alphabet.rotations, alphabet.upright = len(Decider(points).symmetries()), 1
    for exponent in range(1, _HIGHEST_POWER + 1):
        powers = (points / alphabet.largest) ** exponent
        if abs(powers.mean()) > _CLEAR_MEAN * abs(powers).mean():
            alphabet.symmetry, alphabet.upright = exponent, powers.mean()
            break
    alphabet.half_turn = cmath.rect(1, math.pi / max(alphabet.symmetry, 1))
    return records


@kernel
def points_in(alphabet: Any) -> Any:
    """Return the points, without the rest of their field."""
    return alphabet.points[: alphabet.count]


@kernel
def decide(alphabet: Any, value: Any) -> Any:
    """Return the point that is nearest to a value."""
    return alphabet.points[np.uintp(nearest(points_in(alphabet), alphabet.grid, value))]


@kernel
def squared_distance(alphabet: Any, value: Any) -> float:
    """Return the squared distance from a value to the nearest point."""
    return float(abs2(value - decide(alphabet, value)))
