"""Telling whether symbols lie on a constellation, for the receiver and the equalizers."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj

from .constellations import nearest

_MOST_SYMMETRY = 64  # the highest power tried; 64-PSK needs it
_CLEAR_MEAN = 0.1  # a mean power below this share of the mean magnitude gives no usable phase
_OUTLYING_POWER = 1.5  # times the outermost point's; the m-th power of more would swamp the mean


class Geometry(NamedTuple):
    """What synchronisation needs to know of a constellation."""

    symmetry: int
    """The least m for which the points' m-th powers have a clear mean: 2 for BPSK, 4 for QAM.

    It is 0 if there is none.
    """
    upright: Any
    """That mean, for points scaled to a largest magnitude of 1."""
    largest: float
    spacing: float
    """The least distance between two points."""


def geometry_of(points: NDArray[Any]) -> Geometry:
    """Measure a constellation."""
    largest, gaps = float(abs(points).max()), abs(np.subtract.outer(points, points))
    unit, spacing = points / largest, float(gaps[gaps > 0].min())
    for m in range(1, _MOST_SYMMETRY + 1):
        if abs((unit**m).mean()) > _CLEAR_MEAN * (abs(unit) ** m).mean():
            return Geometry(m, (unit**m).mean(), largest, spacing)
    return Geometry(0, unit.dtype.type(1), largest, spacing)


@kernel
def half_turn(symmetry: int) -> complex:
    """Return the rotation that takes the points farthest from themselves: 45° for QAM."""
    angle = math.pi / max(symmetry, 1)
    return complex(math.cos(angle), math.sin(angle))


@kernel
def lock_evidence(
    points: NDArray[Any], grid: Any, turned: Any, distance: float, limit: float
) -> float:
    """Return by how much a symbol is nearer to the constellation than it is after a `half_turn`.

    `distance` is its own squared distance, and both distances count up to `limit`. The mean is 0
    for noise of any level, for silence and for a constellation that spins, and positive in lock.
    """
    return float(min(abs2(turned - points[nearest(points, grid, turned)]), limit)) - min(
        distance, limit
    )


@kernel(inline=False)
def phase_error(symbols: NDArray[Any], gain: float, geometry: Geometry) -> float:
    """Return the symbols' rotation, from the mean m-th power of those that are not outliers."""
    moment = 0j
    for symbol in symbols:
        unit, power = symbol * (gain / geometry.largest), conj(geometry.upright)
        for _ in range(geometry.symmetry):
            power *= unit
        if abs2(unit) < _OUTLYING_POWER:
            moment += power
    return math.atan2(moment.imag, moment.real) / max(geometry.symmetry, 1)
