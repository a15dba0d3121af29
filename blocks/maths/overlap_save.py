"""Fast convolution in SIMD registers.

Each stage of the FFT splits polynomials modulo z⁴ᵐ − r⁴ into their remainders modulo zᵐ − r·(−j)ᵏ.
It reads the four quarters of one buffer and writes the other in order (Pease's geometry). The first
stages interleave their results number by number, until each place in a row has a polynomial of its
own; the others, row by row. Spectra stay in that order, since only their product is needed.

The stages are plain loops for the compiler to vectorise, as whole `LANES` would not fit in the
registers. It does so only while all writes to one array lie at constant distances. So a buffer has
`_BLOCK` real parts, then as many imaginary parts, and so on; and `_join` takes four arrays.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros, shared_copy
from corrflow.runtime.simd import LANES, from_parts, is_complex, load, store

_ROW = 64
_BLOCK = 4 * _ROW
_GAP = 5 * LANES  # after each buffer, so that they do not compete for the same cache lines
_NEAR, _FAR = 1, _ROW  # the distances between a stage's four results

Array = NDArray[Any]


def transform_size(taps: int) -> int:
    """Longer transforms waste less on overlap, but take more cache, memory and delay."""
    least = max(4 * _BLOCK, min(6 * taps, 2**13), (2.5 if taps <= 2**18 else 2) * taps)
    return 1 << int(least - 1).bit_length()


def workspace_size(size: int) -> int:
    """The numbers in the two buffers that a transform works in."""
    return 2 * (2 * size + _GAP)


def workspace(size: int, precision: np.dtype[Any]) -> Array:
    return aligned_zeros((workspace_size(size),), precision)


@functools.lru_cache(8)
def twiddles(size: int, precision: np.dtype[Any]) -> Array:
    """For each stage and row of polynomials, the real and imaginary parts of r, r² and r³."""
    angles, stages = np.zeros(1), []
    while 4 * len(angles) <= size:
        rows = np.resize(angles / 4, max(len(angles), _ROW)).reshape(-1, 1, _ROW)
        powers = rows * np.c_[1:4]
        stages.append(np.stack([np.cos(powers), np.sin(powers)], 2, dtype=precision).ravel())
        interleaved = angles.reshape(-1, 1, 1 if len(angles) < _ROW else _ROW)
        angles = (interleaved / 4 - np.c_[:4] * np.pi / 2).ravel()
    return shared_copy(np.concatenate(stages), precision)


def response(taps: Array, planes: Array, roots: Array) -> Array:
    """The spectrum of the taps as `convolve` takes it, with the inverse transform's scale.

    They are rotated so that the outputs that have seen all taps come first.
    """
    size = (len(planes) // 2 - _GAP) // 2
    doublings = size.bit_length() - 1

    padded, scale = np.zeros(2 * size, taps.dtype), 0.25 ** (doublings // 2)
    padded[: len(taps)] = padded[size:][: len(taps)] = taps * scale

    def transformed(delay: int) -> Array:
        blocks = padded[(len(taps) - 1 - delay) % size :][:size].reshape(-1, _BLOCK)
        parts = planes[: 2 * size].reshape(-1, 2, _BLOCK)
        parts[:, 0], parts[:, 1] = blocks.real, blocks.imag
        return planes[_forward(planes, roots) :][: 2 * size].copy()

    parts = [transformed(0), transformed(1)[:size]] if doublings % 2 else [transformed(0)]
    return shared_copy(np.concatenate(parts), planes.dtype)


@kernel
def convolve(
    x: Array, y: Array, step: int, planes: Array, roots: Array, spectrum: Array | None
) -> None:
    """One frame: `step` complex outputs, or twice as many real ones, half in each part.

    Output n takes the taps' length of `x` from item n on.
    """
    if spectrum is None:
        return
    result = filtered(transform(x, step, planes, roots), planes, roots, spectrum)
    store_outputs(planes[result:], step, y)


@kernel
def transform(x: Array, step: int, planes: Array, roots: Array) -> int:
    """The first half of `convolve`. Returns where in `planes` the frame's spectrum lies."""
    for n in range(0, (len(planes) // 2 - _GAP) // 2, LANES):
        lanes = load(x, n)
        store(planes, _place(n), lanes.real)
        store(planes, _place(n) + _BLOCK, lanes.imag if is_complex(x) else load(x, step + n).real)
    return _forward(planes, roots)


@kernel(inline=False)
def filtered(source: int, planes: Array, roots: Array, spectrum: Array) -> int:
    """The second half: multiply the frame's spectrum at `source` by a `response`, and invert it.

    Returns where in `planes` the result lies.
    """
    other = len(planes) // 2
    size, root, count = (other - _GAP) // 2, 0, 1
    while 4 * count <= size:
        root, count = root + 6 * max(count, _ROW), 4 * count
    _multiply(planes[source:], planes[source + size :], spectrum, size, count)
    while count > 1:
        count //= 4
        root -= 6 * max(count, _ROW)
        a = planes[other - source :]
        b, c, d = a[size // 2 :], a[size:], a[size + size // 2 :]
        _join(planes[source:], a, b, c, d, roots[root:], size, count)
        source = other - source
    return source


@kernel
def load_outputs(result: Array, n: int) -> tuple[Any, Any]:
    """The real and imaginary parts of `LANES` outputs of `filtered`; n is a multiple of that."""
    return load(result, _place(n)), load(result, _place(n) + _BLOCK)


@kernel
def store_outputs(result: Array, step: int, y: Array) -> None:
    for n in range(0, step, LANES):
        real, imag = load_outputs(result, n)
        store(y, n, from_parts(y, real, imag))
        if not is_complex(y):
            store(y, step + n, from_parts(y, imag, imag))


@kernel
def _place(index: int) -> int:
    """Of a number's real part in a buffer."""
    return index + (index & -_BLOCK)


@kernel(inline=False)
def _forward(planes: Array, roots: Array) -> int:
    """Transform the first buffer. Returns where the result lies."""
    other = len(planes) // 2
    size, source, root, count = (other - _GAP) // 2, 0, 0, 1
    while 4 * count <= size:
        _split(planes[source:], planes[other - source :], roots[root:], size, count)
        source, root, count = other - source, root + 6 * max(count, _ROW), 4 * count
    return source


@kernel(inline=False, reorder=True)
def _multiply(first: Array, second: Array, spectrum: Array, size: int, count: int) -> None:
    """Multiply `count` polynomials. Where the size is no power of 4, they are still a + b·z."""
    for block in range(0, 2 * count, 2 * _BLOCK):
        if count == size:
            for k in range(_BLOCK):
                _put(first, block + k, _get(first, block + k) * _get(spectrum, block + k))
        else:
            for k in range(_BLOCK):
                at = block + k
                a, b, c = _get(first, at), _get(second, at), _get(spectrum, at)
                times_z, d = _get(spectrum, at + 2 * size), _get(spectrum, at + size)
                _put(first, at, a * c + b * times_z)
                _put(second, at, a * d + b * c)


@kernel(inline=False)
def _split(source: Array, target: Array, roots: Array, size: int, count: int) -> None:
    """One stage, on `count` polynomials."""
    for row in range(0, size // 4, _ROW):
        at, root, to = _place(row), 6 * (row & (count - 1)), 8 * row
        if count < _ROW:
            for k in range(_ROW):
                _split_one(source, at + k, size // 2, roots, root + k, target, to + 4 * k, _NEAR)
        else:
            for k in range(_ROW):
                _split_one(source, at + k, size // 2, roots, root + k, target, to + k, _FAR)


@kernel(inline=False)
def _join(
    source: Array, a: Array, b: Array, c: Array, d: Array, roots: Array, size: int, count: int
) -> None:
    """Undo `_split` but for a factor of 4, into the quarters of a buffer."""
    for row in range(0, size // 4, _ROW):
        to, root = _place(row), 6 * (row & (count - 1))
        if count < _ROW:
            for k in range(_ROW):
                _join_one(source, 8 * row + 4 * k, _NEAR, roots, root + k, a, b, c, d, to + k)
        else:
            for k in range(_ROW):
                _join_one(source, 8 * row + k, _FAR, roots, root + k, a, b, c, d, to + k)


@kernel(reorder=True)
def _split_one(
    source: Array, at: int, quarter: int, roots: Array, root: int, target: Array, to: int, gap: Any
) -> None:
    first, second, third, fourth = _butterfly(
        _get(source, at),
        _get(source, at + quarter) * _root(roots, root),
        _get(source, at + 2 * quarter) * _root(roots, root + 2 * _ROW),
        _get(source, at + 3 * quarter) * _root(roots, root + 4 * _ROW),
    )
    _put(target, to, first)
    _put(target, to + gap, second)
    _put(target, to + 2 * gap, third)
    _put(target, to + 3 * gap, fourth)


@kernel(reorder=True)
def _join_one(
    source: Array, at: int, gap: Any, roots: Array, root: int,
    a: Array, b: Array, c: Array, d: Array, to: int,
) -> None:  # fmt: skip
    first, fourth, third, second = _butterfly(
        _get(source, at),
        _get(source, at + gap),
        _get(source, at + 2 * gap),
        _get(source, at + 3 * gap),
    )
    second *= _root(roots, root).conjugate()
    third *= _root(roots, root + 2 * _ROW).conjugate()
    fourth *= _root(roots, root + 4 * _ROW).conjugate()
    _put(a, to, first)
    _put(b, to, second)
    _put(c, to, third)
    _put(d, to, fourth)


@kernel
def _butterfly(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    """The DFT of four numbers."""
    turned = complex(b.imag - d.imag, d.real - b.real)
    return (a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned


# Their indices are unsigned, so that they need no check for < 0.
@kernel
def _get(buffer: Array, at: int) -> Any:
    return complex(buffer[np.uint64(at)], buffer[np.uint64(at + _BLOCK)])


@kernel
def _put(buffer: Array, at: int, value: Any) -> None:
    buffer[np.uint64(at)], buffer[np.uint64(at + _BLOCK)] = value.real, value.imag


@kernel
def _root(roots: Array, at: int) -> Any:
    return complex(roots[np.uint64(at)], roots[np.uint64(at + _ROW)])
