"""Work on a stretch of a recorded signal: its spectrogram, its measurements and its export."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.blocks import SpectrumPlot
from corrflow.blocks.common.periodograms import densities, frames_of, frequencies, taper
from corrflow.blocks.plots.common import decibels
from corrflow.runtime import Axis, Image
from corrflow.runtime.errors import InputError

from ..tape import Excerpt
from .messages import Measurements, Spectrogram
from .replay import write

_PIECE_VALUES = 2**19  # read at a time, which bounds the memory
_LONGEST_FRAME = 4096  # of a span's spectrum: finer than the few hundred pixels that show it


def _pieces(excerpt: Excerpt) -> Iterator[NDArray[Any]]:
    (first, stop), step = excerpt.indices, _PIECE_VALUES // excerpt.tape.channels
    return (excerpt.read(start, min(start + step, stop)) for start in range(first, stop, step))


def _inexact(items: NDArray[Any]) -> NDArray[Any]:
    return items if items.dtype.kind in "fc" else items.astype(float)


@np.errstate(invalid="ignore", over="ignore")
def spectrogram(excerpt: Excerpt, settings: Spectrogram, pixels: int) -> Image:
    """Return the power density, averaged over the channels, with about a column for each pixel.

    The frames overlap by at least half, so that a column holds all that happened during it.
    """
    tape, (first, stop) = excerpt.tape, excerpt.indices
    length = min(settings.length, tape.count)
    per_column = max((stop - first) // pixels, 1)
    frames = math.ceil(per_column / max(length // 2, 1))
    hop = per_column // frames
    step = frames * hop
    start = max(first - length // 2 - step, 0)
    end = min(stop + length // 2 + step, tape.count)
    columns = ((end - start - length) // hop + 1) // frames
    if columns < 1 or length < 4:
        raise InputError("There are too few samples for a spectrogram.")
    rate, weights = 1 / tape.signal.period, taper(settings.window, length)
    bins = frequencies(length, rate, tape.signal.dtype.kind == "c")
    shown = abs(bins) <= (settings.fmax or np.inf)
    batch = max(_PIECE_VALUES // (frames * length * tape.channels), 1)
    power = []
    for column in range(0, columns, batch):
        count, at = min(batch, columns - column), start + column * step
        items = _inexact(excerpt.read(at, at + count * step - hop + length))
        each = densities(frames_of(items, length, hop), weights, length, rate, False)
        power.append(each.reshape(count, -1, len(bins)).mean(axis=1)[:, shown])
    levels = decibels(np.concatenate(power), settings.dynamic_range).astype(np.float32)
    left, half_bin = start + (length - hop) / 2, rate / length / 2
    band = bins[shown][0] - half_bin, bins[shown][-1] + half_bin
    return Image(levels, (tape.time(left), tape.time(left + columns * step)), band, "dB")


def measure(excerpt: Excerpt) -> Measurements:
    """Measure an excerpt of one channel. Gaps are left out."""
    tape, (first, stop) = excerpt.tape, excerpt.indices
    if stop <= first:
        raise InputError("The span holds no sample of this signal.")
    length = max(min(stop - first, _LONGEST_FRAME), 4)
    spectrum = SpectrumPlot(length=length).stream(rate=tape.signal.rate)
    count, total, energy, peak = 0, 0.0, 0.0, 0.0
    for piece in _pieces(excerpt):
        values = piece[:, 0].astype(np.result_type(piece, float))
        spectrum(values)
        values = values[~np.isnan(values)]
        count, total = count + len(values), total + values.sum()
        energy += np.vdot(values, values).real
        peak = max(peak, abs(values).max(initial=0))
    start, end = (_inexact(excerpt.read(index, index + 1)).item() for index in (first, stop - 1))
    mean, power = (value / count if count else math.nan for value in (total, energy))
    panel = spectrum.state.panel()
    return Measurements(
        stop - first, end - start, np.asarray(mean).item(), math.sqrt(power), float(peak), panel
    )


def export(excerpt: Excerpt, path: Path) -> list[Path]:
    """Save an excerpt with its rate, start time, unit and channel names."""
    tape, (first, stop) = excerpt.tape, excerpt.indices
    if stop <= first:
        raise InputError("The span holds no sample of this signal.")
    signal = replace(tape.signal, start=tape.time(first), length=stop - first, endless=False)
    if len(excerpt.channels) < tape.channels:
        names = tuple(signal.channel_names[channel] for channel in excerpt.channels)
        signal = replace(signal, shape=(len(names),), axes=(Axis("channel", names),))
    pieces = (piece.reshape(-1, *signal.shape) for piece in _pieces(excerpt))
    return write(signal, pieces, path)
