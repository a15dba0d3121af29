"""Designing a filter is left out of the peers' time."""

import bottleneck
import numpy as np
from scipy import fft, ndimage, signal

from corrflow import blocks

from . import RATE, GNURadio, Same, job, liquid


def gnuradio(name, x, real="", paired=""):
    """One of its blocks, given for each of the two types that it has."""
    block = {"f": real, "F": paired}.get(x.dtype.char)
    return {f"GNU Radio {name}": GNURadio(f"[{block}]", x)} if block and len(x) > 10**4 else {}


def convolutions(taps, x):
    taps, listed = taps.astype(x.real.dtype), taps.tolist()
    found = {
        "SciPy oaconvolve": Same(lambda: signal.oaconvolve(x, taps)[: len(x)]),
        "NumPy convolve": Same(lambda: np.convolve(x, taps)[: len(x)]),
    }
    for kind in "fir_filter", "fft_filter":
        found |= gnuradio(kind, x, *(f"filter.{kind}_{t}(1, {listed})" for t in ("fff", "ccf")))
    return found | liquid.filtering("firfilt", x, "create", taps, len(taps))


def biquads(sections, x):
    b, a = (part.tolist() for part in signal.sos2tf(sections))
    chains = (f"filter.iir_filter_{types}({b}, {a}, False)" for types in ("ffd", "ccd"))
    return {
        "SciPy sosfilt": Same(lambda: signal.sosfilt(sections, x)),
        **(gnuradio("iir_filter", x, *chains) if len(sections) <= 2 else {}),  # else unstable
        **liquid.filtering("iirfilt", x, "create_sos", *np.hsplit(sections, 2), len(sections)),
    }


@job(blocks.FIRFilter, small={"taps": np.hanning(33)}, large={"taps": np.hanning(1501)})
def _(block, x):
    return convolutions(block.taps, x)


@job(
    blocks.IIRFilter,
    small={"sections": signal.butter(2, 0.1, output="sos")},
    large={"sections": signal.butter(16, 0.1, output="sos")},
)
def _(block, x):
    return biquads(np.array(block.sections), x)


@job(blocks.LowPass, small={"cutoff": 900, "order": 8}, large={"zero_phase": True})
def _(block, x):
    sections = signal.butter(block.order, block.cutoff, fs=RATE, output="sos")
    if block.zero_phase is True:
        return {"SciPy sosfiltfilt": lambda: signal.sosfiltfilt(sections, x)}
    return biquads(sections, x)


@job(blocks.HighPass, small={"cutoff": 90}, large={"design": "fir"})
def _(block, x):
    if block.design == "fir":
        count, beta = signal.kaiserord(block.attenuation, block.cutoff / 2 / RATE)
        window = "kaiser", beta
        taps = signal.firwin(count | 1, block.cutoff, window=window, pass_zero=False, fs=RATE)
        return {"SciPy oaconvolve": lambda: signal.oaconvolve(x, taps, "same")}
    return biquads(signal.butter(block.order, block.cutoff, "high", fs=RATE, output="sos"), x)


@job(blocks.BandPass, blocks.BandStop, small={"low": 300, "high": 900}, large={"order": 12})
def _(block, x):
    edges, kind = (block.low, block.high), block.spec.name.replace("_", "")
    return biquads(signal.butter(block.order, edges, kind, fs=RATE, output="sos"), x)


@job(blocks.Notch, small={"frequency": 50}, large={"harmonics": 20})
def _(block, x):
    multiples = range(1, block.harmonics + 1)
    rows = [signal.iirnotch(k * block.frequency, k * block.quality, RATE) for k in multiples]
    return biquads(np.reshape(rows, (-1, 6)), x)


@job(blocks.Resample, small={"up": 3, "down": 2}, large={"up": 160, "down": 441})
@job(blocks.Decimate, small={"factor": 5}, large={"factor": 100})
def _(block, x):
    up, down = (1, block.factor) if block.spec.name == "decimate" else (block.up, block.down)
    most = max(up, down)
    taps = signal.firwin(20 * most + 1, 1 / most, window=("kaiser", 5)).astype(x.real.dtype)
    chains = (
        f"filter.rational_resampler_{t}({up}, {down}, {taps.tolist()})" for t in ("fff", "ccf")
    )
    return {
        # The gains of its phases differ from 1 by up to a thousandth.
        "SciPy resample_poly": Same(
            lambda: signal.resample_poly(x, up, down, window=taps, padtype="edge"), tolerance=5e-3
        ),
        **gnuradio("rational_resampler", x, *chains),
    }


def analytic(x):
    return signal.hilbert(x, fft.next_fast_len(len(x)))[: len(x)]


@job(blocks.AnalyticSignal, small={}, large={"lowest": 0.5})
def _(block, x):
    return {"SciPy hilbert": lambda: analytic(x)}


@job(blocks.Envelope, small={}, large={"lowest": 0.5})
def _(block, x):
    if x.dtype.kind == "c":
        return {"NumPy": lambda: abs(x)}
    return {"SciPy hilbert": lambda: abs(analytic(x))}


@job(blocks.FrequencyShift)
def _(block, x):
    step, dtype = 2 * np.pi * block.frequency / RATE, np.result_type(x, 1j)

    def by_outer_product():
        width = int(len(x) ** 0.5) + 1
        coarse, fine = (
            np.exp(1j * s * np.arange(width)).astype(dtype) for s in (step * width, step)
        )
        return x * np.outer(coarse, fine).ravel()[: len(x)]

    rotator = gnuradio("rotator", x, paired=f"blocks.rotator_cc({step})")
    return {"NumPy": Same(by_outer_product), **rotator}


@job(blocks.RunningMedian, small={"length": 5}, large={"length": 1201})
def _(block, x):
    half = block.length // 2

    def moving():
        return bottleneck.move_median(np.pad(x, half, "symmetric"), block.length)[2 * half :]

    def with_residual(median):
        return median, x - median

    return {
        "bottleneck": Same(lambda: with_residual(moving())[0]),
        "SciPy median_filter": Same(
            lambda: with_residual(ndimage.median_filter(x, block.length))[0]
        ),
    }


@job(blocks.Clipper, blocks.Blanker, small={})
def _(block, x):
    def limited():
        frames = np.resize(x, (-(-len(x) // 2048), min(len(x), 2048)))
        centre = np.median(frames.real, axis=1, keepdims=True)
        if x.dtype.kind == "c":
            centre = centre + 1j * np.median(frames.imag, axis=1, keepdims=True)
        distance = abs(frames - centre)
        limit = block.factor / 0.6745 * np.median(distance, axis=1, keepdims=True)
        if block.spec.name == "blanker":
            return np.where(distance > limit, centre, frames)
        if x.dtype.kind == "c":
            return centre + (frames - centre) * np.minimum(limit / distance, 1)
        return frames.clip(centre - limit, centre + limit)

    return {"NumPy": limited}
