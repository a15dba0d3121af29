"""Correntropy over lags: the functions, their matrix, and the delay at their peak."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Axis,
    BlockError,
    In,
    Inlet,
    Matrix,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..maths.kernel_sums import Samples, log_mean_kernels, log_sums
from ..maths.lag_sums import lag_sums
from .correntropy import Similarity
from .descriptor import Windowed, require_alike, require_pairs, standardised

MAX_LAGS = 2**20


def _lag_axis(lags: range, x: Inlet) -> Axis:
    return Axis(
        "Lag", (np.array(lags) * x.signal.period).tolist(), "s" if x.signal.rate else "samples"
    )


def _require_longer(length: int, lag: int, parameter: str) -> None:
    if length <= lag:
        raise BlockError(
            f"reaches lag {lag:,}, and there are only {length:,} samples.", parameter=parameter
        )


class _OverLags(Similarity):
    lags: Annotated[int, Param("How many, from 0", ge=1, le=MAX_LAGS)] = 64
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = False

    def function(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        require_pairs(x, y)
        _require_longer(len(x), lags[-1], "lags")
        size = self.size(x) if x is y else self.size(x, y)
        progress, shifts = self.context.progress, np.arange(lags.start, lags.stop)
        sums, counts = lag_sums(x, y, size, lags, progress), len(x) - abs(shifts)
        if not self.centred:
            return np.asarray(sums / counts)
        # Centring the features, and dividing by N, keeps the function positive semidefinite.
        for a, b, sign in (x, y, 1), (y, x, -1):
            means = np.exp(log_sums(a, Samples(b), size, progress))
            running, first = np.append(0, np.cumsum(means)), np.maximum(-sign * shifts, 0)
            sums -= running[first + counts] - running[first] - counts * means.mean() / 2
        return np.asarray(sums / len(x))


class Autocorrentropy(
    _OverLags, examples=[{"lags": 9}, {"centred": True, "window": 500, "lags": 9}]
):
    """V[m] = the mean of k(x[n] − x[n + m]) over the N − m pairs, for m from 0.

    It peaks where a signal repeats, more sharply than the autocorrelation, and impulses barely
    move it. White noise gives a constant, not 0, unless it is `centred`.
    """

    def setup(self, x: Inlet, correntropy: Outlet) -> None:
        self.arrange(correntropy, x, shape=(self.lags,))
        correntropy.axes = (_lag_axis(range(self.lags), x),)

    def work(self, x: In[Vector[Number]], correntropy: Out[Vector[Real]]) -> None:
        self.fill("correntropy", correntropy, x)

    def measure(self, *samples: Any) -> Any:
        return self.function(samples[0], samples[0], range(self.lags))


class CrossCorrentropy(_OverLags, examples=[{"lags": 9}]):
    """V[m] = the mean of k(x[n] − y[n + m]), for m from 1 − lags to lags − 1."""

    def setup(self, x: Inlet, y: Inlet, correntropy: Outlet) -> None:
        require_alike(x, y)
        self.arrange(correntropy, x, y, shape=(2 * self.lags - 1,))
        correntropy.axes = (_lag_axis(range(1 - self.lags, self.lags), x),)

    def work(
        self, x: In[Vector[Number]], y: In[Vector[Number]], correntropy: Out[Vector[Real]]
    ) -> None:
        self.fill("correntropy", correntropy, x, y)

    def measure(self, *samples: Any) -> Any:
        return self.function(samples[0], samples[1], range(1 - self.lags, self.lags))


class CorrentropyMatrix(_OverLags, examples=[{"lags": 5, "window": 500}]):
    """The Toeplitz matrix of the autocorrentropy, V[i, j] = V[|i − j|].

    It is `centred` by default, and then has no negative eigenvalues.
    """

    lags: Annotated[int, Param("Rows and columns", ge=1, le=4096)] = 64
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = True

    def setup(self, x: Inlet, matrix: Outlet) -> None:
        self.arrange(matrix, x, shape=(self.lags, self.lags))
        matrix.axes = (_lag_axis(range(self.lags), x),) * 2

    def work(self, x: In[Vector[Number]], matrix: Out[Matrix[Real]]) -> None:
        self.fill("matrix", matrix, x)

    def measure(self, *samples: Any) -> Any:
        lags = np.arange(self.lags)
        return self.function(samples[0], samples[0], range(self.lags))[abs(lags[:, None] - lags)]


class _DelayEstimator(Windowed):
    max_lag: Annotated[
        int, Param("The longest delay, either way", unit="samples", ge=1, le=MAX_LAGS)
    ] = 256

    period: float = state()

    def setup(self, x: Inlet, y: Inlet, delay: Outlet) -> None:
        self.arrange(delay, x, y)
        self.period, delay.unit = x.signal.period, "s" if x.signal.rate else "samples"

    def work(self, x: In[Real], y: In[Real], delay: Out[Real]) -> None:
        self.fill("delay", delay, x, y)

    def likeness(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        """At each lag: positive if y is like x, negative if it is like −x."""
        raise NotImplementedError

    def measure(self, *samples: Any) -> Any:
        require_pairs(*samples)
        _require_longer(len(samples[0]), 2 * self.max_lag, "max_lag")
        lags = range(-self.max_lag - 1, self.max_lag + 2)
        curve = self.likeness(standardised(samples[0]), standardised(samples[1]), lags)
        peak = 1 + int(abs(curve[1:-1]).argmax())
        if abs(curve[peak]) < 1e-7:  # silence has no delay
            return 0
        before, top, after = curve[peak - 1 : peak + 2] / curve[peak]
        fraction = np.clip((after - before) / 2 / max(2 * top - before - after, 1e-12), -0.5, 0.5)
        return (lags[peak] + fraction) * self.period


class CorrelationDelayEstimator(_DelayEstimator, examples=[{"max_lag": 20}]):
    """How much later `y` is than `x`, at the peak of their cross-correlation.

    Two large impulses, one in each input, make a higher peak than the signal does.
    """

    def likeness(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        size = 2 ** (len(x) + lags.stop).bit_length()
        spectra = [np.fft.rfft(v[:, 0] - v.mean(), size) for v in (x, y)]
        return np.asarray(np.fft.irfft(spectra[0].conj() * spectra[1])[lags] / len(x))


class DelayEstimator(
    _DelayEstimator, baseline=CorrelationDelayEstimator, examples=[{"max_lag": 20, "window": 900}]
):
    """How much later `y` is than `x`, at the peak of their cross-correntropy.

    The inputs may differ in gain, sign and offset. The delay is in seconds, or in samples without
    a rate, and a parabola through the peak gives a fraction of a sample. Silence gives 0. In
    Gaussian noise the correlation is a little more precise.
    """

    kernel_size: Annotated[float, Param("σ, in each input's robust standard deviations", gt=0)] = (
        1.5
    )

    def likeness(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        size, progress = self.kernel_size, self.context.progress
        counts, excess = len(x) - abs(np.array(lags)), np.zeros(len(lags))
        for sign in 1, -1:
            chance = np.exp(log_mean_kernels(Samples(x), Samples(sign * y), size, progress)[-1])
            excess += sign * (lag_sums(x, sign * y, size, lags, progress) - counts * chance)
        return excess / len(x)
