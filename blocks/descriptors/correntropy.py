"""Correntropy between two signals, and what is built on it (Liu, Pokharel and Principe, 2007)."""

import functools
import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    in_parallel,
    kernel,
)
from corrflow.runtime.simd import LANES, exp2, lane_numbers, load, log2, sqrt, total, where, zeros

from ..maths.kernel_sums import Samples, log_mean_kernels, mean_kernels
from ..maths.kernels import LOG2_E
from ..maths.scales import spread, spreads, standardised
from .descriptor import Descriptor, require_alike, require_pairs

_RUN = 1024  # samples whose distances stay in the cache
_PART = 2**15  # of a window, for one thread


def _paired_means(
    x: NDArray[Any], y: NDArray[Any], window: int, hop: int, sizes: NDArray[Any], alpha: float
) -> NDArray[Any]:
    """In each window, the mean of exp(−|(x − y) / √2·size|^alpha)."""
    window = min(window, len(x))
    sums = np.empty((len(sizes), -(-window // _PART)))
    work = functools.partial(_add_parts, x, y, window, hop, sizes, alpha, sums)
    in_parallel(work, sums.size, min(window, _PART) * (1 + x.shape[1]))
    return np.asarray(np.add.reduce(sums, axis=1) / window)


@kernel(inline=False)
def _add_parts(
    x: NDArray[Any],
    y: NDArray[Any],
    window: int,
    hop: int,
    sizes: NDArray[Any],
    alpha: float,
    sums: NDArray[Any],
    low: int,
    high: int,
) -> None:
    """`sums` has a row for each window, and a column for each part of it. Fill some of them."""
    squares = np.zeros(_RUN)
    for index in range(low, high):
        k, part = divmod(index, sums.shape[1])
        terms, gain = zeros(squares), math.sqrt(0.5) / (sizes[k] or 1.0)
        stop = k * hop + min((part + 1) * _PART, window)
        for first in range(k * hop + part * _PART, stop, _RUN):
            count, a, b = min(_RUN, stop - first), x[first:], y[first:]
            for column in range(x.shape[1]):
                for n in range(count):
                    square = ((a[n, column] - b[n, column]) * gain) ** 2
                    squares[n] = squares[n] + square if column else square
            for n in range(0, count, LANES):
                power = load(squares, n)
                if alpha != 2:
                    power = sqrt(power) if alpha == 1 else exp2(log2(power) * (alpha / 2))
                terms += where(lane_numbers(squares) < count - n, exp2(power * -LOG2_E), 0.0)
        sums[k, part] = total(terms)


class Similarity(Descriptor):
    """A descriptor whose `auto` kernel is as wide as the signal's robust scale."""

    def automatic_size(self, *samples: NDArray[Any]) -> float:
        return spread(*samples)

    def size_for_constant(self) -> float:
        return 1.0  # equal samples are alike at any size


class _Paired(Similarity):
    kernel: Annotated[
        Literal["gaussian", "laplacian", "generalized"],
        Param("Shape of the kernel exp(−|e / √2σ|^α): α is 2, 1, or the parameter `alpha`"),
    ] = "gaussian"
    alpha: Annotated[float, Param("Exponent α of the generalized kernel", gt=0, le=100)] = 2.0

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

    def paired(self, x: NDArray[Any], y: NDArray[Any], count: int) -> NDArray[Any]:
        """The mean of k(x − y) in each of `count` windows."""
        require_pairs(x, y)
        if self.kernel_size == "auto":
            sizes = spreads(x, y, *self.framing, count)
            if sizes.any():
                self.latest["kernel_size"] = float(sizes[sizes > 0][-1])
        else:
            sizes = np.full(count, self.kernel_size)
        return _paired_means(x, y, *self.framing, sizes, self.shape)

    def paired_at(self, size: float, x: NDArray[Any], y: NDArray[Any]) -> float:
        """The same in one window."""
        require_pairs(x, y)
        return float(_paired_means(x, y, len(x), 0, np.array([size]), self.shape)[0])

    def unpaired(self, size: float, x: NDArray[Any], y: NDArray[Any]) -> float:
        """The mean of the kernel over all pairs."""
        means = mean_kernels(x, Samples(y), size, self.context.progress, self.shape)
        return float(np.add.reduce(means) / len(x))


class Correntropy(_Paired, examples=[{}, {"centred": True, "alpha": 1.5, "window": 300}]):
    """How often two signals are close: V = mean k(x − y), from 0 to 1.

    Unlike a correlation, one sample can move it by 1/N at most. `centred` subtracts the value that
    independent signals would give, the mean of k over all pairs.

    >>> Correntropy(kernel_size=1)([1, 2, 3, 4], [1, 2, 3, 1e9])
    array([0.75])
    """

    centred: Annotated[
        bool, Param("Subtract the kernel's mean over all pairs, so that independent signals give 0")
    ] = False

    def setup(self, x: Inlet, y: Inlet, correntropy: Outlet) -> None:
        self.arrange_pair(correntropy, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], correntropy: Out[Real]) -> None:
        self.fill("correntropy", correntropy, x, y)

    def measure_all(self, output: NDArray[Any], *samples: Any) -> None:
        if self.centred:
            super().measure_all(output, *samples)
        else:
            output[:] = self.paired(samples[0], samples[1], len(output))

    def measure(self, *samples: Any) -> Any:
        (x, y), size = samples, self.size(*samples)
        return self.paired_at(size, x, y) - self.unpaired(size, x, y)


class CorrentropyInducedMetric(_Paired, examples=[{"window": 50, "hop": 30}]):
    """The distance √(1 − V): like L2 for small errors, and like a count of them for large ones.

    With the generalized kernel it is the GCIM of Loza and Principe, a metric for α ≤ 2.

    >>> CorrentropyInducedMetric(kernel_size=1)([0, 0, 0, 0], [0, 0, 0, 1000])  # √(1/4)
    array([0.5])
    """

    def setup(self, x: Inlet, y: Inlet, distance: Outlet) -> None:
        self.arrange_pair(distance, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], distance: Out[Real]) -> None:
        self.fill("distance", distance, x, y)

    def measure_all(self, output: NDArray[Any], *samples: Any) -> None:
        output[:] = np.sqrt(np.maximum(1 - self.paired(samples[0], samples[1], len(output)), 0))


class CorrentropyCoefficient(_Paired, examples=[{"window": 300}]):
    """The counterpart of the correlation coefficient: U(x, y) / √(U(x, x)·U(y, y)), U centred.

    Correntropy compares values, so with `auto` each input is first brought to median 0 and robust
    scale 1. With a given kernel_size the inputs are compared as they are. Where one of them is
    constant, as in silence, the coefficient is 0.

    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> CorrentropyCoefficient()(x, np.r_[1e6, x[1:]]).round(1)  # one wild sample hardly counts
    array([1.])
    """

    def setup(self, x: Inlet, y: Inlet, coefficient: Outlet) -> None:
        self.arrange_pair(coefficient, x, y)

    def work(self, x: In[Vector[Number]], y: In[Vector[Number]], coefficient: Out[Real]) -> None:
        self.fill("coefficient", coefficient, x, y)

    def measure(self, *samples: Any) -> Any:
        x, y = (standardised(v) if self.kernel_size == "auto" else v for v in samples)
        size = 1.0 if self.kernel_size == "auto" else self.kernel_size
        paired = self.paired_at(size, x, y)
        if self.shape == 2:
            logs = log_mean_kernels(Samples(x), Samples(y), size, self.context.progress)
            xx, yy, xy = map(math.exp, logs)
        else:
            xx, yy, xy = (self.unpaired(size, *pair) for pair in ((x, x), (y, y), (x, y)))
        if max(xx, yy) > 1 - 1e-10:
            return 0  # a constant varies with nothing
        return (paired - xy) / math.sqrt((1 - xx) * (1 - yy))
