"""Microphones and loudspeakers, through PortAudio."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import AnyShape, Block, BlockError, In, Inlet, Outlet, Param, Real, state

from ..common.extras import require
from .streams import BURST, WAIT, Backlog, LiveSource

_PERIOD = 0.005  # seconds in each buffer of the device
_DEAD_SECONDS = 3.0
Device = Annotated[
    int | str | None,
    Param("The sound device's number, or a part of its name; empty for the default", ge=0),
]


def _library() -> Any:
    try:
        return require("sounddevice", "sound")
    except OSError:
        raise BlockError("needs PortAudio. On Debian, install libportaudio2.") from None


@contextlib.contextmanager
def _opened(side: str, rate: float, **settings: Any) -> Iterator[Any]:
    """A stream that has not started. `side` is `input` or `output`."""
    library = _library()
    make = library.RawInputStream if side == "input" else library.RawOutputStream
    try:
        stream = make(rate, math.ceil(_PERIOD * rate), dtype="float32", latency="low", **settings)
    except (library.PortAudioError, ValueError) as error:
        devices = [d for d in library.query_devices() if d[f"max_{side}_channels"]]
        listed = "; ".join(f"{device['index']}: {device['name']}" for device in devices)
        raise BlockError(
            f"cannot open it for {settings['channels']} channels at {rate:g} Hz ({error}). The "
            f"devices are {listed}."
            if devices
            else f"this computer has no sound {side}.",
            parameter="device",
        ) from error
    with contextlib.closing(stream):
        yield stream


class SoundCardSource(LiveSource):
    """Record from a microphone or line input. Overruns are counted and reported.

    >>> second = SoundCardSource(rate=48_000, length="1 s")()  # doctest: +SKIP
    """

    device: Device = None
    rate: Annotated[float, Param("Sample rate", unit="Hz", ge=1000, le=1e6)] = 48000.0

    heard: float = state()

    def setup(self, y: Outlet) -> None:
        self.describe(y, "float32", self.rate)

    def begin(self) -> None:
        backlog = self.backlog

        def arrive(data: Any, count: int, clock: Any, status: Any) -> None:
            backlog.overruns += status.input_overflow
            backlog.put(bytes(data))

        settings = {"device": self.device, "channels": self.channels, "callback": arrive}
        self.context.enter(_opened("input", self.rate, **settings)).start()
        self.heard = time.monotonic()

    def receive(self, enough: int, wait: float) -> bytes | None:
        if data := self.backlog.take(enough, wait):
            self.heard = time.monotonic()
        elif time.monotonic() - self.heard > _DEAD_SECONDS:
            # Ending the signal, where failing would not, keeps what has been recorded.
            self.context.warn("the device has stopped giving samples. Was it unplugged?")
            return None
        return data


class _Player:
    """The bytes on their way to the device, whose thread calls `fill`."""

    def __init__(self, reserve: int):
        self.reserve = reserve
        self.queued, self.rest = Backlog(), b""
        self.stream: Any = None
        self.started = self.ending = self.dry = False
        self.underruns = 0

    def __len__(self) -> int:
        return len(self.queued) + len(self.rest)

    def fill(self, out: Any, count: int, clock: Any, status: Any) -> None:
        size, data = len(out), self.rest
        # After running dry, gather a reserve again, or every later delay would be heard too.
        if self.dry and len(self) < self.reserve and not self.ending:
            out[:] = bytes(size)
            return
        data += self.queued.take(size - len(data), 0)
        out[:], self.rest = data[:size].ljust(size, b"\0"), data[size:]
        self.dry = len(data) < size and not self.ending
        self.underruns += self.dry or status.output_underflow


class SoundCardSink(Block):
    """Play a signal, which also holds the graph to real time. It is clipped at ±1.

    Clipped values and underruns, where the graph fell behind, are counted and reported.

    >>> SoundCardSink()(0.1 * np.sin(np.arange(48_000) / 20), rate=48_000)  # doctest: +SKIP
    """

    device: Device = None
    buffer: Annotated[
        float,
        Param(
            "Length of signal that is held ready; less is prompter, more is safer",
            unit="s",
            ge=0.01,
            le=5,
        ),
    ] = 0.1

    inlet: Inlet = state()
    player: _Player = state()
    clipped: int = state(0)

    def setup(self, x: Inlet) -> None:
        if len(x.shape) > 1:
            raise BlockError(f"cannot play {x.signal}.")
        self.inlet, x.burst = x, math.ceil(2 * BURST * x.rate)

    def begin(self) -> None:
        rate, channels = self.inlet.rate, math.prod(self.inlet.shape)
        player = self.player = _Player(4 * channels * math.ceil(self.buffer * rate))
        settings = {"device": self.device, "channels": channels, "callback": player.fill}
        player.stream = self.context.enter(_opened("output", rate, **settings))

    def work(self, x: In[AnyShape[Real]]) -> None:
        self.clipped += int(np.count_nonzero(np.abs(x) > 1))
        self.player.queued.put(np.clip(x, -1, 1).astype(np.float32).tobytes())
        self._play_down_to(self.player.reserve)

    def _play_down_to(self, level: int) -> None:
        player = self.player
        while len(player) > level and not self.context.services.stopping:
            if not player.started:
                player.started = True
                player.stream.start()
            elif not player.stream.active:
                raise BlockError("the device has stopped playing. Was it unplugged?")
            time.sleep(WAIT / 2)

    def finish(self) -> None:
        self.player.ending = True
        self._play_down_to(0)
        self.player.stream.stop()  # which lets the device play what it holds
        if self.clipped:
            self.context.warn(f"{self.clipped:,} values were clipped at ±1. Lower the gain.")
        if underruns := self.player.underruns:
            self.context.warn(f"the sound broke off {underruns:,} times. Raise `buffer`.")

    def report(self) -> dict[str, Any]:
        return {"samples": self.position, "underruns": self.player.underruns}
