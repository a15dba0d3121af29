"""Matched filters: one detector, with a linear or a correntropy statistic."""

import math
from typing import Annotated, Any, Literal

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
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Span,
    state,
)

from ..maths.robust import REFERENCE, centre_and_scale
from .bursts import in_bursts
from .peaks import pick_peaks
from .scorer import Scorer, frame_for
from .spectral import SpectralScorer, is_long, spectral_frame
from .statistics import correlation, fitted_correntropy, plain_correntropy
from .templates import SEARCHED_LENGTHS, recurring_pulse
from .thresholds import SETTLING_FRAMES, Thresholds

MAX_TEMPLATE = 2**13
_BARKER = {"template": [1, 1, 1, -1, -1, 1, -1], "false_alarm": 0.01}


class Detection(Event):
    score: Real
    amplitude: Number


class _Detector(Block):
    template: Annotated[
        Array | Span | Auto,
        Param("Numbers, a file, a span of the input, or `auto`: its recurring pulse"),
    ]
    false_alarm: Annotated[
        float,
        Param("Chance that noise alone passes the threshold, for each window", ge=1e-12, le=0.5),
    ] = 1e-6
    statistic: Annotated[
        Literal["fitted", "plain"], Param("Fit each window, or use the textbook formula")
    ] = "fitted"
    threshold: Annotated[
        float | Auto, Param("Least score; `auto` follows from false_alarm", ge=0)
    ] = "auto"
    min_amplitude: Annotated[
        float, Param("Ignore weaker pulses; the template itself is 1", ge=0, live=True)
    ] = 0.0
    min_gap: Annotated[
        float | Auto,
        Param("Least time between detections; `auto` is the template's", unit="s", ge=0, le=1e6),
    ] = "auto"
    mark: Annotated[
        Literal["start", "peak"], Param("The point of a pulse that a detection gives")
    ] = "start"
    pulse_duration: Annotated[float | None, Param("For an `auto` template", unit="s", gt=0)] = None

    span: int = state()
    needed: int = state()
    frame: int = state()
    gap: int = state()
    scorer: Scorer = state()
    thresholds: Thresholds = state()
    held: tuple[NDArray[Any], ...] = state()
    """Place, score and amplitude of the last peak, which a higher one may yet replace."""
    chosen: dict[str, Any] = state({})
    count: int = state(0)

    def make_scorer(self, template: NDArray[Any]) -> Scorer:
        raise NotImplementedError

    def frame_length(self, dtype: np.dtype[Any]) -> int:
        return frame_for(self.span)

    def setup(self, x: Inlet, score: Outlet, amplitude: Outlet) -> None:
        self.span, self.needed = self._template_extent(x)
        if not 1 <= self.span <= MAX_TEMPLATE:
            raise BlockError(
                f"must have 1 to {MAX_TEMPLATE:,} samples, not {self.span:,}.", parameter="template"
            )
        self._require_samples(x.length)
        x.preview = self.needed
        if not isinstance(self.template, np.ndarray):  # enough to tell the pulse from its baseline
            x.preview = max(
                self.needed, REFERENCE, SEARCHED_LENGTHS * self.span * (self.template == "auto")
            )
        self.gap = self.span if self.min_gap == "auto" else max(round(self.min_gap * x.rate), 1)
        self.frame = x.frame = self.frame_length(x.dtype)
        x.history, x.lookahead = SETTLING_FRAMES * self.frame, self.span - 1
        x.pad, x.batch = None, True
        score.unit = amplitude.unit = ""

    def _template_extent(self, x: Inlet) -> tuple[int, int]:
        """The template's length, and how much of the signal it takes to have it."""
        if isinstance(self.template, Span):
            first, stop = ((t - x.signal.start) / x.signal.period for t in self.template)
            first = 0 if first == -math.inf else first
            if first < -0.5 or stop == math.inf:
                raise BlockError(
                    f"must be a span with an end, from {x.signal.start:g} on.", parameter="template"
                )
            return round(stop) - round(first), round(stop)
        if isinstance(self.template, str):
            if self.pulse_duration is None:
                raise BlockError("is needed for an `auto` template.", parameter="pulse_duration")
            span = round(self.pulse_duration * x.rate) | 1
            return span, span
        if self.template.ndim != 1:
            raise BlockError(
                f"must have one channel, not the shape {self.template.shape}.", parameter="template"
            )
        self._require_pulse(self.template)
        return len(self.template), len(self.template)

    def _require_samples(self, length: int | None) -> None:
        if length and length < self.needed:
            raise BlockError(
                f"is longer than the signal: it needs {self.needed:,} samples, not {length:,}.",
                parameter="template",
            )

    def _require_pulse(self, template: NDArray[Any]) -> None:
        if not template.any():
            raise BlockError(
                "is all zeros, or flat: there is no pulse to look for.", parameter="template"
            )

    def begin(self, x: In[Number]) -> None:
        self.held = np.empty(0, np.int64), np.empty(0, x.real.dtype), np.empty(0, x.dtype)
        if not len(x):
            return
        self._require_samples(len(x))
        if isinstance(self.template, Span):
            template = x[self.needed - self.span : self.needed] - centre_and_scale(x)[0]
        elif isinstance(self.template, str):
            template = recurring_pulse(x, self.span)
        else:
            template = self.template.astype(x.dtype)
        self._require_pulse(template)
        self.scorer = self.make_scorer(template)
        self.thresholds = Thresholds(self.scorer, self.false_alarm, self.frame)

    def work(
        self, x: In[Number], score: Out[Real], amplitude: Out[Number], detections: Events[Detection]
    ) -> None:
        history = SETTLING_FRAMES * self.frame
        x, first = x[max(history - self.position, 0) :], min(history, self.position)
        noise = self.scorer.slide(x, first, self.frame, score, amplitude)
        levels = (
            self.thresholds(x, first, noise)
            if self.threshold == "auto"
            else np.full(len(noise), self.threshold)
        )
        self.chosen = {
            "threshold": levels[-1],
            "noise": noise["scale"][-1],
            "kernel_size": noise["kernel_size"][-1],
        }

        levels = levels.astype(score.dtype)
        above = np.flatnonzero(score > levels.min())
        if not len(above) and not len(self.held[0]):
            return
        above = above[score[above] > levels[above // self.frame]]
        above = above[abs(amplitude[above]) >= self.min_amplitude]
        if len(above) and self.threshold == "auto" and self.scorer.statistic is fitted_correntropy:
            frames = x, first, self.frame, noise, levels
            above = above[~in_bursts(self.scorer, frames, above, score[above], amplitude[above])]
        found = above + self.position, score[above], amplitude[above]
        candidates = [np.concatenate(pair) for pair in zip(self.held, found, strict=True)]
        peaks = pick_peaks(candidates[0], candidates[1], self.gap)
        settled = candidates[0][peaks] + self.gap <= self.position + len(score)
        self._emit(detections, *(column[peaks[settled]] for column in candidates))
        self.held = tuple(column[peaks[~settled]] for column in candidates)

    def finish(self, detections: Events[Detection]) -> None:
        self._emit(detections, *self.held)

    def _emit(
        self, detections: Events[Detection], places: NDArray[Any], *columns: NDArray[Any]
    ) -> None:
        if len(places):
            mark = int(abs(self.scorer.template).argmax()) if self.mark == "peak" else 0
            detections.extend(places + mark - detections.origin, *columns)
            self.count += len(places)

    def report(self) -> dict[str, Any]:
        return {"detections": self.count, **self.chosen}


class MatchedFilter(
    _Detector,
    examples=[_BARKER, {"template": "0..0.02", "statistic": "plain", "false_alarm": 0.01}],
):
    """Find a known pulse by correlation: the best detector in white Gaussian noise.

    Item n belongs to the window that starts at sample n. `amplitude` is the least-squares multiple
    of the template, and `score` its size in standard deviations of the noise. `fitted` removes the
    signal's median first; `plain` correlates the signal as it is. One large impulse looks like a
    pulse to it, so in impulsive noise the threshold has to rise, and pulses are missed.
    """

    def make_scorer(self, template: NDArray[Any]) -> Scorer:
        if is_long(self.span, template.dtype):
            return SpectralScorer(template, centred=self.statistic == "fitted")
        return Scorer(correlation, template, 0.0, centred=self.statistic == "fitted")

    def frame_length(self, dtype: np.dtype[Any]) -> int:
        return (spectral_frame if is_long(self.span, dtype) else frame_for)(self.span)

    def report(self) -> dict[str, Any]:
        return {name: value for name, value in super().report().items() if name != "kernel_size"}


class CorrentropyMatchedFilter(
    _Detector,
    baseline=MatchedFilter,
    examples=[_BARKER, _BARKER | {"statistic": "plain"}, {"template": "0..0.001", "min_gap": 0.01}],
):
    """Find a known pulse in impulsive noise, where samples that fit badly count for nothing.

    For each window r it fits the amplitude c of the template t, and with k(e) = exp(−|e|²/2σ²)

        score² ∝ Σ [k(r − c·t) − k(r)]

    in standard deviations of the noise. Item n belongs to the window that starts at sample n.
    `plain` is the mean of k(r − t), as in Principe's "Information Theoretic Learning" slides
    (2007); it finds only pulses of the template's own size and offset.

    In Gaussian noise it finds a few per cent fewer weak pulses than `MatchedFilter`, and a
    well-set clipper ahead of that often comes close. It needs impulses that are short beside the
    template, so keep linear filters out of its way.

    >>> x = np.random.default_rng(0).standard_cauchy(5000)
    >>> pulse = np.sin(np.arange(40) ** 2 / 30)
    >>> x[1234:1274] += 9 * pulse
    >>> CorrentropyMatchedFilter(template=pulse)(x).detections["start"]
    array([1234])
    """

    kernel_size: Annotated[
        float | Auto, Param("σ; `auto` is 2.1 robust standard deviations", gt=0)
    ] = "auto"

    def make_scorer(self, template: NDArray[Any]) -> Scorer:
        statistic = fitted_correntropy if self.statistic == "fitted" else plain_correntropy
        return Scorer(statistic, template, 0.0 if self.kernel_size == "auto" else self.kernel_size)
