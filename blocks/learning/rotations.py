"""Jacobi sweeps: turn each pair of white channels until the sum of their entropies is least."""

import math
from collections.abc import Callable

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, log2, maximum, total, zeros

from ..maths.kernels import gaussian
from .training import Values
from .whitening import orthonormal

CRITERIA = ("shannon", "mrmi", "mrmi_sig")
_SHANNON, _MRMI, _SIG = range(3)
_CELLS = 2
"""In one width of the Parzen window."""
_WINDOW = np.exp(-((np.arange(-3 * _CELLS, 3 * _CELLS + 1) / _CELLS) ** 2) / 2)
_ANGLES = 6
"""Tried over the quarter turn after which the cost repeats."""
_ROUGH_STEPS = 8
_SCOUTING = 4096
_PROBE = 0.05
"""Radians to either side, once the minimum is near."""


def separate(
    white: Values,
    criterion: str,
    size: float,
    progress: Callable[[float], None],
    sweeps: tuple[int, int],
) -> Values:
    """The rotation that separates the columns, after at most so many wide and narrow sweeps."""
    scaled, rotation = white.T * (_CELLS / size), np.eye(white.shape[1])
    radius = math.sqrt(np.einsum("cn,cn->n", scaled, scaled).max())
    masses = np.empty(2 * (int(radius) + len(_WINDOW) + 2))
    for wide, most, tolerance in ((True, sweeps[0], 0.15), (False, sweeps[1], 0.01)):
        # The wide search only has to find the valley, which a share of the samples shows.
        stride = -(-len(white) // _SCOUTING) | 1 if wide and criterion != "mrmi_sig" else 1
        channels = rotation @ scaled[:, ::stride]
        for sweep in range(most):
            turn = 0.0
            for row in range(1, len(channels)):
                progress((sweep + (not wide) * sweeps[0] + row / len(channels)) / sum(sweeps))
                found = _turn_row(channels, rotation, row, CRITERIA.index(criterion), wide, masses)
                turn = max(turn, found)
            if turn < tolerance:
                break
    progress(1)
    return rotation.T


def rough_rotation(white: Values) -> Values:
    """A start that saves most wide sweeps: Hyvärinen's fixed-point steps on the kurtosis."""
    channels, rotation = np.ascontiguousarray(white[:_SCOUTING].T), np.eye(white.shape[1])
    for _ in range(_ROUGH_STEPS):
        cubes = rotation.T @ channels
        cubes *= cubes * cubes
        rotation = orthonormal(channels @ cubes.T / channels.shape[1] - 3 * rotation)
    return rotation


@kernel(inline=False)
def _entropy(a: Values, b: Values, angle: float, criterion: int, masses: Values) -> float:
    """Of a·cos + b·sin, up to a constant and a factor. Samples are in cells of `masses`."""
    cos, sin, sums = math.cos(angle), math.sin(angle), zeros(masses)
    if criterion == _SIG:
        for n in range(0, len(a) - 1, LANES):
            step = (load(a, n + 1) - load(a, n)) * cos + (load(b, n + 1) - load(b, n)) * sin
            sums += gaussian(step, _CELLS * math.sqrt(2))
        return -math.log(total(sums) + 1e-300)
    for cell in range(len(masses)):
        masses[cell] = 0
    middle = len(masses) / 2
    for n in range(len(a)):
        place = a[n] * cos + b[n] * sin + middle
        below = np.uint32(np.int32(place))  # unsigned, which spares the test for a negative index
        masses[below] += 1 - (place - below)
        masses[below + np.uint32(1)] += place - below
    for first in range(0, len(masses) - len(_WINDOW), LANES):
        density = zeros(masses)
        for tap in range(len(_WINDOW)):
            density += load(masses, first + tap) * _WINDOW[tap]
        sums += density * (log2(maximum(density, 1e-30)) if criterion == _SHANNON else density)
    return -float(total(sums)) if criterion == _SHANNON else -math.log(total(sums))


@kernel(inline=False)
def _rotate(a: Values, b: Values, angle: float) -> None:
    cos, sin = math.cos(angle), math.sin(angle)
    for n in range(len(a)):
        a[n], b[n] = a[n] * cos + b[n] * sin, b[n] * cos - a[n] * sin


@kernel(inline=False)
def _turn_row(
    channels: Values, rotation: Values, row: int, criterion: int, wide: bool, masses: Values
) -> float:
    """Turn one channel against each before it. Returns the largest angle."""
    count, spacing = (_ANGLES, math.pi / 2 / _ANGLES) if wide else (3, _PROBE)
    costs, largest = np.empty(count), 0.0
    for other in range(row):
        a, b, best = channels[row], channels[other], count // 2
        for index in range(count):
            angle = (index - count // 2) * spacing
            costs[index] = _entropy(a, b, angle, criterion, masses)
            costs[index] += _entropy(a, b, angle + math.pi / 2, criterion, masses)
        for index in range(count if wide else 0):
            best = index if costs[index] < costs[best] else best
        before, after = costs[best - 1], costs[(best + 1) % count]
        curvature = max(before + after - 2 * costs[best], abs(before - after) / 4, 1e-300)
        angle = (best - count // 2 + (before - after) / (2 * curvature)) * spacing
        _rotate(a, b, angle)
        _rotate(rotation[row], rotation[other], angle)
        largest = max(largest, abs(angle))
    return largest
