"""Click removal: a robust pursuit finds the clicks, and linear prediction refills them."""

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
    kernel,
    state,
)

from ..maths.robust import median
from .core import Pursuit
from .dictionaries import Dictionary, make_dictionary
from .refilling import refill
from .screening import REACH, all_medians, cell_size, envelope
from .tables import Criterion

_LONGEST = 256
_WINDOWS_IN_FRAME = 32
_ATOMS_PER_ATOM_LENGTH = 1.25
# All three in local medians of the magnitude:
_KERNEL = 5.0
_OUTLIER = 3.5
_SHARP = 8.0
_BRIDGED = 3


class Click(Event):
    length: int
    amplitude: Real


class Declicker(Block):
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

    threshold: Annotated[
        float,
        Param("Size of a click beside the prediction error around it", ge=3, le=1000, live=True),
    ] = 11.0
    max_length: Annotated[
        int | Auto,
        Param("Of a click; `auto` is 1 ms, and at least 16", unit="samples", ge=1, le=_LONGEST),
    ] = "auto"

    longest: int = state()
    order: int = state()
    taper: NDArray[Any] = state()
    table: Dictionary = state()
    count: int = state(0)
    repaired: int = state(0)

    def setup(self, x: Inlet) -> None:
        usual = min(max(round((x.signal.rate or 0) / 1000), 16), _LONGEST)
        self.longest = usual if self.max_length == "auto" else self.max_length
        self.order = max(24, self.longest * 3 // 4)
        self.taper = np.hanning(1024 * -(-self.order // 24))
        self.table = make_dictionary("dct", 64 * -(-self.longest // 48), np.dtype(np.float32))
        x.history = x.lookahead = len(self.taper)
        x.frame, x.pad = _WINDOWS_IN_FRAME * len(self.taper), "reflect"

    def work(
        self, x: In[Real], restored: Out[Real], clicks: Out[Real], found: Events[Click] | None
    ) -> None:
        signal = x.astype(float)
        centre = median(signal[::16].copy())
        signal -= centre
        filled, suspects = self._first_opinion(signal)
        refill(signal, filled, suspects, self.taper, self.order, self.threshold, _flicker(signal))

        own = slice(len(self.taper), len(self.taper) + len(restored))
        restored[:] = np.where(suspects[own], filled[own] + centre, x[own])
        clicks[:] = x[own] - restored
        runs = np.flatnonzero(np.diff(suspects, prepend=False, append=False)).reshape(-1, 2)
        if not self.position:  # a click on the first sample is one with its mirror image
            runs = runs.clip(own.start)
        starts, stops = runs.T
        runs = runs[(own.start <= starts) & (starts < np.minimum(stops, own.stop))]
        self.count += len(runs)
        self.repaired += int(np.count_nonzero(suspects[own]))
        if found is not None:
            peaks = [max(signal[a:b] - filled[a:b], key=abs) for a, b in runs]
            found.extend(runs[:, 0], runs[:, 1] - runs[:, 0], peaks)

    def _first_opinion(self, signal: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The signal with a sparse model in place of the suspects, and where those are."""
        width, length = 2 * self.longest + 9, self.table.atoms.shape[1]
        unit = abs(signal).max() or 1.0
        scaled = (signal * (1 / unit)).astype(np.float32)
        bends = np.diff(scaled, 2, prepend=scaled[0], append=scaled[-1])
        sharp = _outliers(bends, width, _SHARP) | _outliers(scaled, width, _OUTLIER)
        filled, suspects = signal.copy(), np.zeros(len(signal), bool)
        # The stretches that are worth a model are pursued end to end, as one signal.
        near = np.flatnonzero(_widen(sharp, length))
        if len(near):
            criterion = Criterion(beta=0.0, factor=_KERNEL, width=width)
            pursuit = Pursuit(scaled[near], self.table, criterion, self.context)
            pursuit.run(round(_ATOMS_PER_ATOM_LENGTH * len(near) / length))
            suspects[near] = _outliers(pursuit.tables.residual, width, _OUTLIER)
            suspects &= _widen(sharp, self.longest // 2)
            _join_runs(suspects, 2 * self.order)
            hit = suspects[near]
            filled[near[hit]] = pursuit.model()[hit] * unit
        return filled, suspects

    def report(self) -> dict[str, Any]:
        return {"clicks": self.count, "share_repaired": self.repaired / max(self.position, 1)}


@kernel(inline=False)
def _flicker(signal: NDArray[Any]) -> float:
    """Twice the step of a quantised signal, whose last bit flickering in silence is no click."""
    smallest, count = np.inf, 0
    for n in range(1, len(signal)):
        step = abs(signal[n] - signal[n - 1])
        if 0 < step < 1.01 * smallest:
            smallest, count = (step, 1) if step < 0.99 * smallest else (smallest, count + 1)
    return 2.1 * smallest if count >= 8 else 0.0


@kernel(inline=False)
def _outliers(x: NDArray[Any], width: int, factor: float) -> NDArray[Any]:
    """Where |x| is over `factor` times the largest of the nearby medians of |x|."""
    size, magnitudes = cell_size(width), np.empty(len(x), x.dtype)
    for n in range(len(x)):
        magnitudes[n] = abs(x[n])
    medians, found = all_medians(magnitudes, width), np.empty(len(x), np.bool_)
    for cell in range(len(medians)):
        limit = factor * envelope(medians, cell - REACH, cell + REACH + 1)
        for n in range(cell * size, min((cell + 1) * size, len(x))):
            found[n] = magnitudes[n] > limit
    return found


@kernel(inline=False)
def _widen(marks: NDArray[Any], reach: int) -> NDArray[Any]:
    wide, done = np.zeros(len(marks), np.bool_), 0
    for n in range(len(marks)):
        if marks[n]:
            first, done = max(n - reach, done), min(n + reach + 1, len(marks))
            for k in range(first, done):
                wide[k] = True
    return wide


@kernel(inline=False)
def _join_runs(suspects: NDArray[Any], longest: int) -> None:
    """Bridge small gaps, as a burst passes through zero, and drop runs too long to refill."""
    start = stop = 0
    for n in range(len(suspects)):
        if suspects[n]:
            if n - stop > min(stop - start, _BRIDGED):
                start = n
            refillable = n - start < longest
            for k in range(max(start, stop) if refillable else start, n + 1):
                suspects[k] = refillable
            stop = n + 1
