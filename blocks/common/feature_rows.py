"""Features in float64 rows, with time along them: Gaussian bumps, filtered sums and products."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, exp2, largest, load, minimum, store, zeros

from ..maths.kernel_sums import Progress
from ..maths.kernels import LOG2_E
from .models import damaged_model
from .training import Values, flat, over_tiles

_NEGLIGIBLE = 200.0  # halvings; products of smaller bumps would be subnormal, and slow
_LONG = 192  # lags from which FFTs are quicker
_CACHED = 2**16  # numbers
_STRETCH = 1024  # samples of a few rows, which stay in the fastest cache


def tile_for(rows: int) -> int:
    """Return how many samples to make features of at a time, so that they stay in the cache."""
    return min(max(_CACHED // rows, 256), 2**15)


def standardised(
    x: Values, first: int, stop: int, centre: Values, unit: Values, out: Values | None = None
) -> Values:
    """(x[first:stop] − centre) / unit, with channels in rows. It is 0 before x[0]."""
    z = np.empty((len(centre), stop - first)) if out is None else out
    _standardise(np.ascontiguousarray(x[max(first, 0) : max(stop, 0)], float), centre, unit, z)
    return z


def fill_bumps(points: Values, centres: Values, size: float, out: Values) -> None:
    """out[j, n] = k(points[:, n] − centres[j])"""
    _bumps(points, centres, LOG2_E / 2 / size**2, out)


def fill_filtered(features: Values, weights: Values, level: float, out: Values) -> None:
    """level + Σ weights[lag, j] · features[j, n − lag], at each n that has all its lags."""
    if weights.shape != (features.shape[1] - len(out) + 1, len(features)):
        raise damaged_model("weights")
    sums = out if out.dtype == float and out.flags.c_contiguous else np.empty(len(out))
    _filter(features, weights, level, sums)
    if sums is not out:
        out[:] = sums


def project(
    x: Values,
    centre: Values,
    matrix: Values,
    out: Values,
    progress: Progress,
    offsets: Values | None = None,
) -> None:
    """out = (x − centre) @ matrix + offsets. Unlike BLAS, it gives the same in any chunks."""

    def some(first: int, stop: int) -> None:
        part = out[first:stop] if out.dtype == float else np.empty((stop - first, out.shape[1]))
        _project(flat(x[first:stop]), centre, matrix, levels, part)
        if part.base is None:
            out[first:stop] = part

    matrix = np.ascontiguousarray(matrix)
    levels = np.zeros(matrix.shape[1]) if offsets is None else offsets
    cost = sum(matrix.shape) / 2 + matrix.size / 12
    over_tiles(some, len(x), tile_for(sum(matrix.shape)), cost, progress)


def lag_products(rows: Values, lagged: int, lags: int) -> Values:
    """[i, lag, j] is Σ rows[i, n] · rows[j, n − lag], over each n that has all its lags.

    Only the first `lagged` rows are delayed.
    """
    if lags == 1:
        return np.asarray(rows @ rows.T)[:, None, :lagged]
    if lags >= _LONG and rows.shape[1] > 16 * lags:
        return _by_transforms(rows, lagged, lags)
    sums = np.zeros((len(rows) + len(rows) % 2, -(-lags // 4) * 4, lagged))
    _add_products(rows, lags, sums)
    return sums[: len(rows), :lags]


def _by_transforms(rows: Values, lagged: int, lags: int) -> Values:
    from scipy import fft

    size = 4 << lags.bit_length()
    hop, count = size - lags + 1, rows.shape[1] - lags + 1
    padded = np.zeros((len(rows), -(-count // hop) * hop + lags - 1))
    padded[:, : rows.shape[1]] = rows
    newest = fft.rfft(padded[:, lags - 1 :].reshape(len(rows), -1, hop), size)
    frames = fft.rfft(sliding_window_view(padded[:lagged], size, axis=1)[:, ::hop])
    spectra = np.einsum("ifk,jfk->ijk", np.conj(newest, out=newest), frames)
    return np.asarray(fft.irfft(spectra)[:, :, lags - 1 :: -1].transpose(0, 2, 1))


@kernel(inline=False)
def place_of_largest(values: Values) -> int:
    """`values.argmax()`, in lanes."""
    best, first, whole = values[0], 0, len(values) - len(values) % LANES
    for n in range(0, whole, LANES):
        top = largest(load(values, n))
        if top > best:
            best, first = top, n
    for n in range(whole, len(values)):
        if values[n] > best:
            best, first = values[n], n
    while values[first] < best:
        first += 1
    return first


@kernel(inline=False)
def _standardise(x: Values, centre: Values, unit: Values, z: Values) -> None:
    missing = z.shape[1] - len(x)
    for k in range(len(centre)):
        for n in range(missing):
            z[k, n] = 0
        row, level, gain = z[k, missing:], centre[k], 1 / unit[k]
        for n in range(len(x)):
            row[n] = (x[n, k] - level) * gain


@kernel(inline=False)
def _bumps(points: Values, centres: Values, decay: float, out: Values) -> None:
    for j in range(len(centres)):
        for n in range(0, points.shape[1], LANES):
            squared = zeros(out[j])
            for k in range(len(points)):
                squared += abs2(load(points[k], n) - centres[j, k])
            store(out[j], n, exp2(-minimum(squared * decay, _NEGLIGIBLE)))


@kernel(inline=False)
def _filter(features: Values, weights: Values, level: float, out: Values) -> None:
    newest = len(weights) - 1
    for n in range(0, len(out), LANES):
        sums = zeros(out)
        for j in range(len(features)):
            row = features[j]
            for lag in range(len(weights)):
                sums += load(row, n + newest - lag) * weights[lag, j]
        store(out, n, sums + level)


@kernel(inline=False)
def _project(x: Values, centre: Values, matrix: Values, levels: Values, out: Values) -> None:
    columns, results = np.zeros((len(centre), LANES)), np.empty(LANES)
    for first in range(0, len(x), LANES):
        samples, targets = x[first : first + LANES], out[first:]
        for n in range(len(samples)):
            for k in range(len(centre)):
                columns[k, n] = samples[n, k] - centre[k]
        for j in range(matrix.shape[1]):
            sums = zeros(results)
            for k in range(len(centre)):
                sums += load(columns[k], 0) * matrix[k, j]
            store(results, 0, sums + levels[j])
            for n in range(len(samples)):
                targets[n, j] = results[n]


@kernel(inline=False, reorder=True)
def _add_products(rows: Values, lags: int, sums: Values) -> None:
    """Two rows by four lags at a time, so that each load serves several products."""
    last = lags - 1
    for first in range(last, rows.shape[1], _STRETCH):
        count = min(_STRETCH, rows.shape[1] - first)
        for i in range(0, len(rows), 2):
            p, q = rows[i, first:], rows[min(i + 1, len(rows) - 1), first:]
            for j in range(sums.shape[2]):
                for lag in range(0, lags, 4):
                    a, b = rows[j, first - lag :], rows[j, first - min(lag + 1, last) :]
                    c = rows[j, first - min(lag + 2, last) :]
                    d = rows[j, first - min(lag + 3, last) :]
                    pa = pb = pc = pd = qa = qb = qc = qd = 0.0
                    for n in range(count):
                        pa, qa = pa + p[n] * a[n], qa + q[n] * a[n]
                        pb, qb = pb + p[n] * b[n], qb + q[n] * b[n]
                        pc, qc = pc + p[n] * c[n], qc + q[n] * c[n]
                        pd, qd = pd + p[n] * d[n], qd + q[n] * d[n]
                    for k, own in enumerate((pa, pb, pc, pd, qa, qb, qc, qd)):
                        sums[i + k // 4, lag + k % 4, j] += own
