import csv

import numpy as np
import pytest

UNRULY = '''
import os, time
from typing import Literal
from corrflow.runtime import Block, In, Out, Real

class Unruly(Block):
    """Misbehaves."""
    vice: Literal["none", "raise", "crash", "hang", "dawdle"] = "none"

    def work(self, x: In[Real], y: Out[Real]) -> None:
        if self.vice == "crash":
            os._exit(9)
        time.sleep({"hang": 1000, "dawdle": 0.3}.get(self.vice, 0))
        y[:] = FACTOR * x / (self.vice != "raise" or 1 // 0)

FACTOR = 1
'''


@pytest.fixture
def unruly(user, chain, plugins):
    (plugins / "unruly.py").write_text(UNRULY)
    user.until(lambda: "unruly" in user.window.library.catalogue.blocks)
    user.add("unruly", "amp -> plot")
    user.canvas.fit()


def test_one_click_runs_an_example_and_a_span_becomes_the_template(user):
    user.click(user.window.start.examples["ecg-beats"])
    user.finish()
    user.settle()
    assert user.document.report("score")["f1"] > 0.95
    user.click("detect")
    assert user.form.fields["min_gap"].outcome.text() == "auto chose 0.2"
    track = next(
        key for key, each in user.timeline.tracks.items() if each.tape and each.lanes.review
    )
    beat = user.lanes(track).review.source.records["time"][1]
    user.go_to(f"{beat - 0.5}..{beat + 0.5}")
    user.click(user.timeline.span)
    user.drag_lane(track, beat - 0.05, beat + 0.05)
    user.tab.findings.span.uses.actions()[0].trigger()
    span = [float(end) for end in user.graph.variables["template"].split("..")]
    assert span == pytest.approx([beat - 0.05, beat + 0.05], abs=0.01)
    user.run()
    assert user.document.report("score")["f1"] > 0.9


def test_a_clicked_wire_shows_its_signal_and_writes_nothing(user, chain, tmp_path):
    user.add("file sink", (500, 190))
    user.set("file_sink", path="y.npy")
    user.drag("amp.y", "file_sink")
    graph = user.graph
    user.click("amp -> plot")
    user.finish()
    user.go_to("0.5..1")
    times, values = user.curve("(amp.y)")
    np.testing.assert_allclose(values, 2 * np.sin(2 * np.pi * 5 * times), atol=1e-9)
    assert (
        user.view.extent == (0, 1.999) and user.graph == graph and not (tmp_path / "out").exists()
    )


def test_a_probe_neither_writes_nor_goes_live_through_a_subgraph(user, graph_file, tmp_path):
    inner = """
        blocks:
          tone: {type: sine_source, length: 100, rate: 1000}
          pace: {type: throttle, bypass: true}
          save: {type: file_sink, path: inner.npy}
        connections: [tone -> pace -> save]
        ports: {outputs: {y: pace}}
    """
    outer = "blocks: {a: {type: inner.yaml}, b: {type: null_sink}}\n"
    graph_file(inner, "inner.yaml")
    user.open(graph_file(outer + "connections: [a -> b]"))
    user.click("a -> b")
    user.finish()
    assert len(user.curve("(a.y)")[0]) == 100 and not list(tmp_path.rglob("*.npy"))
    graph_file(inner.replace("true", "false"), "inner.yaml")
    user.click("a -> b")
    user.finish()
    assert "has a live block" in user.tab.status


def test_a_slider_acts_on_an_endless_run_which_pauses_and_stops(user, graph_file):
    user.open(
        graph_file("""
        variables: {level: 2}
        blocks:
          one: {type: constant_source, value: 1}
          amp: {type: gain, gain: level}
          show: {type: number_display}
        connections: [one -> amp -> show]
        """)
    )
    cards = user.cards
    user.press("F5")
    user.until(lambda: "show" in cards and cards["show"].panel.layers[0].rows)
    assert cards["show"].panel.layers[0].rows[0][1] == 2
    user.click("amp")
    user.press("End", user.form.fields["gain"].slider)
    assert user.graph.variables["level"] == 8
    user.until(lambda: cards["show"].panel.layers[0].rows[0][1] == 8)
    user.click("one -> amp")
    user.until(lambda: "(one.y)" in user.timeline.tracks)
    user.press("F6")
    user.qtbot.wait(500)
    frame = user.document.frame
    user.qtbot.wait(200)
    assert user.document.frame is frame and user.tab.status == "Paused"
    user.press("F7")
    user.finish()
    assert user.tab.status == "Stopped."


def test_a_finite_graph_runs_again_after_each_edit(user, chain):
    user.window.commands.actions["Run after each edit"].trigger()
    user.finish()
    user.set("amp", gain=7)
    user.until(lambda: user.curve("plot")[1].max() == pytest.approx(7))


@pytest.mark.usefixtures("unruly")
def test_the_editor_outlives_a_block_that_raises_crashes_or_hangs(user):
    user.set("unruly", vice="raise")
    user.run()
    assert "ZeroDivisionError" in user.scene.blocks["unruly"].face.problems[0]
    user.set("unruly", vice="crash")
    assert not user.document.problems
    user.run()
    assert "crashed" in user.tab.status
    user.set("unruly", vice="hang")
    user.press("F5")
    user.until(lambda: user.tab.status == "Running unruly…")
    user.set("unruly", vice="dawdle")
    user.press("F7")
    user.finish()
    user.run()
    assert user.curve("plot")[1].max() == pytest.approx(2)
    assert user.scene.blocks["unruly"].share > 50


@pytest.mark.usefixtures("unruly")
def test_an_edited_plugin_is_taken_in_without_a_restart(user, plugins):
    user.run()
    (plugins / "unruly.py").write_text(UNRULY.replace("= 1\n", "= 5\n").replace("Misb", "B"))
    user.until(lambda: user.document.infos["unruly"].summary == "Behaves.")
    user.run()
    assert user.curve("plot")[1].max() == pytest.approx(10)


def test_a_new_block_is_written_opened_and_offered(user, chain, monkeypatch):
    from corrflow.gui import authoring

    opened = []
    monkeypatch.setattr(authoring.QInputDialog, "getText", lambda *_: ("squash", True))
    monkeypatch.setattr(authoring.QDesktopServices, "openUrl", lambda url: not opened.append(url))
    user.window.commands.actions["New block"].trigger()
    user.until(lambda: "squash" in user.window.blocks.infos)
    user.add("squash", "amp -> plot")
    user.press("Ctrl+E")
    assert [url.fileName() for url in opened] == ["squash.py"] * 2


def test_a_file_outside_the_output_folder_is_replaced_only_when_confirmed(user, chain, tmp_path):
    (precious := tmp_path / "precious.csv").write_text("mine")
    user.drag("amp.y", (500, 190))
    user.pick("file sink")
    user.set("file_sink", path="../precious.csv")
    user.answers("Cancel")
    user.run()
    assert "would replace" in user.told[-1] and precious.read_text() == "mine"
    user.answers("Yes")
    user.run()
    assert precious.read_text().startswith("time")


def test_a_plot_zooms_measures_and_exports(user, chain, tmp_path):
    user.add("spectrum plot", (600, 190))
    user.drag("amp.y", "spectrum_plot.x")
    user.run()
    card = user.cards["spectrum_plot"]
    user.until(lambda: card.chart.box.width() > 200)
    view = card.chart.viewport()
    assert card.chart.visible() == pytest.approx((0, 500))
    user.wheel(view, view.rect().center(), 5)
    left, right = card.chart.visible()
    user.sweep(view, (200, 60), (150, 60))
    assert card.chart.visible()[0] > left > 0
    assert np.diff(card.chart.visible()) == pytest.approx(right - left)
    for suffix, start in (".png", b"\x89PNG"), (".svg", b"<?xml"), (".csv", b"Frequency (Hz),"):
        user.picks(path := tmp_path / f"plot{suffix}")
        card.export()
        assert path.read_bytes().startswith(start)
    frequency, _ = np.array(list(csv.reader(path.read_text().splitlines()))[1:], float).T
    assert len(frequency) == pytest.approx(1.024 * (right - left), abs=1)


def test_every_kind_of_plot_is_drawn_in_both_themes(user, graph_file):
    path = graph_file("""
        blocks:
          x: {type: sine_source, frequency: 50, rate: 1000, length: 8000}
          pulses: {type: pulse_source, template: [1, 2], length: 8000, interval: 500}
          time: {type: time_plot}
          spectrum: {type: spectrum_plot}
          logarithmic: {type: spectrum_plot, log_frequency: true}
          spectrogram: {type: spectrogram_plot}
          constellation: {type: constellation_plot}
          histogram: {type: histogram_plot}
          learning: {type: learning_curve_plot}
          table: {type: event_table, rows: 4}
        connections: [x -> time, pulses.pulses -> time.events, pulses.pulses -> table,
          x -> spectrum, x -> logarithmic, x -> spectrogram, x -> constellation, x -> histogram,
          x -> learning]
    """)
    user.open(path)
    user.run()
    cards = dict(user.cards)
    assert list(user.timeline.tracks) == ["time", "spectrogram", "learning"], user.tab.status
    assert list(cards) == ["spectrum", "logarithmic", "constellation", "histogram", "table"]
    assert cards.pop("table").body.model().rowCount() == 4
    frequency, level = user.curve("logarithmic")
    assert 10 ** frequency[level.argmax()] == pytest.approx(50, abs=2)
    frequency, level = user.curve("spectrum")
    assert frequency[level.argmax()] == pytest.approx(50, abs=2)
    for dark in True, False:
        user.window.set_dark(dark)
        user.qtbot.wait(20)
        for picture in [*(c.chart for c in cards.values()), *map(user.lanes, user.timeline.tracks)]:
            image = picture.grab().toImage()
            assert (image.pixelColor(1, 1).lightness() < 128) == dark
            pixels = np.frombuffer(image.bits().asstring(image.sizeInBytes()), np.uint8)
            assert np.ptp(pixels.reshape(-1, 4)[:, :3], axis=1).max() > 80, "nothing has colour"


@pytest.mark.parametrize("size", [(900, 250), (300, 700)])
def test_a_picture_keeps_its_proportions_and_fills_its_axes(qtbot, size):
    from corrflow.gui.plots.chart import Chart
    from corrflow.runtime import Image, Panel

    chart = Chart(Panel("", [Image(np.eye(40, 20), (0, 40), (0, 20))], square=True))
    qtbot.addWidget(chart)
    chart.resize(*size)
    chart.show()
    qtbot.wait(20)
    assert chart.box.width() / chart.box.height() == pytest.approx(2, rel=0.02)
    assert np.ravel(chart.box.viewRange()) == pytest.approx([0, 40, 0, 20], abs=0.5)
