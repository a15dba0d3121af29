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
from .lags import BIWEIGHT, SQUARE, similarity

# The figures are gross errors on speech among dishes, as in docs/pitch.md, where these give 4.5%.
_PAIRS = 6
"""Pairs of samples for each step, lag and lane. Half as many give 5.5%, and more gain nothing."""
_WAVEFORM_LANES = 6
"""Lanes that hold the waveform. Twice as many outvote the cochlea, and give 7.7%."""
_WAVEFORM_KERNEL = 1.4
"""Where the waveform's biweight ends, in robust standard deviations. It matters little."""
_FLOOR = 0.08
"""Channels weaker than this share of the waveform count for less. Four times this gives 9.2%."""
_LOWEST = 1.25
"""The lowest channel's centre, over fmin. Twice this misses low fundamentals, and gives 15%."""
_HIGHEST = 0.3  # the highest channel's centre, over the rate: below the resampler's cutoff
_WIDENING = 1.6  # the least kernel size, in radians that a channel's centre turns in one lag
_WINDOW = np.array([1, 2, 2, 2, 1], np.float32)  # over steps, so an item averages four of them
_CACHED = 3072  # rows of the cochlea's output at a time, which stay in the cache
_VOICE_FMIN = 60.0  # Hz; for slower signals the ear is scaled down


@kernel(inline=False)
def _level(
    rows: NDArray[Any],
    waveform: NDArray[Any],
    sizes: NDArray[Any],
    smoothing: float,
    levels: NDArray[Any],
) -> None:
    """Put each channel in units of its kernel size, and the waveform beside them."""
    level, size = load(levels, 0), load(sizes, 0)
    is_waveform = lane_numbers(rows) < _WAVEFORM_LANES
    for n in range(len(rows) // LANES):
        channels = load(rows, n * LANES)
        level += (abs(channels) + _FLOOR - level) * smoothing
        run = load(waveform, n) * (1 / _WAVEFORM_KERNEL)
        store(rows, n * LANES, where(is_waveform, run, channels / (level * size)))
    store(levels, 0, level)


@kernel(inline=False)
def _pool(
    rows: NDArray[Any], step: int, midpoints: NDArray[Any], robust: bool, sums: NDArray[Any]
) -> None:
    """Set `sums` to the similarity at each step and lag, added over all the lanes."""
    for k in range(len(sums)):
        for lag in range(sums.shape[1]):
            sums[k, lag] = total(
                similarity(rows, LANES, k * step * LANES, midpoints, lag, BIWEIGHT)
                if robust
                else similarity(rows, LANES, k * step * LANES, midpoints, lag, SQUARE)
            )


@kernel(inline=False)
def _normalise(sums: NDArray[Any], out: NDArray[Any]) -> None:
    """Set `out` to (V − V̄) / (V[0] − V̄).

    V is the windowed sums, and V̄ its mean over the lags.
    """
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
    """Turns each step of a standardised waveform into a row of the summary, `delay` steps late."""

    def __init__(self, rate: float, step: int, fmin: float, lags: int, robust: bool):
        self._step, self._lags, self._robust = step, lags, robust
        size = min(fmin / _VOICE_FMIN, 1)
        centres = erb_spaced(LANES - _WAVEFORM_LANES, _LOWEST * fmin, _HIGHEST * rate, size)
        centres = np.append(centres[:_WAVEFORM_LANES], centres)  # the waveform replaces these
        self._bank = Gammatones(centres, rate, np.float32, size)
        # Kernels widen with frequency, so that no peak is narrow enough to hide between two lags.
        self._sizes = np.maximum(_WIDENING * math.tau * centres / rate, 1).astype(np.float32)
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
