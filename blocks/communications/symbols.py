"""Random symbols, and decisions on received ones."""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Block,
    In,
    Inlet,
    Integer,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only

from ..common.generated import Generated
from .constellations import Name, nearest, points_of, slicer_for

Constellation = Annotated[
    Name | Array,
    Param("The constellation's name (at unit power), or its points in the order of their labels"),
]


class SymbolSource(Generated, examples=[{}, {"constellation": "4pam", "dtype": "float32"}]):
    """Independent, equally likely points of a constellation.

    The binary digits of `labels` are the bits. Named constellations have Gray labels.

    >>> np.unique(SymbolSource(constellation="bpsk", length=100)())
    array([-1.,  1.])
    """

    constellation: Constellation = "qpsk"

    points: NDArray[Any] = state()
    random: Generator = state()

    def setup(self, y: Outlet, labels: Outlet | None = None) -> None:
        super().setup(y)
        if labels:
            labels.length, labels.endless, labels.rate = y.length, y.endless, y.rate
        self.points = points_of(self.constellation)
        y.dtype = np.result_type(y.dtype, 1j if np.iscomplexobj(self.points) else 1)
        self.points = self.points.astype(y.dtype)

    def begin(self) -> None:
        self.random = self.context.random()

    def work(self, y: Out[Number], labels: Out[Integer] | None) -> None:
        draws = self.random.random(len(y))
        drawn = np.multiply(draws, len(self.points), draws).astype(int)
        self.points.take(drawn, out=y, mode="clip")  # which needs no buffer, as "raise" does
        if labels is not None:
            labels[:] = drawn


class Slicer(Block, examples=[{}, {"constellation": "8psk"}]):
    """Decide each symbol: the nearest point of a constellation, and its label.

    >>> Slicer(constellation="bpsk")([0.2, -3]).labels
    array([1, 0])
    """

    constellation: Constellation = "qpsk"

    points: NDArray[Any] = state()
    grid: NDArray[Any] = state()
    point_labels: NDArray[Any] = state()

    def setup(self, x: Inlet, decisions: Outlet) -> None:
        points = points_of(self.constellation)
        x.dtype = decisions.dtype = np.result_type(x.dtype, 1j if np.iscomplexobj(points) else 1)
        self.points, self.grid, self.point_labels = map(read_only, slicer_for(points, x.dtype))

    @kernel
    def work(self, x: In[Number], decisions: Out[Number], labels: Out[Integer]) -> None:
        points, grid, point_labels = self.points, self.grid, self.point_labels
        fixed = grid[0], grid[1], grid[2]
        for n in range(len(x)):  # apart from the look-up, so that it vectorises
            labels[n] = nearest(points, fixed, x[n])
        for n in range(len(x)):
            index = np.uintp(labels[n])
            decisions[n], labels[n] = points[index], point_labels[index]
