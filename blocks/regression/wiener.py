"""Wiener filters: the linear one, and those with a curve on each tap."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param, state

from ..maths.lag_sums import lag_sums
from .features import fill_bumps, filtered
from .fitted import TILE, Estimator
from .ridge import moments, solve

MAX_WEIGHTS = 2048
_PRINTED_SIZE = 0.5  # robust standard deviations
_PRINTED_REACH = 9  # steps of σ/2, beyond which a bump of σ/√2 is below 2e-9


class Tapped(Estimator):
    length: Annotated[
        int, Param("Samples of x behind each output", unit="samples", ge=1, le=MAX_WEIGHTS)
    ] = 10
    horizon: Annotated[
        int, Param("The age of the newest of them; 1 predicts", unit="samples", ge=0, le=100_000)
    ] = 0

    def window(self) -> tuple[int, int]:
        return self.length, self.horizon

    def fewest_lessons(self, channels: int) -> int:
        return 2 * (self.length * channels + 1)

    def regress(
        self, z: NDArray[Any], target: NDArray[Any], taps: int, linear: int, curved: int = 0
    ) -> None:
        """Least squares on `taps` lags of the features, of which the `linear` ones come first."""
        if (count := taps * (linear + curved)) > MAX_WEIGHTS:
            raise BlockError(
                f"needs {count:,} weights, and the most is {MAX_WEIGHTS:,}.", parameter="length"
            )

        def behind(first: int, stop: int) -> NDArray[Any]:
            return self.features(np.ascontiguousarray(z[:, first : stop + self.length - 1]))

        given = moments(behind, taps, target, self.context.progress)
        weights, ridge = solve(given, np.tile(np.arange(linear + curved) < linear, taps))
        self.weights = weights.reshape(taps, -1)
        self.level = given.target_mean - weights @ given.mean
        if curved:
            self.results["ridge"] = ridge


class WienerFilter(Tapped, examples=[{}, {"length": 3, "horizon": 2}]):
    """The FIR filter, with an offset, that turns `x` into `desired` with the least squared error.

        output[n] = offset + Σ taps[i] · x[n − horizon − i]

    It learns from `train` and `desired`, or without `train` from `x` and `desired`. To
    predict a series, give it as `desired` too, with a horizon.

    >>> x = np.random.default_rng(0).normal(size=99)
    >>> WienerFilter(length=2)([1, 0, 0], desired=np.convolve(x, [3, 2])[:99], train=x)[1:2]
    array([2.])
    """

    def fit(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        self.regress(z, target, self.length, len(z))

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
    """

    method: Annotated[
        Literal["fitted", "printed"], Param("Least squares on the curves, or the slides' formula")
    ] = "fitted"
    bumps: Annotated[int, Param("Kernels in each fitted curve", ge=2, le=256)] = 12
    kernel_size: Annotated[float | Auto, Param("σ, in the unit of x", gt=0)] = "auto"

    centres: NDArray[Any] = state(learned=True)
    """Indexed [channel, bump], and standardised like `widths`."""
    widths: NDArray[Any] = state(learned=True)

    def features(self, z: NDArray[Any]) -> NDArray[Any]:
        features = np.empty((len(z) + self.centres.size, z.shape[1]))
        features[: len(z)] = z
        curves = features[len(z) :].reshape(*self.centres.shape, -1)
        for row, centres, width, out in zip(z, self.centres, self.widths, curves, strict=True):
            fill_bumps(row[None], centres[:, None].copy(), width, out)
        return features

    def fit(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        if self.method == "printed":
            self._fit_as_printed(z, target)
            return
        low, high = np.percentile(z, [0.5, 99.5], axis=1)
        low, high = np.where(low < high, (low, high), (z.min(axis=1), z.max(axis=1)))
        self.centres = np.linspace(low, high, self.bumps, axis=1)
        self.widths = self._sizes(1.5 * (high - low) / (self.bumps - 1))
        self.regress(z, target, self.length, len(z), self.centres.size)

    def _sizes(self, automatic: Any) -> Any:
        sizes = automatic if self.kernel_size == "auto" else self.kernel_size / self.unit
        self.results["kernel_size"] = (sizes * self.unit).squeeze().tolist()
        return sizes

    def _fit_as_printed(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        """k(a − b) is a sum over a grid of products of narrower bumps, so no pair is visited."""
        if len(z) > 1:
            raise BlockError("`printed` takes one channel.", parameter="method")
        size, lags = self._sizes(np.array([_PRINTED_SIZE]))[0], np.arange(self.length)
        cells = np.unique(np.rint(z / (size / 2)))[:MAX_WEIGHTS, None]
        grid = np.unique(cells + np.arange(-_PRINTED_REACH, _PRINTED_REACH + 1))
        if len(grid) > MAX_WEIGHTS:
            raise BlockError("is too small for the range of x.", parameter="kernel_size")
        self.centres, self.widths = grid[None] * size / 2, np.array([size / np.sqrt(2)])

        def tiles() -> Any:
            for first in range(0, len(target), TILE):
                yield first, self.features(z[:, first : first + TILE + self.length - 1])
                self.context.progress(min((first + TILE) / len(target), 1))

        cross, centred = np.zeros((self.length, 1 + len(grid))), target - target.mean()
        for first, tile in tiles():
            part = centred[first : first + TILE]
            for lag in lags:
                cross[lag, 1:] += tile[1:, self.length - 1 - lag :][:, : len(part)] @ part
        series = z.T
        sums = lag_sums(series, series, size, range(self.length), self.context.progress)
        matrix = (sums / (len(series) - lags))[abs(lags[:, None] - lags)]
        weights = np.linalg.lstsq(matrix, cross)[0]
        output = np.concatenate([filtered(tile, weights) for _, tile in tiles()])
        gain = target.std() / (output.std() or 1)
        self.weights, self.level = gain * weights, target.mean() - gain * output.mean()
