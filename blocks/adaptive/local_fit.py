"""Least squares whose weights may change slowly, with its settings chosen by cross-validation.

The samples are cut into segments. Each segment's weights are fitted to all the segments, which
count less the further away they are. A setting is judged by how well the other segments alone
predict each one, so a filter that only fits the wanted signal gains nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.subsampling import evenly_spaced

Array = NDArray[Any]

_RIDGE = 1e-10  # of a regressor's mean power; it settles the weights that a tone leaves open
_ANCHOR = 1e-4  # the share of the whole record in a local fit, which holds it through a pause
_JUDGED = 128  # segments that judge a memory
_MEMORY_STEP = 3  # the ratio of one tried memory to the next; the optimum is broad
_CLEAR_GAIN = 2  # standard errors by which a more flexible fit must win


def segment_products(rows: Array, target: Array, weights: Array, segment: int) -> Array:
    """Return Σ weight · z · zᵀ for each segment, where z is a row and then its target.

    Each segment's rows are centred first, so that a wandering baseline is no part of the fit.
    """
    count, size = -(-len(rows) // segment), rows.shape[1] + 1
    scaled, roots = np.zeros((count * segment, size + 1)), np.sqrt(weights)
    np.multiply(rows, roots[:, None], out=scaled[: len(rows), : size - 1])
    scaled[: len(rows), size - 1], scaled[: len(rows), size] = target * roots, roots
    scaled = scaled.reshape(count, segment, size + 1)
    products = scaled.transpose(0, 2, 1) @ scaled
    sums, totals = products[:, :size, size:], products[:, size:, size:] + np.finfo(float).tiny
    return np.asarray(products[:, :size, :size] - sums * (sums / totals).transpose(0, 2, 1))


def solve(products: Array) -> Array:
    """Return the least-squares weights for each matrix of products."""
    correlations = products[:, :-1, :-1].copy()
    diagonals = np.einsum("sii->si", correlations)
    diagonals += _RIDGE * diagonals.mean(axis=1, keepdims=True) + np.finfo(float).tiny
    return np.linalg.solve(correlations, products[:, :-1, -1:])[..., 0]


def held_out_errors(own: Array, around: Array) -> Array:
    """Return each segment's squared error under weights fitted to the others `around` it."""
    weights = np.c_[solve(around - own), -np.ones(len(own))]
    return np.asarray(((own @ weights[..., None])[..., 0] * weights).sum(axis=1))


def simplest_good(errors: list[Array]) -> int:
    """Of some fits, the simplest first, return the last that clearly beats the best before it."""
    best = 0
    for index, tried in enumerate(errors[1:], 1):
        gains = errors[best] - tried
        if gains.mean() * np.sqrt(len(gains)) > _CLEAR_GAIN * gains.std():
            best = index
    return best


def local_weights(products: Array) -> tuple[Array, float]:
    """Return each segment's weights, and the best memory in segments, which may be infinite."""
    count, size = products.shape[:2]
    judged, flat = evenly_spaced(count, _JUDGED), products.reshape(count, -1)

    def around(segments: Array, memory: float) -> Array:
        distances = abs(segments[:, None] - np.arange(count)) / memory
        shares = np.exp(-0.5 * np.minimum(distances, 10) ** 2) + _ANCHOR * min(memory / count, 1)
        return np.asarray(shares @ flat).reshape(-1, size, size)

    steps = np.arange(int(np.log(count) / np.log(_MEMORY_STEP)))[::-1]
    memories = [np.inf, *(float(_MEMORY_STEP**step) for step in steps)]
    errors = [held_out_errors(products[judged], around(judged, memory)) for memory in memories]
    memory = memories[simplest_good(errors)]
    if memory == np.inf:
        return solve(products.sum(axis=0, keepdims=True)).repeat(count, axis=0), memory
    return solve(around(np.arange(count), memory)), memory


def apply_weights(rows: Array, weights: Array, segment: int) -> Array:
    """Return each row times weights that pass linearly from one segment's middle to the next."""
    half, size = segment // 2, rows.shape[1]
    padded = np.zeros(((len(weights) + 1) * segment, size))
    padded[half : half + len(rows)] = rows
    ends = np.stack([np.r_[weights[:1], weights], np.r_[weights, weights[-1:]]], axis=2)
    both, ramp = padded.reshape(-1, segment, size) @ ends, (np.arange(segment) + 0.5) / segment
    return np.asarray(both[..., 0] * (1 - ramp) + both[..., 1] * ramp).ravel()[half:][: len(rows)]
