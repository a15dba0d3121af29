"""A noise canceller that chooses its own length and memory."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import (
    Auto,
    Block,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..maths.offsets import clear_offset
from ..maths.robust import centre_and_scale
from ..maths.running_scale import quartile_scale
from ..maths.subsampling import evenly_spaced
from . import local_fit
from .front_end import plant_example
from .local_fit import Array

FRAME = 2**16
"""Samples that are fitted together. With 20 weights, chance leaves noise 35 dB below the signal."""
MAX_WEIGHTS = 640
"""For all the references together."""
_MARGIN = 512  # more samples of the references at each end, for the longest filter
_LENGTHS = 1, 2, 4, 8, 16, 32, 64, 128  # those that `auto` tries
_FIRST_LENGTH = 16  # the least of them, if there is room; shorter filters gained nothing
_MOST_TRIED = 256  # weights, as the trial's work grows with their square
_TRIAL_ROWS, _FOLDS = 2**13, 16  # the samples that choose the length, and their groups
_SAMPLES_PER_WEIGHT = 4  # the fewest in a segment, and in a record
_MOST_SEGMENTS = 512  # the work of a local fit grows with their square
_PASSES = 3  # a fourth seldom gains 1 dB
_CLIPPING = 4  # in scales of the residual, so that impulses do not hide its colour
_SMOOTHING = 9  # samples; an error that passes through 0 inside a peak is still a part of it
_QUIET = 0.2  # the quantile of the residual's power that sizes the kernel: speech pauses so often
_USUAL = 0.95  # the quantile of a window's energy above which it may hold an impulse
_PREDICTION_ORDER, _PREDICTION_SAMPLES = 8, 512  # enough for a tone with three harmonics
_DRIFT_DEGREE = 5  # a drift is a polynomial over the frame, with up to two swings
_DRIFT_STRETCHES = 64  # it is fitted to their means, whose scatter shows what chance can do
_LOUDER_DB = 0.1  # a smaller rise is chance


class _Fit(NamedTuple):
    noise: Array
    """What the references predict of the primary signal."""
    length: int
    memory: float
    """In samples."""


class NoiseCanceller(Block, example_inputs=plant_example):
    """Subtract from a signal all that reference sensors can predict of it, with nothing to tune.

    `x` has a channel for each reference, and `desired` is the signal with the noise. `output` is
    the estimated noise, and `error` the signal without it, on its own baseline.

    It fits one FIR filter on each reference, by least squares with correntropy weights, so neither
    coloured references nor the wanted signal's own peaks disturb it. Cross-validation chooses the
    filters' length, and how fast they may change. It fits 65,536 samples at a time and looks ahead
    by as many, so it has no time of convergence. For live signals, use `MCCRLSFilter` with `joint`.
    A reference's drift is subtracted only as far as the signal has it too.

    It also removes whatever the references pick up of the wanted signal, and it passes an impulse
    that is in a reference alone on to `error`. It warns if `error` is louder than `desired`.

    >>> time = np.arange(5000) / 500
    >>> wanted, hum = 3.0 + (time % 1 < 0.02), np.sin(2 * np.pi * 50 * time + 1)
    >>> error = NoiseCanceller()(np.sin(2 * np.pi * 50 * time), wanted + hum).error
    >>> bool(abs(error - wanted).max() < 0.01)
    True
    """

    length: Annotated[
        int | Auto,
        Param(
            "Weights for each reference, besides a quarter as many that look ahead; "
            "`auto` tries up to 128",
            unit="taps",
            ge=1,
            le=_MARGIN,
        ),
    ] = "auto"

    kernel_width: ClassVar[float] = 4.0
    """σ of the correntropy weights, over the residual's rms where that is quiet."""

    chosen: dict[str, Any] = state()
    heard: float = state(0.0)
    left: float = state(0.0)
    """The norms of `desired` and of `error`, about each frame's mean."""

    def setup(self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet) -> None:
        least = 1 if self.length == "auto" else self.length
        if (count := _span(least) * x.shape[0]) > MAX_WEIGHTS:
            raise BlockError(f"would have {count:,} weights; the limit is {MAX_WEIGHTS}.")
        for inlet in x, desired:  # the history fills up a short last frame
            inlet.frame, inlet.history, inlet.dtype = FRAME, FRAME, np.dtype(float)
        x.history, x.lookahead, x.pad = FRAME + _MARGIN, _MARGIN, "edge"
        output.unit = error.unit = desired.signal.unit
        self.chosen = {}

    def work(
        self, x: In[Vector[Real]], desired: In[Real], output: Out[Real], error: Out[Real]
    ) -> None:
        count = len(error)
        fitted = min(self.position + count, FRAME)
        references, primary = _standardised(x[-fitted - 2 * _MARGIN :]), desired[-fitted:]
        centred, noise = primary - primary.mean(), np.zeros(fitted)
        if references.any() and np.ptp(primary) > 0:
            unit = abs(centred).mean()
            fit = self.fit(references, centred / unit)
            noise = unit * _without_own_drift(fit.noise, centred / unit)
            self.chosen = {"length": fit.length, "memory": fit.memory}
            self.heard = math.hypot(self.heard, unit * _spread(centred[-count:] / unit))
            self.left = math.hypot(self.left, unit * _spread((centred - noise)[-count:] / unit))
        output[:], error[:] = noise[-count:], (primary - noise)[-count:]

    def fit(self, references: Array, primary: Array) -> _Fit:
        """Fit several times, each with the whitening and the weights of the last residual."""
        lengths = self.possible_lengths(len(primary), references.shape[1])
        fit = _Fit(np.zeros(len(primary)), lengths[0], math.inf)
        for done in range(_PASSES):
            self.context.progress(0)
            residual, length = primary - fit.noise, fit.length
            pole = _neighbour_correlation(residual)
            white, residual = _whitened(references, pole), _whitened(residual, pole)
            weights = _correntropy_weights(residual, self.kernel_width)
            if done == 0:
                weights *= _leverage_weights(white, length)
            elif done == 1:  # the shortest filter has taken away what it can, even if that changes
                length = _best_length(white, residual, weights, lengths)
            weights[:length] = weights[len(weights) - length // 4 :] = 0  # they may see padding
            windows, target = _windows(white, length), _whitened(primary, pole)
            segment = max(_SAMPLES_PER_WEIGHT * windows.shape[1], len(target) // _MOST_SEGMENTS)
            products = local_fit.segment_products(windows, target, weights, segment)
            taps, memory = local_fit.local_weights(products)
            noise = local_fit.apply_weights(_windows(references, length), taps, segment)
            fit = _Fit(noise, length, memory * segment)
        return fit

    def possible_lengths(self, samples: int, references: int) -> list[int]:
        """Return the lengths to try, the shortest first."""
        least = 1 if self.length == "auto" else self.length
        if samples < (fewest := _span(least) * _SAMPLES_PER_WEIGHT * references):
            raise BlockError(f"has too few samples: {samples:,}, of at least {fewest:,}.")
        if self.length != "auto":
            return [self.length]
        most = min(samples // (_FOLDS * references), _MOST_TRIED // references)
        lengths = [length for length in _LENGTHS if _span(length) <= most] or [1]
        return [length for length in lengths if length >= min(_FIRST_LENGTH, lengths[-1])]

    def report(self) -> dict[str, Any]:
        """Return how much quieter `error` is, and the last frame's length and memory in samples."""
        if not self.heard:
            return {}
        left = max(self.left / self.heard, np.finfo(float).eps)
        chosen = {name: value for name, value in self.chosen.items() if value < math.inf}
        return {"reduction_db": -20 * math.log10(left), **chosen}

    def finish(self) -> None:
        if (rise := -self.report().get("reduction_db", 0)) > _LOUDER_DB:
            self.context.warn(
                f"made the signal {rise:.1f} dB louder. A reference may hold impulses or noise "
                "that the signal does not; check the channels."
            )


def _span(length: int) -> int:
    """Return the number of weights on one reference, with those that look ahead."""
    return length + length // 4


def _spread(values: Array) -> float:
    return float(np.linalg.norm(values - values.mean()))


def _standardised(references: Array) -> Array:
    """Return the references without their offsets, each in units of its mean deviation."""
    standardised = np.zeros(references.shape)
    for channel, values in enumerate(references.T):
        inner = values[_MARGIN:-_MARGIN]
        if np.ptp(inner) > 0:
            unit = abs(inner - inner.mean()).mean()
            offset = clear_offset(inner.mean() / unit, np.var(inner / unit), len(inner))
            standardised[:, channel] = values / unit - offset
            for towards_an_end in standardised[:, channel], standardised[::-1, channel]:
                _predict_padding(towards_an_end)
    return standardised


def _without_own_drift(noise: Array, primary: Array) -> Array:
    """Return the predicted noise, with only as much of its drift as the primary signal has too.

    The filters are fitted to short segments, so they cannot tell a sensor's own drift from noise.
    """
    if len(noise) < _DRIFT_STRETCHES:
        return noise
    edges = np.arange(_DRIFT_STRETCHES + 1) * len(noise) // _DRIFT_STRETCHES
    middles, means = (edges[:-1] + edges[1:] - 1) / 2, np.add.reduceat(noise, edges[:-1])
    means /= np.diff(edges)
    curve = np.polynomial.Polynomial.fit(middles, means - means.mean(), _DRIFT_DEGREE)
    size = min(curve(middles).std(), centre_and_scale(means)[1])  # one loud stretch is no drift
    if not (clear := clear_offset(size, np.var(means - curve(middles)), len(means))):
        return noise
    drift = curve(np.arange(len(noise)))
    shared = np.clip(primary @ drift / (drift @ drift), 0, 1)
    return np.asarray(noise - (1 - shared) * clear / size * drift)


def _predict_padding(values: Array) -> None:
    """If the last margin lies beyond the record, continue the reference there by linear prediction.

    A tone goes on exactly, so no hum is left at the record's ends.
    """
    known = values[_MARGIN:-_MARGIN][-_PREDICTION_SAMPLES:]
    if np.ptp(values[-_MARGIN - 1 :]) > 0 or len(known) < _SAMPLES_PER_WEIGHT * _PREDICTION_ORDER:
        return
    rows = sliding_window_view(known, _PREDICTION_ORDER + 1)
    taps, limit = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=1e-6)[0], abs(known).max()
    for n in range(-_MARGIN, _LENGTHS[-1] - _MARGIN):
        values[n] = min(max(values[n - _PREDICTION_ORDER : n] @ taps, -limit), limit)


def _windows(references: Array, length: int) -> Array:
    """Return a view with a row for each sample: the references around it, oldest first."""
    used = references[_MARGIN - length + 1 : len(references) - _MARGIN + length // 4]
    width = references.shape[1]
    return sliding_window_view(used.ravel(), _span(length) * width)[::width]


def _best_length(references: Array, target: Array, weights: Array, lengths: list[int]) -> int:
    """Try the lengths on some samples from all over the frame."""
    if len(lengths) == 1:
        return lengths[0]
    longest, width = lengths[-1], references.shape[1]
    rows = longest + evenly_spaced(len(target) - _span(longest), _TRIAL_ROWS)
    products = local_fit.segment_products(
        _windows(references, longest)[rows], target[rows], weights[rows], -(-len(rows) // _FOLDS)
    )
    errors = []
    for length in lengths:
        used = np.r_[(longest - length) * width + np.arange(_span(length) * width), -1]
        own = products[:, used[:, None], used]
        errors.append(local_fit.held_out_errors(own, own.sum(axis=0)))
    return lengths[local_fit.simplest_good(errors)]


def _neighbour_correlation(residual: Array) -> float:
    """Return the correlation of successive samples, with the peaks clipped."""
    centred = residual - np.median(residual)
    limit = _CLIPPING * quartile_scale(abs(centred))
    if limit == 0:
        return 0.0
    clipped = np.clip(centred / limit, -1, 1)
    return float(clipped[1:] @ clipped[:-1] / (clipped @ clipped))


def _whitened(signals: Array, pole: float) -> Array:
    """Flatten the wanted signal's spectrum, so that its strongest frequencies count less."""
    white = signals.copy()
    white[1:] -= pole * signals[:-1]
    return white


def _correntropy_weights(residual: Array, width: float) -> Array:
    """Return each sample's weight under a Cauchy kernel on the residual's local rms."""
    powers = np.square(residual - np.median(residual))
    powers = np.convolve(powers, np.full(_SMOOTHING, 1 / _SMOOTHING))[_SMOOTHING // 2 :][
        : len(powers)
    ]
    square_size = width**2 * np.quantile(powers, _QUIET)
    return 1 / (1 + powers / square_size) if square_size > 0 else np.ones(len(residual))


def _leverage_weights(references: Array, length: int) -> Array:
    """Return weights that keep an impulse in a reference from pulling the first fit to 0."""
    windows = _windows(references, length)
    energies = np.einsum("nk,nk->n", windows, windows)
    usual = np.quantile(energies, _USUAL)
    return np.square(usual / np.maximum(energies, usual)) if usual > 0 else np.ones(len(energies))
