import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import stand_ins
from stand_ins import SAMPLES

from corrflow.blocks import (
    ConstantSource,
    FileSink,
    Gain,
    SoundCardSink,
    SoundCardSource,
    StdinSource,
    StdoutSink,
    Throttle,
)
from corrflow.blocks.live import sound_card, streams, throttle
from corrflow.runtime import Flowgraph, InputError, RunError
from corrflow.runtime.graph.model import Pin


def chain(*blocks):
    graph = Flowgraph()
    graph.connect(*map(graph.add, blocks))
    return graph


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", card := stand_ins.SoundCard())
    return card


def test_recording_gives_the_device_s_samples_and_counts_overruns(card):
    card.overflow_at = 3
    stream = SoundCardSource(length=5000, channels=2).stream()
    with pytest.warns(UserWarning, match="1 overruns"):
        np.testing.assert_array_equal(stream.finish(), SAMPLES[:10_000].reshape(-1, 2))
    assert stream.report["overruns"] == 1


def test_an_unplugged_device_leaves_its_recording(card, tmp_path, monkeypatch):
    monkeypatch.setattr(sound_card, "_DEAD_SECONDS", 0.5)
    result = chain(SoundCardSource(), FileSink(path=tmp_path / "a.npy")).run()
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), SAMPLES)
    assert "unplugged" in result.warnings[0]


def test_a_wrong_device_lists_the_others(card):
    with pytest.raises(RunError, match=r"device: .*0: Desk"):
        SoundCardSource(length=1, device="USB")()


def test_playing_gives_the_device_all_of_the_signal_within_its_range(card):
    with pytest.warns(UserWarning, match="clipped"):
        SoundCardSink(buffer=5)(2 * SAMPLES[:5001], rate=8000)
    played = np.trim_zeros(np.frombuffer(card.played[0], "f4"))
    np.testing.assert_array_equal(played, np.clip(2 * SAMPLES[:5001], -1, 1))


def test_an_underrun_is_counted_and_loses_nothing(card):
    stream = SoundCardSink(buffer=0.01).stream(rate=8000)
    stream(SAMPLES[:100])
    while not stream.report["underruns"]:
        time.sleep(0.001)
    with pytest.warns(UserWarning, match="broke off"):
        stream.finish(SAMPLES[100:200])
    played = np.frombuffer(card.played[0], "f4")
    np.testing.assert_array_equal(played[played != 0], SAMPLES[:200])


def test_a_full_backlog_counts_what_it_drops(monkeypatch):
    monkeypatch.setattr(streams, "BACKLOG_BYTES", 5)
    backlog = streams.Backlog()
    for piece in b"abcd", b"efgh", b"ijkl":
        backlog.put(piece)
    assert (backlog.take(99, 0), backlog.overruns, backlog.lost_bytes) == (b"abcdefgh", 1, 4)


def test_the_throttle_lets_a_slow_signal_through_evenly_and_on_time(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 1e-4

    monkeypatch.setattr(throttle, "time", clock := Clock())
    source = ConstantSource(length=3600, rate=360)
    run, seen = chain(source, Throttle(speed=2)).prepare(), []
    run.network.listen(Pin("throttle", "y"), lambda items: seen.append((clock.now, len(items))))
    assert len(run.execute()["throttle"]) == 3600
    times, counts = np.transpose(seen)
    np.testing.assert_allclose(times, np.cumsum(counts) / 720, atol=1e-3)
    assert np.diff(times).max() < 0.02


def test_a_live_change_ahead_of_the_throttle_is_not_held_up():
    graph = chain(ConstantSource(value=1, length=2000, rate=1000), Gain(gain=1), Throttle(speed=10))
    run = graph.prepare()
    throttled = run.network.nodes["throttle"].worker
    y = run.execute(lambda run: throttled.position and run.set("gain.gain", 2))["throttle"]
    assert y[0] == 1 and (y[1000:] == 2).all()


def test_stop_does_not_wait_for_the_throttle():
    run = chain(ConstantSource(length=9, rate=1e-3), Throttle()).prepare()
    threading.Timer(0.05, run.stop).start()
    assert run.execute().stopped


def test_samples_come_out_as_soon_as_their_bytes_are_in(monkeypatch):
    reading, writing = os.pipe()
    data = np.array([16384, -8192, 4096, 0], "<i2").tobytes()
    with os.fdopen(reading, "rb") as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        stream = StdinSource(sample_type="int16").stream()
        os.write(writing, data[:3])
        assert stream(1).tolist() == [0.5]
        os.write(writing, data[3:7])
        assert stream(2).tolist() == [-0.25, 0.125]
        os.close(writing)
        with pytest.warns(UserWarning, match="1 bytes into a sample"):
            assert len(stream(1)) == 0


def test_a_real_type_does_not_take_a_complex_signal():
    with pytest.raises(InputError, match="imaginary"):
        StdoutSink(sample_type="int16")([1j])


def test_a_pipeline_carries_samples_and_nothing_else(graph_file):
    graph = graph_file("""
        title: A filter
        blocks: {a: {type: stdin_source, sample_type: complex_uint8}, b: {type: stdout_sink}}
        connections: [a -> b]
    """)
    codes = np.random.default_rng(0).integers(0, 256, 400_000, np.uint8)
    command = [sys.executable, "-m", "corrflow.cli", "run", graph]
    done = subprocess.run(command, input=codes.tobytes(), capture_output=True, timeout=100)
    assert done.returncode == 0 and b"A filter" in done.stderr
    np.testing.assert_allclose(np.frombuffer(done.stdout, "f4"), codes / 127.5 - 1, atol=1e-7)


def test_the_run_stops_when_its_reader_goes_away(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert chain(ConstantSource(), StdoutSink()).run().stopped
