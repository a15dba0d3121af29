"""The delay between two signals, at the peak of their similarity over lags."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import In, Inlet, Out, Outlet, Param, Real, state

from ..maths.kernel_sums import Samples, mean_kernels
from ..maths.lag_sums import lag_sums
from ..maths.robust import median
from ..maths.scales import standardised
from .descriptor import Windowed, require_pairs
from .lags import MAX_LAGS, require_longer

_DRIFT_PIECES = 8  # of a window
_LONGEST_PIECE = 16  # in ranges of lags


def _without_drift(x: NDArray[Any], lags: int) -> NDArray[Any]:
    """Less a line through the medians of pieces that are at least as long as the range of lags.

    What is slower tells nothing of the delay. But it would set the scale, and where two inputs
    happen to drift alike, it would outweigh the events that they share.
    """
    length = min(max(len(x) // _DRIFT_PIECES, lags), _LONGEST_PIECE * lags, len(x))
    starts = range(0, len(x) - length + 1, length)
    medians = np.array([median(x.reshape(-1)[first : first + length]) for first in starts])
    medians = np.pad(medians, (1, 2), "reflect", reflect_type="odd")  # the line goes on at the ends
    drift = np.interp(np.arange(len(x)) / length + 0.5, np.arange(len(medians)), medians)
    return np.asarray(x - drift[:, None])


class _DelayEstimator(Windowed):
    max_lag: Annotated[
        int,
        Param(
            "Longest delay that is searched for, in either direction",
            unit="samples",
            ge=1,
            le=MAX_LAGS,
        ),
    ] = 256

    period: float = state()

    def setup(self, x: Inlet, y: Inlet, delay: Outlet) -> None:
        self.arrange(delay, x, y)
        self.period, delay.unit = x.signal.period, "s" if x.signal.rate else "samples"

    def work(self, x: In[Real], y: In[Real], delay: Out[Real]) -> None:
        self.fill("delay", delay, x, y)

    def similarity(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        """At each lag: positive if y is like x, negative if it is like −x."""
        raise NotImplementedError

    def measure(self, *samples: Any) -> Any:
        require_pairs(*samples)
        require_longer(len(samples[0]), 2 * self.max_lag, "max_lag")
        lags = range(-self.max_lag - 1, self.max_lag + 2)
        curve = self.similarity(samples[0], samples[1], lags)
        peak = 1 + int(abs(curve[1:-1]).argmax())
        if abs(curve[peak]) < 1e-7:  # silence has no delay
            return 0
        before, top, after = curve[peak - 1 : peak + 2] / curve[peak]
        fraction = np.clip((after - before) / 2 / max(2 * top - before - after, 1e-12), -0.5, 0.5)
        return (lags[peak] + fraction) * self.period


class CorrelationDelayEstimator(_DelayEstimator, examples=[{"max_lag": 20}]):
    """How much later `y` is than `x`, at the peak of their cross-correlation.

    Two large impulses, one in each input, make a higher peak than the signal does.

    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> CorrelationDelayEstimator()(x, np.roll(x, 7), rate=1000).round(3)
    array([0.007])
    """

    def similarity(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        from scipy import fft

        size = fft.next_fast_len(len(x) + lags.stop, real=True)
        first, second = (fft.rfft(v[:, 0] - v.mean(), size) for v in map(standardised, (x, y)))
        curve = fft.irfft(first.conj() * second, size)
        return np.asarray(curve[np.arange(lags.start, lags.stop)] / len(x))


class DelayEstimator(
    _DelayEstimator, baseline=CorrelationDelayEstimator, examples=[{"max_lag": 20, "window": 900}]
):
    """How much later `y` is than `x`, at the peak of their cross-correntropy.

    The inputs may differ in gain, sign, offset and slow drift. The delay is in seconds, or in
    samples without a rate, and a parabola through the peak gives a fraction of a sample. Silence
    gives 0. In Gaussian noise the correlation is a little more precise, and it is the better
    choice for a signal with only a few cycles in a window, which is taken for drift here.

    >>> x, clicks = np.random.default_rng(0).standard_t([[30], [1]], (2, 2000))
    >>> DelayEstimator()(x, np.roll(x, 7) + clicks, rate=1000).round(3)
    array([0.007])
    """

    kernel_size: Annotated[
        float, Param("Width σ of the kernel, in each input's robust standard deviations", gt=0)
    ] = 2.5

    def similarity(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        x, y = (standardised(_without_drift(v, len(lags))) for v in (x, y))
        size, progress = self.kernel_size, self.context.progress
        counts, excess = len(x) - abs(np.array(lags)), np.zeros(len(lags))
        for sign in 1, -1:
            chance = mean_kernels(x, Samples(sign * y), size, progress).mean()
            excess += sign * (lag_sums(x, sign * y, size, lags, progress) - counts * chance)
        return excess / len(x)
