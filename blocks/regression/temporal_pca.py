"""Principal components of a signal's own recent samples."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Axis,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)
from corrflow.runtime.block import working_copy

from ..descriptors.descriptor import rows
from ..descriptors.lags import Autocorrentropy
from ..maths.robust import centre_and_scale
from .features import fill_bumps, filtered
from .fitted import Fitted
from .tone_score import strongest_frequency


class TemporalPCA(Fitted, examples=[{"order": 9}, {"order": 20, "components": 2}]):
    """The leading eigenvectors v of the autocorrelation matrix, and the signal along each.

        y[n, j] = Σ v[i, j] · (x[n − i] − mean)

    It learns from `train`, or else from `x`. A tone gives two components, in quadrature. The
    report has the eigenvalues, and the frequency at which the first eigenvector peaks.
    """

    order: Annotated[int, Param("Rows of the matrix", unit="samples", ge=2, le=2048)] = 256
    components: Annotated[int, Param("How many to keep", ge=1, le=2048)] = 1

    vectors: NDArray[Any] = state(learned=True)
    values: NDArray[Any] = state(learned=True)
    centre: float = state(0.0, learned=True)
    period: float = state(1.0)

    def function(self, x: NDArray[Any]) -> NDArray[Any]:
        """The first row of the matrix. This sets `centre`."""
        from scipy import fft

        self.centre, length = float(x.mean()), fft.next_fast_len(len(x) + self.order, real=True)
        power = abs(fft.rfft(x - self.centre, length)) ** 2
        return np.asarray(fft.irfft(power, length)[: self.order] / len(x))

    def feature(self, deviation: NDArray[Any]) -> NDArray[Any]:
        return deviation

    def setup(self, x: Inlet, train: Inlet | None, y: Outlet, eigenvectors: Outlet | None) -> None:
        if self.components > self.order:
            raise BlockError(f"cannot exceed the order, {self.order}.", parameter="components")
        self.await_lessons(x, train, self.order - 1)
        self.vectors, self.values = (
            np.zeros((self.order, self.components)),
            np.zeros(self.components),
        )
        self.period = (train or x).signal.period
        for outlet in filter(None, (y, eigenvectors)):
            outlet.shape, outlet.axes = (self.components,), (Axis("component"),)
        if eigenvectors:
            eigenvectors.per_step, eigenvectors.length, eigenvectors.unit = 0, self.order, ""

    def begin(self, x: NDArray[Any], train: NDArray[Any] | None) -> None:
        from scipy.linalg import eigh, toeplitz

        if self.load_from:
            return
        x = (x if train is None else train).astype(float)
        if len(x) <= self.order:
            raise BlockError(
                f"must be below the number of samples, which is {len(x):,}.", parameter="order"
            )
        if x.min() == x.max():
            raise BlockError("cannot find components in a constant signal.")
        leading = self.order - self.components, self.order - 1
        values, vectors = eigh(toeplitz(self.function(x)), subset_by_index=leading)
        self.values = values[::-1]
        self.vectors = (vectors * np.where(vectors[0] < 0, -1, 1))[:, ::-1]

    def work(
        self,
        x: In[Real],
        train: In[Real] | None,
        y: Out[Vector[Real]],
        eigenvectors: Out[Vector[Real]] | None,
    ) -> None:
        for part, piece in self.pieces(x, len(y), self.order - 1, np.array([self.centre])):
            feature = self.feature(piece)
            for j in range(self.components):
                y[part, j] = filtered(feature, self.vectors[:, j, None])

    def finish(self, eigenvectors: NDArray[Any] | None) -> None:
        if eigenvectors is not None:
            eigenvectors[:] = self.vectors

    def report(self) -> dict[str, Any]:
        if not self.vectors.any():
            return {}
        frequency = strongest_frequency(self.vectors[:, 0]) / self.period
        return {"frequency": frequency, "eigenvalues": self.values.tolist()}


class CorrentropyTemporalPCA(
    TemporalPCA, baseline=TemporalPCA, examples=[{"order": 9}, {"order": 9, "centred": False}]
):
    """Temporal PCA of the correntropy matrix, which finds a weak tone among impulses.

        y[n, j] = Σ v[i, j] · u[n − i] · k(u[n − i]),   u = x − median

    Principe's slides (2007) take the second eigenvector of the matrix that is not `centred`; its
    first is a constant. u·k(u) is the kernel's first-order feature, and keeps impulses out of y.
    A clipper ahead of `TemporalPCA` finds the tone about as often.
    """

    kernel_size: Annotated[
        float | Auto, Param("σ; auto is the robust standard deviation", gt=0)
    ] = "auto"
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = True

    size: float = state(0.0, learned=True)

    def function(self, x: NDArray[Any]) -> NDArray[Any]:
        self.centre, scale = centre_and_scale(x)
        self.size = scale if self.kernel_size == "auto" else self.kernel_size
        block = Autocorrentropy(lags=self.order, centred=self.centred, kernel_size=self.size)
        lags = working_copy(block, self.context)
        assert isinstance(lags, Autocorrentropy)
        return np.asarray(lags.measure(rows(x)))

    def feature(self, deviation: NDArray[Any]) -> NDArray[Any]:
        weights = np.empty_like(deviation)
        fill_bumps(deviation, np.zeros((1, 1)), self.size, weights)
        return np.asarray(deviation * weights)

    def report(self) -> dict[str, Any]:
        return super().report() | ({"kernel_size": self.size} if self.size else {})
