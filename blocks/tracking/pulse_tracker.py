"""The blocks that track recurring pulses. `tracker.py` runs their stages."""

import itertools
import math
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Auto,
    Block,
    BlockError,
    Event,
    Events,
    In,
    Inlet,
    Param,
    Real,
    Span,
    Vector,
    state,
)
from corrflow.runtime.arrays import read_only

from ..maths.summaries import items_within
from .bands import KEPT_FRAMES, Layout, plan_layout, working_precision
from .learning import learn_template
from .memory import CANDIDATE, Memory, empty_memory, most_candidates
from .tracker import AHEAD, Settings, track

PULSE_SAMPLES = 4, 100_000
"""The limits of `pulse_duration`. A shorter pulse cannot be told from an impulse."""
GAP_PULSES = 8, 10_000
"""The limits of `max_gap`, in pulse durations. A frame must hold a pulse and some noise."""
MOST_FRAME_SAMPLES = 2**22
"""Over all leads. It keeps the frames below 300 MB."""
FRAMES_AT_ONCE = 512
"""A long array is tracked in pieces, which bounds the list that receives the pulses."""


def _pulses_in_noise(length: int) -> dict[str, NDArray[Any]]:
    n = np.arange(length)
    noise = np.random.default_rng(0).normal(0, 0.05, length)
    return {"x": np.exp(-(((n % 130 - 60) / 3) ** 2)) * (n % 3000 < 2300) + noise}


_EXAMPLES = [{"pulse_duration": 0.002}, {"pulse_duration": 0.004, "template": "0.006..0.009"}]


class TrackedPulse(Event):
    score: Real
    amplitude: Real
    similarity: Real


class Gap(Event):
    duration: float


class PulseTracker(Block, examples=_EXAMPLES, example_inputs=_pulses_in_noise):
    """Find pulses that recur, such as heartbeats, spikes or knocks, without knowing their shape.

    It weighs each peak of energy by the size of the pulses and of the noise around it, and by the
    shapes that it has learned. It then chooses the best run of peaks, given `min_gap` and, if there
    is one, the rhythm. Channels are leads that show the same pulses, and the cleanest counts most.

    A detection lies on its pulse's peak. `amplitude` is the peak's height over the baseline,
    `score` the pulse's size in units of the noise, and `similarity` its correlation with the
    `template`, or else with the nearest learned shape. `gaps` has each stretch of over `max_gap`
    without a pulse, and the run warns of them. A detection comes at most `latency` seconds late,
    about 2.5 times `max_gap`, and none comes before 3.5 times `max_gap` of signal.

    It loses where pulses are usually further apart than `max_gap`, or under about 3.5 times the
    noise: use a matched filter there. It takes artefacts that look like pulses for pulses. Give it
    the envelope of bursts that oscillate. `CorrentropyPulseTracker` also withstands impulses.

    >>> time = np.arange(5000) / 250
    >>> x = np.exp(-(((time % 4 - 1) / 0.02) ** 2)) + np.sin(time)
    >>> PulseTracker(max_gap=8)(x, rate=250)["time"]
    array([ 1.,  5.,  9., 13., 17.])
    """

    pulse_duration: Annotated[
        float, Param("About how long one pulse lasts; 0.1 for a heartbeat", unit="s", gt=0, le=1e9)
    ] = 0.1
    min_gap: Annotated[
        float | Auto,
        Param("Least time between pulses; `auto` is 2 pulse durations", unit="s", gt=0, le=1e12),
    ] = "auto"
    max_gap: Annotated[
        float | Auto,
        Param(
            "A longer time without a pulse is a gap; `auto` is 30 pulse durations",
            unit="s",
            gt=0,
            le=1e12,
        ),
    ] = "auto"
    min_amplitude: Annotated[
        float,
        Param("A peak below this share of the pulses nearby needs a known shape", gt=0, lt=1),
    ] = 0.2
    template: Annotated[
        Array | Span | Auto,
        Param(
            "A clean pulse to know from the start: numbers, a file or a span of the input",
            waveform=True,
        ),
    ] = "auto"

    repairs_impulses: ClassVar[bool] = False

    layout: Layout = state()
    settings: Settings = state()
    frame: int = state()
    """In samples, as are `margin` and the ends of the template's span."""
    margin: int = state()
    template_span: tuple[int, int] = state()
    start_time: float = state()
    period: float = state()
    memory: Memory = state()
    no_samples: NDArray[Any] = state()
    count: int = state(0)
    latest: int = state(0)
    """The sample of the latest pulse."""
    gap_count: int = state(0)
    longest_gap: tuple[int, int] = state((0, 0))
    """Its length and its first sample."""

    def setup(self, x: Inlet) -> None:
        pulse = self.pulse_duration * x.rate
        min_gap = 2 * pulse if self.min_gap == "auto" else self.min_gap * x.rate
        max_gap = 30 * pulse if self.max_gap == "auto" else self.max_gap * x.rate
        _require_within(PULSE_SAMPLES, pulse, "samples", "pulse_duration")
        _require_within(GAP_PULSES, max_gap / pulse, "pulse durations", "max_gap")
        leads = math.prod(x.shape)
        _require_within((0, 2 * MOST_FRAME_SAMPLES // leads), max_gap, "samples", "max_gap")
        if min_gap >= max_gap:
            raise BlockError("must be shorter than max_gap.", parameter="min_gap")
        self.settings = Settings(max(round(min_gap), 1), round(max_gap), self.min_amplitude)
        self.layout = plan_layout(pulse, max_gap / 2, self.repairs_impulses)
        self.frame = x.frame = self.layout.length * self.layout.stride
        self.margin = x.history = x.lookahead = self.layout.margin * self.layout.stride
        x.batch, x.pad, x.preview = True, "reflect", self.frame
        self.start_time, self.period = x.signal.start, x.signal.period
        if isinstance(self.template, Span):
            if self.template.stop == math.inf:
                raise BlockError(
                    "must be a span with an end, such as 1..1.1.", parameter="template"
                )
            self.template_span = first, stop = items_within(x.signal, self.template)
            x.preview = max(stop, self.frame)
            _require_within((2, self.frame), stop - first, "samples", "template")
            self._require_span_inside(x.length)
        elif isinstance(self.template, np.ndarray):
            self._require_pulse(np.atleast_2d(self.template).T, leads)

    def _require_span_inside(self, length: int | None) -> None:
        if length and length < self.template_span[1]:
            end = self.start_time + length * self.period
            raise BlockError(f"lies beyond the signal's end at {end:g} s.", parameter="template")

    def _require_pulse(self, pulse: NDArray[Any], leads: int) -> None:
        if pulse.shape[1:] != (leads,) or pulse.dtype.kind == "c":
            raise BlockError(
                f"must be real, with a row for each of the input's channels ({leads}).",
                parameter="template",
            )
        _require_within((2, self.frame), len(pulse), "samples", "template")
        if (pulse == pulse[0]).all():
            raise BlockError("is flat: there is no pulse to look for.", parameter="template")

    def begin(self, x: In[Vector[Real]]) -> None:
        layout = self.layout.in_precision(working_precision(x[: self.frame]))
        self.memory = empty_memory(layout, x.shape[1])
        self.no_samples = read_only(np.empty((0, x.shape[1]), x.dtype))
        if isinstance(self.template, np.ndarray):
            learn_template(self.memory, np.atleast_2d(self.template).T.astype(x.dtype, "C"))
        elif isinstance(self.template, Span) and len(x):
            self._require_span_inside(len(x))
            pulse = x[slice(*self.template_span)]
            self._require_pulse(pulse, x.shape[1])
            learn_template(self.memory, pulse)

    def work(
        self, x: In[Vector[Real]], detections: Events[TrackedPulse], gaps: Events[Gap] | None
    ) -> None:
        size = FRAMES_AT_ONCE * self.frame
        for first in range(0, len(x) - 2 * self.margin, size):
            self._track(x[first : first + size + 2 * self.margin], False, detections, gaps)

    def finish(self, detections: Events[TrackedPulse], gaps: Events[Gap] | None) -> None:
        self._track(self.no_samples, True, detections, gaps)
        self._note_gaps([self.position], gaps)
        if self.position and not self.count:
            self.context.warn(
                "found no pulses that stand out of the noise. Check the channel, the rate and "
                "pulse_duration."
            )
        elif self.gap_count:
            length, first = self.longest_gap
            others = f", the longest of {self.gap_count} gaps" if self.gap_count > 1 else ""
            self.context.warn(
                f"found no pulse for {length * self.period:.3g} s after "
                f"{self.start_time + first * self.period:.6g} s{others}. "
                "Look there for a pause, or for a lost signal."
            )

    def _track(
        self,
        x: NDArray[Any],
        is_last: bool,
        detections: Events[TrackedPulse],
        gaps: Events[Gap] | None,
    ) -> None:
        frames = len(x) // self.frame + KEPT_FRAMES + 1
        pulses = np.empty(frames * most_candidates(self.layout), CANDIDATE)
        pulses = pulses[: track(x, self.memory, self.settings, is_last, pulses)]
        if len(pulses):
            fields = pulses["score"], pulses["amplitude"], pulses["similarity"]
            detections.extend(pulses["start"] - detections.origin, *fields)
            self._note_gaps(pulses["start"].tolist(), gaps)
            self.count += len(pulses)

    def _note_gaps(self, ends: list[int], gaps: Events[Gap] | None) -> None:
        """Find the gaps before each of these samples, from the latest pulse on."""
        longest = self.settings.max_gap
        for first, end in itertools.pairwise([self.latest, *ends]):
            if end - first > longest:
                self.gap_count += 1
                self.longest_gap = max(self.longest_gap, (end - first, first))
                if gaps is not None:
                    gaps.emit(first - gaps.origin, (end - first) * self.period)
        self.latest = ends[-1]

    def report(self) -> dict[str, Any]:
        # A pulse waits for the rest of its frame, for the next frame, and for that frame's levels.
        latency = (2 + AHEAD) * self.frame + self.margin + self.layout.pulse * self.layout.stride
        results = {"detections": self.count, "gaps": self.gap_count}
        times = {"latency": latency}
        for name in "min_gap", "max_gap":
            if getattr(self, name) == "auto":
                times[name] = getattr(self.settings, name)
        return results | {name: samples * self.period for name, samples in times.items()}


class CorrentropyPulseTracker(
    PulseTracker, baseline=PulseTracker, examples=_EXAMPLES, example_inputs=_pulses_in_noise
):
    """Find pulses that recur, such as heartbeats, among impulses that may tower over them.

    It is `PulseTracker`, with the same outputs and limits, behind a repair of impulses: each sample
    moves towards the median of its neighbours by its correntropy weight. Peaks and hum pass
    almost unchanged. An impulse must be shorter than about a twelfth of `pulse_duration`, so keep
    linear filters out of its way. It needs no removal of the baseline.

    >>> time = np.arange(2000) / 400
    >>> x = np.exp(-(((time % 1 - 0.5) / 0.02) ** 2))
    >>> x += 0.02 * np.random.default_rng(0).standard_cauchy(2000)
    >>> CorrentropyPulseTracker()(x, rate=400)["time"].round(1)
    array([0.5, 1.5, 2.5, 3.5, 4.5])
    """

    repairs_impulses: ClassVar[bool] = True


def _require_within(limits: tuple[int, int], value: float, unit: str, parameter: str) -> None:
    if not limits[0] <= round(value, 6) <= limits[1]:
        raise BlockError(
            f"must cover {limits[0]:,} to {limits[1]:,} {unit}, not {value:,.6g}.",
            parameter=parameter,
        )
