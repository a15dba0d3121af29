"""How much to do between two returns to Python.

Native code notices neither Ctrl-C nor Stop, so it works in turns. The time that one turn took
sizes the next. That decides only where the work is interrupted, never how it is done.
"""

import math
import time

from ..block.geometry import NEVER

TURN_SECONDS = 0.04
"""The longest that a turn should take, so that Stop and sliders act at once."""
PYTHON_CHUNK = 2**16
"""The most items for a call of plain Python: it hides the interpreter, and stays in the cache."""
BATCH_CHUNK = 2**19
"""The same for an array call of a block that takes many frames, which threads may share."""
_MOST_GROWTH = 64  # a very short turn is mostly overhead, and says little about a long one


class Pace:
    """The size of the next turn, in steps or rounds."""

    def __init__(self, first: int, most: int):
        self.size = max(first, 1)
        self.most = max(most, 1)

    def record(self, started: float, done: int) -> None:
        """Take in a turn that began at a time of `time.perf_counter`, and did so much."""
        seconds = time.perf_counter() - started
        fitting = self.size * TURN_SECONDS / 2 / max(seconds, 1e-9)
        if seconds > TURN_SECONDS:
            self.size = math.ceil(fitting)
        elif 2 * done >= self.size:
            self.size = min(max(int(min(fitting, _MOST_GROWTH * self.size)), self.size), self.most)


def kernel_pace() -> Pace:
    """The pace of a kernel's steps. The first turn is short, as a step may take a millisecond."""
    return Pace(256, NEVER)


def python_pace(stride: int, first: int = PYTHON_CHUNK, most: int = PYTHON_CHUNK) -> Pace:
    """The pace of a plain-Python block whose steps take `stride` items each."""
    return Pace(first // stride, most // stride)
