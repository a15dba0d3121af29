"""The buffering between GNU Radio's calls and a corrflow stream, with the tags and the events.

GNU Radio says how many items fit in each output. A stream gives what is ready, which may be
nothing for a while, and then a whole frame or its tail. So each output has a queue.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.blocks.common.tag_queue import TagQueue, item_at
from corrflow.runtime import Block, InputError
from corrflow.runtime.engine.pace import Pace
from corrflow.runtime.engine.stream import Stream

from .layout import REPORT, TAGGED, Layout, item_type

TAG_DELAY = 16384
"""How many items `tagged` waits by default, for a block to decide on an event at one of them."""
_MOST_QUEUED_BYTES = 2**23  # from one call, also where the outputs are far larger than the input
_FIRST_CALL = 1024  # items; the time that a call takes sizes the next
_REPORT_SECONDS = 1.0


class Message(NamedTuple):
    """An event, or a block's report, with the port that it came from."""

    port: str
    fields: dict[str, Any]


Tags = Iterable[tuple[int, Any]]
"""Pairs of an item's place in a chunk and its tag: a `Message`, or one of GNU Radio's own."""


class Pump:
    """One run of a layout. Call `feed` while no output has items ready, and `finish` at the end."""

    def __init__(self, layout: Layout, tag_delay: int = TAG_DELAY):
        self.layout = layout
        self.stream = layout.stream()
        self.queues = {name: TagQueue() for name in layout.outputs}
        self.tag_delay = tag_delay
        self.messages: list[Message] = []
        """For the caller to publish and clear."""
        self.finished = False
        self._taken = 0
        self._reported = time.monotonic()
        self._pace = Pace(1, self._most_items())
        self._pace.size = min(_FIRST_CALL, self._pace.most)
        inputs = [layout.signals[name] for name in layout.inputs]
        sources = frozenset().union(*(signal.sources for signal in inputs))
        self._out_of_step = {n for n in self.queues if not layout.signals[n].sources & sources}
        """The outputs whose number of items depends on the data."""
        # An empty chunk starts the stream, so its kernels load before the first samples come.
        self._run([np.empty((0, *signal.shape), signal.dtype) for signal in inputs], 0)

    @property
    def has_ready(self) -> bool:
        return any(queue.ready for queue in self.queues.values())

    @property
    def needed_tag_delay(self) -> int:
        """The delay that would have put every event on its item; 0 if none came too late."""
        shortfall = self.queues[TAGGED].shortfall if self.layout.tags_events else 0
        return self.tag_delay + shortfall if shortfall else 0

    @property
    def chunk(self) -> int:
        """The most items for the next `feed`: few enough for Stop and sliders to act at once."""
        return self._pace.size

    def feed(self, chunks: Sequence[NDArray[Any]], count: int, tags: Tags = ()) -> None:
        """Process `count` items of each input, which carry `tags`. A source makes that many."""
        started, first, done = time.perf_counter(), self._taken, 0
        for place, tag in sorted(tags, key=lambda pair: pair[0]):
            if self._out_of_step and place > done:  # to see how far those outputs are by then
                done += self._run([chunk[done:place] for chunk in chunks], place - done)
            self._pass_on(first + place, tag)
        done += self._run([chunk[done:count] for chunk in chunks], count - done)
        self._pace.record(started, count)
        if done < count or self._has_all_items():
            self.finish()
        elif time.monotonic() - self._reported > _REPORT_SECONDS:
            self._report()

    def finish(self) -> None:
        """End the stream, and queue its tail."""
        if self.finished:
            return
        self.finished = True
        self._queue(self.stream.finish())
        for queue in self.queues.values():
            queue.held_back = 0
        self._report()

    def abandon(self) -> None:
        """End a run whose outputs nobody reads any more. It still saves its models and files."""
        if isinstance(self.stream, Stream) and not self.layout.inputs:
            self.finished = True  # its `finish` would make all the rest of a finite signal
        self.finish()

    def set(self, changes: Mapping[str, Any]) -> None:
        """Change live parameters, also for any later run of the layout."""
        subject = self.layout.subject
        if not (isinstance(subject, Block) and isinstance(self.stream, Stream)):
            raise InputError("A flowgraph's parameters cannot change during a run.")
        self.stream.set(**changes)
        self.layout.subject = subject.replace(**changes)

    def _run(self, chunks: Sequence[NDArray[Any]], count: int) -> int:
        """Call the stream. Returns `count`, or less for a source that has run out."""
        layout = self.layout
        if not layout.inputs:
            return len(self._queue(self.stream(count))[layout.leader])
        named = {
            name: chunk.astype(layout.signals[name].dtype, copy=False)
            for name, chunk in zip(layout.inputs, chunks, strict=True)
        }
        if layout.tags_events:
            self.queues[TAGGED].put(chunks[0].copy())
        self._taken += count
        self._queue(self.stream(**named))
        return count

    def _queue(self, returned: Any) -> dict[str, NDArray[Any]]:
        """Queue what the stream has returned, and give it by port."""
        layout = self.layout
        names = layout.computed
        arrays = dict(zip(names, returned if len(names) > 1 else [returned], strict=False))
        if layout.tags_events:
            tagged = self.queues[TAGGED]
            if not layout.inputs:
                tagged.put(arrays[layout.leader])
            # The samples that still wait in the stream, for a frame or a preview, wait here too.
            searched = self.stream.searched / layout.signals[TAGGED].period
            tagged.held_back = self.tag_delay + int(max(tagged.written - searched, 0))
        for name, items in arrays.items():
            if name in layout.events:
                for record in items.tolist():
                    self._announce(Message(name, dict(zip(items.dtype.names, record, strict=True))))
            elif name in self.queues:
                self.queues[name].put(items)
        return arrays

    def _announce(self, event: Message) -> None:
        self.messages.append(event)
        if self.layout.tags_events:
            position = item_at(self.layout.signals[TAGGED], event.fields["time"])
            self.queues[TAGGED].tag(position, event)

    def _pass_on(self, position: int, tag: Any) -> None:
        """Put an input's tag on the item of each output that stands for the same time."""
        signals = self.layout.signals
        seconds = position * signals[self.layout.leader].period
        for name, queue in self.queues.items():
            place = queue.written if name in self._out_of_step else item_at(signals[name], seconds)
            if (length := signals[name].length) is None or place < length:
                queue.tag(place, tag)

    def _has_all_items(self) -> bool:
        """Whether every output has reached a length of its own, as that of a `head` does."""
        signals, queues = self.layout.signals, self.queues
        return bool(queues) and all(q.written == signals[n].length for n, q in queues.items())

    def _report(self) -> None:
        self._reported = time.monotonic()
        if not self.layout.spec.outputs:
            self.messages.append(Message(REPORT, self.stream.report))

    def _most_items(self) -> int:
        bytes_per_sample = max(
            item_type(signal).itemsize * self.layout.items_per_sample(port)
            for port, signal in self.layout.signals.items()
            if not signal.is_events
        )
        return int(_MOST_QUEUED_BYTES / bytes_per_sample)
