"""A ZeroMQ socket, and a watch on who is at its other end."""

import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from corrflow.runtime import BlockError
from corrflow.runtime.block.context import Context

from ..common.extras import require
from .streams import BACKLOG_BYTES

_PARTNERS = {"SUB": "PUB", "PULL": "PUSH", "XPUB": "SUB", "PUSH": "PULL"}
_SECONDS_ALONE = 5.0  # long enough for the other program to start


def check_address(address: str) -> None:
    # Binding to ipc:// would let a flowgraph delete any file.
    found = re.fullmatch(r"tcp://[\w.*-]+:(\d{1,5})", address)
    if not found or not 0 < int(found[1]) < 2**16:
        raise BlockError(
            f"must be like tcp://127.0.0.1:5555, not {address!r}.", parameter="address"
        )


@dataclass
class Link:
    """ZeroMQ itself waits in silence for a peer that is absent or of the wrong kind."""

    socket: Any
    monitor: Any
    kind: str
    address: str
    opened: float = field(default_factory=time.monotonic)
    peers: int = 0
    """How many have ever completed the handshake."""
    explained: int = 0
    """How many connections may still end without that being a refusal."""
    has_warned: bool = False

    def check_peers(self, context: Context) -> None:
        """Call this while nothing flows. A peer of the wrong kind hangs up with no handshake."""
        import zmq
        from zmq.utils.monitor import recv_monitor_message

        while self.monitor.poll(0):
            event = recv_monitor_message(self.monitor)["event"]
            self.peers += event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self.explained += -1 if event == zmq.EVENT_DISCONNECTED else 1
            if self.explained < 0:
                self.explained = 0
                refusal = (
                    f"the other end of {self.address} is not a {_PARTNERS[self.kind]} socket. "
                    "PUB goes with SUB, and PUSH with PULL."
                )
                if not self.peers:
                    raise BlockError(refusal, parameter="pattern")
                context.warn(refusal)
        if not (self.peers or self.has_warned) and time.monotonic() > self.opened + _SECONDS_ALONE:
            self.has_warned = True
            context.warn(
                f"no {_PARTNERS[self.kind]} socket has answered at {self.address} yet. One side "
                "must `bind`, and the other connect."
            )


@contextlib.contextmanager
def open_link(kind: str, address: str, bind: bool, **options: int | bytes) -> Iterator[Link]:
    zmq = require("zmq", "zeromq")
    context = zmq.Context()
    socket = context.socket(getattr(zmq, kind))
    monitor = socket.get_monitor_socket(
        zmq.EVENT_DISCONNECTED
        | zmq.EVENT_HANDSHAKE_SUCCEEDED
        | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL  # as when a port scanner calls
    )
    link = Link(socket, monitor, kind, address)
    try:
        for name, value in {"maxmsgsize": BACKLOG_BYTES, **options}.items():
            setattr(socket, name, value)
        try:
            (socket.bind if bind else socket.connect)(address.replace("localhost", "127.0.0.1"))
        except zmq.ZMQError as error:
            raise BlockError(f"cannot use {address}: {error}.", parameter="address") from error
        yield link
    finally:
        if not socket.closed:
            close(link, linger=0)
            context.term()


def close(link: Link, linger: int) -> None:
    """`linger` is the milliseconds for which queued messages may still go out; −1 for ever."""
    link.socket.disable_monitor()
    link.monitor.close(linger=0)
    link.socket.close(linger=linger)
