from typing import Annotated

import numpy as np

from corrflow.runtime import (
    Auto,
    Boolean,
    Events,
    In,
    Inlet,
    Out,
    Param,
    Real,
    kernel,
    state,
)

from ..common.events import Burst
from .levels import AboveLevel, next_above


class Threshold(
    AboveLevel, examples=[{"factor": 2}, {"level": 2, "hysteresis": 1, "min_gap": 0.002}]
):
    """Find the stretches in which a signal is above a level.

    `auto` measures the first 2^20 samples (2^13 of an endless signal), over half of which must
    be noise.

    >>> Threshold(level=1)([0, 2, 3, 0, 0, 5]).bursts[["start", "duration", "peak"]].tolist()
    [(1, 2.0, 3.0), (5, 1.0, 5.0)]
    """

    hysteresis: Annotated[
        float | Auto,
        Param(
            "How far below the level a burst ends; `auto` is half an automatic level's margin",
            ge=0,
            live=True,
        ),
    ] = "auto"
    min_gap: Annotated[float, Param("Bursts with less between them are one", unit="s", ge=0)] = 0.0
    min_duration: Annotated[float, Param("Shorter bursts are left out", unit="s", ge=0)] = 0.0

    release: float = state(0.0)
    gap: int = state()
    shortest: int = state()
    seconds: np.float64 = state()
    high: bool = state(False)
    start: int = state(-1)
    """Of the burst that is not over yet, if any."""
    stop: int = state(0)
    peak: float = state(0.0)

    def setup(self, x: Inlet) -> None:
        super().setup(x)
        self.gap, self.shortest = (
            max(self.samples(self.min_gap), 1),
            self.samples(self.min_duration),
        )
        self.seconds = np.float64(self.period)

    def retune(self) -> None:
        super().retune()
        margin = self.factor * self.scale
        self.release = self.threshold - (
            margin / 2 if self.hysteresis == "auto" else self.hysteresis
        )

    @kernel
    def work(self, x: In[Real], bursts: Events[Burst], above: Out[Boolean]) -> None:
        rise, fall, position = self.threshold, self.release, self.position
        high, start, stop, peak = self.high, self.start, self.stop, self.peak
        above.fill(False)
        n = next_above(x, 0, rise) if start < 0 else 0
        while n < len(x):
            now = position + n
            high = above[n] = (x[n] > rise) | (high & (x[n] > fall))
            if high:
                peak = x[n] if start < 0 else max(peak, x[n])
                start, stop = now if start < 0 else start, now + 1
            elif start >= 0 and now + 1 - stop >= self.gap:
                if stop - start >= self.shortest:
                    bursts.emit(start - position, (stop - start) * self.seconds, peak)
                    self.found += 1
                start = -1
            n = next_above(x, n + 1, rise) if start < 0 else n + 1
        self.high, self.start, self.stop, self.peak = high, start, stop, peak

    def finish(self, bursts: Events[Burst]) -> None:
        if self.start >= 0 and self.stop - self.start >= self.shortest:
            bursts.emit(self.start, (self.stop - self.start) * self.seconds, self.peak)
            self.found += 1
