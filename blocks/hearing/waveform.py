"""The pitch tracker's stages on the waveform. Each takes and gives whole steps of time."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, total, zeros

from .framing import Overlap
from .impulses import ImpulseFilter

_LEAK = 2.0  # of the high-pass filter, in nepers a step: 32 Hz for voices
_RANGE = 1e12  # how far the level may stray from 1 while squares still fit single precision
_LARGEST = 1e15  # the limit of a sample, for the same reason
_SMALLEST = 1e-300  # the least scale that has a reciprocal
_CUTOFF = 0.48  # of the lower of the two rates
_ZERO_CROSSINGS = 10  # of the resampler's sinc, to each side
_KAISER = 6.0  # the shape of its window, which keeps aliases 60 dB down


@kernel(inline=False, reorder=True)
def _high_pass(
    x: NDArray[Any],
    scales: NDArray[Any],
    last: NDArray[Any],
    out: NDArray[Any],
    levels: NDArray[Any],
) -> None:
    """Filter each step of `x` into a row of `out`, in a unit that fits single precision.

    Each row of `levels` gets the step's scale in that unit, and the unit.
    `last` carries the unit of the output, and the filter's input and output, between calls.
    """
    step = out.shape[1]
    leak, unit, previous, filtered = math.exp(-_LEAK / step), last[0], last[1], last[2]
    for k in range(len(out)):
        if scales[k] > _SMALLEST and not unit / _RANGE < scales[k] < unit * _RANGE:
            unit, filtered = scales[k], 0.0
        samples, row, gain = x[k * step :], out[k], 1 / unit
        for n in range(step):
            filtered = leak * filtered + (samples[n] - previous) * gain
            previous, row[n] = samples[n], min(max(filtered, -_LARGEST), _LARGEST)
        if not 1 / _LARGEST < abs(filtered) < _LARGEST:  # subnormal numbers would be slow
            filtered = 0.0
        levels[k, 0], levels[k, 1] = scales[k] * gain, unit
    last[0], last[1], last[2] = unit, previous, filtered


@kernel(inline=False, reorder=True)
def _cut_rumble(x: NDArray[Any], step: int, last: NDArray[Any]) -> None:
    """Filter in place by the two poles that make `_high_pass` a third-order Butterworth filter.

    It is a state-variable filter, whose low-pass and band-pass outputs `last` carries.
    """
    low, band, turn = last[0], last[1], _LEAK / step
    for first in range(0, len(x), step):
        samples = x[first : first + step]
        for n in range(step):
            # The two updates do not wait for each other, which halves the time.
            rest = samples[n] - low
            samples[n] = rest - (1 + turn) * band
            low, band = low + turn * band, (1 - turn - turn**2) * band + turn * rest
        if abs(low) + abs(band) < 1 / _LARGEST:
            low = band = 0.0
    last[0], last[1] = low, band


@kernel(inline=False)
def _resample(
    x: NDArray[Any], step: int, starts: NDArray[Any], taps: NDArray[Any], out: NDArray[Any]
) -> None:
    for k in range(len(out)):
        for phase in range(len(starts)):
            sums = zeros(x)
            for n in range(0, taps.shape[1], LANES):
                sums += load(x, k * step + starts[phase] + n) * load(taps[phase], n)
            out[k, phase] = total(sums)


@functools.lru_cache(16)
def _windowed_sincs(step: int, new_step: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the first old sample that each new one of a step reads, and its weights."""
    cutoff = _CUTOFF * min(new_step / step, 1)
    reach = min(_ZERO_CROSSINGS / (2 * cutoff), step)
    centres = step + np.arange(new_step) * step / new_step
    starts = np.ceil(centres - reach).astype(np.int64)
    offsets = (starts - centres)[:, None] + np.arange(LANES * math.ceil(2 * reach / LANES))
    window = np.i0(_KAISER * np.sqrt(np.maximum(1 - (offsets / reach) ** 2, 0))) * (offsets < reach)
    taps = np.sinc(2 * cutoff * offsets) * window
    return starts, (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


class Resampler:
    """Turns each `step` samples into `new_step`."""

    DELAY = 1

    def __init__(self, step: int, new_step: int):
        self._step, self._samples = step, Overlap(2 * step)
        self._starts, self._taps = _windowed_sincs(step, new_step)

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        out = np.empty((len(x) // self._step, len(self._starts)), np.float32)
        _resample(self._samples.join(x), self._step, self._starts, self._taps, out)
        return out.reshape(-1)


class Conditioner:
    """Removes impulses, offset and rumble, and resamples, `DELAY` steps late."""

    DELAY = ImpulseFilter.DELAY + Resampler.DELAY

    def __init__(self, step: int, new_step: int, dtype: DTypeLike, robust: bool):
        self._impulses = ImpulseFilter(step, dtype, robust)
        self._resample = Resampler(step, new_step)
        self._levels = Overlap(1 + Resampler.DELAY, (2,), float)
        self._last = np.array([_SMALLEST, 0.0, 0.0])  # the first sound sets the unit
        self._rumble = np.zeros(2)

    def start_from(self, value: float) -> None:
        """Take the past to be constant, so that an offset does not start as a step."""
        self._impulses.start_from(value)
        self._last[1] = value

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the waveform, and for each step's start its robust scale and the unit of both."""
        x, scales = self._impulses(x)
        filtered = np.empty((len(scales), len(x) // len(scales)), np.float32)
        levels = self._levels.advance(len(scales))
        _high_pass(x, scales, self._last, filtered, levels[self._levels.kept :])
        waveform = self._resample(filtered.reshape(-1))
        _cut_rumble(waveform, len(waveform) // len(scales), self._rumble)
        return waveform, levels[: len(scales)].copy()


@kernel
def _between(x: NDArray[Any], position: float) -> float:
    """Interpolate `x` at a position, by the cubic through the four nearest samples."""
    n = int(position)
    t, a, b, c, d = position - n, x[n - 1], x[n], x[n + 1], x[n + 2]
    bend = t * (t - 1) / 6 * ((2 - t) * (a - 2 * b + c) + (1 + t) * (b - 2 * c + d))
    return float(b + t * (c - b) + bend)


@kernel(inline=False)
def cancel(x: NDArray[Any], first: int, periods: NDArray[Any], out: NDArray[Any]) -> None:
    """Set `out` to x[n + T/2] − x[n − T/2], which has no harmonic of the period T (de Cheveigné).

    Row k of `out` is the step from x[first + k · step], between `periods` k and k + 1.
    """
    step = out.shape[1]
    for k in range(len(out)):
        for n in range(step):
            middle, half = first + k * step + n, periods[k + 2 * n // step] / 2
            out[k, n] = _between(x, middle + half) - _between(x, middle - half)
