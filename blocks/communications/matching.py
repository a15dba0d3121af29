"""A blind equalizer that matches the output's autocorrentropy to the source's."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import Array, Auto, BlockError, In, Number, Param, kernel, state
from corrflow.runtime.simd import LANES, abs2, load, store, times, total

from ..maths.blas import one_blas_thread
from ..maths.kernels import gaussian
from ..maths.tiles import first_lanes
from .blind import BlindEqualizer, CMAEqualizer
from .constellations import points_of, recognise
from .equalization.start import Preview
from .equalizer import TRAITS

_SETTLED = 1e-5  # the search ends when a step lowers the scaled cost by less than this
_COST_SCALE = 1e4  # L-BFGS-B takes `ftol` as absolute for a cost below 1, and this one is tiny
_SYMBOLS_PER_TAP = 20  # the fewest, so that the longest lag, of two spans, keeps 90% of its pairs
_MOST_SOURCE = 100_000  # symbols; several times as many as the output is measured on


class CorrentropyMatchingEqualizer(BlindEqualizer, baseline=CMAEqualizer, **TRAITS):
    """Equalize blindly by matching the output's autocorrentropy to the source's.

    The taps minimise Σ (V_source[m] − V_output[m])² over the first 16,384 symbols, and then stay
    (Santamaría, Pokharel and Principe, 2006). It suits a correlated source, such as a duobinary
    one, on a minimum-phase channel; there the constant modulus fails. For independent symbols or
    other channels it often finds only a whitening filter: use `CorrentropyCMAEqualizer`.
    Give it no more taps than the channel needs, as the cost hardly constrains the others.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 8000)
    >>> symbols = CorrentropyMatchingEqualizer(length=4)(np.convolve(sent, [1, 0.4])).symbols
    >>> bool(abs(symbols[6000:7000] - sent[6000:7000]).max() < 0.3)
    True
    """

    source: Annotated[
        Array | None,
        Param(
            "Typical transmitted symbols, whose statistics are matched; empty for independent "
            "symbols"
        ),
    ] = None
    kernel_size: Annotated[
        float | Auto, Param("Width σ of the kernel; `auto` is twice the symbols' rms", gt=0)
    ] = "auto"

    preview_symbols: int = state(2**14)

    def begin(self, x: In[Number]) -> None:
        if self.source is not None:
            fewest = _SYMBOLS_PER_TAP * self.span
            if self.source.ndim > 1 or len(self.source) < fewest:
                raise BlockError(
                    f"must be one column of at least {fewest} symbols.", parameter="source"
                )
            if self.is_automatic:
                self.choose(recognise(self.source))
        super().begin(x)

    @one_blas_thread()
    def refine(self, signal: Preview) -> None:
        """Find the taps that match the source's correntropy, by L-BFGS."""
        from scipy.optimize import minimize  # slow to import

        lags, scale = range(1, 2 * self.span // self.hop + 1), math.sqrt(signal.power)
        fewest = _SYMBOLS_PER_TAP * self.span
        if len(signal.samples) < fewest * self.hop:
            raise BlockError(f"the signal is too short: give at least {fewest} symbols.")
        points = points_of(self.chosen)
        spread = float((points if self.source is None else self.source).std())
        self.size = 2 * spread if self.kernel_size == "auto" else self.kernel_size
        if self.source is None:
            pairs = np.subtract.outer(points, points)
            targets = np.full(len(lags), np.exp(-abs2(pairs / self.size) / 2).mean())
        else:
            source = self.source[:_MOST_SOURCE] / self.size
            targets = np.array([np.exp(-abs2(source[m:] - source[:-m]) / 2).mean() for m in lags])
        # Single precision is ample, as the measured correntropy is itself uncertain by 0.1%.
        double, single = ("D", "F") if self.is_complex else ("d", "f")
        rows = sliding_window_view((signal.samples / scale).astype(single), self.span)
        rows = np.asfortranarray(rows[:: self.hop])

        # A minimum-phase channel has a causal inverse, which starts at the newest sample.
        self.offset, first = 0, np.zeros(self.span, double)
        first[-1] = spread / self.size

        def cost(taps: NDArray[Any]) -> tuple[float, NDArray[Any]]:
            self.context.progress(0.5)
            value, slope = mismatch(rows @ taps.view(double).astype(single), targets)
            gradient = (slope.conj() @ rows).conj().astype(double).view(float)
            return _COST_SCALE * value, _COST_SCALE * gradient

        options = {"maxiter": 100, "ftol": _SETTLED}
        best = minimize(cost, first.view(float), jac=True, method="L-BFGS-B", options=options)
        self.context.progress(1)
        self.weights_view()[:] = best.x.view(double) * self.size / scale

    @kernel
    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        return decision - output, decision - output

    @kernel
    def error_weight(self, residual: Any) -> Any:
        return 0.0

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        """Leave the taps as `refine` found them."""

    def report(self) -> dict[str, Any]:
        return super().report() | {"kernel_size": float(self.size)}


@kernel(inline=False)
def mismatch(y: NDArray[Any], targets: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    """Return Σ (V[m] − target)² over the lags from 1, at kernel size 1, and its gradient in y."""
    cost, slope, forces = 0.0, np.zeros(len(y), y.dtype), np.empty(len(y), y.dtype)
    for lag in range(1, len(targets) + 1):
        count, correntropy = len(y) - lag, 0.0
        for n in range(0, count, LANES):
            change = load(y, n + lag) - load(y, n)
            similarity = first_lanes(gaussian(change, 1.0), count - n)
            store(forces, n, change * similarity)
            correntropy += total(similarity)
        excess = correntropy / count - targets[lag - 1]
        cost += excess**2
        gain, later = slope.real.dtype.type(2 * excess / count), slope[lag:]
        for n in range(count):
            slope[n] += times(forces[n], gain)
        for n in range(count):
            later[n] -= times(forces[n], gain)
    return cost, slope
