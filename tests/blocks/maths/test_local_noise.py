import numpy as np
import pytest
import scipy.signal

from corrflow.blocks.maths.local_noise import (
    REACH,
    cell_for,
    local_noise,
    measure_noise,
    request_context,
)
from corrflow.blocks.maths.sorting import column_medians, sort_columns, sorting_network
from corrflow.runtime import Block, In, Inlet, Number, Out, Real, kernel
from corrflow.runtime.simd import LANES, store

N = 200_000


@pytest.fixture
def gaussian(rng):
    return rng.standard_normal(N).astype("f4")


@pytest.mark.parametrize("size", [2, 9, 64])
def test_column_medians_of_any_height(rng, size):
    for height in size, 2 * size + 1:
        table = rng.integers(0, 50, (height, LANES)).astype(float)
        expected = np.sort(table, axis=0), np.median(table, axis=0)
        found = np.empty(LANES)
        _store_medians(table.reshape(-1), found)
        assert np.array_equal(table, expected[0])
        assert np.array_equal(found, expected[1])


@kernel
def _store_medians(table, found):
    store(found, 0, column_medians(table))


@pytest.mark.parametrize("size", [2, 9, 64])
def test_sorting_network_sorts(rng, size):
    table = rng.standard_normal((size, LANES)).astype("f4")
    expected = np.sort(table, axis=0)
    sort_columns(table.reshape(-1), sorting_network(size))
    assert np.array_equal(table, expected)


@pytest.mark.parametrize("cell", [64, 320])
@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_steady_noise_is_measured_as_well_as_by_a_long_window(rng, dtype, cell):
    x = rng.standard_normal(N) if dtype == "f4" else rng.standard_normal((N, 2)) @ [1, 1j] / 2**0.5
    centre, scale = local_noise((3 * x + 5).astype(dtype), cell)
    # The median and the MAD of 2,048 samples have standard errors of 2.8% and 2.6% of the scale.
    assert np.sqrt(np.mean(abs(centre - 5) ** 2)) < 3 * 0.028
    assert np.sqrt(np.mean((scale - 3) ** 2)) < 3 * 0.026


def test_coloured_noise_has_its_whole_rms(gaussian):
    x = scipy.signal.lfilter([0.19**0.5], [1, -0.9], gaussian).astype("f4")
    assert local_noise(x)[1].mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("quiet", [0, 0.01, 0.1, 0.5, 0.7])
@pytest.mark.parametrize("stretch", [500, 1500])
def test_steps_of_the_level_do_not_lower_the_scale_of_the_loud_side(gaussian, quiet, stretch):
    is_loud = np.arange(N) // stretch % 2 == 1
    scale = local_noise(gaussian * np.where(is_loud, 1, quiet).astype("f4"))[1]
    assert scale[is_loud].min() > 0.7 and scale[is_loud].mean() > 0.85
    if quiet <= 0.1:
        assert scale[is_loud].mean() == pytest.approx(1, abs=0.04)
        assert np.median(scale[~is_loud]) == pytest.approx(quiet, rel=0.2)


@pytest.mark.parametrize(("slope", "error"), [(0.5 / 2000, 0.05), (5 / 2000, 0.2)])
def test_the_centre_follows_a_drift(gaussian, slope, error):
    drift = slope * np.arange(N, dtype="f4")
    centre, scale = local_noise(gaussian + drift)
    assert np.std(centre - drift) < error and scale.mean() == pytest.approx(1, abs=0.03)


def test_the_centre_follows_a_step(gaussian):
    steps = 30 * (np.arange(N) // 3000 % 2).astype("f4")
    centre, scale = local_noise(gaussian + steps)
    assert np.mean(abs(centre - steps) > 0.5) < 0.01
    assert np.median(scale) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("length", "period"), [(1, 5), (20, 70), (190, 1000), (1000, 4000)])
def test_dense_pulses_are_not_noise(gaussian, length, period):
    x = gaussian + np.float32(50) * (np.arange(N) % period >= period - length)
    centre, scale = local_noise(x, cell_for(length))
    assert abs(centre).max() < 0.3 and scale.max() < 1.25


@pytest.mark.parametrize("steps", [0.3, 0.5, 0.7, 1, 2])
def test_quantised_noise_has_its_rms(gaussian, steps):
    x = np.round(steps * gaussian)
    np.testing.assert_allclose(local_noise(x)[1], x.std(), rtol=0.15)


def test_noise_free_pulses_stand_out():
    x = np.zeros(9000, "f4")
    x[1000:1100], x[3000:3150], x[5000] = 2, np.hanning(150), 1e-9
    centre, scale = local_noise(x)
    assert not centre.any() and not scale.any()
    train = (np.arange(9000) % 100 < 10).astype("f4")
    centre, scale = local_noise(train)
    assert np.array_equal((train > centre + 6 * scale)[100:-100], train[100:-100])


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_any_scale_and_a_huge_outlier(gaussian, factor):
    x = gaussian * np.float32(factor)
    x[5000] = 3e38
    np.testing.assert_allclose(local_noise(x)[1] / factor, local_noise(gaussian)[1], rtol=0.01)


@pytest.mark.parametrize("length", [0, 1, 2, 30, 100])
def test_short_records(gaussian, length):
    centre, scale = local_noise(gaussian[:length])
    assert len(centre) == len(scale) == length and np.isfinite([centre, scale]).all()
    if length >= 30:
        np.testing.assert_allclose(scale, gaussian[:length].std(), rtol=0.3)


class NoiseScale(Block):
    """The local scale of the noise."""

    def setup(self, x: Inlet) -> None:
        request_context(x, 128)

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        scale = measure_noise(x, 128)[1]
        for n in range(len(y)):
            y[n] = scale[n // 128]


def test_a_block_gets_the_whole_record_s_estimate_in_any_chunks(gaussian):
    x = (gaussian * (1 + np.arange(N) // 5000 % 3))[:30_011].astype("f4")
    stream = NoiseScale().stream()
    parts = [stream(x[n : n + 777]) for n in range(0, len(x), 777)] + [stream.finish()]
    assert np.array_equal(np.concatenate(parts), local_noise(x, 128)[1])


def test_an_estimate_depends_on_no_more_than_its_reach(gaussian):
    changed = gaussian.copy()
    changed[: 6400 - 64 * REACH] = changed[6464 + 64 * REACH :] = 1000
    for before, after in zip(local_noise(gaussian), local_noise(changed), strict=True):
        assert before[6400] == after[6400]
