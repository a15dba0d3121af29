"""Turn white channels until the sum of their entropies is least. Channels are float32 rows."""

import math

import numpy as np

from ..maths.kernel_sums import Progress
from .entropy import CELLS, entropy
from .training import Values, over_tiles, some_of
from .whitening import orthonormal

_ROUGH_STEPS = 30
_SCOUTING = 4096
_WIDEST = 0.4
"""Radians that a pair may turn in one step."""
_FLATTEST = 0.01
"""The least curvature to assume. Two Gaussian sources have none."""
_SETTLED = 0.2
"""A step that is worth less than this many nats, over the record and for each pair, is the last."""


def separate(
    white: Values, rotation: Values, criterion: str, size: float, steps: int, progress: Progress
) -> Values:
    """Improve a rotation by Newton steps. Near independence, each pair's angle is on its own."""
    if criterion == "mrmi_sig":
        white = np.diff(white)
    least, best, identity = math.inf, rotation, np.eye(len(white))
    angles = np.zeros_like(identity)
    for step in range(steps):
        sources = (rotation * (CELLS / size)).astype(np.float32) @ white
        cost, slopes, bends = _entropies(sources, criterion, progress)
        if cost < least:
            least, best, moments = cost, rotation, (slopes @ sources.T).astype(float)
            curvatures = bends @ np.square(sources, out=sources).T - moments.diagonal()[:, None]
            gradient = moments - moments.T
            angles = -gradient / np.maximum(abs(curvatures + curvatures.T), _FLATTEST)
            angles = angles.clip(-_WIDEST, _WIDEST)
        else:
            angles /= 3
        rotation = np.linalg.solve(identity - angles / 2, best + angles / 2 @ best)
        if -np.vdot(gradient, angles) * white.shape[1] < 2 * _SETTLED * angles.size / 10:
            break
        progress(step / steps)
    progress(1)
    return rotation


def _entropies(sources: Values, criterion: str, progress: Progress) -> tuple[float, Values, Values]:
    """Their sum, and its first and second derivatives by each sample."""
    if criterion == "mrmi_sig":  # the rows are differences, and the kernel is that of pairs
        squares = np.square(sources) / (2 * CELLS**2)
        kernels = np.exp(-0.5 * np.minimum(squares, 80))
        potentials = kernels.sum(axis=1, keepdims=True, dtype=float)
        kernels /= 2 * CELLS**2 * potentials
        return float(-np.log(potentials).sum()), kernels * sources, kernels * (1 - squares)
    slopes, bends = np.empty((2, *sources.shape), np.float32)

    def some(first: int, stop: int) -> float:
        shannon = criterion == "shannon"
        return sum(entropy(sources[k], shannon, slopes[k], bends[k]) for k in range(first, stop))

    length = sources.shape[1]
    return over_tiles(some, len(sources), 2**16 // length + 1, 4 * length, progress), slopes, bends


def rough_rotation(white: Values) -> Values:
    """A start outside the entropy's false minima: Hyvärinen's fixed-point steps on the kurtosis."""
    channels, rotation = white[:, some_of(white.shape[1], _SCOUTING)], np.eye(len(white))
    for _ in range(_ROUGH_STEPS):
        cubes = rotation.astype(np.float32) @ channels
        cubes *= cubes * cubes
        before = rotation
        rotation = orthonormal(cubes @ channels.T / channels.shape[1] - 3 * rotation)
        if abs(np.einsum("ij,ij->i", before, rotation)).min() > 0.99:
            break
    return rotation
