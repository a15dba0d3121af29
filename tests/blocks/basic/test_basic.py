import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from corrflow import blocks
from corrflow.runtime import InputError, RunError


def test_arithmetic_and_parts():
    a, b = np.array([3 + 4j, -2]), np.array([1j, 4])
    assert_allclose(blocks.Subtract()(a, b), [3 + 3j, -6])
    assert_allclose(blocks.Multiply()(a, b), [-4 + 3j, -8])
    assert_allclose(blocks.Divide()(a, b), [4 - 3j, -0.5])
    assert_allclose(blocks.ToComplex()(blocks.RealPart()(a), blocks.ImaginaryPart()(a)), a)
    assert_allclose(blocks.Magnitude()(a) * np.exp(1j * blocks.Phase()(a)), a)
    assert_allclose(blocks.Power()(a), [25, 4])
    assert_allclose(blocks.Conjugate()(a), [3 - 4j, -2])
    assert_allclose(blocks.Decibels(quantity="power")([100, 0.1]), [20, -10])
    with pytest.raises(RunError, match="divisor was 0"):
        blocks.Divide()([1, 1], [1, 0])


@pytest.mark.parametrize(("dtype", "decades"), [("F", 35), ("D", 300)])
def test_polar_parts_and_quotients_are_accurate_at_every_scale(rng, dtype, decades):
    a, b = rng.normal(size=(2, 9999, 2)) @ [1, 1j] * 10 ** rng.uniform(-decades, decades, 9999)
    a, b, close = a.astype(dtype), b.astype(dtype), 4 * np.finfo(dtype).eps
    assert_allclose(blocks.Magnitude()(a), abs(a.astype(complex)), close)
    assert_allclose(blocks.Phase()(a), np.angle(a.astype(complex)), close)
    assert_allclose(blocks.Divide()(a, b), a.astype(complex) / b, close)
    edges = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    z = np.array([complex(real, imag) for real in edges for imag in edges], dtype)
    assert_allclose(blocks.Phase()(z), np.angle(z), close)


def test_delay_keeps_length_and_channels():
    x = np.arange(1.0, 7).reshape(3, 2)
    assert_array_equal(blocks.Delay(samples=2)(x), [[0, 0], [0, 0], [1, 2]])
    assert_array_equal(blocks.Delay(samples=9)(x), 0 * x)


def test_head_ends_an_endless_signal_and_skip_keeps_times(load):
    graph = load("""
        blocks:
          tone: {type: sine_source, frequency: 1, rate: 100}
          head: {type: head, duration: 3}
          skip: {type: skip, samples: 100}
          peaks: {type: peak_picker, level: 0}
        connections: [tone -> head -> skip -> peaks]
    """)
    result = graph.run(keep=["skip.y", "peaks.peaks"])
    assert len(result["skip.y"]) == 200
    assert_allclose(result["peaks.peaks"]["time"], [1.25, 2.25])


def test_added_noise_has_the_snr_over_the_whole_record(rng):
    x = np.linspace(0, 1, 100_000) * rng.standard_normal(100_000)
    noise = rng.standard_cauchy(len(x))
    added = blocks.AddNoise(snr=7, measure="power")(x, noise) - x
    assert 10 * np.log10(x @ x / (added @ added)) == pytest.approx(7)
    added = blocks.AddNoise(snr=0, measure="robust")(x, noise) - x
    assert np.median(abs(added)) / 0.6745 == pytest.approx(x.std(), rel=0.01)
    with pytest.raises(RunError, match="'x' is silent"):
        blocks.AddNoise()(0 * x, noise)


@pytest.mark.parametrize("seed", range(5))
def test_added_noise_without_a_finite_power_has_the_snr_in_its_bulk(seed):
    random, x = np.random.default_rng(seed), np.ones(20_000)
    added = blocks.AddNoise(snr=20)(x, random.standard_cauchy(len(x))) - x
    assert np.median(abs(added)) / 0.6745 == pytest.approx(0.1, rel=0.01)
    mixture = random.standard_normal(len(x)) * np.where(random.random(len(x)) < 0.01, 100, 1)
    assert (blocks.AddNoise(snr=20)(x, mixture) - x).std() == pytest.approx(0.1, rel=0.01)


def test_channels_keep_their_names(load):
    graph = load("""
        blocks:
          stereo: {type: array_source, values: [[1, 2], [3, 4]]}
          split: {type: split_channels}
          merge: {type: merge_channels, names: [right, left]}
          select: {type: select_channels, channels: [left, 0, left]}
        connections:
          - stereo -> split
          - split.second -> merge.a
          - split.first -> merge.b
          - merge -> select
    """)
    assert_array_equal(graph.run(keep=["select.y"])["select.y"], [[1, 2, 1], [3, 4, 3]])
    with pytest.raises(InputError, match="no channel 2"):
        blocks.SelectChannels(channels=np.arange(3))(np.ones((5, 2)))


def test_mixing(rng):
    x, weights = rng.standard_normal((1001, 5)), rng.standard_normal((2, 5))
    assert_allclose(blocks.MixChannels()(x), x.mean(axis=1), atol=1e-14)
    assert_allclose(blocks.MixChannels(weights=weights)(x), x @ weights.T, atol=1e-14)
    with pytest.raises(InputError, match="must have 5"):
        blocks.MixChannels(weights=[1, 2])(x)


def test_automatic_gain(rng):
    x = rng.standard_normal(9000) * np.repeat([1e-3, 50, 1], 3000)
    energy, weight = signal.lfilter([1], [1, -np.exp(-1 / 50)], [x**2, x**0])
    y = blocks.AutomaticGain(level=3, duration=0.5)(x, rate=100)
    assert_allclose(y, 3 * x * np.sqrt(weight / energy))
    assert_allclose(blocks.AutomaticGain(max_gain=20)([0, 1e-3]), [0, 1e-2])


def test_filling_gaps(rng):
    x, n = rng.standard_normal(999), np.arange(999)
    good = (rng.random(999) < 0.4) & (n > 3) & (n < 990)
    y, filled = blocks.FillGaps()(np.where(good, x, np.nan), outputs=["y", "filled"])
    assert_allclose(y, np.interp(n, n[good], x[good]), atol=1e-12)
    assert_array_equal(filled, ~good)
    gapped = [1, np.inf, np.nan, 4]
    assert_array_equal(blocks.FillGaps(method="hold")(gapped), [1, 1, 1, 4])
    assert_array_equal(blocks.FillGaps(method="zero")(gapped), [1, 0, 0, 4])
    assert_array_equal(blocks.FillGaps(max_length=2)(gapped), [1, 2, 3, 4])
    with pytest.warns(UserWarning, match="gap of 2 samples"):
        assert_array_equal(blocks.FillGaps(max_length=1)(gapped), [1, 1, 1, 4])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [(1, 1), (3, 1), (6, 2)]),
        ({"hysteresis": 1.5}, [(1, 3), (6, 2)]),
        ({"min_gap": 2}, [(1, 3), (6, 2)]),
        ({"min_gap": 3}, [(1, 7)]),
        ({"min_duration": 2}, [(6, 2)]),
    ],
)
def test_threshold(settings, expected):
    bursts = blocks.Threshold(level=2, **settings)([1, 3, 1, 3, 0, 1, 3, 4]).bursts
    assert bursts[["start", "duration"]].tolist() == expected


def test_automatic_level_of_a_long_record_is_not_fooled_by_a_period(rng):
    x = rng.standard_normal(2**20)
    x[::16] = 0
    stream = blocks.PeakPicker().stream()
    stream.finish(x)
    assert stream.report["level"] == pytest.approx(6 * np.median(abs(x)) / 0.6745, rel=0.02)


def test_automatic_level_is_above_the_noise_and_below_the_pulses(rng):
    x = 7 + 0.01 * rng.standard_normal(50_000)
    x[100::500] += 0.12
    assert_array_equal(blocks.Threshold()(x).bursts["start"], np.arange(100, 50_000, 500))
    assert_array_equal(blocks.PeakPicker()(x)["start"], np.arange(100, 50_000, 500))


@pytest.mark.parametrize("gap", [1, 3, 10, 300])
def test_peaks_are_those_of_scipy(rng, gap):
    noise = rng.standard_normal(30_000)
    for x in noise, noise.cumsum(), np.repeat(noise, rng.integers(1, 6, len(noise))):
        level = np.median(x)
        expected, about = signal.find_peaks(x, height=level, distance=gap)
        peaks = blocks.PeakPicker(level=level, min_gap=gap)(x)
        assert_array_equal(peaks["start"], expected)
        assert_array_equal(peaks["height"], about["peak_heights"])
