"""Run the stages frame by frame, and learn from the pulses that are settled."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only

from .bands import KEPT_FRAMES, Frames, Layout, empty_frames, split_frame
from .candidates import CANDIDATE, add_candidates
from .levels import Levels, empty_levels, measure_frame, remember_level, weigh_bands
from .path import choose_path
from .shapes import (
    AVERAGED_PULSES,
    KNOWN_USES,
    SAME_SHAPE,
    Shapes,
    empty_shapes,
    learn_shape,
    match_shapes,
    vacate_shape,
)

AHEAD = KEPT_FRAMES // 2
"""The frames after one that its levels need."""
LEARNED = 1.7
"""The evidence that a pulse needs to be averaged into a shape that it resembles."""
POLARITY_RATE = 0.1
MEMORY_GAPS = 40
"""After so many times `max_gap` without a pulse, smaller pulses of a new shape are accepted."""

PROGRESS = np.dtype(
    [
        ("samples", "i8"),  # that have arrived
        ("split", "i8"),  # frames that have been split into bands
        ("searched", "i8"),  # frames whose candidates have been found
        ("pending", "i8"),  # candidates in use
        ("polarity", "f8"),  # the mean sign of the latest pulses
    ]
)


class Settings(NamedTuple):
    min_gap: int
    """In samples, as is `max_gap`."""
    max_gap: int
    min_amplitude: float


class Tracker(NamedTuple):
    """All that is kept from one frame to the next."""

    layout: Layout
    frames: Frames
    levels: Levels
    shapes: Shapes
    template: Shapes
    """Only the user's template, which never changes; empty if there is none."""
    candidates: NDArray[Any]
    """The last settled pulse, and then the candidates of the latest two frames."""
    progress: NDArray[Any]
    """One record."""


def new_tracker(layout: Layout, settings: Settings, leads: int) -> Tracker:
    dtype = layout.low_pass.dtype
    candidates = np.zeros(1 + 2 * most_candidates(layout), CANDIDATE)
    candidates[0]["start"], candidates[0]["size"] = -2 * settings.max_gap, 1.0
    progress = np.zeros(1, PROGRESS)
    progress["pending"] = 1
    return Tracker(
        layout,
        empty_frames(layout, leads),
        empty_levels(leads, dtype),
        empty_shapes(leads, layout.pulse, dtype),
        empty_shapes(leads, layout.pulse, dtype),
        candidates,
        progress,
    )


def learn_template(tracker: Tracker, pulse: NDArray[Any]) -> None:
    """Make a pulse, of samples × leads and at most a frame long, a known shape from the start."""
    layout, frames = tracker.layout, tracker.frames
    before = layout.margin * layout.stride
    split_frame(read_only(np.pad(pulse, ((before, 0), (0, 0)), "edge")), layout, frames, 0)
    energy = frames.energy[0, :, layout.margin : -layout.margin]
    peaks = np.maximum(energy.max(axis=1, keepdims=True), np.finfo(energy.dtype).tiny)
    step = layout.margin + int((energy / peaks).sum(axis=0).argmax())
    for shapes in tracker.shapes, tracker.template:
        learn_shape(shapes, 0, frames.bands[0], step)
        shapes.uses[0] = AVERAGED_PULSES


def most_candidates(layout: Layout) -> int:
    """In one frame."""
    return layout.length // (len(layout.energy_window) // 2 + 1) + 1


@kernel(inline=False)
def track(
    x: NDArray[Any], tracker: Tracker, settings: Settings, is_last: bool, pulses: NDArray[Any]
) -> int:
    """Take whole frames with a margin at each end, and return how many `pulses` were settled.

    The signal's last frame may be short, and `is_last` settles all that remains.
    """
    layout, progress = tracker.layout, tracker.progress[0]
    margin, length = layout.margin * layout.stride, layout.length * layout.stride
    found = 0
    for first in range(0, len(x) - 2 * margin, length):
        samples, row = x[first : first + length + 2 * margin], progress["split"] % KEPT_FRAMES
        steps = (len(samples) - 2 * margin - 1) // layout.stride + 1
        split_frame(samples, layout, tracker.frames, row)
        energy = tracker.frames.energy[row]
        measure_frame(energy, layout.margin, layout.margin + steps, tracker.levels, row)
        progress["split"] += 1
        progress["samples"] += len(samples) - 2 * margin
        if progress["split"] >= KEPT_FRAMES:
            found += _search(tracker, settings, progress["split"] - AHEAD, pulses[found:])
    if is_last:
        found += _search(tracker, settings, progress["split"], pulses[found:])
        found += _settle(tracker, progress["split"], pulses[found:])
    return found


@kernel(inline=False)
def _search(tracker: Tracker, settings: Settings, stop: int, pulses: NDArray[Any]) -> int:
    """Search the frames before `stop`. Each settles the pulses of the one before it."""
    layout, levels, progress = tracker.layout, tracker.levels, tracker.progress[0]
    found = 0
    for frame in range(progress["searched"], stop):
        silence = frame * layout.length * layout.stride - tracker.candidates[0]["start"]
        if silence > MEMORY_GAPS * settings.max_gap:
            levels.remembered.fill(0)
        row = frame % KEPT_FRAMES
        noise, remembered = weigh_bands(levels, row, min(progress["split"], KEPT_FRAMES))
        progress["pending"] = add_candidates(
            tracker.candidates,
            progress["pending"],
            frame,
            progress["samples"],
            layout,
            tracker.frames,
            levels,
            tracker.shapes,
            noise,
            remembered,
            settings.min_amplitude,
            progress["polarity"],
        )
        choose_path(tracker.candidates[: progress["pending"]], settings.min_gap, settings.max_gap)
        found += _settle(tracker, frame, pulses[found:])
    progress["searched"] = stop
    return found


@kernel(inline=False)
def _settle(tracker: Tracker, stop: int, pulses: NDArray[Any]) -> int:
    """Accept the chosen candidates of the frames before `stop`, and drop the others."""
    candidates, progress = tracker.candidates, tracker.progress[0]
    found, kept = 0, 1
    for index in range(1, progress["pending"]):
        if candidates[index]["frame"] >= stop:
            candidates[kept] = candidates[index]
            kept += 1
        elif candidates[index]["chosen"]:
            candidates[0] = candidates[index]
            pulse = candidates[0]
            _learn(tracker, pulse)
            if tracker.template.uses[0]:
                bands = tracker.frames.bands[pulse["frame"] % KEPT_FRAMES]
                match = match_shapes(tracker.template, bands, tracker.levels.gains, pulse["step"])
                pulse["similarity"] = match.similarity
            pulses[found] = pulse
            found += 1
    progress["pending"] = kept
    return found


@kernel
def _learn(tracker: Tracker, pulse: Any) -> None:
    """Update the shapes, the remembered level and the polarity, unless the pulse is in doubt."""
    shapes, progress, row = tracker.shapes, tracker.progress[0], pulse["frame"] % KEPT_FRAMES
    bands = tracker.frames.bands[row]
    # A wave that crowds its neighbour must not become a known shape, which would then confirm it.
    needed = LEARNED - min(pulse["link"], 0.0)
    if pulse["similarity"] >= SAME_SHAPE and pulse["evidence"] > needed:
        learn_shape(shapes, pulse["shape"], bands, pulse["step"] + pulse["lag"])
        sign = 1.0 if pulse["amplitude"] > 0 else -1.0
        progress["polarity"] += POLARITY_RATE * (sign - progress["polarity"])
        if shapes.uses[pulse["shape"]] >= KNOWN_USES:
            remember_level(tracker.levels, row)
    elif pulse["size_evidence"] > needed:
        learn_shape(shapes, vacate_shape(shapes), bands, pulse["step"])
