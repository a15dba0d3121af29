import numpy as np
import pytest
from reference import radio
from reference.links import CHANNEL, POINTS, corrupt, interference_db, link

from corrflow import blocks
from corrflow.blocks import LMSEqualizer, MCCEqualizer, MEEEqualizer
from corrflow.blocks.communications.matching import mismatch
from corrflow.runtime import CorrflowError

pytestmark = pytest.mark.filterwarnings("ignore:.*far from the constellation")  # the baselines
SEEDS = range(6)
ALL_PORTS = ["symbols", "decisions", "error", "weights"]  # as in check_block, so no more compiling


def run(block, x, **inputs):
    stream = block.stream(outputs=ALL_PORTS)
    return stream.finish(x, **inputs), stream.report


def wrong(result, sent, skip=4000):
    return np.mean(abs(result.decisions[skip : len(sent) - 6] - sent[skip:-6]) > 1e-6)


@pytest.mark.parametrize(("name", "snr", "goal"), [("qpsk", 20, -30), ("16qam", 25, -35)])
@pytest.mark.parametrize("start", ["fitted", "zero"])
@pytest.mark.parametrize("cls", [MEEEqualizer, MCCEqualizer])
def test_the_criterion_alone_keeps_good_taps_under_impulses(cls, start, name, snr, goal):
    found = {cls: [], LMSEqualizer: []}
    for seed in SEEDS:
        sent, x = link(seed, name, snr, 0.01, count=4100)
        for kind, results in found.items():
            block = kind(length=11, training=sent[:4000], repair=False, start=start, train_for=4000)
            results.append(interference_db(CHANNEL, run(block, x)[0].weights[-1]))
    assert np.mean(found[cls]) < goal
    assert np.mean(found[LMSEqualizer]) > -24


@pytest.mark.parametrize(("name", "snr"), [("qpsk", 20), ("16qam", 25)])
def test_repair_makes_an_eighth_of_the_errors_of_lms_and_half_of_a_blanker(name, snr):
    rates = []
    for seed in SEEDS:
        sent, x = link(seed, name, snr, 0.01)
        blanked = np.where(abs(x) > 3 * np.median(abs(x)), 0, x)
        # Frozen after training, LMS cannot lose its lock, and so does better.
        lms = LMSEqualizer(length=11, training=sent[:4000], train_for=4000)
        mee = MEEEqualizer(length=11, constellation=name, training=sent[:4000])
        rates.append([wrong(run(b, y)[0], sent) for b, y in ((lms, x), (lms, blanked), (mee, x))])
    lms, blanker, mee = np.mean(rates, axis=0)
    assert mee < lms / 8 and mee < blanker / 2


@pytest.mark.parametrize(("name", "snr"), [("qpsk", 10), ("16qam", 18)])
def test_no_loss_in_gaussian_noise(name, snr):
    rates = []
    for seed in SEEDS:
        sent, x = link(seed, name, snr, 0)
        equalizers = LMSEqualizer(training=sent[:4000]), MEEEqualizer(training=sent[:4000])
        rates.append([wrong(run(block, x)[0], sent) for block in equalizers])
    lms, mee = np.mean(rates, axis=0)
    assert lms > 0.003 and mee < 1.05 * lms


def test_lms_is_the_textbook_recursion():
    sent, x = link(0, "qpsk", 20, 0, count=400)
    block = LMSEqualizer(length=5, training=sent, delay=3, start="zero", track_offset=False)
    centre, weights = x.mean(), np.zeros(5, complex)
    padded, expected = np.r_[0, x - centre], []
    for n in range(300):
        window = padded[n : n + 5]
        expected.append(weights @ window)
        regulariser = 0.05 * x.var()
        gain = 0.05 / (np.vdot(window, window).real + regulariser)
        weights = weights + gain * (sent[n] - expected[-1]) * window.conj()
    np.testing.assert_allclose(run(block, x)[0].symbols[:300], expected, atol=1e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e4, 1e6)])
def test_scale_offset_and_precision_change_no_decision(gain, offset):
    sent, x = link(1, "16qam", 25, 0.01, count=5000)
    block = MEEEqualizer(training=sent[:300])
    changed = run(block, (gain * x + offset).astype(np.complex64))[0].decisions
    np.testing.assert_allclose(changed, run(block, x)[0].decisions, atol=1e-6)


@pytest.mark.parametrize("late", [0, 37, 250])
def test_item_n_is_symbol_n_from_the_first(late):
    sent, x = link(2, "16qam", 30, 0, count=2000)
    result, report = run(MEEEqualizer(training=sent[:100]), np.r_[np.zeros(late), x])
    assert wrong(result, sent, skip=0) == 0
    assert late < report["delay"] <= late + 11 and report["constellation"] == "16qam"


def test_fractional_spacing_does_not_mind_the_sampling_phase(rng):
    sent = rng.choice(POINTS["16qam"], 6000)
    echoes = blocks.MultipathChannel(gains=[1, 0.3j], delays=[1, 3.4])  # half a symbol late
    clean = echoes(blocks.PulseShaper()(sent))
    x, struck = corrupt(clean, rng, 25, 0), corrupt(clean, rng, 25, 0.01)
    fine = MEEEqualizer(training=sent[:1000], samples_per_symbol=2)

    def rate(block, x):
        return wrong(run(block, x)[0], sent, 1000)

    assert len(run(fine, x)[0].symbols) == 6000 and rate(fine, x) == 0
    with pytest.warns(UserWarning, match="far from the constellation"):
        assert rate(fine.replace(samples_per_symbol=1), x[::2]) > 0.02
    assert rate(fine, struck) < rate(fine.replace(repair=False), struck) / 8


def test_real_symbols_with_a_mean_of_their_own():
    sent, x = link(3, "bpsk", 22, 0.01, np.array([0.3, 0.9, 0.3]), 8000)
    result = MEEEqualizer(training=sent[:500] + 1)(x)
    assert result.symbols.dtype == float and wrong(result, sent + 1, 500) < 0.004


def test_decisions_follow_a_channel_that_turns():
    sent, x = link(4, "qpsk", 20, 0.01)
    x = x * np.exp(2e-4j * np.arange(len(x)))
    assert wrong(run(MEEEqualizer(training=sent[:200]), x)[0], sent) < 0.002


@pytest.mark.parametrize("cls", [LMSEqualizer, MEEEqualizer])
def test_a_long_idle_pattern_keeps_the_taps_and_the_phase(rng, cls):
    data = rng.choice(POINTS["qpsk"], 3000)
    sent = np.r_[data, np.resize(POINTS["qpsk"][[0, 1, 3, 2]], 150_000), data]
    x = corrupt(np.convolve(sent, CHANNEL), rng, 20, 0)
    result, _ = run(cls(training=sent[:300]), x * np.exp(3e-5j * np.arange(len(x))))
    assert wrong(result, sent, skip=len(sent) - 3000) == 0


def test_silence_after_an_idle_pattern_leaves_the_gain_alone(rng):
    sent = np.r_[rng.choice(POINTS["qpsk"], 1000), np.resize(POINTS["qpsk"], 1000)]
    x = corrupt(np.convolve(sent, CHANNEL), rng, 20, 0)
    for end in range(1790, 1810, 3):  # about the edge of a frame
        weights = run(LMSEqualizer(training=sent[:300]), np.r_[x[:end], np.zeros(500)])[0].weights
        np.testing.assert_allclose(weights[-1], weights[1700], atol=0.05)


def test_survives_huge_outliers_and_a_dropout():
    sent, x = link(5, "16qam", 25, 0, count=9000)
    x[[0, 3, 2500]], x[4000:6000] = 1e12, 0
    result, report = run(MEEEqualizer(training=sent[:300]), x)
    assert wrong(result, sent[:4000], 0) < 0.001 and wrong(result, sent, 6030) == 0
    assert report["repaired"] >= 3


@pytest.mark.parametrize("cls", [MEEEqualizer, blocks.CorrentropyCMAEqualizer])
def test_silence_gives_silence(cls):
    assert not any(port.any() for port in run(cls(), np.zeros(3000, complex))[0])


def test_a_saved_model_needs_no_training(tmp_path):
    sent, x = link(6, "16qam", 25, 0, count=4000)
    run(MEEEqualizer(training=sent[:300], save_to=tmp_path / "model.npz"), x[:2000])
    loaded = MEEEqualizer(constellation="16qam", load_from=tmp_path / "model.npz", frozen=True)
    assert wrong(run(loaded, x[2000:])[0], sent[2000:], 10) == 0
    with pytest.raises(CorrflowError, match="saved for 11 complex weights; here it is"):
        run(loaded.replace(length=12), x)


SENT, RECEIVED = link(7, "qpsk", 20, 0, count=3000)


@pytest.mark.parametrize(
    ("settings", "x", "message"),
    [
        ({"training": SENT[:10]}, RECEIVED, "training.*too short"),
        ({"training": np.ones(100)}, RECEIVED, "repeats one symbol"),
        ({"training": SENT[::-1][:1000]}, RECEIVED, "not in the signal"),
        ({"training": 3 * SENT, "constellation": "qpsk"}, RECEIVED, "9 times the power"),
        ({"training": RECEIVED}, RECEIVED, "constellation.*cannot be told"),
        ({"training": SENT}, RECEIVED.real, "signal is real"),
        ({"training": SENT}, RECEIVED[:20], "signal is too short"),
        ({"length": 1, "samples_per_symbol": 2}, RECEIVED, "at least samples_per_symbol"),
    ],
)
def test_says_what_is_wrong(settings, x, message):
    with pytest.raises(CorrflowError, match=message):
        run(MEEEqualizer(**settings), x)


BLIND_CHANNEL = np.array([0.4, 1, -0.5, 0.2])


@pytest.mark.parametrize(("name", "goal"), [("bpsk", -42), ("16qam", -26)])
def test_correntropy_cma_converges_under_impulses(name, goal):
    block, found = blocks.CorrentropyCMAEqualizer(length=15, constellation=name), []
    for seed in SEEDS:
        _, x = link(seed, name, 25, 0.01, BLIND_CHANNEL, 20_000)
        found.append(interference_db(BLIND_CHANNEL, run(block, x)[0].weights[-1]))
    assert np.mean(found) < goal


def test_cma_stops_when_impulses_make_it_diverge():
    with pytest.raises(CorrflowError, match=r"diverged.*step_size"):
        run(blocks.CMAEqualizer(), link(0, "qpsk", 25, 0.01, BLIND_CHANNEL)[1])


@pytest.mark.parametrize(
    ("cls", "name", "impulses"),
    [
        (blocks.CMAEqualizer, "16qam", 0),
        (blocks.CMAEqualizer, "bpsk", 0),
        (MEEEqualizer, "16qam", 0.01),
    ],
)
def test_blind_decisions_are_right_up_to_a_delay_and_a_symmetry(cls, name, impulses):
    sent, x = link(1, name, 27, impulses, BLIND_CHANNEL * np.exp(0.6j))
    decisions = run(cls(length=15, constellation=name), x)[0].decisions
    counter = blocks.SymbolErrorCounter(skip=15_000, align=8)
    assert counter(decisions, sent)["symbol_error_rate"] < 0.003


def test_correntropy_matching_equalizes_a_correlated_source():
    channel, found = 0.5 ** np.arange(30), []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        duobinary = np.convolve(random.choice([-1, 1], 40_000), [0.5**0.5] * 2, "valid")
        x = corrupt(np.convolve(duobinary[:20_000], channel)[:20_000], random, 25, 0)
        block = blocks.CorrentropyMatchingEqualizer(length=3, source=duobinary[20_000:])
        found.append(interference_db(channel, run(block, x)[0].weights[-1]))
    assert np.mean(found) < -25


def test_the_matching_gradient_agrees_with_finite_differences(rng):
    y, nudge = rng.standard_normal((2, 100)).view(complex)
    targets = np.array([0.9, 0.1, 0.5])

    def cost(y):
        found = [np.exp(-(abs(y[m:] - y[:-m]) ** 2) / 2).mean() for m in (1, 2, 3)]
        return ((found - targets) ** 2).sum()

    value, slope = mismatch(y, targets)
    assert value == pytest.approx(cost(y))
    change = (cost(y + 1e-6 * nudge) - cost(y - 1e-6 * nudge)) / 2e-6
    assert np.vdot(slope, nudge).real == pytest.approx(change, rel=1e-6)


def late_errors(result, sent, first):
    """The share of wrong decisions from symbol `first` on, at whatever delay they come."""
    counter = blocks.SymbolErrorCounter(skip=first, tail=20)
    return counter(result.decisions, sent)["symbol_error_rate"]


@pytest.mark.parametrize(("gain", "offset"), [(0.03, 0), (30, 0), (1 / 3, 0), (1, 3), (1, 4j)])
@pytest.mark.parametrize(("cls", "name"), [(MEEEqualizer, "16qam"), (LMSEqualizer, "qpsk")])
def test_recovers_from_a_step_in_gain_or_offset_and_says_so(cls, name, gain, offset):
    sent, x = link(8, name, 25, 0, count=6000)
    x[3050:] = gain * x[3050:] + offset
    with pytest.warns(UserWarning, match="lost its lock or slipped, first near symbol (2,9|3,0)"):
        result, report = run(cls(training=sent[:300]), x)
    assert wrong(result, sent, 3400) == 0 and report["recoveries"] >= 1


@pytest.mark.parametrize(("gain", "offset"), [(0.03, 0), (30, 0), (1, 3)])
def test_a_blind_equalizer_recovers_too(gain, offset):
    sent, x = link(8, "qpsk", 25, 0, count=9000)
    x[6050:] = gain * x[6050:] + offset
    assert late_errors(run(blocks.CorrentropyCMAEqualizer(), x)[0], sent, 6500) == 0


def test_finds_its_way_back_after_the_channel_has_changed():
    sent, x = link(9, "16qam", 28, 0, count=16_000)
    x[3000:] = link(9, "16qam", 28, 0, BLIND_CHANNEL * 1j**0.4, 16_000)[1][3000:]
    with pytest.warns(UserWarning, match="lost its lock"):
        result, _ = run(MEEEqualizer(training=sent[:300], length=15), x)
    assert late_errors(result, sent, 12_000) < 0.002


def test_a_spinning_constellation_does_not_collapse_to_a_point():
    _, x = link(10, "bpsk", 15, 0, count=20_000)
    with pytest.warns(UserWarning, match="far from the constellation"):
        result, report = run(
            MEEEqualizer(constellation="bpsk"), x * np.exp(0.2j * np.arange(20_000))
        )
    assert abs(result.decisions[-5000:].mean()) < 0.1 and report["mer_db"] < 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ppm", [-400, 400])
def test_follows_a_clock_that_drifts_by_more_than_its_length(ppm):
    x, sent = radio.link("qpsk", 20, 0, 40_000, share=0, lead=10, carrier=0, ppm=ppm)
    result, _ = run(MEEEqualizer(training=sent[:300], samples_per_symbol=2, step_size=0.2), x + 0j)
    assert wrong(result, sent, 300) < 3e-4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("floor", [0, 0.01, 0.1])
def test_a_burst_that_ends_is_no_loss_of_lock(floor, rng):
    sent, x = link(11, "qpsk", 20, 0, count=3000)
    _, report = run(MEEEqualizer(training=sent[:300]), np.r_[x, floor * radio.gaussian(rng, 5000)])
    assert report["mer_db"] > 12


def test_wrong_decisions_do_not_spoil_the_taps_in_strong_noise():
    sent, x = link(12, "16qam", 8, 0, [1], 50_000)  # Eb/N0 is 2 dB
    ours, slicer = run(MEEEqualizer(training=sent[:200]), x)[0].symbols, x
    rates = [blocks.BitErrorCounter(align=0)(y, sent)["bit_error_rate"] for y in (ours, slicer)]
    assert rates[0] < 1.08 * rates[1]


@pytest.mark.parametrize("floor", [0, 0.03])
@pytest.mark.parametrize("late", [700, 5003])
def test_waits_for_a_signal_that_starts_late(late, floor, rng):
    sent, x = link(13, "16qam", 28, 0, count=9000)
    x = np.r_[floor * radio.gaussian(rng, late), x]
    result, report = run(MEEEqualizer(training=sent[:300]), x)
    first = np.flatnonzero(result.decisions)[0]
    assert 0 <= first - late <= 2 and late < report["delay"] <= late + 11
    assert np.mean(abs(result.decisions[first:][:8900] - sent[:8900]) > 1e-6) < 0.002
    assert (
        late_errors(
            run(MEEEqualizer(constellation="16qam"), x)[0], np.r_[sent[:late], sent], late + 6000
        )
        < 0.002
    )


@pytest.mark.parametrize("constellation", ["auto", POINTS["16qam"]])
def test_a_saved_model_keeps_its_constellation(tmp_path, constellation):
    sent, x = link(6, "16qam", 25, 0, count=4000)
    path = tmp_path / "model.npz"
    run(MEEEqualizer(training=sent[:300], constellation=constellation, save_to=path), x[:2000])
    assert wrong(run(MEEEqualizer(load_from=path), x[2000:])[0], sent[2000:], 10) == 0


@pytest.mark.parametrize("carrier", [1e-3, 0.02])
def test_says_when_a_carrier_offset_sets_in(carrier):
    sent, x = link(14, "qpsk", 25, 0, count=6000)
    x[3000:] *= np.exp(2j * np.pi * carrier * np.arange(3000))
    with pytest.warns(UserWarning, match="lost its lock"):
        run(MEEEqualizer(training=sent[:300]), x)


@pytest.mark.parametrize("gain", [0.1, 0.3])
def test_an_offset_that_hides_the_signal_near_one_point_is_no_idle_pattern(gain):
    sent, x = link(15, "qpsk", 25, 0, [1], 5000)
    x[2000:] = gain * x[2000:] + POINTS["qpsk"][0]
    with pytest.warns(UserWarning, match="lost its lock"):
        assert wrong(run(MEEEqualizer(training=sent[:200]), x)[0], sent, 2500) == 0


@pytest.mark.filterwarnings("error")
def test_a_long_run_of_one_symbol_is_no_loss_of_lock(rng):
    data = rng.choice(POINTS["qpsk"], 1500)
    sent = np.r_[data, np.full(20_000, data[0]), data]
    x = corrupt(np.convolve(sent, CHANNEL), rng, 20, 0)
    assert wrong(run(MEEEqualizer(training=sent[:300]), x)[0], sent, 300) == 0


def test_a_blind_start_with_fractional_spacing():
    x, sent = radio.link("16qam", 29, 16, 3000, share=0, lead=0, carrier=0, ppm=0)
    block = MEEEqualizer(constellation="16qam", samples_per_symbol=2)
    assert late_errors(run(block, x.astype(complex))[0], sent, 20) == 0


def test_a_batch_of_entropy_steps_is_the_sum_of_their_gradients():
    sent, x = link(17, "qpsk", 15, 0, count=400)
    settings = {"length": 3, "delay": 2, "kernel_size": 1, "track_offset": False, "repair": False}
    result, _ = run(MEEEqualizer(training=sent, **settings), x)
    last = 100 + np.diff(result.weights[99:110], axis=0).any(axis=1).argmax()
    windows = np.lib.stride_tricks.sliding_window_view(x, 3)[:, ::-1]
    gradient = 0
    for n in range(last - 6, last + 1):
        gaps = result.error[n] - result.error[n - 10 : n]
        gradient += gaps * np.exp(-(abs(gaps) ** 2) / 4) @ (windows[n] - windows[n - 10 : n]).conj()
    energy = (abs(windows[last] - windows[last - 16 : last]) ** 2).sum() + 0.02 * 16 * 3 * x.var()
    change = result.weights[last] - result.weights[last - 1]
    np.testing.assert_allclose(change, 2 * 0.05 * 1.6 * gradient / energy, rtol=2e-3)


@pytest.mark.parametrize("count", [5, 9, 25])
def test_a_signal_much_shorter_than_its_training_is_refused_by_name(count, rng):
    sent = rng.choice([-1.0, 1.0], 500)
    with pytest.raises(CorrflowError, match="the signal is too short"):
        LMSEqualizer(training=sent)(sent[:count])
