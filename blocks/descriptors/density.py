"""Parzen's density estimate, and the rules for its window."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Axis,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
)

from ..maths.kernel_sums import Samples, log_sums, mean_kernels
from ..maths.robust import median
from ..maths.scales import silverman, silverman_share, spread, spreads
from .descriptor import Descriptor, Windowed, log_peak, rows

_COMPARED = 2000  # samples that the rules over pairs look at


class ParzenDensity(Descriptor, examples=[{"at": [[-1, 0, 2], [1, 1, 1]], "window": 900}]):
    """The density of the samples at given points: p(t) = mean G(t − x), G the Gaussian of width σ.

    Each item holds the density at all points. `auto` is Silverman's rule, which blurs densities
    that have several peaks; `KernelSize` has others.

    >>> ParzenDensity(at=[0], kernel_size=1)([0, 0]).round(4)
    array([[0.3989]])
    """

    at: Annotated[
        Array, Param("Points at which the density is given; for vector samples, one in each row")
    ]

    def setup(self, x: Inlet, density: Outlet) -> None:
        self.arrange(density, x, shape=self.at.shape[:1])
        self.at = rows(self.at.astype(x.dtype))
        if self.at.shape[1] != x.shape[0] * (1 + x.is_complex):
            raise BlockError(f"needs {x.shape[0]} values for each point.", parameter="at")
        if self.at.shape[1] == 1:
            density.axes = (Axis("Value", self.at[:, 0].tolist(), x.signal.unit),)

    def work(self, x: In[Vector[Number]], density: Out[Vector[Real]]) -> None:
        self.fill("density", density, x)

    def measure(self, *samples: Any) -> Any:
        size = self.size(x := samples[0])
        return np.exp(
            log_sums(self.at, Samples(x), size, self.context.progress) + log_peak(size, x.shape[1])
        )


class KernelSize(
    Windowed,
    examples=[
        {},
        {"rule": "median_distance", "window": 300},
        {"rule": "silverman", "window": 2400},
    ],
):
    """A kernel size from the samples, by one of four rules.

    `robust` is 1.4826 times the median absolute deviation, for correntropy. `silverman` shrinks
    that with the number of samples, for densities. `median_distance` is that between samples, for
    kernel filters. `likelihood` gives each sample the highest density under all the others; it
    suits densities with several peaks, and ignores the 2% least likely, or outliers would rule it.
    The last two look at 2,000 samples.

    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> (KernelSize()(np.r_[1e6, x[1:]]) / KernelSize()(x)).round(1)
    array([1.])
    """

    rule: Annotated[
        Literal["robust", "silverman", "median_distance", "likelihood"],
        Param("Rule by which the kernel size is chosen"),
    ] = "robust"

    def setup(self, x: Inlet, kernel_size: Outlet) -> None:
        self.arrange(kernel_size, x)
        kernel_size.unit = x.signal.unit

    def work(self, x: In[Vector[Number]], kernel_size: Out[Real]) -> None:
        self.fill("kernel_size", kernel_size, x)

    def measure_all(self, output: NDArray[Any], *samples: Any) -> None:
        if self.rule not in ("robust", "silverman"):
            return super().measure_all(output, *samples)
        x, (window, hop) = samples[0], self.framing
        share = silverman_share(min(window, len(x)), x.shape[1]) if self.rule == "silverman" else 1
        output[:] = spreads(x, x[:0], window, hop, len(output)) * share
        return None

    def measure(self, *samples: Any) -> Any:
        if not (scale := spread(x := samples[0])):
            return 0
        some = x[np.random.default_rng(0).permutation(len(x))[:_COMPARED]]
        if self.rule == "likelihood":
            return self._most_likely(some) * (len(some) / len(x)) ** (1 / (x.shape[1] + 4))
        from scipy.spatial.distance import pdist

        distances = pdist(some / scale)
        return scale * (median(distances[distances > 0]) if distances.any() else 1)

    def _most_likely(self, x: NDArray[Any]) -> float:
        count, best = len(x), silverman(x) or 1.0

        def likelihood(size: float) -> float:
            others = mean_kernels(x, Samples(x), size, self.context.progress) - 1 / count
            logs = np.sort(np.log(np.maximum(others, 1e-9 / count)))[count // 50 :]
            return float(logs.mean() + log_peak(size, x.shape[1]))

        for octaves in 4, 0.5, 1 / 16:  # ties would shrink it without end, so the search is bounded
            best = max(best * 2 ** np.linspace(-octaves, octaves, 9), key=likelihood)
        return best
