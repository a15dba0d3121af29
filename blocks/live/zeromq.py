"""Samples to and from GNU Radio's ZeroMQ blocks, or any program that sends them bare."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from corrflow.runtime import AnyShape, Auto, BlockError, In, Inlet, Number, Outlet, Param, state

from .streams import WAIT, RawSink, RawSource
from .zeromq_link import Link, check_address, close, open_link

_MESSAGE_BYTES = 2**16
_QUEUED_BYTES = 2**24  # in ZeroMQ's own queue, and in the backlog while a sender can wait
_POLL = 0.02  # seconds between looks at whether the run has ended
_MOST_QUEUED = 1000  # messages, which is ZeroMQ's default
_TAG_HEADER = re.compile(rb"\xf0\x5f\x01.{10}\0{6}", re.DOTALL)  # magic, version, offset, count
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
    """Receive samples from GNU Radio's ZMQ PUB Sink or PUSH Sink, with its Pass Tags off.

    A publisher does not wait, so when the graph falls 128 MiB behind, overruns are counted and
    reported. With `pull`, the sender waits and nothing is lost.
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

    def setup(self, y: Outlet) -> None:
        check_address(self.address)
        _check_key(self.key, self.pattern)
        super().setup(y)

    def begin(self) -> None:
        options = {"subscribe": self.key.encode()} if self.pattern == "sub" else {}
        opened = open_link(self.pattern.upper(), self.address, self.bind, rcvhwm=8, **options)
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
                        self.backlog.put(self._arrived())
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

    def _arrived(self) -> bytes:
        """The messages that are waiting, joined so that tiny ones take no more room than large."""
        socket, size = self.link.socket, 0
        messages: list[bytes] = []
        while not messages or (size < _MESSAGE_BYTES and socket.poll(0)):
            message = socket.recv_multipart()[-1]  # after any key
            size += len(message)
            if not self.messages:  # ZeroMQ's limit counts messages, whose size is now known
                socket.rcvhwm = min(_QUEUED_BYTES // (size + 1) + 2, _MOST_QUEUED)
            messages.append(self._checked(message))
        return b"".join(messages)

    def receive(self, enough: int, wait: float) -> bytes:
        if not (data := self.backlog.take(enough, wait)) and self.failure:
            raise self.failure
        return data

    def _checked(self, message: bytes) -> bytes:
        self.messages += 1
        if self.messages == 1 and _TAG_HEADER.match(message):
            raise BlockError("the sender puts tags before its samples. Turn its Pass Tags off.")
        if len(message) % self.packing.item_bytes:
            raise BlockError(
                f"a message of {len(message):,} bytes is no whole number of samples. Match "
                "`sample_type` and `channels` to the sender's."
            )
        return message


class ZeroMQSink(RawSink, name="zeromq_sink"):
    """Send samples to GNU Radio's ZMQ SUB Source or PULL Source.

    A finite signal waits for a receiver and goes at its pace, so that all of it arrives. An
    endless one goes on, and the samples that nobody took are counted and reported.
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

    link: Link = state()
    waits: bool = state()
    subscriptions: set[bytes] = state(set())
    sent: int = state(0)
    dropped: int = state(0)

    def setup(self, x: Inlet) -> None:
        check_address(self.address)
        _check_key(self.key, self.pattern)
        super().setup(x)
        self.waits = not x.signal.endless if self.wait == "auto" else self.wait

    def begin(self) -> None:
        # XPUB is a PUB that tells who listens, and when it cannot send.
        kind, options = ("XPUB", {"xpub_nodrop": 1}) if self.pattern == "pub" else ("PUSH", {})
        opened = open_link(
            kind, self.address, self.bind, sndhwm=_MOST_QUEUED, immediate=1, **options
        )
        self.link = self.context.enter(opened)

    def work(self, x: In[AnyShape[Number]]) -> None:
        data, item = self.packed(x), self.packing.item_bytes
        size = max(_MESSAGE_BYTES // item, 1) * item
        for first in range(0, len(data), size):
            message = data[first : first + size]
            while not (sent := self._send(message)) and self._is_patient():
                time.sleep(WAIT)
            self.sent += sent * len(message) // item
            self.dropped += (not sent) * len(message) // item

    def _is_patient(self) -> bool:
        return self.waits and not self.context.services.stopping

    def _send(self, message: memoryview) -> bool:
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
