"""The spectra of the far end's recent frames, and of the latest error."""

from typing import NamedTuple

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros

from .drift import LINE, clear_mean, drift_in_frame, extend_line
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
    line: Array
    """The offset and its drift. A loudspeaker plays neither, and they would leak into every bin."""


def empty_far_end(frames: int, frame: int) -> FarEnd:
    shapes = (frames, 2 * frame), (frames, frame), (frame,)
    spectra, powers, previous = (aligned_zeros(shape, float) for shape in shapes)
    return FarEnd(spectra, powers, previous, np.zeros(1, LINE))


@kernel(inline=False)
def add_far_frame(far: FarEnd, bins: Bins, number: int, samples: Array) -> None:
    """Store the spectrum of frame `number`. A last frame that is short is filled with zeros."""
    spectra, powers, previous, line = far
    row = number % len(spectra)
    copy(previous, spectra[row], 1.0)
    extend_line(line, _mean(samples), _OFFSET_FRAMES)
    drift, rise = drift_in_frame(line, len(previous))
    offset = clear_mean(line) + drift
    for n in range(len(samples)):
        previous[n] = samples[n] - offset - rise * n
    for n in range(len(samples), len(previous)):
        previous[n] = 0.0
    copy(previous, spectra[row, len(previous) :], 1.0)
    forward(bins.transform, spectra[row])
    band_powers(bins, spectra[row], powers[row])


@kernel(inline=False, reorder=True)
def _mean(samples: Array) -> float:
    total = 0.0
    for n in range(len(samples)):
        total += samples[n]
    return total / len(samples)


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
