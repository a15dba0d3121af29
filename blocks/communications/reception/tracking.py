"""Working through a burst a block at a time: equalize, remove impulses, decide, and learn."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, times

from ..stages.backlog import Backlog
from ..stages.records import record_type
from .baseband import Band
from .channel_model import ChannelModel, add_to_fit, equalize, subtract_pulses
from .impulses import Workspace, blank_beyond, remove_impulses, workspace
from .loops import BLOCK, advance, follow_carrier, follow_offset, new_state, watch
from .review import review
from .search import MAX_CLOCK
from .shapes import REACH, Shapes, keep_examples, learn_shapes, one_sample_shapes

_CEILING = 1e4  # times the signal's rms; single precision cannot cancel a larger impulse
_LEARNING_BLOCKS = 16  # of the blocks between two fits of the channel, at most so many are learned
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 2, 256  # blocks between two fits
_LEAST_VISIBLE = 0.02  # of an impulse that is no wider in frequency than the signal
_EXAMPLE = 14  # times the power: no wrong decision leaves such a peak in the residual
_STRUCK = 7  # times the noise: a residual beyond this is left out of the channel's fit
_SINGLE_SAMPLE = 0.95  # of an impulse's energy; one that is wider cannot be reviewed
_NOISE_RISE = 1.5  # noise that has risen by this factor calls for a fit at once
_LOG = record_type(time="f8", period="f8", phase="f8", frequency="f8", noise="f8", impulses="i8")


class Outputs(NamedTuple):
    """What some blocks gave. The first four have an item for each symbol."""

    symbols: NDArray[np.complex64]
    decisions: NDArray[np.complex64]
    variances: NDArray[np.float32]
    evidence: NDArray[np.float32]
    log: NDArray[Any]
    """A record for each block, of the state at its start and the number of its impulses."""


class _Scratch(NamedTuple):
    """A block's samples, and its symbols with a margin to either side."""

    x: NDArray[np.complex64]
    y: NDArray[np.complex64]
    variances: NDArray[np.float32]
    places: NDArray[np.int64]
    phasors: NDArray[np.complex128]
    ones: NDArray[np.complex128]


class Tracker:
    """Demodulates from the point that `state` describes, and keeps the channel model up to date."""

    def __init__(self, band: Band, model: ChannelModel, alphabet: Any, removes_impulses: bool):
        self.band, self.model, self.alphabet = band, model, alphabet
        self.removes_impulses = removes_impulses
        self.state, self.known = new_state(), np.zeros(0, np.complex64)
        self.shapes, self.examples_learned = one_sample_shapes(), 0
        self.interval = self.blocks_left = _SHORTEST_INTERVAL
        width, period = model.basis.shape[1], model.samples_per_symbol * (1 + 2 * MAX_CLOCK)
        self.margin = math.ceil(width / model.samples_per_symbol)
        symbols = BLOCK + 2 * self.margin
        samples = LANES * (math.ceil((symbols * period + width) / LANES) + 1)
        self.reach = samples
        """A block needs no sample that is farther than this from its first symbol."""
        self.work = workspace(samples, symbols)
        if band.is_real:
            carrier, mixed = np.zeros((2, samples), "F")
            model.filters = model.filters._replace(carrier=carrier, mixed=mixed)
        self.scratch = _Scratch(
            np.zeros(samples, "F"),
            np.zeros(symbols, "F"),
            np.zeros(symbols, "f"),
            np.zeros((symbols, 2), np.int64),
            np.zeros(LANES, "D"),
            np.ones(samples, "D"),
        )

    def run(self, backlog: Backlog, most: int, learn_every: int) -> Outputs:
        """Do up to `most` blocks, as far as there are samples and the lock holds.

        It also stops where the noise has risen. With a `learn_every` of 0 it learns nothing.
        """
        pairs: list[Any] = [*np.empty((2, most * BLOCK), "F"), *np.empty((2, most * BLOCK), "f")]
        outputs = Outputs._make([*pairs, np.empty(most, _LOG)])
        done = _track(
            backlog.between(backlog.first, backlog.stop), backlog.first, self.band, self.state,
            self.known, self.alphabet, self.model.filters, self.shapes, self.scratch, self.work,
            self.removes_impulses, learn_every, outputs,
        )  # fmt: skip
        return Outputs._make([*(row[: done * BLOCK] for row in pairs), outputs.log[:done]])

    def follow(self, backlog: Backlog) -> Outputs:
        """Run up to the next fit of the channel. Fits come the more often the more it changes."""
        outputs = self.run(backlog, self.blocks_left, max(self.interval // _LEARNING_BLOCKS, 1))
        self.blocks_left -= len(outputs.log)
        worse = self.state.noise > _NOISE_RISE * self.state.fitted_noise
        if (worse or not self.blocks_left) and not self.state.lost:
            interval = self.interval // 4 if self.refit() or worse else 3 * self.interval
            self.schedule(min(interval, _LONGEST_INTERVAL))
        return outputs

    def schedule(self, interval: int) -> None:
        """Have the next fit after so many blocks."""
        self.interval = self.blocks_left = max(interval, _SHORTEST_INTERVAL)

    def refit(self) -> float:
        """Fit the channel and the impulses' shapes. Returns what `ChannelModel.refit` does."""
        state = self.state
        change = self.model.refit(state.noise)
        state.time += self.model.recentre() * state.period
        self.model.design(state.noise)
        # Learning the shapes is slow, so it waits for half as many examples again.
        fresh = state.examples - self.examples_learned
        if fresh > min(self.examples_learned // 2, 4 * len(self.shapes.examples)):
            learn_shapes(self.shapes, state.examples)
            self.examples_learned = state.examples
        self.use_model()
        return change

    def use_model(self) -> None:
        """Set the parts of the state that follow from the filters and the shapes."""
        state, filters = self.state, self.model.filters
        state.unbias, state.fitted_noise = 1 / self.model.gain, state.noise
        # What the symbols explain of an impulse, as a mean over their timing.
        pulse, equalizer = filters.pulse[0], filters.equalizer[0]
        atom = self.shapes.atoms[0]
        if self.band.is_real:
            atom = atom * np.exp(-2j * np.pi * self.band.centre * np.arange(LANES))
        explained = np.convolve(equalizer, atom[::-1]) @ np.convolve(pulse, atom[::-1].conj())
        share = (2 if self.band.is_real else 1) * explained.real / self.model.samples_per_symbol
        state.visible = max(1 - share, _LEAST_VISIBLE)


@kernel(inline=False)
def _track(
    samples: NDArray[Any],
    origin: int,
    band: Band,
    state: Any,
    known: NDArray[Any],
    alphabet: Any,
    filters: Any,
    shapes: Shapes,
    scratch: _Scratch,
    work: Workspace,
    removes_impulses: bool,
    learn_every: int,
    outputs: Outputs,
) -> int:
    """Demodulate blocks into `outputs`, and return how many. `samples` starts at index `origin`."""
    x, y, variances, places, phasors, ones = scratch
    margin, (phases, width) = (len(y) - BLOCK) // 2, filters.pulse.shape
    for block in range(len(outputs.log)):
        start = math.floor(state.time - margin * state.period) - width // 2 - 1
        if start - origin + len(x) > len(samples):
            return block
        _locate(state.time - start - margin * state.period, state.period, phases, width, places)
        for k in range(len(y)):
            variances[k] = 0
        frequency, per_sample = state.frequency, state.frequency / state.period
        phase = state.phase + per_sample * (start - state.time)
        phase += math.tau * (band.centre * start % 1)
        per_sample += math.tau * band.centre
        if band.is_real:  # real samples stay as they are, and the filters apply the carrier
            _turn_back(ones, (0j, 0j), math.sqrt(2), phase, per_sample, phasors, filters.carrier)
            phase = per_sample = 0.0
        offset = state.offset + state.offset_slope * (start - state.time), state.offset_slope
        _turn_back(samples[start - origin :], offset, state.gain, phase, per_sample, phasors, x)

        found = 0
        if removes_impulses:
            found = remove_impulses(x, y, variances, places, filters, shapes, work, state)
        else:
            equalize(filters, places, x, y)

        own, out = slice(margin, margin + BLOCK), slice(block * BLOCK, (block + 1) * BLOCK)
        symbols, decisions = outputs.symbols[out], outputs.decisions[out]
        spread, evidence = outputs.variances[out], outputs.evidence[out]
        for k in range(BLOCK):
            spread[k] = variances[margin + k]
        factor = follow_carrier(y[own], spread, known, alphabet, state, symbols, decisions)
        late, gain = watch(symbols, decisions, spread, known, alphabet, state, evidence)

        if learn_every:  # from here on, x is the residual
            subtract_pulses(filters, places, y, x)
        # Only a locked receiver's decisions are worth a review, and not those of the preamble.
        reviews = found and abs2(shapes.atoms[0, REACH]) > _SINGLE_SAMPLE and state.evidence
        if learn_every and reviews and not state.lost:
            begun = min(max(len(known) - state.index, state.first - state.index, 0), BLOCK)
            decided = slice(margin + begun, margin + BLOCK)
            noise = state.residual_noise / state.visible
            given = symbols[begun:], decisions[begun:], spread[begun:]
            review(x, y[decided], places[decided], filters, alphabet, noise, given)

        # The confirmed symbols' residual teaches the offset, the channel and the impulses' shape.
        first = margin + max(state.first - state.index, 0)
        stop = margin + min(state.confirmed - state.index, BLOCK)
        if learn_every and first < stop:
            learns = state.index // BLOCK % learn_every == 0
            low, high = places[first, 0] + width // 2, places[stop - 1, 0] + width // 2
            if removes_impulses and learns:
                limit = _EXAMPLE * state.power
                state.examples = keep_examples(x, low, high, limit, shapes.examples, state.examples)
            if removes_impulses:
                noise = max(state.residual_noise / state.visible, 4 * state.noise)
                blank_beyond(x, _STRUCK * noise, x)
            if learns:
                add_to_fit(filters, places[first:stop], y[first:stop], x)
            turn = phase + per_sample * low
            follow_offset(state, _sum_before_turning(x[low:high], turn, per_sample, phasors))
        log = outputs.log[block]
        log.time, log.period, log.frequency = state.time, state.period, frequency
        log.phase, log.noise, log.impulses = state.phase, state.noise, found
        advance(state, frequency, factor * gain, late, band.samples_per_symbol)
        if state.lost or state.noise > _NOISE_RISE * state.fitted_noise:
            return block + 1
    return len(outputs.log)


@kernel
def _locate(time: float, period: float, phases: int, width: int, places: NDArray[Any]) -> None:
    """Give each symbol its first sample and its row of the tables. The first lies at `time`."""
    for k in range(len(places)):
        centre = time + k * period
        whole = int(centre)
        places[k, 0], places[k, 1] = whole - (width // 2 - 1), int((centre - whole) * phases)


@kernel(inline=False)
def _turn_back(
    samples: NDArray[Any],
    offset: tuple[complex, complex],
    gain: float,
    phase: float,
    frequency: float,
    phasors: NDArray[Any],
    x: NDArray[Any],
) -> None:
    """Fill `x` with the samples, less their offset and carrier, at unit level.

    `offset` is that of the first sample, and its slope. `phasors` gets the carrier's first turns.
    """
    step, phasor = cmath.rect(1.0, -frequency), 1 + 0j
    for n in range(LANES):
        phasors[n], phasor = phasor, phasor * step
    factor = cmath.rect(gain, -phase)
    for first in range(0, len(x), LANES):
        for n in range(LANES):
            centred = samples[np.uintp(first + n)] - offset[0] - times(offset[1], float(first + n))
            value = centred * (factor * phasors[n])
            real, imag = (
                min(max(value.real, -_CEILING), _CEILING),
                min(max(value.imag, -_CEILING), _CEILING),
            )
            x[np.uintp(first + n)] = complex(real, imag)
        factor *= phasor


@kernel(inline=False, reorder=True)
def _sum_before_turning(
    x: NDArray[Any], phase: float, frequency: float, phasors: NDArray[Any]
) -> complex:
    """Return the sum of samples as they were before `_turn_back`, which has filled `phasors`."""
    sums, factor, step = 0j, cmath.rect(1.0, phase), cmath.rect(1.0, LANES * frequency)
    for first in range(0, len(x), LANES):
        part = 0j
        for n in range(min(LANES, len(x) - first)):
            part += x[np.uintp(first + n)] * conj(phasors[n])
        sums, factor = sums + part * factor, factor * step
    return sums
