"""The screen: which atom fits best at each start, once outliers have been weighted down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    from_parts,
    is_complex,
    lane_numbers,
    largest,
    load,
    maximum,
    store,
    times,
    where,
    zeros,
)

REACH = 2
"""A cell's envelope is the largest of the medians of this many cells on each side, and its own."""


@kernel
def cell_size(width: int) -> int:
    """Return the distance between two medians of `width` samples, which overlap by two thirds."""
    return max(width // 3, 1)


@kernel(inline=False)
def cell_medians(power: NDArray[Any], width: int, cells: range, medians: NDArray[Any]) -> None:
    """Set the median of the `width` values around each of some cells, by ranking them."""
    size = cell_size(width)
    for cell in cells:
        low = max(min(cell * size + size // 2 - width // 2, len(power) - width), 0)
        lower_half = zeros(power)
        for n in range(0, width, LANES):
            values, smaller = load(power, low + n), zeros(power)
            for k in range(width):
                smaller += where(values > power[low + k], 1.0, zeros(power))
            counts = (smaller <= width // 2) & (lane_numbers(power) < width - n)
            lower_half = maximum(lower_half, where(counts, values, 0.0))
            if n + LANES < width and largest(where(counts, smaller, 0.0)) == width // 2:
                break
        medians[cell] = largest(lower_half)


@kernel(inline=False)
def all_medians(values: NDArray[Any], width: int) -> NDArray[Any]:
    """Return the median of the `width` values around every cell."""
    medians = np.empty(-(-len(values) // cell_size(width)), values.dtype)
    cell_medians(values, width, range(len(medians)), medians)
    return medians


@kernel
def envelope(medians: NDArray[Any], first: int, stop: int) -> float:
    """Return the largest median in a range of cells, which may pass the ends."""
    level = 0.0
    for cell in range(max(first, 0), min(stop, len(medians))):
        level = max(level, medians[cell])
    return level


@kernel
def _fold(x: NDArray[Any], t: int, length: int, folded: NDArray[Any]) -> None:
    """Fold the windows from t on as `dictionaries.fold` folds atoms, with one in each lane."""
    centre, pairs = t + length // 2, (length - 1) // 2
    for m in range(1, pairs + 1):
        late, early = load(x, centre + m), load(x, centre - m)
        store(folded, (pairs - m) * LANES, late - early)
        store(folded, (pairs + m) * LANES, late + early)
    store(folded, pairs * LANES, load(x, centre))
    if length % 2 == 0:
        store(folded, (length - 1) * LANES, load(x, t))


@kernel(inline=False)
def correlate(
    x: NDArray[Any],
    length: int,
    atoms: NDArray[Any],
    supports: NDArray[Any],
    score: NDArray[Any],
    choice: NDArray[Any],
) -> None:
    """Set `score` to the largest |Σ x[t + m]·atom[m]*|² at each t, and `choice` to its atom.

    The atoms come folded.
    """
    # Parts that lie apart load faster than interleaved ones.
    count = len(score) + length - 1
    parts = np.empty((2, count), score.dtype)
    for n in range(count):
        parts[0, n], parts[1, n] = x[n].real, x[n].imag
    real, imag = np.empty(length * LANES, score.dtype), np.empty(length * LANES, score.dtype)
    paired = x.dtype == np.dtype(np.float32)  # then registers allow two atoms to share a load
    for t in range(0, len(score), LANES):
        for part in range(2 if is_complex(x) else 1):
            _fold(parts[part], t, length, imag if part else real)
        best, chosen = zeros(score), zeros(score)
        for q in range(0, len(atoms), 1 + paired):
            other = min(q + paired, len(atoms) - 1)
            one, two = zeros(x), zeros(x)
            first = min(supports[q, 0], supports[other, 0])
            for m in range(first, max(supports[q, 1], supports[other, 1])):
                samples, tap = load(real, m * LANES), atoms[q, np.uintp(m)]
                one += samples * conj(tap)
                if is_complex(x):
                    one += load(imag, m * LANES) * from_parts(x, tap.imag, tap.real)
                if paired:
                    two += samples * conj(atoms[other, np.uintp(m)])
            chosen, best = where(abs2(one) > best, q, chosen), maximum(best, abs2(one))
            if paired:
                chosen, best = where(abs2(two) > best, other, chosen), maximum(best, abs2(two))
        store(score, t, best)
        store(choice, t, chosen)


@kernel(inline=False, reorder=True)
def correlate_recursively(
    x: NDArray[Any],
    length: int,
    poles: NDArray[Any],
    gains: NDArray[Any],
    score: NDArray[Any],
    choice: NDArray[Any],
) -> None:
    """Do what `correlate` does for sinusoidal atoms, at a cost independent of their length.

    For length M, S[t] = Σ x[t + m]·zᵐ obeys S[t] = x[t] + z·S[t + 1] − zᴹ·x[t + M]. Errors add up
    along the way, so keep `score` to a few thousand starts.
    """
    count, nothing = poles.shape[1], x.dtype.type(0)
    cosines, sines = np.zeros(count, x.dtype), np.zeros(count, x.dtype)
    energies = np.empty(count, score.dtype)
    for t in range(len(score) + length - 2, -1, -1):
        entering, leaving = x[t], x[t + length] if t + 1 < len(score) else nothing
        for q in range(count):
            cosine = entering - times(leaving, poles[2, q])
            cosine += times(cosines[q], poles[0, q]) - times(sines[q], poles[1, q])
            sine = times(cosines[q], poles[1, q]) - times(leaving, poles[3, q])
            sine += times(sines[q], poles[0, q])
            cosines[q], sines[q] = cosine, sine
            energies[q] = abs2(cosine * gains[0, q] + sine * gains[1, q])
        if t < len(score):
            best = load(energies, 0)
            for q in range(LANES, count, LANES):
                best = maximum(best, load(energies, q))
            top, chosen = largest(best), np.int32(count)
            for q in range(count):
                chosen = min(chosen, np.int32(count if energies[q] < top else q))
            score[t], choice[t] = top, chosen
