import numpy as np
import pytest
from reference import wiener_mace as reference

from corrflow.blocks import (
    CorrentropyRegression,
    CorrentropyTemporalPCA,
    CorrentropyWienerFilter,
    LeastSquaresRegression,
    MackeyGlassSource,
    MixtureNoise,
    RBFNetwork,
    TemporalPCA,
    ToneScore,
    WienerFilter,
)
from corrflow.runtime import CorrflowError

FILTERS = [
    WienerFilter(length=3, horizon=1),
    CorrentropyWienerFilter(length=3),
    CorrentropyWienerFilter(length=3, method="printed"),
    RBFNetwork(length=3),
]
ESTIMATORS = [*FILTERS, LeastSquaresRegression(degree=2), CorrentropyRegression(degree=2)]


def run(block, *inputs, **named):
    stream = block.stream()
    return stream.finish(*inputs, **named), stream.report


def system(rng, count=400):
    x = rng.normal(size=count)
    return x, np.tanh(2 * x) + 0.3 * np.roll(x, 1) ** 2 + 0.1 * rng.normal(size=count)


def prediction_error(block, series):
    errors = []
    for part in series[:7500].reshape(5, -1):
        output = block(part, desired=part[:1000], train=part[:1000])
        errors.append(np.mean((output - part)[1000:] ** 2) / part.var())
    return np.mean(errors)


@pytest.mark.parametrize(("length", "count"), [(7, 70_000), (200, 4000)])
def test_wiener_filter_is_least_squares(length, count, rng):
    x, desired = system(rng, count)
    output, report = run(WienerFilter(length=length), x + 3, desired)
    offset, *taps = reference.linear_wiener(x + 3, desired, length)
    np.testing.assert_allclose([report["offset"], *report["taps"]], [offset, *taps], atol=1e-10)
    np.testing.assert_allclose(
        output[length - 1 :], np.convolve(x + 3, taps, "valid") + offset, atol=1e-10
    )


def test_wiener_filter_takes_channels_and_a_pure_tone(rng):
    x = rng.normal(size=(300, 2)) * [1, 1e6]
    desired = x[:, 0] + 2e-6 * np.roll(x[:, 1], 1)
    taps = run(WienerFilter(length=2), x, desired)[1]["taps"]
    np.testing.assert_allclose(np.multiply(taps, [1, 1e6]), [[1, 0], [0, 2]], atol=1e-9)
    tone = np.sin(0.3 * np.arange(500))
    np.testing.assert_allclose(WienerFilter(horizon=5)(tone, tone)[14:], tone[14:], atol=1e-8)


def test_correntropy_wiener_filter_is_the_ridge_solution(rng):
    x, desired = system(rng, 4500)
    output, report = run(CorrentropyWienerFilter(length=4), x, desired)
    expected = reference.additive_wiener(x, desired, 4, report["ridge"])
    np.testing.assert_allclose(output[3:], expected, atol=1e-6)


def test_ridge_has_the_least_cross_validation_error(rng):
    x, desired = system(rng, 150)
    ridges, target = 10.0 ** np.arange(-5, 0.1, 0.5), desired[1:]
    hats = [reference.additive_wiener(x, np.eye(150), 2, ridge)[:, 1:] for ridge in ridges]
    risks = [np.square(target - h @ target).sum() / (149 - 1.4 * h.trace()) ** 2 for h in hats]
    chosen = run(CorrentropyWienerFilter(length=2), x, desired)[1]["ridge"]
    assert chosen == pytest.approx(ridges[np.argmin(risks)])


def test_printed_wiener_filter_is_the_double_sum(rng):
    x, desired = system(rng, 200)
    output = CorrentropyWienerFilter(length=3, method="printed", kernel_size=0.7)(x, desired)
    np.testing.assert_allclose(output[2:], reference.printed_wiener(x, desired, 3, 0.7), atol=1e-6)


def test_mackey_glass_prediction():
    series = MackeyGlassSource(length=7500)()
    assert prediction_error(CorrentropyWienerFilter(horizon=1), series) < 0.003
    assert prediction_error(RBFNetwork(horizon=1), series) < 0.01
    assert 0.12 < prediction_error(WienerFilter(horizon=1), series) < 0.15


def test_laser_prediction(data):
    series = np.loadtxt(data / "series" / "santafe.dat")
    linear = prediction_error(WienerFilter(horizon=1), series)
    assert prediction_error(CorrentropyWienerFilter(horizon=1), series) < linear / 3


def test_curves_cost_little_on_a_linear_process(rng):
    series = np.convolve(rng.normal(size=7600), 0.8 ** np.arange(30), "valid")
    linear = prediction_error(WienerFilter(horizon=1), series)
    assert prediction_error(CorrentropyWienerFilter(horizon=1), series) < 1.02 * linear


def test_only_the_network_learns_products(rng):
    x = rng.uniform(-1, 1, 1000)
    desired = x * np.roll(x, 1)
    assert (RBFNetwork(length=2)(x, desired) - desired)[1:].std() < 0.05 * desired.std()
    assert (CorrentropyWienerFilter(length=2)(x, desired) - desired).std() > 0.9 * desired.std()


@pytest.mark.parametrize("block", FILTERS, ids=repr)
def test_prediction_does_not_look_ahead(block, rng):
    x, desired = system(rng)
    block, changed = block.replace(horizon=2), x + (np.arange(len(x)) >= 100)
    differs = block(x, desired, x) != block(changed, desired, x)
    assert differs.argmax() == 102


@pytest.mark.parametrize("block", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_scale_and_offset_do_not_matter(block, scale, rng):
    x, desired = system(rng)
    output = block((x + 100) * scale, (desired - 50) * scale) / scale + 50
    np.testing.assert_allclose(output, block(x, desired), atol=1e-5)


@pytest.mark.parametrize("block", ESTIMATORS, ids=repr)
def test_saved_model_gives_the_same_output(block, rng, tmp_path):
    (x, desired), fresh, path = system(rng), rng.normal(size=2500), tmp_path / "model.npz"
    expected = block.replace(save_to=path)(fresh, desired, x)
    np.testing.assert_array_equal(block.replace(load_from=path)(fresh), expected)
    with pytest.raises(CorrflowError, match="saved for 1 channel"):
        block.replace(load_from=path)(np.ones((9, 2)))


@pytest.mark.parametrize("block", ESTIMATORS, ids=repr)
def test_bad_lessons_are_named(block, rng):
    x, desired = system(rng)
    for inputs, cause in [
        ((x,), "needs 'desired'"),
        ((x[:2], desired[:2]), "too few samples to learn from: 2"),
        ((x, desired[:-1]), "but 399 targets"),
        ((0 * x, desired), "channel 0, which is constant"),
    ]:
        with pytest.raises(CorrflowError, match=cause):
            block(*inputs)
    np.testing.assert_allclose(block(x, 0 * x + 7), 7)


@pytest.mark.parametrize(
    ("channels", "share", "leverage"),
    [(1, 0, False), (1, 0.1, False), (3, 0.3, False), (1, 0.1, True), (3, 0.1, True)],
)
def test_regression_is_nearly_as_good_as_knowing_the_inliers(channels, share, leverage, rng):
    errors, bad = [], round(200 * share)
    for _ in range(60):
        x, fresh = rng.normal(size=(2, 200, channels))
        y = 1 + x.sum(axis=1) + 0.3 * rng.normal(size=200)
        y[:bad] += rng.normal(5, 1, bad)
        x[:bad] -= 10 * leverage
        oracle = np.linalg.lstsq(np.column_stack([x, np.ones(200)])[bad:], y[bad:])[0]
        fits = CorrentropyRegression()(fresh, y, x), fresh @ oracle[:-1] + oracle[-1]
        errors.append(np.square(np.array(fits) - 1 - fresh.sum(axis=1)).mean(axis=1))
    ours, best = np.sqrt(np.mean(errors, axis=0))
    assert ours < 1.1 * best


def test_coefficients_are_in_the_inputs_unit(rng):
    x = rng.uniform(10, 20, (300, 2))
    y = 5 + 2 * x[:, 0] - 0.5 * x[:, 0] ** 2 + 3 * x[:, 1]
    exact = run(LeastSquaresRegression(degree=2), x, y)[1]
    y[:60], x[:3] = 1e9, 1e6
    robust = run(CorrentropyRegression(degree=2), x, y)[1]
    for report in exact, robust:
        found = [report["intercept"], *report["coefficients"]]
        np.testing.assert_allclose(found, [5, 2, -0.5, 3, 0], atol=1e-6)
    assert robust["share_of_outliers"] == 0.2


def test_least_squares_stays_exact_beside_a_far_point(rng):
    x = np.append(rng.normal(size=5000), 3e3)
    found = run(LeastSquaresRegression(degree=3), x, 1 + x - x**2 + 2 * x**3)[1]["coefficients"]
    assert found == pytest.approx([1, -1, 2], abs=1e-4)


def test_regression_sees_through_coarse_quantization(rng):
    x = rng.normal(size=2000)
    y = np.rint(0.4 * x + 0.3 * rng.normal(size=2000))  # two thirds are 0
    assert run(CorrentropyRegression(), x, y)[1]["coefficients"] == pytest.approx([0.4], abs=0.05)


@pytest.mark.parametrize("count", [300, 20_000])
def test_rarely_active_channels_are_not_taken_for_outliers(count, rng):
    x = np.zeros((count, 4))
    x[:, 0], x[:5, 1], x[5:10, 2], x[10:15, 3] = rng.normal(size=count), 1, 1, 1
    y = x @ [1, 20, -30, 9] + 0.1 * rng.normal(size=count) + 50 * (np.arange(count) % 10 == 0)
    found = run(CorrentropyRegression(), x, y)[1]["coefficients"]
    assert found == pytest.approx([1, 20, -30, 9], abs=0.3)


@pytest.mark.parametrize("block", [b for b in ESTIMATORS if "printed" not in repr(b)], ids=repr)
def test_dependent_channels_are_refused(block, rng):
    x, y = system(rng)
    with pytest.raises(CorrflowError, match="combination of the others"):
        block(np.column_stack([x, 2 * x + 1]), y)


@pytest.mark.parametrize("size", [8, 9])
def test_temporal_pca_matches_numpy(size, rng):
    x = np.convolve(rng.normal(size=600), [1, 2, 1]) + 5
    lags, centred = np.arange(size), x - x.mean()
    function = np.correlate(centred, centred, "full")[len(x) - 1 :] / len(x)
    values, vectors = np.linalg.eigh(function[abs(lags[:, None] - lags)])
    y, report = run(TemporalPCA(lags=size, components=2), x)
    np.testing.assert_allclose(report["eigenvalues"], values[:-3:-1])
    second = vectors[:, -2] * np.sign(vectors[0, -2])
    np.testing.assert_allclose(y[:, 1], np.convolve(centred, second)[: len(x)], atol=1e-9)


@pytest.mark.parametrize("trials", [50, pytest.param(1000, marks=pytest.mark.slow)])
def test_correntropy_pca_finds_a_weak_tone(trials, rng):
    found = []
    for noise in MixtureNoise(length=1024 * trials)().reshape(trials, -1):
        tone = rng.uniform(0.05, 0.45)
        x = 0.2 * np.sin(2 * np.pi * (tone * np.arange(1024) + rng.random())) + noise
        reports = (run(block, x)[1] for block in (CorrentropyTemporalPCA(), TemporalPCA()))
        found.append([abs(report["frequency"] - tone) <= 1 / 256 for report in reports])
    correntropy, linear = np.mean(found, axis=0)
    assert correntropy >= 0.98 and linear < 0.3


def test_correntropy_pca_applies_to_another_signal(tmp_path):
    tone, path = np.sin(0.7 * np.arange(3000)), tmp_path / "model.npz"
    training, x = 1e-6 * (0.3 * tone + MixtureNoise(length=6000)().reshape(2, -1) + 40)
    y = CorrentropyTemporalPCA(save_to=path)(x, training)
    np.testing.assert_array_equal(CorrentropyTemporalPCA(load_from=path)(x), y)
    power = abs(np.fft.rfft(y[256:, 0] * np.hanning(2744))) ** 2
    assert power[303:310].sum() > 0.9 * power.sum()
    assert ToneScore(frequency=111)(y, rate=1000)["found"] == 1
    assert ToneScore(frequency=120)(y, rate=1000)["found"] == 0


@pytest.mark.parametrize("block", [TemporalPCA(), CorrentropyTemporalPCA()], ids=repr)
def test_pca_names_bad_input(block):
    with pytest.raises(CorrflowError, match="too few samples"):
        block(np.arange(99.0))
    with pytest.raises(CorrflowError, match="constant"):
        block(np.ones(999))
