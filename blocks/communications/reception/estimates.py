"""First estimates from symbols whose timing is right: carrier, preamble and channel."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..stages.constant_modulus import blind_taps

MAX_CARRIER = 0.07
"""The largest carrier offset that is searched for, as a share of the symbol rate."""
_CLEAR_LINE = 30  # a spectral line with this many times the noise's power needs no more symbols
_FEWEST_SYMBOLS = 128  # in which a line is looked for
_SEARCHED = 256  # the most symbols of a preamble that are looked for
_NEAR = 8  # the preamble is checked at each place within so many symbols of the burst's start
_CANDIDATES = 8  # and at so many others
_RISK = 0.003  # that random symbols pass for the preamble
_AS_GOOD = 0.85  # of the best match; the first such wins, as each frame may repeat the preamble
_TAPS = 11  # of the first estimates of the channel and its inverse
_SYMBOLS_PER_TAP = 8


def carrier_of(tone: NDArray[Any], power: int) -> tuple[float, float]:
    """Return the carrier in radians a symbol, from a tone at `power` times its frequency.

    The second result is the share of the energy that is in the tone.
    """
    size = 4 << len(tone).bit_length()
    sizes = abs(np.fft.fft(tone, size))
    most = min(int(MAX_CARRIER * power * size), size // 2 - 1)
    bins = np.arange(-most, most + 1)
    peak = bins[sizes[bins].argmax()]
    before, top, after = sizes[[peak - 1, peak, peak + 1]]
    if not (top and (curvature := 2 * top - before - after) > 0):
        return 0.0, 0.0
    place = peak + np.clip((after - before) / (2 * curvature), -0.5, 0.5)
    return math.tau * place / size / power, top**2 / len(tone) / np.vdot(tone, tone).real


def _limited(symbols: NDArray[Any], largest: float) -> Any:
    """Return symbols at unit power, with those that lie far beyond `largest` pulled in."""
    sizes = abs(symbols)
    level = math.sqrt(np.mean(sizes.clip(max=3 * np.sort(sizes)[len(sizes) // 2]) ** 2)) or 1
    return symbols / np.maximum(sizes / (1.3 * largest), level)


def blind_carrier(symbols: NDArray[Any], alphabet: Any) -> float:
    """Return the carrier at the start, from the line in a power of the symbols.

    Doppler drift smears the line, so it takes no more symbols than it needs.
    """
    tone, count = _limited(symbols, alphabet.largest) ** alphabet.symmetry, _FEWEST_SYMBOLS
    while True:
        frequency, share = carrier_of(tone[:count], alphabet.symmetry)
        if share * count > _CLEAR_LINE or count >= len(tone):
            return frequency
        count *= 2


def find_preamble(symbols: NDArray[Any], preamble: NDArray[Any], expected: int) -> int | None:
    """Return where the preamble starts, if it is there. Far from `expected` takes more proof."""
    known = preamble[: min(_SEARCHED, len(symbols) - expected)]
    symbols = _limited(symbols, abs(known).max() + 1)
    # Products of neighbours do not depend on the carrier, but are noisier.
    steps = symbols[1:] * symbols[:-1].conj(), known[1:] * known[:-1].conj()
    matches = abs(np.correlate(*steps))
    near = np.arange(max(expected - _NEAR, 0), min(expected + _NEAR, len(matches)))
    places = np.union1d(np.argsort(-matches)[:_CANDIDATES], near)
    tones = sliding_window_view(symbols, len(known))[places] * known.conj()
    size = 2 << (len(known) - 1).bit_length()
    most = math.ceil(MAX_CARRIER * size)
    lines = abs(np.fft.fft(tones.astype("F"), size)[:, np.arange(-most, most + 1)]).max(axis=1)
    shares = lines**2 / np.maximum(len(known) * np.vecdot(tones, tones).real, 1e-300)
    # Real symbols match by chance as often as half as many complex ones.
    freedom = len(known) if known.imag.any() else len(known) / 2
    chances = (abs(places - expected) + _NEAR) * (1 + 2 * MAX_CARRIER * len(known))
    shares[(1 - shares.clip(max=1)) ** freedom * chances > _RISK] = 0
    if not shares.any():
        return None
    first = places[(shares >= _AS_GOOD * shares.max()).argmax()]
    return int(places[(shares * (abs(places - first) < len(known))).argmax()])


def echoes_of(symbols: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    """Return the least-squares channel from the known symbols, with as many taps as they allow."""
    known = known[: min(_SEARCHED, len(symbols))]
    reach = min(len(known) // _SYMBOLS_PER_TAP, _TAPS) // 2
    rows = sliding_window_view(known.astype(complex), 2 * reach + 1)[:, ::-1]
    # The ridge settles a periodic preamble, which cannot tell all echoes apart.
    gram = rows.conj().T @ rows + np.diag(1 + np.arange(-reach, reach + 1.0) ** 2)
    return np.linalg.solve(gram, rows.conj().T @ symbols[reach : reach + len(rows)])


def constant_modulus_taps(symbols: NDArray[Any], alphabet: Any) -> Any:
    """Return Godard's blind equalizer, or None for too few symbols."""
    if len(symbols) < _SYMBOLS_PER_TAP * _TAPS or not symbols.any():
        return None
    spinning = alphabet.copy()
    spinning.on_a_line = False  # as the carrier may still turn the line
    return blind_taps(_limited(symbols, 2 * alphabet.largest), spinning, _TAPS, 1)[::-1]


def inverse_of(taps: NDArray[Any]) -> NDArray[Any]:
    """Return the channel that an equalizer undoes. Both are centred."""
    spectrum = np.fft.fft(taps, 8 * len(taps))
    powers = abs(spectrum) ** 2
    echoes = np.fft.ifft(spectrum.conj() / (powers + 0.01 * powers.mean()))
    return np.roll(echoes, len(taps) - 1)[: len(taps)]
