"""A level that is given, or that follows the noise.

`measure_noise` takes whatever lasts a few cells for noise. A detector must still find bursts that
last longer, so two rules keep them out of its level:

1. A stretch that is louder than its surroundings is a burst, unless such stretches fill a third of
   the cells around it.
2. For `Threshold`, a stretch that stays above the level is a burst, however long it is.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, In, Inlet, Param, Real, kernel, state
from corrflow.runtime.simd import LANES, load, minimum, store

from ..maths.local_noise import CELL, REACH, cell_for, local_noise, measure_noise
from ..maths.robust import GAUSSIAN_MAD
from ..maths.sorting import sort_columns, sorting_network

_AROUND = 64
"""Cells to either side that make up a cell's surroundings."""
_LOOKED_AT = 17
"""Of those, so many are ranked. The noise estimate is smooth, so evenly spaced ones will do."""
_NETWORK = sorting_network(_LOOKED_AT)
_BURST_CELLS = 32
"""A burst of this many cells always stays under a third of its surroundings."""
CONTEXT = _AROUND + REACH
"""The cells of history, and of look-ahead, that `noise_levels` needs."""
_FRAME_CELLS, _ENDLESS_FRAME_CELLS = 1024, 32
"""Long frames spread the cost of the context; short ones keep a live signal's delay down."""
_LONGEST = 2**18
_RECORD, _ENDLESS = 2**20, 2**13
"""The first samples, of a finite and of an endless signal, that show what its noise is like."""
_PIECES, _PIECE_CELLS = 16, 128
_APART = 12
"""Cells. The local centre follows whatever is slower than this."""
_SMOOTH_MARGIN = 1.5
"""The local centre of smooth noise may lie three standard deviations low, or half a margin."""
_EDGE = 6.0
"""Times the median difference: four standard deviations of the noise."""
_SMOOTH = 1.2
"""Noise is smooth if the local scale falls short by more than this factor."""


@kernel(inline=False)
def noise_levels(x: NDArray[Any], cell: int, widening: float, least: float) -> Any:
    """The centre and scale of the noise in each cell of `x` but the `CONTEXT` at each end."""
    centres, scales = measure_noise(x, cell)
    scales = _without_bursts(scales)
    for n in range(len(scales)):
        scales[n] = max(widening * scales[n], least)
    return _without_bursts(centres), scales


@kernel(inline=False)
def _without_bursts(values: NDArray[Any]) -> NDArray[Any]:
    """Cut each value down to a fence above its surroundings, as a box plot marks outliers."""
    fenced = np.empty(len(values) - 2 * _AROUND, values.dtype)
    rows, stride = np.empty(_LOOKED_AT * LANES, values.dtype), 2 * _AROUND // (_LOOKED_AT - 1)
    for n in range(0, len(fenced), LANES):
        for row in range(_LOOKED_AT):
            store(rows, row * LANES, load(values, n + row * stride))
        sort_columns(rows, _NETWORK)
        low, high = load(rows, _LOOKED_AT // 3 * LANES), load(rows, 2 * _LOOKED_AT // 3 * LANES)
        store(fenced, n, minimum(load(values, n + _AROUND), high + (high - low) * 2.0))
    return fenced


def _make_up_for_smoothness(x: NDArray[Any], cell: int) -> tuple[float, float]:
    """A factor on the local scale, and the least that it may be: 1 and 0 but for smooth noise.

    The local centre follows a part of smooth noise, such as a running median's output, so the
    local scale falls short, and is erratic. Second differences of samples far apart show all of
    the noise, and nothing of a steady drift.
    """
    piece, lag = min(_PIECE_CELLS * cell, len(x)), _APART * cell
    if piece <= 2 * lag:
        return 1.0, 0.0
    firsts = np.linspace(0, len(x) - piece, min(len(x) // piece, _PIECES)).astype(int)
    x = np.concatenate([x[first : first + piece] for first in firsts])
    middles = np.arange(0, len(x), piece)[:, None] + np.arange(lag, piece - lag, cell // 4 + 1)
    places = middles.ravel() + np.array([[-lag], [0], [lag]])
    weights = np.array([-0.5, 1, -0.5])
    expected = np.hypot.reduce(weights[:, None] * local_noise(x, cell)[1][places])
    differences, expected = abs(weights @ x[places])[expected > 0], expected[expected > 0]
    if len(differences):  # those across the edge of a burst are no noise
        is_noise = differences <= _EDGE * np.median(differences)
        differences, expected = differences[is_noise], expected[is_noise]
    widening = np.median(differences / expected) / GAUSSIAN_MAD if len(expected) else 1
    if widening < _SMOOTH:
        return 1.0, 0.0
    # Two samples in three lie within a standard deviation, and the differences add to that.
    scale = np.quantile(differences, 2 / 3) / np.linalg.norm(weights)
    return float(widening), float(_SMOOTH_MARGIN * scale)


class AboveLevel(Block):
    level: Annotated[
        float | Auto,
        Param(
            "Level that the signal must exceed; `auto` lies `factor` noise scales above the "
            "noise's centre",
            live=True,
        ),
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic level, in robust standard deviations", ge=0, live=True)
    ] = 6.0
    burst_length: Annotated[
        int,
        Param(
            "The automatic level does not follow what is shorter than this",
            unit="samples",
            ge=_BURST_CELLS * CELL,
            le=_LONGEST,
        ),
    ] = _BURST_CELLS * CELL

    mode: str = state("fixed")
    period: float = state(1.0)
    cell: int = state(CELL)
    widening: float = state(1.0)
    least_scale: float = state(0.0)
    """With `widening`, a factor, it makes up for a local scale that smooth noise leaves short."""
    threshold: float = state(0.0)
    """The level that is given, or the latest automatic one."""
    found: int = state(0)

    def setup(self, x: Inlet) -> None:
        self.period = x.signal.period
        if self.level == "auto":
            self.mode, self.cell = "auto", cell_for(self.burst_length // _BURST_CELLS + CELL - 1)
            x.history = x.lookahead = CONTEXT * self.cell
            x.frame = self.cell * (_ENDLESS_FRAME_CELLS if x.signal.endless else _FRAME_CELLS)
            x.pad, x.preview = "reflect", _ENDLESS if x.signal.endless else _RECORD
        self.retune()

    def begin(self, x: In[Real]) -> None:
        self.widening, self.least_scale = _make_up_for_smoothness(x, self.cell)

    def samples(self, duration: float) -> int:
        return round(min(duration / self.period, 2**60))

    def retune(self) -> None:
        if self.level != "auto":
            self.threshold = self.level

    def report(self) -> dict[str, Any]:
        return {"level": float(self.threshold), "found": self.found}
