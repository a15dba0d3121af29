"""A wire's recorded samples. Any view of them costs the same, however long they are.

A tape on disk is a file of its items and, for each level k, a file with the least and the greatest
value of every `FANOUT`**k items. Only what a view needs is ever read.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.block.signal import Signal

FANOUT = 8
"""A view reads up to this many rows for each pixel, and the levels add 2/7 to the file's size."""


def as_columns(items: NDArray[Any]) -> NDArray[Any]:
    """Return items as rows of floats. A complex channel takes two columns."""
    rows = np.ascontiguousarray(items).reshape(len(items), math.prod(items.shape[1:]))
    return rows.view(rows.real.dtype) if rows.dtype.kind in "fc" else rows.astype(float)


def level_file(path: Path, level: int) -> Path:
    return path.with_suffix(f".{level}")


@dataclass(frozen=True, eq=False)
class Tape:
    """The items of one wire: in a file, or the latest of an endless signal in memory."""

    wire: str
    signal: Signal
    store: Path | NDArray[Any]
    count: int
    first: int = 0
    """The index on the wire of the tape's first item."""

    @property
    def channels(self) -> int:
        return math.prod(self.signal.shape)

    @property
    def parts(self) -> int:
        """The columns that each channel takes."""
        return 2 if self.signal.dtype.kind == "c" else 1

    @property
    def extent(self) -> tuple[float, float]:
        """The times of its first and last items, including those that are still to come."""
        expected = (self.signal.length or 0) - self.first if isinstance(self.store, Path) else 0
        return self.time(0), self.time(max(self.count, expected, 2) - 1)

    def time(self, index: Any) -> Any:
        return self.signal.start + (self.first + index) * self.signal.period

    def position(self, time: float) -> float:
        """Return the fractional index of a time."""
        return (time - self.signal.start) / self.signal.period - self.first

    def between(self, left: float, right: float) -> tuple[int, int]:
        """Return the index of the first item from `left` on, and of the first after `right`."""
        first, last = (min(max(self.position(time), -1), self.count) for time in (left, right))
        # The margins keep an item that lies on a border, whichever way its time was rounded.
        return max(math.ceil(first - 1e-6), 0), min(math.floor(last + 1e-6) + 1, self.count)

    def read(self, first: int, stop: int) -> NDArray[Any]:
        """Return those of the items from `first` up to `stop` that the tape has."""
        first, stop = max(first, 0), min(stop, self.count)
        if not isinstance(self.store, Path):
            return self.store[first : max(stop, first)]
        return self._rows(0, self.signal.dtype, self.signal.shape, first, stop)

    def at(self, time: float) -> NDArray[Any] | None:
        """Return the columns of the item that is nearest to a time, or None off the tape."""
        index = round(self.position(time))
        return as_columns(self.read(index, index + 1))[0] if 0 <= index < self.count else None

    def outline(self, left: float, right: float, pixels: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the times and columns to draw: the samples, or each pixel's two extremes."""
        period = self.signal.period
        first, stop = self.between(left - period, right + period)
        per_pixel = (right - left) / period / pixels
        if per_pixel <= 2 or stop - first < 2:
            return self.time(np.arange(first, stop)), as_columns(self.read(first, stop))
        level = int(math.log(min(per_pixel, self.count), FANOUT))
        level = level if isinstance(self.store, Path) else 0
        size = FANOUT**level
        low, high = self._extremes(level, first // size, -(-stop // size))
        borders = self.position(left) + per_pixel * np.arange(pixels + 1)
        rows = np.floor(borders / size).astype(int).clip(first // size) - first // size
        rows[0] = 0
        # Of pixels that begin in the same row, the last one holds it.
        used = np.flatnonzero((np.diff(rows, append=len(low)) > 0) & (rows < len(low)))
        values = np.stack(
            [np.fmin.reduceat(low, rows[used]), np.fmax.reduceat(high, rows[used])], axis=1
        )
        values[1::2] = values[1::2, ::-1]  # joining like extremes halves the ink
        times = np.repeat(self.time(borders[used] + per_pixel / 2), 2)
        return times, values.reshape(len(times), -1)

    def _extremes(self, level: int, first: int, stop: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the least and the greatest values in some of a level's stretches."""
        if level == 0:
            columns = as_columns(self.read(first, stop))
            return columns, columns
        like, whole = as_columns(self.read(0, 0)), self.count // FANOUT**level
        rows = self._rows(level, like.dtype, (2, like.shape[1]), first, min(stop, whole))
        if stop > whole:  # the last stretch is short, and is not in the file
            low, high = self._extremes(
                level - 1, whole * FANOUT, -(-self.count // FANOUT ** (level - 1))
            )
            rows = np.concatenate([rows, [[np.fmin.reduce(low), np.fmax.reduce(high)]]])
        return rows[:, 0], rows[:, 1]

    def _rows(
        self, level: int, dtype: np.dtype[Any], shape: tuple[int, ...], first: int, stop: int
    ) -> NDArray[Any]:
        assert isinstance(self.store, Path)
        if stop <= first:
            return np.empty((0, *shape), dtype)
        width = math.prod(shape)
        count, offset = (stop - first) * width, first * width * dtype.itemsize
        values = np.fromfile(level_file(self.store, level), dtype, count, offset=offset)
        return values.reshape(-1, *shape)


@dataclass(frozen=True)
class Excerpt:
    """Some channels of a tape, between two times."""

    tape: Tape
    left: float
    right: float
    channels: tuple[int, ...]

    @property
    def indices(self) -> tuple[int, int]:
        return self.tape.between(self.left, self.right)

    def read(self, first: int, stop: int) -> NDArray[Any]:
        """Return some of the tape's items, with a column for each of the channels."""
        items = self.tape.read(first, stop)
        return items.reshape(len(items), self.tape.channels)[:, self.channels]
