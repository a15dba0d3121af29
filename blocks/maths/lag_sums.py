"""Sums of a Gaussian kernel between a signal and a shifted one, for many shifts."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel
from corrflow.runtime.simd import LANES, abs2, exp2, load, total, zeros

from .kernel_sums import Progress
from .kernels import LOG2_E

_WIDTHS = 6.8  # at which the kernel and its spectrum have fallen to 1e-10
_LAGS_PER_TERM = 24  # one term of the series costs about as much as this many lags


def lag_sums(
    x: NDArray[Any], y: NDArray[Any], size: float, lags: range, progress: Progress
) -> NDArray[Any]:
    """Σ k(x[n] − y[n + lag]) over the n that exist. Samples are rows of float64 matrices."""
    if x.shape[1] == 1:
        low, high = min(x.min(), y.min()), max(x.max(), y.max())
        period = (high - low) / size + _WIDTHS
        if _WIDTHS * period / math.tau * _LAGS_PER_TERM * (1 if x is y else 2) < len(lags):
            other = None if x is y else (y[:, 0] - low) / size
            return np.asarray(_by_series((x[:, 0] - low) / size, other, period, lags))
    a, b = (np.ascontiguousarray(v.T) for v in (x, y))
    sums, weights, tile = np.zeros(len(lags)), np.ones(len(x)), 2**11
    for first in range(0, len(x), tile):
        stop = min(first + tile, len(x))
        work = functools.partial(_add_lags, a, b, size, weights, first, stop, lags.start, sums)
        in_parallel(work, len(lags), stop - first)
        progress(min((first + tile) / len(x), 1))
    return sums


def segment_lag_sums(
    x: NDArray[Any], size: float, taper: NDArray[Any], hop: int, progress: Progress
) -> NDArray[Any]:
    """The mean over segments of Σ taper[n]·taper[n + lag]·k(x[n] − x[n + lag]), at each lag."""
    sums, starts = np.zeros(len(taper)), range(0, len(x) - len(taper) + 1, hop)
    for done, first in enumerate(starts, 1):
        segment = np.ascontiguousarray(x[first : first + len(taper)].T)
        _add_lags(segment, segment, size, taper, 0, len(taper), 0, sums, 0, len(sums))
        progress(done / len(starts))
    return sums / len(starts)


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
    decay = -LOG2_E / 2 / size**2
    for index in range(low, high):
        lag, terms = first_lag + index, zeros(sums)
        own = weights[:stop]  # loads past the end of either give weight 0
        for n in range(max(first, -lag), min(stop, len(weights) - lag), LANES):
            squared = zeros(sums)
            for k in range(len(x)):
                squared += abs2(load(x[k], n) - load(y[k], n + lag))
            terms += exp2(squared * decay) * (load(own, n) * load(weights, n + lag))
        sums[index] += total(terms)


def _by_series(x: NDArray[Any], y: NDArray[Any] | None, period: float, lags: range) -> Any:
    """k(a − b) = Σ wⱼ·cos(ωⱼ·(a − b)) for bounded samples, and each term is a correlation."""
    from scipy import fft

    length = fft.next_fast_len(len(x) + max(-lags.start, lags.stop))
    signals = np.array([x] if y is None else [x, y])
    turn, terms = np.exp(1j * math.tau / period * signals), math.ceil(_WIDTHS * period / math.tau)
    spectra = np.zeros((2, length), complex)

    def add_terms(first: int, stop: int) -> None:
        """Odd and even terms are two tiles."""
        for parity in range(first, stop):
            features, twice = np.zeros((len(signals), length), complex), turn * turn
            features[:, : len(x)] = twice if parity else turn
            for term in range(1 + parity, terms + 1, 2):
                transforms, weight = (
                    fft.fft(features),
                    2 * math.exp(-0.5 * (math.tau * term / period) ** 2),
                )
                _add_product(transforms[0], transforms[-1], weight, spectra[parity])
                features[:, : len(x)] *= twice

    in_parallel(add_terms, 2, 5 * terms * signals.size)
    constant = len(x) - abs(np.array(lags))
    return (
        np.maximum(fft.ifft(spectra.sum(axis=0)).real[lags] + constant, 0)
        * math.sqrt(math.tau)
        / period
    )


@kernel(inline=False)
def _add_product(a: NDArray[Any], b: NDArray[Any], weight: float, spectrum: NDArray[Any]) -> None:
    for n in range(len(spectrum)):
        spectrum[n] += weight * a[n].conjugate() * b[n]
