import math
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Auto,
    BlockError,
    In,
    Number,
    Param,
    kernel,
    state,
)
from corrflow.runtime.simd import (
    LANES,
    abs2,
    load,
    store,
    times,
    total,
)

from ..maths.blas import one_blas_thread
from ..maths.kernels import gaussian
from ..maths.tiles import first_lanes
from .acquisition import Blanked
from .blind import BlindEqualizer, CMAEqualizer
from .constellations import recognise
from .front_end import TRAITS

_SETTLED = 1e-5


class CorrentropyMatchingEqualizer(BlindEqualizer, baseline=CMAEqualizer, **TRAITS):
    """Equalize blindly by matching the output's autocorrentropy to the source's.

    The taps minimise Σ (V_source[m] − V_output[m])² over the first 16,384 symbols, and then stay
    (Santamaría, Pokharel and Principe, 2006). It suits a correlated source, such as a duobinary
    one, on a minimum-phase channel; there the constant modulus fails. For independent symbols or
    other channels it often finds only a whitening filter: use `CorrentropyCMAEqualizer`.
    Give it no more taps than the channel needs, as the cost hardly constrains the others.
    """

    source: Annotated[
        Array | None, Param("Typical symbols, for their statistics; empty for independent ones")
    ] = None
    kernel_size: Annotated[
        float | Auto, Param("σ; `auto` is twice the symbols' root mean square", gt=0)
    ] = "auto"

    surveyed: int = state(2**14)

    def begin(self, x: In[Number]) -> None:
        if self.source is not None:
            if self.source.ndim > 1 or len(self.source) < 20 * self.span:
                raise BlockError(
                    f"must be one column of at least {20 * self.span} symbols.", parameter="source"
                )
            if isinstance(self.constellation, str) and self.constellation == "auto":
                self.choose(recognise(self.source), x.dtype.kind == "c")
        super().begin(x)

    @one_blas_thread()
    def refine(self, signal: Blanked) -> None:
        from scipy.optimize import minimize  # slow to import

        lags, scale = range(1, 2 * self.span // self.hop + 1), math.sqrt(signal.power)
        if len(signal.samples) < 20 * self.span * self.hop:
            raise BlockError(f"the signal is too short: give at least {20 * self.span} symbols.")
        spread = float((self.points if self.source is None else self.source).std())
        self.size = 2 * spread if self.kernel_size == "auto" else self.kernel_size
        if self.source is None:
            pairs = np.subtract.outer(self.points, self.points)
            targets = np.full(len(lags), np.exp(-abs2(pairs / self.size) / 2).mean())
        else:
            source = self.source[:100_000] / self.size
            targets = np.array([np.exp(-abs2(source[m:] - source[:-m]) / 2).mean() for m in lags])
        # Single precision is ample, as the measured correntropy is itself uncertain by 0.1%.
        wide, single = signal.samples.dtype, np.complex64 if self.is_complex else np.float32
        rows = sliding_window_view((signal.samples / scale).astype(single), self.span)
        rows = np.asfortranarray(rows[:: self.hop])

        # A minimum-phase channel has a causal inverse, which starts at the newest sample.
        self.offset, first = 0, np.zeros(self.span, wide)
        first[-1] = spread / self.size

        def cost(taps: NDArray[Any]) -> tuple[float, NDArray[Any]]:
            self.context.progress(0.5)
            value, slope = mismatch(rows @ taps.view(wide).astype(single), targets)
            return 1e4 * value, 1e4 * (slope.conj() @ rows).conj().astype(wide).view(float)

        options = {"maxiter": 100, "ftol": _SETTLED}
        best = minimize(cost, first.view(float), jac=True, method="L-BFGS-B", options=options)
        self.context.progress(1)
        self.weights_view()[:] = best.x.view(wide) * self.size / scale

    @kernel
    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        return decision - output, decision - output

    @kernel
    def trust(self, misfit: Any) -> Any:
        return 0.0

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, trust: Any, energy: Any) -> None:
        pass

    def report(self) -> dict[str, Any]:
        return super().report() | {"kernel_size": float(self.size)}


@kernel(inline=False)
def mismatch(y: NDArray[Any], targets: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    """Σ (V[m] − target)² over the lags from 1 on, at kernel size 1, and its gradient in y."""
    cost, slope, forces = 0.0, np.zeros(len(y), y.dtype), np.empty(len(y), y.dtype)
    for lag in range(1, len(targets) + 1):
        count, correntropy = len(y) - lag, 0.0
        for n in range(0, count, LANES):
            change = load(y, n + lag) - load(y, n)
            closeness = first_lanes(gaussian(change, 1.0), count - n)
            store(forces, n, change * closeness)
            correntropy += total(closeness)
        excess = correntropy / count - targets[lag - 1]
        cost += excess**2
        gain, later = slope.real.dtype.type(2 * excess / count), slope[lag:]
        for n in range(count):
            slope[n] += times(forces[n], gain)
        for n in range(count):
            later[n] -= times(forces[n], gain)
    return cost, slope
