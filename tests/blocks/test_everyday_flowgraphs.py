import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph


def run(name, folder, seed=0, **settings):
    graph = Flowgraph.load(examples()[name])
    return graph.prepare(settings, out=folder, seed=seed, keep=["detect.bursts"]).execute(
        figures=False
    )


@pytest.mark.parametrize("seed", range(3))
def test_generated_bursts_and_transients_are_found(tmp_path, seed):
    assert run("iq-bursts", tmp_path, seed)["score.f1"] > 0.95
    result = run("transients", tmp_path, seed)
    assert result["score.f1"] > 0.95
    harmonic = result["strongest_line.peak_frequency"] / 107
    assert round(harmonic) in (1, 2, 3)
    assert harmonic == pytest.approx(round(harmonic), rel=0.01)


def test_the_band_finds_transients_that_the_noise_hides(tmp_path):
    noisy = {"noise.sigma": 0.2}
    assert run("transients", tmp_path, **noisy)["score.f1"] < 0.5
    assert run("transients", tmp_path, low=3000, high=5000, factor=4, **noisy)["score.f1"] > 0.7


def test_annotated_transmissions_are_found(data, tmp_path):
    path = next(data.glob("iq/*.sigmf-meta"))
    notes = json.loads(path.read_text(encoding="utf-8"))["annotations"]
    starts, counts = np.array([[n["core:sample_start"], n["core:sample_count"]] for n in notes]).T
    after_silence = np.append(True, starts[1:] > (starts + counts)[:-1] + 1)
    # The first burst, which hops in frequency, has no annotation.
    bursts = run("iq-bursts", tmp_path, recording=str(path))["detect.bursts"][1:]
    assert_allclose(bursts["start"], starts[after_silence], atol=64)
    assert bursts["duration"].sum() == pytest.approx(counts.sum() / 640e3, rel=0.01)


def test_each_ringing_in_a_scope_capture_is_one_transient(data, tmp_path):
    result = run("transients", tmp_path, recording=str(data / "scope/DS1052E.csv"))
    assert_allclose(np.diff(result["detect.bursts"]["time"][1:]), 0.5e-6, rtol=0.2)
    assert result["strongest_line.peak_frequency"] == pytest.approx(2e6, rel=0.01)
