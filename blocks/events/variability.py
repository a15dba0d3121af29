"""The time-domain measures of heart rate variability, in constant memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

_NN50 = 0.05 + 1e-9
"""Seconds. The margin keeps a difference of exactly 50 ms from counting by its rounding."""


class Variability:
    """Running sums over the normal intervals and the differences of adjacent ones."""

    def __init__(self) -> None:
        self.seen = self.count = self.pairs = self.large_steps = 0
        self.latest = math.nan
        # Sums are taken from the first interval, so that a small variance keeps its digits.
        self.origin = math.nan
        self.sums = 0.0, 0.0, 0.0
        """Of the intervals, of their squares, and of the squares of their differences."""

    def add(self, intervals: NDArray[Any]) -> None:
        """Take the next intervals, with NaN for those that are not normal."""
        if not self.count:
            self.origin = float(intervals[np.isnan(intervals).argmin()])
        self.sums, count, pairs, large_steps = _add(intervals, self.latest, self.origin, self.sums)
        self.seen += len(intervals)
        self.count += count
        self.pairs += pairs
        self.large_steps += large_steps
        self.latest = float(intervals[-1])

    def report(self) -> dict[str, Any]:
        results: dict[str, Any] = {"count": self.count, "left_out": self.seen - self.count}
        total, squares, step_squares = self.sums
        if self.count:
            mean = self.origin + total / self.count
            results |= {"mean_interval": mean, "per_minute": 60 / mean if mean else math.inf}
        if self.count > 1:
            variance = (squares - total**2 / self.count) / (self.count - 1)
            results["sdnn_ms"] = 1000 * math.sqrt(max(variance, 0))
        if self.pairs:
            results["rmssd_ms"] = 1000 * math.sqrt(step_squares / self.pairs)
            # The standard divides by the intervals, of which an unbroken run has one more.
            results["pnn50"] = 100 * self.large_steps / (self.pairs + 1)
        return results


@kernel
def _add(
    intervals: NDArray[Any], latest: float, origin: float, sums: tuple[float, float, float]
) -> tuple[tuple[float, float, float], int, int, int]:
    """Add one by one, which rounds the same in any chunks. Returns the sums and the new counts."""
    total, squares, step_squares = sums
    count = pairs = large_steps = 0
    for interval in intervals:
        offset, step, latest = interval - origin, interval - latest, interval
        if not math.isnan(offset):
            count, total, squares = count + 1, total + offset, squares + offset * offset
        if not math.isnan(step):
            pairs, step_squares = pairs + 1, step_squares + step * step
            large_steps += abs(step) > _NN50
    return (total, squares, step_squares), count, pairs, large_steps
