"""Several templates: given in rows, or learned."""

import numpy as np
import pytest
from reference.detection_trials import CHIRP, noise, with_pulses

from corrflow.blocks import CorrentropyMatchedFilter, FileSink, MatchedFilter

DETECTORS = pytest.mark.parametrize("detector", [MatchedFilter, CorrentropyMatchedFilter])
CODES = np.random.default_rng(0).choice([-1.0, 1.0], (3, 31))
TIME = np.linspace(-1, 1, 41)
BUMP, RINGING = np.exp(-30 * TIME**2), np.exp(-5 * TIME**2) * np.cos(13 * TIME)
AUTO = {"template": "auto", "pulse_duration": 0.41, "mark": "peak"}


def mixed(shapes, starts, sigma=0.03):
    """Pulses that take the shapes in turn."""
    x = sigma * noise("gaussian", starts[-1] + 500)
    for index, shape in enumerate(shapes):
        x = with_pulses(x, shape, starts[index :: len(shapes)])
    return x


def correlation(a, b):
    return abs(np.correlate(a, b, "full")).max() / np.linalg.norm(a) / np.linalg.norm(b)


@DETECTORS
@pytest.mark.parametrize("span", [31, 300])
def test_each_pulse_is_found_once_with_its_template(detector, span, rng):
    codes, starts = rng.choice([-1.0, 1.0], (3, span)), np.arange(500, 30_000, 1000)
    found = detector(template=codes)(mixed(codes, starts, 0.3)).detections
    assert found.dtype.names[:5] == ("start", "time", "score", "amplitude", "template")
    assert found["start"].tolist() == starts.tolist()
    assert found["template"].tolist() == [0, 1, 2] * 10


@DETECTORS
def test_outputs_are_those_of_the_templates_alone(detector):
    x = mixed(CODES, np.arange(500, 9000, 1000), 0.3)
    alone = [detector(template=code)(x) for code in CODES]
    scores = np.column_stack([result.score for result in alone])
    assert np.array_equal(detector(template=CODES, select="all")(x).score, scores)
    assert np.array_equal(detector(template=CODES)(x).score, scores.max(axis=1))
    assert np.array_equal(detector(template=CODES[:1], select="all")(x).score, alone[0].score)


@DETECTORS
def test_select_all_reports_pulses_that_overlap(detector, rng):
    codes = rng.choice([-1.0, 1.0], (2, 200))
    x = with_pulses(noise("gaussian", 9000), codes[0], [4000], 1.2)
    x = with_pulses(x, codes[1], [3990], 0.9)
    for select, expected in ("all", [(3990, 1), (4000, 0)]), ("best", [(4000, 0)]):
        found = detector(template=codes, select=select)(x).detections
        assert found[["start", "template"]].tolist() == expected


@DETECTORS
@pytest.mark.parametrize("kind", ["gaussian", "mixture"])
def test_false_alarm_covers_the_whole_bank(detector, kind, rng):
    codes = rng.choice([-1.0, 1.0], (12, 24))
    block = detector(template=codes, false_alarm=1e-3, min_gap=0)
    assert 0.5 < len(block(noise(kind, 200_000), rate=1).detections) / 200 < 2


def test_auto_learns_each_shape():
    starts = np.arange(300, 30_000, 400)
    x = mixed([BUMP, RINGING], starts)
    outputs = "detections", "templates"
    found, learned = CorrentropyMatchedFilter(**AUTO)(x, rate=100, outputs=outputs)
    np.testing.assert_allclose(found["start"], starts + 20, atol=1)
    first, second = found["template"][:2]
    assert found["template"].tolist() == np.resize([first, second], len(starts)).tolist()
    assert correlation(learned[:, first], BUMP) > 0.98
    assert correlation(learned[:, second], RINGING) > 0.98
    assert learned.shape == (41, 4) and not learned[:, 2:].any()


def test_auto_follows_a_shape_that_changes_slowly():
    starts = np.arange(300, 80_000, 400)
    shapes = [
        np.exp(-5 * TIME**2) * np.cos(rate * TIME) for rate in np.linspace(6, 14, len(starts))
    ]
    block = CorrentropyMatchedFilter(**AUTO, shapes=1, min_amplitude=0.8)
    found, learned = block(mixed(shapes, starts), rate=100, outputs=("detections", "templates"))
    np.testing.assert_allclose(found["start"], starts + 20, atol=1)
    assert correlation(learned, shapes[-1]) > 0.95 > 0.5 > correlation(shapes[0], shapes[-1])


@pytest.mark.parametrize("sigma", [0, 0.03], ids=["silence", "noise"])
def test_auto_learns_pulses_that_start_late(sigma):
    starts = np.arange(21_000, 40_000, 400)
    x = mixed([RINGING], starts)
    x[:20_000] *= sigma / 0.03
    found = CorrentropyMatchedFilter(**AUTO)(x, rate=100).detections
    np.testing.assert_allclose(found["start"], starts + 20, atol=1)
    np.testing.assert_allclose(abs(found["amplitude"]), 1, atol=0.1)


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".wav"])
def test_what_was_learned_and_saved_is_a_template_again(tmp_path, suffix):
    x, path = mixed([BUMP, RINGING], np.arange(300, 9000, 400)), tmp_path / f"shapes{suffix}"
    block = CorrentropyMatchedFilter(**AUTO)
    found, learned = block(x, rate=100, outputs=("detections", "templates"))
    FileSink(path=path)(learned / 2, rate=100)
    again = block.replace(template=path)(x, rate=100).detections
    assert again[["start", "template"]].tolist() == found[["start", "template"]].tolist()


@DETECTORS
def test_min_similarity_is_the_correlation_coefficient(detector):
    x = with_pulses(noise("gaussian", 9000), CHIRP, np.arange(100, 8900, 200), 5) + 3
    block = detector(template=CHIRP, threshold=3, min_gap=0)
    starts = block(x, rate=1).detections["start"]
    alike = [start for start in starts if abs(np.corrcoef(x[start:][:41], CHIRP)[0, 1]) >= 0.9]
    assert 5 < len(alike) < 44
    assert block.replace(min_similarity=0.9)(x, rate=1).detections["start"].tolist() == alike


def test_a_template_file_with_another_rate_is_resampled(tmp_path):
    fine = np.linspace(-1, 1, 161)
    FileSink(path=tmp_path / "pulse.csv")(np.exp(-5 * fine**2) * np.cos(13 * fine), rate=400)
    starts = np.arange(300, 9000, 400)
    block = CorrentropyMatchedFilter(template=tmp_path / "pulse.csv")
    found = block(mixed([RINGING], starts), rate=100).detections
    assert found["start"].tolist() == starts.tolist()
    np.testing.assert_allclose(found["amplitude"], 1, atol=0.05)


@DETECTORS
@pytest.mark.parametrize("span", [31, 300])
def test_threads_share_a_long_call_without_changing_it(detector, span, rng, monkeypatch):
    codes, starts = rng.choice([-1.0, 1.0], (3, span)), np.arange(900, 140_000, 2047)
    x, results = mixed(codes, starts, sigma=0.3), []
    for threads in "1", "3":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        results.append(detector(template=codes, false_alarm=1e-9)(x))
    assert all(map(np.array_equal, *results))
    assert np.array_equal(results[1].detections["start"], starts)
