"""A signal's offset and its steady drift: a straight line through the means of recent frames."""

import math

import numpy as np

from corrflow.runtime import kernel

from ..maths.offsets import clear_offset
from .transform import Array

_FEWEST_FRAMES = 8  # fewer can lie on a line by chance

LINE = np.dtype(
    [
        ("frames", "i8"),  # how many count, which is at most the memory
        ("mean", "f8"),
        ("variance", "f8"),
        ("age", "f8"),  # the mean age of the frames
        ("age_variance", "f8"),
        ("covariance", "f8"),  # of a frame's mean with its time
        ("slope", "f8"),  # for each frame; 0 if it may be chance
    ]
)


@kernel(inline=False)
def extend_line(lines: Array, mean: float, memory: int) -> None:
    """Fit the one record of `lines` to a further frame's mean, by running least squares."""
    line = lines[0]
    line.frames = min(line.frames + 1, memory)
    gain, change, age = 1 / line.frames, mean - line.mean, line.age + 1
    line.mean += gain * change
    line.age = (1 - gain) * age
    line.variance = (1 - gain) * (line.variance + gain * change**2)
    line.age_variance = (1 - gain) * (line.age_variance + gain * age**2)
    line.covariance = (1 - gain) * (line.covariance + gain * change * age)
    if line.frames >= _FEWEST_FRAMES:
        spread = math.sqrt(line.age_variance)
        trend = line.covariance / spread  # the rms of the line about its mean
        line.slope = clear_offset(trend, line.variance - trend**2, line.frames) / spread


@kernel
def drift_in_frame(lines: Array, frame: int) -> tuple[float, float]:
    """Return the line less its mean at the latest frame's first sample, and its rise a sample."""
    line = lines[0]
    return line.slope * (line.age + 0.5 / frame - 0.5), line.slope / frame


@kernel
def clear_mean(lines: Array) -> float:
    """Return the line's mean, as far as it is too large to be chance."""
    line = lines[0]
    scatter = line.variance - line.slope * line.covariance
    return float(clear_offset(line.mean, scatter, line.frames))
