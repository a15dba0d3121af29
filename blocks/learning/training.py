"""What blocks share that are fitted to one record and then applied to another."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Inlet, Learner, state

Values: TypeAlias = NDArray[Any]
FRAME = 1024
MAX_CLASSES = 256
MAX_CHANNELS = 2**14


def flat(items: Values) -> Values:
    """One float64 row for each item, whatever its shape."""
    return np.asarray(items, float).reshape(len(items), math.prod(items.shape[1:]))


def width(x: Inlet) -> int:
    if not 1 <= (channels := math.prod(x.shape)) <= MAX_CHANNELS:
        raise BlockError(f"takes 1 to {MAX_CHANNELS:,} channels, not {channels:,}.")
    return channels


def require_samples(count: int, least: int) -> None:
    if count < least:
        raise BlockError(f"has too few samples to learn from: {count:,}, of at least {least:,}.")


def at_most(count: int, most: int, random: np.random.Generator) -> Values:
    """Indices in random order, as a stride could fall in step with the data."""
    return random.choice(count, min(count, most), replace=False)


def whole_numbers(labels: Values) -> Values:
    if (labels != np.round(labels)).any():
        raise BlockError("needs labels that are whole numbers, one for each class.")
    return labels.astype(np.int64)


def classes_of(labels: Values) -> tuple[Values, Values]:
    """The distinct labels, and each sample's index among them."""
    classes, members = np.unique(whole_numbers(labels), return_inverse=True)
    if len(classes) < 2:
        raise BlockError("needs at least two classes, but its labels hold a single class.")
    if len(classes) > MAX_CLASSES:
        raise BlockError(f"takes at most {MAX_CLASSES} classes, not {len(classes):,}.")
    return classes, members


class Trained(Learner):
    """Learns from `train` if that is connected, and else from `x`, unless a model is loaded.

    Unless it is also the training record, `x` streams, and may be endless.
    """

    centre: Values = state(learned=True)
    """Made in `setup`, so that a model for another number of channels is refused."""

    def arrange(self, x: Inlet, train: Inlet | None, **targets: Inlet | None) -> None:
        self.centre = np.zeros(width(x))
        if self.load_from and (train or any(targets.values())):
            raise BlockError(
                "gives a model, yet training inputs are connected too. Keep one of the two.",
                parameter="load_from",
            )
        if train and width(train) != width(x):
            raise BlockError(f"has items of unequal size: {x.shape} in x, {train.shape} in train.")
        for name, target in targets.items():
            if target:
                if math.prod(target.shape) != 1:
                    raise BlockError(f"takes one channel at '{name}', not {target.shape}.")
                target.whole, target.dtype = True, np.dtype(float)
            elif not self.load_from:
                raise BlockError(f"needs '{name}' to learn from, or a model in load_from.")
        if train:
            train.whole = True
        if train or self.load_from:
            x.frame = FRAME
        else:
            x.whole = True


def training_pairs(x: Values, train: Values | None, targets: Values) -> tuple[Values, Values]:
    samples = flat(x if train is None else train)
    if len(samples) != len(targets):
        port = "x" if train is None else "train"
        raise BlockError(
            f"has {len(samples):,} samples at '{port}', but {len(targets):,} targets for them."
        )
    return samples, targets.reshape(-1)
