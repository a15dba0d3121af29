"""A small FFT of real frames, in double precision.

A frame of 2N samples is a polynomial, and its N bins are its values at the roots of z^N = j. They
lie a quarter of a bin off the usual frequencies, so none is real and none needs special care. As
z^N = j, the frame's first half serves as the real parts and its second half as the imaginary parts.
A spectrum is stored in the same way: N real parts, then N imaginary parts.

A product of spectra is a convolution that wraps round with a change of sign, which overlap-save
discards as it does the usual one. Each stage splits z^2m − r² into z^m − r and z^m + r. The bins
come out of order, so `bin_order` lists them by frequency.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros, shared_copy
from corrflow.runtime.simd import LANES, from_parts, load, store

Array = NDArray[Any]


class Transform(NamedTuple):
    roots: Array
    """For each stage, the real and then the imaginary parts of r."""
    spare: Array
    """The stages go back and forth between the frame and this."""


def _root_angles(bins: int) -> list[Array]:
    """Return the angle of each polynomial's constant, before each stage and after the last."""
    angles = [np.array([np.pi / 2])]
    while len(angles[-1]) < bins:
        angles.append((angles[-1][:, None] / 2 + [0, np.pi]).ravel())
    return angles


@functools.cache
def _roots(bins: int) -> Array:
    angles = np.array([np.resize(stage / 2, bins // 2) for stage in _root_angles(bins)[:-1]])
    return shared_copy(np.hstack([np.cos(angles), np.sin(angles)]), float)


def plan_transform(bins: int) -> Transform:
    """Prepare for frames of twice `bins` samples. That number is a power of 2, at least 64."""
    return Transform(_roots(bins), aligned_zeros((2 * bins,), float))


@functools.cache
def bin_order(bins: int) -> Array:
    """Return the places of the bins in a spectrum, from the lowest frequency to the highest."""
    return shared_copy(np.argsort(-np.cos(_root_angles(bins)[-1])), np.uint32)


@kernel(inline=False)
def forward(plan: Transform, frame: Array) -> None:
    """Replace a frame by its spectrum."""
    roots, spare = plan
    frame_pairs, spare_pairs = frame.view(np.complex128), spare.view(np.complex128)
    for stage in range(len(roots)):
        source, target = (spare, frame_pairs) if stage % 2 else (frame, spare_pairs)
        _split(source, roots[stage], target)
    if len(roots) % 2:
        copy(spare, frame, 1.0)


@kernel(inline=False)
def inverse(plan: Transform, spectrum: Array) -> None:
    """Replace a spectrum by its frame."""
    roots, spare = plan
    spectrum_pairs, spare_pairs = spectrum.view(np.complex128), spare.view(np.complex128)
    for stage in range(len(roots)):
        source, target = (spare_pairs, spectrum) if stage % 2 else (spectrum_pairs, spare)
        _join(source, roots[len(roots) - 1 - stage], target)
    if len(roots) % 2:
        copy(spare, spectrum, 1.0)


@kernel
def copy(source: Array, target: Array, gain: float) -> None:
    """Copy all of `source`, times a gain, to the start of `target`."""
    for n in range(0, len(source), LANES):
        store(target, n, load(source, n) * gain)


# A stage puts each sum next to its difference. Lanes interleave two results in that way when they
# are stored as the parts of complex numbers, so `pairs` is a complex view of a buffer.
@kernel
def _split(source: Array, roots: Array, pairs: Array) -> None:
    half = len(roots) // 2
    for k in range(0, half, LANES):
        root = from_parts(pairs, load(roots, k), load(roots, k + half))
        high = root * from_parts(pairs, load(source, k + half), load(source, k + 3 * half))
        real, imag = load(source, k), load(source, k + 2 * half)
        store(pairs, k, from_parts(pairs, real + high.real, real - high.real))
        store(pairs, k + half, from_parts(pairs, imag + high.imag, imag - high.imag))


@kernel
def _join(pairs: Array, roots: Array, target: Array) -> None:
    half = len(roots) // 2
    for k in range(0, half, LANES):
        real, imag = load(pairs, k) * 0.5, load(pairs, k + half) * 0.5
        store(target, k, real.real + real.imag)
        store(target, k + 2 * half, imag.real + imag.imag)
        root = from_parts(pairs, load(roots, k), -load(roots, k + half))
        high = root * from_parts(pairs, real.real - real.imag, imag.real - imag.imag)
        store(target, k + half, high.real)
        store(target, k + 3 * half, high.imag)
