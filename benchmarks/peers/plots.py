"""The summaries that plots keep, where NumPy can make the same of a whole array. No drawing."""

import numpy as np
from scipy import signal

from corrflow import blocks

from . import RATE, job


def in_buckets(x, count):
    """Time innermost, as NumPy needs it to be fast."""
    size = -(-len(x) // count)
    return np.ascontiguousarray(x[: len(x) // size * size].T).reshape(x.shape[1], -1, size)


def one_channel(signal, block):
    return {"x": signal(1)}


@job(blocks.TimePlot, inputs=one_channel)
def _(block, x):
    def extremes():
        buckets = in_buckets(x.view(x.real.dtype) if x.flags.contiguous else x, 2**13)
        return buckets.min(axis=2), buckets.max(axis=2)

    return {"NumPy": extremes}


@job(blocks.SpectrumPlot, inputs=one_channel, shortest=1024, large={"length": 16384})
def _(block, x):
    return {"SciPy welch": lambda: signal.welch(x[:, 0], RATE, nperseg=block.length, detrend=False)}


@job(blocks.SpectrogramPlot, inputs=one_channel, shortest=512, large={"overlap": 0.9})
def _(block, x):
    frames = "hann", block.length, round(block.overlap * block.length)
    return {"SciPy spectrogram": lambda: signal.spectrogram(x[:, 0], RATE, *frames, detrend=False)}


@job(blocks.LearningCurvePlot, inputs=one_channel)
def _(block, x):
    return {"NumPy": lambda: in_buckets(abs(x) ** 2, 4096).mean(axis=2)}


@job(blocks.NumberDisplay, inputs=one_channel)
def _(block, x):
    return {"NumPy": lambda: (x.mean(), np.vdot(x, x), x.min(), x.max())}


@job(blocks.EventPlot)
def _(block, events):
    step = len(events) // block.points + 1
    return {"NumPy": lambda: np.column_stack([events["time"], events[block.field]])[::step].copy()}


@job(blocks.ForecastPlot)
def _(block, past, forecast):
    def lines():
        return [
            (np.flatnonzero(np.isfinite(y)) / RATE, y[np.isfinite(y)]) for y in (past, forecast)
        ]

    return {"NumPy": lines}
