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


def test_no_run_of_bursts_raises_the_level_over_itself(tmp_path):
    scores = [run("iq-bursts", tmp_path, seed).results["score"] for seed in range(12)]
    assert all(score["misses"] == score["false_alarms"] for score in scores)  # at worst late
    assert np.mean([score["f1"] for score in scores]) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_generated_bursts_and_transients_are_found(tmp_path, seed):
    assert run("iq-bursts", tmp_path, seed)["score.f1"] > 0.95
    result = run("transients", tmp_path, seed)
    assert result["report/score.f1"] > 0.95
    assert result["repetition.frequency"] == pytest.approx(107, rel=0.01)


def test_the_band_or_the_rhythm_finds_transients_that_the_noise_hides(tmp_path):
    noisy = {"generated/noise.sigma": 0.2}
    result = run("transients", tmp_path, **noisy)
    assert result["detect.found"] < 107 / 3
    assert result["report/score.f1"] > 0.7
    result = run("transients", tmp_path, low=3000, high=5000, factor=4, **noisy)
    assert 0.55 * 107 < result["detect.found"] < 1.2 * 107
    assert result["report/score.f1"] > 0.7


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
    assert result["repetition.frequency"] == pytest.approx(2e6, rel=0.01)


def test_a_faulty_bearing_gets_a_rate_and_a_healthy_one_none(data, tmp_path):
    def listed(name, variable, rate):
        path = str(data / f"bearings/{name}.mat")
        result = run("transients", tmp_path, recording=path, variable=variable, rate=rate)
        return result, len((tmp_path / "transients.csv").read_text().splitlines()) - 1

    faulty, count = listed("IR007_0", "X105_DE_time", 12_000)
    assert faulty["repetition.frequency"] == pytest.approx(5.415 * 1797 / 60, rel=0.01)
    assert 0.7 * 1640 < count < 1.05 * 1640
    healthy, count = listed("Normal_0", "X097_DE_time", 48_000)
    assert (healthy["repetition.repeats"], count) == (False, 0)
