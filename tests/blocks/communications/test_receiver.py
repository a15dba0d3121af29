import copy

import numpy as np
import pytest
from reference import radio
from reference.links import POINTS
from reference.radio import FLAT, bit_error_rate, gaussian, link, waveform
from scipy import signal, stats

from corrflow.blocks import AX25Deframer, FileSource, Receiver, SymbolErrorCounter, SymbolSource
from corrflow.runtime import CorrflowError

pytestmark = pytest.mark.filterwarnings("error")


def receive(x, name="qpsk", ratio=2, **settings):
    """With 1,000 symbols a second."""
    return Receiver(symbol_rate=1000, constellation=name, **settings)(x, rate=1000 * ratio)


@pytest.mark.parametrize(
    ("name", "es_n0", "kind", "goal"),
    [
        ("qpsk", 18, "one sample", 1.5e-4),
        ("16qam", 25, "one sample", 3e-4),
        ("qpsk", 18, "low-passed", 1e-3),
        ("qpsk", 18, "between samples", 2.5e-3),
    ],
)
def test_impulses_cost_few_errors(name, es_n0, kind, goal):
    x, sent = link(name, es_n0, 20, 30_000, kind=kind)
    assert bit_error_rate(receive(x, name, preamble=sent[:256]).symbols, sent, name) < goal


@pytest.mark.parametrize(
    ("name", "es_n0", "distance"), [("bpsk", 5, 2), ("qpsk", 8, 1), ("16qam", 15, 0.2)]
)
def test_within_half_a_decibel_of_theory(name, es_n0, distance):
    x, sent = link(name, es_n0, 21, 60_000, share=0, paths=FLAT)
    limit = stats.norm.sf((distance * 10 ** ((es_n0 - 0.5) / 10)) ** 0.5)
    found = bit_error_rate(receive(x, name, preamble=sent[:256]).symbols, sent, name)
    assert 0 < found < limit * (0.75 if name == "16qam" else 1)


@pytest.mark.parametrize("known", [0, 64])
@pytest.mark.parametrize(
    ("name", "ratio", "carrier", "ppm"),
    [("qpsk", 2, 0.06, 3000), ("16qam", 2.37, -0.06, -3000), ("bpsk", 12.5, 0.05, -3000)],
)
def test_finds_and_reports_the_offsets(name, ratio, carrier, ppm, known):
    x, sent = link(name, 26, 22, 3000, share=0, ratio=ratio, carrier=carrier, ppm=ppm)
    found = receive(x, name, ratio, preamble=sent[:known] if known else None)
    (packet,) = found.packets
    assert bit_error_rate(found.symbols, sent, name) == 0
    assert packet["carrier_offset"] == pytest.approx(1000 * carrier * (1 + ppm * 1e-6), abs=0.05)
    assert packet["clock_ppm"] == pytest.approx(ppm, abs=40)
    assert 3000 <= packet["length"] == len(found.symbols) < 3050 and 22 < packet["mer_db"] < 26
    assert packet["time"] == pytest.approx(1.5 / (1 + ppm * 1e-6), abs=0.001 if known else 0.02)
    if known:
        np.testing.assert_allclose(found.decisions[:3000], sent, atol=1e-6)


def test_follows_doppler_drift():
    x, sent = link("qpsk", 15, 23, 20_000, share=0, carrier=0.05, drift=-5e-6)
    stream = Receiver(symbol_rate=1000).stream(rate=2000, outputs=["symbols", "offsets"])
    symbols, offsets = stream.finish(x)
    assert bit_error_rate(symbols, sent, "qpsk") < 2e-4
    np.testing.assert_allclose(offsets["carrier_offset"], 50 - 5 * offsets["time"], atol=1)


def bursts(random, preamble, lengths, gap):
    """Each has its own offsets and level."""
    sent = [np.r_[preamble, random.choice(POINTS["qpsk"], length)] for length in lengths]
    parts = [
        waveform(
            np.pad(symbols, gap // 2), 2, random.uniform(-0.05, 0.05), random.uniform(-2e3, 2e3)
        )
        * 10 ** random.uniform(0, 1)
        * 1j ** random.uniform(0, 4)
        for symbols in sent
    ]
    x = np.concatenate(parts)
    return x + 0.15 * gaussian(random, len(x)), sent


@pytest.mark.parametrize("gap", [100, 3000])
def test_acquires_each_burst_afresh(rng, gap):
    preamble = rng.choice(POINTS["qpsk"], 32)
    x, sent = bursts(rng, preamble, [100, 2500, 300, 100, 700, 200], gap)
    found = receive(x, preamble=preamble)
    for packet, symbols in zip(found.packets, sent, strict=True):
        own = found.decisions[packet["first_symbol"] :][: packet["length"]]
        np.testing.assert_allclose(own[: len(symbols)], symbols, atol=1e-6)
        assert len(own) < len(symbols) + 12


def test_a_long_wait_adds_no_latency_and_a_stream_can_be_forked(rng):
    stream = Receiver(symbol_rate=1000).stream(rate=2000)
    assert not len(stream(0.1 * gaussian(rng, 400_000)).symbols)
    x, _ = link("qpsk", 20, 24, 6000, lead=10)
    assert len(stream(x[:8000] + 0j).symbols) > 4000 - 400
    fork = copy.deepcopy(stream)
    np.testing.assert_array_equal(fork.finish(x[8000:]).symbols, stream.finish(x[8000:]).symbols)


@pytest.mark.parametrize("gain", [0.01, 0.5, 2, 100])
def test_goes_on_after_a_step_in_level(gain):
    x, sent = link("16qam", 25, 25, 6000, share=0)
    x[9000:] *= gain
    assert bit_error_rate(receive(x, "16qam").symbols, sent, "16qam") < 3e-3


@pytest.mark.parametrize(("gain", "offset"), [(1e-25, 0), (1e25, 0), (1, 2 - 1j)])
def test_level_and_offset_do_not_matter(gain, offset):
    x, sent = link("qpsk", 18, 26, 3000)
    assert bit_error_rate(receive(x * gain + offset).symbols, sent, "qpsk") == 0


@pytest.mark.parametrize("kind", ["silence", "noise", "impulses", "tone"])
def test_finds_nothing_where_there_is_nothing(kind, rng):
    noise = gaussian(rng, 100_000)
    tone = np.exp(1.5j * np.arange(len(noise)))
    struck = radio.impulses(rng, len(noise), 0.02, "low-passed")
    x = {"silence": 0 * noise, "noise": noise, "impulses": noise + struck, "tone": noise + 5 * tone}
    with pytest.warns(UserWarning, match="found no signal"):
        assert not len(receive(x[kind]).symbols)


@pytest.mark.parametrize("name", ["4pam", "8psk", "64qam"])
def test_other_constellations(name, rng):
    sent = SymbolSource(constellation=name, length=4000)()
    x = waveform(np.pad(sent, 300), paths=FLAT)
    found = receive(x + 0.02 * gaussian(rng, len(x)), name, preamble=sent[:128])
    np.testing.assert_allclose(found.decisions[:4000], sent, atol=1e-6)


def test_soft_bits_are_log_likelihood_ratios():
    x, sent = link("qpsk", 8, 27, 50_000, share=0, paths=FLAT)
    soft = receive(x, preamble=sent[:256]).soft_bits[: 2 * len(sent)]
    ones = np.c_[sent.real > 0, sent.imag > 0].ravel()
    for low in -3, -1, 1:
        near = (low < soft) & (soft < low + 2)
        assert ones[near].mean() == pytest.approx(np.mean(1 / (1 + np.exp(-soft[near]))), abs=0.04)


@pytest.mark.parametrize("ratio", [5, 20])
def test_frames_from_generated_audio(rng, ratio):
    frames = [rng.bytes(60) for _ in range(5)]
    baseband = waveform(np.pad(radio.ax25_symbols(frames), 800), ratio, 0.03, -2700, paths=FLAT)
    audio = (baseband * np.exp(0.5j * np.pi * np.arange(len(baseband)))).real
    audio += 0.2 * rng.standard_normal(len(audio)) + radio.impulses(rng, len(audio), 0.005).real
    symbols = receive(audio, "bpsk", ratio, centre=250 * ratio).symbols
    assert AX25Deframer()(symbols).data.astype(np.uint8).tobytes() == b"".join(frames)


def test_review_corrects_faint_impulses_that_were_put_on_the_wrong_sample():
    x, sent = link("qpsk", 18, 28, 60_000, share=0.05)
    assert bit_error_rate(receive(x, preamble=sent[:256]).symbols, sent, "qpsk") < 8e-5


@pytest.mark.parametrize(("name", "least"), [("picsat_9k6", 50), ("pwsat2", 4), ("fmn1", 1)])
def test_satellites(data, name, least):
    (symbol_rate, centre), x = radio.SATELLITES[name], FileSource(path=data / f"radio/{name}.wav")()
    found = Receiver(symbol_rate=symbol_rate, centre=centre, constellation="bpsk")(x, rate=48e3)
    assert len(AX25Deframer()(found.symbols).frames) >= least


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({"ratio": 1.9}, 1j, "1.9 samples a symbol"),
        ({"ratio": 4}, 1.0, "centre: must be from 500 to 1500 Hz for this real signal"),
        ({"centre": 1500}, 1j, "from -1000 to 1000 Hz"),
        ({"preamble": [1, -1]}, 1j, "at least 16 symbols"),
        ({"preamble": np.arange(20) % 4}, 1j, "not bits or labels"),
    ],
)
def test_says_what_is_wrong(settings, x, message):
    with pytest.raises(CorrflowError, match=message):
        receive(np.full(100, x), **settings)


def test_real_samples_with_a_complex_preamble():
    x, sent = link("qpsk", 20, 29, 3000, share=0, ratio=4)
    audio = (x * 1j ** (np.arange(len(x)) % 4)).real
    audio[::97] += 10
    found = receive(audio, ratio=4, centre=1000, preamble=sent[:64])
    np.testing.assert_allclose(found.decisions[:3000], sent, atol=1e-6)


def test_a_signal_without_noise_is_clean():
    x, _ = link("qpsk", 200, 1, 5000, share=0)
    assert receive(x).packets["mer_db"].item() > 30


@pytest.mark.parametrize("idle", [[1, -1], [1] * 7 + [-1], [1]])
def test_a_long_idle_pattern_keeps_the_lock(idle, rng):
    before, after = rng.choice(POINTS["bpsk"], (2, 1500))
    sent = np.r_[before, np.resize(idle, 12_000), after]
    x = waveform(np.pad(sent, 500))
    found = receive(x + 0.2 * gaussian(rng, len(x)), "bpsk")
    assert len(found.packets) == 1 and bit_error_rate(found.symbols, sent, "bpsk") == 0


@pytest.mark.parametrize("turn", [0, 1, 2])
def test_rings_of_different_symmetry_are_upright(turn, rng):
    points = np.r_[1j ** (np.arange(4) + 0.5), 2.7 * 1j ** ((np.arange(12) + 0.5) / 3)]
    sent = rng.choice(points, 3000)
    x = waveform(np.pad(sent, 300), paths=FLAT) * 1j ** (turn / 3)
    found = receive(x + 0.03 * gaussian(rng, len(x)), points)
    assert SymbolErrorCounter()(found.decisions, sent)["errors"] == 0


@pytest.mark.parametrize(("name", "es_n0"), [("qpsk", 16), ("16qam", 25)])
@pytest.mark.parametrize("centre", [0, 300])
def test_follows_an_offset_that_drifts(name, es_n0, centre):
    x, sent = link(name, es_n0, 30, 8000, ratio=3)
    t = np.arange(len(x)) / 3
    x = x * np.exp(2j * np.pi * centre / 1000 * t)
    drift = 1 + 3e-3j * t + 0.3 * np.sin(t / 1000)
    steady, drifting = (receive(y, name, 3, centre=centre) for y in (x, x + drift))
    assert drifting.packets["mer_db"].item() > steady.packets["mer_db"].item() - 0.7
    assert bit_error_rate(drifting.symbols, sent, name) < 2e-4


def test_impulses_keep_their_shape_through_decimation(rng):
    x, sent = link("qpsk", 16, 31, 6000, share=0, lead=500, ratio=24)
    spread = 6 * signal.firwin(121, 1 / 6)  # twice the symbol rate to either side
    x = x + np.convolve(radio.impulses(rng, len(x), 0.01 / 6), spread, "same")
    assert bit_error_rate(receive(x, ratio=24).symbols, sent, "qpsk") < 1e-3


def test_a_burst_that_starts_on_a_ramp_keeps_its_faint_symbols(rng):
    sent = rng.choice(POINTS["bpsk"], 1000)
    x = waveform(np.pad(sent * np.minimum(0.25 + np.arange(1000) / 80, 1), 500), paths=FLAT)
    found = receive(x + 0.05 * gaussian(rng, len(x)), "bpsk")
    assert bit_error_rate(found.symbols, sent, "bpsk") == 0
    assert 0.48 < found.packets["time"].item() <= 0.5


@pytest.mark.parametrize("chunk", [1, 97])
def test_frames_may_straddle_chunks(rng, chunk):
    frames = [b"\xff" * 20, rng.bytes(40), b"\x7e" * 15]
    symbols, stream = radio.ax25_symbols(frames, flags=4), AX25Deframer().stream()
    parts = [stream(symbols[first : first + chunk]) for first in range(0, len(symbols), chunk)]
    found, data = map(np.concatenate, zip(*parts, strict=True))
    assert bytes(data.tolist()) == b"".join(frames) and found["start"][0] == 17 + 4 * 8


def test_the_baseline_is_the_receiver_without_its_robustness():
    x, _ = link("qpsk", 18, 32, 2000, share=0.003)
    linear = Receiver.spec.traits.baseline(symbol_rate=1000)(x, rate=2000)
    np.testing.assert_array_equal(linear.symbols, receive(x, robust=False).symbols)
    assert linear.packets["mer_db"].item() < receive(x).packets["mer_db"].item() - 3
