"""Correntropy over lags: the functions and their matrix."""

from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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
)

from ..maths.lag_sums import correntropy_at_lags
from .correntropy import Similarity
from .descriptor import require_alike, require_pairs

MAX_LAGS = 2**20


def _lag_axis(lags: range, x: Inlet) -> Axis:
    return Axis(
        "Lag", (np.array(lags) * x.signal.period).tolist(), "s" if x.signal.rate else "samples"
    )


def require_longer(length: int, lag: int, parameter: str) -> None:
    if length <= lag:
        raise BlockError(
            f"reaches lag {lag:,}, and there are only {length:,} samples.", parameter=parameter
        )


class _OverLags(Similarity):
    lags: Annotated[int, Param("Number of lags, counted from 0", ge=1, le=MAX_LAGS)] = 64
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = False

    def function(self, x: NDArray[Any], y: NDArray[Any], lags: range) -> NDArray[Any]:
        require_pairs(x, y)
        require_longer(len(x), lags[-1], "lags")
        size = self.size(x) if x is y else self.size(x, y)
        return correntropy_at_lags(x, y, size, lags, self.centred, self.context.progress)


class Autocorrentropy(
    _OverLags, examples=[{"lags": 9}, {"centred": True, "window": 500, "lags": 9}]
):
    """V[m] = the mean of k(x[n] − x[n + m]) over the N − m pairs, for m from 0.

    It peaks where a signal repeats, more sharply than the autocorrelation, and impulses barely
    move it. White noise gives a constant, not 0, unless it is `centred`.

    >>> Autocorrentropy(lags=3, kernel_size=1)([0, 1] * 50).round(2)  # 1, exp(−½), 1
    array([[1.  , 0.61, 1.  ]])
    """

    def setup(self, x: Inlet, correntropy: Outlet) -> None:
        self.arrange(correntropy, x, shape=(self.lags,))
        correntropy.axes = (_lag_axis(range(self.lags), x),)

    def work(self, x: In[Vector[Number]], correntropy: Out[Vector[Real]]) -> None:
        self.fill("correntropy", correntropy, x)

    def measure(self, *samples: Any) -> Any:
        return self.function(samples[0], samples[0], range(self.lags))


class CrossCorrentropy(_OverLags, examples=[{"lags": 9}]):
    """V[m] = the mean of k(x[n] − y[n + m]), for m from 1 − lags to lags − 1.

    >>> x = np.random.default_rng(0).standard_cauchy(1000)
    >>> print(CrossCorrentropy(lags=5)(x, np.roll(x, 3)).argmax() - 4)
    3
    """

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

    >>> CorrentropyMatrix(lags=2, centred=False, kernel_size=1)([0, 1] * 50)[0].round(2)
    array([[1.  , 0.61],
           [0.61, 1.  ]])
    """

    lags: Annotated[
        int, Param("Number of lags, and so of the matrix's rows and columns", ge=1, le=4096)
    ] = 64
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = True

    def setup(self, x: Inlet, matrix: Outlet) -> None:
        self.arrange(matrix, x, shape=(self.lags, self.lags))
        matrix.axes = (_lag_axis(range(self.lags), x),) * 2

    def work(self, x: In[Vector[Number]], matrix: Out[Matrix[Real]]) -> None:
        self.fill("matrix", matrix, x)

    def measure(self, *samples: Any) -> Any:
        row = self.function(samples[0], samples[0], range(self.lags))
        return sliding_window_view(np.concatenate([row[:0:-1], row]), self.lags)[::-1]
