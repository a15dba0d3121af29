"""Changes of rate."""

import functools
import math
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.arrays import read_only, shared_copy
from corrflow.runtime.simd import LANES, load, total

_MAX_FACTOR = 2**14
_MAX_TERM = 2**20  # of the ratio that stands for a measured rate, such as 130.000333 Hz
_SAME_RATE = 1e-9  # a thousandth of a sample in a million
Up = Annotated[int, Param("Whole factor by which the rate is raised", ge=1, le=_MAX_FACTOR)]
Down = Annotated[int, Param("Whole factor by which the rate is lowered", ge=1, le=_MAX_FACTOR)]


class _Phases(NamedTuple):
    """A polyphase filter, for the outputs of one step."""

    taps: NDArray[np.float64]
    """A row for each phase."""
    rows: NDArray[np.int64]
    """Where each output's row starts in the flattened taps."""
    firsts: NDArray[np.int64]
    """Each output's first input, counting from the start of the history."""
    history: int


@functools.lru_cache(8)
def _phases(up: int, down: int, lobes: int, beta: float) -> _Phases:
    """Beyond `_MAX_FACTOR`, each output takes the nearest of that many phases in a lobe."""
    count = min(up, math.ceil(_MAX_FACTOR * up / max(up, down)))
    lobe = count * max(up, down) / up  # this and `half` count phases
    half = lobes * lobe if up != down else 0.5
    width = math.ceil((2 * half // count + 1) / LANES) * LANES
    leads = np.ceil((np.arange(count) - half) / count).astype(int)
    distances = (leads[:, None] + np.arange(width)) * count - np.arange(count)[:, None]
    window = np.i0(beta * np.sqrt(np.maximum(1 - (distances / half) ** 2, 0)))
    taps = np.where(np.abs(distances) <= half, np.sinc(distances / lobe) * window, 0)
    taps /= taps.sum(axis=1, keepdims=True)  # or an offset would come out with a ripple
    inputs, phases = np.divmod(np.rint(np.arange(up) * (down * count / up)).astype(int), count)
    firsts = inputs + leads[phases]
    return _Phases(taps, read_only(phases * width), read_only(firsts - leads[0]), int(-leads[0]))


def _simplest_ratio(wanted: float, is_live: bool) -> Fraction:
    """A step waits for as many samples as the denominator, so a live signal gets a small one."""
    for largest in (_MAX_FACTOR,) if is_live else (_MAX_FACTOR, 2**16, 2**18, _MAX_TERM):
        ratio = Fraction(wanted).limit_denominator(max(int(largest / max(wanted, 1)), 1))
        if math.isclose(ratio, wanted, rel_tol=_SAME_RATE):
            break
    return ratio


class _Polyphase(Block, smears=True):
    lobes: Annotated[
        int,
        Param("Lobes of the sinc on each side; more make the band's edge sharper", ge=2, le=128),
    ] = 10
    beta: Annotated[
        float, Param("Shape β of the Kaiser window: 5 rejects 54 dB, and 10 about 100", ge=0, le=20)
    ] = 5.0

    hop: int = state()
    taps: NDArray[Any] = state()
    width: int = state()
    rows: NDArray[np.int64] = state()
    firsts: NDArray[np.int64] = state()

    def convert(self, x: Inlet, y: Outlet, ratio: Fraction) -> None:
        y.per_step, self.hop = ratio.as_integer_ratio()
        taps, self.rows, self.firsts, x.history = _phases(
            y.per_step, self.hop, self.lobes, self.beta
        )
        self.taps, self.width = shared_copy(taps.ravel(), x.real_dtype), taps.shape[1]
        x.hop, x.pad = self.hop, "edge"
        x.lookahead = max(int(self.firsts[-1]) + self.width - x.history - x.hop, 0)

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        taps, rows, firsts, hop, width = self.taps, self.rows, self.firsts, self.hop, self.width
        up = len(firsts)
        for step in range(len(y) // up):
            for phase in range(up):
                first, row = step * hop + firsts[phase], rows[phase]
                sums = load(x, first) * load(taps, row)
                for k in range(LANES, width, LANES):
                    sums += load(x, first + k) * load(taps, row + k)
                y[np.uint64(step * up + phase)] = total(sums)


class Resample(_Polyphase, examples=[{"up": 3, "down": 2}, {"new_rate": 4410}]):
    """Change the sample rate without delay or aliasing, with the filter of SciPy's resample_poly.

    The signal is taken to stay at its first and last value beyond its ends, so an offset passes
    unchanged. The two rates need not have a simple ratio.

    >>> len(Resample(new_rate=16000)(np.zeros(441), rate=44100))
    160
    """

    new_rate: Annotated[
        float | None,
        Param("Sample rate of the output; if given, it replaces `up` and `down`", unit="Hz", gt=0),
    ] = None
    up: Up = 1
    down: Down = 1

    def setup(self, x: Inlet, y: Outlet) -> None:
        ratio = Fraction(self.up, self.down)
        if self.new_rate:
            wanted = self.new_rate / x.rate
            if not 1 / _MAX_FACTOR <= wanted <= _MAX_FACTOR:
                raise BlockError(
                    f"differs from {x.rate:.9g} Hz by a factor of over {_MAX_FACTOR:,}. Resample "
                    "in two steps.",
                    parameter="new_rate",
                )
            ratio = _simplest_ratio(wanted, x.signal.endless)
            if math.isclose(ratio, wanted, rel_tol=_SAME_RATE):
                y.rate = self.new_rate
            else:
                self.context.warn(f"the nearest rate that it can give is {x.rate * ratio:.12g} Hz.")
        self.convert(x, y, ratio)


class Decimate(_Polyphase, examples=[{"factor": 5}]):
    """Remove what would alias, without delay, and keep one sample in `factor`.

    >>> Decimate(factor=4)(np.arange(400.0))[50:53].round()
    array([200., 204., 208.])
    """

    factor: Down = 2

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.convert(x, y, Fraction(1, self.factor))
