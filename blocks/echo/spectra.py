"""The spectra of the far end's recent frames, and of the latest error."""

from typing import NamedTuple

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros

from ..maths.offsets import clear_offset
from .transform import Array, Transform, bin_order, copy, forward, plan_transform

TINY = 1e-300
"""Added to powers that are divided by, as they are 0 in digital silence."""
_OFFSET_FRAMES = 1024  # about 16 s, so that rumble is not taken for an offset


class Bins(NamedTuple):
    """How to get a frame's spectrum, and where each frequency lies in it."""

    transform: Transform
    order: Array
    """The bins' places, by rising frequency."""
    below: Array
    """For each place, that of the next lower frequency."""
    above: Array
    powers: Array
    """Working space for `band_powers`."""


def plan_bins(count: int) -> Bins:
    order = bin_order(count)
    below, above = np.empty_like(order), np.empty_like(order)
    below[order], above[order] = np.r_[order[0], order[:-1]], np.r_[order[1:], order[-1]]
    return Bins(plan_transform(count), order, below, above, aligned_zeros((count,), float))


class FarEnd(NamedTuple):
    """Rings with a row for each recent frame. Frame number n is in row n modulo their length."""

    spectra: Array
    """Each is of a frame together with the one before it, as overlap-save needs."""
    powers: Array
    """Their `band_powers`."""
    previous: Array
    """The samples of the latest frame."""
    moments: Array
    """The running mean and mean square of the frames' means."""


def empty_far_end(frames: int, frame: int) -> FarEnd:
    shapes = (frames, 2 * frame), (frames, frame), (frame,), (2,)
    return FarEnd(*(aligned_zeros(shape, float) for shape in shapes))


@kernel(inline=False)
def add_far_frame(far: FarEnd, bins: Bins, number: int, samples: Array) -> None:
    """Store the spectrum of frame `number`. A last frame that is short is filled with zeros."""
    spectra, powers, previous, moments = far
    row = number % len(spectra)
    copy(previous, spectra[row], 1.0)
    offset = _far_offset(moments, number, samples)
    for n in range(len(previous)):
        previous[n] = samples[n] - offset if n < len(samples) else 0.0
    copy(previous, spectra[row, len(previous) :], 1.0)
    forward(bins.transform, spectra[row])
    band_powers(bins, spectra[row], powers[row])


@kernel(inline=False, reorder=True)
def _far_offset(moments: Array, number: int, samples: Array) -> float:
    """Update the moments, and return the mean as far as it is too large to be chance.

    A loudspeaker does not play an offset, and it would leak into every bin.
    """
    mean, frames = 0.0, min(number + 1, _OFFSET_FRAMES)
    for n in range(len(samples)):
        mean += samples[n] / len(samples)
    moments[0] += (mean - moments[0]) / frames
    moments[1] += (mean**2 - moments[1]) / frames
    offset: float = clear_offset(moments[0], moments[1] - moments[0] ** 2, frames)
    return offset


@kernel(inline=False)
def transform_second_half(bins: Bins, frame: Array) -> None:
    """Replace a frame by the spectrum of its second half, the part that overlap-save keeps."""
    for n in range(len(frame) // 2):
        frame[n] = 0.0
    forward(bins.transform, frame)


@kernel(inline=False)
def band_powers(bins: Bins, spectrum: Array, bands: Array) -> None:
    """Average each bin's power with its neighbours', into which a frame's sharp edges leak it."""
    _, _, below, above, powers = bins
    imag = spectrum[len(powers) :]
    for k in range(len(powers)):
        powers[k] = spectrum[k] ** 2 + imag[k] ** 2
    for k in range(len(powers)):
        bands[k] = 0.5 * powers[k] + 0.25 * (powers[below[k]] + powers[above[k]])
