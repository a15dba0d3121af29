from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import Auto, Param, state

from .features import fill_bumps
from .wiener import Tapped

_MEASURED = 256  # windows whose distances give the kernel size


class RBFNetwork(Tapped, examples=[{"length": 3, "units": 9}, {"horizon": 1, "units": 9}]):
    """A radial basis function network on the latest samples u, beside a linear filter.

        output[n] = offset + a·u + Σ wⱼ·k(u − cⱼ)

    The centres are training windows, and the weights minimise the squared error with a ridge
    chosen by cross-validation. The ports are those of `WienerFilter`. It learns products of taps,
    which `CorrentropyWienerFilter` cannot, but needs more units the more taps matter.
    """

    units: Annotated[int, Param("Centres, at most", ge=1, le=1024)] = 50
    kernel_size: Annotated[
        float | Auto,
        Param("σ, in the unit of x's first channel; auto is the windows' median distance", gt=0),
    ] = "auto"

    centres: NDArray[Any] = state(learned=True)
    width: float = state(0.0, learned=True)

    def features(self, z: NDArray[Any]) -> NDArray[Any]:
        windows = sliding_window_view(z, self.length, axis=1).transpose(0, 2, 1)
        inputs = len(z) * self.length
        features = np.empty((inputs + len(self.centres), windows.shape[2]))
        features[:inputs].reshape(windows.shape)[:] = windows
        fill_bumps(features[:inputs], self.centres, self.width, features[inputs:])
        return features

    def fit(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        from scipy.spatial.distance import pdist

        count = min(len(target), max(_MEASURED, 4 * self.units))
        chosen = np.random.default_rng(0).choice(len(target), count, replace=False)
        windows = sliding_window_view(z, self.length, axis=1)[:, chosen]
        windows = windows.transpose(1, 0, 2).reshape(count, -1)
        windows = windows[np.sort(np.unique(windows, axis=0, return_index=True)[1])]
        self.centres = windows[: self.units]
        if self.kernel_size != "auto":
            self.width = self.kernel_size / self.unit[0]
        else:
            self.width = float(np.median(pdist(windows[:_MEASURED]))) if len(windows) > 1 else 1.0
        self.results["kernel_size"] = self.width * self.unit[0]
        self.regress(z, target, 1, windows.shape[1], len(self.centres))
