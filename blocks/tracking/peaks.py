"""Where exactly a candidate's peak lies, and whether it is a pulse at all."""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel

from .bands import BANDS, Frames, Layout

# These are in pulse durations, to each side of a candidate.
PEAK_REACH = 0.45
BASELINE_REACH = 1.6

EDGE_SHARE = 0.9
"""A pulse returns towards its baseline. An edge ends at least this share of its range away."""
STANDING_OUT = 1.25
"""The ratio of ranges that steady hum does not reach, even on a drifting baseline."""
POLARITY_BIAS = 0.05
"""The advantage of the usual polarity, so that a pulse with two equal peaks keeps to one."""


@kernel
def is_edge(signal: NDArray[Any], step: int, pulse: float) -> bool:
    """Whether the signal only jumps to a new level here, as when a lead comes off.

    Seen from near, the flank of a wide pulse looks so too, and from afar, a pulse on a steep drift.
    """
    near, far = round(PEAK_REACH * pulse), round(BASELINE_REACH * pulse)
    return _stays_away(signal, step, near) and _stays_away(signal, step, far)


@kernel
def _stays_away(signal: NDArray[Any], step: int, reach: int) -> bool:
    change = abs(signal[step + reach] - signal[step - reach])
    return bool(change >= EDGE_SHARE * _range_around(signal, step, reach))


@kernel
def stands_out(samples: NDArray[Any], step: int, inwards: int, layout: Layout) -> bool:
    """Whether the samples at one end of the signal range wider than those a little further in.

    The mirror at each end breaks the phase of any hum, which in the bands looks like a pulse.
    """
    at, reach = step * layout.stride, round(PEAK_REACH * layout.pulse * layout.stride)
    inside = _range_around(samples, at + 3 * reach * inwards, reach)
    return _range_around(samples, at, reach) > STANDING_OUT * inside


@kernel
def _range_around(signal: NDArray[Any], centre: int, reach: int) -> float:
    low = high = signal[centre]
    for value in signal[centre - reach : centre + reach + 1]:
        low, high = min(low, value), max(high, value)
    return float(high - low)


@kernel
def locate_peak(
    frames: Frames, row: int, lead: int, step: int, layout: Layout, polarity: float
) -> tuple[int, float]:
    """The sample of the largest deflection near a step, and its height over the baseline.

    The sum of the bands, which has no baseline, tells which wave it is; the repaired input then
    tells the sample. `polarity` is the mean sign of recent pulses.
    """
    bands, reach = frames.bands[row, lead * BANDS :], round(PEAK_REACH * layout.pulse)
    strongest, sign, near = -1.0, 1.0, step
    for n in range(step - reach, step + reach + 1):
        value = bands[0, n] + bands[1, n] + bands[2, n]
        strength = abs(value) + POLARITY_BIAS * polarity * value
        if strength > strongest:
            strongest, sign, near = strength, 1.0 if value > 0 else -1.0, n
    repaired, peak = frames.repaired[row, lead], near * layout.stride
    for n in range((near - 1) * layout.stride, (near + 1) * layout.stride + 1):
        if sign * repaired[n] > sign * repaired[peak]:
            peak = n
    decimated, side = frames.decimated[row, lead], round(layout.pulse)
    return peak, float(repaired[peak] - (decimated[near - side] + decimated[near + side]) / 2)
