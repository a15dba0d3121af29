"""The correntropy kernels, for numbers or lanes, real or complex. Each is 1 at 0.

They vectorise, which `math.exp` does not, and keep the precision of `error`.
"""

import math
from typing import Any

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, exp2, log2, times

LOG2_E = math.log2(math.e)


@kernel
def gaussian(error: Any, size: Any) -> Any:
    """exp(−|error|² / 2·size²)"""
    return exp2(-abs2(times(error, math.sqrt(LOG2_E / 2) / size)))


@kernel
def laplacian(error: Any, size: Any) -> Any:
    """exp(−|error| / size)"""
    return exp2(-abs(times(error, LOG2_E / size)))


@kernel
def generalized_gaussian(error: Any, alpha: Any, beta: Any) -> Any:
    """exp(−|error / beta|^alpha). At alpha 2 it is the Gaussian of size beta / √2."""
    power = exp2(times(log2(abs(times(error, 1 / beta))), alpha))
    return exp2(times(power, -LOG2_E))
