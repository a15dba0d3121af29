"""Evidence for each candidate pitch: spectra and autocorrelations on a logarithmic axis.

Frequencies here are nominal: those of a signal at 8 kHz, in steps of 10 ms. There is a frame for
each two steps. `LANES` frames are transformed at once, one in each lane, so that every array below
has a row of lanes for each bin.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_empty
from corrflow.runtime.simd import LANES, load, maximum, minimum, sqrt, store, zeros

from .framing import Overlap

RATE, STEP = 8000, 80
FRAME = 2
"""Steps from one frame to the next. A frame at every step costs twice as much, for no gain."""
LOWEST = 35.0
"""The lowest candidate, in hertz."""
PER_OCTAVE = 19
"""Candidates in an octave. With 19, harmonics 3 and 5 lie within 8 cents of whole places."""

# The channels of the evidence. Each pair is from a window of 64 ms, and from one of 32 ms.
# All are scaled to vary by about 1, which training needs.
CONTRAST, MAGNITUDE, CORRELATION, NOVELTY = (0, 1), (2, 3), (4, 5), (6, 7)
LEVEL, HEIGHT = 8, 9
CHANNELS = 10

_LONG = 512  # samples in the longer window
_KEPT, _SKIPPED = 6, 104  # steps of the past, and its samples ahead of the first window
_FLOOR = 1e-3  # of the peak that a sine at the signal's level has: just above the aliases
_SILENCE = 1e-16  # a magnitude below any sound, whose square is not subnormal
_SMOOTHING = (0.86, 0.92)  # from bin to bin, for envelopes over about ±100 Hz and ±200 Hz
_TILT = 1200.0  # Hz; higher harmonics, which a glide smears, count for less in autocorrelations
_MEMORY = (0.96, 0.56)  # for means over 0.5 s, which hold steady noise, and over 40 ms, for echoes
_PEAK_MEMORY = 0.8  # for a peak that fades by 90 dB a second, as in a room
_RISE = 1.6  # of the steady level in a frame, at most: 4 dB
_DEEPEST = 4.0  # that peak is at most 12 dB above the present, so that a bang is soon forgotten


def candidates(oversampling: int) -> int:
    """Return the number of candidates: 128, up to 3,600 Hz, and more at a multiple of `RATE`."""
    return 128 + LANES * math.ceil(PER_OCTAVE * math.log2(oversampling) / LANES)


def _butterflies(first: int, size: int) -> list[tuple[int, int, float]]:
    """List the places and angles of a radix-2 FFT, depth first so that it stays in the cache."""
    if size == 1:
        return []
    half = size // 2
    own = [(first + n, first + half + n, -math.tau * n / size) for n in range(half)]
    return _butterflies(first, half) + _butterflies(first + half, half) + own


def _triangles(centres: NDArray[Any], last: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the first and last bin, and the weights, that average about each centre."""
    widths = np.maximum(centres * (2 ** (1 / PER_OCTAVE) - 1), 1)
    firsts = np.ceil(centres - widths).clip(0, last).astype(np.int64)
    stops = np.ceil(centres + widths).clip(0, last).astype(np.int64)
    bins = firsts[:, None] + np.arange((stops - firsts).max())
    weights = np.maximum(1 - abs(bins - centres[:, None]) / widths[:, None], 0)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    return np.c_[firsts, stops], weights.astype(np.float32)


class _Tables:
    """The constants for one size of transform."""

    def __init__(self, oversampling: int):
        size, rate = _LONG * oversampling, RATE * oversampling
        *places, angles = np.array(_butterflies(0, size)).T
        turns = np.stack([np.cos(angles), np.sin(angles)], axis=1, dtype=np.float32)
        self.fft = 2 * LANES * np.stack(places, axis=1).astype(np.int64), turns
        bits = size.bit_length() - 1
        self.order = 2 * LANES * np.array([int(f"{n:0{bits}b}"[::-1], 2) for n in range(size)])
        """Where each input of the FFT goes."""
        phases = (np.arange(size) / size - 0.5) * np.c_[[1, 2]]
        hann = np.cos(np.pi * phases) ** 2 * (abs(phases) < 0.5)
        self.windows = (hann / hann.sum(axis=1, keepdims=True)).astype(np.float32)
        self.tilt = 1 / (1 + (np.arange(size // 2, dtype=np.float32) * rate / size / _TILT) ** 2)
        pitches = LOWEST * 2 ** (np.arange(candidates(oversampling)) / PER_OCTAVE)
        self.frequencies = _triangles(pitches * size / rate, size // 2)
        self.lags = _triangles(rate / pitches, size // 2)


_tables = functools.cache(_Tables)


@kernel(inline=False)
def _transform(planes: NDArray[Any], places: NDArray[Any], turns: NDArray[Any]) -> None:
    """Take the FFT in place. Each number is a row of real parts, then one of imaginary parts."""
    for n in range(len(places)):
        a, b, cosine, sine = places[n, 0], places[n, 1], turns[n, 0], turns[n, 1]
        real, imag = load(planes, b), load(planes, b + LANES)
        real, imag = real * cosine - imag * sine, real * sine + imag * cosine
        other_real, other_imag = load(planes, a), load(planes, a + LANES)
        store(planes, a, other_real + real)
        store(planes, a + LANES, other_imag + imag)
        store(planes, b, other_real - real)
        store(planes, b + LANES, other_imag - imag)


@kernel(inline=False)
def _magnitudes(planes: NDArray[Any], floors: NDArray[Any], spectra: NDArray[Any]) -> None:
    """Separate the spectra of the real and the imaginary input, which are the two windows."""
    floor = load(floors, 0) * _FLOOR + _SILENCE
    for n in range(0, spectra.shape[1], LANES):
        mirror = len(planes) - 2 * n if n else 0
        a, b = load(planes, 2 * n), load(planes, 2 * n + LANES)
        c, d = load(planes, mirror), load(planes, mirror + LANES)
        store(spectra[0], n, sqrt((a + c) * (a + c) + (b - d) * (b - d) + floor * floor))
        store(spectra[1], n, sqrt((a - c) * (a - c) + (b + d) * (b + d) + floor * floor))


@kernel(inline=False)
def _whiten(
    spectrum: NDArray[Any],
    smoothing: float,
    tilt: NDArray[Any],
    order: NDArray[Any],
    contrast: NDArray[Any],
    planes: NDArray[Any],
    peaks: NDArray[Any],
) -> None:
    """Compare a spectrum with its envelope, and compress it in place, with 1 at its peak.

    `contrast` is 0 on the envelope. `planes` gets the half-whitened power, for the autocorrelation.
    """
    mean, peak = load(spectrum, 0), zeros(spectrum)
    for n in range(0, len(spectrum), LANES):
        magnitude = load(spectrum, n)
        mean, peak = mean * smoothing + magnitude * (1 - smoothing), maximum(peak, magnitude)
        store(contrast, n, mean)
    store(peaks, 0, peak)
    store(planes, order[len(tilt)], zeros(planes))
    mean, gain = load(spectrum, len(spectrum) - LANES), 1 / peak
    for k in range(len(tilt) - 1, -1, -1):
        magnitude = load(spectrum, k * LANES)
        mean = mean * smoothing + magnitude * (1 - smoothing)
        share = magnitude / (magnitude + (mean + load(contrast, k * LANES)) * 0.5)
        store(contrast, k * LANES, 4 * share - 2)
        store(spectrum, k * LANES, sqrt(magnitude * gain))
        power = magnitude * gain * share * tilt[k]
        store(planes, order[k], power)
        store(planes, order[-k], power)


@kernel(inline=False)
def _to_candidates(
    rows: NDArray[Any],
    stride: int,
    ends: NDArray[Any],
    weights: NDArray[Any],
    channel: int,
    out: NDArray[Any],
) -> None:
    """Average the rows about each candidate, and write each lane to its own frame of `out`."""
    sums = np.empty(len(ends) * LANES, np.float32)
    for m in range(len(ends)):
        mean = zeros(rows)
        for n in range(ends[m, 0], ends[m, 1]):
            mean += load(rows, n * stride) * weights[m, np.uint64(n - ends[m, 0])]
        store(sums, m * LANES, mean)
    for k in range(min(len(out), LANES)):
        row = out[k, channel]
        for m in range(len(ends)):
            row[m] = sums[m * LANES + k]


@kernel(inline=False)
def _analyse(
    columns: NDArray[Any],
    levels: NDArray[Any],
    tables: Any,
    scratch: NDArray[Any],
    peaks: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Fill the channels that come from one frame alone. The waveform runs down each column."""
    (places, turns), order, windows, tilt, (bins, bin_weights), (lags, lag_weights) = tables
    planes, spectra, contrast = scratch[:4].reshape(-1), scratch[4:6], scratch[6]
    hop = len(columns)
    skipped = len(order) * _SKIPPED // _LONG
    for first in range(0, len(out), LANES):
        for n in range(len(order)):
            samples = load(columns[(n + skipped) % hop], first + (n + skipped) // hop)
            store(planes, order[n], samples * windows[0, n])
            store(planes, order[n] + LANES, samples * windows[1, n])
        _transform(planes, places, turns)
        _magnitudes(planes, levels[first:], spectra)
        for w in range(2):
            parts = planes[w * LANES :]
            _whiten(spectra[w], _SMOOTHING[w], tilt, order, contrast, parts, peaks[w, first:])
            _to_candidates(contrast, LANES, bins, bin_weights, CONTRAST[w], out[first:])
            _to_candidates(spectra[w], LANES, bins, bin_weights, MAGNITUDE[w], out[first:])
        _transform(planes, places, turns)  # both powers are even, so their transforms stay apart
        for w in range(2):
            parts = planes[w * LANES :]
            gain = 2 / load(parts, 0)
            for n in range(0, len(planes) // 2, 2 * LANES):
                store(parts, n, load(parts, n) * gain)
            _to_candidates(parts, 2 * LANES, lags, lag_weights, CORRELATION[w], out[first:])


@kernel(inline=False)
def _compare_with_past(
    peaks: NDArray[Any], means: NDArray[Any], last: NDArray[Any], out: NDArray[Any]
) -> None:
    """Fill the channels that tell a new sound from noise and echoes.

    `means` has each window's mean spectrum. `last` has the fading peak, and a level that rises
    slowly: the long mean takes in no more than that, so that a bang leaves little trace.
    """
    loudest, steady = last[0], last[1]
    for k in range(len(out)):
        loudest = min(max(loudest * _PEAK_MEMORY, peaks[1, k]), _DEEPEST * peaks[1, k])
        steady = min(max(steady * _RISE, peaks[0, k] * _FLOOR), peaks[0, k])
        for w in range(2):
            gain = math.sqrt(peaks[w, k])
            taken, most = math.sqrt(steady / peaks[0, k]) if w == 0 else 1.0, _DEEPEST * gain
            for n in range(0, means.shape[1], LANES):
                now = load(out[k, MAGNITUDE[w]], n) * gain + _SILENCE
                before = minimum(load(means[w], n), most)
                store(out[k, NOVELTY[w]], n, 3 * (now - before) / (now + before))
                store(means[w], n, before * _MEMORY[w] + now * (taken * (1 - _MEMORY[w])))
        for n in range(0, means.shape[1], LANES):
            store(out[k, LEVEL], n, zeros(out) + math.log2(peaks[1, k] / loudest))
    last[0], last[1] = loudest, steady


class Evidence:
    """Turns each frame into `CHANNELS` rows of candidates.

    They describe the moment midway between the starts of its two steps, `DELAY` steps late.
    """

    DELAY = 2

    def __init__(self, oversampling: int):
        self._hop, self._tables = FRAME * STEP * oversampling, _tables(oversampling)
        self._waveform, self._levels = Overlap(_KEPT * STEP * oversampling), Overlap(self.DELAY)
        self._scratch = aligned_empty((7, _LONG * oversampling // 2 * LANES), np.float32)
        self._means, self._last = np.zeros((2, candidates(oversampling)), np.float32), np.zeros(2)
        # The network is told how high each candidate is, up to where harmonics run out.
        self._heights = np.minimum(np.arange(self._means.shape[1]) / 48 - 1, 1)

    def __call__(self, x: NDArray[Any], levels: NDArray[Any]) -> NDArray[Any]:
        """`levels` has the signal's scale at the start of each step, before it was resampled."""
        t, frames = self._tables, len(levels) // FRAME
        columns = self._waveform.join(x).reshape(-1, self._hop).T.copy()
        levels = self._levels.join(levels)[1::FRAME].copy()
        tables = t.fft, t.order, t.windows, t.tilt, t.frequencies, t.lags
        peaks = np.empty((2, frames), np.float32)
        out = np.empty((frames, CHANNELS, self._means.shape[1]), np.float32)
        _analyse(columns, levels, tables, self._scratch, peaks, out)
        _compare_with_past(peaks, self._means, self._last, out)
        out[:, HEIGHT] = self._heights
        return out
