"""The time-domain measures of heart rate variability, in constant memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NN50 = 0.05 + 1e-9
"""Seconds. The margin keeps a difference of exactly 50 ms from counting by its rounding."""


class Variability:
    """Running sums over the normal intervals and the differences of adjacent ones."""

    def __init__(self) -> None:
        self.seen = self.count = self.pairs = self.large_steps = 0
        self.latest = math.nan
        # Sums are taken from the first interval, so that a small variance keeps its digits.
        self.origin = math.nan
        self.total = self.squares = self.step_squares = 0.0

    def add(self, intervals: NDArray[Any]) -> None:
        """Take the next intervals, with NaN for those that are not normal."""
        steps = np.diff(intervals, prepend=self.latest)
        steps, normal = steps[~np.isnan(steps)], intervals[~np.isnan(intervals)]
        if len(normal) and not self.count:
            self.origin = float(normal[0])
        self.total = _add_in_order(self.total, normal - self.origin)
        self.squares = _add_in_order(self.squares, (normal - self.origin) ** 2)
        self.step_squares = _add_in_order(self.step_squares, steps**2)
        self.large_steps += int(np.count_nonzero(abs(steps) > _NN50))
        self.seen += len(intervals)
        self.count += len(normal)
        self.pairs += len(steps)
        self.latest = intervals[-1]

    def report(self) -> dict[str, Any]:
        results: dict[str, Any] = {"count": self.count, "left_out": self.seen - self.count}
        if self.count:
            mean = self.origin + self.total / self.count
            results |= {"mean_interval": mean, "per_minute": 60 / mean if mean else math.inf}
        if self.count > 1:
            variance = (self.squares - self.total**2 / self.count) / (self.count - 1)
            results["sdnn_ms"] = 1000 * math.sqrt(max(variance, 0))
        if self.pairs:
            results["rmssd_ms"] = 1000 * math.sqrt(self.step_squares / self.pairs)
            # The standard divides by the intervals, of which an unbroken run has one more.
            results["pnn50"] = 100 * self.large_steps / (self.pairs + 1)
        return results


def _add_in_order(total: float, values: NDArray[Any]) -> float:
    """Add values one by one. Unlike `np.sum`, this rounds the same however they are chunked."""
    return float(np.append(total, values).cumsum()[-1])
