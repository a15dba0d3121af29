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
MAX_LENGTH = 256
SUSPECT = 2.2
"""Beyond so many running scales from the centre, a sample is checked against the constellation."""
_IDLE_MISSES = 8
_SCALE_STRIDE = 5  # the scale needs few samples, and this stride meets each phase of most rates


def link_example(length: int) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(0)
    sent = random.choice(points_of("qpsk"), length)
    x = sent + 0.3j * np.roll(sent, 1) + 0.03 * random.standard_t(3, length)
    return {"x": x}


TRAITS: dict[str, Any] = {"remedy": "Lower step_size.", "example_inputs": link_example}
"""For each equalizer's class line, as a class inherits traits only from its first base."""


class Equalizer(AdaptiveFIR):
    length: Annotated[
        int | Auto, Param("Taps; `auto` spans 11 symbols", unit="samples", ge=1, le=MAX_LENGTH)
    ] = "auto"
    constellation: Annotated[
        Name | Auto | Array,
        Param("A name, at unit power, or the points; `auto` is the training's, else BPSK or QPSK"),
    ] = "auto"
    samples_per_symbol: Annotated[int, Param("Above 1, fractionally spaced", ge=1, le=16)] = 1

    offset: int = state(0, learned=True)
    """Symbol n comes from the window that ends at sample n · hop + offset."""
    latest: int = state(0)
    """The longest delay of the channel that there is room for."""
    history: int = state()
    line: NDArray[Any] = state()
    """This frame's windows with the repairs in them, and a span more for the last to look at."""
    blanked: NDArray[Any] = state()
    repairing: bool = state(False)
    levels: NDArray[Any] = state()
    touched: NDArray[Any] = state()
    repaired: int = state(0)
    chosen: Any = state()
    """The constellation, once `auto` is settled."""
    points: NDArray[Any] = state()
    grid: NDArray[Any] = state()
    known_symbols: NDArray[Any] = state()
    silent: bool = state(False)
    settling: int = state(0)
    """Samples until the last dropout has left the window."""
    idle: bool = state(False)
    """The last frame repeated a short pattern, from which the taps would unlearn the channel."""
    noise: Any = state(np.float64(0))
    """The recent mean of |decision − output|², with outliers limited."""
    tolerable: Any = state(np.float64(0))
    """Half of the noise that outputs would have if they fell anywhere between the points."""
    signal_energy: Any = state(np.float64(0))
    error_energy: Any = state(np.float64(0))

    def arrange(self, x: Inlet, outlets: list[Outlet | None], weights: Outlet | None) -> None:
        """The shared part of `setup`. It leaves room for an `offset` of a span."""
        hop = self.samples_per_symbol
        span = 11 * hop if self.length == "auto" else self.length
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
        if isinstance(constellation, str) and constellation == "auto":
            constellation = "qpsk" if signal_is_complex else "bpsk"
        if points_of(constellation).imag.any() and not signal_is_complex:
            raise BlockError(
                "is complex, but the signal is real. Give complex baseband samples.",
                parameter="constellation",
            )
        self.chosen = constellation

    def survey(self, x: NDArray[Any]) -> Blanked | None:
        """The shared part of `begin`. None if there is nothing to start the weights from or for."""
        self.require_model()
        if not 0 <= self.offset <= self.latest + self.span:
            raise BlockError(
                f"has a delay of {self.offset} samples. Raise max_delay.", parameter="load_from"
            )
        self.points, self.grid, _ = slicer_for(points_of(self.chosen), x.dtype)
        gaps = abs2(np.subtract.outer(self.points, self.points))
        self.tolerable = np.float64(gaps[gaps > 0].min() * (1 + self.is_complex) / 24)
        self.noise = self.tolerable / 8
        if self.seen:
            return None
        self.silent = bool((x == x[:1]).all())
        if self.silent:
            self.centre = x[0] if len(x) else self.centre
            return None
        signal = blank(x)
        self.centre = x.dtype.type(signal.centre)
        self.power, self.seen = np.float64(self.span * signal.power), len(x) // self.hop
        return signal

    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        """The error of output `index`, and the misfit for the criterion to judge."""
        raise NotImplementedError

    def finish(self) -> None:
        if self.noise > self.tolerable:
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
    """One frame of `work`."""
    line, blanked, span, hop, taps = eq.line, eq.blanked, eq.span, eq.hop, eq.oldest_first
    if eq.silent and _differs(x, 0, len(x), eq.centre):
        raise BlockError("the signal starts with silence, from which nothing is learned. Skip it.")
    received = x[eq.offset :]
    fresh, stop = eq.history + span if eq.position else 0, eq.history + len(symbols) * hop + span
    _advance(line, blanked, received[:stop], fresh)
    for k in range(min(eq.history - eq.offset - eq.position * hop, stop)):
        line[k] = eq.centre  # before the first sample
    if eq.repairing:
        _blank(line[fresh:stop], blanked[fresh:stop], eq.centre, eq.power / span, eq.levels)

    samples, points, grid, checked = parts(line), eq.points, eq.grid, 0
    signal_energy, error_energy, judged = 0.0, 0.0, 0
    for n in range(len(symbols)):
        index, newest = eq.position + n, eq.history + n * hop
        start = newest - span + 1
        while eq.repairing and checked <= newest:
            if blanked[checked]:
                power, touched = eq.power / span, eq.touched
                model = taps, eq.centre, eq.bias, eq.noise + 1e-4 * eq.tolerable, power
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
        miss, misfit = eq.error_of(index, output, decision)
        # A constant stretch ahead is a dropout, or the end of the signal.
        flat = not _differs(received, newest + 1, newest + span + 1, received[newest])
        eq.settling = 2 * span + hop if flat else max(eq.settling - hop, 0)
        if not eq.settling:
            distance = abs2(decision - output)
            signal_energy += abs2(decision)
            error_energy += distance
            judged += 1
            eq.noise += (min(distance, 8 * eq.tolerable) - eq.noise) * (1 / 256)
            if eq.idle:
                eq.streak = 0
            elif index < eq.frozen_from:
                adapt(eq, samples, start, energy, miss, misfit)
        else:
            eq.streak = 0
        if error is not None:
            error[n] = miss
        if weights is not None:
            copy_taps(taps, weights[n])
    eq.signal_energy += signal_energy
    eq.error_energy += error_energy
    locked = judged == FRAME and error_energy < FRAME * eq.tolerable
    eq.idle = locked and _repeats(decisions, min(span, FRAME // 2))
    if eq.idle and eq.position < eq.frozen_from:  # only the gain and the phase can be followed
        pull = times(decisions[0], 0.0)
        for n in range(FRAME):
            pull += (decisions[n] - symbols[n]) * conj(decisions[n])
        turn_weights(eq, 1 + pull * (0.5 / max(signal_energy, FRAME * eq.tolerable)))


@kernel
def turn_weights(eq: Equalizer, factor: Any) -> None:
    for k in range(eq.span):
        add_to(eq.oldest_first, k, sample(eq.oldest_first, k, factor) * (factor - 1))
    eq.bias *= factor


@kernel
def _repeats(decisions: NDArray[Any], longest: int) -> bool:
    """Whether they have a period of at most `longest`, but for a few errors."""
    for period in range(1, longest + 1):
        n, misses = period, 0
        while n < len(decisions) and misses <= _IDLE_MISSES:
            n, misses = n + 1, misses + (decisions[n] != decisions[n - period])
        if misses <= _IDLE_MISSES:
            return True
    return False


@kernel
def _differs(samples: NDArray[Any], first: int, stop: int, value: Any) -> bool:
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
    """The scale is the recent one, but after a dropout not far below the usual one."""
    usual = math.sqrt(power)
    for _ in range(0 if levels.any() else WINDOW):  # so that the first samples are judged too
        running_scale(levels, levels.dtype.type(usual))
    for first in range(0, len(samples), _SCALE_STRIDE):
        scale = running_scale(levels, sqrt(abs2(samples[first] - centre)))
        limit = (SUSPECT * max(scale, 0.8 * usual)) ** 2
        for k in range(first, min(first + _SCALE_STRIDE, len(samples))):
            if abs2(samples[k] - centre) > limit:
                samples[k], blanked[k] = centre, True
