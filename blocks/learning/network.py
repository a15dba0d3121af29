"""Multilayer and time-delay networks, trained on a whole record."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import (
    AnyShape,
    Auto,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, exp2, load, minimum, store

from ..maths.kernel_sums import grid_over
from ..maths.kernels import LOG2_E
from ..maths.robust import centre_and_scale
from .information import descend
from .training import Trained, Values, flat, require_samples, training_pairs

MAX_WEIGHTS = 2**20
MAX_ACTIVATIONS = 2**27
_STEPS = 40
Taps = Annotated[int, Param("The present sample and those before it", ge=1, le=4096)]


def tapped(samples: Values, taps: int) -> Values:
    """A row for each full window of a delay line."""
    return flat(sliding_window_view(samples, taps, axis=0))


def layers_of(weights: Values, sizes: Sequence[int]) -> list[Values]:
    """Views of flat weights: a matrix for each layer, with the biases as its last row."""
    layers, first = [], 0
    for inputs, units in itertools.pairwise(sizes):
        layers.append(weights[first : first + (inputs + 1) * units].reshape(-1, units))
        first += layers[-1].size
    return layers


def count_weights(sizes: Sequence[int]) -> int:
    count = sum((inputs + 1) * units for inputs, units in itertools.pairwise(sizes))
    if count > MAX_WEIGHTS:
        raise BlockError(f"would have {count:,} weights; the most is {MAX_WEIGHTS:,}.")
    return count


def require_layout(saved: Values, sizes: list[int]) -> None:
    """Networks of different shapes can have equally many weights."""
    if saved.tolist() != sizes:
        message = f"holds a network with layers of {saved.tolist()}, not {sizes}."
        raise BlockError(message, parameter="load_from")


def initial_weights(sizes: Sequence[int], random: np.random.Generator) -> Values:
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
def _squash(sums: Values) -> None:
    for n in range(0, len(sums), LANES):
        store(sums, n, tanh(load(sums, n)))


@kernel(inline=False)
def _unsquash(forces: Values, outputs: Values) -> None:
    for n in range(len(forces)):
        forces[n] *= 1 - outputs[n] * outputs[n]


def forward(layers: Sequence[Values], inputs: Values) -> list[Values]:
    """The inputs, then each layer's outputs: tanh, but linear at the last."""
    signals = [inputs]
    for layer in layers:
        sums = layer[:-1].T @ signals[-1].T  # time innermost, for speed
        sums += layer[-1, :, None]
        if layer is not layers[-1]:
            _squash(sums.reshape(-1))
        signals.append(sums.T)
    return signals


def backward(layers: Sequence[Values], signals: Sequence[Values], forces: Values) -> Values:
    """The gradient by the flat weights, from that by the last layer's sums."""
    parts: list[Values] = []
    for layer, inputs in zip(layers[::-1], signals[-2::-1], strict=True):
        parts = [(inputs.T @ forces).ravel(), forces.sum(axis=0), *parts]
        if layer is not layers[0]:
            forces = np.dot(layer[:-1], forces.T)
            _unsquash(forces.reshape(-1), inputs.T.reshape(-1))
            forces = forces.T
    return np.concatenate(parts)


def system_example(length: int) -> dict[str, Values]:
    x = np.random.default_rng(0).normal(size=length // 4)
    return {"x": x, "desired": np.abs(x[:60]), "train": x[:60]}


class Network(Trained, example_inputs=system_example):
    hidden: Annotated[tuple[int, ...], Param("The tanh units in each hidden layer")] = (6,)
    taps: Taps = 1

    sizes: list[int] = state()
    layout: Values = state(learned=True)
    """The sizes, as saved."""
    scales: Values = state(learned=True)
    weights: Values = state(learned=True)
    before: Values = state()
    """The delay line."""

    def setup(self, x: Inlet, desired: Inlet | None, train: Inlet | None, output: Outlet) -> None:
        if len(self.hidden) > 16 or min(self.hidden, default=1) < 1:
            raise BlockError("must list at most 16 positive sizes.", parameter="hidden")
        self.arrange(x, train, desired=desired)
        self.sizes = [len(self.centre) * self.taps, *self.hidden, 1]
        self.weights, self.layout = np.zeros(count_weights(self.sizes)), np.array(self.sizes)
        self.before = np.zeros((self.taps - 1, len(self.centre)))
        output.shape, output.axes, output.unit = (), (), desired.signal.unit if desired else ""

    def begin(self, x: Values, desired: Values | None, train: Values | None) -> None:
        if desired is None:
            require_layout(self.layout, self.sizes)
            return
        samples, desired = training_pairs(x, train, desired)
        require_samples(len(samples), self.taps + 9)
        if len(samples) * sum(self.sizes) > MAX_ACTIVATIONS:
            most = MAX_ACTIVATIONS // sum(self.sizes)
            raise BlockError(f"can train on at most {most:,} samples. Use an online network.")
        self.centre, scales = np.transpose([centre_and_scale(column) for column in samples.T])
        level, spread = centre_and_scale(desired)
        if not (scales.any() and spread):
            raise BlockError(f"cannot learn from a constant {'input' if spread else 'target'}.")
        self.scales = np.where(scales > 0, scales, np.inf)
        inputs = np.asfortranarray(tapped((samples - self.centre) / self.scales, self.taps))
        self.learn(inputs, (desired[self.taps - 1 :] - level) / spread, spread)
        last = layers_of(self.weights, self.sizes)[-1]
        last *= spread
        last[-1] += level
        self.context.progress(1)

    def learn(self, inputs: Values, targets: Values, spread: float) -> None:
        """Set the weights from standardised data. The targets were divided by `spread`."""
        raise NotImplementedError

    def work(
        self,
        x: In[AnyShape[Real]],
        desired: In[AnyShape[Real]] | None,
        train: In[AnyShape[Real]] | None,
        output: Out[Real],
    ) -> None:
        line = np.concatenate([self.before, (flat(x) - self.centre) / self.scales])
        self.before = line[len(x) :]
        layers = layers_of(self.weights, self.sizes)
        output[:] = forward(layers, tapped(line, self.taps))[-1][:, 0]


class _Backpropagated(Network):
    stages: Annotated[int, Param(f"Rounds of {_STEPS} L-BFGS steps", ge=1, le=10_000)] = 8

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        """The cost, and its gradient by the errors."""
        raise NotImplementedError

    def choose_size(self, errors: Values, spread: float) -> float:
        return 1.0

    def learn(self, inputs: Values, targets: Values, spread: float) -> None:
        def errors_of(weights: Values) -> Values:
            return np.asarray(targets - forward(layers_of(weights, self.sizes), inputs)[-1][:, 0])

        def cost(weights: Values) -> tuple[float, Values]:
            self.context.progress(stage / self.stages)
            layers = layers_of(weights, self.sizes)
            signals = forward(layers, inputs)
            value, forces = self.error_cost(targets - signals[-1][:, 0], size)
            return value, backward(layers, signals, -forces[:, None])

        weights = initial_weights(self.sizes, self.context.random())
        for stage in range(self.stages):  # noqa: B007
            size = self.choose_size(errors_of(weights), spread)
            weights = descend(cost, weights, _STEPS, tolerance=0)[1]
        weights[-1] += self.bias(errors_of(weights))
        self.weights = weights

    def bias(self, errors: Values) -> float:
        return 0.0


class MSENetwork(_Backpropagated, examples=[{"stages": 1, "hidden": [], "taps": 2}]):
    """A multilayer or time-delay network, trained for the least mean squared error.

    The baseline of `MEENetwork`, with the same ports. A few wild targets ruin it.
    """

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        return float(errors @ errors) / len(errors), 2 * errors / len(errors)


class _Robust(_Backpropagated, baseline=MSENetwork):
    kernel_size: Annotated[
        float | Auto, Param("In the target's units; `auto` follows the errors at each stage", gt=0)
    ] = "auto"
    size: float = state(0.0, learned=True)

    def automatic_size(self, errors: Values) -> float:
        raise NotImplementedError

    def choose_size(self, errors: Values, spread: float) -> float:
        given = self.kernel_size
        self.size = spread * max(self.automatic_size(errors), 1e-6) if given == "auto" else given
        return self.size / spread

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size} if self.size else {}


class MCCNetwork(_Robust, examples=[{"stages": 1, "hidden": [], "taps": 2}]):
    """A multilayer or time-delay network, trained for the most correntropy: max mean k(error).

    It is cheaper than `MEENetwork`, and has the same ports. A region that it fits badly at first
    can be taken for outliers, and stay so.
    """

    def automatic_size(self, errors: Values) -> float:
        return 3 * float(np.median(abs(errors))) / 0.6745

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        exponents = -0.5 * np.square(errors / size)
        kernels = np.exp(exponents - exponents.max())
        value = -math.log(kernels.mean()) - exponents.max()
        return value, kernels * errors / (size**2 * kernels.sum())


class MEENetwork(_Robust, examples=[{"stages": 1, "hidden": [2], "taps": 2}]):
    """A multilayer or time-delay network, trained for the least entropy of its error.

        minimise −log V, with V = ∫ p(e)² de and p the errors' Parzen density

    Erdogmus and Príncipe (2002). The information forces ∂V/∂e are backpropagated in place of the
    errors, in time linear in the record's length. Entropy ignores a constant, so the median error
    becomes the bias. `desired` goes with `train`, or with `x` if that is unconnected.

    It resists wild targets, not wild inputs. In Gaussian noise `MSENetwork` is as good, and it is
    better where rare large errors are the signal.
    """

    def automatic_size(self, errors: Values) -> float:
        return 2 * centre_and_scale(errors)[1]

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        order = np.argsort(errors)
        ranked, forces = errors[order], np.empty(len(errors))
        grid = grid_over(size, ranked)
        masses = grid.masses(ranked, None)
        potential = float(masses @ masses)
        forces[order] = grid.smoothed(masses, ranked, slope=True)
        factor = 2 / (grid.fineness * math.sqrt(math.tau) * size * len(errors) * potential)
        return -math.log(potential), -factor * forces

    def bias(self, errors: Values) -> float:
        return float(np.median(errors))
