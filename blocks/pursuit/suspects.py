"""Finding where the clicks may be: among the outliers that a robust pursuit leaves."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.block.context import Context
from corrflow.runtime.simd import LANES, largest, load, maximum, zeros

from .core import Pursuit
from .dictionaries import make_dictionary
from .screening import REACH, all_medians, cell_size, envelope
from .tables import Criterion

_ATOM_LENGTH = 64  # samples, or a multiple of this if the clicks are long
_ATOMS_PER_ATOM_LENGTH = 1.25  # on speech, 0.5 loses 1 to 2 dB, and 2.5 gains nothing
# These three are in local medians of the magnitude, of which σ of Gaussian noise is 1.5.
_KERNEL = 5.0  # the pursuit's β; 3 loses 2 dB on short clicks, and 8 loses 15 dB on long ones
_OUTLIER = 3.5  # a larger sample or residual is suspect; 2.5 loses up to 4 dB, and 7 up to 3
_SHARP = 8.0  # a second difference beyond this, 5.4σ, is worth a model
_BRIDGED = 3  # the longest gap within one click, in samples


def find_suspects(
    signal: NDArray[Any], longest: int, refillable: int, context: Context
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the signal with a sparse model in place of the suspects, and where those are.

    Clicks are up to `longest` samples; runs of suspects over `refillable` are dropped.
    """
    width = 2 * longest + 9  # the longest click is less than half of a median's samples
    length = _ATOM_LENGTH * math.ceil(4 * longest / (3 * _ATOM_LENGTH))  # and ¾ of an atom at most
    scaled, bends, unit = _scaled_and_bends(signal)
    sharp = _outliers(bends, width, _SHARP) | _outliers(scaled, width, _OUTLIER)
    filled, suspects = signal.copy(), np.zeros(len(signal), bool)
    # The stretches that are worth a model are pursued end to end, as one signal.
    near = np.flatnonzero(_widen(sharp, length))
    if len(near):
        atoms, residual = make_dictionary("dct", length, scaled.dtype), scaled[near]
        criterion = Criterion(beta=0.0, factor=_KERNEL, width=width)
        pursuit = Pursuit(residual, atoms, criterion, context, tiled=False)
        pursuit.run(round(_ATOMS_PER_ATOM_LENGTH * len(near) / length))
        suspects[near] = _outliers(residual, width, _OUTLIER)
        suspects &= _widen(sharp, longest // 2)
        _join_runs(suspects, refillable)
        hit = np.flatnonzero(suspects[near])
        filled[near[hit]] = pursuit.model()[hit] * unit
    return filled, suspects


@kernel(inline=False)
def _scaled_and_bends(signal: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], float]:
    """Return the signal and its second differences, in units of its peak; and that peak.

    Both arrays are in single precision.
    """
    peaks = zeros(signal)
    for n in range(0, len(signal), LANES):
        peaks = maximum(peaks, abs(load(signal, n)))
    unit, last = max(largest(peaks), 1e-300), len(signal) - 1
    scaled, bends = np.empty(len(signal), np.float32), np.empty(len(signal), np.float32)
    for n in range(len(signal)):
        scaled[n] = signal[n] * (1 / unit)
    for n in range(last - 1):
        bends[n + 1] = (scaled[n + 2] - scaled[n + 1]) - (scaled[n + 1] - scaled[n])
    bends[0], bends[last] = scaled[1] - scaled[0], scaled[last - 1] - scaled[last]
    return scaled, bends, unit


@kernel(inline=False)
def _outliers(x: NDArray[Any], width: int, factor: float) -> NDArray[Any]:
    """Return where |x| is over `factor` times the largest of the nearby medians of |x|."""
    size, magnitudes = cell_size(width), np.empty(len(x), x.dtype)
    for n in range(len(x)):
        magnitudes[n] = abs(x[n])
    medians, found = all_medians(magnitudes, width), np.empty(len(x), np.bool_)
    for cell in range(len(medians)):
        limit = factor * envelope(medians, cell - REACH, cell + REACH + 1)
        for n in range(cell * size, min((cell + 1) * size, len(x))):
            found[n] = magnitudes[n] > limit
    return found


@kernel(inline=False)
def _widen(marks: NDArray[Any], reach: int) -> NDArray[Any]:
    """Return the samples that lie within `reach` of a marked one."""
    wide, done = np.zeros(len(marks), np.bool_), 0
    for n in range(len(marks)):
        if marks[n]:
            first, done = max(n - reach, done), min(n + reach + 1, len(marks))
            for k in range(first, done):
                wide[k] = True
    return wide


@kernel(inline=False)
def _join_runs(suspects: NDArray[Any], longest: int) -> None:
    """Bridge small gaps, as a burst passes through zero, and drop runs too long to refill."""
    start = stop = 0
    for n in range(len(suspects)):
        if suspects[n]:
            if n - stop > min(stop - start, _BRIDGED):
                start = n
            refillable = n - start < longest
            for k in range(max(start, stop) if refillable else start, n + 1):
                suspects[k] = refillable
            stop = n + 1
