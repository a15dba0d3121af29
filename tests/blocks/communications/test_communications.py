from typing import get_args

import numpy as np
import pytest
from reference import radio
from reference.links import POINTS, corrupt
from scipy import stats

from corrflow import blocks
from corrflow.blocks import (
    BitErrorCounter,
    MultipathChannel,
    PulseShaper,
    Slicer,
    SymbolErrorCounter,
    SymbolSource,
)
from corrflow.blocks.communications.constellations import Name, points_of, recognise
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph, sweep
from corrflow.runtime.experiments.report import with_margin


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
    found = SymbolErrorCounter(align=0)(np.where(np.arange(100) < errors, -sent, sent), sent)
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


@pytest.mark.parametrize("rolloff", [0.25, 0.35, 1])
def test_root_raised_cosine_has_its_spectrum(rolloff):
    pulse = blocks.RootRaisedCosineFilter(samples_per_symbol=4, rolloff=rolloff, reach=60)
    f = abs(np.fft.fftfreq(1000, 1 / 4))
    expected = np.cos(np.pi / 2 * np.clip((f - 0.5) / rolloff + 0.5, 0, 1))
    response = np.fft.fft(np.fft.ifftshift(pulse(np.eye(1000)[500])))
    np.testing.assert_allclose(response, expected, atol=0.01)


def test_radio_channel_moves_a_tone_by_its_offsets():
    channel = blocks.RadioChannel(carrier_offset=30, drift=2, clock_ppm=2500)
    y = channel(np.exp(2j * np.pi * 0.3 * np.arange(20_050)), rate=1000)
    t = np.arange(20_000) / 1000
    expected = np.exp(2j * np.pi * (300 * 1.0025 * t + 30 * t + t**2))
    np.testing.assert_allclose(y[20:19_980], expected[20:-20], atol=4e-3)
    assert abs(len(y) - 20_000) <= 1


@pytest.mark.parametrize("bandwidth", [None, 0.5])
def test_radio_channel_adds_impulses_in_their_band(bandwidth):
    y = blocks.RadioChannel(noise=0.1, impulses=0.02, bandwidth=bandwidth)(np.zeros(200_000))
    powers, f = abs(np.fft.fft(y)) ** 2 / len(y), abs(np.fft.fftfreq(len(y)))
    assert powers[f < 0.15].mean() == pytest.approx(2.01, rel=0.08)
    assert powers[f > 0.35].mean() == pytest.approx(0.01 if bandwidth else 2.01, rel=0.08)


@pytest.mark.parametrize(("name", "turn"), [("bpsk", -1), ("8psk", 1j**0.5), ("16qam", 1j)])
def test_differential_coding_survives_a_rotation(name, turn):
    data = SymbolSource(constellation=name, length=500)()
    sent = blocks.DifferentialEncoder(constellation=name)(data)
    decode = blocks.DifferentialDecoder(constellation=name)
    np.testing.assert_array_equal(decode(sent), data)
    np.testing.assert_array_equal(decode(turn * sent)[1:], data[1:])


@pytest.mark.parametrize("name", ["bpsk", "4pam", "qpsk", "8psk", "16qam"])
def test_theory_agrees_with_a_simulation(name, rng):
    sent = rng.choice(points_of(name), 300_000)
    x = sent + radio.gaussian(rng, len(sent)) * 10 ** (-4 / 20)
    theory = blocks.TheoreticalErrorRate(constellation=name, es_n0=4)(sent)
    for counter, rate in (BitErrorCounter, "bit"), (SymbolErrorCounter, "symbol"):
        found = counter(confidence=0.9999, align=0)(x, sent)
        assert found["low"] < theory[f"{rate}_error_rate"] < found["high"]


@pytest.mark.parametrize("delay", [-3000, -1, 7, 9000])
def test_counter_aligns_inputs_of_any_length(rng, delay):
    sent = rng.choice(POINTS["qpsk"], 40_000)
    found = -1j * np.r_[rng.choice(POINTS["qpsk"], max(delay, 0)), sent[max(-delay, 0) :], 1, 1]
    found[20_000] *= -1
    result = BitErrorCounter()(found, sent)
    assert (result["errors"], result["delay"], result["rotation"]) == (2, delay, 90)
    assert result["bits"] == 2 * (40_000 + min(delay, 0)) and not result["slips"]


@pytest.mark.parametrize("chunk", [1000, 30_000])
def test_counter_reports_slips_and_counts_on(rng, chunk):
    sent = rng.choice(POINTS["16qam"], 30_000)
    found = np.r_[sent[:5000], sent[5007:12_280], 1j * sent[12_280:]]
    stream = SymbolErrorCounter().stream()
    for first in range(0, len(sent), chunk):
        stream(found[first : first + chunk], sent[first : first + chunk])
    with pytest.warns(UserWarning, match="slipped or turned 2 times"):
        result = stream.finish()
    assert (result["delay"], result["symbols"]) == (-7, 29_993)
    assert result["errors"] < 16  # the second slip lies just before the end of a frame


def test_counter_finds_no_alignment_in_unrelated_symbols(rng):
    result = BitErrorCounter()(*rng.choice(POINTS["bpsk"], (2, 30_000)))
    assert result["low"] < 0.5 < result["high"] and not (result["delay"] or result["slips"])


def test_deframer_gives_the_frames_whose_checksum_is_right(rng):
    header = bytes(2 * ord(c) for c in "CQ    ") + b"\x60" + bytes(2 * ord(c) for c in "N0CALL")
    frames = [header + b"\x6f\x03\xf0" + rng.bytes(size) + b"\xff\x7e" for size in (5, 200, 90)]
    symbols = radio.ax25_symbols(frames)
    symbols[1500] *= -1  # in the second frame
    stream = blocks.AX25Deframer().stream()
    found, data = map(np.concatenate, zip(*map(stream, np.array_split(-symbols, 50)), strict=True))
    assert data.astype(np.uint8).tobytes() == frames[0] + frames[2]
    assert found[["source", "destination", "length"]][0].tolist() == ("N0CALL-7", "CQ", 23)
    assert found["start"][0] == 17 + 8 * 40


def test_a_sweep_bounds_a_rate_without_errors_and_draws_theory(tmp_path):
    graph = Flowgraph.load(examples()["psk-receiver"])
    settings = {"impulses": [0], "generated/source.length": [5000], "snr": [3, 20]}
    result = sweep(graph, settings, trials=2, workers=1, out=tmp_path)
    noisy, clean = (point["quality/errors.bit_error_rate"] for point in result.summary)
    assert clean.ceiling == pytest.approx(-np.log(0.025) / 10_000, rel=0.01)
    assert with_margin(clean) == "< 0.00037" and "±" in with_margin(noisy)
    assert noisy.mean == pytest.approx(
        result.summary[0]["quality/theory.bit_error_rate"].mean, rel=0.3
    )
    labels = [layer.label.split(",")[0] for layer in result.panels[0].layers]
    assert labels == ["quality/errors", "quality/theory", "Upper limit"]
