"""The pitch trackers' blocks. `voice.py` joins the stages that do the work."""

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

from .evidence import FRAME
from .framing import Overlap, set_hop
from .pipeline import Pipeline
from .voice import COLUMNS, LEVEL, OUTSIDE, PITCH, STRENGTH, TOLERANCE, WIDEST, Grid
from .voicing import LevelGate, RangeWatch

_WIDEST_RANGE = 256  # fmax over fmin: eight octaves
_LONGEST_PERIOD = 100_000  # samples
_HIGHEST = 0.45  # the automatic fmax, over the sample rate, is at most this
_DECISION_DELAY = 8  # steps; waiting twice as long gains nothing on speech
_LONGEST_DECISION_DELAY = 1000  # steps
_GLIDE = 1.2  # two steps' pitches whose ratio is larger are a leap, and are not interpolated
_UNISON = 0.08  # a second voice whose pitch is so near to the first is what cancelling left
_DOUBT = 3  # the power of a second voice's strength: what cancelling leaves is often half periodic
_REMAINDER_LEVEL = 0.3  # cancelling leaves up to this share of a voice, so a second must have more


@kernel(inline=False)
def _interpolate(
    track: NDArray[Any],
    rows: NDArray[Any],
    fractions: NDArray[Any],
    pitch: NDArray[Any],
    strength: NDArray[Any],
) -> None:
    """Read the track between its steps along a line; across a leap, take the nearer pitch."""
    for n in range(len(rows)):
        for voice in range(track.shape[1]):
            before, after, t = track[rows[n], voice], track[rows[n] + 1, voice], fractions[n]
            strength[n, voice] = before[STRENGTH] + t * (after[STRENGTH] - before[STRENGTH])
            if not 1 / _GLIDE < after[PITCH] / before[PITCH] < _GLIDE:
                t = 0.0 if t < 0.5 else 1.0
            pitch[n, voice] = before[PITCH] + t * (after[PITCH] - before[PITCH])


class _Tracker(Block):
    """Feeds whole steps of signal to a `Pipeline`, and reads its track at each hop."""

    robust: ClassVar[bool]

    fmin: Annotated[
        float | Auto, Param("Lowest pitch to look for; `auto` is 40 Hz", unit="Hz", gt=0)
    ] = 60.0
    fmax: Annotated[
        float | Auto,
        Param("Highest pitch to look for; `auto` is up to 3,500 Hz", unit="Hz", gt=0),
    ] = 600.0
    hop: Annotated[float, Param("Time from one pitch estimate to the next", unit="s", gt=0)] = 0.01
    voices: Annotated[
        int,
        Param("Number of voices to follow; with 2, each output has a column for each", ge=1, le=2),
    ] = 1
    threshold: Annotated[
        float | Auto,
        Param("Least strength that counts as voiced; `auto` is one half", ge=0, le=1),
    ] = "auto"
    silence: Annotated[
        float | Auto,
        Param(
            "Sound this far below the loudest recent voice counts as unvoiced; `auto` is 30 dB, "
            "and follows a voice that turns quieter",
            unit="dB",
            gt=0,
            live=True,
        ),
    ] = "auto"
    lookahead: Annotated[
        float | Auto,
        Param(
            "How long each decision waits for later evidence; `auto` is 0.08 s for voices",
            unit="s",
            ge=0,
        ),
    ] = "auto"

    grid: Grid = state()
    spacing: Fraction = state()
    """The hop in samples, which need not be whole."""
    tracker: Pipeline = state()
    gate: LevelGate = state()
    watch: RangeWatch = state()
    track: Overlap = state()
    """Keeps the last few steps, between which the next item may lie."""
    latency: float = state(0.0)
    history: int = state(0)
    fed: int = state(0)
    """How many steps of signal the tracker has been given."""

    def setup(
        self, x: Inlet, f0: Outlet, voiced: Outlet, strength: Outlet | None, contour: Outlet | None
    ) -> None:
        fmin, fmax = self._checked_range(x.rate)
        self.spacing = set_hop(self.hop, x, f0, voiced, strength, contour)
        for outlet in filter(None, (f0, voiced, strength, contour)):
            outlet.unit = "Hz" if outlet is f0 or outlet is contour else ""
            if self.voices == 2:
                outlet.shape, outlet.axes = (2,), (Axis("voice", ("first", "second")),)

        grid = self.grid = Grid.choose(fmin, fmax, x.rate)
        decision_delay = self._decision_delay(grid.step / x.rate)
        self.tracker = Pipeline(self.voices, grid, decision_delay, x.dtype, self.robust)
        self.gate, self.watch = LevelGate(), RangeWatch(grid)
        self.track = Overlap(1 + FRAME, (self.voices, len(COLUMNS)), float)
        # The tracker is fed ahead of the items by its delay. Only a longer hop can overtake it.
        x.history = self.history = max(math.ceil(self.spacing) - self.tracker.delay * grid.step, 0)
        x.lookahead, x.pad = (self.tracker.delay + 1 + FRAME) * grid.step, "edge"
        self.latency = float(x.lookahead + x.hop - self.spacing) / x.rate

    def _checked_range(self, rate: float) -> tuple[float, float]:
        """Return `fmin` and `fmax` in hertz."""
        fmin = WIDEST[0] if self.fmin == "auto" else float(self.fmin)
        highest = min(WIDEST[1], WIDEST[1] * fmin / WIDEST[0], _HIGHEST * rate)
        fmax = highest if self.fmax == "auto" else float(self.fmax)
        if fmax <= fmin:
            raise BlockError(f"must be above fmin, {fmin:g} Hz.", parameter="fmax")
        if fmax >= rate / 2:
            raise BlockError(f"must be below half the rate, {rate / 2:g} Hz.", parameter="fmax")
        if fmax > _WIDEST_RANGE * fmin:
            raise BlockError("must be within eight octaves of fmin.", parameter="fmax")
        if rate > _LONGEST_PERIOD * fmin:
            least = f"{rate / _LONGEST_PERIOD:g} Hz at this rate. Decimate the signal first"
            raise BlockError(f"must be at least {least}.", parameter="fmin")
        return fmin, fmax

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
            self.tracker.first.condition.start_from(x[0])
        item = self.position * items + np.arange(len(f0))
        steps, parts = np.divmod(item * samples, items * self.grid.step)
        track = self._track_through(int(steps[-1]) + 1, x, self.position * samples - self.history)
        pitch, height = np.empty((2, len(f0), self.voices))
        rows = steps - (self.fed - self.tracker.delay - len(track))
        _interpolate(track, rows, parts / (items * self.grid.step), pitch, height)

        f0[:] = pitch.clip(self.grid.fmin, self.grid.fmax).reshape(f0.shape)
        voiced[:] = height.reshape(f0.shape) > (0.5 if self.threshold == "auto" else self.threshold)
        if strength is not None:
            strength[:] = height.reshape(f0.shape)
        if contour is not None:
            contour[:] = f0 * voiced

    def finish(self) -> None:
        lowest, highest = self.watch.extremes() or (self.grid.fmin, self.grid.fmax)
        if lowest < self.grid.fmin / TOLERANCE:
            self._warn_of(lowest, "below", "fmin", "Lower")
        if highest > self.grid.fmax * TOLERANCE:
            self._warn_of(highest, "above", "fmax", "Raise")

    def _warn_of(self, pitch: float, side: str, limit: str, remedy: str) -> None:
        self.context.warn(
            f"heard a pitch of about {pitch:.4g} Hz, {side} {limit} ({getattr(self.grid, limit):g} "
            f"Hz), and marked such notes as unvoiced. {remedy} {limit}."
        )

    def report(self) -> dict[str, Any]:
        results = {"latency_seconds": round(self.latency, 6)}
        for name, pitch in zip(("lowest", "highest"), self.watch.extremes() or (), strict=False):
            results[f"{name}_pitch"] = float(f"{pitch:.4g}")
        return results

    def _track_through(self, last: int, x: NDArray[Any], origin: int) -> NDArray[Any]:
        """Return the track's newest rows, at least to step `last`. `x` begins at `origin`."""
        step, count = self.grid.step, last + 1 + self.tracker.delay - self.fed
        count += -count % FRAME
        track = self.tracker(x[self.fed * step - origin :][: count * step])
        self.fed += count
        self.watch(track)
        counts = self.gate(track, self.silence)[:, None] & (track[..., OUTSIDE] == 0)
        if self.voices == 2:
            first, second = track[:, 0], track[:, 1]
            counts[:, 1] &= second[:, LEVEL] > _REMAINDER_LEVEL * first[:, LEVEL]
            counts[:, 1] &= abs(second[:, PITCH] - first[:, PITCH]) > _UNISON * first[:, PITCH]
            second[:, STRENGTH] **= _DOUBT
        track[..., STRENGTH] *= counts
        return self.track.join(track)


class AutocorrelationPitchTracker(_Tracker):
    """`PitchTracker` on its spectra and autocorrelations alone, with no filter for impulses.

    >>> tone = np.sin(2 * np.pi * 220 * np.arange(8000) / 16000)
    >>> round(AutocorrelationPitchTracker()(tone, rate=16000).f0[25])
    220
    """

    robust = False


class PitchTracker(
    _Tracker,
    baseline=AutocorrelationPitchTracker,
    examples=[{}, {"voices": 2, "hop": 0.0033125, "lookahead": 0.03}],
):
    """Follow the pitch of speech, song or an instrument, through impulses and noise.

    Correntropy weights remove impulses, before a filter can smear them. A small network then
    scores each candidate pitch from the spectrum at its harmonics and the autocorrelation at its
    period, and the pitch is the best path through those scores. It is refined to a weighted mean
    of the harmonics' instantaneous frequencies. The networks learned from generated sounds alone.
    A second voice is sought in what remains once the first is cancelled.

    Item k describes the time k · hop. `f0` is the best guess, voiced or not; `contour` is 0 where
    unvoiced; `strength` is the probability of a pitch. A note outside the range is unvoiced, and
    gives a warning. It loses on sounds shorter than about 30 ms, and takes babble for a voice.

    >>> tone = np.sin(2 * np.pi * 220 * np.arange(8000) / 16000)
    >>> f0, voiced = PitchTracker()(tone, rate=16000)
    >>> len(f0), round(f0[25]), bool(voiced[25])
    (50, 220, True)
    """

    robust = True
