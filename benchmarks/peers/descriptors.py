"""Peers of the descriptors. The binned estimates are good to about 10⁻³, and ours to 10⁻⁹."""

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.signal
from KDEpy import FFTKDE
from numpy.lib.stride_tricks import sliding_window_view

from corrflow import blocks

from . import RATE, Same, job

WINDOWS = {"window": 1000, "hop": 250}
BINS = 8  # in a Parzen window's σ


def one_channel(*ports):
    """Complex samples are vectors, whose pairs take the peers too long on a long record."""

    def inputs(signal, block):
        most = 4001 if signal.dtype.kind == "c" else None
        shared = signal()
        return {port: (shared + signal() / 2)[:most] for port in ports}

    return inputs


def rows(x):
    x = np.ascontiguousarray(x, np.result_type(x, float))
    return x.view(float).reshape(len(x), -1)


def windows(block, x):
    """Windows × samples × columns."""
    x, window = rows(x), block.window or len(x)
    return sliding_window_view(x, window, axis=0)[:: block.hop or window].swapaxes(1, 2)


def each_window(block, measure, *inputs):
    return lambda: [measure(*w) for w in zip(*(windows(block, x) for x in inputs), strict=True)]


def centre_and_scale(x):
    x = x[..., :: x.shape[-2] // 2**15 + 1, :]
    centre = np.median(x, axis=-2, keepdims=True)
    return centre, np.median(abs(x - centre), axis=-2, keepdims=True) / 0.6745


def spread(x):
    return np.sqrt((centre_and_scale(x)[1] ** 2).mean(axis=(-2, -1)))


def standardised(x):
    centre, scale = centre_and_scale(x)
    return (x - centre) / scale


def silverman(x):
    return spread(x) * (4 / (x.shape[1] + 2) / len(x)) ** (1 / (x.shape[1] + 4))


def binned(x, size, low, high, order=0):
    """The Parzen density or its slope on a grid, by linear binning; and the grid."""
    step, low = size / BINS, low - 6 * size
    count, places = int((high - low) / step) + 6 * BINS + 2, (x[:, 0] - low) / step
    if count > 2**24:
        raise MemoryError("the grid would be too long")
    cells = places.astype(np.intp)
    upper = np.bincount(cells, places - cells, count)
    masses = np.bincount(cells, minlength=count) - upper
    masses[1:] += upper[:-1]
    smooth = scipy.ndimage.gaussian_filter1d(masses, BINS, order=order, truncate=6)
    return smooth / (len(x) * step ** (1 + order)), low, step


def read_off(points, values, low, step):
    places = (points[:, 0] - low) / step
    cells = places.astype(np.intp)
    return values[cells] + (places - cells) * np.diff(values)[cells]


def gram_products(points, x, size, factors):
    """exp(−|point − sample|² / 2·size²) @ factors, a few rows at a time."""
    points, x = points / size, x / size
    left = np.c_[points, -(points**2).sum(axis=1) / 2, np.ones(len(points))]
    right = np.c_[x, np.ones(len(x)), -(x**2).sum(axis=1) / 2].T.copy()
    parts, batch = [], 2**16 // len(x) + 1
    for first in range(0, len(points), batch):
        exponent = left[first : first + batch] @ right
        np.maximum(exponent, -700, out=exponent)  # underflow is slow
        parts.append(np.exp(exponent, out=exponent) @ factors)
    return np.concatenate(parts)


def density(points, x, size):
    if x.shape[1] == 1:
        span = min(x.min(), points.min()), max(x.max(), points.max())
        return read_off(points, *binned(x, size, *span))
    weights = np.full(len(x), (2 * np.pi * size**2) ** (-x.shape[1] / 2) / len(x))
    return gram_products(points, x, size, weights)


def potentials(size, *sets):
    """∫p·p; for two sets also ∫q·q and ∫p·q."""
    pairs = [(0, 0), (1, 1), (0, 1)][: 2 * len(sets) - 1]
    if sets[0].shape[1] > 1:
        return [density(sets[i], sets[j], 2**0.5 * size).mean() for i, j in pairs]
    span = min(x.min() for x in sets), max(x.max() for x in sets)
    grids = [binned(x, size, *span)[0] for x in sets]
    return [grids[i] @ grids[j] * size / BINS for i, j in pairs]


def with_kdepy(x, size):
    count = int((np.ptp(x) / size + 12) * BINS / 2)
    grid = np.linspace(x.min() - 6 * size, x.max() + 6 * size, min(count, 2**24))
    return FFTKDE(bw=float(size)).fit(x).evaluate(grid), grid


def cauchy_schwarz(pp, qq, pq):
    return -np.log(pq / np.sqrt(pp * qq))


@job(
    blocks.RenyiEntropy,
    blocks.InformationPotential,
    small={},
    large=WINDOWS,
    inputs=one_channel("x"),
)
def _(block, x):
    finish = (lambda v: -np.log(v)) if isinstance(block, blocks.RenyiEntropy) else float

    def kdepy(x):
        p, grid = with_kdepy(x, silverman(x))
        return finish(p @ p * (grid[1] - grid[0]))

    numpy = each_window(block, lambda x: finish(potentials(silverman(x), x)[0]), x)
    scalar = {"KDEpy": Same(each_window(block, kdepy, x), 0.01)}
    return {"NumPy": Same(numpy, 0.01)} | ({} if np.iscomplexobj(x) else scalar)


@job(blocks.ShannonEntropy, large=WINDOWS, inputs=one_channel("x"))
def _(block, x):
    def entropy(x):
        if x.shape[1] > 1:
            return -np.log(density(x, x, 2**0.5 * silverman(x))).mean()
        p, _, step = binned(x, silverman(x), x.min(), x.max())
        return -p[p > 0] @ np.log(p[p > 0]) * step

    return {"NumPy": Same(each_window(block, entropy, x), 0.01)}


def forces(x):
    size = 2**0.5 * silverman(x)
    if x.shape[1] == 1:
        return read_off(x, *binned(x, size, x.min(), x.max(), order=1)) * 2 / len(x)
    sums = gram_products(x, x, size, np.c_[x, np.ones(len(x))])
    peak = (2 * np.pi * size**2) ** (-x.shape[1] / 2)
    return (sums[:, :-1] - x * sums[:, -1:]) * (2 * peak / (size * len(x)) ** 2)


@job(blocks.InformationForces, inputs=one_channel("x"))
def _(block, x):
    return {"NumPy": Same(lambda: forces(rows(x)), 0.05)}


@job(
    blocks.ParzenDensity,
    small={"at": np.linspace(-5, 5, 201)},
    large={"at": np.linspace(-5, 5, 20_001)},
    inputs=lambda signal, block: {"x": signal()},
)
def _(block, x):
    def kdepy(x):
        return np.interp(block.at, *with_kdepy(x, silverman(x))[::-1])

    if np.iscomplexobj(x):
        at = np.c_[block.at, 0 * block.at]
        return {"NumPy": each_window(block, lambda x: density(at, x, silverman(x)), x)}
    numpy = each_window(block, lambda x: density(block.at[:, None], x, silverman(x)), x)
    return {"NumPy": Same(numpy, 0.01), "KDEpy": Same(each_window(block, kdepy, x), 0.01)}


@job(blocks.Divergence, large=WINDOWS, inputs=one_channel("x", "y"))
def _(block, x, y):
    def divergence(x, y):
        return cauchy_schwarz(*potentials(silverman(np.concatenate([x, y])), x, y))

    return {"NumPy": Same(each_window(block, divergence, x, y), 0.05)}


@job(blocks.QuadraticMutualInformation, small={}, large=WINDOWS, inputs=one_channel("x", "y"))
def _(block, x, y):
    def information(x, y):
        x, y = standardised(x), standardised(y)
        joint = np.hstack([x, y])
        size = silverman(joint)
        p, q = (density(v, v, 2**0.5 * size) for v in (x, y))
        return cauchy_schwarz(potentials(size, joint)[0], p.mean() * q.mean(), (p * q).mean())

    return {"NumPy": Same(each_window(block, information, x, y), 0.05)}


def paired(x, y, size):
    squares = ((x - y) ** 2).sum(axis=-1) * (-0.5 / size[..., None] ** 2)
    return np.exp(np.maximum(squares, -700)).mean(axis=-1)


@job(
    blocks.Correntropy,
    blocks.CorrentropyInducedMetric,
    small={},
    large={"window": 50, "hop": 30},
    inputs=lambda signal, block: {"x": signal(), "y": signal()},
)
def _(block, x, y):
    def numpy():
        a, b = windows(block, x), windows(block, y)
        stride = a.shape[1] // 2**14 + 1
        value = paired(a, b, spread(np.concatenate([a[:, ::stride], b[:, ::stride]], axis=1)))
        return value if isinstance(block, blocks.Correntropy) else np.sqrt(1 - value)

    return {"NumPy": Same(numpy, 0.02)}


@job(blocks.CorrentropyCoefficient, small={}, large=WINDOWS, inputs=one_channel("x", "y"))
def _(block, x, y):
    def coefficient(x, y):
        x, y = standardised(x), standardised(y)
        xx, yy, xy = np.multiply(potentials(0.5**0.5, x, y), (2 * np.pi) ** (x.shape[1] / 2))
        return (paired(x, y, np.ones(())) - xy) / np.sqrt((1 - xx) * (1 - yy))

    return {"NumPy": Same(each_window(block, coefficient, x, y), 0.02)}


@job(blocks.KernelSize, large=WINDOWS)
def _(block, x):
    return {"NumPy": Same(lambda: spread(windows(block, x)), 0.03)}


def lag_sums(x, y, size, lags):
    x, y = x * (0.5**0.5 / size), y * (0.5**0.5 / size)
    sums = []
    for lag in lags:
        errors = x[max(-lag, 0) : len(x) - max(lag, 0)] - y[max(lag, 0) : len(x) + min(lag, 0)]
        squares = np.minimum(np.einsum("ij,ij->i", errors, errors), 700)
        sums.append(np.exp(np.negative(squares, out=squares), out=squares).sum())
    return np.array(sums)


OVER_LAGS = {"small": {"lags": 64}, "large": {"lags": 1000}, "shortest": 1001}


@job(blocks.Autocorrentropy, inputs=one_channel("x"), **OVER_LAGS)
def _(block, x):
    x, lags = rows(x), np.arange(block.lags)
    return {"NumPy": Same(lambda: lag_sums(x, x, spread(x), lags) / (len(x) - lags), 0.02)}


@job(blocks.CrossCorrentropy, inputs=one_channel("x", "y"), **OVER_LAGS)
def _(block, x, y):
    x, y, lags = rows(x), rows(y), np.arange(1 - block.lags, block.lags)

    def numpy():
        return lag_sums(x, y, spread(np.concatenate([x, y])), lags) / (len(x) - abs(lags))

    return {"NumPy": Same(numpy, 0.02)}


@job(blocks.CorrentropyMatrix, inputs=one_channel("x"), **OVER_LAGS)
def _(block, x):
    x, lags = rows(x), np.arange(block.lags)

    def numpy():
        size = spread(x)
        means = density(x, x, size) * (2 * np.pi * size**2) ** (x.shape[1] / 2)
        running, counts = np.append(0, means.cumsum()), len(x) - lags
        centring = running[counts] + running[-1] - running[lags] - counts * means.mean()
        return scipy.linalg.toeplitz((lag_sums(x, x, size, lags) - centring) / len(x))

    return {"NumPy": Same(numpy, 0.02)}


@job(blocks.CorrentropySpectrum, small={}, large={"length": 1024}, shortest=1025)
def _(block, x):
    def numpy():
        taper = np.hanning(block.length + 1)[:-1]
        scaled = x * (0.5**0.5 / 1.5 / spread(rows(x)))
        frames = sliding_window_view(scaled, block.length)[:: block.length // 2].copy()
        sums = [
            np.exp(-np.minimum((frames[:, m:] - frames[:, : block.length - m]) ** 2, 700)).mean(0)
            @ (taper[m:] * taper[: block.length - m])
            for m in range(block.length)
        ]
        return 2 * np.fft.rfft(sums).real - sums[0]

    return {"NumPy, uncentred": numpy}


def shifted_pair(signal, block):
    x = signal()
    return {"x": x, "y": np.roll(x, 7) + signal() / 10}


DELAYS = {"small": {"max_lag": 40}, "large": {"max_lag": 400}, "shortest": 1001}


@job(blocks.CorrelationDelayEstimator, inputs=shifted_pair, **DELAYS)
def _(block, x, y):
    def delay():
        curve = scipy.signal.correlate(y - y.mean(), x - x.mean(), method="fft")
        near = curve[len(x) - 1 - block.max_lag : len(x) + block.max_lag]
        return (abs(near).argmax() - block.max_lag) / RATE

    return {"SciPy correlate": Same(delay, 0.02)}


@job(blocks.DelayEstimator, inputs=shifted_pair, **DELAYS)
def _(block, x, y):
    def delay():
        a, b = standardised(rows(x)), standardised(rows(y))
        lags = range(-block.max_lag, block.max_lag + 1)
        same, opposite = (lag_sums(a, v, block.kernel_size, lags) for v in (b, -b))
        return lags[abs(same - opposite).argmax()] / RATE

    return {"NumPy": Same(delay, 0.02)}


@job(blocks.NoiseDiagnosis)
def _(block, x):
    def numpy():
        frames = x[: len(x) // 8192 * 8192].reshape(-1, 8192) if len(x) > 8192 else x[None]
        sizes = abs(frames - np.median(frames, axis=1, keepdims=True))
        sizes /= np.median(sizes, axis=1, keepdims=True) / 0.6745
        top = frames.shape[1] // 100 + 2
        tail, squares = np.partition(sizes, -top, axis=1)[:, -top:], sizes**2
        moments = squares.mean(), (squares**2).mean(), (sizes > 5).mean()
        return moments, np.log(tail[:, 1:] / tail[:, :1]).mean()

    return {"NumPy": numpy}
