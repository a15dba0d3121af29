"""Sweeps over a table of recordings, against counts that are known by construction."""

import csv

import numpy as np
import pytest

from corrflow.runtime import InputError, sweep
from corrflow.runtime.experiments.studies import read_cases

GRAPH = """
    variables: {recording: '', annotations: '', level: 1}
    blocks:
      file: {type: file_source, path: $recording, rate: 1}
      truth: {type: event_source, path: $annotations}
      detect: {type: threshold, level: level}
      score: {type: detection_score}
    connections: [file -> detect -> score, truth -> score.truth]
"""


@pytest.fixture
def table(tmp_path):
    """45 recordings. The nth has n + 1 pulses, of which only the first is below 2."""
    (folder := tmp_path / "study").mkdir()
    for n in range(45):
        x, starts = np.zeros(500), 5 + 10 * np.arange(n + 1)
        x[starts], x[5] = 3, 1.5
        np.save(folder / f"{n}.npy", x)
        np.savetxt(folder / f"{n}.csv", starts + 0.0, header="time (s)", comments="")
    rows = "".join(f"{n}.npy,{n}.csv\n" for n in range(45))
    (path := folder / "points.csv").write_text(f"recording,annotations\n{rows}")
    return path


def test_each_recording_meets_its_annotations_and_the_counts_are_pooled(load, table, tmp_path):
    result = sweep(load(GRAPH), {"level": [1, 2]}, points=table, out=tmp_path, workers=1)
    low, high = result.pooled
    assert (result.runs, low.point, low.results["score.f1"]) == (90, {"level": 1}, 1)
    assert (high.results["score.hits"], high.results["score.misses"]) == (1035 - 45, 45)
    assert high.results["score.f1"] == pytest.approx(2 * 990 / (990 + 1035))
    assert high.worst == [("0.npy", 0), ("1.npy", 2 / 3), ("2.npy", 0.8)]
    with (tmp_path / "summary.csv").open() as file:
        last = [*csv.DictReader(file)][-1]
    assert [last[key] for key in ("recording", "level", "result")] == ["all", "2", "score.f1"]
    assert last["worst"].startswith("0.npy (0), 1.npy (0.6667)")


def test_the_table_and_the_figure_have_every_recording(load, table, corrflow, tmp_path):
    graph = load(GRAPH)
    printed = corrflow("sweep", "graph.yaml", "--points", table, "--out=o", "--workers=1").stdout
    rows = [line.split() for line in printed.splitlines()]
    assert rows[45][:3] == ["44.npy", "44.csv", "45"] and rows[46][:3] == ["all", "all", "1035"]
    assert len(sweep(graph, points=table, out=tmp_path / "o").panels[0].layers[0].rows) == 45


def test_an_empty_cell_leaves_the_value_of_the_graph(load, table, tmp_path):
    files = {"recording": table.with_name("3.npy"), "annotations": table.with_name("3.csv")}
    cases = [{"level": ""}, {"level": "2"}]
    result = sweep(load(GRAPH), points=cases, settings=files, out=tmp_path, workers=1)
    assert [point["score.hits"].mean for point in result.summary] == [4, 3]


@pytest.mark.parametrize(
    "text",
    ["a,b\n1,x y\n", "\ufeffa;b;\r\n1; x y;\r\n;;\r\n", "a\tb\n\n1\tx y", '"a","b"\n1,"x y"'],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (path := tmp_path / "points.csv").write_bytes(text.encode())
    assert read_cases(path) == [{"a": "1", "b": "x y"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n", "needs a row of names"),
        (b"a,a\n1,2", "a name of its own"),
        (b"a,b\n1,2\n1,2,5", "line 3 of points.csv does not have 2 cells"),
        ("a\né".encode("cp1252"), "as UTF-8"),
    ],
)
def test_faulty_tables(tmp_path, content, message):
    (path := tmp_path / "points.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(path)


def test_error_rates_are_pooled_by_their_counts(load, tmp_path):
    graph = load("""
        variables: {length: 1, sent: 1}
        blocks:
          found: {type: constant_source, length: length}
          sent: {type: constant_source, length: length, value: sent}
          count: {type: symbol_error_counter, constellation: bpsk, align: 0}
        connections: [found -> count, sent -> count.truth]
    """)
    cases = [{"length": 10, "sent": -1}, {"length": 990, "sent": 1}]
    (pooled,) = sweep(graph, points=cases, out=tmp_path, workers=1).pooled
    assert pooled.results["count.symbol_error_rate"] == 0.01  # their mean would be 0.5
