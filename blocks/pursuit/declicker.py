"""Click removal: a robust pursuit finds the clicks, and linear prediction refills them."""

import itertools
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Block,
    Event,
    Events,
    In,
    Inlet,
    Out,
    Param,
    Real,
    in_parallel,
    kernel,
    state,
)

from ..maths.robust import median
from .refilling import refill
from .suspects import find_suspects

_LONGEST = 256  # the most samples in a click
_USUAL_LENGTH = 16  # the least automatic `max_length`: 1 ms at 16 kHz
# The predictor's order and window for such clicks. Both grow with longer ones.
_ORDER, _WINDOW = 24, 1024
_NANOSECONDS = 50  # roughly, for each sample
_LEAST_STEPS = 8  # a signal counts as quantised if its smallest step occurs this often
_FLICKER = 2.1  # in such steps: from one below the true value to one above, and a little more
_WINDOWS_IN_PIECE = 32  # with half as many, clean speech was altered more
_RUN = np.dtype([("start", np.int64), ("length", np.int64), ("peak", float)])


class Click(Event):
    """A repaired click: its length in samples, and its largest deviation from the refill."""

    length: int
    amplitude: Real


class _Declicker(Block):
    """Cuts the signal into pieces and refills their clicks. A subclass may suggest suspects."""

    threshold: Annotated[
        float,
        Param(
            "Least size of a click, as a multiple of the prediction error around it",
            ge=3,
            le=1000,
            live=True,
        ),
    ] = 11.0
    max_length: Annotated[
        int | Auto,
        Param(
            "Length of the longest click; `auto` is 1 ms, and at least 16 samples",
            unit="samples",
            ge=1,
            le=_LONGEST,
        ),
    ] = "auto"

    longest: int = state()
    """`max_length`, once `auto` is resolved."""
    order: int = state()
    """The order of the linear predictor."""
    taper: NDArray[Any] = state()
    count: int = state(0)
    repaired: int = state(0)

    def setup(self, x: Inlet) -> None:
        usual = min(max(round((x.signal.rate or 0) / 1000), _USUAL_LENGTH), _LONGEST)
        self.longest = usual if self.max_length == "auto" else self.max_length
        self.order = max(_ORDER, self.longest * 3 // 4)
        self.taper = np.hanning(_WINDOW * math.ceil(self.order / _ORDER))
        x.history = x.lookahead = len(self.taper)
        x.frame, x.batch, x.pad = 2 * _WINDOWS_IN_PIECE * len(self.taper), True, "reflect"

    def work(
        self, x: In[Real], restored: Out[Real], clicks: Out[Real], found: Events[Click] | None
    ) -> None:
        margin, piece = len(self.taper), _WINDOWS_IN_PIECE * len(self.taper)

        def repair(first: int) -> NDArray[Any]:
            own, seen = slice(first, first + piece), x[first : first + piece + 2 * margin]
            runs = self._repair(seen, restored[own], at_start=self.position + first == 0)
            np.subtract(seen[margin:-margin], restored[own], out=clicks[own])
            runs["start"] += first
            return runs

        firsts = range(0, len(restored), piece)
        by_range = in_parallel(
            lambda low, high: [repair(first) for first in firsts[low:high]],
            len(firsts),
            _NANOSECONDS * piece,
        )
        for runs in itertools.chain(*by_range):
            self.count += len(runs)
            self.repaired += int(runs["length"].sum())
            if found is not None:
                found.extend(runs["start"], runs["length"], runs["peak"])

    def _repair(self, x: NDArray[Any], restored: NDArray[Any], at_start: bool) -> NDArray[Any]:
        """Restore the middle of `x`, and list the clicks that start there."""
        margin, centre = len(self.taper), float(median(x[::16].astype(float)))
        signal = np.subtract(x, centre, dtype=float)
        filled, suspects = self.find_suspects(signal)
        refill(
            signal,
            filled,
            suspects,
            self.taper,
            self.order,
            self.threshold,
            _quantisation_limit(signal),
        )
        own = slice(margin, margin + len(restored))
        restored[:] = x[own]
        hit = np.flatnonzero(suspects[own])
        restored[hit] = filled[own][hit] + centre
        if at_start:  # a click on the first sample has a mirror image in the padding
            suspects[:margin] = False
        runs = np.empty(len(hit), _RUN)
        return runs[: _list_runs(signal, filled, suspects, own.start, own.stop, runs)]

    def find_suspects(self, signal: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the signal with a guess in place of any suspects, and where those are."""
        return signal.copy(), np.zeros(len(signal), bool)

    def report(self) -> dict[str, Any]:
        return {"clicks": self.count, "share_repaired": self.repaired / max(self.position, 1)}


class LinearDeclicker(_Declicker):
    """`Declicker` by linear prediction alone, the classic method.

    It takes less time, and does nearly as well on rare, short clicks. Many or long ones corrupt
    the predictor that should find them.
    """


class Declicker(_Declicker, baseline=LinearDeclicker):
    """Remove clicks from audio, and leave every other sample exactly as it was.

    `GCMP`'s pursuit models the sound around each sharp bend with a few DCT atoms, and the outliers
    of its residual are the suspects. A linear predictor, fitted with the model in their place,
    refills them. A refill stays only if it takes most of the prediction error away, which tells a
    click from a plosive or a drum. `clicks` is what was removed, and `found` lists them.

    It misses clicks that drown in noise or hiss, and damage longer than `max_length`. A lone
    sample in silence is a click to it, wanted or not.

    >>> x = np.sin(np.arange(4000) / 9)
    >>> x[1000] += 0.5
    >>> np.flatnonzero(Declicker()(x).clicks)
    array([1000])
    """

    def find_suspects(self, signal: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return find_suspects(signal, self.longest, 2 * self.order, self.context)


@kernel(inline=False)
def _list_runs(
    signal: NDArray[Any],
    filled: NDArray[Any],
    suspects: NDArray[Any],
    first: int,
    stop: int,
    runs: NDArray[Any],
) -> int:
    """Fill `runs` with the runs of suspects that start in a range, and return how many."""
    count = 0
    for start in range(first, stop):
        if suspects[start] and not suspects[start - 1]:
            n, peak = start, 0.0
            while n < len(suspects) and suspects[n]:
                peak = signal[n] - filled[n] if abs(signal[n] - filled[n]) > abs(peak) else peak
                n += 1
            run = runs[count]
            run["start"], run["length"], run["peak"] = start, n - start, peak
            count += 1
    return count


@kernel(inline=False)
def _quantisation_limit(signal: NDArray[Any]) -> float:
    """Return the size of a flicker of a quantised signal's last bit, which is no click."""
    smallest, count = np.inf, 0
    for n in range(1, len(signal)):
        step = abs(signal[n] - signal[n - 1])
        if 0 < step < 1.01 * smallest:  # steps within 1% of each other are the same step
            smallest, count = (step, 1) if step < 0.99 * smallest else (smallest, count + 1)
    return _FLICKER * smallest if count >= _LEAST_STEPS else 0.0
