"""Stage 7: settle the chosen candidates as pulses, and learn from them and from the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only

from .bands import KEPT_FRAMES, split_frame
from .levels import remember_level
from .memory import Memory
from .shapes import (
    AVERAGED_PULSES,
    KNOWN_FIT,
    KNOWN_USES,
    SAME_SHAPE,
    learn_repeated_shape,
    learn_shape,
    match_shapes,
    vacate_shape,
)

LEARNED = 1.7
"""The evidence that a pulse needs to be learned from: about 1.5 times the threshold in size."""
RECENT = 0.1
"""The rate of the running means of polarity and clutter, which cover about ten pulses or frames."""


@kernel
def settle(memory: Memory, stop: int, pulses: NDArray[Any]) -> int:
    """Move the chosen candidates of the frames before `stop` to `pulses`, and return their count.

    The other candidates of those frames are dropped.
    """
    candidates, gains, progress = memory.candidates, memory.levels.gains, memory.progress[0]
    found, kept, clutter, has_known = 0, 1, 0.0, False
    for index in range(1, progress["pending"]):
        candidate = candidates[index]
        if candidate["frame"] >= stop:
            candidates[kept] = candidate
            kept += 1
            continue
        bands, step = memory.frames.bands[candidate["frame"] % KEPT_FRAMES], candidate["step"]
        is_known = candidate["fit"] > KNOWN_FIT
        if candidate["full_size"] and is_known:
            memory.trial.uses[0] = 0
        elif candidate["full_size"]:
            learn_repeated_shape(memory.shapes, memory.trial, bands, gains, step)
        if candidate["chosen"]:
            _learn_pulse(memory, candidate, bands)
            if memory.template.uses[0]:
                candidate["similarity"] = match_shapes(
                    memory.template, bands, gains, step
                ).similarity
            pulses[found] = candidates[0] = candidate
            found += 1
            has_known |= is_known
        elif not is_known:
            clutter = max(clutter, min(candidate["size"], 1.0))
    progress["pending"] = kept
    # Without a pulse of a known shape beside them, the rejected peaks may be the pulses themselves.
    progress["clutter"] += RECENT * ((clutter if has_known else 0.0) - progress["clutter"])
    return found


@kernel
def _learn_pulse(memory: Memory, pulse: Any, bands: NDArray[Any]) -> None:
    """Update the shapes, the remembered level and the polarity, unless the pulse is in doubt."""
    shapes, progress = memory.shapes, memory.progress[0]
    # A wave that crowds its neighbour must not become a known shape, which would then confirm it.
    needed = LEARNED - min(pulse["link"], 0.0)
    if pulse["evidence"] <= needed:
        return
    shape, lag, similarity = pulse["shape"], pulse["lag"], pulse["similarity"]
    if similarity < SAME_SHAPE:  # its shape may have been learned since it was a candidate
        shape, lag, similarity, _, _ = match_shapes(
            shapes, bands, memory.levels.gains, pulse["step"]
        )
    if similarity >= SAME_SHAPE:
        learn_shape(shapes, shape, bands, pulse["step"] + lag)
        sign = 1.0 if pulse["amplitude"] > 0 else -1.0
        progress["polarity"] += RECENT * (sign - progress["polarity"])
        if shapes.uses[shape] >= KNOWN_USES:
            remember_level(memory.levels, pulse["frame"] % KEPT_FRAMES)
    elif pulse["size_evidence"] > needed:
        learn_shape(shapes, vacate_shape(shapes), bands, pulse["step"])


def learn_template(memory: Memory, pulse: NDArray[Any]) -> None:
    """Make a pulse, of samples × leads and at most a frame long, a known shape from the start."""
    layout, frames = memory.layout, memory.frames
    before = layout.margin * layout.stride
    split_frame(read_only(np.pad(pulse, ((before, 0), (0, 0)), "edge")), layout, frames, 0)
    energy = frames.energy[0, :, layout.margin : -layout.margin]
    peaks = np.maximum(energy.max(axis=1, keepdims=True), np.finfo(energy.dtype).tiny)
    step = layout.margin + int((energy / peaks).sum(axis=0).argmax())
    for shapes in memory.shapes, memory.template:
        learn_shape(shapes, 0, frames.bands[0], step)
        shapes.uses[0] = AVERAGED_PULSES
