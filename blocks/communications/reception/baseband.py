"""From the input to samples at two to nine a symbol."""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Inlet, kernel
from corrflow.runtime.simd import LANES, load, total

CELL = 32
"""Baseband samples in each step, and in each stretch over which the level is measured."""
_LEAST_DECIMATED = 9  # samples a symbol; below this, impulses are removed at the input's own rate
# These give a low-pass that is flat to 0.8 of its cutoff, and 54 dB down from 1.2 of it.
_LOBES, _KAISER_BETA = 8, 5
_BLANKED = 3.5  # times the median magnitude: 1 in 5,000 complex Gaussian samples lies beyond
_BLANKED_REAL = 3.7  # the same for real samples: 2.5 times the rms of noise
_NARROW = 0.25  # an impulse that fills 40% of the band exceeds its neighbours by this share


def blank_outliers(x: NDArray[Any], cell: int, spares_wide: bool = False) -> NDArray[Any]:
    """Return whole cells of samples but for the first and the last, with zeros for the outliers.

    The level is the highest median magnitude of a cell and its two neighbours, so that the edges
    of a burst are no outliers. `spares_wide` leaves impulses that a filter has already spread, as
    they keep their shape through decimation and can be fitted after it.
    """
    cells = x.reshape(-1, cell)
    sizes = abs(cells)
    medians = np.sort(sizes)[:, cell // 2, None]
    levels = np.maximum(np.maximum(medians[:-2], medians[2:]), medians[1:-1])
    factor = _BLANKED if x.dtype.kind == "c" else _BLANKED_REAL
    struck = cell + np.flatnonzero(sizes[1:-1] / factor > levels)
    if spares_wide:
        around = x[struck[:, None] + np.arange(-2, 3)]
        bends = abs(around[:, 1:-1] - around[:, :-2] / 2 - around[:, 2:] / 2).max(axis=1)
        struck = struck[bends > _NARROW * abs(x[struck])]
    blanked = x[cell:-cell].copy()
    blanked[struck - cell] = 0
    return blanked


class Downconverter:
    """Moves the centre frequency to 0 and, if the signal is oversampled, decimates it.

    The decimation filter would smear impulses, so they are blanked ahead of it. That costs little,
    as there each sample holds only a small share of a symbol. A real signal that is not decimated
    passes unchanged, as the filter against its image would smear them too.
    """

    def __init__(self, x: Inlet, samples_per_symbol: float, centre: float, blanks: bool):
        """Set the input's geometry. `centre` is in cycles per sample."""
        decimates = samples_per_symbol >= _LEAST_DECIMATED
        self.factor = int(samples_per_symbol // 2) if decimates else 1
        self.centre, self.cell, self.blanks = centre, CELL * self.factor, blanks
        self.decimates = decimates
        self.real_centre = None if decimates or x.is_complex else centre
        """The centre of a signal that stays real, in cycles per sample."""
        self.reach = _LOBES * self.factor * self.decimates
        places = np.arange(-self.reach, self.reach + 1)
        taps = np.sinc(places / self.factor) * np.kaiser(len(places), _KAISER_BETA)
        taps = taps / taps.sum() * np.exp(-2j * np.pi * centre * places)
        self.taps = taps.astype(np.result_type(x.dtype, 1j))
        x.hop = self.cell
        x.history = x.lookahead = 2 * self.cell * self.decimates
        self.context = x.overlap

    def __call__(self, x: NDArray[Any], first_step: int) -> NDArray[Any]:
        """Return `CELL` samples for each step in `x`."""
        steps = (len(x) - self.context) // self.cell
        if self.decimates:
            x = (
                blank_outliers(x, self.cell, spares_wide=True)
                if self.blanks
                else x[self.cell :].copy()
            )
            x = x[self.cell - self.reach :]
        elif not self.centre or self.real_centre:
            return x
        y = np.empty(steps * CELL, complex)
        _mix_down(x, self.taps, self.factor, self.centre * self.factor, first_step * CELL, y)
        return y


@kernel(inline=False)
def _mix_down(
    x: NDArray[Any], taps: NDArray[Any], factor: int, turns: float, first: int, y: NDArray[Any]
) -> None:
    """Filter the band and decimate it, and then turn it back by `turns` for each output."""
    step = cmath.rect(1.0, -math.tau * turns)
    for cell in range(0, len(y), CELL):
        phasor = cmath.rect(1.0, -math.tau * ((first + cell) * turns % 1))
        for n in range(cell, cell + CELL):
            sums = load(taps, 0) * load(x, n * factor)
            for k in range(LANES, len(taps), LANES):
                sums += load(taps, k) * load(x, n * factor + k)
            y[n] = total(sums) * phasor
            phasor *= step


class Backlog:
    """The baseband samples that are still needed. Indices count from the signal's first sample."""

    def __init__(self, leading_zeros: int):
        self.memory = np.zeros(leading_zeros, complex)
        self.samples, self.first = self.memory, -leading_zeros

    @property
    def stop(self) -> int:
        return self.first + len(self.samples)

    def extend(self, fresh: NDArray[Any], needed_from: int) -> None:
        """Add samples, and forget those before an index."""
        dropped = min(max(needed_from - self.first, 0), len(self.samples))
        kept = self.samples[dropped:]
        count = len(kept) + len(fresh)
        if count > len(self.memory):
            self.memory = np.empty(2 * count, complex)
        self.memory[: len(kept)], self.memory[len(kept) : count] = kept, fresh
        self.samples, self.first = self.memory[:count], self.first + dropped

    def between(self, start: int, stop: int) -> NDArray[Any]:
        return self.samples[start - self.first : stop - self.first]
