"""What the adaptive filters do with offsets, extreme levels and several references."""

import numpy as np
import pytest
from reference.adaptive import windows_of

from corrflow import blocks
from corrflow.runtime import CorrflowError

FILTERS = [
    blocks.NLMSFilter, blocks.LMSFilter, blocks.SignErrorFilter, blocks.RLSFilter,
    blocks.MCCFilter, blocks.GMCCFilter, blocks.MCCRLSFilter, blocks.MEEFilter,
    blocks.BatchMEEFilter,
]  # fmt: skip
# Each joint filter is compiled anew, so the quick tests take one for each kind of update.
QUICK = blocks.MCCRLSFilter, blocks.MEEFilter, blocks.BatchMEEFilter
JOINT = [cls if cls in QUICK else pytest.param(cls, marks=pytest.mark.slow) for cls in FILTERS]
COUNT = 6000


def run(block, x, desired):
    return block(x, desired, outputs=["output", "error", "weights"])


def plant(rng, channels, dtype="d"):
    """The references, their filters of four taps, what these make of them, and a little noise."""

    def noise(*shape):
        real, imag = rng.standard_normal((2, *shape))
        return real + 1j * imag if dtype in "FD" else real

    x, taps = noise(COUNT, channels), noise(channels, 4) / 2
    coupled = sum(np.convolve(column, h)[:COUNT] for column, h in zip(x.T, taps, strict=True))
    return x, taps, coupled, 0.01 * noise(COUNT)


def last_taps(block, weights):
    return weights.T if isinstance(block, blocks.BatchMEEFilter) else weights[-1]


@pytest.mark.parametrize("cls", FILTERS)
@pytest.mark.parametrize(("offset", "tolerance"), [(0, 0.015), (100, 0.06)])
def test_error_keeps_the_baseline(cls, offset, tolerance, rng):
    x, taps, coupled, noise = plant(rng, 1)
    block, desired = cls(length=4), coupled + noise + 3
    result = run(block, x[:, 0] + offset, desired)
    assert np.mean((result.error[-2000:] - 3) ** 2) ** 0.5 < tolerance
    np.testing.assert_allclose(result.output + result.error, desired)
    np.testing.assert_allclose(last_taps(block, result.weights), taps[0], atol=0.01)
    without = run(block.replace(keep_baseline=False), x[:, 0] + offset, desired)
    assert np.mean(without.error[-2000:] ** 2) ** 0.5 < 0.015


@pytest.mark.parametrize("cls", FILTERS)
@pytest.mark.parametrize("dtype", ["f", pytest.param("F", marks=pytest.mark.slow)])
def test_single_precision_learns_at_any_level(cls, dtype, rng):
    x, _, coupled, noise = plant(rng, 1, dtype)
    for x_level, level in [
        (1e20,) * 2,
        (1e35,) * 2,
        (1e-30,) * 2,
        (1e-35,) * 2,
        (1e25, 1),
        (1, 1e-30),
    ]:
        inputs = (x[:, 0] * x_level).astype(dtype), ((coupled + noise) * level).astype(dtype)
        error = run(cls(length=4), *inputs).error
        assert error.dtype == dtype
        assert (error[-2000:] / np.float64(level)).std() < 1.3 * noise.std(), (x_level, level)


@pytest.mark.parametrize("cls", [blocks.OjaNeuron, blocks.EntropyNeuron])
@pytest.mark.parametrize("level", [1e-35, 1e35])
def test_neurons_learn_at_any_level(cls, level, rng):
    x = (level * rng.standard_normal((COUNT, 2)) * [1, 4]).astype("f")
    assert abs(cls()(x, outputs=["y", "weights"]).weights[-1, 1]) > 0.95


@pytest.mark.parametrize("level", [1e-200, 1e200])
def test_levels_beyond_double_precision_are_refused(level, rng):
    x = level * rng.standard_normal(500)
    with pytest.raises(CorrflowError, match=r"(?i)scale it first"):
        run(blocks.NLMSFilter(), x, x)


@pytest.mark.parametrize("cls", JOINT)
def test_joint_channels_in_their_own_units(cls, rng):
    x, taps, coupled, noise = plant(rng, 3)
    block, units = cls(length=4, joint=True), np.array([1, 1e-6, 1e4])
    result = run(block, (x + np.array([0, 50, -7])) * units, coupled + noise + 3)
    np.testing.assert_allclose(last_taps(block, result.weights) * units[:, None], taps, atol=0.01)
    assert np.mean((result.error[-2000:] - 3) ** 2) ** 0.5 < 0.08


@pytest.mark.parametrize("dtype", ["d", pytest.param("D", marks=pytest.mark.slow)])
def test_joint_rls_solves_the_weighted_least_squares_problem(dtype, rng):
    x, _, coupled, noise = plant(rng, 2, dtype)
    desired, roots = coupled + 100 * noise, 0.99 ** (np.arange(COUNT)[::-1] / 2)
    rows = np.hstack([windows_of(column, 4) for column in x.T])
    expected = np.linalg.lstsq(rows * roots[:, None], desired * roots)[0]
    block = blocks.MCCRLSFilter(
        length=4, joint=True, forgetting=0.99, kernel_size=1e9, track_offset=False
    )
    np.testing.assert_allclose(run(block, x, desired).weights[-1].ravel(), expected, atol=1e-9)


def test_joint_channels_may_be_silent_or_start_late(rng):
    x, taps, _, noise = plant(rng, 3)
    x[:1000], x[:2000, 1], x[:, 2] = 0, 0, 5
    coupled = sum(np.convolve(x[:, k], taps[k])[:COUNT] for k in range(2))
    result = run(blocks.MEEFilter(length=4, joint=True), x, coupled + noise)
    np.testing.assert_allclose(result.weights[-1, :2], taps[:2], atol=0.01)
    assert result.error[-1000:].std() < 0.015


def test_a_joint_filter_streams_saves_and_loads(rng, tmp_path):
    x, _, coupled, noise = plant(rng, 3)
    x, desired, path = x * [1, 9, 0.1] + 4, coupled + noise, tmp_path / "model.npz"
    block = blocks.MEEFilter(length=4, joint=True, train_for=3000)
    whole = run(block.replace(save_to=path), x, desired)
    stream = block.stream(outputs=["output", "error", "weights"])
    pieces = [stream(x[n : n + 77], desired[n : n + 77]).error for n in range(0, COUNT, 77)]
    np.testing.assert_array_equal(np.concatenate(pieces), whole.error)
    again = run(block.replace(frozen=True, load_from=path), x, desired)
    np.testing.assert_array_equal(again.error[3000:], whole.error[3000:])


def test_channels_stay_apart_unless_joint(rng):
    x, _, coupled, _ = plant(rng, 3)
    assert run(blocks.NLMSFilter(), x, coupled).error.shape == (COUNT, 3)
    single = run(blocks.NLMSFilter(joint=True), x[:, 0], coupled).error
    np.testing.assert_array_equal(single, run(blocks.NLMSFilter(), x[:, 0], coupled).error)
    with pytest.raises(CorrflowError, match="length: must be at most 170"):
        run(blocks.RLSFilter(length=200, joint=True), x, coupled)
