"""Fast convolution in SIMD lanes.

The FFT splits a polynomial modulo z²ᵐ − r² into its remainders modulo zᵐ ∓ r. Its first stages
interleave their results, as storing complex lanes does, until each lane has a polynomial of its
own; the others work in place. Spectra stay in that order, since only their product is needed.
A workspace holds two buffers, each a real and an imaginary plane.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, from_parts, is_complex, load, store

_GAP = 5 * LANES  # after each plane, so that they do not compete for the same cache lines


def transform_size(taps: int) -> int:
    """Longer transforms waste less on overlap, but take more memory and delay."""
    return max(1024, 1 << ((4 if taps <= 2**18 else 2) * taps - 1).bit_length())


def workspace(size: int, precision: np.dtype[Any]) -> NDArray[Any]:
    memory = np.zeros(4 * (size + _GAP) + LANES, precision)
    return memory[-memory.ctypes.data % 64 // precision.itemsize :][: 4 * (size + _GAP)]


@functools.lru_cache(8)
def twiddles(size: int, precision: np.dtype[Any]) -> NDArray[Any]:
    """The roots r in the order of their use: LANES real parts, LANES imaginary parts, and so on."""
    angles, rows = np.zeros(1), []
    while len(angles) < size:
        rows.append(np.resize(angles, max(len(angles), LANES)).reshape(LANES, -1).T)
        angles = np.append(angles, angles - np.pi / (2 * len(angles)))
    angles = np.concatenate(rows)
    return np.hstack([np.cos(angles), np.sin(angles)]).astype(precision).ravel()


def response(taps: NDArray[Any], planes: NDArray[Any], roots: NDArray[Any]) -> NDArray[Any]:
    """The spectrum of the taps as `convolve` takes it, with the inverse transform's scale."""
    stride = len(planes) // 4
    planes[: len(taps)], planes[stride : stride + len(taps)] = taps.real, taps.imag
    first = _forward(planes, planes.view(np.result_type(planes, 1j)), roots)
    return np.asarray(planes[first : first + 2 * stride] / (stride - _GAP))


@kernel(inline=False)
def _forward(planes: NDArray[Any], pairs: NDArray[Any], roots: NDArray[Any]) -> int:
    """Transform the first buffer, and return where the result lies."""
    stride = len(planes) // 4
    size, source, root = stride - _GAP, 0, 0
    half = span = size // 2
    while span * LANES > half:
        target = (2 * stride - source) // 2
        for k in range(0, half, LANES):
            real, imag = _turned(planes, source + k + half, stride, roots, root)
            first = load(planes, source + k)
            store(pairs, target + k, from_parts(pairs, first + real, first - real))
            first = load(planes, source + k + stride)
            store(pairs, target + k + stride // 2, from_parts(pairs, first + imag, first - imag))
        source, root, span = 2 * target, root + 2 * LANES, span // 2
    span = half
    while span >= LANES:
        for group in range(source, source + size, 2 * span):
            for at in range(group, group + span, LANES):
                real, imag = _turned(planes, at + span, stride, roots, root)
                _sum_and_difference(planes, at, span, real)
                _sum_and_difference(planes, at + stride, span, imag)
            root += 2 * LANES
        span //= 2
    return source


@kernel(inline=False)
def _filter(
    planes: NDArray[Any], pairs: NDArray[Any], roots: NDArray[Any], spectrum: NDArray[Any]
) -> None:
    """Convolve the first buffer circularly, in place: the same stages, undone in turn."""
    stride, source = len(planes) // 4, _forward(planes, pairs, roots)
    size, root, span = stride - _GAP, len(roots), LANES
    for k in range(0, size, LANES):
        real, imag = load(planes, source + k), load(planes, source + stride + k)
        cos, sin = load(spectrum, k), load(spectrum, stride + k)
        store(planes, source + k, real * cos - imag * sin)
        store(planes, source + stride + k, real * sin + imag * cos)
    while span < size:
        for group in range(source + size - 2 * span, source - 1, -2 * span):
            root -= 2 * LANES
            for at in range(group, group + span, LANES):
                first, second = load(planes, at), load(planes, at + span)
                real = first - second
                store(planes, at, first + second)
                first, second = load(planes, at + stride), load(planes, at + stride + span)
                imag = first - second
                store(planes, at + stride, first + second)
                _turn_back(planes, at + span, stride, real, imag, roots, root)
        span *= 2
    while root:
        target, root = 2 * stride - source, root - 2 * LANES
        for k in range(0, size // 2, LANES):
            pair = load(pairs, source // 2 + k)
            real = pair.real - pair.imag
            store(planes, target + k, pair.real + pair.imag)
            pair = load(pairs, (source + stride) // 2 + k)
            imag = pair.real - pair.imag
            store(planes, target + k + stride, pair.real + pair.imag)
            _turn_back(planes, target + k + size // 2, stride, real, imag, roots, root)
        source = target


@kernel
def _turned(planes: NDArray[Any], at: int, stride: int, roots: NDArray[Any], root: int) -> Any:
    real, imag, cos = load(planes, at), load(planes, at + stride), load(roots, root)
    along, across = real * cos, imag * cos
    sin = load(roots, root + LANES)
    return along - imag * sin, across + real * sin


@kernel
def _turn_back(
    planes: NDArray[Any], at: int, stride: int, real: Any, imag: Any, roots: NDArray[Any], root: int
) -> None:
    cos, sin = load(roots, root), load(roots, root + LANES)
    store(planes, at, real * cos + imag * sin)
    store(planes, at + stride, imag * cos - real * sin)


@kernel
def _sum_and_difference(planes: NDArray[Any], at: int, span: int, second: Any) -> None:
    first = load(planes, at)
    store(planes, at, first + second)
    store(planes, at + span, first - second)


@kernel
def convolve(
    x: NDArray[Any],
    y: NDArray[Any],
    step: int,
    planes: NDArray[Any],
    pairs: NDArray[Any],
    roots: NDArray[Any],
    spectrum: NDArray[Any] | None,
) -> None:
    """One frame: `step` complex outputs, or twice as many real ones, half in each plane."""
    if spectrum is None:
        return
    stride, overlap = len(planes) // 4, len(x) - len(y)
    for n in range(0, stride - _GAP, LANES):
        lanes = load(x, n)
        store(planes, n, lanes.real)
        store(planes, stride + n, lanes.imag if is_complex(x) else load(x, step + n).real)
    _filter(planes, pairs, roots, spectrum)
    for n in range(0, step, LANES):
        real, imag = load(planes, overlap + n), load(planes, stride + overlap + n)
        store(y, n, from_parts(y, real, imag))
        if not is_complex(y):
            store(y, step + n, from_parts(y, imag, imag))
