"""Differential coding, which makes a link immune to a rotation of its constellation."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Out, Outlet, state

from .constellations import Decider, decider_for
from .symbols import Constellation


class _Differential(Block):
    """Splits the constellation into the sectors that its symmetry maps onto each other."""

    constellation: Constellation = "qpsk"

    decide: Decider = state()
    sectors: NDArray[Any] = state()
    """For each label, the sector in which its point lies."""
    turned: NDArray[Any] = state()
    """For each number of sectors and each label, the point turned by so many."""
    sector: int = state(0)
    """The sector of the last coded symbol."""

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.decide = decider_for(self.constellation)
        points, turns = self.decide.points, self.decide.symmetries()
        if len(turns) < 2 or not points.all():
            raise BlockError(
                "needs a rotational symmetry, and no point at 0.", parameter="constellation"
            )
        y.dtype = np.result_type(x.dtype, 1j if np.iscomplexobj(points) else 1)
        places = np.angle(points) / math.tau * len(turns) + 1e-6  # a point on a border is inside
        self.sectors = np.floor(places).astype(int) % len(turns)
        self.turned = np.array([points[self.decide(points * turn)] for turn in turns], y.dtype)


class DifferentialEncoder(_Differential, examples=[{}, {"constellation": "bpsk"}]):
    """Turn each symbol by the sector of the one sent before it, so that the data lie in the steps.

    For BPSK that is y[n] = x[n] · y[n − 1]. For QAM, only the quadrant is coded.

    >>> DifferentialEncoder(constellation="bpsk")([1, -1, -1, 1, -1])
    array([ 1., -1.,  1.,  1., -1.])
    """

    def work(self, x: In[Number], y: Out[Number]) -> None:
        labels = self.decide(x)
        sectors = np.cumsum(np.append(self.sector, self.sectors[labels])) % len(self.turned)
        y[:], self.sector = self.turned[sectors[:-1], labels], int(sectors[-1])


class DifferentialDecoder(_Differential, examples=[{}, {"constellation": "bpsk"}]):
    """Decide each symbol, and undo `DifferentialEncoder`.

    A constant rotation by a symmetry spoils only the first symbol. A wrong sector spoils two.

    >>> DifferentialDecoder(constellation="bpsk")([-0.9, 1.2, -1, -1, 0.8])
    array([-1., -1., -1.,  1., -1.])
    """

    def work(self, x: In[Number], y: Out[Number]) -> None:
        labels = self.decide(x)
        sectors = np.append(self.sector, self.sectors[labels])
        y[:], self.sector = self.turned[-sectors[:-1], labels], int(sectors[-1])
