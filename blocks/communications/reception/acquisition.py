"""From a burst and its clock to a lock: the carrier, the channel, and the first symbol.

The burst's opening stretch is read through a plain matched filter. That gives up to three guesses
at its carrier and channel. Each is tried by demodulating the stretch, and the best is kept.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..stages.backlog import Backlog
from ..stages.lock import is_evident, phase_error
from .baseband import CELL, blank_outliers
from .channel_model import FIRST_NOISE
from .estimates import (
    blind_carrier,
    carrier_of,
    constant_modulus_taps,
    echoes_of,
    find_preamble,
    inverse_of,
)
from .loops import BLOCK, new_state
from .search import Burst
from .tracking import Outputs, Tracker

NEVER = 2**62
_LOCKED = 6.5  # standard errors of the evidence of lock; fitting noise gives it up to 6
_LOCKED_WITH_PREAMBLE = 4.5  # having found that is proof already
_FAINTEST = 0.15  # of the mean evidence: what a BPSK symbol has at a sixth of its level
_SEAM = 32  # symbols: a burst that starts so soon after another is taken to continue it
_REGULAR, _LONE_LINE = 0.5, 10  # a tone has steps this alike, and a line this far over any other
_QUIET = 0.3  # of the louder half's mean power, which is about 0.4 of the mean
_SHORTEST_GAP = 12  # quiet symbols that end a burst
_CLEAN = 0.03  # noise below this share of the points' squared spacing needs no better guess
_MOST_PASSES = 6
_PROGRESS = 0.85  # a pass that leaves more than this share of the noise is the last
_SETTLED = 0.5  # so is a clean one after which the pulse moves by this share of the noise or less
_PHASE_SYMBOLS = 64  # from which the first phase is taken
_LEVEL_SYMBOLS = 384  # and the first gain: to 1.5% in QAM
_CLEAR_OFFSET = 3  # standard errors
_NO_ECHO = np.ones(1)


class Guess(NamedTuple):
    """A carrier in radians a symbol, and a channel with a tap for each symbol."""

    frequency: float
    echoes: NDArray[Any]


class Ending(NamedTuple):
    """The first symbol after a burst: its sample, and the carrier's phase and the pulse there."""

    time: float
    phase: float
    taps: NDArray[Any]


class Trial(NamedTuple):
    """How a guess did, and what was learned from it."""

    noise: float
    start: Any
    """The tracker's state at the burst's start."""
    taps: NDArray[Any]
    evidence: NDArray[Any]
    """Of lock, in the block before symbol 0."""


def _loud_part(symbols: NDArray[Any], earliest: int) -> tuple[int, int]:
    """Find a burst's edges by its power, as the search knows them only roughly.

    It put the start after the first block. The last burst ended at `earliest`.
    """
    powers = abs(symbols) ** 2
    opening = np.sort(powers[BLOCK : 2 * BLOCK])
    usual = np.minimum(opening[len(opening) // 2 :], 3 * opening[len(opening) * 9 // 10]).mean()
    sums = np.cumsum(np.append(0, powers.clip(max=usual) - _QUIET * usual))
    latest = BLOCK + len(opening) * 3 // 4
    low = min(max(earliest, 0), latest - 1)
    first = low + int(sums[low:latest].argmin())
    if first < BLOCK // 4 and earliest < 0:  # the noise is about as loud as the signal
        first = BLOCK
    sums = sums[first:]
    (gaps,) = np.nonzero(np.maximum.accumulate(sums) - sums > _SHORTEST_GAP * _QUIET * usual)
    stop = first + int(sums[: gaps[0] if len(gaps) else None].argmax())
    return (first, stop) if stop - first >= _SEAM else (BLOCK, len(symbols))


def _offset_line(samples: NDArray[Any], symbols: int) -> tuple[complex, complex, NDArray[Any]]:
    """Return the radio's offset at the first sample, its slope, and the samples without it."""
    times = np.arange(len(samples)) - (len(samples) - 1) / 2
    mean, slope = samples.mean(), samples @ times / (times @ times)
    # Random symbols have a mean and a slope too, so only clear ones are taken.
    by_chance = _CLEAR_OFFSET * (samples - slope * times).std() / math.sqrt(symbols)
    mean, slope = mean * (abs(mean) > by_chance), slope * (abs(slope) * times.std() > by_chance)
    return mean + slope * times[0], slope, samples - mean - slope * times


def _starts_later(evidence: NDArray[Any]) -> bool:
    """Return whether a stretch opens with noise, as it does after a false sighting."""
    opening, rest = evidence[:BLOCK], evidence[len(evidence) // 2 :]
    is_strong = rest.mean() * math.sqrt(len(opening)) > _LOCKED * rest.std()
    return bool(is_strong and opening.mean() < rest.mean() / 3)


class Acquisition:
    """One attempt to lock on to a burst. Symbol 0 is the burst's own, or the preamble's first."""

    def __init__(self, tracker: Tracker, backlog: Backlog, burst: Burst):
        self.tracker, self.backlog, self.burst = tracker, backlog, burst
        first = math.floor(burst.time)
        cells = math.ceil(burst.symbols * burst.period / CELL)
        samples = blank_outliers(backlog.between(first - CELL, first + (cells + 1) * CELL), CELL)
        self.offset, self.offset_slope, self.samples = _offset_line(samples, burst.symbols)
        self.origin = first
        """The sample at which the offset is given."""
        self.gain, self.residual_noise = 1 / (self.samples.std() or 1), 1.0

    def lock(self, preamble: NDArray[Any], previous: Ending) -> bool:
        """Leave the tracker ahead of the burst's first symbol, and return whether that worked."""
        tracker, best = self.tracker, None
        tracker.known = preamble[:0]
        symbols = self._matched(0.0, _NO_ECHO)
        first, stop = _loud_part(symbols, BLOCK + self._symbol_at(previous.time))
        if len(preamble) and (found := find_preamble(symbols[:stop], preamble, first)) is not None:
            tracker.known, first = preamble, found
        time, period, _ = self.burst
        self.burst = Burst(time + (first - BLOCK) * period, period, stop - first)
        symbols = symbols[first:stop]
        examples = tracker.state.examples
        for guess in self._guesses(symbols):
            trial = self._try(guess, examples)
            if trial and (best is None or trial.noise < best.noise):
                best = trial
            if best and self._is_clean(best.noise):
                break
        if best:
            self._rewind(best, previous)
        return best is not None

    def _is_clean(self, noise: float) -> bool:
        return bool(noise < _CLEAN * self.tracker.alphabet.spacing**2)

    def _symbol_at(self, sample: float) -> int:
        return round((sample - self.burst.time) / self.burst.period)

    def _start(self, frequency: float, phase: float = 0.0) -> Any:
        """Return a state one block ahead of symbol 0, in which the loops stand still."""
        state = new_state()
        state.index, state.period = -BLOCK, self.burst.period
        state.time = self.burst.time - BLOCK * self.burst.period
        state.phase, state.frequency = phase - BLOCK * frequency, frequency
        state.offset = self.offset + self.offset_slope * (state.time - self.origin)
        state.offset_slope, state.gain = self.offset_slope, self.gain
        state.noise, state.power, state.residual_noise = FIRST_NOISE, 1, self.residual_noise
        state.examples, state.confirmed = self.tracker.state.examples, -BLOCK
        return state

    def _read(self, state: Any, count: int, learns: bool) -> Outputs:
        """Demodulate from a state to the end of the block with the first `count` symbols."""
        tracker = self.tracker
        tracker.state = state.copy()
        tracker.use_model()
        tracker.state.fitted_noise = math.inf
        return tracker.run(self.backlog, 1 + math.ceil(count / BLOCK), int(learns))

    def _matched(self, frequency: float, echoes: NDArray[Any], most: int = NEVER) -> NDArray[Any]:
        """Return the stretch and the block before it, equalized for a channel, with no loop."""
        count = min(most, self.burst.symbols)
        self.tracker.model.start(echoes)
        symbols = self._read(self._start(frequency), count, learns=False).symbols
        self.residual_noise = self.tracker.state.residual_noise
        return symbols[: BLOCK + count].astype(complex)

    def _guesses(self, symbols: NDArray[Any]) -> Iterator[Guess]:
        """Guess from the preamble, from the symbols as they are, and after a blind equalizer."""
        known, alphabet = self.tracker.known[: len(symbols)], self.tracker.alphabet
        if len(known):
            frequency = carrier_of(symbols[: len(known)] * known.conj(), 1)[0]
            matched = self._matched(frequency, _NO_ECHO, len(known))
            yield Guess(frequency, echoes_of(matched[BLOCK:], known))
        yield Guess(blind_carrier(symbols, alphabet), _NO_ECHO)
        if (taps := constant_modulus_taps(symbols, alphabet)) is not None:
            opened = sliding_window_view(symbols, len(taps)) @ taps[::-1]
            frequency = blind_carrier(opened, alphabet)
            taps = constant_modulus_taps(self._matched(frequency, _NO_ECHO)[BLOCK:], alphabet)
            yield Guess(frequency, inverse_of(taps))

    def _try(self, guess: Guess, examples: int) -> Trial | None:
        """Demodulate the stretch until the channel's fit settles. Returns None without a lock."""
        tracker = self.tracker
        start = self._first_state(guess)
        start.first, start.stop = 0, self.burst.symbols
        noise = math.inf
        for _ in range(_MOST_PASSES):
            start.examples = examples  # so that no impulse counts twice
            tracker.examples_learned = min(tracker.examples_learned, examples)
            outputs, end = self._read(start, self.burst.symbols, learns=True), tracker.state
            own = slice(BLOCK, BLOCK + self.burst.symbols)
            errors = abs(outputs.symbols[own] - outputs.decisions[own]) ** 2
            noise, before = float(errors.clip(max=tracker.alphabet.spacing**2).mean()), noise
            end.noise = start.noise = max(min(noise, end.noise), 1e-6)
            start.residual_noise = end.residual_noise
            start.offset = end.first_offset - start.offset_slope * BLOCK * start.period
            is_settled = tracker.refit() < _SETTLED * noise and self._is_clean(noise)
            if is_settled or noise > _PROGRESS * before:
                break
        start.examples, evidence = examples, outputs.evidence[own]
        if not is_evident(evidence, _LOCKED_WITH_PREAMBLE if len(tracker.known) else _LOCKED):
            return None
        if _starts_later(evidence) or self._is_a_tone(outputs.decisions[own]):
            return None
        start.evidence, start.evidence_variance = evidence.mean(), evidence.var()
        return Trial(noise, start, tracker.model.taps, outputs.evidence[:BLOCK])

    def _is_a_tone(self, decisions: NDArray[Any]) -> bool:
        """Return whether the stretch is a bare carrier. Alternating symbols have two lines."""
        steps = decisions[1:] * decisions[:-1].conj()
        if abs(steps.sum()) < _REGULAR * abs(steps).sum():
            return False
        powers = abs(np.fft.fft(self.samples * np.hanning(len(self.samples)))) ** 2
        powers = powers[: len(powers) // 2] if self.tracker.band.is_real else powers  # no image
        powers = np.roll(powers, -powers.argmax())
        return bool(powers[0] > _LONE_LINE * powers[8:-8].max())

    def _first_state(self, guess: Guess) -> Any:
        """Start the model from a guess, and return a state with the gain and phase that suit it."""
        echoes, alphabet = guess.echoes / np.linalg.norm(guess.echoes), self.tracker.alphabet
        symbols = self._matched(guess.frequency, echoes, _LEVEL_SYMBOLS)[BLOCK:]
        level = math.sqrt(np.mean(abs(symbols).clip(max=3 * alphabet.largest) ** 2)) or 1.0
        first = symbols[:_PHASE_SYMBOLS]
        if len(known := self.tracker.known[: len(first)]):
            phase = np.angle(np.vdot(known, first[: len(known)]))
        else:
            phase = phase_error(first, 1 / level, alphabet)
        state = self._start(guess.frequency, float(phase))
        state.gain /= level
        state.residual_noise /= level**2
        return state

    def _rewind(self, trial: Trial, previous: Ending) -> None:
        """Put the tracker back to the start, and find the burst's first symbol."""
        tracker, state = self.tracker, trial.start
        tracker.state, tracker.model.taps = state, trial.taps
        tracker.model.design(state.noise)
        tracker.use_model()
        tracker.schedule(self.burst.symbols // BLOCK)
        state.stop = NEVER
        if not len(tracker.known):
            # The burst starts where the evidence begins to add up. If that is steady, the faint
            # symbols of a ramp can be told from noise too.
            share = min(max(2 * state.evidence_variance / state.evidence**2, _FAINTEST), 1 / 2)
            sums = np.cumsum(trial.evidence - share * state.evidence)
            first = int(sums.argmin()) + 1 - BLOCK
            earliest = self._symbol_at(previous.time)
            state.first = max(earliest if first < earliest + _SEAM else first, -BLOCK)
            if state.first == earliest:  # keep the rotation, as after a jump in level
                phase = state.phase + state.frequency * (earliest + BLOCK)
                lag = previous.phase - phase + np.angle(np.vdot(trial.taps, previous.taps))
                sector = math.tau / tracker.alphabet.rotations
                state.phase += sector * round(lag / sector)
        state.confirmed = state.first
