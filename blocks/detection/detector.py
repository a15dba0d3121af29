"""The stages from samples to candidates: noise, thresholds, scores and the test for bursts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.robust import KERNEL_SCALES, REFERENCE
from .background import Background, cell_of
from .bank import Bank
from .bursts import MARGIN, scores_beside_bursts
from .peaks import candidate_dtype
from .scorer import Scores, Statistic, score_every_window
from .search import Search
from .similarity import similarities
from .spectral import spectral_frame
from .thresholds import Thresholds

_LONG_FIT = 256  # samples of a template, above which a fit of every window is too slow
_LONG_REAL, _LONG_COMPLEX = 80, 32  # above which the FFT is the faster way to correlate


def _uses_fft(statistic: Statistic, span: int, dtype: np.dtype[Any], max_offset: float) -> bool:
    if statistic.is_linear:
        return bool(max_offset) or span > (_LONG_COMPLEX if dtype.kind == "c" else _LONG_REAL)
    return bool(max_offset) or (statistic.fits_amplitude and span > _LONG_FIT)


def frame_for(statistic: Statistic, span: int, dtype: np.dtype[Any], max_offset: float) -> int:
    """The number of windows that share a threshold: a whole number of the noise's cells."""
    if _uses_fft(statistic, span, dtype, max_offset):
        return spectral_frame(span)
    return cell_of(span) * max(REFERENCE // cell_of(span), 4)


class Detector:
    """Finds the windows that noise cannot explain. `max_offset` is in cycles per sample."""

    def __init__(
        self, statistic: Statistic, max_offset: float, false_alarm: float, threshold: float | None
    ):
        self.statistic, self.max_offset, self.threshold = statistic, max_offset, threshold
        self.thresholds = Thresholds(false_alarm)
        self.chosen: dict[str, float] = {}
        """The latest automatic values."""

    def look_for(self, templates: NDArray[Any]) -> None:
        self.bank = bank = Bank(self.statistic, templates, self.max_offset)
        uses_fft = _uses_fft(self.statistic, bank.span, templates.dtype, self.max_offset)
        self.search = Search(bank) if uses_fft else None

    def __call__(
        self, background: Background, scores: Scores, min_similarity: float
    ) -> NDArray[Any]:
        """Fill in `scores`, and return the candidates, whose places count from the first window."""
        bank, frequencies = self.bank, None
        if self.threshold is None:
            thresholds, usual = self.thresholds(bank, background)
        else:
            shape = background.frames, len(bank.templates), len(bank.offsets)
            thresholds = np.full(shape, self.threshold, float)
        self._note(background, thresholds)
        if self.search:
            frequencies = self.search(background, thresholds, scores)
        else:
            scorers = [bank.scorer(row) for row in range(len(bank.templates))]
            score_every_window(scorers, background, scores)

        precision = np.finfo(scores.score.dtype)
        thresholds = np.minimum(thresholds, precision.max).astype(precision.dtype)
        above = np.flatnonzero(scores.score > thresholds.min())
        found = np.zeros(len(above), candidate_dtype(scores.amplitude.dtype))
        if not len(found):
            return found
        found["template"], found["place"] = np.divmod(above, background.count)
        found["score"], found["amplitude"] = (values.take(above) for values in scores)
        if frequencies is not None:
            found["frequency"] = frequencies.take(above)
        frames, bins = found["place"] // background.frame, bank.bin_of(found["frequency"])
        levels = thresholds[frames, found["template"], bins]
        passes = found["score"] > levels
        for row in np.unique(found["template"]):
            own = np.flatnonzero(passes & (found["template"] == row))
            if self.threshold is None and self.statistic.centred:
                x, scorer = background.with_margins[background.cell - MARGIN :], bank.scorer(row)
                scales = background.scale[found["place"][own] // background.cell]
                lowered = scores_beside_bursts(
                    x, scorer, found[own], scales, usual[frames[own]], drifts=True
                )
                passes[own] = lowered > levels[own]
            if min_similarity:
                similarity = similarities(background.deviation, bank.units[row], found[own])
                passes[own] &= similarity >= min_similarity
        return np.extract(passes, found)

    def _note(self, background: Background, thresholds: NDArray[Any]) -> None:
        self.chosen = {
            "threshold": float(thresholds[-1, 0, len(self.bank.offsets) // 2]),
            "noise": float(background.cell_scale[len(background.scale) - 1]),
        }
        if not self.statistic.is_linear:
            automatic = KERNEL_SCALES * float(background.scale[-1])
            self.chosen["kernel_size"] = self.statistic.kernel_size or automatic
