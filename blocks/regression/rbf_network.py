from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import Auto, Param, state

from ..common.feature_rows import fill_bumps
from ..common.training import Values, typical_distance
from ..maths.subsampling import some_of
from .wiener import Tapped

_FEWEST = 128  # windows to choose the centres and the kernel size from


class RBFNetwork(
    Tapped, examples=[{"length": 3, "hidden": 9}, {"horizon": 1, "hidden": 9}], group="papers"
):
    """A radial basis function network on the latest samples u, beside a linear filter.

        output[n] = offset + a·u + Σ wⱼ·k(u − cⱼ)

    The centres are training windows, and the weights minimise the squared error with a ridge
    chosen by cross-validation. The ports are those of `WienerFilter`. It learns products of taps,
    which `CorrentropyWienerFilter` cannot, but needs more units the more taps matter.

    >>> x = np.random.default_rng(0).uniform(-2, 2, 2000)
    >>> RBFNetwork(length=2)([-1, 1.5], desired=x * np.roll(x, 1), train=x)[1:].round(1)
    array([-1.5])
    """

    hidden: Annotated[int, Param("Most Gaussian units in the hidden layer", ge=1, le=1024)] = 50
    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of each unit, in the unit of x; `auto` is the windows' median distance", gt=0
        ),
    ] = "auto"

    centres: Values = state(learned=True)
    width: float = state(0.0, learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        return {"centres": ("units", channels * self.length)}

    def features(self, z: Values) -> Values:
        inputs, count = len(z) * self.length, z.shape[1] - self.length + 1
        features = np.empty((inputs + len(self.centres), count))
        features[:inputs].reshape(len(z), -1, count)[:] = sliding_window_view(z, count, axis=1)
        fill_bumps(features[:inputs], self.centres, self.width, features[inputs:])
        return features

    def fit(self, x: Values, desired: Values, offset: float) -> None:
        self.require_few(x.shape[1] * self.length + self.hidden)
        if self.kernel_size != "auto":  # one σ for all channels, so one unit
            self.unit = np.full_like(self.unit, self.unit.max())
        chosen = np.arange(len(desired))[some_of(len(desired), max(_FEWEST, 4 * self.hidden))]
        windows = (x[chosen[:, None] + np.arange(self.length)] - self.centre) / self.unit
        windows = windows.transpose(0, 2, 1).reshape(len(chosen), -1)
        marks = (windows * np.sqrt(np.arange(windows.shape[1]) + np.pi)).sum(axis=1)
        windows = windows[np.sort(np.unique(marks, return_index=True)[1])]
        self.centres = windows[some_of(len(windows), self.hidden)]
        width = (
            typical_distance(windows)
            if self.kernel_size == "auto"
            else self.kernel_size / self.unit[0]
        )
        self.results["kernel_size"] = (width * self.unit).squeeze().tolist()
        self.width = float(min(max(width, 1e-100), 1e100))
        self.regress(x, desired, offset, 1, windows.shape[1], len(self.centres))
