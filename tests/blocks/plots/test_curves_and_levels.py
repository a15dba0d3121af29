"""The blocks that measure and draw curves, levels and atoms."""

import math

import numpy as np
import pytest
import scipy.fft

from corrflow import blocks as b
from corrflow.runtime import Flowgraph, InputError

GRID = np.linspace(-6, 8, 701)


def panel_of(graph, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "corrflow.runtime.plotting.drawing.draw",
        lambda panels, _, path: (drawn.extend(panels), path.touch()),
    )
    graph.run(out=tmp_path)
    return drawn[0]


def bell_into(block, grid=GRID):
    """A Gaussian at 1 with σ 0.5, over its axis."""
    graph = Flowgraph("A bell")
    sample = graph.add(b.ArraySource(values=[1, 1]))
    graph.connect(
        sample, graph.add(b.ParzenDensity(at=grid, kernel_size=0.5)), graph.add(block, "it")
    )
    return graph


@pytest.mark.parametrize("grid", [GRID, GRID[::-1]])
def test_main_peak_of_a_gaussian(grid):
    report = bell_into(b.MainPeak(), grid).run().results["it"]
    height, width = 1 / math.sqrt(math.tau * 0.25), math.sqrt(2 * math.log(2))
    expected = {"place": 1, "height": height, "width": width, "extent": math.hypot(1, 0.5)}
    assert report == pytest.approx(expected, rel=1e-3)


def test_main_peak_keeps_to_its_stretch():
    peak = b.MainPeak(low=2)([[9, 0, 0, 2, 0], [-1, -1, -3, -2, -3]])
    assert peak.place.tolist() == [3, 3] and peak.width.tolist() == [1, 0]


def test_a_stretch_beyond_the_axis_is_refused():
    with pytest.raises(InputError, match="axis runs from -6 to 8"):
        bell_into(b.CurvePlot(low=9)).run()


def test_curve_plot_draws_against_the_axis(tmp_path, monkeypatch):
    graph = bell_into(b.CurvePlot(low=0, high=3, normalize=True))
    (line,) = panel_of(graph, tmp_path, monkeypatch).layers
    np.testing.assert_allclose(line.x[[0, -1]], [0, 3], atol=0.021)
    np.testing.assert_allclose(line.y, np.exp(-2 * (line.x - 1) ** 2), atol=1e-8)


def test_contours_of_a_cone_are_circles(tmp_path, monkeypatch, rng):
    x, y = rng.uniform(-3, 3, (2, 3000))
    graph = Flowgraph("A cone")
    graph.add(b.ContourPlot(levels=[2, 1, 50]), "it")
    for port, values in {"x": x, "y": y, "height": np.hypot(x - 0.5, y)}.items():
        graph.connect(graph.add(b.ArraySource(values=values)), f"it.{port}")
    lines = panel_of(graph, tmp_path, monkeypatch).layers
    assert [line.label for line in lines] == ["1", "2"]
    for radius, line in enumerate(lines, 1):
        assert np.nanmax(abs(np.hypot(line.x - 0.5, line.y) - radius)) < 0.03


def test_levels(rng):
    x, reference = rng.normal(1, 2, (2, 10_000))
    expected = [x.mean(), np.mean(x**2), x[-1], x @ x / (reference @ reference)]
    assert list(b.LevelScore()(x, reference).values()) == pytest.approx(expected)
    assert "power_ratio" not in b.LevelScore()(x)


def test_normalize_keeps_silence_and_the_channels_balance():
    assert not b.Normalize()(np.zeros(5)).any()
    np.testing.assert_allclose(b.Normalize(peak=2)([[1, -8], [4, 0]]), [[0.25, -2], [1, 0]])


def test_shuffled_atoms_come_once_each_and_apart():
    y, atoms = b.ShuffledAtomSource(atom_length=50, length=10_000)()
    assert sorted(atoms["atom"][:50]) == sorted(atoms["atom"][50:]) == list(range(50))
    assert np.diff(atoms["start"]).min() >= 50
    spectra = scipy.fft.dct([y[start : start + 50] for start in atoms["start"]], norm="ortho")
    np.testing.assert_allclose(
        spectra, np.eye(50)[atoms["atom"]] * atoms["amplitude"][:, None], atol=1e-12
    )


def test_an_atom_counts_only_with_its_row_and_start():
    truth = b.ShuffledAtomSource(atom_length=10, length=200)().atoms
    found = np.concatenate([truth[:1], truth])
    found["start"][3] += 1
    found["atom"][5] += 1
    assert b.AtomScore()(found, truth) == {"found": 0.8, "misses": 2}
