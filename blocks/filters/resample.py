"""Changes of rate."""

import functools
import math
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.arrays import read_only, shared_copy
from corrflow.runtime.simd import LANES, load, total

_MAX_FACTOR = 2**14
Up = Annotated[int, Param("Whole factor by which the rate is raised", ge=1, le=_MAX_FACTOR)]
Down = Annotated[int, Param("Whole factor by which the rate is lowered", ge=1, le=_MAX_FACTOR)]


@functools.lru_cache(8)
def _phases(up: int, down: int, lobes: int, beta: float) -> tuple[NDArray[Any], NDArray[Any], int]:
    """For each output of a step, its taps and its first input; and the history that they need."""
    half = lobes * max(up, down) if up != down else 0
    taps = np.sinc(np.arange(-half, half + 1) / max(up, down)) * np.kaiser(2 * half + 1, beta)
    taps = np.append(taps * up / taps.sum(), 0)
    centres = np.arange(up) * down
    firsts = -((half - centres) // up)
    width = math.ceil((2 * half // up + 1) / LANES) * LANES
    places = (firsts[:, None] + np.arange(width)) * up - centres[:, None] + half
    return taps[places.clip(max=len(taps) - 1)].ravel(), firsts - firsts[0], int(-firsts[0])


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
    firsts: NDArray[np.int64] = state()

    def convert(self, x: Inlet, y: Outlet, ratio: Fraction) -> None:
        y.per_step, self.hop = ratio.as_integer_ratio()
        taps, firsts, x.history = _phases(y.per_step, self.hop, self.lobes, self.beta)
        self.firsts = read_only(firsts)
        self.taps, x.hop = shared_copy(taps, x.real_dtype), self.hop
        x.lookahead = max(int(self.firsts[-1]) + len(taps) // y.per_step - x.history - x.hop, 0)

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        taps, firsts, hop = self.taps, self.firsts, self.hop
        up, width = len(firsts), len(taps) // len(firsts)
        for step in range(len(y) // up):
            for phase in range(up):
                first, row = step * hop + firsts[phase], phase * width
                sums = load(x, first) * load(taps, row)
                for k in range(LANES, width, LANES):
                    sums += load(x, first + k) * load(taps, row + k)
                y[np.uint64(step * up + phase)] = total(sums)


class Resample(_Polyphase, examples=[{"up": 3, "down": 2}, {"new_rate": 4410}]):
    """Change the sample rate, without delay or aliasing, as scipy.signal.resample_poly does.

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
            ratio = Fraction(wanted).limit_denominator(max(int(_MAX_FACTOR / max(wanted, 1)), 1))
            if ratio > _MAX_FACTOR or not math.isclose(ratio, wanted, rel_tol=1e-6):
                raise BlockError(
                    f"is no ratio of whole numbers up to {_MAX_FACTOR:,} to {x.rate:.9g} Hz. "
                    "Resample in two steps, or give up and down.",
                    parameter="new_rate",
                )
            if math.isclose(ratio, wanted, rel_tol=1e-12):
                y.rate = self.new_rate
        self.convert(x, y, ratio)


class Decimate(_Polyphase, examples=[{"factor": 5}]):
    """Remove what would alias, without delay, and keep one sample in `factor`.

    >>> Decimate(factor=4)(np.arange(400.0))[50:53].round()
    array([200., 204., 208.])
    """

    factor: Down = 2

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.convert(x, y, Fraction(1, self.factor))
