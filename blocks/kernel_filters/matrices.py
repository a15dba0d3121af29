"""Updates of the symmetric matrices that the least-squares models keep, in double precision.

Only the leading `used` rows and columns count. All beyond is zero, and stays so, also in vectors.
"""

import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, total, zeros

from ..maths.tiles import HALF, lane_matrix, lower_half, store_half

_CACHE_LINE = 8  # doubles; one more in each row spreads the rows over the cache's sets


def square_matrix(size: int) -> NDArray[Any]:
    """Return a matrix of zeros, with rows that are long enough to load lanes from any tile."""
    whole_tiles = math.ceil(size / HALF) * HALF
    return lane_matrix(size, whole_tiles + HALF + _CACHE_LINE, float)


@kernel(inline=False)
def dot(a: NDArray[Any], b: NDArray[Any], used: int) -> float:
    sums = zeros(a)
    for first in range(0, used, LANES):
        sums += load(a, first) * load(b, first)
    return float(total(sums))


@kernel(inline=False)
def add_scaled(result: NDArray[Any], factor: float, vector: NDArray[Any], used: int) -> None:
    """result += factor · vector"""
    for first in range(0, used, LANES):
        store(result, first, load(result, first) + load(vector, first) * factor)


@kernel(inline=False)
def multiply(matrix: NDArray[Any], vector: NDArray[Any], result: NDArray[Any], used: int) -> None:
    """result = matrix · vector"""
    for first in range(0, used, HALF):
        sums = zeros(vector)
        for j in range(used):
            sums = lower_half(sums + load(matrix[j], first) * vector[j])
        store(result, first, sums)


@kernel(inline=False)
def add_outer(matrix: NDArray[Any], factor: float, vector: NDArray[Any], used: int) -> None:
    """matrix += factor · vector · vectorᵀ. Splitting the factor keeps it exactly symmetric."""
    root = math.sqrt(abs(factor))
    signed = math.copysign(root, factor)
    for first in range(0, used, HALF):
        part = load(vector, first) * root
        for j in range(used):
            line = matrix[j]
            store_half(line, first, load(line, first) + part * (vector[j] * signed))


@kernel(inline=False)
def set_row_and_column(
    matrix: NDArray[Any], slot: int, factor: float, line: NDArray[Any], used: int
) -> None:
    """Set a row and its column to factor · line."""
    for j in range(used):
        matrix[slot, j] = matrix[j, slot] = factor * line[j]


@kernel(inline=False)
def solve(system: NDArray[Any], values: NDArray[Any]) -> None:
    """Replace `values` by system⁻¹ · values. The positive definite system is overwritten."""
    size = len(values)
    for i in range(size):
        for j in range(i + 1, size):
            factor = system[i, j] / system[i, i]
            values[j] -= factor * values[i]
            for k in range(j, size):
                system[j, k] -= factor * system[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            values[i] -= system[i, j] * values[j]
        values[i] /= system[i, i]
