"""The sources of atoms, and the fields that describe an atom."""

import numpy as np
import pytest
from reference.pursuit import dct_atoms, synthesis

from corrflow.blocks import (
    GCMP,
    AtomSource,
    FileSink,
    FileSource,
    MatchingPursuit,
    ShuffledAtomSource,
)
from corrflow.runtime import Flowgraph

DCT = dct_atoms(50)
FRAME = 2**16


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_source_is_the_sum_of_the_atoms_that_it_lists(dtype):
    source = AtomSource(dictionary=3 * DCT, interval=100, length=20_001, dtype=dtype)()
    picks = source.atoms[["atom", "start", "amplitude"]].tolist()
    np.testing.assert_allclose(synthesis(picks, 3 * DCT, 20_001), source.y, atol=1e-12)
    assert len(source.atoms) == pytest.approx(200, abs=45)


@pytest.mark.parametrize("kind", [GCMP, MatchingPursuit])
def test_atoms_give_their_centre_duration_and_peak(kind):
    sigma, centres = 128 / 6, np.array([300, FRAME + 40])
    n = np.arange(FRAME + 1000)[:, None] - centres
    x = (np.exp(-((n / sigma) ** 2) / 2) * np.cos(np.pi * n / 2)) @ [0.25, -3]
    atoms = kind(dictionary="gabor", residual_level=0.01)(x, rate=8000).atoms
    np.testing.assert_allclose(atoms["centre"], centres / 8000)
    np.testing.assert_allclose(atoms["duration"], 6**0.5 * sigma / 8000, rtol=0.01)
    np.testing.assert_allclose(atoms["peak"], [0.25, 3], rtol=0.01)


def test_the_centre_of_a_given_atom_is_on_the_signals_clock(tmp_path):
    x = np.zeros(200)
    x[50:60] = 2
    np.savetxt(
        tmp_path / "x.csv",
        np.c_[7 + np.arange(200) / 100, x],
        delimiter=",",
        header="time,x",
        comments="",
    )
    graph = Flowgraph()
    source = graph.add(FileSource(path=tmp_path / "x.csv"))
    pursuit = graph.add(MatchingPursuit(dictionary=[[0] * 6 + [5] * 10], max_atoms=1))
    graph.connect(source, pursuit)
    graph.connect(f"{pursuit}.atoms", graph.add(FileSink(path="atoms.csv")))
    graph.run(out=tmp_path)
    atom = np.genfromtxt(tmp_path / "atoms.csv", delimiter=",", names=True)
    expected = {"time": 7.44, "centre": 7.545, "duration": 0.1, "amplitude": 0.4, "peak": 2}
    assert {name: atom[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("source", [AtomSource, ShuffledAtomSource])
def test_a_source_lists_the_centres_and_peaks_of_its_atoms(source):
    settings = {"interval": 5000} if source is AtomSource else {}
    y, atoms = source(dictionary="gabor", length=100_000, rate=100, **settings)()
    np.testing.assert_allclose(atoms["centre"], atoms["time"] + 0.64)
    peaks = [abs(y[start : start + 128]).max() for start in atoms["start"]]
    assert np.median(abs(peaks / atoms["peak"] - 1)) < 1e-9
