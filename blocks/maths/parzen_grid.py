"""Parzen densities of scalar samples, in linear time and to 10⁻¹¹ of one window's peak.

A Gaussian window is smooth enough that sums over a grid of half its width are exact integrals. The
grid covers only the stretches near samples, so heavy tails cost no more than a few cells each.
In the crowded middle, the samples of a cell share one Hermite series, as in the fast Gauss
transform, and none needs an exponential or sorting.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import (
    LANES,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    store,
    total,
    where,
    zeros,
)

from .kernels import gaussian
from .masks import has_bit
from .pair_sums import PARTS
from .robust import order_statistic

_REACH = 8  # how far a window reaches, in its widths; there it has fallen to 10⁻¹⁴
FAR_REACH = 7.1
"""A sample this many widths further from a point than its nearest adds 10⁻¹¹ as much."""
_TERMS = 12  # of the Hermite series; the next is below 10⁻¹¹ anywhere in a cell
_RUN = 512  # samples that are located at a time, and stay in the cache
_MIDDLE = 4096  # the most cells of the crowded middle on each side of the median

Layout = tuple[NDArray[Any], NDArray[Any], float, float, float]
"""Each stretch's first sample and first cell, the step, and the two ends of the middle."""


class Grid:
    """Points that cover the scalar samples of one set or two, `size / fineness` apart."""

    def __init__(self, size: float, *sets: NDArray[Any], fineness: int = 2):
        self.fineness, self.step = fineness, size / fineness
        self._series = _hermite_series(fineness)
        second = sets[0][:0] if sets[0] is sets[-1] else sets[-1]
        marks, low, high = _landmarks(_flat(sets[0]), _flat(second), self.step)
        marks.sort()
        bases, firsts = _stretches(marks, low, high, self.step, _REACH * fineness)
        self._layout: Layout = bases, firsts, self.step, low, high

    def points(self) -> Any:
        """Return where the grid's points lie."""
        bases, firsts = self._layout[:2]
        counts = np.diff(firsts)
        cells = np.arange(firsts[-1]) - np.repeat(firsts[:-1], counts)
        return np.repeat(bases, counts) + (cells + 1 - _REACH * self.fineness) * self.step

    def masses(self, samples: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[Any]:
        """Return the density at each point times the step. These sum to the sum of the weights."""
        samples, equal = _flat(samples), np.array([1 / len(samples)])

        def spread(part: slice) -> NDArray[Any]:
            shares = equal if weights is None else weights[part]
            return _spread(samples[part], shares, self._layout, self._series)

        return np.asarray(functools.reduce(np.add, self._in_parts(spread, len(samples))))

    def smoothed(
        self, masses: NDArray[Any], samples: NDArray[Any], slope: bool = False
    ) -> NDArray[Any]:
        """Return Σ masses · exp(−u²/2) at each sample, with u in widths; or its slope in u."""
        samples, values = _flat(samples), np.empty(len(samples))
        terms = _terms_by_cell(self.fineness, slope)

        def gather(part: slice) -> None:
            _gather(samples[part], masses, self._layout, terms, slope, values[part])

        self._in_parts(gather, len(samples))
        return values

    def _in_parts(self, work: Callable[[slice], Any], count: int) -> list[Any]:
        """Share `count` samples among threads, and return each part's result.

        Each part goes over the whole grid, so it must have many more samples than the grid has
        cells.
        """
        parts = min(count // (2**14 + 8 * int(self._layout[1][-1])), PARTS)
        if parts < 2:
            return [work(slice(count))]
        parts -= parts % 2
        slices = [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]

        def some(first: int, stop: int) -> list[Any]:
            return [work(own) for own in slices[first:stop]]

        return list(itertools.chain(*in_parallel(some, parts, 3 * count / parts)))


def _flat(samples: NDArray[Any]) -> NDArray[Any]:
    return read_only(samples.reshape(-1))


@functools.cache
def _hermite_series(fineness: int) -> NDArray[Any]:
    """Return the series exp(−(u − v)²/2) = exp(−u²/2) · Σ Heₖ(u)·vᵏ/k! on the cells u.

    Row k, times the k-th power of a sample's offset from its cell's centre, is one term of the
    sample's window.
    """
    u = (np.arange(2 * _REACH * fineness) + 0.5) / fineness - _REACH
    terms = np.polynomial.hermite_e.hermevander(u, _TERMS - 1) * np.exp(-u * u / 2)[:, None]
    terms /= [math.factorial(k) * float(fineness) ** k for k in range(_TERMS)]
    return np.ascontiguousarray(terms.T)


@functools.cache
def _terms_by_cell(fineness: int, slope: bool) -> NDArray[Any]:
    """Return the series or its slope, with a row for each cell and a lane for each power."""
    series = _hermite_series(fineness)
    series = np.polynomial.polynomial.polyder(series, scl=fineness) if slope else series
    return np.pad(series.T, [(0, 0), (0, LANES - len(series))]).copy()


@kernel(inline=False)
def _landmarks(
    first: NDArray[Any], second: NDArray[Any], step: float
) -> tuple[NDArray[Any], float, float]:
    """Find what the grid must cover: the crowded middle, and each sample outside it.

    Returns those samples together with the middle's two ends, and then the two ends alone.
    """
    size = len(first) + len(second)
    marks, count = np.empty(size + 2), min(size, LANES)
    for n in range(count):
        index = n * size // count
        marks[n] = first[index] if index < len(first) else second[index - len(first)]
    centre = order_statistic(marks[:count], count // 2)
    low = high = zeros(marks) + centre
    count, reach = 2, step * min(size // 4 + LANES, _MIDDLE)
    for samples in first, second:
        for n in range(0, len(samples), LANES):
            lanes = load(samples, n)
            distances = abs(lanes - centre)
            if largest(distances) > reach or n + LANES > len(samples):
                for sample in samples[n : n + LANES]:
                    marks[count] = sample
                    count += abs(sample - centre) > reach
                inside = (distances <= reach) & (lane_numbers(marks) < len(samples) - n)
                lanes = where(inside, lanes, centre)
            low, high = minimum(low, lanes), maximum(high, lanes)
    marks[0], marks[1] = -largest(-low), largest(high)
    return marks[:count], marks[0], marks[1]


@kernel(inline=False)
def _stretches(
    marks: NDArray[Any], low: float, high: float, step: float, reach: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Join the sorted marks into stretches of grid, which break at wide gaps.

    Returns each stretch's first sample, and its first cell followed by the number of all cells.
    """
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
    """Return the first cell that a sample reaches, and its offset from its own cell's centre."""
    bases, firsts, step, _, _ = layout
    stretch, beyond = 0, len(bases)
    while beyond - stretch > 1:
        half = (stretch + beyond) // 2
        stretch, beyond = (half, beyond) if bases[half] <= sample else (stretch, half)
    place = (sample - bases[stretch]) / step
    return firsts[stretch] + int(place), place - int(place) - 0.5


@kernel
def _powers(value: float, like: NDArray[Any]) -> Any:
    """Return value⁰ to value¹⁵ in the first lanes."""
    square, ones = value * value, zeros(like) + 1.0
    fourth = square * square
    first = where(has_bit(like, 1), value, ones) * where(has_bit(like, 2), square, ones)
    later = where(has_bit(like, 4), fourth, ones) * where(has_bit(like, 8), fourth * fourth, ones)
    return first * later


@kernel(inline=False)
def _middle(layout: Layout) -> tuple[int, int, float]:
    """Return the middle's first cell, its number of cells, and where in the first it starts."""
    _, _, step, low, high = layout
    first, offset = _locate(low, layout)
    return first, int((high - low) / step + (offset + 0.5)) + 1, offset + 0.5


@kernel(inline=False)
def _locate_in_middle(
    samples: NDArray[Any], layout: Layout, shift: float, cells: NDArray[Any], offsets: NDArray[Any]
) -> None:
    """Set each sample's cell in the middle, or −1 if it lies outside, and its offset.

    This is a loop of its own so that it vectorises.
    """
    _, _, step, low, high = layout
    for n in range(len(samples)):
        inside = (low <= samples[n]) & (samples[n] <= high)
        place = (samples[n] - low) / step + shift if inside else -1.0
        cells[n], offsets[n] = np.int32(place), place - np.floor(place) - 0.5


@kernel(inline=False)
def _spread(
    samples: NDArray[Any], weights: NDArray[Any], layout: Layout, series: NDArray[Any]
) -> NDArray[Any]:
    """Return the masses on the grid: the sum of the samples' weighted windows."""
    width, fineness = series.shape[1], series.shape[1] / (2 * _REACH)
    (first, count, shift), masses = _middle(layout), np.zeros(layout[1][-1])
    moments, scale = np.zeros((count, LANES)), 1 / (fineness * math.sqrt(math.tau))
    cells, offsets = np.empty(_RUN + 1, np.int32), np.empty(_RUN)
    for start in range(0, len(samples), _RUN):
        run = samples[start : start + _RUN]
        _locate_in_middle(run, layout, shift, cells, offsets)
        following = cells[0]
        for n in range(len(run)):
            # Read ahead, as some processors let no load pass a store whose address is unknown.
            own_cell, following = following, cells[n + 1]
            weight = weights[np.uintp(min(start + n, len(weights) - 1))] * scale
            if own_cell >= 0:
                own = moments[own_cell]
                grown = load(own, 0) + _powers(offsets[n], own) * weight
                store(own, 0, where(lane_numbers(own) < _TERMS, grown, load(own, 0)))
                continue
            cell, offset = _locate(run[n], layout)
            for part in range(0, width, LANES):
                distances = lane_numbers(masses) + (part + 0.5 - width / 2 - offset)
                window = gaussian(distances, fineness)
                store(masses, cell + part, load(masses, cell + part) + window * weight)
    for cell in range(count):
        if not moments[cell, 0]:
            continue
        for part in range(0, width, LANES):
            sums = load(masses, first + cell + part)
            for k in range(_TERMS):
                sums += load(series[k], part) * moments[cell, k]
            store(masses, first + cell + part, sums)
    return masses


@kernel(inline=False)
def _expand(masses: NDArray[Any], terms: NDArray[Any], polynomial: NDArray[Any]) -> None:
    """Set `polynomial` to the smoothed masses within one cell, as a series in the offset."""
    sums = zeros(masses)
    for cell in range(len(terms)):
        sums = where(lane_numbers(masses) < _TERMS, sums + load(terms[cell], 0) * masses[cell], 0.0)
    store(polynomial, 0, sums)


@kernel(inline=False)
def _gather(
    samples: NDArray[Any],
    masses: NDArray[Any],
    layout: Layout,
    terms: NDArray[Any],
    slope: bool,
    values: NDArray[Any],
) -> None:
    """Set `values` to the smoothed masses at the samples, or to their slope."""
    width, fineness = len(terms), len(terms) / (2 * _REACH)
    first, count, shift = _middle(layout)
    polynomials, is_known = np.empty((count, LANES)), np.zeros(count, np.bool_)
    cells, offsets = np.empty(_RUN, np.int32), np.empty(_RUN)
    for start in range(0, len(samples), _RUN):
        run, found = samples[start : start + _RUN], values[start:]
        _locate_in_middle(run, layout, shift, cells, offsets)
        for n in range(len(run)):
            if cells[n] >= 0:
                own = polynomials[cells[n]]
                if not is_known[cells[n]]:
                    _expand(masses[first + cells[n] :], terms, own)
                    is_known[cells[n]] = True
                products = load(own, 0) * _powers(offsets[n], own)
                found[n] = total(where(lane_numbers(own) < _TERMS, products, -0.0))
                continue
            (cell, offset), sums = _locate(run[n], layout), zeros(masses)
            for part in range(0, width, LANES):
                distances = lane_numbers(masses) + (part + 0.5 - width / 2 - offset)
                shares = gaussian(distances, fineness) * load(masses, cell + part)
                sums += shares * distances / fineness if slope else shares
            found[n] = total(sums)


@kernel(inline=False)
def log_sums_far_out(
    points: NDArray[Any],
    places: NDArray[Any],
    ranked: NDArray[Any],
    weights: NDArray[Any],
    size: float,
) -> NDArray[Any]:
    """Return log Σ weights · k(point − sample), for points whose sums are too small for a grid.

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
                if excess > FAR_REACH**2:
                    break
                terms += weights[index] * math.exp(-excess / 2)
                index += direction
        logs[n] = math.log(terms) - nearest / 2 if nearest < math.inf else -math.inf
    return logs
