"""A stretch of the signal, set against the noise around each of its windows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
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

from ..maths.local_noise import CELL, REACH, larger_part, measure_noise

OUTLIER = 3.5
"""In standard deviations. One Gaussian sample in 2,000 lies further out."""
_LARGEST = 1e12  # in standard deviations; sums of its square still fit single precision
_DYNAMIC_RANGE = 1e-6  # noise further below a frame's pulses than this is rounding error
_TELLING = 512  # a frame with fewer samples of noise says nothing of its kind
_LEAST_SCALE = 1e-30  # stands for the scale of a frame that is all silence


def cell_of(span: int) -> int:
    """The noise's cell for a template: as short as can be while a pulse fills no more than two."""
    return CELL * -(-span // (2 * CELL))


def context_for(span: int) -> tuple[int, int]:
    """The samples that `Background` needs before its first window's start, and after its last's."""
    cell = cell_of(span)
    return (REACH + 1) * cell, (REACH + 1 + -(-(span - 1) // cell)) * cell


class Background:
    """The noise under `count` windows of `span` samples, in whole frames but for the last.

    `x` has the context that `context_for` asks for. Index 0 of each array here belongs to the first
    window, except in `with_margins`.
    """

    def __init__(self, x: NDArray[Any], span: int, frame: int):
        before, after = context_for(span)
        self.span, self.frame, self.cell = span, frame, cell_of(span)
        self.count = len(x) - before - after
        self.length = self.count + span - 1
        """The samples that the windows cover."""
        self.frames = -(-self.count // frame)
        centre, scale = measure_noise(read_only(x), self.cell)
        x = read_only(x[REACH * self.cell : -REACH * self.cell])
        deviation, standard = np.empty((2, len(x)), x.dtype)
        _subtract_centre(x, centre, scale, self.cell, deviation, standard)

        self.with_margins = read_only(deviation)
        """The signal less its centre, with a cell more at each end than the windows cover."""
        self.raw, self.deviation = x[self.cell :], self.with_margins[self.cell :]
        self.standard = standard[self.cell :]
        """The deviation in units of the noise; 0 where there is no noise."""
        self.centre, self.cell_scale = centre[1:], scale[1:]
        self.scale = np.empty(-(-self.count // self.cell), scale.dtype)
        """For each cell of windows, the greatest scale in the cells that they cover; never 0."""
        self.floor, self.outliers, self.colour = traits = np.empty((3, self.frames))
        """For each frame: the least scale, the share of outliers, and the correlation at lag 1.

        The last two are NaN in silence.
        """
        _describe_frames(
            self.deviation[: self.length],
            self.standard,
            self.cell_scale,
            (span, self.cell, frame),
            self.scale,
            traits,
        )

    @classmethod
    def of_record(cls, x: NDArray[Any], span: int, frame: int) -> "Background":
        """For all windows of a signal that has no context."""
        before, after = context_for(span)
        return cls(np.pad(x, (before, after - span + 1), "symmetric"), span, frame)

    def windows_of(self, index: int) -> slice:
        return slice(index * self.frame, min((index + 1) * self.frame, self.count))

    def cells_of(self, index: int) -> slice:
        return slice(index * self.frame // self.cell, (index + 1) * self.frame // self.cell)

    def noise_samples(self, first: int, stop: int) -> NDArray[Any]:
        """A part of `standard`, from the start of a cell on, without its silences."""
        is_noisy = self.cell_scale[first // self.cell : -(-stop // self.cell)] > 0
        samples: NDArray[Any] = self.standard[first:stop]
        if np.count_nonzero(is_noisy) == len(is_noisy):  # much quicker than `all`
            return samples
        return np.extract(is_noisy.repeat(self.cell)[: len(samples)], samples)


@kernel
def in_units(deviation: Any, scale: Any) -> Any:
    """Lanes over a scale, limited so that no sum of their squares can overflow."""
    return deviation / maximum(larger_part(deviation) * (1 / _LARGEST), scale)


@kernel(inline=False)
def standardise(x: NDArray[Any], scale: float, standard: NDArray[Any]) -> None:
    for n in range(0, len(standard), LANES):
        store(standard, n, in_units(load(x, n), scale))


@kernel
def _subtract_centre(
    x: NDArray[Any],
    centre: NDArray[Any],
    scale: NDArray[Any],
    cell: int,
    deviation: NDArray[Any],
    standard: NDArray[Any],
) -> None:
    """The centre runs straight from cell to cell, as a staircase would have edges to detect."""
    for index in range(len(centre)):
        middle = index * cell + cell // 2
        for n in range(index * cell, min((index + 1) * cell, len(x)), LANES):
            other = max(index - 1, 0) if n < middle else min(index + 1, len(centre) - 1)
            distance = abs(lane_numbers(scale) + (n + 0.5 - middle)) / cell
            lanes = load(x, n) - centre[index] - distance * (centre[other] - centre[index])
            store(deviation, n, lanes)
            store(standard, n, in_units(lanes, scale[index]) if scale[index] else zeros(lanes))


@kernel
def _describe_frames(
    deviation: NDArray[Any],
    standard: NDArray[Any],
    cell_scale: NDArray[Any],
    sizes: tuple[int, int, int],
    scale: NDArray[Any],
    traits: NDArray[Any],
) -> None:
    span, cell, frame = sizes
    covered = 1 + (span + cell - 2) // cell
    for index in range(traits.shape[1]):
        first, stop = index * frame, min((index + 1) * frame + span - 1, len(deviation))
        cells = cell_scale[first // cell : -(-stop // cell)]
        floor, noisy = _least_scale(deviation[first:stop], cells), 0
        for own in range(first // cell, min((first + frame) // cell, len(scale))):
            scale[own] = floor
            for other in range(own, own + covered):
                scale[own] = max(scale[own], cell_scale[other])
            noisy += cell * (cell_scale[own] > 0)
        outliers, colour = _outliers_and_colour(standard[first:stop])
        traits[0, index], traits[2, index] = floor, colour if noisy >= _TELLING else np.nan
        traits[1, index] = outliers / noisy if noisy >= _TELLING else np.nan


@kernel
def _least_scale(deviation: NDArray[Any], cell_scale: NDArray[Any]) -> float:
    """What stands for the noise where there is none, so that a noise-free pulse has a score."""
    peak, lasting = zeros(cell_scale), zeros(cell_scale)
    for n in range(0, len(deviation), LANES):
        size = larger_part(load(deviation, n))
        peak = maximum(peak, size)
        lasting = maximum(lasting, minimum(size, larger_part(load(deviation, n + 1))))
    quietest = np.inf
    for scale in cell_scale:
        quietest = min(quietest, scale) if scale > 0 else quietest
    if quietest < np.inf:  # then a lone huge sample is an impulse, and must not raise the floor
        return float(max(quietest, _DYNAMIC_RANGE * largest(lasting)))
    return float(_DYNAMIC_RANGE * largest(peak)) or _LEAST_SCALE


@kernel
def _outliers_and_colour(standard: NDArray[Any]) -> tuple[float, float]:
    """The number of outliers, and the correlation of the other samples with their successors."""
    outliers = power = lagged = zeros(load(standard, 0).real)
    for n in range(0, len(standard), LANES):
        sample, successor = load(standard, n), load(standard, n + 1)
        is_outlier = abs2(sample) > OUTLIER**2
        sample = where(is_outlier, 0.0, sample)
        successor = where(abs2(successor) > OUTLIER**2, 0.0, successor)
        outliers = outliers + where(is_outlier, 1.0, zeros(outliers))
        power = power + abs2(sample)
        lagged = lagged + (sample * conj(successor)).real
    return float(total(outliers)), total(lagged) / (total(power) + 1.0)
