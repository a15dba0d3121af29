"""Masks of lanes that are constants once compiled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import lane_numbers


@kernel
def has_bit(like: NDArray[Any], bit: int) -> Any:
    """Mark the lanes whose number has a bit set. A `bit` of 1 marks the odd lanes."""
    turns, large = (lane_numbers(like) + 0.5) / (2 * bit), 1 / np.finfo(like.dtype).eps
    return turns + large - large > turns  # adding `large` rounds to a whole number
