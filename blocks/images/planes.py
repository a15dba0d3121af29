"""The work on pixels before and after a correlation. Each image is one row of a matrix."""

import math

import numpy as np

from corrflow.runtime import kernel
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

from ..common.feature_rows import place_of_largest
from ..common.training import Values

CLIP = 3.0
"""Standard deviations of the pixels."""
PEAK, _SIDELOBES = 2, 10  # pixels from the peak


@kernel(inline=False)
def standardise(images: Values, out: Values, deviations: Values) -> None:
    """Give each image a mean of 0 and a standard deviation of 1. A blank one is exactly 0."""
    for index in range(len(images)):
        image, pixels, reach, sums = images[index], out[index], zeros(out), zeros(out)
        for n in range(0, len(image), LANES):
            lanes = where(lane_numbers(out) < len(image) - n, load(image, n) - image[0], 0.0)
            reach, sums = maximum(reach, abs(lanes)), sums + lanes
        mean, squares = image[0] + total(sums) / len(image), zeros(out)
        gain = 1 / max(largest(reach), np.finfo(out.dtype).tiny)  # so that no square overflows
        for n in range(0, len(image), LANES):
            lanes = where(lane_numbers(out) < len(image) - n, (load(image, n) - mean) * gain, 0.0)
            store(pixels, n, lanes)
            squares += lanes * lanes
        rms = math.sqrt(total(squares) / len(image))
        deviations[index], gain = rms / gain, 1 / rms if rms else 0.0
        for n in range(0, len(image), LANES):
            store(pixels, n, load(pixels, n) * gain)


@kernel(inline=False)
def fill_waves(images: Values, step: float, roots: Values, waves: Values) -> None:
    """waves[i, 2j] and [i, 2j + 1] are roots[j] times the cos and sin of (j + 1)·step·images[i]."""
    for index in range(len(images)):
        for n in range(0, images.shape[1], LANES):
            angle = maximum(minimum(load(images[index], n), CLIP), -CLIP) * (step / 4)
            square = angle * angle  # Taylor's series vectorise; two doublings give the whole angle
            sin = angle * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040))))
            cos = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720 - square / 40320)))
            for _ in range(2):
                cos, sin = cos * cos - sin * sin, 2 * sin * cos
            real, imag = cos, sin
            for j in range(len(roots)):
                store(waves[index, 2 * j], n, real * roots[j])
                store(waves[index, 2 * j + 1], n, imag * roots[j])
                real, imag = real * cos - imag * sin, real * sin + imag * cos


@kernel(inline=False)
def filter_spectra(spectra: Values, response: Values, out: Values) -> None:
    """Sum spectra[image, feature] · response[feature] over the features."""
    for index in range(len(out)):
        for n in range(0, out.shape[1], LANES):
            sums = zeros(out)
            for feature in range(len(response)):
                sums += load(spectra[index, feature], n) * load(response[feature], n)
            store(out[index], n, sums)


@kernel(inline=False)
def find_peaks(planes: Values, columns: int, found: Values) -> None:
    """Rows of `found` get each plane's peak, its sidelobe ratio, and its shift down and across."""
    rows = planes.shape[1] // columns
    down, across = min(_SIDELOBES, (rows - 1) // 2), min(_SIDELOBES, (columns - 1) // 2)
    for index in range(len(planes)):
        plane = planes[index]
        row, column = divmod(place_of_largest(plane), columns)
        peak = float(plane[row * columns + column])
        count, sums, squares = 0, 0.0, 0.0
        for i in range(-down, down + 1):
            line = plane[(row + i) % rows * columns :]
            for j in range(-across, across + 1):
                if max(abs(i), abs(j)) > PEAK:
                    place = (
                        column + j + columns * (int(column + j < 0) - int(column + j >= columns))
                    )
                    depth = peak - line[place]
                    count, sums, squares = count + 1, sums + depth, squares + depth * depth
        spread = math.sqrt(max(squares / count - (sums / count) ** 2, 1e-24))
        found[0, index], found[1, index] = peak, sums / count / spread
        found[2, index] = (row + rows // 2) % rows - rows // 2
        found[3, index] = (column + columns // 2) % columns - columns // 2
