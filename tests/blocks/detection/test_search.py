"""Long templates, unknown frequencies and busy channels."""

import numpy as np
import pytest
from reference import preambles
from reference.detection_trials import noise, with_pulses
from reference.preambles import complex_noise

from corrflow.blocks import CorrentropyMatchedFilter, MatchedFilter
from corrflow.runtime import CorrflowError

DETECTORS = pytest.mark.parametrize("detector", [MatchedFilter, CorrentropyMatchedFilter])


def qpsk(rng, *shape):
    return 1j ** rng.integers(4, size=shape)


@DETECTORS
@pytest.mark.parametrize("span", [16, 100, 1000])
def test_start_frequency_and_phase_of_strong_pulses(detector, span, rng):
    template, x = qpsk(rng, span), complex_noise(rng, 30_000)
    starts, turns = [0, 4090, 17_001, 30_000 - span], np.array([-2.9, 0, 0.25, 1.37])
    for start, turn in zip(starts, turns, strict=True):
        pulse = template * np.exp(2j * np.pi * turn * np.arange(span) / span)
        x = with_pulses(x, pulse, [start], 30j)
    found = detector(template=template, max_offset=3)(x, rate=span).detections
    assert found["start"].tolist() == starts
    np.testing.assert_allclose(found["frequency"], turns, atol=0.02)
    np.testing.assert_allclose(found["amplitude"], 30j, rtol=0.06)


@pytest.mark.parametrize("taper", [np.ones(50), np.hanning(50), np.exp(-np.arange(50) / 15)])
def test_a_frequency_between_two_bins_loses_little(rng, taper):
    template, starts = qpsk(rng, 50) * taper, 1000 * np.arange(1, 52)
    x = 1e-3 * complex_noise(rng, 52_000)
    for start, turns in zip(starts, np.linspace(-2.5, 2.5, 51), strict=True):
        x = with_pulses(x, template * np.exp(2j * np.pi * turns * np.arange(50) / 50), [start])
    found = MatchedFilter(template=template, max_offset=2.5, threshold=1e30)(x, rate=50)
    assert 0.86 < abs(found.amplitude[starts]).min() <= abs(found.amplitude).max() < 1.01


@DETECTORS
@pytest.mark.parametrize(("span", "kind"), [(24, "gaussian"), (200, "gaussian"), (200, "coloured")])
def test_false_alarm_covers_the_whole_search(detector, span, kind, rng):
    x = noise(kind, 300_000, seed=1) + 1j * noise(kind, 300_000, seed=2)
    block = detector(template=qpsk(rng, 3, span), max_offset=4, false_alarm=2e-4, min_gap=0)
    # In coloured noise a search errs on the safe side.
    assert (kind == "gaussian") / 3 <= len(block(x, rate=span).detections) / 60 < 3


@pytest.mark.parametrize("kind", ["gaussian", "mixture", "stable"])
def test_the_screen_passes_what_a_fit_of_every_window_finds(kind, rng, monkeypatch):
    template, starts = rng.choice([-1.0, 1.0], 300), np.arange(500, 200_000, 1000)
    amplitude = {"gaussian": 0.3, "mixture": 0.11, "stable": 0.45}[kind]
    x = with_pulses(noise(kind, 200_000), template, starts, amplitude)
    screened = CorrentropyMatchedFilter(template=template)(x).detections
    monkeypatch.setattr("corrflow.blocks.detection.detector._LONG_FIT", 300)
    fitted = CorrentropyMatchedFilter(template=template)(x).detections
    assert 40 < len(fitted) < 190 and len(screened) > 0.85 * len(fitted)
    _, here, there = np.intersect1d(screened["start"], fitted["start"], return_indices=True)
    np.testing.assert_allclose(screened["score"][here], fitted["score"][there], rtol=1e-3)


def test_a_strong_smooth_pulse_is_placed_exactly_in_spite_of_the_limiter():
    template = np.exp(-np.arange(600) / 80) * (1 - np.exp(-np.arange(1, 601) / 20))
    x = with_pulses(noise("stable", 20_000), template, [3000, 11_111], 3000)
    found = CorrentropyMatchedFilter(template=template)(x).detections
    assert found["start"].tolist() == [3000, 11_111]


def test_gps_codes_are_gold_codes():
    chips = preambles.gps_codes()[:, np.ceil(np.arange(1023) * 4000 / 1023).astype(int)]
    assert (chips[0, :10] < 0).tolist() == [1, 1, 0, 0, 1, 0, 0, 0, 0, 0]  # octal 1440
    cross = np.fft.ifft(np.fft.fft(chips[1:]) * np.fft.fft(chips[0]).conj())
    assert set(np.round(cross.real).ravel()) == {-65, -1, 63}


@pytest.mark.parametrize("impulses", [0, 0.03])
def test_gps_satellites_in_two_milliseconds(rng, impulses):
    x, satellites = preambles.gps_sky(rng, 8000)
    x += 100 * complex_noise(rng, 8000) * (rng.random(8000) < impulses)
    block = CorrentropyMatchedFilter(template=preambles.gps_codes(), max_offset=5e3, select="all")
    found = np.sort(block(x, rate=4e6).detections, order="template")
    codes, starts, dopplers = zip(*satellites, strict=True)
    assert found["template"].tolist() == list(codes)
    np.testing.assert_allclose(found["start"], starts, atol=1)
    np.testing.assert_allclose(found["frequency"], dopplers, atol=200)


@pytest.mark.parametrize("offset", [-200e3, -85e3, 0, 150e3, 200e3])
def test_wifi_packets_at_any_offset_among_impulses(data, offset):
    block = CorrentropyMatchedFilter(template=preambles.long_training_field(), max_offset=200e3)
    found = block(preambles.wifi(data, offset, impulses=0.03), rate=20e6).detections
    starts = preambles.wifi_starts(data)
    assert len(starts) == 19
    np.testing.assert_allclose(found["start"], starts, atol=1)
    np.testing.assert_allclose(found["frequency"], offset, atol=8e3)


def test_the_adsb_example_finds_the_messages_of_a_busy_channel(data, tmp_path):
    candidates = preambles.adsb_candidates(data, tmp_path)
    assert len(candidates) <= 500
    assert preambles.count_found(candidates, preambles.adsb_messages(data), 2) >= 205


@pytest.mark.parametrize(
    ("settings", "dtype", "message"),
    [
        ({"max_offset": 5}, "f4", "needs a complex signal"),
        ({"max_offset": 51}, "c8", "half the sample rate"),
        ({"max_offset": 5, "statistic": "plain"}, "c8", "`fitted`"),
    ],
)
def test_unusable_offsets(settings, dtype, message):
    with pytest.raises(CorrflowError, match=message):
        CorrentropyMatchedFilter(template=[1, -1], **settings)(np.ones(30, dtype), rate=100)


def test_threads_and_chunks_change_nothing(rng, monkeypatch):
    codes = qpsk(rng, 5, 300)
    x = with_pulses(complex_noise(rng, 30_001), codes[3], [100, 9300, 29_700], 0.4)
    block = CorrentropyMatchedFilter(template=codes, max_offset=3, select="all", false_alarm=1e-3)
    monkeypatch.setenv("CORRFLOW_THREADS", "1")
    stream = block.stream(rate=300)
    parts = [stream(x[n : n + 7001]) for n in range(0, len(x), 7001)] + [stream.finish()]
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    for whole, pieces in zip(block(x, rate=300), zip(*parts, strict=True), strict=True):
        assert len(whole) and np.array_equal(whole, np.concatenate(pieces))
