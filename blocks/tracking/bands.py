"""Stage 2: split each lead into three octave bands, and measure the energy in each.

Motion and the slow waves between pulses lie in the low band, muscle noise and hum in the high one,
so one band is usually clean when another is not.

The signal is cut into frames, each with a margin of its own, so that no result depends on how the
input arrived. From here on it has a lower rate, and one of its samples is called a step.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, maximum, minimum, store, total, zeros

from .repair import repair_impulses, sorted_three

BANDS = 3
BAND_EDGES = (0.6, 1.2, 2.4, 4.2)
"""In cycles in a pulse's duration: for a QRS complex, 6 to 42 Hz, which ends below mains hum."""
STEPS_IN_A_PULSE = 12
"""The fewest that carry the highest band."""
LOW_PASS_REACH = 4 / 3
"""In steps. A Hann window of this reach has its first null a little above half the step rate."""
SHORTEST_REPAIRED = 9
"""In samples. The peak of a shorter pulse cannot be told from an impulse."""
SINGLE_PRECISION = 1e-8, 1e8
"""Signals of such a size are processed in single precision, which is faster. It leaves them room to
change a millionfold."""
HEADROOM = 1e-4
"""Samples are limited to this share of the largest number that can be squared."""
KEPT_FRAMES = 7
"""The frames whose median level counts. Three may be empty or spoilt without changing it."""

# These are in pulse durations, to each side of a sample.
REPAIR_REACH = 0.08  # impulses last less than this, and no pulse's peak does
FILTER_REACH = 1.5
ENERGY_REACH = 0.35
SHAPE_REACH = 1.1  # wide pulses fit, and their neighbours stay out


class Layout(NamedTuple):
    """The sizes of a frame and its filters."""

    stride: int
    """Input samples in a step."""
    pulse: float
    """Steps in a pulse's duration."""
    length: int
    """Steps in a frame."""
    margin: int
    """Steps before and after a frame. In every array, the frame starts at this step."""
    repair_reach: int
    """In input samples; 0 leaves impulses in."""
    low_pass: NDArray[Any]
    band_passes: NDArray[Any]
    energy_window: NDArray[Any]

    def in_precision(self, dtype: Any) -> "Layout":
        filters = self.low_pass, self.band_passes, self.energy_window
        low_pass, band_passes, energy_window = (taps.astype(dtype) for taps in filters)
        return self._replace(
            low_pass=low_pass, band_passes=band_passes, energy_window=energy_window
        )


class Frames(NamedTuple):
    """The latest frames. Frame f is row f % KEPT_FRAMES of each array, and the next axis is leads.

    Where there are bands, each lead has `BANDS` rows in turn, from low to high.
    """

    repaired: NDArray[Any]
    """At the input's rate."""
    decimated: NDArray[Any]
    bands: NDArray[Any]
    energy: NDArray[Any]
    sizes: NDArray[Any]
    """For the frame being searched: each lead's part of the size at each step, and their sum."""
    scratch: NDArray[Any]
    """Two rows as long as a frame of the input."""


@functools.lru_cache  # designing the filters takes as long as tracking a short strip
def plan_layout(pulse_samples: float, frame_samples: float, robust: bool) -> Layout:
    stride = max(int(round(pulse_samples, 6) / STEPS_IN_A_PULSE), 1)
    pulse = pulse_samples / stride
    filter_reach = round(FILTER_REACH * pulse)
    cutoffs = np.minimum(np.array(BAND_EDGES) / pulse, 0.5)
    low_passes = np.sinc(2 * np.outer(cutoffs, np.arange(-filter_reach, filter_reach + 1)))
    low_passes *= _hann(filter_reach)
    low_passes /= low_passes.sum(axis=1, keepdims=True)
    low_pass_reach = round(LOW_PASS_REACH * stride)
    repair_reach = round(REPAIR_REACH * pulse_samples) if pulse_samples >= SHORTEST_REPAIRED else 0
    unfinished = math.ceil((low_pass_reach + 3 * repair_reach) / stride)  # steps at each end
    return Layout(
        stride=stride,
        pulse=pulse,
        length=round(frame_samples / stride),
        margin=unfinished + filter_reach + round(SHAPE_REACH * pulse) + 1,
        repair_reach=repair_reach if robust else 0,
        low_pass=_hann(low_pass_reach),
        band_passes=np.diff(low_passes, axis=0),
        energy_window=_hann(round(ENERGY_REACH * pulse)),
    )


def working_precision(first_frame: NDArray[Any]) -> Any:
    """The number type for all the stages, from the range of each lead at the signal's start."""
    extents = np.ptp(first_frame.astype(float), axis=0) if len(first_frame) else np.ones(1)
    low, high = SINGLE_PRECISION
    return np.float32 if low < extents.min() and extents.max() < high else np.float64


def _hann(reach: int) -> NDArray[Any]:
    window = np.hanning(2 * reach + 3)[1:-1]
    return np.asarray(window / window.sum())


def empty_frames(layout: Layout, leads: int) -> Frames:
    steps, dtype = layout.length + 2 * layout.margin, layout.low_pass.dtype
    return Frames(
        repaired=np.zeros((KEPT_FRAMES, leads, steps * layout.stride), dtype),
        decimated=np.zeros((KEPT_FRAMES, leads, steps), dtype),
        bands=np.zeros((KEPT_FRAMES, leads * BANDS, steps), dtype),
        energy=np.zeros((KEPT_FRAMES, leads * BANDS, steps), dtype),
        sizes=np.zeros((leads + 1, steps), dtype),
        scratch=np.zeros((2, steps * layout.stride), dtype),
    )


@kernel
def split_frame(x: NDArray[Any], layout: Layout, frames: Frames, row: int) -> None:
    """Fill one row of `frames` from a frame of samples with its margins, which may end early."""
    scratch = frames.scratch
    for lead in range(x.shape[1]):
        repaired, decimated = frames.repaired[row, lead], frames.decimated[row, lead]
        samples = scratch[0] if layout.repair_reach else repaired
        _copy_lead(x, lead, samples)
        if layout.repair_reach:
            repair_impulses(samples, layout.repair_reach, scratch[1], repaired)
        _decimate(repaired, layout.low_pass, layout.stride, scratch[0], decimated)
        _split(decimated, layout.band_passes, frames.bands[row, lead * BANDS :])
        for band in range(lead * BANDS, (lead + 1) * BANDS):
            filtered, squares = frames.bands[row, band], scratch[0, : len(decimated)]
            for n in range(0, len(filtered), LANES):
                store(squares, n, load(filtered, n) * load(filtered, n))
            _filter(squares, layout.energy_window, frames.energy[row, band])


@kernel
def _copy_lead(x: NDArray[Any], lead: int, y: NDArray[Any]) -> None:
    """Copy one column in the precision of `y`, and continue it with its last value.

    Its offset is taken off, as that would use up the digits, and what could not be squared is cut.
    """
    _, offset, _ = sorted_three(x[0, lead], x[len(x) // 2, lead], x[-1, lead])
    limit = x.dtype.type(math.sqrt(np.finfo(y.dtype).max) * HEADROOM)
    if x.shape[1] == 1:  # the same loop, which vectorises once its stride is known
        for n in range(len(x)):
            y[n] = minimum(maximum(x[n, 0] - offset, -limit), limit)
    else:
        for n in range(len(x)):
            y[n] = minimum(maximum(x[n, lead] - offset, -limit), limit)
    y[len(x) :].fill(y[len(x) - 1])


@kernel
def _decimate(
    x: NDArray[Any], taps: NDArray[Any], stride: int, scratch: NDArray[Any], y: NDArray[Any]
) -> None:
    reach = len(taps) // 2
    if len(taps) < LANES:  # too few to fill the lanes, so filtering every sample is faster
        _filter(x, taps, scratch)
        for step in range(len(y)):
            y[step] = scratch[np.uint64(step * stride)]  # unsigned, to save the check for < 0
        return
    for step in range(reach // stride + 1, len(y)):
        sums = zeros(x)
        for k in range(0, len(taps), LANES):
            sums += load(taps, k) * load(x, step * stride - reach + k)
        y[step] = total(sums)


@kernel
def _split(x: NDArray[Any], taps: NDArray[Any], bands: NDArray[Any]) -> None:
    """Do as `_filter` does for the three bands at once, as loading the samples takes longest."""
    reach = taps.shape[1] // 2
    for n in range(reach, len(x) - reach, LANES):
        centre = load(x, n)
        low = taps[0, reach] * centre
        middle = taps[1, reach] * centre
        high = taps[2, reach] * centre
        for k in range(reach):
            pair = load(x, n - reach + k) + load(x, n + reach - k)
            low += taps[0, k] * pair
            middle += taps[1, k] * pair
            high += taps[2, k] * pair
        store(bands[0], n, low)
        store(bands[1], n, middle)
        store(bands[2], n, high)


@kernel(inline=False)
def _filter(x: NDArray[Any], taps: NDArray[Any], y: NDArray[Any]) -> None:
    """Apply symmetric taps without delay, wherever they fit inside `x`."""
    reach = len(taps) // 2
    for n in range(reach, len(x) - reach, LANES):
        sums = taps[reach] * load(x, n)
        for k in range(1, reach + 1):
            sums += taps[reach + k] * (load(x, n - k) + load(x, n + k))
        store(y, n, sums)
