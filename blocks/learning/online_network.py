"""Networks with one hidden layer that learn sample by sample."""

from typing import Annotated, Any, ClassVar

import numpy as np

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
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, where, zeros

from ..common.training import Values, flat, width
from ..maths.information_gradient import BIAS_STEP, STORED_ERRORS, information_force
from ..maths.kernels import gaussian
from ..maths.running_scale import running_scale, scale_memory
from ..maths.scales import centres_and_scales
from .layers import LARGEST, Layered, count_weights, initial_weights, tanh

_MSE, _MCC, _MEE = range(3)
_WINDOW = 200
"""Samples from which the scales are taken."""
_LOUD = 3
_SIZES = 0, 5, 2
"""Each criterion's automatic kernel, in robust scales of the error."""
StepSize = Annotated[
    float, Param("Normalised step size; larger learns faster and is noisier", ge=0, lt=2, live=True)
]


def _system(length: int) -> dict[str, Values]:
    x = np.random.default_rng(0).normal(size=length // 4)
    return {"x": x, "desired": np.abs(x)}


class _OnlineNetwork(Layered, example_inputs=_system, remedy="Lower step_size."):
    hidden: Annotated[
        int | tuple[int, ...], Param("Number of tanh units in the one hidden layer")
    ] = 6
    step_size: StepSize = 0.2

    criterion: ClassVar[int]
    centres: Values = state(learned=True)
    """Of each channel, then of the desired signal."""
    scales: Values = state(learned=True)
    """Likewise; all 0 until the warm-up has ended."""
    seen: Values = state()
    """The present window so far, with the desired signal as its last column."""
    before: Values = state()
    """The delay line."""
    memory: tuple[Values, Values, Values, Values, Values] = state()
    """The working weights, and the latest gradients, their products, errors and magnitudes."""
    count: int = state(0)
    size: float = state(0.0)

    def setup(self, x: Inlet, desired: Inlet | None, output: Outlet, error: Outlet | None) -> None:
        if not desired and (error or not self.load_from):
            raise BlockError("needs 'desired', unless it only gives the output of a loaded model.")
        if desired and width(desired) != 1:
            raise BlockError(f"takes one channel at 'desired', not {width(desired)}.")
        self.shape_layers(x, 1)
        if len(self.sizes) < 3:
            raise BlockError("needs one size.", parameter="hidden")
        for outlet in filter(None, (output, error)):
            outlet.shape, outlet.axes, outlet.unit = (), (), desired.signal.unit if desired else ""

    def begin(self) -> None:
        columns = self.sizes[0] // self.length + 1
        self.seen = np.empty((0, columns))
        if self.load_from:
            weights = (count_weights(self.sizes),)
            self.require_model(centres=(columns,), scales=(columns,), weights=weights)
            self.start_from(self.weights)
        else:
            self.centres, self.scales = np.zeros((2, columns))

    def start_from(self, weights: Values) -> None:
        room = (len(weights) // LANES + 2) * LANES  # whole lanes are much faster to store
        rows, products = (np.zeros((STORED_ERRORS + 2, size), np.float32) for size in (room, LANES))
        self.memory = rows[0], rows[1:], products[1:], products[0], scale_memory(np.float32)
        self.weights = rows[0, : len(weights)]
        self.weights[:], self.count = weights, 0
        self.before = np.zeros((self.length - 1) * (len(self.scales) - 1), np.float32)

    def given_size(self) -> float:
        """In the target's scales; 0 for automatic."""
        return 0.0

    def work(
        self,
        x: In[AnyShape[Real]],
        desired: In[AnyShape[Real]] | None,
        output: Out[Real],
        error: Out[Real] | None,
    ) -> None:
        first, step_size = 0, 0.0 if desired is None else self.step_size
        targets = np.zeros((len(x), 1)) if desired is None else flat(desired)
        while first < len(x):
            old, is_scaled = len(self.seen), self.scales[-1] > 0
            room = min(2**16 // len(self.scales), 2**25 // self.weights.size) if is_scaled else 0
            windows = max(room // _WINDOW, 1)
            part = slice(first, first + windows * _WINDOW - old)
            pairs = np.concatenate([self.seen, np.hstack([flat(x[part]), targets[part]])])
            if is_scaled:
                estimates, rescale = self.adapt(pairs, old, step_size)
            else:
                estimates, rescale = _running_mean(pairs[:, -1])[old:], len(pairs) == _WINDOW
            used = old + len(estimates)
            if rescale and desired is not None:
                self.take_scales(pairs[used - _WINDOW : used])
            output[first : first + len(estimates)] = estimates
            self.seen, first = pairs[used - used % _WINDOW : used], first + len(estimates)
            self.context.progress(first / len(x))
        if error is not None:
            error[:] = targets[:, 0] - output

    def finish(self) -> None:
        if not self.position or self.scales.any():
            return
        if self.position < _WINDOW:
            raise BlockError(
                f"has too few samples to learn from: {self.position}, of at least {_WINDOW}."
            )
        raise BlockError("has learned nothing, as its input or its target is constant.")

    def adapt(self, pairs: Values, old: int, step_size: float) -> tuple[Values, bool]:
        """Estimates for the new pairs. They end early if most of a window saturates the units."""
        standard = np.subtract(pairs.T, self.centres[:, None], order="C")
        standard *= 1 / self.scales[:, None]
        standard = standard.clip(-LARGEST, LARGEST, out=standard).astype(np.float32)
        far = abs(standard[:-1, : len(pairs) - len(pairs) % _WINDOW]) > _LOUD
        loud = np.flatnonzero(far.reshape(len(far), -1, _WINDOW).mean(axis=(0, 2)) > 0.5)
        rescale = bool(len(loud) and step_size)
        standard = standard[:, old : (loud[0] + 1) * _WINDOW if rescale else None]
        line, ends = np.append(self.before, standard[:-1].T), standard[-1].copy()
        self.before = line[len(line) - len(self.before) :]
        shape: Any = len(far), self.sizes[0], self.sizes[1]
        settings: Any = self.criterion, float(step_size), self.given_size(), self.count
        self.size = _adapt(line, ends, *self.memory, *shape, *settings)
        self.count += len(ends)
        return ends.astype(float) * self.scales[-1] + self.centres[-1], rescale

    def take_scales(self, window: Values) -> None:
        centres, scales = centres_and_scales(window)
        # Scales from the end of a silence would be far too small for what follows.
        if scales[-1] and np.ptp(window[: _WINDOW // 4, :-1], axis=0).any():
            self.centres = centres
            self.scales = np.maximum(np.where(scales > 0, scales, scales[:-1].max()), self.scales)
            self.start_from(initial_weights(self.sizes, self.context.random()))


def _running_mean(targets: Values) -> Values:
    """Of the samples before each."""
    return np.asarray(np.append(0, targets[:-1].cumsum() / np.arange(1, len(targets))))


class _OnlineRobust(_OnlineNetwork):
    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel, in the unit of `desired`; `auto` follows the recent errors",
            gt=0,
        ),
    ] = "auto"

    def given_size(self) -> float:
        if self.kernel_size == "auto":
            return 0.0
        return min(max(self.kernel_size / float(self.scales[-1]), 1e-9), 1e9)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size * self.scales[-1]} if self.size else {}


class OnlineMSENetwork(_OnlineNetwork):
    """A network trained sample by sample by normalised backpropagation.

        w += step_size · e·J / ‖J‖²

    J is the output's gradient by the weights. It is the baseline of `OnlineMEENetwork`.

    >>> x = np.random.default_rng(0).uniform(-2, 2, 5000)
    >>> print(np.median(abs(OnlineMSENetwork()(x, x**2) - x**2)[-500:]) < 0.1)
    True
    """

    criterion = _MSE


class OnlineMCCNetwork(_OnlineRobust, baseline=OnlineMSENetwork):
    """A network trained sample by sample for correntropy: w += step_size · k(e)·e·J / ‖J‖².

    J is the output's gradient by the weights, and the automatic σ is five times the recent errors'
    robust scale.

    >>> random = np.random.default_rng(0)
    >>> x, noise = random.uniform(-2, 2, 5000), 0.02 * random.standard_cauchy(5000)
    >>> print(np.median(abs(OnlineMCCNetwork()(x, x**2 + noise) - x**2)[-500:]) < 0.1)
    True
    """

    criterion = _MCC


class OnlineMEENetwork(_OnlineRobust, baseline=OnlineMSENetwork, examples=[{"length": 3}]):
    """A network trained sample by sample by the stochastic information gradient.

        w += step_size · Σ k(Δe)·Δe·ΔJ / Σ ‖ΔJ‖²

    Erdogmus, Príncipe and Hild (2003). J is the output's gradient by the weights, and Δ is the
    difference from each of the 10 samples before. The bias follows the median error. The first
    200 samples set the signals' scales; if the input grows far louder, it starts again. Each output
    comes before its sample of `desired` is used.

    >>> random = np.random.default_rng(0)
    >>> x, noise = random.uniform(-2, 2, 5000), 0.02 * random.standard_cauchy(5000)
    >>> print(np.median(abs(OnlineMEENetwork()(x, x**2 + noise) - x**2)[-500:]) < 0.1)
    True
    """

    step_size: StepSize = 1.0
    criterion = _MEE


@kernel
def _respond(inputs: Values, weights: Values, units: int, slope: Values, back: Values) -> float:
    """The output. `slope` gets its gradient by the weights, which lie as `layers_of` has them."""
    biases = len(inputs) * units
    outgoing, output = biases + units, weights[biases + 2 * units]
    for first in range(0, units, LANES):
        sums = load(weights, biases + first)
        for i in range(len(inputs)):
            sums += load(weights, i * units + first) * inputs[i]
        hidden = where(lane_numbers(weights) < units - first, tanh(sums), 0.0)
        gains = load(weights, outgoing + first)
        output += total(hidden * gains)
        store(back[0], first, gains * (1 - hidden * hidden))
        store(back[1], first, hidden)
    # Each row's last lanes spill into the next row, which then overwrites them.
    for i in range(len(inputs) + 2):
        row, factor = back[int(i > len(inputs))], inputs[i] if i < len(inputs) else np.float32(1)
        for first in range(0, units, LANES):
            store(slope, i * units + first, load(row, first) * factor)
    slope[outgoing + units] = 1
    return float(output)


@kernel(inline=False)
def _adapt(
    line: Values,
    ends: Values,
    weights: Values,
    slopes: Values,
    products: Values,
    errors: Values,
    recent: Values,
    channels: int,
    inputs: int,
    units: int,
    criterion: int,
    step_size: float,
    given_size: float,
    count: int,
) -> float:
    """Replace the targets in `ends` by the outputs. Returns the last kernel size."""
    bias, size, stored = (inputs + 2) * units, 0.0, len(slopes)
    back, gains = np.empty((2, units + LANES), np.float32), np.empty(LANES, np.float32)
    for n in range(len(ends)):
        newest = (count + n) % stored if criterion == _MEE else 0
        slope = slopes[newest]
        output = _respond(line[n * channels : n * channels + inputs], weights, units, slope, back)
        error, ends[n] = ends[n] - output, output
        scale = running_scale(recent, np.float32(abs(error))) if criterion != _MSE else 1.0
        size = given_size if given_size else _SIZES[criterion] * scale
        for other in range(stored if criterion == _MEE else 1):
            sums, row = zeros(weights), slopes[other]
            for k in range(0, bias + 1, LANES):
                sums += load(slope, k) * load(row, k)
            products[newest, other] = products[other, newest] = total(sums)
        errors[newest] = error + weights[bias]  # without the bias, which moves apart
        if step_size == 0 or scale == 0:
            continue
        if criterion != _MEE:
            weight = gaussian(error, size) if criterion == _MCC else 1.0
            gain = step_size * weight * error / products[0, 0]
            for k in range(0, bias + 1, LANES):
                store(weights, k, load(weights, k) + load(slope, k) * gain)
        elif count + n >= STORED_ERRORS:
            energy = 0.1  # an input that stands still must not inflate the step
            for other in range(stored):
                own = products[newest, newest] + products[other, other]
                energy += max(own - 2 * products[newest, other], 0)
            apart = where(lane_numbers(errors) < stored, errors[newest] - load(errors, 0), 0.0)
            # Far forces are cut to 0, as subnormal products would be slow.
            forces = where(abs(apart) < 10 * size, information_force(apart, size)[0], 0.0)
            pulls = forces * (step_size / energy)
            store(gains, 0, -pulls)
            gains[newest] = total(pulls)
            for k in range(0, bias + 1, LANES):
                change = zeros(weights)
                for other in range(stored):
                    change += load(slopes[other], k) * gains[other]
                store(weights, k, load(weights, k) + change)
            corrected = load(errors, 0)  # stale errors would ask again for a change that is made
            for other in range(stored):
                corrected -= load(products[other], 0) * gains[other]
            store(errors, 0, corrected)
            weights[bias] += BIAS_STEP * max(min(error, scale), -scale)
    return float(size)
