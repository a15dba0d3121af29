"""Find echo that the filter has missed, and raise its variances so that it learns that echo.

A Kalman filter that is sure of a wrong path takes the echo for the near end, and never recovers.
But the near end is independent of the far end, and echo is not. So two tests watch the error:

- its coherence with the far end at each lag, which shows a new path and where it lies;
- its correlation with the estimated echo, which shows within a few frames that a path has gone.

The variances start at 0, and only these tests raise them. So the filter assumes nothing about the
levels, and leaves a microphone that hears no echo as it is.
"""

from typing import Any, NamedTuple

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros
from corrflow.runtime.simd import LANES, abs2, load, store, total

from .kalman import Innovation, Path
from .spectra import TINY, FarEnd
from .transform import Array, copy

WATCHED_BINS = 128
"""The coherence is taken in the lowest bins: up to about 4 kHz, where speech has its power."""
CHANCE_COHERENCE = 1.7
"""Independent signals have a coherence of 1, and two voices seldom reach this."""

# These were tuned together on the calls that docs/accuracy.md names.
_MEMORY = 0.87  # a frame's forgetting factor, for both tests
_LEVEL_MEMORY = 0.8
_LIMITING = 0.4  # it keeps a frame with a very small error from outweighing all that follow
_MISSED_VARIANCE = 20  # times the missed energy, which is underestimated just after a change
_LIKELY_SHARE = (
    0.1  # a partition with less of the strongest one's energy is less likely to miss any
)
_CLEAR_COHERENCE = 2.3  # so it needs this coherence, or long filters would have many false alarms
_ECHO_LIMITING = 0.3  # as `_LIMITING`, in the second test
_LEAST_EVIDENCE = 50  # an estimated echo that stands out in fewer bins than this proves little
_CHANCE_MISMATCH = 0.4  # the mismatch that double talk seldom reaches
_MISMATCH_VARIANCE = 8  # times |mismatch · W|²
_MISMATCH_SPREAD = 0.15  # the share of that energy that counts as missed, in all bins alike
_SHRINKING = 0.25  # the share of a path that has gone that is dropped in each frame
_NEXT_SHARE = 0.12  # of a partition's missed energy, that the next is taken to miss too
_TAIL_SHARE = 0.3  # of it, for all later ones together: a room's tail is too diffuse to test
_TAIL_DECAY = 0.01  # of that tail's power, over the filter's length
_PRIOR_SHARE = 0.7  # of a partition's energy, that is expected in the next


class Monitor(NamedTuple):
    """The state of both tests. Lags are in frames."""

    far: Array
    """A ring like those of `FarEnd`: the watched bins' real and imaginary parts."""
    error: Array
    """The same two rows for the latest error, and its variance S in a third."""
    sums: Array
    """For each lag, running sums of weighted X*·E (two rows), of its power, and of |X|²."""
    coherences: Array
    """For each lag, the power of the sum of X*·E over the sum of its powers."""
    missed: Array
    """For each lag, the energy of the taps that would explain that coherence."""
    levels: Array
    """Running sums of the power of the far end and of the error."""
    match: Array
    """Running sums of the weighted error times the estimated echo, and of that echo's power."""


def empty_monitor(lags: int) -> Monitor:
    bins = WATCHED_BINS
    shapes = (lags, 2, bins), (3, bins), (lags, 4, bins), (lags,), (lags,), (2,), (2,)
    return Monitor(*(aligned_zeros(shape, float) for shape in shapes))


@kernel(inline=False)
def watch_far_frame(monitor: Monitor, far: FarEnd, order: Array, number: int) -> None:
    """Copy the watched bins of the far end's frame `number`."""
    row = number % len(far.spectra)
    spectrum, watched = far.spectra[row], monitor.far[row]
    imag = spectrum[len(order) :]
    for k in range(WATCHED_BINS):
        watched[0, k], watched[1, k] = spectrum[order[k]], imag[order[k]]


@kernel(inline=False, reorder=True)
def watch_error(monitor: Monitor, innovation: Innovation, order: Array, newest: int) -> None:
    """Copy the watched bins of the error, and update the levels."""
    error, imag = monitor.error, innovation.error[len(order) :]
    far, far_power, error_power = monitor.far[newest % len(monitor.far)], 0.0, 0.0
    for k in range(WATCHED_BINS):
        error[0, k], error[1, k] = innovation.error[order[k]], imag[order[k]]
        error[2, k] = innovation.variances[order[k]]
        far_power += far[0, k] ** 2 + far[1, k] ** 2
        error_power += error[0, k] ** 2 + error[1, k] ** 2
    monitor.levels[0] = _LEVEL_MEMORY * monitor.levels[0] + far_power
    monitor.levels[1] = _LEVEL_MEMORY * monitor.levels[1] + error_power


@kernel(inline=False)
def measure_coherences(monitor: Monitor, number: int, first: int, stop: int) -> None:
    """Update each lag's coherence and missed energy, for the error of frame `number`.

    Lags beyond the partitions, which lie from `first` to `stop`, take turns to save time.
    """
    far, error, all_sums, coherences, missed, levels, _ = monitor
    limiting = _LIMITING * levels[1] / levels[0] if levels[0] > 0 else 0.0
    for lag in range(len(missed)):
        if (lag + number) % 2 and not first <= lag < stop:
            continue
        x, sums, coherence, sensitivity = far[(number - lag) % len(far)], all_sums[lag], 0.0, 0.0
        for k in range(0, WATCHED_BINS, LANES):
            x_real, x_imag = load(x[0], k), load(x[1], k)
            power = x_real * x_real + x_imag * x_imag
            weight = 1 / (load(error[2], k) + limiting * power)
            real = weight * (x_real * load(error[0], k) + x_imag * load(error[1], k))
            imag = weight * (x_real * load(error[1], k) - x_imag * load(error[0], k))
            share = 1 / (_accumulate(sums[2], k, _MEMORY**2, real * real + imag * imag) + TINY)
            real, imag = (
                _accumulate(sums[0], k, _MEMORY, real),
                _accumulate(sums[1], k, _MEMORY, imag),
            )
            coherence += total((real * real + imag * imag) * share)
            sensitivity += total(abs2(_accumulate(sums[3], k, _MEMORY, weight * power)) * share)
        coherences[lag] = coherence / WATCHED_BINS
        is_echo = coherences[lag] > CHANCE_COHERENCE
        missed[lag] = (coherence - WATCHED_BINS) / sensitivity if is_echo else 0.0


@kernel
def _accumulate(sums: Array, at: int, memory: float, lanes: Any) -> Any:
    """Add lanes to running sums, and return those."""
    updated = memory * load(sums, at) + lanes
    store(sums, at, updated)
    return updated


@kernel(inline=False, reorder=True)
def measure_mismatch(monitor: Monitor, innovation: Innovation) -> float:
    """Return the share of the estimated echo that is in the error, or 0 if it may be chance.

    This mismatch is −1 for a path that has gone, and 1 for one that has doubled.
    """
    echo, error, _, noise, _, _ = innovation
    echo_imag, error_imag, products, powers = echo[len(noise) :], error[len(noise) :], 0.0, 0.0
    for k in range(len(noise)):
        power = echo[k] ** 2 + echo_imag[k] ** 2
        weight = 1 / (noise[k] + _ECHO_LIMITING * power + TINY)
        products += weight * (error[k] * echo[k] + error_imag[k] * echo_imag[k])
        powers += weight * power
    match = monitor.match
    match[0], match[1] = _MEMORY * match[0] + products, _MEMORY * match[1] + powers
    mismatch: float = match[0] / (match[1] + _LEAST_EVIDENCE)
    return mismatch if abs(mismatch) > _CHANCE_MISMATCH else 0.0


@kernel(inline=False)
def drop_mismatch(path: Path, mismatch: float) -> None:
    """Doubt each weight by its share of the mismatch, and shrink a path that has gone."""
    weights, variances, _, _ = path
    for partition in range(len(weights)):
        real, variance = weights[partition], variances[partition]
        imag = real[len(variance) :]
        for k in range(len(variance)):
            doubt = _MISMATCH_VARIANCE * mismatch**2 * (real[k] ** 2 + imag[k] ** 2)
            variance[k] = max(variance[k], doubt)
        copy(real, real, 1 + _SHRINKING * min(max(mismatch, -1.0), 0.0))


@kernel(inline=False)
def raise_variances(path: Path, monitor: Monitor, first: int, mismatch: float) -> None:
    """Give each partition the variance that the tests ask for. The first is at lag `first`."""
    _, variances, energies, priors = path
    count, strongest = len(energies), energies.max()
    decay, before, tail = np.power(_TAIL_DECAY, 1 / count), 0.0, 0.0
    for partition in range(count):
        is_likely = energies[partition] >= _LIKELY_SHARE * strongest
        is_clear = monitor.coherences[first + partition] > _CLEAR_COHERENCE
        missed = monitor.missed[first + partition] if is_likely or is_clear else 0.0
        own = max(missed, _MISMATCH_SPREAD * mismatch**2 * energies[partition])
        tail = max(tail * decay, _TAIL_SHARE * own / count)
        least, before = _MISSED_VARIANCE * max(own, _NEXT_SHARE * before, tail), own
        prior = _PRIOR_SHARE * energies[partition - 1] if partition else 0.0
        added = max(prior - priors[partition], 0.0)
        priors[partition] += added
        variance = variances[partition]
        for k in range(len(variance)):
            variance[k] = max(variance[k] + added, least)
