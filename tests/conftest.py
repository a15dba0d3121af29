import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from corrflow.runtime import Flowgraph


def pytest_addoption(pluginmanager):
    """pytest-qt would abort the whole run where Qt's system libraries are missing."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("PYTEST_QT_API", "pyqt6")
    try:
        importlib.import_module("PyQt6.QtWidgets")
    except ImportError:
        pluginmanager.set_blocked("pytest-qt")


@pytest.fixture
def data():
    """The folder of public recordings, which are not a part of the project."""
    folder = os.environ.get("CORRFLOW_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set CORRFLOW_DATA to the folder of recordings")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def graph_file(tmp_path):
    """Writes YAML after the format line."""

    def write(text, name="graph.yaml"):
        path = tmp_path / name
        path.write_text("corrflow: 1\n" + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(graph_file):
    return lambda text: Flowgraph.load(graph_file(text))


@pytest.fixture
def corrflow(tmp_path):
    """Runs the command in a scratch folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "corrflow.cli", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run
