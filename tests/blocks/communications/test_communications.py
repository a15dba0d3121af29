from typing import get_args

import numpy as np
import pytest
from reference.links import POINTS, corrupt
from scipy import stats

from corrflow.blocks import (
    BitErrorCounter,
    MultipathChannel,
    PulseShaper,
    Slicer,
    SymbolErrorCounter,
    SymbolSource,
)
from corrflow.blocks.communications.constellations import Name, points_of, recognise
from corrflow.runtime import CorrflowError


@pytest.mark.parametrize("name", get_args(Name))
def test_constellation_has_unit_power_and_gray_labels(name):
    points = points_of(name)
    assert np.mean(abs(points) ** 2) == pytest.approx(1)
    gaps = abs(points[:, None] - points)
    first, second = np.nonzero(np.isclose(gaps, gaps[gaps > 0].min()))
    assert (np.bitwise_count(first ^ second) == 1).all()
    assert recognise(points.round(4)) == name


@pytest.mark.parametrize("constellation", [*get_args(Name), [0, 1, 5], [1j, -1j], [0, 1, 2j, 3]])
def test_slicer_finds_the_nearest_point(rng, constellation):
    block = Slicer(constellation=constellation)
    x = np.r_[rng.standard_normal(4000).view(complex), 1e9 - 2e9j]
    nearest = abs(x[:-1, None] - points_of(block.constellation)).argmin(axis=1)
    np.testing.assert_array_equal(block(x).labels[:-1], nearest)


def test_source_draws_all_points_alike():
    symbols, labels = SymbolSource(constellation="16qam", length=16_000)(outputs=["y", "labels"])
    np.testing.assert_allclose(np.unique(symbols), np.unique(POINTS["16qam"]))
    np.testing.assert_array_equal(Slicer(constellation="16qam")(symbols).labels, labels)
    assert stats.chisquare(np.bincount(labels)).pvalue > 0.001


@pytest.mark.parametrize("frequency", [0.05, 0.42])
@pytest.mark.parametrize("echo", [20.3, 200.3])
def test_channel_delays_a_tone_by_fractions_of_a_sample(frequency, echo):
    def tone(delay):
        return np.exp(2j * np.pi * frequency * (np.arange(300) - delay))

    y = MultipathChannel(gains=[1, 0.5j], delays=[0.5, echo])(tone(0))
    np.testing.assert_allclose(y[220:-20], (tone(0.5) + 0.5j * tone(echo))[220:-20], atol=1.5e-3)


def test_pulse_is_a_raised_cosine():
    t = np.arange(-24, 27) / 3
    expected = np.sinc(t) * np.cos(np.pi * 0.35 * t) / (1 - (0.7 * t) ** 2)
    np.testing.assert_allclose(
        PulseShaper(samples_per_symbol=3)(np.eye(17)[8]), expected, atol=1e-12
    )


def test_error_rates_agree_with_theory(rng):
    sent = rng.choice(POINTS["qpsk"], 200_000)
    x, bit_rate = corrupt(sent, rng, 7, 0), stats.norm.sf(10 ** (7 / 20))
    bits, symbols = (c(confidence=0.999)(x, sent) for c in (BitErrorCounter, SymbolErrorCounter))
    assert bits["bits"] == 400_000 and bits["low"] < bit_rate < bits["high"] < 1.15 * bits["low"]
    assert symbols["low"] < 1 - (1 - bit_rate) ** 2 < symbols["high"]


@pytest.mark.parametrize("errors", [0, 7, 100])
def test_interval_is_clopper_pearson_for_one_group(errors):
    sent = np.resize([1.0, -1.0], 100)
    found = SymbolErrorCounter()(np.where(np.arange(100) < errors, -sent, sent), sent)
    assert (found["low"], found["high"]) == pytest.approx(
        stats.binomtest(errors, 100).proportion_ci()
    )


def test_interval_covers_the_rate_when_errors_come_in_bursts(rng):
    sent, covered = np.resize([1.0, -1.0], 20_000), []
    for _ in range(200):
        flipped = np.repeat(rng.random(2500) < 0.02, 8)
        found = SymbolErrorCounter()(np.where(flipped, -sent, sent), sent)
        covered.append(found["low"] < 0.02 < found["high"])
    assert np.mean(covered) > 0.9  # the plain interval covers half


@pytest.mark.parametrize("delay", [-3, 5])
def test_align_finds_delay_and_rotation(rng, delay):
    sent = rng.choice(POINTS["16qam"], 9000)
    found = SymbolErrorCounter(align=5, skip=10)(1j * np.roll(sent, delay), sent)
    assert (found["errors"], found["delay"], found["symbols"]) == (0, delay, 8985)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SymbolErrorCounter(constellation="qpsk")([1, -1], [1, -1]), "does not hold"),
        (lambda: SymbolErrorCounter(skip=5)([1, -1], [1, -1]), "no symbols left"),
        (lambda: BitErrorCounter(constellation=[0, 1, 2])([1, 2], [1, 2]), "whole number of bits"),
        (lambda: Slicer(constellation=[1, 1])([1]), "different points"),
        (lambda: MultipathChannel(gains=[1, 2], delays=[1e9, 0])([1]), "from 0 to 65536"),
    ],
)
def test_says_what_is_wrong(call, message):
    with pytest.raises(CorrflowError, match=message):
        call()
