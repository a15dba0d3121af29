"""One linear neuron that learns a direction in its input, with no desired signal."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    In,
    Inlet,
    Learner,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    kernel,
    state,
)

from ..common.adaptive_fir import MEMORY
from ..common.adaptive_rules import POTENTIAL_FLOOR
from ..maths.information_gradient import information_forces
from ..maths.running_scale import running_scale, scale_memory

# With these, 97 of 100 runs find the uniform axis in the trial in docs/adaptive.md. Without the
# larger first steps 66 do, and with a kernel as wide as the output's scale only 2.
_EXTRA_AT_START = 19  # added to the first steps, in step sizes
_EXTRA_HALF_LIFE = 1000  # samples
_AUTO_SIZE = 0.25  # of the output's scale


class _Neuron(Learner, remedy="Lower step_size."):
    """Centres its input, projects it on a unit vector, and lets a subclass turn that vector."""

    step_size: Annotated[
        float,
        Param("Step size μ; it is up to 20 times as large at the start", gt=0, le=0.05, live=True),
    ] = 0.001

    direction: NDArray[Any] = state(learned=True)
    mean: NDArray[Any] = state(learned=True)
    power: Any = state(np.float64(0), learned=True)
    seen: int = state(0, learned=True)
    centred: NDArray[Any] = state()

    def setup(self, x: Inlet, weights: Outlet | None) -> None:
        start = self.context.random().standard_normal(x.shape[0])
        self.direction = start / np.linalg.norm(start)
        self.mean, self.centred = np.zeros((2, x.shape[0]))
        if weights:
            weights.unit = ""

    @kernel
    def work(self, x: In[Vector[Real]], y: Out[Real], weights: Out[Vector[Real]] | None) -> None:
        direction, mean, centred = self.direction, self.mean, self.centred
        for n in range(len(y)):
            self.seen += 1
            share = 1 / min(self.seen, MEMORY)
            for k in range(len(mean)):
                mean[k] += share * (x[n, k] - mean[k])
                centred[k] = x[n, k] - mean[k]
            output = _dot(direction, centred)
            self.power += share * (_dot(centred, centred) - self.power)
            if self.power > 0:
                extra = _EXTRA_AT_START * 0.5 ** (self.seen / _EXTRA_HALF_LIFE)
                self.learn(output, self.step_size * (1 + extra))
            norm = math.sqrt(_dot(direction, direction))
            for k in range(len(mean)):
                direction[k] /= norm
                if weights is not None:
                    weights[n, k] = direction[k]
            y[n] = output

    def learn(self, output: float, step: float) -> None:
        """Turn `direction`, given the output for the sample in `centred`."""
        raise NotImplementedError

    def report(self) -> dict[str, Any]:
        return {"direction": self.direction.tolist()}


@kernel(reorder=True)
def _dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


class OjaNeuron(_Neuron, group="papers"):
    """Find the direction of the greatest variance by Oja's Hebbian rule, and project on it.

    y = wᵀx and w += μ · y · (x − y·w) / p, where x is centred and p is the mean of ‖x‖². It cannot
    choose among directions of equal variance, and one large outlier turns it.

    >>> x = np.random.default_rng(0).normal(size=(20_000, 2)) * [1, 4]
    >>> abs(OjaNeuron()(x, outputs=["weights"])[-1]).round()
    array([0., 1.])
    """

    @kernel
    def learn(self, output: float, step: float) -> None:
        gain = step * output / self.power
        for k in range(len(self.direction)):
            self.direction[k] += gain * (self.centred[k] - output * self.direction[k])


class EntropyNeuron(_Neuron, baseline=OjaNeuron, group="papers"):
    """Find the direction of the greatest or least entropy by Hebbian learning on differences.

    This is the stochastic gradient of Shannon's entropy (Erdogmus, Principe and Hild, 2003): with
    Δ from each of the last M samples and K = exp(−Δy² / 4σ²), w ± μ · Σ K·Δy·Δx / (2σ² · Σ K).
    Where all directions have the same variance, the least entropy lies along the least
    Gaussian one, while the greatest is too flat to find. Otherwise the variance mostly decides.

    >>> x = np.random.default_rng(0).normal(size=(20_000, 2)) * [1, 4]
    >>> abs(EntropyNeuron()(x, outputs=["weights"])[-1]).round()
    array([0., 1.])
    """

    step_size = 0.003
    seek: Annotated[
        Literal["greatest", "least"],
        Param("Whether to find the direction of the greatest or of the least entropy"),
    ] = "greatest"
    memory: Annotated[
        int, Param("Number M of past samples that each new one is compared with", ge=1, le=1024)
    ] = 32
    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the Parzen window; `auto` is a quarter of the output's scale", gt=0),
    ] = "auto"

    automatic: bool = state()
    size: float = state(0.0)
    recent: NDArray[Any] = state()
    past: NDArray[Any] = state()
    stored: int = state(0)
    outputs: NDArray[Any] = state()
    forces: NDArray[Any] = state()

    def begin(self) -> None:
        self.automatic = self.kernel_size == "auto"
        self.size = 0.0 if self.kernel_size == "auto" else self.kernel_size
        self.recent, self.past = scale_memory(), np.zeros((self.memory, len(self.mean)))
        self.outputs, self.forces = np.zeros((2, self.memory))

    @kernel
    def learn(self, output: float, step: float) -> None:
        direction, past, count = self.direction, self.past, min(self.stored, self.memory)
        if self.automatic:
            self.size = _AUTO_SIZE * running_scale(self.recent, abs(output))
        if count and self.size > 0:
            for age in range(count):
                self.outputs[age] = _dot(direction, past[age])
            potential = information_forces(output, self.outputs, count, self.size, self.forces)
            gain = step / (2 * np.float64(self.size) ** 2 * count * (potential + POTENTIAL_FLOOR))
            gain = gain if self.seek == "greatest" else -gain
            for age in range(count):
                for k in range(len(direction)):
                    direction[k] += gain * self.forces[age] * (self.centred[k] - past[age, k])
        for k in range(len(direction)):
            past[self.stored % self.memory, k] = self.centred[k]
        self.stored += 1

    def report(self) -> dict[str, Any]:
        return super().report() | {"kernel_size": float(self.size)}
