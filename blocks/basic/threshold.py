from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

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
from corrflow.runtime.simd import LANES, lane_numbers, largest, load, where

from ..common.events import Burst
from ..maths.robust import centre_and_scale
from ..maths.subsampling import some_of
from .levels import CONTEXT, AboveLevel, noise_levels

_MEASURED = 2**14
"""Samples that give the usual level, to 1% of its scale."""
_FLICKER = 0.1
"""Noise, even if smooth and coarse, changes between more of the samples taken than this."""
_SLOPE_CELLS = 32
_DRIFT = 0.05
"""In each cell the centre may rise by this share of the scale, and by twice its usual slope.
A steeper rise is the edge of a burst."""
_BRIDGING_GAP = 64
"""A `min_gap` of so many samples joins up a burst in which only one sample in six is high."""
_DIPS = 4.0
"""The top of a burst stays within so many of its own standard deviations."""


@kernel
def _next_above(x: NDArray[Any], first: int, stop: int, level: Any) -> int:
    """The first index in a range whose value is above `level`; else `stop`."""
    for n in range(first, stop, LANES):
        lanes_left = largest(where(load(x, n) > level, LANES - lane_numbers(x), 0.0))
        if lanes_left:
            return min(n + LANES - int(lanes_left), stop)
    return stop


def _usual_samples(x: NDArray[Any]) -> NDArray[Any]:
    """Some of a signal's samples, but not its leading silence if noise follows that."""
    later = x[np.argmax(x != x[0]) :]
    some = later[some_of(len(later), _MEASURED)]
    is_noise = np.count_nonzero(np.diff(some)) > len(some) * _FLICKER
    return np.asarray(some if is_noise else x[some_of(len(x), _MEASURED)])


class Threshold(
    AboveLevel, examples=[{"factor": 2}, {"level": 2, "hysteresis": 1, "min_gap": 0.002}]
):
    """Find the stretches in which a signal is above a level.

    The automatic level follows the noise through silence, steps and drift. It stays where it is
    during a burst of any length whose top is flat, or whose dips `min_gap` bridges (64 samples
    will do). A lasting rise of that kind is one burst too. Other bursts must be shorter than
    `burst_length`, and fill under a third of the time, or they count as noise.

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
    min_gap: Annotated[
        float, Param("Bursts with less than this time between them count as one", unit="s", ge=0)
    ] = 0.0
    min_duration: Annotated[
        float, Param("Bursts that are shorter than this are left out", unit="s", ge=0)
    ] = 0.0

    fall: float = state(-1.0)
    """The hysteresis, or −1 for `auto`."""
    centre: float = state(0.0)
    scale: float = state(0.0)
    """With `centre`, the noise that the automatic level stands on."""
    floor: float = state(0.0)
    """The centre, but slow to rise, so that it stays below the edge of a burst."""
    usual_centre: float = state(0.0)
    usual_slope: float = state(0.0)
    """How far the signal drifts in a cell."""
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

    def begin(self, x: In[Real]) -> None:
        """Find the usual level, which tells whether a signal starts in a burst or in a pause."""
        super().begin(x)
        if len(x):
            self.centre, self.scale = map(float, centre_and_scale(_usual_samples(x)))
            self.floor = self.usual_centre = self.centre
        if len(x) > (lag := _SLOPE_CELLS * self.cell):
            some = some_of(len(x) - lag)
            self.usual_slope = float(np.median(abs(x[lag:][some] - x[:-lag][some]))) / _SLOPE_CELLS

    def retune(self) -> None:
        super().retune()
        self.fall = -1.0 if self.hysteresis == "auto" else self.hysteresis

    @kernel
    def work(self, x: In[Real], bursts: Events[Burst], above: Out[Boolean]) -> None:
        above.fill(False)
        if self.mode == "fixed":
            self._scan(x, range(len(x)), self.threshold - max(self.fall, 0.0), bursts, above)
        else:
            centres, scales = noise_levels(x, self.cell, self.widening, self.least_scale)
            own = x[CONTEXT * self.cell :]
            for index in range(len(centres)):
                self._follow(centres[index], scales[index])
                margin, first = self.factor * self.scale, index * self.cell
                self.threshold = self.centre + margin
                release = self.threshold - (margin / 2 if self.fall < 0 else self.fall)
                stop = min(first + self.cell, len(above))
                if self.start >= 0 or _next_above(own, first, stop, self.threshold) < stop:
                    self._scan(own, range(first, stop), release, bursts, above)

    @kernel
    def _follow(self, centre: float, scale: float) -> None:
        """Take on the noise that was measured in a cell, unless it is the top of a long burst."""
        if self.scale == 0 and scale > 0:  # the first noise after digital silence
            self.floor = centre
        elif self._is_burst(centre, scale):
            self.centre = self.floor
            return
        self.centre, self.scale = centre, scale
        drift = _DRIFT * scale + 2 * self.usual_slope
        self.floor = min(centre, self.floor + drift) if scale > 0 else centre

    @kernel
    def _is_burst(self, centre: float, scale: float) -> bool:
        """Whether a cell would be one unbroken burst at the level so far."""
        if self.gap >= _BRIDGING_GAP:
            height = centre + scale
        elif centre - _DIPS * scale > self.floor:
            height = centre
        else:  # the envelope of louder noise is raised too, but keeps dipping to the floor
            return False
        # A burst that has begun goes on while it stays above half the margin.
        factor = self.factor / 2 if self.start >= 0 else self.factor
        return height > max(self.floor, self.usual_centre) + factor * self.scale

    @kernel
    def _scan(
        self, x: NDArray[Any], part: range, fall: float, bursts: Events[Burst], above: NDArray[Any]
    ) -> None:
        """Go through a part of the samples at the present level."""
        rise, position = self.threshold, self.position
        high, start, stop, peak = self.high, self.start, self.stop, self.peak
        # `emit` counts from the first sample of the history.
        origin = position - (CONTEXT * self.cell if self.mode == "auto" else 0)
        n = _next_above(x, part.start, part.stop, rise) if start < 0 else part.start
        while n < part.stop:
            now = position + n
            high = above[n] = (x[n] > rise) | (high & (x[n] > fall))
            if high:
                peak = x[n] if start < 0 else max(peak, x[n])
                start, stop = now if start < 0 else start, now + 1
            elif start >= 0 and now + 1 - stop >= self.gap:
                if stop - start >= self.shortest:
                    bursts.emit(start - origin, (stop - start) * self.seconds, peak)
                    self.found += 1
                start = -1
            n = _next_above(x, n + 1, part.stop, rise) if start < 0 else n + 1
        self.high, self.start, self.stop, self.peak = high, start, stop, peak

    def finish(self, bursts: Events[Burst]) -> None:
        if self.start >= 0 and self.stop - self.start >= self.shortest:
            bursts.emit(self.start, (self.stop - self.start) * self.seconds, self.peak)
            self.found += 1
