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
    """Return the input and the noisy output of a short FIR system, for the conformance check."""
    random = np.random.default_rng(0)
    x = random.standard_normal(length)
    return {"x": x, "desired": x - 0.5 * np.roll(x, 1) + 0.1 * random.standard_t(2, length)}


class AdaptiveFilter(AdaptiveFIR):
    """The ports and the loop that all the adaptive filters share. A rule supplies the update."""

    length: Annotated[int, Param("Number of weights", unit="taps", ge=1, le=MAX_LENGTH)] = 16

    repeats: int = state(0)
    """For how many samples the input has not changed. A constant window teaches nothing."""
    previous: Any = state()
    first_samples: NDArray[Any] = state()
    """The first samples of both inputs, whose medians start the centre and the bias."""
    collected: int = state(0)
    scratch: NDArray[Any] = state()

    def setup(
        self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet, weights: Outlet | None
    ) -> None:
        if self.frozen and not self.load_from:
            raise BlockError("leaves the weights at 0. Give load_from too.", parameter="frozen")
        self.prepare(x, self.length)
        self.previous, self.repeats = x.dtype.type(0), self.length
        self.first_samples = np.zeros((2, WARM_UP), x.dtype)
        self.scratch = np.zeros(WARM_UP, x.real_dtype)
        output.unit = error.unit = desired.signal.unit
        self.shape_weights(weights)

    def begin(self) -> None:
        self.require_model()
        self.collected = WARM_UP if self.seen else 0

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
            residual = desired[n] - (response + self.bias)
            output[n], error[n] = response + self.bias, residual
            self.repeats = self.repeats + 1 if newest == self.previous else 0
            self.previous = newest
            if self.position + n >= self.frozen_from or self.repeats >= span:
                self.updates_in_a_row = 0
            elif self.collected < WARM_UP and self.track_offset:
                self.first_samples[0, self.collected] = newest
                self.first_samples[1, self.collected] = desired[n]
                self.collected += 1
                self.centre, scale, self.bias = _medians(
                    self.first_samples, self.collected, self.scratch
                )
                self.power = span * scale**2
            else:
                adapt(self, samples, start, energy, residual, residual)
            if weights is not None:
                copy_taps(taps, weights[n])


@kernel(inline=False)
def _medians(
    first_samples: NDArray[Any], count: int, scratch: NDArray[Any]
) -> tuple[Any, float, Any]:
    """Return the input's centre and scale, and the centre of `desired`."""
    centre = median_centre(first_samples[0, :count], scratch)
    scale = robust_scale(first_samples[0, :count], centre, scratch)
    return centre, scale, median_centre(first_samples[1, :count], scratch)
