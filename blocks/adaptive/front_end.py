"""The front end of the adaptive filters: the error is `desired` less the output."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Vector,
    kernel,
    state,
)

from ..common.adaptive_fir import MAX_LENGTH, WARM_UP, AdaptiveFIR, adapt, copy_taps
from ..maths.fir_windows import parts, respond
from ..maths.robust import median_centre, robust_scale


def plant_example(length: int) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(0)
    x = random.standard_normal(length)
    return {"x": x, "desired": x - 0.5 * np.roll(x, 1) + 0.1 * random.standard_t(2, length)}


class AdaptiveFilter(AdaptiveFIR):
    length: Annotated[int, Param("Number of weights", unit="taps", ge=1, le=MAX_LENGTH)] = 16

    repeats: int = state(0)
    """For how many samples the input has not changed."""
    previous: Any = state()
    opening: NDArray[Any] = state()
    """The first samples of both inputs, whose medians start the centre and the bias."""
    opened: int = state(0)
    scratch: NDArray[Any] = state()

    def setup(
        self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet, weights: Outlet | None
    ) -> None:
        if self.frozen and not self.load_from:
            raise BlockError("leaves the weights at 0. Give load_from too.", parameter="frozen")
        self.prepare(x, self.length)
        self.previous, self.repeats = x.dtype.type(0), self.length
        self.opening = np.zeros((2, WARM_UP), x.dtype)
        self.scratch = np.zeros(WARM_UP, x.real_dtype)
        output.unit = error.unit = desired.signal.unit
        self.shape_weights(weights)

    def begin(self) -> None:
        self.require_model()
        self.opened = WARM_UP if self.seen else 0

    @kernel
    def work(
        self,
        x: In[Number],
        desired: In[Number],
        output: Out[Number],
        error: Out[Number],
        weights: Out[Vector[Number]] | None,
    ) -> None:
        history, taps, span = len(x) - len(desired), self.oldest_first, self.span
        samples = parts(x)
        for n in range(len(desired)):
            newest, start = x[history + n], history + n - span + 1
            response, energy = respond(taps, samples, start, span, self.centre)
            miss = desired[n] - (response + self.bias)
            output[n], error[n] = response + self.bias, miss
            self.repeats = self.repeats + 1 if newest == self.previous else 0
            self.previous = newest
            if self.position + n >= self.frozen_from or self.repeats >= span:
                self.streak = 0
            elif self.opened < WARM_UP and self.track_offset:
                self.opening[0, self.opened], self.opening[1, self.opened] = newest, desired[n]
                self.opened += 1
                self.centre, scale, self.bias = _medians(self.opening, self.opened, self.scratch)
                self.power = span * scale**2
            else:
                adapt(self, samples, start, energy, miss, miss)
            if weights is not None:
                copy_taps(taps, weights[n])


@kernel(inline=False)
def _medians(opening: NDArray[Any], count: int, scratch: NDArray[Any]) -> tuple[Any, float, Any]:
    """The input's centre and scale, and the centre of `desired`."""
    centre = median_centre(opening[0, :count], scratch)
    scale = robust_scale(opening[0, :count], centre, scratch)
    return centre, scale, median_centre(opening[1, :count], scratch)
