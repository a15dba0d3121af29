"""The block that both matched filters are: its parameters, its ports and its templates."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Auto,
    Axis,
    Block,
    BlockError,
    Event,
    Events,
    In,
    Inlet,
    Integer,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Span,
    in_parallel,
    state,
)

from ..maths.robust import REFERENCE, centre_and_scale
from .background import Background, context_for
from .detector import Detector, frame_for
from .peaks import PeakQueue
from .scorer import Scores, Statistic
from .shapes import MOST_SHAPES, Shapes
from .template_choice import MAX_TEMPLATE, as_rows, refusal, require_pulses, samples_of
from .templates import SEARCHED_LENGTHS, recurring_pulse

_LEARNED_LENGTHS = 100  # `auto` learns from stretches of about so many pulse lengths


class Detection(Event):
    score: Real
    amplitude: Number
    template: Integer
    frequency: Real


class _Part(NamedTuple):
    """Some windows that have been scored, and their share of the outputs."""

    position: int
    background: Background
    scores: Scores
    score: NDArray[Any]
    amplitude: NDArray[Any]


class PulseDetector(Block):
    template: Annotated[
        Array | Span | Auto,
        Param(
            "The pulse: numbers or a file, with a template in each row if there are several; "
            "a span of the input; or `auto`, which learns the input's recurring pulses",
            waveform=True,
        ),
    ]
    false_alarm: Annotated[
        float,
        Param(
            "Chance that noise alone passes the threshold in a window, "
            "with any template at any frequency",
            ge=1e-12,
            le=0.5,
        ),
    ] = 1e-6
    statistic: Annotated[
        Literal["fitted", "plain"],
        Param("How a window is scored: by fitting the amplitude, or by the textbook formula"),
    ] = "fitted"
    threshold: Annotated[
        float | Auto, Param("Least score of a detection; `auto` follows from `false_alarm`", ge=0)
    ] = "auto"
    min_amplitude: Annotated[
        float,
        Param(
            "Ignore pulses weaker than this; the template itself has amplitude 1", ge=0, live=True
        ),
    ] = 0.0
    min_gap: Annotated[
        float | Auto,
        Param("Least time between detections; `auto` is the template's", unit="s", ge=0, le=1e6),
    ] = "auto"
    mark: Annotated[
        Literal["start", "peak"], Param("The point of a pulse that a detection gives")
    ] = "start"
    pulse_duration: Annotated[
        float | None, Param("The length of the pulses that `auto` learns", unit="s", gt=0)
    ] = None
    shapes: Annotated[int, Param("The most templates that `auto` learns", ge=1, le=MOST_SHAPES)] = 4
    select: Annotated[
        Literal["best", "all"],
        Param(
            "Report a pulse once, with its best template; or let each template detect for itself"
        ),
    ] = "best"
    max_offset: Annotated[
        float,
        Param("Search this far above and below a complex template's frequency", unit="Hz", ge=0),
    ] = 0.0
    min_similarity: Annotated[
        float,
        Param(
            "Ignore pulses whose correlation coefficient with the template is lower; "
            "on a busy channel, try 0.8",
            ge=0,
            le=1,
            live=True,
        ),
    ] = 0.0

    span: int = state()
    needed: int = state()
    """The samples that it takes to have the template, or one window."""
    rows: int = state(1)
    """The most templates."""
    frame: int = state()
    stretch: int = state()
    """The windows that `auto` learns from at a time."""
    gap: int = state()
    sample_rate: float = state(1.0)
    bank: NDArray[Any] = state()
    """The present templates, one in each row."""
    learner: Shapes | None = state(None)
    detector: Detector = state()
    peaks: PeakQueue = state()
    count: int = state(0)

    def make_statistic(self) -> Statistic:
        raise NotImplementedError

    def setup(self, x: Inlet, score: Outlet, amplitude: Outlet, templates: Outlet | None) -> None:
        self._size_templates(x)
        self._require_samples(x.length)
        if self.max_offset:
            self._check_offset(x)
        self.gap = self.span if self.min_gap == "auto" else max(round(self.min_gap * x.rate), 1)
        self.frame = self.stretch = frame_for(
            self.make_statistic(), self.span, x.dtype, self.max_offset
        )
        x.preview = self.needed
        if isinstance(self.template, Span):  # enough to tell the pulse from its baseline
            x.preview = max(self.needed, REFERENCE)
        elif isinstance(self.template, str):
            x.preview = max(REFERENCE, SEARCHED_LENGTHS * self.span)
            self.stretch *= max(round(_LEARNED_LENGTHS * self.span / self.frame), 1)

        # Step n ends with the last sample of window n, so that there are as many steps as windows.
        before, after = context_for(self.span)
        x.skip = self.span - 1
        x.history, x.lookahead = before + x.skip, after - x.skip
        x.frame, x.batch, x.pad = self.stretch, not isinstance(self.template, str), "reflect"
        channels = ((self.rows,), (Axis("template"),)) if self.rows > 1 else ((), ())
        for outlet in score, amplitude:
            outlet.unit, outlet.shift = "", -x.skip * x.signal.period
            if self.select == "all":
                outlet.shape, outlet.axes = channels
        if templates:
            templates.per_step, templates.length, templates.shift = 0, self.span, -x.signal.start
            templates.shape, templates.axes = channels

    def _size_templates(self, x: Inlet) -> None:
        if isinstance(self.template, Span):
            samples = samples_of(self.template, x.signal)
            self.span, self.needed = samples.stop - samples.start, samples.stop
        elif isinstance(self.template, str):
            if self.pulse_duration is None:
                raise BlockError("is needed for an `auto` template.", parameter="pulse_duration")
            self.span = self.needed = round(self.pulse_duration * x.rate) | 1
            self.rows = self.shapes
        else:
            self.rows, self.span = as_rows(self.template).shape
            self.needed = self.span
        if not 1 <= self.span <= MAX_TEMPLATE:
            raise refusal(f"must have 1 to {MAX_TEMPLATE:,} samples, not {self.span:,}.")

    def _require_samples(self, length: int | None) -> None:
        if length and length < self.needed:
            raise refusal(
                f"is longer than the signal: it needs {self.needed:,} samples, not {length:,}."
            )

    def _check_offset(self, x: Inlet) -> None:
        self.sample_rate, reason = x.rate, ""
        if not x.is_complex:
            reason = "needs a complex signal. Put an `analytic_signal` block ahead of a real one."
        elif self.max_offset > x.rate / 2:
            reason = f"cannot exceed half the sample rate, which is {x.rate / 2:g} Hz."
        elif not self.make_statistic().fits_amplitude:
            reason = "needs the `fitted` statistic, as `plain` has to know the pulse's phase."
        if reason:
            raise BlockError(reason, parameter="max_offset")

    def begin(self, x: In[Number]) -> None:
        threshold = None if self.threshold == "auto" else self.threshold
        offset = self.max_offset / self.sample_rate
        self.detector = Detector(self.make_statistic(), offset, self.false_alarm, threshold)
        self.peaks = PeakQueue(x.dtype, self.gap, each_template=self.select == "all")
        self.bank = np.empty((0, self.span), x.dtype)
        if not len(x):
            return
        self._require_samples(len(x))
        if isinstance(self.template, Span):
            bank = x[None, self.needed - self.span : self.needed] - centre_and_scale(x)[0]
            require_pulses(bank)
        elif isinstance(self.template, str):
            start = Background.of_record(x, self.span, self.frame)
            self.learner = Shapes(recurring_pulse(start), self.shapes)
            self.learner.learn(start)
            bank = self.learner.templates
        else:
            bank = np.ascontiguousarray(as_rows(self.template), x.dtype)
            require_pulses(bank)  # single precision may have lost them
        self._look_for(bank)

    def _look_for(self, bank: NDArray[Any]) -> None:
        if len(bank):
            self.bank = bank
            self.detector.look_for(bank)

    def work(
        self,
        x: In[Number],
        score: Out[Real],
        amplitude: Out[Number],
        detections: Events[Detection],
        templates: Out[Number] | None,
    ) -> None:
        context = len(x) - len(score)

        def start(first: int, stop: int) -> _Part | None:
            own = slice(first * self.stretch, stop * self.stretch)
            background = Background(x[own.start : own.stop + context], self.span, self.frame)
            part = self._score(background, self.position + own.start, score[own], amplitude[own])
            if first:
                return part
            self._detect(part, detections)  # so its thresholds are set while others still score
            return None

        tiles = -(-len(score) // self.stretch)
        for part in in_parallel(start, tiles, self.stretch * self.detector.nanoseconds):
            self._detect(part, detections)

    def _score(
        self, background: Background, position: int, score: NDArray[Any], amplitude: NDArray[Any]
    ) -> _Part | None:
        """Learning changes the templates, but `auto` gets one stretch at a time, so one thread."""
        has_seen = position + len(score) <= SEARCHED_LENGTHS * self.span  # in the preview
        if self.learner and not has_seen and self.learner.learn(background):
            self._look_for(self.learner.templates)
        if not len(self.bank):
            score[:] = amplitude[:] = 0
            return None
        if self.rows == 1:
            scores = Scores(score[None], amplitude[None])
        else:
            scores = Scores.empty(len(self.bank), len(score), amplitude.dtype)
        self.detector.score(background, scores)
        return _Part(position, background, scores, score, amplitude)

    def _detect(self, part: _Part | None, detections: Events[Detection]) -> None:
        if part is None:
            return
        found = self.detector.candidates(part.background, part.scores, self.min_similarity)
        if self.rows > 1:
            _combine(part.scores, part.score, part.amplitude)
        if len(found):
            found = found[abs(found["amplitude"]) >= self.min_amplitude]
            found["place"] += part.position
            if self.mark == "peak":
                found["place"] += self.detector.bank.peak_places[found["template"]]
        self._emit(detections, self.peaks.push(found, part.position + len(part.score)))

    def finish(self, detections: Events[Detection], templates: Out[Number] | None) -> None:
        self._emit(detections, self.peaks.push(self.peaks.held[:0], 2**62))
        if templates is not None:
            templates[:] = 0
            templates.reshape(self.span, -1)[:, : len(self.bank)] = self.bank.T

    def _emit(self, detections: Events[Detection], peaks: NDArray[Any]) -> None:
        if len(peaks):
            columns = peaks["score"], peaks["amplitude"], peaks["template"]
            hertz = peaks["frequency"] * self.sample_rate
            detections.extend(peaks["place"] - detections.origin, *columns, hertz)
            self.count += len(peaks)

    def report(self) -> dict[str, Any]:
        learned = {"templates": len(self.bank)} if self.learner else {}
        return {"detections": self.count, **self.detector.chosen, **learned}


def _combine(scores: Scores, score: NDArray[Any], amplitude: NDArray[Any]) -> None:
    """Write a bank's scores to the outputs: a channel for each template, or else the best one's."""
    if score.ndim == 1:
        best = scores.score.argmax(axis=0), np.arange(len(score))
        score[:], amplitude[:] = scores.score[best], scores.amplitude[best]
        return
    for output, rows in zip((score, amplitude), scores, strict=True):
        output[:, : len(rows)], output[:, len(rows) :] = rows.T, 0
