"""A receiver for PSK and QAM: from a radio's samples to symbols, a burst at a time."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Block,
    BlockError,
    Complex,
    Event,
    Events,
    In,
    Inlet,
    Items,
    Number,
    Outlet,
    Param,
    Real,
    state,
)

from ..maths.blas import one_blas_thread
from .constellations import Decider, Name, decider_for, points_of, soft_bits_of
from .pulses import ROLLOFF_HELP, PulseShaper
from .reception.baseband import Decimator
from .reception.demodulator import Demodulator, Piece, Summary

MAX_SAMPLES_PER_SYMBOL = 4096
_FEWEST_KNOWN = 16  # a shorter preamble is found in random symbols too
_STEPS_AT_A_TIME = 1024  # so that the samples stay in the cache


class Packet(Event):
    """A burst. Its `start` is the input sample at the centre of its first symbol."""

    length: int
    """The number of its symbols."""
    first_symbol: int
    """Where they start in `symbols`."""
    duration: Real
    carrier_offset: Real
    clock_ppm: Real
    mer_db: Real
    preamble_found: bool


class Offsets(Event):
    """What the loops hold at one time."""

    carrier_offset: Real
    clock_ppm: Real
    mer_db: Real


def _example(length: int) -> dict[str, NDArray[Any]]:
    """Return a QPSK burst with a carrier offset in heavy-tailed noise, at 2 samples a symbol."""
    random = np.random.default_rng(0)
    sent = random.choice(points_of("qpsk"), length // 2 + 1)
    sent[: length // 16] = sent[-length // 16 :] = 0
    x = PulseShaper(pulse="root_raised_cosine")(sent)[:length] * np.exp(0.03j * np.arange(length))
    return {"x": x + 0.05 * random.standard_t(2, (length, 2)) @ [1, 1j]}


_EXAMPLES = [{"symbol_rate": 4000}, {"symbol_rate": 1000, "centre": 40}]


class LinearReceiver(Block, examples=_EXAMPLES[:1], example_inputs=_example):
    """Find bursts of PSK or QAM, synchronise to each and equalize it: the baseline of `Receiver`.

    It is that block with `robust` off, so each impulse costs symbols, and many cost the lock.

    >>> sent = np.random.default_rng(0).choice(points_of("qpsk"), 2000)
    >>> x = PulseShaper(pulse="root_raised_cosine")(np.pad(sent, 500))
    >>> found = LinearReceiver(symbol_rate=1200, preamble=sent[:64])(x, rate=2400)
    >>> np.allclose(found.decisions[:2000], sent)
    True
    """

    symbol_rate: Annotated[
        float, Param("Symbols in a second; at most half the sample rate", unit="Hz", gt=0)
    ]
    constellation: Annotated[
        Name | Array,
        Param(
            "The constellation's name (at unit power), or its points in the order of their labels"
        ),
    ] = "qpsk"
    rolloff: Annotated[float, Param(ROLLOFF_HELP, ge=0.1, le=1)] = 0.35
    preamble: Annotated[
        Array | None, Param("The known first symbols of each burst; empty to work blind")
    ] = None
    centre: Annotated[
        float,
        Param("The signal's centre frequency; real input, such as audio, needs it", unit="Hz"),
    ] = 0.0
    span: Annotated[
        int, Param("Length of the equalizer; longer echoes need more", unit="symbols", ge=12, le=64)
    ] = 16

    sample_rate: float = state()
    points: NDArray[Any] = state()
    decide: Decider = state()
    level: float = state()
    """The constellation's rms. The stages work at unit power."""
    decimate: Decimator = state()
    demodulator: Demodulator = state()
    given: int = state(0)
    """How many symbols have been given."""
    impulses: int = state(0)
    bursts: int = state(0)
    without_preamble: int = state(0)
    errors: float = state(0.0)
    """The sum of the squared errors of the bursts that have ended, whose symbols are `counted`."""
    counted: int = state(0)

    @property
    def removes_impulses(self) -> bool:
        return False

    def setup(self, x: Inlet, symbols: Outlet, decisions: Outlet, soft_bits: Outlet) -> None:
        self.sample_rate, ratio = x.rate, x.rate / self.symbol_rate
        if x.signal.dtype.kind != "c":  # a complex preamble would have it converted
            x.dtype = x.real_dtype
        self.check_band(ratio, x.is_complex)
        self.decide = decider_for(self.constellation)
        points = self.decide.points
        self.level = math.sqrt(np.mean(abs(points) ** 2))
        self.points = (points / self.level).astype(np.complex64)
        self.decimate = Decimator(x, ratio, self.centre / x.rate, self.removes_impulses)
        self.demodulator = Demodulator(
            self.decimate.band,
            self.points,
            self.known_symbols(),
            self.rolloff,
            self.span,
            self.removes_impulses,
        )
        bits = (len(points) - 1).bit_length()
        for outlet, per_symbol in (symbols, 1), (decisions, 1), (soft_bits, bits):
            outlet.rate, outlet.unit = self.symbol_rate * per_symbol, ""
            outlet.per_step = math.ceil(self.decimate.cell / ratio) * per_symbol

    def check_band(self, ratio: float, is_complex: bool) -> None:
        """Refuse a signal that does not fit between the sample rate's limits."""
        if not 2 * (1 - 1e-9) <= ratio <= MAX_SAMPLES_PER_SYMBOL:
            raise BlockError(
                f"gives {ratio:.4g} samples a symbol at {self.sample_rate:g} Hz, and there must "
                f"be 2 to {MAX_SAMPLES_PER_SYMBOL:,}. Check both rates, or resample the signal.",
                parameter="symbol_rate",
            )
        low, high = -self.sample_rate / 2, self.sample_rate / 2
        if not is_complex:
            low, high = self.symbol_rate / 2, high - self.symbol_rate / 2
        if not low <= self.centre <= high:
            advice = "" if is_complex else " If it has I and Q as two channels, read it with `iq`."
            kind = "complex" if is_complex else "real"
            raise BlockError(
                f"must be from {low:g} to {high:g} Hz for this {kind} signal.{advice}",
                parameter="centre",
            )

    def known_symbols(self) -> NDArray[Any]:
        """Return the preamble at unit power, after checking it."""
        if self.preamble is None:
            return self.points[:0]
        if self.preamble.size != len(self.preamble) or len(self.preamble) < _FEWEST_KNOWN:
            message = f"must be one column of at least {_FEWEST_KNOWN} symbols."
            raise BlockError(message, parameter="preamble")
        known = self.preamble.reshape(-1) / self.level
        sizes = abs(self.points)
        if not 0.9 * sizes.min() <= (rms := np.sqrt(np.mean(abs(known) ** 2))) <= 1.1 * sizes.max():
            raise BlockError(
                f"has {rms:.3g} times the rms of the constellation. Give symbols at its scale, "
                "not bits or labels.",
                parameter="preamble",
            )
        return known.astype(np.complex64)

    def work(
        self,
        x: In[Number],
        symbols: Items[Complex],
        decisions: Items[Complex],
        soft_bits: Items[Real],
        packets: Events[Packet],
        offsets: Events[Offsets] | None,
    ) -> None:
        hop, context = self.decimate.cell, self.decimate.context
        for first in range(0, (len(x) - context) // hop, _STEPS_AT_A_TIME):
            part = x[first * hop : (first + _STEPS_AT_A_TIME) * hop + context]
            pieces = self.demodulator.feed(self.decimate(part))
            self.give(pieces, symbols, decisions, soft_bits, packets, offsets)

    def finish(
        self,
        symbols: Items[Complex],
        decisions: Items[Complex],
        soft_bits: Items[Real],
        packets: Events[Packet],
        offsets: Events[Offsets] | None,
    ) -> None:
        self.give(self.demodulator.flush(), symbols, decisions, soft_bits, packets, offsets)
        if self.without_preamble:
            self.context.warn(
                f"{self.without_preamble} of {self.bursts} bursts lack the preamble, or began with "
                "a loss of lock. Their symbols may be turned by a symmetry of the constellation."
            )
        if self.position and not self.bursts:
            self.context.warn(
                "found no signal that it could lock on to. Check symbol_rate, centre and "
                "constellation."
            )

    @one_blas_thread()
    def give(self, pieces: Iterator[Piece], *ports: Any) -> None:
        """Put pieces of bursts on the outputs, in the user's units."""
        symbols, decisions, soft_bits, packets, offsets = ports
        for found, variances, log, burst in pieces:
            symbols.extend(found * self.level)
            decisions.extend(self.decide.points[self.decide(found * self.level)])
            soft_bits.extend(soft_bits_of(found, variances, self.points))
            self.given += len(found)
            self.impulses += int(log["impulses"].sum())
            if offsets is not None:
                values = self.in_units(log["period"], log["frequency"], log["noise"])
                offsets.extend(self.input_sample(log["time"]) - offsets.origin, *values)
            if burst and burst.length:
                self.announce(burst, packets)

    def announce(self, burst: Summary, packets: Events[Packet]) -> None:
        """Give the event of a burst that has ended."""
        packets.emit(
            self.input_sample(burst.time) - packets.origin,
            burst.length,
            self.given - burst.length,
            burst.length * burst.period * self.decimate.factor / self.sample_rate,
            *self.in_units(burst.period, burst.frequency, burst.noise),
            burst.has_preamble,
        )
        self.bursts += 1
        self.without_preamble += self.preamble is not None and not burst.has_preamble
        self.errors += burst.noise * burst.length
        self.counted += burst.length

    def input_sample(self, time: Any) -> Any:
        """Return the input sample that is nearest to a time in baseband samples."""
        return np.rint(time * self.decimate.factor).astype(int).clip(min=0)

    def in_units(self, period: Any, frequency: Any, noise: Any) -> tuple[Any, Any, Any]:
        """Return the carrier's offset in Hz, how fast the symbols come in ppm, and the MER."""
        symbol_rate = self.sample_rate / (period * self.decimate.factor)
        ppm = 1e6 * (symbol_rate / self.symbol_rate - 1)
        return frequency / math.tau * symbol_rate, ppm, -10 * np.log10(np.maximum(noise, 1e-12))

    def report(self) -> dict[str, Any]:
        results: dict[str, Any] = {"packets": self.bursts, "symbols": self.given}
        if self.errors:
            results["mer_db"] = -10 * math.log10(self.errors / self.counted)
        return results | ({"impulses": self.impulses} if self.removes_impulses else {})


class Receiver(LinearReceiver, baseline=LinearReceiver, examples=_EXAMPLES):
    """Find bursts of PSK or QAM, synchronise to each, equalize it, and remove its impulses.

    It finds a carrier offset of up to 6% of the symbol rate and a clock offset of up to 3,000 ppm,
    and follows their drift. Symbols come only while there is a signal, and `packets` says which
    belong to each burst. A burst starts at its `preamble`. Without one, it has a few extra symbols
    at each end, and may be turned by a symmetry of the constellation: use differential coding.
    `soft_bits` has ln(P(1) / P(0)) for each bit of each symbol's label, the highest bit first.

    Impulses are fitted, on the samples as they came, to the part of the signal that no symbols can
    explain, so that they cost neither decisions nor the lock. See docs/receiver.md.

    >>> sent = np.random.default_rng(0).choice(points_of("qpsk"), 2000)
    >>> x = PulseShaper(pulse="root_raised_cosine")(np.pad(sent, 500))
    >>> x = x * np.exp(2j * np.pi * 30 / 2400 * np.arange(len(x)))
    >>> x[2500] += 50
    >>> found = Receiver(symbol_rate=1200, preamble=sent[:64])(x, rate=2400)
    >>> np.allclose(found.decisions[:2000], sent), round(found.packets["carrier_offset"][0])
    (True, 30)
    """

    robust: Annotated[bool, Param("Remove impulses")] = True

    @property
    def removes_impulses(self) -> bool:
        return self.robust
