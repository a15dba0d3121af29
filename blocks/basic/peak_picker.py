import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Event, Events, In, Param, Real, kernel, state

from .levels import CONTEXT, AboveLevel, noise_levels

_CANDIDATE = np.dtype([("place", np.int64), ("height", np.float64)])
_LONGEST_CHAIN = 2**16


class Peak(Event):
    height: Real


class PeakPicker(AboveLevel, examples=[{"factor": 2}, {"level": 0, "min_gap": 0.005}]):
    """Find local maxima at or above a level, as scipy.signal.find_peaks does.

    A flat top counts at its middle. Of peaks that are too close, the highest are kept first.
    The automatic level follows the noise through silence, steps and drift. What lasts longer than
    `burst_length`, or fills over a third of the time, counts as noise.

    >>> PeakPicker(level=1, min_gap=3)([0, 2, 0, 3, 0, 0, 4, 4, 4, 0])["start"]
    array([3, 7])
    """

    min_gap: Annotated[float, Param("Least time from one peak to the next", unit="s", ge=0)] = 0.0

    previous: float = state(math.inf)
    top: int = state(-1)
    """Where the signal last rose to a value above the level, unless it has fallen since."""
    chain: NDArray[Any] = state(np.empty(0, _CANDIDATE))
    """Peaks, each higher than the one before and too close to it, that a later one may undo."""

    def work(self, x: In[Real], peaks: Events[Peak]) -> None:
        levels, cell = np.array([self.threshold]), len(x)
        if self.mode == "auto":
            centres, scales = noise_levels(x, self.cell, self.widening, self.least_scale)
            levels, cell = centres + np.float64(self.factor) * scales, self.cell
            x, self.threshold = x[CONTEXT * cell : -CONTEXT * cell], levels[-1]
        found = np.empty(len(self.chain) + len(x) + 1, _CANDIDATE)
        found[: len(self.chain)] = self.chain
        count, self.top = _maxima(
            x, self.position, self.previous, self.top, levels, cell, found[len(self.chain) :]
        )
        self.previous = float(x[-1])
        now = self.position + len(x) if self.top < 0 else self.top
        self._settle(found[: len(self.chain) + count], now, peaks)

    def finish(self, peaks: Events[Peak]) -> None:
        self._settle(self.chain, 2**62, peaks)

    def _settle(self, found: NDArray[Any], now: int, peaks: Events[Peak]) -> None:
        kept, stop = _thin(found, len(self.chain), self.samples(self.min_gap), now)
        peaks.extend(found["place"][:kept] - peaks.origin, found["height"][:kept])
        self.chain, self.found = found[kept:stop].copy(), self.found + kept


@kernel
def _maxima(
    x: NDArray[Any],
    position: int,
    previous: float,
    top: int,
    levels: NDArray[Any],
    cell: int,
    found: NDArray[Any],
) -> tuple[int, int]:
    """Put the maxima into `found`, given a level for each cell. Returns their count, and `top`."""
    count = 0
    for index, level in enumerate(levels):
        for n in range(np.uintp(index * cell), np.uintp(min((index + 1) * cell, len(x)))):
            if ((x[n] >= level) | (top >= 0)) and x[n] != previous:
                now = position + np.intp(n)
                found[count]["place"], found[count]["height"] = (top + now - 1) >> 1, previous
                count += (x[n] < previous) & (top >= 0)
                top = (now + 1) * ((x[n] > previous) & (x[n] >= level)) - 1
            previous = x[n]
    return count, top


@kernel
def _thin(found: NDArray[Any], stop: int, gap: int, now: int) -> tuple[int, int]:
    """Move the peaks that are sure to the front, and the chain after them. Returns their ends."""
    if gap <= 2:  # no two maxima are closer
        return len(found), len(found)
    kept = 0
    for index in range(stop, len(found) + 1):
        place = found[index]["place"] if index < len(found) else now
        if stop > kept and (
            place - found[stop - 1]["place"] >= gap or stop - kept == _LONGEST_CHAIN
        ):
            first = stop - 1
            for link in range(stop - 2, kept - 1, -1):
                if found[first]["place"] - found[link]["place"] >= gap:
                    first -= 1
                    found[first] = found[link]
            for link in range(first, stop):
                found[kept] = found[link]
                kept += 1
            stop = kept
        if index < len(found) and (
            stop == kept or found[index]["height"] > found[stop - 1]["height"]
        ):
            found[stop] = found[index]
            stop += 1
    return kept, stop
