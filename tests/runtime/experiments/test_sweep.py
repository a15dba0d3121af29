import csv
import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy import stats

from corrflow.runtime import Flowgraph, InputError, Line, Panel, RunError, sweep
from corrflow.runtime.experiments import charts
from corrflow.runtime.experiments.grid import values_of
from corrflow.runtime.experiments.pool import LocalPool
from corrflow.runtime.experiments.scores import Tally
from corrflow.runtime.plotting.drawing import draw
from corrflow.runtime.registry import Registry

PLUGIN = '''
import os, pathlib, time
from corrflow.runtime import Block, BlockError, In, Real, state

class Mean(Block):
    """Report the mean."""
    trouble: str = ""
    total: float = state(0.0)

    def work(self, x: In[Real]):
        self.total += x.sum()

    def finish(self):
        marker = pathlib.Path(__file__).with_name("died")
        if self.trouble == "die" or (self.trouble == "once" and not marker.exists()):
            marker.touch()
            os._exit(9)
        if self.trouble.startswith("="):
            raise BlockError("no good")
        time.sleep(0.02 * (self.trouble == "slow"))

    def report(self):
        return {"mean": self.total / self.position}
'''
GRAPH = """
    variables: {sigma: 1, trouble: '', recording: ''}
    blocks:
      noise: {type: gaussian_noise, sigma: sigma, length: 100, enabled: not recording}
      file: {type: file_source, path: $recording, enabled: recording}
      mean: {type: mean, trouble: $trouble}
      save: {type: file_sink, path: y.npy}
    connections: [noise -> mean, noise -> save, file -> mean]
    sweep: {vary: {sigma: [1, 2]}, trials: 6}
"""


@pytest.fixture
def graph(graph_file, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    (plugins / "sweep_mean.py").write_text(PLUGIN)
    return Flowgraph.load(graph_file(GRAPH), registry=Registry([plugins]))


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_values(tmp_path):
    assert values_of("a", "1, 2*3,[1,2],max(1,2)") == ["1", "2*3", "[1,2]", "max(1,2)"]
    assert values_of("a", "lin:-1:0.5:4") == [-1, -0.5, 0, 0.5]
    assert values_of("a", "log:1e-3:10^-1:3") == [0.001, 0.01, 0.1]
    for bad in "log:0:1:3", "lin:0:1:1e9", "lin:a:1:3", f"{tmp_path}/*.wav", "":
        with pytest.raises(InputError, match="'a'"):
            values_of("a", bad)


def test_rows_intervals_and_any_number_of_workers(graph, tmp_path):
    for workers in 1, 2:
        sweep(graph, out=tmp_path / str(workers), workers=workers, seed=5)
    for name in "results.csv", "summary.csv":
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()
    table = rows(tmp_path / "1/results.csv")
    means = np.array([float(row["mean.mean"]) for row in table]).reshape(2, 6)
    np.testing.assert_allclose(means[1], 2 * means[0])  # the same noise at each point
    assert means[0, 3] == graph.run(seed=int(table[3]["seed"]), out=tmp_path)["mean.mean"]
    assert np.load(tmp_path / "1" / table[3]["folder"] / "y.npy").mean() == pytest.approx(
        means[0, 3]
    )
    first = rows(tmp_path / "1/summary.csv")[0]
    interval = stats.t.interval(0.95, 5, means[0].mean(), stats.sem(means[0]))
    assert (float(first["low_95"]), float(first["high_95"])) == pytest.approx(interval)
    assert json.loads((tmp_path / "1/sweep.json").read_text())["seed"] == 5
    assert (tmp_path / "1/sweep.png").exists()


def test_failures_and_deaths_are_rows_or_retries(graph, tmp_path):
    result = sweep(
        graph, {"trouble": ["once", "=cmd()", "die", "none"]}, trials=1, out=tmp_path, workers=1
    )
    table = rows(tmp_path / "results.csv")
    assert [row["status"] for row in table] == ["ok", "failed", "crashed", "ok"]
    assert (table[1]["trouble"], table[1]["message"], result.failures) == (
        "'=cmd()",
        "mean: no good",
        2,
    )


def test_a_failure_whose_cause_is_gone_is_not_reused(graph, tmp_path):
    def run():
        return sweep(graph, trials=2, out=tmp_path / "out", workers=1, progress=obstruct)

    def obstruct(done, total):
        if not done:  # a folder, where run 1 will want to write
            (next(tmp_path.glob("out/runs-*")) / "1/y.npy").mkdir(parents=True)

    assert run().failures == 1
    next(tmp_path.glob("out/runs-*/1/y.npy")).rmdir()
    again = run()
    assert (again.failures, again.reused) == (0, 3)
    assert [row["status"] for row in rows(tmp_path / "out/results.csv")] == ["ok"] * 4


def test_files_and_what_may_be_reused(graph, tmp_path):
    def run():
        result = sweep(
            graph, {"recording": f"{tmp_path}/in*.npy"}, trials=1, out=tmp_path / "out", workers=1
        )
        return result.reused, [point["mean.mean"].mean for point in result.summary]

    np.save(tmp_path / "in1.npy", [1.0])
    np.save(tmp_path / "in2.npy", [2.0])
    assert [run(), run()] == [(0, [1, 2]), (2, [1, 2])]
    np.save(tmp_path / "in2.npy", [3.0])
    assert run() == (0, [1, 3])
    (tmp_path / "plugins/sweep_mean.py").write_text(PLUGIN.replace("x.sum()", "2 * x.sum()"))
    assert run() == (0, [2, 6])


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"sigma": "lin:0:1:5000", "trouble": "a,b,c"}, {}, "10,000 combinations"),
        ({"sigma": [1]}, {"trials": 10**8}, "10,000,000 runs"),
        ({"sigam": [1]}, {}, "Did you mean 'sigma'"),
        ({"noise.length": [None]}, {}, "endless"),
        ({"save.path": ["../y.npy"]}, {}, "own folder"),
    ],
)
def test_refusals_write_nothing(graph, tmp_path, vary, options, message):
    with pytest.raises(InputError, match=message):
        sweep(graph, vary, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_same_command_resumes_after_a_kill(graph, corrflow, tmp_path):
    arguments = [
        "sweep",
        "graph.yaml",
        "--plugins",
        "plugins",
        "--set",
        "trouble=slow",
        "--trials",
        "40",
        "--workers",
        "1",
        "--out",
        "out",
    ]
    for number, lines in (signal.SIGINT, 3), (signal.SIGKILL, 30):
        process = subprocess.Popen([sys.executable, "-m", "corrflow.cli", *arguments], cwd=tmp_path)
        while (
            process.poll() is None
            and sum(p.read_text().count("\n") for p in tmp_path.glob("out/*/*.jsonl")) < lines
        ):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) in (130, -9)
    with next(tmp_path.glob("out/*/*.jsonl")).open("a") as journal:
        journal.write('["ok", "", {"mean.me')
    done = corrflow(*arguments)
    assert done.returncode == 0 and "from before" in done.stdout
    means = [float(row["mean.mean"]) for row in rows(tmp_path / "out/results.csv")]
    assert len(set(means)) == 80 and means[40:] == pytest.approx(2 * np.array(means[:40]))
    assert (
        corrflow(*arguments[:4], "--vary", "sigma=1,-1", "--trials", 1, "--out", "bad").returncode
        == 1
    )


def test_dask_gives_the_same_rows(graph, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        sweep(graph, out=tmp_path / "dask", scheduler=cluster.scheduler_address)
    sweep(graph, out=tmp_path / "local", workers=1)
    assert rows(tmp_path / "dask/results.csv") == rows(tmp_path / "local/results.csv")
    assert {row["status"] for row in rows(tmp_path / "dask/results.csv")} == {"ok"}


def test_a_block_defined_in_the_calling_script(tmp_path):
    script = (
        PLUGIN
        + """
from corrflow.blocks import ConstantSource
from corrflow.runtime import Flowgraph, Out, kernel, sweep

class Twice(Block):
    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = 2 * x[n]

graph = Flowgraph()
graph.connect(graph.add(ConstantSource(length=4), "c"), graph.add(Twice()), graph.add(Mean()))
result = sweep(graph, {"c.value": [1, 5]}, out="out", workers=1)
print(result.first_failure or [point["mean.mean"].mean for point in result.summary])
"""
    )
    (tmp_path / "script.py").write_text(script)
    assert (
        subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
        == "[2.0, 10.0]\n"
    )


@pytest.mark.parametrize(
    ("workers", "runs", "each"), [(None, 99, 1), (None, 3, 2), (2, 99, 4), (9, 99, 1)]
)
def test_workers_share_the_cores(monkeypatch, workers, runs, each):
    monkeypatch.setenv("CORRFLOW_THREADS", "8")
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr("loky.ProcessPoolExecutor", lambda size, env, **_: (size, env))
    size, variables = LocalPool(workers, runs).executor
    assert size == (workers or min(runs, 8))
    assert variables.pop("CORRFLOW_THREADS") == str(each)
    assert "OPENBLAS_NUM_THREADS" in variables and set(variables.values()) == {"1"}


def test_heat_maps_share_a_colour_scale():
    summary = [{"a.f1": Tally(1, n / 100), "b.f1": Tally(1, 1 - n / 100)} for n in range(20)]
    maps = charts.panels({"p": [1, 2, 3, 4], "q": [1, 2, 3, 4, 5]}, summary, None)
    assert [panel.layers[0].levels for panel in maps] == [(0, 1)] * 2


@pytest.mark.parametrize("count", [3, 6])
def test_a_legend_stays_clear_of_the_title(monkeypatch, tmp_path, count):
    figures = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, _: figures.append(figure)
    )
    lines = [Line([0, 1], [0, n], f"correntropy, alpha {n}") for n in range(count)]
    draw([Panel("Mean symbol error rate, with 95% intervals", lines)], "", tmp_path / "a.png")
    figures[0].draw_without_rendering()
    (axes,) = figures[0].axes
    title = next(c for c in axes.get_children() if getattr(c, "get_text", str)().startswith("Mean"))
    assert not axes.get_legend().get_window_extent().overlaps(title.get_window_extent())


def means(result):
    return [point["mean.mean"].mean for point in result.summary]


def test_an_edited_subgraph_is_run_again(graph, graph_file, tmp_path):
    inner = """
        ports: {outputs: {y: level}}
        blocks: {level: {type: constant_source, length: 5, value: %d}}
    """
    outer = graph_file(
        """
        blocks: {inner: {type: inner.yaml}, mean: {type: mean}}
        connections: [inner -> mean]
        """,
        "outer.yaml",
    )
    for value in 1, 2:
        graph_file(inner % value, "inner.yaml")
        flowgraph = Flowgraph.load(outer, registry=graph.registry)
        assert means(sweep(flowgraph, out=tmp_path / "out")) == [value]


def test_a_changed_data_file_behind_a_header_is_read_again(graph, tmp_path):
    (tmp_path / "record.hea").write_text("record 1 100 4\nother.dat 16 1 16 0 0 0 0 ECG\n")
    for value in 1, 2:
        np.full(4, value, "<i2").tofile(tmp_path / "other.dat")
        result = sweep(
            graph, {"recording": [tmp_path / "record.hea"]}, trials=1, out=tmp_path / "out"
        )
        assert means(result) == [value]


def test_an_array_that_changes_only_in_its_middle_is_a_new_setting(graph, graph_file, tmp_path):
    text = """
        blocks: {x: {type: array_source, values: [0]}, mean: {type: mean}}
        connections: [x -> mean]
    """
    flowgraph, values = Flowgraph.load(graph_file(text), registry=graph.registry), np.zeros(2000)
    for middle in 2000, 4000:
        values[1000] = middle
        result = sweep(flowgraph, settings={"x.values": values}, out=tmp_path / "out")
        assert means(result) == [middle / 2000]


def test_an_input_that_is_replaced_meanwhile_stops_the_sweep(graph, tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.ones(4))

    def replace(done, total):
        if done == 1:
            np.save(path, np.full(5, 2.0))

    options = {"trials": 9, "out": tmp_path / "out", "workers": 1}
    with pytest.raises(RunError, match=r"x\.npy changed during the sweep"):
        sweep(graph, {"recording": [path]}, progress=replace, **options)
    assert not (tmp_path / "out/results.csv").exists()
    assert means(sweep(graph, {"recording": [path]}, **options)) == [2]


def test_runs_whose_files_are_gone_are_done_again(graph, tmp_path):
    sweep(graph, trials=2, out=tmp_path / "out")
    (saved,) = (tmp_path / "out").glob("runs-*/2/y.npy")
    before = np.load(saved)
    shutil.rmtree(saved.parent)
    assert sweep(graph, trials=2, out=tmp_path / "out").reused == 3
    np.testing.assert_array_equal(np.load(saved), before)


def test_it_warns_of_what_is_varied_and_used_by_no_running_block(load, tmp_path):
    graph = load("""
        variables: {level: 2, twice: 2 * level, spare: 1, of_idle: 1, replaced: 1}
        blocks:
          one: {type: constant_source, length: 10, value: replaced}
          amp: {type: gain, gain: twice}
          idle: {type: gain, gain: of_idle, enabled: false}
          score: {type: error_score}
        connections: [one -> amp -> score, one -> score.truth, one -> idle]
    """)
    vary = {
        name: [1] for name in ("level", "spare", "of_idle", "replaced", "idle.gain", "amp.bypass")
    }
    vary["amp.bypass"] = [False]
    result = sweep(graph, vary, settings={"one.value": 3}, out=tmp_path / "out", workers=1)
    assert [text.split("'")[1] for text in result.warnings] == [
        "spare",
        "of_idle",
        "replaced",
        "idle.gain",
    ]
