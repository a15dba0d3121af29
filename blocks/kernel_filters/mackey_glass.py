"""The Mackey-Glass series, integrated by the Runge-Kutta method."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.simd import LANES, load, store

from ..common.generated import Generated

STEP = 0.1
"""The step of the integration, in the equation's units of time."""
DECAY = 0.1
_Z = -STEP * DECAY
# A Runge-Kutta step is linear in x and in the production at its start, middle and end.
_KEPT = 1 + _Z + _Z**2 / 2 + _Z**3 / 6 + _Z**4 / 24
_EARLY, _MIDWAY = STEP / 6 * (1 + _Z + _Z**2 / 2 + _Z**3 / 4), STEP / 6 * (4 + 2 * _Z + _Z**2 / 2)
_LATE = STEP / 6


@kernel
def _production(delayed: Any) -> Any:
    """Return the equation's first term, 0.2·x / (1 + x¹⁰), at the delayed x."""
    square = delayed * delayed
    fourth = square * square
    return 0.2 * delayed / (1.0 + fourth * fourth * square)


@kernel(inline=False)
def _integrate(past: NDArray[Any], drive: NDArray[Any], now: int) -> int:
    """Advance `past` by whole delays until it holds step `now`, and return that step's index.

    `past` holds x over one delay, with both its ends.
    """
    steps = len(past) - 1
    while now > steps:
        for k in range(0, len(past), LANES):
            store(drive, k, _production(load(past, k)))
        for k in range(0, steps, LANES):
            midway = _production((load(past, k) + load(past, k + 1)) * 0.5)
            store(drive, k, _EARLY * load(drive, k) + _MIDWAY * midway + _LATE * load(drive, k + 1))
        x = past[0] = past[steps]
        for k in range(steps):
            x = past[k + 1] = _KEPT * x + drive[k]
        now -= steps
    return now


class MackeyGlassSource(Generated, examples=[{}, {"delay": 17, "dtype": "float32"}]):
    """The Mackey-Glass series, the usual test of nonlinear predictors.

        dx/dt = 0.2 · x(t − delay) / (1 + x(t − delay)¹⁰) − 0.1 · x(t)

    Mackey and Glass (1977). It is chaotic from a delay of about 17. Times are rounded to the
    integration step of 0.1.

    >>> series = MackeyGlassSource(length=1000)()
    >>> print(series.min() > 0.2, series.max() < 1.4)
    True True
    """

    delay: Annotated[
        float, Param("Delay τ in the equation; longer is more chaotic", ge=1, le=10_000)
    ] = 30.0
    interval: Annotated[
        float, Param("Time between samples, in the equation's units", ge=STEP, le=100)
    ] = 6.0
    initial: Annotated[float, Param("Value of the series at all times before 0", gt=0, le=10)] = 0.9
    settle: Annotated[
        float, Param("Time for which the series runs before the first sample", ge=0, le=1e6)
    ] = 1200.0

    past: NDArray[Any] = state()
    drive: NDArray[Any] = state()
    now: int = state(0)
    stride: int = state(0)

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        self.past = np.full(round(self.delay / STEP) + 1, self.initial)
        self.drive, self.stride = np.zeros_like(self.past), round(self.interval / STEP)
        self.now = len(self.past) - 1 + round(self.settle / STEP)

    @kernel
    def work(self, y: Out[Number]) -> None:
        for n in range(len(y)):
            if self.now >= len(self.past):
                self.now = _integrate(self.past, self.drive, self.now)
            y[n] = self.past[self.now]
            self.now += self.stride
