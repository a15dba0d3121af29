import numpy as np
import pytest
from reference import matched_filter as in_numpy
from reference.detection_trials import (
    BARKER,
    CHIRP,
    CODE,
    best_ecg_f1,
    detection_probability,
    false_alarm_ratio,
    noise,
    with_pulses,
)

from corrflow.blocks import (
    CorrentropyMatchedFilter,
    DetectionScore,
    ECGSource,
    EventSource,
    FileSource,
    MatchedFilter,
    RunningMedian,
)
from corrflow.blocks.maths.local_noise import REACH, measure_noise
from corrflow.runtime import CorrflowError

DETECTORS = pytest.mark.parametrize("detector", [MatchedFilter, CorrentropyMatchedFilter])


@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-5), ("f8", 1e-12), ("c16", 1e-12)])
def test_plain_statistic_is_the_printed_formula(dtype, error):
    x = (noise("complex", 5000) if dtype == "c16" else noise("stable", 5000)).astype(dtype)
    score = CorrentropyMatchedFilter(template=CHIRP, statistic="plain", kernel_size=1.5)(x).score
    np.testing.assert_allclose(score, in_numpy.plain(x, CHIRP, 1.5), atol=error)


@pytest.mark.parametrize("kind", ["stable", "complex"])
def test_fitted_statistic_agrees_with_numpy(kind):
    template = CHIRP * (np.exp(0.3j * np.arange(41)) if kind == "complex" else 1)
    x = with_pulses(noise(kind, 2000), template, [300, 1200], -20) + 5
    found = CorrentropyMatchedFilter(template=template)(x)
    centre, scale = measure_noise(np.pad(x, 64 * (REACH + 1), "symmetric"), 64)
    centre = np.interp(np.arange(2000), np.arange(len(centre)) * 64 - 32.5, centre)
    scale = np.maximum(scale[1:-1], scale[2:]).repeat(64)[:1960]  # of the cells that a window meets
    score, amplitude = in_numpy.fitted(x, template, centre, scale)
    # The fit starts from a rounded median, which two steps do not quite forget.
    assert np.quantile(abs(found.score - score), 0.99) < 0.05
    np.testing.assert_allclose(found.score[[300, 1200]], score[[300, 1200]], rtol=1e-3)
    np.testing.assert_allclose(found.amplitude[[300, 1200]], amplitude[[300, 1200]], rtol=1e-3)


@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-5), ("c16", 1e-12)])
@pytest.mark.parametrize("span", [21, 97, 700])
def test_linear_filter_is_a_correlation(rng, dtype, error, span):
    x = (noise("complex" if dtype == "c16" else "gaussian", 20_011) + 1).astype(dtype)
    template = rng.standard_normal(span) * (1j ** rng.random(span) if dtype == "c16" else 1)
    amplitude = MatchedFilter(template=template, statistic="plain")(x).amplitude
    expected = np.correlate(x, template) / np.vdot(template, template)
    np.testing.assert_allclose(amplitude, expected, atol=error)


def test_a_huge_sample_spoils_only_the_windows_that_hold_it(rng):
    x, block = noise("gaussian", 9000), MatchedFilter(template=rng.standard_normal(200))
    struck = np.where(np.arange(len(x)) == 5000, 1e11, x).astype(x.dtype)
    others = np.r_[:4801, 5001:8801]
    np.testing.assert_allclose(block(struck).score[others], block(x).score[others], atol=0.02)


@DETECTORS
def test_threads_change_nothing(detector, monkeypatch, rng):
    x, block = noise("stable", 70_001), detector(template=rng.random(300), false_alarm=1e-3)
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        results.append(block(x))
    assert all(map(np.array_equal, *results))


@pytest.mark.parametrize(
    ("kind", "amplitude", "reach"),
    [("gaussian", 0.8, 0.85), ("mixture", 0.3, 0.90), ("stable", 1.5, 0.92)],
)
def test_detection_probability(kind, amplitude, reach):
    assert detection_probability(CorrentropyMatchedFilter, kind, amplitude) >= reach
    for factor in 3, 10, 1000:
        assert (
            round(
                detection_probability(
                    CorrentropyMatchedFilter, kind, factor * amplitude, pulses=400
                ),
                2,
            )
            == 1
        )


@pytest.mark.parametrize("kind", ["gaussian", "mixture", "stable", "complex"])
def test_false_alarms_match_the_request(kind):
    assert 0.5 < false_alarm_ratio(CorrentropyMatchedFilter, kind, CODE, 1e-3, range(4)) < 2


@DETECTORS
@pytest.mark.parametrize(
    ("kind", "template"),
    [
        ("coloured", CODE),
        ("coloured", CHIRP),
        ("gaussian", BARKER),
        ("mixture", BARKER),
        ("stable", BARKER),
    ],
)
def test_false_alarms_hold_where_the_textbook_threshold_fails(detector, kind, template):
    assert 1 / 3 < false_alarm_ratio(detector, kind, template, 1e-4, range(3)) < 3


def test_threshold_follows_a_change_of_noise():
    x = np.concatenate([noise(kind, 2048 * 100) for kind in ("gaussian", "mixture", "coloured")])
    starts = CorrentropyMatchedFilter(template=BARKER, false_alarm=1e-3, min_gap=0)(
        x, rate=1
    ).detections["start"]
    assert all(1 / 3 < count / 204.8 < 3 for count in np.bincount(starts // (2048 * 100)))


@pytest.mark.parametrize("template", [BARKER, CODE])
def test_strong_pulses_do_not_hide_weak_ones(template):
    strong, weak = np.arange(100, 50_000, 200), np.arange(200, 50_000, 200)
    x = with_pulses(
        with_pulses(noise("gaussian", 50_100), template, strong, 1000), template, weak, 6
    )
    found = CorrentropyMatchedFilter(template=template)(x).detections["start"]
    assert found.tolist() == sorted([*strong, *weak])


@DETECTORS
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("f8", 1e-6, 0), ("f8", 1e4, 3e6), ("f4", 1e-30, 0), ("f4", 1e30, 0)],
)
def test_any_scale_and_offset(detector, dtype, scale, offset):
    starts = [0, 2040, 4096, 9959]
    x = with_pulses(noise("gaussian", 10_000), CHIRP, starts, 5).astype(dtype)
    plain, scaled = (detector(template=CHIRP)(v) for v in (x, x * scale + offset))
    assert plain.detections["start"].tolist() == scaled.detections["start"].tolist() == starts
    np.testing.assert_allclose(scaled.score, plain.score, atol=0.02)
    np.testing.assert_allclose(scaled.detections["amplitude"] / scale, 5, rtol=0.2)


@DETECTORS
@pytest.mark.parametrize("statistic", ["fitted", "plain"])
def test_silence_and_noise_free_pulses(detector, statistic):
    block = detector(template=CHIRP, statistic=statistic)
    silent = block(np.zeros(9000))
    assert np.isfinite(silent.score).all() and not len(silent.detections)
    found = block(with_pulses(np.zeros(9000), CHIRP, [100, 2030, 7000]), rate=100).detections
    assert found["start"].tolist() == [100, 2030, 7000]
    np.testing.assert_allclose([found["time"], found["amplitude"]], [[1, 20.3, 70], [1] * 3])


def test_one_huge_outlier_and_coarse_quantization():
    x = np.round(with_pulses(0.4 * noise("gaussian", 20_000), CODE, [5000, 15_000], 2))
    x[5003] = x[9000] = 3e38
    assert CorrentropyMatchedFilter(template=CODE)(x).detections["start"].tolist() == [5000, 15_000]


def test_complex_pulse_of_unknown_phase():
    template = np.exp(1j * np.arange(32) ** 2 / 10)
    x = with_pulses(noise("complex", 20_000), template, [7777], 6j)
    (found,) = CorrentropyMatchedFilter(template=template)(x).detections
    assert found["start"] == 7777 and abs(found["amplitude"] - 6j) < 1


@pytest.mark.parametrize(
    "settings", [{"template": "10..10.41"}, {"template": "auto", "pulse_duration": 0.6}]
)
def test_template_from_the_signal(settings):
    pulse, starts = np.hanning(41) ** 4, np.arange(1000, 29_000, 700)
    x = with_pulses(0.02 * noise("stable", 30_000), pulse, starts) + 7
    found = CorrentropyMatchedFilter(**settings, mark="peak", min_amplitude=0.5)(
        x, rate=100
    ).detections
    np.testing.assert_allclose(found["start"], starts + 20, atol=2)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (CHIRP, "longer than the signal"),
        ([0, 0], "all zeros"),
        ("50..55", "longer than the signal"),
        ("0..9", "flat"),
        ("auto", "pulse_duration"),
        ([[0, 0], [1, 2]], "row, 0, that is all zeros"),
        (np.ones((2, 2, 2)), "one in each row"),
    ],
)
def test_unusable_templates(template, message):
    with pytest.raises(CorrflowError, match=message):
        CorrentropyMatchedFilter(template=template)(np.ones(30))


@pytest.mark.parametrize(("cauchy", "reach"), [(0, 0.995), (0.2, 0.975)])
def test_beats_of_a_real_ecg(data, cauchy, reach):
    assert best_ecg_f1(data, CorrentropyMatchedFilter, cauchy) >= reach


def test_a_short_burst_of_noise_is_no_pulse():
    x = noise("gaussian", 200_000).reshape(100, -1)
    x[:, 900:950] *= 6
    block = CorrentropyMatchedFilter(template=CODE)
    assert (
        len(block(x.ravel()).detections) < len(block.replace(threshold=6)(x.ravel()).detections) / 5
    )


def test_a_train_of_pulses_or_an_echo_is_no_burst():
    train, quiet = 3000 + 20 * np.arange(8), noise("gaussian", 9000)
    block = CorrentropyMatchedFilter(template=CODE)
    assert block(with_pulses(quiet, CODE, train, 50)).detections["start"].tolist() == train.tolist()
    echoed = with_pulses(quiet, np.convolve(CODE, [1, 0, 0, 0.4]), [3000], 50)
    assert block(echoed).detections["start"].tolist() == [3000]


def test_auto_template_where_impulses_tower_over_the_beats(data):
    clean = FileSource(path=data / "ecg/100.hea", channel=0, span="0..300")()
    truth = EventSource(path=data / "ecg/100.atr", labels=["beats"])()
    x = RunningMedian(length=73)(
        clean + 0.2 * np.random.default_rng(0).standard_cauchy(len(clean))
    ).residual
    block = CorrentropyMatchedFilter(
        template="auto", pulse_duration=0.1, false_alarm=1e-4, mark="peak"
    )
    assert (
        DetectionScore(tolerance=0.075)(
            block(x, rate=360).detections, truth[truth["time"] < 300], rate=360
        )["f1"]
        > 0.9
    )


ARTEFACTS = {
    "none": np.zeros(1),  # then only the beats that a frame's ends cut off are unexplained
    "wide beat": -1.5 * np.hanning(60),
    "biphasic": 2 * np.sin(np.arange(40) / 6.4) * np.hanning(40),
    "step": np.ones(100),
    "spike": 5 * np.hanning(7),
}


@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_one_artefact_does_not_hide_the_pulses_of_a_clean_recording(artefact):
    detector = CorrentropyMatchedFilter(template="auto", pulse_duration=0.1, mark="peak")
    for seed in range(6):
        x, beats = ECGSource(length=30 * 360)(seed=seed)
        x = x + 0.003 * np.random.default_rng(seed).standard_normal(len(x))
        x[beats["start"][2] + 150 :][: len(ARTEFACTS[artefact])] += ARTEFACTS[artefact]
        found = detector(x, rate=360).detections
        assert abs(found["time"] - beats["time"][:, None]).min(axis=1, initial=1).max() < 0.02
        # With so little noise, P and T waves are found too, as the weak pulses that they are.
        assert sum(abs(found["amplitude"]) > 0.3) <= len(beats) + 2
