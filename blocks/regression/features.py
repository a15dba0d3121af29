"""Features in rows, with time along them: Gaussian bumps, and their filtered sum."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, kernel
from corrflow.runtime.simd import LANES, abs2, exp2, load, minimum, store, zeros

from ..maths.kernels import LOG2_E

_NEGLIGIBLE = 200.0  # halvings; products of smaller bumps would be subnormal, and slow


def fill_bumps(points: NDArray[Any], centres: NDArray[Any], size: float, out: NDArray[Any]) -> None:
    """out[j, n] = k(points[:, n] − centres[j]). All are contiguous float64."""
    if centres.shape != (len(out), len(points)):
        raise BlockError("holds a damaged model.", parameter="load_from")
    _bumps(points, centres, LOG2_E / 2 / size**2, out)


def filtered(features: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Σ weights[lag, j] · features[j, n − lag], at each n that has all its lags."""
    if weights.shape[1:] != features.shape[:1]:
        raise BlockError("holds a damaged model.", parameter="load_from")
    out = np.empty(features.shape[1] - len(weights) + 1)
    _filter(np.ascontiguousarray(features), np.ascontiguousarray(weights), out)
    return out


@kernel(inline=False)
def _bumps(points: NDArray[Any], centres: NDArray[Any], decay: float, out: NDArray[Any]) -> None:
    for j in range(len(centres)):
        for n in range(0, points.shape[1], LANES):
            squared = zeros(out[j])
            for k in range(len(points)):
                squared += abs2(load(points[k], n) - centres[j, k])
            store(out[j], n, exp2(-minimum(squared * decay, _NEGLIGIBLE)))


@kernel(inline=False)
def _filter(features: NDArray[Any], weights: NDArray[Any], out: NDArray[Any]) -> None:
    newest = len(weights) - 1
    for n in range(0, len(out), LANES):
        sums = zeros(out)
        for j in range(len(features)):
            row = features[j]
            for lag in range(len(weights)):
                sums += load(row, n + newest - lag) * weights[lag, j]
        store(out, n, sums)
