"""Pursuit in plain NumPy, and the experiments of Loza and Principe. Atoms are unit-norm rows."""

import numpy as np
import scipy.fft
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view


def dct_atoms(length):
    return scipy.fft.dct(np.eye(length), norm="ortho", axis=0)


def synthesis(picks, atoms, length):
    y = np.zeros(length, np.result_type(atoms, *(c for _, _, c in picks[:1])))
    for atom, start, c in picks:
        y[start : start + atoms.shape[1]] += c * atoms[atom]
    return y


def snr(truth, estimate):
    return 20 * np.log10(np.linalg.norm(truth) / (np.linalg.norm(truth - estimate) + 1e-300))


def matching_pursuit(x, atoms, count):
    """(atom, start, amplitude) of each pick. Only the starts that a pick touches are redone."""
    residual, length, picks = x.copy(), atoms.shape[1], []
    windows, filters = sliding_window_view(residual, length), atoms.conj().T
    best = abs(windows @ filters).max(axis=1)
    for _ in range(count):
        start = best.argmax()
        products = windows[start] @ filters
        atom = abs(products).argmax()
        picks.append((atom, start, products[atom]))
        residual[start : start + length] -= products[atom] * atoms[atom]
        touched = slice(max(start - length + 1, 0), start + length)
        best[touched] = abs(windows[touched] @ filters).max(axis=1)
    return picks


def _kernel_widths(x, length):
    """For each window, four times its largest median of 21 magnitudes."""
    medians = np.partition(sliding_window_view(abs(x), 21), 10, axis=1)[:, 10]
    return 4 * sliding_window_view(medians, length - 20).max(axis=1)


def _fit(windows, shapes, c, alpha, beta):
    """Three safeguarded reweighted steps for each row: the amplitudes, and their gains."""

    def judge(c):
        error = windows - c[:, None] * shapes
        size = abs(error) / beta
        similarity = np.exp(-(size**alpha))
        pull = shapes * similarity * np.maximum(size, 1e-3) ** (alpha - 2)
        return similarity.sum(1), (pull * error).sum(1) / ((pull * shapes).sum(1) + 1e-300)

    value, step = judge(c)
    for _ in range(3):
        tried, onward = judge(c + step)
        better = tried >= value
        c, value = c + better * step, np.maximum(tried, value)
        step = np.where(better, onward, step / 2)
    return c, value - np.exp(-((abs(windows) / beta) ** alpha)).sum(1)


def gcmp(x, atoms, count):
    """The default method for real, noisy signals, with one kernel width for each window."""
    residual, length, picks = x.copy(), atoms.shape[1], []
    windows = sliding_window_view(residual, length)
    beta, guess, promise = np.zeros((3, len(windows)))
    choice = np.zeros(len(windows), int)

    def screen(first, stop):
        part = slice(max(first, 0), min(stop, len(windows)))
        beta[part] = _kernel_widths(residual[part.start : part.stop + length - 1], length)
        weights = np.exp(-np.minimum((windows[part] / beta[part, None]) ** 2, 100))
        products = (weights * windows[part]) @ atoms.T
        choice[part] = abs(products).argmax(axis=1)
        best = products[np.arange(len(products)), choice[part]]
        guess[part] = best / weights.mean(axis=1)
        promise[part] = guess[part] * best

    screen(0, len(windows))
    while len(picks) < count and promise.any():
        top = promise.argmax()
        first = max(top - length // 2, 0)
        starts = first + np.argsort(-promise[first : top + length // 2 + 1])[:8]
        shapes = atoms[choice[starts]]
        c, gain = _fit(windows[starts], shapes, guess[starts], 1, beta[top])
        k = gain.argmax()
        narrow = _kernel_widths(windows[starts[k]] - c[k] * shapes[k], length)[0]
        c, gain = _fit(windows[starts], shapes, c, 2, min(narrow, beta[top]))
        k = gain.argmax()
        if gain[k] > 0 and c[k] ** 2 >= promise[top] / 4:
            picks.append((choice[starts[k]], starts[k], c[k]))
            residual[starts[k] : starts[k] + length] -= c[k] * shapes[k]
            screen(starts[k] - length + 1, starts[k] + length)
        else:
            promise[top] = c[k] ** 2 * (gain[k] > 0)
    return picks


def by_trial(x, atoms, count, beta, printed=False):
    """Every atom at every start, under the Gaussian kernel exp(−(e/β)²).

    As `printed`, atoms have amplitude 1 while they are tried, and then their correntropy.
    Otherwise each tries 40 amplitudes up to ±1, and the largest gain wins.
    """
    residual, length, picks = x.astype("f"), atoms.shape[1], []
    tried = np.ones(1) if printed else np.linspace(-1, 1, 40)
    shapes = (tried[:, None, None] * atoms).reshape(-1, length).astype("f")
    windows = sliding_window_view(residual, length)
    best, choice = np.zeros(len(windows)), np.zeros(len(windows), int)

    def similarity(errors):
        return np.exp(-np.minimum((errors / beta) ** 2, 50)).mean(axis=-1)

    touched = range(len(windows))
    for _ in range(count):
        for t in touched:
            values = similarity(windows[t] - shapes) - (0 if printed else similarity(windows[t]))
            best[t], choice[t] = values.max(), values.argmax()
        start = best.argmax()
        size, atom = divmod(choice[start], len(atoms))
        picks.append((atom, start, best[start] / beta / np.pi**0.5 if printed else tried[size]))
        residual[start : start + length] -= picks[-1][2] * atoms[atom]
        touched = range(max(start - length + 1, 0), min(start + length, len(windows)))
    return picks


def blank(x):
    """A blanker that follows the signal's envelope, as one with a fixed level cuts the atoms."""
    envelope = scipy.ndimage.maximum_filter1d(scipy.ndimage.median_filter(abs(x), 15), 15)
    return np.where(abs(x) > 2 * envelope, 0, x)


def add_noise(random, clean, snr_db, share=0.1, impulse=100):
    """The paper's equation 5: a variance of 0.1, and a `share` of samples at ±`impulse`."""
    struck = (random.random(len(clean)) < share) * random.choice([-impulse, impulse], len(clean))
    noise = random.normal(struck, 0.1**0.5)
    return clean + noise * np.linalg.norm(clean) / np.linalg.norm(noise) / 10 ** (snr_db / 20)


def experiment_a(random, atoms, repeats=1):
    """Each atom once in every 5,000 samples, apart from the others: the signal and its picks."""
    count, length = len(atoms) * repeats, atoms.shape[1]
    gaps = np.sort(random.integers(0, 5000 * repeats - count * length + 1, count))
    starts, order = gaps + length * np.arange(count), random.permutation(count) % len(atoms)
    picks = list(zip(order, starts, random.random(count), strict=True))
    return synthesis(picks, atoms, 5000 * repeats), picks
