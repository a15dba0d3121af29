"""Removing impulses from a sound, before a linear filter can smear them.

A voice is itself a train of pulses, which have to stay. So a sample is suspect only if it departs
from its nearest neighbours, or if it towers over even the peaks of the sound about it.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, maximum, minimum, store, where

from ..maths.kernels import gaussian
from ..maths.robust import GAUSSIAN_MAD
from ..maths.sorting import sort_columns, sorting_network
from ..maths.subsampling import spread_over
from .framing import Overlap

_PROBES = 64  # samples behind each median; twice as many gain nothing on speech
_SPIKE = 3.5  # the limit of the distance from the neighbours, in robust standard deviations
_TAIL = 3  # probes beyond the peak on each side: more than a click has, and fewer than a voice
_CLICK = 3.5  # the limit of the magnitude, in those peaks
_SORTING = sorting_network(_PROBES)
_UNUSED = 1e6  # a factor on both limits that leaves sounds alone, and only keeps squares finite
_KERNEL_SIZE = 0.25  # for the excess over a limit, in limits
_FAR = 1.53  # limits, from where 0.16 of one is kept, so that a train of clicks keeps its pitch


@kernel
def _weighted(error: Any, limit: Any) -> Any:
    """Return the error times the correntropy weight of its excess. Within the limit it is whole."""
    error = minimum(maximum(error, limit * -_FAR), limit * _FAR)
    excess = where(abs(error) > limit, abs(error) / limit - 1, 0.0)
    return error * gaussian(excess, _KERNEL_SIZE)


@kernel
def _median_of_five(x: NDArray[Any], n: int) -> Any:
    a, b, c, d = load(x, n - 2), load(x, n - 1), load(x, n + 1), load(x, n + 2)
    e, f = maximum(minimum(a, b), minimum(c, d)), minimum(maximum(a, b), maximum(c, d))
    return maximum(minimum(e, f), minimum(maximum(e, f), load(x, n)))


@kernel
def _half_range(ranked: NDArray[Any], lane: int, trimmed: int) -> float:
    """Return half the range of a lane's sorted probes, without so many at each end."""
    low, high = ranked[trimmed * LANES + lane], ranked[(_PROBES - 1 - trimmed) * LANES + lane]
    return float(high / 2 - low / 2)


@kernel(inline=False)
def _describe(
    x: NDArray[Any], step: int, probes: NDArray[Any], sorting: NDArray[Any], out: NDArray[Any]
) -> None:
    """Set row k of `out` to the median, robust scale and peak of the probes from step k on."""
    ranked = np.zeros(_PROBES * LANES, x.dtype)
    for first in range(0, len(out), LANES):
        count = min(LANES, len(out) - first)
        for lane in range(count):
            for n in range(_PROBES):
                ranked[n * LANES + lane] = x[np.uint64((first + lane) * step + probes[n])]
        sort_columns(ranked, sorting)
        for lane in range(count):
            k, centre = first + lane, ranked[_PROBES // 2 * LANES + lane]
            scale = _half_range(ranked, lane, _PROBES // 4) / GAUSSIAN_MAD
            # A high note has few different values, and the middle half of them may lie close.
            scale = max(scale, _half_range(ranked, lane, _PROBES // 6) / 2)
            if scale == 0:  # most samples are equal, so the others are all the sound that there is
                for sample in x[k * step : (k + 4) * step]:
                    scale = max(scale, abs(sample - centre))
            out[k, 0], out[k, 1] = centre, scale
            out[k, 2] = max(_half_range(ranked, lane, _TAIL), scale)


@kernel(inline=False)
def _suppress(x: NDArray[Any], known: NDArray[Any], tolerance: float, out: NDArray[Any]) -> None:
    """Weight step k + 1 of `x` into row k of `out`, by rows k and k + 1 from `_describe`."""
    step = out.shape[1]
    for k in range(len(out)):
        for n in range(0, step, LANES):
            # The statistics glide from step to step: a jump would have a pitch of its own.
            t, own = (lane_numbers(x) + n) * (1 / step), (k + 1) * step + n
            centre = t * (known[k + 1, 0] - known[k, 0]) + known[k, 0]
            scale = t * (known[k + 1, 1] - known[k, 1]) + known[k, 1]
            peak = t * (known[k + 1, 2] - known[k, 2]) + known[k, 2]
            near = _median_of_five(x, own)
            repaired = near + _weighted(load(x, own) - near, scale * (_SPIKE * tolerance))
            store(out[k], n, centre + _weighted(repaired - centre, peak * (_CLICK * tolerance)))


class ImpulseFilter:
    """Removes impulses from whole steps of about 10 ms, `DELAY` steps late.

    The statistics are those of the nearest four steps. Unless `robust`, it only measures the scale.
    """

    DELAY = 2

    def __init__(self, step: int, dtype: DTypeLike, robust: bool):
        self._step, self._tolerance = step, 1.0 if robust else _UNUSED
        self._samples = Overlap(3 * step, (), dtype)
        self._probes = spread_over(4 * step, _PROBES)
        self._known = Overlap(1, (3,), float)

    def start_from(self, value: float) -> None:
        """Take the past to be constant, so that an offset does not start as a step."""
        self._samples.items.fill(value)
        self._known.items[0, 0] = value

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the signal, and its scale at the end of each of those steps."""
        steps = len(x) // self._step
        x, known = self._samples.join(x), self._known.advance(steps)
        _describe(x, self._step, self._probes, _SORTING, known[1:])
        out = np.empty((steps, self._step), x.dtype)
        _suppress(x, known, self._tolerance, out)
        return out.reshape(-1), known[1:, 1].copy()


class CleanReader:
    """Reads a signal through an `ImpulseFilter`, in pieces of any length and with no delay."""

    def __init__(self, step: int, dtype: DTypeLike):
        self._step, self._filter = step, ImpulseFilter(step, dtype, robust=True)
        self._fed, self._cleaned = 0, np.empty(0, dtype)
        self.lookahead = (ImpulseFilter.DELAY + 1) * step
        """How far the signal must reach beyond a piece."""

    def __call__(self, x: NDArray[Any], origin: int, first: int, stop: int) -> NDArray[Any]:
        """Return the samples from `first`, where the last piece ended. `x` begins at `origin`."""
        delay = ImpulseFilter.DELAY * self._step
        end = -(-stop // self._step) * self._step + delay
        if end > self._fed:
            new = self._filter(x[self._fed - origin : end - origin])[0]
            self._fed, self._cleaned = end, np.concatenate([self._cleaned, new])
        self._cleaned = self._cleaned[len(self._cleaned) - (end - delay - first) :]
        return self._cleaned[: stop - first]
