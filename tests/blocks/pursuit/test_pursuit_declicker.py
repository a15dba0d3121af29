import itertools
import shutil

import numpy as np
import pytest
import scipy.signal
import soundfile
from reference.pursuit import add_clicks, adeclick, snr

from corrflow.blocks import Blanker, Declicker, LinearDeclicker
from corrflow.blocks.pursuit.refilling import refill

FRAME = 2**15


@pytest.fixture
def speech(data):
    """The first two seconds of each sentence, at a peak of 0.1."""
    starts = [soundfile.read(path, 32_000)[0] for path in sorted(data.glob("speech/*.wav"))]
    return [0.1 * x / abs(x).max() for x in starts]


@pytest.fixture
def voice(rng):
    """Glottal pulses through two formants, with a swell and some breath."""
    n = np.arange(40_000)
    pulses = np.diff(np.floor(n / 130 + np.sin(n / 2000)), prepend=0) + rng.normal(0, 0.01, len(n))
    poles = 0.97 * np.exp(1j * np.array([0.2, -0.2, 0.6, -0.6]))
    x = scipy.signal.lfilter([1], np.poly(poles), pulses) * (1.2 + np.sin(n / 1500))
    return 0.1 * x / abs(x).max()


@pytest.mark.parametrize(("share", "least"), [(0.02, 22), (0.05, 20), (0, 35)])
def test_recorded_speech(speech, rng, share, least):
    scores = [snr(x, Declicker()(add_clicks(rng, x, share)).restored) for x in speech]
    assert np.mean(np.minimum(scores, 60)) >= least and min(scores) >= least - 2


@pytest.mark.parametrize(("share", "least"), [(0.02, 22), (0.05, 20)])
def test_generated_voice(voice, rng, share, least):
    x = add_clicks(rng, voice, share)
    assert snr(voice, Declicker()(x).restored) >= max(least, snr(voice, Blanker()(x)) + 10)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("clicks", [(0.02, 0.8, 1), (0.002, 0.05, 1), (0.005, 0.3, 6)])
def test_it_beats_adeclick(speech, rng, clicks):
    clean = np.concatenate(speech)
    x = add_clicks(rng, clean, *clicks)
    assert snr(clean, Declicker()(x).restored) > snr(clean, adeclick(x, 16_000)) + 3


def test_clean_recordings_are_left_alone(data):
    for path in [*data.glob("speech/*.wav"), *data.glob("singing/*.wav")]:
        x, rate = soundfile.read(path, 300_000)
        restored = Declicker()(x, rate=rate).restored
        assert np.mean(restored != x) < 5e-4 and snr(x, restored) > 45


def test_clean_signals_come_back_bit_for_bit(voice, rng):
    n = np.arange(9000)
    flicker = np.round(rng.normal(0, 0.2, len(n))) / 2**15
    others = (
        np.sin(n / 9),
        np.sin(n * 1.9),
        np.sign(np.cos(n / 40)),
        n % 200 / 200,
        0 * n,
        0 * n + 3,
    )
    for index, x in enumerate([voice, rng.standard_normal(len(n)), flicker, *others]):
        assert not Declicker()(x).clicks.any(), index


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e4, 0), (1, 10)])
def test_it_lists_the_clicks_and_touches_nothing_else(voice, scale, offset, dtype):
    places = [0, 700, FRAME - 1, FRAME + 300, len(voice) - 1]
    clicks = np.zeros(len(voice))
    clicks[places] = 0.5, -0.3, 0.4, 0.2, -0.6
    x = ((voice + clicks) * scale + offset).astype(dtype)
    restored, found = Declicker()(x, outputs=["restored", "found"])
    assert np.flatnonzero(restored != x).tolist() == found["start"].tolist() == places
    np.testing.assert_allclose(found["amplitude"] / scale, clicks[places], atol=0.02)


def test_a_click_below_the_signal_is_found(voice):
    x = voice.copy()
    x[2400] += 0.01
    assert np.flatnonzero(Declicker()(x).clicks).tolist() == [2400]


@pytest.mark.parametrize(("length", "max_length"), [(12, "auto"), (60, 64)])
def test_a_burst_across_frames_is_one_click(rng, length, max_length):
    clean = np.sin(np.arange(FRAME + 3000) / 30) + rng.normal(0, 1e-3, FRAME + 3000)
    x = clean.copy()
    x[FRAME - 5 :][:length] += rng.choice([-1, 1], length) * rng.uniform(3, 6, length)
    restored, found = Declicker(max_length=max_length)(x, outputs=["restored", "found"])
    assert abs(restored - clean).max() < 0.05
    assert found[["start", "length"]].tolist() == [(FRAME - 5, length)]


def test_the_refill_is_the_least_squares_one(rng):
    poles = [1, -1.6, 0.9]
    clean, gaps = scipy.signal.lfilter([1], poles, rng.standard_normal(8192)), [4000, 4001, 4004]
    suspects = np.isin(np.arange(len(clean)), gaps)
    errors = np.array([np.convolve(np.arange(len(clean)) == gap, poles) for gap in gaps]).T
    best = clean[gaps] - np.linalg.lstsq(errors, np.convolve(clean, poles))[0]
    filled = clean.copy()
    refill(clean + 1e3 * suspects, filled, suspects, np.hanning(8192), 4, 11.0, 0.0)
    np.testing.assert_allclose(filled[gaps], best, atol=0.1)


def test_linear_prediction_alone_copes_only_with_rare_clicks(voice, rng):
    rare, many = add_clicks(rng, voice, 0.0005, 0.1), add_clicks(rng, voice, 0.02)
    assert snr(voice, LinearDeclicker()(rare).restored) > snr(voice, rare) + 15
    assert snr(voice, LinearDeclicker()(many).restored) < snr(voice, Declicker()(many)[0]) - 10


def test_streaming_is_exact_over_several_frames_and_threads(voice, rng, monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    x, stream = add_clicks(rng, np.tile(voice, 2), 0.002), Declicker().stream()
    cuts = [0, 9, FRAME, FRAME + 1025, len(x)]
    parts = [stream(x[a:b]) for a, b in itertools.pairwise(cuts)] + [stream.finish()]
    joined = np.concatenate([part.restored for part in parts])
    monkeypatch.setenv("CORRFLOW_THREADS", "1")
    np.testing.assert_array_equal(joined, Declicker()(x).restored)
