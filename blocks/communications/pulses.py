"""Raised-cosine pulses: the transmitter's pulse shaper, and the matched filter."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Inlet, Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.arrays import shared_copy
from corrflow.runtime.simd import LANES, is_complex, load, store, zeros

from ..common.linear_filter import LinearFilter
from ..maths.fir_windows import parts
from ..maths.scratch import scratch

ROLLOFF_HELP = "Roll-off factor: the excess bandwidth, as a share of the symbol rate"
Rolloff = Annotated[float, Param(ROLLOFF_HELP, ge=0, le=1)]
Reach = Annotated[
    int, Param("How far a pulse extends to either side of its symbol", unit="symbols", ge=1, le=256)
]


def raised_cosine(times: NDArray[Any], rolloff: float) -> Any:
    """Return the pulse at times in symbols. It is 1 at 0, and 0 at every other symbol."""
    # This form of cos(πβt) / (1 − 4β²t²) has no pole.
    taper = np.sinc(rolloff * times + 0.5) + np.sinc(rolloff * times - 0.5)
    return np.sinc(times) * taper * np.pi / 4


def root_raised_cosine(times: NDArray[Any], rolloff: float) -> Any:
    """Return the pulse of unit energy that gives `raised_cosine` when convolved with itself."""
    # The flat part of the spectrum and its two cosine edges, in a form that has no pole.
    flat = (1 - rolloff) * np.sinc((1 - rolloff) * times)
    upper = np.cos(np.pi * (times + 0.25)) * np.sinc(rolloff * times + 0.25)
    lower = np.cos(np.pi * (times - 0.25)) * np.sinc(rolloff * times - 0.25)
    return flat + rolloff * (upper + lower)


class RootRaisedCosineFilter(LinearFilter, examples=[{}, {"samples_per_symbol": 4.5}]):
    """The matched filter for root-raised-cosine pulses, with no delay.

    After `PulseShaper(pulse="root_raised_cosine")`, sample n · samples_per_symbol is symbol n.

    >>> sent = PulseShaper(pulse="root_raised_cosine")([0] * 8 + [1, -1, 1] + [0] * 8)
    >>> RootRaisedCosineFilter()(sent)[16:22:2].round(2)
    array([ 1., -1.,  1.])
    """

    samples_per_symbol: Annotated[float, Param("Samples for each symbol", ge=1, le=4096)] = 2.0
    rolloff: Rolloff = 0.35
    reach: Reach = 8

    def setup(self, x: Inlet) -> None:
        half = int(self.reach * self.samples_per_symbol)
        times = np.arange(-half, half + 1) / self.samples_per_symbol
        self.use_taps(x, root_raised_cosine(times, self.rolloff) / self.samples_per_symbol, "auto")
        x.history, x.lookahead = x.history - half, half


class PulseShaper(Block, examples=[{}, {"samples_per_symbol": 3, "rolloff": 0}]):
    """Turn symbols into a waveform of raised-cosine pulses, with no delay.

    Sample n · samples_per_symbol is symbol n. That pulse stands for the transmit filter and the
    matched filter together. A transmitter sends `root_raised_cosine`, which `Receiver` expects.

    >>> PulseShaper()([1, -1, 1])[::2].round(9)
    array([ 1., -1.,  1.])
    """

    samples_per_symbol: Annotated[int, Param("Output samples for each symbol", ge=1, le=256)] = 2
    rolloff: Rolloff = 0.35
    reach: Reach = 8
    pulse: Annotated[
        Literal["raised_cosine", "root_raised_cosine"], Param("The shape of each symbol's pulse")
    ] = "raised_cosine"

    phases: NDArray[Any] = state()
    """The pulse as a polyphase filter: a row of taps for each output sample of a symbol."""

    def setup(self, x: Inlet, y: Outlet) -> None:
        x.history = x.lookahead = self.reach
        y.per_step = self.samples_per_symbol
        times = np.add.outer(
            np.arange(y.per_step) / y.per_step, np.arange(self.reach, -self.reach - 1, -1)
        )
        shape = raised_cosine if self.pulse == "raised_cosine" else root_raised_cosine
        self.phases = shared_copy(shape(times, self.rolloff), x.real_dtype)

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        count, width = self.phases.shape
        piece = scratch(4 * LANES, x)  # one phase of some symbols' samples
        inputs, size = parts(x), 2 if is_complex(x) else 1
        for first in range(0, len(y) // count, len(piece)):
            done = min(len(piece), len(y) // count - first)
            for phase in range(count):
                taps, target = self.phases[phase], y[first * count + phase :]
                for n in range(0, size * done, LANES):
                    sums = zeros(inputs)
                    for k in range(width):
                        sums += load(inputs, size * (first + k) + n) * taps[k]
                    store(parts(piece), n, sums)
                for n in range(done):
                    target[np.uintp(n * count)] = piece[n]
