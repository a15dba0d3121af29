"""What live blocks talk to in tests: a sound card, and ZeroMQ peers on loopback."""

import contextlib
import socket
import threading
import time
from types import SimpleNamespace

import numpy as np
import zmq

from corrflow.runtime.engine import pipeline, sections, threads

SAMPLES = np.random.default_rng(5).uniform(-1, 1, 60_000).astype("<f4")


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class SoundCard:
    """In place of the sounddevice module. It records `SAMPLES`, and keeps what it plays."""

    class PortAudioError(Exception):
        pass

    def __init__(self, speed=200.0, overflow_at=None):
        self.speed, self.overflow_at, self.played = speed, overflow_at, []

    def query_devices(self):
        return [{"index": 0, "name": "Desk", "max_input_channels": 2, "max_output_channels": 2}]

    def RawInputStream(self, rate, size, *, channels, callback, device, **_):
        def record(n):
            data = SAMPLES[n * size * channels :][: size * channels]
            if len(data):
                status = SimpleNamespace(input_overflow=n == self.overflow_at)
                callback(data.data, size, None, status)

        return self._stream(record, size / rate, device)

    def RawOutputStream(self, rate, size, *, channels, callback, device, **_):
        def play(n):
            out = bytearray(b"\xff" * 4 * size * channels)
            callback(out, size, None, SimpleNamespace(output_underflow=False))
            self.played[-1].extend(out)

        self.played.append(bytearray())
        return self._stream(play, size / rate, device)

    def _stream(self, step, period, device):
        if device not in (None, 0):
            raise ValueError(f"No device matching {device!r}")
        stream = SimpleNamespace(active=False)

        def run():
            n = 0
            while stream.active:
                step(n)
                n += 1
                time.sleep(period / self.speed)

        def start():
            stream.active = True
            thread.start()

        def stop():
            was_active, stream.active = stream.active, False
            if was_active:
                thread.join()

        thread = threading.Thread(target=run, daemon=True)
        stream.start, stream.stop, stream.close = start, stop, stop
        return stream


@contextlib.contextmanager
def peer(kind, serve):
    """Listens on loopback, and calls `serve(socket, message)` for each message that arrives."""
    done = threading.Event()

    def run():
        while server.poll(5) or not done.is_set():
            if server.poll(0):
                serve(server, server.recv())

    with zmq.Context() as context, context.socket(kind) as server:
        server.linger = 0
        if kind == zmq.XPUB:
            server.xpub_verbose = 1
        port = server.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{port}"
        finally:
            done.set()
            thread.join()


def publisher(messages):
    """Sends the messages to each new subscriber."""

    def serve(server, request):
        for message in messages if request == b"\1" else ():
            server.send(message)

    return peer(zmq.XPUB, serve)


def cut_at_once(monkeypatch, batch_bytes):
    """Make even a short and light graph run as a pipeline, and really on several threads."""
    monkeypatch.setattr(pipeline, "BATCH_BYTES", batch_bytes)
    monkeypatch.setattr(pipeline, "FIRST_REVIEW_SECONDS", 1e-9)
    monkeypatch.setattr(pipeline, "LEAST_SECONDS_LEFT", 0)
    monkeypatch.setattr(sections, "LEAST_GAIN", 0)
    monkeypatch.setattr(threads, "_LEAST_NANOSECONDS", 1)
