"""Correlating with a bank of templates through the FFT, at one frequency or at many.

Frequencies are searched in steps of half a turn over the template, but only every other one takes
a transform. Those between are interpolated from their two neighbours, which is correlating with a
tapered template. So no frequency loses more than 1.3 dB.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    from_parts,
    is_complex,
    largest,
    load,
    maximum,
    store,
    where,
    zeros,
)

from ..maths.overlap_save import (
    filtered,
    load_outputs,
    response,
    store_outputs,
    transform,
    transform_size,
    twiddles,
    workspace,
)
from .background import Background, cell_of, standardise
from .bank import Bank
from .scorer import Scores
from .statistics import to_scores

_LEAST_FRAME = 8192  # windows; a frame has a fixed cost in Python
_LEAST_TRANSFORM = 1024
_ROUNDING = 0.01  # the most that the largest sample times eps may be, in standard deviations


def spectral_frame(span: int) -> int:
    """A number of windows that fills pairs of transforms, as real signals go two at a time."""
    pair = 2 * ((transform_size(span) - span + 1) // cell_of(span) * cell_of(span))
    return pair * -(-_LEAST_FRAME // pair)


def size_for(span: int, windows: int) -> int:
    """The transform's size for a frame. A short last frame takes a shorter one."""
    enough = 1 << (windows + span + LANES - 2).bit_length()
    return min(max(enough, _LEAST_TRANSFORM), transform_size(span))


class Plan(NamedTuple):
    """What the transforms of one size need."""

    size: int
    step: int
    """The windows that one transform gives."""
    roots: NDArray[Any]
    responses: NDArray[Any]
    """Of each template."""
    carriers: NDArray[Any]
    """A row for each frequency that takes a transform."""
    blends: NDArray[Any]
    """For each template, the a for which a·upper + a*·lower is the correlation between two."""
    frequencies: NDArray[Any]
    """All that are searched, in cycles per sample."""

    @classmethod
    def of(cls, bank: Bank, size: int) -> "Plan":
        dtype, span = bank.units.dtype, bank.span
        precision = np.finfo(dtype).dtype
        planes, roots = workspace(size, precision), twiddles(size, precision)
        responses = np.array([response(unit[::-1].conj(), planes, roots) for unit in bank.units])
        carriers, blends = np.empty((0, size), dtype), np.empty(0, dtype)
        if len(bank.offsets) > 1:
            phasors = np.exp(1j * math.pi / span * np.arange(2 * span)).astype(dtype)
            carriers = phasors.take(np.outer(bank.offsets[::2], np.arange(size)) % (2 * span))
            power = abs2(bank.units)
            phase = np.sign(np.vecdot(power, phasors[:span]))
            overlap = (np.vecdot(phasors[::2], power) * phase**2).real
            blends = (phase / np.sqrt(np.maximum(2 + 2 * overlap, 1e-3))).astype(dtype)
        step = (size - span + 1) // LANES * LANES
        return cls(size, step, roots, responses, carriers, blends, bank.offsets / (2 * span))


def score_by_transform(bank: Bank, plan: Plan, background: Background, scores: Scores) -> None:
    """Fill in the linear filter's `scores`, at the templates' own frequency."""
    x, cell = bank.statistic.samples(background)[: background.length], background.cell
    sizes, planes = (bank.span, cell, background.frame), workspace(plan.size, plan.roots.dtype)
    is_spoiled = np.empty(background.frames, bool)
    _score_frames(x, background.scale, sizes, plan, planes, bank.norms, *scores, is_spoiled)
    for index in np.flatnonzero(is_spoiled).tolist():
        own, scale = background.windows_of(index), background.scale[background.cells_of(index)]
        for row, (score, amplitude) in enumerate(zip(*scores, strict=True)):
            bank.scorer(row).fill(x[own.start :], scale, cell, score[own], amplitude[own])


@kernel
def _score_frames(
    x: NDArray[Any], scale: NDArray[Any], sizes: tuple[int, int, int], plan: Any,
    planes: NDArray[Any], norms: NDArray[Any], score: Any, amplitude: Any, is_spoiled: Any,
) -> None:  # fmt: skip
    """Also marks the frames over which the FFT has spread the rounding error of a huge sample."""
    span, cell, frame = sizes
    for index in range(len(is_spoiled)):
        first, stop = index * frame, min((index + 1) * frame, score.shape[1])
        scales, unit, quietest = scale[first // cell : (first + frame) // cell], 0.0, math.inf
        for noise in scales:
            unit, quietest = max(unit, noise), min(quietest, noise)
        standard, peak = np.empty(stop - first + span - 1, x.dtype), zeros(scale)
        standardise(x[first:], unit, standard)
        for n in range(0, len(standard), LANES):
            peak = maximum(peak, abs(load(standard, n)))
        is_spoiled[index] = largest(peak) * unit * np.finfo(scale.dtype).eps > _ROUNDING * quietest

        products = np.empty((len(norms), stop - first), x.dtype)
        correlate(standard, plan, planes, (0, len(norms)), products)
        for row in range(len(norms)):
            outputs = score[row][first:stop], amplitude[row][first:stop]
            to_scores(products[row], unit, scales, cell, norms[row], *outputs)


@kernel(inline=False)
def correlate(x: NDArray[Any], plan: Any, planes: NDArray[Any], rows: Any, products: Any) -> None:
    """Correlate each window of `x` with the templates from `rows[0]` up to `rows[1]`."""
    frame = np.empty(2 * plan.size, planes.dtype)
    for start in range(0, products.shape[1], plan.step if is_complex(x) else 2 * plan.step):
        _copy(planes[transform(x[start:], plan.step, planes, plan.roots) :], frame)
        for row in range(*rows):
            _copy(frame, planes[: len(frame)])
            result = filtered(0, planes, plan.roots, plan.responses[row])
            store_outputs(planes[result:], plan.step, products[row - rows[0]][start:])


@kernel(inline=False)
def correlate_at_best_frequency(
    x: NDArray[Any],
    plan: Any,
    planes: NDArray[Any],
    rows: Any,
    weights: NDArray[Any],
    products: NDArray[Any],
    frequencies: NDArray[Any],
) -> None:
    """As `correlate`, at the frequency where a window's power times its weight is greatest."""
    frames = np.empty((len(plan.carriers), 2 * plan.size), planes.dtype)
    mixed, lower = np.empty(plan.size, x.dtype), np.zeros(plan.step, x.dtype)
    merits = np.empty(plan.step, planes.dtype)
    for start in range(0, products.shape[1], plan.step):
        for index in range(len(frames)):
            for n in range(0, plan.size, LANES):
                store(mixed, n, load(x, start + n) * conj(load(plan.carriers[index], n)))
            _copy(planes[transform(mixed, plan.step, planes, plan.roots) :], frames[index])
        for row in range(*rows):
            best = products[row - rows[0]][start:][: plan.step]
            found, blend = frequencies[row - rows[0]][start:][: plan.step], plan.blends[row]
            merits.fill(-1)
            for index in range(len(frames)):
                _copy(frames[index], planes[: 2 * plan.size])
                place = filtered(0, planes, plan.roots, plan.responses[row])
                result, carrier, own = planes[place:], plan.carriers[index], 2 * index
                weight, frequency = weights[row, own], plan.frequencies[own]
                weight_between = weights[row, own - 1] if index else 0.0
                frequency_between = plan.frequencies[own - 1]
                for n in range(0, len(best), LANES):
                    # The carrier refers the phase to the window's own start.
                    real, imag = load_outputs(result, n)
                    upper = from_parts(x, real, imag) * load(carrier, n)
                    between = blend * upper + conj(blend) * load(lower, n)
                    store(lower, n, upper)
                    leader = load(merits, n), load(best, n), load(found, n)
                    leader = _better(leader, upper, weight, frequency)
                    leader = _better(leader, between, weight_between, frequency_between)
                    store(merits, n, leader[0])
                    store(best, n, leader[1])
                    store(found, n, leader[2])


@kernel
def _better(leader: Any, product: Any, weight: float, frequency: float) -> Any:
    """The merit, product and frequency of each lane's leader or its challenger."""
    merit = abs2(product) * weight
    wins = merit > leader[0]
    return (
        maximum(merit, leader[0]),
        where(wins, product, leader[1]),
        where(wins, frequency, leader[2]),
    )


@kernel(inline=False)
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for n in range(0, len(target), LANES):
        store(target, n, load(source, n))
