"""Which of the windows above the threshold are detections."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel


@kernel
def _mark_peaks(
    places: NDArray[Any], heights: NDArray[Any], gap: int, is_peak: NDArray[Any]
) -> None:
    best = 0
    for index in range(len(places)):
        if places[index] - places[best] >= gap:
            is_peak[best], best = True, index
        elif heights[index] > heights[best]:
            best = index
    is_peak[best] = True


def pick_peaks(places: NDArray[Any], heights: NDArray[Any], gap: int) -> NDArray[Any]:
    """Which candidates have nothing higher within `gap` after them, and no peak before."""
    is_peak = np.zeros(len(places), bool)
    if len(places):
        _mark_peaks(np.array(places, np.int64), np.array(heights, float), gap, is_peak)
    return np.flatnonzero(is_peak)
