"""Entropy, divergence and autocorrentropy, against sorting and against NumPy's direct sums."""

import numpy as np
from harness import heading, race, row

from corrflow.blocks import Autocorrentropy, Divergence, RenyiEntropy, ShannonEntropy

random = np.random.default_rng(1)
DRAWS = {"Gaussian": random.standard_normal, "Cauchy": random.standard_cauchy}


def against_sorting(name, block, kind, inputs=1):
    samples = DRAWS[kind]((inputs, 1_000_003))
    ours, theirs = race(lambda: block(*samples), lambda: np.sort(samples), repeats=3)
    row(f"{name}, 10⁶ {kind} samples", ours, "Sorting them", theirs)


def pairwise(count, dimensions):
    x = random.standard_normal((count, dimensions))

    def numpy():
        squares, total = (x * x).sum(axis=1), 0
        for first in range(0, count, 32):
            exponent = x[first : first + 32] @ x.T
            exponent -= squares / 2
            exponent -= squares[first : first + 32, None] / 2
            total += np.exp(exponent, out=exponent).sum()

    ours, theirs = race(lambda: RenyiEntropy(kernel_size=0.5**0.5)(x), numpy, repeats=2)
    row(f"Entropy of {count:,} vectors of {dimensions}", ours, "Chunked NumPy", theirs)


def over_lags(kind):
    x = DRAWS[kind](65_536)

    def numpy():
        for lag in range(1024):
            np.exp(-0.5 * (x[lag:] - x[: len(x) - lag]) ** 2).mean()

    ours, theirs = race(lambda: Autocorrentropy(lags=1024)(x), numpy, repeats=2)
    row(f"Autocorrentropy, 65,536 {kind} samples, 1,024 lags", ours, "NumPy", theirs)


if __name__ == "__main__":
    heading("Descriptors")
    for kind in DRAWS:
        against_sorting("Rényi entropy", RenyiEntropy(), kind)
        against_sorting("Cauchy-Schwarz divergence", Divergence(), kind, 2)
    against_sorting("Shannon entropy", ShannonEntropy(), "Cauchy")
    pairwise(5003, 2)
    pairwise(5003, 10)
    over_lags("Gaussian")
    over_lags("Cauchy")
