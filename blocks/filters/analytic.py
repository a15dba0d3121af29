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
    Param,
    Real,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, load, store

from .linear import MAX_TAPS, LinearFilter
from .overlap_save import convolve

_BETA, _REACH = 9.0, 1.5  # a Kaiser window that reaches 1.5 periods errs by under 1e-4


@functools.lru_cache(8)
def _analytic_taps(reach: int) -> NDArray[Any]:
    lags = np.arange(-reach, reach + 1)
    hilbert = lags % 2 * 2 / (np.pi * (lags | 1)) * np.kaiser(len(lags), _BETA)
    return np.asarray((lags == 0) + 1j * hilbert)


class _Hilbert(LinearFilter):
    lowest: Annotated[
        float | Auto,
        Param("The lowest frequency to get right; `auto` is 1/2000 of the rate", unit="Hz", gt=0),
    ] = "auto"

    def use_hilbert(self, x: Inlet) -> None:
        lowest = 1 / 2000 if self.lowest == "auto" else self.lowest / x.rate
        if not 2 * _REACH / MAX_TAPS < lowest < 0.25:
            raise BlockError("must lie between a millionth and ¼ of the rate.", parameter="lowest")
        x.dtype = np.result_type(x.dtype, 1j)
        self.use_taps(x, _analytic_taps(round(_REACH / lowest)), "fft", centred=True)


class AnalyticSignal(_Hilbert, examples=[{"lowest": 100}]):
    """A real signal without its negative frequencies: y = x + j · Hilbert(x).

    It is right to 1e-4 from `lowest` to as far below half the rate.
    """

    def setup(self, x: Inlet) -> None:
        self.use_hilbert(x)

    @kernel
    def work(self, x: In[Real], y: Out[Complex]) -> None:
        convolve(x, y, self.step, self.planes, self.pairs, self.roots, self.spectrum)


class Envelope(_Hilbert, examples=[{"lowest": 100}]):
    """The magnitude of the analytic signal; of a complex signal, its own."""

    analytic: NDArray[Any] = state()

    def setup(self, x: Inlet) -> None:
        self.analytic = np.empty(0, x.dtype)
        if not x.is_complex:
            self.use_hilbert(x)
            self.analytic = np.empty(x.frame, x.dtype)

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        analytic = self.analytic[: len(y)]
        convolve(x, analytic, self.step, self.planes, self.pairs, self.roots, self.spectrum)
        for n in range(0, len(y), LANES):
            store(y, n, abs(load(analytic, n) if self.step else load(x, n)))
