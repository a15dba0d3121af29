import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from corrflow.blocks import EventSource, FileSource


def test_the_demo_finds_its_pulses(corrflow, tmp_path):
    done = corrflow("run", "pulses-in-noise", "--json", "--out", "results")
    summary = json.loads(done.stdout)
    score = summary["results"]["correntropy"]
    assert done.returncode == 0 and score["hits"] > 3 * (score["misses"] + score["false_alarms"])
    assert summary["files"] == [str(tmp_path / "results/pulses.png")]
    assert summary["results"]["correntropy_filter"]["kernel_size"] > 0
    text = corrflow("run", "pulses-in-noise", "--chunk", 999).stdout
    assert ["correntropy", str(score["hits"])] in [line.split()[:2] for line in text.splitlines()]


@pytest.mark.parametrize("template", ["auto", "0.98..1.08", "beat.npy"])
def test_ecg_beats_on_a_real_record(corrflow, data, tmp_path, template):
    record = data / "ecg/100"
    beat = FileSource(path=f"{record}.hea", channel=0)()[352:389]
    np.save(tmp_path / "beat.npy", beat - np.median(beat))
    done = corrflow(
        "run", "ecg-beats", "--set", f"recording={record}.hea", "--set", f"template={template}"
    )
    assert done.returncode == 0, done.stderr
    times = np.genfromtxt(tmp_path / "beats.csv", delimiter=",", names=True)["time"]
    truth = EventSource(path=f"{record}.atr", labels=["beats"])()["time"]
    assert len(truth) == 2273
    hits = np.sum(abs(truth[:, None] - times).min(axis=1) < 0.02)
    assert 2 * hits / (len(truth) + len(times)) > 0.998
    assert (tmp_path / "beats.png").exists()


def test_bad_input_exits_2_and_writes_nothing(corrflow, graph_file, tmp_path):
    graph_file("""
        blocks:
          a: {type: constant_source, lenght: 9}
          b: {type: gian}
          c: {type: file_sink, path: y.npy}
        connections: [a -> b -> c]
    """)
    for command in "run", "check":
        done = corrflow(command, "graph.yaml", "--out", "results", "--set", "nope=1")
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 3)
        assert "graph.yaml:3: a.lenght" in done.stderr and "graph.yaml:4: b.type" in done.stderr
    assert not (tmp_path / "results").exists()
    assert "Did you mean 'ecg-beats'" in corrflow("run", "ecg-beat").stderr


def test_failed_run_exits_1_without_a_traceback(corrflow, graph_file):
    graph_file("""
        blocks:
          a: {type: constant_source, length: 9, value: 1e200}
          b: {type: gain, gain: 1e200}
          c: {type: running_median}
        connections: [a -> b -> c]
    """)
    done = corrflow("run", "graph.yaml")
    assert done.returncode == 1 and "error: c, at sample 0" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in corrflow("run", "graph.yaml", "--debug").stderr


def test_listings(corrflow):
    assert "correntropy_matched_filter" in [
        b["type"] for b in json.loads(corrflow("blocks", "--json").stdout)
    ]
    assert "false_alarm" in corrflow("blocks", "matched_filter").stdout
    paths = {e["name"]: e["path"] for e in json.loads(corrflow("examples", "--json").stdout)}
    assert "real samples at 360 Hz" in corrflow("check", paths["ecg-beats"]).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("length", "number", "name", "status"),
    [("10^12", signal.SIGINT, "y.partial.npy", 130), ("null", signal.SIGTERM, "y.npy", 0)],
)
def test_interrupting_leaves_a_valid_file(graph_file, tmp_path, length, number, name, status):
    path = graph_file(f"""
        blocks:
          a: {{type: sine_source, length: {length}}}
          b: {{type: file_sink, path: y.npy}}
        connections: [a -> b]
    """)
    process = subprocess.Popen(
        [sys.executable, "-m", "corrflow.cli", "run", path, "--chunk", "16"], cwd=tmp_path
    )
    try:
        while process.poll() is None and not any(
            p.stat().st_size > 9000 for p in tmp_path.glob(".y.*")
        ):
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(30) == status
    finally:
        process.kill()
    assert {p.name for p in tmp_path.iterdir()} == {"graph.yaml", name}
    y = np.load(tmp_path / name)
    np.testing.assert_allclose(y, np.sin(0.02 * np.pi * np.arange(max(len(y), 1000))), atol=1e-9)
