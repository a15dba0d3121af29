"""An equalizer's frame, stage by stage: start or recover, load, equalize, and supervise."""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, times

from ...common.adaptive_fir import adapt, copy_taps
from ...maths.fir_windows import parts, respond
from ..stages.alphabet import decide
from .repair import blank_line, repair
from .start import start_late
from .state import EqualizerState
from .supervision import FRAME, NOISE_CLIP, PENDING, copy_into, keep_count, recover, supervise

_NOISE_MEMORY = 256  # symbols behind the estimate of the noise


@kernel
def equalize(
    eq: EqualizerState,
    x: NDArray[Any],
    symbols: NDArray[Any],
    decisions: NDArray[Any],
    error: NDArray[Any] | None,
    weights: NDArray[Any] | None,
) -> None:
    """Equalize one frame."""
    count, has_signal = len(symbols), True
    if count == FRAME and (not eq.lock[0].locked or eq.lock[0].idle == 1):  # 1: a single point
        has_signal = recover(eq, x)
    if eq.waiting:
        start_late(eq, x, count)
    copy_into(eq.spare[PENDING], eq.oldest_first)
    before = eq.centre, eq.bias

    received = x[eq.room + eq.offset :]
    _load(eq, received, count)
    energy, errors, noise, counted = _run(eq, received, symbols, decisions, error, weights)

    if 2 * counted > count:
        supervise(eq, symbols, decisions, noise / counted, before)
    if eq.lock[0].locked or has_signal:
        keep_count(eq.lock[0], eq.position + count, counted, energy, errors)


@kernel
def _load(eq: EqualizerState, received: NDArray[Any], count: int) -> None:
    """Move the delay line on to this frame's samples, and blank their outliers."""
    fresh = 0 if eq.reloads else eq.history + eq.span
    stop = eq.history + count * eq.hop + eq.span
    line, blanked = eq.line[fresh:stop], eq.blanked[fresh:stop]
    copy_into(eq.line, eq.line[len(eq.line) - fresh :])
    copy_into(eq.blanked, eq.blanked[len(eq.line) - fresh :])
    copy_into(line, received[fresh:stop])
    blanked[:] = False
    for k in range(min(eq.history - eq.offset - eq.position * eq.hop, stop)):
        eq.line[k] = eq.centre  # before the first sample
    if eq.repairing and not eq.waiting:
        blank_line(line, blanked, eq.centre, eq.power / eq.span, eq.levels, eq.reloads)
    eq.reloads = False


@kernel
def _run(
    eq: EqualizerState,
    received: NDArray[Any],
    symbols: NDArray[Any],
    decisions: NDArray[Any],
    error: NDArray[Any] | None,
    weights: NDArray[Any] | None,
) -> tuple[float, float, float, int]:
    """Repair, filter, decide and learn, symbol by symbol.

    Returns the sums of the decisions' power, of the errors' and of the clipped errors', and the
    number of symbols in them.
    """
    blanked, span, hop, taps = eq.blanked, eq.span, eq.hop, eq.oldest_first
    samples, alphabet, lock = parts(eq.line), eq.alphabet[0], eq.lock[0]
    clip, trusted = NOISE_CLIP * alphabet.saturated, lock.locked or not eq.needs_lock
    energy, errors, noise, counted, checked = 0.0, 0.0, 0.0, 0, 0
    for n in range(len(symbols)):
        index, newest = eq.position + n - eq.first_symbol, eq.history + n * hop
        start = newest - span + 1
        while eq.repairing and checked <= newest:
            if blanked[checked]:
                repair(eq, checked, start, received[checked], eq.known_symbols[max(index, 0) :])
            checked += 1
        output, window_energy = respond(taps, samples, start, span, eq.centre)
        output += eq.bias
        decision = decide(alphabet, output)
        own_error, residual = eq.error_of(max(index, 0), output, decision)
        has_begun = index >= 0 and not eq.waiting
        if not has_begun:
            output = decision = own_error = times(output, 0.0)
        symbols[n], decisions[n] = output, decision
        # A constant stretch ahead is a dropout, or the end of the signal.
        flat = not _differs(received, newest + 1, newest + span + 1, received[newest])
        eq.settling = 2 * span + hop if flat else max(eq.settling - hop, 0)
        learns = has_begun and not eq.settling
        if learns:
            distance = abs2(decision - output)
            clipped = min(distance, clip)
            energy, errors, noise = energy + abs2(decision), errors + distance, noise + clipped
            counted += 1
            eq.noise += (clipped - eq.noise) * (1 / _NOISE_MEMORY)
        is_known = lock.trains and index < len(eq.known_symbols)
        if not learns or lock.idle or not (trusted or is_known):
            eq.updates_in_a_row = 0
        elif eq.position + n < eq.frozen_from:
            adapt(eq, samples, start, window_energy, own_error, residual)
        if error is not None:
            error[n] = own_error
        if weights is not None:
            copy_taps(taps, weights[n])
    return energy, errors, noise, counted


@kernel
def _differs(samples: NDArray[Any], first: int, stop: int, value: Any) -> bool:
    """Return whether any sample from `first` to `stop` is not `value`."""
    while first < stop and samples[first] == value:
        first += 1
    return first < stop
