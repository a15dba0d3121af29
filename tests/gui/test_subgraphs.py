"""Editing a subgraph in its own tab, with the data of the graph that uses it."""

import numpy as np
import pytest

from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph
from corrflow.runtime.graph.file import read_graph

INNER = """
    variables: {level: 3}
    parameters: {level: How loud}
    ports:
      inputs: {x: amp}  # the only one
      outputs: {y: shift}
    blocks:
      amp: {type: gain, gain: level}
      shift: {type: offset, offset: 1}
    connections: [amp -> shift]
    layout: {amp: [0, 0], shift: [260, 0]}
"""
OUTER = """
    variables: {level: 5}
    blocks:
      noise: {type: gaussian_noise, length: 200, rate: 100}
      amp: {type: inner.yaml, level: 2 * level}
      save: {type: file_sink, path: y.npy}
    connections: [noise -> amp -> save]
    layout: {noise: [0, 0], amp: [300, 0], save: [600, 0]}
"""


@pytest.fixture
def noise(user, graph_file):
    """The outer graph is open. This is the signal that it feeds its subgraph."""
    graph_file(INNER, "inner.yaml")
    user.open(path := graph_file(OUTER))
    return Flowgraph.load(path).run(keep=["noise"], out="elsewhere")["noise"]


def enter(user):
    user.double_click("amp")
    user.settle()
    user.canvas.fit()


def test_ports_are_blocks_and_wires_carry_the_parents_data(user, noise, tmp_path):
    enter(user)
    assert user.wires == ["amp -> shift", "x -> amp", "shift -> y"]
    assert not user.document.problems and not user.document.warnings
    assert user.scene.blocks["x"].face.outputs[0].label == "100 Hz"
    user.click("x -> amp")
    user.finish()
    np.testing.assert_array_equal(user.curve("(x.y)")[1], noise)
    user.set("shift", offset=7)  # not saved
    user.run()
    np.testing.assert_allclose(user.curve("(shift.y)")[1], 10 * noise + 7)
    assert not (tmp_path / "out").exists()
    user.press("Ctrl+Z")
    before = (tmp_path / "inner.yaml").read_bytes()
    user.press("Ctrl+S")
    assert (tmp_path / "inner.yaml").read_bytes() == before


def test_a_block_at_the_end_is_said_to_be_left_out_until_the_port_is_moved(user, noise, tmp_path):
    outer = user.tab
    user.run()
    enter(user)
    user.drag("shift.y", (480, 130))
    user.pick("magnitude")
    assert "leads to no port" in user.document.warnings[0]
    user.canvas.fit()
    user.drag("magnitude.y", "y.x")
    assert not user.document.warnings
    user.press("Ctrl+S")
    assert "{x: amp}  # the only one" in (tmp_path / "inner.yaml").read_text()
    user.window.tab_widget.setCurrentWidget(outer.canvas)
    assert outer.results.stale
    user.run()
    np.testing.assert_allclose(np.load(tmp_path / "out/y.npy"), abs(10 * noise + 1))


def test_no_port_is_saved_dangling_and_ports_are_added_and_renamed(user, noise, tmp_path):
    def saved():
        user.press("Ctrl+S")
        return read_graph(tmp_path / "inner.yaml")[0]

    enter(user)
    user.click("shift")
    user.press("Del")
    user.settle()
    assert user.scene.blocks["y"].face.problems
    assert saved().sections["ports"] == {"inputs": {"x": "amp"}}
    user.drag("amp.y", "y.x")
    user.drag("amp.y", (260, 130))
    user.pick("output port")
    user.press("F2")
    user.type(user.form.name, "copy\r")
    graph = saved()
    assert graph.sections["ports"]["outputs"] == {"y": "amp", "copy": "amp"}
    assert list(graph.blocks) == ["amp"] and not graph.connections


def test_a_promoted_parameter_is_set_from_the_parent(user, noise, tmp_path):
    outer = user.tab
    enter(user)
    user.click("shift")
    user.click(user.form.fields["offset"].promote)
    assert user.graph.variables["offset"] == 1
    user.press("Ctrl+S")
    user.window.tab_widget.setCurrentWidget(outer.canvas)
    user.settle()
    user.set("amp", offset=-4)
    user.run()
    np.testing.assert_allclose(np.load(tmp_path / "out/y.npy"), 10 * noise - 4)


def test_the_palette_lists_subgraphs_and_ungrouping_keeps_the_result(user, noise, tmp_path):
    assert "inner.yaml" in user.window.blocks.infos
    user.add("inner", "amp -> save")
    assert user.graph.blocks["inner"].type == "inner.yaml"
    for name in "amp", "inner":
        user.canvas.fit()
        user.click(name)
        user.press("Ctrl+Shift+G")
        user.settle()
    assert {entry.type for entry in user.graph.blocks.values()} >= {"gain", "offset"}
    assert len(user.graph.blocks) == 6 and user.graph.variables["level"] == 5
    user.run()
    np.testing.assert_allclose(np.load(tmp_path / "out/y.npy"), 3 * (10 * noise + 1) + 1)


def test_a_subgraph_alone_shows_no_false_error_and_says_how_to_run_it(user, graph_file):
    user.open(graph_file(INNER, "inner.yaml"))
    assert not user.document.problems and not user.document.modified
    user.run()
    assert "gets its inputs from another flowgraph" in user.tab.status


def test_a_nested_subgraph_gets_events_through_both_parents(user, graph_file):
    def wrapper(kind):
        return f"blocks: {{part: {{type: {kind}}}}}\nports: {{inputs: {{events: part}}}}"

    graph_file(wrapper("event_table"), "deep.yaml")
    graph_file(wrapper("deep.yaml"), "middle.yaml")
    user.open(
        graph_file("""
        blocks:
          pulses: {type: pulse_source, template: [1, 2], length: 2000, interval: 500}
          part: {type: middle.yaml}
        connections: [pulses.pulses -> part]
        """)
    )
    for _ in range(2):
        user.double_click("part")
        user.settle()
        user.canvas.fit()
    assert user.document.name == "deep.yaml" and not user.document.problems
    assert user.document.signal(user.graph.connections[0]).is_events
    user.run()
    assert user.cards["part"].body.model().rowCount() == 4


def test_a_shipped_subgraph_opens_as_a_copy_that_takes_its_place(user, graph_file, tmp_path):
    user.open(graph_file("blocks: {amp: {type: 'corrflow:stand_ins/ecg.yaml'}}"))
    outer = user.document
    enter(user)
    assert user.document.path is None and user.document.host == (outer, "amp")
    assert not user.document.problems
    user.picks(tmp_path / "mine.yaml")
    user.press("Ctrl+S")
    assert outer.graph.blocks["amp"].type == "mine.yaml" and user.document.host == (outer, "amp")


def test_an_examples_report_takes_a_file_shows_its_values_and_runs_inside(user, tmp_path):
    np.save(tmp_path / "100.npy", np.random.default_rng(0).normal(size=16000).astype("f"))
    user.open(examples()["sparse-decomposition"])
    assert ("channel", "0") in user.scene.blocks["report"].face.values
    user.drop(tmp_path / "100.npy", "file")
    user.double_click("report")  # nothing feeds its port `truth` now
    user.settle()
    user.run()
    assert not user.document.problems and {"given", "rebuilt"} <= user.timeline.tracks.keys()
    user.press("Ctrl+W")
    user.drop(tmp_path / "100.npy", "report")
    assert user.graph.variables["clean"] == "100.npy"
    user.run()
    user.press("Esc")
    assert not user.form.variables.switches["clean"]["slider"].isVisible(), "npy is no unit"
    user.tab.findings.scores.block_chosen.emit("report/score")
    assert user.scene.selected_blocks() == ["report"]
