import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from corrflow import blocks

from . import RATE, Same, job


def frames(x, length, hop, before=0):
    return sliding_window_view(np.pad(x, (before, length - 1 - before)), length)[::hop]


def transform(tapered):
    return (
        fft.fftshift(fft.fft(tapered), axes=1) if tapered.dtype.kind == "c" else fft.rfft(tapered)
    )


@job(blocks.STFT, large={"length": 8192, "hop": 512})
def _(block, x):
    length, hop = block.length, block.length // 2 if block.hop == "auto" else block.hop
    taper = signal.get_window("hann", length).astype(x.real.dtype)
    return {"SciPy rfft": Same(lambda: transform(taper * frames(x, length, hop, length // 2)))}


@job(blocks.WelchSpectrum, large={"length": 65536}, shortest=1024)
def _(block, x):
    length = min(block.length, len(x))
    taper = signal.get_window("hann", length).astype(x.real.dtype)

    def by_hand():
        whole = sliding_window_view(x, length)[:: length // 2]
        bins = transform((whole - whole.mean(axis=1, keepdims=True)) * taper)
        return sum(np.einsum("ij,ij->j", part, part) for part in (bins.real, bins.imag))

    return {
        "SciPy welch": Same(lambda: signal.welch(x, RATE, nperseg=length)[1]),
        "SciPy rfft": by_hand,
    }


@job(blocks.Frames, large={"length": 1024, "hop": 128})
def _(block, x):
    return {"NumPy": Same(lambda: frames(x, block.length, block.hop or block.length).copy())}


@job(blocks.DelayEmbedding, large={"order": 32})
def _(block, x):
    return {"NumPy": Same(lambda: frames(x, block.order, 1, block.order - 1)[:, ::-1].copy())}


@job(blocks.MainPeak, small={}, inputs=lambda signal, block: {"x": abs(signal(129))})
def _(block, x):
    def measures():
        places, rows = np.arange(x.shape[1]), np.arange(len(x))
        top = x.argmax(axis=1)
        half = x[rows, top] / 2
        low, after = x < half[:, None], places > top[:, None]
        right, left = (low & after).argmax(1), places[-1] - (low & ~after)[:, ::-1].argmax(1)
        ends = [
            end
            + step * (half - x[rows, end]) / (x[rows, (end + step) % len(places)] - x[rows, end])
            for end, step in ((left, 1), (right, -1))
        ]
        weights = x.clip(0)
        return top, ends[1] - ends[0], np.sqrt(weights @ places**2.0 / weights.sum(axis=1))

    return {"NumPy": Same(lambda: measures()[0])}
