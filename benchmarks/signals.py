"""The signals that every block is timed on."""

import functools

import numpy as np
import soundfile
from harness import recordings


class Signals:
    """Call it for one array after another, all of one kind, length and type."""

    def __init__(self, kind, length, dtype):
        self.kind, self.length, self.dtype = kind, length, np.dtype(dtype)
        self.random = np.random.default_rng(0)
        self.made = 0

    def __call__(self, *item_shape):
        values = self.real(item_shape)
        if self.dtype.kind == "c":
            values = values + 1j * self.real(item_shape)
        return values.astype(self.dtype)

    def real(self, item_shape):
        shape = self.length, *item_shape
        if self.kind == "heavy":
            self.made += 1
            return _heavy(self.made, shape)
        if self.kind == "silent":
            return np.full(shape, 0.0)  # not np.zeros, whose pages are all one until written
        if self.kind == "speech":
            starts = self.random.integers(len(speech()), size=item_shape)
            return np.take(speech(), np.add.outer(np.arange(self.length), starts), mode="wrap")
        values = self.random.standard_normal(shape)
        if self.kind == "denormal":  # it decays in its first quarter, and stays denormal
            floor = np.log10(np.finfo(self.dtype).smallest_normal) - 3
            level = np.maximum(np.linspace(0, 4 * floor, self.length), floor)
            values = (values.T * 10**level).T
        return values


@functools.lru_cache(8)
def _heavy(seed, shape):
    return np.random.default_rng(seed).standard_t(2, shape)


@functools.cache
def speech():
    """Public recordings, end to end; None without them."""
    files = sorted(folder.glob("speech/*.wav")) if (folder := recordings()) else []
    return np.concatenate([soundfile.read(file)[0] for file in files]) if files else None


def strided(array):
    """The same values, as every second item of a longer array."""
    return np.repeat(array, 2, axis=0)[::2]
