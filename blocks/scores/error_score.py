import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Param, kernel, state
from corrflow.runtime.simd import abs2

from .sums import PARTS, stretch


class ErrorScore(Block, score="lowest mse", elementwise=True, examples=[{}, {"skip": 100}]):
    """How far an estimate is from the truth, over all channels.

    mse = mean |estimate − truth|², nmse = mse / mean |truth|², and snr_db = −10 log₁₀ nmse. The
    truth's mean counts as signal, so score the predictions of a series with `ForecastScore`.

    >>> ErrorScore()([11, -9], [10, -10])
    {'mse': 1.0, 'nmse': 0.01, 'snr_db': 20.0}
    """

    skip: Annotated[
        int,
        Param("Length of the start that is left out of the score", unit="samples", ge=0, le=2**53),
    ] = 0

    sums: NDArray[np.float64] = state()
    """The energy of the error, and of the truth."""
    count: int = state(0)

    def setup(self, estimate: Inlet, truth: Inlet) -> None:
        estimate.skip = truth.skip = self.skip
        self.sums = np.zeros((2, PARTS))

    @kernel
    def work(self, estimate: In[Number], truth: In[Number]) -> None:
        while len(truth):
            first, count = stretch(self.count, len(truth))
            error, energy = self.sums[0, first:], self.sums[1, first:]
            for n in range(count):
                true = truth[n] * 1.0  # in double precision
                error[n] += abs2(estimate[n] - true)
                energy[n] += abs2(true)
            estimate, truth, self.count = estimate[count:], truth[count:], self.count + count

    def finish(self) -> None:
        if self.skip and not self.count:
            raise BlockError("leaves no samples to score. Lower it.", parameter="skip")

    def report(self) -> dict[str, Any]:
        if not self.count:
            return {}
        error, energy = self.sums.sum(axis=1).tolist()
        nmse = error / energy if energy else math.inf if error else 0.0
        snr = -10 * math.log10(nmse) if nmse else math.inf
        return {"mse": error / self.count, "nmse": nmse, "snr_db": snr}
