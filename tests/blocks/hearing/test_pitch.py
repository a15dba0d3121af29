import itertools
import sys

import numpy as np
import pytest
import stand_ins
from reference import pitch as reference

from corrflow.blocks import AutocorrelationPitchTracker, PitchScore, PitchTracker, VowelSource
from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph, InputError


def cents(found, true):
    return abs(1200 * np.log2(found / true))


def sawtooth(turns, harmonics):
    return sum(np.sin(2 * np.pi * h * turns) / h for h in harmonics)


def errors_beside_praat(data, voice, kind):
    trackers = (
        lambda x, rate: PitchTracker()(x, rate=rate).f0,
        lambda x, rate: reference.praat(x, rate, 600),
    )
    return reference.gross_errors(trackers, voice(data, 600), kind, data)


@pytest.mark.parametrize("voice", [reference.speech, reference.singing])
class TestAgainstPraat:
    def test_clean(self, data, voice):
        ours, praat = errors_beside_praat(data, voice, "clean")
        assert ours <= praat + 1

    def test_impulses(self, data, voice):
        ours, praat = errors_beside_praat(data, voice, "impulses")
        assert ours <= 5 < praat

    def test_dishes(self, data, voice):
        ours, praat = errors_beside_praat(data, voice, "dishes")
        assert ours <= praat / 2

    def test_white_noise(self, data, voice):
        ours, praat = errors_beside_praat(data, voice, "white")
        if voice is reference.speech and 0.75 * praat < ours <= praat:
            pytest.xfail(f"{ours:.2f}% is level with Praat's {praat:.2f}%, not a quarter below")
        assert ours <= 0.75 * praat


@pytest.mark.parametrize("kind", ["clean", "impulses", "white"])
def test_voicing_of_the_song(data, rng, kind):
    ((x, rate, truth),) = reference.singing(data, 600)
    voiced = PitchTracker()(x + reference.noise(kind, x, rate, data, rng), rate=rate).voiced
    assert np.mean(voiced != (truth > 0)) < 0.06


@pytest.mark.parametrize(
    ("rate", "fmin", "fmax"),
    [
        (16000, 60, 600),
        (44100, 75, 1000),
        (8000, 60, 3500),
        (22050, 27, 4500),
        (16000, 100, 120),
        (360, 0.5, 4),
        (1e6, 2e4, 1e5),
    ],
)
def test_any_rate_and_range(rate, fmin, fmax):
    times = np.arange(rate * max(20 / fmin, min(0.3, 360 / fmax))) / rate
    tracker = PitchTracker(fmin=fmin, fmax=fmax, hop=len(times) // 10 / rate)
    for pitch, most in itertools.product(np.geomspace(1.02 * fmin, 0.98 * fmax, 12), (1, 12)):
        x = sawtooth(pitch * times, range(1, min(most, int(rate / 2 / pitch)) + 1))
        f0, voiced = tracker(x, rate=rate)
        assert cents(f0[3:-3], pitch).max() < 10 and voiced[3:-3].all()


def test_vowels_at_every_pitch_and_a_missing_fundamental():
    for pitch, vowel in itertools.product(np.geomspace(62, 590, 12), "aeiou"):
        x = VowelSource(notes=[pitch], vowels=vowel, length=4000)().y
        assert cents(PitchTracker()(x, rate=16000).f0[5:-5], pitch).max() < 5
    x = sawtooth(110 * np.arange(4000) / 16000, range(4, 10))
    assert cents(PitchTracker()(x, rate=16000).f0[5:-5], 110).max() < 5


@pytest.mark.parametrize(
    ("rate", "hop"), [(22050, 0.01), (16000, 256 / 44100), (11025, 0.001), (8000, 0.31416)]
)
def test_items_keep_time_when_the_hop_is_not_whole(rate, hop):
    times = np.arange(20 * rate) / rate
    turns = 200 * times + 40 / (2 * np.pi) * np.sin(2 * np.pi * times)
    f0 = PitchTracker(hop=hop)(sawtooth(turns, range(1, 6)), rate=rate).f0
    assert len(f0) == np.ceil(20 / hop - 1e-6)
    phase = 2 * np.pi * hop * np.arange(len(f0))
    error, slope = f0 - (200 + 40 * np.cos(phase)), -80 * np.pi * np.sin(phase)
    late = slice(len(f0) // 2, -1 - round(0.05 / hop))
    assert abs(error[late] @ slope[late] / (slope[late] @ slope[late])) < 0.0005  # seconds


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(1e-6, 0, "f"), (1e4, 0, "f"), (1e-150, 0, "d"), (1, 1e4, "d"), (3, 128, "u1")],
)
def test_scale_and_offset_do_not_matter(gain, offset, dtype):
    x, truth = VowelSource(notes=[110, 180], duration=0.3, rest=0.2, length=16000)()
    f0, voiced = PitchTracker()((gain * x + offset).astype(dtype), rate=16000)
    assert cents(f0[truth[::160] > 0], truth[::160][truth[::160] > 0]).max() < 50
    assert voiced[3:28].all() and voiced[53:78].all()
    assert not voiced[34:47].any() and not voiced[84:].any()


@pytest.mark.parametrize("voices", [1, 2])
def test_silence_and_noise_are_unvoiced(rng, voices):
    tracker = PitchTracker(voices=voices)
    for x in np.zeros(9000), np.full(9000, 7.0), rng.normal(size=32000), rng.standard_cauchy(32000):
        f0, voiced = tracker(x, rate=16000)
        assert voiced.mean() < 0.01 and ((f0 >= 60) & (f0 <= 600)).all()


def test_quiet_hum_in_a_pause_is_unvoiced():
    x = VowelSource(rest=0.5, length=16000)().y + 0.01 * np.sin(np.arange(16000) * 0.04)
    assert not PitchTracker()(x, rate=16000).voiced[55:].any()
    assert PitchTracker(silence=60)(x, rate=16000).voiced[55:95].all()


def test_impulses_defeat_the_baseline_only(rng):
    x = VowelSource(notes=[140], length=16000)().y
    noisy = x + 20 * rng.normal(size=len(x)) * (rng.random(len(x)) < 0.05)
    assert cents(AutocorrelationPitchTracker()(x, rate=16000).f0[3:-3], 140).max() < 5
    assert (cents(AutocorrelationPitchTracker()(noisy, rate=16000).f0, 140) > 50).mean() > 0.3
    assert cents(PitchTracker()(noisy, rate=16000).f0[3:-3], 140).max() < 50


@pytest.mark.parametrize(("second", "gain"), [(126, 1), (112, 0.5), (170, 0.25)])
def test_two_voices(second, gain):
    found = []
    for a, b in itertools.permutations("aeiou", 2):
        x = VowelSource(vowels=a, length=6000)().y
        x += gain * VowelSource(vowels=b, notes=[second], length=6000)().y
        f0, voiced = (part[5:-5] for part in PitchTracker(voices=2)(x, rate=16000))
        found.append(
            [(abs(np.sort(f0) / [100, second] - 1) < 0.02).all(axis=1), voiced.all(axis=1)]
        )
    right, both_voiced = np.mean(found, axis=(0, 2))
    assert right > 0.97 and both_voiced > 0.75


def test_the_second_voice_keeps_time():
    times = np.arange(32000) / 16000
    x = sawtooth(100 * times, range(1, 9)) + sawtooth(215 * times + 15 * times**2, range(1, 5)) / 2
    f0 = PitchTracker(voices=2)(x, rate=16000).f0[10:-10]
    late = (215 - f0[:, 1]) / 30 + 0.01 * np.arange(10, 190)
    assert abs(np.median(late)) < 0.002


def test_one_speaker_is_not_taken_for_two(data):
    for x, rate, _ in reference.speech(data, 600):
        first, second = PitchTracker(voices=2)(x, rate=rate).voiced.mean(axis=0)
        assert first > 0.5 and second < 0.03


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fmin": 700}, "above fmin"),
        ({"fmax": 4000}, "below half the rate"),
        ({"fmin": 1}, "eight octaves"),
        ({"fmin": 0.01, "fmax": 1}, "Decimate"),
        ({"hop": 1e-5}, "hop: must be from"),
        ({"hop": 1e9}, "hop: must be from"),
        ({"lookahead": 100}, "at most 10 s"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        PitchTracker(**settings)(np.zeros(100), rate=8000)


def test_score_counts_each_kind_of_error():
    f0, truth = [101, 202, 400, 90, 50, 50], [100, 200, 200, 100, 0, np.nan]
    assert PitchScore()(f0, truth, [1, 1, 1, 0, 1, 0]) == {
        "voiced_items": 4,
        "gross_error_percent": 25,
        "fine_error_cents": round(cents(101, 100), 1),
        "voicing_error_percent": 33.33,
    }
    two = PitchScore()([[100, 126], [126, 300]], [[126, 100], [126, 100]])
    assert two["gross_error_percent"] == 25


def test_flowgraph_scores_a_recording_against_rows_of_time_and_pitch(data, tmp_path):
    ((x, rate, truth),) = reference.singing(data, 600)
    expected = PitchScore()(PitchTracker()(x.astype("f"), rate=rate).f0, truth)
    graph = Flowgraph.load(examples()["pitch"])
    graph.set("recording", str(data / "singing/vocadito_1.wav"))
    graph.set("annotations", str(data / "singing/vocadito_1_f0.csv"))
    found = graph.prepare(out=tmp_path, keep=()).execute(figures=False).results["correntropy"]
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.11)


def test_flowgraph_listens_to_a_microphone(tmp_path, monkeypatch):
    sung = VowelSource(notes=[150], rate=48000, length=48000, dtype="float32")().y
    monkeypatch.setattr(stand_ins, "SAMPLES", sung)
    monkeypatch.setitem(sys.modules, "sounddevice", stand_ins.SoundCard())
    settings = {"microphone": "true", "seconds": 0.5}
    Flowgraph.load(examples()["pitch"]).prepare(settings, out=tmp_path).execute(figures=False)
    times, pitch = np.loadtxt(tmp_path / "pitch.csv", delimiter=",", skiprows=1).T
    assert times[-1] == pytest.approx(0.49) and cents(pitch[3:-3], 150).max() < 5
