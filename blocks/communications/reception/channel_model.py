"""The pulse that a symbol leaves in the samples, and the equalizer that follows from it.

The samples are x[n] = Σ s[k] · h(n − t[k]) + noise, where h holds the transmitter's pulse and the
channel. It is kept as two taps a symbol. The equalizer is the matched filter, the interpolator and
the channel's inverse in one, so it works on samples that no filter has touched. Both are tabulated
for each fraction of a sample at which a symbol may lie.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, conj, load, store, total, zeros

from ..channel import interpolator
from ..pulses import root_raised_cosine

FIRST_NOISE = 0.03
"""The first equalizer is for so much noise, which makes it nearly the matched filter."""
_PHASES_PER_SYMBOL = 128  # rounding the timing to these leaves interference of about −42 dB
_LEAST_NOISE = 1e-3  # an equalizer for less noise than this would need more taps
_RIDGE = 0.25  # keeps an idle pattern, which has few frequencies, from changing the others
_PRIOR_SYMBOLS = 1024  # the first pulse counts as much as one that was measured on so many
_MEMORY = 8192  # symbols behind the pulse of a channel that does not change
_SIGNIFICANT = 2  # a change with this many times the energy that noise would give is real


class Filters(NamedTuple):
    """The tables that kernels use. The first three have a row for each fraction of a sample."""

    pulse: NDArray[np.complex64]
    equalizer: NDArray[np.complex64]
    gradient: NDArray[np.complex64]
    """The sum of the residual around each symbol, times that symbol's conjugate."""
    correlation: NDArray[np.complex64]
    """The sum of the symbols' products at each lag, from 0."""
    carrier: NDArray[np.complex64]
    """For real samples, the phasors that take a block of them to baseband. Else it is empty."""
    mixed: NDArray[np.complex64]
    """Scratch of the same length."""


@functools.lru_cache(8)
def _basis(samples_per_symbol: float, span: int) -> NDArray[np.float32]:
    """Return the weight of each tap in each entry of a table, as [fraction, sample, tap]."""
    phases = math.ceil(_PHASES_PER_SYMBOL / samples_per_symbol)
    # The pulse's outermost tenth is not worth a further set of lanes.
    width = LANES * math.ceil(0.9 * span * samples_per_symbol / LANES)
    offsets = np.arange(width) - (width // 2 - 1) - (np.arange(phases)[:, None] + 0.5) / phases
    distances = 2 * offsets[..., None] / samples_per_symbol - np.arange(-span, span)
    return np.asarray(interpolator(distances), np.float32)


class ChannelModel:
    """The pulse h, which is fitted to the decisions, and its linear MMSE equalizer."""

    def __init__(self, samples_per_symbol: float, rolloff: float, span: int):
        self.samples_per_symbol, self.span = samples_per_symbol, span
        self.basis = _basis(samples_per_symbol, span)
        self.ideal = root_raised_cosine(np.arange(-span, span) / 2, rolloff).astype(complex)
        self.shifted = np.add.outer(np.arange(2 * span), np.arange(0, 4 * span, 2))
        """Indices into the taps with zeros around them, with a column for each symbol's pulse."""
        tables = np.zeros((3, *self.basis.shape[:2]), np.complex64)
        sums = np.zeros(span, np.complex64)
        self.filters = Filters(tables[0], tables[1], tables[2], sums, sums[:0], sums[:0])
        self.taps, self.symbols_seen = self.ideal, 0.0
        self.gain = 1.0
        """An MMSE equalizer gives the symbols with this gain, which is below 1."""

    def start(self, echoes: NDArray[Any]) -> None:
        """Start from the ideal pulse behind a channel with a tap for each symbol, centred."""
        spaced = np.zeros(2 * len(echoes) - 1, complex)
        spaced[::2] = echoes
        self.taps = np.convolve(self.ideal, spaced)[len(echoes) - 1 :][: 2 * self.span]
        self.symbols_seen = _PRIOR_SYMBOLS
        self.design(FIRST_NOISE)

    def design(self, noise: float) -> None:
        """Fill the tables, for noise of this power relative to the symbols, and clear the sums."""
        count = len(self.taps)
        padded = np.zeros(3 * count, complex)
        padded[count : 2 * count] = self.taps
        pulses = padded[self.shifted]
        covariance = pulses @ pulses.conj().T
        covariance.flat[:: count + 1] += 2 * max(noise, _LEAST_NOISE)
        weights = np.linalg.solve(covariance, self.taps).conj()
        self.gain = float((weights @ self.taps).real)
        basis = self.basis.reshape(-1, count)
        per_sample = weights * (2 / self.samples_per_symbol)
        for table, taps in (self.filters.pulse, self.taps), (self.filters.equalizer, per_sample):
            parts = taps.astype(np.complex64).view(np.float32).reshape(-1, 2)
            np.matmul(basis, parts, out=table.view(np.float32).reshape(-1, 2))
        self.filters.gradient[:] = self.filters.correlation[:] = 0

    def refit(self, noise: float) -> float:
        """Move the pulse towards the least-squares fit. Returns the power of its change.

        A change that noise explains is averaged with the past, and counts as 0. A larger one is
        taken at once.
        """
        correlation = self.filters.correlation.astype(complex)
        if (symbols := correlation[0].real) < self.span:
            return 0.0
        lags = np.arange(self.span)[:, None] - np.arange(self.span)
        toeplitz = np.where(lags < 0, correlation[abs(lags)].conj(), correlation[abs(lags)])
        parts = self.filters.gradient.view(np.float32).reshape(-1, 2)
        gradient = (self.basis.reshape(len(parts), -1).T @ parts).view(np.complex64)
        gradient = gradient.reshape(self.span, 2) * (2 / self.samples_per_symbol)
        damped = toeplitz @ toeplitz + (_RIDGE * symbols) ** 2 * np.eye(self.span)
        change = np.linalg.solve(damped, toeplitz @ gradient).ravel()

        by_chance = 2 * noise * len(change) / symbols
        energy = np.vdot(change, change).real
        changed = bool(energy > _SIGNIFICANT * by_chance)
        step = symbols / (symbols + self.symbols_seen)
        if changed:
            step = max(step, 1 - by_chance / energy)
        self.taps = self.taps + step * change
        self.symbols_seen = min(symbols / step, _MEMORY)
        return float(energy / 2) if changed else 0.0

    def recentre(self) -> float:
        """Move a pulse that has drifted back by a tap. Returns by how many symbols it was late."""
        powers = abs(self.taps) ** 2
        centre = powers @ np.arange(-self.span, self.span) / powers.sum()
        if abs(centre) < 2:
            return 0.0
        self.taps = np.append(self.taps[1:], 0) if centre > 0 else np.append(0, self.taps[:-1])
        return math.copysign(0.5, centre)


# In these kernels, `places` has a row for each symbol: its first sample, and its row of the tables.
@kernel(inline=False)
def equalize(filters: Filters, places: NDArray[Any], x: NDArray[Any], y: NDArray[Any]) -> None:
    """Set each symbol to the product of its samples with the equalizer."""
    taps, width = filters.equalizer.reshape(-1), filters.equalizer.shape[1]
    samples = _at_baseband(filters, x)
    for k in range(len(places)):
        first, row = places[k, 0], places[k, 1] * width
        sums = load(taps, row) * load(samples, first)
        for n in range(LANES, width, LANES):
            sums += load(taps, row + n) * load(samples, first + n)
        y[k] = total(sums)


@kernel
def _at_baseband(filters: Filters, x: NDArray[Any]) -> NDArray[Any]:
    """Return the samples themselves, or for real ones their product with the carrier."""
    for n in range(0, len(filters.carrier), LANES):
        store(filters.mixed, n, load(x, n) * load(filters.carrier, n))
    return filters.mixed if len(filters.carrier) else x


@kernel(inline=False)
def subtract_pulses(
    filters: Filters, places: NDArray[Any], y: NDArray[Any], x: NDArray[Any]
) -> None:
    """Subtract each symbol's pulse from the samples."""
    taps, width, carrier = filters.pulse.reshape(-1), filters.pulse.shape[1], filters.carrier
    samples = filters.mixed if len(carrier) else x
    for n in range(0, len(carrier), LANES):
        store(samples, n, zeros(samples))
    # Pulses that follow each other in this order do not overlap, so none waits for the last.
    for start in range(LANES // 2):
        for k in range(start, len(places), LANES // 2):
            first, row = places[k, 0], places[k, 1] * width
            for n in range(0, width, LANES):
                store(samples, first + n, load(samples, first + n) - load(taps, row + n) * y[k])
    for n in range(0, len(carrier), LANES):
        pulses = load(samples, n) * conj(load(carrier, n))
        store(x, n, load(x, n) + (pulses + conj(pulses)) * 0.5)


@kernel(inline=False)
def add_to_fit(
    filters: Filters, places: NDArray[Any], sent: NDArray[Any], residual: NDArray[Any]
) -> None:
    """Add some symbols, and the residual around them, to the sums that `refit` uses."""
    gradient, width = filters.gradient.reshape(-1), filters.gradient.shape[1]
    samples = _at_baseband(filters, residual)
    for k in range(len(sent)):
        first, row = places[k, 0], places[k, 1] * width
        for n in range(0, width, LANES):
            product = load(samples, first + n) * conj(sent[k])
            store(gradient, row + n, load(gradient, row + n) + product)
    for lag in range(len(filters.correlation)):
        sums = zeros(sent)
        for k in range(0, len(sent), LANES):
            sums += load(sent, k + lag) * conj(load(sent, k))
        filters.correlation[lag] += total(sums)
