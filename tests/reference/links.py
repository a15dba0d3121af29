"""Test signals for the equalizers, in plain NumPy."""

import numpy as np

CHANNEL = np.array([0.3 + 0.1j, 0.9 * np.exp(0.7j), -0.2 + 0.25j])
_LEVELS = np.array([-3, -1, 1, 3])
POINTS = {
    "bpsk": np.array([-1.0, 1.0]),
    "qpsk": np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2**0.5,
    "16qam": np.add.outer(_LEVELS, 1j * _LEVELS).ravel() / 10**0.5,
}


def corrupt(clean, random, snr, impulses):
    """Add Gaussian noise, and to a share of the samples an impulse of ten times the rms."""

    def noise():
        if np.iscomplexobj(clean):
            return random.standard_normal(2 * len(clean)).view(complex) / 2**0.5
        return random.standard_normal(len(clean))

    struck = random.random(len(clean)) < impulses
    return clean + clean.std() * (10 ** (-snr / 20) * noise() + 10 * struck * noise())


def link(seed, constellation, snr, impulses, channel=CHANNEL, count=24_000):
    """The symbols sent, and the samples received."""
    random = np.random.default_rng(seed)
    sent = random.choice(POINTS[constellation], count)
    return sent, corrupt(np.convolve(sent, channel)[:count], random, snr, impulses)


def interference_db(channel, taps):
    powers = abs(np.convolve(channel, taps)) ** 2
    return 10 * np.log10(powers.sum() / powers.max() - 1)
