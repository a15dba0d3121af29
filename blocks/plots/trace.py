"""A signal of any length in bounded memory, without hiding a single spike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Trace:
    """The least and the greatest sample of each bucket. Buckets double whenever they run out."""

    def __init__(self, buckets: int, columns: int, dtype: np.dtype[Any]):
        self.bucket = 1
        self.count = 0
        self.low = np.empty((buckets, columns), dtype)
        self.high = self.low  # until buckets hold more than one sample

    def extend(self, samples: NDArray[Any]) -> None:
        if not len(samples):
            return
        while self.count + len(samples) > self.bucket * len(self.low):
            self._widen()
        index, filled = divmod(self.count, self.bucket)
        starts = np.maximum(np.arange(-filled, len(samples), self.bucket), 0)
        for extreme, stored in (np.fmin, self.low), (np.fmax, self.high):
            new = extreme.reduceat(samples, starts) if self.bucket > 1 else samples
            if filled:
                new[0] = extreme(new[0], stored[index])
            stored[index : index + len(new)] = new
        self.count += len(samples)

    def _widen(self) -> None:
        self.high = self.low.copy() if self.bucket == 1 else self.high
        used = -(-self.count // self.bucket)
        for extreme, stored in (np.fmin, self.low), (np.fmax, self.high):
            stored[: -(-used // 2)] = extreme.reduceat(stored[:used], np.arange(0, used, 2))
        self.bucket *= 2

    def outline(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Sample positions, and values in columns: a zigzag between the extremes."""
        used = -(-self.count // self.bucket)
        if self.bucket == 1:
            return np.arange(used, dtype=float), self.low[:used]
        values = np.stack([self.low[:used], self.high[:used]], axis=1)
        return np.repeat((np.arange(used) + 0.5) * self.bucket, 2), values.reshape(2 * used, -1)

    def extreme_at(self, positions: NDArray[Any]) -> Any:
        """The first column's value at sample positions: in a bucket, the one further from 0."""
        index = np.rint(positions).clip(0, self.count - 1).astype(int) // self.bucket
        low, high = self.low[index, 0], self.high[index, 0]
        return np.where(abs(low) > abs(high), low, high)
