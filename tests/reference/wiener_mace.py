"""The Wiener filters and the MACE filters as their formulas read, in plain NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def gaussian(difference, size):
    return np.exp(-0.5 * (difference / size) ** 2)


def windows(x, length):
    """Newest first."""
    return sliding_window_view(x, length)[:, ::-1]


def linear_wiener(x, desired, length):
    """The offset, then the taps."""
    design = np.column_stack([np.ones(len(x) - length + 1), windows(x, length)])
    return np.linalg.lstsq(design, desired[length - 1 :])[0]


def additive_wiener(x, desired, length, ridge, bumps=12):
    """The output on the training windows, for a given ridge."""
    centres = np.linspace(*np.sort(x)[[len(x) // 200, -1 - len(x) // 200]], bumps)
    taps = windows(x, length)
    curves = gaussian(taps[..., None] - centres, 1.5 * (centres[1] - centres[0]))
    design = np.column_stack([np.ones(len(taps)), taps, curves.reshape(len(taps), -1)])
    penalty = np.diag(len(taps) * ridge * (np.arange(design.shape[1]) > length))
    return design @ np.linalg.solve(design.T @ design + penalty, design.T @ desired[length - 1 :])


def printed_wiener(x, desired, length, size):
    """The output on the training windows, scaled to the mean and variance of the target."""
    taps, target, lags = windows(x, length), desired[length - 1 :], np.arange(length)
    function = np.array([gaussian(x[lag:] - x[: len(x) - lag], size).mean() for lag in lags])
    inverse = np.linalg.inv(function[abs(lags[:, None] - lags)])
    pairs = gaussian(taps[:, :, None, None] - taps, size)
    output = np.einsum("ij,nimj,m->n", inverse, pairs, target - target.mean())
    return (output - output.mean()) / output.std() * target.std() + target.mean()


def standardised(images):
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    return centred / centred.std(axis=(1, 2), keepdims=True)


def mace_scores(images, training, regularization):
    known, unknown = (
        np.fft.fft2(standardised(group)).reshape(len(group), -1)[:, 1:]
        for group in (training, images)
    )
    power = (abs(known) ** 2).mean(axis=0)
    whitened = known / (power + regularization * power.sum() / training[0].size)
    mix = np.linalg.solve(known.conj() @ whitened.T, np.ones(len(known)))
    return (unknown.conj() @ (mix @ whitened)).real


def cmace_pair(a, b, inverse, size):
    """Σᵢⱼ inverse[i, j] · k(a[i] − b[j]): what the printed filter sums for each training image."""
    a, b = a.ravel(), b.ravel()
    return sum(
        np.vdot(inverse[first : first + 16], gaussian(a[first : first + 16, None] - b, size))
        for first in range(0, len(a), 16)
    )
