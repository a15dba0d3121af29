"""Scoring predictions against the naive one, so that a series' level earns nothing."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Param, Real, kernel, state


class ForecastScore(Block, score="lowest mase", accepts_nan=True, examples=[{}, {"lag": 12}]):
    """How much better the predictions of a series are than repeating its value `lag` samples ago.

    mase is the mean |prediction − truth| over that of the naive prediction, so below 1 is better.
    skill_db is the naive prediction's squared error over this one's, in dB, so above 0 is better.
    Unlike `ErrorScore`, it does not count the series' mean as signal. NaN is left out.

    >>> ForecastScore()([0, 1001, 1005, 1007], [1000, 1002, 1004, 1006])
    {'mase': 0.5, 'skill_db': 6.020599913279624, 'mae': 1.0, 'mse': 1.0}
    """

    lag: Annotated[
        int,
        Param(
            "Age of the naive prediction: the horizon, or a season's period",
            unit="samples",
            ge=1,
            le=2**24,
        ),
    ] = 1
    skip: Annotated[
        int,
        Param("Length of the start that is left out of the score", unit="samples", ge=0, le=2**53),
    ] = 0

    sums: NDArray[np.float64] = state()
    """The absolute and the squared errors of the prediction, and then those of the naive one."""
    count: int = state(0)

    def setup(self, truth: Inlet) -> None:
        truth.history, self.sums = self.lag, np.zeros(4)

    @kernel
    def work(self, prediction: In[Real], truth: In[Real]) -> None:
        absolute, squared, naive_absolute, naive_squared = self.sums
        count = self.count
        for n in range(max(max(self.skip, self.lag) - self.position, 0), len(prediction)):
            true = np.float64(truth[n + self.lag])
            error, naive = abs(prediction[n] - true), abs(truth[n] - true)
            if math.isfinite(error + naive):
                absolute, squared, count = absolute + error, squared + error**2, count + 1
                naive_absolute, naive_squared = naive_absolute + naive, naive_squared + naive**2
        self.sums[0], self.sums[1], self.count = absolute, squared, count
        self.sums[2], self.sums[3] = naive_absolute, naive_squared

    def finish(self) -> None:
        if self.position and not self.count:
            raise BlockError(
                f"leaves none of the {self.position:,} samples to score. Lower it.",
                parameter="skip" if self.skip >= self.lag else "lag",
            )

    def report(self) -> dict[str, Any]:
        if not self.count:
            return {}
        absolute, squared, naive_absolute, naive_squared = self.sums.tolist()
        gain = _ratio(naive_squared, squared)
        return {
            "mase": _ratio(absolute, naive_absolute),
            "skill_db": 10 * math.log10(gain) if gain else -math.inf,
            "mae": absolute / self.count,
            "mse": squared / self.count,
        }


def _ratio(error: float, other: float) -> float:
    """Return the ratio of two errors, which is 1 if both are 0."""
    return error / other if other else math.inf if error else 1.0
