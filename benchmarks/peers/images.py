"""Correlation filters on 64 × 64 images, of which the first five teach."""

import numpy as np
from scipy import fft

from corrflow import blocks

from . import Same, job


def images(signal, block):
    x = signal(64, 64)
    return {"x": x, "train": x[:5]}


def correlate(x, train, features, regularization):
    """The score, the peak and the sidelobe ratio, in batches that stay in the cache."""

    def spectra(group):
        centred = group - group.mean(axis=(1, 2), keepdims=True)
        found = fft.rfft2(features(centred / centred.std(axis=(1, 2), keepdims=True)))
        found[..., 0, 0] = 0
        return found

    known, shares = spectra(train), np.r_[1, [2] * 31, 1] / 4096
    power = np.square(abs(known)).sum(axis=(0, 1))
    white = known / (power + regularization * (power * shares).sum())
    gram = ((known * shares).reshape(5, -1).conj() @ white.reshape(5, -1).T).real
    response = np.tensordot(np.linalg.solve(gram, np.ones(5)), white, 1).conj().astype(known.dtype)
    around = np.indices((21, 21)).reshape(2, -1) - 10
    around, results = around[:, abs(around).max(axis=0) > 2], []
    for group in np.array_split(x, -(-len(x) * len(response) // 32)):
        planes = fft.irfft2((spectra(group) * response).sum(axis=1)).reshape(len(group), -1)
        rows, columns = np.divmod(planes.argmax(axis=1)[:, None], 64)
        lobes = np.take_along_axis(
            planes, (rows + around[0]) % 64 * 64 + (columns + around[1]) % 64, 1
        )
        peaks = planes.max(axis=1)
        results.append([planes[:, 0], peaks, (peaks - lobes.mean(axis=1)) / lobes.std(axis=1)])
    return np.hstack(results)[2]


@job(blocks.MACE, inputs=images, shortest=9, longest=2001)
def _(block, x, train):
    def scipy():
        return correlate(x, train, lambda pixels: pixels[:, None], block.regularization)

    return {"SciPy FFTs": Same(scipy, output="sidelobe_ratio")}


@job(blocks.CorrentropyMACE, inputs=images, shortest=9, longest=2001)
def _(block, x, train):
    step = 2 * np.pi / 14  # the series for a kernel of two standard deviations

    def features(pixels):
        turn = np.exp(1j * step * pixels.clip(-3, 3))
        waves, wave = np.empty((len(pixels), 4, 2, 64, 64), pixels.dtype), 1
        for j in range(4):
            wave = wave * turn
            root = pixels.dtype.type(np.exp(-((step * (j + 1)) ** 2)))
            waves[:, j, 0], waves[:, j, 1] = wave.real * root, wave.imag * root
        return waves.reshape(len(pixels), 8, 64, 64)

    scipy = Same(
        lambda: correlate(x, train, features, block.regularization), 1e-4, "sidelobe_ratio"
    )
    return {"SciPy FFTs": scipy}


@job(blocks.TargetSource, small={}, shortest=9, longest=2001)
def _(block):
    def numpy():
        random, axis = np.random.default_rng(0), np.linspace(-0.5, 0.5, block.size)[:, None]
        spots = random.uniform([-0.35, -0.35, 0.015, -1], [0.35, 0.35, 0.09, 1], (64, 4)).T
        wobble = random.standard_normal((3, block.length, 1, 64))
        down, across = (
            np.exp(-0.5 * np.square((axis - spots[k] - 0.012 * wobble[k]) / spots[2]).clip(max=200))
            for k in (0, 1)
        )
        views = down * (spots[3] * (1 + 0.25 * wobble[2])) @ across.transpose(0, 2, 1)
        views += 0.02 * random.standard_normal(views.shape)
        views -= views.mean(axis=(1, 2), keepdims=True)
        return 0.5 + 0.1 / views.std(axis=(1, 2), keepdims=True) * views

    return {"NumPy": numpy}
