import csv
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize, signal, special, stats
from scipy.spatial.distance import cdist

from corrflow import blocks as b
from corrflow.runtime import CorrflowError

REFERENCE = Path(__file__).parents[2] / "reference/cnel"


def pairs(x, y, size):
    """The Gaussian density between all samples."""
    x, y = (np.reshape(v, (len(v), -1)) for v in (x, y))
    return np.exp(-cdist(x, y, "sqeuclidean") / 2 / size**2) / (2 * np.pi * size**2) ** (
        x.shape[1] / 2
    )


def cnel_cases():
    """Values of the CNEL ITL toolbox, run in Octave on our own samples in itl_input.csv.

    Its `ksize` is the width between samples, and its Cauchy-Schwarz measures are twice ours.
    """
    with (REFERENCE / "cnel_values.csv").open() as file:
        for row in csv.DictReader(file):
            size = float(row["ksize"])
            parzen = size / 2**0.5
            block, factor = {
                "corren": (b.Correntropy(kernel_size=size), 1),
                "centcorren": (b.Correntropy(kernel_size=size, centred=True), 1),
                "centcorrenexp": (
                    b.Correntropy(kernel_size=parzen, kernel="laplacian", centred=True),
                    1,
                ),
                "correncoef": (b.CorrentropyCoefficient(kernel_size=size), 1),
                "d_cs": (b.Divergence(kernel_size=parzen), 2),
                "d_ed": (b.Divergence(kernel_size=parzen, kind="euclidean"), 1),
                "qmi_cs": (b.QuadraticMutualInformation(kernel_size=parzen), 2),
                "qmi_ed": (b.QuadraticMutualInformation(kernel_size=parzen, kind="euclidean"), 1),
            }.get(row["function"].removesuffix("_2"), (None, 0))
            if row["function"] == "cipexp":
                laplacian = b.Correntropy(kernel_size=parzen, kernel="laplacian")
                block, factor = (
                    (lambda x, y, c=laplacian: c(x, y) - c.replace(centred=True)(x, y)),
                    1,
                )
            yield pytest.param(block, float(row["value"]) / factor, id=f"{row['function']}-{size}")


@pytest.mark.parametrize(("block", "value"), list(cnel_cases()))
def test_cnel_values(block, value):
    x, y = np.loadtxt(REFERENCE / "itl_input.csv", delimiter=",", skiprows=1).T
    assert block(x, y) == pytest.approx([value], abs=1e-8)


@pytest.fixture(params=["normal", "cauchy", "ties", "outlier", "vectors", "complex"])
def samples(request, rng):
    """Two sets, and the same as rows of reals."""
    x, y = {
        "normal": rng.standard_normal((2, 700)),
        "cauchy": rng.standard_cauchy((2, 700)),
        "ties": rng.integers(0, 4, (2, 700)).astype(float),
        "outlier": np.c_[rng.standard_normal((2, 699)), [1e30, -1e12]],
        "vectors": rng.standard_t(2, (2, 700, 3)),
        "complex": rng.standard_t(2, (2, 1400)).view(complex),
    }[request.param]
    y = y + 0.5
    return x, y, *(np.ascontiguousarray(v).view(float).reshape(700, -1) for v in (x, y))


def test_quadratic_measures_equal_the_double_sums(samples):
    x, y, u, v = samples
    xx, yy, xy = (pairs(*pair, 0.3 * 2**0.5).mean() for pair in ((u, u), (v, v), (u, v)))
    found = [
        b.RenyiEntropy(kernel_size=0.3)(x),
        b.InformationPotential(kernel_size=0.3)(x),
        b.InformationPotential(kernel_size=0.3)(x, y),
        b.Divergence(kernel_size=0.3)(x, y),
        b.Divergence(kernel_size=0.3, kind="euclidean")(x, y),
    ]
    np.testing.assert_allclose(
        np.ravel(found),
        [-np.log(xx), xx, xy, -np.log(xy / np.sqrt(xx * yy)), xx + yy - 2 * xy],
        rtol=1e-9,
    )


@pytest.mark.parametrize("apart", [0.5, 40, 1e4])
def test_many_samples_in_a_plane_equal_the_double_sums(rng, apart):
    x, y = rng.standard_t(1.2, (1500, 2)), rng.standard_normal((1400, 2)) + apart
    xx, yy, xy = (
        special.logsumexp(-cdist(u, v, "sqeuclidean") / 0.36) for u, v in ((x, x), (y, y), (x, y))
    )
    assert b.Divergence(kernel_size=0.3)(x, y) == pytest.approx([(xx + yy) / 2 - xy], rel=1e-8)
    pulls = (pairs(x, x, 0.3 * 2**0.5)[..., None] * (x - x[:, None])).mean(axis=1)
    forces = b.InformationForces(kernel_size=0.3)(x)
    np.testing.assert_allclose(forces, pulls * 2 / 1500 / 0.18, atol=1e-15)


def test_density_equals_the_sum(samples):
    x, y, u, v = samples
    np.testing.assert_allclose(
        b.ParzenDensity(at=y[:50], kernel_size=0.3)(x)[0],
        pairs(v[:50], u, 0.3).mean(axis=1),
        rtol=1e-6,
        atol=1e-300,
    )


def test_forces_are_the_gradient_of_the_potential(samples):
    x, _, u, _ = samples
    forces = (
        np.ascontiguousarray(b.InformationForces(kernel_size=0.5)(x)).view(float).reshape(u.shape)
    )
    nudge = np.zeros_like(u)
    nudge[3, -1] = 1e-5
    up, down = (pairs(w, w, 0.5 * 2**0.5).mean() for w in (u + nudge, u - nudge))
    assert forces[3, -1] == pytest.approx((up - down) / 2e-5, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize("alpha", [0.5, 1, 1.3, 3, 50])
def test_other_orders_equal_the_integrals(rng, alpha):
    x, y, t = rng.standard_t(4, 200), 0.3 * rng.standard_normal(150), np.linspace(-20, 20, 40_001)
    p, q = (
        special.logsumexp(stats.norm.logpdf(t[:, None], v, 0.25), axis=1) - np.log(len(v))
        for v in (x, y)
    )

    def renyi(logs):
        if alpha == 1:
            return integrate.trapezoid(np.exp(p) * logs, t)
        return (special.logsumexp(p + (alpha - 1) * logs) + np.log(1e-3)) / (alpha - 1)

    assert b.RenyiEntropy(alpha=alpha, kernel_size=0.25)(x) == pytest.approx([-renyi(p)], rel=1e-6)
    if alpha <= 1:
        assert b.Divergence(kind="renyi", alpha=alpha, kernel_size=0.25)(x, y) == pytest.approx(
            [renyi(p - q)], rel=1e-6
        )


def test_gaussian_closed_forms(rng):
    x, y = 2 * rng.standard_normal((2, 10**6))
    assert b.ShannonEntropy()(x) == pytest.approx([stats.norm(0, 2).entropy()], abs=0.005)
    assert b.RenyiEntropy()(x) == pytest.approx([np.log(4 * np.pi**0.5)], abs=0.005)
    assert b.Divergence()(x, y + 2) == pytest.approx([0.25], rel=0.02)
    assert b.Divergence(kind="kullback_leibler")(x, y + 2) == pytest.approx([0.5], rel=0.03)
    plane = rng.standard_normal((2, 3000, 2))
    assert b.ShannonEntropy()(plane[0]) == pytest.approx([np.log(2 * np.pi * np.e)], abs=0.08)
    assert b.Divergence(kind="kullback_leibler")(plane[0], plane[1] + [1, 0]) == pytest.approx(
        [0.5], abs=0.1
    )


@pytest.mark.parametrize("shape", [(40,), (40, 2)])
def test_sets_far_apart_have_a_finite_divergence(rng, shape):
    x, y = rng.standard_normal((2, *shape))
    x, y = x.reshape(40, -1), y.reshape(40, -1) + 500
    xx, yy, xy = (
        special.logsumexp(-cdist(*pair, "sqeuclidean") / 4) for pair in ((x, x), (y, y), (x, y))
    )
    assert b.Divergence(kernel_size=1)(x, y) == pytest.approx([(xx + yy) / 2 - xy], rel=1e-9)


def test_svm_objective_is_a_weighted_euclidean_divergence(rng):
    labels = np.repeat([1, -1], 20)
    points = rng.standard_normal((40, 2)) + labels[:, None]
    matrix = np.outer(labels, labels) * pairs(points, points, 2**0.5)
    svm = optimize.minimize(
        lambda a: a @ matrix @ a / 2 - a.sum(),
        np.ones(40),
        jac=lambda a: matrix @ a - 1,
        bounds=[(0, 50)] * 40,
        constraints={"type": "eq", "fun": lambda a: a @ labels},
    )
    multipliers, mass = svm.x.clip(0), svm.x.sum() / 2
    divergence = b.Divergence(kind="euclidean", kernel_size=1)(
        points[:20], points[20:], multipliers[:20], multipliers[20:]
    )
    assert 2 * mass - mass**2 / 2 * divergence == pytest.approx([-svm.fun], rel=1e-6)


def test_kernel_size_rules(rng):
    x = 3 * rng.standard_normal(20_000)
    sizes = {
        rule: b.KernelSize(rule=rule)(x)[0]
        for rule in ("robust", "silverman", "median_distance", "likelihood")
    }
    assert sizes["robust"] == pytest.approx(3, rel=0.03)
    assert sizes["silverman"] == pytest.approx(1.06 * 3 * 20_000**-0.2, rel=0.03)
    assert sizes["median_distance"] == pytest.approx(3 * 2**0.5 * 0.6745, rel=0.05)
    assert 0.4 < sizes["likelihood"] / sizes["silverman"] < 2
    peaks = x / 30 + 5 * rng.integers(0, 2, 20_000)
    assert b.KernelSize(rule="likelihood")(peaks) < b.KernelSize(rule="silverman")(peaks) / 4


@pytest.mark.parametrize("alpha", [0.5, 1, 2, 4])
def test_generalized_correntropy_and_its_metric(samples, alpha):
    x, y, u, v = samples
    value = np.exp(-((np.linalg.norm(u - v, axis=1) / 2**0.5) ** alpha)).mean()
    assert b.Correntropy(kernel_size=1, alpha=alpha)(x, y) == pytest.approx([value])
    assert b.CorrentropyInducedMetric(kernel_size=1, alpha=alpha)(x, y) == pytest.approx(
        [np.sqrt(1 - value)]
    )


@pytest.mark.parametrize("lags", [7, 690])
def test_lag_functions_equal_the_sums(samples, lags):
    x, y, u, v = samples
    for block, given, other, shifts in (
        (b.Autocorrentropy, [x], u, range(lags)),
        (b.CrossCorrentropy, [x, y], v, range(1 - lags, lags)),
    ):
        matrix = np.exp(-cdist(u, other, "sqeuclidean") / 8)
        centred = matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()
        plain = block(lags=lags, kernel_size=2)
        np.testing.assert_allclose(
            plain(*given)[0], [matrix.diagonal(m).mean() for m in shifts], atol=1e-9
        )
        np.testing.assert_allclose(
            plain.replace(centred=True)(*given)[0],
            [centred.trace(m) / 700 for m in shifts],
            atol=1e-9,
        )


def test_autocorrentropy_closed_forms(rng):
    white = b.Autocorrentropy(lags=600, kernel_size=1)(rng.standard_normal(200_000))[0]
    np.testing.assert_allclose(white, [1] + [3**-0.5] * 599, atol=0.004)
    tone = b.Autocorrentropy(lags=50, kernel_size=0.4)(
        np.sin(2 * np.pi * 0.0123 * np.arange(100_000))
    )[0]
    np.testing.assert_allclose(
        tone, special.i0e(np.sin(np.pi * 0.0123 * np.arange(50)) ** 2 / 0.16), atol=1e-3
    )
    assert np.linalg.eigvalsh(b.CorrentropyMatrix()(rng.standard_cauchy(100))[0]).min() > -1e-12


@pytest.mark.parametrize("segment", [64, 51])
def test_spectrum_becomes_the_power_spectrum(rng, segment):
    x = signal.lfilter([1], [1, -0.5], rng.standard_normal(3000))
    _, power = signal.welch(x - x.mean(), 100, nperseg=segment, detrend=False)
    np.testing.assert_allclose(
        300**2 * b.CorrentropySpectrum(length=segment, kernel_size=300)(x, rate=100)[0],
        power,
        rtol=2e-3,
    )


def test_spectrum_finds_a_tone_under_impulses(rng):
    x = np.sin(2 * np.pi * 40 / 256 * np.arange(8192)) + rng.standard_cauchy(8192) ** 3
    assert b.CorrentropySpectrum(window=4096)(x).argmax(axis=1).tolist() == [40, 40]
    assert signal.welch(x)[1].argmax() != 40


def test_delay_under_impulses_gain_and_sign(rng):
    source = signal.resample_poly(rng.standard_normal(2000), 8, 1)
    x, y = source[200::2][:7000], -30 * source[125::2][:7000] + 9
    noisy = x + 0.3 * rng.standard_cauchy(7000) ** 3, y + 9 * rng.standard_cauchy(7000) ** 3
    assert b.CorrelationDelayEstimator()(x, y, rate=10) == pytest.approx([3.75], abs=0.01)
    assert b.DelayEstimator()(*noisy, rate=10) == pytest.approx([3.75], abs=0.015)
    assert b.CorrelationDelayEstimator()(*noisy, rate=10) != pytest.approx([3.75], abs=0.1)


def test_delay_between_two_leads_of_a_drifting_ecg(data):
    x, y = b.FileSource(path=data / "ecg/100.hea")().T
    for window in 1000, 4000:
        delays = b.DelayEstimator(max_lag=100, window=window)(x, y)
        assert abs(delays - np.median(delays)).max() < 3


def test_delay_of_pulses_on_opposite_drifts(rng):
    pulses = np.convolve(rng.random(4000) < 0.004, np.hanning(12), "same")
    drift = np.linspace(-1, 1, 3990)
    x, y = np.array([pulses[10:] + drift, pulses[:-10] - drift]) + rng.normal(0, 0.03, (2, 3990))
    assert b.DelayEstimator(max_lag=100)(x, y) == pytest.approx([10], abs=0.5)


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        (b.RenyiEntropy, 1),
        (b.Divergence, 1),
        (b.Autocorrentropy, 1),
        (b.KernelSize, 1),
        (b.Correntropy, 2),
        (b.CorrentropyInducedMetric, 2),
        (b.QuadraticMutualInformation, 2),
    ],
)
def test_each_window_is_described_as_it_would_be_alone(rng, kind, inputs):
    x = rng.standard_normal((inputs, 1000)) * np.geomspace(1e-4, 1, 1000)
    alone = [kind()(*x[:, n : n + 300])[0] for n in (0, 200, 400, 600)]
    np.testing.assert_array_equal(kind(window=300, hop=200)(*x), alone)


def test_a_quiet_start_does_not_make_all_that_follows_a_change(rng):
    x = np.r_[1e-4 * rng.standard_normal(2000), rng.standard_normal(6000), np.zeros(2000)]
    divergence = b.Divergence(window=1000, hop=500)(x)
    assert divergence[3] > 0.3 and divergence[4:15].max() < 0.02
    assert np.isfinite(b.RenyiEntropy(window=1000)(x)).all()


@pytest.mark.parametrize("shape", [(100_001, 1), (20_001, 2), (2001, 3)])
@pytest.mark.parametrize("block", [b.ShannonEntropy(), b.InformationForces(), b.Autocorrentropy()])
def test_threads_do_not_change_the_sums(rng, monkeypatch, block, shape):
    x, found = rng.standard_t(3, shape), []
    for threads in "13":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        found.append(block(x))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("scale", [1e-6, 1e4])
@pytest.mark.parametrize(
    "block",
    [
        b.Correntropy(centred=True),
        b.CorrentropyCoefficient(),
        b.Divergence(),
        b.QuadraticMutualInformation(kind="euclidean"),
        b.CrossCorrentropy(),
    ],
)
def test_auto_is_free_of_scale_and_offset(rng, block, scale):
    x, noise = rng.standard_t(2, (2, 500))
    np.testing.assert_allclose(
        block((x + 50) * scale, (x + noise + 50) * scale), block(x, x + noise), rtol=1e-6
    )


def test_windows_follow_a_decay_into_denormal_numbers(rng):
    x, y = rng.standard_normal((2, 3200)) * np.logspace(0, -320, 3200)
    for values in b.Divergence(window=100)(x), b.Correntropy(window=100)(x, y):
        assert len(values) == 32 and (values >= 0).all()
    mostly_silent = [np.r_[x[:10], np.full(90, tail)] for tail in (0, 1e-310)]
    assert b.KernelSize()(mostly_silent[1]) == b.KernelSize()(mostly_silent[0]) > 0


def test_constant_input(rng):
    flat, x = np.full(600, 3.0), rng.standard_normal(600)
    np.testing.assert_allclose([b.Correntropy()(flat, flat)[0], b.Autocorrentropy()(flat).min()], 1)
    for value in (
        b.Divergence()(flat, flat),
        b.QuadraticMutualInformation()(flat, x),
        b.CorrentropySpectrum()(flat),
        b.DelayEstimator()(flat, x),
        b.InformationForces()(flat),
        b.CorrentropyCoefficient()(flat, x),
    ):
        np.testing.assert_allclose(value, 0, atol=1e-9)
    with pytest.raises(CorrflowError, match="constant"):
        b.RenyiEntropy()(flat)
