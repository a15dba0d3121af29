"""What surrounds every model that is fitted once, and then applied to a stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, In, Inlet, Learner, Out, Outlet, Real, Vector, state

from ..maths.robust import REFERENCE, centre_and_scale
from .features import filtered

TILE = 4096
"""Samples whose features are made at a time, so that they stay in the cache."""


class Fitted(Learner):
    """Learns from `train`; without it from `x`, unless the model is loaded."""

    def await_lessons(self, x: Inlet, train: Inlet | None, history: int = 0) -> None:
        """Call this from `setup`. `x` streams, unless it is itself the lesson."""
        if train and self.load_from:
            raise BlockError("would be replaced by what `train` teaches.", parameter="load_from")
        if train and train.shape != x.shape:
            raise BlockError(f"cannot learn from {train.signal} and apply that to {x.signal}.")
        if train or self.load_from:
            x.history = history
        if not self.load_from:
            (train or x).whole = True

    def pieces(
        self, x: NDArray[Any], steps: int, history: int, centre: Any
    ) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Tiles of `x` less its centre, in rows, each with its history: 0 before the signal."""
        given = len(x) - steps
        for first in range(0, steps, TILE):
            stop = min(first + TILE, steps)
            missing = max(history - self.position - first, 0)
            known = x[given + first - history + missing : given + stop].reshape(-1, len(centre))
            piece = np.zeros((len(centre), history + stop - first))
            np.subtract(known.T, centre[:, None], out=piece[:, missing:])
            yield slice(first, stop), piece
            self.context.progress(stop / steps)


def _example(length: int) -> dict[str, Any]:
    x, train = np.random.default_rng(0).standard_t(5, (2, length))
    lesson = train[:200]
    return {"x": x, "desired": np.tanh(lesson) + np.roll(lesson, 1) / 9, "train": lesson}


class Estimator(Fitted, example_inputs=_example):
    """output = level + a filtered sum of features of the standardised input."""

    layout: NDArray[Any] = state(learned=True)
    """The channels, span and horizon, which a loaded model must share."""
    centre: NDArray[Any] = state(learned=True)
    unit: NDArray[Any] = state(learned=True)
    weights: NDArray[Any] = state(learned=True)
    """Indexed [lag, feature]."""
    level: float = state(0.0, learned=True)

    expected: list[int] = state()
    results: dict[str, Any] = state({})

    def window(self) -> tuple[int, int]:
        """How many samples lie behind an output, and how old the newest is."""
        return 1, 0

    def fewest_lessons(self, channels: int) -> int:
        raise NotImplementedError

    def features(self, z: NDArray[Any]) -> NDArray[Any]:
        """Of standardised samples, with channels and features in rows."""
        return z

    def fit(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        """Set `weights` and `level`. target[n] belongs to the window that starts at z[:, n]."""
        raise NotImplementedError

    def setup(self, x: Inlet, desired: Inlet | None, train: Inlet | None, output: Outlet) -> None:
        if bool(desired) == bool(self.load_from):
            raise BlockError("needs either `desired`, to learn from, or a model in load_from.")
        span, horizon = self.window()
        self.await_lessons(x, train, span - 1 + horizon)
        self.expected = [x.shape[0], span, horizon]
        output.unit = desired.signal.unit if desired else ""
        if desired:
            desired.whole = True

    def begin(
        self, x: NDArray[Any], desired: NDArray[Any] | None, train: NDArray[Any] | None
    ) -> None:
        if desired is not None:
            self._learn(x if train is None else train, desired)
        elif self.layout.tolist() != self.expected:
            channels, span, horizon = self.layout
            raise BlockError(
                f"was saved for {channels} channel(s), length {span} and horizon {horizon}.",
                parameter="load_from",
            )

    def _learn(self, x: NDArray[Any], desired: NDArray[Any]) -> None:
        channels, span, horizon = self.expected
        if len(x) != len(desired):
            raise BlockError(
                f"`desired` has {len(desired):,} samples, and the input that it is learned from "
                f"(`train`, or else `x`) has {len(x):,}. They must be equally long."
            )
        history = span - 1 + horizon
        if len(x) < (fewest := history + self.fewest_lessons(channels)):
            raise BlockError(f"needs {fewest:,} samples to learn from, and has only {len(x):,}.")
        z = np.array(x[: len(x) - horizon].T, float, order="C")
        self.centre, self.unit = np.array([_centre_and_unit(row) for row in z]).T
        if not self.unit.all():
            raise BlockError(f"cannot learn from channel {self.unit.argmin()}, which is constant.")
        z -= self.centre[:, None]
        z /= self.unit[:, None]
        self.layout, target = np.array(self.expected), desired[history:].astype(float)
        offset = _centre_and_unit(target)[0]
        self.fit(z, target - offset)
        self.level = float(self.level + offset)

    def work(
        self,
        x: In[Vector[Real]],
        desired: In[Real] | None,
        train: In[Vector[Real]] | None,
        output: Out[Real],
    ) -> None:
        _, span, horizon = self.expected
        for part, piece in self.pieces(x, len(output), span - 1 + horizon, self.centre):
            z = piece[:, : piece.shape[1] - horizon] * (1 / self.unit[:, None])
            output[part] = filtered(self.features(z), self.weights) + self.level

    def report(self) -> dict[str, Any]:
        return self.results


def some_of(count: int, most: int = REFERENCE) -> Any:
    """An index for at most so many samples: random, as a stride could fall in step with a tone."""
    return np.random.default_rng(0).choice(count, most, False) if count > most else slice(None)


def _centre_and_unit(samples: NDArray[Any]) -> tuple[float, float]:
    centre, unit = centre_and_scale(samples[some_of(len(samples))])
    return (centre, unit) if unit else centre_and_scale(samples)
