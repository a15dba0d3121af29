"""How far apart two distributions are, and how far two signals are from independence."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, In, Inlet, Number, Out, Outlet, Param, Real, Vector

from ..maths.kernel_sums import (
    GRID_FLOOR,
    Samples,
    far_logs,
    log_mean_kernels,
    log_sums,
    mean_kernels,
)
from ..maths.parzen_grid import Grid
from ..maths.scales import standardised
from .descriptor import Descriptor, log_peak, require_alike, require_pairs
from .entropy import fineness_for, log_power_mean

Quadratic = Literal["cauchy_schwarz", "euclidean"]


def _quadratic(kind: str, logs: Any, peak: float) -> float:
    """From the logs of ∫p², ∫q² and ∫pq, each short of the factor exp(peak)."""
    if kind == "cauchy_schwarz":
        return max(float((logs[0] + logs[1]) / 2 - logs[2]), 0.0)
    return max(float(np.exp(np.add(logs, peak)) @ [1, 1, -2]), 0.0)


def _weighted(values: NDArray[Any], weights: NDArray[Any] | None) -> Samples:
    if weights is None:
        return Samples(values)
    require_pairs(values, weights)
    if weights.min() < 0 or not weights.any():
        raise BlockError("its weights must not be negative, or all zero.")
    return Samples(values[weights[:, 0] > 0], weights[weights > 0] / weights.sum())


def _example(length: int) -> dict[str, Any]:
    x, y, weights = np.random.default_rng(0).standard_t(3, (3, length))
    return {"x": x, "y": y + 1, "x_weights": abs(weights)}


class Divergence(
    Descriptor, examples=[{}, {"kind": "renyi", "window": 1000}], example_inputs=_example
):
    """How different the Parzen densities p of `x` and q of `y` are. It is 0 if they are equal.

    - `cauchy_schwarz`: −log(∫pq / √(∫p²·∫q²))
    - `euclidean`: ∫(p − q)²
    - `kullback_leibler`: ∫p·log(p/q)
    - `renyi`: log(∫p·(p/q)^(α−1)) / (α − 1)

    Without `y` it compares the two halves of each window, which shows where a signal changes. One
    sample of x far from all of y rules the last two when α ≥ 1, so prefer the first.

    >>> Divergence(kernel_size=1)([0, 1], [0, 1]).round(6) + 0
    array([0.])
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> print(Divergence()(x, x + 1) < Divergence()(x, x + 2))
    [ True]
    """

    kind: Annotated[
        Quadratic | Literal["kullback_leibler", "renyi"],
        Param("Which divergence between the two densities to measure"),
    ] = "cauchy_schwarz"
    alpha: Annotated[float, Param("Order α of Rényi's divergence", ge=0.25, le=100)] = 0.5

    def setup(
        self,
        x: Inlet,
        y: Inlet | None,
        x_weights: Inlet | None,
        y_weights: Inlet | None,
        divergence: Outlet,
    ) -> None:
        require_alike(x, y)
        if y_weights and not y:
            raise BlockError("has weights for 'y', but no 'y'.")
        self.arrange(divergence, x, y, x_weights, y_weights)

    def work(
        self,
        x: In[Vector[Number]],
        y: In[Vector[Number]] | None,
        x_weights: In[Real] | None,
        y_weights: In[Real] | None,
        divergence: Out[Real],
    ) -> None:
        self.fill("divergence", divergence, x, y, x_weights, y_weights)

    def measure(self, *samples: Any) -> Any:
        x, y, x_weights, y_weights = samples
        if y is None:
            if len(x) < 2:
                raise BlockError("needs two samples, or 'y'.")
            half = -(-len(x) // 2)
            x, y = x[:half], x[half:]
            if x_weights is not None:
                x_weights, y_weights = x_weights[:half], x_weights[half:]
        size, p, q = self.size(x, y), _weighted(x, x_weights), _weighted(y, y_weights)
        if self.kind in ("cauchy_schwarz", "euclidean"):
            logs = log_mean_kernels(p, q, math.sqrt(2) * size, self.context.progress)
            return _quadratic(self.kind, logs, log_peak(math.sqrt(2) * size, x.shape[1]))
        alpha = self.alpha if self.kind == "renyi" else 1
        if x.shape[1] > 1:  # the integral over p becomes a mean over its samples
            own, other = (log_sums(p.values, s, size, self.context.progress) for s in (p, q))
            return max(log_power_mean(own - other, p.shares, alpha - 1), 0)
        grid = Grid(size, p.values, q.values, fineness=fineness_for(alpha))
        masses, others = grid.masses(*p), grid.masses(*q)
        far = (others < GRID_FLOOR) & (masses > 0)
        logs = np.log(np.maximum(others, GRID_FLOOR))
        logs[far] = far_logs(grid.points()[far], q, size) + log_peak(grid.fineness, 1)
        inside = masses > 0
        return max(
            log_power_mean(np.log(masses[inside]) - logs[inside], masses[inside], alpha - 1), 0
        )

    def size_for_constant(self) -> float:
        return 1.0  # all samples of both are equal, and the divergence is 0 at any size


class QuadraticMutualInformation(Descriptor, examples=[{"window": 400}]):
    """The divergence of the joint density of `x` and `y` from the product of their own.

    It is 0 for independent signals. With `auto`, each input gets a window of its own by
    Silverman's rule, and the Euclidean kind is in units of the inputs' robust scales. For
    inputs that are vectors, the time grows with the square of the number of samples.

    >>> x, other = np.random.default_rng(0).normal(size=(2, 1000))
    >>> information = QuadraticMutualInformation()
    >>> print(information(x, x**2) > 10 * information(x, other**2))  # neither pair is correlated
    [ True]
    """

    kind: Annotated[
        Quadratic,
        Param("Divergence by which the joint density is compared with the marginals' product"),
    ] = "cauchy_schwarz"

    def setup(self, x: Inlet, y: Inlet, information: Outlet) -> None:
        self.arrange(information, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], information: Out[Real]) -> None:
        self.fill("information", information, x, y)

    def measure(self, *samples: Any) -> Any:
        require_pairs(*samples)
        x, y = (standardised(v) if self.kernel_size == "auto" else v for v in samples)
        joint, progress = np.hstack([x, y]), self.context.progress
        size = math.sqrt(2) * self.size(joint)
        of_x, of_y = (mean_kernels(v, Samples(v), size, progress) for v in (x, y))
        together = log_mean_kernels(Samples(joint), None, size, progress)[0]
        logs = together, math.log(of_x.mean() * of_y.mean()), math.log(np.mean(of_x * of_y))
        return _quadratic(self.kind, logs, log_peak(size, joint.shape[1]))

    def size_for_constant(self) -> float:
        return 1.0  # a constant is independent of everything
