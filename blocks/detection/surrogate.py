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
from corrflow.runtime.simd import abs2, is_complex

from ..maths.robust import centre_and_scale

POOL = 4096
_BURST = 2.5  # times the usual scale
_MOST_ORDER = 24
_GRID = 4096
_REACH = 8.0  # of the table that shapes Gaussian values, in standard deviations


class Component(NamedTuple):
    pool: NDArray[Any]
    """Windows of Gaussian noise with the component's spectrum, in columns."""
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
        pool = _gaussian_pool((1.0,), 1, noise.dtype)[0].repeat(span, axis=0)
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
def add_shaped(gaussian: NDArray[Any], table: NDArray[Any], noise: NDArray[Any]) -> None:
    real = table.dtype.type
    for n in range(len(gaussian)):
        z = gaussian[n]
        place = math.sqrt(abs2(z)) if is_complex(z) else (z.real + real(_REACH)) * real(0.5)
        value = table[np.uint32(min(max(place * real(_GRID / _REACH), real(0)), real(_GRID - 1)))]
        noise[n] += z * value if is_complex(z) else value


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
    sizes = np.sort(abs(noise))
    ranked = sizes if np.iscomplexobj(noise) else np.sort(noise)
    table = ranked[np.minimum((1 - beyond) * len(noise), len(noise) - 1).astype(int)]
    rarity = beyond if np.iscomplexobj(noise) else np.minimum(beyond, beyond[::-1])
    table = table * _tail_growth(sizes, np.maximum(1 / (len(noise) * rarity), 1))
    return table / values if np.iscomplexobj(noise) else table


def _tail_growth(sizes: NDArray[Any], rarer: NDArray[Any]) -> Any:
    """How much larger than the largest sample are values that are `rarer` times as rare.

    The tail is a generalized Pareto's, by the moment estimator of Dekkers, Einmahl and de Haan.
    """
    count = len(sizes) // 40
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
    lags = range(min(_MOST_ORDER, span, len(tame) // 8) + 1)
    # Not `vdot`: BLAS's threads would go on spinning, on the cores that the statistic needs.
    earlier = tame.conj()
    covariance = np.array([np.einsum("i,i", earlier[: len(tame) - n], tame[n:]) for n in lags])
    best = whitener = np.ones(1)
    error, cost, least = covariance[0].real * (1 + 1e-9), 0.0, 0.0
    for order in lags[1:] if error > 0 else ():  # Levinson's recursion, and Schwarz's criterion
        reflection = -(whitener @ covariance[order:0:-1]) / error
        whitener = np.append(whitener, 0)
        whitener = whitener + reflection * whitener[::-1].conj()
        error *= 1 - abs(reflection) ** 2
        cost += len(tame) * math.log1p(-(abs(reflection) ** 2)) + 1.5 * math.log(len(tame))
        if cost < least:
            best, least = whitener, cost
    return best


@functools.lru_cache(4)
def _gaussian_pool(whitener: tuple[Any, ...], span: int, dtype: np.dtype[Any]) -> tuple[Any, float]:
    """Gaussian noise of unit power. Only its phases are random, so its spectrum is exact."""
    size, of_complex = max(2**14, 2 ** (4 * span).bit_length()), dtype.kind == "c"
    forward, back = (np.fft.fft, np.fft.ifft) if of_complex else (np.fft.rfft, np.fft.irfft)
    response = forward(whitener, size)
    noise = back(_random_phases(size, of_complex) / response)
    windows = sliding_window_view(np.resize(noise / np.std(noise), size + span).astype(dtype), span)
    scattered = np.arange(POOL) * (round(size * 0.618) | 1) % size
    power = abs(response) ** -2
    return np.ascontiguousarray(windows[scattered].T), float(np.mean(power**2) / power.mean() ** 2)
