"""Refining a rough pitch by the instantaneous frequencies of its harmonics.

Each step measures twelve harmonics in a short window and in a long one. A network judges how far
each measurement can be trusted, and the pitch is their weighted mean over a few steps. So the
window grows with the noise, and a steady tone comes out right whatever the weights.

Measurements lie in a row of lanes: those of the short window in the first half, the others in the
second. Pitches are in octaves above one turn a sample.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    exp2,
    lane_numbers,
    largest,
    load,
    log2,
    maximum,
    minimum,
    sqrt,
    store,
    total,
    where,
    zeros,
)

from .framing import Overlap
from .network import GROUP, Design, Network, taps_of

REACH = 4
"""Steps of waveform that a window may take, to each side."""
LIMIT = 0.17
"""The furthest that a measurement counts from the rough pitch, in octaves."""

_HARMONICS, _HALF = 12, LANES // 2
_PERIODS = (3, 4)  # in the two windows: the first follows a quick change, the second averages noise
_SHORTEST = (1.2, 3.0)  # steps in the two windows, so that high notes use all of the signal
_HIGHEST = 0.47  # turns a sample: harmonics above this are left out
_STEEPEST = 0.15  # octaves in a step; a larger move is a leap, and does not bend the windows
_FAINT = 0.01  # a strength below which there is nothing to measure
_SEMITONES = 12
_SILENCE = 1e-32  # a power below any sound's

_INPUTS = 12
_FIRST, _SECOND = range(_INPUTS, _INPUTS + 12), range(_INPUTS + 12, _INPUTS + 20)
TRUST = Design(
    "trust",
    _INPUTS,
    (
        (
            len(_FIRST),
            taps_of(range(_INPUTS), [(0, 0)]) + taps_of(range(4), [(0, -_HALF), (0, _HALF)]),
        ),
        (len(_SECOND), taps_of(_FIRST, [(back, 0) for back in range(5)])),
        (GROUP, taps_of(_SECOND, [(0, 0), (1, 0), (2, 0)])),
    ),
)
"""Output j is the log of the weight of each measurement that lies j steps back. The mean is for the
moment two steps back."""


@kernel
def _phasor(turns: Any) -> tuple[Any, Any]:
    """Return the cosine and sine of single-precision lanes of turns, to 1e-5."""
    rounder = 1.5 * 2**23  # adding this and taking it off again rounds to a whole number
    quarter = (turns - (turns + rounder - rounder)) * (math.pi / 2)
    square = quarter * quarter
    sine = quarter * (1 + square * (-1 / 6 + square * (1 / 120 - square * (1 / 5040))))
    cosine = 1 + square * (-1 / 2 + square * (1 / 24 + square * (square * (1 / 40320) - 1 / 720)))
    cosine, sine = cosine * cosine - sine * sine, 2 * sine * cosine
    return cosine * cosine - sine * sine, 2 * sine * cosine


@kernel(inline=False)
def _demodulate(
    x: NDArray[Any],
    centre: int,
    length: float,
    pitch: float,
    chirp: float,
    work: NDArray[Any],
    sums: NDArray[Any],
) -> float:
    """Sum each harmonic under a Hann window and under its derivative, and return the power.

    `pitch` is in turns a sample, and grows by the share `chirp` in each. `sums` gets four numbers
    for each harmonic: the real and imaginary parts of the two sums.
    """
    half, power = int(length / 2), zeros(x)
    stop = 6 * (2 * half + 1)
    for n in range(0, stop, 6 * LANES):
        t = lane_numbers(x) + (n // 6 - half)
        samples = where(t <= half, load(x, centre - half + n // 6), 0.0) * (1 / length)
        cosine, sine = _phasor(t * (1 / length))
        power += samples * samples * (1 + cosine)
        store(work, n, samples * (1 + cosine))
        store(work, n + LANES, samples * sine)
        cosine, sine = _phasor(t * (t * (chirp * pitch / 2) + pitch))
        for m in (2, 4):
            store(work, n + m * LANES, cosine)
            store(work, n + (m + 1) * LANES, sine)
    for harmonic in range(min(_HARMONICS, int(_HIGHEST / pitch))):
        a = b = c = d = zeros(x)
        for n in range(0, stop, 6 * LANES):
            plain, derived = load(work, n), load(work, n + LANES)
            cosine, sine = load(work, n + 2 * LANES), load(work, n + 3 * LANES)
            real, imag = load(work, n + 4 * LANES), load(work, n + 5 * LANES)
            a, b, c, d = a + plain * real, b + plain * imag, c + derived * real, d + derived * imag
            store(work, n + 4 * LANES, real * cosine - imag * sine)
            store(work, n + 5 * LANES, real * sine + imag * cosine)
        sums[harmonic], sums[LANES + harmonic] = total(a), total(b)
        sums[2 * LANES + harmonic], sums[3 * LANES + harmonic] = total(c), total(d)
    return float(total(power) * length)


@kernel
def _limited(value: Any, limit: float) -> Any:
    return minimum(maximum(value, -limit), limit)


@kernel(inline=False)
def _measure(
    x: NDArray[Any],
    step: int,
    rough: NDArray[Any],
    strengths: NDArray[Any],
    pitches: NDArray[Any],
    features: NDArray[Any],
) -> None:
    """Measure the harmonics of rough[k + 1] at step k + `REACH` of `x`, and describe them."""
    work = np.empty(6 * (2 * REACH * step + LANES), np.float32)
    sums, powers, lengths = np.empty(4 * LANES, np.float32), np.empty(2), np.empty(2)
    is_long = lane_numbers(x) >= _HALF
    number = where(is_long, lane_numbers(x) - _HALF, lane_numbers(x)) + 1
    for k in range(len(pitches)):
        before, after = rough[k + 1] - rough[k], rough[k + 2] - rough[k + 1]
        slope = (before + after) / 2 if max(abs(before), abs(after)) < _STEEPEST else 0.0
        pitch, chirp = 2 ** rough[k + 1], slope * math.log(2) / step
        for n in range(0, len(sums), LANES):
            store(sums, n, zeros(x))
        for w in range(2):
            # With whole periods, each harmonic lies in a zero of the others' windows.
            periods = max(_PERIODS[w], round(_SHORTEST[w] * step * pitch))
            lengths[w] = min(periods, int(2 * REACH * step * pitch)) / pitch
            centre, own = (k + REACH) * step, sums[w * _HALF :]
            powers[w] = _SILENCE
            if strengths[k + 1] > _FAINT:
                powers[w] += _demodulate(x, centre, lengths[w], pitch, chirp, work, own)

        a, b = load(sums, 0), load(sums, LANES)
        c, d = load(sums, 2 * LANES), load(sums, 3 * LANES)
        power = a * a + b * b + _SILENCE
        cycles = where(is_long, zeros(x) + lengths[1], lengths[0]) * pitch
        detuning = _limited((b * c - a * d) / power, 2.0)  # in bins of the window
        growth = _limited((a * c + b * d) / power, 2.0)
        offset = _limited(log2(maximum(1 + detuning / (cycles * number), 0.5)), LIMIT)
        store(pitches[k], 0, offset + rough[k + 1])

        share = 2 * power / where(is_long, zeros(x) + powers[1], powers[0])
        weight = sqrt(share) * number * exp2(-8 * detuning * detuning) * (1 / _HARMONICS)
        consensus = total(weight * offset) / (total(weight) + _SILENCE)
        row = features[k]
        store(row[0], 0, log2(minimum(share, 1.0) + 1e-5) * 0.2 + 1.5)
        store(row[1], 0, offset * _SEMITONES)
        store(row[2], 0, sqrt(abs(offset - consensus) * _SEMITONES) * 2 - 1)
        store(row[3], 0, growth * 2)
        store(row[4], 0, sqrt(abs(detuning)) * 2 - 1)
        store(row[5], 0, log2(number) * 0.5 - 1)
        store(row[6], 0, where(is_long, zeros(x) + 1, -1.0))
        store(row[7], 0, zeros(x) + min(math.log2(pitch * step) - 1, 2.0))
        store(row[8], 0, zeros(x) + (2 * strengths[k + 1] - 1))
        store(row[9], 0, zeros(x) + _limited(before * _SEMITONES, 2.0))
        store(row[10], 0, zeros(x) + consensus * _SEMITONES)
        noise = 1 - total(where(is_long, share, 0.0))
        store(row[11], 0, zeros(x) + (math.log2(min(max(noise, 0.002), 1.0)) * 0.3 + 1))


@kernel(inline=False)
def _average(
    pitches: NDArray[Any], rough: NDArray[Any], trust: NDArray[Any], out: NDArray[Any]
) -> None:
    """Set out[k] to the weighted mean of rows k to k + 3 of `pitches`, near rough[k + 1]."""
    for k in range(len(out)):
        most, moment, mass = zeros(trust) - math.inf, zeros(trust), zeros(trust)
        for back in range(GROUP):
            most = maximum(most, load(trust[k, back], 0))
        top = largest(most)
        for back in range(GROUP):
            weight = exp2(maximum(load(trust[k, back], 0) - top, -60.0))
            offset = _limited(load(pitches[k + GROUP - 1 - back], 0) - rough[k + 1], LIMIT)
            moment, mass = moment + weight * offset, mass + weight
        out[k] = rough[k + 1] + total(moment) / total(mass)


class Harmonics:
    """Measures the harmonics about each step's rough pitch, one step late."""

    def __init__(self, step: int, lead: int):
        """The waveform is `lead` steps ahead of the pitch, which is at least `REACH` − 2."""
        self._step, self._waveform = step, Overlap((lead + 1 + REACH) * step)
        self._rough, self._strengths = Overlap(2, (), float), Overlap(2, (), float)
        self._rough.items.fill(-math.log2(step))

    def __call__(
        self, x: NDArray[Any], rough: NDArray[Any], strengths: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the pitch that each measurement gives, and its features for `TRUST`."""
        pitches = np.empty((len(rough), LANES), np.float32)
        features = np.empty((len(rough), _INPUTS, LANES), np.float32)
        known = self._rough.join(rough), self._strengths.join(strengths)
        _measure(self._waveform.join(x), self._step, *known, pitches, features)
        return pitches, features


class Refiner:
    """Turns each step's rough pitch into a fine one, `DELAY` steps late."""

    DELAY = 3

    def __init__(self, step: int, lead: int):
        self._harmonics, self._network = Harmonics(step, lead), Network(TRUST, LANES)
        self._pitches, self._rough = Overlap(GROUP - 1, (LANES,)), Overlap(GROUP, (), float)

    def __call__(
        self, x: NDArray[Any], rough: NDArray[Any], strengths: NDArray[Any]
    ) -> NDArray[Any]:
        pitches, features = self._harmonics(x, rough, strengths)
        trust, fine = self._network(features, TRUST.weights, GROUP), np.empty(len(rough))
        _average(self._pitches.join(pitches), self._rough.join(rough), trust, fine)
        return fine
