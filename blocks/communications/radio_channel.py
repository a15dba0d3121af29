"""What two radios and the air add to a signal: offsets, noise and impulses."""

import cmath
import math
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from corrflow.runtime import Block, Complex, In, Inlet, Items, Outlet, Param, kernel, state
from corrflow.runtime.simd import LANES, load, total

from .channel import interpolator

FRAME = 4096
_PHASES = 512  # of the interpolator; rounding the time to them leaves an error of −60 dB
_HALF = LANES // 2
_TABLE = interpolator(np.arange(1 - _HALF, _HALF + 1) - np.arange(_PHASES + 1)[:, None] / _PHASES)


class RadioChannel(
    Block,
    examples=[
        {"carrier_offset": 40, "clock_ppm": 300, "noise": 0.1, "impulses": 0.01},
        {"drift": 5, "clock_ppm": -2000, "impulses": 0.02, "bandwidth": 0.8},
    ],
):
    """Give a signal a carrier offset with drift and a clock offset, and add noise and impulses.

    With a `bandwidth`, impulses come at any time between the samples and ring as a radio's
    low-pass makes them. Without one, each strikes a single sample.

    >>> RadioChannel(carrier_offset=1)([1, 1, 1], rate=4).round(9) + 0
    array([ 1.+0.j,  0.+1.j, -1.+0.j])
    """

    carrier_offset: Annotated[float, Param("Frequency offset at the start", unit="Hz")] = 0.0
    drift: Annotated[float, Param("Change of that offset in a second", unit="Hz/s")] = 0.0
    clock_ppm: Annotated[
        float, Param("How much faster the transmitter's clock runs", unit="ppm", ge=-1e5, le=1e5)
    ] = 0.0
    noise: Annotated[float, Param("Root mean square of the Gaussian noise", ge=0)] = 0.0
    impulses: Annotated[float, Param("Share of samples with an impulse", ge=0, le=1)] = 0.0
    impulse_size: Annotated[
        float, Param("Root mean square of an impulse, before the low-pass", ge=0)
    ] = 10.0
    bandwidth: Annotated[
        float | None,
        Param("Share of the band that the impulses fill; empty for no low-pass", ge=0.1, le=1),
    ] = None

    period: float = state()
    table: NDArray[Any] = state()
    random: Generator = state()
    given: int = state(0)
    ringing: NDArray[Any] = state()
    """What the impulses so far add to the samples that are still to come."""

    def setup(self, x: Inlet, y: Outlet) -> None:
        x.frame, x.history, x.lookahead = FRAME, _HALF - 1, _HALF + 1
        y.per_step, y.rate = 2, x.signal.rate
        self.period, self.table = 1 / (x.signal.rate or 1), _TABLE.astype(x.real_dtype).ravel()
        self.ringing = np.zeros(LANES, x.dtype)

    def begin(self) -> None:
        self.random = self.context.random()

    def work(self, x: In[Complex], y: Items[Complex]) -> None:
        ratio = 1 + self.clock_ppm * 1e-6
        stop = math.ceil((self.position + len(x) - LANES) / ratio)
        samples = np.empty(stop - self.given, x.dtype)
        frequency, drift = self.carrier_offset * self.period, self.drift * self.period**2
        _resample(x, self.position, self.given, ratio, frequency, drift, self.table, samples)
        self.given = stop
        if self.noise:
            samples += self.gaussian(len(samples), self.noise, x.dtype)
        if self.impulses:
            self.add_impulses(samples)
        y.extend(samples)

    def gaussian(self, count: int, rms: float, dtype: np.dtype[Any]) -> Any:
        parts = self.random.standard_normal(2 * count, np.finfo(dtype).dtype)
        return parts.view(dtype) * (rms * math.sqrt(0.5))

    def add_impulses(self, samples: NDArray[Any]) -> None:
        count = self.random.binomial(len(samples), self.impulses)
        places = self.random.choice(len(samples), count, replace=False)
        sizes = self.gaussian(count, self.impulse_size, samples.dtype)
        if self.bandwidth is None:
            samples[places] += sizes
            return
        times = np.arange(LANES) - (_HALF - 1) - self.random.random((count, 1))
        shapes = (
            self.bandwidth * np.sinc(self.bandwidth * times) * np.cos(np.pi * times / LANES) ** 2
        )
        added = np.concatenate([self.ringing, np.zeros_like(samples)])
        np.add.at(
            added, places[:, None] + np.arange(LANES), (sizes[:, None] * shapes).astype(added.dtype)
        )
        samples += added[: len(samples)]
        self.ringing = added[len(samples) :]


@kernel(inline=False)
def _resample(
    x: NDArray[Any],
    position: int,
    first: int,
    ratio: float,
    frequency: float,
    drift: float,
    table: NDArray[Any],
    y: NDArray[Any],
) -> None:
    """Fill `y` with the outputs from number `first` on, from the inputs from `position` on."""
    phasor = cmath.rect(1.0, math.tau * ((frequency + drift * first / 2) * first % 1))
    step = cmath.rect(1.0, math.tau * (frequency + drift * (first + 0.5)))
    sweep = cmath.rect(1.0, math.tau * drift)
    for n in range(len(y)):
        time = max((first + n) * ratio - position, 0.0)
        row = int((time - int(time)) * _PHASES + 0.5)
        y[n] = total(load(x, int(time)) * load(table, row * LANES)) * phasor
        phasor, step = phasor * step, step * sweep
