"""Problems with known answers, and plain NumPy versions, for the learning tests and benchmark."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from corrflow.blocks import MackeyGlassSource


def nmse_db(estimate, truth):
    return 10 * np.log10(np.mean((estimate - truth) ** 2) / np.var(truth))


def sir_db(estimate, truth):
    """From the gains of a least-squares fit to sources of unit variance."""
    truth = (truth - truth.mean(axis=0)) / truth.std(axis=0)
    powers = np.linalg.lstsq(truth, estimate - estimate.mean(axis=0))[0] ** 2
    return np.mean(10 * np.log10(powers.max(axis=0) / (powers.sum(axis=0) - powers.max(axis=0))))


def jacobi_ica(x):
    """Shannon ICA in NumPy: 16 binned Parzen entropies for each pair, in up to six sweeps."""
    variances, axes = np.linalg.eigh(np.cov(x.T))
    white = ((x - x.mean(axis=0)) @ axes / np.sqrt(variances)).T.copy()
    cell, window = 1.06 * len(x) ** -0.2 / 4, np.exp(-(np.linspace(-6, 6, 49) ** 2) / 2)

    def entropy(y):
        cells, parts = np.divmod((y - y.min()) / cell, 1)
        cells, count = cells.astype(int), int(cells.max()) + 2
        masses = np.bincount(cells, 1 - parts, count) + np.bincount(cells + 1, parts, count)
        density = np.convolve(masses, window)
        return -density @ np.log(density + 1e-300)

    for _ in range(6):
        turns = []
        for pair in map(list, zip(*np.tril_indices(len(white), -1), strict=True)):
            angles = (np.arange(16) - 4) * np.pi / 16
            turned = np.column_stack([np.cos(angles), np.sin(angles)]) @ white[pair]
            costs = np.reshape([entropy(y) for y in turned], (2, 8)).sum(axis=0)
            before, least, after = costs[(costs.argmin() + np.arange(-1, 2)) % 8]
            shift = (before - after) / (before + after - 2 * least) * np.pi / 32
            turns.append(angles[costs.argmin()] + shift)
            cos, sin = np.cos(turns[-1]), np.sin(turns[-1])
            white[pair] = np.array([[cos, sin], [-sin, cos]]) @ white[pair]
        if np.abs(turns).max() < 0.01:
            break
    return white.T


def hidden_classes(kind, count, random):
    """A ring or XOR in two of ten dimensions, turned, with channels of very different scales."""
    x, labels = random.normal(size=(count, 10)), random.integers(2, size=count)
    if kind == "ring":
        points = (1 + 1.5 * labels) * np.exp(2j * np.pi * random.random(count))
    else:
        points = random.choice([-1, 1], count) * (1 + 1j * (2 * labels - 1))
    x[:, :2] = np.c_[points.real, points.imag] + (0.25 if kind == "ring" else 0.35) * x[:, :2]
    return x @ np.linalg.qr(random.normal(size=(10, 10)))[0] * np.logspace(-6, 4, 10), labels


def mackey_glass(outliers, random):
    """200 noisy training pairs for one-step prediction, then 2,000 clean ones."""
    series = MackeyGlassSource(length=3001)()
    desired = series[1:206].copy()
    if outliers:
        desired += random.normal(0, 0.02, 205)
        desired += (random.random(205) < outliers) * random.normal(1, 1, 205)
    return series[:205], desired, series[1000:3000], series[1001:]


def nonlinear_plant(count, impulses, random):
    """The input, the clean output and the measured one."""
    x = random.normal(size=count)
    z = np.convolve(x, [0.8, 0.5, -0.3, 0.2])[:count]
    y = np.tanh(z) + 0.2 * z**2
    wild = (random.random(count) < impulses) * random.normal(0, 5, count)
    return x, y, y + random.normal(0, 0.05, count) + wild


def forward(weights, sizes, inputs):
    """A network's output, from flat weights."""
    for fan_in, units in itertools.pairwise(sizes):
        layer, weights = np.split(weights, [(fan_in + 1) * units])
        sums = inputs @ layer[:-units].reshape(-1, units) + layer[-units:]
        inputs = np.tanh(sums)
    return sums[:, 0]


def online_network(x, targets, weights, length, step_size, size=None, entropy=False):
    """One hidden layer, by normalised backpropagation; given a kernel size, by MCC or the SIG."""
    weights, units = np.array(weights, float), (len(weights) - 1) // (length + 2)
    first, second = weights[: -units - 1].reshape(-1, units), weights[-units - 1 : -1]
    windows = np.c_[sliding_window_view(np.r_[np.zeros(length - 1), x], length), np.ones(len(x))]
    outputs, slopes, errors = np.empty(len(x)), np.ones((11, len(weights))), np.zeros(11)
    for n, window in enumerate(windows):
        hidden, slope = np.tanh(window @ first), slopes[n % 11]
        outputs[n] = hidden @ second + weights[-1]
        error = targets[n] - outputs[n]
        slope[: first.size] = np.outer(window, second * (1 - hidden * hidden)).ravel()
        slope[first.size : -1], errors[n % 11] = hidden, error + weights[-1]
        if not entropy:
            trust = math.exp(-0.5 * (error / size) ** 2) if size else 1
            weights += step_size * trust * error / (slope @ slope) * slope
        elif n >= 10:
            apart, turns = errors[n % 11] - errors, slope - slopes
            change = apart * np.exp(-((apart / (2 * size)) ** 2)) @ turns
            change *= step_size / (np.vdot(turns, turns) + 0.1)
            weights += change
            errors -= slopes @ change
            if n % 16 == 15 or n < 16:
                latest = slice(max(n - 63, 0), n + 1)
                recent = np.sort(abs(targets[latest] - outputs[latest]))
                scale = recent[3 * len(recent) // 4] / 1.15
            weights[-1] += 0.05 * min(max(error, -scale), scale)
    return outputs


def qmi_layer(inputs, targets, units, random):
    """A tanh layer, or with no units a linear one, of most Cauchy-Schwarz mutual information."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(inputs.T)))
    whitener, centre = axes / np.sqrt(variances), inputs.mean(axis=0)
    white = np.c_[(inputs - centre) @ whitener, np.ones(len(inputs))]
    similarity = np.exp(-(((targets - targets[:, None]) / (2 * targets.std())) ** 2))
    means = similarity.mean(axis=0)
    crossed = (means + means[:, None]) / 2

    def cost(layer):
        sums = white @ layer.reshape(white.shape[1], -1)
        outputs = np.tanh(sums) if units else sums
        y = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
        gram = np.exp(cdist(y, y, "sqeuclidean") / -4)
        joint, marginal, cross = np.vdot(gram, similarity), gram.sum(), np.vdot(gram, crossed)
        gram *= similarity / joint + 1 / marginal - crossed * (2 / cross)
        forces = gram @ y - gram.sum(axis=1, keepdims=True) * y
        forces = (forces - y * (forces * y).mean(axis=0)) / outputs.std(axis=0)
        forces *= 1 - outputs**2 if units else 1
        return -np.log(joint * marginal / cross**2), -(white.T @ forces).ravel()

    start = 0.7 * random.normal(size=white.shape[1] * (units or 1))
    options = {"bounds": [(-2, 2)] * len(start), "options": {"maxiter": 60, "ftol": 1e-5}}
    layer = minimize(cost, start, jac=True, **options).x.reshape(white.shape[1], -1)
    return np.vstack([whitener @ layer[:-1], layer[-1] - centre @ whitener @ layer[:-1]])
