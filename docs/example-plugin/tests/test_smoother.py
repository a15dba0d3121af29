import numpy as np
from corrflow_smoother import ModeSmoother

from corrflow.runtime import check_block


def test_conforms():
    check_block(ModeSmoother)


def test_a_wide_kernel_gives_the_moving_average():
    x = np.random.default_rng(0).standard_normal(100)
    y = ModeSmoother(reach=2, kernel_size=1e6)(x)
    np.testing.assert_allclose(y[2:-2], np.convolve(x, np.ones(5) / 5, "valid"), atol=1e-9)
