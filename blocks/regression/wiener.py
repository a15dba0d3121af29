"""Wiener filters: the linear one, and those with a curve on each tap."""

import functools
from typing import Annotated, Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import Auto, BlockError, Param, state

from ..common.feature_rows import fill_bumps, fill_filtered, tile_for
from ..common.training import Values, over_tiles
from ..maths.lag_sums import lag_sums
from ..maths.subsampling import some_of
from .estimator import Estimator
from .ridge import least_squares, moments, ridge_regression

MAX_WEIGHTS = 2048
_PRINTED_SIZE = 0.5  # robust standard deviations
_PRINTED_REACH = 9  # steps of σ/2, beyond which a bump of σ/√2 is below 2e-9


class Tapped(Estimator):
    length: Annotated[
        int,
        Param(
            "Number of recent samples of x from which each output is made",
            unit="samples",
            ge=1,
            le=MAX_WEIGHTS,
        ),
    ] = 10
    horizon: Annotated[
        int,
        Param(
            "Age of the newest sample that an output uses; 1 or more makes it a prediction",
            unit="samples",
            ge=0,
            le=100_000,
        ),
    ] = 0

    def window(self) -> tuple[int, int]:
        return self.length, self.horizon

    def settings(self) -> tuple[str, ...]:
        return "length", "horizon"

    def fewest_samples(self, channels: int) -> int:
        return 2 * (self.length * channels + 1)

    def require_few(self, weights: int) -> None:
        if weights > MAX_WEIGHTS:
            raise BlockError(
                f"needs {weights:,} weights, and the most is {MAX_WEIGHTS:,}.", parameter="length"
            )

    def behind(self, x: Values, first: int, stop: int) -> Values:
        """The features of the windows that start from `first` to `stop`."""
        return self.features(self.standardised(x, first, stop + self.length - 1))

    def regress(
        self, x: Values, desired: Values, offset: float, lags: int, linear: int, curved: int = 0
    ) -> None:
        """Least squares on `lags` lags of the features, of which the `linear` ones come first."""
        shape, progress = (lags, linear + curved), self.context.progress
        self.require_few(lags * (linear + curved))
        given = moments(functools.partial(self.behind, x), shape, desired, offset, progress)
        if x.shape[1] > 1:
            newest = np.arange(x.shape[1]) * (linear // x.shape[1])
            _require_independent(given.covariance[np.ix_(newest, newest)])
        if curved:
            free = np.arange(len(given.mean)) % shape[1] < linear
            weights, self.results["ridge"] = ridge_regression(given, free, progress)
        else:
            weights = least_squares(given.covariance, given.cross)
        self.weights = weights.reshape(shape)
        self.level = given.target_mean - weights @ given.mean


def _require_independent(covariance: Values) -> None:
    spreads = np.sqrt(covariance.diagonal().clip(1e-200))
    powers, directions = np.linalg.eigh(covariance / spreads / spreads[:, None])
    if powers[0] < 1e-13:
        channel = np.flatnonzero(abs(directions[:, 0]) > 1e-3)[-1]
        raise BlockError(f"cannot learn from channel {channel}: it is a combination of the others.")


class WienerFilter(Tapped, examples=[{}, {"length": 3, "horizon": 2}]):
    """The FIR filter, with an offset, that turns `x` into `desired` with the least squared error.

        output[n] = offset + Σ taps[i] · x[n − horizon − i]

    It learns from `train` and `desired`, or without `train` from `x` and `desired`. To
    predict a series, give it as `desired` too, with a horizon.

    >>> x = np.random.default_rng(0).normal(size=99)
    >>> WienerFilter(length=2)([1, 0, 0], desired=np.convolve(x, [3, 2])[:99], train=x)[1:2]
    array([2.])
    """

    def fit(self, x: Values, desired: Values, offset: float) -> None:
        self.regress(x, desired, offset, self.length, x.shape[1])

    def report(self) -> dict[str, Any]:
        if self.weights is None:
            return {}
        taps = self.weights / self.unit
        offset = self.level - (taps @ self.centre).sum()
        return {"taps": (taps[:, 0] if len(self.unit) == 1 else taps).tolist(), "offset": offset}


class CorrentropyWienerFilter(
    Tapped,
    baseline=WienerFilter,
    examples=[{"length": 3}, {"method": "printed", "length": 3, "horizon": 1}],
):
    """A Wiener filter in the kernel's feature space, which learns a curve for each tap.

        output[n] = Σ fᵢ(x[n − horizon − i]),   fᵢ(u) = aᵢ·u + Σ wᵢⱼ·k(u − cⱼ)

    The weights minimise the squared error, with a ridge chosen by cross-validation. The ports are
    those of `WienerFilter`. The model is a sum, so it cannot learn products of taps; and impulses
    in `desired` harm it as they harm any least-squares fit.

    `printed` is the formula of Principe's slides (2007), with V the correntropy matrix:

        output[n] = mean over m of desired[m] · Σ V⁻¹[i, j] · k(x[n − i] − x[m − j])

    scaled to the mean and variance of `desired`. It does about as well as the linear filter.

    >>> x = np.random.default_rng(0).uniform(-2, 2, 2000)
    >>> wiener = CorrentropyWienerFilter(length=2)
    >>> wiener([1, 1.5], desired=x**2 + np.roll(x, 1), train=x)[1:].round(1)  # 1.5² + 1
    array([3.2])
    """

    method: Annotated[
        Literal["fitted", "printed"],
        Param("How the curves are found: by least squares, or by the formula of Principe's slides"),
    ] = "fitted"
    bumps: Annotated[
        int, Param("Number of Gaussian kernels in each fitted curve", ge=2, le=256)
    ] = 12
    kernel_size: Annotated[float | Auto, Param("Width σ of the kernel, in the unit of x", gt=0)] = (
        "auto"
    )

    centres: Values = state(learned=True)
    """Indexed [channel, bump], and standardised like `widths`."""
    widths: Values = state(learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        return {"centres": (channels, "bumps"), "widths": (channels,)}

    def features(self, z: Values) -> Values:
        features = np.empty((len(z) + self.centres.size, z.shape[1]))
        features[: len(z)] = z
        curves = features[len(z) :].reshape(*self.centres.shape, -1)
        for row, centres, width, out in zip(z, self.centres, self.widths, curves, strict=True):
            fill_bumps(row[None], centres[:, None].copy(), width, out)
        return features

    def fit(self, x: Values, desired: Values, offset: float) -> None:
        if self.method == "printed":
            self._fit_as_printed(x, np.subtract(desired, offset, dtype=float))
            return
        ranked = np.sort(self.standardised(x[some_of(len(x), 2**14)]))
        tail = ranked.shape[1] // 200
        low, high = ranked[:, tail], ranked[:, -1 - tail]
        if (low == high).any():  # a channel that is rarely on
            ends = self.standardised(np.array([x.min(axis=0), x.max(axis=0)])).T
            low, high = np.where(low < high, (low, high), ends)
        spacing = (high - low) / (self.bumps - 1)
        self.centres = low[:, None] + spacing[:, None] * np.arange(self.bumps)
        self.widths = self._sizes(1.5 * spacing)
        self.regress(x, desired, offset, self.length, x.shape[1], self.centres.size)

    def _sizes(self, automatic: Any) -> Any:
        sizes = automatic if self.kernel_size == "auto" else self.kernel_size / self.unit
        self.results["kernel_size"] = (sizes * self.unit).squeeze().tolist()
        return sizes.clip(1e-100, 1e100)

    def _fit_as_printed(self, x: Values, target: Values) -> None:
        """k(a − b) is a sum over a grid of products of narrower bumps, so no pair is visited."""
        if x.shape[1] > 1:
            raise BlockError("`printed` takes one channel.", parameter="method")
        z, progress = self.standardised(x), self.context.progress
        size, lags = self._sizes(np.array([_PRINTED_SIZE]))[0], np.arange(self.length)
        cells = np.unique(np.rint(z / (size / 2)))[: MAX_WEIGHTS + 1, None]
        grid = np.unique(cells + np.arange(-_PRINTED_REACH, _PRINTED_REACH + 1))
        if len(grid) > MAX_WEIGHTS:
            raise BlockError("is too small for the range of x.", parameter="kernel_size")
        self.centres, self.widths = grid[None] * size / 2, np.array([size / np.sqrt(2)])
        centred, output = target - target.mean(), np.empty(len(target))

        def correlate(first: int, stop: int) -> Values:
            windows = sliding_window_view(self.behind(x, first, stop), stop - first, axis=1)
            return np.asarray(np.einsum("jln,n->lj", windows[:, ::-1], centred[first:stop]))

        def apply(first: int, stop: int) -> None:
            fill_filtered(self.behind(x, first, stop), weights, 0.0, output[first:stop])

        tiling = len(target), tile_for(len(grid)), len(grid) * (2 + self.length / 4), progress
        cross, series = over_tiles(correlate, *tiling), z.T
        cross[:, 0] = 0  # the formula has no linear part
        sums = lag_sums(series, series, size, range(self.length), progress)
        matrix = (sums / (len(series) - lags))[abs(lags[:, None] - lags)]
        weights = np.ascontiguousarray(np.linalg.solve(matrix + 1e-13 * np.eye(len(lags)), cross))
        over_tiles(apply, *tiling)
        gain = target.std() / (output.std() or 1)
        self.weights, self.level = gain * weights, target.mean() - gain * output.mean()
