"""Equalizers that need no known symbols.

They cannot tell the channel's delay, nor a rotation that maps the constellation onto itself.
"""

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
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Vector,
    kernel,
    state,
)
from corrflow.runtime.simd import abs2, conj, from_parts, is_complex, times

from ..adaptive.rules import Correntropy, Gradient
from ..adaptive.windows import add_to, sample
from ..maths.kernels import gaussian
from .acquisition import Blanked
from .constellations import recognise
from .front_end import FRAME, TRAITS, Equalizer, equalize

_DIVERGED = "diverged. Use CorrentropyCMAEqualizer, or lower step_size."


class BlindEqualizer(Equalizer):
    """Starts from one centre tap, and turns its weights to keep the constellation upright."""

    surveyed: int = state(1024)
    """How many symbols `begin` looks at."""
    symmetry: int = state(1)
    """The least m for which the points' m-th powers have a mean; its phase is `upright`'s."""
    upright: Any = state()
    largest: float = state()

    def setup(
        self,
        x: Inlet,
        symbols: Outlet,
        decisions: Outlet,
        error: Outlet | None,
        weights: Outlet | None,
    ) -> None:
        self.arrange(x, [symbols, decisions, error], weights)
        x.preview = self.surveyed * self.hop

    def begin(self, x: In[Number]) -> None:
        signal = self.survey(x)
        self.largest = float(abs(self.points).max())
        unit = self.points / self.largest
        orders = (m for m in range(1, 65) if abs((unit**m).mean()) > 0.1 * (abs(unit) ** m).mean())
        self.symmetry = next(orders, 0)
        self.upright = (unit**self.symmetry).mean()
        if signal:
            self.offset = self.span // 2
            gain = math.sqrt(self.points.var() / signal.power)
            self.weights_view()[self.span - 1 - self.offset] = gain
            self.bias = self.points.mean()
            self.refine(signal)

    def refine(self, signal: Blanked) -> None:
        """Improve on the centre tap before the first output."""

    @kernel
    def work(
        self,
        x: In[Number],
        symbols: Out[Number],
        decisions: Out[Number],
        error: Out[Number] | None,
        weights: Out[Vector[Number]] | None,
    ) -> None:
        equalize(self, x, symbols, decisions, error, weights)
        if is_complex(x) and self.position < self.frozen_from and len(symbols) == FRAME:
            angle = _tilt(symbols, self.symmetry, self.upright, self.largest)
            angle *= max(FRAME / (self.position + FRAME), 0.25)
            turn = from_parts(x, math.cos(angle), -math.sin(angle))
            for k in range(self.span):
                add_to(self.oldest_first, k, sample(self.oldest_first, k, x) * (turn - 1))
            self.bias *= turn


@kernel(inline=False)
def _tilt(symbols: NDArray[Any], symmetry: int, upright: Any, largest: float) -> float:
    """The symbols' rotation, from the mean of their m-th powers, less outliers."""
    moment = times(upright, 0.0)
    for symbol in symbols:
        unit, power = times(symbol, 1 / largest), conj(upright)
        for _ in range(symmetry):
            power *= unit
        if abs2(unit) < 1.5:
            moment += power
    return math.atan2(moment.imag, moment.real) / max(symmetry, 1)


class CMAEqualizer(Gradient, BlindEqualizer, **TRAITS):
    """Equalize blindly by Godard's constant modulus algorithm (1980).

    With u = R − |y|² and R = E|s|⁴ / E|s|², w += μ · u · y · x* / (‖x‖² + 0.01p). The update grows
    with the cube of the output, so impulses make it diverge.
    """

    step_size = 0.01

    modulus: float = state()
    inverse_power: float = state()
    on_a_line: bool = state()

    def begin(self, x: In[Number]) -> None:
        super().begin(x)
        powers = abs2(self.points)
        self.modulus = float((powers**2).mean() / powers.mean())
        self.inverse_power = float(1 / powers.mean())
        self.on_a_line = x.dtype.kind == "c" and not self.points.imag.any()

    @kernel
    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        # Two delays of real symbols, as I and Q, have a constant modulus too: so Q is an error.
        square = abs2(output.real) if self.on_a_line else abs2(output)
        dispersion = (self.modulus - square) * self.inverse_power
        overshoots = self.step_size * dispersion < -2  # the update turns y round, and enlarges it
        if overshoots and self.scaling == "none" and index < self.frozen_from:
            raise BlockError(_DIVERGED, index - self.position)
        if self.on_a_line:
            return from_parts(output, dispersion * output.real, -output.imag), dispersion
        return times(output, dispersion), dispersion


class CorrentropyCMAEqualizer(Correntropy, CMAEqualizer, baseline=CMAEqualizer, **TRAITS):
    """Equalize blindly under impulses: the constant modulus algorithm, weighed by correntropy.

    With u = R − |y|², w += μ · exp(−u² / 2σ²) · u · y · x* / (‖x‖² + 0.01p). It takes some
    thousands of symbols to converge. The output may be late by the channel's delay, and turned
    by a symmetry of the constellation. The impulses themselves still reach the output.
    """

    factor: float = state(3.0)

    @kernel
    def trust(self, misfit: Any) -> Any:
        # The limit matters when the level jumps, and all misfits are large alike.
        return min(gaussian(misfit, self.size), 0.5 / (self.step_size * abs(misfit)))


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
        rows = sliding_window_view(signal.samples / scale, self.span)[:: self.hop].copy()

        # A minimum-phase channel has a causal inverse, which starts at the newest sample.
        self.offset, first = 0, np.zeros(self.span, rows.dtype)
        first[-1] = spread / self.size

        def cost(taps: NDArray[Any]) -> tuple[float, NDArray[Any]]:
            self.context.progress(0.5)
            value, slope = mismatch(rows @ taps.view(rows.dtype), targets)
            return 1e4 * value, 1e4 * (rows.conj().T @ slope).view(float)

        best = minimize(
            cost, first.view(float), jac=True, method="L-BFGS-B", options={"maxiter": 100}
        )
        self.context.progress(1)
        self.weights_view()[:] = best.x.view(rows.dtype) * self.size / scale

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
    cost, slope, closeness = 0.0, np.zeros_like(y), np.empty(len(y))
    for lag in range(1, len(targets) + 1):
        count, correntropy = len(y) - lag, 0.0
        for n in range(count):
            closeness[n] = gaussian(y[n + lag] - y[n], 1.0)
            correntropy += closeness[n]
        excess = correntropy / count - targets[lag - 1]
        cost += excess**2
        for n in range(count):
            force = 2 * excess / count * closeness[n] * (y[n + lag] - y[n])
            slope[n + lag] -= force
            slope[n] += force
    return cost, slope
