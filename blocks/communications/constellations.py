"""Constellations with Gray labels and unit power, and the nearest point to a sample."""

import functools
import math
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import (
    LANES,
    abs2,
    from_parts,
    is_complex,
    load,
    minimum,
    store,
    times,
    where,
    zeros,
)

Name = Literal["bpsk", "4pam", "8pam", "qpsk", "8psk", "16psk", "16qam", "64qam", "256qam"]
MAX_POINTS = 256
TOLERANCE = 1e-3
"""Symbols from a file may be rounded by this much."""


def _by_gray_label(in_order: NDArray[Any]) -> NDArray[Any]:
    """Reorder points so that each one's index is its Gray label."""
    places = np.arange(len(in_order))
    return in_order[np.argsort(places ^ (places >> 1))]


def points_of(constellation: str | NDArray[Any]) -> NDArray[Any]:
    """Return the points in the order of their labels, whose binary digits are the bits.

    >>> points_of("4pam") * 5**0.5
    array([-3., -1.,  3.,  1.])
    """
    if not isinstance(constellation, str):
        size = constellation.size
        if constellation.ndim > 1 or not 2 <= len(np.unique(constellation)) == size <= MAX_POINTS:
            raise BlockError(
                f"must be a list of 2 to {MAX_POINTS} different points.", parameter="constellation"
            )
        return constellation
    return _named_points(constellation).copy()


@functools.cache
def _named_points(constellation: str) -> NDArray[Any]:
    name = {"bpsk": "2pam", "qpsk": "4qam"}.get(constellation, constellation)
    count, family = int(name[:-3]), name[-3:]
    if family == "psk":
        return _by_gray_label(np.exp(2j * np.pi * np.arange(count) / count))
    side = count if family == "pam" else round(count**0.5)
    levels = _by_gray_label(np.arange(1.0 - side, side, 2))
    grid = levels if family == "pam" else np.add.outer(levels, 1j * levels).ravel()
    return np.asarray(grid / np.sqrt(abs2(grid).mean()))


def recognise(symbols: NDArray[Any]) -> str | NDArray[Any]:
    """Return the smallest named constellation that holds the symbols, or else their values."""
    for name in get_args(Name):
        if _named(name).holds(symbols):
            return str(name)
    values = np.unique(symbols)
    if not 2 <= len(values) <= min(MAX_POINTS, len(symbols) // 4):
        raise BlockError(
            f"cannot be told from {len(symbols)} known symbols with {len(values)} different "
            "values. Name it, or list its points.",
            parameter="constellation",
        )
    return values


def slicer_for(points: NDArray[Any], dtype: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the points in the order that `nearest` needs, their grid, and their labels.

    The grid is three numbers: the last column, the last row and 1 / spacing. All are 0 if the
    points do not fill a grid.
    """
    laid_out = _slicer_for(points.tobytes(), points.dtype, np.dtype(dtype))
    return laid_out[0].copy(), laid_out[1].copy(), laid_out[2].copy()


@functools.lru_cache(16)
def _slicer_for(data: bytes, given: np.dtype[Any], dtype: np.dtype[Any]) -> tuple[Any, Any, Any]:
    points = np.frombuffer(data, given)
    across, up = np.unique(points.real), np.unique(points.imag)
    steps = np.concatenate([np.diff(across), np.diff(up)])
    grid = np.zeros(3, np.finfo(dtype).dtype)
    evenly_spaced = np.ptp(steps) < 1e-6 * steps[0]  # to single precision
    if evenly_spaced and len(across) * len(up) == len(points):
        grid[:] = len(across) - 1, len(up) - 1, 1 / steps[0]
    labels = np.lexsort((points.imag, points.real))
    ordered = points[labels] if dtype.kind == "c" else points[labels].real
    return ordered.astype(dtype), grid, labels


@kernel
def _level(offset: Any, last: Any) -> int:
    """Round an offset down to a column or a row, from 0 to `last`."""
    return int(np.uint32(minimum(where(offset > 0, offset, 0.0), last)))  # NaN gives 0


@kernel
def nearest(points: NDArray[Any], grid: Any, value: Any) -> int:
    """Return the index of the point nearest to `value`: by rounding on a grid, else by search."""
    if grid[2]:
        # The second term does not wait for `value`, and the next output waits for this decision.
        offset = times(value, grid[2]) - (times(points[0], grid[2]) - from_parts(value, 0.5, 0.5))
        column = _level(offset.real, grid[0])
        if not is_complex(points):
            return column
        return column * (int(grid[1]) + 1) + _level(offset.imag, grid[1])
    best, least = 0, abs2(value - points[0])
    for index in range(1, len(points)):
        distance = abs2(value - points[index])
        best, least = (index, distance) if distance < least else (best, least)
    return best


class Decider:
    """Gives each symbol the label of the nearest point."""

    def __init__(self, points: NDArray[Any]):
        self.points, self.layout = points, slicer_for(points, complex)
        self.tolerance = TOLERANCE * float(abs(points).max())

    def __call__(self, symbols: NDArray[Any]) -> NDArray[np.int64]:
        return self._decide(symbols)[0]

    def holds(self, symbols: NDArray[Any]) -> bool:
        """Return whether all the symbols are points of the constellation."""
        return self.labels_if_held(symbols) is not None

    def symmetries(self) -> NDArray[Any]:
        """Return the rotations that map the points onto themselves, as factors, from 1 on."""
        outermost = np.isclose(abs(self.points), abs(self.points).max(), 2 * TOLERANCE).sum()
        holds = (
            self.holds(self.points * np.exp(1j * math.tau / m)) for m in range(outermost, 0, -1)
        )
        order = int(outermost) - next(index for index, held in enumerate(holds) if held)
        return np.exp(1j * math.tau * np.arange(order) / order)

    def labels_if_held(self, symbols: NDArray[Any]) -> NDArray[np.int64] | None:
        """Return the symbols' labels, or None if any is not a point."""
        labels, farthest = self._decide(symbols)
        return labels if farthest <= self.tolerance else None

    def _decide(self, symbols: NDArray[Any]) -> tuple[NDArray[np.int64], float]:
        found = np.empty(len(symbols), np.int64)
        values = read_only(np.ascontiguousarray(symbols, complex))
        return found, _label_all(*self.layout, values, found)


@functools.cache
def _named(name: str) -> Decider:
    return Decider(points_of(name))


def decider_for(constellation: str | NDArray[Any]) -> Decider:
    """Return the `Decider` of a named or a listed constellation."""
    is_named = isinstance(constellation, str)
    return _named(str(constellation)) if is_named else Decider(points_of(constellation))


@kernel
def _label_all(
    points: NDArray[Any],
    grid: NDArray[Any],
    labels: NDArray[Any],
    symbols: NDArray[Any],
    found: NDArray[np.int64],
) -> float:
    """Set `found` to the symbols' labels. Returns the greatest distance of one from its point."""
    farthest, fixed = 0.0, (grid[0], grid[1], grid[2])
    for n in range(len(symbols)):  # apart from the look-up, so that it vectorises
        found[n] = nearest(points, fixed, symbols[n])
    for n in range(len(symbols)):
        index = np.uintp(found[n])
        found[n], farthest = labels[index], max(farthest, abs2(symbols[n] - points[index]))
    return math.sqrt(farthest)


def soft_bits_of(symbols: NDArray[Any], variances: NDArray[Any], points: NDArray[Any]) -> Any:
    """Return ln(P(1) / P(0)) for each symbol's bits, the highest first, by the max-log rule."""
    planes = np.empty(((len(points) - 1).bit_length(), len(symbols)), variances.dtype)
    _fill_soft_bits(symbols, variances, points, planes)
    return np.stack(list(planes[::-1]), axis=1).reshape(-1)


@kernel(inline=False)
def _fill_soft_bits(
    symbols: NDArray[Any], variances: NDArray[Any], points: NDArray[Any], planes: NDArray[Any]
) -> None:
    for bit in range(len(planes)):
        plane = planes[bit]
        for n in range(0, len(symbols), LANES):
            values = load(symbols, n)
            to_zero = to_one = zeros(variances) + math.inf
            for label in range(len(points)):
                if label >> bit & 1:
                    to_one = minimum(abs2(values - points[label]), to_one)
                else:
                    to_zero = minimum(abs2(values - points[label]), to_zero)
            store(plane, n, (to_zero - to_one) / load(variances, n))
