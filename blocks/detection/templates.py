"""The first template that is taken from the signal itself: its strongest recurring pulse."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .background import Background
from .peaks import pick_peaks
from .scorer import Scorer, Scores, Statistic, score_every_window
from .statistics import fitted_correntropy

SEARCHED_LENGTHS = 200
"""How far `recurring_pulse` looks, in pulse lengths."""
_PULSES = 15


def core_width(length: int) -> int:
    """How long a pulse of this length has to stay large, to be told from an impulse."""
    return max(length // 6, 1) | 1


def recurring_pulse(background: Background) -> Any:
    """The median of the strongest pulses, centred on their peaks. Lone impulses do not count."""
    length, deviation = background.span, background.deviation[: background.length]
    scale, width = float(np.median(background.scale)), core_width(length)
    windows = sliding_window_view(deviation, length)
    around = sliding_window_view(np.pad(deviation, width // 2), width)[length // 2 :][
        : len(windows)
    ]
    # A median finds strong pulses, and a clipped mean finds those that impulses tower over.
    clipped = (around / np.maximum(abs(around) / (3 * scale), 1)).mean(axis=1)
    guesses = []
    for strength in np.median(abs(around), axis=1), abs(clipped):
        starts = _strongest(strength, length)
        guess = median_pulse(windows[starts], np.sign(clipped[starts]))
        guesses.append(_refined(background, windows, guess))
    return max(guesses, key=lambda guess: guess[0])[1]


def _refined(
    background: Background, windows: NDArray[Any], pulse: NDArray[Any]
) -> tuple[float, Any]:
    """A pulse averaged again from its own best matches, and how well those match."""
    quality, scores = 0.0, Scores.empty(1, background.count, pulse.dtype)
    for _ in range(2 if pulse.any() else 0):
        score_every_window([Scorer(Statistic(fitted_correntropy), pulse)], background, scores)
        score, amplitude = scores.score[0], scores.amplitude[0]
        starts = _strongest(score, len(pulse))
        better = median_pulse(windows[starts], np.sign(amplitude[starts]))
        pulse, quality = better if better.any() else pulse, float(np.median(score[starts]))
    return quality, pulse


def _strongest(strength: NDArray[Any], gap: int) -> Any:
    peaks = pick_peaks(np.arange(len(strength)), strength, gap)
    peaks = peaks[np.argsort(-strength[peaks], kind="stable")[:_PULSES]]
    return peaks[strength[peaks] >= strength[peaks[len(peaks) // 4]] / 2]


def median_pulse(pulses: NDArray[Any], phases: NDArray[Any]) -> NDArray[Any]:
    """With every pulse turned to the sign or phase that most of them have."""
    aligned = pulses * (phases.conj() * (np.sign(phases.sum()) or 1))[:, None]
    parts = np.median(aligned.view(aligned.real.dtype), axis=0)
    return np.array(parts.view(aligned.dtype), pulses.dtype)
