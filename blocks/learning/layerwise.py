"""Training a network one layer at a time, with no error sent back."""

from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import Auto, Param, state

from ..common.training import Values, flat
from ..maths.subsampling import some_of
from .information import Measure, cauchy_schwarz_qmi, descend
from .layers import Hidden, layers_of
from .network import Network
from .whitening import MAX_RANK, whitening

_LIMIT = 2
"""On the weights, as saturated units would be steps, which say little about a smooth target."""
_STEPS = 60
_WEAKEST = 1e-3
"""The share of the largest variance below which a direction of the input is taken for noise."""


class QMINetwork(Network, examples=[{"starts": 1, "hidden": [1]}], group="papers"):
    """A network whose layers each learn alone, to say the most about the desired signal.

        maximise log(V_joint · V_marginal / V_cross²) between a layer's outputs and `desired`

    Xu and Príncipe (1999). Mutual information ignores gain and offset, so those are fitted last,
    by least squares. Each layer's outputs are brought to the spread of `desired`, so that one
    kernel serves both. The ports are those of `MEENetwork`, which is usually more exact.

    >>> x = np.linspace(-2, 2, 400)
    >>> print(np.corrcoef(QMINetwork()(x, np.tanh(2 * x)), np.tanh(2 * x))[0, 1] > 0.99)
    True
    """

    hidden: Hidden = 2
    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the Parzen window, in the unit of `desired`; `auto` is its rms", gt=0),
    ] = "auto"
    starts: Annotated[
        int, Param("Number of searches from different starts; the best is kept", ge=1, le=1000)
    ] = 8
    max_samples: Annotated[
        int, Param("Most samples that enter the sum over pairs", ge=50, le=2048)
    ] = 500

    information: float = state(0.0, learned=True)
    size: float = state(0.0, learned=True)

    def learn(self, line: Values, targets: Values, telling: Values) -> None:
        random, drawn = self.context.random(), telling[some_of(len(telling), self.max_samples)]
        inputs = flat(sliding_window_view(line.T, self.length, axis=0)[drawn])
        targets = targets[drawn].astype(float)
        deviation = float(targets.std()) or 1.0
        rms = deviation * self.spread
        self.size = rms if self.kernel_size == "auto" else self.kernel_size
        size = min(max(self.size / rms, 1e-3), 1e3)
        similarity = np.exp(-np.square((targets - targets[:, None]) / (2 * size * deviation)))
        information = cauchy_schwarz_qmi(similarity, size)
        fits = [
            self.grow(inputs, targets, information, random, start / self.starts)
            for start in range(self.starts)
        ]
        self.information, self.weights = max(fits, key=lambda fit: fit[0])

    def grow(
        self,
        signals: Values,
        targets: Values,
        information: Measure,
        random: np.random.Generator,
        done: float,
    ) -> tuple[float, Values]:
        """All layers from one random start: the last one's information, and the weights."""
        weights = np.zeros_like(self.weights)
        layers = layers_of(weights, self.sizes)
        for layer in layers:
            is_last = layer is layers[-1]
            found = whitening(
                signals, MAX_RANK, self.context.progress, _WEAKEST if layer is layers[0] else 1e-12
            )
            white = (signals - found.centre) @ found.matrix
            start = 0.7 * random.normal(size=(found.rank + 1, layer.shape[1]))
            if is_last:
                start = _least_squares(white, targets)[:, None]
            cost = self.layer_cost(white, information, is_last, done)
            bounds = None if is_last else [(-_LIMIT, _LIMIT)] * start.size
            least, fitted = descend(cost, start, _STEPS, bounds=bounds)
            layer[:-1] = found.matrix @ fitted[:-1]
            layer[-1] = fitted[-1] - found.centre @ layer[:-1]
            sums = signals @ layer[:-1] + layer[-1]
            signals = np.tanh(sums)
        gain, offset = _least_squares(sums, targets)
        layers[-1] *= gain
        weights[-1] += offset
        return -least, weights

    def layer_cost(self, white: Values, information: Measure, linear: bool, done: float) -> Measure:
        def cost(layer: Values) -> tuple[float, Values]:
            self.context.progress(done)
            sums = white @ layer[:-1] + layer[-1]
            outputs = sums if linear else np.tanh(sums)
            deviations = outputs.std(axis=0) + 1e-12
            standard = (outputs - outputs.mean(axis=0)) / deviations
            value, forces = information(standard)
            forces = (forces - standard * (forces * standard).mean(axis=0)) / deviations
            forces *= 1 if linear else 1 - outputs**2
            return -value, -np.vstack([white.T @ forces, forces.sum(axis=0)])

        return cost

    def report(self) -> dict[str, Any]:
        return {"information": self.information, "kernel_size": self.size} if self.size else {}


def _least_squares(inputs: Values, targets: Values) -> Values:
    """The weights, then the offset."""
    return np.asarray(np.linalg.lstsq(np.c_[inputs, np.ones(len(inputs))], targets)[0])
