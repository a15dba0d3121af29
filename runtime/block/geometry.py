"""The ports as `setup` sees them: which items each step reads and writes.

A block advances in steps. By default a step takes one item from each input and gives one to each
output; `work` is called with as many steps as are at hand.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..errors import BlockError
from .calendar import Calendar
from .signal import Axis, Signal


@dataclass(slots=True)
class Inlet:
    """An input. For `steps` steps, `work` gets `history + steps * hop + lookahead` items."""

    name: str
    signal: Signal
    dtype: np.dtype[Any]
    """What `work` will get. Set it to have the items converted."""
    shape: tuple[int, ...]
    hop: int = 1
    history: int = 0
    lookahead: int = 0
    skip: int = 0
    """Items before the first step."""
    pad: Literal["zero", "edge", "reflect", "nan"] | None = "zero"
    """What lies beyond the ends; "nan" lets a block see where they are. With None, history is
    zeros and no step passes the end."""
    frame: int = 0
    """Steps in each call, counted from the first; only the last call can have fewer."""
    batch: bool = False
    """Let one call have several frames."""
    burst: int = 0
    """The most steps before other blocks have their turn, for Python code that waits on a clock."""
    preview: int = 0
    """How many of the first items `begin` gets, if the signal has as many."""
    whole: bool = False
    """Wait for the whole record, and give it to `begin` and to every call."""
    free: bool = False
    """Do not keep step with other inputs: give whatever has arrived. Events come like this."""
    paces: bool = False
    """For events in order of time: hold the other inputs back, so that `work` has had every event
    up to the end of their look-ahead."""

    @classmethod
    def tap(cls, signal: Signal, skip: int = 0) -> "Inlet":
        """An input that takes whatever has arrived, just as it is."""
        return cls("", signal, signal.dtype, signal.shape, skip=skip, free=True)

    @property
    def length(self) -> int | None:
        """The number of items, if that is known. The output must not depend on knowing it."""
        return self.signal.length

    @property
    def rate(self) -> float:
        if self.signal.rate is None:
            raise BlockError(
                f"needs the sample rate of '{self.name}'. Give `rate` to its source or the call."
            )
        return self.signal.rate

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def real_dtype(self) -> np.dtype[Any]:
        return np.finfo(self.dtype).dtype

    @property
    def stepping(self) -> bool:
        return not (self.whole or self.free)

    @property
    def overlap(self) -> int:
        return self.history + self.lookahead

    @property
    def first(self) -> int:
        """The index of the first item that the first step sees."""
        return self.skip - self.history

    def steps_in(self, length: int) -> int:
        usable = length - self.skip
        return max(-(-usable // self.hop) if self.pad else (usable - self.lookahead) // self.hop, 0)

    def items_for(self, length: int, per_step: int) -> int:
        """The length of an output, less what padding the last step would add to it."""
        if self.pad:
            return max(-(-(length - self.skip) * per_step // self.hop), 0)
        return self.steps_in(length) * per_step


@dataclass(slots=True)
class Outlet:
    """An output. All that `setup` leaves alone follows from the first input."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()
    unit: str = ""
    axes: tuple[Axis, ...] = ()
    per_step: int = 1
    """Items in each step; for events and `Items`, the most. With 0, `finish` fills `length`."""
    rate: float | None = None
    length: int | None = None
    """For a source or a whole-record block, the length; for others, the most."""
    endless: bool = False
    """A source that has no end of its own. Without this or a length, `work` returns `END`."""
    frame: int = 0
    """For a source, what `Inlet.frame` is for other blocks."""
    shift: float = 0.0
    """Added to the start time, and to the time of events."""
    calendar: Calendar | None = None
    """For a source, the dates that its times stand for."""
    leading: int = 0
    """Zeros ahead of the first item, which push as many off the end. Loops run through these."""
    varying: bool = False
    """It carries events or `Items`, whose number depends on the data. The runtime sets this."""


END = -1
"""A source's `work` may return how many items it wrote (None for all), or `END`."""

NEVER = 2**62
"""A position past the end of any signal."""
