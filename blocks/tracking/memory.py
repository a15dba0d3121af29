"""What the stages keep from one frame to the next. None of it grows with the signal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bands import Frames, Layout, empty_frames
from .levels import Levels, empty_levels
from .shapes import Shapes, empty_shapes

CANDIDATE = np.dtype(
    [
        ("start", "i8"),  # the input sample at its peak
        ("frame", "i8"),
        ("step", "i8"),  # in that frame's arrays
        ("size", "f8"),
        ("score", "f8"),  # size over noise
        ("amplitude", "f8"),  # signed, in the input's units
        ("shape", "i8"),  # this and the next three are from its `Match`
        ("lag", "i8"),
        ("similarity", "f8"),
        ("fit", "f8"),
        ("full_size", "?"),  # about as large as pulses have been, if they were seen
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

PROGRESS = np.dtype(
    [
        ("samples", "i8"),  # that have arrived
        ("split", "i8"),  # frames that have been split into bands
        ("searched", "i8"),  # frames whose candidates have been found
        ("pending", "i8"),  # candidates in use
        ("clutter", "f8"),  # the typical size of a frame's largest rejected peak
        ("polarity", "f8"),  # the mean sign of the latest pulses
    ]
)


class Memory(NamedTuple):
    layout: Layout
    frames: Frames
    levels: Levels
    shapes: Shapes
    trial: Shapes
    """Only the shape of the latest peaks, while they are alike and of no known shape."""
    template: Shapes
    """Only the user's template, which never changes; empty if there is none."""
    candidates: NDArray[Any]
    """The last settled pulse, and then the candidates of the latest two frames."""
    progress: NDArray[Any]
    """One record."""


def empty_memory(layout: Layout, leads: int) -> Memory:
    dtype = layout.low_pass.dtype
    return Memory(
        layout,
        empty_frames(layout, leads),
        empty_levels(leads, dtype),
        empty_shapes(leads, layout.pulse, dtype),
        empty_shapes(leads, layout.pulse, dtype),
        empty_shapes(leads, layout.pulse, dtype),
        np.zeros(1 + 2 * most_candidates(layout), CANDIDATE),
        np.zeros(1, PROGRESS),
    )


def most_candidates(layout: Layout) -> int:
    """In one frame."""
    return layout.length // (len(layout.energy_window) // 2 + 1) + 1
