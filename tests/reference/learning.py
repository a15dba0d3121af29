"""Problems with known answers, and plain NumPy versions, for the learning tests and benchmark."""

import numpy as np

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
