"""The area under the receiver operating characteristic."""

from typing import Annotated, Any

from corrflow.runtime import Anything, In, Inlet, Param, Real, Vector

from ..common.ranking import Ranking, area


class ROCScore(Ranking, score="highest auc"):
    """The area under the ROC: the chance that a true place scores higher than another.

    `truth` is events, or a signal that is above 0 at the true samples. Past a million scores of
    a class, an even share of them is counted.

    >>> ROCScore()([0.1, 0.4, 0.35, 0.8], [False, False, True, True])["auc"]
    0.75
    """

    false_alarm: Annotated[
        float,
        Param("False-alarm rate per sample at which the detection rate is reported", ge=0, le=1),
    ] = 0.01

    def setup(self, score: Inlet, truth: Inlet) -> None:
        self.prepare(truth, score)

    def work(self, score: In[Vector[Real]], truth: In[Anything]) -> None:
        self.rank(truth, score)

    def report(self) -> dict[str, Any]:
        if not (curve := self.curves().get("score")):
            return {}
        allowed = curve[0] <= self.false_alarm * (1 + 1e-9)
        return {"auc": area(*curve), "detection": float(curve[1][allowed].max())}
