"""The pitch tracker's stages on the waveform. Each takes and gives whole steps of time."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, total, zeros

from ..maths.robust import median, robust_scale
from ..maths.subsampling import spread_over
from .framing import Overlap

_CLIP = 3.0  # robust standard deviations; on speech, 1.5 is worse among dishes and 12 in impulses
_UNCLIPPED = 1e6  # the baseline's limit, which only keeps its sums of squares finite
_PROBES = 64  # samples behind each median; twice as many gain nothing on speech
_LEAK = 2.0  # of the high-pass filter, in nepers a step: 32 Hz for voices
_CUTOFF = 0.35  # of the new rate: just above the cochlea's highest channel


@kernel(inline=False)
def _standardise(
    x: NDArray[Any],
    probes: NDArray[Any],
    limit: float,
    last: NDArray[Any],
    out: NDArray[Any],
    levels: NDArray[Any],
) -> None:
    """Clip, high-pass and scale each step of `x` into a row of `out`.

    `levels` gets each step's scale. `last` carries the centre, the scale and the filter's input and
    output from one call to the next.
    """
    real, step = x.dtype.type, out.shape[1]
    values, scratch = np.empty(len(probes), x.dtype), np.empty(len(probes), x.dtype)
    clipped, leak = np.empty(step, x.dtype), real(math.exp(-_LEAK / step))
    high, least = real(limit), np.finfo(x.dtype).tiny
    old_centre, old_scale, previous, high_passed = last[0], last[1], last[2], last[3]
    for k in range(len(out)):
        for n in range(len(probes)):
            values[n] = x[k * step + probes[n]]
        centre = median(values)
        scale = real(robust_scale(values, centre, scratch))
        # Both glide from step to step: a jump would have a pitch of its own.
        drift, growth = (centre - old_centre) / real(step), (scale - old_scale) / real(step)
        samples, row = x[(k + 1) * step :], out[k]
        for n in range(step):
            t = real(np.int32(n))
            middle, reach = old_centre + drift * t, high * (old_scale + growth * t)
            clipped[n] = min(max(samples[n], middle - reach), middle + reach)
        # The median is too rough to subtract, so a high-pass filter takes out the offset.
        for n in range(step):
            high_passed = leak * high_passed + (clipped[n] - previous)
            previous, clipped[n] = clipped[n], high_passed
        for n in range(step):
            size = old_scale + growth * real(np.int32(n)) + least
            row[n] = min(max(clipped[n] / size, -high - high), high + high)
        high_passed = high_passed if scale else real(0)
        old_centre, old_scale, levels[k] = centre, scale, scale
    last[0], last[1], last[2], last[3] = old_centre, old_scale, previous, high_passed


class Standardiser:
    """Removes the offset, divides by the running scale, and clips impulses before any filter."""

    DELAY, LEVEL_DELAY = 2, 1

    def __init__(self, step: int, dtype: DTypeLike, clip: bool):
        self._step, self._limit = step, _CLIP if clip else _UNCLIPPED
        self._samples = Overlap(3 * step, (), dtype)
        self._probes = spread_over(4 * step, min(4 * step, _PROBES))
        self._last = np.zeros(4, dtype)

    def start_from(self, value: float) -> None:
        """Take the past to be constant, so that an offset does not start as a step."""
        self._samples.advance(0).fill(value)
        self._last[::2] = value

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the standardised signal in single precision, and the scale at each step."""
        steps = len(x) // self._step
        out, levels = np.empty((steps, self._step), np.float32), np.empty(steps)
        _standardise(self._samples.join(x), self._probes, self._limit, self._last, out, levels)
        return out.reshape(-1), levels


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
    cutoff = min(_CUTOFF * new_step / step, 0.5)
    # Aliases land above the cochlea, so a short filter will do. Images would land inside it.
    reach = 1 / cutoff if step >= new_step else 8
    centres = step + np.arange(new_step) * step / new_step
    starts = np.ceil(centres - reach).astype(np.int64)
    offsets = (starts - centres)[:, None] + np.arange(LANES * math.ceil(2 * reach / LANES))
    taps = np.sinc(2 * cutoff * offsets) * np.sinc(offsets / reach) * (offsets < reach)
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
