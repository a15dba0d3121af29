"""Finding the errors in a list of events, correcting them and saving the list."""

import shutil

import numpy as np
import pytest
from editor_user import CONTROL

from corrflow.gui.timeline.backup import recovered_corrections
from corrflow.gui.window import Window
from corrflow.runtime import Flowgraph

TRUE = np.arange(1, 60)
FOUND = np.sort([*np.setdiff1d(TRUE, [41]), 17.5, 50.5])


@pytest.fixture
def table(user, graph_file, tmp_path):
    """A minute with a pulse each second. One is missing, and there are two others."""
    x = np.zeros(6000)
    x[np.rint(100 * FOUND).astype(int)] = 1 + np.arange(len(FOUND)) % 7
    np.save(tmp_path / "x.npy", x)
    np.savetxt(tmp_path / "true.csv", TRUE, header="time", comments="")
    user.open(
        graph_file("""
        blocks:
          file: {type: file_source, path: x.npy, rate: 100}
          truth: {type: event_source, path: true.csv}
          find: {type: peak_picker, level: 0.5}
          score: {type: detection_score}
          plot: {type: time_plot}
          first: {type: event_table}
        connections: [file -> find -> score, truth -> score.truth, file -> plot,
          find -> plot.events, truth -> plot.truth, find -> first]
        """)
    )
    user.run()
    return user.tab.findings.events.table


def middle(user):
    return pytest.approx((user.view.left + user.view.right) / 2)


def test_the_errors_are_found_from_the_score_corrected_and_saved(user, table, tmp_path):
    findings = user.tab.findings
    user.follow_link(findings.scores, 0)
    assert middle(user) == 41 and user.view.width < 10
    assert user.cells(table, 1) == ["▲ missed"]
    assert "missed" in user.timeline.tracks["plot"].legend.text()
    user.keys("A")
    findings.setCurrentWidget(findings.scores)
    user.follow_link(findings.scores, 1)
    assert middle(user) == 17.5
    user.keys("R")
    assert middle(user) == 50.5
    user.keys("Del")
    assert user.cells(table, 1) == ["✕ rejected"] * 2 and len(user.graph.blocks) == 6

    user.picks(tmp_path / "fixed.csv")
    user.click(findings.events.buttons["Save…"])
    saved = np.genfromtxt(tmp_path / "fixed.csv", delimiter=",", names=True)
    np.testing.assert_array_equal([saved["time"], saved["start"]], [TRUE, 100 * TRUE])
    user.set("truth", path="fixed.csv")
    user.run()
    assert user.document.report("score")["hits"] == 58 and not user.tab.reviews.unsaved()


def test_tables_sort_and_lead_the_timeline(user, table):
    user.tab.findings.setCurrentWidget(user.tab.findings.events)
    user.click_cell(table, 5)
    assert middle(user) == 6
    user.keys("N", "N", "P")
    assert middle(user) == 7 and table.currentIndex().row() == 6
    user.sort(table, 2)
    user.sort(table, 2)
    heights = [float(text or "nan") for text in user.cells(table, 2)]
    assert heights[1:] == sorted(heights[1:], reverse=True) and heights[1] == 7
    user.click_cell(table, 1)
    user.keys("N")
    assert middle(user) == float(user.cells(table, 0)[2])
    card = user.cards["first"].body
    user.sort(card, 1)
    user.sort(card, 1)
    user.click_cell(card, 1)
    assert middle(user) == 9


def test_events_are_moved_and_added_with_the_mouse_and_undone(user, table):
    review, graph = user.tab.reviews.active, user.graph
    user.go_to("9.5..12.5")
    user.click_lane("plot", 11)
    user.drag_lane("plot", 11, 11.3)
    user.keys("Shift+Right")
    user.click_lane("plot", 12.2, keys=CONTROL)
    user.click_lane("plot", 9.7)
    user.keys("E")
    assert review.corrected()["start"][9:14].tolist() == [970, 1000, 1131, 1200, 1220]
    assert review.corrected()["time"][11] == pytest.approx(11.31)
    user.keys(*["Ctrl+Z"] * 4)
    np.testing.assert_array_equal(review.corrected()["time"], FOUND)
    user.keys("Ctrl+Y")
    assert review.corrected()["start"][10] == 1130 and user.graph is graph


def test_unsaved_corrections_outlive_a_run_and_are_asked_about(user, table):
    reviews = user.tab.reviews
    user.press("N", user.timeline)
    user.keys("R")
    user.run()
    assert reviews.unsaved() == [reviews.name]
    user.set("file", span="0..30")
    user.run()
    (name,) = reviews.unsaved()
    assert name.endswith("(earlier run)") and len(reviews.lists[name].corrected()) == len(FOUND) - 1
    user.answers("Cancel")
    user.press("Ctrl+W")
    assert "your corrections" in user.told[-1] and user.tab


def test_unsaved_corrections_of_a_killed_editor_are_kept_as_a_file(user, table, tmp_path):
    user.press("N", user.timeline)
    user.keys("R")
    user.until(lambda: list(user.window.backups.glob("*.events/[!.]*.npy")))
    assert not recovered_corrections(user.window.backups, tmp_path), "its editor is alive"
    unlocked = shutil.ignore_patterns("*.lock")
    shutil.copytree(user.window.backups, tmp_path / "left/unsaved", ignore=unlocked)
    later = Window(user.window.library, tmp_path / "left")
    user.until(lambda: user.told)
    later.deleteLater()
    kept = Flowgraph()
    kept.add("event_source", path=user.told[0].splitlines()[1])
    np.testing.assert_allclose(kept.run()["event_source"]["time"], FOUND[1:])
