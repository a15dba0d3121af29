"""Summaries of a signal of any length, in bounded memory and independent of its chunks."""

import copy
import math
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Signal, Span, kernel

ALWAYS = Span()
_BATCH_NUMBERS = 2**15  # in a default batch, which then stays in the cache
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / φ, whose multiples spread most evenly


def items_within(signal: Signal, span: Span) -> tuple[int, int]:
    """Return the index of the first item in a span of time, and of the first after it."""
    first, stop = (min(max((t - signal.start) / signal.period, 0), 2**62) for t in span)
    return math.ceil(first - 1e-6), math.ceil(stop - 1e-6)


class Summary(Protocol):
    """Anything that a `Feed` can hand items to."""

    def add(self, items: NDArray[Any]) -> None: ...


Kept = TypeVar("Kept", bound=Summary)


class Feed(Generic[Kept]):
    """Hands a summary the items within a span, in batches that are counted from its start."""

    def __init__(
        self, signal: Signal, summary: Kept, span: Span = ALWAYS, batch: int = 0, overlap: int = 0
    ):
        self.signal, self.summary, self.overlap = signal, summary, overlap
        self.batch = batch or max(_BATCH_NUMBERS // math.prod(signal.shape), 1)
        self.first, self.stop = items_within(signal, span)
        self._seen = self._held = 0
        self._waiting: list[NDArray[Any]] = []

    def time(self, positions: Any) -> Any:
        """Return the times of items that are counted from the span's start."""
        return self.signal.start + (self.first + positions) * self.signal.period

    def extend(self, items: NDArray[Any]) -> None:
        """Take the signal's next items, and hand on each batch that they complete."""
        shown = items[max(self.first - self._seen, 0) : max(self.stop - self._seen, 0)]
        self._seen += len(items)
        if self.signal.dtype.kind != "c":  # another input may have made it complex
            shown = shown.real
        self._held += len(shown)
        size = self.batch + self.overlap
        if self._held >= size:
            before = self._held - len(shown)
            # Only the batches that start among the waiting items need a copy.
            joined = np.concatenate([*self._waiting, shown[: size if before else 0]])
            starts = range(0, self._held - size + 1, self.batch)
            for start in starts:
                source = joined[start:] if start < before else shown[start - before :]
                self.summary.add(source[:size])
            used = len(starts) * self.batch
            self._waiting = [joined[used:before]] if used < before else []
            shown, self._held = shown[max(used - before, 0) :], self._held - used
        if len(shown):
            self._waiting.append(shown.copy())

    def waiting(self) -> NDArray[Any] | None:
        """Return the items that do not fill a batch yet, or None."""
        if len(self._waiting) > 1:
            self._waiting = [np.concatenate(self._waiting)]
        return self._waiting[0] if self._waiting else None

    def so_far(self) -> Kept:
        """Return the summary of all items, including those that are still waiting."""
        if (waiting := self.waiting()) is None:
            return self.summary
        summary = copy.deepcopy(self.summary)
        summary.add(waiting)
        return summary


class Latest:
    """Keeps the last `most` items."""

    def __init__(self, most: int):
        self.most, self.count = most, 0
        self.items: NDArray[Any] = np.empty(0)

    def add(self, items: NDArray[Any]) -> None:
        joined = np.concatenate([self.items, items[-self.most :]]) if self.count else items
        self.items = joined[-self.most :].copy()
        self.count += len(items)


class Thinned:
    """Keeps all items while they fit, and then an even share of them that follows no period.

    Each item gets a key from its index, and each halving drops the items with the larger keys.
    """

    def __init__(self, most: int):
        self.most, self.count = most, 0
        self._halvings = self._held = 0
        self._parts: list[tuple[NDArray[np.uint64], NDArray[Any]]] = []

    def add(self, items: NDArray[Any]) -> None:
        keys = np.arange(self.count, self.count + len(items), dtype=np.uint64) * _GOLDEN
        self.count += len(items)
        # The new items are copied once, after it is known which of them stay.
        while self._held + np.count_nonzero(drawn := self._drawn(keys)) > self.most:
            self._halvings += 1
            earlier, self._parts, self._held = self._parts, [], 0
            if earlier:
                held_keys, held = map(np.concatenate, zip(*earlier, strict=True))
                self._keep(held_keys, held, self._drawn(held_keys))
        self._keep(keys, items, drawn)

    def _drawn(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return keys <= np.uint64((2**64 - 1) >> self._halvings)

    def _keep(
        self, keys: NDArray[np.uint64], items: NDArray[Any], drawn: NDArray[np.bool_]
    ) -> None:
        rows = np.flatnonzero(drawn)
        self._parts.append((keys.take(rows), items.take(rows, axis=0)))
        self._held += len(rows)

    @property
    def items(self) -> NDArray[Any]:
        return np.concatenate([items for _, items in self._parts] or [np.empty(0)])

    def __deepcopy__(self, memo: Any) -> "Thinned":
        twin = copy.copy(self)
        twin._parts = self._parts.copy()  # the arrays never change
        return twin


class Means:
    """Keeps the mean of each bucket of items. The buckets double in size when they run out."""

    def __init__(self, buckets: int):
        self.buckets, self.bucket, self.count = buckets, 1, 0
        self.sums: NDArray[np.float64] = np.empty(0)
        self.rolling, self.forgotten = False, 0

    def roll(self, items: int, buckets: int) -> None:
        """Keep only about so many of the latest items. Call it before the first `add`."""
        self.buckets, self.rolling = min(items, buckets), True
        self.bucket = -(-items // self.buckets)

    def _forget(self, items: NDArray[Any]) -> NDArray[Any]:
        """Make room for new items, and return those of them that stay."""
        spare = max(-(-(self.count + len(items)) // self.bucket) - self.buckets, 0)
        gone = spare * self.bucket
        items, self.count = items[max(gone - self.count, 0) :], max(self.count - gone, 0)
        self.forgotten += gone
        if self.count and spare:
            self.sums[:-spare], self.sums[-spare:] = self.sums[spare:], 0
        return items

    def add(self, items: NDArray[Any]) -> None:
        if not len(items):
            return
        items = self._forget(items) if self.rolling else items
        if not self.count:
            self.sums = np.zeros((self.buckets, *items.shape[1:]))
        while self.count + len(items) > self.bucket * self.buckets:
            self.sums[: self.buckets // 2] = self.sums[::2] + self.sums[1::2]
            self.sums[self.buckets // 2 :] = 0
            self.bucket *= 2
        rows = np.ascontiguousarray(items).reshape(len(items), -1)
        _add_to_buckets(rows, self.sums.reshape(self.buckets, -1), self.count, self.bucket)
        self.count += len(items)

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of items in each bucket that has any."""
        return (self.count - np.arange(0, self.count, self.bucket)).clip(max=self.bucket)

    @property
    def values(self) -> NDArray[np.float64]:
        sizes = self.sizes
        return (self.sums[: len(sizes)].T / sizes).T


@kernel(reorder=True)  # a feed's batches do not depend on the chunks
def _add_to_buckets(rows: NDArray[Any], sums: NDArray[Any], count: int, bucket: int) -> None:
    index, room = count // bucket, bucket - count % bucket
    while len(rows):
        part, total, rows = rows[:room], sums[index], rows[room:]
        if len(total) == 1:
            alone = 0.0
            for n in range(len(part)):
                alone += part[n, 0]
            total[0] += alone
        else:
            for n in range(len(part)):
                for column in range(len(total)):
                    total[column] += part[n, column]
        index, room = index + 1, bucket
