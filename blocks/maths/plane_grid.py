"""Gaussian kernel sums of samples in a plane, complex ones among them, in nearly linear time.

The kernel is the convolution of two Parzen windows. So samples are spread on a grid and the points
read it off, as in `parzen_grid`. The grid covers only the middle; the few outside are paired
directly.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, zeros

from .kernels import gaussian
from .pair_sums import PARTS, Pairs, Progress

_FINENESS = 2  # cells in a window's σ; `LANES` cells then hold it to rounding error
_MIDDLE = 320  # the most cells on each side of the median
_NANOSECONDS = 300  # for each sample or point, where a pair takes about one
_EMPTY_GRID = 2**19  # nanoseconds that the grid takes however few the samples are


def suits(points: NDArray[Any], samples: NDArray[Any]) -> bool:
    """Return whether the points lie in a plane, and are so many that the grid beats all pairs."""
    grid = 1.5 * _NANOSECONDS * (len(points) + len(samples)) + _EMPTY_GRID
    return points.shape[1] == 2 and len(points) * len(samples) > grid


def sums_in_plane(
    points: NDArray[Any],
    samples: NDArray[Any],
    shares: NDArray[Any],
    size: float,
    slopes: bool,
    progress: Progress,
) -> NDArray[Any]:
    """Return what `Pairs` would give as its `means`, or as its `slopes`."""
    centre, step = np.median(samples[:: len(samples) // 64 + 1], axis=0), size / 2**0.5 / _FINENESS
    places, sources = ((v - centre) / step for v in (points, samples))
    near, inner = (np.maximum(abs(v[:, 0]), abs(v[:, 1])) < _MIDDLE for v in (places, sources))
    if not (near.any() and inner.any()):
        near[:] = inner[:] = False

    def directly(rows: NDArray[Any], chosen: NDArray[Any] | slice) -> NDArray[Any]:
        pairs = Pairs(rows, samples[chosen], shares[chosen], size)
        return pairs.slopes(progress) if slopes else pairs.means(progress)

    sums = np.empty(points.shape if slopes else len(points))
    if near.any():
        values = _through_grid(places[near], sources[inner], shares[inner], slopes)
        sums[near] = values / step if slopes else values[:, 0]
        if not inner.all():
            sums[near] += directly(points[near], ~inner)
    if not near.all():
        sums[~near] = directly(points[~near], slice(None))
    return sums


def _through_grid(
    places: NDArray[Any], sources: NDArray[Any], shares: NDArray[Any], slopes: bool
) -> NDArray[Any]:
    """Spread the sources on the grid, and read it at the places. Both are given in cells."""
    reach = math.ceil(max(abs(places).max(), abs(sources).max()))
    parts = min(len(sources) // 2**13 * 2, PARTS) or 1

    edges = [len(sources) * part // parts for part in range(parts + 1)]
    slices = [slice(*ends) for ends in itertools.pairwise(edges)]

    def spread(first: int, stop: int) -> list[NDArray[Any]]:
        return [_spread(sources[own], shares[own], reach) for own in slices[first:stop]]

    by_range = in_parallel(spread, parts, _NANOSECONDS * len(sources) / parts)
    masses = functools.reduce(np.add, itertools.chain(*by_range))
    values = np.empty((len(places), 1 + slopes))
    in_parallel(functools.partial(_gather, places, masses, values), len(places), _NANOSECONDS)
    return values / (math.pi * _FINENESS**2)


@kernel
def _window(place: float, reach: int, like: NDArray[Any]) -> tuple[int, Any, Any]:
    """Return a window along one axis: its first cell, and the distances and weights from there."""
    cell = math.floor(place)
    distances = lane_numbers(like) + (cell - place + 1 - LANES // 2)
    return cell + reach, distances, gaussian(distances, _FINENESS)


@kernel(inline=False)
def _spread(sources: NDArray[Any], shares: NDArray[Any], reach: int) -> NDArray[Any]:
    """Return the masses on the grid: the sum of the sources' weighted windows."""
    masses, rows = np.zeros((2 * reach + LANES, 2 * reach + LANES)), np.empty(LANES)
    for n in range(len(sources)):
        top, _, down = _window(sources[n, 0], reach, rows)
        store(rows, 0, down * shares[n])
        left, _, across = _window(sources[n, 1], reach, rows)
        for k in range(LANES):
            row = masses[top + k]
            store(row, left, load(row, left) + across * rows[k])
    return masses


@kernel(inline=False)
def _gather(
    places: NDArray[Any], masses: NDArray[Any], values: NDArray[Any], first: int, stop: int
) -> None:
    """Read the grid at some places. One column of `values` gets the sum; two get its slopes."""
    reach, rows = (len(masses) - LANES) // 2, np.empty(LANES)
    for n in range(first, stop):
        for axis in range(values.shape[1]):
            top, distances, down = _window(places[n, 0], reach, rows)
            sloping = values.shape[1] == 2
            store(rows, 0, down * distances / _FINENESS**2 if sloping and not axis else down)
            sums = zeros(rows)
            left, distances, across = _window(places[n, 1], reach, rows)
            for k in range(LANES):
                sums += load(masses[top + k], left) * rows[k]
            values[n, axis] = total(sums * (across * distances / _FINENESS**2 if axis else across))
