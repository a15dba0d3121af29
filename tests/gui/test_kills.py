"""The editor and each of its processes, killed at the worst moment."""

import subprocess
import sys

import editor_user  # noqa: F401 (skips these tests without Qt)
import psutil
import pytest

from corrflow.gui.window import Window

SLOW = """
    variables: {pace: 1e9}  # of the throttle
    blocks:
      tone: {type: sine_source, rate: 1000, length: 600_000}
      wait: {type: throttle, speed: pace}
      save: {type: file_sink, path: y.npy}
    connections: [tone -> wait -> save]
    sweep: {vary: {pace: [1, 2]}}
"""
EDITOR = """
import sys
from pathlib import Path
from corrflow.gui import app

children = app.start_processes()
from PyQt6.QtWidgets import QApplication

application = QApplication([])
tab = app.open_window(*children, Path(sys.argv[1]), Path("out"), Path("state")).tab
tab.document.edit("Set", tab.document.graph.with_variable("pace", 1))
tab.run()
if sys.argv[2] == "True":
    tab.experiments.start("sweep")
application.exec()
"""


def gone(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def drafts(folder):
    return list(folder.rglob(".y*.npy"))


def test_a_worker_killed_in_mid_run_costs_only_that_run(user, graph_file, tmp_path):
    user.open(graph_file(SLOW))
    user.run()
    earlier = (result := tmp_path / "out/y.npy").read_bytes()
    user.set("wait", speed=1)
    user.press("F5")
    user.until(lambda: drafts(tmp_path))
    user.window.library.runner.child.process.kill()
    user.finish()
    assert "was killed" in user.tab.status and result.read_bytes() == earlier
    user.press("Ctrl+Z")
    user.run()
    assert "Wrote y.npy" in user.tab.status and not drafts(tmp_path)


def test_a_checker_killed_while_it_checks_is_asked_again(user, chain):
    library = user.window.library
    process = psutil.Process(library.checker.child.process.pid)
    process.suspend()
    user.document.edit("Set", user.graph.with_variable("level", 7))
    library.poll()
    process.kill()
    user.until(lambda: library.catalogue.version[0] != process.pid or library.catalogue.problems)
    user.settle()
    assert not (user.document.problems or library.catalogue.problems)
    assert user.scene.blocks["amp"].face.values == (("gain", "7"),)


@pytest.mark.slow
def test_a_sweep_that_is_killed_says_so_and_leaves_no_process(user, graph_file, tmp_path):
    user.open(graph_file(SLOW))
    panel = user.tab.experiments
    panel.start("sweep")
    user.until(lambda: drafts(tmp_path))
    process = psutil.Process(panel.experimenter.child.process.pid)
    workers = process.children(recursive=True)
    process.kill()
    user.until(lambda: panel.experimenter is None)
    assert "was killed" in panel.status.text() and workers
    user.qtbot.waitUntil(lambda: gone(workers), timeout=20_000)


@pytest.mark.parametrize("sweeping", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_killed_editor_leaves_its_work_and_no_process(user, graph_file, tmp_path, sweeping):
    path = graph_file(SLOW)
    before, backups = path.read_bytes(), tmp_path / "state/unsaved"
    with subprocess.Popen([sys.executable, "-c", EDITOR, path, str(sweeping)]) as editor:
        try:
            user.until(lambda: len(drafts(tmp_path)) > sweeping and list(backups.glob("*.json")))
            children = psutil.Process(editor.pid).children(recursive=True)
        finally:
            editor.kill()
    user.qtbot.waitUntil(lambda: gone(children), timeout=20_000)
    assert len(children) >= 2 + 2 * sweeping and path.read_bytes() == before

    user.window.new()  # a living editor's work is not taken from it
    user.document.edit("Set", user.graph.with_variable("level", 7))
    user.until(user.tab.backup.file.exists)
    second = Window(user.window.library, tmp_path / "state")
    (document,) = (tab.document for tab in second.tabs.values())
    assert document.graph.variables == {"pace": 1} and "# of the throttle" in document.graph.text
    assert document.modified and document.path == path
    second.close()
    assert list(backups.glob("*.json")) == [user.tab.backup.file]
