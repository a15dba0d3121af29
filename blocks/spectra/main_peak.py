from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import In, Inlet, Out, Outlet, Real, Vector, state

from ..maths.curves import Stretch, axis_of


def _curves(length: int) -> dict[str, Any]:
    return {"x": np.sin(np.arange(length // 20 * 6.0)).reshape(-1, 6)}


def _half_way(places: NDArray[Any], values: NDArray[Any]) -> float:
    """Where values first fall below half of the first one, or else the last place."""
    half = values[0] / 2
    below = int(np.argmax(values < half))
    if not below:
        return float(places[-1])
    return float(np.interp(half, values[[below, below - 1]], places[[below, below - 1]]))


class MainPeak(Stretch, examples=[{}, {"low": 1, "high": 4}], example_inputs=_curves):
    """The highest point of each vector, such as a spectrum or a correlation, and how wide it is.

    `place` and `width`, the full width at half the height, are in the unit of the vectors' axis.
    The width may reach beyond `low` and `high`, up to the vector's ends. `extent` is the rms of the
    axis from `low` to `high`, weighted by the positive values: of a spectrum, its rms bandwidth.
    The report is of the last vector.

    >>> peak = MainPeak()([[0, 1, 4, 3, 1]])
    >>> print(peak.place, peak.height, peak.width.round(3))
    [2.] [4.] [2.167]
    """

    places: NDArray[Any] = state()
    order: NDArray[Any] = state()
    chosen: NDArray[Any] = state()
    latest: dict[str, float] = state({})

    def setup(self, x: Inlet, place: Outlet, width: Outlet, extent: Outlet) -> None:
        axis, self.chosen = axis_of(x.signal), self.within(x.signal)
        self.places, self.order = np.asarray(axis.values, float), np.argsort(axis.values)
        place.unit = width.unit = extent.unit = axis.unit

    def work(
        self,
        x: In[Vector[Real]],
        place: Out[Real],
        height: Out[Real],
        width: Out[Real],
        extent: Out[Real],
    ) -> None:
        for n, curve in enumerate(x):
            self.latest = self._measure(curve.astype(float))
            place[n], height[n], width[n], extent[n] = self.latest.values()

    def _measure(self, curve: NDArray[Any]) -> dict[str, float]:
        top = self.chosen[curve[self.chosen].argmax()]
        rank = int(np.argmax(self.order == top))
        left, right = (
            _half_way(self.places[side], curve[side])
            for side in (self.order[rank::-1], self.order[rank:])
        )
        weights = curve[self.chosen].clip(0)
        square = np.sum(weights * self.places[self.chosen] ** 2) / (weights.sum() or 1)
        return {
            "place": float(self.places[top]),
            "height": float(curve[top]),
            "width": right - left if curve[top] > 0 else 0.0,
            "extent": float(np.sqrt(square)),
        }

    def report(self) -> dict[str, Any]:
        return self.latest
