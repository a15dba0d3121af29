import numpy as np
import pytest
from editor_user import SHIFT

from corrflow.flowgraphs import examples
from corrflow.runtime.graph.file import parse_graph


def test_a_graph_built_by_hand_gives_the_numbers_of_the_command_line(user, corrflow, tmp_path):
    user.press("Ctrl+N", user.window)
    user.add("gaussian_noise", (-300, 0))
    user.set("gaussian_noise", length="5 * 10^2")
    user.drag("gaussian_noise.y", (-100, 0))
    user.pick("gain")
    user.set("gain", gain=3)
    user.add("file sink", (300, 0))
    user.qtbot.keyClicks(user.window.focusWidget(), "y.npy")  # its path is waiting
    user.drag("gain.y", "file_sink.x")
    assert user.wires == ["gaussian_noise -> gain", "gain -> file_sink.x"]
    user.type(user.window.commands.seed, "7\r")
    user.run()
    user.picks(tmp_path / "mine")
    user.press("Ctrl+S")
    assert user.window.windowTitle() == "mine.yaml[*] - corrflow"
    assert not user.window.isWindowModified()
    assert corrflow("run", "mine.yaml", "--seed", 7, "--out", "cli").returncode == 0
    ours = np.load(tmp_path / "out/y.npy")
    assert len(ours) == 500 and 2.6 < ours.std() < 3.4
    np.testing.assert_array_equal(ours, np.load(tmp_path / "cli/y.npy"))


def test_legal_ports_light_up_and_an_illegal_one_says_why(user, chain):
    def look():
        assert [s.pin.port for s in user.scene.blocks["plot"].legal if s.pin.port == "events"] == []
        assert "second" in [s.pin.port for s in user.scene.blocks["plot"].legal]
        assert (
            user.canvas.remark.text() == "plot.events takes events, but gets real samples at 1 kHz."
        )

    before = user.wires
    user.drag("tone.y", "plot.events", look)
    assert user.wires == before
    assert user.scene.blocks["tone"].face.outputs[0].label == "1 kHz"


def test_a_wire_dropped_on_empty_space_offers_only_blocks_that_fit(user, chain):
    user.drag("tone.y", (250, 180))
    offered = user.canvas.picker.infos
    assert "gain" in offered and not {"sine_source", "detection_score"} & offered.keys()
    user.canvas.picker.close()


def test_a_wire_is_moved_replaced_and_pulled_off(user, chain):
    user.drag("plot.x", "plot.second")
    assert user.wires == ["tone -> amp", "amp -> plot.second"]
    user.drag("tone.y", "plot.second")
    assert user.wires == ["tone -> amp", "tone -> plot.second"]
    user.drag("plot.second", (500, 180))
    assert user.wires == ["tone -> amp"]


@pytest.mark.parametrize("source", ["palette", "canvas"])
def test_a_block_dropped_on_a_wire_is_inserted(user, chain, source):
    if source == "palette":
        palette = user.window.blocks
        user.type(palette.search, "offset")
        user.drop(palette.tree.mimeData([palette.tree.currentItem()]), "tone -> amp")
    else:
        user.add("offset", (200, 180))
        user.drag("offset", "tone -> amp")
    assert sorted(user.wires) == ["amp -> plot", "offset -> amp", "tone -> offset"]
    boxes = [item.body().translated(item.pos()) for item in user.scene.blocks.values()]
    assert not any(a.intersects(b) for a in boxes for b in boxes if a is not b)


def test_every_edit_is_undone_and_redone(user, chain):
    def rename():
        user.press("F2")
        user.type(user.form.name, "louder\r")

    def note():
        user.press("N")
        user.qtbot.keyClicks(user.canvas, "Bad and odd")  # these letters are shortcuts too
        user.press("Esc")

    states = [user.graph]
    user.click("amp")
    for edit in (
        lambda: user.drag("amp", (380, 120)),
        lambda: user.press("B"),
        lambda: user.press("D"),
        rename,
        lambda: user.press("Ctrl+D"),
        lambda: user.press("Right"),
        lambda: user.press("Del"),
        lambda: user.set("tone", frequency="2.5"),
        lambda: user.press("Ctrl+L"),
    ):
        edit()
        assert user.graph != states[-1]
        states.append(user.graph)
    for state in reversed(states[:-1]):
        user.press("Ctrl+Z")
        assert user.graph == state and user.scene.blocks.keys() == state.blocks.keys()
    assert not user.document.modified
    for state in states[1:]:
        user.press("Ctrl+Y")
        assert user.graph == state
    note()
    assert [note["text"] for note in user.graph.sections["notes"]] == ["Bad and odd"]
    assert user.graph.blocks == states[-1].blocks


def test_copy_is_yaml_that_pastes_into_another_graph_with_its_variables(user, chain):
    user.drag((-8, 170), (480, 10))
    assert user.scene.selected_blocks() == ["tone", "amp"]
    user.press("Ctrl+C")
    part = parse_graph(user.clipboard.text())[0]
    assert list(part.blocks) == ["tone", "amp"] and part.variables == {"level": 2}
    user.press("Ctrl+N")
    user.press("Ctrl+V")
    user.press("Ctrl+V")
    user.settle()
    assert user.wires == ["tone -> amp", "tone_2 -> amp_2"] and not user.document.problems
    user.clipboard.setText("a shopping list")
    user.press("Ctrl+V")
    assert "is not a flowgraph" in user.told[-1] and len(user.graph.blocks) == 4


def test_problems_show_on_the_block_while_typing(user, chain):
    user.set("amp", gain="levle * 2")
    assert "Did you mean 'level'?" in user.scene.blocks["amp"].face.problems[0]
    assert "Did you mean 'level'?" in user.form.fields["gain"].problem.text()
    assert user.tab.findings.problems.item(0).text().startswith("amp.gain: ")
    user.press("Ctrl+Z", user.form.fields["gain"].line)
    assert user.form.fields["gain"].line.text() == "level" and not user.document.modified
    user.set("amp", gain="level * 2")
    assert not user.scene.blocks["amp"].face.problems
    assert user.form.fields["gain"].outcome.text() == "= 4"
    user.click((300, 190))
    user.type(user.form.variables.lines["level"], "0.25")
    user.settle()
    assert user.scene.blocks["amp"].face.values == (("gain", "0.5"),)


def test_a_unit_can_be_typed_into_a_field(user, chain):
    user.add("delay", "amp -> plot")
    user.set("delay", samples="10 ms")
    user.set("tone", frequency="0.002 kHz")
    assert user.graph.blocks["delay"].parameters == {"samples": "10 ms"}
    assert not user.document.problems
    user.run()
    user.go_to("0..0.5")
    times, values = user.curve("plot")
    expected = 2 * np.sin(2 * np.pi * 2 * (times - 0.01).clip(0))
    np.testing.assert_allclose(values, expected, atol=1e-9)
    user.set("delay", samples="10 Hz")
    assert user.form.fields["samples"].problem.text()


def test_a_dropped_file_becomes_its_source_with_a_preview(user, chain, tmp_path):
    path = tmp_path / "costs $5.csv"
    path.write_text("time,left,right\n" + "".join(f"{n / 50},{n},{-n}\n" for n in range(100)))
    user.drop(path, (200, 180))
    assert not user.document.problems
    user.until(lambda: user.form.preview.chart)
    about = user.form.preview.about.text()
    assert all(fact in about for fact in ("50 Hz", "100 long", "left, right", "column 'time'"))
    np.testing.assert_array_equal(user.form.preview.chart.panel.layers[1].y, -np.arange(100))


def test_zoom_keeps_the_point_under_the_mouse(user, chain):
    before, zoom = user.at("plot"), user.canvas.zoom
    user.wheel(user.canvas.viewport(), before, 3)
    assert user.canvas.zoom > 1.5 * zoom and (user.at("plot") - before).manhattanLength() <= 2


def test_a_selection_becomes_a_subgraph_that_opens(user, chain, tmp_path):
    user.click("tone")
    user.click("amp", SHIFT)
    user.picks(tmp_path / "loud.yaml")
    user.press("Ctrl+G")
    user.settle()
    assert list(user.graph.blocks) == ["plot", "loud"] and not user.document.problems
    assert user.scene.blocks["loud"].face.outputs[0].label == "1 kHz"
    user.run()
    assert user.curve("plot")[1].max() == pytest.approx(2)
    user.double_click("loud")
    assert user.document.name == "loud.yaml" and list(user.graph.blocks) == ["tone", "amp", "y"]


def test_every_example_is_laid_out_without_overlap(user):
    for name, path in examples().items():
        user.window.open(path)
        boxes = [item.body().translated(item.pos()) for item in user.scene.blocks.values()]
        assert not any(a.intersects(b) for a in boxes for b in boxes if a is not b), name
        assert not user.document.modified and user.document.path is None
        user.press("Ctrl+W")


def test_a_large_graph_opens_readable_at_its_sources_and_fit_shows_all(user, graph_file):
    blocks = ", ".join(f"b{n}: {{type: gain}}" for n in range(30))
    chain = " -> ".join(f"b{n}" for n in range(30))
    user.window.open(graph_file(f"blocks: {{{blocks}}}\nconnections: [{chain}]"))
    user.settle()
    view = user.canvas.rect()
    assert user.canvas.zoom > 0.4 and view.contains(user.at("b0"))
    user.press("Ctrl+0")
    assert view.contains(user.at("b0")) and view.contains(user.at("b29"))


def test_a_clicked_problem_shows_its_field(user, graph_file):
    user.open(graph_file("blocks: {file: {type: file_source, path: graph.yaml, encoding: [1]}}"))
    problems = user.tab.findings.problems
    problems.itemClicked.emit(problems.item(0))
    user.qtbot.waitUntil(lambda: not user.form.fields["encoding"].line.visibleRegion().isEmpty())


def test_tab_goes_through_the_variables_in_order(user, chain):
    variables = user.form.variables
    user.type(variables.new, "more = 1\r")
    user.until(variables.lines["more"].isVisible)
    user.press("Tab", user.form.description)
    visited = []
    for _ in range(5):
        visited.append(user.window.focusWidget())
        user.press("Tab", visited[-1])
    assert visited[::2] == [*variables.lines.values(), variables.new]
