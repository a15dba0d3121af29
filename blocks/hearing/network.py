"""Small convolutional networks, which advance one step of time at a time.

A network's memory is a ring of recent steps. Each step has a row for every channel: a constant for
the biases, the inputs, and then each layer's outputs. A layer's output at a place in its row is a
rectified sum over its taps, and a tap reads an earlier channel some steps back and some places
along. `training/pitch.py` learns the weights, which are kept beside this file.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros, shared_copy
from corrflow.runtime.simd import LANES, load, maximum, store, zeros

GROUP = 4
"""Outputs that are summed together, so that each number that is loaded serves four products."""
GAP = 64
"""Zeros ahead of each row, which are what a tap reads beyond either end of its channel."""
MEMORY = 8
"""A tap goes back by fewer steps than this."""
LEAK = 0.1
"""The rectifier's slope below 0. With none, some of the few channels die in training."""

Tap = tuple[int, int, int]
"""A channel, the steps back in time, and the places along the row."""


def taps_of(channels: Iterable[int], places: Iterable[tuple[int, int]]) -> list[Tap]:
    """Return a tap for each of the channels at each pair of steps back and places along."""
    return [(channel, back, along) for back, along in places for channel in channels]


@dataclass(frozen=True)
class Design:
    """A network's shape. The inputs are the channels from 0, and the layers' outputs follow."""

    name: str
    inputs: int
    layers: tuple[tuple[int, list[Tap]], ...]
    """Each layer's number of outputs, and its taps. The last has `GROUP`, and is not rectified."""

    @functools.cached_property
    def wiring(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The taps of all groups of outputs, each led by its bias; and where each group starts."""
        bias = (-1, 0, 0)
        groups = [[bias, *taps] for outputs, taps in self.layers for _ in range(outputs // GROUP)]
        return np.concatenate(groups), np.cumsum([0, *map(len, groups)])

    @functools.cached_property
    def weights(self) -> NDArray[Any]:
        """The learned weights, in a row of `GROUP` for each tap."""
        with (resources.files(__package__) / f"{self.name}.npy").open("rb") as file:
            return shared_copy(np.load(file), np.float32)


@kernel(inline=False)
def _advance(
    features: NDArray[Any],
    position: int,
    taps: NDArray[Any],
    starts: NDArray[Any],
    weights: NDArray[Any],
    ring: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Put each step's features in the ring, work out its other channels, and copy out the last."""
    steps, channels, width = ring.shape
    memory, inputs, sources = ring.reshape(-1), features.shape[1], np.empty(len(taps), np.int64)
    for k in range(len(features)):
        now = ((position + k) & (steps - 1)) * channels * width
        for tap in range(len(taps)):
            source = now + taps[tap]
            sources[tap] = source + len(memory) if source < 0 else source
        for channel in range(inputs):
            for n in range(0, width - GAP, LANES):
                store(memory, now + (1 + channel) * width + GAP + n, load(features[k, channel], n))
        for group in range(len(starts) - 1):
            leak = LEAK if group < len(starts) - 2 else 1.0
            for n in range(0, width - GAP, LANES):
                a = b = c = d = zeros(memory)
                for tap in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                    x = load(memory, sources[tap] + n)
                    a, b = a + x * weights[tap, 0], b + x * weights[tap, 1]
                    c, d = c + x * weights[tap, 2], d + x * weights[tap, 3]
                place = now + (1 + inputs + GROUP * group) * width + GAP + n
                store(memory, place, maximum(a, a * leak))
                store(memory, place + width, maximum(b, b * leak))
                store(memory, place + 2 * width, maximum(c, c * leak))
                store(memory, place + 3 * width, maximum(d, d * leak))
        for channel in range(out.shape[1]):
            place = now + (channels - GROUP + channel) * width + GAP
            for n in range(0, width - GAP, LANES):
                store(out[k, channel], n, load(memory, place + n))


class Network:
    """Runs a design over rows of `places` numbers, which is a multiple of `LANES`.

    It remembers `steps` steps: a power of two, and at least `MEMORY`.
    """

    def __init__(self, design: Design, places: int, steps: int = MEMORY):
        taps, self.starts = design.wiring
        channels = 1 + design.inputs + GROUP * (len(self.starts) - 1)
        self.ring = aligned_zeros((steps, channels, GAP + places), np.float32)
        self.ring[:, 0, GAP:] = 1
        channel, back, along = taps.T
        self.taps = (1 + channel - back * channels) * (GAP + places) + GAP + along
        """Where each tap reads, from the start of the present step in the ring."""
        self.position = 0

    def __call__(self, features: NDArray[Any], weights: NDArray[Any], outputs: int) -> NDArray[Any]:
        """Return the first few outputs of the last layer, as steps × outputs × places."""
        out = np.empty((len(features), outputs, features.shape[2]), np.float32)
        _advance(features, self.position, self.taps, self.starts, weights, self.ring, out)
        self.position += len(features)
        return out
