"""Training a network one layer at a time, with no error sent back."""

from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Param, state

from .information import Measure, cauchy_schwarz_qmi, descend
from .network import Network, backward, layers_of
from .training import Values, at_most
from .whitening import whitening

_LIMIT = 2
"""On the weights, as saturated units would be steps, which say little about a smooth target."""
_STEPS = 60
_WEAKEST = 1e-3
"""The share of the largest variance below which a direction of the input is taken for noise."""


class QMINetwork(Network, examples=[{"starts": 1, "hidden": [1]}]):
    """A network whose layers each learn alone, to say the most about the desired signal.

        maximise log(V_joint · V_marginal / V_cross²) between a layer's outputs and `desired`

    Xu and Príncipe (1999). Mutual information ignores gain and offset, so those are fitted last,
    by least squares. The ports are those of `MEENetwork`, which is usually more exact.
    """

    hidden: Annotated[tuple[int, ...], Param("The tanh units in each hidden layer")] = (2,)
    kernel_size: Annotated[
        float, Param("The Parzen window, for signals of unit variance", ge=0.01, le=100)
    ] = 1.0
    starts: Annotated[int, Param("Searches, of which the best is kept", ge=1, le=1000)] = 8
    max_samples: Annotated[int, Param("The most samples in the sum over pairs", ge=50, le=4096)] = (
        500
    )

    information: float = state(0.0, learned=True)

    def learn(self, inputs: Values, targets: Values, spread: float) -> None:
        random = self.context.random()
        drawn = at_most(len(inputs), self.max_samples, random)
        inputs, targets = inputs[drawn], targets[drawn]
        targets_apart = (targets - targets[:, None]) / (targets.std() or 1)
        similarity = np.exp(-np.square(targets_apart / (2 * self.kernel_size)))
        information = cauchy_schwarz_qmi(similarity, self.kernel_size)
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
            found = whitening(signals, floor=_WEAKEST if layer is layers[0] else 1e-12)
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
            return -value, -backward([layer], [white, sums], forces)

        return cost

    def report(self) -> dict[str, Any]:
        return {"information": self.information} if self.information else {}


def _least_squares(inputs: Values, targets: Values) -> Values:
    """The weights, then the offset."""
    return np.asarray(np.linalg.lstsq(np.c_[inputs, np.ones(len(inputs))], targets)[0])
