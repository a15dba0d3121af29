import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil

from corrflow import blocks
from corrflow.cli.compiling import trials_of
from corrflow.runtime import Block, Flowgraph, In, Out, Real


def test_a_first_run_after_compiling_compiles_nothing(corrflow, graph_file, tmp_path):
    graph = graph_file("""
        blocks:
          source: {type: array_source, values: [1, 2, 3], dtype: float32}
          gain: {type: gain, gain: 7}
          save: {type: file_sink, path: y.npy}
        connections: [source -> gain -> save]
    """)
    environment = os.environ | {"CORRFLOW_CACHE": str(tmp_path / "cache")}
    assert corrflow("compile", "gain", "array_source", env=environment).returncode == 0
    kernels = set((tmp_path / "cache/kernels").iterdir())
    assert corrflow("run", graph, env=environment).returncode == 0
    assert set((tmp_path / "cache/kernels").iterdir()) == kernels


def test_an_unknown_name_is_refused(corrflow):
    done = corrflow("compile", "gian")
    assert (done.returncode, "Did you mean 'gain'" in done.stderr) == (2, True)


TRIALS_THEN_RUN = """
import pickle
from corrflow.cli.compiling import trials_of
from corrflow.runtime import Flowgraph
from corrflow.runtime.native.jit import on_compile
from corrflow.runtime.testing.precompile import compile_for, compile_runtime

run = Flowgraph.load("graph.yaml").prepare()
compile_runtime()
compiled = []
with on_compile(lambda: compiled.append(1)):
    for trial in trials_of(run.plan):
        compile_for(*pickle.loads(pickle.dumps(trial)))
    by_trials = len(compiled)
    run.execute()
print(by_trials > 0, len(compiled) - by_trials)
"""


def test_trials_compile_all_that_a_graph_needs_of_its_blocks(graph_file, tmp_path):
    graph_file("""
        blocks:
          source: {type: constant_source, length: 9, dtype: float32}
          gain: {type: gain, gain: 7}
        connections: [source -> gain]
    """)
    cold = os.environ | {"CORRFLOW_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", TRIALS_THEN_RUN]
    assert subprocess.check_output(command, cwd=tmp_path, env=cold).split() == [b"True", b"0"]


def test_no_block_that_may_touch_a_file_or_a_device_is_tried(tmp_path):
    class Mine(Block):
        def work(self, x: In[Real], y: Out[Real]):
            y[:] = x

    np.save(tmp_path / "x.npy", np.arange(99.0))
    graph = Flowgraph()
    chain = (
        blocks.FileSource(path=tmp_path / "x.npy", rate=1e6),
        blocks.Gain(),
        blocks.Throttle(),
        Mine(),
        blocks.KLMSPredictor(save_to="model.npz"),
        blocks.FileSink(path="y.npy"),
    )
    graph.connect(*map(graph.add, chain))
    tried = trials_of(graph.prepare(out=tmp_path).plan)
    assert [type(block) for block, _, _ in tried] == [blocks.Gain]


def test_helpers_end_with_the_run_and_import_nothing_from_its_folder(
    corrflow, graph_file, tmp_path
):
    (tmp_path / "pickle.py").write_text("open('imported', 'w')")
    graph = graph_file("""
        blocks:
          source: {type: array_source, values: [1, 2, 3]}
          gain: {type: gain, gain: 7}
          offset: {type: offset, offset: 1}
          save: {type: file_sink, path: y.npy}
        connections: [source -> gain -> offset -> save]
    """)
    cache = str(tmp_path / "cache")
    environment = os.environ | {"CORRFLOW_CACHE": cache, "CORRFLOW_THREADS": "2"}
    script = shutil.which(
        "corrflow", path=Path(sys.executable).parent
    )  # `python -m` would import from the folder
    subprocess.run([script, "run", graph], env=environment, cwd=tmp_path, check=True)
    assert np.load(tmp_path / "y.npy").tolist() == [8, 15, 22]
    assert not (tmp_path / "imported").exists()
    others = psutil.process_iter(["environ"])
    assert not [p for p in others if (p.info["environ"] or {}).get("CORRFLOW_CACHE") == cache]
