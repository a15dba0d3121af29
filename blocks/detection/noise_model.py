"""A model of the noise that thresholds can be worked out from: its distribution and its spectrum.

The noise is taken to be a coloured background with independent impulses on it. Outliers that
crowd together more than chance allows are no such impulses but events: pulses, bursts or
artefacts. They are left out, and so are the few outliers of a short pulse that a template explains,
so that pulses cannot raise the threshold over themselves.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, load, total, where, zeros

from .background import OUTLIER
from .bursts import MARGIN, usual_loudness

GRID = 4096
"""The size of the table of quantiles."""
GRID_REACH = 8.0
"""The largest Gaussian value that it covers."""
_LEAST_SAMPLES = 64  # with fewer, the noise is taken to be Gaussian
_LEAST_FOR_COLOUR = 256
_EXPLAINED = 0.95  # of the size of a window's outliers, give or take a standard deviation
_LEAST_POWER = 0.5  # a weaker background is mostly the zeros of coarse quantization, which is white
_EVENT_LENGTHS = 4, 16, 64
_EVENT_CHANCE = 3e-4  # that independent impulses crowd so much, in a stretch of such a length
_LEAST_CROWD = 3
_TAIL = 3.0  # beyond this, the noise is taken to be no lighter than Gaussian
_LEAST_TAIL, _TAIL_SAMPLES = 8, 100  # the outliers that the tail's shape is estimated from
_KEPT_POWER = 0.98  # about that of Gaussian noise, in units of its local scale, without outliers
_LARGEST = 1e12


class NoiseModel:
    """Made from samples in units of the noise's local scale, for templates of `span` samples.

    `short_pulses` has a template of energy 1 in each row, whose pulses are to be left out.
    """

    def __init__(self, standard: NDArray[Any], span: int, short_pulses: NDArray[Any]):
        self.span, self.is_complex = span, standard.dtype.kind == "c"
        is_outlier = abs2(standard) > OUTLIER**2
        is_noise = ~_events(standard, is_outlier, short_pulses)
        noise = standard[is_noise]
        self.count = len(noise)
        self.gaussian, self.shares, beyond = _gaussian_grid(self.is_complex)
        """Gaussian values; for complex noise, sizes. `shares` has the probability of each."""
        self.correlation = np.eye(1, span + 2 * MARGIN)[0]
        """The background's autocorrelation, from 1 at lag 0."""
        self.quantiles = self.gaussian
        """The noise's value of the same rank as each Gaussian value."""

        if self.count >= _LEAST_SAMPLES:
            is_background = is_noise & ~is_outlier
            background, count = standard * is_background, max(int(is_background.sum()), 1)
            energy = max(float(abs2(background).sum()), _LEAST_POWER * count)
            if self.knows_colour:
                lagged = _lagged_products(background, len(self.correlation))
                self.correlation = np.append(1, lagged[1:] / energy)
            # Lulls too short for the local scale to follow must not make the rest seem quieter.
            noise *= max(math.sqrt(_KEPT_POWER * count / energy), 1)
            self.quantiles = _quantiles(noise, self.gaussian, beyond)
        else:
            noise = np.random.default_rng(0).standard_normal(1024).astype(noise.dtype)
        self.impulses = self.mean_of(abs(self.quantiles) > OUTLIER)
        """Their share of the samples."""
        predictor = float(np.clip(self.correlation[1].real, -0.999, 0.999))
        self.usual = usual_loudness(noise, predictor, self.impulses)

    @property
    def knows_colour(self) -> bool:
        """Whether there were samples enough to measure it; if not, the noise is taken as white."""
        return self.count >= _LEAST_FOR_COLOUR

    def mean_of(self, values: NDArray[Any]) -> float:
        """The expectation of a function, given its value at each of the `quantiles`."""
        return float((self.shares * values).sum())

    def spectrum(self, size: int) -> NDArray[Any]:
        """The background's power at each of `size` frequencies, where white noise has 1."""
        return 2 * np.fft.fft(self.correlation[: self.span], size).real - 1


def _events(standard: NDArray[Any], is_outlier: NDArray[Any], pulses: NDArray[Any]) -> NDArray[Any]:
    """Mark these pulses, and the stretches with more outliers than the rest can explain."""
    in_event, outliers = np.zeros(len(is_outlier), bool), np.flatnonzero(is_outlier)
    # An end may have cut a pulse down to a sample or two, which would pass for impulses.
    in_event[:_LEAST_CROWD] = in_event[-_LEAST_CROWD:] = True
    for pulse in pulses if len(outliers) else ():
        _mark_pulses(standard, outliers - abs(pulse).argmax(), pulse, in_event)
    for _ in range(2 if len(outliers) else 0):  # the first pass's share includes the events
        share = (np.count_nonzero(~in_event[outliers]) + 1) / (np.count_nonzero(~in_event) + 2)
        for length in _EVENT_LENGTHS:
            _mark_crowds(outliers, length, _crowd(length, share), in_event)
    return in_event


@kernel
def _mark_pulses(x: NDArray[Any], starts: NDArray[Any], pulse: NDArray[Any], marked: Any) -> None:
    """Mark the windows that are explained as well by a pulse as by impulses at their outliers."""
    for start in starts:
        if 0 <= start <= len(x) - len(pulse):
            window = x[start : start + len(pulse)]
            product, impulses = zeros(x), zeros(load(x, 0).real)
            for k in range(0, len(pulse), LANES):
                power = abs2(load(window, k))
                product += load(window, k) * conj(load(pulse, k))
                impulses += where(power > OUTLIER**2, power, 0.0)
            if abs(total(product)) + 1 >= _EXPLAINED * math.sqrt(total(impulses)):
                for k in range(len(pulse)):
                    marked[start + k] |= pulse[k] != 0


def _crowd(length: int, share: float) -> int:
    """The fewest outliers in `length` samples that are too many to be chance."""
    at_least = 1.0
    for count in range(length + 1):
        if at_least <= _EVENT_CHANCE and count >= _LEAST_CROWD:
            return count
        at_least -= math.comb(length, count) * share**count * (1 - share) ** (length - count)
    return length + 1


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
def _gaussian_grid(of_complex: bool) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Gaussian values (of complex ones, the sizes), and the chances of each and of exceeding it."""
    middles = (np.arange(GRID) + 0.5) / GRID
    if of_complex:
        values = middles * GRID_REACH
        beyond = np.exp(-(values**2))
    else:
        values = (2 * middles - 1) * GRID_REACH
        beyond = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in values])
    return values, -np.gradient(beyond), beyond


def _quantiles(noise: NDArray[Any], gaussian: NDArray[Any], beyond: NDArray[Any]) -> NDArray[Any]:
    """The values that the noise exceeds with each chance, also beyond its largest sample."""
    of_complex = noise.dtype.kind == "c"
    ranked = np.sort(abs(noise) if of_complex else noise)
    table = ranked[np.minimum((1 - beyond) * len(noise), len(noise) - 1).astype(int)].astype(float)
    ends = abs(ranked)
    largest = np.sort(ends[ends > OUTLIER])[-_TAIL_SAMPLES:].astype(float)
    rarity = beyond if of_complex else np.minimum(beyond, beyond[::-1])
    rarer = np.maximum(1 / (len(noise) * rarity), 1)
    table *= _tail_growth(largest, rarer)
    # Leaving out pulses also takes the largest samples of the noise itself, where they look alike.
    table = np.where((abs(gaussian) > _TAIL) & (abs(table) < abs(gaussian)), gaussian, table)
    return np.asarray(table.clip(-_LARGEST, _LARGEST))


def _tail_growth(sizes: NDArray[Any], rarer: NDArray[Any]) -> Any:
    """How much larger than the largest sample are values that are `rarer` times as rare.

    `sizes` are the largest outliers, in order. The tail is a generalized Pareto's, by the moment
    estimator of Dekkers, Einmahl and de Haan.
    """
    count = len(sizes) - 1
    if count < _LEAST_TAIL or sizes[0] == sizes[-2]:
        return 1.0
    excess = np.log(sizes[1:] / sizes[0])
    mean = excess.mean()
    bend = 1 - 0.5 / max(1 - mean**2 / np.mean(excess**2), 1e-3)
    index = min(max(mean + bend, 1e-3), 2)

    def quantile(rarity: Any) -> Any:
        return 1 + mean * (1 - bend) * (rarity**index - 1) / index

    return quantile(count * rarer) / quantile(count)


def _lagged_products(x: NDArray[Any], lags: int) -> NDArray[Any]:
    """Σ x[n + lag]·x*[n] for each lag."""
    size = -(-(len(x) + lags) // 2048) * 2048  # a length that the FFT is quick at
    forward, back = (
        (np.fft.fft, np.fft.ifft) if x.dtype.kind == "c" else (np.fft.rfft, np.fft.irfft)
    )
    # Only with a norm does NumPy keep to single precision.
    return np.asarray(
        size * back(abs2(forward(x, size, norm="ortho")))[:lags], np.result_type(x, float)
    )
