"""A phasor whose phase comes from the sample's number, so that it does not drift."""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, kernel, state
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES

_TABLE = 256


class Oscillator(Block):
    """A subclass calls `tune`, and its kernel takes stretches of the phasor from `turning`."""

    step: np.float64 = state(np.float64(0))
    turns: np.float64 = state(np.float64(0))
    """The phase at `since`, when the frequency last changed."""
    since: int = state(0)
    phasors: NDArray[Any] = state()

    def start(self, dtype: np.dtype[Any], phase: float = 0.0) -> None:
        self.turns = np.float64(phase / math.tau)
        self.phasors = np.empty(0, np.result_type(dtype, 1j))

    def tune(self, cycles_per_sample: float) -> None:
        self.turns = (self.turns + (self.position - self.since) * self.step) % 1
        self.since, self.step = self.position, np.float64(cycles_per_sample)
        phasors = np.exp(1j * math.tau * self.step * np.arange(_TABLE + LANES))
        self.phasors = read_only(phasors.astype(self.phasors.dtype))

    @kernel
    def turning(self, done: int, total: int) -> tuple[complex, int, int]:
        """After `done` of a call's items: a factor on `phasors`, the first of those, how many."""
        elapsed = self.position + done - self.since
        first = elapsed % _TABLE
        count = min(total - done, _TABLE - first)
        turns = self.turns + (elapsed - first) * self.step
        return cmath.rect(1.0, math.tau * (turns - math.floor(turns))), first, count
