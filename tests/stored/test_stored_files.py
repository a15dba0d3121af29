"""Files that a released version saved still open whole, and give the results that it gave."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from corrflow import blocks
from corrflow.runtime import Flowgraph, Learner, sweep
from corrflow.runtime.registry import default_registry

STORED = Path(__file__).parent / "format_1"
MODELS, FLOWGRAPHS = STORED / "models", STORED / "flowgraphs"
SETTINGS = json.loads((MODELS / "settings.json").read_text())
RESULTS = json.loads((FLOWGRAPHS / "results.json").read_text())
RATE = 8000.0


def stored_arrays(prefix):
    with np.load(MODELS / "results.npz") as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def numbers_in(table):
    return np.loadtxt(io.StringIO(table), delimiter=",", skiprows=1)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_model_gives_the_same_output(name):
    block = getattr(blocks, name)(**SETTINGS[name], load_from=MODELS / f"{name}.npz")
    outputs = block(**stored_arrays(f"{name}/in/"), rate=RATE)
    by_port = outputs._asdict() if isinstance(outputs, tuple) else {"only": outputs}
    expected = stored_arrays(f"{name}/out/")
    assert any(values.any() for values in expected.values())
    # The networks compute in single precision, which another processor may round differently.
    tolerance = 1e-4 if "Network" in name else 1e-8
    for port, values in expected.items():
        np.testing.assert_allclose(by_port[port], values, tolerance, tolerance, strict=True)


def test_every_family_that_learns_has_a_stored_model():
    learners = [cls for cls in default_registry().all().values() if issubclass(cls, Learner)]
    stored = {getattr(blocks, name).spec.family for name in SETTINGS}
    assert stored == {cls.spec.family for cls in learners}


@pytest.mark.parametrize("run", RESULTS["runs"], ids=lambda run: f"{run['file']} {run['settings']}")
def test_a_flowgraph_gives_the_same_results(run, tmp_path, monkeypatch):
    monkeypatch.chdir(FLOWGRAPHS)  # a file named in the settings is relative to this
    result = Flowgraph.load(run["file"]).run(run["settings"], out=tmp_path, seed=3)
    assert {key: result[f"score.{key}"] for key in run["score"]} == pytest.approx(run["score"])
    written = (tmp_path / "output.csv").read_text()
    assert written.splitlines()[0] == run["written"].splitlines()[0]
    np.testing.assert_allclose(numbers_in(written), numbers_in(run["written"]), 1e-8, 1e-12)


def test_a_stored_sweep_gives_the_same_rows(tmp_path):
    result = sweep(Flowgraph.load(FLOWGRAPHS / "features.yaml"), out=tmp_path, workers=1)
    with (tmp_path / "results.csv").open() as file:
        rows = [[row["level"], row["trial"], row["score.mse"]] for row in csv.DictReader(file)]
    np.testing.assert_allclose(np.array(rows, float), RESULTS["sweep"], 1e-8)
    assert result.score.name == "score.mse"


def test_what_only_the_editor_shows_is_read_too():
    graph = Flowgraph.load(FLOWGRAPHS / "features.yaml").graph
    assert graph.title == "Every feature of format 1"
    assert graph.description.endswith("two filters, and is scored against itself.")
    assert graph.blocks["input"].note == "Both sources meet here."
    assert graph.layout == {"file": (0, 0), "noise": (0, 140), "input": (240, 60.5)}
    assert graph.sections["notes"] == [{"text": "A note on the canvas.", "at": [0, -120]}]


@pytest.mark.parametrize("name", ["echo.yaml", "features.yaml", "model.yaml"])
def test_saving_a_flowgraph_again_loses_nothing(name, tmp_path):
    path = shutil.copytree(STORED, tmp_path / "copy") / "flowgraphs" / name
    Flowgraph.load(path).save(path)
    assert path.read_text() == (FLOWGRAPHS / name).read_text()
