"""Where a pursuit with no stopping rule stops: at the noise around each start."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.local_noise import cell_for, local_noise
from .picking import sample_energies
from .tables import Tables

_STARTS_PER_FALSE_ATOM = 1e5
_SAMPLED = 2048
"""Products of an atom with the residual, which measure its noise."""
_FEW, _ENOUGH = 16, 128
"""A median of so many products is good to a factor of two, and to 20%."""
_SPARSE = 0.3
"""Where the products show less than this share of the power, the residual is mostly signal."""
_SAME_LEVEL = 4.0
"""Scales that differ by more than this factor lie on two sides of a step."""
_QUIETEST = 1e-4
"""No stretch counts as more than 40 dB below the rest, or atoms would go on rounding errors."""
_ROUNDING = 1e-3
"""A quantiser's steps are equal to within this share."""
_FLIPS = 0.002
"""The least share of lone samples that are one step from their neighbours, in such noise."""
_FLICKER = 0.7
"""In steps. Noise with a higher rms has few equal samples, so its medians are right."""


def flicker_level(x: NDArray[Any]) -> float:
    """Return the least rms to assume for noise that only flips the last bit, or 0 if x has none.

    Most samples of such noise are equal, so medians make it seem far weaker than it is.
    """
    steps = np.diff(x.real)
    sizes = abs(steps)
    smallest = sizes.min(initial=math.inf, where=sizes > 0)
    signs = np.sign(steps) * (sizes < smallest * (1 + _ROUNDING))
    if np.count_nonzero(signs[1:] * signs[:-1] < 0) <= _FLIPS * len(x):
        return 0.0
    return _FLICKER * float(smallest) * (math.sqrt(2) if np.iscomplexobj(x) else 1)


def noise_floors(tables: Tables, atoms: NDArray[Any], least: float) -> NDArray[Any]:
    """Return, for each start, the energy that its noise lets an atom reach once in 10⁵ starts.

    The residual's local scale gives the course of the floor. That scale includes the signal, but
    most atoms at most starts miss the signal. So their median product tells what share of it is
    noise. Starts whose scales lie in one octave share that median. Its rms is at least `least`.
    """
    length, starts = atoms.shape[1], len(tables.floors)
    # Median and tail of χ² with two degrees of freedom, or with one.
    median, tail = (math.log(2), 1) if atoms.dtype.kind == "c" else (0.4549, 2)
    energies = np.empty(_SAMPLED)
    sample_energies(tables.weighted, tables.weights, atoms, energies)
    if not energies.any():
        return np.zeros(starts)
    overall = np.median(energies[energies > 0]) / median

    cell = cell_for(length // 2)
    course = local_noise(tables.residual, cell)[1].astype(float)
    scales = np.maximum(course[:starts], course[length - 1 :])
    places = np.arange(_SAMPLED) * starts // _SAMPLED
    sampled = scales[places]
    # Beside a change of level the scale is the louder side's, which the products may not show.
    beside = course.take([places - 2 * cell, places + length + 2 * cell], mode="clip").min(axis=0)
    usable = (energies > 0) & (sampled > 0) & (beside > sampled / _SAME_LEVEL)
    shares = energies[usable] / median / sampled[usable] ** 2
    noise = scales**2 * (np.median(shares) if len(shares) else 1)
    octaves, sampled_octaves = np.frexp(scales)[1], np.frexp(sampled[usable])[1]
    for octave, count in zip(*np.unique(sampled_octaves, return_counts=True), strict=True):
        share, own = np.median(shares[sampled_octaves == octave]), octaves == octave
        if count >= _ENOUGH:
            noise[own] = share * scales[own] ** 2
        if count >= _FEW and share < _SPARSE:  # a loud sound says nothing of the noise under it
            noise[own] = np.minimum(noise[own], overall)
    noise = np.where(scales > 0, np.maximum(noise, _QUIETEST * overall), overall)
    return np.asarray(
        np.maximum(noise, least**2) * (tail * math.log(_STARTS_PER_FALSE_ATOM * len(atoms)))
    )
