"""What all the networks share: tanh layers over a delay line, and one linear output.

They compute in single precision, on standardised signals. Weights are flat: a matrix for each
layer, with a row for each input and then a row of biases.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import BlockError, Inlet, Param, kernel, state
from corrflow.runtime.simd import LANES, exp2, load, minimum, store, total, zeros

from ..common.training import Model, Values, width
from ..maths.kernels import LOG2_E

MAX_WEIGHTS = 2**18
LARGEST = 1e12
"""Standardised inputs are clipped here, so that single precision holds their squares."""
Hidden = Annotated[int | tuple[int, ...], Param("Number of tanh units in each hidden layer")]
GROUP = 5 * LANES  # samples; a power of two would put all the rows in one set of the cache


class Layered(Model):
    hidden: Hidden = 6
    length: Annotated[
        int,
        Param(
            "Number of recent samples of x, with the present one, that the network sees",
            unit="samples",
            ge=1,
            le=4096,
        ),
    ] = 1

    sizes: Values = state()
    """Of the input, the hidden layers and the output."""
    weights: Values = state(learned=True)

    def shape_layers(self, x: Inlet, most: int) -> None:
        hidden = [self.hidden] if isinstance(self.hidden, int) else list(self.hidden)
        if len(hidden) > most or min(hidden, default=1) < 1:
            raise BlockError(f"must be at most {most} positive size(s).", parameter="hidden")
        sizes = [width(x) * self.length, *hidden, 1]
        if (count := count_weights(sizes)) > MAX_WEIGHTS:
            raise BlockError(f"would have {count:,} weights; the most is {MAX_WEIGHTS:,}.")
        self.sizes = np.array(sizes)
        self.expect(x, "length")
        self.expect_layout(f"{self.expected_layout}, hidden {hidden}")


def count_weights(sizes: Sequence[int] | Values) -> int:
    return sum((inputs + 1) * units for inputs, units in itertools.pairwise(sizes))


def layers_of(weights: Values, sizes: Values) -> list[Values]:
    """Views of the matrices."""
    layers, first = [], 0
    for inputs, units in itertools.pairwise(sizes):
        layers.append(weights[first : first + (inputs + 1) * units].reshape(-1, units))
        first += layers[-1].size
    return layers


def initial_weights(sizes: Values, random: np.random.Generator) -> Values:
    weights = 0.5 * random.normal(size=count_weights(sizes))
    *hidden, last = layers_of(weights, sizes)
    for layer in hidden:
        layer[:-1] /= math.sqrt(len(layer) - 1)
    last[:-1] *= 0.2
    last[-1] = 0
    return weights


@kernel
def tanh(sums: Any) -> Any:
    return 1 - 2 / (exp2(minimum(sums * (2 * LOG2_E), 100.0)) + 1)


@kernel(inline=False)
def propagate(
    line: Values, weights: Values, sizes: Values, first: int, ends: Values, gradient: Values
) -> None:
    """Fill `ends` with the outputs for the windows of `line`'s rows that start from `first` on.

    Given room for a `gradient`, add to it that of Σ ends · outputs by the weights.
    """
    length, rows = sizes[0] // len(line), 0
    for size in sizes:
        rows += size
    signals = np.empty(rows * GROUP, np.float32)
    for start in range(0, len(ends), GROUP):
        for row in range(sizes[0]):
            channel, place = line[row // length], first + start + row % length
            for n in range(0, GROUP, LANES):
                store(signals, row * GROUP + n, load(channel, place + n))
        at, below = 0, 0  # where the layer's weights and its inputs start
        for layer in range(1, len(sizes)):
            inputs, units = sizes[layer - 1], sizes[layer]
            for n in range(below, below + GROUP, LANES):
                for unit in range(units):
                    sums = zeros(signals) + weights[at + inputs * units + unit]
                    for i in range(inputs):
                        weight = weights[np.uint64(at + i * units + unit)]
                        sums += load(signals, n + i * GROUP) * weight
                    squashed = tanh(sums) if layer < len(sizes) - 1 else sums
                    store(signals, n + (inputs + unit) * GROUP, squashed)
            at, below = at + (inputs + 1) * units, below + inputs * GROUP
        for n in range(0, GROUP, LANES):
            if len(gradient):
                store(signals, below + n, load(ends, start + n))
            else:
                store(ends, start + n, load(signals, below + n))

        # Backwards, each layer's outputs give way to the forces on its sums.
        for layer in range(len(sizes) - 1 if len(gradient) else 0, 0, -1):
            inputs, units, above = sizes[layer - 1], sizes[layer], below
            at, below = at - (inputs + 1) * units, below - inputs * GROUP
            for i in range(inputs + 1):
                for unit in range(units):
                    sums = zeros(signals)
                    for n in range(0, GROUP, LANES):
                        force = load(signals, above + unit * GROUP + n)
                        sums += (
                            force * load(signals, below + i * GROUP + n) if i < inputs else force
                        )
                    gradient[np.uint64(at + i * units + unit)] += total(sums)
            for i in range(inputs if layer > 1 else 0):
                for n in range(0, GROUP, LANES):
                    sums, output = zeros(signals), load(signals, below + i * GROUP + n)
                    for unit in range(units):
                        weight = weights[np.uint64(at + i * units + unit)]
                        sums += load(signals, above + unit * GROUP + n) * weight
                    store(signals, below + i * GROUP + n, sums * (1 - output * output))
