from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Anything, In, Inlet, Line, Panel, Param, PlotSink, Real, Vector

from ..common.ranking import Ranking, area

_CORNERS = 4096


class ROCPlot(Ranking, PlotSink, accepts_nan=False, examples=[{}, {"log_false_alarm": False}]):
    """Detection against false alarms as the threshold on each score falls, with the area below.

    `truth` is events, or a signal that is above 0 at the true samples.

    >>> score = np.random.default_rng(0).normal(size=2000)
    >>> score[(starts := np.arange(50, 2000, 100))] += 2
    >>> _ = ROCPlot(path="roc.png")(score, np.rec.fromarrays([starts, starts], names="start,time"))
    """

    labels: Annotated[tuple[str, ...], Param("Names of the scores, for the legend")] = ()
    log_false_alarm: Annotated[bool, Param("Use a logarithmic axis for false alarms")] = True

    def setup(
        self,
        score: Inlet,
        truth: Inlet,
        second: Inlet | None,
        third: Inlet | None,
        fourth: Inlet | None,
    ) -> None:
        self.prepare(truth, score, second, third, fourth)

    def work(
        self,
        score: In[Vector[Real]],
        truth: In[Anything],
        second: In[Vector[Real]] | None,
        third: In[Vector[Real]] | None,
        fourth: In[Vector[Real]] | None,
    ) -> None:
        self.rank(truth, score, second, third, fourth)

    def _label(self, port: str) -> str:
        return dict(zip(self.rankings, self.labels, strict=False)).get(port, port)

    def panel(self) -> Panel:
        curves, lines = self.curves(), []
        least = min((x[x > 0][0] for x, _ in curves.values()), default=0) / 2
        for port, (x, y) in curves.items():
            label = f"{self._label(port)} (AUC {area(x, y):.4f})"
            if self.log_false_alarm:  # it starts from the best rate with no false alarm
                first = np.count_nonzero(x == 0) - 1
                x, y = x[first:].clip(min(least, 1e-2)), y[first:]
            shown = np.linspace(0, len(x) - 1, min(len(x), _CORNERS)).round().astype(int)
            lines.append(Line(x[shown], y[shown], label))
        heading = f"{self.heading}: {lines[0].label}" if len(lines) == 1 else self.heading
        labels = "False alarms per sample", "Share detected"
        return Panel(heading, lines, *labels, log_x=self.log_false_alarm, y_range=(-0.02, 1.02))

    def report(self) -> dict[str, Any]:
        return {f"auc_{self._label(port)}": area(*curve) for port, curve in self.curves().items()}
