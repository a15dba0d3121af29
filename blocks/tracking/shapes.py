"""Stage 4: learn the shapes of the accepted pulses, and compare each candidate with them.

There is room for `LANES` shapes, so that one SIMD pass compares a candidate with all of them. Bands
count by the gains of the present frame, so a noisy band or a dead lead does not spoil a match.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros
from corrflow.runtime.simd import (
    LANES,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    total,
    where,
    zeros,
)

from .bands import BANDS, SHAPE_REACH

SAME_SHAPE = 0.9
"""A pulse that correlates this well with a shape is averaged into it."""
KNOWN_FIT = 0.8
"""A candidate that fits a known shape this well, in size too, is taken to have that shape."""
KNOWN_USES = 3.0
"""A shape is trusted once it has been seen this often. Artefacts seldom repeat."""
COMMON_SHARE = 0.3
"""A shape is common if it is seen at least this often, relative to the most frequent."""
AVERAGED_PULSES = 12
"""A shape is an average of about so many of its latest pulses."""
REPETITIONS = 6
"""So many peaks of one shape in a row are pulses. Noise does not repeat itself."""
FORGETTING = 0.995
"""What is left of each shape's count after a pulse, so that disused shapes make room."""


class Shapes(NamedTuple):
    waves: NDArray[Any]
    """A row for each band, which holds each step of all the shapes in turn."""
    energies: NDArray[Any]
    """Band × shape."""
    uses: NDArray[Any]


class Match(NamedTuple):
    """How a candidate compares with the shapes. Each figure is a correlation, at most 1."""

    shape: int
    """The most similar one."""
    lag: int
    """The step, relative to the candidate, at which that fits best."""
    similarity: float
    fit: float
    """With the best known shape, lowered if their sizes differ."""
    common: float
    """With the best common shape, at any size."""


def empty_shapes(leads: int, pulse: float, dtype: Any) -> Shapes:
    steps = 2 * round(SHAPE_REACH * pulse) + 1
    return Shapes(
        waves=aligned_zeros((leads * BANDS, steps * LANES), dtype),
        energies=np.zeros((leads * BANDS, LANES), dtype),
        uses=np.zeros(LANES, dtype),
    )


@kernel(inline=False)
def match_shapes(shapes: Shapes, bands: NDArray[Any], gains: NDArray[Any], step: int) -> Match:
    """Correlate the candidate at a step with every shape, also one step earlier and later."""
    width = shapes.waves.shape[1] // LANES
    early, centred, late = zeros(bands), zeros(bands), zeros(bands)
    shape_energy, own_energy = zeros(bands), zeros(bands)
    for band in range(len(bands)):
        around = bands[band, step - width // 2 - 1 : step + width // 2 + 2]
        before, at, after, all_waves = zeros(bands), zeros(bands), zeros(bands), shapes.waves[band]
        for k in range(width):
            waves = load(all_waves, k * LANES)
            before += around[k] * waves
            at += around[k + 1] * waves
            after += around[k + 2] * waves
        early += gains[band] * before
        centred += gains[band] * at
        late += gains[band] * after
        shape_energy += gains[band] * load(shapes.energies[band], 0)
        for k in range(1, width + 1, LANES):
            own_energy += gains[band] * load(around[:-1], k) * load(around[:-1], k)

    # A parabola through the three lags gives the peak between steps.
    slope, bend = (late - early) / 2, maximum(2 * centred - early - late, 1e-30)
    shift = minimum(maximum(slope / bend, -1.0), 1.0)
    product = maximum(centred + shift * (slope - shift * (2 * centred - early - late) / 2), 0.0)
    energy = total(own_energy)
    similarity = minimum(product / maximum(sqrt(shape_energy * energy), 1e-30), 1.0)
    size = product / maximum(shape_energy, 1e-30)
    agreement = 2 * size / (1 + size * size)

    uses, best = load(shapes.uses, 0), largest(similarity)
    shape = largest(where(similarity >= best, lane_numbers(bands), 0.0))
    lag = total(where(lane_numbers(bands) == shape, shift, 0.0))
    fit = largest(where(uses >= KNOWN_USES, similarity * agreement * agreement, 0.0))
    is_common = uses >= max(KNOWN_USES, COMMON_SHARE * largest(uses))
    common = largest(where(is_common, similarity, 0.0))
    return Match(
        int(shape), int(lag > 0.5) - int(lag < -0.5), float(best), float(fit), float(common)
    )


@kernel(inline=False)
def learn_shape(shapes: Shapes, shape: int, bands: NDArray[Any], step: int) -> None:
    """Average the pulse at a step into a shape."""
    store(shapes.uses, 0, FORGETTING * load(shapes.uses, 0))
    shapes.uses[shape] += 1
    rate = 1 / min(shapes.uses[shape], AVERAGED_PULSES)
    width = shapes.waves.shape[1] // LANES
    for band in range(len(bands)):
        pulse, wave, energy = (
            bands[band, step - width // 2 :],
            shapes.waves[band, shape::LANES],
            0.0,
        )
        for k in range(width):
            wave[k] += rate * (pulse[k] - wave[k])
            energy += wave[k] ** 2
        shapes.energies[band, shape] = energy


@kernel(inline=False)
def learn_repeated_shape(
    shapes: Shapes, trial: Shapes, bands: NDArray[Any], gains: NDArray[Any], step: int
) -> None:
    """Compare a peak with those just before it, in `trial`, and trust a shape that keeps coming.

    This finds pulses that are so fast that they leave no quiet between them to stand out from.
    """
    match = match_shapes(trial, bands, gains, step)
    if match.similarity < SAME_SHAPE:
        trial.uses[0] = 0
    learn_shape(trial, 0, bands, step + match.lag if trial.uses[0] else step)
    if round(trial.uses[0]) == REPETITIONS:
        shape = vacate_shape(shapes)
        learn_shape(shapes, shape, bands, step + match.lag)
        shapes.uses[shape] = REPETITIONS


@kernel
def vacate_shape(shapes: Shapes) -> int:
    """Forget the least used shape, and return its number."""
    uses = load(shapes.uses, 0)
    shape = int(largest(where(-uses >= largest(-uses), lane_numbers(shapes.uses), 0.0)))
    shapes.uses[shape] = 0
    return shape
