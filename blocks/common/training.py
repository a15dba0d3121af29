"""What blocks share that are fitted to one record and then applied to another."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Inlet, in_parallel

from ..maths.kernel_sums import Progress
from ..maths.scales import floor_despite_pauses, input_scales
from ..maths.subsampling import some_of
from .models import CheckedModel

Values: TypeAlias = NDArray[Any]
FRAME = 1024
MAX_CLASSES = 256
MAX_CHANNELS = 2**14
_ROUND = 4e7  # nanoseconds of work between two looks at the Stop button


class Model(CheckedModel):
    """A learner whose layout is the size of its input and some of its settings, in words."""

    def expect(self, x: Inlet, *settings: str) -> None:
        """Call this from `setup`, with the names of the settings that shape the model."""
        items = "×".join(map(str, x.shape)) or "1"
        parts = [f"images of {items}" if len(x.shape) == 2 else f"{items} channel(s)"]
        parts += [f"{name} {getattr(self, name)}" for name in settings]
        self.expect_layout(", ".join(parts))


class Trained(Model):
    """Learns from `train` if that is connected, and else from `x`, unless a model is loaded.

    Unless it is also the training record, `x` streams, and may be endless.
    """

    def arrange(
        self, x: Inlet, train: Inlet | None, history: int = 0, **targets: Inlet | None
    ) -> None:
        """Call this from `setup`. A streaming `x` comes with so much history."""
        if self.load_from and (train or any(targets.values())):
            raise BlockError(
                "gives a model, yet training inputs are connected too. Keep one of the two.",
                parameter="load_from",
            )
        if train and train.shape != x.shape and math.prod(train.shape) * math.prod(x.shape) != 1:
            raise BlockError(f"has items of unequal size: {x.shape} in x, {train.shape} in train.")
        for name, target in targets.items():
            if target:
                if math.prod(target.shape) != 1:
                    raise BlockError(f"takes one channel at '{name}', not {target.shape}.")
                target.whole = True
            elif not self.load_from:
                raise BlockError(f"needs '{name}' to learn from, or a model in load_from.")
        if train or self.load_from:
            x.history = history
        if not self.load_from:
            (train or x).whole = True

    def since_the_start(self, x: Values, steps: int) -> Values:
        """`x` in `work`, without the zeros that stand for its history before the signal."""
        return x[max(len(x) - steps - self.position, 0) :]

    def centres_and_units(self, samples: Values) -> tuple[Values, Values]:
        """Return each channel's centre and scale. A constant one gets a scale that silences it."""
        centres, scales = input_scales(samples)
        if not scales.any():
            raise BlockError("cannot learn from an input that is constant.")
        if len(constant := np.flatnonzero(scales == 0)):
            others = f", as are {len(constant) - 1} more" if len(constant) > 1 else ""
            self.context.warn(f"ignores channel {constant[0]}, which is constant{others}.")
        return centres, np.where(scales > 0, scales, np.finfo(float).max)


def training_record(
    x: Values, train: Values | None, fewest: int, targets: Values | None = None
) -> Values:
    """Return the record to learn from, after checking its length and that of its targets."""
    port, samples = ("x", x) if train is None else ("train", train)
    if targets is not None and len(samples) != len(targets):
        raise BlockError(
            f"has {len(samples):,} samples at '{port}', but {len(targets):,} targets for them."
        )
    require_samples(len(samples), fewest)
    return samples


def require_samples(count: int, fewest: int) -> None:
    if count < fewest:
        raise BlockError(f"has too few samples to learn from: {count:,}, of at least {fewest:,}.")


def flat(items: Values) -> Values:
    """Return one float64 row for each item, whatever its shape."""
    return np.ascontiguousarray(items, float).reshape(len(items), math.prod(items.shape[1:]))


def width(x: Inlet) -> int:
    """Return how many numbers an item of the input has, and refuse too many."""
    if not 1 <= (channels := math.prod(x.shape)) <= MAX_CHANNELS:
        raise BlockError(f"takes 1 to {MAX_CHANNELS:,} channels, not {channels:,}.")
    return channels


def typical_distance(samples: Values) -> float:
    """Return the median distance between rows that differ, or more if most lie in a pause."""
    from scipy.spatial.distance import pdist

    reach = float(abs(samples - samples[0]).max()) or 1.0
    distances = np.sort(pdist(samples[some_of(len(samples), 128)] / reach))
    distances = distances[distances.searchsorted(0, "right") :]
    if not (count := len(distances)):
        return reach
    return reach * float(max(distances[count // 2], floor_despite_pauses(distances)))


def whole_numbers(labels: Values) -> Values:
    if not ((labels == np.round(labels)) & (abs(labels) <= 2**53)).all():
        raise BlockError("needs labels that are whole numbers, one for each class.")
    return labels.astype(np.int64).reshape(-1)


def classes_of(labels: Values) -> tuple[Values, Values]:
    """Return the distinct labels, and each sample's index among them."""
    classes = np.unique(labels := whole_numbers(labels))
    if len(classes) < 2:
        raise BlockError("needs at least two classes, but its labels hold a single class.")
    if len(classes) > MAX_CLASSES:
        raise BlockError(f"takes at most {MAX_CLASSES} classes, not {len(classes):,}.")
    return classes, classes.searchsorted(labels)


def over_tiles(
    work: Callable[[int, int], Any], count: int, tile: int, nanoseconds: float, progress: Progress
) -> Any:
    """Call `work(first, stop)` on threads, for tiles of items that take `nanoseconds` each.

    If it gives results, their sum is returned. It is the same for any number of threads.
    """
    if count <= tile:
        return work(0, count)
    firsts, total = range(0, count, tile), None
    at_once = 2 * math.ceil(min(_ROUND / (tile * nanoseconds), 256) / 2)
    progress(0)

    def some(low: int, high: int) -> list[Any]:
        return [work(first, min(first + tile, count)) for first in batch[low:high]]

    for done in range(0, len(firsts), at_once):
        batch = firsts[done : done + at_once]
        for result in itertools.chain(*in_parallel(some, len(batch), tile * nanoseconds)):
            total = result if total is None else total + result
        progress((done + len(batch)) / len(firsts))
    return total
