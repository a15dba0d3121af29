"""Networks with one hidden layer that learn sample by sample."""

import math
from typing import Annotated, ClassVar

import numpy as np

from corrflow.runtime import (
    AnyShape,
    BlockError,
    In,
    Inlet,
    Learner,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, load, store, total, zeros

from ..maths.kernels import gaussian
from ..maths.robust import centre_and_scale
from ..maths.running_scale import running_scale, scale_memory
from .network import Taps, count_weights, initial_weights, require_layout, tanh
from .training import Values, flat, width

_MSE, _MCC, _MEE = range(3)
_STORED = 10
"""Earlier errors that the stochastic information gradient compares each new one with."""
_WINDOW = 200
"""Samples from which the scales are taken."""
_LOUD = 3
_BIAS_STEP = 0.05


def _system(length: int) -> dict[str, Values]:
    x = np.random.default_rng(0).normal(size=length // 4)
    return {"x": x, "desired": np.abs(x)}


class _OnlineNetwork(Learner, example_inputs=_system, remedy="Lower the step."):
    units: Annotated[int, Param("The tanh units in the hidden layer", ge=1, le=4096)] = 6
    taps: Taps = 1
    step: Annotated[float, Param("The normalised gain", ge=0, lt=2, live=True)] = 0.2

    criterion: ClassVar[int]
    sizes: list[int] = state()
    layout: Values = state(learned=True)
    weights: Values = state(learned=True)
    centres: Values = state(learned=True)
    """Of each channel, then of the desired signal."""
    scales: Values = state(learned=True)
    """Likewise; all 0 until the warm-up has ended."""
    seen: Values = state()
    """The present window so far."""
    before: Values = state()
    slopes: Values = state()
    errors: Values = state()
    recent: Values = state()
    count: int = state(0)

    def setup(self, x: Inlet, desired: Inlet | None, output: Outlet, error: Outlet | None) -> None:
        if not desired and (error or not self.load_from):
            raise BlockError("needs 'desired', unless it only gives the output of a loaded model.")
        if desired and width(desired) != 1:
            raise BlockError(f"takes one channel at 'desired', not {width(desired)}.")
        self.sizes = [width(x) * self.taps, self.units, 1]
        self.weights, self.layout = np.zeros(count_weights(self.sizes)), np.array(self.sizes)
        self.centres, self.scales = np.zeros((2, width(x) + 1))
        self.seen, self.before = np.empty((0, width(x) + 1)), np.zeros((self.taps - 1, width(x)))
        self.slopes, self.errors = np.zeros((_STORED + 1, len(self.weights))), np.zeros(_STORED + 1)
        self.recent = scale_memory()
        for outlet in filter(None, (output, error)):
            outlet.shape, outlet.axes, outlet.unit = (), (), desired.signal.unit if desired else ""

    def begin(self) -> None:
        if not self.load_from:
            self.weights = initial_weights(self.sizes, self.context.random())
            return
        require_layout(self.layout, self.sizes)

    def work(
        self,
        x: In[AnyShape[Real]],
        desired: In[AnyShape[Real]] | None,
        output: Out[Real],
        error: Out[Real] | None,
    ) -> None:
        pairs = np.column_stack([flat(x), np.zeros(len(x)) if desired is None else flat(desired)])
        first = 0
        while first < len(x):
            part = slice(first, first + _WINDOW - len(self.seen))
            if self.scales.any():
                output[part] = self.adapt(pairs[part], 0 if desired is None else self.step)
            else:
                output[part] = self.running_mean(pairs[part, -1])
            self.seen, first = np.concatenate([self.seen, pairs[part]]), part.stop
            if len(self.seen) == _WINDOW:
                if desired is not None and self.step and self.is_out_of_scale():
                    self.take_scales()
                self.seen = self.seen[:0]
        if error is not None:
            error[:] = pairs[:, -1] - output

    def finish(self) -> None:
        if self.position and not self.scales.any():
            raise BlockError(
                f"has learned nothing: it has too few samples, as it needs {_WINDOW}, or its "
                "input or target is constant."
            )

    def adapt(self, pairs: Values, step: float) -> Values:
        standard = (pairs - self.centres) / self.scales
        line = np.concatenate([self.before, standard[:, :-1]])
        self.before, estimates = line[len(pairs) :], np.empty(len(pairs))
        memory = self.weights, self.slopes, self.errors, self.recent
        data = line.ravel(), standard[:, -1].copy(), estimates
        _adapt(*data, *memory, line.shape[1], self.units, self.criterion, float(step), self.count)
        self.count += len(pairs)
        return np.asarray(estimates * self.scales[-1] + self.centres[-1])

    def running_mean(self, targets: Values) -> Values:
        sums = np.cumsum(np.r_[0, self.seen[:, -1], targets[:-1]])
        return np.asarray(sums / np.maximum(np.arange(len(sums)), 1))[len(self.seen) :]

    def is_out_of_scale(self) -> bool:
        """Whether most of the input would saturate the units, as when speech follows a pause."""
        far = abs(self.seen[:, :-1] - self.centres[:-1]) > _LOUD * self.scales[:-1]
        return not self.scales.any() or 2 * int(far.sum()) > far.size

    def take_scales(self) -> None:
        centres, scales = np.transpose([centre_and_scale(column) for column in self.seen.T])
        # Scales from the end of a silence would be far too small for what follows.
        if scales[-1] and np.ptp(self.seen[: _WINDOW // 4, :-1], axis=0).any():
            had_scales = self.scales.any()
            self.centres = centres
            self.scales = np.maximum(np.where(scales > 0, scales, scales[:-1].max()), self.scales)
            if had_scales:  # what saturated units have learned is of no use
                self.weights = initial_weights(self.sizes, self.context.random())
            self.before, self.recent, self.count = 0 * self.before, scale_memory(), 0


class OnlineMSENetwork(_OnlineNetwork):
    """A network trained sample by sample by normalised backpropagation: w += step · e·J / ‖J‖².

    J is the output's gradient by the weights. It is the baseline of `OnlineMEENetwork`.
    """

    criterion = _MSE


class OnlineMCCNetwork(_OnlineNetwork, baseline=OnlineMSENetwork):
    """A network trained sample by sample for correntropy: w += step · k(e)·e·J / ‖J‖².

    J is the output's gradient by the weights, and σ is five times the recent errors' robust scale.
    """

    criterion = _MCC


class OnlineMEENetwork(_OnlineNetwork, baseline=OnlineMSENetwork, examples=[{"taps": 3}]):
    """A network trained sample by sample by the stochastic information gradient.

        w += step · Σ k(Δe)·Δe·ΔJ / Σ ‖ΔJ‖²

    Erdogmus, Príncipe and Hild (2003). J is the output's gradient by the weights, and Δ is the
    difference from each of the 10 samples before. The bias follows the median error. The first
    200 samples set the signals' scales; if the input grows far louder, it starts again. Each output
    comes before its sample of `desired` is used.
    """

    step: Annotated[float, Param("The normalised gain", ge=0, lt=2, live=True)] = 1.0
    criterion = _MEE


@kernel(inline=False)
def _respond(inputs: Values, weights: Values, units: int, slope: Values) -> float:
    """The output. `slope` gets its gradient by the weights, which lie as `layers_of` has them."""
    biases = len(inputs) * units
    outgoing, output = biases + units, weights[-1]
    for first in range(0, units, LANES):
        count = min(LANES, units - first)
        sums = load(weights, biases + first)
        for i in range(len(inputs)):
            sums += load(weights, i * units + first) * inputs[i]
        hidden = tanh(sums)
        gains = load(weights[outgoing + first : outgoing + first + count], 0)
        output += total(hidden * gains)
        back = gains * (1 - hidden * hidden)
        for i in range(len(inputs)):
            store(slope[: (i + 1) * units], i * units + first, back * inputs[i])
        store(slope[:outgoing], biases + first, back)
        store(slope[:-1], outgoing + first, hidden)
    slope[-1] = 1
    return float(output)


@kernel(inline=False)
def _adapt(
    line: Values,
    targets: Values,
    outputs: Values,
    weights: Values,
    slopes: Values,
    errors: Values,
    recent: Values,
    channels: int,
    units: int,
    criterion: int,
    step: float,
    count: int,
) -> None:
    span, gains = len(line) - (len(targets) - 1) * channels, np.empty(len(errors))
    for n in range(len(targets)):
        newest = (count + n) % len(errors)
        slope = slopes[newest]
        outputs[n] = _respond(line[n * channels : n * channels + span], weights, units, slope)
        error = targets[n] - outputs[n]
        scale = running_scale(recent, abs(error)) if criterion != _MSE else 1.0
        errors[newest] = error + weights[-1]  # without the bias, which moves apart
        if step == 0 or scale == 0:
            continue
        if criterion != _MEE:
            energy = zeros(weights)
            for k in range(0, len(weights), LANES):
                energy += load(slope, k) * load(slope, k)
            trust = gaussian(error, 5 * scale) if criterion == _MCC else 1.0
            gain = step * trust * error / total(energy)
            for k in range(len(weights)):
                weights[k] += gain * slope[k]
        elif count + n >= _STORED:
            for other in range(0, len(errors), LANES):
                apart = errors[newest] - load(errors, other)
                store(gains, other, apart * gaussian(apart, 2 * math.sqrt(2) * scale))
            _follow_forces(weights, slopes, slope, gains, errors, step)
            weights[-1] += _BIAS_STEP * max(min(error, scale), -scale)


@kernel(inline=False)
def _follow_forces(
    weights: Values, slopes: Values, slope: Values, gains: Values, errors: Values, step: float
) -> None:
    energy = zeros(weights)
    for k in range(0, len(weights), LANES):
        for other in range(len(slopes)):
            apart = load(slope, k) - load(slopes[other], k)
            energy += apart * apart
    gain = step / (total(energy) + 0.1)  # an input that stands still must not inflate the step
    for k in range(0, len(weights), LANES):
        change = zeros(weights)
        for other in range(len(slopes)):
            change += (load(slope, k) - load(slopes[other], k)) * gains[other]
        store(weights, k, load(weights, k) + change * gain)
        # Stale errors would ask again for a change that has been made.
        for other in range(len(slopes)):
            errors[other] -= gain * total(change * load(slopes[other], k))
