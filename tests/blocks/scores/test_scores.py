import math

import numpy as np
import pytest
from scipy import optimize, stats

from corrflow import blocks
from corrflow.runtime import RunError


def events(times):
    return np.array([(round(t), t) for t in times], [("start", int), ("time", float)])


def test_error_score_after_a_warm_up(rng):
    truth = rng.standard_normal((5000, 2)) * (1 + 1j)
    error = rng.standard_normal((5000, 2)) / 10
    error[:100] = 99
    mse, power = np.mean(error[100:] ** 2), np.mean(abs(truth[100:]) ** 2)
    expected = {"mse": mse, "nmse": mse / power, "snr_db": 10 * math.log10(power / mse)}
    assert blocks.ErrorScore(skip=100)(truth + error, truth) == pytest.approx(expected)
    assert blocks.ErrorScore()(truth, truth)["snr_db"] == math.inf
    with pytest.raises(RunError, match="no samples to score"):
        blocks.ErrorScore(skip=5000)(truth, truth)


def test_detection_score_pairs_as_many_as_can_be(rng):
    found, true = np.sort(rng.uniform(0, 300, 90)), np.sort(rng.uniform(0, 300, 70))
    near = abs(found[:, None] - true) <= 2
    hits = near[optimize.linear_sum_assignment(near, maximize=True)].sum()
    expected = {"hits": hits, "misses": 70 - hits, "false_alarms": 90 - hits, "f1": hits / 80}
    expected |= {"sensitivity": hits / 70, "precision": hits / 90}
    assert blocks.DetectionScore()(events(found), events(true)) == pytest.approx(expected)
    with pytest.raises(RunError, match="not in order"):
        blocks.DetectionScore()(events(found[::-1]), events(true))


def mann_whitney(true, false):
    return stats.mannwhitneyu(true, false).statistic / len(true) / len(false)


def test_auc_counts_ties_by_half(rng):
    truth = rng.random(5000) < 0.2
    score = rng.normal(truth).round()
    expected = mann_whitney(score[truth], score[~truth])
    assert blocks.ROCScore()(score, truth)["auc"] == pytest.approx(expected)


def test_an_event_takes_the_best_score_near_it(rng):
    score, places = rng.standard_normal(5000), np.arange(2, 5000, 50)
    near = places[:, None] + np.arange(-2, 3)
    expected = mann_whitney(score[near].max(axis=1), np.delete(score, near.ravel()))
    assert blocks.ROCScore()(score, events(places))["auc"] == pytest.approx(expected)


def test_roc_of_a_long_record_follows_theory(rng):
    truth = np.arange(2_500_000) % 16 == 0
    report = blocks.ROCScore(false_alarm=0.01)(rng.normal(2.0 * truth), truth)
    assert report["auc"] == pytest.approx(stats.norm.cdf(2 / math.sqrt(2)), abs=0.002)
    assert report["detection"] == pytest.approx(stats.norm.sf(stats.norm.isf(0.01) - 2), abs=0.008)


def test_events_meet_their_scores_across_batches(load):
    graph = load("""
        blocks:
          pulses: {type: pulse_source, template: [0, 0, 1], interval: 2000, length: 1700000}
          roc: {type: roc_score, false_alarm: 0}
        connections: [pulses -> roc, pulses.pulses -> roc.truth]
    """)
    result = graph.run()
    assert (result["roc.auc"], result["roc.detection"]) == (1, 1)


def test_an_excerpt_is_scored_against_its_own_part_of_the_annotations(load, tmp_path):
    np.save(tmp_path / "x.npy", (np.arange(1000) % 100 == 50) * 1.0)
    np.save(tmp_path / "true.npy", np.sort([*np.arange(0.5, 10), 4.0]))
    result = load("""
        blocks:
          x: {type: file_source, path: x.npy, rate: 100, span: 2..6}
          find: {type: peak_picker, level: 0.5}
          true_events: {type: event_source, path: true.npy}
          score: {type: detection_score}
        connections: [x -> find -> score, true_events -> score.truth]
    """).run()
    assert (result["score.hits"], result["score.misses"]) == (4, 1)
    assert "outside 2..6" in result.warnings[0]


def test_detection_score_gives_the_events_that_found_no_partner():
    found, true = events([10, 31, 50, 90, 95]), events([0, 11, 30, 70])
    missed, false = blocks.DetectionScore()(found, true, outputs=["missed", "false"])
    assert (missed["time"].tolist(), false["time"].tolist()) == ([0, 70], [50, 90, 95])


@pytest.mark.parametrize("offset", [-25, 12, 100_000])
def test_detection_score_names_a_constant_offset(rng, offset):
    true = np.cumsum(rng.uniform(70, 90, 500))
    found = np.sort(np.append(true[rng.random(500) > 0.1], rng.uniform(0, true[-1], 40)))
    with pytest.warns(UserWarning, match="after" if offset > 0 else "before"):
        report = blocks.DetectionScore()(events(found + offset), events(true))
    assert report["offset"] == pytest.approx(offset)


@pytest.mark.filterwarnings("error")
def test_detection_score_blames_no_offset_for_unrelated_events(rng):
    for count in 1, 2, 10, 500:
        found, true = np.sort(rng.uniform(0, 80 * count, (2, count)))
        assert "offset" not in blocks.DetectionScore()(events(found), events(true))
