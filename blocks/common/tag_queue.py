"""Samples that wait to be sent to GNU Radio, with the tags that belong on them."""

import collections
import heapq
import itertools
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import Signal


def item_at(signal: Signal, seconds: float) -> int:
    """The item of a signal that is nearest to a time."""
    return max(round((seconds - signal.start) / signal.period), 0)


class TagQueue:
    """A queue of items and their tags. Positions count the items from the start.

    An event is found some time after its sample, and a tag cannot be put on what has been sent.
    So the newest `held_back` items stay in the queue.
    """

    def __init__(self, held_back: int = 0):
        self.held_back = held_back
        self.written = self.sent = 0
        self.shortfall = 0
        """So many more items would have had to stay, for every tag to be on its own."""
        self._chunks: collections.deque[NDArray[Any]] = collections.deque()
        self._tags: list[tuple[int, int, Any]] = []
        self._order = itertools.count()

    @property
    def ready(self) -> int:
        return max(self.written - self.held_back - self.sent, 0)

    def put(self, items: NDArray[Any]) -> None:
        """Add items. The queue keeps the array itself."""
        if len(items):
            self._chunks.append(items)
            self.written += len(items)

    def tag(self, position: int, tag: Any) -> None:
        """Tag an item or, if that has been sent, the next one."""
        if position < self.sent:
            self.shortfall = max(self.shortfall, self.sent + self.ready - position)
        heapq.heappush(self._tags, (max(position, self.sent), next(self._order), tag))

    def send(self, room: NDArray[Any]) -> tuple[int, list[tuple[int, Any]]]:
        """Move ready items into `room`. Returns how many, and each tag with its place there."""
        count, filled = min(self.ready, len(room)), 0
        while filled < count:
            chunk = self._chunks.popleft()
            part, rest = chunk[: count - filled], chunk[count - filled :]
            room[filled : filled + len(part)] = part.reshape(len(part), *room.shape[1:])
            filled += len(part)
            if len(rest):
                self._chunks.appendleft(rest)
        tags = []
        while self._tags and self._tags[0][0] < self.sent + count:
            position, _, tag = heapq.heappop(self._tags)
            tags.append((position - self.sent, tag))
        self.sent += count
        return count, tags
