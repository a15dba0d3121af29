"""Looking at a run's signals: zoom, lanes, spectrograms, spans and dates."""

import json

import numpy as np
import pytest
import soundfile
from editor_user import CONTROL, PLAIN, SHIFT, QPoint

from corrflow.flowgraphs import examples
from corrflow.gui.timeline import gutter
from corrflow.gui.times import typed_time

RATE, NAMES = 1000, ["Fp1", "Fp2", "C3", "C4", "P3", "P4", "O1", "O2"]


@pytest.fixture
def channels(user, graph_file, tmp_path):
    """Eight sines of 10, 20, … Hz and of 1, 10, … in height, on the timeline with their double."""
    times = np.arange(20 * RATE) / RATE
    x = 10.0 ** np.arange(8) * np.sin(2 * np.pi * np.outer(times, 10 * np.arange(1, 9)))
    heading = ",".join(["time", *NAMES])
    np.savetxt(tmp_path / "x.csv", np.c_[times, x], delimiter=",", header=heading, comments="")
    user.open(
        graph_file("""
        blocks:
          file: {type: file_source, path: x.csv}
          twice: {type: gain, gain: 2}
          plot: {type: time_plot, span: 2..3, limit: 1e6}
          again: {type: time_plot}
          doubled: {type: time_plot}
        connections: [file -> plot, file -> again, file -> twice -> doubled]
        """)
    )
    user.run()
    user.press("Ctrl+M")
    return x


def test_tracks_share_the_view_and_show_all_shows_all(user, channels):
    view = user.view
    assert list(user.timeline.tracks) == ["plot", "doubled"], "plots of one wire are one track"
    assert (view.left, view.right) == (2, 3)
    user.drawn("plot")
    assert user.lanes("plot").scales[7].high < 2e6
    user.wheel(user.lanes("plot"), user.spot("plot", 2.25), 3)
    assert view.width == pytest.approx(1.3**-3)
    assert (2.25 - view.left) / view.width == pytest.approx(0.25, abs=0.002)
    left = view.left
    user.drag_lane("doubled", 2.4, 2.3)
    assert view.left == pytest.approx(left + 0.1, abs=0.002)
    np.testing.assert_array_equal(user.curve("plot")[0], user.curve("doubled")[0])
    overview = user.timeline.overview
    user.click_at(overview, QPoint(round(overview.whole.x(15)), 10))
    assert (view.left + view.right) / 2 == pytest.approx(15, abs=0.05)
    user.go_to("0:07.5")
    assert view.playhead == 7.5 == pytest.approx((view.left + view.right) / 2)
    user.go_to("21")
    assert "goes from 0.000" in user.tab.status
    user.keys("Esc", "Home")
    user.drawn("plot")
    assert (view.left, view.right) == (0, 19.999) and user.lanes("plot").scales[7].high > 9e6


def test_each_channel_has_its_own_scale_readout_solo_and_hide(user, channels):
    user.go_to("4..4.05")
    lanes = user.lanes("plot")
    user.hover(lanes, user.spot("plot", 4.013))
    lanes.grab()
    assert list(lanes.content.names) == NAMES and user.timeline.axis.readout().startswith("4.013")
    for track, factor in ("plot", 1), ("doubled", 2):
        read = [float(lane[0].content) for lane in user.lanes(track).readouts()]
        np.testing.assert_allclose(read, factor * channels[4013], rtol=1e-4)
    assert [round(np.log10(lanes.scales[lane].high)) for lane in range(7)] == list(range(7))
    user.wheel(lanes, user.spot("plot", 4.02, lane=1), -9, CONTROL)
    lanes.grab()
    assert lanes.scales[1].high > 100 and lanes.scales[0].high < 2

    def press(button, lane):
        user.lay_out()
        user.click_at(lanes, gutter.buttons(lanes.box_of(lane))[button].center().toPoint())

    press("hide", 0)
    press("solo", 3)
    assert lanes.shown == [3]
    press("solo", 3)
    assert lanes.shown == [1, 2, 3, 4, 5, 6, 7]


def test_a_span_is_measured_and_exported(user, channels, tmp_path):
    user.go_to("5..7")
    user.drag_lane("plot", 5.5, 6.5, lane=2, keys=SHIFT)
    panel, (left, right) = user.tab.findings.span, user.view.span
    user.until(lambda: panel.measured)
    first, stop = int(np.ceil(left * RATE)), int(right * RATE) + 1
    part, shown = channels[first:stop], {k: v.text() for k, v in panel.values.items()}
    assert panel.isVisible() and "C3" in panel.title.text()
    assert panel.measured.samples == len(part) == pytest.approx(1000, abs=5)
    expected = {"Δy": part[-1, 2] - part[0, 2], "rms": np.sqrt(np.mean(part[:, 2] ** 2))}
    for name, value in (expected | {"peak": abs(part[:, 2]).max()}).items():
        assert float(shown[name]) == pytest.approx(value, rel=1e-3, abs=1e-6)
    (line,) = panel.chart.panel.layers
    assert line.x[line.y.argmax()] == pytest.approx(30, abs=1)

    user.lanes("plot").hide_lanes({0, 1, 4, 5, 6, 7})
    for name in "part.wav", "part.csv", "part.sigmf-meta", "part.png":
        user.picks(tmp_path / name)
        user.click(panel.buttons["Export…"])
    assert not user.told
    samples, rate = soundfile.read(tmp_path / "part.wav")
    np.testing.assert_allclose(samples, part[:, 2:4], atol=1e-3)
    table = np.genfromtxt(tmp_path / "part.csv", delimiter=",", names=True)
    assert rate == RATE and table.dtype.names[1:] == ("C3", "C4")
    np.testing.assert_allclose(table[table.dtype.names[0]], np.arange(first, stop) / RATE)
    np.testing.assert_allclose(table["C4"], part[:, 3], atol=1e-9)
    about = json.loads((tmp_path / "part.sigmf-meta").read_text())["global"]
    assert (about["core:sample_rate"], about["core:num_channels"]) == (RATE, 2)
    assert (tmp_path / "part.png").read_bytes().startswith(b"\x89PNG")


def test_the_cursor_stays_under_the_mouse_when_a_key_moves_the_view(user, channels):
    user.hover(user.lanes("plot"), user.spot("plot", 2.5))
    user.press("PgDown", user.timeline)
    assert user.view.cursor == pytest.approx(3.5, abs=0.002)


def test_of_two_signals_in_a_track_the_second_lies_on_top_and_can_be_measured(user, graph_file):
    user.open(
        graph_file("""
        blocks:
          tone: {type: sine_source, frequency: 400, rate: 48000, length: 480000}
          half: {type: gain, gain: 0.5}
          plot: {type: time_plot, labels: [loud, soft]}
        connections: [tone -> plot, tone -> half -> plot.second]
        """)
    )
    user.run()
    track, span = user.timeline.tracks["plot"], user.tab.findings.span
    soft = user.drawn("plot")[0][1]
    picture = track.lanes.grab().toImage()
    assert picture.pixelColor(user.spot("plot", 5)).name() == soft.colour.name()
    user.drag_lane("plot", 2, 8, keys=SHIFT)
    user.until(lambda: span.measured)
    assert span.measured.peak == pytest.approx(1)
    track.channels.popup(QPoint())
    user.choose(track.channels, "loud")
    user.until(lambda: span.measured and span.measured.peak == pytest.approx(0.5))
    assert [ink.label for ink in user.drawn("plot")[0]] == ["soft"]


def test_a_spectrogram_is_computed_again_for_a_closer_view(user, graph_file, tmp_path):
    x = 1e-3 * np.random.default_rng(0).standard_normal(2_000_000)
    x[1_000_000:1_000_200] += np.sin(2 * np.pi * 0.25 * np.arange(200))
    np.save(tmp_path / "x.npy", x)
    user.open(
        graph_file("""
        blocks:
          file: {type: file_source, path: x.npy, rate: 1000}
          plot: {type: spectrogram_plot, length: 64}
        connections: [file -> plot]
        """)
    )
    user.run()
    user.go_to("999..1001")
    user.until(lambda: np.ptp(user.drawn("plot")[0][-1].content.x_range) < 3)
    image = user.drawn("plot")[0][-1].content
    times = np.linspace(*image.x_range, 2 * len(image.values) + 1)[1::2]
    at_250_hz = image.values[:, 16]
    loud = times[at_250_hz > at_250_hz.max() - 6]
    assert len(times) >= user.view.pixels
    assert (loud[0], loud[-1]) == pytest.approx((1000, 1000.2), abs=0.003)
    # A sine's power of 1/2, within the 1.5 bins of a Hann window.
    assert at_250_hz.max() == pytest.approx(10 * np.log10(0.5 / (1.5 * 1000 / 64)), abs=0.1)


def test_a_scrolling_probe_can_be_shown_as_a_spectrogram(user, graph_file):
    user.open(
        graph_file("""
        blocks:
          tone: {type: sine_source, frequency: 125, rate: 1000}
          pace: {type: throttle, speed: 5}
          sink: {type: null_sink}
        connections: [tone -> pace -> sink]
        """)
    )
    user.press("F5")
    user.click("pace -> sink")
    user.until(lambda: user.timeline.tracks)
    user.click(user.timeline.tracks["(pace.y)"].buttons["spectrogram"])
    user.until(
        lambda: (inks := user.drawn("(pace.y)")[0]) and inks[0].content.values.shape[1] == 257
    )
    assert user.drawn("(pace.y)")[0][0].content.values[0].argmax() == 64
    user.press("F7")
    user.finish()


DATED = '''
import numpy as np
from corrflow.runtime import Block, Calendar, Out, Outlet, Real

class Daily(Block):
    """A year of days, with a peak on 1 March."""

    def setup(self, y: Outlet) -> None:
        y.rate, y.length, y.calendar = 1 / 86400, 365, Calendar(np.datetime64("2014-01-01"))

    def work(self, y: Out[Real]) -> None:
        y[:] = np.arange(self.position, self.position + len(y)) == 59
'''


def test_dates_show_on_the_axis_in_readouts_and_in_tables(user, graph_file, plugins):
    (plugins / "daily.py").write_text(DATED)
    user.until(lambda: "daily" in user.window.library.catalogue.blocks)
    user.open(
        graph_file("""
        blocks:
          days: {type: daily}
          peaks: {type: peak_picker}
          plot: {type: time_plot}
          tone: {type: sine_source, length: 100}
          undated: {type: time_plot}
        connections: [days -> plot, days -> peaks -> plot.events, tone -> undated]
        """)
    )
    user.run()
    assert list(user.timeline.tracks) == ["plot"] and user.timeline.clocks.count() == 2
    assert all(text.startswith("2014-") for text in user.timeline.axis.labels().values())
    user.go_to("2014-02-20..2014-03-10")
    user.hover(user.lanes("plot"), user.spot("plot", 59.1 * 86400))
    assert user.timeline.axis.readout() == "2014-03-01"
    assert user.lanes("plot").readouts()[0][0].content == "1"
    assert user.cells(user.tab.findings.events.table, 0) == ["2014-03-01"]
    with pytest.raises(ValueError, match="such as 2014"):
        typed_time(user.view.clock, "soon")
    user.press("Down", user.timeline.clocks)
    assert list(user.timeline.tracks) == ["undated"]


def test_odd_signals_are_drawn_without_a_fault(user, graph_file, tmp_path):
    signals = {
        "silence": np.zeros(5000),
        "gaps": np.where(np.arange(5000) % 700 < 50, np.nan, 1e-200),
        "nothing": np.full(5000, np.nan),
        "huge": np.array([1e308, -1e308, np.inf, 0]),
        "single": np.array([3 + 4j]),
    }
    for name, x in signals.items():
        np.save(tmp_path / f"{name}.npy", x)
    blocks = [
        f"{n}: {{type: file_source, path: {n}.npy}}, {n}_plot: {{type: time_plot}}" for n in signals
    ]
    wires = ", ".join(f"{name} -> {name}_plot" for name in signals)
    user.open(graph_file(f"blocks: {{{', '.join(blocks)}}}\nconnections: [{wires}]"))
    user.run()
    user.press("Ctrl+M")
    assert len(user.timeline.tracks) == 5, user.tab.status
    for view in "0..5000", "0..3", "4990..4999":
        user.go_to(view)
        user.hover(user.lanes("huge_plot"), user.spot("huge_plot", user.view.left + 1))
        user.window.grab()
        for track in user.timeline.tracks.values():
            assert track.lanes.scales[0].low < track.lanes.scales[0].high


@pytest.mark.slow
@pytest.mark.parametrize("example", ["ecg-beats", "declick", "iq-bursts", "pitch", "forecast"])
def test_no_sequence_of_gestures_raises(user, example, rng):
    user.open(examples()[example])
    user.run()
    keys = "N P A R E Home Up Down Left PgDown Esc Ctrl+Z Ctrl+Y Ctrl+M Shift+Left 1 3 L".split()  # noqa: SIM905
    for _ in range(150):
        track = list(user.timeline.tracks.values())[rng.integers(len(user.timeline.tracks))]
        lanes = user.lanes(track.key)
        a, b = (QPoint(*map(int, rng.integers([lanes.width(), lanes.height()]))) for _ in "ab")
        held = [PLAIN, SHIFT, CONTROL][rng.integers(3)]
        match rng.integers(8):
            case 0:
                user.wheel(lanes, a, int(rng.integers(-30, 30)), held)
            case 1:
                user.sweep(lanes, a, b, held)
            case 2:
                user.click_at(lanes, a, held)
            case 3 if track.tape:
                track.buttons["spectrogram"].click()
            case 4 if rng.random() < 0.3:
                user.tab.probe(user.graph.connections[rng.integers(len(user.graph.connections))])
                user.finish()
            case 5 if rng.random() < 0.2:
                user.window.library.set_seed(int(rng.integers(9)))
                user.run()
                user.tab.plots.overlay.click()
            case _:
                user.press(rng.choice(keys), user.timeline)
        user.window.grab()
        view = user.view
        assert view.extent[0] <= view.left < view.right <= view.extent[1] + view.period
