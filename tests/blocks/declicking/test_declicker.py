"""The declicker on generated signals."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import soundfile
from reference.declicking import LOUD, RATE, add_clicks, add_impulses, ringing_clicks, snr

from corrflow.blocks import AtomSource, Blanker, Declicker, LinearDeclicker
from corrflow.blocks.declicking import prediction
from corrflow.blocks.declicking.estimation import estimate
from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph, InputError

PIECE = 66_000  # at 44.1 kHz; a frame is two


@pytest.fixture
def voice(rng):
    """Glottal pulses through two formants, with a swell and some breath."""
    n = np.arange(PIECE + 9000)
    pulses = np.diff(np.floor(n / 130 + np.sin(n / 2000)), prepend=0) + rng.normal(0, 0.01, len(n))
    poles = 0.97 * np.exp(1j * np.array([0.2, -0.2, 0.6, -0.6]))
    x = scipy.signal.lfilter([1], np.poly(poles), pulses) * (1.2 + np.sin(n / 1500))
    return 0.1 * x / abs(x).max()


def strings(rng, length=2 * RATE):
    """Twelve partials, each a narrow band of noise, over some hiss."""
    poles = 0.9995 * np.exp(2j * np.pi * rng.uniform(100, 3000, 12) / RATE)
    x = sum(
        scipy.signal.lfilter([1], [1, -pole], rng.standard_normal(length)).real for pole in poles
    )
    return 0.05 * x / x.std() + rng.normal(0, 2e-4, length)


def brass(rate, pitch):
    """A note with vibrato, whose harmonics add up to one sharp pulse in each period."""
    t = np.arange(rate) / rate
    phase = 2 * np.pi * pitch * t + 0.5 * np.sin(2 * np.pi * 5 * t)
    harmonics = np.arange(1, min(0.45 * rate, 12_000) // pitch)[:, None]
    note = (np.cos(harmonics * phase) * np.exp(-harmonics * pitch / 3000)).sum(axis=0)
    return note * scipy.signal.windows.tukey(rate, 0.2)


def restore(x, rate=RATE, **settings):
    return Declicker(**settings)(x, rate=rate).restored


def gain(clean, x, restored):
    return snr(clean, restored) - snr(clean, x)


@pytest.mark.parametrize(("count", "diagonals"), [(1, 1), (70, 5), (70, 33), (97, 97), (40, 66)])
def test_the_solver_agrees_with_numpy(rng, count, diagonals):
    dense = np.triu(np.tril(rng.standard_normal((count, count)), diagonals - 1))
    dense += dense.T + 2 * count * np.eye(count)
    band, values = prediction.band_matrix(count, diagonals), rng.standard_normal(count)
    for d in range(min(diagonals, count)):
        band[: count - d, d] = np.diag(dense, d)
    expected = np.linalg.solve(dense, values)
    prediction.solve(band, values)
    np.testing.assert_allclose(values, expected, atol=1e-14)


def test_the_predictor_solves_the_yule_walker_equations(rng):
    x, taper = scipy.signal.lfilter([1], [1, -0.9], rng.standard_normal(999)), np.hanning(999)
    a, reverse = np.empty(71), np.empty(71)
    prediction.fit_predictor(x, taper, a, reverse)
    lags = np.correlate(x * taper, x * taper, "full")[998:][:71]
    np.testing.assert_allclose(a[1:], -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:]), atol=1e-6)
    np.testing.assert_array_equal(reverse, a[::-1])


def test_a_click_of_unknown_shape_is_interpolated_by_least_squares(rng):
    poles, gaps = [1, -1.6, 0.9], [8000, 8001, 8004]
    clean = scipy.signal.lfilter([1], poles, rng.standard_normal(16_000))
    errors = np.array([np.convolve(np.arange(len(clean)) == gap, poles) for gap in gaps]).T
    best = clean[gaps] - np.linalg.lstsq(errors, np.convolve(clean, poles))[0]
    struck = np.isin(np.arange(len(clean)), gaps)[None]
    y, burst = clean[None].copy(), np.array([[8000, 8005]])
    estimate(y + 50 * struck, y, 1e9 * struck, burst, 2, np.hanning(15_000))
    np.testing.assert_allclose(y[0, gaps], best, atol=0.05)


@pytest.mark.parametrize("factor", [1, 2, 4])
def test_ringing_clicks_go_with_their_tails_at_any_rate(rng, factor):
    clean = strings(rng)
    x = add_clicks(rng, clean, ringing_clicks(rng), LOUD)
    clean, x = (scipy.signal.resample_poly(each, factor, 1) for each in (clean, x))
    linear = LinearDeclicker()(x, rate=factor * RATE).restored
    assert gain(clean, x, restore(x, factor * RATE)) > max(12, gain(clean, x, linear) + 5)


def test_the_other_channel_improves_a_repair(rng):
    middle = strings(rng)
    clean = np.column_stack([middle, 0.7 * middle + 0.05 * strings(rng)])
    x = np.column_stack([add_clicks(rng, middle, ringing_clicks(rng), LOUD), clean[:, 1]])
    restored, found = Declicker()(x, rate=RATE, outputs=["restored", "found"])
    assert snr(middle, restored[:, 0]) > snr(middle, restore(x[:, 0])) + 5
    assert np.array_equal(restored[:, 1], x[:, 1]) and set(found["channel"]) == {0}


def test_a_mono_record_in_two_channels_stays_mono(rng):
    clean = strings(rng)
    x = add_clicks(rng, clean, ringing_clicks(rng), LOUD)
    left, right = restore(np.column_stack([x, x])).T
    np.testing.assert_allclose(left, right, atol=1e-6)
    assert snr(clean, left) > snr(clean, restore(x)) - 1


def test_more_channels_are_repaired_each_alone(rng):
    x = np.column_stack([add_impulses(rng, strings(rng, 9000), 0.001) for _ in range(3)])
    restored, found = Declicker()(x, outputs=["restored", "found"])
    for channel, column in enumerate(x.T):
        alone, listed = Declicker()(column, outputs=["restored", "found"])
        assert np.array_equal(restored[:, channel], alone)
        assert np.array_equal(found["start"][found["channel"] == channel], listed["start"])
    with pytest.raises(InputError, match="takes samples or channels"):
        Declicker()(np.zeros((100, 2, 2)))


def test_sensitivity_goes_from_pops_to_fine_crackle(rng):
    clean = strings(rng, 9 * RATE)
    x = add_clicks(rng, clean, ringing_clicks(rng), (0.01, 10))
    starts = np.flatnonzero(np.diff((x != clean).astype(int)) > 0)
    places = starts[:, None] + np.arange(30)
    sizes = abs(x - clean)[places].max(axis=1) / clean.std()
    pops, usual, fine = ((restore(x, sensitivity=s) != x)[places].any(axis=1) for s in (0, 0.5, 1))
    assert pops[sizes > 4].all() and not pops[sizes < 1].any()
    assert usual[pops].all() and usual[sizes < 1].any() and pops.sum() < usual.sum() < fine.sum()
    assert np.array_equal(restore(x, threshold=5.5), restore(x, sensitivity=1))


@pytest.mark.parametrize(("rate", "pitch"), [(44_100, 70), (44_100, 620), (16_000, 350)])
@pytest.mark.parametrize("settings", [{}, {"sensitivity": 1}, {"threshold": 8}])
def test_brass_is_left_alone(rng, rate, pitch, settings):
    x = brass(rate, pitch) + rng.normal(0, 1e-3, rate)
    assert snr(x, restore(x, rate, **settings)) > 60


def test_a_repair_is_never_louder_than_what_it_replaces(rng):
    x = add_clicks(rng, brass(RATE, 233) / 20 + strings(rng, RATE), ringing_clicks(rng), (1, 30))
    x = x.clip(-1, 1)
    restored, found = Declicker(sensitivity=1)(x, rate=RATE, outputs=["restored", "found"])
    spans = [slice(start, start + n) for start, n in found[["start", "length"]] if n >= 8]
    assert len(spans) >= 5 and all(abs(restored[s]).max() <= abs(x[s]).max() for s in spans)


@pytest.mark.parametrize(("share", "least"), [(0.02, 22), (0.05, 20)])
def test_impulses_in_a_generated_voice(voice, rng, share, least):
    x = add_impulses(rng, voice, share)
    assert snr(voice, Declicker()(x).restored) >= max(least, snr(voice, Blanker()(x)) + 10)


def test_clean_signals_come_back_bit_for_bit(voice, rng):
    n = np.arange(9000)
    tone, noise = np.sin(n / 9), rng.standard_normal(len(n))
    signals = {
        "voice": voice,
        "noise": noise,
        "flicker of the last bit": np.round(0.2 * noise) / 2**15,
        "tone": tone,
        "high tone": np.sin(n * 1.9),
        "square": np.sign(np.cos(n / 40)),
        "slow square": np.sign(np.cos(n / 700)),
        "sawtooth": n % 200 / 200,
        "silence": 0 * n,
        "constant": 0 * n + 3,
        "tone after silence": tone * (n > 4000),
        "tone cut off": tone * (n < 4000),
        "noise with a step of 40 dB": noise * np.where(n < 4000, 0.01, 1),
        "drift": noise + n,
        "three samples": tone[:3],
    }
    assert not [name for name, x in signals.items() if Declicker()(x).clicks.any()]


def test_the_spikes_that_start_a_synthesised_kick_stay(rng):
    n = np.arange(9000)
    kick = np.sin(n / 70) * np.exp(-n / 2000) * np.minimum(n / 100, 1)
    kick[[3, 4, 5, 10, 12, 16, 17, 18]] = 0.4, 0.8, 0.3, -0.6, 0.7, 0.7, 0.8, 0.3
    x = np.tile(np.r_[np.zeros(5000), kick], 3) + rng.normal(0, 1e-4, 42_000)
    assert snr(x, restore(x)) >= 45


@pytest.mark.parametrize("length", [2, 3, 6, 16])
def test_a_burst_of_wrong_samples_gets_no_tail(rng, length):
    clean = strings(rng)
    x, places = clean.copy(), np.arange(3000, 85_000, 4000)[:, None] + np.arange(length)
    x[places] += rng.choice([-1, 1], places.shape) * rng.uniform(0.1, 0.5, places.shape)
    restored, found = Declicker()(x, rate=RATE, outputs=["restored", "found"])
    assert found["length"].max() == length and gain(clean, x, restored) > 25


def test_struck_chimes_are_no_clicks(rng):
    chimes = AtomSource(dictionary="damped", atom_length=1024, interval=500, length=48_000)().y
    x = chimes + rng.normal(0, 0.002, len(chimes))
    assert snr(x, restore(x, 16_000)) > 60


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(1e-6, 0, "f"), (1, 10, "f"), (1e-200, 0, "d"), (1e200, 0, "d")]
)
def test_it_lists_the_impulses_and_touches_nothing_else(voice, scale, offset, dtype):
    places = [0, 700, PIECE - 1, PIECE + 300, len(voice) - 1]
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


@pytest.mark.parametrize(("length", "max_length"), [(12, "auto"), (60, 64), (250, 300)])
def test_a_burst_across_frames_is_one_click(rng, length, max_length):
    clean = np.sin(np.arange(2 * PIECE + 3000) / 30) + rng.normal(0, 1e-3, 2 * PIECE + 3000)
    x, start = clean.copy(), 2 * PIECE - 5
    x[start:][:length] += rng.choice([-1, 1], length) * rng.uniform(3, 6, length)
    restored, found = Declicker(max_length=max_length)(x, outputs=["restored", "found"])
    assert abs(restored - clean).max() < 0.05
    (click,) = found
    assert click["start"] <= start and click["start"] + click["length"] >= start + length


def test_linear_prediction_alone_copes_only_with_rare_impulses(voice, rng):
    rare, many = add_impulses(rng, voice, 0.0005, 0.1), add_impulses(rng, voice, 0.02)
    assert snr(voice, LinearDeclicker()(rare).restored) > snr(voice, rare) + 15
    assert snr(voice, LinearDeclicker()(many).restored) < snr(voice, Declicker()(many)[0]) - 10


def test_streaming_is_exact_over_several_frames_and_threads(rng, monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    clicks, stream = ringing_clicks(rng), Declicker().stream()
    x = np.column_stack([add_clicks(rng, strings(rng, 5 * PIECE), clicks, LOUD) for _ in "LR"])
    cuts = [0, 9, PIECE, 2 * PIECE + 1025, len(x)]
    parts = [stream(x[a:b]) for a, b in itertools.pairwise(cuts)] + [stream.finish()]
    joined = np.concatenate([part.restored for part in parts])
    monkeypatch.setenv("CORRFLOW_THREADS", "1")
    np.testing.assert_array_equal(joined, Declicker()(x).restored)


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.wav", "PCM_16"), ("a.flac", "PCM_24"), ("a.wav", "PCM_32")]
)
def test_the_example_keeps_the_sample_type_the_tags_and_all_other_samples(
    rng, tmp_path, name, subtype
):
    clean = np.column_stack([strings(rng, RATE), strings(rng, RATE)])
    x = np.column_stack([add_clicks(rng, column, ringing_clicks(rng), LOUD) for column in clean.T])
    with soundfile.SoundFile(tmp_path / name, "w", RATE, 2, subtype) as file:
        file.title, file.artist = "Side A", "Ensemble"
        file.write(x)
    settings = {"recording": str(tmp_path / name), "threshold": 8}
    Flowgraph.load(examples()["declick"]).run(settings, out=tmp_path / "out")
    with soundfile.SoundFile(tmp_path / "out/restored.wav") as file:
        assert (file.subtype, file.title, file.artist) == (subtype, "Side A", "Ensemble")
        restored = file.read(dtype="int32")
    listed = np.zeros(x.shape, bool)
    for click in np.genfromtxt(tmp_path / "out/clicks.csv", delimiter=",", names=True, dtype=None):
        listed[click["start"] : click["start"] + click["length"], click["channel"]] = True
    before = soundfile.read(tmp_path / name, dtype="int32")[0]
    assert np.array_equal(restored[~listed], before[~listed]) and listed.mean() < 0.05
    assert gain(clean, x, restored / 2**31) > 12


def test_the_example_repairs_its_generated_signal(tmp_path):
    def snr_db(bypass):
        run = Flowgraph.load(examples()["declick"]).prepare(bypass, out=tmp_path)
        return run.execute(figures=False)["declicker.snr_db"]

    assert snr_db({}) > snr_db({"declick.bypass": True}) + 10
