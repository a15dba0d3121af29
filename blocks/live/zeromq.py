"""Samples to and from GNU Radio's ZeroMQ blocks, or any program that sends them bare."""

import collections
import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Auto,
    BlockError,
    Event,
    Events,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Signal,
    state,
)

from ..common.tag_queue import TagQueue, item_at
from .streams import WAIT, RawSink, RawSource
from .zeromq_link import Link, check_address, close, open_link
from .zeromq_tags import (
    MOST_CHARACTERS,
    TAG_EVENT,
    TagEvent,
    as_tags,
    event_fields,
    has_header,
    header,
    split_message,
)

_MESSAGE_BYTES = 2**16
_QUEUED_BYTES = 2**24  # in the backlog while a sender can wait
# Messages in ZeroMQ's own queue, which a thread empties. The limit cannot follow their size:
# raising it while the queue is full stalls the connection for good.
_MOST_UNREAD = 32
_POLL = 0.02  # seconds between looks at whether the run has ended
_MOST_QUEUED = 1000  # messages, which is ZeroMQ's default
# A sink can be a whole wire of 2^16 samples ahead of the block that finds events in them.
_TAG_DELAY = 2**17
Address = Annotated[
    str, Param("The socket's address, as tcp://HOST:PORT; 127.0.0.1 is this computer alone")
]
Bind = Annotated[bool, Param("Listen at the address, rather than connect to it")]
Key = Annotated[
    str, Param("The Filter Key of GNU Radio's PUB Sink and SUB Source, if they have one")
]


def _check_key(key: str, pattern: str) -> None:
    if key and pattern in ("push", "pull"):
        raise BlockError("is only for the patterns `pub` and `sub`.", parameter="key")


class ZeroMQSource(RawSource, name="zeromq_source"):
    """Receive samples from GNU Radio's ZMQ PUB Sink or PUSH Sink.

    A publisher does not wait, so when the graph falls 128 MiB behind, overruns are counted and
    reported. With `pull`, the sender waits and nothing is lost.

    With the sender's Pass Tags on, `tags` has an event on the sample of each: its `key`, its
    `value` as Python writes it, and that as a `number`, or NaN if it is none.

    >>> samples = ZeroMQSource(address="tcp://127.0.0.1:5555", length=1000)()  # doctest: +SKIP
    """

    address: Address = "tcp://127.0.0.1:5555"
    pattern: Annotated[
        Literal["sub", "pull"],
        Param("Kind of socket: `sub` for a sender's PUB, `pull` for its PUSH"),
    ] = "sub"
    bind: Bind = False
    key: Key = ""

    link: Link = state()
    failure: Exception | None = state()
    messages: int = state(0)
    has_headers: bool = state(False)
    queued: int = state(0)
    """The samples that the backlog has accepted."""
    pending: collections.deque[tuple[int, str, str, float]] | None = state()
    """The tags of the backlog's samples, each with its position; None if nothing reads them."""
    cut_tags: int = state(0)

    def setup(self, y: Outlet, tags: Outlet | None) -> None:  # type: ignore[override]
        check_address(self.address)
        _check_key(self.key, self.pattern)
        super().setup(y)
        if tags:
            tags.dtype, self.pending = TAG_EVENT, collections.deque()

    def begin(self) -> None:
        options = {"subscribe": self.key.encode()} if self.pattern == "sub" else {}
        opened = open_link(
            self.pattern.upper(), self.address, self.bind, rcvhwm=_MOST_UNREAD, **options
        )
        self.link = self.context.enter(opened)
        self.context.enter(self._listening())

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        """A thread empties ZeroMQ's queue, which would else grow, or drop samples uncounted."""
        done = threading.Event()

        def listen() -> None:
            try:
                while not done.is_set():
                    if self.pattern == "pull" and len(self.backlog) >= _QUEUED_BYTES:
                        time.sleep(WAIT)
                    elif self.link.socket.poll(1000 * _POLL):
                        self._queue_arrived()
                    else:
                        self.link.check_peers(self.context)
            except Exception as error:
                self.failure = error

        thread = threading.Thread(target=listen, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _queue_arrived(self) -> None:
        """Queue the waiting messages, joined so that tiny ones take no more room than large."""
        socket, size, end = self.link.socket, 0, self.queued
        messages: list[bytes] = []
        while not messages or (size < _MESSAGE_BYTES and socket.poll(0)):
            message = socket.recv_multipart()[-1]  # after any key
            size += len(message)
            messages.append(self._samples_of(message, end))
            end += len(messages[-1]) // self.packing.item_bytes
        overruns = self.backlog.overruns
        self.backlog.put(b"".join(messages))
        if self.backlog.overruns == overruns:
            self.queued = end
        elif self.pending is not None:  # the samples were dropped, so their tags go too
            with contextlib.suppress(IndexError):
                while self.pending[-1][0] >= self.queued:
                    self.pending.pop()

    def receive(self, enough: int, wait: float) -> bytes:
        if not (data := self.backlog.take(enough, wait)) and self.failure:
            raise self.failure
        return data

    def _samples_of(self, message: bytes, first: int) -> bytes:
        """Check a message whose first sample has the position `first`, and note its tags."""
        self.messages += 1
        if self.messages == 1:
            self.has_headers = has_header(message)
        tags, message = split_message(message) if self.has_headers else ([], message)
        count, extra = divmod(len(message), self.packing.item_bytes)
        if extra:
            raise BlockError(
                f"a message of {len(message):,} bytes is no whole number of samples. Match "
                "`sample_type` and `channels` to the sender's."
            )
        if self.pending is not None:
            self.pending += ((first + n, *event_fields(tag)) for n, tag in tags if 0 <= n < count)
        return message

    def work(  # type: ignore[override]
        self, y: Out[AnyShape[Number]], tags: Events[TagEvent] | None
    ) -> int:
        count = super().work(y)
        while tags and self.pending and self.pending[0][0] < self.position + count:
            position, key, value, number = self.pending.popleft()
            self.cut_tags += max(len(key), len(value)) > MOST_CHARACTERS
            tags.emit(position - self.position, key, value, number)
        return count

    def finish(self) -> None:
        super().finish()
        if self.cut_tags:
            self.context.warn(f"{self.cut_tags:,} tags were cut at {MOST_CHARACTERS} characters.")


class ZeroMQSink(RawSink, name="zeromq_sink"):
    """Send samples to GNU Radio's ZMQ SUB Source or PULL Source.

    A finite signal waits for a receiver and goes at its pace, so that all of it arrives. An
    endless one goes on, and the samples that nobody took are counted and reported.

    Events at `tags` are sent as tags on their samples, for a receiver with Pass Tags on. Those from
    a ZeroMQ source keep their key and value, and any other is a dictionary of its fields.

    >>> ZeroMQSink(address="tcp://127.0.0.1:5556")([1, 2, 3])  # doctest: +SKIP
    """

    address: Address = "tcp://127.0.0.1:5556"
    pattern: Annotated[
        Literal["pub", "push"],
        Param("Kind of socket: `pub` for a receiver's SUB, `push` for its PULL"),
    ] = "pub"
    bind: Bind = True
    wait: Annotated[
        bool | Auto,
        Param(
            "Wait for the receiver rather than drop samples; `auto` does if the signal is finite"
        ),
    ] = "auto"
    key: Key = ""
    pass_tags: Annotated[
        bool, Param("The receiver has Pass Tags on; connecting `tags` implies this")
    ] = False
    tag_key: Annotated[str, Param("The key of the tags for events that have none")] = "event"
    tag_delay: Annotated[
        int, Param("How long samples wait for their events", unit="samples", ge=0, le=2**26)
    ] = _TAG_DELAY

    link: Link = state()
    waits: bool = state()
    signal: Signal = state()
    queue: TagQueue | None = state()
    """Where the samples wait for their tags; None if the messages have no header."""
    subscriptions: set[bytes] = state(set())
    sent: int = state(0)
    dropped: int = state(0)

    def setup(self, x: Inlet, tags: Inlet | None) -> None:  # type: ignore[override]
        check_address(self.address)
        _check_key(self.key, self.pattern)
        super().setup(x)
        self.waits = not x.signal.endless if self.wait == "auto" else self.wait
        self.signal = x.signal
        if tags or self.pass_tags:
            self.queue = TagQueue(self.tag_delay if tags else 0)

    def begin(self) -> None:
        # XPUB is a PUB that tells who listens, and when it cannot send.
        kind, options = ("XPUB", {"xpub_nodrop": 1}) if self.pattern == "pub" else ("PUSH", {})
        opened = open_link(
            kind, self.address, self.bind, sndhwm=_MOST_QUEUED, immediate=1, **options
        )
        self.link = self.context.enter(opened)

    def work(self, x: In[AnyShape[Number]], tags: In[Event] | None) -> None:
        data, item = self.packed(x), self.packing.item_bytes
        if self.queue is None:
            size = self._message_items * item
            for first in range(0, len(data), size):
                message = data[first : first + size]
                self._deliver(message, len(message) // item)
            return
        if tags is not None:
            for seconds, tag in zip(tags["time"], as_tags(tags, self.tag_key), strict=True):
                self.queue.tag(item_at(self.signal, seconds), tag)
        self.queue.put(np.array(data).reshape(-1, item))
        self._deliver_tagged(self.queue)

    @property
    def _message_items(self) -> int:
        return max(_MESSAGE_BYTES // self.packing.item_bytes, 1)

    def _deliver_tagged(self, queue: TagQueue) -> None:
        room = np.empty((self._message_items, self.packing.item_bytes), np.uint8)
        while queue.ready:
            first = queue.sent
            count, tags = queue.send(room)
            self._deliver(header(first, tags) + room[:count].tobytes(), count)

    def _deliver(self, message: bytes | memoryview, samples: int) -> None:
        while not (sent := self._send(message)) and self._is_patient():
            time.sleep(WAIT)
        if sent:
            self.sent += samples
        else:
            self.dropped += samples

    def _is_patient(self) -> bool:
        return self.waits and not self.context.services.stopping

    def _send(self, message: bytes | memoryview) -> bool:
        import zmq

        if self.pattern == "push" or self._has_subscriber():
            parts = [self.key.encode(), message] if self.key else [message]
            with contextlib.suppress(zmq.Again):
                self.link.socket.send_multipart(parts, zmq.NOBLOCK)
                return True
        self.link.check_peers(self.context)
        return False

    def _has_subscriber(self) -> bool:
        """A subscriber gets a message only if its key is the start of the sender's."""
        key = self.key.encode()
        while self.link.socket.poll(0):
            request = self.link.socket.recv()
            has_left, wanted = request[:1] != b"\1", request[1:]
            if has_left:
                self.subscriptions.discard(wanted)
            elif key.startswith(wanted):
                self.subscriptions.add(wanted)
            else:
                asked = f"a receiver takes only the key {wanted.decode(errors='replace')!r:.80}"
                if self.waits and not (self.sent or self.subscriptions):
                    raise BlockError(f"{asked}. Set the same here.", parameter="key")
                self.context.warn(f"{asked}, and gets nothing. Set the same `key` here.")
        return bool(self.subscriptions)

    def finish(self) -> None:
        super().finish()
        if queue := self.queue:
            queue.held_back = 0
            self._deliver_tagged(queue)
            if queue.shortfall:
                self.context.warn(
                    "events came after their samples had left, so their tags are on later ones. "
                    f"Raise `tag_delay` to {self.tag_delay + queue.shortfall} or more."
                )
        if self.dropped:
            self.context.warn(f"{self.dropped:,} samples were dropped, as no receiver took them.")
        # Ending the context sends what is queued. A thread does it, so that Stop still acts.
        close(self.link, linger=-1 if self._is_patient() else 100)
        ending = threading.Thread(target=self.link.socket.context.term, daemon=True)
        ending.start()
        ending.join(0.15)
        while ending.is_alive() and self._is_patient():
            ending.join(WAIT)

    def report(self) -> dict[str, Any]:
        return {"samples": self.sent, "dropped": self.dropped}
