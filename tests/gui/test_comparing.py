"""Runs side by side, and the sliders that steer them."""

import numpy as np
import pytest

from corrflow.flowgraphs import examples
from corrflow.gui.panels import controls

SCORED = """
    variables: {level: 2, snr: 20}
    blocks:
      one: {type: constant_source, value: 1, length: 100, rate: 10}
      amp: {type: gain, gain: level}
      quiet: {type: gain, gain: 10^(-snr / 20)}
      loud: {type: error_score}
      soft: {type: error_score}
      plot: {type: time_plot}
      spread: {type: histogram_plot}
    connections: [one -> amp -> loud, one -> quiet -> soft, one -> loud.truth, one -> soft.truth,
      amp -> plot, amp -> spread]
"""


def rows(user, key):
    tables = user.tab.findings.scores.tables()
    return [(block, before, round(values[key], 6)) for block, before, values in tables[0]]


def levels(user, track):
    """That of the earlier run comes first."""
    return [ink.content.y[0] for ink in user.drawn(track)[0][::-1]]


def test_the_run_before_is_kept_overlaid_and_scored_beside_the_latest(user, graph_file):
    user.open(graph_file(SCORED))
    plots = user.tab.plots
    user.run()
    assert not plots.stale.text() and not plots.overlay.isEnabled()
    user.drag("plot", (900, -200))
    assert not plots.stale.text(), "moving a block changes no result"
    user.set("amp", gain=3)
    assert "Out of date" in plots.stale.text()
    user.press("Ctrl+Z")
    assert not plots.stale.text()
    user.press("Ctrl+Y")
    user.run()
    assert rows(user, "mse") == [("loud", False, 4), ("loud", True, 1), ("soft", False, 0.81)]
    assert "amp.gain: level → 3" in user.tab.findings.scores.toPlainText()
    assert levels(user, "plot") == [3] and not plots.stale.text()
    user.click(plots.overlay)
    assert levels(user, "plot") == [2, 3] and len(user.cards["spread"].panel.layers) == 2
    user.click(plots.keep)
    for gain in 4, 5:
        user.set("amp", gain=gain)
        user.run()
    assert levels(user, "plot") == [3, 5] and rows(user, "mse")[1] == ("loud", True, 4)
    scratch = user.window.library.scratch.folder
    assert len(list(scratch.iterdir())) == 2, "only the two runs in view stay on disk"
    user.press("Ctrl+W")
    assert not list(scratch.iterdir())


def test_a_pinned_probe_stays_and_follows_later_runs(user, graph_file):
    user.open(graph_file(SCORED))
    for wire in "one -> amp", "quiet -> soft":
        user.tab.probe(next(c for c in user.graph.connections if str(c) == wire))
        user.finish()
    assert list(user.timeline.tracks) == ["(quiet.y)"]
    user.click(user.timeline.tracks["(quiet.y)"].buttons["pin"])
    user.tab.probe(user.graph.connections[0])
    user.finish()
    user.set("one", value=10)
    assert user.tab.results.stale
    user.run()
    assert [levels(user, key) for key in user.timeline.tracks] == [[1], [10], [20]]
    user.click(user.timeline.tracks["(quiet.y)"].buttons["close"])
    assert list(user.timeline.tracks) == ["(one.y)", "plot"]


def test_a_formula_keeps_its_text_and_its_variable_gets_the_slider(user, graph_file, monkeypatch):
    user.open(path := graph_file(SCORED))
    user.click("quiet")
    field = user.form.fields["gain"]
    user.until(field.sliders.isVisible)
    assert not field.slider.isVisible() and not user.window.docks.control_bar.isVisible()
    user.click(field.sliders)
    control = user.tab.controls.controls["snr"]
    monkeypatch.setattr(controls.QInputDialog, "getText", lambda *_, **__: ("0, 60", True))
    control.menu.actions()[0].trigger()
    user.click("amp")
    user.lay_out()
    slider = control.slider
    assert slider.isVisible()
    user.sweep(slider, (slider.width() // 3, slider.height() // 2), (slider.width() + 9, 5))
    user.settle()
    assert user.graph.blocks["quiet"].parameters["gain"] == "10^(-snr / 20)"
    assert user.document.analysis.values["quiet"]["gain"] == pytest.approx(1e-3)
    user.press("Ctrl+Z")
    assert user.graph.variables["snr"] == 20
    user.press("Ctrl+S")
    assert "controls:" in path.read_text() and user.graph.sections["controls"] == {"snr": [0, 60]}


def test_sliders_steer_an_endless_run_and_other_edits_make_it_stale(user, graph_file):
    user.open(
        graph_file("""
        variables: {snr: 20, hop: 10 ms, idle: 1}
        controls: {snr: [0, 40], hop: [0, 50], idle: [0, 1]}
        blocks:
          one: {type: constant_source, value: 1, rate: 1000}
          late: {type: delay, samples: $hop}
          quiet: {type: gain, gain: 10^(-snr / 20)}
          plot: {type: time_plot}
        connections: [one -> late -> quiet -> plot]
        """)
    )
    sliders = user.tab.controls.controls
    assert [each.remark.text() for each in sliders.values()] == ["", "", "not used"]
    user.press("F5")
    user.until(lambda: user.timeline.tracks)
    user.press("End", sliders["snr"].slider)
    user.until(lambda: np.allclose(user.curve("plot")[1], 0.01))
    assert not user.tab.results.stale and user.view.width == pytest.approx(5, abs=0.01)
    user.press("End", sliders["hop"].slider)
    assert user.graph.variables["hop"] == "50 ms"
    user.until(lambda: user.tab.results.stale)
    user.press("F7")
    user.finish()
    assert user.tab.results.stale


def test_the_equalizer_example_runs_endlessly_under_its_sliders(user):
    def scatter():
        """The median distance of the latest equalized symbols from QPSK's points."""
        layers = user.cards["plot"].panel.layers if "plot" in user.cards else []
        x = layers[-1].x if layers else []
        return np.median(abs(abs(x) - 0.5**0.5)) if len(x) else np.nan

    user.open(examples()["equalizer"])
    user.type(user.form.variables.lines["symbols"], "")
    user.settle()
    assert user.document.analysis.endless
    slider = user.tab.controls.controls["snr"].slider
    user.press("F5")
    user.until(lambda: scatter() > 0)
    at_20_db = scatter()
    user.press("PgDown", slider)
    user.keys(*["PgDown"] * 8)
    assert user.graph.variables["snr"] == pytest.approx(6.5, abs=0.1)
    user.until(lambda: scatter() > 2 * at_20_db)
    user.keys("End")
    user.until(lambda: scatter() < 1.2 * at_20_db)
    assert user.tab.running and not user.tab.results.stale
    user.press("F7")
    user.finish()
    assert user.tab.status.startswith("Stopped")
