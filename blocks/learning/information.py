"""Quadratic mutual information between outputs and fixed targets, with its gradient.

Every term is a mean of coupling[i, j] · k(yᵢ − yⱼ), where the coupling comes from the targets
alone, and so is made once for a whole fit.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, exp2, load, maximum, store, total, zeros

from ..common.training import Values
from ..maths.blas import one_blas_thread
from ..maths.kernels import LOG2_E

Measure = Callable[[Values], tuple[float, Values]]
"""From points to a value and its gradient."""


def euclidean_qmi(similarity: Values, size: float) -> Measure:
    """V_joint + V_marginal − 2·V_cross, given the targets' kernel matrix and a Parzen window."""
    coupling = np.array(similarity, np.float32)
    coupling -= coupling.mean(axis=0, dtype=float).astype(np.float32)
    coupling -= coupling.mean(axis=1, keepdims=True)
    return lambda outputs: _potential(outputs, coupling, size)


def cauchy_schwarz_qmi(similarity: Values, size: float) -> Measure:
    """log(V_joint · V_marginal / V_cross²), likewise."""
    means = similarity.mean(axis=0)
    terms = similarity, np.full_like(similarity, means.mean()), (means + means[:, None]) / 2
    couplings = [term.astype(np.float32) for term in terms]

    def measure(outputs: Values) -> tuple[float, Values]:
        value, gradient = 0.0, np.zeros_like(outputs)
        for power, coupling in zip((1, 1, -2), couplings, strict=True):
            potential, forces = _potential(outputs, coupling, size)
            value += power * math.log(potential)
            gradient += power / potential * forces
        return value, gradient

    return measure


@one_blas_thread()
def descend(cost: Measure, start: Values, steps: int, **settings: Any) -> tuple[float, Values]:
    """At most so many L-BFGS steps on an array of any shape: the least cost, and where it is."""
    from scipy.optimize import minimize

    def flattened(point: Values) -> tuple[float, Values]:
        value, gradient = cost(point.reshape(start.shape))
        return value, gradient.ravel()

    options = {"maxiter": steps, "ftol": settings.pop("tolerance", 1e-5), "gtol": 1e-12}
    found = minimize(
        flattened, start.ravel(), jac=True, method="L-BFGS-B", options=options, **settings
    )
    return float(found.fun), found.x.reshape(start.shape)


def _potential(outputs: Values, coupling: Values, size: float) -> tuple[float, Values]:
    unit = 2 * size / math.sqrt(LOG2_E)  # in which the kernel is 2^(−distance²)
    columns = np.ascontiguousarray(outputs.T / unit, np.float32)
    pulls = np.empty(outputs.shape)
    value = _sum_pairs(columns, coupling, np.empty(len(outputs), np.float32), pulls)
    return value / coupling.size, pulls * (unit / size**2 / coupling.size)


@kernel(inline=False)
def _sum_pairs(columns: Values, coupling: Values, terms: Values, pulls: Values) -> float:
    value = 0.0
    for i in range(len(terms)):
        sums, row = zeros(terms), coupling[i]
        for n in range(0, len(terms), LANES):
            exponent = zeros(terms)
            for k in range(len(columns)):
                exponent -= abs2(load(columns[k], n) - columns[k, i])
            term = exp2(maximum(exponent, -60.0)) * load(row, n)
            store(terms, n, term)
            sums += term
        value += total(sums)
        for k in range(len(columns)):
            sums, column = zeros(terms), columns[k]
            for n in range(0, len(terms), LANES):
                sums += load(terms, n) * (load(column, n) - column[i])
            pulls[i, k] = total(sums)
    return value
