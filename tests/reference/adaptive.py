"""The adaptive rules that no library has, in NumPy, with a fixed kernel size and no bias."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize


def windows_of(x, length):
    """Each sample's window, newest sample first."""
    return sliding_window_view(np.pad(x, (length - 1, 0)), length)[:, ::-1]


def batch_mee(x, desired, length, partners, most):
    """The fixed point over random pairs, with the kernel at the errors' scale. Gives the output."""
    rows = np.linspace(length, len(x) - 1, min(len(x) - length, most)).astype(int)
    windows, wanted = windows_of(x, length)[rows], desired[rows]
    shifts = 1 + np.random.default_rng(0).choice(len(rows) - 1, partners, replace=False)
    others, centred = (
        (np.arange(len(rows)) + shifts[:, None]) % len(rows),
        windows - windows.mean(0),
    )
    weights, adjoint = np.zeros(length, x.dtype), centred.conj().T.copy()
    for _ in range(100):
        errors = wanted - windows @ weights
        size = np.quantile(abs(errors - np.median(errors)), 0.75) / 1.15
        changes = errors - errors[others]
        closeness = np.exp(abs(changes) ** 2 / (-4 * size**2))
        pulls = closeness * changes
        forces = pulls.sum(0) - sum(map(np.roll, pulls, shifts))
        step = np.linalg.solve((adjoint * (2 * closeness.sum(0))) @ centred, adjoint @ forces)
        weights += step
        if not abs(centred @ step).mean() > 1e-4 * size:
            break
    return np.convolve(x, weights)[: len(x)] + np.median(errors)


def correntropy_matching(x, points, length, most):
    """Match the autocorrentropy of independent symbols, by L-BFGS. Gives the output."""
    size, lags = 2 * points.std(), range(1, 2 * length + 1)
    target = np.exp(-(abs(np.subtract.outer(points, points) / size) ** 2) / 2).mean()
    rows = windows_of(x[:most] / x[:most].std(), length).astype(complex)

    def cost(parts):
        y, value, slope = rows @ parts.view(complex), 0.0, np.zeros(len(rows), complex)
        for lag in lags:
            change = y[lag:] - y[:-lag]
            closeness = np.exp((change.real**2 + change.imag**2) * -0.5)
            excess = closeness.mean() - target
            change *= closeness * (2 * excess / len(change))
            slope[lag:] -= change
            slope[:-lag] += change
            value += excess**2
        return 1e4 * value, 1e4 * (slope.conj() @ rows).conj().view(float)

    options = {"maxiter": 100, "ftol": 1e-5}
    best = minimize(cost, np.eye(2 * length)[0] / 2, jac=True, method="L-BFGS-B", options=options)
    return np.convolve(x, best.x.view(complex) * size / x[:most].std())[: len(x)]


def neuron(x, step, memory=0):
    """Oja's rule or, with a memory, the gradient of entropy. Gives the output."""
    centred, y = (x - x.mean(axis=0)) / (x.std() or 1), np.empty(len(x))
    direction = np.full(x.shape[1], x.shape[1] ** -0.5)
    for n, point in enumerate(centred):
        y[n] = output = direction @ point
        if memory:
            changes = point - centred[max(n - memory, 0) : n]
            gaps = changes @ direction
            closeness = np.exp(-4 * gaps**2)
            direction += 8 * step / (closeness.sum() + 0.01) * (closeness * gaps) @ changes
        else:
            direction += step * output * (point - output * direction)
        direction /= np.sqrt(direction @ direction)
    return y
