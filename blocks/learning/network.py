"""Multilayer and time-delay networks, trained on a whole record."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import AnyShape, Auto, BlockError, In, Inlet, Out, Outlet, Param, Real, state

from ..common.feature_rows import standardised
from ..common.training import Trained, Values, flat, over_tiles, training_record
from ..maths.kernel_sums import Progress
from ..maths.robust import GAUSSIAN_MAD, centre_and_scale, median
from ..maths.scales import centres_and_scales
from ..maths.subsampling import some_of
from .entropy import CELLS, entropy
from .information import descend
from .layers import GROUP, LARGEST, Layered, count_weights, initial_weights, propagate

_STEPS = 40
_PAUSE = 0.25  # of the input's scale
_NO_GRADIENT = np.empty(0)


def system_example(length: int) -> dict[str, Values]:
    x = np.random.default_rng(0).normal(size=length // 4)
    return {"x": x, "desired": np.abs(x[:60]), "train": x[:60]}


class Network(Layered, Trained, example_inputs=system_example):
    centre: Values = state(learned=True)
    unit: Values = state(learned=True)
    level: float = state(0.0, learned=True)
    spread: float = state(0.0, learned=True)
    """The target's centre and scale."""

    def setup(self, x: Inlet, desired: Inlet | None, train: Inlet | None, output: Outlet) -> None:
        self.arrange(x, train, self.length - 1, desired=desired)
        self.shape_layers(x, 16)
        output.shape, output.axes, output.unit = (), (), desired.signal.unit if desired else ""

    def begin(self, x: Values, desired: Values | None, train: Values | None) -> None:
        if desired is None:
            channels, weights = (math.prod(x.shape[1:]),), (count_weights(self.sizes),)
            self.require_model(centre=channels, unit=channels, weights=weights)
            return
        samples, targets = flat(training_record(x, train, self.length + 9, desired)), flat(desired)
        self.centre, self.unit = self.centres_and_units(samples)
        line, targets = self.line(samples, 0, len(samples)), targets[self.length - 1 :]
        telling = np.flatnonzero(abs(line[:, self.length - 1 :]).max(axis=0) > _PAUSE)
        if not 10 <= len(telling) < 0.6 * len(targets):
            telling = np.arange(len(targets))
        self.level, self.spread = self.level_and_spread(targets[telling])
        if not self.spread:
            self.level, self.spread = self.level_and_spread(targets)
        if not self.spread:
            raise BlockError("cannot learn from a constant target.")
        self.weights = np.zeros(count_weights(self.sizes))
        self.learn(line, _single((targets[:, 0] - self.level) / self.spread), telling)
        self.context.progress(1)

    def level_and_spread(self, targets: Values) -> list[float]:
        reach = float(np.ptp(targets))
        return [float(targets.mean()), reach and reach * float((targets / reach).std())]

    def learn(self, line: Values, targets: Values, telling: Values) -> None:
        """Set the weights. targets[n] belongs to the window that starts at line[:, n].

        The `telling` ones leave out long pauses, beside which the signal would look like outliers.
        """
        raise NotImplementedError

    def line(self, samples: Values, first: int, stop: int) -> Values:
        return _single(standardised(samples, first, stop, self.centre, self.unit))

    def in_tiles(self, work: Callable[[int, int], Any], count: int, progress: Progress) -> Any:
        cost = self.weights.size / 20 + 4
        return over_tiles(work, count, GROUP * math.ceil(2000 / cost), cost, progress)

    def work(
        self,
        x: In[AnyShape[Real]],
        desired: In[AnyShape[Real]] | None,
        train: In[AnyShape[Real]] | None,
        output: Out[Real],
    ) -> None:
        known = self.since_the_start(x, len(output))
        known = known.reshape(len(known), len(self.centre))
        before, weights = len(known) - len(output), self.weights.astype(np.float32)

        def apply(first: int, stop: int) -> None:
            line = self.line(known, before + first - self.length + 1, before + stop)
            ends = np.empty(stop - first, np.float32)
            propagate(line, weights, self.sizes, 0, ends, _NO_GRADIENT)
            output[first:stop] = ends.astype(float) * self.spread + self.level

        self.in_tiles(apply, len(output), self.context.progress)


def _single(values: Values) -> Values:
    return np.asarray(values.clip(-LARGEST, LARGEST), np.float32)


class _Backpropagated(Network):
    stages: Annotated[
        int, Param(f"Number of training rounds, each of {_STEPS} L-BFGS steps", ge=1, le=1000)
    ] = 8

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        """The cost, and its gradient by the errors."""
        raise NotImplementedError

    def choose_size(self, errors: Values, stage: int) -> float:
        return 1.0

    def bias(self, errors: Values) -> float:
        return 0.0

    def learn(self, line: Values, targets: Values, telling: Values) -> None:
        def progress(_: float = 0) -> None:
            self.context.progress(stage / self.stages)

        def errors_of(weights: Values) -> Values:
            def forward(first: int, stop: int) -> None:
                propagate(line, single, self.sizes, first, outputs[first:stop], _NO_GRADIENT)

            single, outputs = weights.astype(np.float32), np.empty_like(targets)
            self.in_tiles(forward, len(targets), progress)
            return np.subtract(targets, outputs, out=outputs)

        def cost(weights: Values) -> tuple[float, Values]:
            def backward(first: int, stop: int) -> Values:
                gradient = np.zeros(len(weights))
                propagate(line, single, self.sizes, first, forces[first:stop], gradient)
                return gradient

            progress()
            single = weights.astype(np.float32)
            value, forces = self.error_cost(errors_of(weights), size)
            return value, -self.in_tiles(backward, len(targets), progress)

        weights = initial_weights(self.sizes, self.context.random())
        for stage in range(self.stages):
            size = self.choose_size(errors_of(weights)[telling[some_of(len(telling))]], stage)
            weights = descend(cost, weights, _STEPS, tolerance=0)[1]
        weights[-1] += self.bias(errors_of(weights))
        self.weights = weights


class MSENetwork(_Backpropagated, examples=[{"stages": 1, "hidden": [], "length": 2}]):
    """A multilayer or time-delay network, trained for the least mean squared error.

    The baseline of `MEENetwork`, with the same ports. A few wild targets ruin it.

    >>> x = np.linspace(-2, 2, 400)
    >>> MSENetwork()([-1, 1.5], desired=x**2, train=x).round()
    array([1., 2.])
    """

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        return float(np.square(errors).sum(dtype=float)) / len(errors), errors * (2 / len(errors))


class _Robust(_Backpropagated, baseline=MSENetwork):
    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel, in the unit of `desired`; `auto` follows each round's errors",
            gt=0,
        ),
    ] = "auto"
    size: float = state(0.0, learned=True)

    def level_and_spread(self, targets: Values) -> list[float]:
        return [float(value) for value in centres_and_scales(targets)[:, 0]]

    def automatic_size(self, errors: Values) -> float:
        raise NotImplementedError

    def choose_size(self, errors: Values, stage: int) -> float:
        size = self.automatic_size(errors)
        if self.kernel_size != "auto":
            # A kernel much narrower than the first errors would feel none of them.
            given = self.kernel_size / self.spread
            size = max(size, given) if stage < self.stages // 2 else given
        size = min(max(size, 1e-6), 1e6)
        self.size = size * self.spread
        return size

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size} if self.size else {}


class MCCNetwork(_Robust, examples=[{"stages": 1, "hidden": [], "length": 2}]):
    """A multilayer or time-delay network, trained for the most correntropy: max mean k(error).

    The ports are those of `MEENetwork`. A region that it fits badly at first can be taken for
    outliers, and stay so.

    >>> x = np.linspace(-2, 2, 400)
    >>> desired = x**2 + 0.05 * np.random.default_rng(0).standard_cauchy(400)
    >>> MCCNetwork()([-1, 1.4], desired=desired, train=x).round(1)
    array([1., 2.])
    """

    def automatic_size(self, errors: Values) -> float:
        return 3 * float(median(abs(errors))) / GAUSSIAN_MAD

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        exponents = np.square(errors * (math.sqrt(0.5) / size), dtype=float)
        least = exponents.min()
        kernels = np.exp(np.maximum(least - exponents, -40))
        potential = kernels.sum()
        kernels *= errors
        kernels *= 1 / (size**2 * potential)
        return least - math.log(potential / len(errors)), kernels.astype(np.float32)


class MEENetwork(_Robust, examples=[{"stages": 1, "hidden": [2], "length": 2}]):
    """A multilayer or time-delay network, trained for the least entropy of its error.

        minimise −log V, with V = ∫ p(e)² de and p the errors' Parzen density

    Erdogmus and Príncipe (2002). The information forces ∂V/∂e are backpropagated in place of the
    errors, in time linear in the record's length. Entropy ignores a constant, so the median error
    becomes the bias. `desired` goes with `train`, or with `x` if that is unconnected.

    It resists wild targets, not wild inputs. In Gaussian noise `MSENetwork` is as good, and it is
    better where rare large errors are the signal.

    >>> x = np.linspace(-2, 2, 400)
    >>> desired = x**2 + 0.05 * np.random.default_rng(0).standard_cauchy(400)
    >>> MEENetwork()([-1, 1.4], desired=desired, train=x).round(1)
    array([1., 2.])
    """

    def automatic_size(self, errors: Values) -> float:
        return 2 * centre_and_scale(errors)[1]

    def error_cost(self, errors: Values, size: float) -> tuple[float, Values]:
        cells, (forces, bends) = errors * (CELLS / size), np.empty((2, len(errors)), np.float32)
        cells -= round(median(cells[:: len(cells) // 32 | 1].copy()))
        value = entropy(cells, False, forces, bends)
        return value, forces * (CELLS / size)

    def bias(self, errors: Values) -> float:
        return float(median(errors))
