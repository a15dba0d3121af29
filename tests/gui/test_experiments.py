import csv
import time

import pytest


def finish(user, panel):
    user.qtbot.waitUntil(lambda: panel.experimenter is None, timeout=120_000)
    return panel.status.text()


def test_a_sweep_typed_into_the_panel(user, graph_file, tmp_path):
    user.open(
        graph_file("""
        variables: {level: 2}
        blocks:
          one: {type: constant_source, length: 10}
          amp: {type: gain, gain: level}
          score: {type: error_score}
        connections: [one -> amp -> score, one -> score.truth]
    """)
    )
    user.window.commands.actions["Sweep"].trigger()
    panel, document = user.window.tab.experiments, user.window.tab.document
    name, values = panel.rows[0]
    user.qtbot.keyClicks(name, "level")
    user.qtbot.keyClicks(values, "lin:1:4:4")
    panel.buttons["Sweep"].click()
    assert finish(user, panel).startswith("4 runs") and panel.board.cards
    assert "Warning" not in panel.status.text() and not panel.unused.text()
    with (tmp_path / "out/graph-sweep/results.csv").open() as file:
        assert [float(row["score.mse"]) for row in csv.DictReader(file)] == pytest.approx(
            [0, 1, 4, 9]
        )
    assert document.graph.sections["sweep"] == {"vary": {"level": "lin:1:4:4"}, "trials": 1}

    user.window.commands.actions["Compare"].trigger()
    assert "nothing to compare" in finish(user, panel)
    while document.history.canUndo():
        document.history.undo()
    assert "sweep" not in document.graph.sections and not values.text()


FRESH = """
from corrflow.runtime import Block, In, Out, Real, kernel

class Fresh(Block):
    '''Has never been compiled.'''

    @kernel
    def work(self, x: In[Real], y: Out[Real]) -> None:
        y[:] = x
        y[0] += SALT
"""


def test_a_sweep_says_that_it_compiles_and_that_its_variable_is_unused(user, graph_file, plugins):
    (plugins / "fresh.py").write_text(FRESH.replace("SALT", repr(time.time())))
    user.until(lambda: "fresh" in user.window.library.catalogue.blocks)
    user.open(
        graph_file("""
        variables: {level: 2}
        blocks:
          one: {type: constant_source, length: 10}
          idle: {type: gain, gain: level, enabled: false}
          fresh: {type: fresh}
          score: {type: error_score}
        connections: [one -> fresh -> score, one -> score.truth, one -> idle]
        sweep: {vary: {level: [1]}}
    """)
    )
    panel, said = user.tab.experiments, []
    assert panel.unused.text() == "No running block uses level."
    user.click(panel.buttons["Sweep"])
    panel.experimenter.reported.connect(lambda _: said.append(panel.status.text()))
    assert "no running block uses 'level'" in finish(user, panel)
    assert any(text.startswith("Compiling") for text in said)
