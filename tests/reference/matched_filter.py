"""The correntropy statistics in plain NumPy, for tests and benchmarks to compare with."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def plain(x, template, size, chunk=8192):
    score = np.zeros(len(x) - len(template) + 1, x.real.dtype)
    for first in range(0, len(score), chunk):
        part = score[first : first + chunk]
        for k, tap in enumerate(template):
            term = x[first + k : first + k + len(part)] - tap
            term = abs(term) if np.iscomplexobj(term) else term
            term *= term
            term *= -0.5 / size**2
            part += np.exp(term, out=term)
    return score / len(template)


def _by_parts(function, z):
    return function(z.real) + 1j * function(z.imag) if np.iscomplexobj(z) else function(z)


def fitted(x, template, centre=None, scale=None):
    """Score and amplitude, with an exact weighted median.

    The noise has a `centre` at each sample and a `scale` at each window; else those of all of x.
    """
    is_complex = np.iscomplexobj(x)
    noise = x - (_by_parts(np.median, x) if centre is None else centre)
    if scale is None:
        scale = np.median(abs(noise)) / (0.8326 if is_complex else 0.6745)
    beta = 3 * np.reshape(scale, (-1, 1))
    # E[w·(1 − 2v)] / E[v·w²] in Gaussian noise, by the midpoint rule; 1 − v if complex.
    size = np.arange(0.0005, 8, 0.001)
    density, v = size * np.exp(-(size**2)) if is_complex else np.exp(-(size**2) / 2), size**2 / 9
    slope = density @ (np.exp(-v) * (1 - (1 if is_complex else 2) * v))
    efficiency = float(slope / (density @ (v * np.exp(-2 * v))))

    def weighted_median(votes):
        order = votes.argsort(axis=1)
        middle = (abs(template)[order].cumsum(axis=1) >= abs(template).sum() / 2).argmax(axis=1)
        rows = np.arange(len(votes))
        return votes[rows, order[rows, middle]]

    def width(c):
        return beta**2 + (0.3 * abs(c[:, None]) * abs(template).max()) ** 2

    def weight(error, c):
        return np.exp(-np.minimum(abs(error) ** 2 / width(c), 64))

    r = sliding_window_view(noise, len(template))
    c = _by_parts(weighted_median, r / template)
    for _ in range(2):
        w = weight(r - c[:, None] * template, c)
        c = (w * r) @ template.conj() / (w @ abs(template) ** 2)
    gain = (weight(r - c[:, None] * template, c) - weight(r, c)).sum(axis=1)
    return np.sqrt(efficiency * (width(c) / beta**2)[:, 0] * np.maximum(gain, 0)), c
