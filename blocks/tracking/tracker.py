"""Run the stages frame by frame: repair, bands, levels, shapes, candidates, path and learning."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import kernel

from .bands import KEPT_FRAMES, split_frame
from .candidates import add_candidates
from .learning import settle
from .levels import measure_frame
from .memory import Memory
from .path import choose_path

AHEAD = KEPT_FRAMES // 2
"""The frames after one that its levels need."""
MEMORY_GAPS = 40
"""After so many times `max_gap` without a pulse, smaller pulses of a new shape are accepted."""


class Settings(NamedTuple):
    min_gap: int
    """In samples, as is `max_gap`."""
    max_gap: int
    min_amplitude: float


@kernel
def track(
    x: NDArray[Any], memory: Memory, settings: Settings, is_last: bool, pulses: NDArray[Any]
) -> int:
    """Take whole frames with a margin at each end, and return how many `pulses` were settled.

    The signal's last frame may be short, and `is_last` settles all that remains.
    """
    layout, progress = memory.layout, memory.progress[0]
    margin, length = layout.margin * layout.stride, layout.length * layout.stride
    found, frames = 0, len(range(0, len(x) - 2 * margin, length))
    # The end is one more turn of this loop, as each call of `_search` compiles a copy of it.
    for index in range(frames + is_last):
        if index < frames:
            _take_frame(memory, x[index * length : (index + 1) * length + 2 * margin])
        stop = progress["split"] - AHEAD if index < frames else progress["split"] + 1
        if progress["split"] >= KEPT_FRAMES or index == frames:
            found += _search(memory, settings, stop, pulses[found:])
    return found


@kernel
def _take_frame(memory: Memory, samples: NDArray[Any]) -> None:
    """Split the next frame into bands and measure it, in place of the oldest."""
    layout, progress = memory.layout, memory.progress[0]
    row, count = progress["split"] % KEPT_FRAMES, len(samples) - 2 * layout.margin * layout.stride
    split_frame(samples, layout, memory.frames, row)
    stop = layout.margin + (count - 1) // layout.stride + 1
    measure_frame(memory.frames.energy[row], layout.margin, stop, memory.levels, row)
    progress["split"] += 1
    progress["samples"] += count


@kernel
def _search(memory: Memory, settings: Settings, stop: int, pulses: NDArray[Any]) -> int:
    """Search the frames before `stop`. Each settles the pulses of the one before it.

    The frame after the signal's last has no candidates, and only settles.
    """
    layout, candidates, progress = memory.layout, memory.candidates, memory.progress[0]
    # The first frames are searched twice, so that the first pulses gain by what is learned.
    rehearsals = 1 if progress["searched"] == 0 else 0
    for attempt in range(rehearsals + 1):
        if rehearsals:
            _rewind(candidates[0], progress, settings.max_gap)
        found = 0
        end = progress["split"] if attempt < rehearsals else stop
        for frame in range(progress["searched"], end):
            silence = frame * layout.length * layout.stride - candidates[0]["start"]
            if silence > MEMORY_GAPS * settings.max_gap:
                memory.levels.remembered.fill(0)
            if frame < progress["split"]:
                add_candidates(memory, frame, settings.min_amplitude)
                choose_path(candidates[: progress["pending"]], settings.min_gap, settings.max_gap)
            found += settle(memory, frame, pulses[found:])
    progress["searched"] = stop
    return found


@kernel
def _rewind(last_pulse: Any, progress: Any, max_gap: int) -> None:
    """Go back to the first frame, with a stand-in for the last pulse that lies long before it."""
    last_pulse["start"], last_pulse["size"], last_pulse["interval"] = -2 * max_gap, 1.0, 0.0
    progress["searched"], progress["pending"] = 0, 1
