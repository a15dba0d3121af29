"""A bank of gammatone filters, with one channel in each SIMD lane."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import (
    Axis,
    Block,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, from_parts, load, store, where

ORDER = 4
_ERB_CORNER = 228.83  # Hz: the ear's bandwidth is 0.108 · (frequency + this)
_HIGHEST = 0.45  # of the sample rate


@kernel
def _flushed(values: Any, tiny: float) -> Any:
    return where(abs(values.real) + abs(values.imag) < tiny, 0.0, values)


@kernel
def _one_pole(memory: Any, pole: Any, x: Any) -> Any:
    """memory · pole + x, in an order that makes it four fused multiply-adds."""
    real = memory.real * pole.real + (x.real - memory.imag * pole.imag)
    return from_parts(memory, real, memory.real * pole.imag + (x.imag + memory.imag * pole.real))


@kernel(inline=False)
def _ring(
    x: NDArray[Any],
    poles: NDArray[Any],
    gains: NDArray[Any],
    memory: NDArray[Any],
    position: int,
    rows: NDArray[Any],
) -> None:
    tiny = np.finfo(x.dtype).tiny * 1e6
    for c in range(0, len(poles), LANES):
        pole, gain = load(poles, c), load(gains, c)
        first, second = load(memory[0], c), load(memory[1], c)
        third, fourth = load(memory[2], c), load(memory[3], c)
        for n in range(len(x)):
            first = _one_pole(first, pole, gain * x[n])
            second = _one_pole(second, pole, first)
            third = _one_pole(third, pole, second)
            fourth = _one_pole(fourth, pole, third)
            store(rows[n], c, fourth.real)
            if (position + n) % 32 == 0:  # ringing would end in subnormal numbers, which are slow
                first, second = _flushed(first, tiny), _flushed(second, tiny)
                third, fourth = _flushed(third, tiny), _flushed(fourth, tiny)
        store(memory[0], c, first)
        store(memory[1], c, second)
        store(memory[2], c, third)
        store(memory[3], c, fourth)


def erb_spaced(count: int, low: float, high: float, size: float = 1) -> NDArray[Any]:
    """Centres as far apart as the ear's bands. `size` scales it: at 0.1 all is ten times slower."""
    corner = size * _ERB_CORNER
    shares = np.arange(count) / max(count - 1, 1)
    return np.asarray((low + corner) * ((high + corner) / (low + corner)) ** shares - corner)


class Gammatones:
    """The filters and their memory."""

    def __init__(self, centres: NDArray[Any], rate: float, dtype: DTypeLike, size: float = 1):
        radii = np.exp(-math.tau * 1.019 * 0.108 * (centres + size * _ERB_CORNER) / rate)
        self.delays = np.rint(ORDER * radii / (1 - radii)).astype(np.int64)
        """Each channel's group delay at its centre, in samples."""
        turns = np.exp(1j * math.tau * centres / rate)
        # Taking the real part adds the response at minus the frequency.
        response = (1 - radii) ** -ORDER + (1 - radii / turns**2) ** -ORDER
        self._gains = (2 / abs(response)).astype(dtype)
        self._poles = (radii * turns).astype(np.result_type(dtype, 1j))
        self._memory = np.zeros((ORDER, len(centres)), self._poles.dtype)
        self._position = 0

    def filter(self, x: NDArray[Any], rows: NDArray[Any]) -> None:
        """Write a row of channels for each sample."""
        _ring(x, self._poles, self._gains, self._memory, self._position, rows)
        self._position += len(x)


class Cochlear(Block):
    """What the blocks that listen through a cochlea have in common."""

    channels: Annotated[int, Param("Number of filters", ge=1, le=512)] = 30
    low: Annotated[float, Param("Centre of the first filter", unit="Hz", gt=0)] = 80.0
    high: Annotated[
        float, Param("Centre of the last, kept within 0.45 of the rate", unit="Hz", gt=0)
    ] = 4000.0

    bank: Gammatones = state()

    def build_cochlea(self, x: Inlet) -> Axis:
        high = min(self.high, _HIGHEST * x.rate)
        if self.low > high:
            raise BlockError(f"must not be above the last filter's {high:g} Hz.", parameter="low")
        centres = erb_spaced(self.channels, self.low, high)
        self.bank = Gammatones(centres, x.rate, x.dtype)
        return Axis("centre frequency", centres.tolist(), "Hz")


class GammatoneCochlea(Cochlear, examples=[{}, {"channels": 33}]):
    """Split a sound into the ear's bands: fourth-order gammatones, evenly spaced in ERB.

    The channel at f has the impulse response t³·exp(−2π·1.019·ERB·t)·cos(2πft), with
    ERB = 24.7 + 0.108·f, and unit gain at f. It is the real part of four equal complex poles.
    Like any linear filter it smears impulses, so remove those first.

    >>> GammatoneCochlea(channels=8)(np.ones(100), rate=16000).shape
    (100, 8)
    """

    def setup(self, x: Inlet, y: Outlet) -> None:
        y.shape, y.axes = (self.channels,), (self.build_cochlea(x),)

    def work(self, x: In[Real], y: Out[Vector[Real]]) -> None:
        self.bank.filter(x, y)
