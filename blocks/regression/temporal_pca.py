"""Principal components of a signal's own recent samples."""

from typing import Annotated, Any

import numpy as np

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
from corrflow.runtime.arrays import read_only

from ..common.feature_rows import fill_bumps, fill_filtered, lag_products, standardised, tile_for
from ..common.training import Trained, Values, over_tiles, training_record
from ..maths.blas import one_blas_thread
from ..maths.kernel_sums import Progress
from ..maths.lag_sums import correntropy_at_lags
from ..maths.scales import centres_and_scales
from .tone_score import strongest_frequency


class TemporalPCA(Trained, examples=[{"lags": 9}, {"lags": 20, "components": 2}]):
    """The leading eigenvectors v of the autocorrelation matrix, and the signal along each.

        y[n, j] = Σ v[i, j] · (x[n − i] − mean)

    It learns from `train`, or else from `x`. A tone gives two components, in quadrature. The
    report has the eigenvalues, and the frequency at which the first eigenvector peaks.

    >>> noise = np.random.default_rng(0).normal(size=4000)
    >>> report = TemporalPCA()(np.sin(np.pi * np.arange(4000) / 4) + noise, rate=800, outputs=[])
    >>> round(report["frequency"])
    100
    """

    lags: Annotated[
        int,
        Param("Number of lags, and so the length of each component", unit="samples", ge=2, le=2048),
    ] = 256
    components: Annotated[int, Param("Number of principal components to keep", ge=1, le=2048)] = 1

    vectors: Values = state(learned=True)
    values: Values = state(learned=True)
    centre: float = state(0.0, learned=True)
    period: float = state(1.0)

    def function(self, x: Values) -> Values:
        """The first row of the matrix. This sets `centre`."""
        self.centre = float(x.mean(dtype=float))

        def products(first: int, stop: int) -> Values:
            return lag_products(self.deviations(x, first, stop), 1, self.lags)[0, :, 0]

        sums = over_tiles(products, len(x), tile_for(1), self.lags / 12, self.context.progress)
        return np.asarray(sums / len(x))

    def deviations(self, x: Values, first: int, stop: int) -> Values:
        """A row of x − centre, from the lags behind `first` on."""
        centre = np.array([self.centre])
        return standardised(x[:, None], first - self.lags + 1, stop, centre, np.ones(1))

    def feature(self, deviation: Values) -> Values:
        return deviation

    def setup(self, x: Inlet, train: Inlet | None, y: Outlet, eigenvectors: Outlet | None) -> None:
        if self.components > self.lags:
            raise BlockError(f"cannot exceed lags, which is {self.lags}.", parameter="components")
        self.arrange(x, train, self.lags - 1)
        self.expect(x, "lags", "components")
        self.period = (train or x).signal.period
        for outlet in filter(None, (y, eigenvectors)):
            outlet.shape, outlet.axes = (self.components,), (Axis("component"),)
        if eigenvectors:
            eigenvectors.per_step, eigenvectors.length, eigenvectors.unit = 0, self.lags, ""

    def begin(self, x: Values, train: Values | None) -> None:
        if self.load_from:
            self.require_model(vectors=(self.lags, self.components), values=(self.components,))
            return
        x = training_record(x, train, self.lags + 1)
        if x.min() == x.max():
            raise BlockError("cannot find components in a constant signal.")
        self.values, self.vectors = _leading(
            self.function(x), self.components, self.context.progress
        )

    def work(
        self,
        x: In[Real],
        train: In[Real] | None,
        y: Out[Vector[Real]],
        eigenvectors: Out[Vector[Real]] | None,
    ) -> None:
        known = self.since_the_start(x, len(y))
        before = len(known) - len(y)

        def apply(first: int, stop: int) -> None:
            feature = self.feature(self.deviations(known, before + first, before + stop))
            for j, vector in enumerate(self.vectors.T):
                fill_filtered(feature, vector[:, None].copy(), 0.0, y[first:stop, j])

        cost = self.vectors.size / 16
        over_tiles(apply, len(y), tile_for(self.components), cost, self.context.progress)

    def finish(self, eigenvectors: Values | None) -> None:
        if eigenvectors is not None:
            eigenvectors[:] = self.vectors

    def report(self) -> dict[str, Any]:
        if self.vectors is None:
            return {}
        frequency = strongest_frequency(self.vectors[:, 0]) / self.period
        return {"frequency": frequency, "eigenvalues": self.values.tolist()}


@one_blas_thread()
def _leading(function: Values, count: int, progress: Progress) -> tuple[Values, Values]:
    """The largest eigenvalues of a symmetric Toeplitz matrix, and their vectors in columns.

    Each vector is even or odd about its middle, so two matrices of half the size give them all.
    """
    from scipy.linalg import eigh, hankel, toeplitz

    size, values, vectors = len(function), [], []
    for sign, half in (1, (size + 1) // 2), (-1, size // 2):
        mirrored = function[::-1]
        matrix = toeplitz(function[:half]) + sign * hankel(
            mirrored[:half], mirrored[half - 1 :][:half]
        )
        shares = np.where(2 * np.arange(half) + 1 == size, 0.5**0.5, 1)  # the middle has no partner
        matrix *= shares * shares[:, None]
        wanted = max(half - count, 0), half - 1
        found, halves = eigh(matrix.T, subset_by_index=wanted, check_finite=False)
        whole = np.zeros((size, len(found)))
        whole[:half] = halves * (shares * 0.5**0.5)[:, None]
        values.append(found)
        vectors.append(whole + sign * whole[::-1])
        progress(len(values) / 2)
    best = np.argsort(-np.concatenate(values), kind="stable")[:count]
    leading = np.hstack(vectors)[:, best]
    return np.concatenate(values)[best], leading * np.where(leading[0] < 0, -1, 1)


class CorrentropyTemporalPCA(
    TemporalPCA, baseline=TemporalPCA, examples=[{"lags": 9}, {"lags": 9, "centred": False}]
):
    """Temporal PCA of the correntropy matrix, which finds a weak tone among impulses.

        y[n, j] = Σ v[i, j] · u[n − i] · k(u[n − i]),   u = x − median

    Principe's slides (2007) take the second eigenvector of the matrix that is not `centred`; its
    first is a constant. u·k(u) is the kernel's first-order feature, and keeps impulses out of y.
    A clipper ahead of `TemporalPCA` finds the tone about as often.

    >>> x = np.sin(np.pi * np.arange(4000) / 4) + np.random.default_rng(0).standard_cauchy(4000)
    >>> round(CorrentropyTemporalPCA()(x, rate=800, outputs=[])["frequency"])
    100
    """

    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the kernel; `auto` is the signal's robust standard deviation", gt=0),
    ] = "auto"
    centred: Annotated[bool, Param("Remove each sample's mean similarity to all others")] = True

    size: float = state(0.0, learned=True)

    def function(self, x: Values) -> Values:
        self.centre, scale = centres_and_scales(x[:, None])[:, 0].tolist()
        self.size = scale if self.kernel_size == "auto" else self.kernel_size
        rows = read_only(np.ascontiguousarray(x, float)[:, None])
        progress = self.context.progress
        return correntropy_at_lags(rows, rows, self.size, range(self.lags), self.centred, progress)

    def feature(self, deviation: Values) -> Values:
        weights = np.empty_like(deviation)
        fill_bumps(deviation, np.zeros((1, 1)), self.size, weights)
        return np.asarray(deviation * weights)

    def report(self) -> dict[str, Any]:
        return super().report() | ({"kernel_size": self.size} if self.size else {})
