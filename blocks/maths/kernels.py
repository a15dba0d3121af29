"""The correntropy kernels, for numbers or lanes, real or complex. Each is 1 at 0.

They vectorise, which `math.exp` does not, and keep the precision of `error`.
"""

import math
from typing import Any

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, exp2, log2, times, where

LOG2_E = math.log2(math.e)


@kernel
def gaussian(error: Any, size: Any) -> Any:
    """exp(−|error|² / 2·size²)"""
    return exp2(-abs2(times(error, math.sqrt(LOG2_E / 2) / size)))


@kernel
def quick_gaussian(error: Any, size: Any) -> Any:
    """`gaussian` to within 10⁻¹¹, for weights that the next sample waits for.

    It has exp(−u) as the 32nd power of a Taylor series in u/32, in half as many steps in a row.
    """
    v = abs2(times(error, (1 / 8) / size))
    square = v * v
    low = (1 - v) + square * (1 / 2 - v * (1 / 6))
    high = (1 / 24 - v * (1 / 120)) + square * (1 / 720 - v * (1 / 5040))
    power = where(v < 1, low + square * square * high, 0.0)  # beyond 8σ it is 0
    for _ in range(5):
        power = power * power
    return power


@kernel
def laplacian(error: Any, size: Any) -> Any:
    """exp(−|error| / size)"""
    return exp2(-abs(times(error, LOG2_E / size)))


@kernel
def generalized_gaussian(error: Any, alpha: Any, beta: Any) -> Any:
    """exp(−|error / beta|^alpha). At alpha 2 it is the Gaussian of size beta / √2."""
    power = exp2(times(log2(abs(times(error, 1 / beta))), alpha))
    return exp2(times(power, -LOG2_E))
