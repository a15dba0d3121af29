"""A statistic joined to its template, and the scoring of every window with each template."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel
from corrflow.runtime.arrays import read_only

from .background import Background
from .statistics import correlation, plain_correntropy

_NEGLIGIBLE = 1e-7  # of the peak; where a template is smaller, a fit learns nothing
_TAP_NANOSECONDS: dict[Any, float] = {correlation: 0.03, plain_correntropy: 0.2}  # a fit takes 2


class Statistic(NamedTuple):
    function: Callable[..., None]
    kernel_size: float = 0.0
    """0 is automatic."""
    centred: bool = True
    """Whether it is given the signal less the noise's centre."""

    @property
    def is_linear(self) -> bool:
        return self.function is correlation

    @property
    def fits_amplitude(self) -> bool:
        return self.function is not plain_correntropy

    def samples(self, background: Background) -> NDArray[Any]:
        return background.deviation if self.centred else background.raw


class Scores(NamedTuple):
    """Each has a row for each template, and a column for each window."""

    score: NDArray[Any]
    amplitude: NDArray[Any]

    @classmethod
    def empty(cls, templates: int, windows: int, dtype: np.dtype[Any]) -> "Scores":
        shape = templates, windows
        return cls(np.empty(shape, np.finfo(dtype).dtype), np.empty(shape, dtype))


class Scorer:
    """Scores windows against one template."""

    def __init__(self, statistic: Statistic, template: NDArray[Any]):
        self.statistic, self.template = statistic, template
        sizes = abs(template)
        self.peak = float(sizes.max()) if statistic.fits_amplitude else 1.0
        self.places = np.flatnonzero(
            sizes > (_NEGLIGIBLE * self.peak if statistic.fits_amplitude else -1)
        )
        self.taps = template[self.places] / self.peak
        self.nanoseconds = len(self.taps) * _TAP_NANOSECONDS.get(statistic.function, 2.0)
        """Roughly, for each window."""

    def fill(
        self,
        x: NDArray[Any],
        scale: NDArray[Any],
        cell: int,
        score: NDArray[Any],
        amplitude: NDArray[Any],
        stride: int = 1,
    ) -> None:
        """Score the windows that start at each sample of `x`, and take every `stride`-th sample."""
        function, kernel_size, _ = self.statistic
        places = self.places * stride
        function(read_only(x), self.taps, places, kernel_size, scale, cell, score, amplitude)
        if self.peak != 1:
            amplitude *= 1 / self.peak


def score_every_window(scorers: Sequence[Scorer], background: Background, scores: Scores) -> None:
    """Fill in `scores` by computing the statistic of every window, with threads sharing cells."""
    cell = background.cell

    def work(first: int, stop: int) -> None:
        own = slice(first * cell, stop * cell)
        for scorer, score, amplitude in zip(scorers, *scores, strict=True):
            x = scorer.statistic.samples(background)[own.start :]
            scorer.fill(x, background.scale[first:], cell, score[own], amplitude[own])

    in_parallel(work, len(background.scale), cell * sum(s.nanoseconds for s in scorers))
