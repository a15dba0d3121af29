"""Wiener filters, regression, temporal PCA and MACE, against NumPy, SciPy and scikit-learn."""

import sys
from pathlib import Path

import numpy as np
from harness import heading, race, row
from scipy import linalg
from sklearn.linear_model import HuberRegressor, RANSACRegressor

from corrflow.blocks import (
    MACE,
    CorrentropyMACE,
    CorrentropyRegression,
    CorrentropyTemporalPCA,
    CorrentropyWienerFilter,
    MixtureNoise,
    TargetSource,
    WienerFilter,
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import wiener_mace as reference

random = np.random.default_rng(1)


def system(count):
    x = random.standard_normal(count)
    return x, np.tanh(x) + np.roll(x, 1) ** 2 + 0.1 * random.standard_normal(count)


def wiener(count):
    x, desired = system(count)
    ours, theirs = race(
        lambda: CorrentropyWienerFilter()(x, desired),
        lambda: reference.additive_wiener(x, desired, 10, 1e-4),
        repeats=2,
    )
    row(f"Correntropy Wiener filter, {count:,} samples", ours, "NumPy, ridge given", theirs, 2)

    def numpy():
        taps = np.ascontiguousarray(reference.windows(x, 32))
        return taps @ np.linalg.solve(taps.T @ taps, desired[31:] @ taps)

    ours, theirs = race(lambda: WienerFilter(length=32)(x, desired), numpy)
    row(f"Wiener filter of 32 taps, {count:,} samples", ours, "NumPy", theirs, 2)


def growth():
    (x, desired), block = system(1_000_000), CorrentropyWienerFilter()
    long, short = race(
        lambda: block(x, desired), lambda: block(x[:100_000], desired[:100_000]), repeats=2
    )
    row("Correntropy Wiener filter, 10⁶ samples", long, "Ten times its 10⁵", 10 * short, 0.8)


def regression(count):
    x = random.standard_normal((count, 3))
    y = x.sum(axis=1) + MixtureNoise(length=count)()
    peers = HuberRegressor(), RANSACRegressor(random_state=0)
    ours, *theirs = race(
        lambda: CorrentropyRegression()(x, y),
        *(lambda peer=peer: peer.fit(x, y).predict(x) for peer in peers),
        repeats=3,
    )
    name = f"scikit-learn's {type(peers[np.argmin(theirs)]).__name__}"
    row(f"Robust regression, {count:,} samples of 3", ours, name, min(theirs), 2)


def temporal_pca(count):
    x = MixtureNoise(length=count)()

    def numpy():
        function = [reference.gaussian(x[m:] - x[: count - m], 0.5).mean() for m in range(256)]
        return np.convolve(
            x, linalg.eigh(linalg.toeplitz(function), subset_by_index=(254, 254))[1][:, 0]
        )

    ours, theirs = race(lambda: CorrentropyTemporalPCA()(x), numpy, repeats=3)
    row(f"Correntropy temporal PCA, {count:,} samples", ours, "NumPy, uncentred", theirs, 2)


def mace():
    images, inverse = TargetSource(length=500)(), random.random((4096, 4096))
    ours, theirs = race(
        lambda: CorrentropyMACE()(images, images[:5]),
        lambda: [reference.cmace_pair(images[9], known, inverse, 0.2) for known in images[:5]],
        repeats=2,
    )
    job = "CMACE of a 64×64 image, 5 training images"
    row(job, ours / len(images), "The printed double sum in NumPy", theirs, 500)

    response = np.fft.rfft2(images[0]).conj()
    ours, theirs = race(
        lambda: MACE()(images, images[:5]),
        lambda: np.fft.irfft2(np.fft.rfft2(reference.standardised(images)) * response).max((1, 2)),
    )
    row("MACE of 500 such images", ours, "NumPy, the peak alone", theirs)


if __name__ == "__main__":
    heading("Wiener filters, regression, temporal PCA and MACE")
    for count in 1009, 100_003:
        wiener(count)
        regression(count)
        temporal_pca(count)
    growth()
    mace()
