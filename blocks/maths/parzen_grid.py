"""Parzen densities of scalar samples, in linear time and to 10⁻¹¹ of one window's peak.

A Gaussian window is smooth enough that sums over a grid of half its width are exact integrals. The
grid covers only the stretches near samples, so heavy tails cost no more than a few cells each.
In the crowded middle, the samples of a cell share one Hermite series, as in the fast Gauss
transform, and none needs an exponential or sorting.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, zeros

from .kernels import gaussian
from .robust import order_statistic
from .sharing import PARTS, shared_out

_REACH = 8  # of one window, in its widths
_TERMS = 12
_MIDDLE = 4096  # the most cells on each side of the median

Layout = tuple[NDArray[Any], NDArray[Any], float, float, float]
"""Each stretch's first sample and first cell, the step, and the two ends of the middle."""


class Grid:
    """Points that cover some samples, `size / fineness` apart."""

    def __init__(self, samples: NDArray[Any], size: float, fineness: int = 2):
        self.fineness, self.step = fineness, size / fineness
        self._series = _hermite_series(fineness)
        marks, low, high = _landmarks(samples, self.step)
        marks.sort()
        bases, firsts = _stretches(marks, low, high, self.step, _REACH * fineness)
        self._layout: Layout = bases, firsts, self.step, low, high

    def points(self) -> Any:
        bases, firsts = self._layout[:2]
        counts = np.diff(firsts)
        cells = np.arange(firsts[-1]) - np.repeat(firsts[:-1], counts)
        return np.repeat(bases, counts) + (cells + 1 - _REACH * self.fineness) * self.step

    def masses(self, samples: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[Any]:
        """The density at each point, times the step: with weights that sum to 1, so do these."""
        samples, equal = samples.reshape(-1), np.array([1 / len(samples)])

        def spread(part: slice) -> NDArray[Any]:
            shares = equal if weights is None else weights[part]
            return _spread(samples[part], shares, self._layout, self._series)

        return functools.reduce(np.add, self._in_parts(spread, len(samples)))

    def smoothed(
        self, masses: NDArray[Any], samples: NDArray[Any], slope: bool = False
    ) -> NDArray[Any]:
        """Σ masses · exp(−u²/2) at each sample, with u in widths; or its slope in u."""

        def gather(part: slice) -> NDArray[Any]:
            return _gather(samples.reshape(-1)[part], masses, self._layout, self._series, slope)

        return np.concatenate(self._in_parts(gather, len(samples)))

    def _in_parts(self, work: Callable[[slice], NDArray[Any]], count: int) -> list[NDArray[Any]]:
        """Each part goes over the whole grid, so it must have many more samples than that."""
        parts = min(count // (2**14 + 8 * int(self._layout[1][-1])), PARTS)
        if parts < 2:
            return [work(slice(count))]
        parts -= parts % 2
        slices = [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]
        return shared_out(work, slices, 10 * count / parts)


@functools.cache
def _hermite_series(fineness: int) -> NDArray[Any]:
    """Row k, times the k-th power of a sample's offset from its cell's centre, is a term of its
    window: exp(−(u − v)²/2) = exp(−u²/2) · Σ Heₖ(u)·vᵏ/k!."""
    u = (np.arange(2 * _REACH * fineness) + 0.5) / fineness - _REACH
    terms = np.polynomial.hermite_e.hermevander(u, _TERMS - 1) * np.exp(-u * u / 2)[:, None]
    terms /= [math.factorial(k) * float(fineness) ** k for k in range(_TERMS)]
    return np.ascontiguousarray(terms.T)


@kernel(inline=False)
def _landmarks(samples: NDArray[Any], step: float) -> tuple[NDArray[Any], float, float]:
    """The samples outside the middle, with the middle's two ends; and those ends."""
    marks, count = np.empty(len(samples) + 2), min(len(samples), LANES)
    for n in range(count):
        marks[n] = samples[n * len(samples) // count]
    low = high = centre = order_statistic(marks[:count], count // 2)
    count, reach = 2, step * min(len(samples) // 4 + LANES, _MIDDLE)
    for sample in samples:
        if abs(sample - centre) > reach:
            marks[count] = sample
            count += 1
        elif not low <= sample <= high:
            low, high = min(low, sample), max(high, sample)
    marks[0], marks[1] = low, high
    return marks[:count], low, high


@kernel(inline=False)
def _stretches(
    marks: NDArray[Any], low: float, high: float, step: float, reach: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first sample and the first cell of each; then the number of all cells."""
    bases, firsts, last = np.empty(len(marks)), np.empty(len(marks) + 1, np.int64), 0
    bases[0], firsts[0] = marks[0], 0
    for n in range(len(marks)):
        gap = marks[n] - marks[max(n - 1, 0)]
        if gap > 2 * (reach + 1) * step and not low < marks[n] <= high:
            last += 1
            bases[last] = marks[n]
        firsts[last + 1] = firsts[last] + int((marks[n] - bases[last]) / step) + 2 * reach + 2
    return bases[: last + 1], firsts[: last + 2]


@kernel(inline=False)
def _locate(sample: float, layout: Layout) -> tuple[int, float]:
    """The first cell that a sample reaches, and its offset from the centre of its own."""
    bases, firsts, step, _, _ = layout
    stretch, beyond = 0, len(bases)
    while beyond - stretch > 1:
        half = (stretch + beyond) // 2
        stretch, beyond = (half, beyond) if bases[half] <= sample else (stretch, half)
    place = (sample - bases[stretch]) / step
    return firsts[stretch] + int(place), place - int(place) - 0.5


@kernel(inline=False)
def _spread(
    samples: NDArray[Any], weights: NDArray[Any], layout: Layout, series: NDArray[Any]
) -> NDArray[Any]:
    _, firsts, step, low, high = layout
    width, fineness = series.shape[1], series.shape[1] / (2 * _REACH)
    first, shift = _locate(low, layout)
    masses = np.zeros(firsts[-1])
    moments = np.zeros((int((high - low) / step + (shift + 0.5)) + 1, _TERMS))
    for n in range(len(samples)):
        weight = weights[min(n, len(weights) - 1)] * (1 / (fineness * math.sqrt(math.tau)))
        if low <= samples[n] <= high:
            place = (samples[n] - low) / step + (shift + 0.5)
            own, offset = np.uintp(int(place)), place - int(place) - 0.5
            odd, square = weight * offset, offset * offset
            for k in range(0, _TERMS, 2):
                moments[own, k] += weight
                moments[own, k + 1] += odd
                weight, odd = weight * square, odd * square
            continue
        cell, offset = _locate(samples[n], layout)
        for part in range(0, width, LANES):
            window = gaussian(lane_numbers(masses) + (part + 0.5 - width / 2 - offset), fineness)
            store(masses, cell + part, load(masses, cell + part) + window * weight)
    for own_cell in range(len(moments)):
        for part in range(0, width if moments[own_cell, 0] else 0, LANES):
            sums = load(masses, first + own_cell + part)
            for k in range(_TERMS):
                sums += load(series[k], part) * moments[own_cell, k]
            store(masses, first + own_cell + part, sums)
    return masses


@kernel(inline=False)
def _gather(
    samples: NDArray[Any], masses: NDArray[Any], layout: Layout, series: NDArray[Any], slope: bool
) -> NDArray[Any]:
    _, _, step, low, high = layout
    width, fineness = series.shape[1], series.shape[1] / (2 * _REACH)
    first, shift = _locate(low, layout)
    values = np.empty(len(samples))
    polynomials = np.zeros((int((high - low) / step + (shift + 0.5)) + 1, _TERMS))
    for own_cell in range(len(polynomials)):
        for k in range(slope, _TERMS):
            sums = zeros(masses)
            for part in range(0, width, LANES):
                sums += load(series[k], part) * load(masses, first + own_cell + part)
            polynomials[own_cell, k - slope] = total(sums) * (k * fineness if slope else 1)
    for n in range(len(samples)):
        if low <= samples[n] <= high:
            place = (samples[n] - low) / step + (shift + 0.5)
            own, offset = np.uintp(int(place)), place - int(place) - 0.5
            even = odd = 0.0
            for k in range(_TERMS - 2, -1, -2):
                even = even * (offset * offset) + polynomials[own, k]
                odd = odd * (offset * offset) + polynomials[own, k + 1]
            values[n] = even + odd * offset
            continue
        (cell, offset), sums = _locate(samples[n], layout), zeros(masses)
        for part in range(0, width, LANES):
            distances = lane_numbers(masses) + (part + 0.5 - width / 2 - offset)
            terms = gaussian(distances, fineness) * load(masses, cell + part)
            sums += terms * distances / fineness if slope else terms
        values[n] = total(sums)
    return values


@kernel(inline=False)
def log_sums_far_out(
    points: NDArray[Any],
    places: NDArray[Any],
    ranked: NDArray[Any],
    weights: NDArray[Any],
    size: float,
) -> NDArray[Any]:
    """log Σ weights · k(point − sample), for points whose sums are too small for a grid.

    `places` tells where each point belongs among the `ranked` samples.
    """
    logs = np.empty(len(points))
    for n in range(len(points)):
        point, above = points[n], min(places[n], len(ranked) - 1)
        gap = min(abs(ranked[above] - point), abs(ranked[max(above - 1, 0)] - point))
        nearest, terms = (gap / size) ** 2, 0.0
        for index, direction in ((above, 1), (above - 1, -1)):
            while 0 <= index < len(ranked):
                excess = ((ranked[index] - point) / size) ** 2 - nearest
                if excess > 50:
                    break
                terms += weights[index] * math.exp(-excess / 2)
                index += direction
        logs[n] = math.log(terms) - nearest / 2 if nearest < math.inf else -math.inf
    return logs
