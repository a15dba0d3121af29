"""What lies between the symbols and the receiver."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Block,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.arrays import shared_copy
from corrflow.runtime.simd import LANES, is_complex, load, store, zeros

from ..common.linear_filter import LinearFilter
from ..maths.fir_windows import parts
from ..maths.scratch import scratch

MAX_DELAY = 2**16
MAX_PATHS = 4096
# Together these make the interpolator accurate to 0.1% up to 0.42 of the sample rate.
_REACH = 16  # samples to either side
_KAISER_BETA = 7


def _interpolator(offsets: NDArray[Any]) -> Any:
    """Return a Kaiser-windowed sinc at the offsets, in samples."""
    circle = np.sqrt(np.maximum(1 - (offsets / _REACH) ** 2, 0))
    taper = np.i0(_KAISER_BETA * circle) / np.i0(_KAISER_BETA)
    return np.sinc(offsets) * taper


class MultipathChannel(
    LinearFilter, smears=False, examples=[{}, {"gains": [1, 0.5j], "delays": [0, 2.3]}]
):
    """Add up delayed copies of a signal: y[n] = Σ gains[p] · x(n − delays[p]).

    A delay between samples is interpolated with a windowed sinc, which is accurate to 0.1% up to
    0.42 of the sample rate and looks up to 16 samples ahead.

    >>> MultipathChannel(gains=[1, 0.5], delays=[0, 2])([1, 0, 0, 0])
    array([1. , 0. , 0.5, 0. ])
    """

    gains: Annotated[Array, Param("Gain of each path, real or complex")] = np.array([0.3, 0.9, 0.3])
    delays: Annotated[
        Array | None, Param("Delay of each path; empty for 0, 1, 2 and so on", unit="samples")
    ] = None

    def setup(self, x: Inlet) -> None:
        if self.gains.ndim != 1 or len(self.gains) > MAX_PATHS:
            raise BlockError(f"must be one list of at most {MAX_PATHS} paths.", parameter="gains")
        delays = np.arange(len(self.gains)) if self.delays is None else self.delays
        usable = delays.shape == self.gains.shape and not np.iscomplexobj(delays)
        if not (usable and delays.min() >= 0 and delays.max() <= MAX_DELAY):
            raise BlockError(
                f"must be {len(self.gains)} numbers from 0 to {MAX_DELAY}, one for each gain.",
                parameter="delays",
            )
        reach = _REACH if (delays % 1).any() else 0
        places = np.floor(delays).astype(int)[:, None] + np.arange(-reach, reach + 1)
        shares = _interpolator(places - delays[:, None]) if reach else 1
        early = max(-int(places.min()), 0)
        taps = np.zeros(places.max() + early + 1, self.gains.dtype)
        np.add.at(taps, places + early, self.gains[:, None] * shares)
        self.use_taps(x, taps, "auto")
        x.history, x.lookahead = x.history - early, early


class PulseShaper(Block, examples=[{}, {"samples_per_symbol": 3, "rolloff": 0}]):
    """Turn symbols into a waveform of raised-cosine pulses, with no delay.

    Sample n · samples_per_symbol is symbol n. The pulse stands for the transmit filter and the
    receiver's matched filter together.

    >>> PulseShaper()([1, -1, 1])[::2].round(9)
    array([ 1., -1.,  1.])
    """

    samples_per_symbol: Annotated[int, Param("Output samples for each symbol", ge=1, le=256)] = 2
    rolloff: Annotated[
        float,
        Param("Roll-off factor: the excess bandwidth, as a share of the symbol rate", ge=0, le=1),
    ] = 0.35
    reach: Annotated[
        int,
        Param("How far a pulse extends to either side of its symbol", unit="symbols", ge=1, le=256),
    ] = 8

    phases: NDArray[Any] = state()
    """The pulse as a polyphase filter: a row of taps for each output sample of a symbol."""

    def setup(self, x: Inlet, y: Outlet) -> None:
        x.history = x.lookahead = self.reach
        y.per_step = self.samples_per_symbol
        times = np.add.outer(
            np.arange(y.per_step) / y.per_step, np.arange(self.reach, -self.reach - 1, -1)
        )
        # This form of cos(πβt) / (1 − 4β²t²) has no pole.
        taper = np.sinc(self.rolloff * times + 0.5) + np.sinc(self.rolloff * times - 0.5)
        self.phases = shared_copy(np.sinc(times) * taper * np.pi / 4, x.real_dtype)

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
