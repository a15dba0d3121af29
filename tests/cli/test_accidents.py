"""Full disks, kills and the like. Earlier results and the user's flowgraph survive each."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from corrflow.runtime import InputError, RunError, errors, kernel, sweep
from corrflow.runtime.native.jit import on_compile

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
COMMAND = sys.executable, "-m", "corrflow.cli"
GRAPH = """
    title: "σ \\e[2J"
    variables: {length: 50000, result: y.npy, drawn: false}
    blocks:
      source: {type: constant_source, length: $length, rate: 8000, value: 0.5}
      save: {type: file_sink, path: $result}
      plot: {type: time_plot, enabled: drawn}
    connections: [source -> save, source -> plot]
"""


@pytest.fixture
def graph(load, tmp_path):
    (tmp_path / "y.npy").write_text("earlier")
    return load(GRAPH)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def start(tmp_path):
    processes = []

    def started(*arguments, **options):
        processes.append(subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, **options))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def with_full_disk():
    """Calls a function while no file can grow past a size."""
    import resource

    def call(size, function, *arguments, **options):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            return function(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return call


@posix
@pytest.mark.parametrize("name", ["y.npy", "y.csv", "y.wav", "y.flac", "y.mat", "y.sigmf-meta"])
@pytest.mark.parametrize("room", [0, 0.5, 0.999])
def test_a_full_disk(graph, tmp_path, with_full_disk, name, room):
    size = max(path.stat().st_size for path in graph.run({"result": name}, out=tmp_path).files)
    before = contents(tmp_path)
    with pytest.raises(RunError, match=r"File too large|disk"):
        with_full_disk(int(room * size), graph.run, {"result": name}, out=tmp_path)
    assert contents(tmp_path) == before


@posix
def test_a_full_disk_under_a_figure_or_a_flowgraph(graph, tmp_path, with_full_disk):
    import corrflow.runtime.plotting.drawing  # noqa: F401 (matplotlib may have a cache to write)

    before = contents(tmp_path)
    with pytest.raises(RunError, match="could not be written"):
        with_full_disk(999, graph.run, {"drawn": True, "length": 9}, out=tmp_path)
    with pytest.raises(OSError, match="File too large"):
        with_full_disk(99, graph.save, tmp_path / "graph.yaml")
    assert contents(tmp_path) == before


@posix
def test_a_live_recording_outlasts_a_full_disk(graph, tmp_path, with_full_disk):
    with pytest.raises(RunError, match=r"What was recorded is in .*y.partial.npy"):
        with_full_disk(10**6, graph.run, {"length": None}, out=tmp_path)
    assert (tmp_path / "y.npy").read_text() == "earlier"
    kept = np.load(tmp_path / "y.partial.npy")
    assert len(kept) > 50_000 and (kept == 0.5).all()


def test_an_unwritable_folder_is_found_before_the_run(graph, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"y.npy is a file, where a folder is needed"):
        graph.run(out=tmp_path / "y.npy/below")
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    for begin in graph.run, lambda out: sweep(graph, out=out):
        with pytest.raises(InputError, match="is read-only"):
            begin(out=tmp_path / "new")


def test_a_result_that_cannot_be_replaced_is_kept_beside_it(graph, tmp_path, monkeypatch):
    def replace(draft, target):
        if target.exists():
            raise PermissionError(errno.EACCES, "In use")
        return draft.rename(target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(RunError, match=r"y.npy is in use"):
        graph.run(out=tmp_path)
    (new,) = tmp_path.glob("y.*.npy")
    assert len(np.load(new)) == 50_000 and (tmp_path / "y.npy").read_text() == "earlier"


@posix
def test_a_private_file_stays_private(graph, tmp_path):
    (tmp_path / "y.npy").chmod(0o600)
    assert graph.run(out=tmp_path).files[0].stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["x.npy", "x.wav", "x.csv"])
@pytest.mark.parametrize("accident", ["deleted", "shortened"])
@pytest.mark.parametrize("turns", [0, 2])
def test_an_input_that_disappears(graph, load, tmp_path, name, accident, turns):
    (path,) = graph.run({"result": name}, out=tmp_path).files
    run = load(f"""
        blocks:
          source: {{type: file_source, path: {name}}}
          save: {{type: file_sink, path: y.npy}}
        connections: [source -> save]
    """).prepare(out=tmp_path, chunk=1000)
    for _ in range(turns):
        run.network.turn()
    path.unlink() if accident == "deleted" else os.truncate(path, 5000)
    try:
        run.execute()
    except RunError as error:
        assert name in str(error) and (tmp_path / "y.npy").read_text() == "earlier"
    else:  # it was open, or in memory
        assert np.load(tmp_path / "y.npy").tolist() == [0.5] * 50_000
    assert not [*tmp_path.glob(".*")]


def test_a_damaged_or_unwritable_cache(tmp_path, monkeypatch):
    def compiles():
        noticed = []
        with on_compile(lambda: noticed.append(True)):
            assert kernel(lambda x: x + 1)(1) == 2
        return bool(noticed)

    monkeypatch.setenv("CORRFLOW_CACHE", str(tmp_path))
    assert [compiles(), compiles()] == [True, False]
    (path,) = (each for each in tmp_path.rglob("*") if each.is_file())
    good = path.read_bytes()
    for damaged in b"", good[:-9], good[:500] + b"\xff" * 9 + good[509:]:
        path.write_bytes(damaged)
        assert [compiles(), compiles()] == [True, False]
    monkeypatch.setenv("CORRFLOW_CACHE", str(path / "below a file"))
    assert [compiles(), compiles()] == [True, True]


@pytest.mark.slow
def test_eight_first_runs_at_once(graph, tmp_path, start):
    cold = os.environ | {"CORRFLOW_CACHE": str(tmp_path / "cache")}
    runs = [start("run", "graph.yaml", env=cold) for _ in range(8)]
    assert [run.wait() for run in runs] == [0] * 8
    assert np.load(tmp_path / "y.npy").tolist() == [0.5] * 50_000 and not [*tmp_path.glob(".*")]
    assert b"Compiling" not in start("run", "graph.yaml", env=cold, stderr=-1).communicate()[1]


@posix
def test_only_a_killed_runs_draft_is_deleted(graph, tmp_path, start):
    process = start("run", "graph.yaml", "--set", "length=null", "--chunk", "1")
    wait_until(lambda: [*tmp_path.glob(".y.*")])
    process.send_signal(signal.SIGSTOP)
    graph.run(out=tmp_path)
    assert len([*tmp_path.glob(".y.*")]) == 1
    process.kill()
    process.wait()
    assert len(np.load(tmp_path / "y.npy")) == 50_000
    graph.run(out=tmp_path)
    assert contents(tmp_path).keys() == {"graph.yaml", "y.npy"}


@pytest.mark.parametrize(
    ("length", "names"), [(10**12, ["y.partial.npy"]), (None, ["y.npy", "figure.png"])]
)
def test_only_a_live_run_is_drawn_after_a_stop(graph, tmp_path, length, names):
    run = graph.prepare({"length": length, "drawn": True}, out=tmp_path)
    assert [path.name for path in run.execute(lambda run: run.stop()).files] == names


@posix
@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("SIGKILL", -9),
        *(pytest.param(n, 130, marks=pytest.mark.slow) for n in ("SIGINT", "SIGTERM", "SIGHUP")),
    ],
)
def test_no_worker_outlives_its_sweep(graph, tmp_path, start, name, status):
    (tmp_path / "results.csv").write_text("earlier")
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\nfrom corrflow.runtime import Block, In, Real\n"
        "class Slow(Block):\n"
        "    def work(self, x: In[Real]):\n"
        "        pathlib.Path('begun').touch(), time.sleep(300)\n"
    )
    graph.connect("source", graph.add("slow"))
    graph.save(tmp_path / "graph.yaml")
    process = start("sweep", "graph.yaml", "--plugins", ".", "--out", ".")
    wait_until((tmp_path / "begun").exists)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, name))
    assert workers and process.wait(60) == status

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, workers)))
    assert (tmp_path / "results.csv").read_text() == "earlier"


def test_a_console_that_knows_only_ascii(graph, corrflow):
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = corrflow("run", "graph.yaml", env=os.environ | plain | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and done.stdout.startswith("\\u03c3  [2J")


@pytest.mark.parametrize("platform", ["win32", "linux"])
def test_only_windows_calls_a_closed_pipe_an_invalid_argument(platform, monkeypatch):
    monkeypatch.setattr(errors.sys, "platform", platform)
    assert errors.is_closed_pipe(OSError(errno.EINVAL, "")) == (platform == "win32")
    assert errors.is_closed_pipe(OSError(errno.EPIPE, ""))
    assert not errors.is_closed_pipe(OSError(errno.ENOSPC, ""))
