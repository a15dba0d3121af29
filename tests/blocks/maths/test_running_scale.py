import numpy as np
import pytest

from corrflow.blocks.maths.running_scale import REFRESH, WINDOW, running_scale, scale_memory


def scales(magnitudes, dtype=np.float64):
    memory = scale_memory(dtype)
    return np.array([running_scale(memory, value) for value in np.asarray(magnitudes, dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1e-6, 1e4])
def test_is_the_upper_quartile_of_the_last_values(rng, dtype, size):
    magnitudes = size * abs(rng.standard_cauchy(1000))
    found = scales(magnitudes, dtype)
    for count in range(1, 1001):
        seen = count if count < REFRESH else count - count % REFRESH
        window = np.sort(magnitudes[:seen][-WINDOW:])
        assert found[count - 1] == pytest.approx(window[3 * len(window) // 4] / 1.15, rel=1e-6)


def test_gives_sigma_for_gaussian_errors(rng):
    assert scales(abs(rng.normal(0, 3, 20_000))).mean() == pytest.approx(3, rel=0.04)


def test_wakes_from_silence_at_once():
    found = scales([0] * 100 + [2])
    assert not found[:100].any()
    assert found[100] == 1.25 * 2 / WINDOW


def test_stays_finite_when_the_errors_do_not():
    assert np.isfinite(scales([1, np.nan, np.inf] * 50)).all()


@pytest.mark.parametrize("levels", [3, 20, 300])
def test_ties_and_leaps_of_the_level_do_not_mislead_it(rng, levels):
    magnitudes = rng.integers(1, levels, 3200) * 10.0 ** rng.integers(-3, 3, 16).repeat(200)
    windows = np.lib.stride_tricks.sliding_window_view(magnitudes, WINDOW)[::REFRESH]
    quartiles = np.sort(windows)[:, 3 * WINDOW // 4]
    np.testing.assert_allclose(scales(magnitudes)[WINDOW - 1 :: REFRESH], quartiles / 1.15)
