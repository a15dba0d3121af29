"""The centre and scale of the noise around each sample, for every automatic level in the library.

The signal is cut into cells, counted from sample 0, and each cell gets one centre and one scale:

1. Each cell gives the mean and the rms of its samples, without those that are outliers in it.
2. The median over 9 cells is a rough estimate. It follows a step at once, and ignores whatever
   fills no more than 4 of them: that is a pulse, and anything longer is a new level of the noise.
3. The cells within 16 to either side that agree with the rough estimate are averaged. In steady
   noise that is all of them, and the scale is good to 2%.
4. Where the level changes, the louder side counts, as in greatest-of CFAR.

The scale equals the rms of Gaussian noise, real or complex. It is 0 where most cells are constant,
as in digital silence or between noise-free pulses, and such cells never lower the scale of others.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Inlet, kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import (
    LANES,
    abs2,
    from_parts,
    is_complex,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
    zeros,
)

from .robust import GAUSSIAN_MAD
from .scratch import scratch
from .sorting import column_centres, column_medians, sort_columns, sorting_network

CELL = 64
"""The shortest cell, in samples. Longer cells are multiples of it."""
_ROUGH = 4  # cells to either side in the rough estimate
_POOLED = 16  # cells to either side in the average
REACH = _ROUGH + _POOLED + 1
"""The cells of history, and of look-ahead, that an estimate depends on."""

_OUTLIER = 3.0  # in robust standard deviations of a cell
_OUTLIER_STEPS = 2.5  # in quantization steps, where most of a cell's samples are equal
_REAL_LOSS, _COMPLEX_LOSS = 0.978, 0.997  # the share of Gaussian noise's rms that step 1 keeps
_SAME_LEVEL = 2.0  # cells of Cauchy or coloured noise differ by up to this factor by chance
_SIDE_ERROR = 0.3  # one and a half standard errors of one short cell's power
_CREST = 0.92  # of the rough scale; the average must not cut more than chance off a swell
_CENTRE_ERROR = 1.25  # three standard errors of the rough centre, in scales / √cell

_CELL_NETWORK = sorting_network(CELL)
_ROUGH_NETWORK = sorting_network(2 * _ROUGH + 1)


def cell_for(pulse: int) -> int:
    """The cell length at which pulses of this many samples, even dense ones, are not noise.

    A lone pulse may last three cells. A change of the noise has to last five to be followed.
    """
    return max(pulse // CELL, 1) * CELL


def request_context(x: Inlet, cell: int = CELL) -> None:
    """Set up an input so that `work` can pass it straight to `measure_noise`.

    The block's own samples then start at `x[REACH * cell]`.
    """
    x.history = x.lookahead = REACH * cell
    x.frame, x.batch, x.pad = LANES * cell, True, "reflect"


def local_noise(x: NDArray[Any], cell: int = CELL) -> tuple[NDArray[Any], NDArray[Any]]:
    """The centre and the scale at each sample of a whole record.

    >>> x = np.random.default_rng(0).standard_normal(6000) * np.repeat([1, 10], 3000)
    >>> local_noise(x)[1][[2800, 3000]].round()
    array([ 1., 10.])
    """
    x = np.asarray(x, np.result_type(x, np.float32))
    if not len(x):
        return x, x.real
    centre, scale = measure_noise(read_only(np.pad(x, REACH * cell, "symmetric")), cell)
    return centre.repeat(cell)[: len(x)], scale.repeat(cell)[: len(x)]


@kernel(inline=False)
def measure_noise(x: NDArray[Any], cell: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The centre and the scale of each cell of `x` but the first and last `REACH` cells.

    `x` is contiguous and starts at a cell's start. The results have its precision.
    """
    means, spreads = _describe_short_cells(x)
    if cell > CELL:
        means, spreads = _merge_cells(means, spreads, cell // CELL)
    rough_centre = _rough(means)
    # Slow noise moves a whole cell off the centre, and that belongs to its scale too.
    levels = np.empty(len(rough_centre), spreads.dtype)
    for n in range(0, len(levels), LANES):
        offset = larger_part(load(means, n + _ROUGH) - load(rough_centre, n))
        spread = load(spreads, n + _ROUGH)
        store(levels, n, where(spread > 0.0, _hypot(spread, offset), 0.0))
    rough_scale = _rough(levels)

    # One more cell is estimated at each end, as each cell takes its neighbours' scale if greater.
    count = len(levels) - 2 * _POOLED
    centre, scale = np.empty(count, x.dtype), np.empty(count, spreads.dtype)
    for n in range(0, count, LANES):
        middle, level = load(rough_centre, n + _POOLED), load(rough_scale, n + _POOLED - _ROUGH)
        store(centre, n, _pooled_centre(means[_ROUGH:], levels, n, middle, level, cell))
        store(scale, n, _pooled_scale(levels, n, level))
    for n in range(count - 2):
        scale[n] = max(scale[n], scale[n + 1], scale[n + 2])
    return centre[1:-1], scale[:-2]


@kernel
def _describe_short_cells(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean and rms of each `CELL` samples without their outliers. Each lane takes a cell."""
    count = -(-len(x) // CELL)
    means, spreads = np.empty(count, x.dtype), np.empty(count, x.real.dtype)
    table, ranked = scratch(CELL * LANES, x), scratch(CELL * LANES, spreads)
    for first in range(0, count, LANES):
        for lane in range(LANES):  # spare lanes repeat the last cell
            samples = x[min((first + lane) * CELL, len(x) - CELL) :]
            for k in range(CELL):
                table[k * LANES + lane] = samples[k]
        real = imag = deviation = zeros(spreads)
        for part in range(2 if is_complex(x) else 1):
            imag, other = _median_and_deviation(table, ranked, part)
            real, deviation = (real, _hypot(deviation, other)) if part else (imag, other)
        mean, spread = _trimmed_moments(table, from_parts(x, real, imag), deviation)
        store(means, first, mean)
        store(spreads, first, spread)
    return means, spreads


@kernel
def _median_and_deviation(table: NDArray[Any], ranked: NDArray[Any], part: int) -> Any:
    """Each column's median, and its median distance from that as a standard deviation.

    `part` is 0 for the real parts, and 1 for the imaginary ones.
    """
    for n in range(0, len(table), LANES):
        row = load(table, n)
        store(ranked, n, row.imag if part else row.real)
    sort_columns(ranked, _CELL_NETWORK)
    half = CELL // 2 * LANES
    middle, distance = load(ranked, half), zeros(ranked) + math.inf
    for n in range(0, half, LANES):
        reach = maximum(middle - load(ranked, n), load(ranked, n + half) - middle)
        distance = minimum(distance, reach)
    return middle, distance * (1 / GAUSSIAN_MAD)


@kernel
def _trimmed_moments(table: NDArray[Any], middle: Any, deviation: Any) -> Any:
    """The mean and rms of each column's samples that lie near `middle`.

    Where most samples are equal, the nearest other one gives the quantization step. A sample that
    repeats the one before then adds nothing: noise flickers, and a noise-free pulse stays.
    """
    step = zeros(deviation) + math.inf
    for n in range(0, len(table), LANES):
        size = larger_part(load(table, n) - middle)
        step = minimum(step, where(size > 0.0, size, math.inf))
    unit = where(deviation > 0.0, deviation, where(step < math.inf, step, 1.0))
    limit = where(deviation > 0.0, _OUTLIER**2, zeros(unit) + _OUTLIER_STEPS**2)
    total, previous = zeros(middle), zeros(middle)
    power, count = zeros(unit), zeros(unit)
    for n in range(0, len(table), LANES):
        value = (load(table, n) - middle) / unit
        is_inlier = abs2(value) <= limit
        counts = is_inlier & ((deviation > 0.0) | (abs2(value - previous) > 0.0))
        kept, previous = where(counts, value, 0.0), value
        total, power = total + kept, power + abs2(kept)
        count += where(is_inlier, 1.0, zeros(unit))
    mean = total / count
    spread = sqrt(maximum(power / count - abs2(mean), 0.0))
    return middle + mean * unit, spread * unit / (
        _COMPLEX_LOSS if is_complex(table) else _REAL_LOSS
    )


@kernel
def _merge_cells(means: NDArray[Any], spreads: NDArray[Any], group: int) -> Any:
    """Describe long cells by the medians over their `group` short ones."""
    count = -(-len(means) // group)
    centres, levels = np.empty(count, means.dtype), np.empty(count, spreads.dtype)
    table, sizes = scratch(group * LANES, means), scratch(group * LANES, spreads)
    spare = scratch(group * LANES, spreads)
    for n in range(0, count, LANES):
        for lane in range(LANES):
            first = min((n + lane) * group, len(means) - group)
            for k in range(group):
                table[k * LANES + lane] = means[first + k]
                sizes[k * LANES + lane] = spreads[first + k]
        centre = column_centres(table, spare)
        for k in range(0, len(table), LANES):
            store(sizes, k, _hypot(load(sizes, k), magnitudes(load(table, k) - centre)))
        store(centres, n, centre)
        store(levels, n, column_medians(sizes))
    return centres, levels


@kernel(inline=False)
def _rough(values: NDArray[Any]) -> NDArray[Any]:
    """The running median, without the ends that have no full window."""
    medians = np.empty(len(values) - 2 * _ROUGH, values.dtype)
    rows = np.empty((2, (2 * _ROUGH + 1) * LANES), values.real.dtype)
    for n in range(0, len(medians), LANES):
        for part in range(2 if is_complex(values) else 1):
            for k in range(2 * _ROUGH + 1):
                row = load(values, n + k)
                store(rows[part], k * LANES, row.imag if part else row.real)
            sort_columns(rows[part], _ROUGH_NETWORK)
        middle = _ROUGH * LANES
        store(medians, n, from_parts(values, load(rows[0], middle), load(rows[1], middle)))
    return medians


@kernel
def _pooled_centre(
    means: NDArray[Any], levels: NDArray[Any], first: int, rough: Any, level: Any, cell: int
) -> Any:
    """The mean of the cells like the middle one, but no further from `rough` than by chance."""
    total, count = zeros(rough), zeros(level)
    for n in range(first, first + 2 * _POOLED + 1):
        offset = load(means, n) - rough
        alike = (larger_part(offset) < level) & (load(levels, n) < level * _SAME_LEVEL)
        total += where(alike, offset, 0.0)
        count += where(alike, 1.0, zeros(level))
    shift = total / maximum(count, 1.0)
    size, most = larger_part(shift), level * (_CENTRE_ERROR / math.sqrt(cell))
    return rough + shift * where(size > most, most / size, 1.0)


@kernel
def _pooled_scale(levels: NDArray[Any], first: int, rough: Any) -> Any:
    """The rms of the cells like the middle one; or of one side's, if that is clearly greater."""
    total, count, louder = zeros(rough), zeros(rough), zeros(rough) + _CREST**2
    for start in first, first + _POOLED:
        side, cells = zeros(rough), zeros(rough)
        for n in range(start, start + _POOLED + 1):
            ratio = load(levels, n) / rough
            alike = (ratio > 1 / _SAME_LEVEL) & (ratio < _SAME_LEVEL)
            side += where(alike, ratio * ratio, 0.0)
            cells += where(alike, 1.0, zeros(rough))
        total, count, cells = total + side, count + cells, maximum(cells, 1.0)
        louder = maximum(louder, side / cells * (1.0 - _SIDE_ERROR / sqrt(cells)))
    return rough * sqrt(maximum(total / maximum(count, 1.0), louder))


@kernel
def larger_part(value: Any) -> Any:
    """The larger of the parts' sizes, which unlike `abs` cannot overflow."""
    return maximum(abs(value.real), abs(value.imag))


@kernel
def magnitudes(value: Any) -> Any:
    """The `abs` of real or complex lanes, at any scale."""
    return _hypot(abs(value.real), abs(value.imag)) if is_complex(value) else abs(value.real)


@kernel
def _hypot(a: Any, b: Any) -> Any:
    """√(a² + b²) of lanes that are not negative, at any scale."""
    larger = maximum(a, b)
    return where(larger > 0.0, larger * sqrt(1.0 + abs2(minimum(a, b) / larger)), 0.0)
