"""Stage 3: measure how large the pulses and the noise are in each band, and weigh the bands.

The level of the pulses is the median, over the frames around one, of each frame's highest energy.
That follows a sudden change of gain at once. In a pause it falls to whatever is left, so the level
of the latest accepted pulses is remembered beside it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, largest, load, maximum, where, zeros

from .bands import BANDS, KEPT_FRAMES

QUIET_SHARE = 0.35
"""The noise is the energy that this share of a frame stays below. Fast pulses fill the rest."""
BURST_SHARE = 0.3
"""How much of a single frame's excess noise counts. More would hide a run of fast pulses."""
CLEAN = 10.0**2
"""Bands whose pulses have this many times the noise's energy count about alike."""
MEMORY_SHARE = 0.7
"""The share of the remembered energy below which a band's level has fallen."""
MEMORY_RATE = 0.3
"""How far the remembered level moves towards the present one with each pulse, on a log scale."""


class Levels(NamedTuple):
    """Energies, with a column for each band of each lead and a row for each kept frame."""

    highest: NDArray[Any]
    quiet: NDArray[Any]
    pulses: NDArray[Any]
    """The level of the pulses around each frame."""
    remembered: NDArray[Any]
    """One row; zero until pulses have been accepted."""
    gains: NDArray[Any]
    """One row: the factors on the present frame's bands that give a typical pulse the energy 1."""
    scratch: NDArray[Any]


def empty_levels(leads: int, dtype: Any) -> Levels:
    highest, quiet, pulses = np.zeros((3, KEPT_FRAMES, leads * BANDS), dtype)
    remembered, gains = np.zeros((2, leads * BANDS))
    return Levels(highest, quiet, pulses, remembered, gains, np.zeros(LANES, dtype))


@kernel
def measure_frame(energy: NDArray[Any], first: int, stop: int, levels: Levels, row: int) -> None:
    """Note the highest and the quiet energy of each band, between two steps."""
    picks = levels.scratch
    for band in range(len(energy)):
        inside, highest = energy[band, first:stop], zeros(energy)
        for n in range(0, len(inside), LANES):
            highest = maximum(highest, load(inside, n))
        for pick in range(LANES):
            picks[pick] = inside[pick * len(inside) // LANES]
        levels.highest[row, band] = largest(highest)
        levels.quiet[row, band] = _ranked(picks, int(QUIET_SHARE * LANES))


@kernel
def weigh_bands(levels: Levels, row: int, rows: int) -> tuple[float, float]:
    """Set the gains for one frame, from the first `rows` rows. Clean bands get the most weight.

    Returns the noise and the remembered level, as amplitudes relative to a typical pulse nearby.
    """
    gains, pulses = levels.gains, levels.pulses[row]
    present = noise = remembered = 0.0
    for first in range(0, len(gains), BANDS):
        # A lead is weighed by the pulses that it has now, so that a dead one drops out. Its bands
        # are weighed by the pulses that it had, so that what is left in a pause is judged alike.
        lead_weight = band_weights = lead_present = lead_noise = lead_remembered = 0.0
        for band in range(first, first + BANDS):
            pulses[band] = _median(levels, levels.highest, band, rows)
            quiet = _median(levels, levels.quiet, band, rows)
            quiet += BURST_SHARE * max(levels.quiet[row, band] - quiet, 0.0)
            expected = max(pulses[band], MEMORY_SHARE * levels.remembered[band])
            gains[band] = 0.0
            if _has_signal(levels, row, band):
                weight = _weight(expected, quiet)
                gains[band] = weight / expected
                lead_weight += _weight(pulses[band], quiet)
                band_weights += weight
                lead_present += gains[band] * pulses[band]
                lead_noise += gains[band] * quiet
                lead_remembered += gains[band] * levels.remembered[band]
        share = lead_weight / band_weights if band_weights else 0.0
        for band in range(first, first + BANDS):
            gains[band] *= share
        present += share * lead_present
        noise += share * lead_noise
        remembered += share * lead_remembered
    if not present:
        return math.inf, 0.0
    for band in range(len(gains)):
        gains[band] /= present
    return math.sqrt(noise / present), math.sqrt(remembered / present)


@kernel
def remember_level(levels: Levels, row: int) -> None:
    """Move the remembered level towards that of a frame with a sure pulse."""
    for band in range(len(levels.remembered)):
        old, new = levels.remembered[band], levels.pulses[row, band]
        levels.remembered[band] = old * min(new / old, 2.0) ** MEMORY_RATE if old else new


@kernel
def _weight(pulse_energy: float, noise_energy: float) -> float:
    """The square of the signal-to-noise ratio, which is the best weight for summing energies."""
    return 1 / (noise_energy / pulse_energy + 1 / CLEAN) ** 2


@kernel
def _has_signal(levels: Levels, row: int, band: int) -> bool:
    """False for a flat line, and for an energy so small that its gain would overflow."""
    return bool(levels.highest[row, band] > np.finfo(levels.highest.dtype).tiny * CLEAN**2)


@kernel
def _median(levels: Levels, table: NDArray[Any], band: int, rows: int) -> float:
    """Over the frames that have a signal, as a flat line says nothing of pulses or of noise."""
    count = 0
    for row in range(rows):
        levels.scratch[count] = table[row, band]
        count += _has_signal(levels, row, band)
    return _ranked(levels.scratch[:count], count // 2)


@kernel(inline=False)
def _ranked(values: NDArray[Any], rank: int) -> float:
    """`np.sort(values)[rank]` of up to `LANES` values, none negative, all ranked at once."""
    lanes, smaller = load(values, 0), zeros(values)
    for value in values:
        smaller += where(lanes > value, 1.0, zeros(values))
    return float(largest(where(smaller <= rank, lanes, 0.0)))
