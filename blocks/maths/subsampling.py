"""Choosing a few samples from all over a long record, so that an estimate need not read it all.

A fixed stride can fall in step with a tone, and then sees only one of its phases. So the record is
cut into equal stretches, and each gives one sample from a place that varies: stratified sampling.
The places are the same in every run.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

from .robust import REFERENCE

GOLDEN_FRACTION = (math.sqrt(5) - 1) / 2
"""The fractional parts of its multiples cover 0 to 1 more evenly than those of any other number."""

# Knuth's linear congruential generator for 64 bits, of which the top 24 are used.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


def some_of(count: int, most: int = REFERENCE) -> Any:
    """Return an index that picks at most `most` of `count` samples, at random and in order."""
    return slice(None) if count <= most else _at_random(count, most)


@functools.lru_cache(8)
def _at_random(count: int, stretches: int) -> NDArray[np.int64]:
    edges = _edges(count, stretches)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


@kernel
def next_at_random(stretch: int, width: float, generator: Any) -> tuple[int, Any]:
    """Pick an index in one stretch, from inside a kernel. Returns it and the generator's state.

    The state starts as `np.uint64(1)`.
    """
    generator = generator * _MULTIPLIER + _INCREMENT
    place = (generator >> np.uint64(40)) / 2**24
    return int((stretch + place) * width), generator


def spread_over(count: int, stretches: int) -> NDArray[np.int64]:
    """Return one index in each stretch, at places that are even however few the stretches are."""
    edges = _edges(count, stretches)
    places = (0.5 + GOLDEN_FRACTION * np.arange(stretches)) % 1
    return np.array(edges[:-1] + np.diff(edges) * places, np.int64)


def evenly_spaced(count: int, most: int) -> NDArray[np.int64]:
    """Return at most `most` indices at a fixed stride, from the first of `count` to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _edges(count: int, stretches: int) -> NDArray[np.int64]:
    return np.arange(stretches + 1) * count // stretches
