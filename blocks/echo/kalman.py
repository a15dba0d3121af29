"""The partitioned frequency-domain Kalman filter (Kuech, Mabande and Enzner, 2014).

The echo path is cut into partitions of one frame. In each bin, partition p has a weight W with a
variance P, and sees the far end's spectrum X of p frames ago. With E the error's spectrum,

    S = Σ P·|X|² + noise / g        W += P·X*·E / S        P −= c·P²·|X|² / S

where g = 1 / (1 + |E|² / σ²) is the bin's correntropy weight, under a Cauchy kernel whose size σ
follows the recent errors. So a bin stops learning in the very frame in which the near end starts
to talk in it, while the bins between that voice's harmonics go on.
"""

from typing import NamedTuple

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros

from .spectra import TINY, FarEnd
from .transform import Array, Transform, copy, forward, inverse

# These were tuned together on the calls that docs/accuracy.md names.
_NOISE_MEMORY = 0.6  # a frame's forgetting factor; speech changes within three frames
_NOISE_SHARE = 0.45  # of the error's power; the rest is taken to be echo that is still to learn
_CERTAINTY = 0.35  # c; it is 0.5 in theory, but successive frames of speech are much alike
_DRIFT = 5e-5  # the variance that a frame adds, over |W|²; faster changes are left to the monitor
_FRAMES_TO_CONSTRAIN = 8  # each partition is cut back to its length at least this often


class Path(NamedTuple):
    """The estimate of the echo path. Each array has a row for each partition."""

    weights: Array
    variances: Array
    energies: Array
    """The mean of |W|², which is the energy of the partition's taps."""
    priors: Array
    """The variance that it has been given so far because of the energy in the one before it."""


def empty_path(partitions: int, frame: int) -> Path:
    shapes = (partitions, 2 * frame), (partitions, frame), (partitions,), (partitions,)
    return Path(*(aligned_zeros(shape, float) for shape in shapes))


class Innovation(NamedTuple):
    """The spectra of the latest frame."""

    echo: Array
    error: Array
    powers: Array
    """The error's `band_powers`."""
    noise: Array
    """Their running mean."""
    variances: Array
    """S, the power that the filter expects of the error."""
    precisions: Array
    """1 / S."""


def empty_innovation(frame: int) -> Innovation:
    sizes = 2 * frame, 2 * frame, frame, frame, frame, frame
    return Innovation(*(aligned_zeros((size,), float) for size in sizes))


@kernel(inline=False, reorder=True)
def predict(path: Path, far: FarEnd, newest: int, innovation: Innovation) -> None:
    """Set the echo's spectrum to Σ W·X, and the variances to Σ P·|X|².

    The first partition sees the far end's frame number `newest`.
    """
    expected, bins = innovation.variances, len(innovation.variances)
    real, imag = innovation.echo[:bins], innovation.echo[bins:]
    for k in range(bins):
        real[k] = imag[k] = expected[k] = 0.0
    for partition in range(len(path.weights)):
        row = (newest - partition) % len(far.spectra)
        w_real, w_imag = path.weights[partition, :bins], path.weights[partition, bins:]
        x_real, x_imag = far.spectra[row, :bins], far.spectra[row, bins:]
        for k in range(bins):
            real[k] += w_real[k] * x_real[k] - w_imag[k] * x_imag[k]
            imag[k] += w_real[k] * x_imag[k] + w_imag[k] * x_real[k]
        variances, powers = path.variances[partition], far.powers[row]
        for k in range(bins):
            expected[k] += variances[k] * powers[k]


@kernel(inline=False)
def weigh_errors(innovation: Innovation, kernel_width: float) -> None:
    """Add the weighted noise to the variances. σ is `kernel_width` times the recent errors' rms."""
    _, _, powers, noise, variances, precisions = innovation
    sharpness = 1 / kernel_width**2
    for k in range(len(powers)):
        variances[k] += _NOISE_SHARE * (noise[k] + sharpness * powers[k]) + TINY  # noise / g
        precisions[k] = 1 / variances[k]
        noise[k] = _NOISE_MEMORY * noise[k] + (1 - _NOISE_MEMORY) * powers[k]


@kernel(inline=False, reorder=True)
def correct(path: Path, far: FarEnd, newest: int, innovation: Innovation) -> None:
    """Take the Kalman step, in the weights and in their variances."""
    precisions, bins = innovation.precisions, len(innovation.precisions)
    e_real, e_imag = innovation.error[:bins], innovation.error[bins:]
    for partition in range(len(path.weights)):
        row = (newest - partition) % len(far.spectra)
        w_real, w_imag = path.weights[partition, :bins], path.weights[partition, bins:]
        x_real, x_imag = far.spectra[row, :bins], far.spectra[row, bins:]
        variances, energy = path.variances[partition], 0.0
        for k in range(bins):
            x, gain = complex(x_real[k], x_imag[k]), variances[k] * precisions[k]
            step = x.conjugate() * complex(e_real[k], e_imag[k])
            real, imag = w_real[k] + gain * step.real, w_imag[k] + gain * step.imag
            learned = min(_CERTAINTY * gain * (x.real**2 + x.imag**2), 1.0)
            w_real[k], w_imag[k], power = real, imag, real**2 + imag**2
            variances[k] = variances[k] * (1 - learned) + _DRIFT * power
            energy += power
        path.energies[partition] = energy / bins


@kernel(inline=False)
def constrain(path: Path, transform: Transform, number: int) -> None:
    """Cut some partitions back to one frame of taps, as the steps spread them over two.

    They take turns by the frame's `number`. Cutting all in each frame would gain only 0.2 dB.
    """
    weights = path.weights
    count = max(len(weights) // _FRAMES_TO_CONSTRAIN, 2)
    for turn in range(number * count, (number + 1) * count):
        partition = weights[turn % len(weights)]
        inverse(transform, partition)
        for n in range(len(partition) // 2, len(partition)):
            partition[n] = 0.0
        forward(transform, partition)


@kernel(inline=False)
def slide(path: Path, distance: int) -> None:
    """Let the partitions start `distance` frames later. Those that stay keep what they know."""
    weights, variances, energies, priors = path
    count = len(weights)
    for step in range(count):
        target = step if distance > 0 else count - 1 - step
        source = min(max(target + distance, 0), count - 1)
        kept = 1.0 if source == target + distance else 0.0
        copy(weights[source], weights[target], kept)
        copy(variances[source], variances[target], kept)
        energies[target], priors[target] = kept * energies[source], kept * priors[source]
