"""The author's way, from `new-block` to an installed package, and the guide's examples."""

import doctest
import importlib.metadata
import json
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from corrflow.runtime import Flowgraph, check_block
from corrflow.runtime.plugins.discovery import blocks_in
from corrflow.runtime.plugins.reloading import import_file

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "authoring.md").read_text(encoding="utf-8")
EXAMPLES = {
    re.search(r"class (\w+)\(Block", code)[1]: code
    for code in re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
}
GRAPH = """
    blocks:
      source: {type: constant_source, value: 1, length: 3}
      mine: {type: knee, level: 2}
      save: {type: file_sink, path: y.npy}
    connections: [source -> mine -> save]
"""


@pytest.mark.parametrize("name", EXAMPLES)
def test_guide_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(EXAMPLES[name], encoding="utf-8")
    module = import_file(tmp_path / "example.py")
    (cls,) = blocks_in(module)
    usage = doctest.DocTestParser().get_doctest(cls.spec.doc, vars(module), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(usage)
    assert attempted and not failed
    check_block(cls)


def test_guide_subgraph(tmp_path):
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(text)
    assert list(Flowgraph.load(tmp_path / "hall.yaml").run()["far"]) == [8, 4, 0, 2, 1]


def test_from_a_new_block_to_a_run(corrflow, graph_file, tmp_path):
    assert corrflow("new-block", "knee", "--out", "blocks").returncode == 0
    checked = corrflow("check-block", "blocks/knee.py")
    assert re.match(r"Knee passes. Throughput: [\d.,]+ MS/s in float64", checked.stdout)
    (tmp_path / "blocks/broken.py").write_text("print('loading')\n1 / 0")
    listed = corrflow("blocks", "--json", "--plugins", "blocks")
    assert "knee" in [block["type"] for block in json.loads(listed.stdout)]
    assert "broken.py:2: ZeroDivisionError" in listed.stderr
    assert corrflow("run", graph_file(GRAPH), "--plugins", "blocks").returncode == 0
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), [2 * np.tanh(0.5)] * 3)


def test_what_numba_cannot_compile_runs_with_no_jit(corrflow, graph_file, tmp_path):
    code = EXAMPLES["SoftClip"].replace("SoftClip", "Knee")
    (tmp_path / "knee.py").write_text(
        code.replace("math.tanh(x[n] / self.level)", "math.fsum([x[n], 4])"), encoding="utf-8"
    )
    failed = corrflow("run", graph_file(GRAPH), "--plugins", ".")
    assert failed.returncode == 1 and len(failed.stderr.splitlines()) <= 4
    assert "knee.py:19: y[n] = self.level * math.fsum" in failed.stderr
    assert corrflow("run", "graph.yaml", "--plugins", ".", "--no-jit").returncode == 0
    assert list(np.load(tmp_path / "y.npy")) == [10] * 3
    assert corrflow("check-block", "knee.py").returncode == 1


@pytest.mark.parametrize(
    "arguments",
    [["blocks", "--plugins", "absent"], ["check-block", "absent.py"], ["new-block", "a/b"]],
)
def test_bad_input(corrflow, arguments):
    result = corrflow(*arguments)
    assert result.returncode == 2 and arguments[-1] in result.stderr


def test_packages_install_into_a_fresh_environment(corrflow, tmp_path):
    def run(*command):
        done = subprocess.run(
            [python, "-m", *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # The new environment borrows corrflow, its libraries and pip from this one.
    venv.create(tmp_path / "env", symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python = shutil.which("python", path=paths["scripts"])
    borrowed = (f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
    Path(paths["purelib"], "borrowed.pth").write_text("".join(borrowed))
    shutil.copytree(DOCS / "example-plugin", tmp_path / "example")
    corrflow("new-block", "knee", "--package")
    builders = importlib.metadata.distributions(name="setuptools")
    offline = ["--no-build-isolation"] * any(int(d.version.split(".")[0]) > 70 for d in builders)
    run("pip", "install", "--no-deps", *offline, "./example", "./knee")
    shutil.rmtree(tmp_path / "example/corrflow_smoother")

    assert "Knee" in run("corrflow.cli", "blocks", "knee")
    run("corrflow.cli", "run", "example/smooth.yaml")
    error = np.load(tmp_path / "smooth.npy") - np.sin(2 * np.pi * 20 * np.arange(8000) / 8000)
    assert np.std(error) < 0.07 and np.max(abs(error)) < 0.4
    assert "2 passed" in run("pytest", "example")
    assert "2 passed" in run("pytest", "knee")
