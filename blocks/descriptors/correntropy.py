"""Correntropy between two signals, and what is built on it (Liu, Pokharel and Principe, 2007)."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, In, Inlet, Number, Out, Outlet, Param, Real, Vector, kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, total, where, zeros

from ..maths.kernel_sums import Samples, log_mean_kernels, log_sums
from ..maths.kernels import gaussian, generalized_gaussian, laplacian
from .descriptor import Descriptor, require_alike, require_pairs, spread, standardised


@kernel(inline=False)
def _mean_kernel(errors: NDArray[Any], alpha: float, beta: float) -> float:
    sums = zeros(errors)
    for n in range(0, len(errors), LANES):
        error = load(errors, n)
        if alpha == 2:
            value = gaussian(error, beta / math.sqrt(2))
        else:
            value = (
                laplacian(error, beta) if alpha == 1 else generalized_gaussian(error, alpha, beta)
            )
        sums += where(lane_numbers(errors) < len(errors) - n, value, 0.0)
    return float(total(sums) / len(errors))


class Similarity(Descriptor):
    """A descriptor whose `auto` kernel is as wide as the signal's robust scale."""

    def automatic_size(self, *samples: NDArray[Any]) -> float:
        return spread(np.concatenate(samples))

    def size_for_constant(self) -> float:
        return 1.0  # equal samples are alike at any size


class _Paired(Similarity):
    kernel: Annotated[
        Literal["gaussian", "laplacian", "generalized"],
        Param("exp(−|e / √2σ|^α) with α 2, 1 or alpha"),
    ] = "gaussian"
    alpha: Annotated[float, Param("The generalized kernel's shape", gt=0, le=100)] = 2.0

    @property
    def shape(self) -> float:
        return {"gaussian": 2.0, "laplacian": 1.0}.get(self.kernel, self.alpha)

    def arrange_pair(self, output: Outlet, x: Inlet, y: Inlet) -> None:
        if self.alpha not in (2, self.shape) and self.kernel == "laplacian":
            raise BlockError("has no meaning for the Laplacian kernel.", parameter="alpha")
        if self.alpha != 2 and self.kernel == "gaussian":
            self.kernel = "generalized"
        require_alike(x, y)
        self.arrange(output, x, y)

    def correntropy(
        self, x: NDArray[Any], y: NDArray[Any], size: float, centred: bool = False
    ) -> float:
        require_pairs(x, y)
        errors = x[:, 0] - y[:, 0] if x.shape[1] == 1 else np.hypot.reduce(x - y, axis=1)
        paired = _mean_kernel(errors, self.shape, math.sqrt(2) * size)
        if not centred:
            return paired
        if self.shape == 2 and x.shape[1] == 1:
            return paired - math.exp(
                log_mean_kernels(Samples(x), Samples(y), size, self.context.progress)[-1]
            )
        return paired - float(
            np.exp(log_sums(x, Samples(y), size, self.context.progress, self.shape)).mean()
        )


class Correntropy(_Paired, examples=[{}, {"centred": True, "alpha": 1.5, "window": 300}]):
    """How often two signals are close: V = mean k(x − y), from 0 to 1.

    Unlike a correlation, one sample can move it by 1/N at most. `centred` subtracts the value that
    independent signals would give, the mean of k over all pairs.

    >>> Correntropy(kernel_size=1)([1, 2, 3, 4], [1, 2, 3, 1e9])
    array([0.75])
    """

    centred: Annotated[bool, Param("Subtract the mean over all pairs")] = False

    def setup(self, x: Inlet, y: Inlet, correntropy: Outlet) -> None:
        self.arrange_pair(correntropy, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], correntropy: Out[Real]) -> None:
        self.fill("correntropy", correntropy, x, y)

    def measure(self, *samples: Any) -> Any:
        return self.correntropy(samples[0], samples[1], self.size(*samples), self.centred)


class CorrentropyInducedMetric(_Paired, examples=[{"window": 50, "hop": 30}]):
    """The distance √(1 − V): like L2 for small errors, and like a count of them for large ones.

    With the generalized kernel it is the GCIM of Loza and Principe, a metric for α ≤ 2.
    """

    def setup(self, x: Inlet, y: Inlet, distance: Outlet) -> None:
        self.arrange_pair(distance, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], distance: Out[Real]) -> None:
        self.fill("distance", distance, x, y)

    def measure(self, *samples: Any) -> Any:
        return math.sqrt(max(1 - self.correntropy(samples[0], samples[1], self.size(*samples)), 0))


class CorrentropyCoefficient(_Paired, examples=[{"window": 300}]):
    """The counterpart of the correlation coefficient: U(x, y) / √(U(x, x)·U(y, y)), U centred.

    Correntropy compares values, so with `auto` each input is first brought to median 0 and robust
    scale 1. With a given kernel_size the inputs are compared as they are.
    """

    def setup(self, x: Inlet, y: Inlet, coefficient: Outlet) -> None:
        self.arrange_pair(coefficient, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], coefficient: Out[Real]) -> None:
        self.fill("coefficient", coefficient, x, y)

    def measure(self, *samples: Any) -> Any:
        x, y = (standardised(v) if self.kernel_size == "auto" else v for v in samples)
        size = 1.0 if self.kernel_size == "auto" else self.kernel_size
        own = [self.correntropy(v, v, size, centred=True) for v in (x, y)]
        if min(own) < 1e-11:
            raise BlockError(
                "an input is constant at this kernel size, so there is no coefficient."
            )
        return self.correntropy(x, y, size, centred=True) / math.sqrt(own[0] * own[1])
