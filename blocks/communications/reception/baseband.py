"""From the input to samples at two to nine a symbol."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Inlet, kernel
from corrflow.runtime.simd import LANES, load, total

CELL = 32
"""Baseband samples in each step, and in each stretch over which the level is measured."""
_FEWEST = 4.5  # samples a symbol after decimation; impulses are told by the band beside the signal
# These give a filter that is flat to 0.6 of the new Nyquist frequency, and 54 dB down from it on.
# Any alias would give an impulse another shape at each delay.
_CUTOFF, _LOBES, _KAISER_BETA = 0.8, 8, 5
_BLANKED = 3.5  # times the median magnitude: 1 in 5,000 complex Gaussian samples lies beyond
_BLANKED_REAL = 3.7  # the same for real samples: 2.5 times the rms of noise
_NARROW = 0.25  # an impulse that fills 40% of the band exceeds its neighbours by this share


class Band(NamedTuple):
    """Where the signal lies in the samples that the later stages get."""

    samples_per_symbol: float
    centre: float
    """In cycles per sample."""
    is_real: bool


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


class Decimator:
    """Keeps the band around the centre frequency of an oversampled signal, at a lower rate.

    The filter would smear impulses, so they are blanked ahead of it. That costs little, as there
    each sample holds only a small share of a symbol. The band is not moved to 0: so the radio's
    offset stays a constant, and real samples need no filter against their image.
    """

    def __init__(self, x: Inlet, samples_per_symbol: float, centre: float, blanks: bool):
        """Set the input's geometry. `centre` is in cycles per sample."""
        self.factor = max(int(samples_per_symbol / _FEWEST), 1)
        self.cell, self.blanks = CELL * self.factor, blanks
        self.band = Band(
            samples_per_symbol / self.factor,
            centre * self.factor % 1,
            not x.is_complex and self.factor == 1,
        )
        x.hop, self.context = self.cell, 0
        if self.factor > 1:
            self.reach = _LOBES * self.factor
            places = np.arange(-self.reach, self.reach + 1)
            taps = np.sinc(_CUTOFF * places / self.factor) * np.kaiser(len(places), _KAISER_BETA)
            taps = taps / taps.sum() * np.exp(-2j * np.pi * centre * places)
            self.taps = taps.astype(np.result_type(x.dtype, 1j))
            x.history = x.lookahead = 2 * self.cell
            self.context = x.overlap

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        """Return `CELL` samples for each step in `x`."""
        if self.factor == 1:
            return x
        y = np.empty((len(x) - self.context) // self.factor, complex)
        x = blank_outliers(x, self.cell, spares_wide=True) if self.blanks else x[self.cell :].copy()
        _decimate(x[self.cell - self.reach :], self.taps, self.factor, y)
        return y


@kernel(inline=False)
def _decimate(x: NDArray[Any], taps: NDArray[Any], factor: int, y: NDArray[Any]) -> None:
    for n in range(len(y)):
        sums = load(taps, 0) * load(x, n * factor)
        for k in range(LANES, len(taps), LANES):
            sums += load(taps, k) * load(x, n * factor + k)
        y[n] = total(sums)
