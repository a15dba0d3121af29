import numpy as np
import pytest
from scipy import stats

from corrflow.blocks import (
    AlphaStableNoise,
    ArraySource,
    BernoulliGaussianNoise,
    ConstantSource,
    ECGSource,
    GaussianNoise,
    MiddletonNoise,
    MixtureNoise,
    PulseSource,
    SineSource,
)
from corrflow.blocks.sources.draws import fill_gaussian, state_of
from corrflow.runtime import Flowgraph, InputError

N = 200_000
FREQUENCIES = np.array([0.1, 0.4, 1.0, 2.0])


def gaussian(w, variance):
    return np.exp(-variance * w**2 / 2)


# Each with the characteristic function of its real form.
NOISES = [
    (GaussianNoise(sigma=1.5), lambda w: gaussian(w, 2.25)),
    (
        BernoulliGaussianNoise(probability=0.2),
        lambda w: 0.8 * gaussian(w, 1) + 0.2 * gaussian(w, 101),
    ),
    (
        MiddletonNoise(index=0.3, gaussian_ratio=0.1),
        lambda w: sum(
            stats.poisson.pmf(m, 0.3) * gaussian(w, (m / 0.3 + 0.1) / 1.1) for m in range(20)
        ),
    ),
    *[
        (AlphaStableNoise(alpha=a, scale=0.7), lambda w, a=a: np.exp(-((0.7 * w) ** a)))
        for a in (0.5, 1, 1.5, 2)
    ],
    (MixtureNoise(), lambda w: gaussian(w, 0.1) * (0.8 + 0.2 * np.cos(4 * w))),
]


def characteristic(x):
    return np.exp(1j * FREQUENCIES[:, None] * x).mean(axis=1)


@pytest.mark.parametrize(("source", "expected"), NOISES)
def test_noise_has_its_distribution(source, expected):
    np.testing.assert_allclose(
        characteristic(source.replace(length=N)()), expected(FREQUENCIES), atol=0.01
    )


@pytest.mark.parametrize(("source", "expected"), NOISES)
def test_complex_noise_is_circular_with_the_same_power(source, expected):
    z = source.replace(length=N, dtype="complex128")() * 2**0.5
    if isinstance(source, MixtureNoise):
        assert np.mean(abs(z) ** 2) / 2 == pytest.approx(0.1 + 0.2 * 16, rel=0.02)
    wanted = characteristic(z.imag) if isinstance(source, MixtureNoise) else expected(FREQUENCIES)
    for turn in 1, 1j**0.5:
        np.testing.assert_allclose(characteristic((z * turn).real), wanted, atol=0.012)


def test_gaussian_numbers_are_numpys():
    random, ours = np.random.Generator(np.random.SFC64(5)), np.empty(N)
    state = state_of(random)
    for part in np.split(ours, [1, 777]):
        fill_gaussian(state, part, 1.0)
    np.testing.assert_allclose(ours, random.standard_normal(N), rtol=1e-11)
    assert abs(ours).max() > 4  # the tail has code of its own


@pytest.mark.parametrize("index", [1e-3, 30, 1e6])
def test_middleton_noise_has_its_power_and_kurtosis(index):
    y = MiddletonNoise(index=index, gaussian_ratio=1, length=10 * N)()
    assert np.mean(y**2) == pytest.approx(1, rel=0.08 if index < 1 else 0.004)
    assert np.mean(y**4) == pytest.approx(3 + 0.75 / index, rel=0.3 if index < 1 else 0.01)


def test_sine_keeps_its_phase_through_a_change():
    stream = SineSource(frequency=100, rate=8000, phase=1, amplitude=2, dtype="complex128").stream()
    first = stream(1001)
    stream.set(frequency=-300)
    turns = np.r_[0, np.cumsum([100] * 1001 + [-300] * 499)] / 8000
    np.testing.assert_allclose(np.r_[first, stream(500)], 2 * np.exp(2j * np.pi * turns + 1j))
    with pytest.raises(InputError, match="above half the rate"):
        SineSource(frequency=5000, rate=8000, length=1)()


def test_constant_keeps_an_imaginary_part():
    np.testing.assert_array_equal(
        ConstantSource(value=1j, length=2, dtype="float32")(), np.full(2, 1j, "c8"), strict=True
    )


def test_pulses_lie_where_their_events_say():
    template = np.arange(1.0, 30)
    y, pulses = PulseSource(template=template, interval=25, amplitude=2, length=3000)()
    spikes = np.bincount(pulses["start"], pulses["amplitude"], 3000)
    np.testing.assert_allclose(y, np.convolve(spikes, template)[:3000])
    assert len(pulses) == pytest.approx(120, abs=6)


def test_ecg_events_are_the_r_peaks():
    y, beats = ECGSource(length=36_000, heart_rate=60)()
    assert len(beats) == pytest.approx(100, abs=4)
    assert (y[beats["start"]] > 1).all() and (y[beats["start"]] > y[beats["start"] + 1]).all()


@pytest.mark.parametrize("shape", [(300_001,), (70_001, 2, 3), (3, 2, 2, 2)])
def test_an_array_plays_whole_alone_and_in_a_graph(rng, shape):
    values = rng.standard_normal(shape)
    graph = Flowgraph()
    graph.add(ArraySource(values=values), "play")
    for played in ArraySource(values=values)(), graph.run()["play.y"]:
        np.testing.assert_array_equal(played, values, strict=True)


def test_a_graph_keeps_and_saves_its_own_copy_of_an_array(tmp_path):
    values, graph = np.array([[1.5, 2], [3, 4]]), Flowgraph()
    graph.add("array_source", "play", values=values)
    values[:] = 0
    assert graph.run()["play.y"].tolist() == [[1.5, 2], [3, 4]]
    graph.save(tmp_path / "graph.yaml")
    assert Flowgraph.load(tmp_path / "graph.yaml").run()["play.y"].tolist() == [[1.5, 2], [3, 4]]
