"""Entropy and the information potential, from Principe's "Information Theoretic Learning" (2007).

`kernel_size` is the Parzen window's σ, so pairs of samples meet through a kernel of σ·√2.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Auto,
    Block,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..maths.kernel_sums import Samples, log_mean_kernels, log_sum_exp, log_sums, slopes
from ..maths.parzen_grid import Grid
from ..maths.scales import silverman
from .descriptor import Descriptor, log_peak, require_alike, rows


def log_power_mean(logs: NDArray[Any], weights: NDArray[Any], power: float) -> float:
    """log(Σ weights · values^power) / power, and its limit at power 0."""
    if abs(power) < 1e-7:
        return float(np.sum(weights * logs))
    return log_sum_exp(power * logs + np.log(weights)) / power


def fineness_for(alpha: float) -> int:
    """Powers and logs of a density are rougher than it is, and need a finer grid."""
    return 4 if alpha <= 8 else 16


class _Entropy(Descriptor):
    def setup(self, x: Inlet, entropy: Outlet) -> None:
        self.arrange(entropy, x)
        entropy.unit = "nat"

    def work(self, x: In[Vector[Number]], entropy: Out[Real]) -> None:
        self.fill("entropy", entropy, x)

    def of_order(self, x: NDArray[Any], alpha: float) -> float:
        size, samples, progress = self.size(x), Samples(x), self.context.progress
        pair_size = math.sqrt(2) * size
        if alpha == 2:
            return -log_mean_kernels(samples, None, pair_size, progress)[0] - log_peak(
                pair_size, x.shape[1]
            )
        if x.shape[1] > 1:
            logs = log_sums(x, samples, pair_size, progress) + log_peak(pair_size, x.shape[1])
            return -log_power_mean(logs, samples.shares, alpha - 1)
        grid = Grid(size, x, fineness=fineness_for(alpha))
        masses = grid.masses(*samples)
        masses = masses[masses > 0]
        return math.log(grid.step) - log_power_mean(np.log(masses), masses, alpha - 1)


class RenyiEntropy(_Entropy, examples=[{}, {"alpha": 0.7, "window": 1000, "hop": 700}]):
    """Rényi's entropy of the Parzen density, in nats: H = log(∫ p^α) / (1 − α).

    It is exact for scalar samples, in linear time, and for vectors at α = 2. For vectors at other
    orders the integral is replaced by the mean of p^(α−1) at the samples. The window's own width
    adds to the spread, so the estimate is a little high.

    >>> RenyiEntropy(kernel_size=1)([0]).round(4)  # log 2√π
    array([1.2655])
    """

    alpha: Annotated[float, Param("Order α of the entropy; 1 is Shannon's", ge=0.25, le=100)] = 2.0

    def measure(self, *samples: Any) -> Any:
        return self.of_order(samples[0], self.alpha)


class ShannonEntropy(_Entropy):
    """Shannon's entropy of the Parzen density, in nats: H = −∫ p·log p. See `RenyiEntropy`.

    >>> ShannonEntropy()(np.random.default_rng(0).normal(size=10_000)).round(1)  # ½·log 2πe
    array([1.4])
    """

    def measure(self, *samples: Any) -> Any:
        return self.of_order(samples[0], 1)


class InformationPotential(Descriptor, examples=[{"window": 1000}]):
    """V = ∫ p² = the mean of G(x − x′) over all pairs; with `y`, the cross potential ∫ p·q.

    >>> InformationPotential(kernel_size=1)([5, 5]).round(3)  # 1 / √(4π)
    array([0.282])
    """

    def setup(self, x: Inlet, y: Inlet | None, potential: Outlet) -> None:
        require_alike(x, y)
        self.arrange(potential, x, y)

    def work(
        self, x: In[Vector[Number]], y: In[Vector[Number]] | None, potential: Out[Real]
    ) -> None:
        self.fill("potential", potential, x, y)

    def measure(self, *samples: Any) -> Any:
        x, y = samples
        size = math.sqrt(2) * (self.size(x) if y is None else self.size(x, y))
        logs = log_mean_kernels(
            Samples(x), None if y is None else Samples(y), size, self.context.progress
        )
        return np.exp(logs[-1] + log_peak(size, x.shape[1]))


class InformationForces(
    Block,
    remedy="Use double precision, or a larger kernel_size.",
    example_inputs=lambda n: {"x": np.random.default_rng(0).standard_t(3, (n // 9, 2))},
    group="papers",
):
    """The force on each sample of a record: the gradient ∂V/∂x of the information potential.

    Samples attract each other, and moving along the forces lowers the entropy. Each sample is in
    two terms of V, so this is twice the formula on Principe's slide.

    >>> np.sign(InformationForces(kernel_size=1)([-1, 1]))  # the samples attract each other
    array([ 1., -1.])
    """

    kernel_size: Annotated[float | Auto, Param("Width σ of the Parzen window", gt=0)] = "auto"

    size: float = state(0.0)

    def setup(self, x: Inlet, forces: Outlet) -> None:
        x.whole, forces.unit = True, ""

    def work(self, x: In[AnyShape[Number]], forces: Out[AnyShape[Number]]) -> None:
        if not len(x):
            return
        samples = rows(x)
        self.size = silverman(samples) if self.kernel_size == "auto" else self.kernel_size
        pair_size = math.sqrt(2) * (self.size or 1)  # equal samples exert no force at any size
        gradient = slopes(samples, Samples(samples), pair_size, self.context.progress)
        gradient = np.ascontiguousarray(gradient)
        factor = 2 / len(x) * np.exp(log_peak(pair_size, samples.shape[1]))
        np.multiply(gradient.view(np.result_type(x, float)).reshape(x.shape), factor, forces)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size}
