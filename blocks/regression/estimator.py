"""What the Wiener filters and the regressions share: a filtered sum of features."""

from typing import Any

import numpy as np

from corrflow.runtime import BlockError, In, Inlet, Out, Outlet, Real, Vector, state

from ..common.feature_rows import fill_filtered, standardised, tile_for
from ..common.training import Trained, Values, over_tiles, training_record, width
from ..maths.scales import input_scales


def _example(length: int) -> dict[str, Any]:
    x, train = np.random.default_rng(0).standard_t(5, (2, length))
    taught = train[:200]
    return {"x": x, "desired": np.tanh(taught) + np.roll(taught, 1) / 9, "train": taught}


class Estimator(Trained, example_inputs=_example):
    """output = level + a filtered sum of features of the standardised input."""

    centre: Values = state(learned=True)
    unit: Values = state(learned=True)
    weights: Values = state(learned=True)
    """Indexed [lag, feature]."""
    level: float = state(0.0, learned=True)
    results: dict[str, Any] = state({})

    def window(self) -> tuple[int, int]:
        """How many samples lie behind an output, and how old the newest is."""
        return 1, 0

    def settings(self) -> tuple[str, ...]:
        """The parameters that a loaded model must share."""
        return ()

    def shapes(self, channels: int) -> dict[str, Any]:
        """Of the subclass's own learned arrays."""
        return {}

    def fewest_samples(self, channels: int) -> int:
        raise NotImplementedError

    def features(self, z: Values) -> Values:
        """Of standardised samples, with channels and features in rows."""
        return z

    def fit(self, x: Values, desired: Values, offset: float) -> None:
        """Set `weights` and `level`, for `desired` less the offset.

        desired[n] belongs to the window that starts at x[n].
        """
        raise NotImplementedError

    def setup(self, x: Inlet, desired: Inlet | None, train: Inlet | None, output: Outlet) -> None:
        width(x)
        self.arrange(x, train, sum(self.window()) - 1, desired=desired)
        self.expect(x, *self.settings())
        output.unit = desired.signal.unit if desired else ""

    def begin(self, x: Values, desired: Values | None, train: Values | None) -> None:
        (span, horizon), channels = self.window(), x.shape[1]
        if desired is None:
            shapes = self.shapes(channels) | {"weights": ("lags", "features")}
            self.require_model(centre=(channels,), unit=(channels,), **shapes)
            return
        history = span - 1 + horizon
        x = training_record(x, train, history + self.fewest_samples(channels), desired)
        x, desired = x[: len(x) - horizon], desired[history:]
        self.centre, self.unit = input_scales(x)
        if not self.unit.all():
            raise BlockError(f"cannot learn from channel {self.unit.argmin()}, which is constant.")
        few = np.sort(desired[:: len(desired) // 128 | 1])
        offset = float(few[len(few) // 2])
        self.fit(x, desired, offset)
        self.level = float(self.level + offset)

    def standardised(
        self, x: Values, first: int = 0, stop: int | None = None, out: Values | None = None
    ) -> Values:
        return standardised(x, first, len(x) if stop is None else stop, self.centre, self.unit, out)

    def work(
        self,
        x: In[Vector[Real]],
        desired: In[Real] | None,
        train: In[Vector[Real]] | None,
        output: Out[Real],
    ) -> None:
        span, horizon = self.window()
        known = self.since_the_start(x, len(output))
        newest = len(known) - len(output) - horizon

        def apply(first: int, stop: int) -> None:
            z = self.standardised(known, newest + first - span + 1, newest + stop)
            fill_filtered(self.features(z), self.weights, self.level, output[first:stop])

        cost = self.weights.size / 16 + 2 * self.weights.shape[1]
        over_tiles(apply, len(output), tile_for(self.weights.shape[1]), cost, self.context.progress)

    def report(self) -> dict[str, Any]:
        return self.results
