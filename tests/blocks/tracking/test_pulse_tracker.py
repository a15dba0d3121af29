"""The tracker on generated signals, whose pulses are known exactly."""

import numpy as np
import pytest
import soundfile
from reference import heartbeats as hb
from scipy import ndimage, signal

from corrflow.blocks import CorrentropyPulseTracker, ECGSource, PulseTracker
from corrflow.blocks.tracking.repair import repair_impulses
from corrflow.runtime import CorrflowError
from corrflow.runtime.arrays import array_bytes

pytestmark = pytest.mark.filterwarnings("ignore:.*found no pulse")


def generated(seconds=150, noise=0.02, rate=360, **settings):
    x, pulses = ECGSource(length=seconds * rate, rate=rate, **{"jitter": 0.05} | settings)()
    return hb.ECG(x + np.random.default_rng(1).normal(0, noise, len(x)), pulses["time"], rate)


def errors(ecg, tolerance=0.01, **settings):
    """Missed and false beats."""
    return hb.counts(hb.tracked(ecg, **settings), ecg.beats, tolerance)[1:].tolist()


@pytest.mark.parametrize("rate", [100, 128, 250, 360, 1000, 8000])
@pytest.mark.parametrize("per_minute", [30, 72, 220])
def test_every_beat_at_any_rate(rate, per_minute):
    assert errors(generated(40, rate=rate, heart_rate=per_minute), 0.011) == [0, 0]


def test_marks_and_measures_the_peak():
    ecg = generated(noise=0)
    found = CorrentropyPulseTracker()(2 - ecg.x + 0.1 * ecg.time, rate=360)
    np.testing.assert_allclose(found["time"], ecg.beats, atol=1e-9)
    np.testing.assert_allclose(found["amplitude"], -1.1, rtol=0.03)  # the source's R wave
    assert found["similarity"].min() > 0.95


def test_score_is_the_size_over_the_noise(rng):
    pulses, noise = np.exp(-(((np.arange(36_000) % 360 - 99) / 5) ** 2)), rng.normal(size=36_000)
    quiet, loud = (PulseTracker()(pulses + n * noise, rate=360)["score"] for n in (0.01, 0.02))
    assert np.median(quiet) / np.median(loud) == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(("scale", "offset"), [(-1, 0), (1e-6, 1), (1e-40, 0), (1e30, -1e36)])
def test_any_scale_and_offset(scale, offset):
    ecg = generated()
    assert errors(ecg._replace(x=scale * ecg.x + offset)) == [0, 0]


@pytest.mark.parametrize("seconds", [1, 2, 10])
def test_short_strips_with_beats_at_their_ends(seconds):
    ecg = generated()
    last = ecg.beats[ecg.beats > ecg.beats[0] + seconds][0]
    start, stop = (round(360 * time) / 360 for time in (ecg.beats[0] - 0.02, last + 0.02))
    assert errors(ecg.cut(start, stop), 0.025) == [0, 0]


def test_impulses_need_the_repair():
    ecg = hb.with_impulses(generated(), 0.05)
    ecg.x[5000] = 1e300
    assert errors(ecg, 0.03) == [0, 0]
    assert sum(errors(ecg, 0.15, block=PulseTracker)) > 20


def test_repair_equals_its_formula(rng):
    x = np.sin(np.arange(500) / 9) + 0.05 * rng.standard_cauchy(500)
    repaired = np.zeros(500)
    repair_impulses(x, 3, np.zeros(500), repaired)
    median = ndimage.median_filter(x, 7)
    scale = np.sqrt(abs(x - median)[3:-3]).mean() ** 2
    slope = np.maximum(abs(median - np.roll(median, 6)), abs(median - np.roll(median, -6)))
    expected = median + (x - median) * np.exp(-(((x - median) / (slope + 2 * scale)) ** 4) / 2)
    np.testing.assert_allclose(repaired[9:-9], expected[9:-9], atol=1e-12)


@pytest.mark.parametrize("frequency", [50, 60])
def test_mains_hum_as_large_as_the_beats(frequency):
    assert errors(hb.with_hum(generated(), frequency, 0.5), 0.015) == [0, 0]


def test_gain_steps():
    assert sum(errors(hb.with_gain_steps(generated(250)))) <= 4  # at most one at each step


def test_t_waves_as_tall_as_the_beats():
    ecg = generated()
    t_waves = np.exp(-0.5 * ((ecg.time[:, None] - ecg.beats - 0.28) / 0.04) ** 2).sum(axis=1)
    assert errors(ecg.plus(t_waves)) == [0, 0]


def test_the_rate_doubles_at_once():
    slow, fast = generated(30, heart_rate=100), generated(30, heart_rate=200)
    both = hb.ECG(np.r_[slow.x, fast.x], np.r_[slow.beats, 30 + fast.beats])
    assert errors(both) == [0, 0]


@pytest.mark.parametrize("kind", hb.PAUSES)
@pytest.mark.parametrize("seconds", [3, 10, 60])
def test_a_pause_stays_empty_and_is_reported(kind, seconds):
    ecg = hb.with_pause(generated(), kind, seconds)
    before = np.diff(ecg.beats).argmax()
    with pytest.warns(UserWarning, match=r"found no pulse for [\d.]+ s after [56]\d"):
        found, gaps = CorrentropyPulseTracker()(ecg.x, rate=360, outputs=["detections", "gaps"])
    np.testing.assert_allclose(found["time"], ecg.beats, atol=0.01)
    np.testing.assert_allclose(gaps["time"], ecg.beats[[before]], atol=0.01)
    np.testing.assert_allclose(gaps["duration"], np.diff(ecg.beats)[[before]], atol=0.01)


def test_a_lone_beat_in_a_flat_line():
    ecg = generated(60, noise=0)
    lone = ecg.beats[ecg.beats > 30][0]
    silent = (abs(ecg.time - lone) > 0.42) & (abs(ecg.time - lone) < 9.6)
    found = hb.tracked(ecg._replace(x=np.where(silent, 0, ecg.x)))
    np.testing.assert_allclose(found[abs(found - lone) < 9], [lone])


def test_gaps_at_both_ends():
    ecg = generated(20)
    gaps = PulseTracker()(np.pad(ecg.x, 3600), rate=360, outputs=["gaps"])
    np.testing.assert_allclose(gaps["time"], [0, 10 + ecg.beats[-1]], atol=0.01)
    np.testing.assert_allclose(gaps["duration"], [10 + ecg.beats[0], 30 - ecg.beats[-1]], atol=0.01)


@pytest.mark.parametrize("kind", hb.noises(1))
def test_noise_alone_has_no_pulses(kind):
    assert len(hb.tracked(hb.ECG(hb.noises(600)[kind], []))) == 0


@pytest.mark.parametrize("length", [1, 100, 10_000])
def test_says_when_there_is_nothing(length):
    with pytest.warns(UserWarning, match="found no pulses"):
        assert len(CorrentropyPulseTracker()(np.full(length, 3.0), rate=360)) == 0


@pytest.mark.parametrize("spoilt", [0, 1])
@pytest.mark.parametrize("noise", [0, 0.02, 3])
def test_a_second_lead_covers_for_a_dead_or_noisy_one(spoilt, noise, rng):
    ecg = generated()
    x = np.c_[ecg.x, -0.3 * ecg.x + rng.normal(0, 0.01, len(ecg.x))]
    x[18_000:36_000, spoilt] = rng.normal(0, noise, 18_000)
    assert errors(ecg._replace(x=x[:, spoilt]))[0] > 50
    assert sum(errors(ecg._replace(x=x), 0.15)) <= 2  # at most one at each change


def test_a_template_finds_pulses_too_noisy_to_learn_from():
    clean, noisy = generated(noise=0), generated(noise=0.42)
    template = hb.typical_beat(clean, -0.05, 0.05)
    assert sum(errors(noisy, 0.05, template=template)) < sum(errors(noisy, 0.05)) / 3


@pytest.mark.parametrize("source", ["span", "array", "file at another rate"])
def test_similarity_tells_the_template_from_other_pulses(source, tmp_path):
    ecg = generated()
    usual = np.arange(len(ecg.beats)) % 3 > 0
    flipped = np.interp(ecg.time, ecg.beats, usual) < 0.5
    x = np.where(flipped, -ecg.x, ecg.x)
    start, stop = ecg.beats[4] - 0.05, ecg.beats[4] + 0.05
    beat = ecg.cut(start, stop)
    soundfile.write(tmp_path / "beat.wav", hb.resampled(beat, 1000).x, 1000, "FLOAT")
    template = {"span": f"{start}..{stop}", "array": beat.x}.get(source, tmp_path / "beat.wav")
    found = CorrentropyPulseTracker(template=template)(x, rate=360)
    assert found["similarity"][usual].min() > 0.9 > 0.5 > found["similarity"][~usual].max()


def test_spikes_at_random_times(rng):
    rate, time = 30_000, np.arange(-30, 31) / 30
    train = np.zeros(10 * rate)
    peaks = np.cumsum(rng.exponential(0.02 * rate, 400) + 0.004 * rate).astype(int)
    peaks = peaks[peaks < len(train) - 100]
    train[peaks] = rng.uniform(0.7, 1.3, len(peaks))
    spike = 0.4 * np.exp(-(((time - 0.4) / 0.3) ** 2)) - np.exp(-((time / 0.15) ** 2))
    x = np.convolve(train, spike, "same") + rng.normal(0, 0.05, len(train))
    found = CorrentropyPulseTracker(pulse_duration="1 ms", max_gap=0.2)(x, rate=rate)["start"]
    assert hb.counts(found, peaks, 2).tolist() == [len(peaks), 0, 0]


def test_knocks_by_their_envelope(rng):
    rate, time = 16_000, np.arange(400) / 16_000
    train = np.zeros(10 * rate)
    starts = np.arange(1000, len(train) - 1000, 1300)
    train[starts] = rng.uniform(0.5, 1.5, len(starts))
    ringing = np.sin(2 * np.pi * 3000 * time) * np.exp(-time / 0.003)
    x = np.convolve(train, ringing)[: len(train)] + rng.normal(0, 0.05, len(train))
    found = PulseTracker(pulse_duration=0.01)(abs(signal.hilbert(x)), rate=rate)["start"]
    assert hb.counts(found, starts, 0.003 * rate).tolist() == [len(starts), 0, 0]


def test_a_stream_keeps_its_latency_and_equals_the_array_call():
    x, block = hb.with_impulses(generated(60), 0.02).x, CorrentropyPulseTracker()
    stream, pieces, waits = block.stream(rate=360), [], []
    for first in range(0, len(x), 7):
        pieces.append(stream(x[first : first + 7]))
        waits += [first / 360 - time for time in pieces[-1]["time"] if time > 3.5]
    np.testing.assert_array_equal(np.concatenate([*pieces, stream.finish()]), block(x, rate=360))
    assert 7 < max(waits) <= stream.state.report()["latency"] < 8


def test_a_day_in_constant_memory():
    ecg, stream, sizes, count = generated(3600), CorrentropyPulseTracker().stream(rate=360), [], 0
    for _ in range(24):
        count += len(stream(ecg.x))
        sizes.append(array_bytes(stream.state, depth=4))
    assert count + len(stream.finish()) == 24 * len(ecg.beats)
    assert 0 < sizes[0] == sizes[-1] < 2**20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pulse_duration": 0.005}, "pulse_duration.*4 to 100,000 samples, not 1.8"),
        ({"max_gap": 0.5}, "max_gap.*8 to 10,000 pulse durations, not 5"),
        ({"min_gap": 4}, "min_gap.*shorter than max_gap"),
        ({"template": "50..50.1"}, "template.*beyond the signal's end at 10 s"),
        ({"template": "1.."}, "template.*a span with an end"),
        ({"template": "1..9"}, "template.*2 to 540 samples"),
        ({"template": [2, 2, 2]}, "template.*is flat"),
        ({"template": [[0, 1, 0], [0, 1, 0]]}, r"template.*a row for each .* \(1\)"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(CorrflowError, match=message):
        CorrentropyPulseTracker(**settings)(generated(10).x, rate=360)
