"""Finding impulses in the samples, and taking their effect out of the symbols.

There are more samples than symbols, so the symbols cannot explain every waveform. The residual,
the samples less the pulses of the equalized symbols, holds none of the signal, whatever the
symbols are, but does hold a part of each impulse. Fitting the impulses to it is generalised least
squares. That needs no decisions, so wrong ones cannot confirm themselves, and a struck sample
becomes an erasure, not a zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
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

from .channel_model import equalize, subtract_pulses
from .loops import BLOCK
from .shapes import DELAY_COUNT, REACH, Shapes, best_delay

OUTLYING = 6.0
"""A sample with this many times the mean power is taken for an impulse."""
_SIGNIFICANT = 9.0  # noise passes this once in 8,000 samples, and a needless erasure costs little
_MOST_FITTED = 0.3  # atoms for each sample: enough for impulses on a tenth of them
_MOST_FAINT = 0.1  # the share of samples at which faint impulses are plausible
_LEAST_VISIBLE = 0.2  # of the usual share, as each position's own share is only estimated
_EXACT = 0.005  # the filters are cut short, so less than this share of an impulse is not measured
_LEAST_NOISE = 0.6  # of the symbols' noise; else needless erasures would feed on their own fit
_FLOOR = 1e-3  # in a cleaner signal, the residual holds mostly the filters' own errors
_NEGLIGIBLE = 1e-8  # an overlap of two impulses, squared, that is not worth fitting


class Workspace(NamedTuple):
    """Scratch for the removal of impulses from one block."""

    outliers: NDArray[np.complex64]
    """The samples, less the impulses that stand out of them."""
    residual: NDArray[np.complex64]
    matched: NDArray[np.complex64]
    """A residual's correlation with the usual shape."""
    visible: NDArray[np.float32]
    """The share of an impulse at each sample that would reach the residual."""
    ones: NDArray[np.float32]
    scores: NDArray[np.float32]
    in_residual: NDArray[np.complex64]
    """For each fitted atom, what it adds to the residual once the earlier ones are fitted again."""
    in_symbols: NDArray[np.complex64]
    """The same for the symbols."""
    fitted_at: NDArray[np.int64]
    """Each fitted atom's first sample, and its row of the shapes."""
    inverse_weights: NDArray[np.complex64]


def workspace(samples: int, symbols: int) -> Workspace:
    """Allocate the scratch for blocks of this size."""
    most = int(_MOST_FITTED * samples)
    return Workspace(
        np.zeros(samples, "F"),
        np.zeros(samples, "F"),
        np.zeros(samples, "F"),
        np.zeros(samples, "f"),
        np.ones(samples, "f"),
        np.zeros(samples, "f"),
        np.zeros((most, samples), "F"),
        np.zeros((most, symbols), "F"),
        np.zeros((most, 2), np.int64),
        np.zeros(most, "F"),
    )


@kernel(inline=False)
def remove_impulses(
    x: NDArray[Any],
    y: NDArray[Any],
    variances: NDArray[Any],
    places: NDArray[Any],
    filters: Any,
    shapes: Shapes,
    work: Workspace,
    state: Any,
) -> int:
    """Equalize the samples `x` into `y`, without their impulses, and count those.

    `variances` gains the uncertainty that this leaves in each symbol. The impulses are taken one
    at a time: first those that stand out of the samples, then those that stand out of the residual.
    """
    # Nearer the ends than `first` and `stop`, the residual lacks the pulses of symbols outside the
    # block. Impulses there are only blanked, which disturbs the residual for `halo` more samples.
    first, stop = places[0, 0] + filters.pulse.shape[1], places[-1, 0]
    halo = filters.pulse.shape[1] // 4
    for _ in range(2):  # twice, to follow a step; the signal's own power is 1, also at its edges
        state.power = max(_clipped_power(x[first:stop], OUTLYING * state.power), 1.0)
    for n in range(0, len(x), LANES):
        samples, place = load(x, n), lane_numbers(variances) + n
        kept = (abs2(samples) < OUTLYING * state.power) | ((place >= first) & (place < stop))
        store(work.outliers, n, samples)
        store(work.residual, n, where(kept, samples, zeros(x)))
        store(work.visible, n, zeros(variances) + state.visible)
    equalize(filters, places, work.residual, y)
    subtract_pulses(filters, places, y, work.residual)
    in_symbols = state.noise * state.period / (2 if len(filters.carrier) else 1)
    noise = max(state.residual_noise / state.visible, _LEAST_NOISE * in_symbols, _FLOOR)
    between_samples = shapes.atoms[1, REACH] != 0
    fitted, count, outlying, margin = 0, 0, True, (len(y) - BLOCK) // 2

    faint, too_many = 0, True
    while fitted + 2 <= len(work.fitted_at) and faint < _MOST_FAINT * len(x):
        if outlying:
            peak, power = _strongest(work.outliers[first:stop], work.ones, work.scores)
            peak, outlying = first + peak, power > OUTLYING * state.power
        if not outlying:
            _correlate(work.residual, shapes.atoms[0], work.matched)
            inner = slice(first + halo, stop - halo)
            peak, power = _strongest(work.matched[inner], work.visible[inner], work.scores)
            if not power > _SIGNIFICANT * noise:
                too_many = False
                break
            peak, faint = peak + first + halo, faint + 1
            power = min(power / work.visible[peak], OUTLYING * state.power)
        start, count = (
            peak - REACH,
            count + (places[margin, 0] <= peak - 2 * halo < places[-margin, 0]),
        )
        source = work.outliers if outlying else work.residual
        row = best_delay(source, start, shapes.atoms) if between_samples else 0
        for _ in range(1 + between_samples):
            atom, around = load(shapes.atoms[row], 0), load(work.outliers, start)
            store(work.outliers, start, around - atom * total(around * conj(atom)))
            work.fitted_at[fitted, 0], work.fitted_at[fitted, 1] = start, row
            _respond(fitted, places, filters, shapes.atoms, work)
            _fit(fitted, noise / power, noise, shapes.atoms, work, y, variances)
            # The slope makes up for an error in the delay, which the signal and the steps cause.
            fitted, row = fitted + 1, row + DELAY_COUNT
            power = min(state.power, 0.1 * power) + 0.003 * power
    if too_many:  # these are no impulses: the noise has risen. Only blank.
        state.residual_noise = min(4 * noise * state.visible, state.power)
        blank_beyond(x, OUTLYING * state.power, work.residual)
        equalize(filters, places, work.residual, y)
        for k in range(len(variances)):
            variances[k] = 0
        return 0
    left = work.matched[first + halo : stop - halo]
    state.residual_noise = _clipped_power(left, _SIGNIFICANT * noise * state.visible)
    return count


@kernel(inline=False)
def blank_beyond(x: NDArray[Any], limit: float, y: NDArray[Any]) -> None:
    """Copy `x` to `y`, with zeros for the samples whose power is over a limit."""
    for n in range(0, len(x), LANES):
        store(y, n, where(abs2(load(x, n)) < limit, load(x, n), zeros(x)))


@kernel(inline=False)
def _respond(
    index: int, places: NDArray[Any], filters: Any, atoms: NDArray[Any], work: Workspace
) -> None:
    """Find what an atom adds to the symbols and the residual, beyond what earlier ones explain."""
    in_residual, in_symbols = work.in_residual[index], work.in_symbols[index]
    start, atom = work.fitted_at[index, 0], atoms[work.fitted_at[index, 1]]
    for n in range(0, len(in_residual), LANES):
        store(in_residual, n, zeros(atom))
    for k in range(0, len(in_symbols), LANES):
        store(in_symbols, k, zeros(atom))
    store(in_residual, start, load(atom, 0))
    reach = _reach(atom)
    # The symbols whose samples the atom touches, and one more to each side for the rounding.
    period = (places[-1, 0] - places[0, 0]) / (len(places) - 1)
    peak = start + REACH - places[0, 0]
    low = max(int((peak - reach - filters.pulse.shape[1]) / period), 0)
    high = min(int((peak + reach) / period) + 2, len(places))
    equalize(filters, places[low:high], in_residual, in_symbols[low:high])
    subtract_pulses(filters, places[low:high], in_symbols[low:high], in_residual)
    for earlier in range(index):
        other = load(atoms[work.fitted_at[earlier, 1]], 0)
        overlap = total(load(in_residual, work.fitted_at[earlier, 0]) * conj(other))
        if abs2(overlap) > _NEGLIGIBLE:
            share = overlap * work.inverse_weights[earlier]
            _subtract(in_residual, work.in_residual[earlier], share)
            _subtract(in_symbols, work.in_symbols[earlier], share)


@kernel(inline=False)
def _fit(
    index: int,
    prior: float,
    noise: float,
    atoms: NDArray[Any],
    work: Workspace,
    y: NDArray[Any],
    variances: NDArray[Any],
) -> None:
    """Estimate an atom's amplitude, and take it out of the residual and the symbols.

    `prior` is the noise's variance over the amplitude's. It settles what the residual cannot tell.
    """
    in_residual, in_symbols = work.in_residual[index], work.in_symbols[index]
    start, atom = work.fitted_at[index, 0], conj(load(atoms[work.fitted_at[index, 1]], 0))
    seen, excess = total(load(in_residual, start) * atom), total(load(work.residual, start) * atom)
    energy = _product(in_residual, in_residual).real
    # With exact filters, `seen` is real and at least `energy`. In a dense cluster their errors can
    # outweigh it, and then plain least squares on the residual keeps the fit from growing.
    if seen.real < max(0.8 * energy, 2 * abs(seen.imag), _EXACT):
        seen, excess = np.complex64(max(energy, _EXACT)), _product(work.residual, in_residual)
    inverse = work.inverse_weights[index] = np.complex64(conj(seen + prior) / abs2(seen + prior))
    amplitude = excess * inverse
    _subtract(work.residual, in_residual, amplitude)
    _subtract(y, in_symbols, amplitude)
    for k in range(0, len(y), LANES):
        store(variances, k, load(variances, k) + abs2(load(in_symbols, k)) * (noise * inverse.real))
    _correlate(in_residual, atoms[0], work.matched)
    least = _LEAST_VISIBLE * work.visible[0]
    for n in range(0, len(work.visible), LANES):
        explained = abs2(load(work.matched, n)) * inverse.real
        store(work.visible, n, maximum(load(work.visible, n) - explained, least))


@kernel
def _reach(atom: NDArray[Any]) -> int:
    """Return how many samples an atom extends from its peak."""
    reach = REACH
    while reach and not (atom[REACH - reach] or atom[REACH + reach]):
        reach -= 1
    return reach


@kernel(inline=False)
def _correlate(x: NDArray[Any], atom: NDArray[Any], y: NDArray[Any]) -> None:
    """Correlate samples with an atom, but for the first set of lanes."""
    reach = _reach(atom)
    for n in range(LANES, len(y), LANES):
        sums = zeros(x)
        for k in range(-reach, reach + 1):
            sums += load(x, n + k) * conj(atom[REACH + k])
        store(y, n, sums)


@kernel(inline=False)
def _product(x: NDArray[Any], other: NDArray[Any]) -> Any:
    """Return Σ x · other*."""
    sums = zeros(x)
    for n in range(0, len(x), LANES):
        sums += load(x, n) * conj(load(other, n))
    return total(sums)


@kernel(inline=False)
def _subtract(x: NDArray[Any], other: NDArray[Any], factor: Any) -> None:
    for n in range(0, len(x), LANES):
        store(x, n, load(x, n) - load(other, n) * factor)


@kernel(inline=False)
def _strongest(x: NDArray[Any], divisors: NDArray[Any], scores: NDArray[Any]) -> tuple[int, float]:
    """Return where |x|² over its divisor is greatest, and its value there."""
    highest = zeros(scores)
    for n in range(0, len(x), LANES):
        store(scores, n, abs2(load(x, n)) / maximum(load(divisors, n), _EXACT))
        highest = maximum(highest, load(scores, n))
    best, place = largest(highest), 0
    while largest(load(scores, place)) < best:
        place += LANES
    while scores[place] < best:
        place += 1
    return place, float(best)


@kernel(inline=False)
def _clipped_power(x: NDArray[Any], limit: float) -> float:
    """Return the mean of |x|², each counted up to a limit. It is never 0."""
    sums = minimum(abs2(load(x, 0)), limit)
    for n in range(LANES, len(x), LANES):
        sums += minimum(abs2(load(x, n)), limit)
    return max(total(sums) / len(x), 1e-6)
