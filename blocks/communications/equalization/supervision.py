"""What an equalizer checks between its frames: the lock, idle patterns, and the drift of its taps.

Decisions that are mostly wrong teach the taps to confirm them, until every output is one point.
So a frame whose outputs lie far from the constellation puts back the last good taps, and nothing
is learned from decisions until `recover` or the channel itself has restored the lock.
"""

import cmath
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj, from_parts, is_complex, times

from ...maths.fir_windows import parts, put, respond, sample
from ..stages.alphabet import decide
from ..stages.lock import is_evident, phase_error, weigh_lock
from ..stages.records import record_type
from .first_taps import centre_and_blank, fit_taps, variance_of
from .state import EqualizerState

FRAME = 128
"""Symbols are equalized this many at a time."""
HELD, PENDING, TRIAL = range(3)
"""The rows of spare taps: the last good ones, this frame's first, and those of a blind search."""
NOISE_CLIP = 2
"""The most that one output adds to a frame's noise, in units of the alphabet's `saturated`."""
_LOST, _FOUND = 0.8, 0.6  # of `saturated`; about 15% and 3% of 16-QAM's decisions are then wrong
_EVIDENT = 3.5  # standard errors of the evidence, which one frame in 4,000 reaches by chance
_LEVEL_JUMP = 2  # a factor in power that random symbols do not reach in a frame
_FADED = 0.25  # of the power in lock: below this and without lock, the signal has ended
_PASSING = 2 * FRAME  # so many symbols without lock may be impulses, or the end of a burst
_SAME = 0.04  # a squared change of gain or centre, relative, that is within a frame's error
_IDLE_MISSES = 8  # decisions in a frame that may break an idle pattern, as an impulse spoils a few
_IDLE_STEP = 0.5  # the share of an idle frame's error in gain and phase that is corrected
_BLIND_PASSES, _BLIND_STEP = 2, 0.08  # open a closed eye in a few thousand symbols


@functools.cache
def _lock_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return record_type(
        locked="?",
        ever_locked="?",
        # Whether the equalizer learns from the known symbols even without lock.
        trains="?",
        # Whether its taps come from a blind start, which may have been on mere noise.
        is_blind="?",
        # The period of a pattern that the last frame repeated, which would make the taps drift.
        idle="i8",
        # For an equalizer that needs no lock: the last frame's level was wrong.
        jumped="?",
        # The input's power and the taps' centre of energy in lock, and the rest of the held filter.
        power="f8",
        centroid="f8",
        centre=dtype,
        bias=dtype,
        # Sums for the report. Symbols without lock count only while there is a signal.
        signal_energy="f8",
        error_energy="f8",
        recoveries="i8",
        slips="i8",
        unlocked="i8",
        # The latest run of such symbols, and where the first trouble began that was no passing one.
        streak="i8",
        first_trouble="i8",
    )


def new_lock(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return an array with the one record of this stage. It presumes a lock."""
    records = np.zeros(1, _lock_type(dtype))
    records["locked"] = records["trains"] = True
    records["centroid"] = records["first_trouble"] = -1
    return records


@kernel
def supervise(
    eq: EqualizerState, symbols: NDArray[Any], decisions: NDArray[Any], noise: float, before: Any
) -> None:
    """Judge a frame. Keep the taps that it started with if it was good, and else go back."""
    lock, alphabet, taps = eq.lock[0], eq.alphabet[0], eq.oldest_first
    was_locked, learns = lock.locked, eq.position < eq.frozen_from
    may_idle = (
        (was_locked or lock.idle > 0) and len(symbols) == FRAME and noise < alphabet.saturated / 2
    )
    lock.idle = _period(decisions, min(eq.span, FRAME // 2)) if may_idle else 0
    lock.locked = lock.idle > 0 or _is_locked(symbols, decisions, noise, alphabet, eq.evidence)
    lock.jumped = not (eq.needs_lock or lock.locked) and _has_jumped(symbols, alphabet, eq.outputs)
    if lock.locked or _is_training(eq) or not (eq.needs_lock or lock.jumped):
        copy_into(eq.spare[HELD], eq.spare[PENDING])
        lock.centre, lock.bias = before
    elif learns and (was_locked or lock.jumped):
        copy_into(taps, eq.spare[HELD])
        copy_into(eq.spare[TRIAL], taps)
        eq.centre, eq.bias, eq.drift = lock.centre, lock.bias, 0
    if not lock.locked:
        return
    lock.ever_locked |= was_locked  # a single good frame may be chance
    lock.power = eq.power / eq.span
    if learns and lock.idle:  # only the gain and the phase can be followed
        correlation, energy = times(decisions[0], 0.0), FRAME * alphabet.saturated / 2
        for n in range(FRAME):
            correlation += (decisions[n] - symbols[n]) * conj(decisions[n])
            energy += abs2(decisions[n])
        turn_weights(eq, 1 + correlation * (_IDLE_STEP / energy))
    elif learns:
        _follow_drift(eq)


@kernel(inline=False)
def _is_locked(
    symbols: NDArray[Any], decisions: NDArray[Any], noise: float, alphabet: Any, evidence: Any
) -> bool:
    """Return whether a frame is near the constellation, without spinning or shrinking into it."""
    share = noise / alphabet.saturated
    if share < 1 / 8:
        return True
    if not (share < _LOST and _LEVEL_JUMP * variance_of(symbols) > alphabet.variance):
        return False
    if share < 1 / 3 or not is_complex(symbols):
        return True
    weigh_lock(symbols, decisions, alphabet, evidence)
    return is_evident(evidence[: len(symbols)], _EVIDENT)


@kernel
def _has_jumped(symbols: NDArray[Any], alphabet: Any, scratch: NDArray[Any]) -> bool:
    """Return whether most outputs have another centre or level than the constellation."""
    centre, power = centre_and_blank(symbols, scratch)
    is_level = 1 / (2 * _LEVEL_JUMP) < power / alphabet.variance < 2 * _LEVEL_JUMP
    return not is_level or _LEVEL_JUMP * abs2(centre - alphabet.centre) > alphabet.variance


@kernel(inline=False)
def _period(decisions: NDArray[Any], longest: int) -> int:
    """Return the decisions' period, but for a few errors, or 0 if it is over `longest`."""
    for period in range(1, longest + 1):
        n, misses = period, 0
        while n < len(decisions) and misses <= _IDLE_MISSES:
            n, misses = n + 1, misses + (decisions[n] != decisions[n - period])
        if misses <= _IDLE_MISSES:
            return period
    return 0


@kernel
def _is_training(eq: EqualizerState) -> bool:
    return eq.position < eq.first_symbol + len(eq.known_symbols) and not eq.lock[0].ever_locked


@kernel
def _follow_drift(eq: EqualizerState) -> None:
    """Move the window by a sample where a clock offset has carried the taps towards its edge."""
    lock, taps, width = eq.lock[0], eq.oldest_first, 1 + eq.is_complex
    energy = moment = 0.0
    for k in range(len(taps)):
        energy, moment = energy + taps[k] ** 2, moment + taps[k] ** 2 * k
    centroid, middle = moment / energy / width if energy else 0.0, (eq.span - 1) / 2
    if lock.centroid < 0:
        lock.centroid = centroid
    if abs(centroid - middle) > abs(lock.centroid - middle) + eq.hop:
        by = 1 if centroid > middle else -1
        _shift(taps, eq.span * width, by * width)
        _shift(eq.spare[HELD], eq.span * width, by * width)
        eq.offset, eq.reloads = eq.offset + by, True
        if not -eq.room <= eq.offset <= eq.room + eq.span:
            eq.offset -= by * eq.hop
            lock.slips += 1
            _note_trouble(lock, eq.position + FRAME)


@kernel
def recover(eq: EqualizerState, x: NDArray[Any]) -> bool:
    """After a frame without lock, try the held taps at another level, then those of a blind search.

    An equalizer that needs no lock takes the held ones. So does one whose decisions were all the
    same, if an offset has hidden a signal there. Returns whether there is a signal.
    """
    lock, alphabet, layout = eq.lock[0], eq.alphabet[0], (eq.span, eq.hop)
    first, clean = eq.room + eq.offset + eq.history - eq.span, eq.clean[: FRAME * eq.hop + eq.span]
    centre, power = centre_and_blank(x[first : first + len(clean)], clean)
    has_signal = bool(power > _FADED * lock.power)
    may_change = eq.needs_lock or lock.jumped or lock.idle > 0
    if eq.position >= eq.frozen_from or _is_training(eq) or not may_change:
        return has_signal
    if lock.is_blind and not lock.ever_locked and _FADED * power > eq.power / eq.span:
        eq.waiting = True  # the signal has only now begun
        return has_signal
    for row in HELD, TRIAL:
        factor, bias, noise = fit_outputs(eq.spare[row], clean, layout, alphabet, eq.outputs)
        is_found = noise < _FOUND * alphabet.saturated
        if noise == math.inf or (lock.idle and not is_found):
            break
        if eq.needs_lock and not is_found:
            if row == TRIAL:
                _scale(eq.spare[row], eq.span, factor)
                fit_taps(
                    eq.spare[row], clean, clean[:0], alphabet, layout, _BLIND_PASSES, _BLIND_STEP
                )
            continue
        is_same = abs2(factor - 1) < _SAME and abs2(centre - eq.centre) < _SAME * power
        if row == HELD and is_same and eq.needs_lock:
            lock.locked = True
        else:
            copy_into(eq.oldest_first, eq.spare[row])
            _scale(eq.oldest_first, eq.span, factor)
            adopt_taps(eq, centre, power, bias)
            lock.recoveries += lock.ever_locked
            _note_trouble(lock, eq.position - max(lock.streak, FRAME))
        break
    return has_signal


@kernel(inline=False)
def fit_outputs(
    taps: NDArray[Any], clean: NDArray[Any], layout: tuple[int, int], alphabet: Any, y: NDArray[Any]
) -> tuple[Any, Any, float]:
    """Return the factor and the bias that put an equalizer's outputs on the points, and the noise.

    The arguments are those of `fit_taps`, and `y` is scratch for the outputs. The noise is infinite
    if they are constant.
    """
    (span, hop), samples, zero = layout, parts(clean), times(clean[0], 0.0)
    for n in range(len(y)):
        y[n] = respond(taps, samples, 1 + n * hop, span, zero)[0]
    gain = math.sqrt(alphabet.variance / variance_of(y))
    if not 0 < gain < math.inf:
        return zero * 1.0, zero * 1.0, math.inf
    turn = cmath.rect(gain, -phase_error(y, gain, alphabet) if is_complex(y) else 0.0)
    first = factor = from_parts(zero * 1.0, turn.real, turn.imag)
    bias, noise, clip = alphabet.centre * 1.0, 0.0, NOISE_CLIP * alphabet.saturated
    for _ in range(4):
        slope, shift, energy, noise = factor * 0.0, factor * 0.0, 0.0, 0.0
        for value in y:
            error = decide(alphabet, value * factor + bias) - (value * factor + bias)
            noise += min(abs2(error), clip) / len(y)
            if abs2(error) < clip:
                slope += error * conj(value)
                shift, energy = shift + error, energy + abs2(value)
        if energy:
            factor, bias = factor + slope * (1 / energy), bias + shift * (1 / len(y))
    if noise < _FOUND * alphabet.saturated and _LEVEL_JUMP * abs2(factor) > gain**2:
        return factor, bias, noise
    # The decisions were wrong, or drew the outputs into a few points.
    return first, alphabet.centre * 1.0, clip


@kernel
def adopt_taps(eq: EqualizerState, centre: Any, power: float, bias: Any) -> None:
    """Go on with new taps, for samples of this centre and power."""
    lock = eq.lock[0]
    eq.centre, eq.bias, eq.drift, eq.power = centre, bias, 0, eq.span * power
    eq.seen, eq.waiting, eq.reloads = max(eq.seen, FRAME), False, True
    lock.locked, lock.centre, lock.bias, lock.centroid = True, centre, bias, -1
    for row in HELD, TRIAL:
        copy_into(eq.spare[row], eq.oldest_first)


@kernel
def keep_count(lock: Any, stop: int, counted: int, energy: float, errors: float) -> None:
    """Add a frame that had a signal, and ended before the symbol `stop`, to the report."""
    lock.signal_energy += energy
    lock.error_energy += errors
    lock.unlocked += 0 if lock.locked else counted
    lock.streak = 0 if lock.locked else lock.streak + counted
    if lock.streak > _PASSING:
        _note_trouble(lock, stop - lock.streak)


@kernel
def _note_trouble(lock: Any, symbol: int) -> None:
    if lock.first_trouble < 0 and lock.ever_locked:
        lock.first_trouble = symbol


@kernel
def turn_weights(eq: EqualizerState, factor: Any) -> None:
    """Multiply the weights and the bias by a factor, which rotates or scales the output."""
    _scale(eq.oldest_first, eq.span, factor)
    eq.bias *= factor


@kernel(inline=False)
def _scale(taps: NDArray[Any], span: int, factor: Any) -> None:
    for k in range(span):
        put(taps, k, sample(taps, k, factor) * factor)


@kernel(inline=False)
def _shift(taps: NDArray[Any], count: int, by: int) -> None:
    """Move the first `count` parts towards the start, or towards the end if `by` is negative."""
    for step in range(count):
        k = step if by > 0 else count - 1 - step
        taps[k] = taps[k + by] if 0 <= k + by < count else 0


@kernel(inline=False)
def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Copy an array, which compiles much faster than the assignment of a slice."""
    for k in range(len(source)):
        target[k] = source[k]
