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
from corrflow.runtime.simd import LANES, load, store, where, zeros

ORDER = 4
# The ear's equivalent rectangular bandwidth is 24.7 + 0.108·f, or slope · (f + corner), in hertz.
_ERB_SLOPE, _ERB_CORNER = 0.108, 228.83
_WIDTH_PER_ERB = 1.019  # the bandwidth parameter at which a fourth-order gammatone is one ERB wide
_RUN = 32  # samples that go through one pole at a time
_HIGHEST = 0.45  # the highest centre, over the sample rate: its band must fit below half the rate


@kernel(inline=False)
def _filter(
    x: NDArray[Any],
    filters: NDArray[Any],
    memory: NDArray[Any],
    position: int,
    channels: int,
    rows: NDArray[Any],
) -> None:
    """Filter `x` into flat `rows` of channels, and update the poles' `memory`.

    A short run goes through one pole after another, as registers hold only one pole's state.
    """
    tiny, gains = np.finfo(x.dtype).tiny * 1e6, filters[2]
    reals, imags = np.empty(_RUN * LANES, x.dtype), np.empty(_RUN * LANES, x.dtype)
    for start in range(-(position % _RUN), len(x), _RUN):
        first = max(start, 0)
        count = min(start + _RUN, len(x)) - first
        least = tiny if start + _RUN <= len(x) else 0.0  # only at a run's end, whatever the chunks
        # The last lanes go first: their spare ones spill into the next row, to be overwritten.
        for c in range(len(gains) - LANES, -1, -LANES):
            for n in range(count):
                store(reals, n * LANES, load(gains, c) * x[first + n])
                store(imags, n * LANES, zeros(x))
            cosine, sine = load(filters[0], c), load(filters[1], c)
            for stage in range(ORDER):
                real, imag = load(memory[stage, 0], c), load(memory[stage, 1], c)
                for n in range(0, count * LANES, LANES):
                    real, imag = (
                        real * cosine + (load(reals, n) - imag * sine),
                        real * sine + (load(imags, n) + imag * cosine),
                    )
                    store(reals, n, real)
                    store(imags, n, imag)
                # Ringing would end in subnormal numbers, which are slow.
                silent = abs(real) + abs(imag) < least
                store(memory[stage, 0], c, where(silent, 0.0, real))
                store(memory[stage, 1], c, where(silent, 0.0, imag))
            for n in range(count):
                store(rows, (first + n) * channels + c, load(reals, n * LANES))


def erb_spaced(count: int, low: float, high: float, size: float = 1) -> NDArray[Any]:
    """Return centre frequencies that are evenly spaced in the ear's bandwidths.

    `size` scales the ear: at 0.1 it is for signals ten times slower.
    """
    corner = size * _ERB_CORNER
    shares = np.arange(count) / max(count - 1, 1)
    return np.asarray((low + corner) * ((high + corner) / (low + corner)) ** shares - corner)


class Gammatones:
    """A bank of gammatone filters, which keeps its state from one call to the next."""

    def __init__(self, centres: NDArray[Any], rate: float, dtype: DTypeLike, size: float = 1):
        corner = size * _ERB_CORNER
        radii = np.exp(-math.tau * _WIDTH_PER_ERB * _ERB_SLOPE * (centres + corner) / rate)
        self.delays = np.rint(ORDER * radii / (1 - radii)).astype(np.int64)
        """Each channel's group delay at its centre, in samples."""
        turns = np.exp(1j * math.tau * centres / rate)
        # Taking the real part adds the response at minus the frequency.
        response = (1 - radii) ** -ORDER + (1 - radii / turns**2) ** -ORDER
        self._filters = np.zeros((3, -(-len(centres) // LANES) * LANES), dtype)
        self._filters[:, : len(centres)] = radii * turns.real, radii * turns.imag, 2 / abs(response)
        self._memory = np.zeros((ORDER, 2, self._filters.shape[1]), dtype)
        self._position = 0

    def filter(self, x: NDArray[Any], rows: NDArray[Any]) -> None:
        """Write a row of channels for each sample."""
        _filter(x, self._filters, self._memory, self._position, rows.shape[1], rows.reshape(-1))
        self._position += len(x)


class Cochlear(Block):
    """The parameters that the blocks with a cochlea share."""

    channels: Annotated[int, Param("Number of gammatone filters", ge=1, le=512)] = 30
    low: Annotated[float, Param("Centre frequency of the lowest filter", unit="Hz", gt=0)] = 80.0
    high: Annotated[
        float,
        Param(
            "Centre frequency of the highest filter; it is kept within 0.45 of the rate",
            unit="Hz",
            gt=0,
        ),
    ] = 4000.0

    bank: Gammatones = state()

    def build_cochlea(self, x: Inlet) -> Axis:
        """Make the filter bank, and return the axis of its centre frequencies."""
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
