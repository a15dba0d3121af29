"""The stages from samples to candidates: noise, thresholds, scores and the test for bursts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.overlap_save import transform_size
from ..maths.robust import KERNEL_SCALES, REFERENCE
from .background import Background, cell_of
from .bank import Bank
from .bursts import MARGIN, scores_beside_bursts
from .peaks import candidate_dtype
from .scorer import Scores, Statistic, score_every_window
from .search import Search
from .similarity import similarities
from .spectral import Plan, score_by_transform, spectral_frame
from .thresholds import Thresholds

_LONG_FIT = 256  # samples of a template, above which a fit of every window is too slow
_LONG_REAL, _LONG_COMPLEX = 80, 32  # above which the FFT is the faster way to correlate
_NOISE_NANOSECONDS, _FFT_NANOSECONDS = 2.0, 2.0  # roughly, for each sample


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
        self.nanoseconds = _NOISE_NANOSECONDS
        """Roughly what a window takes until it has been through `score`."""
        self.chosen: dict[str, float] = {}
        """The latest automatic values."""

    def look_for(self, templates: NDArray[Any]) -> None:
        self.bank = bank = Bank(self.statistic, templates, self.max_offset)
        self.search = self.plan = None
        self.nanoseconds = _NOISE_NANOSECONDS
        if not _uses_fft(self.statistic, bank.span, templates.dtype, self.max_offset):
            self.nanoseconds += len(templates) * bank.scorer(0).nanoseconds
        elif self.statistic.is_linear and not self.max_offset:
            self.plan = Plan.of(bank, transform_size(bank.span))
            self.nanoseconds += len(templates) * _FFT_NANOSECONDS
        else:
            self.search = Search(bank)

    def score(self, background: Background, scores: Scores) -> None:
        """Fill in `scores`, unless that is left to a search. Any thread may do it, in any order."""
        bank = self.bank
        if self.plan:
            score_by_transform(bank, self.plan, background, scores)
        elif not self.search:
            scorers = [bank.scorer(row) for row in range(len(bank.templates))]
            score_every_window(scorers, background, scores)

    def candidates(
        self, background: Background, scores: Scores, min_similarity: float
    ) -> NDArray[Any]:
        """Return those of the next stretch, with places that count from its first window."""
        bank, frequencies = self.bank, None
        if self.threshold is None:
            thresholds, usual = self.thresholds(bank, background)
        else:
            shape = background.frames, len(bank.templates), len(bank.offsets)
            thresholds = np.full(shape, self.threshold, float)
        self._note(background, thresholds)
        if self.search:
            frequencies = self.search(background, thresholds, scores)

        precision = np.finfo(scores.score.dtype)
        thresholds = np.minimum(thresholds, precision.max).astype(precision.dtype)
        (above,) = (scores.score.ravel() > thresholds.min()).nonzero()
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
