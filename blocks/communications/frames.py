"""An equalizer's frame, stage by stage: wait, recover, load, equalize, and supervise.

The stages take the block, whose fields `equalizer.py` describes.
"""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj, from_parts, is_complex, times

from ..common.adaptive_fir import adapt, copy_taps
from ..maths.fir_windows import parts, respond
from .constellations import nearest
from .equalizer import Equalizer
from .late_start import SEARCHED, find_start, train
from .lock import Geometry
from .repair import advance_line, best_value, blank_line, touched_outputs
from .supervision import (
    FRAME,
    HELD,
    NOISE_CLIP,
    PENDING,
    TRIAL,
    centred,
    centroid,
    copy_into,
    has_jumped,
    is_locked,
    is_present,
    recover,
    repeats,
    scale_taps,
    shift_taps,
)

_IDLE_STEP = 0.5  # the share of an idle frame's error in gain and phase that is corrected
_PASSING = 2 * FRAME  # so many symbols without lock may be impulses, or the end of a burst
_SAME = 0.04  # a squared change of gain or centre, relative, that is within a frame's error
_NOISE_MEMORY = 256  # symbols behind the estimate of the noise
_NOISE_FLOOR = 5e-5  # of `saturated`: repair divides by the noise, and a signal may have none


@kernel
def equalize(
    eq: Equalizer,
    x: NDArray[Any],
    symbols: NDArray[Any],
    decisions: NDArray[Any],
    error: NDArray[Any] | None,
    weights: NDArray[Any] | None,
) -> None:
    """Equalize one frame."""
    lock, count, has_signal = eq.lock[0], len(symbols), True
    if eq.waiting:
        _wait(eq, x, count)
    elif not lock["locked"] and count == FRAME:
        has_signal = _recover(eq, x)
    copy_into(eq.spare[PENDING], eq.oldest_first)
    before = eq.centre, eq.bias

    received = x[eq.room + eq.offset :]
    _load(eq, received, count)
    energy, errors, noise, counted = _run(eq, received, symbols, decisions, error, weights)

    if 2 * counted > count:
        _supervise(eq, symbols, decisions, noise / counted, before)
    if lock["locked"] or has_signal:
        eq.signal_energy += energy
        eq.error_energy += errors
    if has_signal and not lock["locked"]:
        lock["unlocked"] += counted
        lock["streak"] += counted
        if lock["streak"] > _PASSING:
            _note_trouble(eq, eq.position + count - lock["streak"])
    elif lock["locked"]:
        lock["streak"] = 0


@kernel
def _wait(eq: Equalizer, x: NDArray[Any], count: int) -> None:
    """Start if the signal has: on the training symbols, or else from one centre tap."""
    span, hop, known = eq.span, eq.hop, eq.known_symbols[:SEARCHED]
    first = eq.room + eq.history  # the sample of the frame's first symbol
    if not len(known):
        centre, power = centred(x[first : first + count * hop + span], eq.clean)
        eq.centre = centre
        if power > 0:
            eq.oldest_first[(span - 1 - span // 2) * (1 + is_complex(x))] = (
                eq.variance / power
            ) ** 0.5
            eq.offset = span // 2
            _adopt(eq, centre, power, eq.mean)
        return
    # It looks a little into the next frame, where a stronger path may arrive.
    searched = x[first : first + (count + len(known)) * hop + span]
    centred(searched, eq.clean)
    place = find_start(eq.clean[: len(searched)], known, hop, count * hop + span // 2, eq.outputs)
    if 0 <= place < count * hop:
        eq.first_symbol, eq.offset = eq.position + place // hop, place % hop + span // 2
        first += place + span // 2 - span
        trained = x[first : first + len(known) * hop + span]
        centre, power = centred(trained, eq.clean)
        mean = times(eq.mean, 0.0)
        for symbol in known:
            mean += times(symbol, 1 / len(known))
        train(eq.oldest_first, eq.clean[: len(trained)], known, mean, span, hop)
        _adopt(eq, centre, power, mean)


@kernel
def _recover(eq: Equalizer, x: NDArray[Any]) -> bool:
    """Try other taps after a frame without lock. Returns whether there is a signal."""
    lock, first = eq.lock[0], eq.room + eq.offset + eq.history - eq.span
    centre, power = centred(x[first : first + FRAME * eq.hop + eq.span], eq.clean)
    is_training = eq.position < eq.first_symbol + len(eq.known_symbols) and not lock["ever_locked"]
    if eq.position < eq.frozen_from and not is_training and (eq.needs_lock or eq.jumped):
        slicer = eq.points, eq.grid, geometry(eq)
        row, factor, bias = recover(
            lock, eq.spare, eq.clean, eq.outputs[:FRAME], (eq.span, eq.hop), slicer, eq.needs_lock
        )
        is_same = abs2(factor - 1) < _SAME and abs2(centre - eq.centre) < _SAME * power
        if row == HELD and is_same and eq.needs_lock:
            lock["locked"] = True
        elif row >= 0:
            copy_into(eq.oldest_first, eq.spare[row])
            scale_taps(eq.oldest_first, eq.span, factor)
            _adopt(eq, centre, power, bias)
            lock["recoveries"] += lock["ever_locked"]
            _note_trouble(eq, eq.position - max(lock["streak"], FRAME))
    return is_present(lock, power)


@kernel
def _adopt(eq: Equalizer, centre: Any, power: float, bias: Any) -> None:
    """Go on with new taps, for samples of this centre and power."""
    lock = eq.lock[0]
    eq.centre, eq.bias, eq.drift, eq.power = centre, bias, 0, eq.span * power
    eq.seen, eq.waiting, eq.reloads = max(eq.seen, FRAME), False, True
    lock["locked"], lock["centre"], lock["bias"], lock["centroid"] = True, centre, bias, -1
    for row in HELD, TRIAL:
        copy_into(eq.spare[row], eq.oldest_first)


@kernel
def _load(eq: Equalizer, received: NDArray[Any], count: int) -> None:
    """Move the delay line on to this frame's samples, and blank their outliers."""
    fresh = 0 if eq.reloads else eq.history + eq.span
    stop = eq.history + count * eq.hop + eq.span
    advance_line(eq.line, eq.blanked, received[:stop], fresh)
    for k in range(min(eq.history - eq.offset - eq.position * eq.hop, stop)):
        eq.line[k] = eq.centre  # before the first sample
    if eq.repairing and not eq.waiting:
        line, blanked = eq.line[fresh:stop], eq.blanked[fresh:stop]
        blank_line(line, blanked, eq.centre, eq.power / eq.span, eq.levels, eq.reloads)
    eq.reloads = False


@kernel
def _run(
    eq: Equalizer,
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
    line, blanked, span, hop, taps = eq.line, eq.blanked, eq.span, eq.hop, eq.oldest_first
    samples, points, grid, lock = parts(line), eq.points, eq.grid, eq.lock[0]
    saturated, trusted, idle = lock["saturated"], lock["locked"] or not eq.needs_lock, lock["idle"]
    energy, errors, noise, counted, checked = 0.0, 0.0, 0.0, 0, 0
    for n in range(len(symbols)):
        index, newest = eq.position + n - eq.first_symbol, eq.history + n * hop
        start = newest - span + 1
        while eq.repairing and checked <= newest:
            if blanked[checked]:
                power, touched = eq.power / span, eq.touched
                model = taps, eq.centre, eq.bias, eq.noise + _NOISE_FLOOR * saturated, power
                count = touched_outputs(line, blanked, checked, (start, span, hop), model, touched)
                suspect, known = received[checked] - eq.centre, eq.known_symbols[max(index, 0) :]
                value = best_value(touched[:count], known, points, grid, power, suspect)
                line[checked], blanked[checked] = value + eq.centre, False
                eq.repaired += value != suspect
            checked += 1
        output, window_energy = respond(taps, samples, start, span, eq.centre)
        output += eq.bias
        decision = points[nearest(points, grid, output)]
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
            clipped = min(distance, NOISE_CLIP * saturated)
            energy, errors, noise = energy + abs2(decision), errors + distance, noise + clipped
            counted += 1
            eq.noise += (clipped - eq.noise) * (1 / _NOISE_MEMORY)
        if not learns or idle or not (trusted or (eq.trains and index < len(eq.known_symbols))):
            eq.updates_in_a_row = 0
        elif eq.position + n < eq.frozen_from:
            adapt(eq, samples, start, window_energy, own_error, residual)
        if error is not None:
            error[n] = own_error
        if weights is not None:
            copy_taps(taps, weights[n])
    return energy, errors, noise, counted


@kernel
def _supervise(
    eq: Equalizer, symbols: NDArray[Any], decisions: NDArray[Any], noise: float, before: Any
) -> None:
    """Judge a frame. Keep the taps that it started with if it was good, and else go back."""
    lock, taps = eq.lock[0], eq.oldest_first
    was_locked, learns = lock["locked"], eq.position < eq.frozen_from
    lock["locked"] = is_locked(
        symbols, noise, lock["saturated"], (eq.points, eq.grid, geometry(eq))
    )
    lock["idle"] = (
        len(symbols) == FRAME
        and noise < lock["saturated"] / 2
        and repeats(decisions, min(eq.span, FRAME // 2))
        and (was_locked or lock["idle"])
    )
    lock["locked"] |= lock["idle"]
    is_training = eq.position < eq.first_symbol + len(eq.known_symbols) and not lock["ever_locked"]
    eq.jumped = not (eq.needs_lock or lock["locked"]) and has_jumped(symbols, eq.points)
    if lock["locked"] or is_training or not (eq.needs_lock or eq.jumped):
        copy_into(eq.spare[HELD], eq.spare[PENDING])
        lock["centre"], lock["bias"] = before
    elif learns and (was_locked or eq.jumped):
        copy_into(taps, eq.spare[HELD])
        copy_into(eq.spare[TRIAL], taps)
        eq.centre = from_parts(symbols, lock["centre"].real, lock["centre"].imag)
        eq.bias, eq.drift = from_parts(symbols, lock["bias"].real, lock["bias"].imag), 0
    if not lock["locked"]:
        return
    lock["ever_locked"] |= was_locked  # a single good frame may be chance
    lock["power"] = eq.power / eq.span
    if learns and lock["idle"]:  # only the gain and the phase can be followed
        correlation, energy = times(decisions[0], 0.0), FRAME * lock["saturated"] / 2
        for n in range(FRAME):
            correlation += (decisions[n] - symbols[n]) * conj(decisions[n])
            energy += abs2(decisions[n])
        turn_weights(eq, 1 + correlation * (_IDLE_STEP / energy))
    elif learns:
        _follow_drift(eq)


@kernel
def _follow_drift(eq: Equalizer) -> None:
    """Move the window by a sample where a clock offset has carried the taps towards its edge."""
    lock, width = eq.lock[0], 1 + eq.is_complex
    place, middle = centroid(eq.oldest_first, width), (eq.span - 1) / 2
    if lock["centroid"] < 0:
        lock["centroid"] = place
    if abs(place - middle) > abs(lock["centroid"] - middle) + eq.hop:
        by = 1 if place > middle else -1
        shift_taps(eq.oldest_first, eq.span * width, by * width)
        shift_taps(eq.spare[HELD], eq.span * width, by * width)
        eq.offset, eq.reloads = eq.offset + by, True
        if not -eq.room <= eq.offset <= eq.room + eq.span:
            eq.offset -= by * eq.hop
            lock["slips"] += 1
            _note_trouble(eq, eq.position + FRAME)


@kernel
def _note_trouble(eq: Equalizer, symbol: int) -> None:
    lock = eq.lock[0]
    if lock["first_trouble"] < 0 and lock["ever_locked"]:
        lock["first_trouble"] = symbol


@kernel
def geometry(eq: Equalizer) -> Geometry:
    return Geometry(eq.symmetry, eq.upright, eq.largest, eq.spacing)


@kernel
def turn_weights(eq: Equalizer, factor: Any) -> None:
    """Multiply the weights and the bias by a factor, which rotates or scales the output."""
    scale_taps(eq.oldest_first, eq.span, factor)
    eq.bias *= factor


@kernel
def _differs(samples: NDArray[Any], first: int, stop: int, value: Any) -> bool:
    """Return whether any sample from `first` to `stop` is not `value`."""
    while first < stop and samples[first] == value:
        first += 1
    return first < stop
