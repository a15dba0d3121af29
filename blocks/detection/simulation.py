"""The score that noise exceeds with a small probability, found by importance sampling.

Each simulated window starts as white Gaussian values. Their component along one direction in which
false alarms lie is stretched, so that rare windows become common, and the window's weight undoes
that. The values are then coloured and given the noise's distribution, and the windows are scored.
"""

import functools
import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, is_complex, load, store, zeros

from .background import OUTLIER
from .bursts import MARGIN, scores_beside_bursts, with_margins
from .noise_model import GRID, GRID_REACH, NoiseModel
from .peaks import candidate_dtype
from .scorer import Scorer

COLOURED_TAPS = 96
"""Longer windows are coloured in independent pieces of this length."""
_BELOW, _ABOVE = 2.0, 0.8  # pushes range so far around the threshold of Gaussian noise
_LARGEST_EXPONENT = 70.0  # fits single precision
_VALUES = 2**16  # in all windows together, unless that makes too few or too many of them
_LEAST_WINDOWS, _MOST_WINDOWS = 256, 2048
_WELL_KNOWN = 2**13  # samples; a model from fewer is soon replaced, and gets half the windows
_THOROUGH = 8  # times as many windows, where many impulses make their weights uneven
_MANY_IMPULSES = 0.08


def gaussian_threshold(chance: float, of_complex: bool) -> float:
    """The size that Gaussian noise of unit power exceeds with this chance."""
    return math.sqrt(-math.log(chance)) if of_complex else -NormalDist().inv_cdf(chance / 2)


def simulated_threshold(
    scorer: Scorer, model: NoiseModel, chance: float, centre: Any, scale: float
) -> tuple[float, float]:
    """The threshold for noise like the model's, with this centre and scale.

    Also returns by how much the simulated colour multiplies the rms of a correlation.
    """
    template = with_margins(scorer.template)
    colouring = _colouring(model.correlation[:COLOURED_TAPS]).astype(template.dtype)
    count = _window_count(len(template), model, scorer.statistic.is_linear)
    white, weights = _rare_draws(template, colouring, chance, count)
    windows = np.empty_like(white)
    _colour(white, colouring, windows)
    _add_excess(white, _excess(model, abs(colouring[-1, -1])), windows)
    largest = np.finfo(template.dtype).max / (4 * max(scale, 1))
    windows = windows.view(white.real.dtype).clip(-largest, largest).view(white.dtype)

    score, amplitude = np.empty(count, white.real.dtype), np.empty(count, white.dtype)
    windows, scales = windows * scale, np.full(count, scale, score.dtype)
    scorer.fill((windows[MARGIN:] + centre).ravel(), scales, count, score, amplitude, stride=count)
    if scorer.statistic.centred:
        found = np.zeros(count, candidate_dtype(white.dtype))
        found["place"] = np.arange(count) * len(template)
        found["score"], found["amplitude"] = score, amplitude
        usual = np.tile(model.usual, (count, 1))
        score = scores_beside_bursts(windows.T.ravel(), scorer, found, scales, usual)
    order = np.argsort(-score)
    rank = int(np.searchsorted(np.cumsum(weights[order]), chance))
    gain = math.sqrt(abs2(_through(colouring, _unit(template))).sum())
    return float(score[order[min(rank, count - 1)]]), gain


def _window_count(span: int, model: NoiseModel, is_linear: bool) -> int:
    count = min(_VALUES // span, _MOST_WINDOWS)
    if model.count < _WELL_KNOWN:
        count //= 2
    elif model.impulses > _MANY_IMPULSES and not is_linear:
        count *= _THOROUGH
    return max(count, _LEAST_WINDOWS) // LANES * LANES


def _colouring(correlation: NDArray[Any]) -> NDArray[Any]:
    """The triangular matrix that gives white noise this autocorrelation."""
    lags = np.arange(len(correlation))[:, None] - np.arange(len(correlation))
    rounding = 1e-5 * np.eye(len(lags))  # of an autocorrelation from single precision
    return np.linalg.cholesky(correlation[abs(lags)] + rounding)  # it reads the lower triangle


def _unit(vector: NDArray[Any]) -> NDArray[Any]:
    vector = vector / abs(vector).max()
    return np.asarray(vector / np.sqrt(abs2(vector).sum()))


def _through(colouring: NDArray[Any], template: NDArray[Any]) -> NDArray[Any]:
    """What the white values are correlated with, when the coloured ones are with the template."""
    pieces = np.append(template, np.zeros(-len(template) % len(colouring), template.dtype))
    product = np.einsum("pi,ij->pj", pieces.reshape(-1, len(colouring)), colouring.conj())
    return np.asarray(product.ravel()[: len(template)])


@functools.lru_cache(4)
def _gaussian_windows(span: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A window in each column; the same ones every time, so that results can be repeated."""
    parts = 2 if dtype.kind == "c" else 1
    values = np.random.default_rng(0).standard_normal((span, parts * count), np.float32)
    return (values / math.sqrt(parts)).astype(np.finfo(dtype).dtype).view(dtype)


def _rare_draws(
    template: NDArray[Any], colouring: NDArray[Any], chance: float, count: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gaussian windows of which many are rare, and the probability that each stands for.

    A quarter each are pushed along the template, where impulses conspire; along the values that
    give coloured noise its greatest correlation with it; and halfway between the two. In the last
    quarter one sample is stretched, to become a lone impulse.
    """
    span, of_complex = len(template), template.dtype.kind == "c"
    white = _gaussian_windows(span, count, template.dtype).copy()
    quarter, parts, level = count // 4, 1 + of_complex, gaussian_threshold(chance, of_complex)
    unit = _unit(template)
    coloured = _unit(_through(colouring, unit))
    directions = unit, coloured, _unit(unit + coloured)
    low, high = max(level - _BELOW, 0), level + _ABOVE
    sizes = np.linspace(low, high, 2 * quarter + 1, dtype=white.real.dtype)[1::2]
    for index, direction in enumerate(directions):
        own = white[:, index * quarter : (index + 1) * quarter]
        component = np.einsum("k,kn->n", direction.conj(), own)
        own += np.outer(direction, np.sign(component) * sizes - component)
    white[np.arange(quarter) * span // quarter, np.arange(3 * quarter, count)] *= high

    # How many times more likely each way of drawing makes each window than nature does.
    exponent = np.minimum(abs2(white) * (parts / 2 * (1 - high**-2)), _LARGEST_EXPONENT)
    ratio = np.exp(exponent).mean(axis=0).astype(float) / high**parts
    for direction in directions:
        size = abs(np.einsum("k,kn->n", direction.conj(), white)).astype(float)
        density = np.exp(-parts / 2 * np.minimum(size, high) ** 2) * (
            2 * size if of_complex else math.sqrt(2 / math.pi)
        )
        ratio += ((low <= size) & (size <= high)) / ((high - low) * density)
    return white, 1 / (quarter * ratio)


def _excess(model: NoiseModel, innovation: float) -> NDArray[Any]:
    """What to add to each Gaussian value to give it the noise's distribution.

    Impulses are added in full. The shape of the background's distribution counts only as far as
    the background is white, or its sampling error would pass for white noise.
    """
    share = np.where(abs(model.quantiles) > OUTLIER, 1.0, innovation)
    excess = share * (model.quantiles - model.gaussian)
    return np.asarray(excess / model.gaussian if model.is_complex else excess)


@kernel(inline=False)
def _colour(white: NDArray[Any], colouring: NDArray[Any], windows: NDArray[Any]) -> None:
    for k in range(len(white)):
        row = k % len(colouring)
        for n in range(0, white.shape[1], LANES):
            value = zeros(white[0])
            for column in range(row + 1):
                value += load(white[k - row + column], n) * colouring[row, column]
            store(windows[k], n, value)


@kernel(inline=False)
def _add_excess(white: NDArray[Any], excess: NDArray[Any], windows: NDArray[Any]) -> None:
    """Look up each white value in `excess`. For complex values it holds factors, by size."""
    for k in range(len(white)):
        for n in range(white.shape[1]):
            value = white[k, n]
            place = abs2(value) ** 0.5 if is_complex(white) else (value.real + GRID_REACH) / 2
            found = excess[min(max(int(place * (GRID / GRID_REACH)), 0), GRID - 1)]
            windows[k, n] += found * value if is_complex(white) else found
