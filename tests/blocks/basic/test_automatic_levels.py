"""Automatic levels follow the noise, and still let through what they are meant to find."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import signal

from corrflow import blocks

LENGTH = 60_000
TIME = np.arange(LENGTH)
GAINS = {
    "leading silence": 1.0 * (TIME >= 20_000),
    "mostly silence": 1.0 * (TIME >= 48_000),
    "step up": np.where(TIME >= 40_100, 100, 1),
    "step down": np.where(TIME >= 40_100, 1, 100),
    "gated": TIME // 1500 % 2,
    "alternating": 1 + 9 * (TIME // 1500 % 2),
    "swelling": 10 ** (2 * TIME / LENGTH),
}
PULSES = np.arange(700, LENGTH, 1500)
each_gain = pytest.mark.parametrize("gain", GAINS.values(), ids=GAINS)


def pulses_in_noise(rng):
    x = rng.normal(size=LENGTH)
    x[PULSES] = 9
    return x


@each_gain
@pytest.mark.parametrize("drift", [0, 0.004])
def test_detectors_find_the_pulses_at_every_level_and_nothing_else(rng, gain, drift):
    x = gain * pulses_in_noise(rng) + drift * TIME * gain.min()
    expected = PULSES[gain[PULSES] > 0]
    assert_array_equal(blocks.Threshold()(x).bursts["start"], expected)
    assert_array_equal(blocks.PeakPicker()(x)["start"], expected)


@each_gain
@pytest.mark.parametrize("limiter", [blocks.Clipper, blocks.Blanker])
def test_limiters_take_the_impulses_at_every_level_and_little_else(rng, gain, limiter):
    x = gain * pulses_in_noise(rng)
    changed = limiter()(x) != x
    assert changed[PULSES[gain[PULSES] > 0]].all()
    assert changed.sum() - len(PULSES) < 1.3 * 0.0027 * LENGTH  # the share beyond 3σ


def test_a_clean_tone_is_not_clipped_between_its_ends():
    for period in np.geomspace(10, 20_000, 100):
        x = np.sin(2 * np.pi * TIME / period)
        assert_array_equal(blocks.Clipper()(x)[500:-500], x[500:-500])


@each_gain
@pytest.mark.parametrize("pursuit", [blocks.GCMP, blocks.MatchingPursuit])
def test_pursuits_find_no_atoms_in_changing_noise(rng, gain, pursuit):
    assert len(pursuit()(gain * rng.normal(size=LENGTH)).atoms) <= 2


def test_a_pursuit_finds_a_faint_atom_after_loud_noise(rng):
    x = GAINS["step down"] * rng.normal(size=LENGTH)
    x[50_000:50_128] += 2 * np.cos(np.pi * 30 * (np.arange(128) + 0.5) / 128)
    strongest = max(blocks.GCMP()(x).atoms, key=lambda atom: abs(atom["amplitude"]))
    assert abs(strongest["start"] - 50_000) < 16


@each_gain
def test_smooth_noise_hardly_passes_the_level(rng, gain):
    x = gain * signal.lfilter(*signal.butter(2, 0.01), rng.normal(size=LENGTH))
    assert len(blocks.Threshold()(x).bursts) <= 5


@pytest.mark.parametrize("first", [0, 20_000])
@pytest.mark.parametrize("length", [300, 2000, 15_000])
def test_long_bursts_are_found_whole(rng, first, length):
    noise, on = rng.normal(size=LENGTH), (first <= TIME) & (first + length > TIME)
    for x, min_gap in (noise + 20 * on, 0), (noise * (1 + 30 * on), 100):
        (burst,) = blocks.Threshold(min_gap=min_gap)(x).bursts
        assert (burst["start"], burst["duration"]) == pytest.approx((first, length), abs=10)


def test_long_bursts_are_found_in_the_smoothed_level_of_drifting_noise(rng):
    time = np.arange(200_000)
    noise = rng.normal(size=(len(time), 2)) @ [1, 1j] * 10 ** (time / len(time))
    level = blocks.Decibels()(noise + 100 * (time % 50_000 >= 35_000))
    bursts = blocks.Threshold()(blocks.RunningMedian(length=255)(level)[0]).bursts
    assert bursts["start"] == pytest.approx(np.arange(35_000, 200_000, 50_000), abs=128)
    assert bursts["duration"] == pytest.approx(15_000, abs=256)


def test_noise_after_a_long_silence_is_no_burst_in_decibels(rng):
    x = (rng.normal(size=LENGTH) + 100 * (abs(TIME - 53_000) < 2000)) * (TIME >= 35_000)
    level = blocks.RunningMedian(length=255)(blocks.Decibels()(x))[0]
    bursts = blocks.Threshold(min_duration=500)(level).bursts
    assert bursts["start"] == pytest.approx([51_000], abs=128)


def test_a_long_burst_without_noise_is_found():
    (burst,) = blocks.Threshold()(1.0 * (abs(TIME - 30_000) < 10_000)).bursts
    assert (burst["start"], burst["duration"]) == (20_001, 19_999)


def test_burst_length_keeps_a_longer_burst_out_of_the_noise(rng):
    x = rng.normal(size=LENGTH) * (1 + 30 * (abs(TIME - 30_000) < 3000))
    assert len(blocks.PeakPicker()(x)) == 0
    assert len(blocks.PeakPicker(burst_length=8000)(x)) > 1000
