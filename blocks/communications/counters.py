"""Error rates, with confidence intervals that allow for errors that come in bursts."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, Auto, Block, BlockError, In, Inlet, Number, Param, state

from .alignment import Alignment, best_alignment
from .constellations import Decider, Name, decider_for, points_of, recognise
from .stages.backlog import Backlog

FRAME = 4096
"""Symbols are counted in frames of this many. The first also settles the constellation."""
GROUP = 128
"""Errors further apart than about this many symbols are taken as independent."""
LATEST = 2**16
"""`auto` finds decisions that are late by up to so many symbols, or early by a frame."""
_PIECE = 2**14  # symbols that are decided at a time, so that they stay in the cache
_MOST_WAITING = 2**27  # symbols of one input that wait for the other's
_BY_CHANCE = 0.7  # a group with this share of the errors of random decisions is out of step


def counted_example(length: int) -> dict[str, NDArray[Any]]:
    """Return noisy 16-QAM symbols and the true ones, for the conformance check."""
    random = np.random.default_rng(0)
    truth = random.choice(points_of("16qam"), length)
    return {"decisions": truth + 0.1 * random.standard_t(3, length), "truth": truth}


def _pooled(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    unit = "bit" if "bits" in reports[0] else "symbol"
    count, errors = (sum(report[key] for report in reports) for key in (f"{unit}s", "errors"))
    return {f"{unit}s": count, "errors": errors, f"{unit}_error_rate": errors / count}


class _ErrorCounter(Block, example_inputs=counted_example, pooled=_pooled):
    """Compares decisions with the truth. A subclass says what counts as an error."""

    constellation: Annotated[
        Name | Auto | Array,
        Param("The constellation's name or its points; `auto` recognises it in the truth"),
    ] = "auto"
    skip: Annotated[
        int, Param("Number of symbols to leave out at the start", unit="symbols", ge=0, le=2**53)
    ] = 0
    tail: Annotated[
        int,
        Param(
            "Number of symbols to leave out at the end, as they are still in the channel",
            unit="symbols",
            ge=0,
            le=2**20,
        ),
    ] = 0
    align: Annotated[
        int | Auto,
        Param(
            "`auto` finds the delay and the rotation, and again after each slip; a number is the "
            "longest delay to search for once, and 0 compares item by item",
            unit="symbols",
            ge=0,
            le=FRAME,
        ),
    ] = "auto"
    confidence: Annotated[float, Param("Confidence level of the reported interval", gt=0, lt=1)] = (
        0.95
    )

    decide: Decider | None = state(None)
    first_chunks: list[tuple[NDArray[Any], NDArray[Any]]] = state([])
    """What came before there was enough to tell the constellation."""
    found: Backlog = state()
    """The labels of the decisions that are still to be counted."""
    sent: Backlog = state()
    alignment: Alignment = state(Alignment())
    is_aligned: bool = state(False)
    frames_in_step: int = state(0)
    slips: int = state(0)
    symbols: int = state(0)
    errors: int = state(0)
    squares: int = state(0)
    """The sum over groups of their errors squared."""

    def setup(self, decisions: Inlet, truth: Inlet) -> None:
        # A receiver gives another number of symbols than were sent.
        endless = decisions.signal.endless or truth.signal.endless
        for inlet in decisions, truth:
            inlet.skip, inlet.free = self.skip, self.align == "auto" and not endless
        self.found, self.sent = Backlog(self.skip, np.uint8), Backlog(self.skip, np.uint8)

    def work(self, decisions: In[Number], truth: In[Number]) -> None:
        for first in range(0, max(len(decisions), len(truth)), _PIECE):
            found, sent = decisions[first : first + _PIECE], truth[first : first + _PIECE]
            if self.decide:
                self.take(self.decide, found, sent)
            else:
                self.first_chunks.append((found.copy(), sent.copy()))
                if sum(len(chunk) for _, chunk in self.first_chunks) >= FRAME:
                    self.start()
        if self.decide:
            self.count(self.decide, ended=False)

    def start(self) -> Decider:
        """Settle the constellation, and take in the first chunks."""
        decisions, truth = map(np.concatenate, zip(*self.first_chunks, strict=True))
        is_auto = isinstance(self.constellation, str) and self.constellation == "auto"
        self.decide = decider_for(recognise(truth[:FRAME]) if is_auto else self.constellation)
        self.first_chunks = []
        self.take(self.decide, decisions, truth)
        return self.decide

    def take(self, decide: Decider, decisions: NDArray[Any], truth: NDArray[Any]) -> None:
        """Keep the labels of some more symbols."""
        if (sent := decide.labels_if_held(truth)) is None:
            raise BlockError("does not hold all the symbols of 'truth'.", parameter="constellation")
        self.sent.extend(sent)
        self.found.extend(decide(decisions))
        if abs(self.sent.stop - self.found.stop) > _MOST_WAITING:
            raise BlockError(f"has {_MOST_WAITING:,} more symbols on one input than on the other.")

    def count(self, decide: Decider, ended: bool) -> None:
        """Count the frames that are complete, or at the end all that is left."""
        reach = FRAME if self.align == "auto" else self.align
        unscored = self.tail if self.align == "auto" else max(self.tail, self.align)
        while (first := self.found.first) < self.found.stop:
            sent_from = first - self.alignment.delay
            have = min(self.found.stop - first, self.sent.stop - sent_from - reach) - unscored
            if have < FRAME and not ended:
                return
            # Frames that are in step are counted many at a time, which is faster.
            count = min(max(have // FRAME, 1), self.frames_in_step + 1) * FRAME
            _, found, sent = self.pairs(decide, self.alignment, first, first + count, unscored)
            is_whole = self.is_aligned and len(found) == count
            if is_whole and (self.align != "auto" or self.out_of_step(found, sent) is None):
                wrong = self.compare(found, sent)
                self.frames_in_step += count // FRAME
            else:
                wrong = self.counted_frame(decide, first, unscored)
                count, self.frames_in_step = FRAME, 0
            self.found.forget(first + count)
            self.sent.forget(sent_from + count - LATEST)
            starts = np.arange(0, len(wrong), GROUP)
            groups = np.add.reduceat(wrong, starts, dtype=np.int16).astype(int)
            self.symbols += len(wrong)
            self.errors += int(groups.sum())
            self.squares += int(groups @ groups)

    def counted_frame(self, decide: Decider, first: int, unscored: int) -> NDArray[Any]:
        """Return the errors in each symbol of a frame, and align anew wherever that is needed."""
        stop, pieces = first + FRAME, []
        if self.align not in ("auto", 0) and not self.is_aligned:
            delays = range(-int(self.align), int(self.align) + 1)
            self.alignment, self.is_aligned = self.search(decide, first, stop, delays)[0], True
        while True:
            start, found, sent = self.pairs(decide, self.alignment, first, stop, unscored)
            lost = self.out_of_step(found, sent) if self.align == "auto" else None
            if lost is None:
                self.is_aligned |= bool(len(found))
                break
            at, delay = start + lost, self.alignment.delay
            other, is_clear = self.search(decide, at, stop, range(delay - FRAME, delay + LATEST))
            if not is_clear or other == self.alignment:
                break
            if self.is_aligned or lost:  # the slip lies where the old alignment stops matching
                matches = np.cumsum(
                    (found == sent)[: lost + GROUP] - (1 + 1 / len(decide.points)) / 2
                )
                kept = int(np.append(0, matches).argmax())
                pieces.append(self.compare(found[:kept], sent[:kept]))
                if not kept and len(pieces) > 1:  # the last search found this alignment
                    break
                first, self.slips = start + kept, self.slips + 1
            elif other.delay > first - FRAME:  # the symbols had not begun in the earlier frames
                self.symbols = self.errors = self.squares = 0
            self.alignment, self.is_aligned = other, True
        return np.concatenate([*pieces, self.compare(found, sent)])

    def pairs(
        self, decide: Decider, alignment: Alignment, first: int, stop: int, unscored: int
    ) -> tuple[int, NDArray[Any], NDArray[Any]]:
        """Return the labels of some decisions and of their symbols, and the first one's number."""
        delay, turn = alignment
        first = max(first, self.sent.first + delay)
        scored = min(self.found.stop, self.sent.stop) + max(delay, 0) - unscored
        stop = max(min(stop, self.found.stop, self.sent.stop + delay, scored), first)
        found = self.found.between(first, stop)
        if turn != 1:
            found = decide(decide.points * turn).astype(np.uint8)[found]
        return first, found, self.sent.between(first - delay, stop - delay)

    def out_of_step(self, found: NDArray[Any], sent: NDArray[Any]) -> int | None:
        """Return the start of the first group whose decisions are no better than chance."""
        if not len(found):  # the truth has run out, which a later start of the decisions explains
            return None if self.is_aligned else 0
        starts = np.arange(0, max(len(found) - GROUP // 2, 1), GROUP)
        wrong = np.add.reduceat(found != sent, starts, dtype=np.int16)
        limit = _BY_CHANCE * (1 - 1 / len(self.points)) * min(len(found), GROUP)
        return int(starts[(wrong > limit).argmax()]) if wrong.max() > limit else None

    def search(
        self, decide: Decider, first: int, stop: int, delays: range
    ) -> tuple[Alignment, bool]:
        """Align the decisions from `first` on, from a short stretch if that is enough."""
        earliest = max(first - delays.stop, self.sent.first)
        for last in min(first + 4 * GROUP, stop), stop:
            found = self.found.between(first, last)
            sent = self.sent.between(earliest, last - delays.start)
            if not (len(found) and len(sent)):
                return self.alignment, False
            lead, near = first - earliest, self.alignment.delay
            alignment, is_clear = best_alignment(decide, found, sent, lead, delays, near)
            if is_clear and alignment != self.alignment:
                break
        return alignment, is_clear

    @property
    def points(self) -> NDArray[Any]:
        return self.decide.points if self.decide else np.zeros(0)

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> NDArray[Any]:
        """Return the number of errors in each symbol."""
        raise NotImplementedError

    def finish(self) -> None:
        if self.decide or any(len(truth) for _, truth in self.first_chunks):
            self.count(self.decide or self.start(), ended=True)
        if not self.symbols and (self.skip or self.tail or self.align not in ("auto", 0)):
            raise BlockError("has no symbols left to count. Lower skip, tail or align.")
        if self.slips:
            self.context.warn(
                f"the decisions slipped or turned {self.slips} times, and were aligned anew. Set "
                "align to 0 to count what follows a slip as errors."
            )
        expected = self.sent.stop - self.skip - self.tail
        if self.align == "auto" and self.symbols < 0.9 * expected - GROUP:
            self.context.warn(f"only {self.symbols:,} of {expected:,} symbols have a decision.")

    def interval(self, trials: int) -> dict[str, Any]:
        """Return Clopper and Pearson's interval, widened for errors that come in bursts.

        The counts are divided by the factor by which the bursts raise their variance.
        """
        from scipy.special import betaincinv  # slow to import

        rate, groups = self.errors / trials, -(-self.symbols // GROUP)
        inflation = 1.0
        if groups > 1 and 0 < rate < 1:
            variance = (self.squares - self.errors**2 / groups) * groups / (groups - 1)
            inflation = max(variance / (self.errors * (1 - rate)), 1.0)
        wrong, right = self.errors / inflation, (trials - self.errors) / inflation
        risk = (1 - self.confidence) / 2
        return {
            "low": float(betaincinv(wrong, right + 1, risk)) if wrong else 0.0,
            "high": float(betaincinv(wrong + 1, right, 1 - risk)) if right else 1.0,
        }

    def results(self, unit: str, trials: int) -> dict[str, Any]:
        if not self.symbols:
            return {}
        results = {f"{unit}s": trials, "errors": self.errors}
        rates = {f"{unit}_error_rate": self.errors / trials} | self.interval(trials)
        delay, turn = self.alignment
        aligned = {"delay": delay, "rotation": round(float(np.angle(turn, deg=True)))}
        slips = {"slips": self.slips} if self.align == "auto" else {}
        return results | rates | (aligned | slips if self.align else {})


class SymbolErrorCounter(
    _ErrorCounter, score="lowest symbol_error_rate", examples=[{}, {"skip": 10, "align": 3}]
):
    """The share of symbols that are decided wrongly, between the limits `low` and `high`.

    `decisions` may be soft symbols too, and may start late, be turned by a symmetry of the
    constellation, or slip: the results say so. One impulse costs several symbols, so the interval
    is Clopper and Pearson's, widened by the variance that is measured between groups of 128.

    >>> SymbolErrorCounter()([1, 1, -0.8, 1], [1, -1, -1, 1])["symbol_error_rate"]
    0.25
    """

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(found != sent)

    def report(self) -> dict[str, Any]:
        return self.results("symbol", self.symbols)


class BitErrorCounter(_ErrorCounter, score="lowest bit_error_rate"):
    """The share of bits that are wrong, from symbols; otherwise as `SymbolErrorCounter`.

    Named constellations have Gray labels. In a list of points, a point's index is its bits.

    >>> BitErrorCounter(constellation="qpsk")([1 + 1j, 1 - 1j], [(1 + 1j) / 2**0.5] * 2)["errors"]
    1
    """

    def compare(self, found: NDArray[Any], sent: NDArray[Any]) -> NDArray[Any]:
        if len(self.points).bit_count() > 1:
            raise BlockError(
                f"has {len(self.points)} points, which is no whole number of bits.",
                parameter="constellation",
            )
        return np.asarray(np.bitwise_count(found ^ sent))

    def report(self) -> dict[str, Any]:
        return self.results("bit", self.symbols * (len(self.points).bit_length() - 1))
