"""Equalizers that learn from known symbols, and then from their own decisions."""

from typing import Annotated, Any, Literal

import numpy as np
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
from corrflow.runtime.simd import abs2

from ..common.adaptive_rules import Correntropy, ErrorEntropy, Gradient
from .constellations import decider_for, recognise
from .equalization.first_taps import pattern_of
from .equalization.frames import equalize
from .equalization.start import SEARCHED, Preview, find_training
from .equalization.supervision import fit_outputs
from .equalizer import TRAITS, Equalizer
from .stages.constant_modulus import blind_taps

SEARCHED_SYMBOLS = 1024
"""How many of the training symbols, or of unknown ones, start the weights."""
_HOPELESS = 1.25  # noise of this many times `saturated` makes a fifth of the decisions wrong
_BY_CHANCE = 4  # times its estimate's variance: a tap with less power than this is doubtful
_SYMBOLS_PER_TAP = 8  # a long equalizer's first fit gets at least this many
_LEAST_POWER, _MOST_POWER = 0.7, 1.4  # of the training, over the constellation's: about ±1.5 dB


class TrainedEqualizer(Gradient, Equalizer):
    """Starts from a fit to the training symbols, or blindly, and then follows its decisions."""

    training: Annotated[
        Array | None,
        Param(
            "The known first symbols, unless `known` is connected; with neither, it starts blind"
        ),
    ] = None
    repair: Annotated[bool, Param("Replace the samples that impulses have struck")] = True
    delay: Annotated[
        int | Auto,
        Param(
            "Delay of the channel and the equalizer together; `auto` searches for it",
            unit="samples",
            ge=0,
            le=2**20,
        ),
    ] = "auto"
    max_delay: Annotated[
        int,
        Param(
            "Longest delay of the channel for which item n is symbol n; a later signal gives "
            "zeros until it starts",
            unit="symbols",
            ge=0,
            le=2**20,
        ),
    ] = 256
    start: Annotated[
        Literal["fitted", "zero"],
        Param("The first weights: a fit to the training, or zeros to show the learning curve"),
    ] = "fitted"
    step_size = 0.05

    delays: range = state()
    """The delays at which the training is looked for."""
    needs_lock: bool = state(True)

    def setup(
        self,
        x: Inlet,
        known: Inlet | None,
        symbols: Outlet,
        decisions: Outlet,
        error: Outlet | None,
        weights: Outlet | None,
    ) -> None:
        hop = self.samples_per_symbol
        longest = self.max_delay * hop if self.delay == "auto" else self.delay
        self.set_up_ports(x, [symbols, decisions, error], weights, max(longest, SEARCHED * hop))
        self.repairing = self.repair
        self.delays = range(0 if self.delay == "auto" else longest, longest + 1)
        x.preview = self.fitted_symbols * hop + longest + 2 * self.span
        starts = [known, self.training, self.load_from]
        if sum(start is not None for start in starts) > 1:
            raise BlockError("starts from one of training, the input 'known' and load_from.")
        if known:
            known.whole = True
        elif self.training is not None:
            self.take_training(self.training, x.dtype)

    @property
    def fitted_symbols(self) -> int:
        """The most symbols to which the first weights are fitted."""
        return max(SEARCHED_SYMBOLS, _SYMBOLS_PER_TAP * self.span)

    def take_training(self, training: NDArray[Any], dtype: np.dtype[Any]) -> None:
        """Check the training symbols, keep them, and resolve an `auto` constellation."""

        def refuse(reason: str) -> BlockError:
            return BlockError(reason, parameter="training")

        if training.size != len(training):
            raise refuse("must be one column of real or complex symbols.")
        training = training.reshape(-1).astype(dtype)
        if len(training) < 2 * self.span:
            raise refuse(
                f"is too short: {self.span} taps need at least {2 * self.span} symbols, not "
                f"{len(training)}. Give more, or lower length."
            )
        if (training == training[0]).all():
            raise refuse("repeats one symbol, which tells nothing about the channel.")
        if self.is_automatic:
            self.choose(recognise(training))
        decider = decider_for(self.chosen)
        ratio = abs2(training).mean() / abs2(decider.points).mean()
        if not _LEAST_POWER < ratio < _MOST_POWER and not decider.holds(training):
            raise refuse(
                f"has {ratio:.3g} times the power of the constellation. Scale it, or set "
                "constellation to auto. Columns of I and Q must be read with `iq`."
            )
        self.known_symbols, self.pattern = training, pattern_of(training[:SEARCHED], self.hop)

    def begin(self, x: In[Number], known: In[Number] | None) -> None:
        if known is not None:
            self.take_training(known, x.dtype)
        training = self.known_symbols
        if len(training) and not decider_for(self.chosen).holds(training[:SEARCHED_SYMBOLS]):
            self.context.warn("the training symbols are not points of the constellation.")
        signal = self.start_from_preview(x, skips_silence=not len(training))
        if signal and len(training):
            self.start_trained(signal, training)
        elif signal:
            self.start_blind(signal)
        self.hold_first_weights()

    def start_trained(self, signal: Preview, training: NDArray[Any]) -> None:
        """Fit the first weights to the training symbols, or wait if they are not in the preview."""
        first, alphabet = training[: self.fitted_symbols], self.alphabet[0]
        fit = find_training(signal, first, self.span, self.hop, self.delays, self.delay == "auto")
        if fit is None:
            self.waiting = True
            return
        self.offset = fit.delay
        if self.start == "fitted":
            self.weights_view()[:], self.bias = fit.oldest_first, type(self.bias)(fit.bias)
            noise = (1 - fit.explained) * alphabet.variance
            if noise > _HOPELESS * alphabet.saturated:
                # No decision can improve on these taps. So those that may be mere noise are
                # dropped, and the shrinking of least squares is undone.
                by_chance = _BY_CHANCE * noise / len(first) / signal.power
                taps = fit.oldest_first * (abs2(fit.oldest_first) > by_chance)
                self.weights_view()[:], self.bias = taps / fit.explained, alphabet.centre
                self.lock[0].trains = self.lock[0].locked = False

    def finish(self) -> None:
        if self.waiting and len(self.known_symbols) and self.position:
            raise BlockError(
                "the training symbols are not in the signal. Check them and samples_per_symbol. "
                "For a carrier offset, use Receiver."
            )
        super().finish()

    def start_blind(self, signal: Preview) -> None:
        """Open the eye on the preview by the constant modulus, and then turn it upright."""
        alphabet, span, hop = self.alphabet[0], self.span, self.hop
        clean = np.pad(signal.samples, (span - span // 2, span // 2))  # windows start at 1
        self.weights_view()[:] = blind_taps(clean[1:], alphabet, span, hop)
        outputs = np.zeros_like(signal.samples[::hop])
        factor, bias, _ = fit_outputs(self.oldest_first, clean, (span, hop), alphabet, outputs)
        self.weights_view()[:] *= factor
        self.bias, self.lock[0].is_blind = clean.dtype.type(bias), True
        self.offset = span // 2 if self.delay == "auto" else self.delay

    @kernel
    def work(
        self,
        x: In[Number],
        known: In[Number] | None,
        symbols: Out[Number],
        decisions: Out[Number],
        error: Out[Number] | None,
        weights: Out[Vector[Number]] | None,
    ) -> None:
        equalize(self, x, symbols, decisions, error, weights)

    @kernel
    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        known = self.known_symbols
        error = (known[index] if index < len(known) else decision) - output
        return error, error


class LMSEqualizer(TrainedEqualizer, **TRAITS):
    """Undo a channel's intersymbol interference by normalised least mean squares.

    Item n of `symbols` estimates transmitted symbol n, and `decisions` is the nearest point. The
    error is taken from the training symbols, and after them from the decisions:
    w += μ · e · x* / (‖x‖² + 0.01p). Each impulse throws the weights off, and costs symbols.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 2000)
    >>> received = np.convolve(sent, [0.3, 0.9, 0.3])
    >>> decisions = LMSEqualizer(training=sent[:200])(received).decisions
    >>> bool((decisions[:2000] == sent).all())
    True
    """

    repair = False


class MCCEqualizer(Correntropy, TrainedEqualizer, baseline=LMSEqualizer, **TRAITS):
    """An equalizer that adapts by maximum correntropy, and repairs samples struck by impulses.

    It is `LMSEqualizer` with each error weighed by exp(−|e|² / 2σ²). It makes about as few errors
    as `MEEEqualizer`, with less work.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 2000)
    >>> received = np.convolve(sent, [0.3, 0.9, 0.3])
    >>> received[1000] += 50
    >>> decisions = MCCEqualizer(training=sent[:200])(received).decisions
    >>> bool((decisions[:2000] == sent).all())
    True
    """


class MEEEqualizer(ErrorEntropy, TrainedEqualizer, baseline=LMSEqualizer, **TRAITS):
    """An equalizer that adapts by minimum error entropy, and repairs samples struck by impulses.

    Item n of `symbols` estimates transmitted symbol n, and `decisions` is the nearest point. It
    finds its own delay, gain and bias from the training symbols, then follows its decisions by
    the stochastic information gradient (Santamaría, Erdogmus and Principe, 2002); see `MEEFilter`.
    At small step sizes, the weights take the gradients of up to seven symbols at a time.

    Good taps alone save few symbols, as each impulse still passes through them. So an outlying
    sample is replaced by the value that puts the outputs it touches nearest the constellation.
    That needs a channel that spreads each symbol over several samples, and impulses that no
    filter has spread. Carrier and symbol clock must have been recovered.

    >>> sent = np.random.default_rng(0).choice([-1.0, 1.0], 2000)
    >>> received = np.convolve(sent, [0.3, 0.9, 0.3])
    >>> received[1000] += 50
    >>> decisions = MEEEqualizer(training=sent[:200])(received).decisions
    >>> bool((decisions[:2000] == sent).all())
    True
    """

    updates: Literal["single", "batched"] = state("batched")
    is_batched: bool = state(learned=True, optional=True)

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        super().prepare(x, span, hop)
        self.is_batched = not self.load_from  # models saved by 0.1.0 lack it, and were not
