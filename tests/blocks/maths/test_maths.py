import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from corrflow.blocks.maths.blas import one_blas_thread
from corrflow.blocks.maths.kernels import gaussian, generalized_gaussian, laplacian, quick_gaussian
from corrflow.blocks.maths.robust import centre_and_scale, median, order_statistic
from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store


@kernel
def all_kernels(errors, values):
    for n in range(0, len(errors), LANES):
        error = load(errors, n)
        store(values[0], n, gaussian(error, 1.7))
        store(values[1], n, laplacian(error, 1.7))
        store(values[2], n, generalized_gaussian(error, 0.6, 1.7))
    for n in range(len(errors)):
        values[3, n] = generalized_gaussian(errors[n], 3.5, 1.7)


@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-6), ("f8", 1e-14), ("c8", 1e-6)])
def test_kernels(rng, dtype, error):
    errors = np.r_[0, 1e-30, 1e30, np.inf, np.nan, rng.standard_cauchy(1000)].astype(dtype)
    if dtype == "c8":
        errors = np.delete(errors, 3) * np.complex64(0.6 + 0.8j)
    values = np.empty((4, len(errors)), errors.real.dtype)
    all_kernels(errors, values)
    u = abs(errors.astype(complex)) / 1.7
    np.testing.assert_allclose(values, np.exp([-(u**2) / 2, -u, -(u**0.6), -(u**3.5)]), atol=error)


@pytest.mark.parametrize("dtype", "fd")
def test_order_statistics_of_awkward_samples(rng, dtype):
    for length in [*range(1, 70), 2048, 5001]:
        normal = rng.standard_normal(length)
        for x in (
            normal,
            np.sort(normal),
            np.round(normal / 2),
            normal > 1,
            normal < 1,
            np.sinh(20 * normal),
            3e38 * np.sign(normal),
            np.sign(normal) + normal / 1000,
            1 + np.round(normal * 3) * np.finfo(dtype).eps,
        ):
            x = x.astype(dtype)
            for rank in 0, length // 3, length - 1:
                assert order_statistic(x, rank) == np.sort(x)[rank]
            assert median(x) == pytest.approx(np.median(x.astype(float)), rel=1e-6)


def test_robust_scale(rng):
    x = 3 * rng.standard_normal(200_000)
    assert centre_and_scale(x + 10) == pytest.approx((10, 3), rel=0.01)
    assert centre_and_scale(x.view(complex) + 9j) == pytest.approx((9j, 3 * 2**0.5), rel=0.01)
    assert centre_and_scale(np.full(9, 4)) == (4, 0)
    assert centre_and_scale(np.r_[np.zeros(96), 1, -1, 1, 1e30]) == (0, 0.05)


def test_blas_gets_its_threads_back_after_users_that_overlap():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with one_blas_thread(), threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}


def test_the_quick_gaussian():
    errors = np.r_[np.linspace(0, 20, 400), 1e200]
    found = [quick_gaussian(error, 1.7) for error in errors]
    np.testing.assert_allclose(found, np.exp(-((errors.clip(max=99) / 1.7) ** 2) / 2), atol=1e-11)
