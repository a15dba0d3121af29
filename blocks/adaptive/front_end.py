"""The front end of the adaptive filters: the error is `desired` less the output."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Axis,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Vector,
    kernel,
    state,
)

from ..common.adaptive_fir import (
    MAX_LENGTH,
    MEMORY,
    RECENTRE,
    WARM_UP,
    adapt,
    copy_taps,
    dc_gain,
    learn_from,
)
from ..maths.fir_windows import parts, respond
from ..maths.offsets import clear_offset
from ..maths.robust import median_centre, robust_scale
from .references import References, copy_joint_taps, join, measure_levels, move_levels

Joint: TypeAlias = Annotated[
    bool,
    Param("Let all the channels of `x` predict `desired` together, with `length` weights each"),
]

_LEAST_POWER = 1e-300  # the inverse of a smaller one may overflow


def plant_example(length: int) -> dict[str, NDArray[Any]]:
    """Return the input and the noisy output of a short FIR system, for the conformance check."""
    random = np.random.default_rng(0)
    x = random.standard_normal(length)
    return {"x": x, "desired": x - 0.5 * np.roll(x, 1) + 0.1 * random.standard_t(2, length)}


class AdaptiveFilter(References):
    """The ports and the loop that all the adaptive filters share. A rule supplies the update."""

    length: Annotated[int, Param("Number of weights", unit="taps", ge=1, le=MAX_LENGTH)] = 16
    joint: Joint = False
    keep_baseline: Annotated[
        bool | Auto,
        Param(
            "Leave the mean of `desired` in `error`, and the bias out of `output`; `auto` does, "
            "unless a loaded model did not"
        ),
    ] = "auto"

    keeps_baseline: bool = state(learned=True, optional=True)
    repeats: int = state(0)
    """For how many samples the input has not changed. A constant window teaches nothing."""
    previous: Any = state()
    first_samples: NDArray[Any] = state()
    """The first samples of both inputs, whose medians start the centre and the bias."""
    collected: int = state(0)
    scratch: NDArray[Any] = state()
    step_in_call: int = state(0)
    """For a rule's error message."""

    def joins_channels(self, port: str) -> bool:
        return self.joint and port == "x"

    def setup(
        self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet, weights: Outlet | None
    ) -> None:
        if self.frozen and not self.load_from:
            raise BlockError("leaves the weights at 0. Give load_from too.", parameter="frozen")
        channels = math.prod(x.shape)
        if self.length * channels > MAX_LENGTH:
            most = MAX_LENGTH // channels
            raise BlockError(f"must be at most {most} for {channels} channels.", parameter="length")
        self.prepare(x, self.length * channels, channels)
        self.prepare_references(x)
        self.keeps_baseline = not self.load_from  # models saved by 0.1.0 lack it, and did not
        self.previous, self.repeats = x.dtype.type(0), self.length
        self.first_samples = np.zeros((2, WARM_UP), x.dtype)
        self.scratch = np.zeros(WARM_UP, x.real_dtype)
        output.unit = error.unit = desired.signal.unit
        self.shape_weights(weights)
        if weights and x.shape:
            weights.shape = channels, self.length
            weights.axes = *(x.signal.axes or [Axis("channel")]), *weights.axes

    def describe_layout(self, layout: Any) -> str:
        span, channels, is_complex = layout
        weights = super().describe_layout([span, 1, is_complex])
        return f"{weights} on {channels} joint channels" if channels > 1 else weights

    def begin(self) -> None:
        self.require_model()
        self.collected = WARM_UP if self.seen else 0
        if self.keep_baseline != "auto":
            self.keeps_baseline = self.keep_baseline

    @kernel
    def work(
        self,
        x: In[Number],
        desired: In[Number],
        output: Out[Number],
        error: Out[Number],
        weights: Out[Vector[Number]] | None,
    ) -> None:
        history = len(x) - len(desired)
        samples = parts(x) if x.ndim == 1 else parts(self.joined)
        for n in range(len(desired)):
            self.step_in_call, is_learning = n, self.position + n < self.frozen_from
            if x.ndim == 1:
                start = history + n - self.span + 1
                is_learning &= _is_changing(self, x[history + n])
            else:
                is_learning = is_learning and measure_levels(self, x, history + n)
                start = _join_next(self, x, n, history, is_learning)
            response, energy = respond(self.oldest_first, samples, start, self.span, self.centre)
            residual = desired[n] - (response + self.bias)
            output[n] = response + (self.baseline_shift if self.keeps_baseline else self.bias)
            error[n] = desired[n] - output[n]
            if not is_learning:
                self.updates_in_a_row = 0
            elif self.collected < WARM_UP and self.track_offset:
                _warm_up(self, x[history + n] if x.ndim == 1 else self.centre, desired[n])
            elif x.ndim == 1:
                adapt(self, samples, start, energy, residual, residual)
                if self.seen % RECENTRE == 0:
                    _shift_baseline(self)
            else:
                learn_from(self, samples, start, energy, residual, residual)
            if weights is not None:
                if x.ndim == 1:
                    copy_taps(self.oldest_first, weights[n])
                else:
                    copy_joint_taps(self, weights[n])

    def finish(self) -> None:
        is_still = self.unchanged.all() if self.measured.any() else self.repeats
        is_live = self.seen > self.span + WARM_UP and not is_still
        if is_live and not _LEAST_POWER < self.power < math.inf:
            raise BlockError("cannot learn from an `x` beyond about 1e±150. Scale it first.")


@kernel
def _is_changing(fir: AdaptiveFilter, newest: Any) -> bool:
    """Take in the newest sample of a single channel, and return whether its window varies."""
    fir.repeats = fir.repeats + 1 if newest == fir.previous else 0
    fir.previous = newest
    return fir.repeats < fir.span


@kernel
def _join_next(
    fir: AdaptiveFilter, x: NDArray[Any], n: int, history: int, is_learning: bool
) -> int:
    """Join step n of several channels, and return where its window starts in the joined signal."""
    step = fir.position + n
    if step % RECENTRE == 0 or (is_learning and fir.is_settling):
        if is_learning:
            move_levels(fir, fir.centre)
        absent = max(history - step, 0)  # the history before the signal stays at 0
        join(fir, x, n + absent, n + history, absent)
        fir.filled = history
    join(fir, x, n + history, n + history + 1, fir.filled)
    fir.filled += 1
    return fir.filled * fir.hop - fir.span


@kernel
def _warm_up(fir: AdaptiveFilter, newest: Any, desired: Any) -> None:
    """Start the centre, the power and the bias from the medians of the samples so far."""
    fir.first_samples[0, fir.collected], fir.first_samples[1, fir.collected] = newest, desired
    fir.collected += 1
    fir.centre, scale, fir.bias = _medians(fir.first_samples, fir.collected, fir.scratch)
    fir.power = fir.span * (scale * 1.0) ** 2


@kernel
def _shift_baseline(fir: AdaptiveFilter) -> None:
    """Give the output back the input's centre, unless that is an offset: the two look alike."""
    offset = clear_offset(fir.centre, fir.power / fir.span, min(fir.seen, MEMORY))
    fir.baseline_shift = (fir.centre - offset) * dc_gain(fir.oldest_first, fir.span, fir.centre)


@kernel(inline=False)
def _medians(
    first_samples: NDArray[Any], count: int, scratch: NDArray[Any]
) -> tuple[Any, float, Any]:
    """Return the input's centre and scale, and the centre of `desired`."""
    centre = median_centre(first_samples[0, :count], scratch)
    scale = robust_scale(first_samples[0, :count], centre, scratch)
    return centre, scale, median_centre(first_samples[1, :count], scratch)
