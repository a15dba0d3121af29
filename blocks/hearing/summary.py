"""The pitch tracker's summary correlogram, at a small part of the full correlogram's cost.

Each channel is divided by its running level, so one kernel size fits all. Channels can then be
pooled at once, and frames that overlap share the sums of each step. Of each row of lanes, the
first few hold a run of the waveform, and the rest the cochlea's channels.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, where, zeros

from ..maths.subsampling import spread_over
from .cochlea import Gammatones, erb_spaced
from .framing import Overlap
from .lags import BIWEIGHT, SQUARE, likeness

_PAIRS = 6  # for each step, lag and lane
_CACHED = 3072  # rows of the cochlea's output at a time
_WINDOW = np.array([1, 2, 2, 2, 1], np.float32)  # over steps
_WAVEFORM_LANES = 6
_WAVEFORM_KERNEL = 1.4  # where the biweight ends, in robust standard deviations
_FLOOR = 0.08  # channels weaker than this part of the waveform count for less
_LOWEST, _HIGHEST = 1.25, 0.3  # the channels' centres: times fmin, and times the rate
_VOICE_FMIN = 60.0  # Hz; for slower signals the ear is scaled down


@kernel(inline=False)
def _level(
    rows: NDArray[Any],
    waveform: NDArray[Any],
    sizes: NDArray[Any],
    pace: float,
    levels: NDArray[Any],
) -> None:
    """Put each channel in units of its kernel size, and the waveform beside them."""
    level, size = load(levels, 0), load(sizes, 0)
    is_waveform = lane_numbers(rows) < _WAVEFORM_LANES
    for n in range(len(rows) // LANES):
        channels = load(rows, n * LANES)
        level += (abs(channels) + _FLOOR - level) * pace
        run = load(waveform, n) * (1 / _WAVEFORM_KERNEL)
        store(rows, n * LANES, where(is_waveform, run, channels / (level * size)))
    store(levels, 0, level)


@kernel(inline=False)
def _pool(
    rows: NDArray[Any], step: int, midpoints: NDArray[Any], robust: bool, sums: NDArray[Any]
) -> None:
    for k in range(len(sums)):
        for lag in range(sums.shape[1]):
            sums[k, lag] = total(
                likeness(rows, LANES, k * step * LANES, midpoints, lag, BIWEIGHT)
                if robust
                else likeness(rows, LANES, k * step * LANES, midpoints, lag, SQUARE)
            )


@kernel(inline=False)
def _normalise(sums: NDArray[Any], out: NDArray[Any]) -> None:
    """(V − V̄) / (V[0] − V̄), with V the windowed sums and V̄ their mean over the lags."""
    for k in range(len(out)):
        row, whole = out[k], zeros(out)
        for lag in range(0, len(row), LANES):
            drops = zeros(row)
            for j in range(len(_WINDOW)):
                drops += (sums[k + j, 0] - load(sums[k + j], lag)) * _WINDOW[j]
            store(row, lag, drops)
            whole += load(row, lag)
        mean = total(whole) / len(row)
        for lag in range(0, len(row), LANES):
            store(row, lag, (mean - load(row, lag)) * (1 / (mean + 0.01)))  # silence gives 0


class Summariser:
    """Gives a row of lags for each step of a standardised waveform."""

    def __init__(self, rate: float, step: int, fmin: float, lags: int, robust: bool):
        self._step, self._lags, self._robust = step, lags, robust
        size = min(fmin / _VOICE_FMIN, 1)
        centres = erb_spaced(LANES - _WAVEFORM_LANES, _LOWEST * fmin, _HIGHEST * rate, size)
        centres = np.append(centres[:_WAVEFORM_LANES], centres)  # the waveform replaces these
        self._bank = Gammatones(centres, rate, np.float32, size)
        # Kernels widen with frequency, so that no peak is narrow enough to hide between two lags.
        self._sizes = np.maximum(1.6 * math.tau * centres / rate, 1).astype(np.float32)
        self._levels = np.full(LANES, _FLOOR, np.float32)

        late = max(int(self._bank.delays[LANES // 2]), _WAVEFORM_LANES)  # a typical channel
        reach = (step + lags) // 2 + 1
        wait = math.ceil((late + reach - step) / step)
        self.delay = wait + len(_WINDOW) // 2
        self._waveform = Overlap(late + _WAVEFORM_LANES // 2)
        self._rows = Overlap(wait * step + reach - late, (LANES,))
        self._midpoints = reach + spread_over(step, _PAIRS) - step // 2
        self._sums = Overlap(len(_WINDOW) - 1, (lags,))

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        count, waveform = len(x) // self._step, self._waveform.join(x)
        sums, batch = self._sums.advance(count), _CACHED // self._step + 1
        for first in range(0, count, batch):
            own = x[first * self._step :][: batch * self._step]
            rows = self._rows.advance(len(own))
            new = rows[self._rows.kept :]
            self._bank.filter(own, new)
            beside = waveform[first * self._step :]
            _level(new.reshape(-1), beside, self._sizes, 1 / self._step, self._levels)
            pooled = sums[self._sums.kept + first :][:batch]
            _pool(rows.reshape(-1), self._step, self._midpoints, self._robust, pooled)
        summary = np.empty((count, self._lags), np.float32)
        _normalise(sums, summary)
        return summary
