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

from .autoregression import burg
from .profiles import moving_average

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
_CYCLE_POWERS = np.array([1, 10, 1e3])  # of a weak, a clear and an exact cycle, over the noise
_ALWAYS_COUNTED = 6  # harmonics; a smooth season may lack the higher ones
_HARMONICS = 32  # higher ones add more time than evidence
_LINE_POWERS = (3.0, 30.0)  # of a weak and a strong line, over that of the noise
_WHITENING_ORDER = 2  # enough for a slope or one broad peak, and too low to follow a comb
_RADIUS = 0.9  # of its poles at most, which still follows a loose cycle such as the sunspots'
_NEIGHBOURS, _CLEARLY = 8, 0.9  # so far off, a period that leaves this share of the energy wins
_OVERSAMPLING = 4  # of the spectrum, so that a line between its bins loses at most 5% of its power
_FLOOR = 1e-3  # of the energy of the changes from one sample to the next
_FAINTEST = 1e-4  # of the mean power: a line below this does not matter, however clear it is
_BAND = 24  # bins behind each estimate of the background
_LINE_WIDTH = 3  # bins on either side of a line, into which a season that changes spreads


@kernel
def _whitening(x: NDArray[Any]) -> NDArray[Any]:
    """Return the weights of a short autoregression, damped so that it cannot cancel a tone."""
    weights = burg(x, _WHITENING_ORDER, 0.0)
    if len(weights) == 2 and -weights[1] > _RADIUS**2:
        cosine = weights[0] / (2 * math.sqrt(-weights[1]))  # of the angle of its poles
        if cosine < math.cos(2 * math.pi * FEWEST_CYCLES / len(x)):  # or it follows a trend
            weights[0], weights[1] = 2 * _RADIUS * cosine, -(_RADIUS**2)
    return weights


def _noise_floor(x: NDArray[Any]) -> float:
    """Return the least energy that noise is taken to have, or a smooth curve would show lines."""
    return float(_FLOOR * np.sum(np.diff(x) ** 2) + np.finfo(float).tiny)


def _line_powers(x: NDArray[Any]) -> NDArray[Any]:
    """Return the oversampled periodogram over its local background, so that noise gives about 1."""
    weights = _whitening(x - x.mean())
    white = np.convolve(x, np.concatenate([[1], -weights]), "valid")
    taper = np.minimum(2 * np.hanning(len(white) + 2)[1:-1], 1)  # or strong lines leak far
    power = abs(np.fft.rfft(taper * (white - white.mean()), 2 * _OVERSAMPLING * (len(x) // 2))) ** 2
    length = min(_BAND * _OVERSAMPLING, len(power))
    firsts = np.arange(0, len(power), length // 2).clip(max=len(power) - length)
    medians = np.sort(power[firsts[:, None] + np.arange(length)])[:, length // 2]
    background = np.interp(np.arange(len(power)), firsts + length / 2, medians) / np.log(2)
    floor = max(_FAINTEST * power.mean(), _noise_floor(x))
    # The skirt of the strongest line would pass for many harmonics of a longer period.
    bins_away = abs(np.arange(len(power)) - power.argmax()) / _OVERSAMPLING
    background += np.where(bins_away > 1, power.max() / np.maximum(bins_away, 1) ** 4, 0)
    return np.asarray(power / np.maximum(background, floor))


def _line_evidence(power: NDArray[Any]) -> NDArray[Any]:
    """Return the log of the Bayes factor of a harmonic, which is absent, weak or strong."""
    power = _BAND * np.log1p(power / _BAND)  # the background is itself only an estimate
    weak, strong = (np.exp(power * line / (1 + line)) / (1 + line) for line in _LINE_POWERS)
    return np.asarray(np.log((1 + weak + strong) / 3))


@kernel(inline=False)
def _comb_sums(evidence: NDArray[Any], sums: NDArray[Any]) -> None:
    """Set `sums[period]` to the evidence at that period's harmonics, as far up as they reach."""
    size = 2 * (len(evidence) - 1)
    for period in range(2, len(sums)):
        summed, spacing = 0.0, size / period
        for harmonic in range(1, min(period // 2, _HARMONICS) + 1):
            summed += evidence[int(harmonic * spacing + 0.5)]
            sums[period] = summed if harmonic <= _ALWAYS_COUNTED else max(summed, sums[period])
        if period > _LONGEST_SIMPLE:  # among so many harmonics, some meet a line by chance
            lowest = max(evidence[int(spacing + 0.5)], evidence[int(2 * spacing + 0.5)])
            sums[period] = sums[period] if lowest > _CHANCE_LINE else -np.inf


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
    weights, energy = _whitening(rest), 0.0
    for n in range(_WHITENING_ORDER, len(x)):
        error = rest[n]
        for k in range(len(weights)):
            error -= weights[k] * rest[n - 1 - k]
        energy += error * error
    return energy


def _cycle_evidence(x: NDArray[Any], periods: NDArray[Any]) -> NDArray[Any]:
    """Return the log of the Bayes factor of a mean cycle at each period, under Zellner's prior."""
    time, floor = np.arange(len(x)) - (len(x) - 1) / 2, _noise_floor(x)
    x = x - x.mean() - time * (time @ x) / (time @ time)
    energies = np.array([_unexplained(x, period) for period in (1, *periods.tolist())])
    left = np.maximum(energies[1:], floor) / max(energies[0], floor)
    free, power = len(x) - _WHITENING_ORDER - 2, _CYCLE_POWERS[:, None]
    evidence = (free - periods + 1) * np.log1p(power) - free * np.log1p(power * left)
    return np.asarray(np.logaddexp.reduce(evidence / 2) - np.log(len(power)))


def _simplest(period: int, margins: NDArray[Any], customary: NDArray[Any], is_first: bool) -> int:
    """Return the period, or a part of it that explains most of it, as a day does a week."""
    counts = np.arange(2, period // 2 + 1)
    parts = np.rint(period / counts).astype(int)
    nested = is_first & (counts >= _FEWEST_PARTS) & (period > _LONGEST_SIMPLE)
    is_favoured = (nested & (parts >= _FEWEST_PARTS)) | (customary[parts] & ~customary[period])
    shares = np.where(is_favoured, _NESTED_SHARE, _PART_SHARE)
    may_be = nested | (period % counts == 0) | customary[parts]
    is_day = nested & (7 * parts == period) & customary[parts] & (margins[parts] > FURTHER_EVIDENCE)
    parts = parts[is_day | (may_be & (margins[parts] >= shares * margins[period]))]
    if not len(parts):
        return period
    best = max(parts.tolist(), key=lambda part: (customary[part], margins[part]))
    return _simplest(best, margins, customary, is_first)


def _refined(x: NDArray[Any], period: int) -> int:
    """Return a neighbour of a long period if it fits clearly better. Few cycles blur the lines."""
    reach = min(period**2 // len(x), _NEIGHBOURS) if period > _LONGEST_SIMPLE else 0
    nearby = range(period - reach, min(period + reach, int(len(x) / FEWEST_CYCLES)) + 1)
    if len(nearby) == 1:
        return period
    centred = x - x.mean()
    return min(nearby, key=lambda p: _unexplained(centred, p) * (_CLEARLY if p == period else 1))


def find_seasons(x: NDArray[Any], expected: Collection[int] = ()) -> list[int]:
    """Return the periods of a series without outliers, in rising order.

    `expected` are the periods that its calendar suggests, which then replace the customary ones.
    """
    periods = np.arange(int(len(x) / FEWEST_CYCLES) + 1)
    if len(periods) <= 3:
        return []
    customary = np.isin(periods, list(expected or CUSTOMARY))
    needed = np.where(customary, CUSTOMARY_EVIDENCE, EVIDENCE + np.log(periods + 1))
    lines, evidence = _line_evidence(_line_powers(x)), np.full(len(periods), -np.inf)
    _comb_sums(lines, evidence)
    if len(x) < _SHORT_SERIES:
        short = periods[2:_SHORT_PERIOD]
        evidence[short] = np.maximum(evidence[short], _cycle_evidence(x, short))
    found: list[int] = []
    while len(found) < MOST_SEASONS and (evidence > needed).any():
        margins = evidence - needed
        period = _simplest(int(margins.argmax()), margins, customary, is_first=not found)
        found.append(period := period if found else _refined(x, period))
        if len(found) == 1:
            needed += np.where(customary | (periods % period == 0), FURTHER_EVIDENCE, np.inf)
        # The next season must show between this one's lines.
        spacing = 2 * (len(lines) - 1) / period
        distance = abs((np.arange(len(lines)) + spacing / 2) % spacing - spacing / 2)
        lines[distance < _LINE_WIDTH * _OVERSAMPLING] = 0
        _comb_sums(lines, evidence)
    return sorted(p for p in found if not any(p * k in found for k in range(2, _FEWEST_PARTS)))
