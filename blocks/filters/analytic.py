"""The analytic signal, by a Hilbert transformer whose delay is removed."""

import functools
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    BlockError,
    Complex,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, from_parts, is_complex, load, store

from ..common.linear_filter import MAX_TAPS, LinearFilter, convolve_frame
from ..maths.polar import magnitude
from ..maths.scratch import scratch

_BETA, _REACH = 9.0, 1.5  # a Kaiser window that reaches 1.5 periods errs by under 1e-4


@functools.lru_cache(8)
def _odd_taps(reach: int) -> NDArray[Any]:
    """Those at even lags are 0."""
    return np.asarray(2 / (np.pi * np.arange(-reach, reach + 1, 2)) * np.kaiser(reach + 1, _BETA))


class _Hilbert(LinearFilter):
    """Even samples depend only on odd ones and the reverse, so pairs are filtered as complex."""

    lowest: Annotated[
        float | Auto,
        Param(
            "Lowest frequency at which the result is accurate; `auto` is 1/2000 of the rate",
            unit="Hz",
            gt=0,
        ),
    ] = "auto"

    pair: NDArray[Any] = state()
    """An empty array, which gives kernels the complex type of a pair of samples."""

    def use_hilbert(self, x: Inlet, y: Outlet) -> None:
        lowest = 1 / 2000 if self.lowest == "auto" else self.lowest / x.rate
        if not 2 * _REACH / MAX_TAPS < lowest < 0.25:
            raise BlockError("must lie between a millionth and ¼ of the rate.", parameter="lowest")
        x.history = x.lookahead = round(_REACH / lowest) | 1
        x.hop = y.per_step = 2
        x.frame = self.use_transform(_odd_taps(x.history).astype(x.dtype))
        self.pair = read_only(np.empty(0, np.result_type(x.dtype, 1j)))

    @kernel
    def analytic(self, x: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The real and the imaginary parts of a frame."""
        pairs, shifted = x.view(self.pair.dtype), scratch(count // 2, self.pair)
        convolve_frame(pairs, shifted, self.step, self.workspace_size, self.roots, self.spectrum)
        return x[(len(x) - count) // 2 :], shifted.view(x.dtype)


class AnalyticSignal(_Hilbert, examples=[{"lowest": 100}]):
    """A real signal without its negative frequencies: y = x + j · Hilbert(x).

    It is right to 1e-4 from `lowest` to as far below half the rate.

    >>> analytic = AnalyticSignal()(np.cos(2 * np.pi * np.arange(4000) / 8))
    >>> print(analytic[2001].round(2))
    (0.71+0.71j)
    """

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.use_hilbert(x, y)

    @kernel
    def work(self, x: In[Real], y: Out[Complex]) -> None:
        real, imag = self.analytic(x, len(y))
        for n in range(0, len(y), LANES):
            store(y, n, from_parts(y, load(real, n), load(imag, n)))


class Envelope(_Hilbert, examples=[{"lowest": 100}]):
    """The magnitude of the analytic signal; of a complex signal, its own.

    >>> print(Envelope()(3 * np.sin(np.arange(4000.0)))[2000].round(1))
    3.0
    """

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.pair = read_only(np.empty(0, x.dtype))
        if not x.is_complex:
            self.use_hilbert(x, y)

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        real, imag = self.analytic(x, len(y))
        for n in range(0, len(y), LANES):
            value = load(real, n)  # a complex signal has no frames, and is its own analytic one
            other = value.imag if is_complex(x) else load(imag, n).real
            store(y, n, magnitude(from_parts(self.pair, value.real, other)))
