"""Several references as the input of one adaptive filter.

The channels are interleaved into one signal, so a window of it holds the last samples of them all.
Each is first centred and scaled to unit power: offsets and units then differ freely, and a weak
reference is learned as fast as a strong one. When those levels move, the weights and the bias move
with them, so that the filter's output does not.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Inlet, kernel, state
from corrflow.runtime.simd import abs2

from ..common.adaptive_fir import MEMORY, RECENTRE, SURGE, AdaptiveFIR
from ..maths.fir_windows import put, sample
from ..maths.offsets import clear_offset
from ..maths.tiles import lane_zeros


class References(AdaptiveFIR):
    """The levels of the channels, of which there are `hop`, and the signal that joins them."""

    baseline_shift: Any = state(learned=True, optional=True)
    """What the output gets back of the input's centre, as far as that is not a real offset."""
    centres: NDArray[Any] = state(learned=True, optional=True)
    gains: NDArray[Any] = state(learned=True, optional=True)
    """A channel is joined as (x − centre) · gain."""
    means: NDArray[Any] = state(learned=True, optional=True)
    powers: NDArray[Any] = state(learned=True, optional=True)
    """Running estimates, which `centres` and `gains` follow at intervals."""
    measured: NDArray[Any] = state(learned=True, optional=True)
    """How many samples of each channel those have seen."""
    is_settling: bool = state(False)
    """Whether a channel has only just started, so that its levels should move at every step."""
    equalises: bool = state(True)
    """Whether the gains follow the powers. A step size in the signal's units forbids that."""
    unchanged: NDArray[Any] = state()
    """For how many samples each channel has been constant."""
    changes: NDArray[Any] = state()
    """The factors by which the gains last changed."""
    joined: NDArray[Any] = state()
    """The joined channels: the history, and then the samples since the levels last moved."""
    filled: int = state(0)
    """How many steps that is."""

    def prepare_references(self, x: Inlet) -> None:
        """Make the state. `x.history` comes in joined samples, and is changed to steps."""
        channels, double = self.hop, np.promote_types(x.dtype, np.float64)
        x.history = -(-x.history // channels)
        self.baseline_shift = x.dtype.type(0)
        self.centres, self.means = np.zeros((2, channels), double)
        self.gains, self.changes = np.ones((2, channels))
        self.powers, self.measured = np.zeros(channels), np.zeros(channels, np.int64)
        self.unchanged = np.full(channels, self.span)
        self.joined = lane_zeros((x.history + RECENTRE) * channels if x.shape else 0, x.dtype)


@kernel
def measure_levels(fir: References, x: NDArray[Any], row: int) -> bool:
    """Take one more sample of each channel into its levels. Returns whether any is changing."""
    is_changing = fir.is_settling = False
    for channel in range(fir.hop):
        value, power = x[row, channel], fir.powers[channel]
        fir.unchanged[channel] = fir.unchanged[channel] + 1 if value == x[row - 1, channel] else 0
        if fir.unchanged[channel] * fir.hop >= fir.span:  # a pause says nothing of the level
            continue
        fir.measured[channel] = count = fir.measured[channel] + 1
        step, is_changing = 1 / min(count, MEMORY), True
        fir.is_settling |= count < RECENTRE
        if fir.track_offset and count == 1:
            fir.means[channel] = value
        deviation = value - fir.means[channel]
        if abs2(deviation) > SURGE * power > 0:
            deviation *= math.sqrt(SURGE * power / abs2(deviation))
        fir.powers[channel] += step * (abs2(deviation) - power)
        if fir.track_offset:
            fir.means[channel] += step * deviation
    return is_changing


@kernel
def move_levels(fir: References, like: Any) -> None:
    """Set the centres and the gains from the running estimates, and keep the filter the same."""
    channels, weights = fir.hop, fir.oldest_first
    fir.baseline_shift, fir.power = 0, 0.0
    for channel in range(channels):
        mean, power, gain = fir.means[channel], fir.powers[channel], fir.gains[channel]
        change = 1 / (gain * math.sqrt(power)) if power > 0 and fir.equalises else 1.0
        dc_gain = 0 * mean
        for k in range(channel, fir.span, channels):
            dc_gain += sample(weights, k, like) * gain
            put(weights, k, sample(weights, k, like) / change)
        fir.bias += dc_gain * (mean - fir.centres[channel])
        offset = clear_offset(mean, power, min(max(fir.measured[channel], 1), MEMORY))
        fir.baseline_shift += dc_gain * (mean - offset)
        fir.centres[channel], fir.gains[channel], fir.changes[channel] = mean, gain * change, change
        fir.power += power * (gain * change) ** 2 * (fir.span // channels)
    fir.rescale(fir.changes)


@kernel
def join(fir: References, x: NDArray[Any], first: int, stop: int, place: int) -> None:
    """Write some rows of `x` into the joined signal, from its step `place` on."""
    channels = fir.hop
    for row in range(first, stop):
        for channel in range(channels):
            joined = (x[row, channel] - fir.centres[channel]) * fir.gains[channel]
            fir.joined[(place + row - first) * channels + channel] = joined


@kernel
def copy_joint_taps(fir: References, taps: NDArray[Any]) -> None:
    """Copy the weights into a row of `taps` for each channel, newest first and in its own units."""
    channels, length = taps.shape
    for channel in range(channels):
        for k in range(length):
            weight = sample(fir.oldest_first, (length - 1 - k) * channels + channel, taps)
            taps[channel, k] = weight * fir.gains[channel]
