"""Stage 2: split each lead into three octave bands, and measure the energy in each.

Motion and the slow waves between pulses lie in the low band, muscle noise and hum in the high one,
so one band is usually clean when another is not.

The signal is cut into frames, each with a margin of its own, so that no result depends on how the
input arrived. From here on it has a lower rate, and one of its samples is called a step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, total, zeros

from .repair import repair_impulses

BANDS = 3
BAND_EDGES = (0.6, 1.2, 2.4, 4.2)
"""In cycles in a pulse's duration: for a QRS complex, 6 to 42 Hz, which ends below mains hum."""
STEPS_IN_A_PULSE = 12
"""The fewest that carry the highest band."""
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


class Frames(NamedTuple):
    """The latest frames. Frame f is row f % KEPT_FRAMES of each array, and the next axis is leads.

    Where there are bands, each lead has `BANDS` rows in turn, from low to high.
    """

    repaired: NDArray[Any]
    """At the input's rate."""
    decimated: NDArray[Any]
    bands: NDArray[Any]
    energy: NDArray[Any]


def plan_layout(pulse_samples: float, frame_samples: float, robust: bool, dtype: Any) -> Layout:
    stride = max(int(round(pulse_samples, 6) / STEPS_IN_A_PULSE), 1)
    pulse = pulse_samples / stride
    filter_reach = round(FILTER_REACH * pulse)
    cutoffs = np.minimum(np.array(BAND_EDGES) / pulse, 0.5)
    low_passes = np.sinc(2 * np.outer(cutoffs, np.arange(-filter_reach, filter_reach + 1)))
    low_passes *= _hann(filter_reach)
    low_passes /= low_passes.sum(axis=1, keepdims=True)
    low_pass_reach = round(4 * stride / 3)
    repair_reach = max(round(REPAIR_REACH * pulse_samples), 1)
    unfinished = -(-(low_pass_reach + 3 * repair_reach) // stride)
    return Layout(
        stride=stride,
        pulse=pulse,
        length=round(frame_samples / stride),
        margin=unfinished + filter_reach + round(SHAPE_REACH * pulse) + 1,
        repair_reach=repair_reach if robust else 0,
        low_pass=_hann(low_pass_reach).astype(dtype),
        band_passes=np.diff(low_passes, axis=0).astype(dtype),
        energy_window=_hann(round(ENERGY_REACH * pulse)).astype(dtype),
    )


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
    )


@kernel(inline=False)
def split_frame(x: NDArray[Any], layout: Layout, frames: Frames, row: int) -> None:
    """Fill one row of `frames` from a frame of samples with its margins, which may end early."""
    scratch = np.zeros((2, frames.repaired.shape[2]), x.dtype)
    for lead in range(x.shape[1]):
        repaired, decimated = frames.repaired[row, lead], frames.decimated[row, lead]
        samples = scratch[0] if layout.repair_reach else repaired
        for n in range(len(samples)):
            samples[n] = x[min(n, len(x) - 1), lead]
        if layout.repair_reach:
            repair_impulses(samples, layout.repair_reach, scratch[1], repaired)
        _decimate(repaired, layout.low_pass, layout.stride, decimated)
        for band in range(BANDS):
            filtered, squares = frames.bands[row, lead * BANDS + band], scratch[0, : len(decimated)]
            _filter(decimated, layout.band_passes[band], filtered)
            for n in range(0, len(filtered), LANES):
                store(squares, n, load(filtered, n) * load(filtered, n))
            _filter(squares, layout.energy_window, frames.energy[row, lead * BANDS + band])


@kernel
def _decimate(x: NDArray[Any], taps: NDArray[Any], stride: int, y: NDArray[Any]) -> None:
    reach = len(taps) // 2
    for step in range(reach // stride + 1, len(y)):
        sums = zeros(x)
        for k in range(0, len(taps), LANES):
            sums += load(taps, k) * load(x, step * stride - reach + k)
        y[step] = total(sums)


@kernel(inline=False)
def _filter(x: NDArray[Any], taps: NDArray[Any], y: NDArray[Any]) -> None:
    """Apply symmetric taps without delay, wherever they fit inside `x`."""
    reach = len(taps) // 2
    for n in range(reach, len(x) - reach, LANES):
        sums = taps[reach] * load(x, n)
        for k in range(1, reach + 1):
            sums += taps[reach + k] * (load(x, n - k) + load(x, n + k))
        store(y, n, sums)
