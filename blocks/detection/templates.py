"""Templates taken from the signal itself."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..maths.robust import centre_and_scale
from .scorer import Scorer, pick_peaks
from .statistics import fitted_correntropy

SEARCHED_LENGTHS = 200
"""How far `recurring_pulse` looks, in pulse lengths."""
_PULSES = 9


def recurring_pulse(x: NDArray[Any], length: int) -> NDArray[Any]:
    """The median of the strongest pulses, centred on their peaks. Lone impulses do not count."""
    deviation = x - centre_and_scale(x)[0]
    windows = sliding_window_view(deviation, length)
    width = max(length // 8, 1) | 1
    size = np.median(sliding_window_view(np.pad(abs(deviation), width // 2), width), axis=1)
    strength = size[length // 2 :][: len(windows)]
    starts = _strongest(strength, length)
    middles = deviation[starts + length // 2]
    pulse = _median_of(windows[starts], np.sign(middles))
    if not pulse.any():
        return pulse
    # Peaks of noisy pulses are a few samples off; the fit aligns them.
    scorer = Scorer(fitted_correntropy, pulse, 0.0)
    score, amplitude = scorer.scores(x, scorer.describe(x, 0, len(windows)))
    starts = _strongest(score, length)
    return _median_of(windows[starts], np.sign(amplitude[starts]))


def _strongest(strength: NDArray[Any], gap: int) -> Any:
    peaks = pick_peaks(np.arange(len(strength)), strength, gap)
    peaks = peaks[np.argsort(-strength[peaks], kind="stable")[:_PULSES]]
    return peaks[strength[peaks] >= strength[peaks[len(peaks) // 4]] / 2]


def _median_of(pulses: NDArray[Any], phases: NDArray[Any]) -> NDArray[Any]:
    """With every pulse turned to the sign or phase that most of them have."""
    aligned = pulses * (phases.conj() * (np.sign(phases.sum()) or 1))[:, None]
    parts = np.median(aligned.view(aligned.real.dtype), axis=0)
    return np.array(parts.view(aligned.dtype), pulses.dtype)
