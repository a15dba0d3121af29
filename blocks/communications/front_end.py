"""The front end of the equalizers: output n estimates symbol n, and errors come from symbols."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Auto,
    BlockError,
    Inlet,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.simd import abs2, conj, sqrt, times

from ..common.adaptive_fir import AdaptiveFIR, adapt, copy_taps
from ..maths.fir_windows import add_to, parts, respond, sample
from ..maths.running_scale import WINDOW, running_scale, scale_memory
from .acquisition import Blanked, blank
from .constellations import Name, nearest, points_of, slicer_for
from .repair import best_value, touched_outputs

FRAME = 128
"""Symbols are equalized this many at a time."""
MAX_LENGTH = 256
SUSPECT = 2.2
"""A sample this many running scales from the centre is checked against the constellation.

On the link in docs/adaptive.md, 3 doubles the errors under impulses, and 1.8 causes errors in
16-QAM without any.
"""
_AUTO_SYMBOLS = 11  # the automatic span, with which docs/adaptive.md measures the error rates
_IDLE_MISSES = 8  # decisions in a frame that may break an idle pattern, as an impulse spoils a few
_IDLE_STEP = 0.5  # the share of an idle frame's error in gain and phase that is corrected
_NOISE_MEMORY = 256  # symbols behind the estimate of the noise
_NOISE_CLIP = 8  # in noise limits: the most that one output adds to that estimate
_NOISE_FLOOR = 1e-4  # in noise limits: repair divides by the noise, and a signal may have none
_LEAST_SCALE = 0.8  # of the usual one, lest the samples after a dropout all seem to be impulses
_SCALE_STRIDE = 5  # the scale needs few samples, and this stride meets each phase of most rates


def link_example(length: int) -> dict[str, NDArray[Any]]:
    """Return QPSK symbols after a short channel and some noise, for the conformance check."""
    random = np.random.default_rng(0)
    sent = random.choice(points_of("qpsk"), length)
    x = sent + 0.3j * np.roll(sent, 1) + 0.03 * random.standard_t(3, length)
    return {"x": x}


TRAITS: dict[str, Any] = {
    "remedy": "Lower step_size; or, if the signal's level is extreme, use double precision.",
    "example_inputs": link_example,
}
"""For each equalizer's class line, as a class inherits traits only from its first base."""


class Equalizer(AdaptiveFIR):
    """The state that all equalizers share. A subclass gives the first weights and the error.

    Its `setup` calls `set_up_ports`, its `begin` calls `start_from_preview`, and its `work` calls
    `equalize`.
    """

    length: Annotated[
        int | Auto,
        Param("Number of taps; `auto` spans 11 symbols", unit="samples", ge=1, le=MAX_LENGTH),
    ] = "auto"
    constellation: Annotated[
        Name | Auto | Array,
        Param(
            "The constellation's name (at unit power) or its points; `auto` is that of the "
            "training, or else BPSK or QPSK"
        ),
    ] = "auto"
    samples_per_symbol: Annotated[
        int,
        Param(
            "Input samples for each symbol; above 1, the taps are fractionally spaced", ge=1, le=16
        ),
    ] = 1

    offset: int = state(0, learned=True)
    """Symbol n comes from the window that ends at sample n · hop + offset."""
    longest_delay: int = state(0)
    """The longest delay of the channel that there is room for."""
    history: int = state()
    line: NDArray[Any] = state()
    """The delay line: this frame's samples with their repairs, and a span more to look ahead."""
    blanked: NDArray[Any] = state()
    """Which samples of the line are outliers that still wait for repair."""
    repairing: bool = state(False)
    levels: NDArray[Any] = state()
    """The state of the input's `running_scale`."""
    touched: NDArray[Any] = state()
    """Scratch for `touched_outputs`."""
    repaired: int = state(0)
    chosen: Any = state()
    """The constellation, once `auto` is settled."""
    points: NDArray[Any] = state()
    grid: NDArray[Any] = state()
    known_symbols: NDArray[Any] = state()
    silent: bool = state(False)
    """Whether the preview was constant, so that there are no weights to start from."""
    settling: int = state(0)
    """Samples until the last dropout has left the window."""
    idle: bool = state(False)
    """Whether the last frame repeated a short pattern, which would make the taps drift."""
    noise: Any = state(np.float64(0))
    """The recent mean of |decision − output|², with outliers limited."""
    noise_limit: Any = state(np.float64(0))
    """Half of the noise that outputs would have if they fell anywhere between the points."""
    signal_energy: Any = state(np.float64(0))
    error_energy: Any = state(np.float64(0))

    def set_up_ports(self, x: Inlet, outlets: list[Outlet | None], weights: Outlet | None) -> None:
        """Do the shared part of `setup`. The look-ahead allows an `offset` of one span."""
        hop = self.samples_per_symbol
        span = _AUTO_SYMBOLS * hop if self.length == "auto" else self.length
        if span < hop:
            raise BlockError(f"must be at least samples_per_symbol, {hop}.", parameter="length")
        self.choose(self.constellation, x.signal.dtype.kind == "c")
        self.prepare(x, span, hop)
        self.history = x.history
        x.hop, x.frame, x.lookahead, x.pad = hop, FRAME, 2 * span, "edge"
        self.line = np.zeros(x.history + FRAME * hop + span, x.dtype)
        self.blanked = np.zeros(len(self.line), bool)
        self.levels = scale_memory(x.real_dtype)
        self.touched = np.zeros((span, 3), x.dtype)
        self.known_symbols = np.zeros(0, x.dtype)
        self.shape_weights(weights)
        for outlet in filter(None, outlets):
            outlet.unit = ""

    def choose(self, constellation: str | NDArray[Any], signal_is_complex: bool) -> None:
        """Settle the constellation, and refuse a complex one for a real signal."""
        if isinstance(constellation, str) and constellation == "auto":
            constellation = "qpsk" if signal_is_complex else "bpsk"
        if points_of(constellation).imag.any() and not signal_is_complex:
            raise BlockError(
                "is complex, but the signal is real. Give complex baseband samples.",
                parameter="constellation",
            )
        self.chosen = constellation

    def start_from_preview(self, x: NDArray[Any]) -> Blanked | None:
        """Do the shared part of `begin`, and return the preview without its outliers.

        Returns None if no first weights are to be found: a model was loaded, or the signal is
        constant.
        """
        self.require_model()
        if not 0 <= self.offset <= self.longest_delay + self.span:
            raise BlockError(
                f"has a delay of {self.offset} samples. Raise max_delay.", parameter="load_from"
            )
        self.points, self.grid, _ = slicer_for(points_of(self.chosen), x.dtype)
        gaps = abs2(np.subtract.outer(self.points, self.points))
        # An output anywhere between points d apart has a variance of d² / 12 on each axis.
        axes = 2 if self.is_complex else 1
        self.noise_limit = np.float64(gaps[gaps > 0].min() * axes / 12 / 2)
        self.noise = self.noise_limit / 8  # well within the limit, until outputs tell otherwise
        if self.seen:
            return None
        self.silent = bool((x == x[:1]).all())
        if self.silent:
            self.centre = x[0] if len(x) else self.centre
            return None
        signal = blank(x)
        limits = np.finfo(x.dtype)
        if limits.bits == 32 and (
            0 < signal.power < float(limits.tiny) or signal.power > float(limits.max)
        ):
            raise BlockError(
                f"the signal's level of {math.sqrt(signal.power):.0e} is too extreme to square in "
                "single precision. Scale it, or use double precision."
            )
        self.centre = x.dtype.type(signal.centre)
        self.power, self.seen = np.float64(self.span * signal.power), len(x) // self.hop
        return signal

    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        """Return the error of output `index`, and the residual that the criterion weighs."""
        raise NotImplementedError

    def finish(self) -> None:
        if self.noise > self.noise_limit:
            self.context.warn(
                "the last symbols lie far from the constellation, so many decisions are wrong. "
                "The cause may be noise, a carrier or clock offset, or too few taps."
            )

    def report(self) -> dict[str, Any]:
        results: dict[str, Any] = {"delay": self.offset}
        if isinstance(self.chosen, str):
            results["constellation"] = self.chosen
        if self.signal_energy and self.error_energy:
            results["mer_db"] = 10 * math.log10(self.signal_energy / self.error_energy)
        if self.repairing:
            results["repaired"] = self.repaired
        return results | super().report()


@kernel
def equalize(
    eq: Equalizer,
    x: NDArray[Any],
    symbols: NDArray[Any],
    decisions: NDArray[Any],
    error: NDArray[Any] | None,
    weights: NDArray[Any] | None,
) -> None:
    """Equalize one frame: blank its outliers, then repair, filter, decide and learn in turn."""
    line, blanked, span, hop, taps = eq.line, eq.blanked, eq.span, eq.hop, eq.oldest_first
    if eq.silent and _differs(x, 0, len(x), eq.centre):
        raise BlockError("the signal starts with silence, from which nothing is learned. Skip it.")
    received = x[eq.offset :]
    fresh = eq.history + span if eq.position else 0  # the first new sample in `line`
    stop = eq.history + len(symbols) * hop + span
    _advance(line, blanked, received[:stop], fresh)
    for k in range(min(eq.history - eq.offset - eq.position * hop, stop)):
        line[k] = eq.centre  # before the first sample
    if eq.repairing:
        _blank(line[fresh:stop], blanked[fresh:stop], eq.centre, eq.power / span, eq.levels)

    samples, points, grid, checked = parts(line), eq.points, eq.grid, 0
    signal_energy, error_energy, counted = 0.0, 0.0, 0
    for n in range(len(symbols)):
        index, newest = eq.position + n, eq.history + n * hop
        start = newest - span + 1
        while eq.repairing and checked <= newest:
            if blanked[checked]:
                power, touched = eq.power / span, eq.touched
                noise = eq.noise + _NOISE_FLOOR * eq.noise_limit
                model = taps, eq.centre, eq.bias, noise, power
                count = touched_outputs(line, blanked, checked, (start, span, hop), model, touched)
                suspect, known = received[checked] - eq.centre, eq.known_symbols[index:]
                value = best_value(touched[:count], known, points, grid, power, suspect)
                line[checked], blanked[checked] = value + eq.centre, False
                eq.repaired += value != suspect
            checked += 1
        output, energy = respond(taps, samples, start, span, eq.centre)
        output += eq.bias
        decision = output if eq.silent else points[nearest(points, grid, output)]
        symbols[n], decisions[n] = output, decision
        own_error, residual = eq.error_of(index, output, decision)
        # A constant stretch ahead is a dropout, or the end of the signal.
        flat = not _differs(received, newest + 1, newest + span + 1, received[newest])
        eq.settling = 2 * span + hop if flat else max(eq.settling - hop, 0)
        if not eq.settling:
            distance = abs2(decision - output)
            signal_energy += abs2(decision)
            error_energy += distance
            counted += 1
            clipped = min(distance, _NOISE_CLIP * eq.noise_limit)
            eq.noise += (clipped - eq.noise) * (1 / _NOISE_MEMORY)
            if eq.idle:
                eq.updates_in_a_row = 0
            elif index < eq.frozen_from:
                adapt(eq, samples, start, energy, own_error, residual)
        else:
            eq.updates_in_a_row = 0
        if error is not None:
            error[n] = own_error
        if weights is not None:
            copy_taps(taps, weights[n])
    eq.signal_energy += signal_energy
    eq.error_energy += error_energy
    locked = counted == FRAME and error_energy < FRAME * eq.noise_limit
    eq.idle = locked and _repeats(decisions, min(span, FRAME // 2))
    if eq.idle and eq.position < eq.frozen_from:  # only the gain and the phase can be followed
        correlation = times(decisions[0], 0.0)
        for n in range(FRAME):
            correlation += (decisions[n] - symbols[n]) * conj(decisions[n])
        step = _IDLE_STEP / max(signal_energy, FRAME * eq.noise_limit)
        turn_weights(eq, 1 + correlation * step)


@kernel
def turn_weights(eq: Equalizer, factor: Any) -> None:
    """Multiply the weights and the bias by a factor, which rotates or scales the output."""
    for k in range(eq.span):
        add_to(eq.oldest_first, k, sample(eq.oldest_first, k, factor) * (factor - 1))
    eq.bias *= factor


@kernel
def _repeats(decisions: NDArray[Any], longest: int) -> bool:
    """Return whether the decisions have a period of at most `longest`, but for a few errors."""
    for period in range(1, longest + 1):
        n, misses = period, 0
        while n < len(decisions) and misses <= _IDLE_MISSES:
            n, misses = n + 1, misses + (decisions[n] != decisions[n - period])
        if misses <= _IDLE_MISSES:
            return True
    return False


@kernel
def _differs(samples: NDArray[Any], first: int, stop: int, value: Any) -> bool:
    """Return whether any sample from `first` to `stop` is not `value`."""
    while first < stop and samples[first] == value:
        first += 1
    return first < stop


@kernel(inline=False)
def _advance(line: NDArray[Any], blanked: NDArray[Any], received: NDArray[Any], kept: int) -> None:
    """Move the last `kept` samples to the front, and take the rest from `received`."""
    for k in range(kept):
        line[k], blanked[k] = line[len(line) - kept + k], blanked[len(line) - kept + k]
    fresh, flags, source = line[kept:], blanked[kept:], received[kept:]
    for k in range(len(source)):
        fresh[k] = source[k]
    for k in range(len(source)):
        flags[k] = False


@kernel(inline=False)
def _blank(
    samples: NDArray[Any], blanked: NDArray[Any], centre: Any, power: float, levels: NDArray[Any]
) -> None:
    """Replace the samples that lie far from the centre by it, and mark them in `blanked`."""
    usual = math.sqrt(power)
    if not levels.any():  # start from the usual scale, so that the first samples are checked too
        for _ in range(WINDOW):
            running_scale(levels, levels.dtype.type(usual))
    for first in range(0, len(samples), _SCALE_STRIDE):
        scale = running_scale(levels, sqrt(abs2(samples[first] - centre)))
        limit = (SUSPECT * max(scale, _LEAST_SCALE * usual)) ** 2
        for k in range(first, min(first + _SCALE_STRIDE, len(samples))):
            if abs2(samples[k] - centre) > limit:
                samples[k], blanked[k] = centre, True
