"""Wiener filters, regression and temporal PCA. Each fits a record and is applied to it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg
from scipy import signal as dsp
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import HuberRegressor, RANSACRegressor

from corrflow import blocks

from . import RATE, Same, job


def system(signal, block):
    x = signal()
    return {"x": x, "desired": np.tanh(x) + np.roll(x, 1) / 2 + signal() / 10}


def plane(signal, block):
    x = signal(3)
    return {"x": x, "desired": x.sum(axis=1) + signal() / 10}


def correlation(a, b, lags):
    """Σ a[n] · b[n − lag], in the quicker way."""
    if lags < 100:
        return np.correlate(np.append(a, np.zeros(lags - 1, a.dtype)), b)
    size = fft.next_fast_len(len(a) + lags, real=True)
    spectrum = fft.rfft(a, size)
    return fft.irfft(spectrum * (spectrum if a is b else fft.rfft(b, size)).conj(), size)[:lags]


def convolution(x, taps):
    return (np.convolve if len(x) * len(taps) < 1e6 or len(taps) < 64 else dsp.oaconvolve)(x, taps)[
        : len(x)
    ]


def cross_validated(design, target):
    """A ridge fit's output, with the ridge of least generalised cross-validation error."""
    design, level = design - design.mean(axis=0), target.mean()
    powers, axes = np.linalg.eigh(design.T @ design)
    pull, ridges = (target - level) @ design @ axes, len(target) * np.logspace(-8, 6, 29)
    gains = 1 / (powers + ridges[:, None])
    errors = len(target) * target.var() - gains * (2 - powers * gains) @ pull**2
    best = (errors / (len(target) - gains @ powers) ** 2).argmin()
    return design @ (axes @ (gains[best] * pull)) + level


@job(blocks.WienerFilter, small={"length": 32}, large={"length": 400}, inputs=system, shortest=1009)
def _(block, x, desired):
    def levinson():
        u, level = x - x.mean(), desired.mean()
        own, cross = (correlation(a, u, block.length) for a in (u, desired - level))
        return convolution(u, linalg.solve_toeplitz(own, cross)) + level

    # It takes the record to have zeros on either side, which is not quite least squares.
    return {"SciPy solve_toeplitz": Same(levinson, 0.02)}


@job(blocks.CorrentropyWienerFilter, small={}, large={"length": 30}, inputs=system, shortest=1009)
def _(block, x, desired):
    def numpy():
        centres = np.linspace(*np.percentile(x, [0.5, 99.5]), block.bumps, dtype=x.dtype)
        bumps = np.exp(-0.5 * ((x[:, None] - centres) / (1.5 * (centres[1] - centres[0]))) ** 2)
        windows = sliding_window_view(np.c_[x, bumps].ravel(), block.length * (block.bumps + 1))
        return cross_validated(windows[:: block.bumps + 1], desired[block.length - 1 :])

    return {"NumPy": numpy}


@job(blocks.RBFNetwork, small={}, large={"hidden": 300}, inputs=system, shortest=1009)
def _(block, x, desired):
    def scipy():
        windows = np.ascontiguousarray(sliding_window_view(x, block.length))
        centres = windows[:: len(windows) // block.hidden][: block.hidden]
        squares = cdist(windows, centres, "sqeuclidean")
        bumps = np.exp(squares * (-0.5 / np.median(pdist(centres)) ** 2))
        return cross_validated(np.c_[windows, bumps], desired[block.length - 1 :])

    return {"SciPy and NumPy": scipy}


def powers(x, degree):
    terms = [x.T]
    while len(terms) < degree:
        terms.append(terms[-1] * x.T)
    return np.vstack([np.ones(len(x)), *terms])


@job(blocks.LeastSquaresRegression, large={"degree": 3}, inputs=plane)
def _(block, x, desired):
    def normal_equations():
        design = powers(x, block.degree)
        return np.linalg.solve(design @ design.T, design @ desired) @ design

    return {"NumPy normal equations": Same(normal_equations)}


@job(blocks.CorrentropyRegression, large={"degree": 3}, inputs=plane)
def _(block, x, desired):
    def fit(peer):
        design = powers(x, block.degree)[1:].T
        return peer.fit(design, desired).predict(design)

    return {
        "scikit-learn HuberRegressor": Same(lambda: fit(HuberRegressor()), 0.01),
        "scikit-learn RANSACRegressor": lambda: fit(RANSACRegressor(random_state=0)),
    }


def along_the_first_eigenvector(function, x):
    """By each of two solvers."""

    def through(solve):
        vector = solve(linalg.toeplitz(function()))[1][:, 0]
        return convolution(x(), vector * np.sign(vector[0]))

    return {
        "SciPy eigh": lambda: through(lambda m: linalg.eigh(m, subset_by_index=[len(m) - 1] * 2)),
        "SciPy eigsh": lambda: through(lambda m: eigsh(m, 1, which="LA", tol=1e-9)),
    }


@job(blocks.TemporalPCA, small={}, large={"lags": 1000}, shortest=1009)
def _(block, x):
    def function():
        u = x - x.mean()
        return correlation(u, u, block.lags)

    peers = along_the_first_eigenvector(function, lambda: x - x.mean())
    return {name: Same(work, 1e-4) for name, work in peers.items()}


@job(blocks.CorrentropyTemporalPCA, small={}, large={"lags": 1000}, shortest=1009)
def _(block, x):
    def function():
        u = x * (0.6745 * 0.5**0.5 / np.median(abs(x - np.median(x))))
        means = [
            np.exp(-np.square(u[lag:] - u[: len(u) - lag])).mean() for lag in range(block.lags)
        ]
        return means - np.mean(means)

    return along_the_first_eigenvector(function, lambda: x * np.exp(-0.5 * x * x))


@job(blocks.ToneScore, inputs=lambda signal, block: {"x": signal()})
def _(block, x):
    def scipy():
        size = fft.next_fast_len(4 * len(x), real=True)
        peak = abs(fft.rfft(x - x.mean(), size)).argmax() / size
        return abs(peak - block.frequency / RATE) <= block.tolerance

    return {"SciPy rfft": scipy}
