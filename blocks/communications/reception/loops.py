"""The decisions, and the loops that they drive: carrier, gain, clock and offset; and the lock."""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj

from ..stages.alphabet import decide
from ..stages.lock import weigh_lock
from ..stages.records import record_type
from .search import MAX_CLOCK

BLOCK = 128
"""Symbols that are equalized with one estimate of the clock and the carrier."""
_STATE = record_type(
    # The next block's first symbol: its number in the burst, and its centre in baseband samples.
    index="i8", time="f8",
    # The clock, in samples a symbol. The carrier's phase at `time`, its frequency in radians a
    # symbol, and the change of that from block to block.
    period="f8", phase="f8", frequency="f8", drift="f8",
    # The samples are (input − offset) · gain, and the symbols are the equalizer's output · unbias.
    # The offset is that at `time`, and has a slope for each sample. The first is at symbol 0.
    offset="c16", offset_slope="c16", first_offset="c16", gain="f8", unbias="f8",
    # The mean power of the symbols' errors, and what it was when the channel was last fitted.
    noise="f8", fitted_noise="f8",
    # For `impulses`: the samples' power, the residual's, and the share of an impulse that is in it.
    power="f8", residual_noise="f8", visible="f8", examples="i8",
    # Only symbols from `first` to `stop` drive the loops. The preamble starts at symbol 0.
    first="i8", stop="i8",
    # The mean and variance of the evidence of lock, how far its sum has fallen short, how many
    # symbols it has confirmed, and whether it has given out.
    evidence="f8", evidence_variance="f8", shortfall="f8", confirmed="i8", lost="?",
    # The sum of the errors' powers, and what it was at the last confirmed symbol.
    errors="f8", confirmed_errors="f8",
)  # fmt: skip

_JITTER = 0.05  # the carrier loop's own noise, as a share of the angle that causes a wrong decision
_WIDEST, _NARROWEST = 0.025, 0.001  # its noise bandwidth; the widest costs 0.1 dB
_DRIFT_STEP = 0.1  # the share of a block's change of frequency that is expected again
_GROUP = 4  # symbols between two corrections, so that the processor can overlap their decisions
_GAIN_STEP = 1 / 128
_CLOCK_STEP, _PERIOD_STEP = 0.2, 0.012  # a block's error in timing is corrected by these shares
_OFFSET_STEP, _OFFSET_SLOPE_STEP = 0.7, 0.2  # the same for the offset, at a cost of 0.03 dB
_SLOPE = 0.9  # of a raised cosine of a usual roll-off, one symbol from its peak
_SMOOTHING = 0.25  # the weight of one block in the running means
_LEAST_NOISE = 1e-6
_EXPECTED = 1 / 3  # of its mean: evidence below this counts against the lock
_FEWEST_MISSING = 32  # symbols of silence that end a burst, however strong it is
_CERTAINTY = 16  # a steady lock is given up once in about e¹⁶ chances
_WEAKEST = 0.15  # the least mean of the evidence that is expected, in standard deviations
_LEVEL_JUMP = 1.3  # in a block's power: five times what 128 symbols of QAM vary by


def new_state() -> Any:
    """Return the record of the tracker's state, with zeros in it."""
    return np.zeros(1, _STATE)[0]


@kernel(inline=False)
def follow_carrier(
    y: NDArray[Any],
    variances: NDArray[Any],
    known: NDArray[Any],
    alphabet: Any,
    state: Any,
    symbols: NDArray[Any],
    decisions: NDArray[Any],
) -> complex:
    """Follow the phase and gain through a block, and give its symbols and decisions.

    `y` is replaced by the known or decided symbols, as they appear in the samples. Returns the
    factor by which the loops had to correct the block's end.
    """
    margin = math.asin(min(alphabet.spacing / 2 / alphabet.largest, 1))  # to a wrong decision
    # A second-order loop with a damping of 0.707, as wide as the noise allows.
    bandwidth = min(max((_JITTER * margin) ** 2 / state.noise, _NARROWEST), _WIDEST)
    phase_step, frequency_step = 8 / 3 * bandwidth, 32 / 9 * bandwidth**2
    limit, noise = max(alphabet.spacing / 2, 2 * math.sqrt(state.noise)), state.noise
    factor, slip, first, stop = complex(state.unbias), 0.0, state.first, state.stop
    unbias, start, spin = state.unbias, state.index, 1 + 0j
    for group in range(0, BLOCK, _GROUP):
        angle = growth = 0.0
        for step in range(_GROUP):
            index, k = start + group + step, np.uintp(group + step)
            symbol = y[k] * factor
            decision = decide(alphabet, symbol)
            symbols[k], decisions[k] = symbol, decision
            if first <= index < stop:
                sent = known[index] if 0 <= index < len(known) else decision
                y[k] = sent * conj(factor) * (unbias / abs2(factor))
                error, weight = (symbol - sent) * conj(sent), noise / (noise + variances[k])
                angle += min(max(error.imag, -limit), limit) * weight
                growth += min(max(error.real, -limit), limit) * weight
            factor *= spin
        slip, turn = slip + frequency_step * angle, phase_step * angle
        spin = complex(1 - slip * slip / 2, -slip)
        factor *= complex(1 - _GAIN_STEP * growth - turn * turn / 2, -turn)
    state.drift += _DRIFT_STEP * slip
    state.frequency += slip + state.drift
    return factor / float(state.unbias)


@kernel(inline=False)
def watch(
    symbols: NDArray[Any],
    decisions: NDArray[Any],
    variances: NDArray[Any],
    known: NDArray[Any],
    alphabet: Any,
    state: Any,
    evidence: NDArray[Any],
) -> tuple[float, float]:
    """Measure a block's noise and lock. Returns how late its symbols were taken, and a gain.

    The lock is lost when the evidence has fallen short of its mean for long enough (Page's CUSUM
    test). `variances` become the symbols' whole variances.
    """
    limit = alphabet.spacing**2
    usual = max(state.evidence, _WEAKEST * math.sqrt(state.evidence_variance))
    allowed = max(_FEWEST_MISSING * _EXPECTED * usual, _CERTAINTY * state.evidence_variance / usual)
    expected = _EXPECTED * usual
    if not usual:  # acquisition has yet to measure the evidence, so all symbols count
        allowed, expected = math.inf, -math.inf
    first, stop = max(state.first - state.index, 0), min(state.stop - state.index, len(symbols))
    weigh_lock(symbols, decisions, alphabet, evidence)
    noise = weights = power = late = sums = squares = 0.0
    shortfall, errors, start, usual_noise = state.shortfall, state.errors, state.index, state.noise
    for k in range(first, stop):
        index, weight = start + k, usual_noise / (usual_noise + variances[k])
        error = symbols[k] - (known[index] if 0 <= index < len(known) else decisions[k])
        if 0 < k < len(symbols) - 1 and abs2(error) < limit:  # Mueller and Müller's detector
            late += weight * (error * conj(decisions[k + 1] - decisions[k - 1])).real
        noise, weights = noise + weight * min(abs2(error), limit), weights + weight
        power += abs2(symbols[k])
        sums, squares = sums + evidence[k], squares + evidence[k] ** 2
        errors += abs2(error)
        shortfall = max(shortfall + expected - evidence[k], 0.0)
        if not shortfall <= allowed:
            state.lost = True
            break
        if not shortfall:
            state.confirmed, state.confirmed_errors = index + 1, errors
    state.shortfall, state.errors = shortfall, errors
    gain, count = 1.0, stop - first
    if count > 0 and not state.lost:
        noise, power, share = noise / weights, power / count, _SMOOTHING * count / BLOCK
        # After a jump in level, the decisions of QAM would hold a wrong gain.
        if noise > 2 * state.noise and max(power, 1 / power) > _LEVEL_JUMP and count == BLOCK:
            gain = 1 / math.sqrt(min(max(power, 0.1), 10))
        state.noise = max(state.noise + share * (noise - state.noise), _LEAST_NOISE)
        if state.evidence and shortfall < allowed / 2:
            spread = squares / count - (sums / count) ** 2
            state.evidence += share * (sums / count - state.evidence)
            state.evidence_variance += share * (spread - state.evidence_variance)
    usual_noise = state.noise
    for k in range(len(variances)):
        variances[k] += usual_noise
    return late / (2 * _SLOPE * BLOCK), gain


@kernel
def follow_offset(state: Any, residual_sum: complex) -> None:
    """Correct the radio's offset and its slope, by what is left of it in a block's samples."""
    samples = BLOCK * state.period
    error = residual_sum / (samples * state.gain)
    state.offset += _OFFSET_STEP * error
    state.offset_slope += _OFFSET_SLOPE_STEP * error / samples
    if state.index == 0:
        state.first_offset = state.offset


@kernel
def advance(state: Any, frequency: float, factor: complex, late: float, nominal: float) -> None:
    """Move on by a block that was turned back at `frequency`, with the loops' corrections."""
    shift = -_CLOCK_STEP * late
    state.phase = (state.phase + frequency * (BLOCK + shift) - cmath.phase(factor)) % math.tau
    state.gain *= abs(factor)
    state.time += state.period * (BLOCK + shift)
    state.offset += state.offset_slope * state.period * BLOCK
    period = state.period * (1 - _PERIOD_STEP * late / BLOCK)
    state.period = min(max(period, nominal * (1 - 2 * MAX_CLOCK)), nominal * (1 + 2 * MAX_CLOCK))
    state.index += BLOCK
