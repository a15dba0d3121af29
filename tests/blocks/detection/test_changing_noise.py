"""Thresholds that hold while the noise changes, and pulses that do not raise them."""

import numpy as np
import pytest
from reference.detection_trials import CHIRP, CODE, noise, with_pulses

from corrflow.blocks import (
    CorrentropyMatchedFilter,
    DetectionScore,
    EventSource,
    FileSource,
    MatchedFilter,
    RunningMedian,
)

N = 400_000
TIME = np.arange(N)
LONG_CODE = np.random.default_rng(0).choice([-1.0, 1.0], 300)
DETECTORS = pytest.mark.parametrize("detector", [MatchedFilter, CorrentropyMatchedFilter])
LEVELS = {
    "leading zeros": TIME >= 20_000,
    "trailing zeros": TIME < N - 20_001,
    "gated": TIME // 1500 % 2,
    "alternating by 20 dB": 10.0 ** (TIME // 1500 % 2),
    "alternating by 4 dB": 1.6 ** (TIME // 2500 % 2),
    "rising by 60 dB": 1000 ** (TIME / N),
    "fading": 1.1 + np.sin(TIME / 1500),
}


@DETECTORS
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("template", [CODE, LONG_CODE], ids=["short", "long"])
def test_a_change_of_level_gives_no_more_false_alarms(detector, level, template):
    x = (noise("gaussian", N) * LEVELS[level]).astype("f4")
    # At most 0.4 are expected, and 40 at the higher chance.
    assert len(detector(template=template)(x).detections) <= 3
    assert len(detector(template=template, false_alarm=1e-4)(x).detections) < 80


@DETECTORS
def test_a_quiet_stretch_has_its_own_sensitivity(detector):
    starts = np.arange(750, 60_000, 3000)
    x = (noise("gaussian", N) * LEVELS["alternating by 20 dB"])[:60_000].astype("f4")
    found = detector(template=CODE)(with_pulses(x, CODE, starts, 2.5)).detections
    assert found["start"].tolist() == starts.tolist()


@DETECTORS
@pytest.mark.parametrize("template", [CODE, np.hanning(41)], ids=["code", "bump"])
@pytest.mark.parametrize(
    "drift", [TIME * 0.5 / 2000, 5 * np.sin(TIME / 3000)], ids=["ramp", "sine"]
)
def test_a_drift_hides_no_pulses(detector, template, drift):
    starts = 1000 + 2000 * np.arange(100)
    x = with_pulses(noise("gaussian", 201_000) + drift[:201_000].astype("f4"), template, starts, 3)
    found = detector(template=template)(x).detections["start"]
    assert (abs(found - starts[:, None]).min(axis=1) <= 4).all() and len(found) <= 102


@pytest.mark.parametrize("height", [10, 30])
def test_the_crests_and_ends_of_a_steep_drift_are_no_pulses(height):
    """Among impulses, a fit may take the samples on one side of a plateau for outliers."""
    drift, detector = height * np.sin(TIME[:10_000] / 230), CorrentropyMatchedFilter(template=CHIRP)
    records = drift + np.random.default_rng(0).standard_cauchy((40, len(drift)))
    assert sum(len(detector(x.astype("f4")).detections) for x in records) <= 3  # 0.4 are expected


@DETECTORS
@pytest.mark.parametrize("template", [CODE, CHIRP], ids=["code", "chirp"])
def test_pulses_that_fill_a_third_of_the_time_are_all_found(detector, template):
    starts = np.arange(100, 30_000, 3 * len(template))
    x = with_pulses(noise("gaussian", 30_200), template, starts, 8)
    assert detector(template=template)(x).detections["start"].tolist() == starts.tolist()


def test_fast_heartbeats_do_not_raise_the_threshold_over_themselves(data):
    x = RunningMedian(length=73)(FileSource(path=data / "ecg/215.hea", channel=0)()).residual
    truth = EventSource(path=data / "ecg/215.atr", labels=["beats"])()
    beat = x[truth["start"][10] - 18 :][:37]
    block = CorrentropyMatchedFilter(template=beat, min_gap=0.2, min_amplitude=0.3, mark="peak")
    found, normal = block(x.astype("f4"), rate=360).detections, truth[truth["label"] == "N"]
    assert DetectionScore(tolerance=0.15)(found, normal, rate=360)["sensitivity"] > 0.995
    assert DetectionScore(tolerance=0.15)(found, truth, rate=360)["precision"] > 0.995


@pytest.mark.parametrize(("chance", "most"), [(1e-3, 2), (1e-4, 3), (1e-5, 3)])
@pytest.mark.parametrize("template", [CODE, CHIRP], ids=["code", "chirp"])
def test_false_alarms_in_the_clatter_of_dishes(data, template, chance, most):
    x = FileSource(path=data / "noise/dishes.wav")()
    block = CorrentropyMatchedFilter(template=template, false_alarm=chance, min_gap=0)
    assert len(block(x, rate=1).detections) / len(x) < most * chance


@DETECTORS
def test_chunks_change_nothing_while_the_noise_does(detector):
    kinds = "gaussian", "mixture", "coloured", "stable"
    x = np.concatenate([np.r_[noise(kind, 21_000), np.zeros(3000, "f4")] for kind in kinds])
    block = detector(template=CHIRP, false_alarm=1e-3)
    stream = block.stream()
    parts = [stream(x[n : n + 5003]) for n in range(0, len(x), 5003)] + [stream.finish()]
    for whole, pieces in zip(block(x), zip(*parts, strict=True), strict=True):
        assert np.array_equal(whole, np.concatenate(pieces))


SPARSE = np.isin(np.arange(40), [0, 17, 39]) * 1.0


@DETECTORS
@pytest.mark.parametrize("template", [[1, -1], [1, 2, 1], np.exp(-np.arange(20) / 2), SPARSE])
@pytest.mark.parametrize("score", [12, 300])
def test_pulses_with_few_large_samples_are_not_taken_for_impulses(detector, template, score):
    unit, starts = np.divide(template, np.linalg.norm(template)), np.arange(100, 30_000, 200)
    found = detector(template=template)(with_pulses(noise("gaussian", 30_000), unit, starts, score))
    assert np.mean(abs(found.detections["start"] - starts[:, None]).min(axis=1) <= 1) > 0.95


@DETECTORS
@pytest.mark.parametrize("steps", [0.2, 0.3])
def test_noise_that_seldom_reaches_a_quantization_step_hides_no_pulses(detector, steps):
    starts = [0, 5000, 12_345, 29_980]
    x = with_pulses(np.round(steps * noise("gaussian", 30_000)), CODE, starts, 9)
    assert detector(template=CODE)(x).detections["start"].tolist() == starts
