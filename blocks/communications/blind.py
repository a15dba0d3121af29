"""Equalizers that need no known symbols.

They cannot tell the channel's delay, nor a rotation that maps the constellation onto itself.
"""

import math
from typing import Any

from corrflow.runtime import BlockError, In, Inlet, Number, Out, Outlet, Vector, kernel, state
from corrflow.runtime.simd import from_parts, is_complex

from ..common.adaptive_rules import Correntropy, Gradient
from ..maths.kernels import gaussian
from .equalization.frames import equalize
from .equalization.start import Preview
from .equalization.supervision import FRAME, turn_weights
from .equalizer import TRAITS, Equalizer
from .stages.constant_modulus import modulus_error
from .stages.lock import phase_error

_DIVERGED = "diverged. Use CorrentropyCMAEqualizer, or lower step_size."
_LEAST_TURN = 0.25  # share of a frame's phase error that is corrected, once the start is over


class BlindEqualizer(Equalizer):
    """Starts from one centre tap, and turns its weights to keep the constellation upright."""

    preview_symbols: int = state(1024)
    """How many symbols `begin` looks at."""

    def setup(
        self,
        x: Inlet,
        symbols: Outlet,
        decisions: Outlet,
        error: Outlet | None,
        weights: Outlet | None,
    ) -> None:
        self.set_up_ports(x, [symbols, decisions, error], weights)
        x.preview = self.preview_symbols * self.hop

    def begin(self, x: In[Number]) -> None:
        if signal := self.start_from_preview(x, skips_silence=True):
            self.offset = self.span // 2
            gain = math.sqrt(self.alphabet[0].variance / signal.power)
            self.weights_view()[self.span - 1 - self.offset] = gain
            self.refine(signal)
        self.hold_first_weights()

    def refine(self, signal: Preview) -> None:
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
            angle = phase_error(symbols, 1.0, self.alphabet[0])
            angle *= max(FRAME / (self.position + FRAME), _LEAST_TURN)
            turn_weights(self, from_parts(x, math.cos(angle), -math.sin(angle)))


class CMAEqualizer(Gradient, BlindEqualizer, **TRAITS):
    """Equalize blindly by Godard's constant modulus algorithm (1980).

    With u = R − |y|² and R = E|s|⁴ / E|s|², w += μ · u · y · x* / (‖x‖² + 0.01p). The update grows
    with the cube of the output, so impulses make it diverge.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 8000)
    >>> symbols = CMAEqualizer()(np.convolve(sent, [1, 0.4])).symbols
    >>> bool(abs(symbols[6000:7000] - sent[6000:7000]).max() < 0.3)
    True
    """

    step_size = 0.01

    @kernel
    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        error, dispersion = modulus_error(self.alphabet[0], output - self.alphabet[0].centre)
        overshoots = self.step_size * dispersion < -2  # the update turns y round, and enlarges it
        if overshoots and self.scaling == "none" and index < self.frozen_from:
            raise BlockError(_DIVERGED, index - self.position)
        return error, dispersion


class CorrentropyCMAEqualizer(Correntropy, CMAEqualizer, baseline=CMAEqualizer, **TRAITS):
    """Equalize blindly under impulses: the constant modulus algorithm, weighed by correntropy.

    With u = R − |y|², w += μ · exp(−u² / 2σ²) · u · y · x* / (‖x‖² + 0.01p). It takes some
    thousands of symbols to converge. The output may be late by the channel's delay, and turned
    by a symmetry of the constellation. The impulses themselves still reach the output.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 8000)
    >>> symbols = CorrentropyCMAEqualizer()(np.convolve(sent, [1, 0.4])).symbols
    >>> bool(abs(symbols[6000:7000] - sent[6000:7000]).max() < 0.3)
    True
    """

    factor: float = state(3.0)

    @kernel
    def error_weight(self, residual: Any) -> Any:
        # When the level jumps, all residuals are large alike and the kernel passes them. The limit
        # then keeps a step from changing the output by more than half.
        return min(gaussian(residual, self.size), 0.5 / (self.step_size * abs(residual)))
