import cmath
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Block,
    BlockError,
    Complex,
    In,
    Inlet,
    Number,
    Out,
    Param,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, load, store

_TABLE = 1024


class FrequencyShift(Block, examples=[{"frequency": -1234.5}]):
    """Move the spectrum up: y = x · exp(j2π · frequency · t), with t = 0 at the first sample.

    The phase comes from the sample's number, so it does not drift. A real input becomes complex.

    >>> FrequencyShift(frequency=1)([1, 1], rate=4).round(9)
    array([1.+0.j, 0.+1.j])
    """

    frequency: Annotated[
        float, Param("The shift; without a rate, in cycles per sample", unit="Hz", live=True)
    ] = 0.0

    period: float = state()
    step: np.float64 = state(np.float64(0))
    turns: np.float64 = state(np.float64(0))
    """The phase at `since`, when the frequency last changed."""
    since: int = state(0)
    phasors: NDArray[Any] = state()

    def setup(self, x: Inlet) -> None:
        self.period = 1 / (x.signal.rate or 1)
        self.phasors = np.empty(_TABLE + LANES, np.result_type(x.dtype, 1j))
        self.retune()

    def retune(self) -> None:
        if abs(self.frequency) * self.period > 1:
            raise BlockError(
                f"must be within ± the rate, {1 / self.period:g}.", parameter="frequency"
            )
        self.turns = (self.turns + (self.position - self.since) * self.step) % 1
        self.since, self.step = self.position, np.float64(self.frequency * self.period)
        self.phasors[:] = np.exp(1j * math.tau * self.step * np.arange(len(self.phasors)))

    @kernel
    def work(self, x: In[Number], y: Out[Complex]) -> None:
        phasors, done = self.phasors, 0
        while done < len(y):
            elapsed = self.position + done - self.since
            offset = elapsed % _TABLE
            count = min(len(y) - done, _TABLE - offset)
            start = cmath.rect(1.0, math.tau * ((self.turns + (elapsed - offset) * self.step) % 1))
            for n in range(0, count, LANES):  # what spills over is overwritten in the next round
                store(y, done + n, load(phasors, offset + n) * start * load(x, done + n))
            done += count
