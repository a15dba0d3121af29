"""Every shipped flowgraph runs as it is."""

import numpy as np
import pytest

from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph
from corrflow.runtime.plan.advice import advice


@pytest.mark.parametrize("name", examples())
def test_example_runs_and_draws(name, tmp_path):
    graph = Flowgraph.load(examples()[name])
    assert graph.graph.title and graph.graph.description
    result = graph.run(out=tmp_path, keep=())
    assert result.results and not result.warnings
    assert any(path.suffix == ".png" and path.stat().st_size > 10_000 for path in result.files)


@pytest.mark.parametrize(
    "name", [n for n, path in examples().items() if path.parent.name != "papers"]
)
def test_example_has_at_most_eight_blocks(name):
    assert len(Flowgraph.load(examples()[name]).graph.blocks) <= 8


@pytest.mark.parametrize("name", examples())
def test_example_opens_without_advice(name, tmp_path):
    assert not advice(Flowgraph.load(examples()[name]).prepare(out=tmp_path, keep=()).plan)


def test_twelve_years_of_months_are_enough_for_kernel_prediction(tmp_path):
    months = 300 + 50 * np.sin(2 * np.pi * np.arange(144) / 12)
    np.save(path := tmp_path / "months.npy", months)
    graph = Flowgraph.load(examples()["kernel-prediction"])
    assert graph.run({"recording": str(path)}, out=tmp_path)["krls_score.mase"] < 0.1


def test_a_copy_of_an_example_names_no_path_of_the_installation(tmp_path):
    Flowgraph.load(examples()["ecg-beats"]).save(copy := tmp_path / "mine.yaml")
    assert copy.read_text("utf-8") == examples()["ecg-beats"].read_text("utf-8")
    assert not Flowgraph.load(copy).check()
