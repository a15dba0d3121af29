"""The receiver's three conditions: searching for a burst, acquiring it, and following it."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..stages.alphabet import measure_alphabet
from ..stages.backlog import Backlog
from .acquisition import Acquisition, Ending
from .baseband import Band
from .channel_model import ChannelModel
from .loops import BLOCK
from .search import HOP, LONGEST, STEP, Search, Sighting
from .tracking import Tracker

_HISTORY = 3 * LONGEST * HOP  # symbols before the search's place that acquisition may go back to
_FEWEST_SYMBOLS = 32  # of a burst that is worth an attempt
_GUARD = 4  # extra symbols at an edge that only the evidence marks, and more if that is weak


class Summary(NamedTuple):
    """A burst that has ended. Times are in baseband samples, and means are over its blocks."""

    time: float
    length: int
    period: float
    frequency: float
    noise: float
    has_preamble: bool


class Piece(NamedTuple):
    """Symbols of one burst, at unit power."""

    symbols: NDArray[Any]
    variances: NDArray[Any]
    log: NDArray[Any]
    """As in the tracker's `Outputs`."""
    summary: Summary | None
    """Given with the burst's last piece."""


class _Following:
    """A burst under way. It holds symbols back until the lock has been confirmed after them."""

    def __init__(self, tracker: Tracker, earliest: float):
        self.tracker, state = tracker, tracker.state
        self.guard = min(_GUARD + round(8 * state.evidence_variance / state.evidence**2), BLOCK)
        self.first = state.first
        if not len(tracker.known):
            allowed = state.index + round((earliest - state.time) / state.period)
            self.first = max(state.first - self.guard, state.index, min(allowed, state.first))
        self.time = state.time + (self.first - state.index) * state.period
        self.next = self.first
        """The number of the next symbol to give."""
        self.symbols, self.variances = np.zeros(0, "F"), np.zeros(0, "f")
        self.phase_index, self.phase, self.frequency = state.index, state.phase, state.frequency
        self.periods, self.frequencies, self.blocks = 0.0, 0.0, 0
        """Sums over the blocks so far."""

    def advance(self, backlog: Backlog, end: float) -> Piece | None:
        """Demodulate some more, if there are samples. No symbol lies beyond the sample `end`."""
        outputs, state = self.tracker.follow(backlog), self.tracker.state
        if not len(outputs.log):
            return None
        symbols = np.concatenate([self.symbols, outputs.symbols])
        variances = np.concatenate([self.variances, outputs.variances])
        origin, stop, summary = state.index - len(symbols), state.confirmed, None
        log = outputs.log[int(state.index == len(outputs.symbols) - BLOCK) :]  # without the lead-in
        # Added in order, so that the result does not depend on the chunks.
        self.periods = reduce(add, log["period"].tolist(), self.periods)
        self.frequencies = reduce(add, log["frequency"].tolist(), self.frequencies)
        self.blocks += len(log)
        # The carrier at the start of the block with the last confirmed symbol.
        if (row := (state.confirmed - state.index) // BLOCK + len(outputs.log)) >= 0:
            row = min(row, len(outputs.log) - 1)
            self.phase_index = state.index - (len(outputs.log) - row) * BLOCK
            self.frequency, self.phase = outputs.log[row].frequency, outputs.log[row].phase
        if state.lost or state.time > end:
            # A lock that gave out before it had confirmed a symbol was no burst.
            stop = stop + self.guard if stop > state.first else self.first
            stop = min(stop, state.index, self.index_at(end))
            period, frequency = state.period, state.frequency
            if self.blocks:
                period, frequency = self.periods / self.blocks, self.frequencies / self.blocks
            noise = state.confirmed_errors / max(state.confirmed - state.first, 1)
            length = max(stop, self.next) - self.first
            summary = Summary(
                self.time, length, period, frequency, noise, bool(len(self.tracker.known))
            )
        given = slice(self.next - origin, max(stop, self.next) - origin)
        self.symbols, self.variances = symbols[given.stop :], variances[given.stop :]
        self.next = max(stop, self.next)
        return Piece(symbols[given], variances[given], log, summary)

    def ending(self) -> Ending:
        """Return what a burst that goes on from here needs to know."""
        phase = self.phase + self.frequency * (self.next - self.phase_index)
        return Ending(self.next_time, phase, self.tracker.model.taps)

    def index_at(self, sample: float) -> int:
        """Return the number of the first symbol beyond a sample."""
        state = self.tracker.state
        return int(state.index + math.ceil(min((sample - state.time) / state.period, BLOCK)))

    @property
    def next_time(self) -> float:
        """The sample at which the next symbol lies."""
        state = self.tracker.state
        return float(state.time + (self.next - state.index) * state.period)


class Demodulator:
    """Turns baseband samples into pieces of bursts. Its results do not depend on the chunks."""

    def __init__(
        self,
        band: Band,
        points: NDArray[Any],
        preamble: NDArray[Any],
        rolloff: float,
        span: int,
        removes_impulses: bool,
    ):
        alphabet, self.preamble = measure_alphabet(points, np.complex64)[0], preamble
        if not alphabet.symmetry:
            raise BlockError(
                "has no symmetry by which to find its carrier.", parameter="constellation"
            )
        model = ChannelModel(band.samples_per_symbol, rolloff, span)
        self.tracker = Tracker(band, model, alphabet, removes_impulses)
        self.search = Search(band, rolloff)
        self.history = math.ceil(_HISTORY * band.samples_per_symbol)
        self.backlog = Backlog(-self.history, complex)
        self.backlog.extend(np.zeros(self.history))
        self.sighting: Sighting | None = None
        self.burst: _Following | None = None
        self.ending, self.end = Ending(0.0, 0.0, 0 * model.taps), math.inf
        """Where the last burst ended, and the signal's last sample."""
        self.failures = 0
        """Of the attempts since the search last saw nothing."""

    def feed(self, samples: NDArray[Any]) -> Iterator[Piece]:
        """Take more samples, and give what they complete."""
        search, backlog = self.search, self.backlog
        place = self.burst.next_time if self.burst else search.sample_of(search.next)
        backlog.forget(math.floor(place) - self.history)
        backlog.extend(samples)
        while True:
            if self.burst:
                if (piece := self.burst.advance(backlog, self.end)) is None:
                    return
                if piece.summary:
                    self.ending, self.burst = self.burst.ending(), None
                    search.restart(self.ending.time)
                yield piece
            elif self.sighting:
                if (
                    search.sample_of(self.sighting.stop + LONGEST) + 2 * self.tracker.reach
                    > backlog.stop
                ):
                    return
                self._acquire(self.sighting)
            else:
                needed = search.sample_of(search.next + STEP) + self.tracker.reach
                if needed > backlog.stop or search.sample_of(search.next - 2) > self.end:
                    return
                self.sighting = search.step(backlog)
                self.failures *= self.sighting is not None

    def flush(self) -> Iterator[Piece]:
        """End the signal, and give the rest."""
        self.end = self.backlog.stop
        yield from self.feed(np.zeros(self.history))

    def _acquire(self, sighting: Sighting) -> None:
        """Try to lock on to what was sighted. If that fails, the search goes on behind it."""
        self.sighting = None
        for burst in self.search.measure(self.backlog, sighting):
            if burst.symbols < _FEWEST_SYMBOLS:
                continue
            attempt = Acquisition(self.tracker, self.backlog, burst)
            if attempt.lock(self.preamble, self.ending):
                self.burst, self.failures = _Following(self.tracker, self.ending.time), 0
                return
        # Attempts are slow, so on a signal that defeats them they come ever farther apart.
        skipped = min(2**self.failures - 3, LONGEST)
        self.search.restart(self.search.sample_of(sighting.stop + skipped))
        self.failures = min(self.failures + 1, LONGEST.bit_length())
