"""Sums of a Gaussian kernel between a signal and a shifted one, for many shifts."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, abs2, exp2, load, total, zeros

from .kernel_sums import Samples, mean_kernels
from .kernels import LOG2_E
from .pair_sums import PAIRS_AT_A_TIME, PARTS, Progress

_TILE = 1024  # samples that stay in the cache
_WIDTHS = (
    6.8  # the number of kernel sizes at which the kernel and its spectrum have fallen to 1e-10
)
_LAGS_PER_TERM = 24  # one term of the series costs about as much as this many lags


def correntropy_at_lags(
    x: NDArray[Any], y: NDArray[Any], size: float, lags: range, centred: bool, progress: Progress
) -> NDArray[Any]:
    """Return the mean of k(x[n] − y[n + lag]) at each lag. Samples are rows of float64 matrices.

    If `centred`, each sample's mean similarity to all others is removed first.
    """
    shifts = np.arange(lags.start, lags.stop)
    sums, counts = lag_sums(x, y, size, lags, progress), len(x) - abs(shifts)
    if not centred:
        return np.asarray(sums / counts)
    # Centring the features, and dividing by N, keeps the function positive semidefinite.
    for a, b, sign in [(x, y, 1), (y, x, -1)]:
        if sign == 1 or x is not y:
            running = np.append(0, np.cumsum(mean_kernels(a, Samples(b), size, progress)))
        first = np.maximum(-sign * shifts, 0)
        sums -= running[first + counts] - running[first] - counts * (running[-1] / len(x) / 2)
    return np.asarray(sums / len(x))


def lag_sums(
    x: NDArray[Any], y: NDArray[Any], size: float, lags: range, progress: Progress
) -> NDArray[Any]:
    """Return Σ k(x[n] − y[n + lag]) over the n that exist, at each lag.

    Samples are rows of float64 matrices. Scalar samples of small range go through a cosine series,
    if that takes less work than the direct sums.
    """
    if x.shape[1] == 1:
        low, high = min(x.min(), y.min()), max(x.max(), y.max())
        period = (high - low) / size + _WIDTHS
        terms, signals = _WIDTHS * period / math.tau, 1 if x is y else 2
        if terms * _LAGS_PER_TERM * signals < len(lags):
            other = None if x is y else (y[:, 0] - low) / size
            return np.asarray(_by_series((x[:, 0] - low) / size, other, period, lags))
    a, b = (read_only(np.ascontiguousarray(v.T)) for v in (x, y))
    sums, weights = np.zeros(len(lags)), np.ones(len(x))
    batch = _TILE * (PAIRS_AT_A_TIME // (_TILE * len(lags) * len(a)) + 1)
    for first in range(0, len(x), batch):
        stop = min(first + batch, len(x))
        work = functools.partial(_add_lags, a, b, size, weights, first, stop, lags.start, sums)
        in_parallel(work, len(lags), stop - first)
        progress(stop / len(x))
    return sums


def segment_lag_sums(
    x: NDArray[Any], size: float, taper: NDArray[Any], hop: int, progress: Progress
) -> NDArray[Any]:
    """Return the mean over segments of Σ taper[n]·taper[n + lag]·k(x[n] − x[n + lag])."""
    sums, count = np.zeros((PARTS, len(taper))), (len(x) - len(taper)) // hop + 1
    batch = 2 * PAIRS_AT_A_TIME // len(taper) ** 2 + 1
    for first in range(0, count, batch):
        starts = np.arange(first, min(first + batch, count)) * hop
        work = functools.partial(_add_segments, x.reshape(-1), size, taper, starts, sums)
        in_parallel(work, PARTS, len(starts) * len(taper) ** 2 / PARTS)
        progress(min((first + batch) / count, 1))
    return np.asarray(sums.sum(axis=0) / count)


@kernel(inline=False)
def _add_segments(
    x: NDArray[Any],
    size: float,
    taper: NDArray[Any],
    starts: NDArray[Any],
    sums: NDArray[Any],
    first: int,
    stop: int,
) -> None:
    """Add the segments at `starts` to the partial sums from `first` to `stop`."""
    segment, length = np.empty((1, len(taper))), len(taper)
    for part in range(first, stop):
        for start in starts[part::PARTS]:
            for n in range(length):
                segment[0, n] = x[start + n]
            _add_lags(segment, segment, size, taper, 0, length, 0, sums[part], 0, length)


@kernel(inline=False)
def _add_lags(
    x: NDArray[Any],
    y: NDArray[Any],
    size: float,
    weights: NDArray[Any],
    first: int,
    stop: int,
    first_lag: int,
    sums: NDArray[Any],
    low: int,
    high: int,
) -> None:
    """Add the pairs of samples `first` to `stop` to `sums[low:high]`. Channels are rows."""
    gain = math.sqrt(LOG2_E / 2) / size
    for tile in range(first, stop, _TILE):
        own = weights[: min(tile + _TILE, stop)]  # loads past the end of either give weight 0
        for index in range(low, high):
            lag, terms = first_lag + index, zeros(sums)
            for n in range(max(tile, -lag), min(len(own), len(weights) - lag), LANES):
                exponent = zeros(sums)
                for k in range(len(x)):
                    exponent -= abs2((load(x[k], n) - load(y[k], n + lag)) * gain)
                terms += exp2(exponent) * (load(own, n) * load(weights, n + lag))
            sums[index] += total(terms)


def _by_series(x: NDArray[Any], y: NDArray[Any] | None, period: float, lags: range) -> Any:
    """Return `lag_sums` by the series k(a − b) = Σ wⱼ·cos(ωⱼ·(a − b)).

    It holds for samples within one `period`, in kernel sizes. Each term is a correlation, which an
    FFT gives at all lags at once.
    """
    from scipy import fft

    length = fft.next_fast_len(len(x) + max(-lags.start, lags.stop))
    signals = np.array([x] if y is None else [x, y])
    turn, terms = np.exp(1j * math.tau / period * signals), math.ceil(_WIDTHS * period / math.tau)
    spectra = np.zeros((2, length), complex)

    def add_terms(first: int, stop: int) -> None:
        """Add the odd terms, the even ones or both, so that two threads can share them."""
        for parity in range(first, stop):
            features, twice = np.zeros((len(signals), length), complex), turn * turn
            features[:, : len(x)] = twice if parity else turn
            for term in range(1 + parity, terms + 1, 2):
                transforms = fft.fft(features)
                weight = 2 * math.exp(-0.5 * (math.tau * term / period) ** 2)
                _add_product(transforms[0], transforms[-1], weight, spectra[parity])
                features[:, : len(x)] *= twice

    in_parallel(add_terms, 2, 5 * terms * signals.size)
    constant = len(x) - abs(np.array(lags))  # the term of frequency 0 counts the pairs
    series = fft.ifft(spectra.sum(axis=0)).real[lags] + constant
    return np.maximum(series, 0) * math.sqrt(math.tau) / period


@kernel(inline=False)
def _add_product(a: NDArray[Any], b: NDArray[Any], weight: float, spectrum: NDArray[Any]) -> None:
    for n in range(len(spectrum)):
        spectrum[n] += weight * a[n].conjugate() * b[n]
