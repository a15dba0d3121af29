"""A quick part of benchmarks/accuracy/declicking.py."""

import numpy as np
import pytest
import soundfile
from reference import declicking as audio
from reference.declicking import RATE, snr

from corrflow.blocks import Declicker


def restore(x, rate=RATE, **settings):
    return Declicker(**settings)(x, rate=rate).restored


@pytest.mark.parametrize(("sizes", "least"), [(audio.LOUD, 12), (audio.FAINT, 5)])
@pytest.mark.parametrize(("names", "channel"), [(audio.TUNING, 0), (audio.HELD_OUT, 1)])
def test_real_clicks_on_music(data, rng, names, channel, sizes, least):
    clicks, gains = audio.real_clicks(data, channel), []
    for name in names:
        clean = audio.music(data, name, 6).mean(axis=1)
        x = audio.add_clicks(rng, clean, clicks, sizes)
        gains.append(snr(clean, restore(x)) - snr(clean, x))
    assert np.mean(gains) >= least


@pytest.mark.parametrize(("name", "most"), [("opera.wav", 34), ("aura_of_mistery.wav", 10)])
def test_a_worn_record_keeps_at_most_ten_spikes_more_than_with_ffmpeg(data, name, most):
    x = soundfile.read(data / "records" / name)[0]
    assert audio.count_spikes(restore(x), x) <= most


def test_a_clipped_pop_leaves_no_thump(data):
    x, pop = soundfile.read(data / "records/opera.wav")[0], 276_952
    around = np.r_[x[pop - 400 : pop - 60], x[pop + 100 : pop + 400]]
    assert abs(x[pop - 60 : pop + 100]).max() > 0.99
    assert abs(restore(x)[pop - 60 : pop + 100]).max() <= abs(around).max()


def test_clean_music_is_left_alone(data):
    pieces = [audio.music(data, name) for name in audio.TUNING + audio.HELD_OUT]
    scores = [snr(x, restore(x)) for x in pieces]
    assert min(scores) >= 45 and np.isinf(scores).sum() >= 6


@pytest.mark.parametrize("sensitivity", [0, 0.25, 0.75, 1])
def test_a_trumpet_is_safe_at_any_sensitivity(data, sensitivity):
    x = audio.music(data, "trumpet.ogg")
    assert snr(x, restore(x, sensitivity=sensitivity)) >= 45


def test_clean_voices_are_left_alone(data):
    for path in [*data.glob("speech/*.wav"), *data.glob("singing/*.wav")]:
        x, rate = soundfile.read(path, 300_000)
        restored = restore(x, rate)
        assert np.mean(restored != x) < 5e-4 and snr(x, restored) > 45


@pytest.mark.parametrize(
    ("impulses", "least"),
    [((0.02, 0.8), 32.7), ((0.05, 0.8), 26), ((0.002, 0.05), 37.9), ((0.005, 0.3, 6), 32)],
)
def test_impulses_in_speech(data, rng, impulses, least):
    clean = audio.sentences(data) * 3
    scores = [snr(x, restore(audio.add_impulses(rng, x, *impulses), 16_000)) for x in clean]
    assert np.mean(scores) >= least
