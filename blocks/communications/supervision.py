"""What an equalizer checks between its frames: the lock, idle patterns, and the drift of its taps.

Decisions that are mostly wrong teach the taps to confirm them, until every output is one point.
So a frame whose outputs lie far from the constellation puts back the last good taps, and nothing
is learned from decisions until `recover` or the channel itself has restored the lock.
"""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj, from_parts, is_complex, times

from ..maths.fir_windows import add_to, move, parts, respond, sample
from .constellations import nearest
from .lock import Geometry, half_turn, lock_evidence, phase_error

FRAME = 128
"""Symbols are equalized this many at a time."""
LOCK = np.dtype(
    [
        # The mean squared error of outputs that fall anywhere between the points.
        ("saturated", "f8"),
        ("locked", "?"),
        ("ever_locked", "?"),
        # The last frame repeated a short pattern, which would make the taps drift.
        ("idle", "?"),
        # The input's power and the taps' centre of energy in lock, and the rest of the held filter.
        ("power", "f8"),
        ("centroid", "f8"),
        ("centre", "c16"),
        ("bias", "c16"),
        # Counts for the report. Symbols without lock count only while there is a signal.
        ("recoveries", "i8"),
        ("slips", "i8"),
        ("unlocked", "i8"),
        # The latest run of such symbols, and where the first trouble began that was no passing one.
        ("streak", "i8"),
        ("first_trouble", "i8"),
    ],
    align=True,
)
HELD, PENDING, TRIAL = range(3)
"""The rows of spare taps: the last good ones, this frame's first, and those of a blind search."""
NOISE_CLIP = 2
"""The most that one output adds to a frame's noise, in units of `saturated`."""
_LOST, _FOUND = 0.8, 0.6  # of `saturated`; about 15% and 3% of 16-QAM's decisions are then wrong
_EVIDENT = 3.5  # standard errors of the evidence, which one frame in 4,000 reaches by chance
_LEVEL_JUMP = 2  # a factor in power that random symbols do not reach in a frame
_FADED = 0.25  # of the power in lock: below this and without lock, the signal has ended
_OUTLYING = 9  # times the mean power
_IDLE_MISSES = 8  # decisions in a frame that may break an idle pattern, as an impulse spoils a few
_BLIND_STEP, _BLIND_PASSES = 0.02, 2  # open a closed eye in a few thousand symbols


@kernel(inline=False)
def is_locked(
    symbols: NDArray[Any],
    noise: float,
    saturated: float,
    slicer: tuple[NDArray[Any], NDArray[Any], Geometry],
) -> bool:
    """Return whether a frame is near the constellation, without spinning or shrinking into it."""
    points, grid, shape = slicer
    if noise < saturated / 8:
        return True
    variance = _moments(points, math.inf)[1]
    if not (noise < _LOST * saturated and _LEVEL_JUMP * _moments(symbols, math.inf)[1] > variance):
        return False
    if noise < saturated / 3 or not is_complex(symbols):
        return True
    evidence, squares, turn = 0.0, 0.0, half_turn(shape.symmetry)
    for symbol in symbols:
        distance = abs2(symbol - points[nearest(points, grid, symbol)])
        turned = symbol * from_parts(symbol, turn.real, turn.imag)
        own = lock_evidence(points, grid, turned, distance, shape.spacing**2)
        evidence, squares = evidence + own, squares + own**2
    return evidence > _EVIDENT * math.sqrt(squares)


@kernel(inline=False)
def repeats(decisions: NDArray[Any], longest: int) -> bool:
    """Return whether the decisions have a period of at most `longest`, but for a few errors."""
    for period in range(1, longest + 1):
        n, misses = period, 0
        while n < len(decisions) and misses <= _IDLE_MISSES:
            n, misses = n + 1, misses + (decisions[n] != decisions[n - period])
        if misses <= _IDLE_MISSES:
            return True
    return False


@kernel(inline=False)
def centroid(taps: NDArray[Any], width: int) -> float:
    """Return the taps' centre of energy. Each has `width` parts."""
    energy = moment = 0.0
    for k in range(len(taps)):
        energy, moment = energy + taps[k] ** 2, moment + taps[k] ** 2 * k
    return moment / energy / width if energy else 0.0


@kernel(inline=False)
def shift_taps(taps: NDArray[Any], count: int, by: int) -> None:
    """Move the first `count` parts towards the start, or towards the end if `by` is negative."""
    for step in range(count):
        k = step if by > 0 else count - 1 - step
        taps[k] = taps[k + by] if 0 <= k + by < count else 0


@kernel(inline=False)
def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel(inline=False)
def scale_taps(taps: NDArray[Any], span: int, factor: Any) -> None:
    for k in range(span):
        add_to(taps, k, sample(taps, k, factor) * (factor - 1))


@kernel(inline=False)
def _moments(x: NDArray[Any], limit: float) -> tuple[Any, float]:
    """Return the mean and variance of the values that lie within √limit of the plain mean."""
    centre = times(x[0], 0.0) * 1.0
    for value in x:
        centre += value
    centre, sums, squares, count = centre * (1 / len(x)), centre * 0.0, 0.0, 0
    for value in x:
        if abs2(value - centre) <= limit:
            sums, squares, count = (
                sums + (value - centre),
                squares + abs2(value - centre),
                count + 1,
            )
    share = 1 / max(count, 1)
    return centre + sums * share, squares * share - abs2(sums * share)


@kernel(inline=False)
def centred(x: NDArray[Any], clean: NDArray[Any]) -> tuple[Any, float]:
    """Fill `clean` with the centred samples, less outliers. Returns centre and power."""
    copy_into(clean, x)
    centre, power = _moments(clean[: len(x)], math.inf)
    for _ in range(3):
        centre, power = _moments(clean[: len(x)], _OUTLYING * power)
        for n in range(len(x)):
            clean[n] = x[n] if abs2(x[n] - centre) <= _OUTLYING * power else centre
    for n in range(len(x)):
        clean[n] -= centre
    return centre, power


@kernel(inline=False)
def filter_frame(
    taps: NDArray[Any], clean: NDArray[Any], span: int, hop: int, y: NDArray[Any]
) -> float:
    """Filter centred samples, whose first window starts at 1. Returns the outputs' variance."""
    samples, zero = parts(clean), times(clean[0], 0.0)
    for n in range(len(y)):
        y[n] = respond(taps, samples, 1 + n * hop, span, zero)[0]
    return _moments(y, math.inf)[1]


@kernel(inline=False)
def fit_outputs(
    y: NDArray[Any],
    gain: float,
    points: NDArray[Any],
    grid: NDArray[Any],
    shape: Geometry,
    clip: float,
) -> tuple[Any, Any, float]:
    """Return the factor and bias that put outputs nearest the points, and the noise then."""
    factor, bias = from_parts(y, gain, 0.0), _moments(points, math.inf)[0]
    if is_complex(y):
        turn = cmath.rect(gain, -phase_error(y, gain, shape))
        factor = from_parts(y, turn.real, turn.imag)
    noise = 0.0
    for _ in range(4):
        slope, shift, energy, noise = factor * 0.0, factor * 0.0, 0.0, 0.0
        for value in y:
            output = value * factor + bias
            error = points[nearest(points, grid, output)] - output
            noise += min(abs2(error), clip)
            if abs2(error) < clip:
                slope, shift, energy = (
                    slope + error * conj(value),
                    shift + error,
                    energy + abs2(value),
                )
        if energy:
            factor, bias = factor + slope * (1 / energy), bias + shift * (1 / len(y))
    return factor, bias, noise / len(y)


@kernel(inline=False)
def search_blindly(
    taps: NDArray[Any], clean: NDArray[Any], span: int, hop: int, count: int, points: NDArray[Any]
) -> None:
    """Adapt taps to a frame by the constant modulus algorithm, which needs no decisions."""
    samples, zero = parts(clean), times(clean[0], 0.0)
    mean, variance = _moments(points, math.inf)
    modulus, on_a_line = 0.0, True
    for point in points:
        modulus += abs2(point - mean) ** 2 / variance / len(points)
        on_a_line &= point.imag == 0
    for step in range(_BLIND_PASSES * count):
        start = 1 + step % count * hop
        output, energy = respond(taps, samples, start, span, zero)
        # Two delays of real symbols, as I and Q, have a constant modulus too: so Q is an error.
        wanted = from_parts(zero, output.real, 0.0) if on_a_line else output
        error = wanted * (max(modulus - abs2(wanted), -modulus) / variance) + wanted - output
        if energy:
            move(taps, samples, start, span, zero, error * (_BLIND_STEP / energy))


@kernel(inline=False)
def recover(
    lock: Any,
    spare: NDArray[Any],
    clean: NDArray[Any],
    y: NDArray[Any],
    layout: tuple[int, int],
    slicer: tuple[NDArray[Any], NDArray[Any], Geometry],
    needs_lock: bool,
) -> tuple[int, Any, Any]:
    """Look for taps that suit a frame: the held ones at another level, or those of a blind search.

    Returns their row of `spare`, or −1, and their factor and bias. Without `needs_lock`, the held
    ones are taken if only the level was wrong.
    """
    (span, hop), (points, grid, shape) = layout, slicer
    mean, variance = _moments(points, math.inf)
    factor = bias = mean
    for row in HELD, TRIAL:
        found = filter_frame(spare[row], clean, span, hop, y)
        if not 0 < found < math.inf:
            break
        gain = math.sqrt(variance / found)
        if not needs_lock:
            return row, from_parts(y, gain, 0.0), mean
        clip = NOISE_CLIP * lock["saturated"]
        factor, bias, noise = fit_outputs(y, gain, points, grid, shape, clip)
        if noise < _FOUND * lock["saturated"] and _LEVEL_JUMP * abs2(factor) > gain**2:
            return row, factor, bias
        if row == TRIAL:
            scale_taps(spare[row], span, factor * (gain / max(abs(factor), 1e-300)))
            search_blindly(spare[row], clean, span, hop, len(y), points)
    return -1, factor, bias


@kernel(inline=False)
def has_jumped(symbols: NDArray[Any], points: NDArray[Any]) -> bool:
    """Return whether most outputs have another centre or level than the constellation."""
    mean, variance = _moments(points, math.inf)
    centre, found = _moments(symbols, math.inf)
    for _ in range(2):
        centre, found = _moments(symbols, _OUTLYING * found)
    is_level = variance < 2 * _LEVEL_JUMP * found and found < 2 * _LEVEL_JUMP * variance
    return not is_level or _LEVEL_JUMP * abs2(centre - mean) > variance


@kernel
def is_present(lock: Any, power: float) -> bool:
    """Return whether samples of this power may still be the signal."""
    return bool(power > _FADED * lock["power"])
