import itertools

import numpy as np
import pytest
import scipy.signal

from corrflow.blocks import (
    AutocorrelationCorrelogram,
    CorrentropyCorrelogram,
    GammatoneCochlea,
    VowelSource,
)
from corrflow.runtime import InputError

RATE = 16000


def centres(count):
    return np.geomspace(80 + 228.83, 4000 + 228.83, count) - 228.83


def decays(count, rate):
    return 2 * np.pi * 1.019 * (24.7 + 0.108 * centres(count)) / rate


def test_cochlea_has_the_gammatone_impulse_response():
    found = GammatoneCochlea(channels=40)(scipy.signal.unit_impulse(4000), rate=RATE)
    n = np.arange(4000)[:, None]
    carrier = np.exp(2j * np.pi * centres(40) / RATE * n)
    expected = (n + 1) * (n + 2) * (n + 3) * np.exp(-decays(40, RATE) * n) * carrier.real
    expected /= abs((expected / carrier).sum(axis=0))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_cochlea_rings_down_to_exact_silence():
    assert not GammatoneCochlea()(scipy.signal.unit_impulse(16000, dtype="f"), rate=RATE)[-1].any()


@pytest.mark.parametrize("block", [CorrentropyCorrelogram, AutocorrelationCorrelogram])
def test_correlogram_is_its_equation_at_the_right_sample(block, rng):
    rate, window, lags, item = 11025, 110, 45, 31  # the hop is 110.25 samples
    x = np.append(0, rng.standard_t(3, 4999))
    settings = {"channels": 34, "window": window / rate, "max_lag": (lags - 1) / rate}
    settings |= {"keep_impulses": True} if block is CorrentropyCorrelogram else {}
    correlogram, summary = block(**settings)(x, rate=rate)
    assert correlogram.shape == (46, 34, lags)
    np.testing.assert_allclose(summary, correlogram.mean(axis=1))

    channels = GammatoneCochlea(channels=34)(x, rate=rate).T
    delays = np.rint(4 / np.expm1(decays(34, rate))).astype(int)
    m = np.arange(lags)[:, None]
    for y, delay, found in zip(channels, delays, correlogram[item], strict=True):
        n = round(item * 0.01 * rate) + delay + np.arange(window) - window // 2
        if block is CorrentropyCorrelogram:
            size = 0.25 * np.median(abs(y[n] - np.median(y[n]))) / 0.6745
            v = np.exp(-0.5 * ((y[n - m // 2] - y[n - m // 2 + m]) / size) ** 2).mean(axis=1)
        else:
            y = np.maximum(y, 0)
            v = 1 - ((y[n - m // 2] - y[n - m // 2 + m]) ** 2).mean(axis=1)
        np.testing.assert_allclose(found, (v - v.mean()) / (1 - v.mean()), atol=2e-5)


def test_threads_do_not_change_the_correlogram(rng, monkeypatch):
    x, found = rng.standard_t(3, 3000), []
    for threads in "13":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        found.append(CorrentropyCorrelogram()(x, rate=RATE).correlogram)
    np.testing.assert_array_equal(*found)


def summary_of(block, x):
    return block(hop=0.1)(x.astype("f"), rate=RATE).summary[1]


@pytest.mark.parametrize("vowel", "aeiou")
def test_correntropy_peaks_are_narrower(vowel):
    x = VowelSource(vowels=vowel, length=3000)().y
    widths = []
    for block in CorrentropyCorrelogram, AutocorrelationCorrelogram:
        summary = summary_of(block, x)
        assert 40 + summary[40:].argmax() == 160
        widths.append(scipy.signal.peak_widths(summary, [160])[0][0])
    assert widths[0] < 0.65 * widths[1]


@pytest.mark.parametrize("kind", ["sparse", "cauchy", "wide"])
def test_impulses_leave_the_period_standing(rng, kind):
    normal, uniform = rng.normal(size=4000), rng.random(4000)
    x = VowelSource(length=4000)().y + {
        "sparse": 20 * normal * (uniform < 0.05),
        "cauchy": 0.3 * rng.standard_cauchy(4000),
        "wide": np.convolve(100 * normal * (uniform < 0.005), np.hanning(6), "same"),
    }[kind]  # fmt: skip
    robust, smeared = (
        CorrentropyCorrelogram(hop=0.05, keep_impulses=keep)(x, rate=RATE).summary[1:]
        for keep in (False, True)
    )
    assert (abs(40 + robust[:, 40:].argmax(axis=1) - 160) <= 1).all()
    assert robust[:, 160].mean() > max(0.15, 3 * smeared[:, 160].mean())


def test_removing_impulses_leaves_a_clean_sound_and_its_timing():
    x = VowelSource(notes=[100, 170], duration=0.1, length=5000)().y
    robust, plain = (
        CorrentropyCorrelogram(keep_impulses=keep)(x, rate=RATE).summary for keep in (False, True)
    )
    np.testing.assert_allclose(robust[2:-2], plain[2:-2], atol=0.03)


def test_both_of_two_vowels_stand_out(rng):
    found = []
    for a, b in list(itertools.permutations("aeiou", 2)) * 3:
        x = 0.01 * rng.normal(size=3000)
        for vowel, pitch in (a, 100), (b, 126):
            x += VowelSource(vowels=vowel, notes=[pitch], length=3000 + rng.integers(160))().y[
                -3000:
            ]
        summary = summary_of(CorrentropyCorrelogram, x)[:190]
        peaks = 88 + scipy.signal.find_peaks(summary[88:])[0]
        highest = np.sort(peaks[np.argsort(summary[peaks])[-2:]])
        found.append((abs(RATE / highest / [126, 100] - 1) < 0.02).all())
    assert np.mean(found) == 1


def test_scale_does_not_matter_and_silence_gives_zeros():
    x = VowelSource(length=3000)().y
    for gain in 1e-6, 1e4:
        scaled = summary_of(CorrentropyCorrelogram, gain * x)
        np.testing.assert_allclose(scaled, summary_of(CorrentropyCorrelogram, x), atol=1e-3)
    for block in CorrentropyCorrelogram, AutocorrelationCorrelogram:
        assert not block()(np.zeros(500), rate=RATE).correlogram.any()


def test_an_offset_does_not_matter():
    x = VowelSource(length=3000)().y
    for block in CorrentropyCorrelogram, AutocorrelationCorrelogram:
        shifted, plain = (block()(x + offset, rate=RATE).summary for offset in (1e3, 0))
        np.testing.assert_allclose(shifted, plain, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"low": 7500}, "last filter"),
        ({"window": 1e9}, "window: must"),
        ({"max_lag": 1e-9}, "max_lag"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        CorrentropyCorrelogram(**settings)(np.zeros(100), rate=RATE)


def test_vowel_has_unit_power_its_pitch_and_its_formant():
    y, pitch = VowelSource(notes=[100, 200], vowels="ai", duration=1, rest=0.5, length=48000)()
    assert pitch[[0, 15999, 16000, 24000]].tolist() == [100, 100, 0, 200]
    assert not y[16000:24000].any()
    for first, harmonic, formant in (4000, 100, 700), (28000, 200, 200):
        power = abs(np.fft.rfft(y[first : first + 8000])) ** 2
        assert y[first : first + 8000].std() == pytest.approx(1, abs=1e-3)
        assert power[:: harmonic // 2].sum() == pytest.approx(power.sum())
        assert 2 * power.argmax() == formant
