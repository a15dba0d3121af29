"""Finding bursts, and their symbol clock, by the symmetry of the spectrum's edges.

In any linear modulation, the frequencies f + R/2 and f − R/2 carry the same symbols, with a phase
between them that gives the timing. Their coherence does not depend on the constellation, the
level or a small carrier offset, and hardly on the channel. Noise has none.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..stages.backlog import Backlog
from .baseband import CELL, Band, blank_outliers

HOP = 16
"""Symbols from one spectrum to the next. Each spectrum covers twice as many."""
STEP = 32
"""Spectra that are searched at a time."""
LONGEST = 64
"""Spectra in the longest window, and in the stretch on which a burst is acquired."""
MAX_CLOCK = 4000e-6
"""The largest clock offset that is searched for."""
_THRESHOLD = 9  # on noise, a window's statistic exceeds this about once in e⁹ times
_GAP = 0.2  # of the power in a sighting
_SHORTEST = 4  # spectra in a window
_CLOCKS = np.linspace(-MAX_CLOCK, MAX_CLOCK, 161)  # steps of 50 ppm, which the clock loop closes
_CLOCK_TURNS = np.exp(-2j * np.pi * HOP * np.outer(_CLOCKS, np.arange(4 * LONGEST)))


class Sighting(NamedTuple):
    """A window of spectra in which the edges are coherent."""

    first: int
    stop: int


class Burst(NamedTuple):
    """The opening stretch of a burst, in baseband samples."""

    time: float
    """The centre of a symbol near the burst's start."""
    period: float
    """Samples from one symbol to the next."""
    symbols: int
    """How many symbols from there on seem to belong to it."""


def _windows() -> tuple[list[Sighting], NDArray[Any]]:
    """Return the windows that end in a step, earliest first, and the phasors that sum each.

    A long window is summed for several clock offsets.
    """
    windows, rows, places = [], [], np.arange(LONGEST + STEP)
    for stop in range(LONGEST + 2, LONGEST + STEP + 1, 2):
        length = _SHORTEST
        while length <= LONGEST and stop % (length // 2) == 0:
            inside = (places >= stop - length) & (places < stop)
            most = round(2 * MAX_CLOCK * HOP * length)
            for half_turns in range(-most, most + 1):
                windows.append(Sighting(stop - length, stop))
                rows.append(
                    inside * np.exp(1j * np.pi * half_turns * places / length) / length**0.5
                )
            length *= 2
    return windows, np.array(rows, np.complex64)


_WINDOWS, _WINDOW_SUMS = _windows()


@functools.lru_cache(8)
def _edge_transform(band: Band, rolloff: float) -> tuple[NDArray[Any], float]:
    """Return the matrix that takes samples to the spectrum's edges, and the coherence's scale."""
    # The edges overlap within ±rolloff / 2 of half the symbol rate. Each is weighed by the
    # other's height, which makes them equal in a clean signal.
    most, half = max(math.ceil(rolloff * HOP) - 1, 2), round(HOP * band.samples_per_symbol)
    offsets = np.arange(-most, most + 1) / (2 * HOP)
    rising = np.sin(np.pi / 2 * np.linspace(0, 1, len(offsets) + 2)[1:-1])
    frequencies = np.concatenate([offsets + 0.5, offsets - 0.5]) / band.samples_per_symbol
    places = np.arange(-half, half)
    taper = np.outer(np.cos(np.pi / 2 * places / half), np.append(rising, rising[::-1]))
    transform = taper * np.exp(-2j * np.pi * np.outer(places, frequencies + band.centre))
    # Neighbouring frequencies and spectra are alike, which gives sums twice the variance.
    scale = (rising @ rising) / np.linalg.norm(rising * rising[::-1]) / 2**0.5
    return (transform - transform.mean(axis=0)).astype("F"), scale  # blind to an offset


class Search:
    """Looks through the signal a step at a time. Spectrum c is centred on symbol c · `HOP`."""

    def __init__(self, band: Band, rolloff: float):
        self.transform, self.scale = _edge_transform(band, rolloff)
        self.period, self.half = band.samples_per_symbol, len(self.transform) // 2
        self.earliest = -1
        self.restart(0)

    def restart(self, sample: float) -> None:
        """Start afresh from a sample, and always later than the last time."""
        self.earliest = self.next = max(math.ceil(sample / self.period / HOP), self.earliest + 1)
        self.recent = np.zeros(LONGEST + STEP, np.complex64)

    def sample_of(self, spectrum: int) -> int:
        return round(spectrum * HOP * self.period)

    def step(self, backlog: Backlog) -> Sighting | None:
        """Search the next `STEP` spectra, and return the earliest window with a signal."""
        fresh = self._coherence(self._frames(backlog, self.next, self.next + STEP), self.next)
        self.recent = np.concatenate([self.recent[STEP:], fresh])
        origin, self.next = self.next - LONGEST, self.next + STEP
        (found,) = np.nonzero(abs(_WINDOW_SUMS @ self.recent) > _THRESHOLD**0.5)
        if not len(found):
            return None
        first, stop = _WINDOWS[found[0]]
        return Sighting(max(origin + first, self.earliest), origin + stop)

    def measure(self, backlog: Backlog, sighting: Sighting) -> list[Burst]:
        """Find the stretch around a sighting, and the clock, for which the coherence is highest.

        In a weak signal that stretch may be short by chance, so the longest one is given too.
        """
        origin = max(2 * sighting.first - sighting.stop - _SHORTEST, self.earliest)
        frames = self._frames(backlog, origin, sighting.stop + LONGEST)
        first, stop = sighting.first - origin, sighting.stop - origin
        # What follows a gap is another burst, with another clock.
        powers = frames.var(axis=1)
        (gaps,) = np.nonzero(
            powers[stop:] < _GAP * np.sort(powers[first:stop])[(stop - first) // 2]
        )
        coherence = self._coherence(frames[: stop + gaps[0] if len(gaps) else None], origin)
        sums = np.zeros((len(_CLOCKS), len(coherence) + 1), complex)
        np.cumsum(_CLOCK_TURNS[:, : len(coherence)] * coherence, axis=1, out=sums[:, 1:])

        stops = np.arange(stop, len(coherence) + 1)
        scores = abs(sums[:, stops] - sums[:, first, None]) ** 2 / (stops - first)
        likeliest = int(stops[scores.max(axis=0).argmax()])
        lasts = [likeliest] + [len(coherence)] * (likeliest < min(first + LONGEST, len(coherence)))
        return [self._burst(sums[:, : last + 1], origin, stop) for last in lasts]

    def _burst(self, sums: NDArray[Any], origin: int, sighted: int) -> Burst:
        """Find the start and the clock, from the coherence's running sums up to a burst's end."""
        last = sums.shape[1] - 1
        starts = np.arange(max(sighted - 1, 1))
        scores = abs(sums[:, last, None] - sums[:, starts]) ** 2 / (last - starts)
        first = scores.max(axis=0).argmax()
        # A short burst tells little about its clock, so of offsets that fit alike the least wins.
        clock = (scores[:, first] - (_CLOCKS / MAX_CLOCK) ** 2).argmax()

        # Symbols lie where the clock's phase is a whole number of turns.
        phase = np.angle(sums[clock, last] - sums[clock, first]) / math.tau
        rate = 1 + _CLOCKS[clock]
        symbol = math.ceil(first * HOP * rate + phase)
        time = (origin * HOP + (symbol - phase) / rate) * self.period
        return Burst(time, self.period / rate, int(min(last - first - 1, LONGEST)) * HOP)

    def _frames(self, backlog: Backlog, first: int, stop: int) -> NDArray[Any]:
        """Return the samples for each of some spectra, without outliers and at a level below 1."""
        centres = np.rint(np.arange(first, stop) * (HOP * self.period)).astype(int)
        start = centres[0] - self.half
        cells = -(-(centres[-1] + self.half - start) // CELL)
        samples = blank_outliers(backlog.between(start - CELL, start + (cells + 1) * CELL), CELL)
        samples = (samples * (1 / (abs(samples).max() or 1))).astype(np.complex64)
        shape = len(samples) - 2 * self.half + 1, 2 * self.half
        return np.asarray(as_strided(samples, shape, 2 * samples.strides)[centres - centres[0]])

    def _coherence(self, frames: NDArray[Any], first: int) -> NDArray[Any]:
        """Return each spectrum's coherence, scaled to a variance of about 1 on noise."""
        nominal = np.arange(first, first + len(frames)) * (HOP * self.period)
        edges = (frames @ self.transform).astype(complex).reshape(len(frames), 2, -1)
        powers = np.square(edges.view(float)).sum(axis=2).prod(axis=1)
        cross = np.vecdot(edges[:, 1], edges[:, 0]) / np.sqrt(powers + np.finfo(float).tiny)
        turns = np.exp(-2j * np.pi * (np.rint(nominal) - nominal) / self.period)
        return np.asarray(cross * turns * self.scale, np.complex64)
