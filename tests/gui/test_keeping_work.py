import subprocess
import sys

import editor_user  # noqa: F401 (skips these tests without Qt)
import numpy as np

from corrflow.gui.window import Window
from corrflow.runtime.graph_file import read_graph

KILLED = """
import os, sys
from pathlib import Path
from unittest.mock import MagicMock
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication
from corrflow.gui import recovery
from corrflow.gui.document import Document
from corrflow.runtime.graph_file import read_graph

application, path = QApplication([]), Path(sys.argv[1])
document = Document(MagicMock(), read_graph(path)[0], path)
backup = recovery.follow(document, Path("state/unsaved"))
document.edit("Set", document.graph.with_variable("level", 77))
while not backup.file.exists():
    QTest.qWait(50)
os._exit(9)
"""


def test_comments_outlive_renaming_and_deleting(user, chain):
    user.click("amp")
    user.type(user.form.name, "boost\r")
    user.set("boost", gain=3)
    user.press("Ctrl+S")
    text = chain.read_text()
    for comment in "how loud", "Louder.", "the amplifier", "The picture.", "the main path":
        assert f"# {comment}" in text
    assert "tone -> boost -> plot" in text and text.index("boost") < text.index("plot")
    user.press("Del")
    user.press("Ctrl+S")
    assert "# The picture.\n  plot:" in chain.read_text()


def test_a_missing_block_keeps_its_place_values_and_wires(user, graph_file):
    path = graph_file("""
        blocks:
          tone: {type: sine_source, length: 10}
          odd: {type: from_elsewhere, depth: 3, taps: [1, 2]}
          sink: {type: null_sink}
        connections: [tone -> odd.left, odd.wet -> sink, not a wire]
        layout: {tone: [0, 0], odd: [303, 41], sink: [600, 0]}
        remarks: {by: me}
    """)
    before = read_graph(path)[0]
    user.open(path)
    face = user.scene.blocks["odd"].face
    assert "missing" in face.subtitle and [p.name for p in face.inputs + face.outputs] == [
        "left",
        "wet",
    ]
    user.drag("tone", (80, 100))
    user.press("Ctrl+S")
    after = read_graph(path)[0]
    assert after.blocks == before.blocks and after.connections == before.connections
    assert after.layout["odd"] == (303, 41) and after.layout["tone"] != (0, 0)
    assert "by: me" in after.text and "not a wire" in after.text


def test_closing_asks_about_changes(user, chain):
    user.set("amp", gain=5)
    user.answers("Cancel")
    assert not user.window.close() and user.told == ["Save the changes to graph.yaml?"]
    user.answers("Save")
    user.press("Ctrl+W")
    assert user.bench is None and read_graph(chain)[0].blocks["amp"].parameters == {"gain": 5}
    assert user.window.recent() == [chain]


def test_a_file_changed_elsewhere_is_not_saved_over_unasked(user, chain):
    user.set("amp", gain=5)
    chain.write_text(theirs := chain.read_text() + "# edited elsewhere\n")
    user.answers("Cancel")
    user.press("Ctrl+S")
    assert chain.read_text() == theirs and user.document.modified


def test_saving_in_another_folder_keeps_the_inputs(user, graph_file, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(5.0))
    user.open(graph_file("blocks: {x: {type: file_source, path: x.npy}}"))
    user.picks(moved := tmp_path / "deeper/moved.yaml")
    for keys in "Ctrl+Shift+S", "Ctrl+Z", "Ctrl+S":
        user.press(keys)
        user.settle()
        assert not user.document.problems
        assert read_graph(moved)[0].blocks["x"].parameters == {"path": "../x.npy"}


def test_work_is_recovered_after_a_kill_but_not_from_a_living_editor(user, chain, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, chain], timeout=120).returncode == 9
    user.set("amp", gain=5)
    user.until(user.bench.backup.file.exists)
    second = Window(user.window.library, tmp_path / "state")
    (document,) = (bench.document for bench in second.benches.values())
    assert document.graph.variables == {"level": 77} and "# how loud" in document.graph.text
    assert document.modified and document.path == chain
    second.close()
    assert list((tmp_path / "state/unsaved").glob("*.json")) == [user.bench.backup.file]
