"""Most of these do so little that memory sets the pace."""

import bottleneck
import numpy as np
from scipy import signal

from corrflow import blocks

from . import RATE, Same, job

ONE_LINERS = {
    blocks.Gain: lambda block, x: block.gain * x,
    blocks.Offset: lambda block, x: x + block.offset,
    blocks.Add: lambda block, a, b: a + b,
    blocks.Subtract: lambda block, a, b: a - b,
    blocks.Multiply: lambda block, a, b: a * b,
    blocks.RealPart: lambda block, x: x.real.copy(),
    blocks.ImaginaryPart: lambda block, x: x.imag.copy(),
    blocks.Magnitude: lambda block, x: abs(x),
    blocks.Power: lambda block, x: x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x,
    blocks.Phase: lambda block, x: np.angle(x),
    blocks.Conjugate: lambda block, x: np.conjugate(x),
    blocks.ToComplex: lambda block, real: real.astype(np.result_type(real, 1j)),
    blocks.Decibels: lambda block, x: 20 * np.log10(np.maximum(abs(x), 1e-15)),
    blocks.Normalize: lambda block, x: x * (block.peak / abs(x).max()),
    blocks.Delay: lambda block, x: np.append(np.zeros(block.samples, x.dtype), x[: -block.samples]),
    blocks.Skip: lambda block, x: x[block.samples :].copy(),
}


def in_numpy(function):
    return lambda block, **inputs: {"NumPy": Same(lambda: function(block, **inputs))}


for cls, function in ONE_LINERS.items():
    job(cls)(in_numpy(function))


job(blocks.Head, small={"samples": 10**6})(in_numpy(lambda block, x: x[: 10**6].copy()))


def channels(signal, block):
    """Enough of them for the block's settings."""
    weights = getattr(block, "weights", None)
    count = 4 if weights is None else weights.shape[-1]
    return {"x": signal(max(count, 1 + max(getattr(block, "channels", [0]))))}


@job(blocks.Divide, inputs=lambda signal, block: {"a": signal(), "b": signal()})
def _(block, a, b):
    return {"NumPy": Same(lambda: a / b)}


@job(
    blocks.SelectChannels,
    small={"channels": [2, 0]},
    large={"channels": [*range(0, 64, 2)]},
    inputs=channels,
)
def _(block, x):
    return {"NumPy": Same(lambda: x.take(block.channels, axis=1))}


@job(blocks.SplitChannels, inputs=channels)
def _(block, x):
    return {"NumPy": Same(lambda: (x[:, 0].copy(), x[:, 1].copy())[0])}


@job(blocks.MergeChannels)
def _(block, a, b):
    return {"NumPy": Same(lambda: np.hstack([a, b]))}


@job(
    blocks.MixChannels,
    small={"weights": [[1, 2, 3], [0, -1, 0.5]]},
    large={"weights": np.hanning(1024).reshape(32, 32)},
    inputs=channels,
)
def _(block, x):
    weights = block.weights.T.astype(x.dtype)
    return {"NumPy (BLAS)": Same(lambda: x @ weights)}


@job(blocks.AddNoise, small={"measure": "power"})
def _(block, x, noise):
    def added():
        ratio = np.vdot(x, x).real / np.vdot(noise, noise).real
        return x + ratio**0.5 * 10 ** (-block.snr / 20) * noise

    return {"NumPy": Same(added)}


@job(blocks.AutomaticGain)
def _(block, x):
    def levelled():
        decay = np.exp(-1 / block.length)
        power = signal.lfilter([1 - decay], [1, -decay], abs(x) ** 2)
        start = power[: 40 * int(block.length)]
        start /= 1 - decay ** np.arange(1, len(start) + 1)
        return x * np.minimum(block.level / np.sqrt(power), 10 ** (block.max_gain / 20))

    return {"SciPy lfilter": Same(levelled)}


def with_gaps(signal, block):
    x = signal()
    x[np.arange(len(x)) % 97 < 4] = np.nan
    return {"x": x}


@job(blocks.FillGaps, inputs=with_gaps, large={"method": "hold"})
def _(block, x):
    def lines():
        y, known = x.copy(), np.isfinite(x)
        edges = np.flatnonzero(known[1:] != known[:-1])
        edges += ~known[edges]
        y[~known] = np.interp(np.flatnonzero(~known), edges, x[edges])
        return y

    if block.method == "hold":
        return {"bottleneck": lambda: bottleneck.push(x)}
    return {"NumPy interp": Same(lines)}


def level_of(block, x):
    """The level that is given, or one that follows the noise from frame to frame."""
    if block.level != "auto":
        return block.level
    frames = np.resize(x, (-(-len(x) // 2048), min(len(x), 2048)))
    centre = np.median(frames, axis=1, keepdims=True)
    scale = np.median(abs(frames - centre), axis=1, keepdims=True) / 0.6745
    return (centre + block.factor * scale).repeat(frames.shape[1])[: len(x)]


@job(
    blocks.Threshold,
    small={"level": 8},
    large={"level": "auto", "hysteresis": 0},
    outputs=["above", "bursts"],
)
def _(block, x):
    def bursts():
        above = x > level_of(block, x)
        edges = np.flatnonzero(np.diff(above, prepend=False))
        peaks = np.maximum.reduceat(x, edges)[::2] if len(edges) else edges
        return above, edges[::2] / RATE, np.diff(edges)[::2] / RATE, peaks

    return {"NumPy": bursts if block.level == "auto" else Same(lambda: bursts()[0])}


@job(blocks.PeakPicker, small={}, large={"level": 0, "min_gap": 0.005})
def _(block, x):
    distance = round(block.min_gap * RATE) or None
    return {"SciPy find_peaks": lambda: signal.find_peaks(x, level_of(block, x), distance=distance)}


@job(blocks.MatchLength)
def _(block, x, like):
    return {"NumPy": Same(lambda: np.pad(x[: len(like)], (0, max(len(like) - len(x), 0))))}
