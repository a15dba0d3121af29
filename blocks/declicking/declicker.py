"""The declickers: they cut a signal into pieces, and keep track of how worn it is."""

import itertools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Auto,
    Block,
    BlockError,
    Event,
    Events,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    in_parallel,
    state,
)

from .piece import Piece, Sizes
from .prediction import Array

_USUAL_THRESHOLD = 11.0  # at a sensitivity of 0.5; it is twice this at 0, and half at 1
_PIECES = 2  # in a frame, over which the wear is measured
_MEMORY = 0.5  # the weight of the frames before
_NANOSECONDS = 40  # for each sample and stage, roughly
_CLEAN, _WORN = 0.8, 2.4
"""Clear clicks a second. Clean drums stay under the first, and worn records have five or more."""
_SHORTEST_SECONDS = 1.0  # so that one click in a short signal does not make it worn


class Click(Event):
    """A repaired stretch: its length in samples, and the largest value that was taken from it."""

    length: int
    amplitude: Real


class _Declicker(Block):
    """Examines each frame, judges the wear, and then repairs the frame."""

    sensitivity: Annotated[
        float, Param("From 0, for pops only, to 1, for fine crackle too", ge=0, le=1, live=True)
    ] = 0.5
    threshold: Annotated[
        float | Auto,
        Param(
            "How far a click must stand out; a number overrides `sensitivity`, and 22, 11 and 5.5 "
            "are its 0, 0.5 and 1",
            ge=3,
            le=1000,
            live=True,
        ),
    ] = "auto"
    max_length: Annotated[
        int | Auto,
        Param("Length of the longest click; `auto` is 3 ms", unit="samples", ge=1, le=512),
    ] = "auto"

    robust: ClassVar[bool]

    sizes: Sizes = state()
    groups: list[slice] = state()
    """The channels that are repaired together."""
    clear_clicks: Array = state()
    """For each group, the recent clear clicks in a channel."""
    seconds: float = state(0.0)
    """The time over which they were counted."""
    count: int = state(0)
    repaired: float = state(0.0)

    def setup(self, x: Inlet, found: Outlet | None) -> None:
        if len(x.shape) > 1:
            raise BlockError(f"takes samples or channels, not {x.signal}.", parameter="x")
        channels = x.shape[0] if x.shape else 1
        self.groups = [slice(0, 2)] if channels == 2 else [slice(n, n + 1) for n in range(channels)]
        self.clear_clicks = np.zeros(len(self.groups))
        self.sizes = Sizes(x.signal.rate, None if self.max_length == "auto" else self.max_length)
        x.history = x.lookahead = self.sizes.margin
        x.frame, x.pad = _PIECES * self.sizes.piece, "nan"
        if found is not None and x.shape:
            found.dtype = np.dtype([*found.dtype.descr, ("channel", np.int64)])

    def work(
        self,
        x: In[AnyShape[Real]],
        restored: Out[AnyShape[Real]],
        clicks: Out[AnyShape[Real]],
        found: Events[Click] | None,
    ) -> None:
        margin, length = self.sizes.margin, self.sizes.piece
        threshold = self.threshold
        if threshold == "auto":
            threshold = _USUAL_THRESHOLD * 2 ** (1 - 2 * self.sensitivity)
        columns, outputs = x.reshape(len(x), -1), restored.reshape(len(restored), -1)
        places = list(itertools.product(range(0, len(restored), length), self.groups))

        def examine(index: int) -> Piece:
            first, group = places[index]
            seen = columns[first : first + length + 2 * margin, group]
            return Piece(seen, self.sizes, threshold / _USUAL_THRESHOLD, self.robust)

        def repair(index: int) -> Array:
            first, group = places[index]
            wear = wears[index % len(self.groups)]
            runs = pieces[index].repair(wear, outputs[first : first + length, group])
            runs["start"] += first
            runs["channel"] += group.start
            return np.asarray(runs)

        pieces = self._for_each(examine, len(places), len(restored))
        wears = self._measure_wear(pieces, len(restored))
        runs = np.concatenate(self._for_each(repair, len(places), len(restored)))
        np.subtract(x[margin:-margin], restored, out=clicks)
        self.count += len(runs)
        self.repaired += runs["length"].sum() / columns.shape[1]
        if found is not None:
            runs = runs[np.argsort(runs["start"], kind="stable")]
            fields = ["start", "length", "amplitude", "channel"][: 2 + x.ndim]
            found.extend(*(runs[name] for name in fields))

    def _for_each(self, function: Callable[[int], Any], count: int, samples: int) -> list[Any]:
        by_range = in_parallel(
            lambda first, stop: [function(index) for index in range(first, stop)],
            count,
            _NANOSECONDS * samples / _PIECES,
        )
        return list(itertools.chain(*by_range))

    def _measure_wear(self, pieces: list[Piece], samples: int) -> Array:
        """Return a number for each group of channels, from 0 for clean to 1 for worn."""
        counts = np.reshape([piece.clear_clicks() for piece in pieces], (-1, len(self.groups)))
        self.clear_clicks = _MEMORY * self.clear_clicks + counts.sum(axis=0)
        self.seconds = _MEMORY * self.seconds + samples / (1000 * self.sizes.ms * self.sizes.phases)
        density = self.clear_clicks / max(self.seconds, _SHORTEST_SECONDS)
        return np.asarray(np.interp(density, [_CLEAN, _WORN], [0, 1]))

    def report(self) -> dict[str, Any]:
        return {"clicks": self.count, "share_repaired": self.repaired / max(self.position, 1)}


class LinearDeclicker(_Declicker):
    """Remove clicks by linear prediction alone, the classic method.

    It finds clicks as `Declicker` does, but throws their samples away and interpolates across the
    gap. That leaves each click's tail. Many impulses corrupt the predictor that should find them.

    >>> x = np.sin(np.arange(4000) / 9)
    >>> x[1000] += 0.5
    >>> np.flatnonzero(LinearDeclicker()(x).clicks)
    array([1000])
    """

    robust = False


class Declicker(_Declicker, baseline=LinearDeclicker):
    """Remove clicks and crackle from audio, and leave every other sample exactly as it was.

    A click is what linear prediction can foresee neither from before nor from after, unless it is
    one of a train of pulses, as in brass, or the onset of a drum. The more clear clicks a recording
    has, the more of the doubtful ones are taken. Wrong samples, alone or in bursts, are
    interpolated. A click that rings is estimated, with its tail, and subtracted. Two channels are
    taken as a stereo pair, in which each helps to repair the other. No repair has a higher peak
    than what it replaces.

    `clicks` is what was removed, and `found` lists the repairs. It misses clicks that drown in hiss
    or in a drum beat. A lone, dry tick is a click to it, wanted or not.

    >>> x = np.sin(np.arange(4000) / 9)
    >>> x[1000] += 0.5
    >>> np.flatnonzero(Declicker()(x).clicks)
    array([1000])
    """

    robust = True
