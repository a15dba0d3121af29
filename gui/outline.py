"""Reading a plot's layers: their extents, an image's cells, and a long line with every spike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.plotting.panels import Image

_FANOUT = 32


def extent(values: NDArray[Any]) -> tuple[float, float] | None:
    """The least and the greatest finite value, if there is any."""
    if values.size and np.isfinite(ends := [values.min(), values.max()]).all():
        return float(ends[0]), float(ends[1])
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else None


def cell_at(image: Image, x: float, y: float) -> float | None:
    """An image's value at a place, or None outside it."""
    ranges, values = (image.x_range, image.y_range), image.values
    parts = [(at - a) / (b - a or 1) for at, (a, b) in zip((x, y), ranges, strict=True)]
    if values.size and all(0 <= part < 1 for part in parts):
        return float(values[int(parts[0] * len(values)), int(parts[1] * values.shape[1])])
    return None


class Outline:
    """`indexed` keeps the extremes of ever longer stretches, so any view costs the same."""

    def __init__(self, x: NDArray[Any], y: NDArray[Any], *, indexed: bool = True):
        self.x, self.y = x, y
        self.ordered = len(x) > 1 and bool((x[1:] >= x[:-1]).all())
        self.levels = [(y, y)]
        while indexed and self.ordered and len(self.levels[-1][0]) > 1000 * _FANOUT:
            low, high = self.levels[-1]
            starts = np.arange(0, len(low), _FANOUT)
            self.levels.append((np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)))

    def within(self, left: float, right: float, columns: int) -> tuple[Any, Any]:
        """The points to draw: the samples, or each column's least and greatest."""
        if not self.ordered:
            return self.x, self.y
        first = max(int(np.searchsorted(self.x, left)) - 1, 0)
        stop = min(int(np.searchsorted(self.x, right, "right")) + 1, len(self.x))
        if stop - first <= 2 * columns:
            return self.x[first:stop], self.y[first:stop]
        borders = np.linspace(max(left, self.x[first]), min(right, self.x[stop - 1]), columns + 1)
        starts = np.searchsorted(self.x, borders[:-1].astype(self.x.dtype))
        starts[0] = first
        level, narrowest = 0, np.diff(starts).min()
        while level + 1 < len(self.levels) and _FANOUT ** (level + 1) <= narrowest:
            level += 1
        size, (low, high) = _FANOUT**level, self.levels[level]
        (starts, column), end = np.unique(starts // size, return_index=True), -(-stop // size)
        y = np.empty((len(starts), 2), self.y.dtype)
        y[:, 0], y[:, 1] = np.fmin.reduceat(low[:end], starts), np.fmax.reduceat(high[:end], starts)
        y[1::2] = y[1::2, ::-1]  # joining like extremes halves the ink that a frame takes
        x = np.repeat(borders[column] if level else self.x[starts], 2)
        x[-1] = self.x[stop - 1]
        return x, y.reshape(-1)
