"""Templates taken from the signal itself."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..maths.robust import centre_and_scale
from .peaks import pick_peaks
from .scorer import Scorer
from .statistics import fitted_correntropy

SEARCHED_LENGTHS = 200
"""How far `recurring_pulse` looks, in pulse lengths."""
_PULSES = 15


def recurring_pulse(x: NDArray[Any], length: int) -> Any:
    """The median of the strongest pulses, centred on their peaks. Lone impulses do not count."""
    centre, scale = centre_and_scale(x)
    deviation, width = x - centre, max(length // 6, 1) | 1
    windows = sliding_window_view(deviation, length)
    around = sliding_window_view(np.pad(deviation, width // 2), width)[length // 2 :][
        : len(windows)
    ]
    # A median finds strong pulses, and a clipped mean finds those that impulses tower over.
    clipped = (around / np.maximum(abs(around) / (3 * scale or 1), 1)).mean(axis=1)
    guesses = []
    for strength in np.median(abs(around), axis=1), abs(clipped):
        starts = _strongest(strength, length)
        guesses.append(_refined(x, windows, _median_of(windows[starts], np.sign(clipped[starts]))))
    return max(guesses, key=lambda guess: guess[0])[1]


def _refined(x: NDArray[Any], windows: NDArray[Any], pulse: NDArray[Any]) -> tuple[float, Any]:
    """A pulse averaged again from its own best matches, and how well those match."""
    quality = 0.0
    for _ in range(2 if pulse.any() else 0):
        scorer = Scorer(fitted_correntropy, pulse, 0.0)
        score, amplitude = scorer.scores(x, scorer.describe(x, 0, len(windows)))
        starts = _strongest(score, len(pulse))
        better = _median_of(windows[starts], np.sign(amplitude[starts]))
        pulse, quality = better if better.any() else pulse, float(np.median(score[starts]))
    return quality, pulse


def _strongest(strength: NDArray[Any], gap: int) -> Any:
    peaks = pick_peaks(np.arange(len(strength)), strength, gap)
    peaks = peaks[np.argsort(-strength[peaks], kind="stable")[:_PULSES]]
    return peaks[strength[peaks] >= strength[peaks[len(peaks) // 4]] / 2]


def _median_of(pulses: NDArray[Any], phases: NDArray[Any]) -> NDArray[Any]:
    """With every pulse turned to the sign or phase that most of them have."""
    aligned = pulses * (phases.conj() * (np.sign(phases.sum()) or 1))[:, None]
    parts = np.median(aligned.view(aligned.real.dtype), axis=0)
    return np.array(parts.view(aligned.dtype), pulses.dtype)
