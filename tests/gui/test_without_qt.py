"""The editor's parts that need no window."""

import csv
import os

import numpy as np
import pytest

from corrflow.blocks.common.search_words import SEARCH_WORDS
from corrflow.gui.engine.recorders import DiskRecorder
from corrflow.gui.outline import Outline
from corrflow.gui.plots.export import export
from corrflow.gui.ports import folded, unfolded
from corrflow.gui.wording import typed, written
from corrflow.runtime import Signal
from corrflow.runtime.editing.arrange import arrange
from corrflow.runtime.graph.file import graph_text, parse_graph
from corrflow.runtime.graph.model import Graph, parse_connections
from corrflow.runtime.plotting.panels import Image, Panel, Table
from corrflow.runtime.registry import default_registry


def test_an_outline_never_hides_a_spike(rng):
    x, y = np.arange(3_000_000) / 48_000, np.zeros(3_000_000, np.float32)
    spikes = np.array([0, 31, 1_234_567, 2_999_999])
    y[spikes], y[1_234_568] = [1, -2, 3, -4], np.nan
    outline = Outline(x, y)
    for spike in spikes:
        for width in 10 ** rng.uniform(-3, 2, 40):
            left = x[spike] - width * rng.random()
            times, values = outline.within(left, left + width, 800)
            near = values[abs(times - x[spike]) <= 3 * width / 800]
            assert len(times) <= 1600
            assert np.nanmax(np.sign(y[spike]) * near) >= abs(y[spike])


@pytest.mark.parametrize("dtype", ["f4", "c16", "i8"])
def test_a_tape_gives_back_its_samples_and_every_spike_at_any_zoom(rng, tmp_path, dtype):
    items, spikes = np.zeros((300_001, 2), dtype), [0, 7, 123_456, 299_990, 300_000]
    items[spikes, 1] = [1, -2, 3, -4, 5]
    signal = Signal(items.dtype, (2,), rate=1000, start=-3)
    recorder = DiskRecorder("wire", signal, 0, np.inf, tmp_path / "tape")
    for chunk in np.split(items, np.sort(rng.integers(len(items), size=30))):
        recorder(chunk)
    tape = recorder.tape()
    np.testing.assert_array_equal(tape.read(-5, 10**9), items)
    for spike in spikes:
        time, height = spike / 1000 - 3, items[spike, 1].real
        for width in 10 ** rng.uniform(-2.5, 3, 40):
            left = time - width * rng.random()
            times, values = tape.outline(left, left + width, 500)
            near = values[abs(times - time) <= 2 * width / 500, tape.parts]
            assert len(times) <= 1004 and not values[:, 0].any()
            assert (np.sign(height) * near).max() >= abs(height)


def test_a_tape_ends_where_the_disk_fails_and_the_run_goes_on(tmp_path):
    (tmp_path / "file").touch()
    recorder = DiskRecorder("wire", Signal(np.dtype(float)), 0, np.inf, tmp_path / "file/tape")
    recorder(np.ones(100))
    assert recorder.failure and recorder.tape().outline(0, 100, 10)[1].size == 0


def test_every_everyday_word_belongs_to_a_block():
    assert SEARCH_WORDS.keys() <= default_registry().all().keys()


@pytest.mark.parametrize(
    "value", [3, 1e-6, 0.1 + 0.2, True, "risk / 10", "$name", "0..10", [1, -2.5], ["a, b", "it's"]]
)
def test_a_value_is_read_as_it_is_written(value):
    assert repr(typed(written(value))) == repr(value)


def test_a_loop_is_arranged_along_its_flow():
    wires = parse_connections("source -> add -> gain -> delay -> add") + parse_connections(
        "gain -> sink"
    )
    heights = dict.fromkeys(["sink", "delay", "gain", "add", "source"], 80)
    places = arrange(Graph(connections=tuple(wires)), heights)
    assert places["source"][0] < places["add"][0] < places["gain"][0] < places["sink"][0]
    assert len(set(places.values())) == 5


def test_exported_text_stays_text_and_pixels_keep_their_places(tmp_path):
    def exported(layer):
        export(Panel("", [layer]), path := tmp_path / "plot.csv")
        return list(csv.reader(path.read_text().splitlines()))

    assert exported(Table(["=1+1", "n"], [["@x", -1]])) == [["'=1+1", "n"], ["'@x", "-1"]]
    rows = exported(Image(np.array([[1, 2, 3], [4, 5, 6]]), (0, 2), (0, 30)))
    assert rows[2] == ["0.5", "15.0", "2"] and len(rows) == 7


def test_the_command_refuses_what_it_cannot_open(corrflow):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    bare = {key: value for key, value in os.environ.items() if key not in hidden}
    result = corrflow("gui", "ecg-beets", env=bare)
    assert result.returncode == 2 and "Did you mean 'ecg-beats'?" in result.stderr


@pytest.mark.parametrize(
    "ports",
    [
        "{inputs: {x: [x, b.x]}, outputs: {b: x.y, y: b}}  # ports with blocks' names",
        "{outputs: {y: gone}, inputs: {}}",
        "{inputs: {x: []}}",
        "{inputs: {a b: x}}",
        "nonsense",
    ],
)
def test_ports_that_are_unfolded_and_folded_give_back_the_file(ports):
    text = f"corrflow: 1\nports: {ports}\nblocks: {{x: {{type: gain}}, b: {{type: gain}}}}\n"
    assert graph_text(folded(unfolded(parse_graph(text)[0]))) == text
