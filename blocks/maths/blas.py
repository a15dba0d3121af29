"""Helpers for calling BLAS, the matrix library under NumPy and SciPy."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

_FEW_PRODUCTS = 36
_lock = threading.Lock()
_limits: list[Any] = []
"""The limits in force, one for each caller. The first remembers the original setting."""


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module("scipy.linalg")  # only a loaded one is found
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside the `with` block.

    NumPy and SciPy each bring their own BLAS, whose idle threads spin. Code that goes from one to
    the other then waits for cores, up to ten times as long as it works.
    """
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def row_products(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """Return a · bᵀ of real matrices. For a few long rows, BLAS takes several times too long."""
    if len(a) * len(b) > _FEW_PRODUCTS:
        return np.asarray(a @ b.T)
    sums = np.empty((len(a), len(b)), a.dtype)
    _multiply_rows(np.ascontiguousarray(a), np.ascontiguousarray(b), sums)
    return sums


@kernel(reorder=True)
def _multiply_rows(a: NDArray[Any], b: NDArray[Any], sums: NDArray[Any]) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            total = a.dtype.type(0)
            for n in range(a.shape[1]):
                total += a[i, n] * b[j, n]
            sums[i, j] = total


def gram(rows: NDArray[Any]) -> NDArray[Any]:
    """Return rowsᴴ · rows.

    Complex rows are multiplied as a real matrix by itself, which halves the work and needs no
    conjugated copy.
    """
    real = rows.view(rows.real.dtype)
    sums: NDArray[Any] = real.T @ real
    if np.iscomplexobj(rows):
        sums = sums[::2, ::2] + sums[1::2, 1::2] + 1j * (sums[::2, 1::2] - sums[1::2, ::2])
    return sums
