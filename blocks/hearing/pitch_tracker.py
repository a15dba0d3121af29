"""The pitch trackers' blocks. `voice.py` joins the stages that do the work."""

import dataclasses
import math
from fractions import Fraction
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Auto,
    Axis,
    Block,
    BlockError,
    Boolean,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)

from .framing import Overlap, set_hop
from .voice import COLUMNS, LEVEL, LOUDEST, PITCH, STRENGTH, STRONGEST, Grid, Voice

_WIDEST_RANGE = 256  # fmax over fmin: eight octaves
_LONGEST_PERIOD = 100_000  # samples
_DECISION_DELAY = 20  # steps; waiting twice as long gains nothing on the speech of docs/pitch.md
_LONGEST_DECISION_DELAY = 1000  # steps
_BATCH = 512  # steps at a time
_GLIDE = 1.2  # two steps' pitches whose ratio is larger are a leap, and are not interpolated
_VOICED_SHARE = 0.25  # the automatic threshold, over the greatest recent strength
# A cancelled voice leaves up to this level and this strength, so a second one must have more.
_REMAINDER_LEVEL, _REMAINDER_STRENGTH = 0.3, 0.25


@kernel(inline=False)
def _interpolate(
    track: NDArray[Any], rows: NDArray[Any], fractions: NDArray[Any], out: NDArray[Any]
) -> None:
    """Read the track between its steps along a line; across a leap, take the nearer pitch."""
    for n in range(len(rows)):
        for voice in range(track.shape[1]):
            before, after, t = track[rows[n], voice], track[rows[n] + 1, voice], fractions[n]
            for column in range(len(before)):
                out[column, n, voice] = before[column] + t * (after[column] - before[column])
            if not 1 / _GLIDE < after[PITCH] / before[PITCH] < _GLIDE:
                out[PITCH, n, voice] = before[PITCH] if t < 0.5 else after[PITCH]


class _Tracker(Block):
    """Feeds whole steps of signal to a `Voice` or two, and reads their tracks at each hop."""

    robust: ClassVar[bool]
    noise_strength: ClassVar[float]
    """A strength that noise seldom reaches."""

    fmin: Annotated[float, Param("Lowest pitch to look for", unit="Hz", gt=0)] = 60.0
    fmax: Annotated[float, Param("Highest pitch to look for", unit="Hz", gt=0)] = 600.0
    hop: Annotated[float, Param("Time from one pitch estimate to the next", unit="s", gt=0)] = 0.01
    voices: Annotated[
        int,
        Param("Number of voices to follow; with 2, each output has a column for each", ge=1, le=2),
    ] = 1
    threshold: Annotated[
        float | Auto,
        Param(
            "Least strength that counts as voiced; `auto` follows the strongest recent sound",
            ge=0,
            le=1,
        ),
    ] = "auto"
    silence: Annotated[
        float,
        Param(
            "Sound this far below the loudest recent sound counts as unvoiced",
            unit="dB",
            gt=0,
            live=True,
        ),
    ] = 30.0
    lookahead: Annotated[
        float | Auto,
        Param(
            "How long each decision waits for later evidence; `auto` is 0.2 s for voices",
            unit="s",
            ge=0,
        ),
    ] = "auto"

    grid: Grid = state()
    spacing: Fraction = state()
    """The hop in samples, which need not be whole."""
    trackers: list[Voice] = state()
    """One for each voice. The second gets what the first leaves."""
    first_track: Overlap = state()
    """Delays the first voice's track to match the second's."""
    track: Overlap = state()
    delay: int = state(0)
    """By how many steps the track trails the signal."""
    latency: float = state(0.0)
    history: int = state(0)
    fed: int = state(0)
    """How many steps of signal the voices have been given."""

    def setup(
        self, x: Inlet, f0: Outlet, voiced: Outlet, strength: Outlet | None, contour: Outlet | None
    ) -> None:
        self._check_range(x.rate)
        self.spacing = set_hop(self.hop, x, f0, voiced, strength, contour)
        for outlet in filter(None, (f0, voiced, strength, contour)):
            outlet.unit = "Hz" if outlet is f0 or outlet is contour else ""
            if self.voices == 2:
                outlet.shape, outlet.axes = (2,), (Axis("voice", ("first", "second")),)

        grid = self.grid = Grid.choose(self.fmin, self.fmax, x.rate)
        decision_delay = self._decision_delay(grid.step / x.rate)
        self.trackers = [Voice(grid, decision_delay, x.dtype, self.robust, alone=self.voices == 1)]
        self.delay = self.trackers[0].delay
        if self.voices == 2:
            inner = dataclasses.replace(grid, step=grid.inner_step)
            self.trackers.append(Voice(inner, decision_delay, np.float32, self.robust, alone=True))
            self.first_track = Overlap(1 + self.trackers[1].delay, (len(COLUMNS),), float)
            self.delay += self.first_track.kept
        self.track = Overlap(2, (self.voices, len(COLUMNS)), float)
        x.history = self.history = math.ceil(self.spacing)
        x.lookahead, x.pad = (self.delay + 2) * grid.step, "edge"
        self.latency = float(x.lookahead + x.hop - self.spacing) / x.rate

    def _check_range(self, rate: float) -> None:
        if self.fmax <= self.fmin:
            raise BlockError(f"must be above fmin, {self.fmin:g} Hz.", parameter="fmax")
        if self.fmax >= rate / 2:
            raise BlockError(f"must be below half the rate, {rate / 2:g} Hz.", parameter="fmax")
        if self.fmax > _WIDEST_RANGE * self.fmin:
            raise BlockError("must be within eight octaves of fmin.", parameter="fmax")
        if rate > _LONGEST_PERIOD * self.fmin:
            least = f"{rate / _LONGEST_PERIOD:g} Hz at this rate. Decimate the signal first"
            raise BlockError(f"must be at least {least}.", parameter="fmin")

    def _decision_delay(self, step: float) -> int:
        """Return `lookahead` in steps, each of which lasts `step` seconds."""
        if self.lookahead == "auto":
            return _DECISION_DELAY
        if self.lookahead > _LONGEST_DECISION_DELAY * step:
            longest = _LONGEST_DECISION_DELAY * step
            raise BlockError(f"must be at most {longest:g} s.", parameter="lookahead")
        return round(self.lookahead / step)

    def work(
        self,
        x: In[Real],
        f0: Out[AnyShape[Real]],
        voiced: Out[AnyShape[Boolean]],
        strength: Out[AnyShape[Real]] | None,
        contour: Out[AnyShape[Real]] | None,
    ) -> None:
        samples, items = self.spacing.as_integer_ratio()
        if not self.fed:
            self.trackers[0].standardise.start_from(x[0])
        item = self.position * items + np.arange(len(f0))
        steps, parts = np.divmod(item * samples, items * self.grid.step)
        track = self._track_through(int(steps[-1]) + 1, x, self.position * samples - self.history)
        found = np.empty((len(COLUMNS), len(f0), self.voices))
        rows = steps - (steps[-1] + 2 - len(track))
        _interpolate(track, rows, parts / (items * self.grid.step), found)

        f0[:] = found[PITCH].clip(self.fmin, self.fmax).reshape(f0.shape)
        voiced[:] = self._is_voiced(found).reshape(f0.shape)
        if strength is not None:
            strength[:] = found[STRENGTH].clip(0, 1).reshape(f0.shape)
        if contour is not None:
            contour[:] = f0 * voiced

    def report(self) -> dict[str, Any]:
        return {"latency_seconds": round(self.latency, 6)}

    def _is_voiced(self, found: NDArray[Any]) -> NDArray[Any]:
        """Return where each voice is strong enough and loud enough to count."""
        least: Any = self.threshold
        if least == "auto":
            floors = [self.noise_strength, _REMAINDER_STRENGTH][: self.voices]
            least = np.maximum(found[STRONGEST] * _VOICED_SHARE, floors)
        voiced: NDArray[Any] = found[STRENGTH] > least
        voiced &= (found[LEVEL] > found[LOUDEST] * 10 ** (-self.silence / 20))[:, :1]
        voiced[:, 1:] &= found[LEVEL, :, 1:] > _REMAINDER_LEVEL
        return voiced

    def _track_through(self, last: int, x: NDArray[Any], origin: int) -> NDArray[Any]:
        """Return the track's newest rows, up to step `last`. `x` begins at the sample `origin`."""
        step, count = self.grid.step, last + 1 + self.delay - self.fed
        unread = x[self.fed * step - origin :][: count * step]
        track = self.track.advance(count)
        for done in range(0, count, _BATCH):
            rows = track[self.track.kept + done :][:_BATCH]
            rows[:, 0] = self.trackers[0](unread[done * step : (done + _BATCH) * step])
            if self.voices == 2:
                rows[:, 0] = self.first_track.join(rows[:, 0])[: len(rows)]
                rows[:, 1] = self.trackers[1](self.trackers[0].remainder())
        self.fed += count
        return track


class AutocorrelationPitchTracker(_Tracker):
    """`PitchTracker` with second-order statistics: squared differences, and no clipping."""

    robust, noise_strength = False, 0.3


class PitchTracker(
    _Tracker,
    baseline=AutocorrelationPitchTracker,
    examples=[{}, {"voices": 2, "hop": 0.0033125, "lookahead": 0.03}],
):
    """Follow the pitch of speech, song or an instrument, through impulses and noise.

    Impulses are clipped at three robust standard deviations, before a filter can smear them.
    The summary correlogram is S[m] = (V[m] − V̄) / (1 − V̄), where V[m] is the mean of
    k(y[n − m/2] − y[n + m/2]) over 40 ms and over the channels y of a cochlea, and V̄ its mean over
    the lags m. The waveform itself is among the channels. The pitch is the path through
    it that gathers the most height, less a cost for each octave moved. A second voice is sought in
    what remains once the first is cancelled. After Principe's 2007 slides on correntropy.

    Item k describes the time k · hop. `f0` is the best guess, voiced or not; `contour` is 0 where
    unvoiced; `strength` is the height of S. It loses where impulses are the signal, as with a
    train of clicks in noise, and on sounds shorter than about 30 ms.

    >>> tone = np.sin(2 * np.pi * 220 * np.arange(8000) / 16000)
    >>> f0, voiced = PitchTracker()(tone, rate=16000)
    >>> len(f0), round(f0[25]), bool(voiced[25])
    (50, 220, True)
    """

    robust, noise_strength = True, 0.17
