"""Weighted sums that slide along a signal: the direct way to convolve or correlate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, is_complex, load, store, zeros


@kernel
def sliding_sums(
    x: NDArray[Any], taps: NDArray[Any], places: NDArray[np.int64], y: NDArray[Any]
) -> None:
    """Set y[n] = Σ taps[k] · x[n + places[k]]."""
    # Each sum waits for its last term. Only float32 leaves registers for a second one meanwhile.
    has_two = np.finfo(y.dtype).bits == 32 and not is_complex(y)
    for n in range(0, len(y), 2 * LANES if has_two else LANES):
        first = second = zeros(y)
        for k in range(len(taps)):
            first += load(x, n + places[k]) * taps[k]
            if has_two:
                second += load(x, n + LANES + places[k]) * taps[k]
        store(y, n, first)
        if has_two:
            store(y, n + LANES, second)
