import itertools
import re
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


@pytest.mark.filterwarnings("ignore:.*heard a pitch")  # dishes ring
@pytest.mark.parametrize(
    ("condition", "accuracy", "voicing"),
    [  # Up to a point under docs/accuracy.md. When clean and in crackle, SwiftF0's accuracy.
        ("clean", 87.6, 93.8),
        ("white", 85.2, 92.6),
        ("telephone", 86.4, 93.4),
        ("babble", 78.4, 57.3),
        ("rain", 79.7, 88.7),
        ("room", 78.0, 82.8),
        ("crackle", 86.1, 92.2),
        ("dishes", 81.9, 88.0),
        ("impulses", 87.1, 93.9),
    ],
)
def test_held_out_sentences_against_a_laryngograph(data, condition, accuracy, voicing):
    sounds = reference.sentences(data, reference.HELD_OUT)
    tracks = [reference.tracked(reference.spoilt(s, condition, data), s.rate) for s in sounds]
    found = reference.scores(tracks, sounds)
    assert found[0] > accuracy and found[1] > voicing


@pytest.mark.parametrize("condition", ["clean", "impulses", "white"])
def test_the_song_against_its_annotation(data, condition):
    song = reference.song(data)
    track = reference.tracked(reference.spoilt(song, condition, data), song.rate)
    accuracy, voicing = reference.scores([track], [song])
    assert accuracy > 96 and voicing > 96


@pytest.mark.filterwarnings("error")  # their faint hum at 50 Hz is no note below the range
def test_clean_speech_is_met_as_often_as_by_praat(data):
    sounds = reference.sentences(data, reference.HELD_OUT)
    ours, praat = (
        reference.scores([track(sound.x, sound.rate) for sound in sounds], sounds)
        for track in (reference.tracked, reference.praat)
    )
    assert ours[0] > praat[0] and ours[1] > praat[1]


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
    x = VowelSource(notes=[110, 180], duration=0.3, rest=0.2, length=16000)().y
    f0, voiced = PitchTracker()((gain * x + offset).astype(dtype), rate=16000)
    assert cents(f0[1:30], 110).max() < 50 and cents(f0[51:80], 180).max() < 50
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
    assert PitchTracker(silence=60)(x, rate=16000).voiced[75:95].all()


def phrases(seconds):
    singer = VowelSource(notes=[110, 180, 140], vowels="aio", duration=0.3, rest=0.1, vibrato=0.5)
    return singer.replace(length=16000 * seconds)().y


@pytest.mark.parametrize("size", [30, 1e4])
@pytest.mark.parametrize("kind", ["noise", "tone"])
def test_a_bang_is_soon_forgotten(rng, kind, size):
    x = phrases(4)
    expected = PitchTracker()(x, rate=16000).voiced
    x[14400:15200] += size * (
        rng.normal(size=800) if kind == "noise" else np.sin(np.arange(800) / 9)
    )
    voiced = PitchTracker()(x, rate=16000).voiced
    assert expected[110:].sum() > 190 and (voiced != expected)[110:].sum() <= 5


@pytest.mark.parametrize("gain", [0.01, 100])
def test_a_step_of_the_level_is_followed(gain):
    x = phrases(4)
    expected = PitchTracker()(x, rate=16000).voiced
    x[16000:] *= gain
    assert (PitchTracker()(x, rate=16000).voiced != expected)[145:].sum() <= 5


@pytest.mark.filterwarnings("ignore:.*heard a pitch")  # the man whistles an s
@pytest.mark.parametrize("decibels", [30, 40])
def test_a_much_quieter_sentence_keeps_its_voice(data, decibels):
    sounds = reference.sentences(data, reference.TUNING)
    # Each is cut to 0.1 s before and after its voice, so that little pause lies between them.
    spans = (0.015 * np.flatnonzero(sound.pitch)[[0, -1]] + [-0.1, 0.1] for sound in sounds)
    cut = [
        sound.x[slice(*400 * np.rint(50 * span).clip(0).astype(int))] / sound.x.std()
        for sound, span in zip(sounds, spans, strict=True)
    ]
    kept = []
    for loud, quiet in itertools.pairwise(cut):
        alone = PitchTracker()(quiet, rate=20000).voiced
        after = PitchTracker()(np.r_[loud * 10 ** (decibels / 20), quiet], rate=20000).voiced
        kept.append(after[-len(alone) :][alone].mean())
    assert np.mean(kept) > 0.95


def test_a_step_to_just_above_the_gate_keeps_the_softer_notes():
    x = phrases(4) * np.where(np.arange(64000) // 12800 % 2, 0.2, 1)
    expected = PitchTracker()(x, rate=16000).voiced
    voiced = PitchTracker()(np.r_[20 * x, x], rate=16000).voiced[400:]
    assert expected[80:].sum() > 200 and (voiced != expected)[80:].sum() <= 5


def test_a_held_note_is_followed_down_a_step():
    x = sawtooth(220 * np.arange(32000) / 16000, range(1, 5))
    x[16000:] *= 0.01
    assert PitchTracker()(x, rate=16000).voiced[150:-3].all()


@pytest.mark.parametrize("pitch", [83, 180, 330])
def test_a_noisy_held_note_is_followed_down_a_step(rng, pitch):
    x = sawtooth(pitch * np.arange(48000) / 16000, range(1, 9)) + rng.normal(0, 0.1, 48000)
    x[16000:] *= 0.01
    assert PitchTracker()(x, rate=16000).voiced[250:-3].all()


def test_a_note_stays_voiced_as_it_dies_away():
    times = np.arange(5 * 16000) / 16000
    x = sawtooth(220 * times, range(1, 5)) * 10 ** (-12 * times / 20)
    assert PitchTracker()(x, rate=16000).voiced[3:-3].all()


def test_a_long_echo_does_not_become_the_new_level():
    times = np.arange(4 * 16000) / 16000
    beating = 1 + 0.3 * np.sin(2 * np.pi * 3 * times)
    x = sawtooth(220 * times, range(1, 5)) * np.where(times < 1, 1, beating * 10 ** (-1.2 * times))
    assert not PitchTracker()(x, rate=16000).voiced[170:].any()


def test_a_given_silence_keeps_out_a_quieter_voice():
    x = phrases(3)
    x[18400:] *= 0.03
    assert not PitchTracker(silence=20)(x, rate=16000).voiced[120:].any()


def test_threads_do_not_change_the_track(monkeypatch):
    x, found = phrases(8) * np.geomspace(1, 1e-3, 128000), []
    for threads in "12":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        found.append(PitchTracker(voices=2)(x, rate=16000, outputs=["f0", "strength"]))
    np.testing.assert_array_equal(*found)


def test_long_digital_silence_changes_nothing_after_it():
    tracker, x = PitchTracker(), phrases(1)
    short, long = (np.r_[x, np.zeros(16000 * seconds), x] for seconds in (1, 20))
    f0, voiced = tracker(long, rate=16000)
    np.testing.assert_array_equal(f0[-100:], tracker(short, rate=16000).f0[-100:])
    assert voiced[-100:].mean() > 0.7 and not voiced[105:-105].any()
    stream = tracker.stream(rate=16000)
    parts = [stream(part).f0 for part in np.array_split(long, 77)] + [stream.finish().f0]
    np.testing.assert_array_equal(np.concatenate(parts), f0)


@pytest.mark.parametrize(
    ("pitch", "harmonics", "limit"),
    [(624, 8, "fmax"), (1047, 1, "fmax"), (1047, 5, "fmax"), (2900, 2, "fmax"), (49, 30, "fmin")],
)
def test_a_pitch_outside_the_range_is_unvoiced_and_named(pitch, harmonics, limit):
    x = sawtooth(pitch * np.arange(8000) / 16000, range(1, harmonics + 1))
    with pytest.warns(Warning, match=limit) as caught:
        assert not PitchTracker()(x, rate=16000).voiced[3:-3].any()
    assert cents(float(re.search(r"about (\S+) Hz", str(caught[0].message))[1]), pitch) < 60
    f0, voiced = PitchTracker(fmin="auto", fmax="auto")(x, rate=16000)
    assert cents(f0[5:-5], pitch).max() < 10 and voiced[5:-5].all()


@pytest.mark.filterwarnings("error")
def test_a_whistle_outside_the_range_leaves_the_voice_inside():
    x = VowelSource(notes=[150], length=8000)().y + np.sin(np.arange(8000) * 1.03)
    f0, voiced = PitchTracker()(x, rate=16000)
    assert cents(f0[5:-5], 150).max() < 10 and voiced[5:-5].all()


def test_a_tone_above_the_analysed_band_does_not_alias_to_a_pitch():
    for pitch in 4700, 5500, 7800, 15700:
        x = np.sin(2 * np.pi * pitch * np.arange(22050) / 44100)
        assert not PitchTracker(fmin="auto", fmax="auto")(x, rate=44100).voiced[3:-3].any()


def test_an_organ_of_octaves_is_voiced():
    for pitch in 82, 185, 440:
        turns = pitch * np.arange(8000) / 16000
        x = sum(np.sin(2 * np.pi * h * turns) / h**0.4 for h in (1, 2, 4, 8))
        f0, voiced = PitchTracker()(x, rate=16000)
        assert cents(f0[5:-5], pitch).max() < 10 and voiced[5:-5].all()


@pytest.mark.parametrize("duty", [0.01, 0.05])
def test_a_train_of_pulses_is_not_taken_for_impulses(duty):
    for pitch in 70, 130, 310:
        x = 1.0 * (pitch * np.arange(22050) / 44100 % 1 < duty)
        f0, voiced = PitchTracker()(x, rate=44100)
        assert cents(f0[5:-5], pitch).max() < 10 and voiced[5:-5].all()


def test_impulses_defeat_the_baseline_only(rng):
    x = VowelSource(notes=[140], length=16000)().y
    noisy = x + 20 * rng.normal(size=len(x)) * (rng.random(len(x)) < 0.05)
    assert cents(AutocorrelationPitchTracker()(x, rate=16000).f0[3:-3], 140).max() < 5
    assert cents(AutocorrelationPitchTracker()(noisy, rate=16000).f0[3:-3], 140).mean() > 10
    assert cents(PitchTracker()(noisy, rate=16000).f0[3:-3], 140).mean() < 2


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
    assert right > (0.95 if second == 112 else 0.97) and both_voiced > 0.75


def test_the_second_voice_keeps_time():
    times = np.arange(32000) / 16000
    x = sawtooth(100 * times, range(1, 9)) + sawtooth(215 * times + 15 * times**2, range(1, 5)) / 2
    f0 = PitchTracker(voices=2)(x, rate=16000).f0[10:-10]
    late = (215 - f0[:, 1]) / 30 + 0.01 * np.arange(10, 190)
    assert abs(np.median(late)) < 0.002


def test_one_speaker_is_not_taken_for_two(data):
    for x, rate in map(reference.read, data.glob("speech/*.wav")):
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


def run_example(folder, **settings):
    run = Flowgraph.load(examples()["pitch"]).prepare(settings, out=folder, keep=())
    return run.execute(figures=False)


def test_flowgraph_scores_a_recording_against_rows_of_time_and_pitch(data, tmp_path):
    song = reference.song(data)
    f0 = PitchTracker(fmin="auto", fmax="auto")(song.x.astype("f"), rate=song.rate).f0
    truth = song.pitch.take(
        np.rint(0.01 * np.arange(len(f0)) / song.times[1]).astype(int), mode="clip"
    )
    expected, stem = PitchScore()(f0, truth), data / "singing/vocadito_1"
    found = run_example(tmp_path, recording=f"{stem}.wav", annotations=f"{stem}_f0.csv")
    assert {name: found.results["score"][name] for name in expected} == pytest.approx(
        expected, abs=0.11
    )


@pytest.mark.parametrize(("name", "highest"), [("trumpet.ogg", 624), ("vibraphone-C6.wav", 1055)])
def test_flowgraph_finds_the_range_of_an_instrument(data, tmp_path, name, highest):
    found = run_example(tmp_path, recording=str(data / "music" / name))
    assert cents(found.results["track"]["highest_pitch"], highest) < 30 and not found.warnings
    (warning,) = run_example(tmp_path, recording=str(data / "music" / name), fmax=600).warnings
    assert "above fmax (600 Hz)" in warning


def test_flowgraph_listens_to_a_microphone(tmp_path, monkeypatch):
    sung = VowelSource(notes=[150], rate=48000, length=48000, dtype="float32")().y
    monkeypatch.setattr(stand_ins, "SAMPLES", sung)
    monkeypatch.setitem(sys.modules, "sounddevice", stand_ins.SoundCard())
    settings = {"microphone": "true", "seconds": 0.5}
    Flowgraph.load(examples()["pitch"]).prepare(settings, out=tmp_path).execute(figures=False)
    times, pitch = np.loadtxt(tmp_path / "pitch.csv", delimiter=",", skiprows=1).T
    assert times[-1] == pytest.approx(0.49) and cents(pitch[3:-3], 150).max() < 5
