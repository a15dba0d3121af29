"""A model of the noise that thresholds can be worked out from: its distribution and its spectrum.

The noise is taken to be a coloured background with independent impulses on it. Outliers that
crowd together more than chance allows are no such impulses but events: pulses, bursts or
artefacts. They are left out, so that pulses cannot raise the threshold over themselves.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2

from .background import OUTLIER
from .bursts import MARGIN, usual_loudness

GRID = 4096
"""The size of the table of quantiles."""
GRID_REACH = 8.0
"""The largest Gaussian value that it covers."""
_LEAST_SAMPLES = 64  # with fewer, the noise is taken to be white and Gaussian
_EVENT_LENGTHS = 4, 16, 64
_EVENT_CHANCE = 3e-4  # that independent impulses crowd so much, in a stretch of such a length
_TAIL_SAMPLES = 100  # the most that the tail's shape is estimated from
_KEPT_POWER = 0.98  # about that of Gaussian noise, in units of its local scale, without outliers
_LARGEST = 1e12


class NoiseModel:
    """Made from samples in units of the noise's local scale, for templates of `span` samples."""

    def __init__(self, standard: NDArray[Any], span: int):
        self.is_complex = standard.dtype.kind == "c"
        is_outlier = abs2(standard) > OUTLIER**2
        is_noise = ~_events(is_outlier)
        self.count = max(int(np.count_nonzero(is_noise)), _LEAST_SAMPLES)
        self.gaussian, beyond = _gaussian_grid(self.is_complex)
        """Gaussian values; for complex noise, sizes."""
        self.shares = -np.gradient(beyond)
        """The probability of each."""
        self.quantiles = self.gaussian
        """The noise's value of the same rank as each."""
        self.span = span
        self.correlation = np.eye(1, span + 2 * MARGIN)[0]
        """The background's autocorrelation, from 1 at lag 0."""
        noise = standard[is_noise]
        if self.count > _LEAST_SAMPLES:
            is_background = is_noise & ~is_outlier
            background = standard * is_background
            if power := abs2(background).sum():
                self.correlation = _autocorrelation(background, len(self.correlation))
                # Lulls too short for the local scale to follow must not make the rest seem quieter.
                noise *= max(math.sqrt(_KEPT_POWER * np.count_nonzero(is_background) / power), 1)
            self.quantiles = _quantiles(noise, beyond)
        else:
            noise = np.random.default_rng(0).standard_normal(1024).astype(noise.dtype)
        self.impulses = self.mean_of(abs(self.quantiles) > OUTLIER)
        """Their share of the samples."""
        predictor = float(np.clip(self.correlation[1].real, -0.999, 0.999))
        self.usual = usual_loudness(noise, predictor, self.impulses)

    def mean_of(self, values: NDArray[Any]) -> float:
        """The expectation of a function, given its value at each of the `quantiles`."""
        return float((self.shares * values).sum())

    def spectrum(self, size: int) -> NDArray[Any]:
        """The background's power at each of `size` frequencies, where white noise has 1."""
        return 2 * np.fft.fft(self.correlation[: self.span], size).real - 1


def _events(is_outlier: NDArray[Any]) -> NDArray[Any]:
    """Mark the stretches that hold more outliers than the rest of the signal can explain."""
    in_event, outliers = np.zeros(len(is_outlier), bool), np.flatnonzero(is_outlier)
    for _ in range(2 if len(outliers) else 0):  # the first pass's share includes the events
        share = (np.count_nonzero(~in_event[outliers]) + 1) / (np.count_nonzero(~in_event) + 2)
        for length in _EVENT_LENGTHS:
            _mark_crowds(outliers, length, _crowd(length, share), in_event)
    return in_event


def _crowd(length: int, share: float) -> int:
    """The fewest outliers in `length` samples that are too many to be chance."""
    chance = 0.0
    for count in range(length, 2, -1):
        chance += math.comb(length, count) * share**count * (1 - share) ** (length - count)
        if chance > _EVENT_CHANCE:
            return count + 1
    return 3


@kernel
def _mark_crowds(outliers: NDArray[Any], length: int, crowd: int, marked: NDArray[Any]) -> None:
    """Mark each `crowd` outliers that lie within `length` samples, and the event's flanks."""
    done = 0
    for index in range(len(outliers) - crowd + 1):
        first, last = outliers[index], outliers[index + crowd - 1]
        if last - first < length:
            flank = length // 4
            for n in range(max(first - flank, done), min(last + flank + 1, len(marked))):
                marked[n], done = True, n


@functools.cache
def _gaussian_grid(of_complex: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gaussian values (of complex ones, the sizes) and the chance of exceeding each."""
    middles = (np.arange(GRID) + 0.5) / GRID
    if of_complex:
        return middles * GRID_REACH, np.exp(-((middles * GRID_REACH) ** 2))
    values = (2 * middles - 1) * GRID_REACH
    return values, np.array([math.erfc(value / math.sqrt(2)) / 2 for value in values])


def _quantiles(noise: NDArray[Any], beyond: NDArray[Any]) -> NDArray[Any]:
    """The values that the noise exceeds with each chance, also beyond its largest sample."""
    of_complex = noise.dtype.kind == "c"
    ranked = np.sort(abs(noise) if of_complex else noise)
    table = ranked[np.minimum((1 - beyond) * len(noise), len(noise) - 1).astype(int)].astype(float)
    count = min(len(noise) // 40, _TAIL_SAMPLES) + 1
    ends = ranked[-count:] if of_complex else abs(np.append(ranked[:count], ranked[-count:]))
    rarity = beyond if of_complex else np.minimum(beyond, beyond[::-1])
    rarer = np.maximum(1 / (len(noise) * rarity), 1)
    table *= _tail_growth(np.sort(ends)[-count:].astype(float), rarer)
    return np.asarray(table.clip(-_LARGEST, _LARGEST))


def _tail_growth(sizes: NDArray[Any], rarer: NDArray[Any]) -> Any:
    """How much larger than the largest sample are values that are `rarer` times as rare.

    `sizes` are the largest samples, in order. The tail is a generalized Pareto's, by the moment
    estimator of Dekkers, Einmahl and de Haan.
    """
    count = len(sizes) - 1
    if count < 8 or not 0 < sizes[0] < sizes[-2]:
        return 1.0
    excess = np.log(sizes[1:] / sizes[0])
    bend = 1 - 0.5 / max(1 - excess.mean() ** 2 / np.mean(excess**2), 1e-3)
    index = min(max(excess.mean() + bend, 1e-3), 2)

    def quantile(rarity: Any) -> Any:
        return 1 + excess.mean() * (1 - bend) * (rarity**index - 1) / index

    return quantile(count * rarer) / quantile(count)


def _autocorrelation(x: NDArray[Any], lags: int) -> NDArray[Any]:
    size = -(-(len(x) + lags) // 2048) * 2048  # a length that the FFT is quick at
    forward, back = (
        (np.fft.fft, np.fft.ifft) if x.dtype.kind == "c" else (np.fft.rfft, np.fft.irfft)
    )
    sums = back(abs2(forward(x, size, norm="ortho")))[:lags]
    return np.asarray(sums / sums[0].real, np.result_type(x, float))
