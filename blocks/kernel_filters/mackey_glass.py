from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.blocks.sources.generated import Generated
from corrflow.runtime import Number, Out, Outlet, Param, kernel, state

STEP = 0.1
"""Of the integration, in the equation's units of time."""
DECAY = 0.1


@kernel
def _production(delayed: float) -> float:
    return 0.2 * delayed / (1 + delayed**10)


@kernel(inline=False)
def _integrate(past: NDArray[Any], now: int, steps: int) -> int:
    """Runge-Kutta steps on a ring that holds one delay of the past. Returns the newest place."""
    for _ in range(steps):
        oldest = now + 1 if now + 1 < len(past) else 0
        early, late = past[oldest], past[oldest + 1 if oldest + 1 < len(past) else 0]
        x, midway = past[now], _production((early + late) / 2)
        k1 = _production(early) - DECAY * x
        k2 = midway - DECAY * (x + STEP / 2 * k1)
        k3 = midway - DECAY * (x + STEP / 2 * k2)
        k4 = _production(late) - DECAY * (x + STEP * k3)
        past[oldest], now = x + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4), oldest
    return now


class MackeyGlassSource(Generated, examples=[{}, {"delay": 17, "dtype": "float32"}]):
    """The Mackey-Glass series, the usual test of nonlinear predictors.

        dx/dt = 0.2 · x(t − delay) / (1 + x(t − delay)¹⁰) − 0.1 · x(t)

    Mackey and Glass (1977). It is chaotic from a delay of about 17. Times are rounded to the
    integration step of 0.1.
    """

    delay: Annotated[float, Param("τ; longer is more chaotic", ge=1, le=10_000)] = 30.0
    interval: Annotated[float, Param("Time between samples", ge=STEP, le=100)] = 6.0
    initial: Annotated[float, Param("The constant past before time 0", gt=0, le=10)] = 0.9
    settle: Annotated[float, Param("Time before the first sample", ge=0, le=1e6)] = 1200.0

    past: NDArray[Any] = state()
    now: int = state(0)
    stride: int = state(0)

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        self.past = np.full(round(self.delay / STEP) + 1, self.initial)
        self.stride = round(self.interval / STEP)

    def begin(self) -> None:
        self.now = _integrate(self.past, 0, round(self.settle / STEP))

    @kernel
    def work(self, y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = self.past[self.now]
            self.now = _integrate(self.past, self.now, self.stride)
