"""What lies between the symbols and the receiver."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    BlockError,
    Inlet,
    Param,
)

from ..common.linear_filter import LinearFilter

MAX_DELAY = 2**16
MAX_PATHS = 4096
# Together these make the interpolator accurate to 0.1% up to 0.42 of the sample rate.
_REACH = 16  # samples to either side
_KAISER_BETA = 7


def interpolator(offsets: NDArray[Any]) -> Any:
    """Return a Kaiser-windowed sinc at the offsets, in samples."""
    circle = np.sqrt(np.maximum(1 - (offsets / _REACH) ** 2, 0))
    taper = np.i0(_KAISER_BETA * circle) / np.i0(_KAISER_BETA)
    return np.sinc(offsets) * taper * (circle > 0)


class MultipathChannel(
    LinearFilter, smears=False, examples=[{}, {"gains": [1, 0.5j], "delays": [0, 2.3]}]
):
    """Add up delayed copies of a signal: y[n] = Σ gains[p] · x(n − delays[p]).

    A delay between samples is interpolated with a windowed sinc, which is accurate to 0.1% up to
    0.42 of the sample rate and looks up to 16 samples ahead.

    >>> MultipathChannel(gains=[1, 0.5], delays=[0, 2])([1, 0, 0, 0])
    array([1. , 0. , 0.5, 0. ])
    """

    gains: Annotated[Array, Param("Gain of each path, real or complex")] = np.array([0.3, 0.9, 0.3])
    delays: Annotated[
        Array | None, Param("Delay of each path; empty for 0, 1, 2 and so on", unit="samples")
    ] = None

    def setup(self, x: Inlet) -> None:
        if self.gains.ndim != 1 or len(self.gains) > MAX_PATHS:
            raise BlockError(f"must be one list of at most {MAX_PATHS} paths.", parameter="gains")
        delays = np.arange(len(self.gains)) if self.delays is None else self.delays
        usable = delays.shape == self.gains.shape and not np.iscomplexobj(delays)
        if not (usable and delays.min() >= 0 and delays.max() <= MAX_DELAY):
            raise BlockError(
                f"must be {len(self.gains)} numbers from 0 to {MAX_DELAY}, one for each gain.",
                parameter="delays",
            )
        reach = _REACH if (delays % 1).any() else 0
        places = np.floor(delays).astype(int)[:, None] + np.arange(-reach, reach + 1)
        shares = interpolator(places - delays[:, None]) if reach else 1
        early = max(-int(places.min()), 0)
        taps = np.zeros(places.max() + early + 1, self.gains.dtype)
        np.add.at(taps, places + early, self.gains[:, None] * shares)
        self.use_taps(x, taps, "auto")
        x.history, x.lookahead = x.history - early, early
