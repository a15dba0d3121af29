"""The part of a growing signal that is still needed."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Backlog:
    """Holds the items from `first` to `stop`. Indices count from the signal's first item."""

    def __init__(self, first: int, dtype: DTypeLike):
        self.first = self.stop = self._origin = first
        self._memory = np.zeros(0, dtype)

    def extend(self, items: NDArray[Any]) -> None:
        if self.stop + len(items) - self._origin > len(self._memory):
            kept = self.between(self.first, self.stop)
            if 2 * (len(kept) + len(items)) > len(self._memory):
                self._memory = np.empty(2 * (len(kept) + len(items)), kept.dtype)
            self._memory[: len(kept)], self._origin = kept, self.first
        self._memory[self.stop - self._origin :][: len(items)] = items
        self.stop += len(items)

    def forget(self, before: int) -> None:
        self.first = min(max(before, self.first), self.stop)

    def between(self, start: int, stop: int) -> NDArray[Any]:
        """Return the items that it has in a range, as a view that lasts until the next `extend`."""
        held = self._memory[self.first - self._origin : self.stop - self._origin]
        return held[max(start - self.first, 0) : max(stop - self.first, 0)]
