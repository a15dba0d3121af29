"""A model of a recording's noise that can be simulated: Gaussian noise, coloured, then reshaped.

That is a Gaussian copula. It has the noise's own distribution and nearly its spectrum.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, is_complex, maximum, minimum, sqrt, times

from ..maths.robust import centre_and_scale

_BURST = 2.5  # times the usual scale
_MOST_ORDER = 24
_GRID = 4096
_REACH = 8.0  # of the table that shapes Gaussian values, in standard deviations


class Component(NamedTuple):
    pool: NDArray[Any]
    """`LANES` interleaved stretches of Gaussian noise with the component's spectrum."""
    memory: float
    """How many samples tell as much about the noise's scale as one of white noise does."""
    table: NDArray[Any]
    multiplies: bool = False
    """It is a loudness, the same all through a window, that scales the components before it."""


def components_of(
    noise: NDArray[Any], counts: NDArray[Any], scale: float, span: int
) -> list[Component]:
    """Independent components that add up to noise like the centred samples that `counts` marks."""
    standard = np.where(counts, noise, 0).astype(np.result_type(noise, float)) / scale
    loudness = _loudness(standard, counts, span)
    standard /= loudness
    parts = [(standard, _whitener(standard, span))]
    # One copula would make impulses last as long as the coloured background's swells do.
    if len(parts[0][1]) > 1 and (impulses := _lone_impulses(standard)).any():
        background = standard - impulses
        parts = [(background, _whitener(background, span)), (impulses, np.ones(1))]
    largest = np.finfo(noise.dtype).max / 64
    components = [
        Component(
            *_gaussian_pool(tuple(whitener), span, noise.dtype),
            (scale * _shaping_table(part[counts])).clip(-largest, largest).astype(noise.real.dtype),
        )
        for part, whitener in parts
    ]
    if np.ndim(loudness):
        pool = _gaussian_pool((1.0,), span, noise.dtype)[0]
        table = _shaping_table(loudness.astype(standard.dtype)).clip(0, 1e9)
        components.append(Component(pool, 1, table.astype(noise.real.dtype), multiplies=True))
    return components


def _loudness(standard: NDArray[Any], counts: NDArray[Any], span: int) -> Any:
    """The local scale of noise that comes in bursts; just 1 if it is steady.

    It is measured over several templates' length, so that a pulse is not taken for a burst.
    """
    size = max(3 * span, 64)
    sizes = np.where(counts, abs(standard), 0.7)[: len(standard) // size * size].reshape(-1, size)
    local = np.partition(sizes, size // 2)[:, size // 2] / 0.7
    # A slow swell of coloured noise is no burst: its steps are as small as ever.
    steps = np.partition(abs(np.diff(sizes)), size // 2)[:, size // 2]
    if len(local) < 2 or not (np.minimum(local, steps / (np.median(steps) or 1)) > _BURST).any():
        return 1.0
    return np.interp(
        np.arange(len(standard)), (np.arange(len(local)) + 0.5) * size, local.clip(0.1)
    )


def _lone_impulses(standard: NDArray[Any]) -> NDArray[Any]:
    """What sticks out of the noise as a whole, and out of its four neighbours; 0 elsewhere."""
    impulses, suspects = np.zeros_like(standard), np.flatnonzero(abs(standard) > 3)
    around = sliding_window_view(np.pad(standard, 2, "symmetric"), 5)[suspects]
    local = np.median(around.real, axis=1) + (
        1j * np.median(around.imag, axis=1) if np.iscomplexobj(around) else 0
    )
    excess = standard[suspects] - local
    impulses[suspects] = np.where(
        abs(excess) > 4 * centre_and_scale(np.diff(standard))[1], excess, 0
    )
    return impulses


@kernel(inline=False)
def shape(gaussian: NDArray[Any], table: NDArray[Any], noise: NDArray[Any]) -> None:
    """Give each Gaussian value the noise's value of the same rank."""
    places = np.empty(gaussian.shape[1], np.uint32)
    for k in range(len(gaussian)):
        values, row = gaussian[k], noise[k]
        for n in range(len(row)):  # apart from the look-up, so that it vectorises
            z = values[n]
            size = (
                sqrt(abs2(z))
                if is_complex(z)
                else times(z.real, 0.5) + table.dtype.type(_REACH / 2)
            )
            places[n] = np.int32(minimum(maximum(times(size, _GRID / _REACH), 0.0), _GRID - 1.0))
        for n in range(len(row)):
            row[n] = values[n] * table[places[n]] if is_complex(row) else table[places[n]]


@functools.cache
def _grid_probabilities(of_complex: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gaussian values (of complex ones, the sizes) and the chance of exceeding each."""
    middles = (np.arange(_GRID) + 0.5) / _GRID
    if of_complex:
        return middles * _REACH, np.exp(-((middles * _REACH) ** 2))
    values = (2 * middles - 1) * _REACH
    return values, np.array([math.erfc(value / math.sqrt(2)) / 2 for value in values])


def _shaping_table(noise: NDArray[Any]) -> Any:
    """For each Gaussian value the noise's value of equal rank; if complex, the factor on it."""
    values, beyond = _grid_probabilities(np.iscomplexobj(noise))
    ranked, count = np.sort(abs(noise) if np.iscomplexobj(noise) else noise), len(noise) // 40 + 1
    ends = ranked if np.iscomplexobj(noise) else abs(np.append(ranked[:count], ranked[-count:]))
    table = ranked[np.minimum((1 - beyond) * len(noise), len(noise) - 1).astype(int)]
    rarity = beyond if np.iscomplexobj(noise) else np.minimum(beyond, beyond[::-1])
    table = table * _tail_growth(
        np.sort(ends[-2 * count :])[-count:], np.maximum(1 / (len(noise) * rarity), 1)
    )
    return table / values if np.iscomplexobj(noise) else table


def _tail_growth(sizes: NDArray[Any], rarer: NDArray[Any]) -> Any:
    """How much larger than the largest sample are values that are `rarer` times as rare.

    `sizes` are the largest samples, in order. The tail is a generalized Pareto's, by the moment
    estimator of Dekkers, Einmahl and de Haan.
    """
    count = len(sizes) - 1
    if count < 8 or not 0 < sizes[-count - 1] < sizes[-2]:
        return 1.0
    excess = np.log(sizes[-count:] / sizes[-count - 1])
    bend = 1 - 0.5 / max(1 - excess.mean() ** 2 / np.mean(excess**2), 1e-3)
    index = min(max(excess.mean() + bend, 1e-3), 2)

    def quantile(rarity: Any) -> Any:
        return 1 + excess.mean() * (1 - bend) * (rarity**index - 1) / index

    return quantile(count * rarer) / quantile(count)


@functools.lru_cache(8)
def _random_phases(size: int, of_complex: bool) -> Any:
    return np.exp(
        1j * math.tau * np.random.default_rng(0).random(size if of_complex else size // 2 + 1)
    )


def _whitener(noise: NDArray[Any], span: int) -> NDArray[Any]:
    """The prediction-error filter of the best autoregressive model; [1] for white noise."""
    tame = noise / np.maximum(abs(noise) / 3, 1)
    tame -= tame.mean()
    most = min(_MOST_ORDER, span, len(tame) // 8)
    # Not `vdot`: BLAS's threads would go on spinning, on the cores that the statistic needs.
    later = sliding_window_view(np.concatenate([tame, np.zeros(most)]), len(tame))
    covariance = np.einsum("ij,j->i", later, tame.conj())
    if not covariance[0].real > 0:
        return np.ones(1)
    covariance[0] *= 1 + 1e-9
    lags = np.subtract.outer(np.arange(most + 1), np.arange(most + 1))
    lower = np.linalg.cholesky(covariance[abs(lags)])  # which reads only the lower triangle
    # The diagonal holds each order's rms error, and Schwarz's criterion chooses among them.
    cost = 2 * len(tame) * np.log(lower.diagonal().real) + 1.5 * math.log(len(tame)) * lags[:, 0]
    size = int(cost.argmin()) + 1
    whitener = np.linalg.inv(lower[:size, :size])[-1, ::-1]
    return np.asarray(whitener / whitener[0]) if size > 1 else np.ones(1)


@functools.lru_cache(4)
def _gaussian_pool(whitener: tuple[Any, ...], span: int, dtype: np.dtype[Any]) -> tuple[Any, float]:
    """Gaussian noise of unit power. Only its phases are random, so its spectrum is exact."""
    size, of_complex = max(2**14, 2 ** (8 * span).bit_length()), dtype.kind == "c"
    forward, back = (np.fft.fft, np.fft.ifft) if of_complex else (np.fft.rfft, np.fft.irfft)
    response = forward(whitener, size)
    noise = back(_random_phases(size, of_complex) / response)
    stretch, power = size // LANES, abs2(response) ** -1
    noise = np.resize((noise / np.std(noise)).astype(dtype), size + span)
    pool = sliding_window_view(noise, stretch + span)[::stretch].T.ravel()
    return pool, float(np.mean(power**2) / power.mean() ** 2)
