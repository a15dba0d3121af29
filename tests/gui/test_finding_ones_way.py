"""Search, help, the keyboard, the minimap, exports, the code pane, and a small screen."""

import subprocess
import sys

import numpy as np
import pytest
from editor_user import QPoint, QTest
from PyQt6.QtGui import QImage
from PyQt6.QtWidgets import QAbstractButton, QLabel, QLineEdit

from corrflow.flowgraphs import examples
from corrflow.gui import authoring


def test_search_knows_everyday_words(user, chain):
    palette = user.window.blocks
    for word, kind in {
        "highpass": "high_pass",
        "detrend": "high_pass",
        "baseline": "high_pass",
        "listen": "sound_card_sink",
        "scope": "time_plot",
        "gain": "gain",
    }.items():
        user.type(palette.search, word)
        assert palette.current.type == kind, word


def test_f1_opens_the_help_of_the_block_in_hand(user, chain):
    user.click("amp")
    user.press("F1")
    page = user.window.commands.help.page
    assert "type: gain" in page.toPlainText() and "during a run" in page.toPlainText()
    user.keys("Ctrl+F")
    user.type(user.window.blocks.search, "notch")
    user.keys("F1")
    assert "type: notch" in page.toPlainText()


def test_a_graph_is_selected_wired_and_edited_with_keys_alone(user, chain):
    user.press("Ctrl+Right")
    user.keys("Ctrl+Right", "Shift+Right")
    assert user.scene.selected_blocks() == ["amp", "plot"]
    user.keys("Ctrl+Left", "Ctrl+Left", "W")
    user.choose(user.canvas.menu, "plot.second")
    assert user.wires[-1] == "tone -> plot.second"
    user.press("W")
    user.choose(user.canvas.menu, "A new block")
    user.pick("offset")
    user.press("Return")
    QTest.keyClicks(user.window.focusWidget(), "4")
    user.keys("Esc")
    assert user.canvas.hasFocus() and user.graph.blocks["offset"].parameters == {"offset": 4}
    user.keys("W")
    user.choose(user.canvas.menu, "Select tone -> offset")
    user.press("Del")
    assert len(user.wires) == 3 and "offset" in user.graph.blocks


def test_the_minimap_shows_while_blocks_are_out_of_view_and_moves_it(user, graph_file):
    blocks = ", ".join(f"b{n}: {{type: gain}}" for n in range(30))
    chain = " -> ".join(f"b{n}" for n in range(30))
    user.open(graph_file(f"blocks: {{{blocks}}}\nconnections: [{chain}]"))
    minimap = user.canvas.minimap
    assert not minimap.isVisible()
    user.press("Ctrl+1")
    assert minimap.isVisible() and not user.canvas.rect().contains(user.at("b29"))
    user.click_at(minimap, QPoint(minimap.width() - 6, minimap.height() // 2))
    assert user.canvas.rect().contains(user.at("b29"))


def test_a_graph_is_exported_as_an_image_and_as_python(user, graph_file, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(5.0))
    user.open(
        graph_file("""
        description: "Two\\nlines"
        variables: {level: 2, name: it's}
        blocks:
          file: {type: file_source, path: x.npy, rate: 1 kHz}
          amp: {type: gain, gain: level^2, note: "\\"); exit(3) #"}
          off: {type: offset, offset: 1, bypass: true}
          save: {type: file_sink, path: $name.npy}
        connections: [file -> amp -> off -> save]
        """)
    )
    actions = user.window.commands.actions
    for suffix, start in (".svg", b"<?xml"), (".pdf", b"%PDF"), (".png", b"\x89PNG"):
        user.picks(path := tmp_path / f"graph{suffix}")
        actions["Export as an image"].trigger()
        assert path.read_bytes().startswith(start)
    assert QImage(str(path)).width() > 2 * 4 * 170
    assert ">amp<" in (tmp_path / "graph.svg").read_text()
    (folder := tmp_path / "scripts").mkdir()
    user.picks(folder / "script")
    actions["Export as Python"].trigger()
    subprocess.run([sys.executable, "script.py"], cwd=folder, check=True)
    np.testing.assert_array_equal(np.load(folder / "it's.npy"), 4 * np.arange(5))


def test_without_a_text_editor_a_block_is_mended_in_the_code_pane(user, chain, monkeypatch):
    monkeypatch.setattr(authoring.QInputDialog, "getText", lambda *_: ("mended", True))
    monkeypatch.setattr(authoring.QDesktopServices, "openUrl", lambda url: False)
    user.window.commands.actions["New block"].trigger()
    (pane,) = user.window.panes.values()
    good = pane.path.read_text()

    def save():
        pane.activateWindow()
        user.until(pane.isActiveWindow)
        QTest.keySequence(pane.text, "Ctrl+S")

    pane.go_to(3)
    QTest.keyClicks(pane.text, "1 / 0\r")
    pane.go_to(9)
    save()
    user.until(pane.errors.count)
    user.lay_out()
    user.click_at(pane.errors.viewport(), QPoint(20, 8))
    assert pane.line == 3 and "ZeroDivisionError" in pane.errors.item(0).text()
    pane.close()
    problems = user.tab.findings.problems
    user.until(lambda: "ZeroDivisionError" in problems.item(0).text())
    user.lay_out()
    user.click_at(problems.viewport(), QPoint(20, 8))
    (pane,) = user.window.panes.values()
    assert pane.isVisible() and pane.line == 3
    QTest.keySequence(pane.text, "Shift+Down")
    QTest.keySequence(pane.text, "Del")
    save()
    user.until(lambda: "mended" in user.window.blocks.infos and not pane.errors.count())
    assert pane.path.read_text() == good


def test_nothing_is_clipped_on_a_small_screen(user):
    user.window.resize(1366, 700)  # 768, less a title bar and a task bar
    user.open(examples()["ecg-beats"])
    user.run()
    track = next(key for key, each in user.timeline.tracks.items() if each.tape)
    user.lay_out()
    user.view.mark((1, 2))
    findings = user.tab.findings
    for page in findings.scores, findings.events, findings.span:
        findings.setCurrentWidget(page)
        user.lay_out()
        assert user.window.size().width() == 1366 and user.window.height() == 700
        parts = user.window.findChildren((QAbstractButton, QLineEdit))
        assert not [p for p in parts if p.objectName() == "qt_toolbar_ext_button" and p.isVisible()]
        for part in [*parts, *findings.findChildren(QLabel)]:
            if part.isVisible() and not user.tab.inspector.isAncestorOf(part):
                assert part.visibleRegion().boundingRect() == part.rect(), part
                is_text = isinstance(part, QAbstractButton) and part.text()
                assert not is_text or part.width() >= part.sizeHint().width(), part.text()
    assert not findings.scores.horizontalScrollBar().maximum()
    assert user.lanes(track).height() == pytest.approx(
        user.lanes(track).visibleRegion().boundingRect().height()
    )
