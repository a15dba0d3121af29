from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, In, Inlet, Line, Number, Panel, Param, Vector, time_axis

from ..maths.summaries import Means
from .common import Overlay, decibels

_BUCKETS = 4096


class _SquaredErrors(Means):
    def add(self, items: NDArray[Any]) -> None:
        squares = np.square(abs(items) if items.dtype.kind == "c" else items, dtype=float)
        super().add(squares.mean(axis=1) if squares.shape[1] > 1 else squares[:, 0])


class LearningCurvePlot(Overlay, examples=[{}, {"smoothing": 7}]):
    """Squared errors in decibels, each averaged over its channels and its recent samples.

    >>> error = np.random.default_rng(0).normal(size=2000) * (0.01 + 0.99 ** np.arange(2000))
    >>> _ = LearningCurvePlot(path="learning.png")(error)
    """

    smoothing: Annotated[
        int | Auto,
        Param(
            "Length over which the squared error is averaged; `auto` is 2% of the signal",
            unit="samples",
            ge=1,
            le=2**40,
        ),
    ] = "auto"

    def setup(
        self,
        x: Inlet,
        second: Inlet | None,
        third: Inlet | None,
        fourth: Inlet | None,
        fifth: Inlet | None,
    ) -> None:
        for inlet in filter(None, (x, second, third, fourth, fifth)):
            self.watch(inlet, _SquaredErrors(_BUCKETS))

    def work(
        self,
        x: In[Vector[Number]],
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
        fourth: In[Vector[Number]] | None,
        fifth: In[Vector[Number]] | None,
    ) -> None:
        self.take(x, second, third, fourth, fifth)

    def panel(self) -> Panel:
        lines = []
        for port, feed in self.feeds.items():
            if (errors := feed.so_far()).count:
                samples = errors.count / 50 if self.smoothing == "auto" else self.smoothing
                sizes = errors.sizes
                box = np.ones(np.clip(round(samples / errors.bucket), 1, len(sizes)))
                sums, counts = (
                    np.convolve(v, box)[: len(sizes)] for v in (errors.sums[: len(sizes)], sizes)
                )
                times = feed.time(sizes.cumsum() - 1)
                lines.append(Line(times, decibels(sums / counts, depth=320), self.label(port)))
        return Panel(
            self.heading, lines, y_label="Mean squared error (dB)", **time_axis(self.signal)
        )
