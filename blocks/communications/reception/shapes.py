"""The shape that a radio's filters give an impulse, learned from the large ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, largest, load, store, total

from ...maths.robust import quantile

REACH = LANES // 2 - 1
"""Samples that an impulse may cover to either side of its peak."""
_DELAYS = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4]) / 8  # of an impulse from its highest sample
DELAY_COUNT = len(_DELAYS)
_ON_THE_SAMPLES = 0.04  # noise moves a peak by 0.01 samples, and a random time by 0.15
_FREQUENCIES = 2 * np.pi * np.fft.fftfreq(2 * LANES)
_EXAMPLES = 128  # the latest large impulses, from which the shapes are learned
_FEWEST_EXAMPLES = 3  # so that the median can outvote one that has a neighbour


class Shapes(NamedTuple):
    """What an impulse looks like."""

    atoms: NDArray[np.complex64]
    """Rows of unit norm with the peak at `REACH`: the shape at each of `_DELAYS`, then its slopes.

    If impulses come on the samples, only the first row is in use, and the others are 0.
    """
    examples: NDArray[np.complex64]
    """A ring of large impulses, each divided by its peak."""


def one_sample_shapes() -> Shapes:
    """Return the shapes to start from, in which an impulse strikes one sample."""
    atoms = np.zeros((2 * DELAY_COUNT, LANES), "F")
    atoms[0, REACH] = 1
    return Shapes(atoms, np.zeros((_EXAMPLES, LANES), "F"))


def learn_shapes(shapes: Shapes, count: int) -> None:
    """Set the atoms from the median of `count` examples, which ignores a second impulse in some."""
    examples = shapes.examples[:count]
    if len(examples) < _FEWEST_EXAMPLES:
        return
    # Each example's delay from its peak sample, by a parabola through that and its neighbours.
    before, after = examples[:, REACH - 1].real, examples[:, REACH + 1].real
    lopsided = (after - before) / np.maximum(4 - 2 * after - 2 * before, 1)
    between_samples = quantile(abs(lopsided - quantile(lopsided, 0.5)), 0.5) > _ON_THE_SAMPLES
    if between_samples:
        spectra = np.fft.fft(examples, len(_FREQUENCIES))
        fine = np.linspace(-0.6, 0.6, 49)
        peaks = spectra @ np.exp(1j * np.outer(_FREQUENCIES, fine + REACH)) / len(_FREQUENCIES)
        best = abs(peaks).argmax(axis=1)
        examples = _delayed(spectra, -fine[best]) / peaks[np.arange(len(best)), best, None]
    usual = quantile(examples.astype("F").view(np.float32), 0.5).view(np.complex64)
    noise = quantile(abs(examples - usual).ravel() ** 2, 0.5) / np.log(2)
    # The median's variance is π/2 times the mean's. What is within 2.5 of its σ becomes 0.
    usual[abs(usual) ** 2 < min(10 * noise / len(examples), 0.5)] = 0
    atoms = usual[None]
    if between_samples:
        spectrum = np.fft.fft(usual, len(_FREQUENCIES))
        atoms = np.vstack([_delayed(spectrum * slope, _DELAYS) for slope in (1, 1j * _FREQUENCIES)])
    if not shapes.examples.imag.any():  # real samples, whose atoms must be exactly real
        atoms = atoms.real
    shapes.atoms[:] = 0
    shapes.atoms[: len(atoms)] = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
    shapes.atoms[:, 2 * REACH + 1 :] = 0


def _delayed(spectra: NDArray[Any], delays: NDArray[Any]) -> NDArray[Any]:
    """Return the waveforms of spectra, each later by its delay in samples."""
    return np.fft.ifft(spectra * np.exp(-1j * np.outer(delays, _FREQUENCIES)))[:, :LANES]


@kernel(inline=False)
def keep_examples(
    residual: NDArray[Any], first: int, stop: int, limit: float, ring: NDArray[Any], count: int
) -> int:
    """Add the peaks of the residual whose power is over a limit to the ring. Returns the count."""
    for n in range(first, stop):
        if abs2(residual[n]) > limit:
            around = load(residual, n - REACH)
            if largest(abs2(around)) <= abs2(residual[n]) * 1.001:
                store(ring[count % len(ring)], 0, around * (conj(residual[n]) / abs2(residual[n])))
                count += 1
    return count


@kernel
def best_delay(x: NDArray[Any], start: int, atoms: NDArray[Any]) -> int:
    """Return the row of the shape that is most like the samples from `start` on."""
    best, greatest = 0, 0.0
    for row in range(DELAY_COUNT):
        match = abs2(total(load(x, start) * conj(load(atoms[row], 0))))
        if match > greatest:
            best, greatest = row, match
    return best
