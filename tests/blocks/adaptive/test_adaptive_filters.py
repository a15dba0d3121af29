import numpy as np
import pytest
import soundfile
from reference.adaptive import windows_of

from corrflow import blocks
from corrflow.blocks import (
    BatchMEEFilter,
    GMCCFilter,
    LMSFilter,
    MCCFilter,
    MCCRLSFilter,
    MEEFilter,
    NLMSFilter,
    RLSFilter,
    SignErrorFilter,
)
from corrflow.runtime import CorrflowError

ROBUST = [MCCFilter, GMCCFilter, MCCRLSFilter, MEEFilter]
ALL_PORTS = ["output", "error", "weights"]  # as in check_block, so no more compiling


def run(block, x, desired):
    return block(x, desired, outputs=ALL_PORTS)


def changing_plant(seed, impulses, prepare=lambda x: x):
    """16 taps, redrawn half-way; noise of 0.1, and impulses of 10."""
    random = np.random.default_rng(seed)
    x, plants = prepare(random.standard_normal(8000)), random.standard_normal((2, 16))
    plants /= np.linalg.norm(plants, axis=1, keepdims=True)
    clean = np.r_[np.convolve(x, plants[0])[:4000], np.convolve(x, plants[1])[4000:8000]]
    noise = 0.1 * random.standard_normal(8000)
    noise += 10 * (random.random(8000) < impulses) * random.standard_normal(8000)
    return x, clean + noise, plants[1]


def weight_error_db(block, impulses, prepare=lambda x: x, gain=1, offset=0):
    errors = []
    for seed in range(6):
        x, desired, plant = changing_plant(seed, impulses, prepare)
        weights = run(block, x / gain, (desired + offset) * gain).weights[-1000:] / gain**2
        errors.append(((weights - plant) ** 2).sum(axis=1).mean())
    return 10 * np.log10(np.mean(errors))


@pytest.mark.parametrize("cls", ROBUST)
@pytest.mark.parametrize("impulses", [0, 0.05])
def test_robust_filters_reach_minus_30_db(cls, impulses):
    assert weight_error_db(cls(length=16), impulses) < -30


@pytest.mark.parametrize("cls", [NLMSFilter, LMSFilter, RLSFilter])
def test_least_squares_does_so_only_without_impulses(cls):
    assert weight_error_db(cls(), 0) < -30 < -10 < weight_error_db(cls(), 0.05)


def test_sign_error_comes_close():
    assert weight_error_db(SignErrorFilter(), 0.05) < -28


def with_gaps(x):
    x[:500] = x[2000:2800] = 0
    return x


@pytest.mark.parametrize("cls", ROBUST)
@pytest.mark.parametrize(
    "change",
    [
        {"gain": 1e6},
        {"gain": 1e-4},
        {"offset": 1000},
        {"prepare": lambda x: x + 100},
        {"prepare": with_gaps},
        {"prepare": np.sign},
    ],
)
def test_needs_no_tuning(cls, change):
    assert weight_error_db(cls(), 0.05, **change) < -30


@pytest.mark.parametrize("cls", ROBUST)
@pytest.mark.parametrize(("port", "sample"), [(0, 0), (0, 9), (0, 6000), (1, 0), (1, 9), (1, 6000)])
def test_one_huge_outlier_leaves_no_trace(cls, port, sample):
    *signals, plant = changing_plant(0, 0)
    signals[port][sample] = 1e12
    result = run(cls(), *signals)
    assert ((result.weights[-1] - plant) ** 2).sum() < 2e-3
    assert result.error[-500:].std() < 0.12 and abs(result.error[-500:].mean()) < 0.03


@pytest.mark.parametrize("cls", [*ROBUST, NLMSFilter, LMSFilter, RLSFilter, SignErrorFilter])
def test_silence_and_exact_fits_stay_finite(cls, rng):
    assert not any(port.any() for port in run(cls(), np.zeros(100), np.zeros(100)))
    x = rng.standard_normal(60_000).astype(np.float32)
    desired = np.where(np.arange(len(x)) < 9000, 2 * x, 0)
    error = run(cls(length=4), x, desired).error
    assert abs(error[8000:9000]).max() < 1e-4 and abs(error[-1000:]).max() < 1e-6


def noise(rng, count, dtype):
    parts = rng.standard_normal((2, count))
    return (parts[0] + 1j * parts[1] if dtype in "FD" else parts[0]).astype(dtype)


@pytest.mark.parametrize("dtype", "dfDF")
@pytest.mark.parametrize("length", [1, 15, 33])
def test_nlms_is_the_textbook_recursion(rng, dtype, length):
    x, desired = noise(rng, 300, dtype), noise(rng, 300, dtype)
    weights, expected = np.zeros(length), []
    windows = windows_of(x, length)
    for n, window in enumerate(windows):
        expected.append(desired[n] - weights @ window)
        gain = 0.5 / (np.vdot(window, window).real + 0.01 * length * np.mean(abs(x[: n + 1]) ** 2))
        weights = weights + gain * expected[-1] * window.conj()
    found = run(NLMSFilter(length=length, step_size=0.5, track_offset=False), x, desired)
    tolerance = 1e4 * np.finfo(dtype).eps
    np.testing.assert_allclose(found.error, expected, atol=tolerance)
    np.testing.assert_allclose(found.weights[-1], weights, atol=tolerance)


@pytest.mark.parametrize("dtype", "dD")
def test_rls_solves_the_weighted_least_squares_problem(rng, dtype):
    x, desired = noise(rng, 20_000, dtype), noise(rng, 20_000, dtype)
    roots = 0.99 ** (np.arange(len(x))[::-1] / 2)
    expected = np.linalg.lstsq(windows_of(x, 5) * roots[:, None], desired * roots)[0]
    block = RLSFilter(length=5, forgetting=0.99, track_offset=False)
    np.testing.assert_allclose(run(block, x, desired).weights[-1], expected, atol=1e-10)


@pytest.mark.parametrize("cls", [RLSFilter, MCCRLSFilter])
def test_rls_does_not_wind_up_on_a_tone(cls, rng):
    phase = 0.3 * np.arange(200_000)
    desired = np.sin(phase + 1 + (phase > 50_000)) + 0.01 * rng.standard_normal(len(phase))
    assert run(cls(), np.sin(phase), desired).error[-20_000:].std() < 0.011


def potential(errors):
    return np.exp(-(abs(errors[-1] - errors[:-1]) ** 2) / 4).mean()


@pytest.mark.parametrize(
    ("block", "dtype", "merit"),
    [
        (MCCFilter(), "d", lambda e: np.exp(-(abs(e[-1]) ** 2) / 2)),
        (GMCCFilter(), "d", lambda e: np.exp(-(abs(e[-1]) ** 4) / 2)),
        (MEEFilter(), "d", potential),
        (MEEFilter(), "D", potential),
        (MEEFilter(), "F", potential),
        (MEEFilter(alpha=1), "d", lambda e: np.log(potential(e) + 0.01)),
        (MEEFilter(alpha=3), "d", lambda e: (potential(e) + 0.01) ** 2 / 2),
    ],
)
def test_each_update_is_the_gradient_by_finite_differences(rng, block, dtype, merit):
    x, desired = noise(rng, 40, dtype), noise(rng, 40, dtype)
    block = block.replace(length=3, kernel_size=1, step_size=1e-5, track_offset=False)
    before, after = run(block, x, desired).weights[-2:]
    windows = windows_of(x.astype(complex), 3)
    slope = np.zeros(3, complex)
    for nudge in *np.eye(3), *1j * np.eye(3):
        ends = [merit(desired[-11:] - windows[-11:] @ (before + h * nudge)) for h in (1e-6, -1e-6)]
        slope += nudge * (ends[0] - ends[1]) / 2e-6
    power = 3 * np.mean(abs(x) ** 2)
    if isinstance(block, MEEFilter):
        spread = (abs(windows[-1] - windows[-11:-1]) ** 2).sum()
        expected = 40e-5 * slope / (spread + 0.2 * power)
    else:
        expected = 1e-5 * slope / ((abs(windows[-1]) ** 2).sum() + 0.01 * power)
    np.testing.assert_allclose(after - before, expected, rtol=2e-3)


def test_never_looks_ahead(rng):
    x, desired = rng.standard_normal((2, 200))
    whole = run(MEEFilter(), x, desired).output
    for n in 0, 3, 100:
        changed = np.r_[desired[:n], 99.0]
        np.testing.assert_array_equal(run(MEEFilter(), x[: n + 1], changed).output, whole[: n + 1])


def test_a_diverging_filter_names_the_setting(rng):
    x = rng.standard_normal(2000)
    with pytest.raises(CorrflowError, match=r"diverged\. Lower step_size"):
        run(LMSFilter(step_size=0.15), x, x)
    assert abs(run(LMSFilter(step_size=0.08), x, x).error[-100:]).max() < 0.01


def test_freezes_saves_and_loads(tmp_path):
    x, desired, _ = changing_plant(0, 0.05)
    first = run(MCCFilter(train_for=3000, save_to=tmp_path / "model.npz"), x, desired)
    assert (first.weights[2999:] == first.weights[-1]).all()
    again = MCCFilter(frozen=True, load_from=tmp_path / "model.npz")
    np.testing.assert_array_equal(run(again, x, desired).output[3000:], first.output[3000:])
    with pytest.raises(CorrflowError, match="saved for 16 real weights; here it is"):
        run(again.replace(length=12), x, desired)


def test_cancels_an_echo_of_speech_under_kitchen_noise(data, rng):
    speech = np.concatenate([soundfile.read(p)[0] for p in sorted(data.glob("speech/*.wav"))])
    dishes = soundfile.read(data / "noise/dishes.wav")[0][: len(speech)]
    echo = np.convolve(speech, rng.standard_normal(32) * 0.9 ** np.arange(32))[: len(speech)]
    heard = echo + dishes * 0.3 * echo.std() / dishes.std()

    def left(cls):
        return (
            np.mean((run(cls(length=32), speech, heard).output - echo)[16_000:] ** 2) / echo.var()
        )

    assert left(MCCFilter) < left(NLMSFilter) < 0.1
    assert left(MCCRLSFilter) < left(RLSFilter) < 0.1


@pytest.mark.parametrize("dtype", "dD")
def test_batch_mee_maximises_the_information_potential(rng, dtype):
    x = noise(rng, 100, dtype)
    desired = np.convolve(x, [1, -0.5])[:100] + 0.3 * rng.standard_t(2, 100) + 7
    block = BatchMEEFilter(length=2, kernel_size=0.5, partners=99)
    weights = block(x, desired, outputs=["weights"])

    def merit(weights):
        errors = (desired - windows_of(x, 2) @ weights)[1:]
        return np.exp(-(abs(errors[:, None] - errors) ** 2)).sum()

    nudges = 1e-3 * noise(rng, 20, dtype).reshape(10, 2)
    assert all(merit(weights + sign * n) < merit(weights) for n in nudges for sign in (1, -1))


def test_batch_mee_ignores_impulses_and_offsets():
    x, desired, plant = changing_plant(0, 0.2)
    result = run(BatchMEEFilter(keep_baseline=False), x[4000:], desired[4000:] + 50)
    assert ((result.weights - plant) ** 2).sum() < 2e-4
    assert abs(np.median(result.error)) < 0.01
    assert not run(BatchMEEFilter(), np.zeros(99), np.zeros(99)).output.any()


def test_oja_finds_the_principal_component(rng):
    x = 1e4 * rng.standard_normal((10_000, 4)) @ (np.eye(4) + 0.5) + 1e6
    principal = np.linalg.eigh(np.cov(x.T))[1][:, -1]
    assert abs(blocks.OjaNeuron()(x, outputs=["y", "weights"]).weights[-1] @ principal) > 0.995


@pytest.mark.parametrize(("seek", "sigma", "axis"), [("least", 1, 0), ("greatest", 1.5, 1)])
def test_entropy_tells_a_uniform_axis_from_a_gaussian_one(seek, sigma, axis):
    cosines = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        x = np.c_[random.uniform(-(3**0.5), 3**0.5, 20_000), random.normal(0, sigma, 20_000)]
        found = blocks.EntropyNeuron(seek=seek)(1e-6 * x, seed=seed, outputs=["y", "weights"])
        cosines.append(abs(found.weights[-1, axis]))
    assert np.mean(np.array(cosines) > 0.95) >= 0.9  # a start on the Gaussian axis may stay there
