"""An envelope folded at a known rate: how deep and how brief its cycle is, and when it strikes."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lines import EnvelopeSpectrum

_TRACKING = 0.04
"""The phase follows the envelope within this share of the rate."""
_PHASES = 32
_MOST_SMOOTHED = 8
"""A strike is the mean over an eighth of a cycle, but over so many steps at most."""
_NEAR_CREST = 0.3
"""Cycles to either side of the crest in which a strike is looked for."""
_EDGE = 0.25
"""A strike lasts while it has this share of its greatest power."""


class Rhythm:
    """The cycles of one envelope. `line` is their number, as `lines.fundamental` gives it."""

    def __init__(self, spectrum: EnvelopeSpectrum, line: float):
        from scipy import fft  # it is slow to import

        self.envelope, self.level, self.line = spectrum.envelope, spectrum.level, line
        # The bins around the line give its phase against time, which follows a wandering speed.
        centre, reach = round(line), max(round(_TRACKING * line), 3)
        offsets = np.arange(-reach, reach + 1)
        baseband = np.zeros(fft.next_fast_len(8 * len(offsets)), complex)
        baseband[offsets] = spectrum.bins[centre + offsets] * np.hanning(len(offsets) + 2)[1:-1]
        drift = np.unwrap(np.angle(fft.ifft(baseband))) / (2 * np.pi)
        times = np.arange(len(self.level)) / self.envelope.size
        self.cycles = centre * times + np.interp(times, np.arange(len(drift)) / len(drift), drift)
        """How many have passed at each step. The level is highest near whole numbers."""
        self._phases = np.floor(self.cycles * _PHASES).astype(np.intp) % _PHASES
        self._counts = np.bincount(self._phases)
        self._fitted = _PHASES + len(offsets)

    def _folded(self, values: NDArray[Any]) -> NDArray[Any]:
        """The mean of the values at each phase of the cycle that occurs."""
        occurs = self._counts > 0
        return np.asarray(np.bincount(self._phases, values)[occurs] / self._counts[occurs])

    @functools.cached_property
    def depth(self) -> float:
        """The share of the log envelope's variance that repeats from cycle to cycle."""
        repeating = self._counts[self._counts > 0] @ self._folded(self.level) ** 2
        by_chance = self._fitted / len(self.level)
        return max(float(repeating / (np.sum(self.level**2) or 1)) - by_chance, 0)

    @functools.cached_property
    def _profile(self) -> NDArray[Any]:
        """The mean power at each phase. Peaks rarer than one in two cycles are cut down first."""
        power = self.envelope.power
        rank = len(power) - math.ceil(self.line / 2)
        return self._folded(power.clip(max=np.partition(power, rank)[rank]))

    @property
    def crest(self) -> float:
        """How brief the mean cycle is: its peak over its median, both from its lowest point."""
        heights = self._profile - self._profile.min()
        return float(heights.max() / max(np.median(heights), 1e-30))

    def strikes(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first step of each cycle's strike, and the first after it.

        A strike is the highest stretch near the crest that stands out of the pauses, if any does.
        """
        steps = min(max(int(self.envelope.size / self.line / 8), 1), _MOST_SMOOTHED)
        power = np.convolve(self.envelope.power, np.full(steps, 1 / steps, np.float32), "same")
        # A mean of so many steps of noise exceeds this about once in a thousand.
        least = np.quantile(self._profile, 0.25) * (1 + 3.2 / math.sqrt(steps) + 2.7 / steps)
        whole = np.rint(self.cycles)
        near = np.where(abs(self.cycles - whole) < _NEAR_CREST, power, 0)
        starts = np.flatnonzero(np.diff(whole, prepend=-np.inf))
        highest = np.maximum.reduceat(near, starts).repeat(np.diff(starts, append=len(near)))
        peaks = np.flatnonzero((near == highest) & (near > least))
        peaks = peaks[np.diff(whole[peaks], prepend=-np.inf) != 0]
        edges = np.flatnonzero(
            np.diff(near > np.maximum(least, _EDGE * highest), prepend=0, append=0)
        )
        following = edges.searchsorted(peaks, "right")
        return edges[following - 1], edges[following]
