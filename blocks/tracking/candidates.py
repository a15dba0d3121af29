"""Stage 5: take the peaks of the weighted energy as candidates, and weigh the evidence for each.

Evidence is on the scale of a log-likelihood ratio: above zero, a candidate is more likely a pulse
than not. Sizes are amplitudes, relative to a typical pulse nearby.
"""

import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, maximum, sqrt, store, where, zeros

from .bands import BANDS, KEPT_FRAMES
from .levels import weigh_bands
from .memory import Memory
from .peaks import is_edge, locate_peak, stands_out
from .shapes import Match, match_shapes

SMALLEST = 0.5
"""Peaks below this share of the threshold for their size are not examined."""
NOISE_FACTOR = 3.5
"""The threshold in units of the noise. The highest peaks of Gaussian noise are typically 2.6."""
CLUTTER_FACTOR = 1.1
"""The threshold in units of the peaks that were rejected lately, as motion makes many."""
PAUSE_FACTOR = 0.3
"""Where the level has fallen, the threshold rises towards this share of the remembered level."""
SAME_PULSES = 0.96
"""With this similarity to a common shape, a fall of the level is a change of gain, not a pause."""
FULL_SIZE = 0.6
"""The share of the expected size from which a peak is no mere side wave."""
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


@kernel
def add_candidates(memory: Memory, frame: int, min_amplitude: float) -> None:
    """Append one frame's candidates to those that are pending."""
    layout, frames, levels, progress = (
        memory.layout,
        memory.frames,
        memory.levels,
        memory.progress[0],
    )
    row, first_step = frame % KEPT_FRAMES, frame * layout.length - layout.margin
    noise, remembered = weigh_bands(levels, row, min(progress["split"], KEPT_FRAMES))
    parts, envelope = frames.sizes[:-1], frames.sizes[-1]
    _measure_sizes(frames.energy[row], levels.gains, levels.pulses[row], parts, envelope)
    least = max(min_amplitude, CLUTTER_FACTOR * progress["clutter"])
    lowest = SMALLEST * max(least, NOISE_FACTOR * noise)
    radius, last_sample = len(layout.energy_window) // 2, progress["samples"] - 1
    last_step = last_sample // layout.stride
    # A pulse at the very end merges with its mirror image, and may peak just beyond the end.
    stop = min(layout.margin + layout.length, last_step - first_step + 2)
    peaks = frames.scratch[0]
    _keep_peaks(envelope, radius, lowest, peaks)
    for step, size in enumerate(peaks[layout.margin : stop], layout.margin):
        if not size:
            continue
        lead = _clearest_lead(parts, step)
        if is_edge(frames.decimated[row, lead], step, layout.pulse):
            continue
        if min(first_step + step, last_step - first_step - step) < radius:
            inwards = 1 if first_step + step < radius else -1
            if not stands_out(frames.repaired[row, lead], step, inwards, layout):
                continue
        new = memory.candidates[progress["pending"]]
        match = match_shapes(memory.shapes, frames.bands[row], levels.gains, step)
        new["size"], new["score"] = size, size / max(noise, LEAST_NOISE)
        expected = 1.0 if match.common > SAME_PULSES else max(remembered, 1.0)
        _weigh_evidence(new, match, least, noise, expected)
        if new["evidence"] > HOPELESS:
            peak, amplitude = locate_peak(frames, row, lead, step, layout, progress["polarity"])
            start = abs(first_step * layout.stride + peak)  # both ends are mirrored
            new["start"] = max(min(start, 2 * last_sample - start), 0)
            new["frame"], new["step"], new["amplitude"] = frame, step, amplitude
            progress["pending"] += 1


@kernel
def _weigh_evidence(new: Any, match: Match, least: float, noise: float, expected: float) -> None:
    """Fill in a candidate's shape and evidence.

    `least` is the threshold without noise, and `expected` the size of a pulse, over 1 in a pause.
    """
    size = new["size"]
    threshold = math.hypot(max(least, PAUSE_FACTOR * (expected - 1)), NOISE_FACTOR * noise)
    # Being larger than expected is no evidence, so that the peaks of noise alone have none.
    new["size_evidence"] = SIZE_EVIDENCE * math.log(min(size, expected) / threshold)
    new["evidence"] = new["size_evidence"] + SHAPE_EVIDENCE * max(match.fit - CHANCE_FIT, 0.0)
    # In a clean signal, being on time must not turn a small wave into a pulse.
    new["rhythm_weight"] = min(max(noise / expected / RHYTHM_NOISE, new["evidence"] / SURE), 1.0)
    new["full_size"] = size > FULL_SIZE * expected
    new["shape"], new["lag"] = match.shape, match.lag
    new["similarity"], new["fit"] = match.similarity, match.fit


@kernel
def _measure_sizes(
    energy: NDArray[Any],
    gains: NDArray[Any],
    pulses: NDArray[Any],
    parts: NDArray[Any],
    envelope: NDArray[Any],
) -> None:
    """Work out each lead's part of the size at each step, and the sum of the parts.

    Bands add as energies, but leads as amplitudes, so that an artefact in one lead counts less.
    """
    envelope.fill(0)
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


@kernel
def _clearest_lead(parts: NDArray[Any], step: int) -> int:
    clearest = 0
    for lead in range(1, len(parts)):
        if parts[lead, step] > OTHER_LEAD * parts[clearest, step]:
            clearest = lead
    return clearest


@kernel
def _keep_peaks(values: NDArray[Any], radius: int, lowest: float, peaks: NDArray[Any]) -> None:
    """Copy the values that are above `lowest` and all within a radius, and zero the others."""
    for n in range(radius, len(values), LANES):
        before, after = zeros(values) + lowest, zeros(values)
        for distance in range(1, radius + 1):
            before = maximum(before, load(values, n - distance))
            after = maximum(after, load(values, n + distance))
        centre = load(values, n)
        store(peaks, n, where((centre > before) & (centre >= after), centre, 0.0))
