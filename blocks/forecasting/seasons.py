"""Finding the periods with which a series repeats.

A season is a comb of lines in the spectrum. Each period is scored by how far its harmonics stand
above the spectrum around them, so that trends, drift and loose cycles do not count. A short series
has no room between its lines, so there a period is also scored by what its mean cycle explains.
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    exp2,
    lane_numbers,
    load,
    log2,
    maximum,
    store,
    where,
    zeros,
)

from .autoregression import burg, centred_changes
from .profiles import moving_average
from .quantiles import MEDIAN, typical_nearby
from .smoothing import line_slope

SEARCHED = 2**15
"""The most samples in which the blocks look for seasons."""
FEWEST_CYCLES = 2.5
"""A season is looked for only if the series holds this many cycles of it."""
MOST_SEASONS = 3
CUSTOMARY = (4, 7, 12, 24, 48, 52, 96, 168, 288, 336, 365, 672, 1440, 2016)
"""Days, weeks and years at the usual steps. These periods need less evidence than others."""
CUSTOMARY_EVIDENCE = 1.0
"""The log of the Bayes factor that a customary period needs. The backtest has the last word."""
EVIDENCE = 3.0
"""What any other period needs, besides its own logarithm: there are many of them to try."""
FURTHER_EVIDENCE = 6.0
"""What each season after the first needs on top. It is customary, or a multiple of the first."""
_PART_SHARE = 0.8  # a period that adds less to the evidence of its part is only a multiple of it
_NESTED_SHARE = 0.4  # enough for a much shorter or a customary part; the whole may follow it
_FEWEST_PARTS = 5  # as in a working week; a larger part of a period is only one of its harmonics
_LONGEST_SIMPLE = 24  # a period up to this long has few harmonics, and no season nested in it
_SHORT_SERIES, _SHORT_PERIOD = 600, 64  # below these, mean cycles are tried too
_CHANCE_LINE = 2.0  # the evidence that one bin of noise in a few hundred has
_CYCLE_POWERS = np.array(
    [[1], [10], [1e3]]
)  # of a weak, a clear and an exact cycle, over the noise
_FEW_CYCLES = 5  # with more cycles, only if the period is customary or its lines hint at it
_ALWAYS_COUNTED = 6  # harmonics; a smooth season may lack the higher ones
_HARMONICS = 32  # higher ones add more time than evidence
_LINE_POWERS = (3.0, 30.0)  # of a weak and a strong line, over that of the noise
_WHITENING_ORDER = 2  # enough for a slope or one broad peak, and too low to follow a comb
_RADIUS = 0.9  # of its poles at most, which still follows a loose cycle such as the sunspots'
_NEIGHBOURS, _CLEARLY = 8, 0.9  # so far off, a period that leaves this share of the energy wins
_OVERSAMPLING = 4  # of the spectrum, so that a line between its bins loses at most 5% of its power
_LENGTH_BITS = 5  # the transform is then at most 6% longer, and has no factor above 31
_FLOOR = 1e-3  # of the energy of the changes from one sample to the next
_FAINTEST = 1e-4  # of the mean power: a line below this does not matter, however clear it is
_TINY = 1e-300  # keeps ratios finite for a constant series
_BAND = 24  # bins behind each estimate of the background
_LINE_WIDTH = 3  # bins on either side of a line, into which a season that changes spreads


@kernel(inline=False)
def _whitened(x: NDArray[Any]) -> NDArray[Any]:
    """Return the errors of a short autoregression, damped so that it cannot cancel a tone."""
    weights, errors = burg(x, _WHITENING_ORDER, 0.0), np.empty(len(x) - _WHITENING_ORDER)
    first, second = weights[0] if len(weights) else 0.0, weights[1] if len(weights) > 1 else 0.0
    if -second > _RADIUS**2:
        cosine = first / (2 * math.sqrt(-second))  # of the angle of its poles
        if cosine < math.cos(2 * math.pi * FEWEST_CYCLES / len(x)):  # or it follows a trend
            first, second = 2 * _RADIUS * cosine, -(_RADIUS**2)
    for n in range(len(errors)):
        errors[n] = x[n + 2] - first * x[n + 1] - second * x[n]
    return errors


@kernel(inline=False)
def _tapered(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series less its mean and faded at both ends, or strong lines would leak far."""
    faded, _ = centred_changes(x, 0)
    for n in range((len(x) + 1) // 4):
        gain = 1 - math.cos(2 * math.pi * (n + 1) / (len(x) + 1))
        faded[n], faded[-1 - n] = gain * faded[n], gain * faded[-1 - n]
    return faded


@kernel(inline=False)
def _line_evidence(
    power: NDArray[Any], medians: NDArray[Any], peak: int, floor: float
) -> NDArray[Any]:
    """Return the log of the Bayes factor of a harmonic in each bin: absent, weak or strong."""
    evidence = np.empty(len(power))
    for n in range(0, len(power), LANES):
        # The skirt of the strongest line would pass for many harmonics of a longer period.
        bins_away = abs(lane_numbers(power) + (n - peak)) / _OVERSAMPLING
        skirt = where(bins_away > 1, power[peak] / abs2(abs2(bins_away)), 0.0)
        background = maximum(load(medians, n) / math.log(2) + skirt, floor)
        bits = _BAND * log2(1 + load(power, n) / background / _BAND)  # it is only an estimate
        odds = zeros(power) + 1
        for line in _LINE_POWERS:
            odds += exp2(bits * (line / (1 + line))) / (1 + line)
        store(evidence, n, log2(odds / 3) * math.log(2))
    return evidence


def _lines(x: NDArray[Any], floor: float) -> NDArray[Any]:
    """Return the evidence of a line in each bin of the oversampled periodogram."""
    # A length with large prime factors takes several times as long, so round it up a little.
    grain = 2 ** max(len(x).bit_length() - _LENGTH_BITS, 0)
    size = _OVERSAMPLING * grain * math.ceil(len(x) / grain)
    power = abs(np.fft.rfft(_tapered(_whitened(x)), size)) ** 2
    medians = typical_nearby(power, MEDIAN, _BAND * _OVERSAMPLING)
    floor = max(floor, _FAINTEST * power.sum() / len(power))
    return _line_evidence(power, medians, int(power.argmax()), floor)


@kernel(inline=False)
def _comb_sums(evidence: NDArray[Any], periods: int) -> NDArray[Any]:
    """Return for each period the evidence at its harmonics, as far up as they reach."""
    size, sums = 2 * (len(evidence) - 1), np.empty(periods)
    sums[0] = sums[1] = -np.inf
    for period in range(2, periods):
        summed, spacing = 0.0, size / period
        for harmonic in range(1, min(period // 2, _HARMONICS) + 1):
            summed += evidence[int(harmonic * spacing + 0.5)]
            sums[period] = summed if harmonic <= _ALWAYS_COUNTED else max(summed, sums[period])
        if period > _LONGEST_SIMPLE:  # among so many harmonics, some meet a line by chance
            lowest = max(evidence[int(spacing + 0.5)], evidence[int(2 * spacing + 0.5)])
            sums[period] = sums[period] if lowest > _CHANCE_LINE else -np.inf
    return sums


@kernel(inline=False)
def _unexplained(x: NDArray[Any], period: int) -> float:
    """Return the energy that a mean cycle and a short autoregression leave of a series."""
    rest, trend = x.copy(), moving_average(x, period)
    for phase in range(period if period > 1 else 0):
        summed = count = 0.0
        for n in range(phase, len(x), period):
            summed, count = summed + x[n] - trend[n], count + 1
        for n in range(phase, len(x), period):
            rest[n] -= summed / count
    energy = 0.0
    for error in _whitened(rest):
        energy += error * error
    return energy


def _cycle_evidence(x: NDArray[Any], periods: NDArray[Any], floor: float) -> NDArray[Any]:
    """Return the log of the Bayes factor of a mean cycle at each period, under Zellner's prior."""
    x = x - line_slope(x) * np.arange((1 - len(x)) / 2, len(x) / 2)
    left = np.array([max(_unexplained(x, period), floor) for period in periods.tolist()])
    left /= max(_unexplained(x, 1), floor)
    free = len(x) - _WHITENING_ORDER - 2
    twice = (free + 1 - periods) * np.log1p(_CYCLE_POWERS) - free * np.log1p(_CYCLE_POWERS * left)
    return np.asarray(np.logaddexp.reduce(twice / 2) - math.log(len(_CYCLE_POWERS)))


def _simplest(period: int, margins: NDArray[Any], customary: NDArray[Any], is_first: bool) -> int:
    """Return the period, or a part of it that explains most of it, as a day does a week."""
    parts = []
    for count in range(2, period // 2 + 1):
        part = round(period / count)
        if margins[part] <= 0:
            continue
        nested = is_first and count >= _FEWEST_PARTS and period > _LONGEST_SIMPLE
        is_usual = customary[part] and not customary[period]
        share = _NESTED_SHARE if is_usual or (nested and part >= _FEWEST_PARTS) else _PART_SHARE
        may_be = nested or period % count == 0 or customary[part]
        is_day = nested and 7 * part == period and customary[part]
        if (may_be and margins[part] >= share * margins[period]) or (
            is_day and margins[part] > FURTHER_EVIDENCE
        ):
            parts.append(part)
    best = max(parts, key=lambda part: (customary[part], margins[part]), default=0)
    return _simplest(best, margins, customary, is_first) if best else period


@kernel(inline=False)
def _clear_harmonics(lines: NDArray[Any], period: int) -> None:
    """Set the evidence around each harmonic of a period to 0."""
    spacing, width = 2 * (len(lines) - 1) / period, _LINE_WIDTH * _OVERSAMPLING
    for harmonic in range(period // 2 + 2):
        first, stop = math.floor(harmonic * spacing - width), math.ceil(harmonic * spacing + width)
        for n in range(max(first + 1, 0), min(stop, len(lines))):
            lines[n] = 0


def _refined(x: NDArray[Any], period: int) -> int:
    """Return a neighbour of a long period if it fits clearly better. Few cycles blur the lines."""
    if period <= _LONGEST_SIMPLE:
        return period
    reach = min(period**2 // len(x), _NEIGHBOURS)
    nearby = range(period - reach, min(period + reach, int(len(x) / FEWEST_CYCLES)) + 1)
    return min(nearby, key=lambda p: _unexplained(x, p) * (_CLEARLY if p == period else 1))


def find_seasons(x: NDArray[Any], expected: Collection[int] = ()) -> list[int]:
    """Return the periods of a series without outliers, in rising order.

    `expected` are the periods that its calendar suggests, which then replace the customary ones.
    """
    periods = np.arange(int(len(x) / FEWEST_CYCLES) + 1)
    if len(periods) <= 3:
        return []
    customary = np.zeros(len(periods), bool)
    customary[[period for period in expected or CUSTOMARY if period < len(periods)]] = True
    needed = np.where(customary, CUSTOMARY_EVIDENCE, EVIDENCE + np.log1p(periods))
    (x, _), changes = centred_changes(x, 0), x[1:] - x[:-1]
    floor = _FLOOR * (changes @ changes) + _TINY  # or a smooth curve would show lines
    lines = _lines(x, floor)
    evidence = _comb_sums(lines, len(periods))
    if len(x) < _SHORT_SERIES:
        is_tried = customary | (evidence > 0) | (periods > len(x) / _FEW_CYCLES)
        tried = periods[2:_SHORT_PERIOD][is_tried[2:_SHORT_PERIOD]]
        evidence[tried] = np.maximum(evidence[tried], _cycle_evidence(x, tried, floor))
    found: list[int] = []
    while len(found) < MOST_SEASONS and (margins := evidence - needed).max() > 0:
        period = _simplest(int(margins.argmax()), margins, customary, is_first=not found)
        found.append(period := period if found else _refined(x, period))
        if len(found) == 1:
            needed += np.where(customary | (periods % period == 0), FURTHER_EVIDENCE, np.inf)
        _clear_harmonics(lines, period)  # the next season must show between this one's lines
        evidence = _comb_sums(lines, len(periods))
    return sorted(p for p in found if not any(p * k in found for k in range(2, _FEWEST_PARTS)))
