import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import In, Inlet, Out, Outlet, Real, Vector, kernel, state

from ..common.curves import Stretch, axis_of


def _curves(length: int) -> dict[str, Any]:
    return {"x": np.sin(np.arange(length // 20 * 6.0)).reshape(-1, 6)}


class MainPeak(
    Stretch, examples=[{}, {"low": 1, "high": 4}], example_inputs=_curves, group="papers"
):
    """The highest point of each vector, such as a spectrum or a correlation, and how wide it is.

    `place` and `width`, the full width at half the height, are in the unit of the vectors' axis.
    The width may reach beyond `low` and `high`, up to the vector's ends. `extent` is the rms of the
    axis from `low` to `high`, weighted by the positive values: of a spectrum, its rms bandwidth.
    The report is of the last vector.

    >>> peak = MainPeak()([[0, 1, 4, 3, 1]])
    >>> print(peak.place, peak.height, peak.width.round(3))
    [2.] [4.] [2.167]
    """

    order: NDArray[np.intp] = state()
    places: NDArray[np.float64] = state()
    """In rising order."""
    first: int = state()
    stop: int = state()
    latest: NDArray[np.float64] = state(np.zeros(4))

    def setup(self, x: Inlet, place: Outlet, width: Outlet, extent: Outlet) -> None:
        axis, chosen = axis_of(x.signal), self.within(x.signal)
        places = np.asarray(axis.values, float)
        self.order = np.argsort(places)
        self.places = places[self.order]
        self.first = int(self.places.searchsorted(places[chosen[0]]))
        self.stop = self.first + len(chosen)
        place.unit = width.unit = extent.unit = axis.unit

    @kernel
    def work(
        self,
        x: In[Vector[Real]],
        place: Out[Real],
        height: Out[Real],
        width: Out[Real],
        extent: Out[Real],
    ) -> None:
        places, order, latest = self.places, self.order, self.latest
        for n in range(len(x)):
            curve, top, highest, mass, moment = x[n], self.first, -math.inf, 0.0, 0.0
            for rank in range(self.first, self.stop):
                value = curve[np.uint64(order[np.uint64(rank)])] * 1.0  # in double precision
                top, highest = rank if value > highest else top, max(highest, value)
                mass += max(value, 0.0)
                moment += max(value, 0.0) * places[np.uint64(rank)] ** 2
            right = _half_way(curve, order, places, top, 1)
            place[n] = latest[0] = places[top]
            height[n] = latest[1] = highest
            width[n] = latest[2] = right - _half_way(curve, order, places, top, -1)
            extent[n] = latest[3] = math.sqrt(moment / mass) if mass else 0.0

    def report(self) -> dict[str, Any]:
        names = "place", "height", "width", "extent"
        return dict(zip(names, self.latest.tolist(), strict=True)) if self.position else {}


@kernel
def _half_way(
    curve: NDArray[Any], order: NDArray[Any], places: NDArray[Any], top: int, step: int
) -> Any:
    """Where a curve first falls below half of its top, or else its end. A top ≤ 0 has no width."""
    half, rank = curve[order[top]] / 2, top
    while half > 0 and 0 <= rank + step < len(order):
        here, beyond = curve[order[rank]] * 1.0, curve[order[rank + step]]
        if beyond < half:
            share = (here - half) / (here - beyond)
            return places[rank] + share * (places[rank + step] - places[rank])
        rank += step
    return places[rank]
