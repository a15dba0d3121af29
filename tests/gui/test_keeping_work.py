import contextlib
import os

import editor_user  # noqa: F401 (skips these tests without Qt)
import numpy as np
import pytest

from corrflow.runtime.graph.file import read_graph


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
    assert user.tab is None and read_graph(chain)[0].blocks["amp"].parameters == {"gain": 5}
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


def test_a_file_changed_elsewhere_is_reloaded_and_can_be_brought_back(user, chain):
    before = chain.read_text()
    chain.write_text(before.replace("level: 2", "level: 40"))
    user.until(lambda: user.graph.variables == {"level": 40})
    assert not user.document.modified and user.tab.status.startswith("Reloaded graph.yaml")
    user.press("Ctrl+Z")
    user.press("Ctrl+S")
    assert chain.read_text() == before


@pytest.mark.parametrize("fate", ["moved or deleted", "can no longer be read"])
def test_the_last_good_copy_of_a_file_counts_as_unsaved_work(user, chain, fate):
    before = chain.read_text()
    chain.unlink() if "deleted" in fate else chain.write_text("corrflow: [")
    user.document.follow_file()
    assert fate in user.tab.status and fate in user.tab.findings.problems.item(0).text()
    user.until(user.tab.backup.file.exists)
    user.answers("Cancel")
    assert not user.window.close()
    user.answers("Yes")
    user.press("Ctrl+S")
    assert chain.read_text() == before and not (user.document.modified or user.document.warnings)


@contextlib.contextmanager
def full_disk(folder):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def read_only(folder):
    if os.name != "posix":
        pytest.skip("a folder's mode has no effect here")
    me = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(me or 65534)  # root may write anywhere
    try:
        yield
    finally:
        os.seteuid(me)
        folder.chmod(0o700)


@pytest.mark.parametrize("fault", [full_disk, read_only])
def test_a_save_that_fails_keeps_the_file_and_the_changes(user, chain, tmp_path, fault):
    before = chain.read_bytes()
    user.document.edit("Set", user.graph.with_variable("level", 5))
    with fault(tmp_path):
        assert not user.window.save(user.tab)
    assert "graph.yaml was not saved" in user.told[-1] and user.document.modified
    assert chain.read_bytes() == before and not list(tmp_path.glob(".*"))
    assert user.window.save(user.tab) and read_graph(chain)[0].variables == {"level": 5}


def test_a_backup_that_fails_says_so_until_one_succeeds(user, chain, tmp_path):
    (tmp_path / "state").mkdir(exist_ok=True)
    (obstacle := tmp_path / "state/unsaved").touch()
    user.set("amp", gain=5)
    user.until(lambda: "Unsaved work cannot be copied" in user.tab.status)
    obstacle.unlink()
    user.set("amp", gain=6)
    user.until(user.tab.backup.file.exists)
    assert not user.document.warnings


def test_a_click_on_an_example_replaces_no_result_and_inputs_are_the_users(user, tmp_path):
    (tmp_path / "out").mkdir()
    (earlier := tmp_path / "out/beats.csv").write_text("mine")
    user.click(user.window.start.examples["ecg-beats"])
    user.finish()
    assert earlier.read_text() == "mine" and "Wrote" not in user.tab.status
    np.save(tmp_path / "heart.npy", np.zeros(5000))
    for name, text in ("recording", "heart.npy"), ("rate", "360"):
        user.type(user.form.variables.lines[name], text)
    user.settle()
    assert not user.document.problems
    np.save(other := tmp_path / "other.npy", np.zeros(5000))
    user.drop(other, "file")
    assert user.graph.variables["recording"] == "other.npy"
