"""What comes out of a real sound server, which these tests start on a socket of their own."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from editor_user import SHIFT

RATE = 8000


@pytest.fixture(scope="module")
def server():
    """Qt connects once in a process, so all tests that play are in this module."""
    if not (shutil.which("pulseaudio") and shutil.which("parec")):
        pytest.skip("needs a sound server: install pulseaudio and pulseaudio-utils")
    # A socket's path is limited to about a hundred characters, which pytest's folders may pass.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        socket = Path(folder, "socket")
        monkeypatch.setenv("PULSE_SERVER", f"unix:{socket}")
        monkeypatch.setenv("PULSE_COOKIE", f"{folder}/cookie")
        monkeypatch.setenv("QT_AUDIO_BACKEND", "pulseaudio")
        monkeypatch.setenv("PIPEWIRE_REMOTE", f"{folder}/none")  # not the desktop's own server
        command = [
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
            *("-L", f"module-native-protocol-unix socket={socket} auth-anonymous=1"),
            *("-L", f"module-null-sink sink_name=null rate={RATE} format=float32le norewinds=1"),
        ]
        private = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"], folder)
        private["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/none"
        with subprocess.Popen(
            command, env=os.environ | private, stderr=subprocess.DEVNULL
        ) as pulse:
            try:
                while subprocess.run(["pactl", "info"], capture_output=True).returncode:
                    assert pulse.poll() is None, "pulseaudio did not start"
                    time.sleep(0.05)
                yield
            finally:
                pulse.terminate()


@pytest.fixture
def heard(server, user, tmp_path):
    """A function that gives the stereo samples that the server has played, without silence."""
    path = tmp_path / "heard.raw"
    command = [
        "parec",
        "-d",
        "null.monitor",
        "--format=float32le",
        f"--rate={RATE}",
        "--channels=2",
    ]

    def samples():
        data = np.fromfile(path, np.float32)
        frames = data[: len(data) // 2 * 2].reshape(-1, 2)
        return frames[frames.any(axis=1)]

    with (
        path.open("wb") as file,
        subprocess.Popen([*command, "--latency-msec=20"], stdout=file) as recorder,
    ):
        try:
            user.until(lambda: path.stat().st_size)
            yield samples
        finally:
            recorder.terminate()


def test_a_span_plays_loops_and_switches_without_losing_its_place(
    user, heard, graph_file, tmp_path
):
    # Each sample tells its index, and whether it is the input's, the result's or the difference's.
    np.save(tmp_path / "ramp.npy", 0.5 + np.arange(2 * RATE) / 2**16)
    user.open(
        graph_file(f"""
        blocks:
          file: {{type: file_source, path: ramp.npy, rate: {RATE}}}
          less: {{type: gain, gain: 0.25}}
          input: {{type: time_plot}}
          result: {{type: time_plot}}
        connections: [file -> input, file -> less -> result]
        """)
    )
    user.run()
    user.drag_lane("input", 0.5, 0.9, keys=SHIFT)
    first, stop = user.timeline.tracks["input"].excerpt().indices
    listening, places = user.timeline.listening, []
    listening.player.moved.connect(places.append)

    def decoded():
        values = heard()[:, 0].astype(float)
        gains = np.where(values >= 0.5, 1, np.where(values > 0.3, 0.75, 0.25))
        return gains, np.rint((values / gains - 0.5) * 2**16)

    user.keys("Space")
    user.until(lambda: not listening.is_playing and len(heard()) and decoded()[1][-1] == stop - 1)
    gains, indices = decoded()
    assert set(gains) == {0.25} and indices.tolist() == list(range(first, stop))
    assert places == sorted(places) and len(set(places)) > 2
    assert user.view.span[0] <= places[0] and user.view.playhead == pytest.approx(0.9, abs=0.01)

    user.keys("L", "1", "Space")
    for key, gain in ("2", 1), ("3", 0.25), ("Space", 0.75):
        user.until(lambda gain=gain: (decoded()[0][stop - first :] == gain).sum() > 0.15 * RATE)
        user.keys(key)
    gains, indices = (part[stop - first :] for part in decoded())
    assert gains[np.diff(gains, prepend=0) != 0].tolist() == [1, 0.25, 0.75]
    np.testing.assert_array_equal(indices, first + np.arange(len(indices)) % (stop - first))
    assert len(indices) > stop - first and not listening.is_playing


def test_a_probed_wire_of_any_rate_and_level_is_heard_at_its_pitch(user, heard, chain):
    user.set("tone", frequency=100, rate=360, length=180)
    user.click("amp -> plot")
    user.finish()
    user.click(user.timeline.tracks["(amp.y)"].buttons["listen"])
    user.until(lambda: not user.timeline.listening.is_playing and len(heard()) > 0.49 * RATE)
    left, right = heard()[400:3600].T
    assert abs(np.fft.rfft(left, RATE)).argmax() == 100 and (left == right).all()
    assert np.median(abs(left)) == pytest.approx(0.9 * 0.707, rel=0.05)
