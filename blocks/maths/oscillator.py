"""A phasor whose phase comes from the sample's number, so that it does not drift."""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, kernel, state
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES

_TABLE = 256  # samples from one exact phase to the next; between them a table of phasors serves


class Oscillator(Block):
    """A base for blocks that need a phasor. They call `tune`, then `next_stretch` in a kernel."""

    step: np.float64 = state(np.float64(0))
    """The frequency, in turns for each sample."""
    turns: np.float64 = state(np.float64(0))
    """The phase at `since`, when the frequency last changed."""
    since: int = state(0)
    phasors: NDArray[Any] = state()

    def start(self, dtype: np.dtype[Any], phase: float = 0.0) -> None:
        self.turns = np.float64(phase / math.tau)
        self.phasors = np.empty(0, np.result_type(dtype, 1j))

    def tune(self, cycles_per_sample: float) -> None:
        """Change the frequency from the present sample on, without a jump in phase."""
        self.turns = (self.turns + (self.position - self.since) * self.step) % 1
        self.since, self.step = self.position, np.float64(cycles_per_sample)
        phasors = np.exp(1j * math.tau * self.step * np.arange(_TABLE + LANES))
        self.phasors = read_only(phasors.astype(self.phasors.dtype))

    @kernel
    def next_stretch(self, done: int, total: int) -> tuple[complex, int, int]:
        """Describe the phasor after `done` of a call's `total` items.

        Returns (factor, first, count): the next `count` values are factor · phasors[first:].
        """
        elapsed = self.position + done - self.since
        first = elapsed % _TABLE
        count = min(total - done, _TABLE - first)
        turns = self.turns + (elapsed - first) * self.step
        return cmath.rect(1.0, math.tau * (turns - math.floor(turns))), first, count
