import csv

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
