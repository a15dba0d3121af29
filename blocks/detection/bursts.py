"""Bursts of noise that are too short for a frame's scale, and so its threshold, to know of them.

A detection must pass the threshold in units of the noise close around it too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import abs2, is_complex

from .scorer import Scorer

_MARGIN = 12  # samples to either side of a window, whose own are too few to tell a scale
_ALLOWANCE = 1.1  # for the chance variation of that scale in steady noise

Frames = tuple[NDArray[Any], int, int, NDArray[Any], NDArray[Any]]
"""The samples, where the first frame starts, its length, and each frame's noise and threshold."""


def in_bursts(
    scorer: Scorer,
    frames: Frames,
    places: NDArray[Any],
    score: NDArray[Any],
    amplitude: NDArray[Any],
) -> NDArray[Any]:
    """Which of the windows at `places`, all above the threshold, owe that to a burst."""
    (x, first, frame, noise, thresholds), template = frames, scorer.template
    own, marked = places // frame, np.empty(len(places), bool)
    # A strong pulse's score grows more slowly than its size, which is then the fairer measure.
    strength = np.maximum(score * noise["scale"][own], abs(amplitude) * scorer.norm)
    stops = np.minimum(first + (own + 1) * frame + len(template) - 1, len(x))
    fits = np.column_stack([noise["centre"][own], amplitude])
    _mark(read_only(x), template, first + places, stops, fits, strength / thresholds[own], marked)
    return marked


@kernel(inline=False)
def _mark(
    x: NDArray[Any],
    template: NDArray[Any],
    starts: NDArray[Any],
    stops: NDArray[Any],
    fits: NDArray[Any],
    tolerated: NDArray[Any],
    in_burst: NDArray[Any],
) -> None:
    """Mark the windows around which the noise is louder than their `tolerated` scale.

    The noise is what the fit, a row of centre and amplitude, leaves of `x[: stop]`. A window that
    it explains well is never marked, so pulses may follow each other, or precede loud data.
    """
    median_size, span = 0.8326 if is_complex(x) else 0.6745, len(template)
    for n in range(len(starts)):
        first, stop = max(starts[n] - _MARGIN, 0), min(starts[n] + span + _MARGIN, stops[n])
        loud = misfits = 0
        for k in range(first - starts[n], stop - starts[n]):
            inside = 0 <= k < span
            left = x[starts[n] + k] - fits[n, 0] - (fits[n, 1] * template[k] if inside else 0)
            size = abs2(left / (median_size * tolerated[n]))
            loud += size > _ALLOWANCE**2
            misfits += inside and size > 0.5**2
        in_burst[n] = 2 * loud > stop - first and 2 * misfits > span
