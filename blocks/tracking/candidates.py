"""Stage 5: take the peaks of the weighted energy as candidates, and weigh the evidence for each.

Evidence is on the scale of a log-likelihood ratio: above zero, a candidate is more likely a pulse
than not. Sizes are amplitudes, relative to a typical pulse nearby.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, sqrt, store, zeros

from .bands import BANDS, KEPT_FRAMES, Frames, Layout
from .levels import Levels
from .peaks import is_edge, locate_peak
from .shapes import Shapes, match_shapes

CANDIDATE = np.dtype(
    [
        ("start", "i8"),  # the input sample at its peak
        ("frame", "i8"),
        ("step", "i8"),  # in that frame's arrays
        ("size", "f8"),
        ("score", "f8"),  # size over noise
        ("amplitude", "f8"),  # signed, in the input's units
        ("shape", "i8"),
        ("lag", "i8"),
        ("similarity", "f8"),
        ("size_evidence", "f8"),
        ("evidence", "f8"),  # of size and shape together
        ("rhythm_weight", "f8"),  # from 0 to 1
        # The best path that ends with this candidate:
        ("total", "f8"),
        ("previous", "i8"),
        ("link", "f8"),  # the evidence in the interval since that one
        ("interval", "f8"),  # its typical one, in samples; 0 if it has none yet
        ("irregularity", "f8"),  # the mean share by which intervals differ from that
        ("chosen", "?"),
    ],
    align=True,
)

SMALLEST = 0.5
"""Peaks below this share of the threshold for their size are not examined."""
NOISE_FACTOR = 3.5
"""The threshold in units of the noise. The highest peaks of Gaussian noise are typically 2.6."""
PAUSE_FACTOR = 0.3
"""Where the level has fallen, the threshold rises towards this share of the remembered level."""
SAME_PULSES = 0.96
"""With this similarity to a common shape, a fall of the level is a change of gain, not a pause."""
SIZE_EVIDENCE = 4.0
"""For each factor of e by which a candidate passes the threshold."""
SHAPE_EVIDENCE = 10.0
"""For each unit by which the fit to a known shape passes `CHANCE_FIT`."""
CHANCE_FIT = 0.6
"""About how well a peak of noise fits the best of the shapes."""
HOPELESS = -5.0
"""No rhythm makes up for less evidence than this."""
RHYTHM_NOISE = 0.2
"""With this much noise, the rhythm counts in full even for a candidate with no evidence."""
SURE = 3.0
"""The evidence for a pulse that needs no help from the rhythm."""
OTHER_LEAD = 10.0
"""Peaks lie differently in each lead, so a later lead must show a pulse this many times as well."""
LEAST_NOISE = 1e-3
"""It keeps the score of a pulse finite in a signal without noise."""


@kernel(inline=False)
def add_candidates(
    candidates: NDArray[Any],
    count: int,
    frame: int,
    samples: int,
    layout: Layout,
    frames: Frames,
    levels: Levels,
    shapes: Shapes,
    noise: float,
    remembered: float,
    min_amplitude: float,
    polarity: float,
) -> int:
    """Append one frame's candidates to the first `count`, and return the new count."""
    row, first = frame % KEPT_FRAMES, frame * layout.length - layout.margin
    stop = min(layout.margin + layout.length, samples // layout.stride - first + 2)
    parts, envelope = _envelopes(frames.energy[row], levels.gains, levels.pulses[row])
    lowest = SMALLEST * max(min_amplitude, NOISE_FACTOR * noise)
    radius = len(layout.energy_window) // 2
    for step in range(layout.margin, stop):
        size = envelope[step]
        if not size > lowest or not _is_peak(envelope, step, radius):
            continue
        lead = _clearest_lead(parts, step)
        if is_edge(frames.decimated[row, lead], step, layout.pulse):
            continue
        match = match_shapes(shapes, frames.bands[row], levels.gains, step)
        expected = 1.0 if match.common > SAME_PULSES else max(remembered, 1.0)
        least = max(min_amplitude, PAUSE_FACTOR * (expected - 1))
        threshold = math.sqrt(least**2 + (NOISE_FACTOR * noise) ** 2)
        # Being larger than expected is no evidence, so that the peaks of noise alone have none.
        size_evidence = SIZE_EVIDENCE * math.log(min(size, expected) / threshold)
        evidence = size_evidence + SHAPE_EVIDENCE * max(match.fit - CHANCE_FIT, 0.0)
        if evidence < HOPELESS:
            continue
        peak, amplitude = locate_peak(frames, row, lead, step, layout, polarity)
        new = candidates[count]
        start = abs(first * layout.stride + peak)  # the signal is mirrored at both ends
        new["start"] = max(min(start, 2 * (samples - 1) - start), 0)
        new["frame"], new["step"], new["amplitude"] = frame, step, amplitude
        new["size"], new["score"] = size, size / max(noise, LEAST_NOISE)
        new["shape"], new["lag"], new["similarity"] = match.shape, match.lag, match.similarity
        new["size_evidence"], new["evidence"] = size_evidence, evidence
        # In a clean signal, being on time must not turn a small wave into a pulse.
        new["rhythm_weight"] = min(max(noise / expected / RHYTHM_NOISE, evidence / SURE), 1.0)
        count += 1
    return count


@kernel
def _envelopes(
    energy: NDArray[Any], gains: NDArray[Any], pulses: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each lead's part of the size at each step, and the sum of the parts.

    Bands add as energies, but leads as amplitudes, so that an artefact in one lead counts less.
    """
    parts = np.empty((len(gains) // BANDS, energy.shape[1]), energy.dtype)
    envelope = np.zeros(energy.shape[1], energy.dtype)
    for lead in range(len(parts)):
        share = 0.0
        for band in range(lead * BANDS, (lead + 1) * BANDS):
            share += gains[band] * pulses[band]
        for n in range(0, len(envelope), LANES):
            summed = zeros(energy)
            for band in range(lead * BANDS, (lead + 1) * BANDS):
                summed += gains[band] * load(energy[band], n)
            store(parts[lead], n, sqrt(share * summed))
            store(envelope, n, load(envelope, n) + load(parts[lead], n))
    return parts, envelope


@kernel
def _clearest_lead(parts: NDArray[Any], step: int) -> int:
    clearest = 0
    for lead in range(1, len(parts)):
        if parts[lead, step] > OTHER_LEAD * parts[clearest, step]:
            clearest = lead
    return clearest


@kernel
def _is_peak(values: NDArray[Any], at: int, radius: int) -> bool:
    for distance in range(1, radius + 1):
        if values[at - distance] >= values[at] or values[at + distance] > values[at]:
            return False
    return True
