"""Samples to and from GNU Radio's ZeroMQ blocks, or any program that sends them bare."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from corrflow.runtime import AnyShape, Auto, BlockError, In, Inlet, Number, Outlet, Param, state

from ..common.extras import require
from .streams import BACKLOG_BYTES, WAIT, RawSink, RawSource

_MESSAGE_BYTES = 2**16
_TAG_HEADER = re.compile(rb"\xf0\x5f\x01.{10}\0{6}", re.DOTALL)  # magic, version, offset, count
Address = Annotated[
    str, Param("The socket's address, as tcp://HOST:PORT; 127.0.0.1 is this computer alone")
]
Bind = Annotated[bool, Param("Listen at the address, rather than connect to it")]


def _check(address: str) -> None:
    # Binding to ipc:// would let a flowgraph delete any file.
    found = re.fullmatch(r"tcp://[\w.*-]+:(\d{1,5})", address)
    if not found or not 0 < int(found[1]) < 2**16:
        raise BlockError(
            f"must be like tcp://127.0.0.1:5555, not {address!r}.", parameter="address"
        )


@contextlib.contextmanager
def _opened(kind: str, address: str, bind: bool, **options: int) -> Iterator[Any]:
    zmq = require("zmq", "zeromq")
    context = zmq.Context()
    socket = context.socket(getattr(zmq, kind))
    try:
        for name, value in {"maxmsgsize": BACKLOG_BYTES, **options}.items():
            setattr(socket, name, value)
        try:
            (socket.bind if bind else socket.connect)(address.replace("localhost", "127.0.0.1"))
        except zmq.ZMQError as error:
            raise BlockError(f"cannot use {address}: {error}.", parameter="address") from error
        yield socket
    finally:
        if not socket.closed:
            socket.close(linger=0)
            context.term()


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

    socket: Any = state()
    messages: int = state(0)

    def setup(self, y: Outlet) -> None:
        _check(self.address)
        super().setup(y)

    def begin(self) -> None:
        # ZeroMQ would drop a subscriber's excess uncounted, so the backlog sets the limit.
        limit = 0 if self.pattern == "sub" else 100
        opened = _opened(self.pattern.upper(), self.address, self.bind, rcvhwm=limit)
        self.socket = self.context.enter(opened)
        if self.pattern == "sub":
            self.socket.subscribe(b"")

    def receive(self, enough: int, wait: float) -> bytes:
        for _ in range(10_000):
            full = self.pattern == "pull" and len(self.backlog) >= enough
            if full or not self.socket.poll(0 if len(self.backlog) else 1000 * wait):
                break
            self.backlog.put(self._checked(self.socket.recv_multipart()[-1]))  # after any key
        return self.backlog.take(enough, 0)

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

    socket: Any = state()
    waits: bool = state()
    subscriptions: int = state(0)
    sent: int = state(0)
    dropped: int = state(0)

    def setup(self, x: Inlet) -> None:
        _check(self.address)
        super().setup(x)
        self.waits = not x.signal.endless if self.wait == "auto" else self.wait

    def begin(self) -> None:
        # XPUB is a PUB that tells who listens, and when it cannot send.
        kind, options = ("XPUB", {"xpub_nodrop": 1}) if self.pattern == "pub" else ("PUSH", {})
        opened = _opened(kind, self.address, self.bind, sndhwm=1000, immediate=1, **options)
        self.socket = self.context.enter(opened)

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

        while self.pattern == "pub" and self.socket.poll(0):
            self.subscriptions += {b"\1": 1, b"\0": -1}.get(self.socket.recv()[:1], 0)
        if self.pattern == "pub" and self.subscriptions <= 0:
            return False
        try:
            self.socket.send(message, zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def finish(self) -> None:
        super().finish()
        if self.dropped:
            self.context.warn(f"{self.dropped:,} samples were dropped, as no receiver took them.")
        # Ending the context sends what is queued. A thread does it, so that Stop still acts.
        self.socket.close(linger=-1 if self._is_patient() else 100)
        ending = threading.Thread(target=self.socket.context.term, daemon=True)
        ending.start()
        ending.join(0.15)
        while ending.is_alive() and self._is_patient():
            ending.join(WAIT)

    def report(self) -> dict[str, Any]:
        return {"samples": self.sent, "dropped": self.dropped}
